/* Bugs planted in transactions, to show that each of their rules can fail. See taps_txn.c. */
#include "tests/sim/runs.h"

#define ATTEMPTS 10
#define TRADES 40

static void trade_and_audit(struct world *world, bool compacted)
{
    struct topic_history *topic = world_add_topic(
        world,
        (struct topic_rules){.partition_count = 2, .compacted = compacted, .segment_bytes = 1024});
    struct trader *trader = world->traders;
    trader->abort_odds = 2;
    trader->producer.habits.max_value_bytes = 200;
    trader_order(trader, TRADES);
    while (trader->trades_left > 0 && world_is_sound(world)) {
        world_run_for(world, 20 * MS); /* So that some audits fall within a trade. */
        world_audit_partition(world, topic->partitions);
    }
    WORLD_AWAIT(world, trader->trades_left == 0 && trader->producer.trade == NULL);
    trader_stop(trader, 0);
    world_run_for(world, compacted ? 2 * SECONDS : 0);
    world_audit(world);
    world_audit_trades(world);
}

static void trade_plainly(struct world *world)
{
    trade_and_audit(world, false);
}

static void trade_and_compact(struct world *world)
{
    trade_and_audit(world, true);
}

static void supersede(struct world *world)
{
    world_add_topic(world, (struct topic_rules){.partition_count = 1});
    struct trader *first = &world->traders[0], *second = &world->traders[1];
    second->account = first->account;
    trader_await_commit(first);
    trader_order(second, 1);
    WORLD_AWAIT(world, first->is_superseded);
    trader_await_commit(first);
}

/* The second copier starts from the offsets that the first has left. */
static void copy_in_turn(struct world *world)
{
    struct topic_history *topic =
        world_add_topic(world, (struct topic_rules){.partition_count = 1});
    for (struct trader *trader = world->traders; trader < world->traders + 2; trader++) {
        world_produce(world, topic->partitions, 5, 10);
        trader->copies = true;
        trader_start(trader);
        world_await_copies(world);
        trader_stop(trader, 2000);
    }
    world_audit_trades(world);
}

static void check_that_it_is_caught(void (*story)(struct world *), enum planted_bug bug,
                                    const char *size, const char *rule)
{
    for (struct runs runs = runs_of("txn_planted", size, ATTEMPTS); runs_next(&runs);) {
        runs.world->planted = bug;
        runs.world->insides.unchecked = rule[0] == 'H';
        story(runs.world);
        leat_error violation = runs_end_unjudged(&runs);
        /* Two producers in one epoch can also take each other's batches for retries. */
        bool collided = bug == SUCCESSOR_SHARES_EPOCH && strncmp(violation.message, "H2:", 3) == 0;
        if (violation.status == LEAT_OK || collided)
            continue;
        ck_assert_msg(strncmp(violation.message, rule, strlen(rule)) == 0, "%s", violation.message);
        return;
    }
    ck_abort_msg("the planted bug was not caught");
}

START_TEST(without_a_bug_the_same_stories_break_no_rule)
{
    void (*const stories[])(struct world *) = {trade_plainly, trade_and_compact, supersede,
                                               copy_in_turn};
    for (struct runs runs = runs_of("txn_planted", "13", COUNT_OF(stories)); runs_next(&runs);)
        stories[runs.turn](runs.world);
}
END_TEST

START_TEST(a_read_past_the_last_stable_offset_is_caught)
{
    check_that_it_is_caught(trade_plainly, READS_PAST_LAST_STABLE, "1", "H9:");
}
END_TEST

START_TEST(a_fetch_that_lists_no_aborts_is_caught)
{
    check_that_it_is_caught(trade_plainly, ABORTS_NOT_LISTED, "1", "H9:");
}
END_TEST

START_TEST(a_commit_that_one_partition_aborts_is_caught)
{
    check_that_it_is_caught(trade_plainly, ONE_PARTITION_ABORTS, "1", "H8:");
}
END_TEST

START_TEST(a_commit_that_drops_its_offsets_is_caught)
{
    check_that_it_is_caught(trade_plainly, OFFSETS_ABORT, "1", "H10:");
}
END_TEST

START_TEST(a_transaction_that_never_ends_is_caught)
{
    check_that_it_is_caught(trade_plainly, LOST_MARKERS, "1", "H11:");
}
END_TEST

START_TEST(an_aborted_record_that_replaces_a_committed_one_is_caught)
{
    check_that_it_is_caught(trade_and_compact, COMPACTION_KEEPS_ABORTED, "1", "H1:");
}
END_TEST

START_TEST(a_follower_with_another_last_stable_offset_is_caught)
{
    check_that_it_is_caught(trade_plainly, FOLLOWERS_IGNORE_OPEN_TRANSACTIONS, "3", "I8:");
}
END_TEST

START_TEST(a_follower_that_forgets_its_aborts_is_caught)
{
    check_that_it_is_caught(trade_plainly, ABORTS_NOT_LISTED_BY_FOLLOWERS, "3", "I9:");
}
END_TEST

START_TEST(a_sound_batch_that_is_refused_for_its_sequence_is_caught)
{
    check_that_it_is_caught(trade_plainly, SEQUENCES_SKIP, "1", "H12:");
}
END_TEST

START_TEST(a_successor_that_fences_nobody_is_caught)
{
    check_that_it_is_caught(supersede, SUCCESSOR_SHARES_EPOCH, "1", "H13:");
}
END_TEST

START_TEST(a_record_that_is_copied_twice_is_caught)
{
    check_that_it_is_caught(copy_in_turn, OFFSETS_ABORT, "1", "H14:");
}
END_TEST

TEST_SUITE(txn_planted, without_a_bug_the_same_stories_break_no_rule,
           a_read_past_the_last_stable_offset_is_caught, a_fetch_that_lists_no_aborts_is_caught,
           a_commit_that_one_partition_aborts_is_caught, a_commit_that_drops_its_offsets_is_caught,
           a_transaction_that_never_ends_is_caught,
           an_aborted_record_that_replaces_a_committed_one_is_caught,
           a_follower_with_another_last_stable_offset_is_caught,
           a_follower_that_forgets_its_aborts_is_caught,
           a_sound_batch_that_is_refused_for_its_sequence_is_caught,
           a_successor_that_fences_nobody_is_caught, a_record_that_is_copied_twice_is_caught);
