#include "tools/cli/where.h"

#include "client/format/timestamp.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#define DIGITS "0123456789"

static int64_t unit_ms(leat_bytes name)
{
    static const struct {
        const char *name;
        int64_t ms;
    } units[] = {{"ms", 1},      {"s", 1000},     {"m", 60000},
                 {"h", 3600000}, {"d", 86400000}, {"w", 604800000}};
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (bytes_is(name, units[i].name))
            return units[i].ms;
    return 0;
}

static bool parse_age(const char *text, int64_t *age_ms)
{
    *age_ms = 0;
    do {
        leat_bytes digits = bytes_of(text, strspn(text, DIGITS));
        leat_bytes unit = bytes_of(text + digits.size, strcspn(text + digits.size, DIGITS));
        int64_t part;
        if (!text_to_i64(digits, &part) || unit_ms(unit) == 0 ||
            __builtin_mul_overflow(part, unit_ms(unit), &part) ||
            __builtin_add_overflow(*age_ms, part, age_ms))
            return false;
        text += digits.size + unit.size;
    } while (*text != '\0');
    return true;
}

/* The protocol has no times before 1970: negative ones mean other things. */
static leat_where at_time(int64_t time_ms)
{
    return leat_at(LEAT_AT_TIME, MAX(time_ms, 0));
}

bool where_parse(const char *text, int64_t now_ms, struct where *where)
{
    leat_bytes word = leat_str(text);
    int64_t value;
    *where = (struct where){.moves = bytes_is(word, "latest")};
    if (bytes_is(word, "earliest"))
        where->place = leat_at(LEAT_EARLIEST, 0);
    else if (bytes_is(word, "latest") || bytes_is(word, "end"))
        where->place = leat_at(LEAT_LATEST, 0);
    else if (text[0] != '+' && text_to_i64(word, &value) && value != INT64_MIN)
        where->place =
            text[0] == '-' ? leat_at(LEAT_BEFORE_END, -value) : leat_at(LEAT_AT_OFFSET, value);
    else if (parse_age(text, &value))
        where->place = at_time(now_ms - value);
    else if (timestamp_parse_iso8601(word, &value))
        where->place = at_time(value);
    else
        return false;
    return true;
}

leat_status where_from_flag(struct invocation *call, const char *flag, const char *text,
                            struct where *where, leat_error *err)
{
    if (text == NULL)
        return command_misuse(call, err, "%s WHERE is required", flag);
    if (where_parse(text, clock_wall_ms(&system_clock), where))
        return LEAT_OK;
    return command_misuse(call, err,
                          "%s: '%s' is not earliest, latest, end, an offset, -N, a time such as "
                          "2024-01-31T09:30:00Z or an age such as 2h",
                          flag, text);
}
