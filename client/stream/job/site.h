/* Where a job's process runs: all that its state machines know of the world. They are
 * level-triggered, like the client's: a step does whatever is due, never waits, and gives
 * LEAT_AGAIN while there is more to come. */
#pragma once

#include "client/core/client.h"
#include "client/stream/job/watch.h"
#include "common/base/fs.h"

#define NEVER INT64_MAX

/* Asks for a step of whoever it belongs to. Any thread may ring. */
struct bell {
    void (*ring)(void *context);
    void *context;
};

struct site {
    const struct clock *clock;
    struct fs *fs; /* For local files, or NULL. */
    struct job_watch watch;
    bool frozen; /* By the watch. */
    leat_status (*connect)(struct site *site, const char *brokers, const leat_options *options,
                           struct bell bell, leat_client **client, leat_error *err);
    /* Closes the client, and frees `memory` once no callback of its can run. */
    void (*disconnect)(struct site *site, leat_client *client, void *memory);
};

/* The time of one step, and when the next is wanted. */
struct moment {
    int64_t now_ms;
    int64_t wall_ms;
    int64_t wake_ms;
};

static inline struct moment moment_of(const struct site *site)
{
    return (struct moment){clock_now_ms(site->clock), clock_wall_ms(site->clock), NEVER};
}

static inline void moment_wake(struct moment *moment, int64_t after_ms)
{
    moment->wake_ms = MIN(moment->wake_ms, moment->now_ms + after_ms);
}

/* Whether `at_ms` has come. If not, there will be a step when it does. */
static inline bool moment_due(struct moment *moment, int64_t at_ms)
{
    if (moment->now_ms < at_ms)
        moment->wake_ms = MIN(moment->wake_ms, at_ms);
    return moment->now_ms >= at_ms;
}

/* There is more to do at once, but others should have their turn. */
static inline leat_status moment_yield(struct moment *moment)
{
    moment_wake(moment, 0);
    return LEAT_AGAIN;
}

/* The caller then does nothing more before it has looked at `frozen`. */
static inline void site_note(struct site *site, uint32_t task, enum job_step step)
{
    if (site->watch.step != NULL && !site->watch.step(site->watch.context, task, step))
        site->frozen = true;
}
