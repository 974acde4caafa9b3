#include "broker/replica/agreement.h"
#include "common/base/rng.h"
#include "tests/unit/harness.h"

#define MAX_END 256

/* A record is known by its offset and its epoch. */
struct model {
    int32_t epoch_at[MAX_END];
    int64_t start;
    int64_t end;
    int64_t purged_end;
    struct epoch_start epochs[MAX_END];
};

/* One digit for each record: its epoch. */
static struct model model_of(const char *epochs, int64_t start)
{
    struct model model = {.start = start};
    for (; *epochs != '\0'; epochs++)
        model.epoch_at[model.end++] = *epochs - '0';
    return model;
}

static struct log_outline outline(struct model *model)
{
    struct log_outline log = {model->epochs, 0, model->start, model->end, model->purged_end};
    for (int64_t offset = model->start; offset < model->end; offset++)
        if (offset == model->start || model->epoch_at[offset] != model->epoch_at[offset - 1])
            model->epochs[log.epoch_count++] =
                (struct epoch_start){offset, model->epoch_at[offset]};
    return log;
}

struct outcome {
    int cuts;
    int restarts;
};

static struct outcome agree(struct model *follower, struct model *leader)
{
    struct log_outline theirs = outline(leader);
    for (struct outcome outcome = {0}; outcome.cuts + outcome.restarts < MAX_END;) {
        struct log_outline ours = outline(follower);
        struct claim claim = agreement_claim(&ours);
        switch (agreement_judge(&theirs, claim)) {
        case VERDICT_AGREED:
            return outcome;
        case VERDICT_CUT:
            outcome.cuts++;
            follower->end = agreement_cut(&ours, outline_epoch_end(&theirs, claim.last_epoch));
            follower->start = MIN(follower->start, follower->end);
            break;
        case VERDICT_RESTART:
            outcome.restarts++;
            follower->start = follower->end = leader->start;
            follower->purged_end = leader->purged_end;
            break;
        }
    }
    ck_abort_msg("they never agree");
}

START_TEST(a_follower_that_is_only_behind_keeps_everything)
{
    struct model leader = model_of("1112244", 0);
    struct model follower = model_of("1112", 0);
    struct outcome outcome = agree(&follower, &leader);
    ck_assert_int_eq(outcome.cuts + outcome.restarts, 0);
    ck_assert_int_eq(follower.end, 4);
}
END_TEST

START_TEST(a_follower_loses_what_the_old_leader_gave_to_it_alone)
{
    struct model leader = model_of("11122", 0);
    struct model follower = model_of("1111", 0);
    ck_assert_int_eq(agree(&follower, &leader).cuts, 1);
    ck_assert_int_eq(follower.end, 3);
}
END_TEST

START_TEST(logs_that_led_in_turn_need_more_than_one_cut)
{
    struct model leader = model_of("0224466", 0);
    struct model follower = model_of("0113355", 0);
    ck_assert_int_eq(agree(&follower, &leader).cuts, 3);
    ck_assert_int_eq(follower.end, 1);
}
END_TEST

START_TEST(a_follower_behind_the_leaders_start_begins_there)
{
    struct model leader = model_of("1111111", 5);
    struct model follower = model_of("111", 0);
    ck_assert_int_eq(agree(&follower, &leader).restarts, 1);
    ck_assert_int_eq(follower.start, 5);
}
END_TEST

START_TEST(a_follower_that_has_missed_a_purged_tombstone_is_copied_afresh_but_only_once)
{
    struct model leader = model_of("1111111", 0);
    leader.purged_end = 5;
    struct model follower = model_of("1111", 0);
    ck_assert_int_eq(agree(&follower, &leader).restarts, 1);
    follower.end = 2;
    ck_assert_int_eq(agree(&follower, &leader).restarts, 0);
    follower = model_of("11111", 0);
    ck_assert_int_eq(agree(&follower, &leader).restarts, 0);
}
END_TEST

START_TEST(an_unfinished_copy_of_a_purged_log_does_not_go_on_from_one_that_is_less_so)
{
    struct model leader = model_of("1111111", 0);
    struct model follower = model_of("11", 0);
    follower.purged_end = 5;
    ck_assert_int_eq(agree(&follower, &leader).restarts, 1);
    follower = model_of("11111", 0);
    follower.purged_end = 5;
    ck_assert_int_eq(agree(&follower, &leader).restarts, 0);
}
END_TEST

static int64_t between(struct rng *rng, int64_t low, int64_t high)
{
    return low + (int64_t)rng_below(rng, (uint64_t)(high - low + 1));
}

/* The last offset at which both have the same record, or -1. */
static int64_t last_shared(const struct model *a, const struct model *b)
{
    for (int64_t offset = MIN(a->end, b->end) - 1; offset >= MAX(a->start, b->start); offset--)
        if (a->epoch_at[offset] == b->epoch_at[offset])
            return offset;
    return -1;
}

static int follow(struct rng *rng, struct model *follower, struct model *leader)
{
    int64_t shared = last_shared(follower, leader);
    int cuts = agree(follower, leader).cuts;
    bool right =
        follower->end > shared && follower->end <= leader->end && follower->end >= leader->start;
    for (int64_t offset = MAX(follower->start, leader->start); offset < follower->end; offset++)
        right &= follower->epoch_at[offset] == leader->epoch_at[offset];
    if (!right)
        ck_abort_msg("the follower has lost a shared record, or kept one of its own");
    for (int64_t end = between(rng, follower->end, leader->end); follower->end < end;
         follower->end++)
        follower->epoch_at[follower->end] = leader->epoch_at[follower->end];
    return cuts;
}

/* Anyone is elected, as if uncleanly, and is followed by few. That makes the logs differ most. */
START_TEST(after_any_history_a_follower_keeps_exactly_what_it_shares_with_the_leader)
{
    struct rng rng = {test_seed()};
    int most_cuts = 0;
    for (int history = 0; history < 3000; history++) {
        struct model logs[4] = {0};
        for (int32_t epoch = 0; epoch < 40; epoch++) {
            struct model *leader = &logs[rng_below(&rng, COUNT_OF(logs))];
            for (uint64_t count = rng_below(&rng, 5); count > 0; count--)
                leader->epoch_at[leader->end++] = epoch;
            if (rng_one_in(&rng, 15))
                leader->start = between(&rng, leader->start, leader->end);
            struct model *follower = &logs[rng_below(&rng, COUNT_OF(logs))];
            int cuts = follower == leader ? 0 : follow(&rng, follower, leader);
            most_cuts = MAX(most_cuts, cuts);
        }
    }
    ck_assert_int_ge(most_cuts, 3);
}
END_TEST

TEST_SUITE(agreement, a_follower_that_is_only_behind_keeps_everything,
           a_follower_loses_what_the_old_leader_gave_to_it_alone,
           logs_that_led_in_turn_need_more_than_one_cut,
           a_follower_behind_the_leaders_start_begins_there,
           a_follower_that_has_missed_a_purged_tombstone_is_copied_afresh_but_only_once,
           an_unfinished_copy_of_a_purged_log_does_not_go_on_from_one_that_is_less_so,
           after_any_history_a_follower_keeps_exactly_what_it_shares_with_the_leader);
