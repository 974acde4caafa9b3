/* What a connection has yet to write: buffered bytes, with borrowed runs spliced in between them.
 * New bytes go to `filling`. Once a write has begun on a buffer it becomes `sending` and no longer
 * grows, so nothing is ever moved. Zero, with `spares` set, is empty. */
#pragma once

#include "common/net/loop.h"

struct splice {
    uint64_t position; /* Among all the buffered bytes ever queued. */
    leat_bytes unsent;
    void (*release)(void *context);
    void *context;
};

struct send_queue {
    struct spares *spares;
    struct buffer sending;
    struct buffer filling;
    uint64_t filling_position; /* Of its first byte; `sending` ends there. */
    uint64_t sent_position;
    VECTOR(struct splice) splices;
    size_t splices_released;
    size_t splices_sent;
    size_t spliced_bytes; /* Unsent. */
};

struct buffer *send_queue_buffer(struct send_queue *queue);
void send_queue_splice(struct send_queue *queue, size_t position, leat_bytes bytes,
                       void (*release)(void *context), void *context);
size_t send_queue_size(const struct send_queue *queue);
/* Writes until the queue is empty or the stream is full. Calls nobody back. */
MUST_USE leat_status send_queue_write(struct send_queue *queue, struct stream *stream,
                                      leat_error *err);
/* Releases the splices that have been written. Their callbacks may use the queue, or clear it. */
void send_queue_release(struct send_queue *queue);
/* Drops and releases everything. */
void send_queue_clear(struct send_queue *queue);
