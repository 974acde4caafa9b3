/* What a folder remembers of itself: whose it is, and what it may have lost. */
#include "tests/unit/storage/rig.h"

static void wipe(struct rig *rig, uint64_t seed)
{
    rig_stop(rig, PROCESS_KILLED);
    disk_free(rig->disk);
    rig->disk = disk_new(seed);
    rig->options.fs = &rig->disk->fs;
    ck_assert_ok(rig_start(rig), &rig->err);
}

START_TEST(an_empty_folder_awaits_its_cluster_and_has_an_id_of_its_own)
{
    struct rig *rig = rig_new(test_seed());
    struct uuid earlier = store_folder_id(rig->store);
    rig->options.awaits_cluster = true;
    wipe(rig, test_seed());
    struct uuid folder_id = store_folder_id(rig->store);
    ck_assert(!uuid_is_zero(folder_id) && !uuid_equal(folder_id, earlier));
    rig_restart(rig, POWER_CUT);
    ck_assert(uuid_is_zero(store_cluster_id(rig->store)));

    rig->options.awaits_cluster = false;
    rig_restart(rig, POWER_CUT);
    ck_assert(!uuid_is_zero(store_cluster_id(rig->store)));
    ck_assert(uuid_equal(store_folder_id(rig->store), folder_id));
    rig_free(rig);
}
END_TEST

START_TEST(a_crash_while_adopting_a_cluster_leaves_the_old_one_or_the_new)
{
    bool adopted = false;
    for (uint64_t operations = 1; !adopted; operations++) {
        struct rig *rig = rig_new(test_seed() + operations);
        struct uuid old = store_cluster_id(rig->store);
        struct uuid new = uuid_from_random(1, 2);
        rig_append_drawn(rig, 3, 50, 0);
        rig_checkpoint(rig);
        rig->disk->faults.crash_at = rig->disk->counts.operations + operations;
        adopted = store_adopt_cluster(rig->store, new, &rig->err) == LEAT_OK;
        rig->disk->faults.crash_at = 0;
        rig_restart(rig, POWER_CUT);
        struct uuid found = store_cluster_id(rig->store);
        ck_assert(uuid_equal(found, new) || (!adopted && uuid_equal(found, old)));
        rig_assert_holds_all_from(rig, 0);
        rig_free(rig);
    }
}
END_TEST

START_TEST(the_past_adds_up_over_restarts_until_it_is_forgotten)
{
    struct rig *rig = rig_new(test_seed());
    rig_append_drawn(rig, 3, 50, 0);
    rig_restart(rig, CLEAN_STOP);
    ck_assert(!store_past(rig->store).crashed);
    rig_append_drawn(rig, 3, 50, 0);
    rig_settle(rig);
    rig_restart(rig, POWER_CUT);
    ck_assert(store_past(rig->store).crashed && store_past(rig->store).unsynced_count == 0);

    rig->policy.durable = false;
    for (int run = 0; run < 2; run++) {
        rig_append_drawn(rig, 3, 50, 0);
        if (run == 0)
            rig_checkpoint(rig);
        rig_restart(rig, PROCESS_KILLED);
        ck_assert_uint_eq(store_past(rig->store).unsynced_count, 1);
    }
    rig_restart(rig, CLEAN_STOP);
    struct store_past past = store_past(rig->store);
    ck_assert(past.crashed && !past.damaged && past.unsynced_count == 1);
    ck_assert(uuid_equal(past.unsynced_topics[0], log_id(rig->log).topic));

    store_forget_past(rig->store);
    rig_settle(rig);
    rig_restart(rig, POWER_CUT);
    ck_assert(store_past(rig->store).crashed && store_past(rig->store).unsynced_count == 0);
    store_forget_past(rig->store);
    rig_restart(rig, CLEAN_STOP);
    ck_assert(!store_past(rig->store).crashed);
    rig_free(rig);
}
END_TEST

TEST_SUITE(identity, an_empty_folder_awaits_its_cluster_and_has_an_id_of_its_own,
           a_crash_while_adopting_a_cluster_leaves_the_old_one_or_the_new,
           the_past_adds_up_over_restarts_until_it_is_forgotten);
