#include "broker/replica/isr.h"
#include "common/base/rng.h"
#include "tests/unit/harness.h"

#define LAG_MS INT64_C(1000)
#define TICK_MS 100
#define ALL 7
#define NOTHING (-1)

/* Replica 0 leads. */
struct rig {
    struct isr isr;
    struct isr_replica replicas[3];
    struct assignment assignment;
    int asked; /* The latest request since it was last looked at, or NOTHING. */
    bool needs_ticks;
};

static void step(struct rig *rig, struct isr_event event)
{
    struct isr_effects effects = isr_step(&rig->isr, &event);
    if (effects.ask)
        rig->asked = isr_wanted(&rig->isr);
    rig->needs_ticks = effects.needs_ticks;
}

static int take_request(struct rig *rig)
{
    int asked = rig->asked;
    rig->asked = NOTHING;
    return asked;
}

static void controller_commits(struct rig *rig, int in_sync)
{
    rig->assignment.in_sync = (replica_set)in_sync;
    step(rig, (struct isr_event){.kind = ISR_ASSIGNED, .assignment = &rig->assignment});
}

static void syncs_from(struct rig *rig, size_t replica, int64_t start, int64_t end)
{
    step(rig,
         (struct isr_event){.kind = ISR_SYNCED, .replica = replica, .end = end, .start = start});
}

static void syncs(struct rig *rig, size_t replica, int64_t end)
{
    syncs_from(rig, replica, 0, end);
}

static void becomes(struct rig *rig, size_t replica, enum contact contact)
{
    step(rig, (struct isr_event){.kind = ISR_CONTACT, .replica = replica, .contact = contact});
}

/* It gets only the ticks that it asks for. */
static void time_passes(struct rig *rig, int64_t ms)
{
    for (; ms > 0 && rig->needs_ticks; ms -= TICK_MS)
        step(rig, (struct isr_event){.kind = ISR_TICK, .elapsed_ms = TICK_MS});
}

static void given(struct rig *rig, int in_sync, int64_t first, int64_t second, int64_t third)
{
    *rig = (struct rig){.isr = {.replicas = rig->replicas, .max_lag_ms = LAG_MS},
                        .assignment = {.replica_count = 3, .min_in_sync = 2},
                        .asked = NOTHING};
    controller_commits(rig, in_sync);
    syncs(rig, 0, first);
    syncs(rig, 1, second);
    syncs(rig, 2, third);
}

START_TEST(the_watermark_waits_for_the_leaders_own_sync)
{
    struct rig rig;
    given(&rig, ALL, 4, 10, 10);
    ck_assert_int_eq(rig.isr.high_watermark, 4);
    syncs(&rig, 0, 10);
    ck_assert_int_eq(rig.isr.high_watermark, 10);
    ck_assert(!rig.needs_ticks);
}
END_TEST

START_TEST(a_laggard_holds_back_the_watermark_until_the_controller_removes_it)
{
    struct rig rig;
    given(&rig, ALL, 10, 10, 4);
    time_passes(&rig, LAG_MS);
    ck_assert_int_eq(take_request(&rig), NOTHING);
    time_passes(&rig, TICK_MS);
    ck_assert_int_eq(take_request(&rig), 3);
    ck_assert_int_eq(rig.isr.high_watermark, 4);
    controller_commits(&rig, 3);
    ck_assert_int_eq(rig.isr.high_watermark, 10);
    for (size_t i = 0; i < 3; i++)
        rig.isr.replicas[i].cleaned_end = 8;
    ck_assert_int_eq(isr_passed_by_all(&rig.isr), 4);
    rig.isr.replicas[1].cleaned_end = 2;
    ck_assert_int_eq(isr_passed_by_all(&rig.isr), 2);
}
END_TEST

START_TEST(a_request_is_repeated_until_there_is_a_new_version)
{
    struct rig rig;
    given(&rig, ALL, 10, 10, 4);
    becomes(&rig, 2, CONTACT_GONE);
    ck_assert_int_eq(take_request(&rig), 3);
    time_passes(&rig, 600);
    ck_assert_int_eq(take_request(&rig), 3);
    controller_commits(&rig, 3);
    time_passes(&rig, 10 * LAG_MS);
    ck_assert_int_eq(take_request(&rig), NOTHING);
    ck_assert(!rig.needs_ticks);
}
END_TEST

START_TEST(a_member_that_is_gone_is_evicted_once_something_waits_for_it)
{
    struct rig rig;
    given(&rig, ALL, 10, 10, 10);
    becomes(&rig, 2, CONTACT_GONE);
    ck_assert_int_eq(take_request(&rig), NOTHING);
    ck_assert(!rig.needs_ticks);
    syncs(&rig, 0, 11);
    ck_assert_int_eq(take_request(&rig), 3);
}
END_TEST

START_TEST(a_member_that_is_always_a_little_behind_stays)
{
    struct rig rig;
    given(&rig, ALL, 0, 0, 0);
    for (int64_t end = 3; end < 100; end++) {
        syncs(&rig, 0, end);
        syncs(&rig, 1, end);
        syncs(&rig, 2, end - 3);
        time_passes(&rig, TICK_MS);
    }
    ck_assert_int_eq(take_request(&rig), NOTHING);
}
END_TEST

START_TEST(below_the_minimum_nothing_is_committed_and_a_proposal_does_not_count)
{
    struct rig rig;
    given(&rig, 1, 10, 10, 10);
    becomes(&rig, 1, CONTACT_LIVE);
    syncs_from(&rig, 0, 5, 10);
    syncs_from(&rig, 1, 5, 10);
    ck_assert_int_eq(take_request(&rig), 3);
    ck_assert_int_eq(rig.isr.high_watermark, 0);
    ck_assert_int_eq(rig.isr.committed_start, 0);
    controller_commits(&rig, 3);
    ck_assert_int_eq(rig.isr.high_watermark, 10);
    ck_assert_int_eq(rig.isr.committed_start, 5);
}
END_TEST

START_TEST(a_proposed_member_counts_even_after_the_leader_has_changed_its_mind)
{
    struct rig rig;
    given(&rig, 3, 10, 10, 10);
    becomes(&rig, 2, CONTACT_LIVE);
    ck_assert_int_eq(take_request(&rig), ALL);
    becomes(&rig, 2, CONTACT_GONE);
    ck_assert_int_eq(take_request(&rig), 3);
    syncs(&rig, 0, 20);
    syncs(&rig, 1, 20);
    ck_assert_int_eq(rig.isr.high_watermark, 10);
    controller_commits(&rig, 3);
    ck_assert_int_eq(rig.isr.high_watermark, 20);
}
END_TEST

START_TEST(admission_needs_the_start_of_the_epoch_and_the_committed_start)
{
    struct rig rig;
    given(&rig, 3, 10, 5, 5);
    rig.isr.epoch_start = 10;
    syncs_from(&rig, 0, 2, 10);
    syncs_from(&rig, 1, 2, 5);
    becomes(&rig, 2, CONTACT_LIVE);
    syncs_from(&rig, 2, 2, 9);
    syncs_from(&rig, 2, 1, 10);
    ck_assert_int_eq(take_request(&rig), NOTHING);
    syncs_from(&rig, 2, 2, 10);
    ck_assert_int_eq(take_request(&rig), ALL);
}
END_TEST

START_TEST(the_slowest_follower_is_admitted_under_steady_load)
{
    struct rig rig;
    given(&rig, 3, 5, 5, 2);
    becomes(&rig, 2, CONTACT_LIVE);
    for (int64_t end = 6; end < 10; end++) {
        syncs(&rig, 0, end);
        syncs(&rig, 1, end);
        syncs(&rig, 2, end - 3);
    }
    ck_assert_int_eq(take_request(&rig), ALL);
}
END_TEST

START_TEST(a_follower_whose_disk_hangs_holds_up_commits_only_once)
{
    struct rig rig;
    given(&rig, ALL, 10, 10, 4);
    becomes(&rig, 2, CONTACT_LIVE);
    time_passes(&rig, 2 * LAG_MS);
    controller_commits(&rig, take_request(&rig));
    for (int64_t end = 11; end < 50; end++) {
        time_passes(&rig, TICK_MS);
        syncs(&rig, 0, end);
        syncs(&rig, 1, end);
        ck_assert_int_eq(rig.isr.high_watermark, end);
    }
    syncs(&rig, 2, 49);
    ck_assert_int_eq(take_request(&rig), ALL);
}
END_TEST

START_TEST(a_refused_admission_is_asked_for_again_after_a_pause)
{
    struct rig rig;
    given(&rig, 3, 10, 10, 10);
    becomes(&rig, 2, CONTACT_LIVE);
    ck_assert_int_eq(take_request(&rig), ALL);
    controller_commits(&rig, 3);
    ck_assert_int_eq(take_request(&rig), NOTHING);
    time_passes(&rig, LAG_MS);
    ck_assert_int_eq(take_request(&rig), ALL);
}
END_TEST

static void something_happens(struct rig *rig, struct rng *rng, int64_t ends[3], bool pending[8])
{
    size_t replica = rng_below(rng, 3);
    int granted = (int)rng_below(rng, 8);
    switch (rng_below(rng, 5)) {
    case 0:
        if (replica > 0)
            becomes(rig, replica, (enum contact)rng_below(rng, 3));
        break;
    case 1:
        time_passes(rig, (int64_t)rng_below(rng, LAG_MS));
        break;
    case 2:
        if (pending[granted]) {
            memset(pending, 0, 8 * sizeof *pending);
            controller_commits(rig, rng_one_in(rng, 4) ? rig->assignment.in_sync : granted);
        }
        break;
    default:
        ends[replica] += (int64_t)rng_below(rng, 5);
        ends[replica] = MIN(ends[replica], ends[0] + 2);
        syncs(rig, replica, ends[replica]);
    }
    if (rig->asked != NOTHING)
        pending[take_request(rig)] = true;
}

START_TEST(whichever_request_is_granted_every_member_has_all_that_is_committed)
{
    struct rng rng = {test_seed()};
    struct rig rig;
    given(&rig, ALL, 0, 0, 0);
    int64_t ends[3] = {0};
    bool pending[8] = {false};
    for (int round = 0; round < 200000; round++) {
        int64_t before = rig.isr.high_watermark;
        something_happens(&rig, &rng, ends, pending);
        int could_lead = rig.assignment.in_sync;
        for (int set = 0; set < 8; set++)
            could_lead |= pending[set] ? set : 0;
        bool safe = rig.isr.high_watermark >= before &&
                    (rig.isr.high_watermark == before || assignment_has_minimum(&rig.assignment));
        for (size_t i = 0; i < 3; i++)
            safe &= (could_lead & replica_bit(i)) == 0 || ends[i] >= rig.isr.high_watermark;
        if (!safe)
            ck_abort_msg("the watermark is wrong in round %d", round);
    }
    ck_assert_int_gt(rig.isr.high_watermark, 10000);
}
END_TEST

TEST_SUITE(isr, the_watermark_waits_for_the_leaders_own_sync,
           a_laggard_holds_back_the_watermark_until_the_controller_removes_it,
           a_request_is_repeated_until_there_is_a_new_version,
           a_member_that_is_gone_is_evicted_once_something_waits_for_it,
           a_member_that_is_always_a_little_behind_stays,
           below_the_minimum_nothing_is_committed_and_a_proposal_does_not_count,
           a_proposed_member_counts_even_after_the_leader_has_changed_its_mind,
           admission_needs_the_start_of_the_epoch_and_the_committed_start,
           the_slowest_follower_is_admitted_under_steady_load,
           a_follower_whose_disk_hangs_holds_up_commits_only_once,
           a_refused_admission_is_asked_for_again_after_a_pause,
           whichever_request_is_granted_every_member_has_all_that_is_committed);
