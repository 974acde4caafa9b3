/* The subcommands of `leat topic` that are defined outside topic.c. */
#pragma once

#include "tools/cli/command.h"

extern const struct command topic_list_command;
extern const struct command topic_describe_command;
extern const struct command topic_trim_command;
