/* The date, for all that expires. There are two readings of it: the wall clock, and the wall clock
 * at the start of this run plus the steady time since. After a jump they differ, and there is no
 * telling whether the jump was a fault or put one right. So neither is chosen:
 *   C1  Whatever will expire is stamped with the later reading.
 *   C2  Its age is judged by the earlier one.
 * While either reading is right, nothing is taken for older than it is. Any thread may read. */
#pragma once

#include "common/base/clock.h"
#include "common/base/logger.h"

struct timekeeper {
    struct clock clock; /* The machine's, except that its wall time is for stamps (C1). */
    const struct clock *machine;
    int64_t origin_ms;        /* The date at which the steady clock read zero. */
    int64_t reported_jump_ms; /* Belongs to the caller of timekeeper_watch(). */
};

struct wall_time {
    int64_t wall_ms;     /* One of the other two. */
    int64_t earliest_ms; /* For judging ages (C2). */
    int64_t latest_ms;   /* For stamps (C1). */
};

void timekeeper_init(struct timekeeper *timekeeper, const struct clock *machine);
struct wall_time timekeeper_read(const struct timekeeper *timekeeper);
/* Tells the operator of a jump since the last call. */
void timekeeper_watch(struct timekeeper *timekeeper, const struct logger *logger);
