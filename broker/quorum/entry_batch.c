#include "broker/quorum/entry_batch.h"

#include "common/base/error.h"
#include "common/wire/record.h"

enum {
    ENTRY_VERSION = 0,
    KIND_AT = 2,
    COMMITTED_AT = 4,
    KEY_BYTES = 12,
};

void entry_batch_build(const struct raft_entry *entry, int64_t now_ms, struct buffer *batch,
                       struct batch_header *header)
{
    uint8_t key[KEY_BYTES];
    store_u16(key, ENTRY_VERSION);
    store_u16(key + KIND_AT, (uint16_t)entry->kind);
    store_i64(key + COMMITTED_AT, entry->committed);
    struct buffer record = {0};
    record_write(&record, &(struct record){.key = bytes_of(key, sizeof key), .value = entry->data});
    *header = (struct batch_header){.leader_epoch = entry->term,
                                    .base_time_ms = now_ms,
                                    .max_time_ms = now_ms,
                                    .producer_id = -1,
                                    .producer_epoch = -1,
                                    .base_sequence = -1,
                                    .count = 1};
    struct compressor unused = {0};
    batch_build(batch, header, buffer_bytes(&record), &unused, COMPRESSION_DEFAULT_LEVEL);
    compressor_free(&unused);
    buffer_free(&record);
}

leat_status entry_batch_parse(const uint8_t *batch, const struct batch_header *header,
                              struct raft_entry *entry, leat_error *err)
{
    leat_bytes records = bytes_of(batch + BATCH_HEADER_BYTES, header->size - BATCH_HEADER_BYTES);
    struct record record;
    if (header->attributes != 0 || !record_read(&records, &record) ||
        record.key.size < COMMITTED_AT)
        return error_set(err, LEAT_CORRUPT, "it is not an entry");
    uint16_t version = load_u16(record.key.data);
    uint16_t kind = load_u16(record.key.data + KIND_AT);
    if (version != ENTRY_VERSION || kind < RAFT_ENTRY_NO_OP || kind > RAFT_ENTRY_COMMAND)
        return error_set(err, LEAT_UNSUPPORTED,
                         "kind %u, version %u is unknown to this build: run the Leat that wrote it",
                         kind, version);
    if (header->count != 1 || record.key.size != KEY_BYTES)
        return error_set(err, LEAT_CORRUPT, "it is not an entry");
    *entry = (struct raft_entry){header->leader_epoch, (int8_t)kind,
                                 load_i64(record.key.data + COMMITTED_AT), record.value};
    if (!raft_entry_is_valid(entry) || entry->committed > header->base_offset)
        return error_set(err, LEAT_CORRUPT, "it is malformed");
    return LEAT_OK;
}
