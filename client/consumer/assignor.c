#include "client/consumer/assignor.h"

#include <stdlib.h>

static void assign_nothing(struct plan *plan)
{
    for (size_t i = 0; i < plan->partition_count; i++)
        plan->assignees[i] = NOBODY;
}

void assign_range(struct plan *plan)
{
    assign_nothing(plan);
    for (const struct plan_topic *topic = plan->topics; topic < plan->topics + plan->topic_count;
         topic++) {
        size_t at = topic->first;
        for (size_t i = 0; i < topic->subscriber_count; i++) {
            size_t share = topic->partition_count / topic->subscriber_count +
                           (i < topic->partition_count % topic->subscriber_count);
            while (share-- > 0)
                plan->assignees[at++] = topic->subscribers[i];
        }
    }
}

void assign_round_robin(struct plan *plan)
{
    assign_nothing(plan);
    int32_t last = NOBODY;
    for (const struct plan_topic *topic = plan->topics; topic < plan->topics + plan->topic_count;
         topic++) {
        size_t next = 0;
        while (next < topic->subscriber_count && topic->subscribers[next] <= last)
            next++;
        for (size_t i = 0; topic->subscriber_count > 0 && i < topic->partition_count; i++)
            last = plan->assignees[topic->first + i] =
                topic->subscribers[next++ % topic->subscriber_count];
    }
}

/* A partition in a member's hand. A member's cards are sorted by how readily it parts with them. */
struct card {
    int32_t member;
    bool is_owned;
    size_t partition;
    size_t topic;
};

struct hand {
    size_t load;
    size_t next_card; /* Those before it have been given away. */
    size_t end_card;
    bool is_stuck;
};

struct dealing {
    struct plan *plan;
    struct hand *hands;
    struct card *cards;
    size_t *refused_at; /* By topic: the last search in which it had no taker. */
    size_t search;
};

static int32_t least_loaded(const struct dealing *dealing, const struct plan_topic *topic)
{
    int32_t best = topic->subscribers[0];
    for (size_t i = 1; i < topic->subscriber_count; i++)
        if (dealing->hands[topic->subscribers[i]].load < dealing->hands[best].load)
            best = topic->subscribers[i];
    return best;
}

static int compare_members(const void *a, const void *b)
{
    return *(const int32_t *)a - *(const int32_t *)b;
}

static void keep_owned(struct dealing *dealing, const struct plan_topic *topic)
{
    struct plan *plan = dealing->plan;
    for (size_t at = topic->first; at < topic->first + topic->partition_count; at++) {
        if (bsearch(&plan->owners[at], topic->subscribers, topic->subscriber_count, sizeof(int32_t),
                    compare_members) == NULL)
            continue;
        plan->assignees[at] = plan->owners[at];
        dealing->hands[plan->owners[at]].load++;
    }
}

static void place_the_rest(struct dealing *dealing, const struct plan_topic *topic)
{
    int32_t *assignees = dealing->plan->assignees;
    for (size_t at = topic->first; at < topic->first + topic->partition_count; at++) {
        if (assignees[at] != NOBODY)
            continue;
        assignees[at] = least_loaded(dealing, topic);
        dealing->hands[assignees[at]].load++;
    }
}

/* By partition before topic, so that what a member gives away is spread over its topics. */
static int compare_cards(const void *a, const void *b)
{
    const struct card *x = a;
    const struct card *y = b;
    if (x->member != y->member)
        return x->member - y->member;
    if (x->is_owned != y->is_owned)
        return x->is_owned - y->is_owned;
    if (x->partition != y->partition)
        return x->partition > y->partition ? -1 : 1;
    return (x->topic > y->topic) - (x->topic < y->topic);
}

static void sort_hands(struct dealing *dealing)
{
    const struct plan *plan = dealing->plan;
    size_t count = 0;
    for (size_t t = 0; t < plan->topic_count; t++) {
        for (size_t i = 0; i < plan->topics[t].partition_count; i++) {
            size_t at = plan->topics[t].first + i;
            int32_t member = plan->assignees[at];
            if (member != NOBODY)
                dealing->cards[count++] = (struct card){member, member == plan->owners[at], i, t};
        }
    }
    qsort(dealing->cards, count, sizeof *dealing->cards, compare_cards);
    size_t start = 0;
    for (struct hand *hand = dealing->hands; hand < dealing->hands + plan->member_count; hand++) {
        *hand = (struct hand){hand->load, start, start + hand->load, false};
        start = hand->end_card;
    }
}

static bool give_one_away(struct dealing *dealing, struct hand *donor)
{
    dealing->search++;
    for (size_t i = donor->next_card; i < donor->end_card; i++) {
        struct card card = dealing->cards[i];
        const struct plan_topic *topic = &dealing->plan->topics[card.topic];
        if (dealing->refused_at[card.topic] == dealing->search)
            continue;
        int32_t taker = least_loaded(dealing, topic);
        if (dealing->hands[taker].load + 2 > donor->load) {
            dealing->refused_at[card.topic] = dealing->search;
            continue;
        }
        dealing->plan->assignees[topic->first + card.partition] = taker;
        dealing->hands[taker].load++;
        donor->load--;
        dealing->cards[i] = dealing->cards[donor->next_card++];
        return true;
    }
    return false;
}

/* The fullest hand always gives first, so that nobody gives what it would then need back. Each move
 * lowers the sum of the squares of the loads, so the passes come to an end. */
static bool balance_once(struct dealing *dealing)
{
    sort_hands(dealing);
    for (bool moved = false;;) {
        struct hand *donor = NULL;
        for (size_t i = 0; i < dealing->plan->member_count; i++)
            if (!dealing->hands[i].is_stuck &&
                (donor == NULL || dealing->hands[i].load > donor->load))
                donor = &dealing->hands[i];
        if (donor == NULL)
            return moved;
        donor->is_stuck = !give_one_away(dealing, donor);
        moved |= !donor->is_stuck;
    }
}

void assign_cooperative_sticky(struct plan *plan)
{
    struct dealing dealing = {
        .plan = plan,
        .hands = mem_zalloc(plan->member_count + 1, sizeof *dealing.hands),
        .cards = mem_zalloc(plan->partition_count + 1, sizeof *dealing.cards),
        .refused_at = mem_zalloc(plan->topic_count + 1, sizeof *dealing.refused_at),
    };
    assign_nothing(plan);
    for (size_t t = 0; t < plan->topic_count; t++)
        if (plan->topics[t].subscriber_count > 0)
            keep_owned(&dealing, &plan->topics[t]);
    for (size_t t = 0; t < plan->topic_count; t++)
        if (plan->topics[t].subscriber_count > 0)
            place_the_rest(&dealing, &plan->topics[t]);
    while (balance_once(&dealing))
        continue;
    for (size_t at = 0; at < plan->partition_count; at++)
        if (plan->owners[at] != NOBODY && plan->owners[at] != plan->assignees[at])
            plan->assignees[at] = NOBODY;
    free(dealing.hands);
    free(dealing.cards);
    free(dealing.refused_at);
}

static const struct {
    const char *name;
    void (*run)(struct plan *plan);
} assignors[] = {
    [LEAT_ASSIGN_RANGE] = {"range", assign_range},
    [LEAT_ASSIGN_ROUND_ROBIN] = {"roundrobin", assign_round_robin},
    [LEAT_ASSIGN_COOPERATIVE_STICKY] = {"cooperative-sticky", assign_cooperative_sticky},
};

const char *assignor_name(leat_assignor assignor)
{
    return assignors[assignor].name;
}

leat_assignor assignor_named(leat_bytes name)
{
    for (size_t i = LEAT_ASSIGN_RANGE; i < COUNT_OF(assignors); i++)
        if (bytes_is(name, assignors[i].name))
            return (leat_assignor)i;
    return LEAT_ASSIGN_DEFAULT;
}

void assignor_run(leat_assignor assignor, struct plan *plan)
{
    assignors[assignor].run(plan);
}
