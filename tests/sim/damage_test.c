/* Bytes that change on the disk: D2, D3 and D5 of docs/testing.md. */
#include "common/wire/batch.h"
#include "storage/segment.h"
#include "tests/sim/runs.h"
#include "tests/sim/story.h"

#include <inttypes.h>
#include <stdlib.h>

#define BATCHES 24
#define VALUE_BYTES 300

/* A stopped cluster whose one partition has a batch for each record, over several segments. The
 * first node is its preferred leader, and these are its files. */
struct cold_log {
    struct world *world;
    struct partition_history *partition;
    disk_files segments;
};

static struct cold_log given_a_cold_log(struct world *world)
{
    struct topic_history *topic =
        world_add_topic(world, (struct topic_rules){.partition_count = 1,
                                                    .replicas = (int32_t)world->node_count,
                                                    .placement = {1, 2, 3},
                                                    .segment_bytes = 4000,
                                                    .index_interval_bytes = 1});
    world_await_health(world);
    world_produce(world, topic->partitions, BATCHES, VALUE_BYTES);
    world_end_all(world, END_CLEANLY);
    struct cold_log log = {world, topic->partitions,
                           node_topic_files(world->nodes, topic->id, ".log")};
    ck_assert_msg(log.segments.count >= 3, "%s", world->history.violation.message);
    return log;
}

/* Flips a bit `at` bytes into a segment's second batch, and returns that batch's offset. */
static int64_t damage_second_batch(const struct cold_log *log, size_t segment, size_t at,
                                   unsigned bit)
{
    const char *path = log->segments.items[segment].path;
    struct buffer file = {0};
    struct batch_header first;
    leat_error err;
    ck_assert_ok(fs_read_all(&log->world->nodes->disk->fs, path, &file, &err), &err);
    ck_assert_ok(batch_read_header(
                     bytes_of(file.data + SEGMENT_HEADER_BYTES, file.size - SEGMENT_HEADER_BYTES),
                     &first, &err),
                 &err);
    disk_flip_bit(log->world->nodes->disk, path, SEGMENT_HEADER_BYTES + first.size + at, bit);
    log->world->disk_is_damaged = true;
    buffer_free(&file);
    return first.base_offset + 1;
}

static bool has_reported(const struct cold_log *log, size_t segment, int64_t offset)
{
    char *offsets = mem_format("offsets %" PRId64 " to", offset);
    bool reported = node_has_logged(log->world->nodes, log->segments.items[segment].path) &&
                    node_has_logged(log->world->nodes, offsets);
    free(offsets);
    return reported;
}

static void have_the_first_node_lead(const struct cold_log *log)
{
    world_await_health(log->world);
    world_elect(log->world, log->partition, false);
    WORLD_AWAIT(log->world, leader_of(log->world, log->partition) == log->world->nodes);
}

/* Alone, a node refuses that one offset. In a cluster it gets the batch back from another. */
static void expect_one_refusal_or_a_repair(const struct cold_log *log)
{
    struct world *world = log->world;
    have_the_first_node_lead(log);
    int64_t refused = world_audit(world);
    if (world->node_count == 1) {
        EXPECT(world, refused == 1);
        return;
    }
    WORLD_POLL(world, world_tally(world).repairs > 0);
    EXPECT(world, refused <= 1 && world_audit(world) == 0);
    world_compare_replicas(world);
}

static void append_garbage(struct world *world, const struct disk_file *target)
{
    uint8_t garbage[5000];
    for (size_t i = 0; i < sizeof garbage; i++)
        garbage[i] = (uint8_t)rng_next(world->rng);
    struct fs_file *file;
    leat_error err;
    ck_assert_ok(fs_open(&world->nodes->disk->fs, target->path, 0, &file, &err), &err);
    ck_assert_ok(fs_write(file, target->size,
                          bytes_of(garbage, 1 + rng_below(world->rng, sizeof garbage)), &err),
                 &err);
    fs_close(file);
}

START_TEST(d2_a_torn_tail_is_cut_off_without_alarm)
{
    for (struct runs runs = runs_of("damage", "13", 10); runs_next(&runs);) {
        struct world *world = runs.world;
        struct topic_history *topic =
            world_add_topic(world, (struct topic_rules){.partition_count = 1});
        world_produce(world, topic->partitions, 5, VALUE_BYTES);
        world_end_all(world, END_BY_KILL);
        disk_files before = node_topic_files(world->nodes, topic->id, ".log");
        ck_assert_uint_eq(before.count, 1);
        append_garbage(world, before.items);
        world_await_health(world);
        disk_files after = node_topic_files(world->nodes, topic->id, ".log");
        EXPECT(world, after.count == 1 && after.items[0].size == before.items[0].size);
        story_end(world);
        world_audit(world);
        EXPECT(world, topic->partitions->end == 6 && !node_has_logged(world->nodes, "damaged"));
        disk_files_free(&before);
        disk_files_free(&after);
    }
}
END_TEST

START_TEST(d2_a_damaged_batch_is_reported_and_never_served_or_cut_while_the_rest_stays_readable)
{
    for (struct runs runs = runs_of("damage", "13", 9); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cold_log log = given_a_cold_log(world);
        size_t segment = runs.turn % 3;
        int64_t offset =
            damage_second_batch(&log, segment, BATCH_CRC_START + rng_below(world->rng, VALUE_BYTES),
                                (unsigned)rng_below(world->rng, 8));
        expect_one_refusal_or_a_repair(&log);
        EXPECT(world, has_reported(&log, segment, offset));
        story_end(world);
        expect_one_refusal_or_a_repair(&log);
        disk_files_free(&log.segments);
    }
}
END_TEST

START_TEST(d2_damage_in_the_journal_is_reported_and_does_not_end_the_replay)
{
    for (struct runs runs = runs_of("damage", "13", 10); runs_next(&runs);) {
        struct world *world = runs.world;
        world_set(world, "log.journal.bytes", "2097152");
        struct topic_history *topic =
            world_add_topic(world, (struct topic_rules){.partition_count = 1});
        world_produce(world, topic->partitions, BATCHES, VALUE_BYTES);
        world_end_all(world, END_BY_KILL);
        disk_flip_bit(world->nodes->disk, JOURNAL_FILE,
                      (10 + runs.turn) * FS_BLOCK_BYTES + rng_below(world->rng, 100), 0);
        world_audit(world);
        WORLD_AWAIT(world, node_is_running(world->nodes)); /* The others can serve the audit. */
        EXPECT(world, node_has_logged(world->nodes, "journal is damaged at byte"));
        story_end(world);
    }
}
END_TEST

START_TEST(d3_damage_to_each_byte_that_the_batch_crc_leaves_out_is_detected)
{
    for (struct runs runs = runs_of("damage", "13", BATCH_CRC_START); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cold_log log = given_a_cold_log(world);
        size_t segment = rng_below(world->rng, 3);
        int64_t offset = damage_second_batch(&log, segment, runs.turn % BATCH_CRC_START,
                                             (unsigned)rng_below(world->rng, 8));
        expect_one_refusal_or_a_repair(&log);
        EXPECT(world, has_reported(&log, segment, offset));
        disk_files_free(&log.segments);
    }
}
END_TEST

START_TEST(d3_the_scrub_finds_a_flipped_bit_that_nobody_reads)
{
    for (struct runs runs = runs_of("damage", "13", 6); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cold_log log = given_a_cold_log(world);
        size_t segment = runs.turn % 3;
        int64_t offset = damage_second_batch(&log, segment, runs.turn < 3 ? 15 : 200, 0);
        world_set(world, "log.scrub.bytes.per.second", "100000");
        for (int64_t since_us = world->schedule.now_us;
             !has_reported(&log, segment, offset) &&
             world_keep_waiting(world, since_us, "the scrub");)
            world_run_for(world, SECONDS);
        disk_files_free(&log.segments);
    }
}
END_TEST

static void spoil(struct world *world, const struct disk_file *index, uint64_t way)
{
    struct fs *fs = &world->nodes->disk->fs;
    struct fs_file *file;
    leat_error err;
    if (way == 0) {
        ck_assert_ok(fs_remove(fs, index->path, &err), &err);
    } else if (way == 1) {
        disk_flip_bit(world->nodes->disk, index->path, rng_below(world->rng, 100), 3);
    } else {
        ck_assert_ok(fs_open(fs, index->path, 0, &file, &err), &err);
        ck_assert_ok(fs_truncate(file, rng_below(world->rng, index->size), &err), &err);
        fs_close(file);
    }
}

START_TEST(d5_an_index_that_is_missing_damaged_or_cut_short_is_rebuilt)
{
    for (struct runs runs = runs_of("damage", "13", 6); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cold_log log = given_a_cold_log(world);
        disk_files indexes = node_topic_files(world->nodes, log.partition->topic->id, ".index");
        for (size_t i = 0; i < indexes.count; i++)
            spoil(world, &indexes.items[i], runs.turn % 3);
        have_the_first_node_lead(&log);
        world_audit(world);
        story_end(world);
        EXPECT(world, indexes.count > 0 && world->tally.rebuilt_indexes == indexes.count);
        disk_files_free(&indexes);
        disk_files_free(&log.segments);
    }
}
END_TEST

/* Each power cut draws afresh which unsynced names it forgets. */
START_TEST(d5_new_topics_and_segments_outlive_a_power_cut_at_any_later_moment)
{
    struct runs runs = runs_of("damage", "13", 30);
    while (runs_next(&runs)) {
        struct world *world = runs.world;
        world_set(world, "log.checkpoint.interval.ms", "1000");
        struct topic_history *topic = world_add_topic(
            world, (struct topic_rules){.partition_count = 2, .segment_bytes = 25000});
        world_produce(world, &topic->partitions[0], 1, 100);
        world_produce(world, &topic->partitions[1], 2, 20000);
        world_run_for(world, (int64_t)(runs.turn % 3) * 1500 * MS);
        story_end(world);
    }
    EXPECT_OVER_ALL(runs, runs.tally.lost_names > 0);
}
END_TEST

TEST_SUITE(damage, d2_a_torn_tail_is_cut_off_without_alarm,
           d2_a_damaged_batch_is_reported_and_never_served_or_cut_while_the_rest_stays_readable,
           d2_damage_in_the_journal_is_reported_and_does_not_end_the_replay,
           d3_damage_to_each_byte_that_the_batch_crc_leaves_out_is_detected,
           d3_the_scrub_finds_a_flipped_bit_that_nobody_reads,
           d5_an_index_that_is_missing_damaged_or_cut_short_is_rebuilt,
           d5_new_topics_and_segments_outlive_a_power_cut_at_any_later_moment);
