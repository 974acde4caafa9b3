#include "broker/peer/greeter.h"

#include "common/base/error.h"

#include <stdlib.h>

enum {
    SIZE_BYTES = 4,
    MAX_GREETING_BYTES = 32 << 10,
};

struct greeter {
    struct stream *stream;
    const struct greeter_handler *handler;
    void *context;
    bool connected;
    bool listening;
    struct buffer in;
    struct buffer out;
    size_t written;
};

static void update_wants(struct greeter *greeter)
{
    stream_want(greeter->stream, greeter->listening, greeter->written < greeter->out.size);
}

static void on_connected(void *context, const leat_error *failure)
{
    struct greeter *greeter = context;
    greeter->connected = failure == NULL;
    if (greeter->connected)
        greeter->handler->connected(greeter->context, greeter);
    else
        greeter->handler->failed(greeter->context, failure);
}

static void on_writable(void *context)
{
    struct greeter *greeter = context;
    leat_bytes rest =
        bytes_of(greeter->out.data + greeter->written, greeter->out.size - greeter->written);
    size_t written = 0;
    if (stream_write(greeter->stream, &rest, 1, &written, NULL) != LEAT_OK)
        written = rest.size;
    greeter->written += written;
    update_wants(greeter);
}

static leat_status fill_to(struct greeter *greeter, size_t size, leat_error *err)
{
    while (greeter->in.size < size) {
        size_t wanted = size - greeter->in.size;
        size_t got = 0;
        LEAT_TRY(
            stream_read(greeter->stream, buffer_reserve(&greeter->in, wanted), wanted, &got, err));
        greeter->in.size += got;
    }
    return LEAT_OK;
}

static leat_status read_frame(struct greeter *greeter, leat_error *err)
{
    LEAT_TRY(fill_to(greeter, SIZE_BYTES, err));
    uint32_t size = load_u32(greeter->in.data);
    if (size > MAX_GREETING_BYTES)
        return error_set(err, LEAT_CORRUPT, "it does not speak Leat's peer protocol");
    return fill_to(greeter, SIZE_BYTES + (size_t)size, err);
}

/* Where we have a checksum, a Kafka request has its key and version, both small. */
static bool resembles_kafka_request(leat_bytes frame)
{
    return frame.size >= 4 && frame.data[0] == 0 && frame.data[2] == 0;
}

static leat_status decode(leat_bytes frame, struct arena *arena, struct peer_hello *hello,
                          leat_error *err)
{
    enum peer_type type = PEER_HELLO;
    leat_bytes body = {0};
    leat_status status = peer_frame_open(frame, &type, &body, err);
    if (status != LEAT_OK && resembles_kafka_request(frame))
        return error_set(err, LEAT_CORRUPT,
                         "it is a Kafka client, and this port is for other nodes only");
    LEAT_TRY(status);
    if (type != PEER_HELLO)
        return error_set(err, LEAT_CORRUPT, "a frame of type %d came before the greeting", type);
    return peer_message_read(body, &peer_hello_schema, 0, arena, hello, err);
}

static void on_readable(void *context)
{
    struct greeter *greeter = context;
    leat_error err;
    leat_status status = read_frame(greeter, &err);
    if (status == LEAT_AGAIN)
        return;
    struct buffer in = greeter->in; /* It outlives the greeter, which the handler may close. */
    greeter->in = (struct buffer){0};
    greeter->listening = false;
    update_wants(greeter);
    struct arena arena = {0};
    struct peer_hello hello;
    if (status == LEAT_OK)
        status = decode(bytes_of(in.data + SIZE_BYTES, in.size - SIZE_BYTES), &arena, &hello, &err);
    if (status == LEAT_OK)
        greeter->handler->heard(greeter->context, &hello);
    else
        greeter->handler->failed(greeter->context, &err);
    arena_free(&arena);
    buffer_free(&in);
}

static const struct stream_handler stream_events = {on_connected, on_readable, on_writable};

struct greeter *greeter_dial(struct loop *loop, const struct address *address,
                             const struct greeter_handler *handler, void *context)
{
    struct greeter *greeter = NEW(struct greeter);
    *greeter = (struct greeter){.handler = handler, .context = context};
    greeter->stream = loop_connect(loop, address, &stream_events, greeter);
    return greeter;
}

struct greeter *greeter_adopt(struct loop *loop, socket_handle socket,
                              const struct greeter_handler *handler, void *context)
{
    struct greeter *greeter = NEW(struct greeter);
    *greeter = (struct greeter){.handler = handler, .context = context, .connected = true};
    greeter->stream = loop_adopt(loop, socket, &stream_events, greeter);
    return greeter;
}

void greeter_close(struct greeter *greeter)
{
    if (greeter == NULL)
        return;
    stream_close(greeter->stream);
    buffer_free(&greeter->in);
    buffer_free(&greeter->out);
    free(greeter);
}

void greeter_send(struct greeter *greeter, const struct peer_hello *hello)
{
    peer_message_write(&greeter->out, PEER_HELLO, &peer_hello_schema, 0, hello);
    on_writable(greeter);
}

void greeter_listen(struct greeter *greeter)
{
    greeter->listening = true;
    update_wants(greeter);
}

socket_handle greeter_detach(struct greeter *greeter)
{
    socket_handle socket = stream_detach(greeter->stream);
    greeter->stream = NULL;
    greeter_close(greeter);
    return socket;
}

bool greeter_is_connected(const struct greeter *greeter)
{
    return greeter->connected;
}

struct address greeter_local_address(struct greeter *greeter)
{
    struct address local;
    stream_addresses(greeter->stream, &local, NULL);
    return local;
}

struct address greeter_remote_address(struct greeter *greeter)
{
    struct address remote;
    stream_addresses(greeter->stream, NULL, &remote);
    return remote;
}
