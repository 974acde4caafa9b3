#include "client/format/timestamp.h"

#include "client/format/excerpt.h"
#include "client/format/number.h"
#include "client/format/scan.h"
#include "common/base/error.h"
#include "common/base/text.h"

#include <stdio.h>

#define MS_PER_DAY (SECONDS_PER_DAY * 1000)
#define YEAR_10000_MS INT64_C(253402300800000)

int64_t timestamp_of(const struct time_text *time, const struct time_zone *zone)
{
    int second_of_day = time->hour * 3600 + time->minute * 60 + time->second;
    int64_t local_s = calendar_days(time->date) * SECONDS_PER_DAY + second_of_day;
    int64_t result =
        time->has_offset ? local_s - time->offset_s : time_zone_to_utc_s(zone, local_s);
    for (size_t i = 0; i < 3; i++)
        result = result * 10 + (i < time->fraction.size ? time->fraction.data[i] - '0' : 0);
    return result;
}

bool timestamp_parse_iso8601(leat_bytes text, int64_t *time_ms)
{
    struct time_text time;
    if (time_text_read(text, DATE_ORDER_UNKNOWN, &time) != TIME_VALID || !time.is_iso8601)
        return false;
    *time_ms = timestamp_of(&time, NULL);
    return true;
}

/* 20240131 or 20240131093000. As counts these would lie in 1970 and after the year 2570. */
static bool read_packed_date(leat_bytes text, struct time_text *time)
{
    const uint8_t *end = text.data + text.size;
    if ((text.size != 8 && text.size != 14) || scan_digits(text.data, end) != end)
        return false;
    char spelt[] = "yyyymmddT000000";
    memcpy(spelt, text.data, 8);
    memcpy(spelt + 9, text.data + 8, text.size - 8);
    return time_text_read(leat_str(spelt), DATE_ORDER_UNKNOWN, time) == TIME_VALID &&
           time->date.year >= 1900 && time->date.year < 2200;
}

static enum time_unit unit_by_size(const struct decimal *count)
{
    int64_t digits = decimal_whole_digits(count);
    if (digits <= 8)
        return decimal_is_zero(count) ? TIME_SECONDS : TIME_UNIT_UNKNOWN;
    return digits <= 11   ? TIME_SECONDS
           : digits <= 14 ? TIME_MILLISECONDS
           : digits <= 17 ? TIME_MICROSECONDS
                          : TIME_NANOSECONDS;
}

static bool from_spreadsheet_days(const struct decimal *count, const struct time_zone *zone,
                                  int64_t *time_ms)
{
    const int64_t days_before_1970 = 25569;
    const int64_t billion = 1000000000;
    int64_t billionths;
    if (!decimal_floor(count, 9, &billionths) || billionths < 0)
        return false;
    /* A sheet's fractions are not exact, so the nearest millisecond is the one that was meant. */
    int64_t local_ms = (billionths / billion - days_before_1970) * MS_PER_DAY +
                       (billionths % billion * MS_PER_DAY + billion / 2) / billion;
    int64_t local_s = floor_divide(local_ms, 1000);
    *time_ms = local_ms + (time_zone_to_utc_s(zone, local_s) - local_s) * 1000;
    return true;
}

static leat_status from_count(leat_bytes text, const struct decimal *count,
                              const struct timestamp_options *options, int64_t *time_ms,
                              leat_error *err)
{
    enum time_unit unit = options->unit != TIME_UNIT_UNKNOWN ? options->unit : unit_by_size(count);
    if (unit == TIME_UNIT_UNKNOWN)
        return error_set(
            err, LEAT_INVALID,
            "%s is too small to show what it counts; give --time-unit s, ms, us, ns or "
            "days (a spreadsheet's)",
            EXCERPT(text));
    bool fits = unit == TIME_SPREADSHEET_DAYS
                    ? from_spreadsheet_days(count, options->zone, time_ms)
                    : decimal_floor(count, 3 * (TIME_MILLISECONDS - (int)unit), time_ms);
    if (!fits || *time_ms >= YEAR_10000_MS || *time_ms <= -YEAR_10000_MS)
        return error_set(err, LEAT_CORRUPT, "%s is out of range for a time; check --time-unit",
                         EXCERPT(text));
    return LEAT_OK;
}

leat_status timestamp_parse(leat_bytes text, const struct timestamp_options *options,
                            int64_t *time_ms, leat_error *err)
{
    text = text_trim(text);
    struct time_text time;
    struct decimal count;
    enum time_verdict verdict;
    if (!decimal_read(text, &count))
        verdict = time_text_read(text, options->order, &time);
    else if (options->unit == TIME_UNIT_UNKNOWN && read_packed_date(text, &time))
        verdict = TIME_VALID;
    else
        return from_count(text, &count, options, time_ms, err);

    if (verdict == TIME_VALID) {
        *time_ms = timestamp_of(&time, options->zone);
        return LEAT_OK;
    }
    if (verdict == TIME_NEEDS_ORDER)
        return error_set(err, LEAT_INVALID,
                         "%s does not show which part is the day; give --date-order dmy or mdy",
                         EXCERPT(text));
    if (verdict == TIME_NONE)
        return error_set(err, LEAT_CORRUPT,
                         "%s is not a time; write it as 2024-01-31T09:30:00Z, or count from 1970",
                         EXCERPT(text));
    return error_set(err, LEAT_CORRUPT, "%s is not a day and time that exists%s", EXCERPT(text),
                     time.order == DATE_DAY_FIRST     ? " with the day first; check --date-order"
                     : time.order == DATE_MONTH_FIRST ? " with the month first; check --date-order"
                                                      : "");
}

static char *put_digits(char *at, unsigned number, size_t count, char after)
{
    for (size_t i = count; i-- > 0; number /= 10)
        at[i] = (char)('0' + number % 10);
    at[count] = after;
    return at + count + 1;
}

const char *timestamp_format(int64_t time_ms, char text[TIMESTAMP_TEXT_BYTES])
{
    struct date date = calendar_date(floor_divide(time_ms, MS_PER_DAY));
    unsigned ms = (unsigned)((time_ms % MS_PER_DAY + MS_PER_DAY) % MS_PER_DAY);
    char *at = date.year >= 0 && date.year <= 9999
                   ? put_digits(text, (unsigned)date.year, 4, '-')
                   : text + snprintf(text, TIMESTAMP_TEXT_BYTES, "%+07d-", date.year);
    at = put_digits(at, (unsigned)date.month, 2, '-');
    at = put_digits(at, (unsigned)date.day, 2, 'T');
    at = put_digits(at, ms / 3600000, 2, ':');
    at = put_digits(at, ms / 60000 % 60, 2, ':');
    at = put_digits(at, ms / 1000 % 60, 2, '.');
    *put_digits(at, ms % 1000, 3, 'Z') = '\0';
    return text;
}
