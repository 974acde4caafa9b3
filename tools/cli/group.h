/* The subcommands of `leat group` that are defined outside group.c. */
#pragma once

#include "tools/cli/command.h"

extern const struct command group_describe_command;
extern const struct command group_reset_command;
