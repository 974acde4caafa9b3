/* Stories about what must not grow or wait without end. */
#include "tests/sim/deals.h"

#include "broker/txn/coordinator.h"

#include <stdio.h>

static size_t ids_held(struct world *world)
{
    const struct tenure *tenure = &world->nodes->broker->transactions->tenure;
    size_t count = 0;
    for (int32_t i = 0; i < tenure->bucket_count; i++)
        count += tenure->buckets[i].entries.count;
    return count;
}

static int take_id(struct dealer *dealer, int number)
{
    snprintf(dealer->id, sizeof dealer->id, "id-%03d", number);
    dealer->producer_id = -1;
    dealer->epoch = -1;
    return dealer_do(dealer, INIT, 0);
}

START_TEST(ids_are_refused_beyond_their_memory_and_taken_again_once_others_have_expired)
{
    enum {
        ROOM = 250 /* More than one turn of the expiry takes. */
    };
    for (struct runs runs = runs_of("txn_limits", "1", 1); runs_next(&runs);) {
        struct world *world = runs.world;
        world_set_number(world, "transactional.ids.max.bytes",
                         ROOM * (int64_t)txn_entry_bytes(leat_str("id-000")));
        world_set(world, "transactional.id.expiration.ms", "1000");
        world_set(world, "transaction.remove.expired.transaction.cleanup.interval.ms", "60000");
        struct deals *deals = deals_open(world, (struct topic_rules){.partition_count = 1});
        for (int number = 0; number < ROOM; number++)
            EXPECT(world, take_id(deals->dealers, number) == KAFKA_NONE);
        EXPECT(world, take_id(deals->dealers, ROOM) == KAFKA_POLICY_VIOLATION);
        EXPECT(world, take_id(deals->dealers, 0) == KAFKA_NONE);
        WORLD_POLL(world, ids_held(world) < ROOM);
        world_run_for(world, 5 * SECONDS);
        EXPECT(world, ids_held(world) == 0);
        EXPECT(world, take_id(deals->dealers, ROOM) == KAFKA_NONE);
        deals_close(deals);
    }
}
END_TEST

START_TEST(libleat_aborts_while_the_coordinator_of_its_offsets_is_away)
{
    for (struct runs runs = runs_of("txn_limits", "3", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        world_set(world, "offsets.topic.replication.factor", "1");
        struct deals *deals = deals_open(world, (struct topic_rules){.partition_count = 1});
        struct dealer *dealer = deals->dealers;
        struct sim_node *away = dealer_group_coordinator(dealer);
        struct seat *seat = &world->producers[0].seat;
        seat_close(seat, 0);
        seat_open_waiting(seat, (leat_options){.transactional_id = "writer",
                                               .classic_transactions = runs.turn == 1});
        leat_client *client = seat->client;
        leat_consumer *consumer = NULL;
        ck_assert_int_eq(
            leat_subscribe(client, NULL,
                           LEAT_SUBSCRIPTION(.group = dealer->id, .manual_commit = true), &consumer,
                           NULL),
            LEAT_OK);
        node_take_down(away, END_BY_KILL);

        leat_offset offset = {.topic = deals->topic->name, .offset = 1};
        EXPECT(world, leat_begin_transaction(client, 30000, NULL) == LEAT_OK);
        EXPECT(world, leat_send_offsets(client, consumer, &offset, 1, NULL) == LEAT_OK);
        world_run_for(world, 5 * SECONDS);
        /* The classic flow's marker has to wait for the node, but the outcome does not. */
        EXPECT(world, leat_abort_transaction(client, 10000, NULL) == LEAT_OK);
        world_await_health(world);
        EXPECT(world, leat_begin_transaction(client, 30000, NULL) == LEAT_OK);
        seat_close(seat, 0);
        dealer_must(dealer, FETCH_OFFSET);
        EXPECT(world, dealer->stable_offset == -1);
        deals_close(deals);
    }
}
END_TEST

TEST_SUITE(txn_limits, ids_are_refused_beyond_their_memory_and_taken_again_once_others_have_expired,
           libleat_aborts_while_the_coordinator_of_its_offsets_is_away);
