/* A message is copied once, into a frame that the connection then writes from where it lies. */
#include "broker/replica/data_lane.h"

#include "broker/peer/frame.h"
#include "common/base/error.h"

#include <stdlib.h>

/* A frame takes no more messages once it is this large. */
#define FULL_FRAME_BYTES ((size_t)128 << 10)
/* A smaller one is cheaper to copy than to lend. */
#define LENT_FRAME_BYTES ((size_t)8 << 10)
/* Senders of bulk hold back long before this. It ends a session whose other end never reads. */
#define MAX_UNSENT_BYTES ((size_t)2 << 30)
#define TRIM_MS 1000

struct frame {
    struct list link;
    struct data_lane *lane;
    struct buffer bytes;
    struct freight *freight; /* If not NULL, it follows the bytes and ends the frame. */
};

static size_t frame_size(const struct frame *frame)
{
    return frame->bytes.size + (frame->freight != NULL ? frame->freight->size : 0);
}

static struct frame *frame_of(struct list *link)
{
    return link == NULL ? NULL : CONTAINER_OF(link, struct frame, link);
}

static void move_frames(struct list *from, struct list *to)
{
    list_init(to);
    for (struct list *link; (link = list_pop(from)) != NULL;)
        list_push(to, link);
}

static void free_frames(struct data_lane *lane, struct list *frames)
{
    struct list doomed;
    pthread_mutex_lock(&lane->lock);
    move_frames(frames, &doomed);
    pthread_mutex_unlock(&lane->lock);
    for (struct frame *frame; (frame = frame_of(list_pop(&doomed))) != NULL;) {
        buffer_free(&frame->bytes);
        freight_release(frame->freight);
        free(frame);
    }
}

static struct frame *frame_with_room(struct data_lane *lane)
{
    if (!list_is_empty(&lane->filling)) {
        struct frame *last = frame_of(lane->filling.previous);
        if (last->freight == NULL && last->bytes.size < FULL_FRAME_BYTES)
            return last;
    }
    struct frame *frame = frame_of(list_pop(&lane->spare));
    if (frame == NULL)
        frame = NEW(struct frame);
    frame->lane = lane;
    frame->bytes.size = 0;
    peer_frame_begin(&frame->bytes, PEER_PUSH);
    list_push(&lane->filling, &frame->link);
    return frame;
}

bool data_lane_offer(struct data_lane *lane, const struct message *message, struct freight *freight,
                     size_t limit_bytes)
{
    pthread_mutex_lock(&lane->lock);
    bool taken = lane->open && lane->filling_bytes + lane->sending_bytes < limit_bytes;
    bool first = taken && list_is_empty(&lane->filling);
    if (taken) {
        struct frame *frame = frame_with_room(lane);
        size_t size_before = frame_size(frame);
        if (freight != NULL) {
            message_write_head(message, &frame->bytes);
            frame->freight = freight_retain(freight);
        } else {
            message_write(message, &frame->bytes);
        }
        lane->filling_bytes += frame_size(frame) - size_before;
    }
    pthread_mutex_unlock(&lane->lock);
    if (first)
        bell_ring(&lane->flush);
    return taken;
}

bool data_lane_put(struct data_lane *lane, const struct message *message)
{
    return data_lane_offer(lane, message, NULL, SIZE_MAX);
}

size_t data_lane_unsent_bytes(struct data_lane *lane)
{
    pthread_mutex_lock(&lane->lock);
    size_t size = lane->filling_bytes + lane->sending_bytes;
    pthread_mutex_unlock(&lane->lock);
    return size;
}

static void trim(void *context)
{
    struct data_lane *lane = context;
    lane->trimming = false;
    free_frames(lane, &lane->spare);
}

/* The frame used last is used next, while it is still in the processor's cache. */
static void recycle(void *context)
{
    struct frame *frame = context;
    struct data_lane *lane = frame->lane;
    size_t size = frame_size(frame);
    freight_release(frame->freight);
    frame->freight = NULL;
    pthread_mutex_lock(&lane->lock);
    list_push(lane->spare.next, &frame->link);
    if (size >= LENT_FRAME_BYTES)
        lane->sending_bytes -= MIN(size, lane->sending_bytes);
    pthread_mutex_unlock(&lane->lock);
    if (!lane->trimming)
        timer_start(lane->trim, TRIM_MS);
    lane->trimming = true;
}

static void send_frame(struct data_lane *lane, struct frame *frame)
{
    peer_frame_end(&frame->bytes, 0);
    struct buffer *output = connection_output(lane->connection);
    const struct freight *freight = frame->freight;
    if (freight != NULL) {
        peer_frame_extend(frame->bytes.data, freight->size, freight->crc);
        connection_splice(lane->connection, output->size, buffer_bytes(&frame->bytes), NULL, NULL);
        connection_splice(lane->connection, output->size, bytes_of(freight->bytes, freight->size),
                          recycle, frame);
    } else if (frame->bytes.size >= LENT_FRAME_BYTES) {
        connection_splice(lane->connection, output->size, buffer_bytes(&frame->bytes), recycle,
                          frame);
    } else {
        buffer_put(output, frame->bytes.data, frame->bytes.size);
        recycle(frame);
    }
}

static void flush(struct bell *bell)
{
    struct data_lane *lane = CONTAINER_OF(bell, struct data_lane, flush);
    if (lane->connection == NULL)
        return;
    struct list frames;
    pthread_mutex_lock(&lane->lock);
    move_frames(&lane->filling, &frames);
    size_t unsent_bytes = connection_unsent_bytes(lane->connection) + lane->filling_bytes;
    lane->sending_bytes = unsent_bytes;
    lane->filling_bytes = 0;
    pthread_mutex_unlock(&lane->lock);
    for (struct frame *frame; (frame = frame_of(list_pop(&frames))) != NULL;)
        send_frame(lane, frame);
    connection_flush(lane->connection);
    if (unsent_bytes > MAX_UNSENT_BYTES) {
        leat_error reason;
        error_set(&reason, LEAT_FULL, "it has left %zu bytes unread", unsent_bytes);
        lane->handler->broken(lane->context, &reason);
    }
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the connection's handler has this type. */
static bool on_frame(void *context, uint8_t *data, size_t size)
{
    struct data_lane *lane = context;
    if (*lane->flush.halted)
        return false;
    enum peer_type type = PEER_PUSH;
    leat_bytes body;
    leat_error reason;
    leat_status status = peer_frame_open(bytes_of(data, size), &type, &body, &reason);
    if (status == LEAT_OK && type == PEER_PUSH)
        return lane->handler->frame(lane->context, body);
    if (status == LEAT_OK)
        error_set(&reason, LEAT_CORRUPT, "a frame of type %u on a data lane", (unsigned)type);
    lane->handler->broken(lane->context, &reason);
    return false;
}

static void on_drained(void *context)
{
    struct data_lane *lane = context;
    pthread_mutex_lock(&lane->lock);
    lane->sending_bytes = 0;
    pthread_mutex_unlock(&lane->lock);
    if (lane->handler->drained != NULL)
        lane->handler->drained(lane->context);
}

static void on_closed(void *context, const leat_error *reason)
{
    struct data_lane *lane = context;
    lane->handler->broken(lane->context, reason);
}

static const struct connection_handler connection_events = {
    .frame = on_frame, .drained = on_drained, .closed = on_closed};

void data_lane_open(struct data_lane *lane, socket_handle socket)
{
    struct loop *loop = lane->flush.waiter.loop;
    if (lane->trim == NULL)
        lane->trim = timer_new(loop, trim, lane);
    /* The limit on a batch is the sender's. Memory grows only with the bytes that arrive. */
    lane->connection = connection_adopt(loop, socket, INT32_MAX, &connection_events, lane);
    pthread_mutex_lock(&lane->lock);
    lane->open = true;
    pthread_mutex_unlock(&lane->lock);
}

void data_lane_close(struct data_lane *lane)
{
    connection_close(lane->connection);
    lane->connection = NULL;
    pthread_mutex_lock(&lane->lock);
    lane->open = false;
    lane->filling_bytes = lane->sending_bytes = 0;
    pthread_mutex_unlock(&lane->lock);
    free_frames(lane, &lane->filling);
}

void data_lane_resume(struct data_lane *lane)
{
    if (lane->connection != NULL)
        connection_resume(lane->connection);
}

void data_lane_init(struct data_lane *lane, struct loop *loop, const atomic_bool *halted,
                    const struct data_lane_handler *handler, void *context)
{
    *lane = (struct data_lane){.handler = handler, .context = context};
    bell_init(&lane->flush, loop, halted, flush);
    pthread_mutex_init(&lane->lock, NULL);
    list_init(&lane->filling);
    list_init(&lane->spare);
}

void data_lane_destroy(struct data_lane *lane)
{
    data_lane_close(lane);
    free_frames(lane, &lane->spare);
    timer_free(lane->trim);
    pthread_mutex_destroy(&lane->lock);
}
