#include "tests/system/library/stage.h"

#include <stdatomic.h>

#define TURN_MS 5

/* All of a test's members take turns in one thread, and share what they know. */
struct team {
    struct stage *stage;
    int64_t next[MAX_PARTITIONS]; /* The number that each partition should give next. */
    int64_t received;
    unsigned held; /* By anyone, a bit a partition. */
    struct player {
        struct team *team;
        leat_consumer *consumer;
        unsigned held;
        unsigned revoked; /* Ever. */
        unsigned lost;
    } players[3];
};

static void on_rebalance(void *context, leat_consumer *consumer, leat_rebalance change,
                         const leat_offset *partitions, size_t count)
{
    struct player *player = context;
    unsigned mask = 0;
    ck_assert_ptr_eq(consumer, player->consumer);
    for (size_t i = 0; i < count; i++)
        mask |= 1U << partitions[i].partition;
    if (change == LEAT_ASSIGNED)
        ck_assert_msg((player->team->held & mask) == 0, "a partition has two owners");
    else
        ck_assert_uint_eq(player->held & mask, mask);
    player->held ^= mask;
    player->team->held ^= mask;
    player->revoked |= change == LEAT_REVOKED ? mask : 0;
    player->lost |= change == LEAT_LOST ? mask : 0;
}

static struct player *join(struct team *team, int index, leat_subscription *subscription)
{
    struct player *player = &team->players[index];
    *player = (struct player){.team = team};
    subscription->group = team->stage->group;
    subscription->session_timeout_ms = PATIENCE_MS;
    subscription->heartbeat_interval_ms = 20;
    subscription->on_rebalance = on_rebalance;
    subscription->context = player;
    player->consumer = subscribe(team->stage, subscription);
    return player;
}

static void quit(struct player *player)
{
    leat_consumer_close(player->consumer);
    player->consumer = NULL;
    ck_assert_uint_eq(player->held, 0);
}

/* Each takes one record at most. None may be skipped or seen twice. */
static void take_turns(struct team *team)
{
    struct stage *stage = team->stage;
    for (struct player *player = team->players; player < team->players + 3; player++) {
        leat_record record;
        leat_status status = player->consumer == NULL
                                 ? LEAT_TIMEOUT
                                 : leat_receive(player->consumer, TURN_MS, &record, &stage->err);
        if (status == LEAT_TIMEOUT)
            continue;
        OK(status);
        ck_assert(player->held & 1U << record.partition);
        ck_assert_int_eq(number_of(&record), team->next[record.partition]++);
        team->received++;
    }
}

static bool each_holds(const struct team *team, int count)
{
    for (const struct player *player = team->players; player < team->players + 3; player++)
        if (player->consumer != NULL && __builtin_popcount(player->held) != count)
            return false;
    return true;
}

static void send_to_all(struct stage *stage, int32_t partitions, int64_t first, int64_t end)
{
    for (int32_t partition = 0; partition < partitions; partition++)
        send_numbers(stage, partition, first, end);
}

static void share_while_members_come_and_go(leat_assignor assignor, const char *name)
{
    struct team team = {.stage = stage_open(6, NULL)};
    struct stage *stage = team.stage;
    send_to_all(stage, 6, 0, 200);
    struct player *first = join(&team, 0, LEAT_SUBSCRIPTION(.assignor = assignor));
    UNTIL_TRUE(team.received >= 50)
    take_turns(&team);
    join(&team, 1, LEAT_SUBSCRIPTION(.assignor = assignor));
    UNTIL_TRUE(each_holds(&team, 3))
    take_turns(&team);
    bool is_eager = assignor != LEAT_ASSIGN_COOPERATIVE_STICKY;
    ck_assert_int_eq(__builtin_popcount(first->revoked), is_eager ? 6 : 3);
    join(&team, 2, LEAT_SUBSCRIPTION(.assignor = assignor));
    UNTIL_TRUE(each_holds(&team, 2))
    take_turns(&team);

    leat_group *group;
    OK(leat_describe_group(stage->client, stage->group, &group, &stage->err));
    ck_assert_str_eq(group->assignor, name);
    ck_assert(group->member_count == 3 && group->members[2]->assignment.count == 2);
    ck_assert_str_eq(group->members[0]->assignment.items[0].topic, stage->topic);
    leat_free(group);

    OK(leat_commit(first->consumer, &stage->err));
    quit(first);
    send_to_all(stage, 6, 200, 210);
    UNTIL_TRUE(each_holds(&team, 3) && team.received == (int64_t)6 * 210)
    take_turns(&team);
    stage_close(stage);
}

START_TEST(members_share_by_range_and_no_record_is_lost_or_repeated)
{
    share_while_members_come_and_go(LEAT_ASSIGN_RANGE, "range");
}
END_TEST

START_TEST(members_share_by_round_robin_and_no_record_is_lost_or_repeated)
{
    share_while_members_come_and_go(LEAT_ASSIGN_ROUND_ROBIN, "roundrobin");
}
END_TEST

START_TEST(cooperative_members_give_up_only_what_moves)
{
    share_while_members_come_and_go(LEAT_ASSIGN_COOPERATIVE_STICKY, "cooperative-sticky");
}
END_TEST

START_TEST(an_automatic_commit_leaves_out_the_record_in_hand)
{
    struct stage *stage = stage_open(1, NULL);
    send_numbers(stage, 0, 0, 10);
    leat_subscription *automatic =
        LEAT_SUBSCRIPTION(.group = stage->group, .commit_interval_ms = 10);
    leat_consumer *consumer = subscribe(stage, automatic);
    expect_numbers(stage, consumer, 0, 5);
    UNTIL_TRUE(committed_offset(stage, 0) == 4)
    continue;
    expect_numbers(stage, consumer, 5, 7);
    leat_consumer_close(consumer);
    ck_assert_int_eq(committed_offset(stage, 0), 6);

    consumer = subscribe(stage, automatic);
    expect_numbers(stage, consumer, 6, 8);
    OK(leat_commit(consumer, &stage->err));
    leat_consumer_close(consumer);
    ck_assert_int_eq(committed_offset(stage, 0), 8);
    stage_close(stage);
}
END_TEST

static void count_commit(void *context, const leat_error *error)
{
    *(atomic_int *)context += error == NULL;
}

START_TEST(manual_commits_store_what_they_are_given_in_the_order_made)
{
    struct stage *stage = stage_open(1, NULL);
    send_numbers(stage, 0, 0, 500);
    leat_consumer *consumer =
        subscribe(stage, LEAT_SUBSCRIPTION(.group = stage->group, .manual_commit = true));
    atomic_int done = 0;
    for (int64_t number = 0; number < 500; number++) {
        expect_numbers(stage, consumer, number, number + 1);
        OK(leat_commit_async(consumer, NULL, 0, count_commit, &done, &stage->err));
    }
    leat_offset place = {stage->topic, 0, .offset = 123, .metadata = "note"};
    OK(leat_commit_offsets(consumer, &place, 1, &stage->err));
    ck_assert_int_eq(position_of(stage, consumer, 0).committed, 123);
    place.partition = 1;
    FAILS(leat_commit_offsets(consumer, &place, 1, &stage->err), LEAT_BUSY, "not assigned");
    leat_consumer_close(consumer);

    leat_offsets *offsets;
    OK(leat_get_group_offsets(stage->client, stage->group, &offsets, &stage->err));
    ck_assert(offsets->count == 1 && offsets->items[0].offset == 123);
    ck_assert_str_eq(offsets->items[0].metadata, "note");
    leat_free(offsets);
    FAILS(leat_commit(subscribe(stage, NULL), &stage->err), LEAT_INVALID, "without a group");
    stage_close(stage);
    ck_assert_int_eq(done, 500);
}
END_TEST

static size_t member_count(struct stage *stage)
{
    leat_group *group;
    OK(leat_describe_group(stage->client, stage->group, &group, &stage->err));
    size_t count = group->member_count;
    leat_free(group);
    return count;
}

START_TEST(heartbeats_go_on_while_the_application_works)
{
    struct stage *stage = stage_open(1, NULL);
    send_numbers(stage, 0, 0, 2);
    leat_client *client = stage_connect(stage, NULL);
    leat_consumer *consumer;
    OK(leat_subscribe(client, stage->topic,
                      LEAT_SUBSCRIPTION(.group = stage->group, .heartbeat_interval_ms = 10,
                                        .manual_commit = true, .fetch_wait_ms = PATIENCE_MS),
                      &consumer, &stage->err));
    expect_numbers(stage, consumer, 0, 1);
    uint64_t requests = stats_of(client).requests;
    UNTIL_TRUE(stats_of(client).requests > requests + 30)
    ck_assert_uint_eq(member_count(stage), 1);
    OK(leat_commit(consumer, &stage->err));
    leat_close(client);
    ck_assert_uint_eq(member_count(stage), 0);
    stage_close(stage);
}
END_TEST

START_TEST(a_member_that_stops_receiving_loses_its_partitions_and_comes_back)
{
    struct team team = {.stage = stage_open(1, NULL)};
    struct stage *stage = team.stage;
    send_numbers(stage, 0, 0, 5);
    struct player *player =
        join(&team, 0, LEAT_SUBSCRIPTION(.max_poll_interval_ms = 1000, .manual_commit = true));
    expect_numbers(stage, player->consumer, 0, 1);
    UNTIL_TRUE(member_count(stage) == 0)
    continue;
    FAILS(leat_commit(player->consumer, &stage->err), LEAT_BUSY, "moved on without");
    expect_numbers(stage, player->consumer, 0, 1);
    ck_assert(player->lost == 1 && player->held == 1);
    stage_close(stage);
}
END_TEST

START_TEST(a_static_member_keeps_its_share_over_a_restart_and_fences_its_double)
{
    struct team team = {.stage = stage_open(2, NULL)};
    struct stage *stage = team.stage;
    struct player *steady = join(&team, 0, LEAT_SUBSCRIPTION(.assignor = LEAT_ASSIGN_RANGE));
    leat_subscription *named = LEAT_SUBSCRIPTION(.assignor = LEAT_ASSIGN_RANGE, .instance_id = "a");
    struct player *restarted = join(&team, 1, named);
    UNTIL_TRUE(each_holds(&team, 1))
    take_turns(&team);
    unsigned share = restarted->held;
    steady->revoked = 0;
    quit(restarted);
    join(&team, 1, named);
    UNTIL_TRUE(each_holds(&team, 1))
    take_turns(&team);
    ck_assert(restarted->held == share && steady->revoked == 0);

    leat_record record;
    named->on_rebalance = NULL;
    subscribe(stage, named);
    for (int i = 0; i < 2; i++)
        FAILS(leat_receive(restarted->consumer, PATIENCE_MS, &record, &stage->err), LEAT_FENCED,
              "FENCED_INSTANCE_ID");
    ck_assert_uint_eq(restarted->lost, share);
    stage_close(stage);
}
END_TEST

START_TEST(a_group_notices_added_partitions)
{
    struct team team = {.stage = stage_open(2, LEAT_OPTIONS(.metadata_max_age_ms = 50))};
    struct stage *other = stage_open(0, NULL);
    struct stage *stage = team.stage;
    join(&team, 0, LEAT_SUBSCRIPTION());
    join(&team, 1, LEAT_SUBSCRIPTION());
    UNTIL_TRUE(each_holds(&team, 1))
    take_turns(&team);
    memcpy(other->topic, stage->topic, sizeof other->topic);
    OK(leat_add_partitions(other->client, other->topic, 4, &stage->err));
    send_to_all(other, 4, 0, 3);
    UNTIL_TRUE(each_holds(&team, 2) && team.received == 12)
    take_turns(&team);
    stage_close(other);
    stage_close(stage);
}
END_TEST

START_TEST(a_member_with_no_assignor_in_common_is_told_so)
{
    struct stage *stage = stage_open(1, NULL);
    send_numbers(stage, 0, 0, 1);
    leat_subscription *subscription = LEAT_SUBSCRIPTION(.group = stage->group);
    expect_numbers(stage, subscribe(stage, subscription), 0, 1);
    subscription->assignor = LEAT_ASSIGN_ROUND_ROBIN;
    leat_record record;
    ck_assert_int_ne(
        leat_receive(subscribe(stage, subscription), PATIENCE_MS, &record, &stage->err), LEAT_OK);
    ck_assert_ptr_nonnull(strstr(stage->err.message, "INCONSISTENT_GROUP_PROTOCOL"));
    stage_close(stage);
}
END_TEST

TEST_SUITE(groups, members_share_by_range_and_no_record_is_lost_or_repeated,
           members_share_by_round_robin_and_no_record_is_lost_or_repeated,
           cooperative_members_give_up_only_what_moves,
           an_automatic_commit_leaves_out_the_record_in_hand,
           manual_commits_store_what_they_are_given_in_the_order_made,
           heartbeats_go_on_while_the_application_works,
           a_member_that_stops_receiving_loses_its_partitions_and_comes_back,
           a_static_member_keeps_its_share_over_a_restart_and_fences_its_double,
           a_group_notices_added_partitions, a_member_with_no_assignor_in_common_is_told_so);
