/* From the words of the command line to a command's run and an exit code. */
#include "tools/cli/command.h"

#include "common/base/error.h"
#include "common/base/text.h"
#include "tools/cli/help.h"
#include "tools/cli/output.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    EXIT_MISUSE = 2
};

const struct flag connect_flags[] = {
    {FLAG("brokers", 'b', FLAG_TEXT, struct connect_options, brokers),
     .value_name = "HOST:PORT,...", .variable = "LEAT_BROKERS",
     .help = "Brokers to start from (default 127.0.0.1:9092)."},
    {FLAG("config", 0, FLAG_TEXT, struct connect_options, config), .value_name = "FILE",
     .variable = "LEAT_CLIENT_CONFIG", .help = "A Kafka client's properties file."},
    {0},
};

leat_status command_misuse(struct invocation *call, leat_error *err, const char *format, ...)
{
    char message[sizeof err->message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    call->misused = true;
    return error_set(err, LEAT_INVALID, "%s", message);
}

static bool has_variable(const struct command *command, leat_bytes name)
{
    for (size_t i = 0; command->subcommands != NULL && command->subcommands[i] != NULL; i++)
        if (has_variable(command->subcommands[i], name))
            return true;
    return flags_have_variable(command->flags, name);
}

bool command_owns_variable(const struct invocation *call, leat_bytes name)
{
    leat_bytes prefix = leat_str(RECORD_VARIABLE_PREFIX);
    return bytes_equal(bytes_of(name.data, MIN(name.size, prefix.size)), prefix) ||
           flags_have_variable(connect_flags, name) || has_variable(call->program, name);
}

static const struct command *find_subcommand(const struct command *command, const char *name)
{
    for (size_t i = 0; command->subcommands[i] != NULL; i++)
        if (strcmp(command->subcommands[i]->name, name) == 0)
            return command->subcommands[i];
    return NULL;
}

static leat_status unknown_subcommand(struct invocation *call, const char *name, leat_error *err)
{
    if (name[0] == '-')
        return command_misuse(call, err, "expected a command before %s", name);
    struct suggestion suggestion = {.wrong = leat_str(name)};
    for (size_t i = 0; call->command->subcommands[i] != NULL; i++)
        suggestion_offer(&suggestion, call->command->subcommands[i]->name);
    if (suggestion.best == NULL)
        return command_misuse(call, err, "there is no command '%s'", name);
    return command_misuse(call, err, "there is no command '%s'; did you mean '%s'?", name,
                          suggestion.best);
}

static leat_status print_help(const struct invocation *call, leat_error *err)
{
    struct buffer text = {0};
    help_write(call->command, call->path, &text);
    return output_take(&text, err);
}

static leat_status check_arguments(struct invocation *call, leat_error *err)
{
    const struct command *command = call->command;
    if (call->arguments.count < command->min_arguments)
        return command_misuse(call, err, "expected %s", command->arguments);
    if (call->arguments.count > command->max_arguments)
        return command_misuse(call, err, "unexpected argument '%s'",
                              call->arguments.items[command->max_arguments]);
    return LEAT_OK;
}

static leat_status parse_and_run(struct invocation *call, char **words, leat_error *err)
{
    const struct command *command = call->command;
    call->options = mem_zalloc(1, MAX(command->options_size, 1));
    if (command->defaults != NULL)
        memcpy(call->options, command->defaults, command->options_size);
    const struct flag_set sets[] = {
        {command->flags, call->options},
        {command->connects ? connect_flags : NULL, &call->connect},
    };

    leat_status status = flags_parse(sets, COUNT_OF(sets), words, &call->arguments, err);
    if (status == LEAT_END)
        status = print_help(call, err);
    else if (status != LEAT_OK)
        call->misused = true;
    else if ((status = check_arguments(call, err)) == LEAT_OK)
        status = command->run(call, err);

    flags_free(sets, COUNT_OF(sets));
    free((void *)call->arguments.items);
    free(call->options);
    return status;
}

static bool is_connect_flag(const char *word)
{
    FLAGS_EACH (flag, connect_flags) {
        bool is_short = flag->letter != 0 && word[0] == '-' && word[1] == flag->letter;
        if (is_short || (strncmp(word, "--", 2) == 0 &&
                         bytes_is(bytes_of(word + 2, strcspn(word + 2, "=")), flag->name)))
            return true;
    }
    return false;
}

/* Moves the word that names a command ahead of any connection flags that stand before it, so that
 * `leat -b HOST:PORT topic list` works, and with it an alias for a cluster. */
static void bring_name_forward(char **words)
{
    size_t at = 0;
    while (words[at] != NULL && is_connect_flag(words[at])) {
        bool holds_value = words[at][1] == '-' ? strchr(words[at], '=') != NULL : words[at][2] != 0;
        at += holds_value || words[at + 1] == NULL ? 1 : 2;
    }
    char *name = words[at];
    memmove((void *)(words + 1), (void *)words, (name == NULL ? 0 : at) * sizeof *words);
    words[0] = name;
}

static leat_status dispatch(struct invocation *call, char **words, struct buffer *path,
                            leat_error *err)
{
    bool wants_help = false;
    while (call->command->subcommands != NULL) {
        bring_name_forward(words);
        const char *name = *words++;
        if (name == NULL)
            return wants_help ? print_help(call, err) : LEAT_END;
        if (strcmp(name, "help") == 0 || strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0) {
            wants_help = true;
            continue;
        }
        const struct command *next = find_subcommand(call->command, name);
        if (next == NULL)
            return unknown_subcommand(call, name, err);
        call->command = next;
        buffer_format(path, " %s", name);
        call->path = (const char *)path->data;
    }
    return wants_help ? print_help(call, err) : parse_and_run(call, words, err);
}

int command_main(const struct command *program, char **words)
{
    struct buffer path = {0};
    buffer_format(&path, "%s", program->name);
    struct invocation call = {.program = program, .command = program, .path = program->name};
    leat_error err = {0};
    leat_status status = dispatch(&call, words, &path, &err);

    if (status == LEAT_END && call.command->subcommands != NULL) {
        struct buffer text = {0};
        help_write(call.command, call.path, &text);
        (void)fwrite(text.data, 1, text.size, stderr);
        buffer_free(&text);
        call.misused = true;
    } else if (call.misused) {
        output_note("%s: %s (see '%s --help')", call.path, err.message, call.path);
    } else if (status != LEAT_OK) {
        output_note("%s: %s", call.path, err.message);
    }
    buffer_free(&path);
    if (call.misused)
        return EXIT_MISUSE;
    return status == LEAT_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
