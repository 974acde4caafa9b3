/* One data connection to another node, session after session. Any thread adds messages; the lane's
 * loop sends all that has gathered, many to a frame. They arrive in the order of the calls, and
 * those added between sessions are dropped. */
#pragma once

#include "broker/replica/agenda.h"
#include "broker/replica/message.h"
#include "common/net/connection.h"

/* Called on the lane's loop. */
struct lane_handler {
    /* The body of a checked frame. False holds it, and all after it, until lane_resume(). */
    bool (*frame)(void *context, leat_bytes body);
    void (*drained)(void *context); /* May be NULL. */
    /* Only lane_close() is left. */
    void (*broken)(void *context, const leat_error *reason);
};

struct lane {
    const struct lane_handler *handler;
    void *context;
    struct bell flush;
    struct connection *connection;
    struct timer *trim;
    bool trimming;

    pthread_mutex_t lock; /* Guards the rest. It is taken after any other. */
    bool open;
    struct list filling; /* Frames that the loop has not taken yet. */
    struct list spare;
    size_t filling_bytes;
    size_t sending_bytes;
};

void lane_init(struct lane *lane, struct loop *loop, const atomic_bool *halted,
               const struct lane_handler *handler, void *context);
void lane_destroy(struct lane *lane);

/* On its loop. Closing a closed lane is harmless. */
void lane_open(struct lane *lane, socket_handle socket);
void lane_close(struct lane *lane);
void lane_resume(struct lane *lane);

/* From any thread. Each copies the message, and says false if it did not. */
bool lane_put(struct lane *lane, const struct message *message);
/* Only while less than `limit_bytes` waits to be written. */
bool lane_offer(struct lane *lane, const struct message *message, size_t limit_bytes);
size_t lane_unsent_bytes(struct lane *lane);
