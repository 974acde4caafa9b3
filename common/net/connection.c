/* Joins a frame reader and a send queue to a stream. Any handler may close the connection, so every
 * way in from the loop runs between enter() and leave(), and only leave() frees. */
#include "common/net/connection.h"

#include "common/net/frame_reader.h"
#include "common/net/send_queue.h"

#include <malloc.h>
#include <stdlib.h>

/* A connection that is held up stops reading once it has this much. */
#define READ_AHEAD_BYTES ((size_t)64 << 10)

enum state {
    CONNECTING,
    OPEN,
    ENDED,  /* The handler has been told. */
    CLOSED, /* By the owner; waiting to be freed. */
};

struct connection {
    struct loop *loop;
    struct stream *stream;
    const struct connection_handler *handler;
    void *context;
    enum state state;
    bool can_write;
    unsigned depth;
    struct task turn_end;
    bool turn_end_queued;

    struct frame_reader input;
    bool held;
    bool resume_wanted;
    bool delivering; /* A frame is with the handler, and has not been kept. */

    struct send_queue output;
    bool flush_wanted;
    bool stream_is_full;
};

static void enter(struct connection *connection)
{
    connection->depth++;
}

static void leave(struct connection *connection)
{
    if (--connection->depth > 0)
        return;
    if (connection->state == CLOSED) {
        if (!connection->turn_end_queued) {
            frame_reader_clear(&connection->input);
            send_queue_clear(&connection->output);
            free(connection);
        }
        return;
    }
    frame_reader_park(&connection->input);
    bool open = connection->state == OPEN;
    bool has_room = !connection->held || frame_reader_size(&connection->input) < READ_AHEAD_BYTES;
    stream_want(connection->stream, open && has_room, open && connection->stream_is_full);
}

static void end(struct connection *connection, const leat_error *reason)
{
    if (connection->state >= ENDED)
        return;
    connection->state = ENDED;
    connection->handler->closed(connection->context, reason);
}

/* Returns whether any frame was whole. */
static bool deliver(struct connection *connection)
{
    bool any = false;
    while (!connection->held && connection->state != CLOSED) {
        uint8_t *data;
        size_t size;
        leat_error err;
        leat_status status = frame_reader_peek(&connection->input, &data, &size, &err);
        if (status != LEAT_OK) {
            if (status != LEAT_AGAIN)
                end(connection, &err);
            break;
        }
        any = true;
        connection->delivering = true;
        connection->held = !connection->handler->frame(connection->context, data, size);
        if (connection->delivering && !connection->held)
            frame_reader_consume(&connection->input);
        connection->delivering = false;
    }
    return any;
}

/* Reads again only to finish a frame. After that, replies and other connections come first. */
static void on_readable(void *context)
{
    struct connection *connection = context;
    enter(connection);
    for (bool again = true; again && connection->state == OPEN;) {
        leat_error err;
        leat_status status =
            frame_reader_fill(&connection->input, connection->stream, &again, &err);
        if (status != LEAT_OK && status != LEAT_AGAIN)
            end(connection, &err);
        if (status != LEAT_OK || deliver(connection) || connection->held)
            break;
    }
    leave(connection);
}

static void write_output(struct connection *connection)
{
    connection->flush_wanted = false;
    if (!connection->can_write)
        return;
    bool had_output = send_queue_size(&connection->output) > 0;
    leat_error err;
    if (send_queue_write(&connection->output, connection->stream, &err) != LEAT_OK) {
        connection->can_write = false;
        end(connection, &err);
        return;
    }
    connection->stream_is_full = send_queue_size(&connection->output) > 0;
    send_queue_release(&connection->output);
    if (had_output && connection->state == OPEN && send_queue_size(&connection->output) == 0 &&
        connection->handler->drained != NULL)
        connection->handler->drained(connection->context);
}

static void on_writable(void *context)
{
    struct connection *connection = context;
    enter(connection);
    connection->stream_is_full = false;
    connection_flush(connection);
    leave(connection);
}

static void on_connected(void *context, const leat_error *failure)
{
    struct connection *connection = context;
    enter(connection);
    if (failure != NULL) {
        end(connection, failure);
    } else {
        connection->state = OPEN;
        connection->can_write = true;
        connection_flush(connection);
        if (connection->handler->connected != NULL)
            connection->handler->connected(connection->context);
    }
    leave(connection);
}

static void queue_turn_end(struct connection *connection)
{
    if (connection->turn_end_queued || connection->state == CLOSED)
        return;
    connection->turn_end_queued = true;
    loop_defer(connection->loop, &connection->turn_end);
}

static void on_turn_end(struct task *task)
{
    struct connection *connection = CONTAINER_OF(task, struct connection, turn_end);
    enter(connection);
    if (connection->resume_wanted) {
        connection->resume_wanted = connection->held = false;
        deliver(connection);
    }
    if (connection->flush_wanted && !connection->stream_is_full)
        write_output(connection);
    connection->turn_end_queued = false;
    if (connection->resume_wanted || (connection->flush_wanted && !connection->stream_is_full))
        queue_turn_end(connection);
    leave(connection);
}

static const struct stream_handler stream_events = {on_connected, on_readable, on_writable};

static struct connection *new_connection(struct loop *loop, size_t max_frame_bytes,
                                         const struct connection_handler *handler, void *context)
{
    struct connection *connection = NEW(struct connection);
    *connection = (struct connection){
        .loop = loop,
        .handler = handler,
        .context = context,
        .turn_end.run = on_turn_end,
        .input = {.spares = &loop->spare_input, .max_frame_bytes = max_frame_bytes},
        .output = {.spares = &loop->spare_output},
    };
    return connection;
}

struct connection *connection_open(struct loop *loop, const struct address *address,
                                   size_t max_frame_bytes, const struct connection_handler *handler,
                                   void *context)
{
    struct connection *connection = new_connection(loop, max_frame_bytes, handler, context);
    connection->stream = loop_connect(loop, address, &stream_events, connection);
    return connection;
}

struct connection *connection_adopt(struct loop *loop, socket_handle socket, size_t max_frame_bytes,
                                    const struct connection_handler *handler, void *context)
{
    struct connection *connection = new_connection(loop, max_frame_bytes, handler, context);
    connection->stream = loop_adopt(loop, socket, &stream_events, connection);
    connection->state = OPEN;
    connection->can_write = true;
    stream_want(connection->stream, true, false);
    return connection;
}

void connection_close(struct connection *connection)
{
    if (connection == NULL || connection->state == CLOSED)
        return;
    enter(connection);
    connection->state = CLOSED;
    write_output(connection);
    connection->can_write = false;
    stream_close(connection->stream);
    connection->stream = NULL;
    send_queue_clear(&connection->output);
    leave(connection);
}

void connection_resume(struct connection *connection)
{
    if (!connection->held && connection->depth == 0)
        return;
    connection->resume_wanted = true;
    queue_turn_end(connection);
}

void *connection_keep_frame(struct connection *connection, uint8_t **data)
{
    ASSERT(connection->delivering);
    connection->delivering = false;
    return frame_reader_keep(&connection->input, data);
}

void connection_recycle_frame(struct loop *loop, void *memory, size_t size)
{
    size_t capacity = malloc_usable_size(memory);
    spares_give(&loop->spare_input, &(struct buffer){memory, MIN(size, capacity), capacity});
}

struct buffer *connection_output(struct connection *connection)
{
    return send_queue_buffer(&connection->output);
}

void connection_splice(struct connection *connection, size_t position, leat_bytes bytes,
                       void (*release)(void *context), void *context)
{
    send_queue_splice(&connection->output, position, bytes, release, context);
}

void connection_flush(struct connection *connection)
{
    connection->flush_wanted = true;
    if (!connection->stream_is_full)
        queue_turn_end(connection);
}

size_t connection_unsent_bytes(const struct connection *connection)
{
    return send_queue_size(&connection->output);
}

void connection_addresses(struct connection *connection, struct address *local,
                          struct address *remote)
{
    stream_addresses(connection->stream, local, remote);
}
