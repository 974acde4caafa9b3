/* Stories about transactions. Even turns use KIP-890's flow, and odd ones the classic flow. */
#include "tests/sim/deals.h"

#include "broker/txn/coordinator.h"

#define ANY_SIZE (1 << 20)

static struct deals *given_dealers(struct runs *runs)
{
    struct deals *deals =
        deals_open(runs->world, (struct topic_rules){.partition_count = 2, .segment_bytes = 1024});
    for (size_t i = 0; i < MAX_DEALERS; i++) {
        deals->dealers[i].classic = runs->turn % 2 == 1;
        dealer_must(&deals->dealers[i], INIT);
    }
    return deals;
}

static void set_timeout(struct dealer *dealer, int32_t timeout_ms)
{
    dealer->timeout_ms = timeout_ms;
    dealer_must(dealer, INIT);
}

static bool is_held_back(struct deal_reader *reader)
{
    reader_catch_up(reader, ANY_SIZE);
    return reader->last_stable[0] < reader->high_watermark[0];
}

START_TEST(t1_an_open_transaction_outlives_a_failover_and_a_power_cut_until_its_timeout)
{
    for (struct runs runs = runs_of("txn", "13", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct deals *deals = given_dealers(&runs);
        struct dealer *patient = &deals->dealers[0], *idle = &deals->dealers[1];
        set_timeout(idle, 20000);
        int64_t since_us = world->schedule.now_us;
        dealer_begin_everywhere(patient);
        dealer_begin_everywhere(idle);
        struct sim_node *coordinator = dealer_coordinator(idle);
        node_take_down(coordinator, END_BY_KILL);
        world_run_for(world, 3 * SECONDS);
        node_await(coordinator);
        world_end_all(world, END_BY_POWER_CUT);
        dealer_write(patient, 0);
        EXPECT(world, is_held_back(&deals->reader) && deals->reader.records == 0);
        dealer_must(patient, COMMIT);

        dealer_must(idle, FETCH_OFFSET);
        int64_t age_us = world->schedule.now_us - since_us;
        EXPECT(world, age_us >= 19900 * MS && age_us < 21 * SECONDS);
        EXPECT(world, idle->deal->outcome == ABORTED);
        deals_close(deals);
    }
}
END_TEST

START_TEST(t2_a_reader_gets_the_committed_records_and_no_others_at_any_fetch_size)
{
    for (struct runs runs = runs_of("txn", "13", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct deals *deals = given_dealers(&runs);
        struct deal_reader *reader = &deals->reader;
        struct dealer *slow = &deals->dealers[2];
        dealer_begin_everywhere(slow);
        for (size_t i = 0; i < 2; i++)
            dealer_begin_everywhere(&deals->dealers[i]);
        for (int i = 0; i < 16; i++) {
            struct dealer *dealer = &deals->dealers[rng_below(world->rng, 2)];
            dealer_must(dealer, i % 3 == 0 ? ABORT : COMMIT);
            dealer_begin_everywhere(dealer);
            dealer_write(slow, 0);
        }
        EXPECT(world, is_held_back(reader) && reader->next[0] == 0);
        for (size_t i = 0; i < MAX_DEALERS; i++)
            dealer_must(&deals->dealers[i], ABORT);
        for (int32_t max_bytes = 1; max_bytes < 20000; max_bytes = 3 * max_bytes + 70) {
            if (max_bytes == 289)
                world_end_all(world, END_BY_POWER_CUT);
            reader_rewind(reader);
            reader_finish(reader, max_bytes);
            EXPECT(world, reader->records == 20 && reader->dropped_records == 34);
        }
        deals_close(deals);
    }
}
END_TEST

/* The same producer at this moment, whose requests will arrive late. */
static struct dealer echo_of(const struct dealer *dealer)
{
    struct dealer echo = *dealer;
    echo.line = (struct line){0};
    return echo;
}

START_TEST(t3_a_delayed_request_does_not_land_in_the_next_transaction)
{
    for (struct runs runs = runs_of("txn", "13", 1); runs_next(&runs);) {
        struct world *world = runs.world;
        struct deals *deals = given_dealers(&runs);
        struct dealer *dealer = deals->dealers;
        for (enum move end = COMMIT; end <= ABORT; end++) {
            dealer_begin(dealer);
            dealer_write(dealer, 0);
            struct dealer echo = echo_of(dealer);
            dealer_must(dealer, end);
            /* Until the marker is there, a batch still joins its own transaction. */
            reader_finish(&deals->reader, ANY_SIZE);
            for (int next_has_begun = 0; next_has_begun < 2; next_has_begun++) {
                if (next_has_begun)
                    dealer_begin_everywhere(dealer);
                EXPECT(world, dealer_do(&echo, WRITE, 0) == KAFKA_INVALID_PRODUCER_EPOCH);
                EXPECT(world, dealer_do(&echo, WRITE, 1) == KAFKA_INVALID_PRODUCER_EPOCH);
                EXPECT(world, dealer_do(&echo, SEND_OFFSETS, 0) == KAFKA_INVALID_PRODUCER_EPOCH);
            }
            echo.init_is_astray = true; /* Its answer says nothing of the old deal. */
            EXPECT(world, dealer_do(&echo, end, 0) == KAFKA_PRODUCER_FENCED);
            EXPECT(world, is_held_back(&deals->reader));
            dealer_must(dealer, end == COMMIT ? ABORT : COMMIT);
            line_close(&echo.line);
        }
        deals_close(deals);
    }
}
END_TEST

START_TEST(t3_a_marker_from_an_earlier_coordinator_ends_nothing)
{
    for (struct runs runs = runs_of("txn", "13", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct deals *deals = given_dealers(&runs);
        struct dealer *dealer = deals->dealers;
        dealer_begin_everywhere(dealer);
        int32_t old_epoch = dealer_bucket(dealer)->leader_epoch;
        world_end_all(world, END_BY_KILL);
        dealer_must(dealer, ABORT);
        dealer_begin_everywhere(dealer);
        world_await_health(world);
        dealer_send_marker(dealer, old_epoch);
        const struct write_txn_markers_response *response = line_reply(&dealer->line);
        EXPECT(world,
               response != NULL && response->markers.items->topics.items->partitions.items->error ==
                                       KAFKA_TRANSACTION_COORDINATOR_FENCED);
        EXPECT(world, is_held_back(&deals->reader));
        dealer_must(dealer, COMMIT);
        deals_close(deals);
    }
}
END_TEST

START_TEST(t4_a_write_outside_a_live_transaction_is_refused)
{
    for (struct runs runs = runs_of("txn", "13", 1); runs_next(&runs);) {
        struct world *world = runs.world;
        struct deals *deals = given_dealers(&runs);
        struct dealer *dealer = deals->dealers;
        dealer->classic = true;
        set_timeout(dealer, 2000);
        dealer_begin(dealer);
        EXPECT(world, dealer_do(dealer, WRITE, 0) == KAFKA_TRANSACTION_ABORTABLE);
        dealer_write(dealer, 0);
        EXPECT(world, dealer_do(dealer, WRITE, 1) == KAFKA_TRANSACTION_ABORTABLE);
        EXPECT(world, dealer_do(dealer, SEND_OFFSETS, 0) == KAFKA_TRANSACTION_ABORTABLE);
        dealer_must(dealer, COMMIT);
        reader_finish(&deals->reader, ANY_SIZE);
        EXPECT(world, dealer_do(dealer, WRITE, 0) == KAFKA_TRANSACTION_ABORTABLE);

        dealer_begin(dealer);
        dealer_write(dealer, 0);
        EXPECT(world, is_held_back(&deals->reader));
        world_run_for(world, 2500 * MS);
        for (int32_t i = 0; i < 4; i++) {
            dealer->classic = i < 2;
            EXPECT(world, dealer_do(dealer, WRITE, i % 2) == KAFKA_INVALID_PRODUCER_EPOCH);
        }
        EXPECT(world, !is_held_back(&deals->reader) && deals->reader.high_watermark[1] == 0);
        deals_close(deals);
    }
}
END_TEST

/* Saves the thirty thousand transactions that would take it there. */
static void skip_to_epoch(struct dealer *dealer, int16_t epoch)
{
    struct txn_entry *entry = table_get(&dealer_bucket(dealer)->entries, leat_str(dealer->id));
    ck_assert_ptr_nonnull(entry);
    entry->state.epoch = dealer->epoch = epoch;
}

START_TEST(t5_back_to_back_transactions_keep_their_outcomes_past_the_last_epoch)
{
    for (struct runs runs = runs_of("txn", "13", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct deals *deals = given_dealers(&runs);
        struct dealer *dealer = deals->dealers;
        int64_t first_id = dealer->producer_id;
        skip_to_epoch(dealer, INT16_MAX - 10);
        int count = world->node_count == 1 ? 2000 : 100;
        for (int i = 0; i < count && world_is_sound(world); i++) {
            dealer_begin_everywhere(dealer);
            bool is_last = dealer->epoch == INT16_MAX - 1;
            struct dealer echo = echo_of(dealer);
            enum move end = rng_below(world->rng, 2) == 0 ? COMMIT : ABORT;
            dealer_must(dealer, end);
            if (is_last) {
                world_end_all(world, END_BY_POWER_CUT);
                dealer_must(&echo, end);
                EXPECT(world,
                       echo.producer_id == dealer->producer_id && echo.epoch == dealer->epoch);
                line_close(&echo.line);
            }
            if (dealer->classic && i % 5 == 4)
                dealer_must(dealer, INIT);
            if (i % 7 == 0)
                dealer_must(dealer, FETCH_OFFSET);
        }
        EXPECT(world, dealer->producer_id != first_id);
        deals_close(deals);
    }
}
END_TEST

START_TEST(t6_a_commit_that_is_reported_as_failed_leaves_nothing)
{
    for (struct runs runs = runs_of("txn", "13", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct deals *deals = given_dealers(&runs);
        struct dealer *replaced = &deals->dealers[0], *late = &deals->dealers[1];
        set_timeout(late, 2000);
        dealer_begin_everywhere(replaced);
        dealer_begin_everywhere(late);
        struct dealer successor = echo_of(replaced);
        dealer_must(&successor, INIT);
        line_close(&successor.line);
        world_run_for(world, 2500 * MS);
        EXPECT(world, dealer_do(replaced, COMMIT, 0) == KAFKA_PRODUCER_FENCED);
        EXPECT(world, dealer_do(late, COMMIT, 0) ==
                          (late->classic ? KAFKA_PRODUCER_FENCED : KAFKA_INVALID_TXN_STATE));
        reader_finish(&deals->reader, ANY_SIZE);
        EXPECT(world, deals->reader.records == 0 && deals->reader.dropped_records == 4);
        deals_close(deals);
    }
}
END_TEST

/* The decision reaches the followers, and their answers do not come back. */
START_TEST(t6_a_commit_of_unknown_outcome_gets_an_error_that_invites_a_retry)
{
    for (struct runs runs = runs_of("txn", "3", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct deals *deals = given_dealers(&runs);
        struct dealer *dealer = deals->dealers;
        dealer_begin_everywhere(dealer);
        world_cut_one_way(world, ALL_NODES, dealer_coordinator(dealer)->host.bit);
        dealer_send(dealer, COMMIT, 0);
        probe_reply(dealer->line.busy, 30 * SECONDS);
        int error = dealer_reply(dealer);
        EXPECT(world, error != NO_REPLY && error_may_pass(error));
        dealer_must(dealer, COMMIT);
        deals_close(deals);
    }
}
END_TEST

static bool has_successor(const struct dealer *dealer, const struct sim_node *old)
{
    EACH_NODE (node, old->world)
        if (node != old &&
            tenure_bucket(&node->broker->transactions->tenure, leat_str(dealer->id))->state !=
                BUCKET_FOREIGN)
            return true;
    return false;
}

/* By what the old one remembers, a second commit is a repeat of the first, or comes too early. */
START_TEST(t6_a_coordinator_that_has_been_replaced_gives_no_outcome_from_memory)
{
    size_t overlaps = 0;
    struct runs runs = runs_of("txn", "3", 4);
    while (runs_next(&runs)) {
        struct world *world = runs.world;
        struct deals *deals = given_dealers(&runs);
        struct dealer *dealer = deals->dealers;
        if (dealer_coordinator(dealer) == world_controller(world))
            dealer++;
        dealer_begin_everywhere(dealer);
        dealer_must(dealer, COMMIT);
        world_run_for(world, 500 * MS);
        struct sim_node *old = dealer_coordinator(dealer);
        world_isolate(old);
        WORLD_POLL(world, has_successor(dealer, old));
        overlaps += node_has_lease(old);
        struct end_txn_request commit = {leat_str(dealer->id), dealer->producer_id, dealer->epoch,
                                         true};
        line_send(&dealer->line, old, API_END_TXN, dealer->classic ? 4 : 5, &commit);
        const struct end_txn_response *response = line_reply(&dealer->line);
        EXPECT(world, response != NULL && error_may_pass(response->error));
        deals_close(deals);
    }
    EXPECT_OVER_ALL(runs, overlaps > 0);
}
END_TEST

TEST_SUITE(txn, t1_an_open_transaction_outlives_a_failover_and_a_power_cut_until_its_timeout,
           t2_a_reader_gets_the_committed_records_and_no_others_at_any_fetch_size,
           t3_a_delayed_request_does_not_land_in_the_next_transaction,
           t3_a_marker_from_an_earlier_coordinator_ends_nothing,
           t4_a_write_outside_a_live_transaction_is_refused,
           t5_back_to_back_transactions_keep_their_outcomes_past_the_last_epoch,
           t6_a_commit_that_is_reported_as_failed_leaves_nothing,
           t6_a_commit_of_unknown_outcome_gets_an_error_that_invites_a_retry,
           t6_a_coordinator_that_has_been_replaced_gives_no_outcome_from_memory);
