/* Crashes and failed syncs: D1, D4 and D8 of docs/testing.md. */
#include "broker/node.h"
#include "tests/sim/runs.h"
#include "tests/sim/story.h"

/* These tests end by themselves, once the fault lies beyond the end of the work. */
#define UNBOUNDED 100000

static struct runs runs_in_turn(const char *suite, const char *size)
{
    struct runs runs = runs_of(suite, size, UNBOUNDED);
    runs.same_seed = true;
    return runs;
}

/* A run of three nodes costs more, so those take every third operation, and the seed says which. */
static uint64_t operation_for(const struct world *world, uint64_t turn)
{
    return 1 + (world->node_count == 1 ? turn : 3 * turn + test_seed() % 3);
}

static void cut_all_power(void *context)
{
    struct world *world = ((struct sim_node *)context)->world;
    world->tally.crashes_inside_an_operation++;
    world->tally.crashes_in_recovery += world->nodes->broker == NULL;
    EACH_NODE (node, world)
        if (node->disk_workers != NULL)
            node_strike(node, END_BY_POWER_CUT);
}

static void crash_in_each_operation(const char *suite, const char *size)
{
    struct runs runs = runs_in_turn(suite, size);
    while (runs_next(&runs)) {
        struct world *world = runs.world;
        struct disk_faults *faults = &world->nodes->disk->faults;
        if (world->node_count == 1) {
            faults->crash_at = runs.turn / 2 + 1;
            world->nodes->crash_ending = runs.turn % 2 == 0 ? END_BY_POWER_CUT : END_BY_KILL;
        } else {
            faults->crash_at = operation_for(world, runs.turn);
            faults->crashed = cut_all_power;
        }
        story_run(world);
        if (world->tally.crashes_inside_an_operation == 0)
            runs.end = runs.number;
        story_end(world);
    }
    EXPECT_OVER_ALL(runs, runs.tally.crashes_inside_an_operation > (*size == '1' ? 200 : 50));
    EXPECT_OVER_ALL(runs, (runs.tally.torn_blocks > 0 && runs.tally.lost_names > 0 &&
                           runs.tally.compacted_records > 0));
}

START_TEST(d1_nothing_acknowledged_is_lost_whichever_operation_a_crash_interrupts)
{
    crash_in_each_operation("crash", "1");
}
END_TEST

START_TEST(d1_a_cluster_loses_nothing_whichever_operation_a_power_cut_of_all_interrupts)
{
    crash_in_each_operation("crash_of_three", "3");
}
END_TEST

/* Leaves recovery much to do: entries to replay for three logs, and some never acknowledged. */
static void work_until_busy(struct world *world)
{
    world_set(world, "log.checkpoint.interval.ms", "60000");
    struct topic_history *topic =
        world_add_topic(world, (struct topic_rules){.partition_count = 2, .segment_bytes = 30000});
    world_produce(world, &topic->partitions[0], 2, 20000);
    world_commit(world, &topic->partitions[0], 1);
    world_delete_records(world, &topic->partitions[0], 1);
    world->producers[0].habits.max_pause_us = 500;
    producer_order(&world->producers[0], 20, SIZE_MAX / 2);
    WORLD_AWAIT(world, world->history.acknowledged >= 10);
}

static void crash_in_each_operation_of_recovery(const char *suite, const char *size)
{
    struct runs runs = runs_in_turn(suite, size);
    while (runs_next(&runs)) {
        struct world *world = runs.world;
        work_until_busy(world);
        world->nodes->recovery_crash_at = operation_for(world, runs.turn / 4);
        world->nodes->crash_ending = runs.turn & 1 ? END_BY_KILL : END_BY_POWER_CUT;
        world_end_all(world, runs.turn & 2 ? END_BY_KILL : END_BY_POWER_CUT);
        world_await_producers(world);
        world_audit(world);
        if (world->tally.crashes_inside_an_operation == 0 && runs.turn % 4 == 3)
            runs.end = runs.number;
        story_end(world);
    }
    EXPECT_OVER_ALL(runs, runs.tally.crashes_in_recovery > (*size == '1' ? 40 : 15));
}

START_TEST(d1_nothing_acknowledged_is_lost_whichever_operation_of_recovery_a_crash_interrupts)
{
    crash_in_each_operation_of_recovery("crash_in_recovery", "1");
}
END_TEST

START_TEST(d1_a_cluster_loses_nothing_whichever_operation_of_recovery_a_crash_interrupts)
{
    crash_in_each_operation_of_recovery("crash_in_recovery_of_three", "3");
}
END_TEST

/* The world itself insists that the broker ends. The power cut in story_end() shows whether the
 * next run took the page cache's word for what was on the disk. */
static void fail_each_sync(const char *suite, const char *size)
{
    struct runs runs = runs_in_turn(suite, size);
    while (runs_next(&runs)) {
        struct world *world = runs.world;
        struct disk *disk = world->nodes->disk;
        disk->faults.fail_sync_at = operation_for(world, runs.turn);
        story_run(world);
        if (disk->counts.failed_syncs == 0)
            runs.end = runs.number;
        world_audit(world);
        story_end(world);
    }
    EXPECT_OVER_ALL(runs, runs.tally.failed_syncs > (*size == '1' ? 50 : 20));
}

START_TEST(d4_whichever_sync_fails_the_broker_ends_and_its_next_run_trusts_no_cache)
{
    fail_each_sync("failed_sync", "1");
}
END_TEST

START_TEST(d4_whichever_sync_fails_in_a_cluster_that_node_ends_and_nothing_is_lost)
{
    fail_each_sync("failed_sync_of_three", "3");
}
END_TEST

static enum disk_verdict fail_the_journal_once(void *context, enum disk_operation operation,
                                               const char *path)
{
    struct world *world = ((struct sim_node *)context)->world;
    bool is_journal_sync = operation == DISK_SYNC && strcmp(path, "journal") == 0;
    EXPECT(world, !is_journal_sync || world->nodes->disk->counts.failed_syncs == 0);
    return is_journal_sync ? DISK_FAIL : DISK_PROCEED;
}

START_TEST(d4_a_failed_sync_is_not_tried_again_and_what_waited_for_it_is_not_acknowledged)
{
    for (struct runs runs = runs_of("failed_sync", "13", 10); runs_next(&runs);) {
        struct world *world = runs.world;
        struct partition_history *partition =
            world_add_topic(world, (struct topic_rules){.partition_count = 1, .min_in_sync = 3})
                ->partitions;
        world_await_health(world);
        world_produce(world, partition, 3, 500);
        world->nodes->disk->faults.judge = fail_the_journal_once;
        world->nodes->keep_down = true;
        world->producers[0].habits.max_pause_us = 200;
        producer_order(&world->producers[0], 30, SIZE_MAX / 2);
        WORLD_AWAIT(world, world->nodes->broker == NULL);
        world_run_for(world, SECONDS);
        EXPECT(world, world->history.acknowledged == 3);
        EXPECT(world, strstr(world->nodes->failure.message, "sync data/journal") != NULL);
        world->nodes->disk->faults.judge = NULL;
        world_await_health(world);
        world_await_producers(world);
        EXPECT(world, world->history.acknowledged == 33);
        story_end(world);
    }
}
END_TEST

static enum disk_verdict interrupt_the_journal_sync(void *context, enum disk_operation operation,
                                                    const char *path)
{
    struct world *world = ((struct sim_node *)context)->world;
    if (operation != DISK_SYNC || strcmp(path, "journal") != 0)
        return DISK_PROCEED;
    world->nodes->disk->faults.judge = NULL;
    return rng_one_in(world->rng, 2) ? DISK_FAIL : DISK_CRASH;
}

/* The entry that wakes a log is left in the cache alone. If recovery acted on it, it would rewrite
 * a block of acknowledged records with no durable copy of them. */
START_TEST(d4_recovery_acts_on_no_entry_that_a_power_cut_could_still_take)
{
    for (struct runs runs = runs_of("failed_sync", "13", 40); runs_next(&runs);) {
        struct world *world = runs.world;
        struct partition_history *partition =
            world_add_topic(world, (struct topic_rules){.partition_count = 1})->partitions;
        world_produce(world, partition, 1, 100);
        world_end_all(world, END_CLEANLY);
        world_await_health(world);
        world->nodes->disk->faults.judge = interrupt_the_journal_sync;
        world->nodes->crash_ending = END_BY_KILL;
        producer_order(&world->producers[0], 1, 100);
        WORLD_AWAIT(world, world->nodes->broker == NULL);
        world->nodes->crash_ending = END_BY_POWER_CUT;
        world->nodes->recovery_crash_at = 1 + runs.turn % 10;
        world_audit(world);
    }
}
END_TEST

START_TEST(d8_replay_brings_back_neither_deleted_records_nor_a_deleted_topic)
{
    for (struct runs runs = runs_of("replay", "13", 12); runs_next(&runs);) {
        struct world *world = runs.world;
        world_set(world, "log.checkpoint.interval.ms", "60000");
        struct topic_history *kept = world_add_topic(
            world, (struct topic_rules){.partition_count = 1, .segment_bytes = 2000});
        struct topic_history *doomed =
            world_add_topic(world, (struct topic_rules){.partition_count = 1, .transient = true});
        world_produce(world, kept->partitions, 8, 500);
        world_produce(world, doomed->partitions, 3, 500);
        world_delete_topic(world, doomed);
        if (runs.turn % 2 == 0) {
            world_create_topic(world, doomed);
            world_produce(world, doomed->partitions, 1, 500);
        }
        world_delete_records(world, kept->partitions, 5 + (int64_t)runs.turn % 4);
        story_end(world);
    }
}
END_TEST

/* Records of one size make the groups of every lap and every run start at the same places. */
START_TEST(d8_what_an_earlier_lap_left_in_the_journal_never_passes_as_new)
{
    struct runs runs = runs_of("replay", "13", 3);
    while (runs_next(&runs)) {
        struct world *world = runs.world;
        struct partition_history *partition =
            world_add_topic(world, (struct topic_rules){.partition_count = 1})->partitions;
        for (size_t count = 150; count > 1; count /= 4) {
            world_produce(world, partition, count + rng_below(world->rng, 8), 100);
            story_end(world);
        }
        world_audit(world);
        EXPECT(world, partition->end == (int64_t)world->history.acknowledged);
    }
    EXPECT_OVER_ALL(runs, runs.tally.checkpoints > 0);
}
END_TEST

/* Checkpoints that sync many small segments on a slow disk fall behind the journal. */
START_TEST(d8_a_full_journal_waits_rather_than_overwrite_what_is_still_needed)
{
    struct runs runs = runs_of("replay", "13", 3);
    while (runs_next(&runs)) {
        struct world *world = runs.world;
        world->nodes->usual_disk_us = 4000;
        world_add_topic(world, (struct topic_rules){.partition_count = 3, .segment_bytes = 1024});
        world->producers[0].habits = (struct producer_habits){.options.batch_bytes = 1000,
                                                              .max_burst = 50,
                                                              .max_value_bytes = 8000,
                                                              .max_pause_us = MS};
        producer_order(&world->producers[0], 1000, SIZE_MAX / 2);
        WORLD_AWAIT(world, world->nodes->ready &&
                               store_statistics(world->nodes->broker->store).journal_stalls >
                                   runs.turn % 2);
        story_end(world);
    }
}
END_TEST

/* The segment's last block is acknowledged, synced, and in no journal entry when it is next
 * written. */
START_TEST(d8_a_torn_write_harms_no_acknowledged_byte_in_the_same_block)
{
    struct runs runs = runs_of("replay", "13", 30);
    while (runs_next(&runs)) {
        struct world *world = runs.world;
        struct partition_history *partition =
            world_add_topic(world, (struct topic_rules){.partition_count = 1})->partitions;
        world_produce(world, partition, 2, runs.turn % 2 == 0 ? 100 : 20000);
        if (runs.turn % 3 == 0)
            world_end_all(world, END_CLEANLY);
        if (runs.turn % 3 != 1)
            world_run_for(world, 20 * SECONDS);
        world->nodes->disk->faults.crash_at =
            world->nodes->disk->counts.operations + 1 + rng_below(world->rng, 6);
        world_produce(world, partition, 2, 100);
        story_end(world);
    }
    EXPECT_OVER_ALL(runs, runs.tally.torn_blocks > 0);
}
END_TEST

static enum disk_verdict fail_the_next_write(void *context, enum disk_operation operation,
                                             const char *path)
{
    (void)path;
    struct world *world = ((struct sim_node *)context)->world;
    if (operation != DISK_WRITE)
        return DISK_PROCEED;
    world->nodes->disk->faults.judge = NULL;
    return DISK_FAIL;
}

/* The write dirties the last block of a segment that a checkpoint has just synced. Then the log
 * goes to sleep, and no copy of that block is kept any more. */
START_TEST(d8_a_write_that_fails_leaves_no_acknowledged_byte_exposed)
{
    for (struct runs runs = runs_of("replay", "13", 30); runs_next(&runs);) {
        struct world *world = runs.world;
        struct partition_history *partition =
            world_add_topic(world, (struct topic_rules){.partition_count = 1})->partitions;
        world_produce(world, partition, 1, 100);
        world_run_for(world, 7 * SECONDS);
        world->nodes->disk->faults.judge = fail_the_next_write;
        producer_order(&world->producers[0], 1, 100);
        WORLD_AWAIT(world, world->nodes->disk->faults.judge == NULL);
        seat_close(&world->producers[0].seat, 0);
        world_run_for(world, 20 * SECONDS);
        story_end(world);
    }
}
END_TEST

TEST_SUITE(crash, d1_nothing_acknowledged_is_lost_whichever_operation_a_crash_interrupts);
TEST_SUITE(crash_in_recovery,
           d1_nothing_acknowledged_is_lost_whichever_operation_of_recovery_a_crash_interrupts);
TEST_SUITE(failed_sync, d4_recovery_acts_on_no_entry_that_a_power_cut_could_still_take,
           d4_whichever_sync_fails_the_broker_ends_and_its_next_run_trusts_no_cache,
           d4_a_failed_sync_is_not_tried_again_and_what_waited_for_it_is_not_acknowledged);
TEST_SUITE(replay, d8_a_full_journal_waits_rather_than_overwrite_what_is_still_needed,
           d8_a_write_that_fails_leaves_no_acknowledged_byte_exposed,
           d8_replay_brings_back_neither_deleted_records_nor_a_deleted_topic,
           d8_what_an_earlier_lap_left_in_the_journal_never_passes_as_new,
           d8_a_torn_write_harms_no_acknowledged_byte_in_the_same_block);
TEST_SUITE(crash_of_three,
           d1_a_cluster_loses_nothing_whichever_operation_a_power_cut_of_all_interrupts);
TEST_SUITE(crash_in_recovery_of_three,
           d1_a_cluster_loses_nothing_whichever_operation_of_recovery_a_crash_interrupts);
TEST_SUITE(failed_sync_of_three,
           d4_whichever_sync_fails_in_a_cluster_that_node_ends_and_nothing_is_lost);
