/* The client's core: one lock, one loop, and the turn that drives every state machine.
 *   K1  `lock` guards all state in client/, unless a field says otherwise. It is never held across
 *       a system call that can block, nor across any callback but the log hook.
 *   K2  Only the loop touches links and timers. Other threads change state and call client_kick().
 *   K3  The machines are level-triggered: a turn looks at the state and does whatever is due, so a
 *       spare turn is harmless and no event can be missed.
 *   K4  Time and chance come from the loop's clock alone. */
#pragma once

#include <leat/leat.h>

#include "client/core/metadata.h"
#include "common/base/logger.h"
#include "common/base/rng.h"

#include <pthread.h>
#include <stdatomic.h>

/* An outcome on its way to the application. */
struct report {
    struct list node;
    /* Called unlocked. Frees the report. */
    void (*run)(leat_client *client, struct report *report);
};

/* A producer or a consumer, as the core sees it. */
struct part {
    struct list node;
    const struct part_ops *ops;
    bool leaving; /* Its owner has let go: finish by `close_by_ms`. */
    bool closed;  /* The loop is done with it, and its reports have run. */
    int64_t close_by_ms;
    struct report last_report;
};

struct part_ops {
    /* On the loop. Returns false once it is leaving and has released its links. */
    bool (*step)(struct part *part);
    /* On the owner's thread, unlocked, just before `leaving` is set. May be NULL. */
    void (*leave)(struct part *part);
    void (*add_stats)(struct part *part, leat_stats *stats); /* May be NULL. */
    void (*free)(struct part *part);
};

/* What stands in for the thread and the descriptor of a client on a borrowed loop. */
struct client_hooks {
    /* A call that did not wait may now get further. Make it later, not in here. May be NULL. */
    void (*changed)(void *context);
    /* Runs the loop a little, for a call that waits. If NULL, such calls fail instead. */
    void (*pump)(void *context);
    void *context;
};

struct leat_client {
    leat_options options; /* With defaults filled in. Never changes. */
    struct logger logger;
    struct loop *loop;
    struct client_hooks hooks;
    bool has_thread;
    pthread_t thread;

    pthread_mutex_t lock;
    struct metadata metadata;
    struct links call_links;
    struct list calls;
    struct list parts;
    struct list closed_parts;  /* Until they are freed. */
    struct producer *producer; /* Made by the first send. */
    int16_t transaction_level; /* Of the feature transaction.version, as last heard. */
    leat_stats stats;
    struct rng rng;
    uint64_t last_id;

    struct task turn;
    bool turn_queued;
    struct timer *timer;
    int64_t now_ms;      /* When the loop last took the lock. */
    int64_t wake_at_ms;  /* The earliest time that this turn has asked for. */
    int64_t timer_at_ms; /* When the timer will fire, or INT64_MAX. */

    struct list reports;
    bool reporting;
    pthread_t reporter;

    bool changed; /* Wake the waiters on unlocking. */
    bool fd_readable;
    unsigned sleepers;
    atomic_uint changes; /* The futex that they sleep on. */
    atomic_uint stops;
    atomic_int fd;

    bool closing;
    bool closed;
    void (*on_closed)(void *context);
    void *on_closed_context;
};

/* A client with no thread, on a loop that the caller runs; the simulator's way in. It does not wait
 * for a broker. The public calls work on it from the loop's thread, and these never wait:
 * leat_send() with LEAT_SEND_NO_WAIT, leat_flush() and leat_receive() with a timeout of 0,
 * leat_subscribe(), leat_commit_async(), and call_start() for administration. */
MUST_USE leat_status client_open_on_loop(struct loop *loop, const char *brokers,
                                         const leat_options *options,
                                         const struct client_hooks *hooks, leat_client **client,
                                         leat_error *err);
/* leat_close() for such a client, without the wait. With a timeout of 0 it sends nothing more, like
 * a process that was killed. The client frees itself, then calls `done` unless it is NULL. */
void client_close_async(leat_client *client, int64_t timeout_ms, void (*done)(void *context),
                        void *context);

/* leat_connect(), with the `changed` hook. That runs on any thread. */
MUST_USE leat_status client_open_with_thread(const char *brokers, const leat_options *options,
                                             const struct client_hooks *hooks, leat_client **client,
                                             leat_error *err);

void client_add_part(leat_client *client, struct part *part, const struct part_ops *ops);
/* Unlocked. Waits for the part to finish, then frees it. */
void client_close_part(leat_client *client, struct part *part);

/* Asks for a turn. */
void client_kick(leat_client *client);
/* Brackets a callback from the loop: takes the lock and reads the clock; asks for a turn. */
void client_enter(leat_client *client);
void client_exit(leat_client *client);

/* In a turn: whether `at_ms` has come. If not, there will be a turn when it does. */
static inline bool client_due(leat_client *client, int64_t at_ms)
{
    if (client->now_ms >= at_ms)
        return true;
    client->wake_at_ms = MIN(client->wake_at_ms, at_ms);
    return false;
}

/* The time, for callers outside a turn. */
static inline int64_t client_read_clock_ms(const leat_client *client)
{
    return clock_now_ms(client->loop->clock);
}

/* Never 0, and never the same twice. */
static inline uint64_t client_new_id(leat_client *client)
{
    return ++client->last_id;
}

/* Puts off the next attempt, for longer each time. */
void client_back_off(leat_client *client, struct backoff *backoff);
/* The same, but starting shorter and growing slowly: for a failover, which may be over in a few
 * milliseconds. The pause stays at about a quarter of the time spent so far. */
void client_back_off_briefly(leat_client *client, struct backoff *backoff);
