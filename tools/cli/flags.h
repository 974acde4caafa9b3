/* A command's flags, described once as a table from which they are parsed and explained.
 * A value is `--name VALUE`, `--name=VALUE`, `-n VALUE` or `-nVALUE`. Flags and arguments may be
 * mixed, and all that follows `--` is an argument. The command line wins over a variable. */
#pragma once

#include "common/base/buffer.h"

/* Borrowed from the command line or the environment. */
struct words {
    const char **items;
    size_t count;
    size_t capacity;
};

enum flag_kind {
    FLAG_SWITCH, /* bool */
    FLAG_TEXT,   /* const char *, never empty */
    FLAG_NUMBER, /* int64_t, from `min` to `max` */
    FLAG_CHOICE, /* int: the word's place in `choices` */
    FLAG_LIST,   /* struct words: the flag may be repeated */
};

/* A table of flags ends with a zeroed one. A flag that is not given leaves its field alone. */
struct flag {
    const char *name; /* Without the dashes. */
    char letter;      /* The short form, or 0. */
    enum flag_kind kind;
    size_t offset;          /* Of the field in the command's options. */
    const char *value_name; /* For help: "COUNT". A choice shows its words instead. */
    const char *help;
    const char *variable; /* The environment variable that stands in for it, or NULL. */
    int64_t min;
    int64_t max;                /* 0 for no bound. */
    const char *const *choices; /* Ends with NULL. Empty words are not offered. */
};

/* The start of a table's row: {FLAG("count", 'n', FLAG_NUMBER, struct options, count), ...} */
#define FLAG(name_, letter_, kind_, type, field) \
    .name = (name_), .letter = (letter_), .kind = (kind_), .offset = offsetof(type, field)

/* A table, which may be NULL, and the struct that it fills in. */
struct flag_set {
    const struct flag *flags;
    void *values;
};

/* Reads the variables, then `words`. What is not a flag is added to `arguments`. Gives LEAT_END as
 * soon as it meets --help or -h. Call flags_free() whatever it returns. */
MUST_USE leat_status flags_parse(const struct flag_set *sets, size_t set_count, char **words,
                                 struct words *arguments, leat_error *err);
void flags_free(const struct flag_set *sets, size_t set_count);
/* Appends "a|b|c". */
void flags_list_choices(const struct flag *flag, struct buffer *out);
bool flags_have_variable(const struct flag *flags, leat_bytes name);

#define FLAGS_EACH(flag, table) \
    for (const struct flag *(flag) = (table); (flag) != NULL && (flag)->name != NULL; (flag)++)
