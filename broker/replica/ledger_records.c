/* A ledger's records as batches, and back. */
#include "broker/replica/ledger.h"

#include "common/base/error.h"
#include "common/wire/record.h"

#include <inttypes.h>

#define REPLAY_CHUNK_BYTES ((size_t)1 << 20)

struct batch_header ledger_build_batch(const struct ledger_record *records, size_t count,
                                       int64_t now_ms, struct buffer *out)
{
    ASSERT(count > 0);
    struct buffer encoded = {0};
    for (size_t i = 0; i < count; i++)
        record_write(&encoded, &(struct record){.offset_delta = (int32_t)i,
                                                .key = records[i].key,
                                                .value = records[i].value});
    struct batch_header header = {.last_offset_delta = (int32_t)count - 1,
                                  .base_time_ms = now_ms,
                                  .max_time_ms = now_ms,
                                  .producer_id = -1,
                                  .producer_epoch = -1,
                                  .base_sequence = -1,
                                  .count = (int32_t)count};
    struct compressor unused = {0};
    batch_build(out, &header, buffer_bytes(&encoded), &unused, COMPRESSION_DEFAULT_LEVEL);
    compressor_free(&unused);
    buffer_free(&encoded);
    return header;
}

struct batch_header ledger_build_txn_batch(const struct ledger_txn *txn,
                                           const struct ledger_record *records, size_t count,
                                           int64_t now_ms, struct buffer *out)
{
    if (count == 0)
        return marker_build(&txn->producer, now_ms, out);
    size_t start = out->size;
    struct batch_header header = ledger_build_batch(records, count, now_ms, out);
    header.attributes |= BATCH_TRANSACTIONAL;
    header.producer_id = txn->producer.producer_id;
    header.producer_epoch = txn->producer.producer_epoch;
    batch_write_header(out->data + start, &header);
    return header;
}

struct replay {
    ledger_visit *visit;
    void *context;
    struct log_read read;
    struct compressor compressor;
    struct buffer plain;
};

static leat_status replay_batches(struct replay *replay, leat_bytes batches, leat_error *err)
{
    while (batches.size > 0) {
        struct batch_header header;
        LEAT_TRY(batch_read_header(batches, &header, err));
        leat_bytes records;
        LEAT_TRY(batch_records(batches.data, &header, &replay->compressor, INT32_MAX,
                               &replay->plain, &records, err));
        struct marker marker;
        bool is_marker = marker_read(batches.data, &header, &marker);
        for (int32_t i = 0; i < header.count; i++) {
            struct record record;
            if (!record_read(&records, &record))
                return error_set(err, LEAT_CORRUPT,
                                 "the batch at offset %" PRId64 " has a malformed record",
                                 header.base_offset);
            struct ledger_entry entry = {header.base_offset + record.offset_delta,
                                         record.key,
                                         record.value,
                                         (header.attributes & BATCH_TRANSACTIONAL) != 0,
                                         header.producer_id,
                                         is_marker ? &marker : NULL};
            if (entry.offset >= replay->read.offset)
                LEAT_TRY(replay->visit(replay->context, &entry, err));
        }
        replay->read.offset = batch_next_offset(&header);
        batches = bytes_of(batches.data + header.size, batches.size - header.size);
    }
    return LEAT_OK;
}

leat_status ledger_replay(struct log *log, int64_t end, ledger_visit *visit, void *context,
                          leat_error *err)
{
    log_lock(log);
    int64_t start = log_bounds(log).start;
    log_unlock(log);
    struct replay replay = {
        .visit = visit,
        .context = context,
        .read = {
            .offset = start, .limit = end, .max_bytes = REPLAY_CHUNK_BYTES, .at_least_one = true}};
    leat_status status = LEAT_OK;
    for (struct log_batches batches = {.more = true}; status == LEAT_OK && batches.more;) {
        status = log_read(log, &replay.read, &batches, err);
        if (status == LEAT_OK)
            status = replay_batches(&replay, batches.bytes, err);
        log_batches_free(&batches);
    }
    compressor_free(&replay.compressor);
    buffer_free(&replay.plain);
    return status;
}
