/* What the calls of <leat/stream/manage.h> share. Each works at a desk: one job or snapshot, its
 * ledger, and reads and writes that wait. ledger.h says what each command does.
 *
 * Any failure is left in `error`. The caller's client only reads, since it may be transactional or
 * have delivery reports of its own; records are written through another. */
#pragma once

#include <leat/stream/manage.h>

#include "client/stream/job/ledger.h"

struct desk {
    leat_client *client;
    leat_client *pen; /* Made by the first write. */
    const char *name;
    struct job_name control;
    int32_t replicas; /* Of that. */
    struct ledger ledger;
    bool unreadable;   /* The rest of that, which is no longer looked at. */
    leat_group *group; /* As last seen, or NULL if there is none. */
    struct arena arena;
    leat_error error;
};

/* Refreshes it too. Whatever comes of this or the next, the desk must be closed. */
MUST_USE leat_status desk_open_job(struct desk *desk, leat_client *client, const char *name);
/* The same, but a ledger that cannot be read only sets `unreadable`. */
MUST_USE leat_status desk_open_any_job(struct desk *desk, leat_client *client, const char *name);
/* Leaves the ledger unread, and does not mind if there is none. */
MUST_USE leat_status desk_open_snapshot(struct desk *desk, leat_client *client, const char *name);
/* Passes on `status`, and a failure with `action` and the name before it. */
leat_status desk_close(struct desk *desk, leat_status status, const char *action, leat_error *err);

/* The sorted names of the jobs or snapshots, for JOB_PREFIX or SNAPSHOT_PREFIX. */
struct name_list {
    const char **items;
    size_t count;
};
MUST_USE leat_status desk_list_names(leat_client *client, const char *prefix, struct arena *arena,
                                     struct name_list *names, leat_error *err);

/* The offset of `where` in each partition, which last as long as the desk. */
MUST_USE leat_status desk_find(struct desk *desk, const char *topic, leat_where where, bool stable,
                               leat_offsets *offsets);
/* The same for one partition, which must exist. */
MUST_USE leat_status desk_find_in(struct desk *desk, const char *topic, int32_t partition,
                                  leat_where where, bool stable, int64_t *offset);

/* LEAT_END ends the reading early, and is no failure. */
typedef leat_status record_visitor(struct desk *desk, void *context, const leat_record *record);
/* Visits the committed records in [from.offset, end_offset). */
MUST_USE leat_status desk_read(struct desk *desk, leat_offset from, int64_t end_offset,
                               record_visitor *visit, void *context);
/* Reads the ledger to its end. */
MUST_USE leat_status desk_catch_up(struct desk *desk);
/* Looks at the group, and then catches up. So if the group has no member, the ledger holds all
 * that the last one had to say. */
MUST_USE leat_status desk_refresh(struct desk *desk);

static inline size_t desk_process_count(const struct desk *desk)
{
    return desk->group == NULL ? 0 : desk->group->member_count;
}

/* Of the current generation, or NULL. */
static inline const struct definition *desk_definition(const struct desk *desk)
{
    const struct generation *current = ledger_current(&desk->ledger);
    return current == NULL ? NULL : &current->definition;
}

/* A negative timeout has no end. */
int64_t desk_deadline_ms(const struct desk *desk, int64_t timeout_ms);
/* Sleeps a little and refreshes, or gives LEAT_TIMEOUT. */
MUST_USE leat_status desk_wait(struct desk *desk, int64_t deadline_ms);
/* LEAT_BUSY if the job still has processes after that long. */
MUST_USE leat_status desk_await_rest(struct desk *desk, int64_t wait_ms);

/* Brokers answer a commit before its markers are written. If the job has no process, this waits
 * until its last commits can be read. */
MUST_USE leat_status desk_await_commits(struct desk *desk);

MUST_USE leat_status desk_put(struct desk *desk, const char *topic, int32_t partition,
                              leat_bytes value);
MUST_USE leat_status desk_flush(struct desk *desk);
/* Appends a note about the current generation, and waits until it is stored. It works even after
 * leat_stop(). */
MUST_USE leat_status desk_note(struct desk *desk, struct note note);
/* Defines a vacant generation on that base, and fences the tasks of all before it. LEAT_BUSY if
 * someone else defined one first. */
MUST_USE leat_status desk_vacate(struct desk *desk, struct base base);
/* The first so many, and at least those of every generation in the ledger. */
MUST_USE leat_status desk_fence_tasks(struct desk *desk, uint32_t count);
/* If it exists. */
MUST_USE leat_status desk_delete_topic(struct desk *desk, const char *stem, enum job_topic topic);
