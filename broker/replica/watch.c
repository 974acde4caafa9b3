/* Waiting for a partition to reach a goal. */
#include "broker/replica/partition_private.h"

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
    if (goal->unassigned)
        return view->bounds.durable_end >= goal->durable_end ? GOAL_REACHED : GOAL_AHEAD;
    if (view->leader_epoch != goal->leader_epoch || view->role == ROLE_NONE)
        return GOAL_DEPOSED;
    if (view->committed_start >= goal->committed_start &&
        view->high_watermark >= goal->high_watermark && view->last_stable >= goal->last_stable &&
        view->bounds.durable_end >= goal->durable_end)
        return GOAL_REACHED;
    return goal->needs_minimum && !view->has_minimum ? GOAL_TOO_FEW : GOAL_AHEAD;
}

void watch_start(struct watch *watch, struct waiter *waiter, struct partition *partition,
                 struct watch_goal goal)
{
    *watch = (struct watch){.partition = partition, .waiter = waiter, .goal = goal};
    struct log *log = partition_lock(partition);
    if (!list_is_linked(&partition->watches))
        list_init(&partition->watches);
    struct partition_view view = partition_locked_view(partition);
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
    struct log *log = partition_lock(watch->partition);
    list_remove(&watch->link);
    log_unlock(log);
    watch->partition = NULL;
}

void partition_wake_watches(struct partition *partition)
{
    if (!list_is_linked(&partition->watches) || list_is_empty(&partition->watches))
        return;
    struct partition_view view = partition_locked_view(partition);
    LIST_EACH (link, &partition->watches) {
        struct watch *watch = CONTAINER_OF(link, struct watch, link);
        if (partition_goal_state(&view, &watch->goal) != GOAL_AHEAD) {
            list_remove(link);
            waiter_wake(watch->waiter);
        }
    }
}
