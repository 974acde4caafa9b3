/* One setting: its row in a table, and how a value for it is checked and stored.
 * A value is checked once, into canonical text. That text is what is kept, logged and reported. */
#pragma once

#include "broker/settings.h"
#include "common/base/buffer.h"

/* The numbers are those of DescribeConfigs. */
enum setting_type {
    SETTING_BOOLEAN = 1,
    SETTING_STRING = 2,
    SETTING_INT = 3,
    SETTING_LONG = 5,
    SETTING_RATIO = 6, /* A double from 0 to 1. */
    SETTING_LIST = 7,  /* Separated by commas. Repeats are dropped. */
};

/* The longest string that the protocol carries. */
#define SETTING_MAX_BYTES ((size_t)INT16_MAX)

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): grouped by subject, and few. */
struct setting {
    const char *name;
    const char *fallback; /* The default, or NULL. */
    const char *description;
    enum setting_type type;
    int64_t min;
    int64_t max;
    const char *choices; /* For a string or a list's items, separated by commas. */
    /* A further test of a canonical value or item, and what passes it, in words. */
    bool (*check)(leat_bytes value);
    const char *accepts;

    size_t field_offset;
    size_t field_size; /* 0 if the value goes in no field. */
    int64_t unit_ms;   /* For a time in minutes or hours, whose field is in milliseconds. */
    void (*store)(void *field, leat_bytes value); /* For a field that is not the value's type. */
    const char *yields_to; /* Another name for the same thing, which wins if both are given. */
    bool no_effect;        /* Kafka has it. It is checked, kept and reported, and that is all. */
    bool automatic;        /* Unset, its field is 0, and `fallback` is what a lone node comes to. */
    bool hidden;           /* Reported only when it is set. */
    bool live;             /* A broker setting that can change while it runs: see live.h. */

    /* For a topic setting: the broker setting that gives its default, if there is one. */
    const char *broker_name;
    bool broker_has_no_default; /* A name that yields to it has the default instead. */
};

/* Notation for the tables. */
#define SETTING(its_name, its_fallback, its_description, ...)                             \
    {                                                                                     \
        .name = (its_name), .fallback = (its_fallback), .description = (its_description), \
        __VA_ARGS__                                                                       \
    }
#define IS_BOOLEAN .type = SETTING_BOOLEAN
#define IS_STRING .type = SETTING_STRING
#define IS_RATIO .type = SETTING_RATIO
#define IS_LIST .type = SETTING_LIST
#define IS_INT_UP_TO(least, most) .type = SETTING_INT, .min = (least), .max = (most)
#define IS_INT(least) IS_INT_UP_TO(least, INT32_MAX)
#define IS_LONG_UP_TO(least, most) .type = SETTING_LONG, .min = (least), .max = (most)
#define IS_LONG(least) IS_LONG_UP_TO(least, INT64_MAX)
#define FIELD_OF(type, field) \
    .field_offset = offsetof(type, field), .field_size = sizeof(__typeof__(((type *)0)->field))

/* Gives the canonical text, in `arena` and followed by a NUL. */
MUST_USE leat_status setting_parse(const struct setting *setting, leat_bytes text,
                                   struct arena *arena, leat_bytes *value, leat_error *err);
/* Writes a canonical value, which has a NUL after it, to its field of `target`. A string is
 * borrowed. */
void setting_store(const struct setting *setting, leat_bytes value, void *target);
/* Says which values are allowed, such as "an integer from 1 to 9". */
void setting_describe_range(const struct setting *setting, struct buffer *out);
/* The number in a canonical value. */
int64_t setting_number(leat_bytes value);

/* Takes the next item, trimmed, off a list separated by commas. `*rest` is null after the last, so
 * "a," has two items. */
MUST_USE bool comma_list_next(leat_bytes *rest, leat_bytes *item);
bool comma_list_has(leat_bytes list, leat_bytes item);

enum {
    TOPIC_SETTING_COUNT = 37
};

/* Sorted by name. The fields are those of struct topic_config. */
extern const struct setting topic_settings[TOPIC_SETTING_COUNT];

/* The broker's own settings, and then its defaults for topics. The fields are those of struct
 * settings. An index at which a topic setting has no broker name gives a NULL name. */
size_t broker_setting_count(void);
struct setting broker_setting(size_t index);
MUST_USE bool broker_setting_find(const char *name, size_t *index);
/* What the named setting was set to, or null. */
leat_bytes settings_given(const struct settings *settings, const char *name);
/* Whether a name that the setting yields to was given. */
bool settings_overrule(const struct settings *settings, struct setting setting);
/* Checks the broker's defaults for topics against one another. */
MUST_USE leat_status topic_defaults_check(const struct topic_config *topics, leat_error *err);
