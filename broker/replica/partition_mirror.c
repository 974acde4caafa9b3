#include "broker/replica/partition_mirror.h"

#include "broker/replica/leader.h"
#include "broker/replica/partition_private.h"
#include "common/base/error.h"
#include "common/wire/kafka_error.h"

static int16_t check_mirror(const struct partition *partition, const struct partition_view *view,
                            leat_error *err)
{
    int16_t error = KAFKA_NONE;
    if (view->bounds.deleted) {
        error = KAFKA_UNKNOWN_TOPIC_ID;
    } else if (view->role != ROLE_LEADER) {
        error = KAFKA_NOT_LEADER_OR_FOLLOWER;
    } else if (!partition->mirrored) {
        error_set(err, LEAT_REFUSED, "the topic is not a mirror");
        return KAFKA_POLICY_VIOLATION;
    } else if (!view->has_minimum) {
        error = KAFKA_NOT_ENOUGH_REPLICAS;
    }
    if (error != KAFKA_NONE)
        error_set(err, LEAT_REFUSED, "%s", kafka_error_text(error));
    return error;
}

int16_t partition_mirror_batch(struct partition *partition, const struct log_policy *policy,
                               uint8_t *batch, struct batch_header *header, int64_t now_ms,
                               bool *blocked, leat_error *err)
{
    struct log *log = partition_lock(partition);
    struct partition_view view = partition_locked_view(partition);
    int16_t error = check_mirror(partition, &view, err);
    *blocked = false;
    if (error == KAFKA_NONE && header->base_offset == view.bounds.end) {
        header->leader_epoch = view.leader_epoch;
        leat_status status = log_append(log, policy, batch, header, now_ms, err);
        *blocked = status == LEAT_AGAIN;
        if (status == LEAT_OK && partition->leader != NULL)
            leader_appended(partition, batch, header, now_ms);
        else if (status != LEAT_OK && !*blocked)
            error = KAFKA_STORAGE_ERROR;
    } else if (error == KAFKA_NONE && batch_next_offset(header) > view.bounds.end) {
        error = KAFKA_OFFSET_OUT_OF_RANGE;
    }
    log_unlock(log);
    return error;
}

int16_t partition_mirror_start(struct partition *partition, int64_t start, struct watch_goal *goal,
                               leat_error *err)
{
    struct log *log = partition_lock(partition);
    struct partition_view view = partition_locked_view(partition);
    int16_t error = check_mirror(partition, &view, err);
    *goal = (struct watch_goal){.committed_start = MIN(start, view.high_watermark),
                                .high_watermark = view.bounds.end,
                                .leader_epoch = view.leader_epoch,
                                .needs_minimum = true};
    if (error == KAFKA_NONE)
        log_trim(log, goal->committed_start);
    log_unlock(log);
    return error;
}
