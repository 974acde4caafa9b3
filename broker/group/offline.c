#include "broker/group/offline.h"

#include "broker/replica/ledger.h"
#include "common/base/error.h"
#include "common/base/table.h"

#include <inttypes.h>
#include <stdlib.h>

/* The newest record with one key. */
struct latest {
    leat_bytes key;
    leat_bytes value;
};

struct reading {
    struct table by_key;
    struct arena scratch;
};

static void free_latest(struct latest *latest)
{
    if (latest == NULL)
        return;
    bytes_free(latest->key);
    bytes_free(latest->value);
    free(latest);
}

static leat_status visit(void *context, const struct ledger_entry *entry, leat_error *err)
{
    struct reading *reading = context;
    arena_reset(&reading->scratch);
    struct group_record record;
    if (group_record_read(entry->key, entry->value, &reading->scratch, &record, err) != LEAT_OK)
        return error_wrap(err, "offset %" PRId64, entry->offset);
    if (record.type != GROUP_RECORD_OFFSET)
        return LEAT_OK;
    if (record.is_tombstone) {
        free_latest(table_remove(&reading->by_key, entry->key));
        return LEAT_OK;
    }
    struct latest *latest = NEW(struct latest);
    *latest = (struct latest){bytes_copy(entry->key), bytes_copy(entry->value)};
    free_latest(table_put(&reading->by_key, latest->key, latest));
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
    TABLE_EACH (struct latest, latest, &reading.by_key) {
        struct group_record record;
        if (status == LEAT_OK)
            status = group_record_read(arena_copy(arena, latest->key),
                                       arena_copy(arena, latest->value), arena, &record, err);
        if (status == LEAT_OK)
            offsets->items[offsets->count++] = (struct stored_offset){record.key, record.offset};
        free_latest(latest);
    }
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
