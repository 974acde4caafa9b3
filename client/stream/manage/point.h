/* A point is a state of a whole job: a snapshot for each task, with no row in flight between them.
 * A job can be reset to one, and a named snapshot is a copy of one. */
#pragma once

#include "client/stream/manage/epochs.h"

/* All that it points to lasts as long as the desk. Zero is the empty state. */
struct point {
    struct base base;
    int64_t time_ms;
    leat_bytes *manifests;        /* By task. */
    struct task_status *statuses; /* As of each snapshot. */
};

/* Reads the rest, given `base`. LEAT_OUT_OF_RANGE if any of it has been trimmed or deleted. */
MUST_USE leat_status point_load(struct desk *desk, struct point *point);
/* That of a generation's cut, or with NULL the one that it started from. */
struct point point_of(struct desk *desk, const struct generation *generation,
                      const int64_t *offsets);
/* The point that was taken last, of those that are kept and had read nothing from `where` on.
 * LEAT_OUT_OF_RANGE if there is none. */
MUST_USE leat_status point_find(struct desk *desk, leat_where where, struct point *point);

/* What a job has committed: its tasks' last statuses or, if none has begun, those of its base. */
struct standing {
    struct task_news *news; /* For each task. */
    struct task_status *statuses;
    size_t status_count;
    bool has_begun;
};

MUST_USE leat_status desk_read_standing(struct desk *desk, struct standing *standing);

/* Whether it is a partition of a topic on the job's own cluster. */
static inline bool input_is_local(const struct input_status *input)
{
    return input->partition >= 0 && !(input->flags & INPUT_ELSEWHERE);
}

struct landmark {
    const char *topic;
    leat_offsets offsets;
};

/* Looks up `where` in the inputs, once for each topic. Zero, but for `where`, is ready. */
struct landmarks {
    leat_where where;
    VECTOR(struct landmark) topics;
};

/* For an input that is local. Gives LEAT_NO_OFFSET if its partition no longer exists. */
MUST_USE leat_status landmarks_find(struct landmarks *landmarks, struct desk *desk,
                                    const struct input_status *input, int64_t *offset);
void landmarks_free(struct landmarks *landmarks);
