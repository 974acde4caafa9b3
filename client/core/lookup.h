/* Turns a leat_where into an offset of one partition, by one or two ListOffsets questions. */
#pragma once

#include <leat/leat.h>

#define LIST_OFFSETS_VERSION 7

enum isolation {
    READ_UNCOMMITTED = 0,
    READ_COMMITTED = 1,
};

struct lookup {
    leat_where where;
    bool has_latest;
    bool done;
    int64_t latest;
    int64_t offset; /* These two are the result. */
    int64_t time_ms;
};

static inline struct lookup lookup_of(leat_where where)
{
    return (struct lookup){.where = where, .offset = LEAT_NO_OFFSET, .time_ms = -1};
}

/* An offset that was named is not moved back to the start of an open transaction. */
static inline enum isolation lookup_isolation(leat_where where, bool stable)
{
    return stable && where.kind != LEAT_AT_OFFSET ? READ_COMMITTED : READ_UNCOMMITTED;
}

/* The time to ask for next. */
int64_t lookup_question(const struct lookup *lookup);
void lookup_answer(struct lookup *lookup, int64_t offset, int64_t time_ms);
