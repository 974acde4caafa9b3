#include "client/consumer/assignor.h"
#include "common/base/rng.h"
#include "tests/unit/harness.h"

enum {
    MEMBERS = 7,
    TOPICS = 5,
    MOST_PARTITIONS = 12,
    ROUNDS = 500
};

struct group {
    struct plan plan;
    struct plan_topic topics[TOPICS];
    int32_t subscribers[TOPICS][MEMBERS];
    int32_t owners[TOPICS * MOST_PARTITIONS];
    int32_t assignees[TOPICS * MOST_PARTITIONS];
};

static void start(struct group *group, size_t members)
{
    *group = (struct group){.plan = {.member_count = members,
                                     .topics = group->topics,
                                     .owners = group->owners,
                                     .assignees = group->assignees}};
}

/* `wanted_by` has a bit for each member. */
static void add_topic(struct group *group, size_t partitions, uint64_t wanted_by)
{
    struct plan *plan = &group->plan;
    struct plan_topic *topic = &group->topics[plan->topic_count];
    *topic = (struct plan_topic){plan->partition_count, partitions,
                                 group->subscribers[plan->topic_count++], 0};
    for (int32_t member = 0; (size_t)member < plan->member_count; member++)
        if (wanted_by >> member & 1)
            topic->subscribers[topic->subscriber_count++] = member;
    while (partitions-- > 0)
        group->owners[plan->partition_count++] = NOBODY;
}

static void given_any_group(struct group *group, struct rng *rng, bool alike)
{
    start(group, 1 + rng_below(rng, MEMBERS));
    for (uint64_t topics = 1 + rng_below(rng, TOPICS); topics > 0; topics--)
        add_topic(group, rng_below(rng, MOST_PARTITIONS + 1), alike ? UINT64_MAX : rng_next(rng));
    uint64_t owning = 1 + rng_below(rng, group->plan.member_count);
    for (size_t at = 0; at < group->plan.partition_count; at++)
        if (!rng_one_in(rng, 5))
            group->owners[at] = (int32_t)rng_below(rng, owning);
}

static const char *spelt(const struct group *group, char *text)
{
    for (size_t at = 0; at < group->plan.partition_count; at++)
        text[at] = (char)(group->assignees[at] == NOBODY ? '-' : 'a' + group->assignees[at]);
    text[group->plan.partition_count] = '\0';
    return text;
}

static size_t count_of(const int32_t *row, size_t size, int32_t member)
{
    size_t count = 0;
    for (size_t at = 0; at < size; at++)
        count += row[at] == member;
    return count;
}

static void check_all_go_to_subscribers(const struct group *group)
{
    for (const struct plan_topic *topic = group->topics;
         topic < group->topics + group->plan.topic_count; topic++)
        for (size_t at = topic->first; at < topic->first + topic->partition_count; at++)
            ck_assert(topic->subscriber_count == 0
                          ? group->assignees[at] == NOBODY
                          : count_of(topic->subscribers, topic->subscriber_count,
                                     group->assignees[at]) == 1);
}

/* Rebalances until nothing is withheld, and returns how many rounds that took. */
static int settle(struct group *group)
{
    size_t size = group->plan.partition_count;
    for (int round = 1;; round++) {
        bool revoked = false;
        assign_cooperative_sticky(&group->plan);
        for (size_t at = 0; at < size; at++) {
            int32_t owner = group->owners[at];
            if (owner != NOBODY && group->assignees[at] != owner) {
                ck_assert_int_eq(group->assignees[at], NOBODY);
                revoked = true;
            }
            group->owners[at] = group->assignees[at];
        }
        if (!revoked)
            return round;
        ck_assert_int_lt(round, 10);
    }
}

START_TEST(range_and_round_robin_give_the_shares_in_kafkas_documentation)
{
    struct group group;
    char text[TOPICS * MOST_PARTITIONS + 1];
    start(&group, 2);
    add_topic(&group, 3, 3);
    add_topic(&group, 3, 3);
    assign_range(&group.plan);
    ck_assert_str_eq(spelt(&group, text), "aabaab");
    assign_round_robin(&group.plan);
    ck_assert_str_eq(spelt(&group, text), "ababab");

    start(&group, 3);
    add_topic(&group, 1, 7);
    add_topic(&group, 2, 6);
    add_topic(&group, 3, 4);
    assign_round_robin(&group.plan);
    ck_assert_str_eq(spelt(&group, text), "abcccc");
    assign_cooperative_sticky(&group.plan);
    ck_assert_str_eq(spelt(&group, text), "abbccc");
}
END_TEST

START_TEST(eager_assignors_give_every_wanted_partition_to_a_subscriber)
{
    struct rng rng = {test_seed()};
    for (int round = 0; round < ROUNDS; round++) {
        struct group group;
        given_any_group(&group, &rng, false);
        assignor_run(round % 2 == 0 ? LEAT_ASSIGN_RANGE : LEAT_ASSIGN_ROUND_ROBIN, &group.plan);
        check_all_go_to_subscribers(&group);
    }
}
END_TEST

START_TEST(sticky_ends_balanced_and_never_hands_on_what_is_still_owned)
{
    struct rng rng = {test_seed()};
    for (int round = 0; round < ROUNDS; round++) {
        struct group group;
        given_any_group(&group, &rng, false);
        settle(&group);
        check_all_go_to_subscribers(&group);
        size_t size = group.plan.partition_count;
        for (const struct plan_topic *topic = group.topics;
             topic < group.topics + group.plan.topic_count; topic++)
            for (size_t i = 0; i < topic->partition_count * topic->subscriber_count; i++) {
                int32_t holder = group.assignees[topic->first + i % topic->partition_count];
                int32_t other = topic->subscribers[i / topic->partition_count];
                if (count_of(group.assignees, size, holder) >
                    count_of(group.assignees, size, other) + 1)
                    ck_abort_msg("member %d could take a partition from %d", other, holder);
            }
        ck_assert_int_eq(settle(&group), 1);
    }
}
END_TEST

/* Each member can keep the even share, and as many as there are spare partitions one more. */
static size_t most_that_can_stay(const struct group *group)
{
    size_t size = group->plan.partition_count;
    size_t share = size / group->plan.member_count;
    size_t spare = size % group->plan.member_count;
    size_t staying = 0;
    for (int32_t member = 0; (size_t)member < group->plan.member_count; member++) {
        size_t owned = count_of(group->owners, size, member);
        bool keeps_spare = owned > share && spare > 0;
        staying += MIN(owned, share) + keeps_spare;
        spare -= keeps_spare;
    }
    return staying;
}

START_TEST(sticky_moves_as_few_as_possible_in_two_rounds_when_all_want_the_same)
{
    struct rng rng = {test_seed()};
    for (int round = 0; round < ROUNDS; round++) {
        struct group group;
        given_any_group(&group, &rng, true);
        struct group before = group;
        ck_assert_int_le(settle(&group), 2);
        size_t stayed = 0;
        for (size_t at = 0; at < group.plan.partition_count; at++)
            stayed += before.owners[at] == group.assignees[at];
        ck_assert_uint_eq(stayed, most_that_can_stay(&before));
    }
}
END_TEST

START_TEST(a_disputed_partition_goes_to_nobody_until_both_have_let_go)
{
    struct group group;
    char text[TOPICS * MOST_PARTITIONS + 1];
    start(&group, 2);
    add_topic(&group, 2, 3);
    group.owners[0] = DISPUTED;
    group.owners[1] = 1;
    assign_cooperative_sticky(&group.plan);
    ck_assert_str_eq(spelt(&group, text), "-b");
}
END_TEST

TEST_SUITE(assignor, range_and_round_robin_give_the_shares_in_kafkas_documentation,
           eager_assignors_give_every_wanted_partition_to_a_subscriber,
           sticky_ends_balanced_and_never_hands_on_what_is_still_owned,
           sticky_moves_as_few_as_possible_in_two_rounds_when_all_want_the_same,
           a_disputed_partition_goes_to_nobody_until_both_have_let_go);
