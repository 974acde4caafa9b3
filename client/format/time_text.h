/* Dates and times as people and programs spell them, taken apart without a zone being applied:
 *
 *   2024-01-31  2024/1/31  2024.01.31  2024年1月31日  20240131T093000Z
 *   31/01/2024  1/31/2024  31-01-2024  31.01.2024
 *   31 Jan 2024  31-Jan-24  January 31st, 2024  Wed, 31 Jan 2024  Wed Jan 31 09:30:00 2024
 *   31/Jan/2024:09:30:00 +0000
 *
 * After a date may come 9:30, 09:30:00, 09:30:00.123456789 or 9:30 PM, and after that Z, UTC, GMT,
 * +01, +0100, +01:00, GMT+1 or an abbreviation that has one meaning, such as CEST. */
#pragma once

#include "client/format/calendar.h"
#include "common/base/buffer.h"

enum date_order {
    DATE_ORDER_UNKNOWN,
    DATE_DAY_FIRST,
    DATE_MONTH_FIRST,
};

struct time_text {
    struct date date;
    int hour;
    int minute;
    int second;
    leat_bytes fraction; /* The digits after the seconds' mark, borrowed from the text. */
    int offset_s;        /* East of UTC. */
    bool has_clock;
    bool has_offset;
    bool is_iso8601;       /* A space may stand for the T. */
    enum date_order order; /* How a date such as 31/01/2024 was read; unknown for other forms. */
};

enum time_verdict {
    TIME_VALID,
    TIME_NONE,        /* It is not spelt as a time. */
    TIME_IMPOSSIBLE,  /* It is, but there is no such day or hour in the given order. */
    TIME_NEEDS_ORDER, /* 01/02/2024, or 13/02/24 whose year could come first, with no order given.
                       */
};

/* With dots between them, the day comes before the month unless `order` says otherwise. A year of
 * two digits lies in 1969..2068. */
MUST_USE enum time_verdict time_text_read(leat_bytes text, enum date_order order,
                                          struct time_text *time);
/* Appends it in ISO 8601 with the parts that it had, so no zone is added and no digit dropped. */
void time_text_write(struct buffer *out, const struct time_text *time);
