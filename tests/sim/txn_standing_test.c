/* Stories about the standing enrolment that a transaction leaves under KIP-890. */
#include "tests/sim/deals.h"

#include "broker/txn/coordinator.h"

#define ANY_SIZE (1 << 20)

static struct txn_entry *entry_of(const struct dealer *dealer)
{
    return table_get(&dealer_bucket(dealer)->entries, leat_str(dealer->id));
}

static struct dealer *given_a_commit(struct deals *deals, int32_t timeout_ms)
{
    struct dealer *dealer = deals->dealers;
    dealer->timeout_ms = timeout_ms;
    dealer_must(dealer, INIT);
    dealer_begin_everywhere(dealer);
    dealer_must(dealer, COMMIT);
    return dealer;
}

static void expect_open_and_not_stored(const struct dealer *dealer)
{
    const struct txn_entry *entry = entry_of(dealer);
    EXPECT(dealer->deals->world,
           entry->state.stage == TXN_ONGOING && entry->unsaved && !entry->writing);
}

static int64_t coordinator_writes(const struct dealer *dealer)
{
    return partition_view(bucket_partition(dealer_bucket(dealer))).high_watermark;
}

START_TEST(a_run_of_like_transactions_takes_one_write_of_the_coordinator_each)
{
    for (struct runs runs = runs_of("txn_standing", "13", 1); runs_next(&runs);) {
        struct deals *deals = deals_open(runs.world, (struct topic_rules){.partition_count = 2});
        struct dealer *dealer = given_a_commit(deals, LONG_TIMEOUT_MS);
        int64_t before = coordinator_writes(dealer);
        for (int i = 0; i < 10; i++) {
            world_run_for(runs.world, 100 * MS);
            dealer_begin_everywhere(dealer);
            dealer_must(dealer, i % 3 == 0 ? ABORT : COMMIT);
        }
        EXPECT(runs.world, coordinator_writes(dealer) == before + 10);
        deals_close(deals);
    }
}
END_TEST

START_TEST(t1_a_successor_finds_a_transaction_that_was_never_stored)
{
    for (struct runs runs = runs_of("txn_standing", "13", 6); runs_next(&runs);) {
        struct world *world = runs.world;
        struct deals *deals = deals_open(world, (struct topic_rules){.partition_count = 2});
        struct dealer *dealer = given_a_commit(deals, 20000);
        dealer_begin(dealer);
        if (runs.turn % 2 == 0)
            dealer_write(dealer, 1);
        else
            dealer_send_offsets(dealer);
        expect_open_and_not_stored(dealer);
        world_end_all(world, END_BY_POWER_CUT);
        if (runs.turn / 2 == 0) {
            dealer_write(dealer, 0);
            dealer_must(dealer, COMMIT);
        } else if (runs.turn / 2 == 1) {
            dealer_must(dealer, ABORT);
        }
        /* The last is left to time out. The model knows each outcome that is allowed. */
        deals_close(deals);
    }
}
END_TEST

START_TEST(a_standing_enrolment_that_is_not_used_never_times_out)
{
    for (struct runs runs = runs_of("txn_standing", "13", 1); runs_next(&runs);) {
        struct world *world = runs.world;
        struct deals *deals = deals_open(world, (struct topic_rules){.partition_count = 2});
        struct dealer *dealer = given_a_commit(deals, 3000);
        world_end_all(world, END_BY_KILL);
        world_run_for(world, 10 * SECONDS);
        dealer_begin_everywhere(dealer);
        dealer_must(dealer, COMMIT);
        deals_close(deals);
    }
}
END_TEST

START_TEST(t4_an_unstored_transaction_times_out_while_another_partition_has_no_leader)
{
    size_t tried = 0;
    struct runs runs = runs_of("txn_standing", "3", 8);
    while (runs_next(&runs)) {
        struct world *world = runs.world;
        struct deals *deals =
            deals_open(world, (struct topic_rules){.partition_count = 3, .replicas = 1});
        struct dealer *dealer = given_a_commit(deals, 3000);
        struct sim_node *coordinator = dealer_coordinator(dealer);
        int32_t elsewhere = deals_leader(deals, 0) == coordinator;
        dealer_begin(dealer);
        dealer_write(dealer, elsewhere);
        expect_open_and_not_stored(dealer);
        tried += deals_leader(deals, elsewhere) != coordinator;
        node_take_down(coordinator, END_BY_KILL);
        world_run_for(world, 8 * SECONDS);
        reader_send_fetch(&deals->reader, elsewhere, ANY_SIZE);
        EXPECT(world, reader_take_reply(&deals->reader));
        EXPECT(world,
               deals->reader.last_stable[elsewhere] == deals->reader.high_watermark[elsewhere]);
        deals_close(deals);
    }
    EXPECT_OVER_ALL(runs, tried > 0);
}
END_TEST

TEST_SUITE(txn_standing, a_run_of_like_transactions_takes_one_write_of_the_coordinator_each,
           t1_a_successor_finds_a_transaction_that_was_never_stored,
           a_standing_enrolment_that_is_not_used_never_times_out,
           t4_an_unstored_transaction_times_out_while_another_partition_has_no_leader);
