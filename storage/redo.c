#include "storage/redo.h"

#include "common/base/error.h"
#include "storage/log_cut.h"
#include "storage/scanner.h"
#include "storage/store_private.h"

#include <inttypes.h>

#define MAX_PENDING_BYTES ((size_t)1 << 20)

static leat_status flush(struct redo *redo, leat_error *err)
{
    if (redo->pending.size == 0)
        return LEAT_OK;
    leat_bytes bytes = buffer_bytes(&redo->pending);
    redo->pending.size = 0;
    redo->segment->unsynced = true;
    leat_status status = segment_write(redo->segment, SEGMENT_DATA, redo->position, bytes, err);
    if (status != LEAT_NOT_FOUND)
        return status;
    /* Someone has removed the file. What the journal has of it is still worth keeping. */
    redo->segment->named = false;
    LEAT_TRY(segment_create(redo->segment, 0, err));
    return segment_write(redo->segment, SEGMENT_DATA, redo->position, bytes, err);
}

static leat_status put(struct redo *redo, struct segment *segment, uint32_t position,
                       leat_bytes bytes, leat_error *err)
{
    if (segment->store->read_only)
        return LEAT_OK;
    if (segment != redo->segment || position != redo->position + redo->pending.size ||
        redo->pending.size >= MAX_PENDING_BYTES) {
        LEAT_TRY(flush(redo, err));
        redo->segment = segment;
        redo->position = position;
    }
    buffer_put(&redo->pending, bytes.data, bytes.size);
    return LEAT_OK;
}

leat_status redo_last_block(struct redo *redo, leat_bytes block, leat_error *err)
{
    struct segment *segment = log_active_segment(redo->log);
    if (segment == NULL || block.size > segment->size)
        return LEAT_OK;
    return put(redo, segment, segment->size - (uint32_t)block.size, block, err);
}

static void account(struct log *log, const uint8_t *batch, const struct batch_header *header,
                    int64_t append_ms)
{
    log_note_batch(log, batch, header, append_ms, USUAL_INDEX_INTERVAL_BYTES);
    log->store->options.hooks.replay(log, batch, header, append_ms);
}

/* The segment's own bytes are all that vouch for these batches, so each has to follow on exactly.
 * An older epoch marks the remains of an earlier run. */
static bool continues(const struct log *log, const struct batch_header *header)
{
    return header->base_offset == log->end && header->leader_epoch >= log_last_epoch(log);
}

static leat_status adopt_batches(struct redo *redo, struct segment *segment,
                                 struct scanner *scanner, int64_t limit, leat_error *err)
{
    struct log *log = redo->log;
    LEAT_TRY(fs_size(scanner->file, &scanner->end, err));
    scanner->end = MIN(scanner->end, SEGMENT_MAX_BYTES);
    int64_t now_ms = clock_wall_ms(log->store->clock);
    while (log->end < limit) {
        struct batch_header header;
        const uint8_t *batch = NULL;
        leat_status status = scanner_peek(scanner, &header, &batch, err);
        if (status == LEAT_END || status == LEAT_CORRUPT ||
            (status == LEAT_OK && !continues(log, &header)))
            break;
        LEAT_TRY(status);
        if (segment != log_active_segment(log)) {
            LEAT_TRY(log->store->read_only ? LEAT_OK : segment_create(segment, 0, err));
            log_add_segment_take(log, segment_retain(segment));
        }
        LEAT_TRY(put(redo, segment, segment->size, bytes_of(batch, header.size), err));
        account(log, batch, &header, now_ms);
        scanner->position += header.size;
    }
    return flush(redo, err);
}

static leat_status adopt_segment(struct redo *redo, struct segment *segment, int64_t limit,
                                 leat_error *err)
{
    struct scanner scanner = {.position = segment->size};
    leat_status status = segment_get_file(segment, SEGMENT_DATA, 0, &scanner.file, err);
    if (status != LEAT_OK)
        return status == LEAT_NOT_FOUND ? LEAT_OK : status;
    status = adopt_batches(redo, segment, &scanner, limit, err);
    scanner_free(&scanner);
    segment_put_file(segment, SEGMENT_DATA);
    return status;
}

/* Takes in the batches, below `limit`, that lie in the segments and not in the journal. Each new
 * segment is found by its name, which is the offset that the one before it ends at. */
static leat_status adopt_tail(struct redo *redo, int64_t limit, leat_error *err)
{
    struct log *log = redo->log;
    LEAT_TRY(flush(redo, err));
    if (log_active_segment(log) != NULL)
        LEAT_TRY(adopt_segment(redo, log_active_segment(log), limit, err));
    for (int64_t before = -1; before != log->end && log->end < limit;) {
        before = log->end;
        struct segment *next =
            segment_new(log->store, (struct segment_name){log->id, log->generation, log->end});
        leat_status status = adopt_segment(redo, next, limit, err);
        segment_release(next);
        LEAT_TRY(status);
    }
    return LEAT_OK;
}

/* Reads of these offsets fail, where a gap would hide that they are gone. */
static void note_loss(struct log *log, uint32_t size, int64_t end, int64_t append_ms)
{
    struct segment *segment = log_active_segment(log);
    LOG_ERROR(
        log->store->logger, "%s/%s: offsets %" PRId64 " to %" PRId64 " were lost with the journal",
        log->store->fs->root, segment_path(&segment->name, SEGMENT_DATA).text, log->end, end - 1);
    segment_note_loss(segment, MAX(size, segment->size), end, append_ms);
    if (log->store->options.hooks.lost != NULL)
        log->store->options.hooks.lost(log, log->end);
    log->end = end;
}

static leat_status add_segment(struct log *log, int64_t base_offset, leat_error *err)
{
    struct segment *segment =
        segment_new(log->store, (struct segment_name){log->id, log->generation, base_offset});
    log_add_segment_take(log, segment);
    return segment_create(segment, 0, err);
}

/* Makes the log end where the entry says that its batch goes. */
static leat_status reach(struct redo *redo, const struct journal_entry *entry, int64_t offset,
                         bool after_damage, leat_error *err)
{
    struct log *log = redo->log;
    if (log->end < offset && (log->unjournalled || after_damage))
        LEAT_TRY(adopt_tail(redo, offset, err));
    bool lost = after_damage && !log->unjournalled;
    struct segment *segment = log_active_segment(log);
    if (segment == NULL || segment->name.base_offset != entry->offset) {
        if (lost && log->end < entry->offset && segment == NULL)
            LEAT_TRY(add_segment(log, log->end, err));
        if (lost && log->end < entry->offset)
            note_loss(log, 0, entry->offset, entry->append_ms);
        LEAT_TRY(add_segment(log, entry->offset, err));
        segment = log_active_segment(log);
        log->end = MAX(log->end, entry->offset);
    }
    /* Offsets that are missing with no bytes to match are a gap in a log that was copied. */
    if (lost && log->end < offset && segment->size < entry->position)
        note_loss(log, entry->position, offset, entry->append_ms);
    if (segment->next_offset > offset || segment->size != entry->position)
        return error_set(err, LEAT_CORRUPT,
                         "the journal puts offset %" PRId64 " at byte %" PRIu32
                         " of %s, but the log ends at offset %" PRId64 " and byte %" PRIu32,
                         offset, entry->position, segment_path(&segment->name, SEGMENT_DATA).text,
                         log->end, segment->size);
    return LEAT_OK;
}

static leat_status redo_append(struct redo *redo, const struct journal_entry *entry,
                               bool after_damage, leat_error *err)
{
    struct log *log = redo->log;
    struct batch_header header;
    if (batch_read_header(entry->head, &header, NULL) != LEAT_OK)
        return error_set(err, LEAT_CORRUPT, "a journal entry holds no batch");
    LEAT_TRY(reach(redo, entry, header.base_offset, after_damage, err));
    log->unjournalled = false;
    struct segment *segment = log_active_segment(log);
    LEAT_TRY(put(redo, segment, entry->position, entry->head, err));
    LEAT_TRY(put(redo, segment, (uint32_t)(entry->position + header.size - entry->tail.size),
                 entry->tail, err));
    account(log, entry->head.data, &header, entry->append_ms);
    return LEAT_OK;
}

static leat_status redo_cut(struct redo *redo, const struct journal_entry *entry, bool after_damage,
                            leat_error *err)
{
    struct log *log = redo->log;
    LEAT_TRY(flush(redo, err));
    if (entry->kind == JOURNAL_TRUNCATE && log->end < entry->offset &&
        (log->unjournalled || after_damage || log->store->read_only))
        LEAT_TRY(adopt_tail(redo, entry->offset, err));
    log_apply_cut(log, entry);
    return LEAT_OK;
}

leat_status redo_entry(struct redo *redo, const struct journal_entry *entry, bool after_damage,
                       leat_error *err)
{
    struct log *log = redo->log;
    struct segment *segment = log_active_segment(log);
    /* The entry for a cut has been lost. The log stays as it was before, and so loses its end. */
    if (entry->generation != log->generation && entry->kind != JOURNAL_RESET)
        return after_damage
                   ? LEAT_OK
                   : error_set(err, LEAT_CORRUPT, "the journal lacks a cut of %s, partition %d",
                               topic_folder(log->id.topic).text, log->id.partition);
    switch (entry->kind) {
    case JOURNAL_APPEND:
        return log->store->read_only ? LEAT_OK : redo_append(redo, entry, after_damage, err);
    case JOURNAL_TRIM:
        log->start = MAX(log->start, entry->offset);
        return LEAT_OK;
    case JOURNAL_WAKE:
    case JOURNAL_WAKE_UNJOURNALLED:
        log->unjournalled = entry->kind == JOURNAL_WAKE_UNJOURNALLED;
        if (segment != NULL && segment->name.base_offset == entry->offset)
            return put(redo, segment, entry->position, entry->head, err);
        return LEAT_OK;
    case JOURNAL_TRUNCATE:
    case JOURNAL_RESET:
        return redo_cut(redo, entry, after_damage, err);
    case JOURNAL_PURGED:
        log->purged_end = MAX(log->purged_end, entry->offset);
        return LEAT_OK;
    }
    return LEAT_OK;
}

leat_status redo_finish(struct redo *redo, bool after_damage, leat_error *err)
{
    struct log *log = redo->log;
    LEAT_TRY(flush(redo, err));
    if (log->unjournalled || after_damage || log->store->read_only)
        LEAT_TRY(adopt_tail(redo, INT64_MAX, err));
    log_touch(log);
    /* The start can have outlived the records, in an unjournalled log. All segments then go. */
    log->end = MAX(log->end, log->start);
    struct segment *segment = log_active_segment(log);
    if (segment == NULL || log->store->read_only)
        return LEAT_OK;
    /* After damage to the journal, what lies beyond may be worth an operator's look. */
    segment->sealed = after_damage;
    leat_status status = after_damage ? LEAT_OK : segment_cut(segment, err);
    segment->unsynced |= status == LEAT_OK && !after_damage;
    return status == LEAT_NOT_FOUND ? LEAT_OK : status;
}
