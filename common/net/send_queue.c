/* gather() and advance() walk the queue in the same order: the buffered bytes up to the next
 * splice, then that splice. */
#include "common/net/send_queue.h"

#include <stdlib.h>

struct buffer *send_queue_buffer(struct send_queue *queue)
{
    if (queue->filling.data == NULL)
        queue->filling = spares_take(queue->spares);
    return &queue->filling;
}

void send_queue_splice(struct send_queue *queue, size_t position, leat_bytes bytes,
                       void (*release)(void *context), void *context)
{
    struct splice splice = {queue->filling_position + position, bytes, release, context};
    size_t count = queue->splices.count;
    ASSERT(position <= queue->filling.size);
    ASSERT(count == 0 || queue->splices.items[count - 1].position <= splice.position);
    *VECTOR_PUSH(&queue->splices) = splice;
    queue->spliced_bytes += bytes.size;
}

static uint64_t end_position(const struct send_queue *queue)
{
    return queue->filling_position + queue->filling.size;
}

size_t send_queue_size(const struct send_queue *queue)
{
    return end_position(queue) - queue->sent_position + queue->spliced_bytes;
}

/* Where the buffered bytes before the splice of that number end. */
static uint64_t position_of_splice(const struct send_queue *queue, size_t number)
{
    return number < queue->splices.count ? queue->splices.items[number].position
                                         : end_position(queue);
}

/* As many of the buffered bytes in [from, to) as lie side by side. */
static leat_bytes buffered_run(const struct send_queue *queue, uint64_t from, uint64_t to)
{
    uint64_t border = queue->filling_position;
    if (from >= border)
        return bytes_of(queue->filling.data + (from - border), to - from);
    return bytes_of(queue->sending.data + queue->sending.size - (border - from),
                    MIN(to, border) - from);
}

static size_t gather(const struct send_queue *queue, leat_bytes parts[STREAM_MAX_PARTS],
                     size_t *size)
{
    uint64_t position = queue->sent_position;
    size_t splice = queue->splices_sent;
    size_t count = 0;
    for (*size = 0; count < STREAM_MAX_PARTS; *size += parts[count++].size) {
        uint64_t stop = position_of_splice(queue, splice);
        if (position < stop) {
            parts[count] = buffered_run(queue, position, stop);
            position += parts[count].size;
        } else if (splice < queue->splices.count) {
            parts[count] = queue->splices.items[splice++].unsent;
        } else {
            break;
        }
    }
    return count;
}

static void advance(struct send_queue *queue, size_t written)
{
    for (;; queue->splices_sent++) {
        uint64_t stop = position_of_splice(queue, queue->splices_sent);
        size_t taken = MIN(written, stop - queue->sent_position);
        queue->sent_position += taken;
        written -= taken;
        if (queue->sent_position < stop || queue->splices_sent == queue->splices.count)
            return;
        leat_bytes *unsent = &queue->splices.items[queue->splices_sent].unsent;
        taken = MIN(written, unsent->size);
        queue->spliced_bytes -= taken;
        written -= taken;
        if (taken < unsent->size) {
            *unsent = bytes_of(unsent->data + taken, unsent->size - taken);
            return;
        }
    }
}

static void retire_buffers(struct send_queue *queue)
{
    while (queue->sent_position >= queue->filling_position &&
           (queue->sending.data != NULL || queue->filling.data != NULL)) {
        spares_give(queue->spares, &queue->sending);
        queue->sending = queue->filling;
        queue->filling_position += queue->filling.size;
        queue->filling = (struct buffer){0};
    }
}

leat_status send_queue_write(struct send_queue *queue, struct stream *stream, leat_error *err)
{
    size_t offered;
    size_t written;
    do {
        leat_bytes parts[STREAM_MAX_PARTS];
        size_t count = gather(queue, parts, &offered);
        written = 0;
        if (offered > 0)
            LEAT_TRY(stream_write(stream, parts, count, &written, err));
        advance(queue, written);
    } while (written == offered && send_queue_size(queue) > 0);
    retire_buffers(queue);
    return LEAT_OK;
}

void send_queue_release(struct send_queue *queue)
{
    while (queue->splices_released < queue->splices_sent) {
        struct splice splice = queue->splices.items[queue->splices_released++];
        if (splice.release != NULL)
            splice.release(splice.context);
    }
    size_t gone = queue->splices_released;
    size_t left = queue->splices.count - gone;
    if (gone == 0 || gone < left)
        return;
    memmove(queue->splices.items, queue->splices.items + gone, left * sizeof(struct splice));
    queue->splices.count = left;
    queue->splices_released = queue->splices_sent = 0;
    if (left == 0) {
        free(queue->splices.items);
        queue->splices.items = NULL;
        queue->splices.capacity = 0;
    }
}

void send_queue_clear(struct send_queue *queue)
{
    do {
        advance(queue, send_queue_size(queue));
        send_queue_release(queue);
    } while (queue->splices.count > 0 || send_queue_size(queue) > 0);
    retire_buffers(queue);
}
