/* Disks that hang while their nodes go on talking, and the metadata has no reason to change. */
#include "tests/sim/cast.h"

START_TEST(a_leader_whose_disk_hangs_is_replaced_and_leads_again_when_it_recovers)
{
    for (struct runs runs = runs_of("stall", "35", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct topic_rules rules = {0};
        bool controls = runs.turn % 2 == 1;
        struct cast cast = controls ? given_a_partition_led_by_the_controller(world, rules)
                                    : given_a_partition(world, rules);
        world_produce(world, cast.partition, 2, 100);
        world_run_for(world, 2 * SECONDS);
        node_stall_disk(cast.a, true);
        int64_t stalled_us = world->schedule.now_us;
        world_produce(world, cast.partition, 1, 100);
        EXPECT(world, world->schedule.now_us - stalled_us < (controls ? 12 : 8) * SECONDS);
        EXPECT(world, node_has_logged(cast.a, "hangs: it has finished no sync"));
        world_run_for(world, 5 * SECONDS);
        EXPECT(world, !is_in_sync(&cast, cast.a) && !node_has_lease(cast.a));

        expect_full_recovery(world);
        EXPECT(world, world_elect(world, cast.partition, false) == KAFKA_NONE);
        await_leader(&cast, cast.a);
        world_produce(world, cast.partition, 1, 100);
        EXPECT(world, cast.a->runs == 1);
    }
}
END_TEST

static uint64_t elections(const struct world *world)
{
    struct tally tally = world_tally(world);
    return tally.raft_candidacies + tally.raft_step_downs + tally.leaders_from_in_sync +
           tally.partitions_offline;
}

START_TEST(a_disk_that_stalls_for_every_node_elects_nobody)
{
    for (struct runs runs = runs_of("stall", "35", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        /* A node finds that its disk has stalled only if it has something to write. */
        struct topic_rules rules = {.replicas = (int32_t)world->node_count};
        struct cast cast = runs.turn % 2 == 0
                               ? given_a_partition(world, rules)
                               : given_a_partition_led_by_the_controller(world, rules);
        world_run_for(world, 12 * SECONDS); /* The metadata log falls asleep. */
        start_load(world, 50);
        world_produce(world, cast.partition, 2, 100);
        uint64_t before = elections(world);
        /* The leader's last sync gets through, so its followers seem to lag. */
        EACH_NODE (node, world)
            node_stall_disk(node, node != cast.a);
        world_run_for(world, 50 * MS);
        node_stall_disk(cast.a, true);
        world_run_for(world, 15 * SECONDS);
        EXPECT(world, node_has_logged(cast.b, "hangs") && node_has_lease(cast.a));
        EACH_NODE (node, world) {
            node_stall_disk(node, false);
            world_run_for(world, 300 * MS);
        }
        world_run_for(world, 4 * SECONDS);
        expect_full_recovery(world);
        EXPECT(world, elections(world) == before && leads(&cast, cast.a));
    }
}
END_TEST

TEST_SUITE(stall, a_leader_whose_disk_hangs_is_replaced_and_leads_again_when_it_recovers,
           a_disk_that_stalls_for_every_node_elects_nobody);
