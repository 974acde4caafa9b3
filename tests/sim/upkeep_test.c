/* Repair, compaction, recovery and moves: R11, R14 and R15 of docs/testing.md, and what an operator
 * does to a cluster under load. */
#include "broker/cluster/recover.h"
#include "broker/quorum/quorum.h"
#include "broker/quorum/vote.h"
#include "storage/layout.h"
#include "storage/segment.h"
#include "tests/sim/cast.h"
#include "tests/sim/workers.h"

#define RECORDS 12

/* Batches of one size, so that it is plain which one a position lies in. */
static void damage_record(struct sim_node *node, const struct cast *cast, uint64_t offset)
{
    disk_files files = node_topic_files(node, cast->partition->topic->id, ".log");
    ck_assert_uint_eq(files.count, 1);
    uint64_t batch_bytes = (files.items[0].size - SEGMENT_HEADER_BYTES) / RECORDS;
    uint64_t within = rng_below(cast->world->rng, batch_bytes);
    disk_flip_bit(node->disk, files.items[0].path,
                  SEGMENT_HEADER_BYTES + offset * batch_bytes + within, 0);
    disk_files_free(&files);
}

START_TEST(r11_different_records_damaged_on_each_of_three_replicas_all_recover)
{
    for (struct runs runs = runs_of("upkeep", "35", 4); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast =
            given_a_partition(world, (struct topic_rules){.index_interval_bytes = 1});
        world_produce(world, cast.partition, RECORDS, 300);
        world_end_all(world, END_CLEANLY);
        uint64_t first = rng_below(world->rng, RECORDS - 2);
        damage_record(cast.a, &cast, first + 1);
        damage_record(cast.b, &cast, first);
        damage_record(cast.c, &cast, first + 2);
        world_set(world, "log.scrub.bytes.per.second", "100000");
        world_await_health(world);
        WORLD_POLL(world, world_tally(world).repairs >= 3);
        EXPECT(world, node_has_logged(cast.a, "damaged") && node_has_logged(cast.b, "damaged") &&
                          node_has_logged(cast.c, "damaged"));
        /* A mended segment takes the old one's place for good at the next checkpoint. */
        world_run_for(world, 7 * SECONDS);
        world_end_all(world, END_BY_POWER_CUT);
        expect_full_recovery(world);
    }
}
END_TEST

START_TEST(r11_a_batch_that_the_log_starts_inside_is_repaired_with_its_records)
{
    for (struct runs runs = runs_of("upkeep", "3", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(world, (struct topic_rules){0});
        world_produce(world, cast.partition, 1, 100);
        for (int i = 0; i < 5; i++)
            EXPECT(world, producer_send(world->producers, cast.partition, 100) != NULL);
        world_await_producers(world);
        world_delete_records(world, cast.partition, 4);
        world_end_all(world, END_CLEANLY);
        disk_files files = node_topic_files(cast.a, cast.partition->topic->id, ".log");
        disk_flip_bit(cast.a->disk, files.items[0].path, files.items[0].size - 1, 0);
        disk_files_free(&files);
        world_set(world, "log.scrub.bytes.per.second", "100000");
        WORLD_POLL(world, world_tally(world).repairs > 0);
        expect_full_recovery(world);
    }
}
END_TEST

/* Its settings may be long out of date, and its start would become everyone's once it led again. */
START_TEST(r10_a_leader_that_is_out_of_touch_applies_no_retention)
{
    for (struct runs runs = runs_of("upkeep", "3", 1); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(world, (struct topic_rules){.retention_ms = 8000});
        world_produce(world, cast.partition, 3, 100);
        world_isolate(cast.a);
        WORLD_POLL(world, replica_on(&cast, cast.b)->bounds.start == 3);
        world_run_for(world, 3 * SECONDS);
        EXPECT(world, leads(&cast, cast.a) && replica_on(&cast, cast.a)->bounds.start == 0);
        expect_full_recovery(world);
    }
}
END_TEST

static void spoil_block(struct sim_node *node, const struct cast *cast, const char *part,
                        uint64_t at)
{
    disk_files files = node_topic_files(node, cast->partition->topic->id, part);
    ck_assert_uint_eq(files.count, 1);
    disk_spoil_block(node->disk, files.items[0].path, at * FS_BLOCK_BYTES);
    disk_files_free(&files);
}

/* A disk, or a file system with checksums, gives an error rather than the wrong bytes. */
START_TEST(r11_blocks_that_cannot_be_read_are_repaired)
{
    for (struct runs runs = runs_of("upkeep", "3", 3); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(world, (struct topic_rules){0});
        world_produce(world, cast.partition, 30, 1500);
        world_end_all(world, END_CLEANLY);
        spoil_block(cast.a, &cast, ".log", 1);
        spoil_block(cast.a, &cast, ".log", 6);
        spoil_block(cast.b, &cast, ".log", 4);
        spoil_block(cast.c, &cast, ".index", 0);
        world_set(world, "log.scrub.bytes.per.second", "100000");
        world_await_health(world);
        world_run_for(world, 10 * SECONDS);
        EXPECT(world, node_has_logged(cast.a, "Input/output error"));
        expect_full_recovery(world);
    }
}
END_TEST

/* Damages the last of the header's bytes wherever the file has it. */
static void damage_header(struct sim_node *node, const char *path, const uint8_t *header)
{
    struct buffer file = {0};
    leat_error err;
    ck_assert_ok(fs_read_all(&node->disk->fs, path, &file, &err), &err);
    for (size_t at = 0; at + BATCH_HEADER_BYTES <= file.size; at++)
        if (memcmp(file.data + at, header, BATCH_HEADER_BYTES) == 0)
            disk_flip_bit(node->disk, path, at + BATCH_HEADER_BYTES - 1, 0);
    buffer_free(&file);
}

START_TEST(r11_an_epochs_first_batch_that_was_lost_with_the_journal_is_repaired)
{
    for (struct runs runs = runs_of("upkeep", "4", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        world_set(world, "log.journal.bytes", "2097152");
        world_set(world, "log.checkpoint.interval.ms", "600000");
        struct cast cast = given_a_partition(world, (struct topic_rules){0});
        world_produce(world, cast.partition, 1, 100);
        disk_files files = node_topic_files(cast.c, cast.partition->topic->id, ".log");
        node_end(cast.a, END_CLEANLY);
        await_leader(&cast, cast.b);
        world_produce(world, cast.partition, 4, 100);
        node_take_down(cast.c, END_BY_KILL);
        world->insides.unchecked = true; /* Its table of epochs is wrong until the repair. */

        struct buffer segment = {0};
        leat_error err;
        ck_assert_ok(fs_read_all(&cast.c->disk->fs, files.items[0].path, &segment, &err), &err);
        damage_header(cast.c, JOURNAL_FILE, segment.data + files.items[0].size);
        damage_header(cast.c, files.items[0].path, segment.data + files.items[0].size);
        buffer_free(&segment);
        disk_files_free(&files);
        world_set(world, "log.scrub.bytes.per.second", "100000");
        node_await(cast.c);
        EXPECT(world, node_has_logged(cast.c, "lost with the journal"));
        WORLD_POLL(world, world_tally(world).repairs > 0);
        expect_full_recovery(world);
        EXPECT(world, replica_on(&cast, cast.c)->epochs.items[1].offset == 1);
    }
}
END_TEST

/* Enough after it for its segment to be sealed and compacted. */
static void write_with_key(const struct cast *cast, size_t key, bool tombstone)
{
    for (size_t i = 0; i < 12; i++) {
        struct sent draft = {.key = i == 0 ? key : KEY_COUNT - 1, .tombstone = i == 0 && tombstone};
        struct bare_batch batch = bare_batch(cast, NO_PRODUCER, 0, draft);
        EXPECT(cast->world, bare_produce(&batch, cast->a, ACKS_ALL) == KAFKA_NONE);
    }
}

static bool tombstone_goes(const struct cast *cast)
{
    write_with_key(cast, 1, false);
    world_run_for(cast->world, 3 * SECONDS);
    world_audit_partition(cast->world, cast->partition);
    return cast->world->history.tombstones_gone > 0;
}

START_TEST(r14_a_tombstone_stays_until_every_replica_has_passed_it)
{
    for (struct runs runs = runs_of("upkeep", "35", 1); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(
            world, (struct topic_rules){.compacted = true, .segment_bytes = 1024});
        write_with_key(&cast, 0, false);
        node_take_down(cast.b, END_CLEANLY);
        write_with_key(&cast, 0, true);
        for (int round = 0; round < 3; round++)
            EXPECT(world, !tombstone_goes(&cast));
        EXPECT(world, world->history.compacted_away > 0);
        world_await_health(world);
        WORLD_POLL(world, tombstone_goes(&cast));
        expect_full_recovery(world);
    }
}
END_TEST

/* Otherwise damage to its own copy of the tombstone would bring the deleted value back. */
START_TEST(r14_a_tombstone_stays_until_every_replica_has_compacted_past_it)
{
    for (struct runs runs = runs_of("upkeep", "3", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(
            world, (struct topic_rules){.compacted = true, .segment_bytes = 1024});
        write_with_key(&cast, 0, false);
        write_with_key(&cast, 0, true);
        node_take_down(cast.b, END_BY_KILL);
        for (int round = 0; round < 6; round++)
            EXPECT(world, !tombstone_goes(&cast));
        world_await_health(world);
        WORLD_POLL(world, tombstone_goes(&cast));
        expect_full_recovery(world);
    }
}
END_TEST

START_TEST(an_unsynced_copy_of_a_compacted_log_outlives_a_kill)
{
    for (struct runs runs = runs_of("upkeep", "3", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(
            world, (struct topic_rules){
                       .replicas = 2, .unsynced = true, .compacted = true, .segment_bytes = 1024});
        write_with_key(&cast, 0, false);
        write_with_key(&cast, 0, true);
        WORLD_POLL(world, tombstone_goes(&cast));
        int64_t end = committed_end(&cast);
        node_take_down(cast.b, END_BY_KILL);
        node_wipe(cast.b);
        world_await_health(world);
        node_end(cast.b, END_BY_KILL);
        node_take_down(cast.a, END_BY_KILL);
        node_await(cast.b);
        struct log *log =
            store_log(cast.b->broker->store, replica_on(&cast, cast.b)->partition->id);
        EXPECT(world, log_bounds(log).end == end);
        log_release(log);
        expect_full_recovery(world);
    }
}
END_TEST

START_TEST(a_replica_gets_back_what_it_compacted_away_for_records_that_are_then_lost)
{
    for (struct runs runs = runs_of("upkeep", "3", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(
            world, (struct topic_rules){
                       .replicas = 2, .unclean = true, .compacted = true, .segment_bytes = 1024});
        write_with_key(&cast, 0, false);
        write_with_key(&cast, 1, false);
        node_take_down(cast.b, END_CLEANLY);
        for (int round = 0; round < 3; round++)
            write_with_key(&cast, 0, false);
        world_run_for(world, 3 * SECONDS);
        world_audit_partition(world, cast.partition);
        EXPECT(world, cast.partition->slots.items[0].missing_since_pass > 0);
        node_take_down(cast.a, END_CLEANLY);
        node_bring_up(cast.b);
        await_leader(&cast, cast.b);
        world_await_health(world);
        world_compare_replicas(world);
    }
}
END_TEST

START_TEST(a_refill_leaves_the_old_records_of_an_unsynced_topic_on_disk)
{
    for (struct runs runs = runs_of("upkeep", "3", 4); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(world, (struct topic_rules){.replicas = 2});
        world_produce(world, cast.partition, RECORDS, 300);
        world_set_unsynced(world, cast.partition->topic, true);
        struct sim_node *in_turn[] = {cast.b, cast.a};
        for (size_t i = 0; i < COUNT_OF(in_turn); i++) {
            node_take_down(in_turn[i], END_BY_KILL);
            node_wipe(in_turn[i]);
            world_await_health(world);
        }
        world_end_all(world, END_BY_POWER_CUT);
        expect_full_recovery(world);
        EXPECT(world, replica_on(&cast, cast.b)->bounds.end >= RECORDS);
    }
}
END_TEST

START_TEST(a_move_leaves_the_old_records_of_an_unsynced_topic_on_disk)
{
    for (struct runs runs = runs_of("upkeep", "3", 4); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(world, (struct topic_rules){.replicas = 1});
        world_produce(world, cast.partition, RECORDS, 300);
        world_set_unsynced(world, cast.partition->topic, true);
        EXPECT(world, world_move(world, cast.partition, &cast.b->id, 1) == KAFKA_NONE);
        await_leader(&cast, cast.b);
        world_end_all(world, END_BY_POWER_CUT);
        expect_full_recovery(world);
        EXPECT(world, replica_on(&cast, cast.b)->bounds.end >= RECORDS);
    }
}
END_TEST

/* A replica that is moved away while it is down keeps its files, and is then moved back. */
START_TEST(r14_a_replica_that_has_missed_a_tombstone_brings_back_no_deleted_key)
{
    for (struct runs runs = runs_of("upkeep", "35", 1); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(
            world, (struct topic_rules){.compacted = true, .segment_bytes = 1024});
        const int32_t replicas[] = {cast.a->id, cast.c->id, cast.b->id};
        write_with_key(&cast, 0, false);
        node_take_down(cast.b, END_CLEANLY);
        EXPECT(world, world_move(world, cast.partition, replicas, 2) == KAFKA_NONE);
        world_run_for(world, SECONDS); /* The move takes a new epoch, which would fail a write. */
        write_with_key(&cast, 0, true);
        WORLD_POLL(world, tombstone_goes(&cast));
        EXPECT(world, world_move(world, cast.partition, replicas, 3) == KAFKA_NONE);
        expect_full_recovery(world);
        EXPECT(world, world_tally(world).fresh_copies > 0);
    }
}
END_TEST

START_TEST(r14_a_replica_that_ends_before_the_leaders_start_is_copied_afresh)
{
    for (struct runs runs = runs_of("upkeep", "35", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(world, (struct topic_rules){.segment_bytes = 1024});
        world_produce(world, cast.partition, 3, 300);
        node_take_down(cast.b, END_BY_POWER_CUT);
        world_produce(world, cast.partition, 9, 300);
        world_delete_records(world, cast.partition, 8);
        expect_full_recovery(world);
        EXPECT(world, world_tally(world).fresh_copies > 0);
        EXPECT(world, replica_on(&cast, cast.b)->bounds.start == 8);
    }
}
END_TEST

/* `b` is empty at a start of the old history, and has no epoch to tell that by. */
START_TEST(r14_an_empty_replica_brings_no_start_into_the_history_after_an_unclean_election)
{
    for (struct runs runs = runs_of("upkeep", "5", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast =
            given_a_partition(world, (struct topic_rules){.min_in_sync = 1, .unclean = true});
        node_take_down(cast.b, END_CLEANLY);
        node_take_down(cast.c, END_CLEANLY);
        world_produce(world, cast.partition, 4, 100);
        world_delete_records(world, cast.partition, 4);
        node_bring_up(cast.b);
        WORLD_POLL(world, is_in_sync(&cast, cast.b));
        node_take_down(cast.b, END_CLEANLY);
        node_take_down(cast.a, END_CLEANLY);
        node_bring_up(cast.c);
        await_leader(&cast, cast.c);
        world_produce(world, cast.partition, 6, 100);
        world_await_health(world);
        EXPECT(world, replica_on(&cast, cast.b)->bounds.start == 0);
        expect_full_recovery(world);
    }
}
END_TEST

/* The survivor misses two elections, and the producer ids that the others give out meanwhile. */
START_TEST(r15_recovery_jumps_past_every_epoch_and_producer_id_that_may_have_been_issued)
{
    for (struct runs runs = runs_of("upkeep", "35", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(world, (struct topic_rules){0});
        struct bare_batch old = bare_batch(&cast, new_producer_id(cast.a), 0, (struct sent){0});
        EXPECT(world, bare_produce(&old, cast.a, ACKS_ALL) == KAFKA_NONE);
        node_take_down(cast.b, END_BY_POWER_CUT);
        int64_t issued = 0;
        for (int restart = 0; restart < 2; restart++) {
            node_end(cast.a, END_BY_KILL);
            node_await(cast.a);
            issued = new_producer_id(cast.a);
            world_produce(world, cast.partition, 1, 100);
        }
        world_commit(world, cast.partition, 3);
        int32_t epoch = assignment_of(world, cast.partition).leader_epoch;

        world_recover_from(cast.b);
        await_leader(&cast, cast.b);
        int64_t producer = new_producer_id(cast.b);
        struct bare_batch fresh = bare_batch(&cast, producer, 0, (struct sent){0});
        EXPECT(world, assignment_of(world, cast.partition).leader_epoch > epoch);
        EXPECT(world, producer > issued);
        EXPECT(world, bare_produce(&fresh, cast.b, ACKS_ALL) == KAFKA_NONE && fresh.offset == 1);
        world_audit(world);
    }
}
END_TEST

START_TEST(r15_a_recovered_cluster_keeps_its_records_and_commits_refuses_old_nodes_and_grows)
{
    for (struct runs runs = runs_of("upkeep", "23", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(world, (struct topic_rules){0});
        world_produce(world, cast.partition, 5, 100);
        world_commit(world, cast.partition, 4);
        world_recover_from(cast.b);
        world_audit(world);

        cast.a->may_be_refused = true;
        node_bring_up(cast.a);
        WORLD_POLL(world, node_has_logged(cast.a, "recover"));
        EXPECT(world, !node_has_lease(cast.a));
        node_take_down(cast.a, END_BY_KILL);
        world_add_node(world, cast.b);
        world_await_health(world);
        EXPECT(world, world_manage(world, (struct manage_cluster_request){
                                              .action = CLUSTER_REPLICA_COUNT,
                                              .topic = leat_str(cast.partition->topic->name),
                                              .replica_count = 2}) == KAFKA_NONE);
        expect_full_recovery(world);
        EXPECT(world, assignment_of(world, cast.partition).replica_count == 2);
        EXPECT(world, world->tally.promises_suspended == 0);
    }
}
END_TEST

START_TEST(a_lone_node_grows_to_four_under_load_and_is_then_drained_and_removed)
{
    for (struct runs runs = runs_of("upkeep", "1", 4); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(world, (struct topic_rules){0});
        start_load(world, 200);
        consumer_start(world->consumers);
        WORLD_AWAIT(world, world->history.acknowledged_commits > 0);
        for (int i = 0; i < 3; i++)
            world_add_node(world, cast.a);
        world_await_health(world);
        EXPECT(world, world_manage(world, (struct manage_cluster_request){
                                              .action = CLUSTER_REPLICA_COUNT,
                                              .topic = leat_str(cast.partition->topic->name),
                                              .replica_count = 3}) == KAFKA_NONE);
        EXPECT(world, world_remove_node(cast.a));
        EXPECT(world, world->producers[0].records_left > 0);
        expect_full_recovery(world);
        WORLD_POLL(world, history_group_is_done(&world->history));
        EXPECT(world, world->history.acknowledged == 201);
        EXPECT(world, assignment_of(world, cast.partition).replica_count == 3);
    }
}
END_TEST

/* Its node applies nothing meanwhile, and so learns only afterwards that it was moved away. */
START_TEST(a_replica_that_is_moved_away_and_back_is_not_in_sync_before_it_has_heard_of_that)
{
    for (struct runs runs = runs_of("upkeep", "45", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        world_set(world, "broker.session.timeout.ms", "20000");
        world_set(world, "broker.heartbeat.interval.ms", "1000");
        world_set(world, "controller.quorum.election.timeout.ms", "20000");
        struct cast cast = given_a_partition(world, (struct topic_rules){.replicas = 2});
        const int32_t replicas[] = {cast.a->id, cast.b->id};
        world_produce(world, cast.partition, 3, 100);
        node_stall_disk(cast.b, true);
        EXPECT(world, world_move(world, cast.partition, replicas, 1) == KAFKA_NONE);
        EXPECT(world, world_move(world, cast.partition, replicas, 2) == KAFKA_NONE);
        world_run_for(world, SECONDS);
        EXPECT(world, replica_on(&cast, cast.b)->bounds.end == 3 && !is_in_sync(&cast, cast.b));
        expect_full_recovery(world);
    }
}
END_TEST

START_TEST(a_node_with_the_only_copy_of_a_partition_is_not_removed)
{
    for (struct runs runs = runs_of("upkeep", "3", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(world, (struct topic_rules){.replicas = 1});
        world_produce(world, cast.partition, 3, 100);
        node_take_down(cast.a, END_BY_KILL);
        WORLD_AWAIT(world, leader_of(world, cast.partition) == NULL);
        EXPECT(world, !world_remove_node(cast.a));
        expect_full_recovery(world);
    }
}
END_TEST

START_TEST(a_lone_node_on_every_interface_is_named_by_its_own_host_once_it_is_joined)
{
    for (struct runs runs = runs_of("upkeep", "1", 1); runs_next(&runs);) {
        struct world *world = runs.world;
        struct sim_node *first = world->nodes;
        node_set(first, "listeners", "0.0.0.0:%d", NODE_PORT);
        node_set(first, "peer.listen", "0.0.0.0:%d", NODE_PEER_PORT);
        node_await(first);
        struct sim_node *second = world_add_node(world, first);
        world_await_health(world);
        world_run_for(world, SECONDS);
        const struct metadata_response *response =
            node_ask(second, API_METADATA, &(struct metadata_request){0});
        EXPECT(world,
               response != NULL && bytes_is(response->brokers.items[0].host, first->host.name));
    }
}
END_TEST

START_TEST(a_controller_that_is_removed_and_stopped_at_once_leaves_a_quorum_behind)
{
    for (struct runs runs = runs_of("upkeep", "2", 4); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(world, (struct topic_rules){.replicas = 1});
        EXPECT(world, world_remove_node(cast.controller));
        cast.controller->keep_down = true;
        node_stop(cast.controller);
        WORLD_AWAIT(world, cast.controller->broker == NULL);
        WORLD_AWAIT(world, world_controller(world) == cast.a);
        world_run_for(world, 5 * SECONDS);
        EXPECT(world, node_has_lease(cast.a));
    }
}
END_TEST

START_TEST(r15_a_survivor_that_has_set_its_damaged_metadata_aside_is_recovered)
{
    for (struct runs runs = runs_of("upkeep", "3", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(world, (struct topic_rules){0});
        world_produce(world, cast.partition, 5, 100);
        world_commit(world, cast.partition, 4);
        EACH_NODE (node, world)
            node_take_down(node, END_BY_POWER_CUT);
        disk_flip_bit(cast.b->disk, VOTE_FILE, 20, 0);
        node_bring_up(cast.b);
        world_run_for(world, 2 * SECONDS);
        EXPECT(world, node_has_logged(cast.b, "aside/metadata"));
        world_recover_from(cast.b);
        world_audit(world);
        EXPECT(world, world->tally.promises_suspended == 0);
    }
}
END_TEST

START_TEST(recovery_says_that_a_wiped_node_which_has_only_the_metadata_lacks_everything)
{
    for (struct runs runs = runs_of("upkeep", "3", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(world, (struct topic_rules){0});
        world_produce(world, cast.partition, 5, 100);
        node_wipe(cast.b);
        WORLD_AWAIT(world, cast.b->broker != NULL &&
                               quorum_status(cast.b->broker->quorum).applied_index > 0);
        node_take_down(cast.b, END_BY_POWER_CUT);
        struct recover_options options = {
            &cast.b->settings, &cast.b->disk->fs, &world->schedule.clock,
            sim_workers_new(&world->schedule, BROKER_DISK_THREADS, 0), &cast.b->logger};
        struct recover_report report = {0};
        leat_error err;
        ck_assert_ok(recover_look(&options, &report, &err), &err);
        EXPECT(world,
               report.shortfalls.count == 2 && report.shortfalls.items[1].kind == SHORTFALL_ABSENT);
        recover_report_free(&report);
        sim_workers_free(options.workers);
    }
}
END_TEST

TEST_SUITE(upkeep, r11_different_records_damaged_on_each_of_three_replicas_all_recover,
           r11_a_batch_that_the_log_starts_inside_is_repaired_with_its_records,
           r10_a_leader_that_is_out_of_touch_applies_no_retention,
           r11_blocks_that_cannot_be_read_are_repaired,
           r11_an_epochs_first_batch_that_was_lost_with_the_journal_is_repaired,
           r14_a_tombstone_stays_until_every_replica_has_passed_it,
           r14_a_tombstone_stays_until_every_replica_has_compacted_past_it,
           an_unsynced_copy_of_a_compacted_log_outlives_a_kill,
           a_replica_gets_back_what_it_compacted_away_for_records_that_are_then_lost,
           a_refill_leaves_the_old_records_of_an_unsynced_topic_on_disk,
           a_move_leaves_the_old_records_of_an_unsynced_topic_on_disk,
           r14_a_replica_that_has_missed_a_tombstone_brings_back_no_deleted_key,
           r14_a_replica_that_ends_before_the_leaders_start_is_copied_afresh,
           r14_an_empty_replica_brings_no_start_into_the_history_after_an_unclean_election,
           r15_recovery_jumps_past_every_epoch_and_producer_id_that_may_have_been_issued,
           r15_a_recovered_cluster_keeps_its_records_and_commits_refuses_old_nodes_and_grows,
           a_lone_node_grows_to_four_under_load_and_is_then_drained_and_removed,
           a_replica_that_is_moved_away_and_back_is_not_in_sync_before_it_has_heard_of_that,
           a_node_with_the_only_copy_of_a_partition_is_not_removed,
           a_lone_node_on_every_interface_is_named_by_its_own_host_once_it_is_joined,
           a_controller_that_is_removed_and_stopped_at_once_leaves_a_quorum_behind,
           r15_a_survivor_that_has_set_its_damaged_metadata_aside_is_recovered,
           recovery_says_that_a_wiped_node_which_has_only_the_metadata_lacks_everything);
