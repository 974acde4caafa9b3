/* Bugs planted beneath the broker, to show that the simulator can fail. Each run is clean without
 * its bug, or the other tests would not pass. */
#include "storage/layout.h"
#include "tests/sim/runs.h"
#include "tests/sim/story.h"

#define ATTEMPTS 100

static bool is_journal_sync(enum disk_operation operation, const char *path)
{
    return operation == DISK_SYNC && strcmp(path, "journal") == 0;
}

/* So that it is a user's record that goes missing, and not the broker's own metadata. */
static bool is_in_first_topic(const struct world *world, const char *path)
{
    struct path folder = topic_folder(world->history.topics[0].id);
    return strncmp(path, folder.text, strlen(folder.text)) == 0;
}

static enum disk_verdict skip_journal_syncs(void *context, enum disk_operation operation,
                                            const char *path)
{
    (void)context;
    return is_journal_sync(operation, path) ? DISK_PRETEND : DISK_PROCEED;
}

static enum disk_verdict skip_segment_syncs(void *world, enum disk_operation operation,
                                            const char *path)
{
    return operation == DISK_SYNC && is_in_first_topic(world, path) ? DISK_PRETEND : DISK_PROCEED;
}

static enum disk_verdict skip_folder_syncs(void *world, enum disk_operation operation,
                                           const char *path)
{
    return operation == DISK_SYNC_FOLDER && is_in_first_topic(world, path) ? DISK_PRETEND
                                                                           : DISK_PROCEED;
}

/* Each sync of the journal returns at once and is done by its next write, so that every
 * acknowledgement leaves just before its record is safe. */
static enum disk_verdict acknowledge_early(void *context, enum disk_operation operation,
                                           const char *path)
{
    if (operation == DISK_WRITE && strcmp(path, "journal") == 0)
        disk_settle(((struct world *)context)->node.disk, path);
    return is_journal_sync(operation, path) ? DISK_PRETEND : DISK_PROCEED;
}

static void check_that_it_is_caught(enum disk_verdict (*bug)(void *, enum disk_operation,
                                                             const char *),
                                    int64_t wait_us)
{
    for (struct runs runs = runs_of("planted", ATTEMPTS); runs_next(&runs);) {
        struct world *world = runs.world;
        struct topic_history *topic =
            world_add_topic(world, (struct topic_rules){.partition_count = 1});
        world->node.disk->faults.judge = bug;
        world_produce(world, topic->partitions, 3, 500);
        world_run_for(world, wait_us);
        story_end(world);
        leat_error violation = runs_end_unjudged(&runs);
        if (violation.status != LEAT_OK) {
            ck_assert_msg(strncmp(violation.message, "H1:", 3) == 0, "%s", violation.message);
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

START_TEST(an_early_acknowledgement_is_caught)
{
    check_that_it_is_caught(acknowledge_early, 0);
}
END_TEST

TEST_SUITE(planted, a_skipped_sync_of_the_journal_is_caught, a_skipped_sync_of_a_segment_is_caught,
           a_skipped_sync_of_a_folder_is_caught, an_early_acknowledgement_is_caught);
