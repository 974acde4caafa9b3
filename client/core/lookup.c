/* The latest offset is always asked for first. Were it asked for after a search by time had found
 * nothing, records that arrived in between would be passed over. */
#include "client/core/lookup.h"

#include "common/base/base.h"

enum {
    ASK_LATEST = -1,
    ASK_EARLIEST = -2,
};

int64_t lookup_question(const struct lookup *lookup)
{
    if (lookup->where.kind != LEAT_EARLIEST && !lookup->has_latest)
        return ASK_LATEST;
    return lookup->where.kind == LEAT_AT_TIME ? MAX(lookup->where.value, 0) : ASK_EARLIEST;
}

void lookup_answer(struct lookup *lookup, int64_t offset, int64_t time_ms)
{
    if (lookup_question(lookup) == ASK_LATEST) {
        lookup->has_latest = true;
        lookup->latest = lookup->offset = MAX(offset, 0);
        lookup->done = lookup->where.kind == LEAT_LATEST;
        return;
    }
    lookup->done = true;
    if (lookup->where.kind == LEAT_AT_TIME) {
        lookup->offset = offset < 0 ? lookup->latest : offset;
        lookup->time_ms = offset < 0 ? -1 : time_ms;
        return;
    }
    int64_t wanted = 0;
    if (lookup->where.kind == LEAT_AT_OFFSET)
        wanted = MIN(lookup->where.value, lookup->latest);
    else if (lookup->where.kind == LEAT_BEFORE_END)
        wanted = MAX(lookup->latest - lookup->where.value, 0);
    lookup->offset = MAX(wanted, offset);
}
