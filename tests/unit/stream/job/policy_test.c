/* Restarts, rewrites, the dealing of tasks, and options. */
#include "client/stream/job/dealing.h"
#include "client/stream/job/restarts.h"
#include "client/stream/job/rewrite.h"
#include "client/stream/job/tuning.h"
#include "client/stream/plan/layout.h"
#include "client/stream/state/state.h"
#include "common/base/rng.h"
#include "tests/unit/harness.h"

#define GROUPS 256
#define MEMBERS_MAX 6
#define TASKS_AT_MOST 16

/* `times_ms` ends with -1. */
static void expect_delays(const leat_job *given, const int64_t *times_ms, const char *wanted)
{
    leat_job job = *given;
    leat_job settled;
    leat_options client;
    struct restarts restarts = {0};
    struct buffer got = {0};
    job.name = "job";
    ck_assert_int_eq(job_settle(&job, &settled, &client, NULL), LEAT_OK);
    for (; *times_ms >= 0; times_ms++)
        buffer_format(&got, " %d", (int)restarts_judge(&restarts, &settled, *times_ms));
    ck_assert_str_eq((const char *)got.data + 1, wanted);
    restarts_free(&restarts);
    buffer_free(&got);
}

START_TEST(each_restart_strategy_keeps_its_word)
{
    expect_delays(LEAT_JOB(), (int64_t[]){0, -1}, "-1");
    expect_delays(LEAT_JOB(.restart = LEAT_RESTART_FIXED_DELAY), (int64_t[]){0, 1, 2, 999999, -1},
                  "1000 1000 1000 -1");
    expect_delays(LEAT_JOB(.restart = LEAT_RESTART_BACKOFF, .restart_delay_ms = 10,
                           .restart_max_delay_ms = 50, .restart_period_ms = 100),
                  (int64_t[]){0, 10, 30, 70, 219, 369, -1}, "10 20 40 50 50 10");
    expect_delays(LEAT_JOB(.restart = LEAT_RESTART_FAILURE_RATE, .restart_limit = 2,
                           .restart_delay_ms = 5, .restart_period_ms = 100),
                  (int64_t[]){0, 50, 100, 150, 199, -1}, "5 5 5 5 -1");
}
END_TEST

START_TEST(a_bad_option_is_refused_by_name)
{
    leat_job settled;
    leat_options client;
    leat_error err;
    ck_assert_int_eq(job_settle(LEAT_JOB(.name = "a b"), &settled, &client, &err), LEAT_INVALID);
    ck_assert_ptr_nonnull(strstr(err.message, "\"a b\" cannot name a job"));
    ck_assert_int_eq(job_settle(LEAT_JOB(.name = "a", .keep_ms = -1), &settled, &client, &err),
                     LEAT_INVALID);
    ck_assert_ptr_nonnull(strstr(err.message, "keep_ms is -1"));
}
END_TEST

static void write_group(struct chain *chain, size_t index, uint64_t start, uint64_t bytes)
{
    struct chain_group *group = &chain->groups.items[index];
    if (group->bytes == 0)
        group->base.position = start;
    group->bytes += bytes;
    chain->end.position += bytes;
}

/* Each snapshot changes a part of each of the first `hot` groups, which have 4 MiB each. */
static void check_rewrites(size_t hot, uint64_t change_bytes)
{
    const uint64_t size = 4 << 20;
    struct chain chains[CHAIN_COUNT] = {{.first_group = TASK_GROUP}, {.first_group = 0}};
    struct chain *chain = &chains[CHAIN_KEYED];
    uint64_t sizes[TASK_GROUP + 1] = {0};
    bool whole[TASK_GROUP + 1];
    *VECTOR_PUSH(&chains[CHAIN_OWN].groups) = (struct chain_group){0};
    for (size_t i = 0; i < GROUPS; i++) {
        *VECTOR_PUSH(&chain->groups) = (struct chain_group){0};
        write_group(chain, i, 0, sizes[i] = size);
    }
    const uint64_t snapshots = 2000;
    for (uint64_t n = 0; n < snapshots; n++) {
        uint64_t start = chain->end.position;
        (void)rewrite_choose(chains, sizes, hot * change_bytes, whole);
        for (size_t i = 0; i < GROUPS; i++) {
            if (whole[i])
                chain->groups.items[i].bytes = 0;
            if (whole[i] || i < hot)
                write_group(chain, i, start, whole[i] ? size : change_bytes);
        }
        if (chain->end.position - start > 2 * hot * change_bytes + GROUPS * size / 7 ||
            chain->end.position - chain_start(chain).position > 5 * size * GROUPS)
            ck_abort_msg("snapshot %d is too large, or needs too much", (int)n);
    }
    ck_assert_uint_le(chain->end.position, GROUPS * size + 3 * snapshots * hot * change_bytes);
    chain_free(&chains[CHAIN_OWN]);
    chain_free(chain);
}

START_TEST(rewrites_are_spread_out_and_bound_what_a_restore_reads)
{
    check_rewrites(GROUPS, 100 << 10);
    check_rewrites(GROUPS, 3 << 20);
    check_rewrites(2, 2 << 20); /* The others pin the start. */
}
END_TEST

static bool keep_all(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context, (void)row, (void)scope;
    return true;
}

static leat_pipeline *given_two_stages(void)
{
    leat_pipeline *pipeline = leat_pipeline_new(NULL);
    leat_stream *rows = leat_key_by(leat_from_topic(pipeline, "in", NULL), "key");
    leat_print(leat_filter(rows, keep_all, NULL), NULL);
    ck_assert_int_eq(leat_pipeline_check(pipeline, NULL), LEAT_OK);
    return pipeline;
}

static void check_evenness(const int32_t *owners, size_t count, size_t members)
{
    size_t loads[MEMBERS_MAX] = {0};
    for (size_t i = 0; i < count; i++) {
        ck_assert_int_ge(owners[i], 0);
        loads[owners[i]]++;
    }
    for (size_t i = 0; i < members; i++)
        ck_assert(loads[i] == count / members || loads[i] == count / members + 1);
}

START_TEST(each_stage_is_spread_evenly_and_no_task_moves_before_it_is_given_up)
{
    leat_pipeline *pipeline = given_two_stages();
    struct rng rng = {test_seed()};
    for (int run = 0; run < 300; run++) {
        size_t width = 2 + rng_below(&rng, TASKS_AT_MOST / 2 - 1);
        size_t count = layout_task_count(pipeline, (uint32_t)width);
        size_t members = 1 + rng_below(&rng, MEMBERS_MAX);
        int32_t owners[TASKS_AT_MOST];
        int32_t assignees[TASKS_AT_MOST];
        struct plan_topic topic = {0, count, (int32_t[]){0, 1, 2, 3, 4, 5}, members};
        struct plan plan = {members, &topic, 1, count, owners, assignees};
        ck_assert_uint_eq(count, 2 * width);
        for (size_t i = 0; i < count; i++)
            owners[i] = (int32_t)rng_below(&rng, members + 2) - 2;
        for (int round = 0; round < 3; round++) {
            deal_tasks(pipeline, &plan);
            for (size_t i = 0; i < count; i++) {
                ck_assert(owners[i] == NOBODY || assignees[i] == owners[i] ||
                          (assignees[i] == NOBODY && round == 0));
                owners[i] = assignees[i];
            }
        }
        check_evenness(owners, width, members);
        check_evenness(owners + width, width, members);
        check_evenness(owners, count, members);
    }
    leat_pipeline_free(pipeline);
}
END_TEST

TEST_SUITE(policy, each_restart_strategy_keeps_its_word, a_bad_option_is_refused_by_name,
           rewrites_are_spread_out_and_bound_what_a_restore_reads,
           each_stage_is_spread_evenly_and_no_task_moves_before_it_is_given_up);
