/* The subcommands of `leat transaction` that have a file of their own. */
#pragma once

#include "tools/cli/command.h"

extern const struct command transaction_abort_command;
extern const struct command transaction_hanging_command;
