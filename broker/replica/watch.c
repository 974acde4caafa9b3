/* Waiting for a partition to reach a goal, or to change at all. */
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

static bool is_over(struct watch *watch, const struct partition_view *view)
{
    if (watch->waiter != NULL)
        return partition_goal_state(view, &watch->goal) != GOAL_AHEAD;
    struct partition_marks marks = {view->bounds.start, view->last_stable, view->high_watermark};
    return view->bounds.deleted || !view->settled ||
           view->leader_epoch != watch->goal.leader_epoch ||
           !partition_marks_equal(marks, CONTAINER_OF(watch, struct change_watch, watch)->marks);
}

static void fire(struct watch *watch)
{
    if (watch->waiter != NULL) {
        waiter_wake(watch->waiter);
        return;
    }
    struct change_watch *change = CONTAINER_OF(watch, struct change_watch, watch);
    change->changed(change);
}

static void begin(struct watch *watch)
{
    struct partition *partition = watch->partition;
    struct log *log = partition_lock(partition);
    if (!list_is_linked(&partition->watches))
        list_init(&partition->watches);
    struct partition_view view = partition_locked_view(partition);
    if (is_over(watch, &view))
        fire(watch);
    else
        list_push(&partition->watches, &watch->link);
    log_unlock(log);
}

void watch_start(struct watch *watch, struct waiter *waiter, struct partition *partition,
                 struct watch_goal goal)
{
    *watch = (struct watch){.partition = partition, .waiter = waiter, .goal = goal};
    begin(watch);
}

void watch_for_change(struct change_watch *watch, struct partition *partition, int32_t leader_epoch,
                      struct partition_marks marks, void (*changed)(struct change_watch *watch))
{
    *watch = (struct change_watch){
        {.partition = partition, .goal.leader_epoch = leader_epoch}, marks, changed};
    begin(&watch->watch);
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
        if (is_over(watch, &view)) {
            list_remove(link);
            fire(watch);
        }
    }
}
