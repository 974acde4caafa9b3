/* Repair from another replica. A damaged segment is written anew, with the sound batches that it
 * has and the given ones in place of the damage, and takes the old one's place as in compaction
 * (K2). Damage that the given batches do not cover stays, as offsets that are known to be lost.
 *
 * If nothing sound follows the damage, the old segment is cut there instead, and only the rest is
 * written. So a lost file that is fetched in portions is not copied again with each. */
#include "common/base/error.h"
#include "storage/log_cut.h"
#include "storage/log_private.h"
#include "storage/rewrite.h"
#include "storage/store_private.h"

#include <inttypes.h>
#include <stdlib.h>

struct repair {
    struct log *log;
    int64_t from;
    int64_t to;
    leat_bytes batches;
    uint32_t generation; /* The log's, when the repair began. */
};

/* The work on one segment. */
struct mending {
    const struct repair *repair;
    leat_bytes batches; /* Those not yet passed. */
    struct segment *source;
    int64_t source_end;
    int64_t last_append_ms;
    int64_t start;         /* The log's. */
    struct cut_point kept; /* Has the source, if that keeps its head. */
    struct rewrite rewrite;
    VECTOR(struct epoch_start) epochs; /* Of the given batches that went in. */
};

static leat_status check_batches(leat_bytes batches, leat_error *err)
{
    struct batch_header header;
    for (int64_t end = 0; batches.size > 0; end = batch_next_offset(&header)) {
        if (batch_read_header(batches, &header, NULL) != LEAT_OK || header.size > batches.size ||
            header.base_offset < end || batch_next_offset(&header) <= header.base_offset ||
            !batch_crc_matches(batches.data, &header))
            return error_set(err, LEAT_INVALID, "the batches for a repair are themselves damaged");
        batches = bytes_of(batches.data + header.size, batches.size - header.size);
    }
    return LEAT_OK;
}

/* Finds the first given batch that has offsets in [from, to), and passes those before it. */
static bool find_given(struct mending *mending, int64_t from, int64_t to,
                       struct batch_header *header)
{
    leat_bytes *batches = &mending->batches;
    while (batch_read_header(*batches, header, NULL) == LEAT_OK) {
        if (batch_next_offset(header) > from)
            return from < to && header->base_offset < to;
        *batches = bytes_of(batches->data + header->size, batches->size - header->size);
    }
    return false;
}

/* An epoch may have begun among offsets that were lost, without the table knowing. */
static bool epoch_may_fit(struct log *log, const struct batch_header *header)
{
    int64_t last = batch_next_offset(header) - 1;
    log_lock(log);
    bool fits = header->leader_epoch >= log_epoch_at(log, last);
    for (size_t i = 0; i < log->epochs.count; i++)
        fits &= log->epochs.items[i].offset <= last ||
                log->epochs.items[i].epoch >= header->leader_epoch;
    log_unlock(log);
    return fits;
}

static leat_status add_given(struct mending *mending, const struct batch_header *header,
                             const struct damage *damage, leat_error *err)
{
    if (header->base_offset < mending->rewrite.output->next_offset ||
        batch_next_offset(header) > damage->to || !epoch_may_fit(mending->repair->log, header))
        return error_set(err, LEAT_INVALID,
                         "the batch at offset %" PRId64 ", of epoch %d, is from another history",
                         header->base_offset, header->leader_epoch);
    size_t count = mending->epochs.count;
    if (count == 0 || mending->epochs.items[count - 1].epoch < header->leader_epoch)
        *VECTOR_PUSH(&mending->epochs) =
            (struct epoch_start){header->base_offset, header->leader_epoch};
    return rewrite_add_batch(&mending->rewrite, mending->batches.data, header, damage->append_ms,
                             err);
}

static leat_status fill(struct mending *mending, const struct damage *damage, leat_error *err)
{
    struct rewrite *rewrite = &mending->rewrite;
    int64_t first = MAX(MAX(damage->from, mending->start), rewrite->output->next_offset);
    int64_t from = MAX(first, mending->repair->from);
    int64_t to = MIN(damage->to, mending->repair->to);
    if (from >= to) {
        rewrite_add_loss(rewrite, damage->to, damage->append_ms);
        return LEAT_OK;
    }
    struct batch_header header;
    bool more = find_given(mending, from, to, &header);
    int64_t covered = more ? MIN(from, header.base_offset) : from;
    if (covered > first)
        rewrite_add_loss(rewrite, covered, damage->append_ms);
    for (; more; more = find_given(mending, batch_next_offset(&header), to, &header))
        LEAT_TRY(add_given(mending, &header, damage, err));
    if (MAX(to, rewrite->output->next_offset) < damage->to)
        rewrite_add_loss(rewrite, damage->to, damage->append_ms);
    return LEAT_OK;
}

static leat_status keep_batch(void *context, const uint8_t *batch,
                              const struct batch_header *header, int64_t append_ms, leat_error *err)
{
    struct mending *mending = context;
    if (store_is_stopped(mending->source->store))
        return error_set(err, LEAT_STOPPED, "the broker is stopping");
    return rewrite_add_batch(&mending->rewrite, batch, header, append_ms, err);
}

/* The other replica has compacted the last batch away. An empty one keeps the end in place (C3). */
static leat_status close_gap(struct mending *mending, leat_error *err)
{
    struct log *log = mending->repair->log;
    struct batch_header header = {.base_offset = mending->source_end - 1,
                                  .base_time_ms = -1,
                                  .max_time_ms = -1,
                                  .producer_id = -1,
                                  .producer_epoch = -1,
                                  .base_sequence = -1};
    log_lock(log);
    header.leader_epoch = log_epoch_at(log, header.base_offset);
    log_unlock(log);
    uint8_t batch[BATCH_HEADER_BYTES];
    header.size = sizeof batch;
    batch_write_header(batch, &header);
    return rewrite_add_batch(&mending->rewrite, batch, &header, mending->last_append_ms, err);
}

static leat_status write_output(struct mending *mending, leat_error *err)
{
    struct segment *output = mending->rewrite.output;
    struct segment_walk walk = {.key = {MAX(output->next_offset, mending->start), INT64_MIN},
                                .visit = keep_batch,
                                .context = mending};
    leat_status status;
    while ((status = log_walk_segment(mending->repair->log, mending->source, &walk, err)) ==
           LEAT_CORRUPT)
        LEAT_TRY(fill(mending, &walk.damage, err));
    LEAT_TRY(status);
    if (output->next_offset < mending->source_end)
        LEAT_TRY(close_gap(mending, err));
    return rewrite_finish(&mending->rewrite, mending->last_append_ms, err);
}

static void learn_epoch(struct log *log, struct epoch_start start)
{
    size_t at = 0;
    while (at < log->epochs.count && log->epochs.items[at].epoch < start.epoch)
        at++;
    start.offset = MAX(start.offset, log->durable_start);
    if (at < log->epochs.count && log->epochs.items[at].epoch == start.epoch) {
        log->epochs.items[at].offset = MIN(log->epochs.items[at].offset, start.offset);
        return;
    }
    (void)VECTOR_PUSH(&log->epochs);
    struct epoch_start *place = log->epochs.items + at;
    memmove(place + 1, place, (log->epochs.count - 1 - at) * sizeof *place);
    *place = start;
}

/* With the lock held. */
static void install(struct mending *mending)
{
    struct log *log = mending->repair->log;
    struct segment *output = mending->rewrite.output;
    mending->rewrite.output = NULL;
    size_t at = log_find_segment(log, mending->source_end - 1);
    bool keeps_head = mending->kept.segment == mending->source;
    if (keeps_head)
        segment_end_early(mending->source, mending->kept.end, mending->kept.position);
    log_replace_segments_take(log, at + keeps_head, !keeps_head, output);
    if (keeps_head && mending->kept.end <= log->durable_start)
        log_replace_segments_take(log, at, 1, NULL);
    for (size_t i = 0; i < mending->epochs.count; i++)
        learn_epoch(log, mending->epochs.items[i]);
    /* The given batches may have records that compaction had removed here. */
    log_mark_dirty(log, mending->repair->from);
    log->revision++;
}

/* LEAT_AGAIN if the source has changed meanwhile. */
static leat_status mend(struct mending *mending, const struct damage *first, leat_error *err)
{
    struct log *log = mending->repair->log;
    struct segment *source = mending->source;
    if (log->store->space.full)
        return space_refuse(&log->store->space, err);
    log_lock(log);
    source->sealed = true;
    log_touch(log);
    mending->source_end = source->next_offset;
    mending->last_append_ms = source->last_append_ms;
    mending->start = log->durable_start;
    struct segment_name name = {log->id, ++log->last_generation, source->name.base_offset};
    log_unlock(log);

    if (first->to == mending->source_end && first->from > name.base_offset)
        LEAT_TRY(log_find_cut(log, first->from, &mending->kept, err));
    if (mending->kept.segment == source)
        name.base_offset = mending->kept.end;
    mending->rewrite.output = segment_new(log->store, name);
    leat_status status = write_output(mending, err);

    log_lock(log);
    if (source->removed || source->next_offset != mending->source_end ||
        log->generation != mending->repair->generation)
        status = LEAT_AGAIN;
    if (status == LEAT_OK)
        install(mending);
    log_unlock(log);
    return status;
}

static leat_status stop_at_end(void *context, const uint8_t *batch,
                               const struct batch_header *header, int64_t append_ms,
                               leat_error *err)
{
    (void)batch, (void)append_ms, (void)err;
    const struct repair *repair = context;
    return batch_next_offset(header) < repair->to ? LEAT_OK : LEAT_STOPPED;
}

/* Moves `*offset` beyond what is now as sound as it can be made. */
static leat_status repair_segment(struct repair *repair, struct segment *source, int64_t *offset,
                                  leat_error *err)
{
    struct segment_walk walk = {
        .key = {*offset, INT64_MIN}, .visit = stop_at_end, .context = repair};
    leat_status status = log_walk_segment(repair->log, source, &walk, err);
    if (status != LEAT_CORRUPT || walk.damage.from >= repair->to) {
        *offset = walk.key.offset;
        return status == LEAT_STOPPED || status == LEAT_CORRUPT ? LEAT_OK : status;
    }
    struct mending mending = {.repair = repair,
                              .batches = repair->batches,
                              .source = source,
                              .rewrite.index_interval_bytes = USUAL_INDEX_INTERVAL_BYTES};
    status = source->removed ? LEAT_AGAIN : mend(&mending, &walk.damage, err);
    rewrite_discard(&mending.rewrite);
    segment_release(mending.kept.segment);
    free(mending.epochs.items);
    if (status != LEAT_OK)
        return status == LEAT_AGAIN ? LEAT_OK : status;
    *offset = mending.source_end;
    checkpointer_request(source->store->checkpointer);
    return LEAT_OK;
}

leat_status log_repair(struct log *log, int64_t from, int64_t to, leat_bytes batches,
                       leat_error *err)
{
    LEAT_TRY(check_batches(batches, err));
    log_lock(log);
    struct repair repair = {log, from, to, batches, log->generation};
    log_unlock(log);
    for (int64_t offset = from;;) {
        log_lock(log);
        leat_status status = log_check_writable(log, err);
        if (status == LEAT_OK && log->generation != repair.generation)
            status = error_set(err, LEAT_AGAIN, "the log was cut during the repair");
        offset = MAX(offset, log->durable_start);
        log_unlock(log);
        LEAT_TRY(status);
        struct segment *source =
            offset < to ? log_get_segment(log, (struct span_key){offset, INT64_MIN}) : NULL;
        if (source == NULL)
            return LEAT_OK;
        status = repair_segment(&repair, source, &offset, err);
        segment_release(source);
        LEAT_TRY(status);
    }
}
