#include "storage/salvage.h"

struct wreck {
    struct log *log;
    struct segment *segment;
    const struct span *span;
    const uint8_t *bytes;
};

/* The table does not cover what has been trimmed or cut off, and no one is given that. */
static bool epoch_fits(const struct wreck *wreck, const struct batch_header *header)
{
    struct log *log = wreck->log;
    int64_t last = batch_next_offset(header) - 1;
    log_lock(log);
    bool fits = last < log->durable_start || header->base_offset >= wreck->segment->next_offset ||
                header->leader_epoch == log_epoch_at(log, last);
    log_unlock(log);
    return fits;
}

static bool is_sound(const struct wreck *wreck, uint32_t position, struct batch_header *header)
{
    const struct span *span = wreck->span;
    size_t at = position - span->position;
    leat_bytes rest = bytes_of(wreck->bytes + at, span->size - at);
    return batch_read_header(rest, header, NULL) == LEAT_OK && header->size <= rest.size &&
           header->base_offset >= span->base_offset && header->base_offset < span->next_offset &&
           batch_crc_matches(rest.data, header) && epoch_fits(wreck, header);
}

static struct span empty_at(const struct span *span, uint32_t position, int64_t offset)
{
    return (struct span){offset, offset, span->max_time_ms, span->append_ms, position, 0, 0, 0};
}

static uint32_t end_of(const struct span *span)
{
    return span->position + span->size;
}

/* Up to `most` sound batches from `position` on, each of which starts where the one before ends. */
static struct span run_at(const struct wreck *wreck, uint32_t position, uint32_t most)
{
    struct span run = empty_at(wreck->span, position, -1);
    struct batch_header header;
    while (run.count < most && is_sound(wreck, end_of(&run), &header) &&
           (run.count == 0 || header.base_offset == run.next_offset))
        span_add(&run, wreck->bytes + (end_of(&run) - wreck->span->position), &header);
    return run;
}

static bool reaches_end(const struct span *run, const struct span *span)
{
    return end_of(run) == end_of(span) && run->next_offset == span->next_offset;
}

/* Where there are gaps, a changed offset may have closed one. So the batch at a run's loose end is
 * left out, here and in find_tail(). */
static struct span find_head(const struct wreck *wreck)
{
    const struct span *span = wreck->span;
    struct span run = run_at(wreck, span->position, span->count);
    if (run.base_offset != span->base_offset)
        return empty_at(span, span->position, span->base_offset);
    if (wreck->segment->has_gaps && run.count > 1 && !reaches_end(&run, span))
        return run_at(wreck, span->position, run.count - 1);
    return run;
}

static struct span find_tail(const struct wreck *wreck, const struct span *head)
{
    const struct span *span = wreck->span;
    for (uint32_t position = end_of(head) + 1; position < end_of(span);) {
        struct span run = run_at(wreck, position, span->count);
        if (!reaches_end(&run, span) || run.base_offset <= head->next_offset) {
            position += MAX(run.size, 1);
            continue;
        }
        if (wreck->segment->has_gaps && run.count > 1)
            return run_at(wreck, position + run_at(wreck, position, 1).size, run.count - 1);
        return run;
    }
    return empty_at(span, end_of(span), span->next_offset);
}

struct salvage salvage_span(struct log *log, struct segment *segment, const struct span *span,
                            const uint8_t *bytes)
{
    struct wreck wreck = {log, segment, span, bytes};
    struct salvage salvage = {.head = find_head(&wreck)};
    bool meets_end =
        end_of(&salvage.head) == end_of(span) || salvage.head.next_offset >= span->next_offset;
    if (meets_end && !reaches_end(&salvage.head, span))
        salvage.head = empty_at(span, span->position, span->base_offset);
    salvage.tail = find_tail(&wreck, &salvage.head);
    salvage.lost = empty_at(span, end_of(&salvage.head), salvage.head.next_offset);
    salvage.lost.next_offset = salvage.tail.base_offset;
    salvage.lost.size = salvage.tail.position - salvage.lost.position;
    return salvage;
}
