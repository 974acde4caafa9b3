/* Cuts a stream's bytes into frames. Small frames are read many at a time. A large one is read into
 * the place where it is used, and only a little past its end, so that it is never moved.
 * Zero, with `spares` and `max_frame_bytes` set, is empty. */
#pragma once

#include "common/net/loop.h"

struct frame_reader {
    struct spares *spares;
    size_t max_frame_bytes;
    struct buffer buffer;
    size_t start;            /* Of the bytes not yet consumed. */
    bool parked;             /* `buffer` is a tight copy, and not from the spares. */
    size_t last_frame_bytes; /* The best guess at the next one. */
};

static inline size_t frame_reader_size(const struct frame_reader *reader)
{
    return reader->buffer.size - reader->start;
}

/* One read, with the outcomes of stream_read(). `*filled` tells that more may be waiting. */
MUST_USE leat_status frame_reader_fill(struct frame_reader *reader, struct stream *stream,
                                       bool *filled, leat_error *err);
/* The first frame. LEAT_AGAIN until it is whole; LEAT_CORRUPT or LEAT_FULL for an unfit size. */
MUST_USE leat_status frame_reader_peek(const struct frame_reader *reader, uint8_t **data,
                                       size_t *size, leat_error *err);
void frame_reader_consume(struct frame_reader *reader);
/* Consumes the first frame. Returns memory to free(), in which it lies at `*data`. */
void *frame_reader_keep(struct frame_reader *reader, uint8_t **data);
/* Hands the buffer back unless much is left in it. Frames that were peeked at are then gone. */
void frame_reader_park(struct frame_reader *reader);
void frame_reader_clear(struct frame_reader *reader);
