/* A partition's part in transactions: which batches may open one, and what readers are told. */
#include "broker/replica/message.h"
#include "broker/replica/partition_private.h"
#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#include <inttypes.h>
#include <stdlib.h>

bool batch_is_decided(const struct batch_header *header, int64_t purged_end)
{
    return (header->attributes & BATCH_CONTROL) == 0 && header->base_offset < purged_end;
}

void partition_note_batch(struct partition *partition, const uint8_t *batch,
                          const struct batch_header *header, int64_t append_ms)
{
    if ((header->attributes & BATCH_TRANSACTIONAL) == 0) {
        producers_note_append(&partition->producers, header, append_ms);
        return;
    }
    if (partition->transactions == NULL)
        partition->transactions = NEW(struct transactions);
    if (batch_is_decided(header, log_purged_end(partition_log(partition)))) {
        struct batch_header plain = *header;
        plain.attributes &= (uint16_t)~BATCH_TRANSACTIONAL;
        producers_note_append(&partition->producers, &plain, append_ms);
        return;
    }
    transactions_note(partition->transactions, batch, header);
    struct marker marker;
    if (marker_read(batch, header, &marker))
        producers_note_marker(&partition->producers, header, marker.coordinator_epoch, append_ms);
    else
        producers_note_append(&partition->producers, header, append_ms);
}

void partition_start_doubt(struct partition *partition, int64_t first_lost, int64_t from)
{
    if (partition->doubt != NULL)
        return;
    partition->doubt = NEW(struct doubt);
    *partition->doubt = (struct doubt){.first_lost = first_lost, .from = from, .failed_start = -1};
}

void partition_end_doubt(struct partition *partition)
{
    free(partition->doubt);
    partition->doubt = NULL;
}

bool partition_must_sync(const struct partition *partition, const struct batch_header *header)
{
    return (header->attributes & BATCH_TRANSACTIONAL) != 0 ||
           (partition->transactions != NULL && partition->transactions->active);
}

static struct txn_ticket ticket_for(struct producer_standing standing, int16_t epoch)
{
    return (struct txn_ticket){.needed = !standing.in_transaction || standing.epoch < epoch,
                               .last_marker = standing.last_marker,
                               .coordinator_epoch = standing.coordinator_epoch};
}

struct txn_ticket partition_ticket(struct partition *partition, int64_t producer_id, int16_t epoch)
{
    struct log *log = partition_lock(partition);
    struct producer_standing standing = producers_standing(&partition->producers, producer_id);
    log_unlock(log);
    return ticket_for(standing, epoch);
}

static int16_t check_marker(struct producer_standing standing, const struct marker *marker,
                            enum marker_aim aim, leat_error *err)
{
    if (marker->coordinator_epoch < standing.coordinator_epoch) {
        error_set(err, LEAT_FENCED, "a later coordinator has written here");
        return KAFKA_TRANSACTION_COORDINATOR_FENCED;
    }
    if (aim == MARKER_FOR_OPEN && !standing.in_transaction) {
        error_set(err, LEAT_INVALID, "the producer has no transaction open here");
        return KAFKA_INVALID_TXN_STATE;
    }
    if (aim == MARKER_FOR_EARLIER && standing.in_transaction &&
        standing.epoch == marker->producer_epoch) {
        error_set(err, LEAT_BUSY, "the producer's next transaction is open here");
        return KAFKA_CONCURRENT_TRANSACTIONS;
    }
    return KAFKA_NONE;
}

int16_t partition_check_transaction(const struct partition *partition, struct append_terms terms,
                                    const uint8_t *batch, const struct batch_header *header,
                                    struct txn_ticket *ticket, leat_error *err)
{
    bool transactional = (header->attributes & BATCH_TRANSACTIONAL) != 0;
    if (!transactional && partition->transactions == NULL)
        return KAFKA_NONE;
    struct producer_standing standing =
        producers_standing(&partition->producers, header->producer_id);
    struct marker marker;
    if (marker_read(batch, header, &marker))
        return check_marker(standing, &marker, terms.marker_aim, err);
    if (!transactional && standing.in_transaction) {
        error_set(err, LEAT_INVALID,
                  "producer %" PRId64 " has a transaction open, and the batch is not part of it",
                  header->producer_id);
        return KAFKA_INVALID_TXN_STATE;
    }
    bool permitted = terms.permit.granted && terms.permit.last_marker == standing.last_marker &&
                     terms.permit.coordinator_epoch >= standing.coordinator_epoch;
    if (transactional && !permitted)
        *ticket = ticket_for(standing, header->producer_epoch);
    return KAFKA_NONE;
}

bool partition_aborted(struct partition *partition, int64_t from, int64_t to, struct arena *arena,
                       struct aborted_transaction_array *aborted)
{
    struct log *log = partition_lock(partition);
    struct log_bounds bounds = log_bounds(log);
    bool held = from >= bounds.start && to <= bounds.end;
    if (held && partition->transactions != NULL)
        *aborted = transactions_aborted(partition->transactions, from, to, arena);
    log_unlock(log);
    return held;
}

/* The lost offsets may have held the only transaction so far, and V1 has to hold for that too. */
static void expect_lost_batches(struct partition *partition, leat_bytes batches)
{
    partition->doubt->changes++;
    while (batches.size > 0 && partition->transactions == NULL) {
        struct batch_header header;
        batches_take(&batches, &header);
        if ((header.attributes & BATCH_TRANSACTIONAL) != 0)
            partition->transactions = NEW(struct transactions);
    }
}

void partition_expect_repair(struct partition *partition, int64_t from, int64_t to,
                             int64_t purged_end, leat_bytes batches)
{
    struct log *log = partition_lock(partition);
    if (purged_end > from)
        log_note_purged(log, MIN(MIN(purged_end, to), partition->high_watermark));
    if (partition->doubt != NULL)
        expect_lost_batches(partition, batches);
    struct transactions *transactions = partition->transactions;
    VECTOR(int64_t) gone = {0};
    struct batch_header given = {.base_offset = -1};
    for (size_t i = 0; transactions != NULL && i < transactions->aborted.count; i++) {
        int64_t marker = transactions->aborted.items[i].marker;
        while (given.base_offset < marker && batches.size > 0)
            batches_take(&batches, &given);
        if (marker >= from && marker < to && (given.base_offset != marker || given.count == 0))
            *VECTOR_PUSH(&gone) = marker;
    }
    partition_forget_markers(log, gone.items, gone.count);
    log_unlock(log);
    free(gone.items);
}

struct described_producer_array partition_describe_producers(struct partition *partition,
                                                             struct arena *arena)
{
    struct log *log = partition_lock(partition);
    struct described_producer_array producers = producers_describe(&partition->producers, arena);
    for (size_t i = 0; i < producers.count && partition->transactions != NULL; i++)
        producers.items[i].open_since_offset =
            transactions_open_since(partition->transactions, producers.items[i].id);
    log_unlock(log);
    return producers;
}

bool partition_was_aborted(struct log *log, const struct batch_header *header)
{
    const struct partition *partition = log_owner(log);
    log_lock(log);
    bool aborted =
        partition->transactions != NULL &&
        transactions_is_aborted(partition->transactions, header->producer_id, header->base_offset);
    log_unlock(log);
    return aborted;
}

void partition_forget_markers(struct log *log, const int64_t *offsets, size_t count)
{
    struct partition *partition = log_owner(log);
    if (partition->transactions == NULL || count == 0)
        return;
    transactions_forget(partition->transactions, offsets, count);
    partition->marker_purges++;
}
