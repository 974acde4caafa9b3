/* A stack, so that the buffer used last is used next. */
#include "common/net/spares.h"

#include "common/net/loop.h"

#define MAX_KEPT_BYTES ((size_t)128 << 20)
#define TRIM_INTERVAL_MS 1000
/* A buffer stays while something fills at least this part of it. */
#define WORTHWHILE_FRACTION 8

static void trim(void *context)
{
    struct spares *spares = context;
    size_t kept = 0;
    for (size_t i = 0; i < spares->count; i++) {
        struct buffer buffer = spares->kept[i];
        if (buffer.capacity / WORTHWHILE_FRACTION < spares->peak_bytes) {
            spares->kept[kept++] = buffer;
        } else {
            spares->kept_bytes -= buffer.capacity;
            mem_release(buffer.data, buffer.capacity);
        }
    }
    spares->count = kept;
    spares->peak_bytes = 0;
    spares->trimming = kept > 0;
    if (spares->trimming)
        timer_start(spares->trim, TRIM_INTERVAL_MS);
}

struct buffer spares_take(struct spares *spares)
{
    if (spares->count == 0)
        return (struct buffer){0};
    struct buffer buffer = spares->kept[--spares->count];
    spares->kept_bytes -= buffer.capacity;
    return buffer;
}

void spares_give(struct spares *spares, struct buffer *buffer)
{
    if (buffer->data == NULL || spares->count == SPARES_MAX_COUNT ||
        spares->kept_bytes + buffer->capacity > MAX_KEPT_BYTES) {
        buffer_free(buffer);
        return;
    }
    spares->peak_bytes = MAX(spares->peak_bytes, buffer->size);
    spares->kept_bytes += buffer->capacity;
    spares->kept[spares->count++] = (struct buffer){buffer->data, 0, buffer->capacity};
    *buffer = (struct buffer){0};
    if (spares->trimming)
        return;
    if (spares->trim == NULL)
        spares->trim = timer_new(spares->loop, trim, spares);
    spares->trimming = true;
    timer_start(spares->trim, TRIM_INTERVAL_MS);
}

void spares_free(struct spares *spares)
{
    for (size_t i = 0; i < spares->count; i++)
        buffer_free(&spares->kept[i]);
    timer_free(spares->trim);
    *spares = (struct spares){.loop = spares->loop};
}
