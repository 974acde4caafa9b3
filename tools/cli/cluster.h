/* The subcommands of `leat cluster` that are defined outside cluster.c. */
#pragma once

#include "tools/cli/command.h"

extern const struct command cluster_recover_command;
extern const struct command cluster_status_command;
