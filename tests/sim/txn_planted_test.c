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
    for (size_t left = TRADES; left > 0; left -= 10) {
        WORLD_AWAIT(world, trader->trades_left < left && trader->producer.trade != NULL);
        world_audit_partition(world, topic->partitions);
    }
    WORLD_AWAIT(world, trader->trades_left == 0 && trader->producer.trade == NULL);
    trader_stop(trader, 0);
    world_run_for(world, compacted ? 2 * SECONDS : 0);
    world_audit(world);
    world_audit_trades(world);
}

static void check_that_it_is_caught(enum planted_bug bug, const char *size, const char *rule)
{
    for (struct runs runs = runs_of("txn_planted", size, ATTEMPTS); runs_next(&runs);) {
        runs.world->planted = bug;
        runs.world->insides.unchecked = rule[0] == 'H';
        trade_and_audit(runs.world, bug == COMPACTION_KEEPS_ABORTED);
        leat_error violation = runs_end_unjudged(&runs);
        if (violation.status == LEAT_OK)
            continue;
        ck_assert_msg(strncmp(violation.message, rule, strlen(rule)) == 0, "%s", violation.message);
        return;
    }
    ck_abort_msg("the planted bug was not caught");
}

START_TEST(without_a_bug_the_same_story_breaks_no_rule)
{
    for (struct runs runs = runs_of("txn_planted", "13", 2); runs_next(&runs);)
        trade_and_audit(runs.world, runs.turn == 1);
}
END_TEST

START_TEST(a_read_past_the_last_stable_offset_is_caught)
{
    check_that_it_is_caught(READS_PAST_LAST_STABLE, "1", "H9:");
}
END_TEST

START_TEST(a_fetch_that_lists_no_aborts_is_caught)
{
    check_that_it_is_caught(ABORTS_NOT_LISTED, "1", "H9:");
}
END_TEST

START_TEST(a_commit_that_one_partition_aborts_is_caught)
{
    check_that_it_is_caught(ONE_PARTITION_ABORTS, "1", "H8:");
}
END_TEST

START_TEST(a_commit_that_drops_its_offsets_is_caught)
{
    check_that_it_is_caught(OFFSETS_ABORT, "1", "H10:");
}
END_TEST

START_TEST(a_transaction_that_never_ends_is_caught)
{
    check_that_it_is_caught(LOST_MARKERS, "1", "H11:");
}
END_TEST

START_TEST(an_aborted_record_that_replaces_a_committed_one_is_caught)
{
    check_that_it_is_caught(COMPACTION_KEEPS_ABORTED, "1", "H1:");
}
END_TEST

START_TEST(a_follower_with_another_last_stable_offset_is_caught)
{
    check_that_it_is_caught(FOLLOWERS_IGNORE_OPEN_TRANSACTIONS, "3", "I8:");
}
END_TEST

START_TEST(a_follower_that_forgets_its_aborts_is_caught)
{
    check_that_it_is_caught(ABORTS_NOT_LISTED_BY_FOLLOWERS, "3", "I9:");
}
END_TEST

TEST_SUITE(txn_planted, without_a_bug_the_same_story_breaks_no_rule,
           a_read_past_the_last_stable_offset_is_caught, a_fetch_that_lists_no_aborts_is_caught,
           a_commit_that_one_partition_aborts_is_caught, a_commit_that_drops_its_offsets_is_caught,
           a_transaction_that_never_ends_is_caught,
           an_aborted_record_that_replaces_a_committed_one_is_caught,
           a_follower_with_another_last_stable_offset_is_caught,
           a_follower_that_forgets_its_aborts_is_caught);
