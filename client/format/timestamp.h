/* Instants, as milliseconds since 1970 in UTC, from text and back. The host's zone and locale play
 * no part. Digits below a millisecond are dropped. */
#pragma once

#include "client/format/time_text.h"
#include "client/format/time_zone.h"

/* What a bare number counts. */
enum time_unit {
    /* Judged by size, which is plain for any time from March 1973 to the year 5138. */
    TIME_UNIT_UNKNOWN,
    TIME_SECONDS,
    TIME_MILLISECONDS,
    TIME_MICROSECONDS,
    TIME_NANOSECONDS,
    TIME_SPREADSHEET_DAYS, /* Since 1899-12-30, in local time. */
};

/* Zero reads what is unambiguous, and takes a time without an offset as UTC. */
struct timestamp_options {
    enum date_order order;
    enum time_unit unit;
    const struct time_zone *zone;
};

/* Any spelling of time_text.h, 20240131, 20240131093000, or a count since 1970. LEAT_CORRUPT if it
 * is no time; LEAT_INVALID if it is ambiguous, and the message names the flag that settles it. */
MUST_USE leat_status timestamp_parse(leat_bytes text, const struct timestamp_options *options,
                                     int64_t *time_ms, leat_error *err);
/* ISO 8601 alone: a date, perhaps with a time, which is in UTC unless it has an offset. */
MUST_USE bool timestamp_parse_iso8601(leat_bytes text, int64_t *time_ms);
int64_t timestamp_of(const struct time_text *time, const struct time_zone *zone);

#define TIMESTAMP_TEXT_BYTES 40
/* Writes 2024-01-31T09:30:00.000Z, with a NUL, and returns `text`. */
const char *timestamp_format(int64_t time_ms, char text[TIMESTAMP_TEXT_BYTES]);
