/* Running a user's shell command on data that may come from anyone. The data reaches it only on
 * standard input and in variables, never among the words that the shell parses. */
#pragma once

#include "common/base/bytes.h"

#define SHELL_MAX_VARIABLE_BYTES 32768

/* Left unset if the value is null, holds a NUL or is over the limit. */
struct shell_variable {
    const char *name;
    leat_bytes value;
};

struct shell_job {
    const char *command;
    leat_bytes input;
    const char *prefix; /* Goes before each name. Inherited variables that have it are dropped. */
    const struct shell_variable *variables;
    size_t variable_count;
};

/* Waits for the command, through any signal. Fails unless it exits with status 0. */
MUST_USE leat_status shell_run(const struct shell_job *job, leat_error *err);
