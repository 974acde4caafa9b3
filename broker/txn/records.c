/* Transactions as records. A key is a version (2) and the transactional id. A value is a version
 * (2) and a txn_state, or null once the id has expired. */
#include "broker/txn/coordinator.h"

#include "common/base/error.h"

#include <stdlib.h>

#define RECORD_VERSION 1
#define ENTRY_OVERHEAD_BYTES 96 /* Its place in the table, and the allocator's headers. */
#define DECODED_MAX_BYTES ((size_t)256 << 20)

static const struct wire_format format = {RECORD_VERSION, true};

size_t txn_entry_bytes(leat_bytes id)
{
    return sizeof(struct txn_entry) + id.size + ENTRY_OVERHEAD_BYTES;
}

struct txn_entry *txn_entry_new(struct bucket *bucket, leat_bytes id)
{
    struct txn_entry *transaction = NEW(struct txn_entry);
    transaction->id = bytes_copy(id);
    transaction->bucket = bucket;
    transaction->state.stage = TXN_DEAD;
    list_init(&transaction->waiting);
    table_put(&bucket->entries, transaction->id, transaction);
    bucket->entry_bytes += txn_entry_bytes(id);
    return transaction;
}

void txn_entry_free(struct txn_entry *transaction)
{
    table_remove(&transaction->bucket->entries, transaction->id);
    transaction->bucket->entry_bytes -= txn_entry_bytes(transaction->id);
    list_remove(&transaction->in_active);
    free(transaction->state.partitions.items);
    free(transaction->next.partitions.items);
    free(transaction->standing.items);
    bytes_free(transaction->id);
    free(transaction);
}

static leat_status read_version(struct reader *in, leat_error *err)
{
    int16_t version = reader_i16(in, "version");
    if (in->failed_field != NULL)
        return error_set(err, LEAT_CORRUPT, "the record has no version");
    if (version != RECORD_VERSION)
        return error_set(
            err, LEAT_UNSUPPORTED,
            "record version %d is unknown to this release of Leat; run the one that wrote it",
            version);
    return LEAT_OK;
}

leat_status txn_entry_load(struct bucket *bucket, const struct ledger_entry *entry,
                           struct arena *scratch, leat_error *err)
{
    struct reader in = reader_of(entry->key);
    LEAT_TRY(read_version(&in, err));
    leat_bytes id = bytes_of(in.next, in.left);
    struct txn_entry *old = table_get(&bucket->entries, id);
    if (old != NULL)
        txn_entry_free(old);
    if (entry->value.data == NULL)
        return LEAT_OK;
    in = reader_of(entry->value);
    struct txn_state state;
    LEAT_TRY(read_version(&in, err));
    LEAT_TRY(wire_decode(&txn_state_schema, format, &in, scratch, DECODED_MAX_BYTES, &state, err));
    if (state.stage < 0 || state.stage >= TXN_DEAD)
        return error_set(err, LEAT_CORRUPT, "a transaction has no stage %d", state.stage);
    state.partitions = txn_partitions_copy(state.partitions);
    txn_entry_new(bucket, id)->state = state;
    return LEAT_OK;
}

void txn_entry_store(struct txn_entry *transaction, ledger_report *report)
{
    struct buffer key = {0};
    struct buffer value = {0};
    buffer_i16(&key, RECORD_VERSION);
    buffer_put(&key, transaction->id.data, transaction->id.size);
    struct ledger_record record = {.key = buffer_bytes(&key)};
    if (transaction->next.stage != TXN_DEAD) {
        buffer_i16(&value, RECORD_VERSION);
        wire_encode(&txn_state_schema, format, &transaction->next, &value, NULL);
        record.value = buffer_bytes(&value);
    }
    struct topic_config config = bucket_config(transaction->bucket);
    ledger_append(transaction->bucket->ledger, &config, NULL, &record, 1, report, transaction);
    buffer_free(&key);
    buffer_free(&value);
}
