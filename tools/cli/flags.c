/* Parsing flags by their tables. Every message names the flag or variable as the user spelt it. */
#include "tools/cli/flags.h"

#include "common/base/error.h"
#include "common/base/text.h"

#include <inttypes.h>
#include <stdlib.h>

struct parser {
    const struct flag_set *sets;
    size_t set_count;
    char **next;
};

static void *field_of(const struct flag *flag, void *values)
{
    return (char *)values + flag->offset;
}

void flags_list_choices(const struct flag *flag, struct buffer *out)
{
    const char *separator = "";
    for (const char *const *choice = flag->choices; *choice != NULL; choice++) {
        if (**choice == '\0')
            continue;
        buffer_format(out, "%s%s", separator, *choice);
        separator = "|";
    }
}

static leat_status set_choice(const struct flag *flag, const char *text, int *field,
                              leat_error *err)
{
    for (int i = 0; flag->choices[i] != NULL; i++) {
        if (text_equal_ignoring_case(leat_str(flag->choices[i]), leat_str(text))) {
            *field = i;
            return LEAT_OK;
        }
    }
    struct buffer choices = {0};
    flags_list_choices(flag, &choices);
    error_set(err, LEAT_INVALID, "'%s' is not one of %s", text, (const char *)choices.data);
    buffer_free(&choices);
    return LEAT_INVALID;
}

static leat_status set_number(const struct flag *flag, const char *text, int64_t *field,
                              leat_error *err)
{
    int64_t max = flag->max == 0 ? INT64_MAX : flag->max;
    if (text_to_i64(leat_str(text), field) && *field >= flag->min && *field <= max)
        return LEAT_OK;
    if (flag->max == 0)
        return error_set(err, LEAT_INVALID, "'%s' is not a whole number of %" PRId64 " or more",
                         text, flag->min);
    return error_set(err, LEAT_INVALID, "'%s' is not a whole number from %" PRId64 " to %" PRId64,
                     text, flag->min, max);
}

static leat_status set_switch(const char *text, bool *field, leat_error *err)
{
    *field = strcmp(text, "true") == 0 || strcmp(text, "1") == 0;
    if (*field || strcmp(text, "false") == 0 || strcmp(text, "0") == 0)
        return LEAT_OK;
    return error_set(err, LEAT_INVALID, "'%s' is neither true nor false", text);
}

static leat_status set_value(const struct flag *flag, void *values, const char *text,
                             leat_error *err)
{
    void *field = field_of(flag, values);
    if (*text == '\0')
        return error_set(err, LEAT_INVALID, "the value is empty");
    switch (flag->kind) {
    case FLAG_SWITCH:
        return set_switch(text, field, err);
    case FLAG_NUMBER:
        return set_number(flag, text, field, err);
    case FLAG_CHOICE:
        return set_choice(flag, text, field, err);
    case FLAG_TEXT:
        *(const char **)field = text;
        break;
    case FLAG_LIST:
        *VECTOR_PUSH((struct words *)field) = text;
        break;
    }
    return LEAT_OK;
}

/* An empty variable counts as unset, which is what `LEAT_BROKERS= leat ...` means to say. */
static leat_status read_variables(const struct flag_set *set, leat_error *err)
{
    FLAGS_EACH (flag, set->flags) {
        /* NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has started. */
        const char *text = flag->variable == NULL ? NULL : getenv(flag->variable);
        if (text != NULL && *text != '\0' && set_value(flag, set->values, text, err) != LEAT_OK)
            return error_wrap(err, "%s", flag->variable);
    }
    return LEAT_OK;
}

/* `spelling` has its dashes. */
static const struct flag *find_flag(const struct parser *parser, leat_bytes spelling, void **values)
{
    bool is_long = spelling.data[1] == '-';
    for (size_t i = 0; i < parser->set_count; i++) {
        *values = parser->sets[i].values;
        FLAGS_EACH (flag, parser->sets[i].flags) {
            if (is_long ? bytes_is(bytes_of(spelling.data + 2, spelling.size - 2), flag->name)
                        : flag->letter == (char)spelling.data[1])
                return flag;
        }
    }
    return NULL;
}

static leat_status unknown_flag(const struct parser *parser, const char *word, leat_error *err)
{
    int size = (int)strcspn(word, "=");
    size_t dashes = strspn(word, "-");
    struct suggestion suggestion = {.wrong = bytes_of(word + dashes, (size_t)size - dashes)};
    suggestion_offer(&suggestion, "help");
    for (size_t i = 0; i < parser->set_count; i++)
        FLAGS_EACH (flag, parser->sets[i].flags)
            suggestion_offer(&suggestion, flag->name);
    if (suggestion.best == NULL)
        return error_set(err, LEAT_INVALID, "there is no flag %.*s", size, word);
    return error_set(err, LEAT_INVALID, "there is no flag %.*s; did you mean --%s?", size, word,
                     suggestion.best);
}

/* A value may start with one dash (`--from -5`), but not two: that is a value left out. */
static const char *take_value(struct parser *parser)
{
    if (*parser->next == NULL || strncmp(*parser->next, "--", 2) == 0)
        return NULL;
    return *parser->next++;
}

static leat_status parse_flag(struct parser *parser, const char *word, leat_error *err)
{
    leat_bytes spelling = bytes_of(word, word[1] == '-' ? strcspn(word, "=") : 2);
    void *values = NULL;
    const struct flag *flag = find_flag(parser, spelling, &values);
    const char *text = word + spelling.size;
    if (flag == NULL || (flag->kind == FLAG_SWITCH && *text != '\0' && *text != '='))
        return unknown_flag(parser, word, err);

    if (*text == '=')
        text++;
    else if (*text == '\0')
        text = flag->kind == FLAG_SWITCH ? "true" : take_value(parser);
    if (text == NULL)
        return error_set(err, LEAT_INVALID, "%.*s needs a value", BYTES_ARG(spelling));
    if (set_value(flag, values, text, err) != LEAT_OK)
        return error_wrap(err, "%.*s", BYTES_ARG(spelling));
    return LEAT_OK;
}

leat_status flags_parse(const struct flag_set *sets, size_t set_count, char **words,
                        struct words *arguments, leat_error *err)
{
    for (size_t i = 0; i < set_count; i++)
        LEAT_TRY(read_variables(&sets[i], err));

    struct parser parser = {.sets = sets, .set_count = set_count, .next = words};
    bool only_arguments = false;
    while (*parser.next != NULL) {
        const char *word = *parser.next++;
        if (only_arguments || word[0] != '-' || word[1] == '\0')
            *VECTOR_PUSH(arguments) = word;
        else if (strcmp(word, "--") == 0)
            only_arguments = true;
        else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
            return LEAT_END;
        else
            LEAT_TRY(parse_flag(&parser, word, err));
    }
    return LEAT_OK;
}

void flags_free(const struct flag_set *sets, size_t set_count)
{
    for (size_t i = 0; i < set_count; i++)
        FLAGS_EACH (flag, sets[i].flags)
            if (flag->kind == FLAG_LIST)
                free((void *)((struct words *)field_of(flag, sets[i].values))->items);
}

bool flags_have_variable(const struct flag *flags, leat_bytes name)
{
    FLAGS_EACH (flag, flags)
        if (flag->variable != NULL && bytes_is(name, flag->variable))
            return true;
    return false;
}
