/* Bugs planted beneath the broker and between its files, to show that the simulator can fail. Each
 * run is clean without its bug, or the other tests would not pass. */
#include "storage/layout.h"
#include "tests/sim/runs.h"
#include "tests/sim/story.h"

#define ATTEMPTS 100

static bool is_journal_sync(enum disk_operation operation, const char *path)
{
    return operation == DISK_SYNC && strcmp(path, "journal") == 0;
}

/* So that it is a user's record that goes missing, and not the broker's own metadata. */
static bool is_in_first_topic(const struct sim_node *node, const char *path)
{
    struct path folder = topic_folder(node->world->history.topics[0].id);
    return strncmp(path, folder.text, strlen(folder.text)) == 0;
}

static enum disk_verdict skip_journal_syncs(void *context, enum disk_operation operation,
                                            const char *path)
{
    (void)context;
    return is_journal_sync(operation, path) ? DISK_PRETEND : DISK_PROCEED;
}

static enum disk_verdict skip_segment_syncs(void *node, enum disk_operation operation,
                                            const char *path)
{
    return operation == DISK_SYNC && is_in_first_topic(node, path) ? DISK_PRETEND : DISK_PROCEED;
}

static enum disk_verdict skip_folder_syncs(void *node, enum disk_operation operation,
                                           const char *path)
{
    return operation == DISK_SYNC_FOLDER && is_in_first_topic(node, path) ? DISK_PRETEND
                                                                          : DISK_PROCEED;
}

/* Each sync of the journal returns at once and is done by its next write, so that every
 * acknowledgement leaves just before its record is safe. */
static enum disk_verdict acknowledge_early(void *context, enum disk_operation operation,
                                           const char *path)
{
    if (operation == DISK_WRITE && strcmp(path, "journal") == 0)
        disk_settle(((struct sim_node *)context)->disk, path);
    return is_journal_sync(operation, path) ? DISK_PRETEND : DISK_PROCEED;
}

static void check_that_it_is_caught(enum disk_verdict (*bug)(void *, enum disk_operation,
                                                             const char *),
                                    int64_t wait_us)
{
    for (struct runs runs = runs_of("planted", "1", ATTEMPTS); runs_next(&runs);) {
        struct world *world = runs.world;
        struct topic_history *topic =
            world_add_topic(world, (struct topic_rules){.partition_count = 1});
        world->insides.unchecked = true;
        world->nodes->disk->faults.judge = bug;
        world_produce(world, topic->partitions, 3, 500);
        world_run_for(world, wait_us);
        story_end(world);
        leat_error violation = runs_end_unjudged(&runs);
        if (violation.status != LEAT_OK) {
            ck_assert_msg(violation.message[0] == 'H', "%s", violation.message);
            return;
        }
    }
    ck_abort_msg("the planted bug was not caught");
}

START_TEST(a_skipped_sync_of_the_journal_is_caught)
{
    check_that_it_is_caught(skip_journal_syncs, 0);
}
END_TEST

START_TEST(a_skipped_sync_of_a_segment_is_caught)
{
    check_that_it_is_caught(skip_segment_syncs, 10 * SECONDS);
}
END_TEST

START_TEST(a_skipped_sync_of_a_folder_is_caught)
{
    check_that_it_is_caught(skip_folder_syncs, 10 * SECONDS);
}
END_TEST

START_TEST(an_acknowledgement_before_the_sync_is_caught)
{
    check_that_it_is_caught(acknowledge_early, 0);
}
END_TEST

/* An invariant must catch the bug the first time. Then the story is told to the history alone,
 * which knows only what clients know, until a record really goes missing. */
static void check_in_a_cluster(const char *size, void (*story)(struct world *world),
                               const char *invariant)
{
    for (struct runs runs = runs_of("planted", size, ATTEMPTS); runs_next(&runs);) {
        const char *rule = runs.turn == 0 ? invariant : "H";
        runs.world->insides.unchecked = runs.turn > 0;
        story(runs.world);
        leat_error violation = runs_end_unjudged(&runs);
        if (violation.status == LEAT_OK && runs.turn > 0)
            continue;
        ck_assert_msg(violation.status != LEAT_OK, "%s did not catch the planted bug", invariant);
        ck_assert_msg(strncmp(violation.message, rule, strlen(rule)) == 0, "%s", violation.message);
        if (runs.turn > 0)
            return;
    }
    ck_abort_msg("the planted bug was not caught");
}

static void acknowledge_before_followers(struct world *world)
{
    struct cast cast = given_a_partition(world, (struct topic_rules){0});
    world_produce(world, cast.partition, 2, 100);
    world->planted = EARLY_ACKNOWLEDGEMENT;
    world_isolate(cast.a);
    world_produce(world, cast.partition, 1, 100);
    node_take_down(cast.a, END_BY_KILL);
    world_audit_partition(world, cast.partition);
}

static void skip_a_followers_syncs(struct world *world)
{
    struct cast cast =
        given_a_partition(world, (struct topic_rules){.replicas = 2, .min_in_sync = 2});
    world_produce(world, cast.partition, 1, 100);
    cast.b->disk->faults.judge = acknowledge_early;
    world_produce(world, cast.partition, 3, 500);
    node_take_down(cast.a, END_BY_KILL);
    node_wipe(cast.a);
    node_end(cast.b, END_BY_POWER_CUT);
    node_bring_up(cast.a);
    world_audit_partition(world, cast.partition);
}

static void truncate_to_the_watermark(struct world *world)
{
    world->planted = TRUNCATION_TO_WATERMARK;
    story_of_two_quick_failovers(world);
}

START_TEST(an_acknowledgement_before_the_followers_have_the_record_is_caught)
{
    check_in_a_cluster("3", acknowledge_before_followers, "I7");
}
END_TEST

START_TEST(a_follower_that_skips_its_syncs_is_caught)
{
    check_in_a_cluster("5", skip_a_followers_syncs, "I6");
}
END_TEST

START_TEST(truncation_to_the_watermark_is_caught)
{
    check_in_a_cluster("5", truncate_to_the_watermark, "I5");
}
END_TEST

TEST_SUITE(planted, a_skipped_sync_of_the_journal_is_caught, a_skipped_sync_of_a_segment_is_caught,
           a_skipped_sync_of_a_folder_is_caught, an_acknowledgement_before_the_sync_is_caught,
           an_acknowledgement_before_the_followers_have_the_record_is_caught,
           a_follower_that_skips_its_syncs_is_caught, truncation_to_the_watermark_is_caught);
