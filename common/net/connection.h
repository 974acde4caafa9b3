/* Size-prefixed frames over a stream, for both ends of the Kafka protocol.
 *   C1  Input memory grows with the bytes that arrive, never with the size that a frame claims.
 *   C2  What is sent in one turn of the loop leaves in as few writes as possible.
 *   C3  An idle connection holds little memory. */
#pragma once

#include "common/base/buffer.h"
#include "common/net/loop.h"

struct connection;

struct connection_handler {
    /* For connection_open() only. May be NULL. */
    void (*connected)(void *context);
    /* One frame, less its size prefix. The bytes may be changed, and last until this returns,
     * unless it calls connection_keep_frame(). Return false to leave the frame unread: no more are
     * delivered until connection_resume(), which starts with the same one. */
    bool (*frame)(void *context, uint8_t *data, size_t size);
    /* All that was queued has been written. May be NULL. */
    void (*drained)(void *context);
    /* It never connected, the peer left (LEAT_END), or it broke. Only connection_close() is left.
     */
    void (*closed)(void *context, const leat_error *reason);
};

/* Frames may be sent at once; they wait for the connection. */
struct connection *connection_open(struct loop *loop, const struct address *address,
                                   size_t max_frame_bytes, const struct connection_handler *handler,
                                   void *context);
struct connection *connection_adopt(struct loop *loop, socket_handle socket, size_t max_frame_bytes,
                                    const struct connection_handler *handler, void *context);
/* Writes what the socket takes at once and drops the rest. No handler is called afterwards. Allowed
 * inside a handler; the frame being delivered then lasts until it returns. */
void connection_close(struct connection *connection);

/* Delivery starts again later in this turn of the loop. While it is held up, the connection reads
 * only a bounded amount ahead, and `closed` is called if the peer is then seen to leave. Whole
 * frames that arrived before the peer left are still delivered if they are resumed. */
void connection_resume(struct connection *connection);
/* Inside `frame`: makes the frame's bytes the caller's, without a copy when the frame is large.
 * Returns memory to free(), and sets `*data` to where the frame now lies in it. */
void *connection_keep_frame(struct connection *connection, uint8_t **data);

/* In place of free(), on the loop's thread: lets its connections read into that memory again, which
 * spares them the page faults of fresh memory. `size` is that of the frame. */
void connection_recycle_frame(struct loop *loop, void *memory, size_t size);

/* The output queue. Append whole frames, size prefix included, then call connection_flush(). */
struct buffer *connection_output(struct connection *connection);
/* Sends `bytes`, uncopied, as if they stood at `position` in the output buffer. Positions rise from
 * call to call, and hold only until the loop next turns. `release`, if not NULL, is called once the
 * bytes are written or dropped, in the order of the calls. */
void connection_splice(struct connection *connection, size_t position, leat_bytes bytes,
                       void (*release)(void *context), void *context);
/* Arranges a write at the end of this turn of the loop. */
void connection_flush(struct connection *connection);
size_t connection_unsent_bytes(const struct connection *connection);
void connection_addresses(struct connection *connection, struct address *local,
                          struct address *remote);
