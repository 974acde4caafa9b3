/* The text of --help, made from a command's definition. */
#pragma once

#include "tools/cli/command.h"

/* `path` is how the command is called: "leat topic create". */
void help_write(const struct command *command, const char *path, struct buffer *out);
