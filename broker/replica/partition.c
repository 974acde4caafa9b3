#include "broker/replica/partition.h"

#include "broker/replica/producers.h"
#include "common/wire/kafka_error.h"
#include "storage/cleaner.h"

/* Lives in its log's memory, under its log's lock and reference count. */
struct partition {
    struct list watches; /* Zero until the first watch. */
    struct producers producers;
    int32_t leader_epoch;
};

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

static struct log *lock(struct partition *partition)
{
    struct log *log = partition_log(partition);
    log_lock(log);
    return log;
}

void partition_lead(struct partition *partition, int32_t epoch)
{
    struct log *log = lock(partition);
    partition->leader_epoch = MAX(partition->leader_epoch, epoch);
    log_unlock(log);
}

static struct partition_view view_of(struct partition *partition)
{
    struct log_bounds bounds = log_bounds(partition_log(partition));
    return (struct partition_view){.bounds = bounds,
                                   .high_watermark = bounds.durable_end,
                                   .committed_start = bounds.start,
                                   .leader_epoch = partition->leader_epoch,
                                   .role = ROLE_LEADER,
                                   .settled = true,
                                   .has_minimum = true};
}

struct partition_view partition_view(struct partition *partition)
{
    struct log *log = lock(partition);
    struct partition_view view = view_of(partition);
    log_unlock(log);
    return view;
}

int32_t partition_leader_epoch(struct partition *partition)
{
    return partition_view(partition).leader_epoch;
}

struct partition_status partition_status(struct partition *partition)
{
    struct log *log = lock(partition);
    struct log_bounds bounds = log_bounds(log);
    struct partition_status status = {bounds.start, bounds.durable_end, log_size_bytes(log)};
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
    struct log *log = lock(partition);
    const struct epoch_start *epochs = NULL;
    size_t count = log_epochs(log, &epochs);
    struct epoch_end end = {log_bounds(log).end, epoch};
    if (epoch < 0 || epoch > partition->leader_epoch) {
        end = (struct epoch_end){-1, -1};
    } else if (epoch < partition->leader_epoch) {
        for (; count > 0 && epochs[count - 1].epoch > epoch; count--)
            end.offset = epochs[count - 1].offset;
        if (count > 0)
            end.epoch = epochs[count - 1].epoch;
    }
    log_unlock(log);
    return end;
}

int32_t partition_first_epoch(struct partition *partition)
{
    struct log *log = lock(partition);
    const struct epoch_start *epochs = NULL;
    struct log_bounds bounds = log_bounds(log);
    bool has_records = log_epochs(log, &epochs) > 0 && bounds.start < bounds.end;
    int32_t epoch = has_records ? epochs[0].epoch : partition->leader_epoch;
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

struct append_outcome partition_append(struct partition *partition, const struct log_policy *policy,
                                       uint8_t *batch, struct batch_header *header, int64_t now_ms,
                                       leat_error *err)
{
    struct log *log = lock(partition);
    const struct stored_batch *original = NULL;
    struct append_outcome outcome = {
        .error = producers_check(&partition->producers, header, &original, err),
        .base_offset = -1,
        .leader_epoch = partition->leader_epoch,
        .log_start = log_bounds(log).start};
    if (original != NULL) {
        outcome.duplicate = true;
        header->base_offset = original->base_offset;
        header->max_time_ms = original->max_time_ms;
    } else if (outcome.error == KAFKA_NONE) {
        header->leader_epoch = partition->leader_epoch;
        leat_status status = log_append(log, policy, batch, header, now_ms, err);
        outcome.blocked = status == LEAT_AGAIN;
        if (status == LEAT_OK) {
            producers_note_append(&partition->producers, header, now_ms);
        } else if (!outcome.blocked) {
            producers_note_refusal(&partition->producers, header, now_ms);
            outcome.error = status == LEAT_NOT_FOUND && log_bounds(log).deleted
                                ? KAFKA_UNKNOWN_TOPIC_OR_PARTITION
                                : KAFKA_STORAGE_ERROR;
        }
    }
    log_unlock(log);
    if (outcome.error == KAFKA_NONE && !outcome.blocked) {
        outcome.base_offset = header->base_offset;
        outcome.next_offset = batch_next_offset(header);
        outcome.max_time_ms = header->max_time_ms;
    }
    return outcome;
}

void partition_note_refusal(struct partition *partition, const struct batch_header *header,
                            int64_t now_ms)
{
    struct log *log = lock(partition);
    producers_note_refusal(&partition->producers, header, now_ms);
    log_unlock(log);
}

int16_t partition_trim(struct partition *partition, int64_t *offset)
{
    struct log *log = lock(partition);
    int64_t high_watermark = log_bounds(log).durable_end;
    if (*offset == -1)
        *offset = high_watermark;
    bool in_range = *offset >= 0 && *offset <= high_watermark;
    if (in_range)
        log_trim(log, *offset);
    log_unlock(log);
    return in_range ? KAFKA_NONE : KAFKA_OFFSET_OUT_OF_RANGE;
}

void partition_expire(struct partition *partition, const struct topic_config *config,
                      int64_t producer_expiry_ms, int64_t now_ms)
{
    struct log *log = lock(partition);
    if (config->delete_old)
        log_expire(log, config->retention_ms, config->retention_bytes, now_ms);
    if (producers_expire(&partition->producers, now_ms - MIN(producer_expiry_ms, now_ms)))
        log_touch(log);
    log_unlock(log);
}

static bool is_producers_last(struct log *log, const struct batch_header *header)
{
    struct partition *partition = log_owner(log);
    log_lock(log);
    bool last = producers_is_last_batch(&partition->producers, header);
    log_unlock(log);
    return last;
}

struct cleaner *partition_start_cleaning(struct partition *partition,
                                         const struct topic_config *config, size_t memory_bytes,
                                         int64_t now_ms)
{
    struct cleaner_policy policy = {.now_ms = now_ms,
                                    .bound = partition_view(partition).bounds.durable_end,
                                    .delete_retention_ms = config->delete_retention_ms,
                                    .min_lag_ms = config->min_compaction_lag_ms,
                                    .max_lag_ms = config->max_compaction_lag_ms,
                                    .min_dirty_ratio = config->min_cleanable_dirty_ratio,
                                    .memory_bytes = memory_bytes,
                                    .segment_bytes = (uint32_t)config->segment_bytes,
                                    .index_interval_bytes = (uint32_t)config->index_interval_bytes,
                                    .is_producers_last = is_producers_last};
    return cleaner_new(partition_log(partition), &policy);
}

void waiter_wake(struct waiter *waiter)
{
    if (!atomic_exchange(&waiter->woken, true))
        loop_post(waiter->loop, &waiter->task);
}

void waiter_rearm(struct waiter *waiter)
{
    waiter->woken = false;
}

enum goal_state partition_goal_state(const struct partition_view *view,
                                     const struct watch_goal *goal)
{
    if (view->bounds.deleted)
        return GOAL_DELETED;
    if (view->leader_epoch != goal->leader_epoch || view->role == ROLE_NONE)
        return GOAL_DEPOSED;
    if (view->committed_start >= goal->committed_start &&
        view->high_watermark >= goal->high_watermark &&
        view->bounds.durable_end >= goal->durable_end)
        return GOAL_REACHED;
    return goal->needs_minimum && !view->has_minimum ? GOAL_TOO_FEW : GOAL_AHEAD;
}

void watch_start(struct watch *watch, struct waiter *waiter, struct partition *partition,
                 struct watch_goal goal)
{
    *watch = (struct watch){.partition = partition, .waiter = waiter, .goal = goal};
    struct log *log = lock(partition);
    if (!list_is_linked(&partition->watches))
        list_init(&partition->watches);
    struct partition_view view = view_of(partition);
    if (partition_goal_state(&view, &goal) != GOAL_AHEAD)
        waiter_wake(waiter);
    else
        list_push(&partition->watches, &watch->link);
    log_unlock(log);
}

void watch_end(struct watch *watch)
{
    if (watch->partition == NULL)
        return;
    struct log *log = lock(watch->partition);
    list_remove(&watch->link);
    log_unlock(log);
    watch->partition = NULL;
}

static void on_advanced(struct log *log)
{
    struct partition *partition = log_owner(log);
    if (!list_is_linked(&partition->watches))
        return;
    struct partition_view view = view_of(partition);
    LIST_EACH (link, &partition->watches) {
        struct watch *watch = CONTAINER_OF(link, struct watch, link);
        if (partition_goal_state(&view, &watch->goal) != GOAL_AHEAD) {
            list_remove(link);
            waiter_wake(watch->waiter);
        }
    }
}

static struct producers *producers_of(struct log *log)
{
    return &((struct partition *)log_owner(log))->producers;
}

static void on_save(struct log *log, struct buffer *out)
{
    producers_save(producers_of(log), out);
}

static void on_restore(struct log *log, struct reader *in)
{
    producers_restore(producers_of(log), in);
}

static void on_replay(struct log *log, const struct batch_header *header, int64_t append_ms)
{
    producers_note_append(producers_of(log), header, append_ms);
}

static void on_release(struct log *log)
{
    producers_free(producers_of(log));
}

struct store_hooks partition_store_hooks(void)
{
    return (struct store_hooks){.owner_bytes = sizeof(struct partition),
                                .save = on_save,
                                .restore = on_restore,
                                .replay = on_replay,
                                .advanced = on_advanced,
                                .release = on_release};
}
