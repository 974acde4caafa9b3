#include "client/stream/job/dealing.h"

#include "client/stream/plan/layout.h"

#include <stdlib.h>

/* One of a topic's subscribers. */
struct hand {
    int32_t member;
    size_t load;   /* In the stages dealt so far. */
    bool has_more; /* Than an even share of the stage being dealt. */
    size_t room;
};

/* Who should take one of the tasks that are left over from an even share. The round that
 * follows a revocation comes to the same answer. */
static int compare_hands(const void *a, const void *b)
{
    const struct hand *first = a;
    const struct hand *second = b;
    if (first->load != second->load)
        return first->load < second->load ? -1 : 1;
    if (first->has_more != second->has_more)
        return first->has_more ? -1 : 1;
    return first->member - second->member;
}

static struct hand *hand_of(struct hand *hands, size_t count, int32_t member)
{
    for (size_t i = 0; i < count; i++)
        if (hands[i].member == member)
            return &hands[i];
    return NULL;
}

static void deal_stage(const int32_t *owners, int32_t *assignees, size_t width, struct hand *hands,
                       size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t owned = 0;
        for (size_t task = 0; task < width; task++)
            owned += owners[task] == hands[i].member;
        hands[i].has_more = owned > width / count;
    }
    qsort(hands, count, sizeof *hands, compare_hands);
    for (size_t i = 0; i < count; i++) {
        hands[i].room = width / count + (i < width % count);
        hands[i].load += hands[i].room;
    }
    for (size_t task = 0; task < width; task++) {
        struct hand *owner = hand_of(hands, count, owners[task]);
        if (owner != NULL && owner->room > 0) {
            owner->room--;
            assignees[task] = owner->member;
        }
    }
    struct hand *taker = hands;
    for (size_t task = 0; task < width; task++) {
        if (assignees[task] != NOBODY)
            continue;
        while (taker->room == 0)
            taker++;
        taker->room--;
        assignees[task] = owners[task] == NOBODY ? taker->member : NOBODY;
    }
}

/* 0 if the topic is of another pipeline's generation. */
static uint32_t parallelism_of(const leat_pipeline *pipeline, size_t task_count)
{
    for (uint32_t parallelism = 1; parallelism <= (uint32_t)pipeline->options.key_groups;
         parallelism++)
        if (layout_task_count(pipeline, parallelism) == task_count)
            return parallelism;
    return 0;
}

static void deal_topic(const leat_pipeline *pipeline, struct plan *plan,
                       const struct plan_topic *topic)
{
    struct hand *hands = mem_zalloc(topic->subscriber_count, sizeof *hands);
    for (size_t i = 0; i < topic->subscriber_count; i++)
        hands[i].member = topic->subscribers[i];
    uint32_t parallelism = parallelism_of(pipeline, topic->partition_count);
    for (size_t task = 0, width; task < topic->partition_count; task += width) {
        width = parallelism == 0 ? topic->partition_count
                                 : layout_share(pipeline, parallelism, (uint32_t)task).width;
        deal_stage(plan->owners + topic->first + task, plan->assignees + topic->first + task, width,
                   hands, topic->subscriber_count);
    }
    free(hands);
}

void deal_tasks(void *pipeline, struct plan *plan)
{
    for (size_t at = 0; at < plan->partition_count; at++)
        plan->assignees[at] = NOBODY;
    for (size_t i = 0; i < plan->topic_count; i++)
        if (plan->topics[i].subscriber_count > 0)
            deal_topic(pipeline, plan, &plan->topics[i]);
}
