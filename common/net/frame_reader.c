/* How much to read, and where to put it. */
#include "common/net/frame_reader.h"

#include "common/base/error.h"

#define PREFIX_BYTES sizeof(int32_t)
#define READ_BYTES ((size_t)256 << 10)
#define LARGE_FRAME_BYTES ((size_t)64 << 10)
/* Read past a large frame, to learn the size of the next without a call of its own. */
#define LOOK_AHEAD_BYTES ((size_t)2 << 10)
#define MAX_PARKED_BYTES ((size_t)16 << 10)
/* Memory is at most this many times what the peer has really sent, of this frame or the last. */
#define MAX_GROWTH 8

/* The first frame's size with its prefix, or 0 if that has not arrived. */
static size_t claimed_bytes(const struct frame_reader *reader)
{
    if (frame_reader_size(reader) < PREFIX_BYTES)
        return 0;
    return PREFIX_BYTES + load_u32(reader->buffer.data + reader->start);
}

static size_t bytes_to_read(const struct frame_reader *reader)
{
    size_t have = frame_reader_size(reader);
    size_t claimed = claimed_bytes(reader);
    if (claimed == 0 && reader->last_frame_bytes >= LARGE_FRAME_BYTES)
        return LOOK_AHEAD_BYTES;
    if (claimed < LARGE_FRAME_BYTES || have >= claimed)
        return READ_BYTES - MIN(have, READ_BYTES / 2);
    size_t rest = claimed - have + LOOK_AHEAD_BYTES;
    size_t room = reader->buffer.capacity - reader->buffer.size;
    if (room >= READ_BYTES / 2 || room >= rest)
        return MIN(rest, room);
    size_t proven = MAX(have, reader->last_frame_bytes);
    return MIN(rest, MAX(proven * MAX_GROWTH, READ_BYTES) - have);
}

/* Moves the unconsumed bytes, from `skip` on, to the start of `into`. Returns the old buffer. */
static struct buffer move_to(struct frame_reader *reader, size_t skip, struct buffer into,
                             bool parked)
{
    struct buffer old = reader->buffer;
    if (old.data != NULL)
        buffer_put(&into, old.data + reader->start + skip, frame_reader_size(reader) - skip);
    reader->buffer = into;
    reader->start = 0;
    reader->parked = parked;
    return old;
}

static void make_room(struct frame_reader *reader, size_t more)
{
    struct buffer *buffer = &reader->buffer;
    size_t have = frame_reader_size(reader);
    if (buffer->capacity - buffer->size >= more)
        return;
    if (buffer->capacity >= have + more) {
        memmove(buffer->data, buffer->data + reader->start, have);
        buffer->size = have;
        reader->start = 0;
        return;
    }
    /* Rounded up, so that frames of about one size all fit the same buffer. */
    size_t capacity = (have + more + LARGE_FRAME_BYTES - 1) / LARGE_FRAME_BYTES * LARGE_FRAME_BYTES;
    struct buffer old =
        move_to(reader, 0, (struct buffer){mem_alloc(capacity), 0, capacity}, false);
    buffer_free(&old);
}

leat_status frame_reader_fill(struct frame_reader *reader, struct stream *stream, bool *filled,
                              leat_error *err)
{
    if (reader->parked || reader->buffer.data == NULL) {
        struct buffer old = move_to(reader, 0, spares_take(reader->spares), false);
        buffer_free(&old);
    }
    size_t wanted = bytes_to_read(reader);
    make_room(reader, wanted);
    size_t got = 0;
    LEAT_TRY(stream_read(stream, reader->buffer.data + reader->buffer.size, wanted, &got, err));
    reader->buffer.size += got;
    *filled = got == wanted;
    return LEAT_OK;
}

/* The usual reason for a wild size is that it is no size at all. */
static const char *guess_at_protocol(const uint8_t *prefix)
{
    if ((prefix[0] == 0x15 || prefix[0] == 0x16) && prefix[1] == 0x03)
        return "; the peer seems to speak TLS";
    if (memcmp(prefix, "HTTP", 4) == 0 || memcmp(prefix, "GET ", 4) == 0 ||
        memcmp(prefix, "POST", 4) == 0 || memcmp(prefix, "HEAD", 4) == 0)
        return "; the peer seems to speak HTTP, so check the port";
    return "";
}

leat_status frame_reader_peek(const struct frame_reader *reader, uint8_t **data, size_t *size,
                              leat_error *err)
{
    if (frame_reader_size(reader) < PREFIX_BYTES)
        return LEAT_AGAIN;
    uint8_t *prefix = reader->buffer.data + reader->start;
    int32_t claimed = load_i32(prefix);
    if (claimed < 0)
        return error_set(err, LEAT_CORRUPT, "a frame claims a negative size, %d", claimed);
    if ((size_t)claimed > reader->max_frame_bytes)
        return error_set(err, LEAT_FULL, "a frame of %d bytes is over the limit of %zu%s", claimed,
                         reader->max_frame_bytes, guess_at_protocol(prefix));
    *data = prefix + PREFIX_BYTES;
    *size = (size_t)claimed;
    return frame_reader_size(reader) - PREFIX_BYTES < *size ? LEAT_AGAIN : LEAT_OK;
}

void frame_reader_consume(struct frame_reader *reader)
{
    reader->last_frame_bytes = claimed_bytes(reader);
    reader->start += reader->last_frame_bytes;
}

void *frame_reader_keep(struct frame_reader *reader, uint8_t **data)
{
    size_t whole = claimed_bytes(reader);
    size_t size = whole - PREFIX_BYTES;
    *data = reader->buffer.data + reader->start + PREFIX_BYTES;
    /* Handing over the buffer means copying what follows the frame, and pinning the rest of it. */
    if (whole >= LARGE_FRAME_BYTES && whole >= reader->buffer.capacity / 4 &&
        whole >= frame_reader_size(reader) - whole) {
        reader->last_frame_bytes = whole;
        return move_to(reader, whole, (struct buffer){0}, true).data;
    }
    *data = memcpy(mem_alloc(size), *data, size);
    frame_reader_consume(reader);
    return *data;
}

void frame_reader_park(struct frame_reader *reader)
{
    size_t have = frame_reader_size(reader);
    if (have == 0) {
        frame_reader_clear(reader);
    } else if (have <= MAX_PARKED_BYTES && !reader->parked) {
        struct buffer old = move_to(reader, 0, (struct buffer){0}, true);
        spares_give(reader->spares, &old);
    }
}

void frame_reader_clear(struct frame_reader *reader)
{
    if (reader->parked)
        buffer_free(&reader->buffer);
    else
        spares_give(reader->spares, &reader->buffer);
    reader->start = 0;
    reader->parked = false;
}
