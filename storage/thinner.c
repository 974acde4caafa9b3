#include "storage/thinner.h"

#include "common/base/error.h"
#include "common/wire/record.h"

static bool is_past_horizon(const struct thinner *thinner, const struct batch_header *header)
{
    return (header->attributes & BATCH_DELETE_HORIZON) != 0 &&
           thinner->now_ms >= header->base_time_ms;
}

static bool is_marker(enum batch_fate fate)
{
    return fate == BATCH_SPENT_MARKER || fate == BATCH_NEWLY_SPENT_MARKER;
}

static bool is_tombstone(enum batch_fate fate, const struct record *record)
{
    return is_marker(fate) ||
           (fate == BATCH_BY_KEY && record->key.data != NULL && record->value.data == NULL);
}

static bool survives(struct thinner *thinner, enum batch_fate fate,
                     const struct batch_header *header, const struct record *record)
{
    int64_t offset = header->base_offset + record->offset_delta;
    if (fate == BATCH_ABORTED || (!is_marker(fate) && record->key.data != NULL &&
                                  key_map_get(thinner->latest, record->key) > offset))
        return false;
    if (!is_tombstone(fate, record) || !is_past_horizon(thinner, header))
        return true;
    if (offset >= thinner->passed_by_all) {
        thinner->held_tombstone = MIN(thinner->held_tombstone, offset);
        return true;
    }
    thinner->purged_end = MAX(thinner->purged_end, offset + 1);
    return false;
}

/* Moves the base time, and every record's delta against it. */
static void set_horizon(struct thinner *thinner, struct batch_header *header)
{
    struct buffer old = thinner->kept;
    thinner->kept = thinner->plain;
    thinner->plain = old;
    thinner->kept.size = 0;
    uint64_t shift = (uint64_t)header->base_time_ms - (uint64_t)thinner->new_horizon_ms;
    leat_bytes records = buffer_bytes(&old);
    for (struct record record; record_read(&records, &record);) {
        record.time_delta_ms = (int64_t)((uint64_t)record.time_delta_ms + shift);
        record_write(&thinner->kept, &record);
    }
    header->base_time_ms = thinner->new_horizon_ms;
    header->attributes |= BATCH_DELETE_HORIZON;
}

leat_status thinner_thin(struct thinner *thinner, enum batch_fate fate, const uint8_t **batch,
                         struct batch_header *header, leat_error *err)
{
    if (fate == BATCH_KEPT || header->count == 0)
        return LEAT_OK;
    leat_bytes records;
    LEAT_TRY(batch_records(*batch, header, &thinner->compressor, INT32_MAX, &thinner->plain,
                           &records, err));
    if (fate == BATCH_NEWLY_SPENT_MARKER)
        header->attributes &= (uint16_t)~BATCH_DELETE_HORIZON;
    thinner->kept.size = 0;
    int32_t count = 0;
    int64_t max_time_ms = -1;
    bool has_tombstone = false;
    for (int32_t i = 0; i < header->count; i++) {
        const uint8_t *start = records.data;
        struct record record;
        if (!record_read(&records, &record))
            return error_set(err, LEAT_INVALID, "a stored batch has a malformed record");
        if (!survives(thinner, fate, header, &record))
            continue;
        buffer_put(&thinner->kept, start, (size_t)(records.data - start));
        count++;
        max_time_ms = MAX(max_time_ms, record_time_ms(header, &record));
        has_tombstone |= is_tombstone(fate, &record);
    }

    bool needs_horizon = has_tombstone && (header->attributes & BATCH_DELETE_HORIZON) == 0;
    if (needs_horizon)
        set_horizon(thinner, header);
    if (needs_horizon || (has_tombstone && !is_past_horizon(thinner, header)))
        thinner->next_horizon_ms = MIN(thinner->next_horizon_ms, header->base_time_ms);
    if (count == header->count && !needs_horizon)
        return LEAT_OK;

    header->count = count;
    if (count > 0) {
        header->max_time_ms = max_time_ms;
    } else {
        header->attributes &= (uint16_t) ~(BATCH_COMPRESSION_MASK | BATCH_DELETE_HORIZON);
        header->base_time_ms = -1;
    }
    thinner->rebuilt.size = 0;
    batch_build(&thinner->rebuilt, header, buffer_bytes(&thinner->kept), &thinner->compressor,
                COMPRESSION_DEFAULT_LEVEL);
    *batch = thinner->rebuilt.data;
    return LEAT_OK;
}

void thinner_free(struct thinner *thinner)
{
    compressor_free(&thinner->compressor);
    buffer_free(&thinner->plain);
    buffer_free(&thinner->kept);
    buffer_free(&thinner->rebuilt);
}
