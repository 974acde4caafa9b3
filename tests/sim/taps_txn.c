/* Where the simulator counts what compaction does to transactions, and plants bugs in them. */
#include "broker/group/write.h"
#include "broker/replica/partition_private.h"
#include "broker/txn/coordinator.h"

/* The broker's limit, and not the simulator's. */
#undef MAX_PRODUCERS

#include "tests/sim/taps.h"

TAP(partition_view);
TAP(partition_aborted);
TAP(partition_was_aborted);
TAP(partition_forget_markers);
TAP(group_write_marker);
TAP(txn_entry_store);

static enum planted_bug bug_in(struct partition *partition)
{
    return node_of(partition_log(partition))->world->planted;
}

struct partition_view tap_partition_view(struct partition *partition)
{
    struct partition_view view = real_partition_view(partition);
    enum planted_bug bug = bug_in(partition);
    if (bug == READS_PAST_LAST_STABLE ||
        (bug == FOLLOWERS_IGNORE_OPEN_TRANSACTIONS && view.role == ROLE_FOLLOWER))
        view.last_stable = view.high_watermark;
    return view;
}

bool tap_partition_aborted(struct partition *partition, int64_t from, int64_t to,
                           struct arena *arena, struct aborted_transaction_array *aborted)
{
    enum planted_bug bug = bug_in(partition);
    return bug == ABORTS_NOT_LISTED ||
           (bug == ABORTS_NOT_LISTED_BY_FOLLOWERS &&
            real_partition_view(partition).role == ROLE_FOLLOWER) ||
           real_partition_aborted(partition, from, to, arena, aborted);
}

bool tap_partition_was_aborted(struct log *log, const struct batch_header *header)
{
    struct world *world = node_of(log)->world;
    bool aborted = real_partition_was_aborted(log, header);
    world->tally.compacted_aborts += aborted;
    return aborted && world->planted != COMPACTION_KEEPS_ABORTED;
}

void tap_partition_forget_markers(struct log *log, const int64_t *offsets, size_t count)
{
    node_of(log)->world->tally.removed_markers += count;
    real_partition_forget_markers(log, offsets, count);
}

void tap_group_write_marker(struct bucket *bucket, struct ledger_txn txn, group_write_done *done,
                            void *context)
{
    const struct sim_node *node = bucket->tenure->broker->options.context;
    txn.producer.commit &= node->world->planted != OFFSETS_ABORT;
    real_group_write_marker(bucket, txn, done, context);
}

void tap_txn_entry_store(struct txn_entry *transaction, ledger_report *report)
{
    const struct sim_node *node = transaction->bucket->tenure->broker->options.context;
    if (node->world->planted == SUCCESSOR_SHARES_EPOCH && transaction->next.stage == TXN_EMPTY)
        transaction->next.epoch = transaction->state.epoch;
    real_txn_entry_store(transaction, report);
}

void tamper_with_batch(const struct log *log, uint8_t *batch, struct batch_header *header)
{
    const struct world *world = node_of(log)->world;
    header->base_sequence += world->planted == SEQUENCES_SKIP && header->base_sequence >= 0;
    struct marker marker;
    if ((world->planted != ONE_PARTITION_ABORTS && world->planted != LOST_MARKERS) ||
        !uuid_equal(log->id.topic, world->history.topics->id) || log->id.partition != 0 ||
        !marker_read(batch, header, &marker))
        return;
    if (world->planted == LOST_MARKERS)
        marker.producer_id += INT32_MAX;
    else
        marker.commit = false;
    struct buffer other = {0};
    *header = marker_build(&marker, header->max_time_ms, &other);
    memcpy(batch, other.data, other.size);
    buffer_free(&other);
}
