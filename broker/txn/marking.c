/* Writes a marker as its partition's leader, and waits for it to commit. One for the offsets topic
 * goes through the group coordinator, which is that topic's only writer. */
#include "broker/txn/courier.h"

#include "broker/group/write.h"
#include "broker/shard.h"

#include <stdlib.h>

struct marker_job {
    struct marker_task task;
    struct broker *broker;
    struct topic *topic;
    struct partition *partition;
    struct list link;
    struct retry retry;
    struct parked parked;
    struct waiter waiter;
    struct watch watch;
};

static void free_job(struct marker_job *job)
{
    list_remove(&job->link);
    list_remove(&job->retry.link);
    watch_end(&job->watch);
    topic_release(job->topic);
    free(job);
}

static void finish(void *context, int16_t error)
{
    struct marker_job *job = context;
    job->task.done(&job->task, error);
    free_job(job);
}

static struct ledger_txn txn_of(const struct marker_task *task)
{
    const struct marker_order *order = &task->order;
    enum marker_aim aim = order->raised ? MARKER_FOR_EARLIER : MARKER_FOR_ANY;
    return (struct ledger_txn){
        .producer = {order->producer_id, order->epoch, order->coordinator_epoch, order->commit},
        .aim = task->sender == NO_NODE ? MARKER_FOR_OPEN : aim};
}

static void on_woken(struct task *task)
{
    struct marker_job *job = CONTAINER_OF(task, struct marker_job, waiter.task);
    if (job->broker->halted)
        return;
    watch_end(&job->watch);
    struct partition_view view = partition_view(job->partition);
    bool reached = partition_goal_state(&view, &job->watch.goal) == GOAL_REACHED;
    finish(job, reached ? KAFKA_NONE : KAFKA_REQUEST_TIMED_OUT);
}

static void append(struct retry *retry)
{
    struct marker_job *job = CONTAINER_OF(retry, struct marker_job, retry);
    struct broker *broker = job->broker;
    struct ledger_txn txn = txn_of(&job->task);
    int64_t now_ms = clock_wall_ms(broker->clock);
    struct buffer batch = {0};
    struct batch_header header = marker_build(&txn.producer, now_ms, &batch);
    struct log_policy policy = partition_policy(&job->topic->config, true);
    struct append_terms terms = {.needs_minimum = true,
                                 .only_in_epoch = true,
                                 .leader_epoch = job->task.order.leader_epoch,
                                 .marker_aim = txn.aim};
    leat_error err;
    struct append_outcome outcome =
        partition_append(job->partition, &policy, terms, batch.data, &header, now_ms, &err);
    buffer_free(&batch);
    if (outcome.blocked) {
        shard_retry_later(&broker->shards[0], retry);
    } else if (outcome.error != KAFKA_NONE) {
        finish(job, outcome.error);
    } else {
        shard_commit_soon(&broker->shards[0]);
        watch_start(&job->watch, &job->waiter, job->partition,
                    (struct watch_goal){.high_watermark = outcome.next_offset,
                                        .leader_epoch = outcome.leader_epoch,
                                        .needs_minimum = true});
    }
}

static void append_for_groups(struct parked *parked)
{
    struct marker_job *job = CONTAINER_OF(parked, struct marker_job, parked);
    const struct marker_order *order = &job->task.order;
    struct bucket *bucket = &job->broker->coordinator->tenure.buckets[order->partition.index];
    if (!bucket_await(bucket, parked))
        return;
    if (bucket->state != BUCKET_READY || bucket->leader_epoch != order->leader_epoch)
        finish(job, KAFKA_NOT_LEADER_OR_FOLLOWER);
    else
        group_write_marker(bucket, txn_of(&job->task), finish, job);
}

void courier_write(struct courier *courier, const struct marker_task *task)
{
    struct broker *broker = courier->broker;
    struct marker_job *job = NEW(struct marker_job);
    *job =
        (struct marker_job){.task = *task,
                            .broker = broker,
                            .topic = catalog_find_id(broker->catalog, task->order.partition.topic),
                            .retry.run = append,
                            .parked.resume = append_for_groups,
                            .waiter = {.task.run = on_woken, .loop = broker->control}};
    job->partition = topic_partition(job->topic, task->order.partition.index);
    list_push(&courier->jobs, &job->link);
    if (job->partition == NULL)
        finish(job, KAFKA_UNKNOWN_TOPIC_OR_PARTITION);
    else if (!job->topic->internal)
        append(&job->retry);
    else if (bytes_is(job->topic->name, OFFSETS_TOPIC))
        append_for_groups(&job->parked);
    else
        finish(job, KAFKA_INVALID_TOPIC_EXCEPTION);
}

/* Those for the offsets topic keep their order anyway. */
void marker_jobs_lose(struct courier *courier, int32_t node)
{
    LIST_EACH (link, &courier->jobs) {
        struct marker_job *job = CONTAINER_OF(link, struct marker_job, link);
        if (job->task.sender == node && list_is_linked(&job->retry.link))
            free_job(job);
    }
}

void marker_jobs_free(struct courier *courier)
{
    LIST_EACH (link, &courier->jobs)
        free_job(CONTAINER_OF(link, struct marker_job, link));
}
