#include "broker/group/offline.h"

#include "broker/replica/ledger.h"
#include "common/base/error.h"
#include "common/base/table.h"

#include <inttypes.h>
#include <stdlib.h>

struct version {
    int64_t offset;
    int64_t producer_id;
    leat_bytes key;
    leat_bytes value; /* Null for a tombstone. */
};

struct reading {
    struct table by_key; /* The newest that counts. */
    VECTOR(struct version *) pending;
    struct arena scratch;
};

static void free_version(struct version *version)
{
    if (version == NULL)
        return;
    bytes_free(version->key);
    bytes_free(version->value);
    free(version);
}

static void keep_if_newest(struct reading *reading, struct version *version)
{
    const struct version *known = table_get(&reading->by_key, version->key);
    free_version(known != NULL && known->offset > version->offset
                     ? version
                     : table_put(&reading->by_key, version->key, version));
}

static void end_transaction(struct reading *reading, const struct marker *marker)
{
    size_t kept = 0;
    for (size_t i = 0; i < reading->pending.count; i++) {
        struct version *version = reading->pending.items[i];
        if (version->producer_id != marker->producer_id)
            reading->pending.items[kept++] = version;
        else if (marker->commit)
            keep_if_newest(reading, version);
        else
            free_version(version);
    }
    reading->pending.count = kept;
}

static leat_status visit(void *context, const struct ledger_entry *entry, leat_error *err)
{
    struct reading *reading = context;
    if (entry->marker != NULL) {
        end_transaction(reading, entry->marker);
        return LEAT_OK;
    }
    arena_reset(&reading->scratch);
    struct group_record record;
    if (group_record_read(entry->key, entry->value, &reading->scratch, &record, err) != LEAT_OK)
        return error_wrap(err, "offset %" PRId64, entry->offset);
    if (record.type != GROUP_RECORD_OFFSET)
        return LEAT_OK;
    struct version *version = NEW(struct version);
    *version = (struct version){entry->offset, entry->producer_id, bytes_copy(entry->key),
                                bytes_copy(entry->value)};
    if (entry->transactional)
        *VECTOR_PUSH(&reading->pending) = version;
    else
        keep_if_newest(reading, version);
    return LEAT_OK;
}

leat_status stored_offsets_read(struct log *log, struct stored_offsets *offsets, leat_error *err)
{
    log_lock(log);
    int64_t end = log_bounds(log).end;
    log_unlock(log);
    struct reading reading = {0};
    leat_status status = ledger_replay(log, end, visit, &reading, err);
    struct arena *arena = &offsets->arena;
    offsets->items = ARENA_NEW(arena, struct stored_offset, reading.by_key.count);
    offsets->count = 0;
    TABLE_EACH (struct version, latest, &reading.by_key) {
        struct group_record record;
        if (status == LEAT_OK && latest->value.data != NULL)
            status = group_record_read(arena_copy(arena, latest->key),
                                       arena_copy(arena, latest->value), arena, &record, err);
        if (status == LEAT_OK && latest->value.data != NULL)
            offsets->items[offsets->count++] = (struct stored_offset){record.key, record.offset};
        free_version(latest);
    }
    for (size_t i = 0; i < reading.pending.count; i++)
        free_version(reading.pending.items[i]);
    free((void *)reading.pending.items);
    table_free(&reading.by_key);
    arena_free(&reading.scratch);
    return status;
}

struct batch_header stored_offsets_build_batch(const struct stored_offset *offsets, size_t count,
                                               int64_t now_ms, struct buffer *out)
{
    struct arena arena = {0};
    struct buffer scratch = {0};
    struct ledger_record *records = ARENA_NEW(&arena, struct ledger_record, count);
    for (size_t i = 0; i < count; i++) {
        struct group_record record = {
            .type = GROUP_RECORD_OFFSET, .key = offsets[i].key, .offset = offsets[i].value};
        scratch.size = 0;
        group_record_write_key(&record, &scratch);
        records[i].key = arena_copy(&arena, buffer_bytes(&scratch));
        scratch.size = 0;
        group_record_write_value(&record, &scratch);
        records[i].value = arena_copy(&arena, buffer_bytes(&scratch));
    }
    struct batch_header header = ledger_build_batch(records, count, now_ms, out);
    buffer_free(&scratch);
    arena_free(&arena);
    return header;
}
