/* Who is in sync, and who may lead: R3, R4, R5, R9 and R12 of docs/testing.md. */
#include "broker/quorum/quorum.h"
#include "broker/replica/freight.h"
#include "broker/replica/replication.h"
#include "tests/sim/cast.h"

static bool is_among(const struct cast *cast, const struct sim_node *node, replica_set set)
{
    struct assignment assignment = assignment_of(cast->world, cast->partition);
    return assignment_bit_of(&assignment, node->id) & set;
}

static bool is_doubted(const struct cast *cast, const struct sim_node *node)
{
    return is_among(cast, node, assignment_of(cast->world, cast->partition).doubted);
}

/* Of five nodes it loses its disk. Three could not spare its vote, so there it loses its tail. */
START_TEST(r3_the_last_replica_standing_does_not_lead_once_it_has_lost_records)
{
    for (struct runs runs = runs_of("in_sync", "35", 3); runs_next(&runs);) {
        struct world *world = runs.world;
        bool wiped = world->node_count == 5;
        struct cast cast = given_a_partition(
            world, (struct topic_rules){.replicas = 2, .min_in_sync = 2, .unsynced = !wiped});
        world_produce(world, cast.partition, 5, 2000);
        node_take_down(cast.b, END_CLEANLY);
        WORLD_AWAIT(world, replica_on(&cast, cast.a)->assignment.in_sync == replica_bit(0));
        EXPECT(world, is_among(&cast, cast.b, assignment_of(world, cast.partition).eligible));
        write_to_leader_alone(&cast, cast.a, 2);
        world_run_for(world, 200 * MS);
        EXPECT(world, committed_end(&cast) == 5);

        node_end(cast.a, END_BY_POWER_CUT);
        if (wiped)
            node_wipe(cast.a);
        node_await(cast.a);
        world_run_for(world, 3 * SECONDS);
        EXPECT(world, leader_of(world, cast.partition) == NULL && is_doubted(&cast, cast.a));
        node_bring_up(cast.b);
        await_leader(&cast, cast.b);
        expect_full_recovery(world);
        EXPECT(world, world->tally.promises_suspended == 0);
    }
}
END_TEST

START_TEST(r4_a_replica_that_may_have_lost_records_is_out_of_sync_until_it_has_caught_up)
{
    for (struct runs runs = runs_of("in_sync", "45", 3); runs_next(&runs);) {
        struct world *world = runs.world;
        world_set(world, "broker.session.timeout.ms", "5000");
        struct cast cast = given_a_partition(world, (struct topic_rules){.unsynced = true});
        world_produce(world, cast.partition, 10, 2000);
        /* It is back long before anyone has missed it. */
        node_end(cast.b, END_BY_POWER_CUT);
        world_cut(world, cast.a->host.bit, cast.b->host.bit);
        node_await(cast.b);
        world_run_for(world, SECONDS);
        EXPECT(world, !is_in_sync(&cast, cast.b));
        expect_full_recovery(world);
        EXPECT(world, world->tally.promises_suspended == 0);
    }
}
END_TEST

/* The unsynced records lie in segments of their own, which a power cut could take from between the
 * synced ones, as could a second one during recovery. Epochs would not show that. */
START_TEST(r4_a_power_cut_leaves_no_hole_where_a_topic_went_without_syncs)
{
    for (struct runs runs = runs_of("in_sync", "3", 24); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast =
            given_a_partition(world, (struct topic_rules){.unsynced = true, .segment_bytes = 3000});
        world_produce(world, cast.partition, 6, 1000);
        world_set_unsynced(world, cast.partition->topic, false);
        world_produce(world, cast.partition, 1, 100);
        cast.b->recovery_crash_at = runs.turn;
        node_end(cast.b, END_BY_POWER_CUT);
        expect_full_recovery(world);
    }
}
END_TEST

START_TEST(r4_when_all_are_in_doubt_the_last_set_is_awaited_and_the_longest_log_leads)
{
    for (struct runs runs = runs_of("in_sync", "35", 3); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast =
            given_a_partition(world, (struct topic_rules){.min_in_sync = 3, .unsynced = true});
        world_produce(world, cast.partition, 5, 2000);
        world_cut(world, cast.a->host.bit, cast.b->host.bit);
        write_to_leader_alone(&cast, cast.a, 3);
        WORLD_AWAIT(world, replica_on(&cast, cast.c)->bounds.end == 8);
        node_strike(cast.a, END_BY_POWER_CUT);
        cast.c->keep_down = true;
        world_end_all(world, END_BY_KILL);
        world_mend(world);

        node_await(cast.a);
        node_await(cast.b);
        world_run_for(world, 3 * SECONDS);
        EXPECT(world, leader_of(world, cast.partition) == NULL);
        EXPECT(world, is_doubted(&cast, cast.a) && is_doubted(&cast, cast.b));
        node_bring_up(cast.c);
        struct sim_node *leader = await_leader_after(&cast, NULL);
        EXPECT(world, replica_on(&cast, leader)->bounds.end == 8);
        EXPECT(world, world->tally.leaders_from_doubted > 0);
        expect_full_recovery(world);
        EXPECT(world, world->tally.promises_suspended == 0);
    }
}
END_TEST

/* The replica that left early has all its records, and the others have lost some of theirs. */
START_TEST(r4_a_longer_log_that_has_missed_a_deletion_is_not_elected)
{
    uint64_t longer = 0;
    struct runs runs = runs_of("in_sync", "3", 8);
    while (runs_next(&runs)) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(world, (struct topic_rules){.unsynced = true});
        world_produce(world, cast.partition, 10, 3000);
        node_take_down(cast.b, END_CLEANLY);
        world_delete_records(world, cast.partition, 1);
        world_end_all(world, END_BY_POWER_CUT);
        node_bring_up(cast.b);
        WORLD_AWAIT(world, leader_of(world, cast.partition) == NULL);
        struct sim_node *leader = await_leader_after(&cast, NULL);
        EXPECT(world, leader != cast.b);
        longer += replica_on(&cast, leader)->bounds.end < 10;
        expect_full_recovery(world);
    }
    EXPECT_OVER_ALL(runs, longer > 0);
}
END_TEST

START_TEST(r4_only_a_wiped_or_damaged_metadata_log_loses_its_vote)
{
    for (struct runs runs = runs_of("in_sync", "35", 3); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(world, (struct topic_rules){0});
        world_produce(world, cast.partition, 3, 100);
        uint64_t changes = world_tally(world).membership_changes;
        node_end(cast.a, runs.turn == 0 ? END_BY_POWER_CUT : END_CLEANLY);
        if (runs.turn == 1)
            node_wipe(cast.a);
        disk_files log = node_topic_files(cast.a, METADATA_TOPIC_ID, ".log");
        if (runs.turn == 2 && log.count > 0)
            disk_flip_bit(cast.a->disk, log.items[0].path, log.items[0].size / 2, 0);
        disk_files_free(&log);
        expect_full_recovery(world);
        EXPECT(world, (world_tally(world).membership_changes > changes) == (runs.turn > 0));
    }
}
END_TEST

START_TEST(r4_every_restart_takes_a_new_leader_epoch)
{
    for (struct runs runs = runs_of("in_sync", "123", 1); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(world, (struct topic_rules){.replicas = 1});
        for (enum node_ending how = END_CLEANLY; how <= END_BY_POWER_CUT; how++) {
            int32_t epoch = assignment_of(world, cast.partition).leader_epoch;
            node_end(cast.a, how);
            await_leader(&cast, cast.a);
            EXPECT(world, assignment_of(world, cast.partition).leader_epoch > epoch);
            world_produce(world, cast.partition, 1, 100);
        }
        EXPECT(world, replica_on(&cast, cast.a)->epochs.count == 3);
    }
}
END_TEST

/* Two replicas among five nodes, and timeouts that leave room between one event and the next. */
static struct cast given_a_patient_cluster(struct world *world)
{
    world_set(world, "broker.session.timeout.ms", "5000");
    world_set(world, "broker.heartbeat.interval.ms", "500");
    world_set(world, "controller.quorum.election.timeout.ms", "5000");
    world_set(world, "replica.lag.time.max.ms", "500");
    struct cast cast = given_a_partition(world, (struct topic_rules){.replicas = 2});
    world_produce(world, cast.partition, 2, 100);
    return cast;
}

static void hold_requests(const struct cast *cast)
{
    world_cut_one_way(cast->world, cast->a->host.bit, cast->controller->host.bit);
}

/* Leaves the leader's request to admit `b` on its way to the controller. */
static void have_admission_in_flight(const struct cast *cast)
{
    struct world *world = cast->world;
    node_stall_disk(cast->b, true);
    world_produce(world, cast->partition, 1, 100);
    EXPECT(world, !is_in_sync(cast, cast->b));
    uint64_t asked = world_tally(world).admissions_asked;
    hold_requests(cast);
    node_stall_disk(cast->b, false);
    WORLD_POLL(world, world_tally(world).admissions_asked > asked);
}

START_TEST(r5_a_follower_counts_until_its_eviction_is_committed)
{
    for (struct runs runs = runs_of("in_sync", "45", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_patient_cluster(world);
        hold_requests(&cast);
        node_stall_disk(cast.b, true);
        write_to_leader_alone(&cast, cast.a, 1);
        WORLD_POLL(world, world_tally(world).evictions_asked > 0);
        world_run_for(world, SECONDS);
        EXPECT(world, is_in_sync(&cast, cast.b) && committed_end(&cast) == 2);
        world_mend(world);
        WORLD_AWAIT(world, committed_end(&cast) == 3);
        EXPECT(world, !is_in_sync(&cast, cast.b));
        expect_full_recovery(world);
    }
}
END_TEST

START_TEST(r5_a_follower_counts_from_the_moment_that_its_admission_is_asked_for)
{
    for (struct runs runs = runs_of("in_sync", "45", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_patient_cluster(world);
        have_admission_in_flight(&cast);
        node_stall_disk(cast.b, true);
        write_to_leader_alone(&cast, cast.a, 1);
        world_run_for(world, SECONDS);
        EXPECT(world, !is_in_sync(&cast, cast.b) && committed_end(&cast) == 3);
        world_mend(world);
        WORLD_AWAIT(world, committed_end(&cast) == 4);
        expect_full_recovery(world);
    }
}
END_TEST

START_TEST(r5_a_late_request_does_not_admit_a_replica_that_has_since_been_wiped)
{
    for (struct runs runs = runs_of("in_sync", "5", 4); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_patient_cluster(world);
        have_admission_in_flight(&cast);
        world_cut(world, cast.a->host.bit, cast.b->host.bit);
        node_wipe(cast.b);
        node_await(cast.b);
        int32_t version = assignment_of(world, cast.partition).version;
        world_mend_between(world, cast.a->host.bit, cast.controller->host.bit);
        world_run_for(world, SECONDS);
        EXPECT(world, leader_of(world, cast.partition) == cast.a && !is_in_sync(&cast, cast.b));
        EXPECT(world, assignment_of(world, cast.partition).version > version);
        expect_full_recovery(world);
    }
}
END_TEST

/* The replica that is next in line has fallen behind, and is up again when the leader goes. */
START_TEST(r9_an_isolated_leader_is_destroyed_and_no_stale_replica_takes_its_place)
{
    for (struct runs runs = runs_of("in_sync", "345", 3); runs_next(&runs);) {
        struct world *world = runs.world;
        world_set(world, "replica.lag.time.max.ms", "500");
        struct cast cast = given_a_partition(world, (struct topic_rules){0});
        start_load(world, 200);
        node_stall_disk(cast.b, true);
        WORLD_AWAIT(world, world->history.acknowledged >= 10 + runs.turn * 20);
        EXPECT(world, !is_in_sync(&cast, cast.b));
        world_isolate(cast.a);
        node_stall_disk(cast.b, false);
        write_to_leader_alone(&cast, cast.a, 2);
        EXPECT(world, await_leader_after(&cast, cast.a) == cast.c);
        node_take_down(cast.a, END_BY_POWER_CUT);
        node_wipe(cast.a);
        world_await_producers(world);
        world_audit(world);
        expect_full_recovery(world);
        EXPECT(world, world->tally.promises_suspended == 0);
    }
}
END_TEST

/* The minority has the leader, and stays down, frozen or cut off. */
START_TEST(r12_a_healed_majority_soon_serves_every_record_with_no_further_write)
{
    for (struct runs runs = runs_of("in_sync", "35", 6); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(
            world,
            (struct topic_rules){.replicas = 5, .min_in_sync = (int32_t)world->node_count / 2 + 1});
        start_load(world, 1000);
        WORLD_AWAIT(world, world->history.acknowledged >= 20);
        world->producers[0].records_left = 0;
        seat_close(&world->producers[0].seat, 0);
        if (runs.turn >= 3)
            world_end_all(world, END_BY_POWER_CUT);
        for (size_t i = 0; i < world->node_count / 2; i++) {
            struct sim_node *node = i == 0 ? cast.a : cast.b;
            if (runs.turn % 3 == 0)
                node_take_down(node, END_BY_POWER_CUT);
            if (runs.turn % 3 == 1)
                WORLD_AWAIT(world, (node_pause(node, true), node->host.paused));
            if (runs.turn % 3 == 2)
                world_cut(world, node->host.bit, ALL_NODES | ALL_CLIENTS);
        }
        int64_t healed_us = world->schedule.now_us;
        await_leader_after(&cast, cast.a);
        world_audit_partition(world, cast.partition);
        EXPECT(world, world->schedule.now_us - healed_us < 6 * SECONDS);
        expect_full_recovery(world);
    }
}
END_TEST

START_TEST(r12_a_leader_that_loses_its_lease_to_a_hung_disk_is_replaced)
{
    for (struct runs runs = runs_of("in_sync", "35", 1); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(world, (struct topic_rules){0});
        world_produce(world, cast.partition, 3, 100);
        node_stall_disk(cast.a, true);
        struct new_topic topic = {
            .name = leat_str("news"), .partition_count = 1, .replica_count = 1};
        node_ask(cast.controller, API_CREATE_TOPICS,
                 &(struct create_topics_request){.topics = {&topic, 1}, .timeout_ms = 10000});
        int64_t changed_us = world->schedule.now_us;
        await_leader_after(&cast, cast.a);
        EXPECT(world, !node_has_lease(cast.a) && world->schedule.now_us - changed_us < 4 * SECONDS);
        world_produce(world, cast.partition, 1, 100);
        node_stall_disk(cast.a, false);
        expect_full_recovery(world);
    }
}
END_TEST

START_TEST(a_partition_whose_last_set_was_wiped_names_the_replica_that_it_waits_for)
{
    for (struct runs runs = runs_of("in_sync", "5", 1); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(world, (struct topic_rules){.replicas = 2});
        node_take_down(cast.b, END_BY_KILL);
        WORLD_AWAIT(world, !is_in_sync(&cast, cast.b));
        node_wipe(cast.a);
        node_await(cast.a);
        world_run_for(world, 2 * SECONDS);
        const struct describe_nodes_response *response =
            node_ask(cast.controller, API_DESCRIBE_NODES, &(struct describe_nodes_request){1});
        EXPECT(world, response != NULL && response->offline == 1 &&
                          response->troubled.items[0].awaited.count == 2);
        expect_full_recovery(world);
    }
}
END_TEST

/* A frame with a wrong checksum would end the session, and the rest would come by catch-up. */
START_TEST(large_batches_reach_every_follower_on_the_live_stream)
{
    for (struct runs runs = runs_of("in_sync", "3", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(world, (struct topic_rules){0});
        world_produce(world, cast.partition, 1, 100);
        struct replication_statistics before = replication_statistics(cast.a->broker->replication);
        world_produce(world, cast.partition, 3, FREIGHT_MIN_BYTES + rng_below(world->rng, 4096));
        world_produce(world, cast.partition, 1, 100);
        struct replication_statistics after = replication_statistics(cast.a->broker->replication);
        EXPECT(world, after.caught_up_bytes == before.caught_up_bytes);
        EXPECT(world, after.pushed_bytes - before.pushed_bytes > 6 * FREIGHT_MIN_BYTES);
        expect_full_recovery(world);
    }
}
END_TEST

TEST_SUITE(in_sync, r3_the_last_replica_standing_does_not_lead_once_it_has_lost_records,
           r4_a_replica_that_may_have_lost_records_is_out_of_sync_until_it_has_caught_up,
           r4_a_power_cut_leaves_no_hole_where_a_topic_went_without_syncs,
           r4_when_all_are_in_doubt_the_last_set_is_awaited_and_the_longest_log_leads,
           r4_a_longer_log_that_has_missed_a_deletion_is_not_elected,
           r4_only_a_wiped_or_damaged_metadata_log_loses_its_vote,
           r4_every_restart_takes_a_new_leader_epoch,
           r5_a_follower_counts_until_its_eviction_is_committed,
           r5_a_follower_counts_from_the_moment_that_its_admission_is_asked_for,
           r5_a_late_request_does_not_admit_a_replica_that_has_since_been_wiped,
           r9_an_isolated_leader_is_destroyed_and_no_stale_replica_takes_its_place,
           r12_a_healed_majority_soon_serves_every_record_with_no_further_write,
           r12_a_leader_that_loses_its_lease_to_a_hung_disk_is_replaced,
           large_batches_reach_every_follower_on_the_live_stream,
           a_partition_whose_last_set_was_wiped_names_the_replica_that_it_waits_for);
