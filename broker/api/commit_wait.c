#include "broker/api/commit_wait.h"

#include "broker/api/leaders.h"

/* However short the client's timeout, an ordinary sync is waited for. */
#define MIN_TIMEOUT_MS 1000

void commit_wait_add(struct commit_wait *wait, struct commit_goal goal)
{
    *goal.error = KAFKA_REQUEST_TIMED_OUT;
    wait->goals[wait->count++] = goal;
}

/* False if it is still to be waited for. */
static bool settle(struct commit_wait *wait, const struct commit_goal *goal)
{
    struct partition_view view = partition_view(goal->partition);
    switch (partition_goal_state(&view, &goal->goal)) {
    case GOAL_AHEAD:
        return wait->overdue;
    case GOAL_REACHED:
        *goal->error = goal->success;
        if (goal->reached_start != NULL)
            *goal->reached_start = view.committed_start;
        break;
    case GOAL_DELETED:
        *goal->error = KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
        break;
    case GOAL_DEPOSED:
        if (goal->hint != NULL)
            *goal->hint = hint_leader(wait->request, goal->partition, wait->endpoints);
        break;
    case GOAL_TOO_FEW:
        *goal->error = KAFKA_NOT_ENOUGH_REPLICAS_AFTER_APPEND;
        break;
    }
    return true;
}

static void go_on(struct commit_wait *wait)
{
    for (; wait->ended < wait->count; wait->ended++) {
        const struct commit_goal *goal = &wait->goals[wait->ended];
        if (!settle(wait, goal)) {
            watch_start(&wait->watch, &wait->waiter, goal->partition, goal->goal);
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
