/* One request, sent to the right broker and retried until it is answered or its time is up.
 * Administration is made of these. */
#pragma once

#include "client/core/wait.h"

enum route {
    ROUTE_ANY,
    ROUTE_CONTROLLER,
    ROUTE_NODE,
    ROUTE_COORDINATOR,
};

struct call {
    /* The caller sets these, and keeps them and the call itself alive until it is done. */
    enum route route;
    int32_t node;        /* For ROUTE_NODE. Afterwards, for ROUTE_COORDINATOR, the one found. */
    const char *group;   /* For ROUTE_COORDINATOR. */
    bool of_transaction; /* `group` is a transactional id. */
    enum api_key key;
    int16_t max_version;
    const void *request;
    /* Finds the error in a response, and any words that came with it. An error that another try
     * could cure is retried. If NULL, any response will do. */
    int (*error_in)(const void *response, leat_bytes *message);
    bool once;           /* Leave retries to the caller, who may have to choose another broker. */
    bool eager;          /* Retry after pauses as brief as a failover's. */
    struct arena *arena; /* Receives the response. */
    int64_t deadline_ms;
    /* Runs where delivery reports do. NULL for call_run(). */
    void (*done)(struct call *call);

    /* The outcome. */
    leat_error error; /* Its status is LEAT_OK on success. */
    const void *response;
    int16_t version; /* Of the response. */

    struct report report;
    uint64_t in_flight; /* The tag of the request, or 0. */
    const struct link *last_asked;
    bool knows_coordinator;
    bool finished;
    struct backoff backoff;
};

/* Does not wait. A call still running when the client closes fails with LEAT_STOPPED. */
void call_start(leat_client *client, struct call *call);
/* The same with the lock, for a part that looks at `finished` in each turn. `coordinator` is the
 * one that its last call found, or -1. */
void call_start_in_turn(leat_client *client, struct call *call, int32_t coordinator);
/* With the lock, for a call without `done`. */
void call_cancel(struct call *call);
/* Waits, until the wait's deadline at most. A response is kept even if it holds an error. */
MUST_USE leat_status call_run(leat_client *client, struct call *call, const struct wait *wait,
                              leat_error *err);

void calls_step(leat_client *client);
void calls_fail_all(leat_client *client);

/* In a turn: asks any broker, if it can not the one asked last, where the coordinator of a group or
 * a transactional id is. False if none is ready. */
bool coordinator_ask(leat_client *client, const char *group, bool of_transaction,
                     const struct link **last_asked, struct request *request);
/* Reads the answer. */
MUST_USE leat_status coordinator_learn(leat_client *client, const struct reply *reply,
                                       int32_t *node, leat_error *err);
/* The broker that gave this error is not the one to ask any more. */
bool coordinator_has_moved(int error);
/* That, or the connection was lost, or the new one is not ready yet: it will soon pass. */
bool coordinator_is_changing(const leat_error *error);
/* Says what the broker said, or failing that what its error code means. */
leat_status error_from_broker(leat_error *err, int code, leat_bytes message);
