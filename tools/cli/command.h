/* A command of the `leat` program, as data. To add one, define it in a file of its own, declare it
 * below and list it in main.c.
 *
 * A command returns a status and prints no error itself: a failure becomes one line on standard
 * error and exit code 1, or 2 if it came from command_misuse(). */
#pragma once

#include "tools/cli/flags.h"

#define ANY_NUMBER SIZE_MAX

/* The flags of every command that talks to brokers. */
struct connect_options {
    const char *brokers;
    const char *config;
};

struct invocation {
    const struct command *program;
    const struct command *command;
    const char *path; /* "leat topic create" */
    void *options;    /* The command's own struct, filled in from its flags. */
    struct connect_options connect;
    struct words arguments;
    bool misused;
};

struct command {
    const char *name;
    const char *summary;     /* A few words, for the list of commands. */
    const char *arguments;   /* For help: "TOPIC [FILE...]". */
    const char *description; /* Paragraphs, which help wraps. An indented line is left as it is. */
    const char *examples;    /* Lines, which help indents. */
    size_t min_arguments;
    size_t max_arguments;
    const struct flag *flags;
    const void *defaults; /* What `options` starts as; NULL for zeros. */
    size_t options_size;
    bool connects; /* Takes the flags of `struct connect_options` too. */
    /* A command either runs, or has subcommands, whose list ends with NULL. */
    leat_status (*run)(struct invocation *call, leat_error *err);
    const struct command *const *subcommands;
};

extern const struct flag connect_flags[];

/* Finds the command that `words` name under `program`, runs it and returns the exit code. */
int command_main(const struct command *program, char **words);
/* Fails as wrong usage. */
PRINTF_LIKE(3, 4)
leat_status command_misuse(struct invocation *call, leat_error *err, const char *format, ...);
/* Whether an environment variable means something to any command, as LEAT_BROKERS does.
 * `leat serve` takes the other LEAT_ variables for settings. */
bool command_owns_variable(const struct invocation *call, leat_bytes name);

/* What `leat consume --exec` tells its command starts with this. */
#define RECORD_VARIABLE_PREFIX "LEAT_RECORD_"

extern const struct command bench_command;
extern const struct command cluster_command;
extern const struct command consume_command;
extern const struct command group_command;
extern const struct command job_command;
extern const struct command log_command;
extern const struct command mirror_command;
extern const struct command produce_command;
extern const struct command serve_command;
extern const struct command topic_command;
extern const struct command transaction_command;
