/* The data folder as a whole: D6, D7 and D9 of docs/testing.md. */
#include "storage/layout.h"
#include "tests/sim/runs.h"
#include "tests/sim/story.h"

/* Returns the record that found no room, which its producer is still trying to send. */
static struct sent *fill_the_disk(struct world *world, struct partition_history *partition)
{
    struct disk *disk = world->nodes->disk;
    world_run_for(world, 2 * SECONDS);
    disk->faults.capacity_bytes = disk->counts.used_bytes + 20000 + rng_below(world->rng, 100000);
    struct sent *sent = NULL;
    while (world_is_sound(world) && (sent == NULL || sent->state == SENT_ACKNOWLEDGED)) {
        sent = producer_send(&world->producers[0], partition, 3000 + rng_below(world->rng, 15000));
        world_run_for(world, SECONDS);
    }
    leat_stats stats = {.size = sizeof stats};
    leat_get_stats(world->producers[0].seat.client, &stats);
    EXPECT(world, sent != NULL && sent->state == SENT_PENDING && stats.batches_retried > 0);
    return sent;
}

START_TEST(d6_a_full_disk_holds_up_producers_alone_and_only_until_there_is_room)
{
    for (struct runs runs = runs_of("folder", "13", 9); runs_next(&runs);) {
        struct world *world = runs.world;
        uint64_t cure = runs.turn % 3;
        struct topic_history *topic = world_add_topic(
            world, (struct topic_rules){.partition_count = 1, .segment_bytes = 50000});
        struct topic_history *bulk =
            world_add_topic(world, (struct topic_rules){.partition_count = 1,
                                                        .segment_bytes = 50000,
                                                        .retention_ms = cure == 2 ? 90000 : 0,
                                                        .transient = true});
        world_produce(world, bulk->partitions, 60, 15000);
        world_produce(world, topic->partitions, 1, 100);
        struct sent *held = fill_the_disk(world, topic->partitions);

        world_commit(world, topic->partitions, 1);
        world_audit(world);
        world_end_all(world, (enum node_ending)(runs.turn / 3 % 3));
        world_commit(world, topic->partitions, 2);
        world_audit(world);

        if (cure == 0)
            world_delete_topic(world, bulk);
        if (cure == 1)
            world_delete_records(world, bulk->partitions, 60);
        WORLD_AWAIT(world, held == NULL || held->state == SENT_ACKNOWLEDGED);
        world_produce(world, topic->partitions, 5, 15000);
        story_end(world);
    }
}
END_TEST

/* Each commit adds to the checkpoint files, which must not creep through the reserve. */
START_TEST(d6_a_disk_that_stays_full_under_commits_still_allows_a_restart)
{
    for (struct runs runs = runs_of("folder", "13", 3); runs_next(&runs);) {
        struct world *world = runs.world;
        world_set(world, "log.checkpoint.interval.ms", "1000");
        struct topic_history *topic =
            world_add_topic(world, (struct topic_rules){.partition_count = 1});
        world_produce(world, topic->partitions, 1, 100);
        fill_the_disk(world, topic->partitions);
        for (int64_t offset = 0; offset < 100; offset++) {
            world_commit(world, topic->partitions, offset);
            world_run_for(world, SECONDS);
        }
        world_end_all(world, (enum node_ending)(runs.turn % 3));
        world_audit(world);
    }
}
END_TEST

static size_t count_files(struct world *world, const char *part)
{
    disk_files files = disk_find(world->nodes->disk, part);
    size_t count = files.count;
    disk_files_free(&files);
    return count;
}

START_TEST(d7_deleting_a_topic_removes_its_files_and_spares_its_namesake)
{
    for (struct runs runs = runs_of("folder", "13", 12); runs_next(&runs);) {
        struct world *world = runs.world;
        struct topic_history *topic =
            world_add_topic(world, (struct topic_rules){.partition_count = 1, .transient = true});
        struct path old_folder = topic_folder(topic->id);
        world_produce(world, topic->partitions, 3, 100);
        world_delete_topic(world, topic);
        world_create_topic(world, topic);
        world_produce(world, topic->partitions, 3, 100);
        world_end_all(world, (enum node_ending)(runs.turn % 3));
        world_run_for(world, 15 * SECONDS);
        EXPECT(world,
               count_files(world, old_folder.text) == 0 && count_files(world, ASIDE_FOLDER) == 0);
        story_end(world);
    }
}
END_TEST

static void put_file(struct world *world, const char *folder, const char *name, const char *text)
{
    struct fs *fs = &world->nodes->disk->fs;
    leat_error err;
    ck_assert_ok(fs_make_folder(fs, folder, &err), &err);
    ck_assert_ok(fs_replace(fs, path_format("%s/%s", folder, name).text, leat_str(text), &err),
                 &err);
    disk_settle(world->nodes->disk, NULL);
}

START_TEST(d7_a_folder_that_no_topic_owns_is_set_aside_whole)
{
    for (struct runs runs = runs_of("folder", "13", 3); runs_next(&runs);) {
        struct world *world = runs.world;
        world_produce(
            world, world_add_topic(world, (struct topic_rules){.partition_count = 1})->partitions,
            3, 100);
        world_end_all(world, (enum node_ending)(runs.turn % 3));
        put_file(world, topic_folder(uuid_from_random(7, 7)).text, "0-00000000000000000000.0.log",
                 "from another broker");
        put_file(world, LOGS_FOLDER "/notes", "keep.txt", "somebody's only copy");
        world_run_for(world, 15 * SECONDS);
        story_end(world);
        disk_files aside = disk_find(world->nodes->disk, ASIDE_FOLDER "/");
        EXPECT(world, aside.count == 2 && aside.items[0].size + aside.items[1].size == 39);
        EXPECT(world, node_has_logged(world->nodes, "logs/notes"));
        disk_files_free(&aside);
    }
}
END_TEST

/* Starts another broker on the world's disk. It must be refused with these words, and write
 * nothing. */
static void expect_refusal(struct world *world, const char *setting, const char *value,
                           const char *words)
{
    struct disk *disk = world->nodes->disk;
    uint64_t operations = disk->counts.operations;
    struct sim_node other;
    leat_error err = {0};
    node_init(&other, world, MAX_NODES - 1, disk);
    node_set(&other, "node.id", "%d", world->nodes->id);
    node_set(&other, setting, "%s", value);
    EXPECT(world, node_launch(&other, &err) != LEAT_OK);
    ck_assert_msg(strstr(err.message, words) != NULL && strstr(err.message, disk->fs.root) != NULL,
                  "%s", err.message);
    ck_assert_ok(node_clear_away(&other, &err), &err);
    node_free(&other);
    EXPECT(world, disk->counts.operations == operations);
}

START_TEST(d9_a_second_broker_another_cluster_and_a_newer_format_are_refused_by_name)
{
    for (struct runs runs = runs_of("folder", "13", 1); runs_next(&runs);) {
        struct world *world = runs.world;
        world_produce(
            world, world_add_topic(world, (struct topic_rules){.partition_count = 1})->partitions,
            3, 100);
        expect_refusal(world, "num.partitions", "1", "locked by another broker");
        world_end_all(world, END_BY_KILL);
        expect_refusal(world, "cluster.id", uuid_format(uuid_from_random(7, 7)).text,
                       "another cluster");
        expect_refusal(world, "node.id", "77", "this is node 77");

        struct buffer identity = {0};
        leat_error err;
        ck_assert_ok(fs_read_all(&world->nodes->disk->fs, "identity", &identity, &err), &err);
        buffer_u8(&identity, 0);
        put_file(world, ".", "identity", "format=99\n");
        expect_refusal(world, "num.partitions", "1", "format 99");
        put_file(world, ".", "identity", (char *)identity.data);
        buffer_free(&identity);
        world_audit(world);
    }
}
END_TEST

TEST_SUITE(folder, d6_a_full_disk_holds_up_producers_alone_and_only_until_there_is_room,
           d6_a_disk_that_stays_full_under_commits_still_allows_a_restart,
           d7_deleting_a_topic_removes_its_files_and_spares_its_namesake,
           d7_a_folder_that_no_topic_owns_is_set_aside_whole,
           d9_a_second_broker_another_cluster_and_a_newer_format_are_refused_by_name);
