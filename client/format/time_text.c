#include "client/format/time_text.h"

#include "client/format/scan.h"
#include "common/base/text.h"

#include <stdlib.h>

struct cursor {
    const uint8_t *at;
    const uint8_t *end;
};

/* A date before its parts have been given their meanings. */
struct spelling {
    int first; /* These two only where the year comes last and the month is a number. */
    int second;
    uint8_t separator;
    bool short_year;
    bool year_follows_clock;
};

static bool take(struct cursor *in, const char *text)
{
    size_t size = strlen(text);
    if ((size_t)(in->end - in->at) < size || memcmp(in->at, text, size) != 0)
        return false;
    in->at += size;
    return true;
}

/* The byte taken, or 0. */
static uint8_t take_one_of(struct cursor *in, const char *bytes)
{
    return in->at < in->end && *in->at != 0 && strchr(bytes, *in->at) != NULL ? *in->at++ : 0;
}

/* Recent locale data puts a narrow no-break space before AM and PM. */
static bool take_spaces(struct cursor *in)
{
    const uint8_t *start = in->at;
    while (take(in, " ") || take(in, "\u00a0") || take(in, "\u202f"))
        continue;
    return in->at > start;
}

static size_t digits_ahead(const struct cursor *in)
{
    return (size_t)(scan_digits(in->at, in->end) - in->at);
}

static int take_digits(struct cursor *in, size_t count)
{
    int value = 0;
    for (size_t i = 0; i < count; i++)
        value = value * 10 + (*in->at++ - '0');
    return value;
}

static bool take_number(struct cursor *in, size_t fewest, size_t most, int *value)
{
    size_t count = digits_ahead(in);
    if (count < fewest || count > most)
        return false;
    *value = take_digits(in, count);
    return true;
}

static leat_bytes word_ahead(const struct cursor *in)
{
    const uint8_t *end = in->at;
    while (end < in->end && is_letter(*end))
        end++;
    return bytes_of(in->at, (size_t)(end - in->at));
}

static bool take_word(struct cursor *in, const char *word)
{
    leat_bytes ahead = word_ahead(in);
    if (!text_equal_ignoring_case(ahead, leat_str(word)))
        return false;
    in->at += ahead.size;
    return true;
}

/* A name, or three or more of its first letters. Counts from 1; 0 if there is none. */
static int take_name(struct cursor *in, const char *const *names, int count)
{
    leat_bytes word = word_ahead(in);
    for (int i = 0; i < count && word.size >= 3; i++) {
        if (word.size <= strlen(names[i]) &&
            text_equal_ignoring_case(word, bytes_of(names[i], word.size))) {
            in->at += word.size;
            (void)take(in, ".");
            return i + 1;
        }
    }
    return 0;
}

static bool take_month_name(struct cursor *in, int *month)
{
    static const char *const names[] = {"january",   "february", "march",    "april",
                                        "may",       "june",     "july",     "august",
                                        "september", "october",  "november", "december"};
    *month = take_name(in, names, 12);
    return *month != 0;
}

static void skip_weekday(struct cursor *in)
{
    static const char *const names[] = {"monday", "tuesday",  "wednesday", "thursday",
                                        "friday", "saturday", "sunday"};
    if (take_name(in, names, 7) != 0) {
        (void)take(in, ",");
        (void)take_spaces(in);
    }
}

static void skip_ordinal(struct cursor *in)
{
    (void)(take_word(in, "st") || take_word(in, "nd") || take_word(in, "rd") ||
           take_word(in, "th"));
}

static bool take_last_year(struct cursor *in, struct time_text *time, struct spelling *spelling)
{
    spelling->short_year = take_number(in, 2, 2, &time->date.year);
    if (spelling->short_year)
        time->date.year += time->date.year < 69 ? 2000 : 1900;
    return spelling->short_year || take_number(in, 4, 4, &time->date.year);
}

static bool take_year_first(struct cursor *in, struct time_text *time)
{
    const uint8_t *start = in->at;
    struct date *date = &time->date;
    date->year = take_digits(in, 4);
    if (take(in, "年"))
        return take_number(in, 1, 2, &date->month) && take(in, "月") &&
               take_number(in, 1, 2, &date->day) && take(in, "日");
    uint8_t separator = take_one_of(in, "-/.");
    if (separator == 0 ||
        !(take_number(in, 1, 2, &date->month) || take_month_name(in, &date->month)) ||
        take_one_of(in, "-/.") != separator || !take_number(in, 1, 2, &date->day))
        return false;
    time->is_iso8601 = separator == '-' && in->at - start == 10 && is_digit(start[5]);
    return separator != '.' || in->at - start >= 10; /* 2024.1.2 is a version. */
}

static bool take_month_name_first(struct cursor *in, struct time_text *time,
                                  struct spelling *spelling)
{
    if (!take_month_name(in, &time->date.month))
        return false;
    (void)(take_spaces(in) || take_one_of(in, "-/"));
    if (!take_number(in, 1, 2, &time->date.day))
        return false;
    skip_ordinal(in);
    (void)take_one_of(in, ",-/");
    (void)take_spaces(in);
    spelling->year_follows_clock = !take_number(in, 4, 4, &time->date.year);
    return true;
}

static bool take_year_last(struct cursor *in, struct time_text *time, struct spelling *spelling)
{
    const uint8_t *start = in->at;
    int first;
    if (!take_number(in, 1, 2, &first))
        return false;
    skip_ordinal(in);
    uint8_t separator = take_one_of(in, "-/.");
    (void)take_spaces(in);
    if (take_month_name(in, &time->date.month)) {
        time->date.day = first;
        (void)take_one_of(in, "-/,");
        (void)take_spaces(in);
        /* 31-Jan-24 is a spreadsheet's date, but "10 May 12" could be anything. */
        return take_last_year(in, time, spelling) && (!spelling->short_year || separator == '-');
    }
    spelling->first = first;
    spelling->separator = separator;
    if (separator == 0 || !take_number(in, 1, 2, &spelling->second) ||
        take_one_of(in, "-/.") != separator)
        return false;
    (void)take_spaces(in);
    bool is_padded = in->at - start >= 6; /* 1.2.10 is a version. */
    return take_last_year(in, time, spelling) &&
           (is_padded || separator != '.' || !spelling->short_year);
}

static void take_fraction(struct cursor *in, struct time_text *time)
{
    struct cursor ahead = *in;
    if (take_one_of(&ahead, ".,") == 0 || digits_ahead(&ahead) == 0)
        return;
    time->fraction = bytes_of(ahead.at, digits_ahead(&ahead));
    in->at = ahead.at + time->fraction.size;
}

static bool take_half_of_day(struct cursor *in, struct time_text *time)
{
    struct cursor ahead = *in;
    (void)take_spaces(&ahead);
    bool morning = take(&ahead, "a.m.") || take_word(&ahead, "am");
    if (!morning && !take(&ahead, "p.m.") && !take_word(&ahead, "pm"))
        return true;
    if (time->hour > 12)
        return false;
    time->hour = time->hour % 12 + (morning ? 0 : 12);
    time->is_iso8601 = false;
    *in = ahead;
    return true;
}

static bool take_clock(struct cursor *in, struct time_text *time)
{
    time->has_clock = true;
    time->is_iso8601 &= digits_ahead(in) == 2;
    if (!take_number(in, 1, 2, &time->hour) || !take(in, ":") ||
        !take_number(in, 2, 2, &time->minute))
        return false;
    if (take(in, ":")) {
        if (!take_number(in, 2, 2, &time->second))
            return false;
        take_fraction(in, time);
    }
    return take_half_of_day(in, time);
}

/* CST, BST and IST each name several zones, and so are left out. */
static bool take_zone_name(struct cursor *in, struct time_text *time)
{
    static const struct {
        const char *name;
        int hours;
    } zones[] = {{"UTC", 0},  {"GMT", 0},  {"UT", 0},   {"WET", 0},  {"WEST", 1}, {"CET", 1},
                 {"CEST", 2}, {"EET", 2},  {"EEST", 3}, {"JST", 9},  {"KST", 9},  {"EDT", -4},
                 {"EST", -5}, {"CDT", -5}, {"MDT", -6}, {"MST", -7}, {"PDT", -7}, {"PST", -8}};
    for (size_t i = 0; i < COUNT_OF(zones); i++) {
        if (take_word(in, zones[i].name)) {
            time->offset_s = zones[i].hours * 3600;
            time->is_iso8601 = false;
            return true;
        }
    }
    return false;
}

static bool take_offset(struct cursor *in, struct time_text *time)
{
    uint8_t sign = take_one_of(in, "+-");
    size_t digits = digits_ahead(in);
    if (sign == 0 || digits == 0 || digits == 3 || digits > 4)
        return false;
    int hours = take_digits(in, MIN(digits, 2));
    int minutes = digits == 4 ? take_digits(in, 2) : 0;
    if (digits < 4 && take(in, ":") && !take_number(in, 2, 2, &minutes))
        return false;
    time->offset_s = (hours * 60 + minutes) * (sign == '-' ? -60 : 60);
    return hours <= 18 && minutes < 60;
}

static void take_zone(struct cursor *in, struct time_text *time)
{
    struct cursor ahead = *in;
    bool spaced = take_spaces(&ahead);
    if (take_word(&ahead, "Z") || take_zone_name(&ahead, time)) {
        time->has_offset = true;
        *in = ahead;
    }
    if (time->offset_s == 0 && take_offset(&ahead, time)) {
        time->has_offset = true;
        *in = ahead;
    }
    time->is_iso8601 &= !(spaced && time->has_offset);
}

/* 20240131T093000Z. Eight digits alone are left to the caller, as they may be a number. */
static bool take_compact(struct cursor *in, struct time_text *time)
{
    time->date.year = take_digits(in, 4);
    time->date.month = take_digits(in, 2);
    time->date.day = take_digits(in, 2);
    if (!take(in, "T") || digits_ahead(in) != 6)
        return false;
    time->hour = take_digits(in, 2);
    time->minute = take_digits(in, 2);
    time->second = take_digits(in, 2);
    time->has_clock = time->is_iso8601 = true;
    take_fraction(in, time);
    take_zone(in, time);
    return true;
}

static bool take_all(struct cursor *in, struct time_text *time, struct spelling *spelling)
{
    skip_weekday(in);
    size_t digits = digits_ahead(in);
    if (digits == 8)
        return take_compact(in, time);
    if (!(digits == 4   ? take_year_first(in, time)
          : digits == 0 ? take_month_name_first(in, time, spelling)
                        : take_year_last(in, time, spelling)))
        return false;
    if (!spelling->year_follows_clock) {
        if (in->at == in->end)
            return true;
        time->is_iso8601 &= strchr("Tt ", *in->at) != NULL;
        (void)take_one_of(in, "Tt:,");
        (void)take_spaces(in);
        (void)take(in, "at ");
    }
    if (!take_clock(in, time))
        return false;
    take_zone(in, time);
    return !spelling->year_follows_clock ||
           (take_spaces(in) && take_number(in, 4, 4, &time->date.year));
}

static enum time_verdict settle_order(const struct spelling *spelling, enum date_order order,
                                      struct time_text *time)
{
    struct date day_first = {time->date.year, spelling->second, spelling->first};
    struct date month_first = {time->date.year, spelling->first, spelling->second};
    if (order == DATE_ORDER_UNKNOWN) {
        bool as_day_first = calendar_has(day_first);
        bool as_month_first = calendar_has(month_first);
        if (!as_day_first && !as_month_first)
            return TIME_IMPOSSIBLE;
        if (spelling->short_year)
            return TIME_NEEDS_ORDER;
        if (spelling->first == spelling->second) {
            time->date = day_first;
            return TIME_VALID;
        }
        if (as_day_first && as_month_first && spelling->separator != '.')
            return TIME_NEEDS_ORDER;
        order = as_day_first ? DATE_DAY_FIRST : DATE_MONTH_FIRST;
    }
    time->order = order;
    time->date = order == DATE_DAY_FIRST ? day_first : month_first;
    return TIME_VALID;
}

enum time_verdict time_text_read(leat_bytes text, enum date_order order, struct time_text *time)
{
    *time = (struct time_text){0};
    if (text.size < strlen("1/2/24"))
        return TIME_NONE;
    struct cursor in = {text.data, text.data + text.size};
    struct spelling spelling = {0};
    if (!take_all(&in, time, &spelling) || in.at != in.end)
        return TIME_NONE;
    if (spelling.separator != 0) {
        enum time_verdict verdict = settle_order(&spelling, order, time);
        if (verdict != TIME_VALID)
            return verdict;
    }
    bool ends_the_day =
        time->hour == 24 && time->minute == 0 && time->second == 0 && time->fraction.size == 0;
    bool leap_second = time->second == 60;
    return calendar_has(time->date) && (time->hour < 24 || ends_the_day) && time->minute < 60 &&
                   (time->second < 60 || leap_second)
               ? TIME_VALID
               : TIME_IMPOSSIBLE;
}

void time_text_write(struct buffer *out, const struct time_text *time)
{
    buffer_format(out, "%04d-%02d-%02d", time->date.year, time->date.month, time->date.day);
    if (time->has_clock)
        buffer_format(out, "T%02d:%02d:%02d", time->hour, time->minute, time->second);
    if (time->fraction.size > 0)
        buffer_format(out, ".%.*s", BYTES_ARG(time->fraction));
    int minutes = abs(time->offset_s) / 60;
    if (time->has_offset && minutes == 0)
        buffer_u8(out, 'Z');
    else if (time->has_offset)
        buffer_format(out, "%c%02d:%02d", time->offset_s < 0 ? '-' : '+', minutes / 60,
                      minutes % 60);
}
