/* A rolling restart under a steady load, as benchmark B11 makes it. The limit is half a heartbeat,
 * so a message that is lost at a hand-over or a return, and waits for the next tick, breaks it. */
#include "tests/sim/cast.h"

#include <stdlib.h>

#define PARTITIONS 3
#define MAX_WAIT_MS 50

/* Sends a record every 2 ms, to each partition in turn, and times the wait for each answer. */
struct steady {
    struct action tick;
    struct sim_producer *producer;
    struct topic_history *topic;
    VECTOR(struct sent *) records;
    size_t answered;
};

static void send_steadily(struct action *tick)
{
    struct steady *steady = CONTAINER_OF(tick, struct steady, tick);
    struct world *world = steady->producer->seat.world;
    size_t index = steady->records.count % PARTITIONS;
    struct sent *sent = producer_send(steady->producer, &steady->topic->partitions[index], 10);
    EXPECT(world, sent != NULL);
    if (sent == NULL)
        return;
    *VECTOR_PUSH(&steady->records) = sent;
    while (steady->records.items[steady->answered]->state == SENT_ACKNOWLEDGED)
        steady->answered++;
    const struct sent *oldest = steady->records.items[steady->answered];
    if (world->schedule.now_us - oldest->sent_us > MAX_WAIT_MS * MS)
        history_fail(&world->history, "acknowledgements from %s-%d paused for over %d ms",
                     PARTITION_ARG(oldest->partition), MAX_WAIT_MS);
    schedule_after(&world->schedule, tick, 2 * MS);
}

static void restart_in_turn(struct world *world, struct topic_history *topic)
{
    EACH_NODE (node, world) {
        world_run_for(world, (int64_t)rng_below(world->rng, 100 * MS));
        node->next_downtime_us = (int64_t)rng_below(world->rng, 50 * MS);
        node_stop(node);
        world_await_health(world);
        world_run_for(world, (int64_t)rng_below(world->rng, 100 * MS));
        for (size_t i = 0; i < PARTITIONS; i++) {
            struct partition_history *partition = &topic->partitions[i];
            world_elect(world, partition, false);
            EXPECT(world, assignment_of(world, partition).leader ==
                              assignment_of(world, partition).replicas[0]);
        }
        EXPECT(world, node->runs == 2);
    }
    world_run_for(world, 100 * MS);
}

/* Disks are quick, so that the slowest syncs do not add up to the limit and only a timer can. */
START_TEST(a_rolling_restart_costs_a_twentieth_of_a_second)
{
    for (struct runs runs = runs_of("rolling", "3", 4); runs_next(&runs);) {
        struct world *world = runs.world;
        EACH_NODE (node, world) {
            node->loop_count = 2;
            node->usual_step_us = 10 + (int64_t)rng_below(world->rng, 40);
            node->usual_disk_us = 100;
        }
        struct steady steady = {
            .tick.run = send_steadily,
            .producer = world->producers,
            .topic = world_add_topic(world, (struct topic_rules){.partition_count = PARTITIONS})};
        world_await_health(world);
        for (size_t i = 0; i < PARTITIONS; i++)
            world_produce(world, &steady.topic->partitions[i], 1, 10);
        schedule_after(&world->schedule, &steady.tick, 0);
        restart_in_turn(world, steady.topic);
        schedule_cancel(&world->schedule, &steady.tick);
        free(steady.records.items);
        expect_full_recovery(world);
    }
}
END_TEST

TEST_SUITE(rolling, a_rolling_restart_costs_a_twentieth_of_a_second);
