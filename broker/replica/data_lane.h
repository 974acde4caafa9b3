/* One data connection to another node, session after session. Any thread adds messages; the lane's
 * loop sends all that has gathered, many to a frame. They arrive in the order of the calls, and
 * those added between sessions are dropped. */
#pragma once

#include "broker/replica/agenda.h"
#include "broker/replica/freight.h"
#include "broker/replica/message.h"
#include "common/net/connection.h"

/* Called on the lane's loop. */
struct data_lane_handler {
    /* The body of a checked frame. False holds it, and all after it, until data_lane_resume(). */
    bool (*frame)(void *context, leat_bytes body);
    void (*drained)(void *context); /* May be NULL. */
    /* Only data_lane_close() is left. */
    void (*broken)(void *context, const leat_error *reason);
};

struct data_lane {
    const struct data_lane_handler *handler;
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

void data_lane_init(struct data_lane *lane, struct loop *loop, const atomic_bool *halted,
                    const struct data_lane_handler *handler, void *context);
void data_lane_destroy(struct data_lane *lane);

/* On its loop. Closing a closed lane is harmless. */
void data_lane_open(struct data_lane *lane, socket_handle socket);
void data_lane_close(struct data_lane *lane);
void data_lane_resume(struct data_lane *lane);

/* From any thread. Each copies the message, and says false if it did not. */
bool data_lane_put(struct data_lane *lane, const struct message *message);
/* Only while less than `limit_bytes` waits to be written. `freight` is NULL, or has the message's
 * batches and is sent in place of a copy. */
bool data_lane_offer(struct data_lane *lane, const struct message *message, struct freight *freight,
                     size_t limit_bytes);
size_t data_lane_unsent_bytes(struct data_lane *lane);
