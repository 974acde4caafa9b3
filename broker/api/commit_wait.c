#include "broker/api/commit_wait.h"

/* However short the client's timeout, an ordinary sync is waited for. */
#define MIN_TIMEOUT_MS 1000

static void go_on(struct commit_wait *wait)
{
    for (; wait->reached < wait->count; wait->reached++) {
        const struct commit_goal *goal = &wait->goals[wait->reached];
        struct log_bounds bounds = partition_view(goal->partition).bounds;
        if (bounds.start >= goal->start && bounds.durable_end >= goal->high_watermark) {
            if (goal->reached_start != NULL)
                *goal->reached_start = bounds.start;
        } else if (bounds.deleted || wait->overdue) {
            *goal->error =
                bounds.deleted ? KAFKA_UNKNOWN_TOPIC_OR_PARTITION : KAFKA_REQUEST_TIMED_OUT;
        } else {
            watch_start(
                &wait->watch, &wait->waiter, goal->partition,
                (struct watch_goal){.committed_start = goal->start,
                                    .high_watermark = goal->high_watermark,
                                    .leader_epoch = partition_leader_epoch(goal->partition)});
            return;
        }
    }
    request_reply(wait->request);
}

static void on_woken(struct task *task)
{
    struct commit_wait *wait = CONTAINER_OF(task, struct commit_wait, waiter.task);
    if (wait->request->broker->halted)
        return;
    watch_end(&wait->watch);
    waiter_rearm(&wait->waiter);
    go_on(wait);
}

static void hurry(struct request *request)
{
    struct commit_wait *wait = request->state;
    wait->overdue = true;
    waiter_wake(&wait->waiter);
}

void commit_wait_start(struct request *request, int32_t timeout_ms)
{
    struct commit_wait *wait = request->state;
    wait->request = request;
    wait->waiter.task.run = on_woken;
    wait->waiter.loop = request->shard->loop;
    request->hurry = hurry;
    request->deadline_us = request->arrived_us + (int64_t)MAX(timeout_ms, MIN_TIMEOUT_MS) * 1000;
    go_on(wait);
}

void commit_wait_end(struct commit_wait *wait)
{
    watch_end(&wait->watch);
}
