#include "broker/replica/agreement.h"
#include "broker/replica/follower.h"
#include "broker/replica/leader.h"
#include "broker/replica/partition_private.h"
#include "broker/replica/replication.h"
#include "common/base/error.h"
#include "common/wire/kafka_error.h"
#include "storage/cleaner.h"

struct log *partition_log(struct partition *partition)
{
    return log_of_owner(partition);
}

struct partition *partition_open(struct store *store, struct log_id id)
{
    return log_owner(store_log(store, id));
}

struct partition *partition_retain(struct partition *partition)
{
    return log_owner(log_retain(partition_log(partition)));
}

void partition_release(struct partition *partition)
{
    if (partition != NULL)
        log_release(partition_log(partition));
}

struct log *partition_lock(struct partition *partition)
{
    struct log *log = partition_log(partition);
    log_lock(log);
    return log;
}

void partition_resign(struct partition *partition)
{
    leader_resign(partition);
    follower_resign(partition);
    partition->role = ROLE_NONE;
}

static void settle_transactions(struct partition *partition)
{
    if (partition->transactions != NULL)
        transactions_settle(partition->transactions, partition->high_watermark);
}

void partition_commit(struct partition *partition, int64_t high_watermark)
{
    if (high_watermark > partition->high_watermark) {
        partition->high_watermark = high_watermark;
        producers_settle(&partition->producers, high_watermark);
        settle_transactions(partition);
        log_touch(partition_log(partition));
    }
    partition_wake_watches(partition);
}

void partition_advance(struct partition *partition)
{
    struct log_bounds bounds = log_bounds(partition_log(partition));
    if (bounds.deleted)
        partition_resign(partition);
    if (partition->leader != NULL) {
        leader_synced(partition);
    } else if (partition->follower != NULL) {
        follower_synced(partition);
    } else if (partition->role == ROLE_LEADER) {
        partition->high_watermark = bounds.durable_end;
        settle_transactions(partition);
    }
    partition_wake_watches(partition);
}

static bool is_settled(const struct partition *partition)
{
    if (partition->leader != NULL)
        return partition->high_watermark >= partition->leader->isr.epoch_start;
    if (partition->follower != NULL)
        return follower_is_settled(partition);
    return partition->role == ROLE_LEADER;
}

struct partition_view partition_locked_view(struct partition *partition)
{
    const struct assignment *assignment = &partition->assignment;
    struct log_bounds bounds = log_bounds(partition_log(partition));
    int64_t high_watermark = MIN(partition->high_watermark, bounds.durable_end);
    int64_t last_stable = high_watermark;
    if (partition->transactions != NULL)
        last_stable = transactions_last_stable(partition->transactions, high_watermark);
    bool in_doubt = partition->transactions != NULL && partition->doubt != NULL;
    if (in_doubt)
        last_stable = MIN(last_stable, partition->doubt->from);
    return (struct partition_view){
        .bounds = bounds,
        .high_watermark = high_watermark,
        .last_stable = MAX(last_stable, MIN(bounds.start, high_watermark)),
        .committed_start =
            partition->leader != NULL ? partition->leader->isr.committed_start : bounds.start,
        .marker_purges = partition->marker_purges,
        .leader_epoch = assignment->leader_epoch,
        .leader = assignment->replica_count == 0 ? NO_NODE : assignment->leader,
        .role = partition->role,
        .settled = is_settled(partition),
        .in_doubt = in_doubt,
        .has_minimum = assignment_has_minimum(assignment),
        .replicated = assignment->replica_count > 1};
}

struct assignment partition_assignment(struct partition *partition)
{
    struct log *log = partition_lock(partition);
    struct assignment assignment = partition->assignment;
    log_unlock(log);
    if (assignment.replica_count == 0)
        assignment.leader = NO_NODE;
    return assignment;
}

struct assignment partition_assignment_for(struct partition *partition, int64_t offset)
{
    struct log *log = partition_lock(partition);
    struct assignment assignment = partition->assignment;
    const struct leader *leader = partition->leader;
    for (size_t i = 0; leader != NULL && i < leader->isr.count; i++)
        if (i != leader->isr.leader && leader->isr.replicas[i].start > offset)
            assignment.in_sync &= (replica_set)~replica_bit(i);
    log_unlock(log);
    return assignment;
}

struct log_reach partition_reach(struct partition *partition)
{
    struct log *log = partition_lock(partition);
    struct partition_view view = partition_locked_view(partition);
    struct log_reach reach = {log_last_epoch(log), view.bounds.durable_end, view.high_watermark,
                              view.bounds.start};
    log_unlock(log);
    return reach;
}

struct partition_view partition_view(struct partition *partition)
{
    struct log *log = partition_lock(partition);
    struct partition_view view = partition_locked_view(partition);
    log_unlock(log);
    return view;
}

int32_t partition_leader_epoch(struct partition *partition)
{
    return partition_view(partition).leader_epoch;
}

struct partition_status partition_status(struct partition *partition)
{
    struct log *log = partition_lock(partition);
    struct partition_view view = partition_locked_view(partition);
    struct partition_status status = {view.bounds.start, view.high_watermark, log_size_bytes(log)};
    log_unlock(log);
    return status;
}

int64_t partition_append_time_ms(struct partition *partition, int64_t offset)
{
    return log_append_time_ms(partition_log(partition), offset);
}

int16_t partition_check_epoch(const struct partition_view *view, int32_t epoch)
{
    if (view->bounds.deleted)
        return KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
    if (epoch == -1 || epoch == view->leader_epoch)
        return KAFKA_NONE;
    return epoch < view->leader_epoch ? KAFKA_FENCED_LEADER_EPOCH : KAFKA_UNKNOWN_LEADER_EPOCH;
}

/* The log lists only the epochs that have records. The current one starts at its end otherwise. */
struct epoch_end partition_epoch_end(struct partition *partition, int32_t epoch)
{
    struct log *log = partition_lock(partition);
    struct log_outline outline = outline_of(log);
    struct epoch_end end = outline_epoch_end(&outline, epoch);
    int32_t current = partition->assignment.leader_epoch;
    log_unlock(log);
    if (epoch < 0 || epoch > current)
        return (struct epoch_end){-1, -1};
    if (epoch == current || end.epoch < 0)
        end.epoch = epoch;
    return end;
}

int32_t partition_first_epoch(struct partition *partition)
{
    struct log *log = partition_lock(partition);
    const struct epoch_start *epochs = NULL;
    struct log_bounds bounds = log_bounds(log);
    bool has_records = log_epochs(log, &epochs) > 0 && bounds.start < bounds.end;
    int32_t epoch = has_records ? epochs[0].epoch : partition->assignment.leader_epoch;
    log_unlock(log);
    return epoch;
}

struct log_policy partition_policy(const struct topic_config *config, bool internal)
{
    return (struct log_policy){.segment_ms = config->segment_ms,
                               .segment_bytes = (uint32_t)config->segment_bytes,
                               .index_interval_bytes = (uint32_t)config->index_interval_bytes,
                               .durable = internal || config->flush_before_ack,
                               .essential = internal};
}

/* A Kafka error, or none. For a retry, `*original` is the batch as it was stored. */
static int16_t check_append(struct partition *partition, struct append_terms terms,
                            const struct batch_header *header, const struct stored_batch **original,
                            leat_error *err)
{
    const struct assignment *assignment = &partition->assignment;
    if (log_bounds(partition_log(partition)).deleted) {
        error_set(err, LEAT_NOT_FOUND, "the topic has been deleted");
        return KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
    }
    if (partition->role != ROLE_LEADER ||
        (terms.only_in_epoch && terms.leader_epoch != assignment->leader_epoch)) {
        error_set(err, LEAT_FENCED, "this node does not lead the partition");
        return KAFKA_NOT_LEADER_OR_FOLLOWER;
    }
    int16_t error = producers_check(&partition->producers, header, original, err);
    if (partition->mirrored && *original == NULL && (header->attributes & BATCH_CONTROL) == 0) {
        error_set(err, LEAT_REFUSED,
                  "the topic is a mirror, and takes no writes until `leat mirror --promote`");
        return KAFKA_POLICY_VIOLATION;
    }
    /* A producer takes that error as proof that no earlier attempt was stored, and sends the batch
     * again under a new number. The next leader might then have both. */
    if (error == KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER && partition->leader != NULL &&
        !leader_is_undisputed(partition->leader)) {
        error_set(err, LEAT_REFUSED,
                  "too few replicas agree with this leader to judge the sequence");
        return KAFKA_NOT_ENOUGH_REPLICAS;
    }
    if (error != KAFKA_NONE || *original != NULL || !terms.needs_minimum ||
        assignment_has_minimum(assignment))
        return error;
    error_set(err, LEAT_REFUSED, "%u of %u replicas are in sync, and min.insync.replicas is %u",
              replica_set_size(assignment->in_sync), assignment->replica_count,
              assignment->min_in_sync);
    return KAFKA_NOT_ENOUGH_REPLICAS;
}

/* A transaction that was refused by a mirror still sends it a marker, which would take an offset.
 */
static bool is_needless_marker(const struct partition *partition, const struct batch_header *header)
{
    return partition->mirrored && (header->attributes & BATCH_CONTROL) != 0 &&
           !producers_standing(&partition->producers, header->producer_id).in_transaction;
}

static void note_append(struct partition *partition, const uint8_t *batch,
                        const struct batch_header *header, int64_t now_ms)
{
    partition_note_batch(partition, batch, header, now_ms);
    if (partition->leader != NULL)
        leader_appended(partition, batch, header, now_ms);
}

struct append_outcome partition_append(struct partition *partition, const struct log_policy *policy,
                                       struct append_terms terms, uint8_t *batch,
                                       struct batch_header *header, int64_t now_ms, leat_error *err)
{
    struct log *log = partition_lock(partition);
    const struct stored_batch *original = NULL;
    struct append_outcome outcome = {.error =
                                         check_append(partition, terms, header, &original, err),
                                     .base_offset = -1,
                                     .leader_epoch = partition->assignment.leader_epoch,
                                     .log_start = log_bounds(log).start};
    if (original == NULL && outcome.error == KAFKA_NONE)
        outcome.error =
            partition_check_transaction(partition, terms, batch, header, &outcome.ticket, err);
    if (outcome.error == KAFKA_NONE && is_needless_marker(partition, header)) {
        log_unlock(log);
        return outcome;
    }
    if (original != NULL) {
        outcome.duplicate = true;
        outcome.next_offset = original->base_offset; /* For a retry whose own is forgotten. */
        header->base_offset = original->base_offset;
        header->max_time_ms = original->max_time_ms;
    } else if (outcome.error == KAFKA_NONE && !outcome.ticket.needed) {
        header->leader_epoch = outcome.leader_epoch;
        struct log_policy actual = *policy;
        outcome.synced = actual.durable |= partition_must_sync(partition, header);
        leat_status status = log_append(log, &actual, batch, header, now_ms, err);
        outcome.blocked = status == LEAT_AGAIN;
        if (status == LEAT_OK)
            note_append(partition, batch, header, now_ms);
        else if (!outcome.blocked)
            outcome.error = KAFKA_STORAGE_ERROR;
    }
    if (outcome.error == KAFKA_STORAGE_ERROR || outcome.error == KAFKA_NOT_ENOUGH_REPLICAS ||
        outcome.error == KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER)
        producers_note_refusal(&partition->producers, header, now_ms);
    log_unlock(log);
    if (outcome.error == KAFKA_NONE && !outcome.blocked) {
        outcome.base_offset = header->base_offset;
        outcome.next_offset = batch_next_offset(header);
        outcome.max_time_ms = header->max_time_ms;
    }
    return outcome;
}

void partition_inherit_producers(struct partition *partition)
{
    struct log *log = partition_lock(partition);
    producers_inherit(&partition->producers);
    log_unlock(log);
}

void partition_note_refusal(struct partition *partition, const struct batch_header *header,
                            int64_t now_ms)
{
    struct log *log = partition_lock(partition);
    if (partition->role == ROLE_LEADER)
        producers_note_refusal(&partition->producers, header, now_ms);
    log_unlock(log);
}

int16_t partition_trim(struct partition *partition, int64_t *offset)
{
    struct log *log = partition_lock(partition);
    struct partition_view view = partition_locked_view(partition);
    int64_t wanted = *offset == -1 ? view.high_watermark : *offset;
    int16_t error = KAFKA_NONE;
    if (view.bounds.deleted) {
        error = KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
    } else if (view.role != ROLE_LEADER) {
        error = KAFKA_NOT_LEADER_OR_FOLLOWER;
    } else if (!view.settled && (*offset == -1 || wanted > view.high_watermark)) {
        error = KAFKA_LEADER_NOT_AVAILABLE;
    } else if (wanted < 0 || wanted > view.high_watermark) {
        error = KAFKA_OFFSET_OUT_OF_RANGE;
    } else {
        *offset = wanted;
        log_trim(log, wanted);
    }
    log_unlock(log);
    return error;
}

void partition_expire(struct partition *partition, const struct topic_config *config,
                      int64_t producer_expiry_ms, int64_t now_ms)
{
    struct log *log = partition_lock(partition);
    if (config->delete_old && partition->role == ROLE_LEADER)
        log_expire(log, config->retention_ms, config->retention_bytes, partition->high_watermark,
                   now_ms);
    if (producers_expire(&partition->producers, now_ms - MIN(producer_expiry_ms, now_ms)))
        log_touch(log);
    if (partition->transactions != NULL) {
        transactions_trim(partition->transactions, log_bounds(log).start);
        partition->transactions->active = false;
    }
    log_unlock(log);
}

static bool may_be_retried(struct log *log, const struct batch_header *header)
{
    struct partition *partition = log_owner(log);
    log_lock(log);
    bool remembered = producers_remember(&partition->producers, header);
    log_unlock(log);
    return remembered;
}

static int64_t passed_by_all(const struct partition *partition)
{
    if (partition->leader != NULL)
        return isr_passed_by_all(&partition->leader->isr);
    if (partition->follower != NULL)
        return follower_passed_by_all(partition);
    return partition->role == ROLE_LEADER ? INT64_MAX : 0;
}

/* A segment that kept taking in younger ones would never be old enough for retention. */
static int64_t merge_span_ms(const struct topic_config *config)
{
    bool expires = config->delete_old && config->retention_ms >= 0;
    return expires ? MIN(config->retention_ms, config->segment_ms) : INT64_MAX;
}

struct cleaner *partition_start_cleaning(struct partition *partition,
                                         const struct topic_config *config, size_t memory_bytes,
                                         struct wall_time date)
{
    struct log *log = partition_lock(partition);
    int64_t bound = partition_locked_view(partition).last_stable;
    int64_t passed = MIN(passed_by_all(partition), bound);
    log_unlock(log);
    struct cleaner_policy policy = {.now_ms = date.earliest_ms,
                                    .doubt_ms = date.latest_ms - date.earliest_ms,
                                    .bound = bound,
                                    .passed_by_all = passed,
                                    .delete_retention_ms = config->delete_retention_ms,
                                    .merge_span_ms = merge_span_ms(config),
                                    .min_lag_ms = config->min_compaction_lag_ms,
                                    .max_lag_ms = config->max_compaction_lag_ms,
                                    .min_dirty_ratio = config->min_cleanable_dirty_ratio,
                                    .memory_bytes = memory_bytes,
                                    .segment_bytes = (uint32_t)config->segment_bytes,
                                    .index_interval_bytes = (uint32_t)config->index_interval_bytes,
                                    .may_be_retried = may_be_retried,
                                    .was_aborted = partition_was_aborted,
                                    .markers_removed = partition_forget_markers};
    return cleaner_new(log, &policy);
}
