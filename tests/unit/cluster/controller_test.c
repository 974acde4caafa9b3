/* The controller in a whole broker: turns, failed writes, power cuts and restarts. */
#include "broker/cluster/controller.h"
#include "broker/cluster/proposal.h"
#include "storage/store.h"
#include "tests/unit/cluster/rig.h"

static struct rig *running(void)
{
    struct rig *rig = rig_new(test_seed());
    rig_restart(rig);
    return rig;
}

static int64_t producer_id_of(struct call *call)
{
    const struct init_producer_id_response *response = call_wait(call);
    return response == NULL ? -1 : response->producer_id;
}

/* Makes changes until the broker dies, and says how many were acknowledged. */
static int make_changes(struct rig *rig, int64_t *producer_id)
{
    *producer_id = producer_id_of(send_init_producer_id(rig));
    if (outcome_of(send_create(rig, "kept", 1, "retention.ms", "5")) != KAFKA_NONE)
        return 0;
    if (outcome_of(send_grow(rig, "kept", 3)) != KAFKA_NONE)
        return 1;
    if (outcome_of(send_set(rig, "kept", "retention.ms", "6")) != KAFKA_NONE)
        return 2;
    if (outcome_of(send_create(rig, "gone", 1, NULL, NULL)) != KAFKA_NONE)
        return 3;
    return outcome_of(send_delete(rig, "gone")) != KAFKA_NONE ? 4 : 5;
}

/* The change after the last one acknowledged may or may not have been made. */
static void assert_changes_remain(struct rig *rig, int acknowledged)
{
    const struct metadata_topic *kept = look_up(rig, "kept", false);
    if (acknowledged >= 1) {
        ck_assert_int_eq(kept->error, KAFKA_NONE);
        ck_assert_int_eq(kept->partitions.items[0].leader_epoch, 1);
    }
    if (acknowledged >= 2)
        ck_assert_uint_eq(kept->partitions.count, 3);
    if (acknowledged >= 1 && acknowledged != 2)
        ck_assert_bytes(setting_of(rig, "kept", "retention.ms")->value,
                        acknowledged < 2 ? "5" : "6");
    if (acknowledged == 5)
        ck_assert_int_eq(look_up(rig, "gone", false)->error, KAFKA_UNKNOWN_TOPIC_OR_PARTITION);
}

START_TEST(a_first_start_waits_for_one_journal_sync)
{
    struct rig *rig = running();
    ck_assert_uint_eq(store_statistics(rig->broker->store).journal_syncs, 1);
    ck_assert_int_eq(look_up(rig, "__consumer_offsets", false)->error, KAFKA_NONE);
    rig_free(rig);
}
END_TEST

START_TEST(what_was_acknowledged_survives_a_power_cut_at_every_write_and_sync)
{
    bool crashed = true;
    uint64_t crash_at = 1;
    for (; crashed; crash_at++) {
        struct rig *rig = rig_new(test_seed() + crash_at);
        rig->disk->faults.crash_at = crash_at;
        int64_t producer_id = -1;
        int acknowledged = rig_start(rig) ? make_changes(rig, &producer_id) : 0;
        crashed = rig->disk->stopped;
        ck_assert(crashed || acknowledged == 5);
        rig->disk->faults.crash_at = 0;
        rig_restart(rig);
        assert_changes_remain(rig, acknowledged);
        ck_assert_int_gt(producer_id_of(send_init_producer_id(rig)), producer_id);
        rig_free(rig);
    }
    ck_assert_uint_gt(crash_at, 15);
}
END_TEST

START_TEST(changes_sent_at_once_are_decided_against_one_another)
{
    struct rig *rig = rig_new(test_seed());
    rig_set(rig, "cluster.max.partitions", "10");
    rig_restart(rig);
    const char *const rivals[][2] = {{"same", "same"}, {"a.b", "a_b"}, {"big", "large"}};
    for (size_t i = 0; i < COUNT_OF(rivals); i++) {
        struct call *first = send_create(rig, rivals[i][0], 3, NULL, NULL);
        struct call *second = send_create(rig, rivals[i][1], 3, NULL, NULL);
        int winners = outcome_of(first) == KAFKA_NONE;
        winners += outcome_of(second) == KAFKA_NONE;
        ck_assert_int_eq(winners, 1);
    }
    struct call *first = send_set(rig, "same", "retention.ms", "1");
    struct call *second = send_set(rig, "same", "segment.ms", "2");
    ck_assert_int_eq(outcome_of(first), KAFKA_NONE);
    ck_assert_int_eq(outcome_of(second), KAFKA_NONE);
    ck_assert_bytes(setting_of(rig, "same", "retention.ms")->value, "1");
    ck_assert_bytes(setting_of(rig, "same", "segment.ms")->value, "2");
    rig_free(rig);
}
END_TEST

START_TEST(a_change_that_cannot_be_written_leaves_no_trace)
{
    struct rig *rig = running();
    schedule_run_for(&rig->schedule, 500000);
    rig->disk->faults.capacity_bytes = rig->disk->counts.used_bytes;
    int error = outcome_of(send_create(rig, "a", 5000, NULL, NULL));
    ck_assert(kafka_error_is_retriable(error));
    ck_assert_int_eq(look_up(rig, "a", false)->error, KAFKA_UNKNOWN_TOPIC_OR_PARTITION);
    rig->disk->faults.capacity_bytes = 0;
    ck_assert_int_eq(outcome_of(send_create(rig, "a", 2, NULL, NULL)), KAFKA_NONE);
    rig_restart(rig);
    ck_assert_uint_eq(look_up(rig, "a", false)->partitions.count, 2);
    rig_free(rig);
}
END_TEST

START_TEST(producer_ids_cost_no_sync_until_a_block_ends_and_never_repeat)
{
    enum {
        TOGETHER = 7
    };
    struct rig *rig = running();
    schedule_run_for(&rig->schedule, 500000);
    uint64_t syncs = rig->disk->counts.syncs;
    int64_t next = 0;
    for (; next < PRODUCER_ID_BLOCK - 2; next++)
        ck_assert_int_eq(producer_id_of(send_init_producer_id(rig)), next);
    ck_assert_uint_eq(rig->disk->counts.syncs, syncs);

    struct call *calls[TOGETHER];
    unsigned seen = 0;
    for (size_t i = 0; i < TOGETHER; i++)
        calls[i] = send_init_producer_id(rig);
    for (size_t i = 0; i < TOGETHER; i++)
        seen |= 1U << (producer_id_of(calls[i]) - next);
    ck_assert_uint_eq(seen, (1U << TOGETHER) - 1);
    rig_restart(rig);
    ck_assert_int_eq(producer_id_of(send_init_producer_id(rig)), (int64_t)2 * PRODUCER_ID_BLOCK);
    rig_free(rig);
}
END_TEST

START_TEST(a_name_that_is_used_again_gets_a_new_id_and_begins_at_epoch_0)
{
    struct rig *rig = running();
    struct uuid first = look_up(rig, "a", true)->id;
    rig_restart(rig);
    rig_restart(rig);
    ck_assert(uuid_equal(look_up(rig, "a", false)->id, first));
    ck_assert_int_eq(look_up(rig, "a", false)->partitions.items[0].leader_epoch, 2);
    ck_assert_int_eq(outcome_of(send_delete(rig, "a")), KAFKA_NONE);
    const struct metadata_topic *second = look_up(rig, "a", true);
    ck_assert(!uuid_equal(second->id, first));
    ck_assert_int_eq(second->partitions.items[0].leader_epoch, 0);
    rig_free(rig);
}
END_TEST

static void plan_newer_entry(struct change *change, struct proposal *proposal)
{
    (void)change;
    buffer_put(&proposal->command, "\0\x63\0\0\0\0\0\0", 8);
    proposal->entry_count++;
}

static void expect_no_answer(struct change *change, int16_t error)
{
    (void)change;
    ck_abort_msg("a command that cannot be applied was answered with %d", error);
}

START_TEST(a_log_that_a_newer_build_has_written_to_is_refused_by_name)
{
    struct rig *rig = running();
    struct change change = {.plan = plan_newer_entry, .done = expect_no_answer};
    controller_submit(rig->broker->controller, &change);
    schedule_run_for(&rig->schedule, 500000);
    ck_assert_has(rig->failure.message, "entry type 99");
    rig->failure = (leat_error){0};
    rig_cut_power(rig);
    ck_assert(!rig_start(rig));
    ck_assert_int_eq(rig->failure.status, LEAT_UNSUPPORTED);
    ck_assert_has(rig->failure.message, "entry type 99");
    rig_free(rig);
}
END_TEST

TEST_SUITE(controller, a_first_start_waits_for_one_journal_sync,
           what_was_acknowledged_survives_a_power_cut_at_every_write_and_sync,
           changes_sent_at_once_are_decided_against_one_another,
           a_change_that_cannot_be_written_leaves_no_trace,
           producer_ids_cost_no_sync_until_a_block_ends_and_never_repeat,
           a_name_that_is_used_again_gets_a_new_id_and_begins_at_epoch_0,
           a_log_that_a_newer_build_has_written_to_is_refused_by_name);
