/* Help is laid out for 80 columns, whatever the terminal. */
#include "tools/cli/help.h"

enum {
    LINE_WIDTH = 80,
    FLAG_HELP_COLUMN = 30,
    SUMMARY_COLUMN = 13
};

static size_t column_of(const struct buffer *out)
{
    size_t start = out->size;
    while (start > 0 && out->data[start - 1] != '\n')
        start--;
    return out->size - start;
}

/* Goes to the next line if this one is too long to leave a gap. */
static void move_to_column(struct buffer *out, size_t column)
{
    if (column_of(out) > 0 && column_of(out) + 2 > column)
        buffer_u8(out, '\n');
    buffer_format(out, "%*s", (int)(column - column_of(out)), "");
}

/* Appends the words before the next line break in `text`, wrapped to start at `indent`. */
static void put_words(struct buffer *out, const char *text, size_t indent)
{
    while (*text != '\0' && *text != '\n') {
        size_t size = strcspn(text, " \n");
        if (column_of(out) > indent && column_of(out) + 1 + size > LINE_WIDTH)
            move_to_column(out, indent);
        else if (column_of(out) > indent)
            buffer_u8(out, ' ');
        buffer_put(out, text, size);
        text += size + strspn(text + size, " ");
    }
}

static void put_lines(struct buffer *out, const char *text, bool as_examples)
{
    while (*text != '\0') {
        size_t size = strcspn(text, "\n");
        if (as_examples && size > 0)
            buffer_text(out, "  ");
        if (as_examples || *text == ' ')
            buffer_put(out, text, size);
        else
            put_words(out, text, 0);
        buffer_u8(out, '\n');
        text += size + (text[size] == '\n');
    }
}

static void put_flag(struct buffer *out, const struct flag *flag)
{
    if (flag->letter != 0)
        buffer_format(out, "  -%c, --%s", flag->letter, flag->name);
    else
        buffer_format(out, "      --%s", flag->name);
    if (flag->kind != FLAG_SWITCH)
        buffer_u8(out, ' ');
    if (flag->value_name != NULL)
        buffer_text(out, flag->value_name);
    else if (flag->kind == FLAG_CHOICE)
        flags_list_choices(flag, out);

    move_to_column(out, FLAG_HELP_COLUMN);
    put_words(out, flag->help, FLAG_HELP_COLUMN);
    if (flag->variable != NULL) {
        struct buffer variable = {0};
        buffer_format(&variable, "[$%s]", flag->variable);
        put_words(out, (const char *)variable.data, FLAG_HELP_COLUMN);
        buffer_free(&variable);
    }
    buffer_u8(out, '\n');
}

static void put_flags(struct buffer *out, const struct command *command)
{
    buffer_text(out, "\nFlags:\n");
    FLAGS_EACH (flag, command->flags)
        put_flag(out, flag);
    FLAGS_EACH (flag, command->connects ? connect_flags : NULL)
        put_flag(out, flag);
    put_flag(out, &(struct flag){.name = "help", .letter = 'h', .help = "Show this help."});
}

static void put_subcommands(struct buffer *out, const struct command *command)
{
    buffer_text(out, "\nCommands:\n");
    for (size_t i = 0; command->subcommands[i] != NULL; i++) {
        buffer_format(out, "  %s", command->subcommands[i]->name);
        move_to_column(out, SUMMARY_COLUMN);
        put_words(out, command->subcommands[i]->summary, SUMMARY_COLUMN);
        buffer_u8(out, '\n');
    }
}

void help_write(const struct command *command, const char *path, struct buffer *out)
{
    const char *arguments = command->subcommands != NULL ? "COMMAND" : command->arguments;
    buffer_format(out, "Usage: %s %s%s[FLAGS]\n\n", path, arguments == NULL ? "" : arguments,
                  arguments == NULL ? "" : " ");
    put_lines(out, command->description != NULL ? command->description : command->summary, false);
    if (command->subcommands != NULL)
        put_subcommands(out, command);
    else
        put_flags(out, command);
    if (command->examples != NULL) {
        buffer_text(out, "\nExamples:\n");
        put_lines(out, command->examples, true);
    }
    if (command->subcommands != NULL)
        buffer_format(out, "\n'%s COMMAND --help' explains a command.\n", path);
}
