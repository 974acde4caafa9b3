/* How application threads wait for the loop, and how outcomes reach them.
 * Whoever changes something that a caller may be waiting for sets client->changed; the waiters, the
 * descriptor and the hook are told when the lock is next released. */
#pragma once

#include "client/core/client.h"

static inline void client_lock(leat_client *client)
{
    pthread_mutex_lock(&client->lock);
}

void client_unlock_and_wake(leat_client *client);

static inline void client_unlock(leat_client *client)
{
    if (client->changed)
        client_unlock_and_wake(client);
    else
        pthread_mutex_unlock(&client->lock);
}

struct wait {
    int64_t deadline_ms;
    unsigned stops;    /* A count of leat_stop() calls beyond this one ends the wait. */
    bool ignores_stop; /* For closing. */
    bool runs_reports; /* It depends on reports that only the application's threads may run. */
};

/* A negative timeout has no end. */
struct wait wait_begin(leat_client *client, int64_t timeout_ms);
/* With the lock: releases it until something may have changed. LEAT_OK means look again; the others
 * are LEAT_TIMEOUT, LEAT_STOPPED, and LEAT_INVALID on a thread that must not wait. */
MUST_USE leat_status client_wait(leat_client *client, const struct wait *wait, leat_error *err);

static inline bool client_is_stopped(const leat_client *client)
{
    return atomic_load_explicit(&client->stops, memory_order_relaxed) != 0;
}

leat_status client_stopped_error(leat_error *err);

/* On the loop. Reports run in the order queued, one at a time. */
void client_queue_report(leat_client *client, struct report *report);
/* With the lock, which it releases around each. Returns whether it ran any. */
bool client_run_reports(leat_client *client);
