/* What one thread does to a log in the middle of another's work on it. */
#include "storage/log_private.h"
#include "tests/unit/storage/rig.h"

static void append_small(struct rig *rig)
{
    rig_append(rig, &(struct sample){.key = NO_KEY, .value_bytes = 1}, 1);
}

static leat_status append_meanwhile(void *context, const uint8_t *batch,
                                    const struct batch_header *header, int64_t append_ms,
                                    leat_error *err)
{
    (void)batch, (void)header, (void)append_ms, (void)err;
    append_small(context);
    return LEAT_OK;
}

START_TEST(a_walk_ends_although_its_last_span_grows_meanwhile)
{
    struct rig *rig = rig_new(test_seed());
    append_small(rig);
    struct segment_walk walk = {.key = {0, INT64_MIN}, .visit = append_meanwhile, .context = rig};
    struct segment *segment = log_get_segment(rig->log, walk.key);
    ck_assert_ok(log_walk_segment(rig->log, segment, &walk, &rig->err), &rig->err);
    ck_assert_int_eq(walk.key.offset, 1);
    ck_assert_uint_eq(segment->recent.count, 1);
    segment_release(segment);
    rig_free(rig);
}
END_TEST

START_TEST(a_store_recovers_from_a_checkpoint_during_which_a_busy_topic_was_deleted)
{
    struct rig *rig = rig_new(test_seed());
    append_small(rig);
    rig_settle(rig);
    uint64_t checkpoints = store_statistics(rig->store).checkpoints;
    rig->schedule.now_us += rig->options.checkpoint_interval_ms * 1000;
    store_tick(rig->store);
    ck_assert(sim_workers_step(rig->workers)); /* It has made its cut, and copied no log yet. */

    append_small(rig);
    struct log_id id = log_id(rig->log);
    store_delete_topic(rig->store, id.topic, id.partition + 1);
    rig_settle(rig);
    ck_assert_uint_eq(store_statistics(rig->store).checkpoints, checkpoints + 1);

    rig_restart(rig, POWER_CUT);
    ck_assert_uint_eq(log_size_bytes(rig->log), 0);
    rig_free(rig);
}
END_TEST

TEST_SUITE(overlap, a_walk_ends_although_its_last_span_grows_meanwhile,
           a_store_recovers_from_a_checkpoint_during_which_a_busy_topic_was_deleted);
