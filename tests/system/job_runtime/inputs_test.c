/* Topics as a job's sources. */
#include "tests/system/job_runtime/works.h"

#include <stdlib.h>

#define QUICK_METADATA LEAT_OPTIONS(.metadata_max_age_ms = 50, .connect_timeout_ms = PATIENCE_MS)

START_TEST(a_bounded_job_ends_once_and_shows_no_lag)
{
    for (int32_t parallelism = 1; parallelism <= 2; parallelism++) {
        struct works *works = works_open(3);
        const struct design design = {.source.until_end = true};
        const leat_job *job = LEAT_JOB(.parallelism = parallelism);
        works_send_to(works, works->stage->topic, 1, 300);
        run_expect(run_start(works, &design, job), LEAT_OK, "");
        works_await(works);
        ck_assert_int_eq(committed_offset(works->stage, 1), 300);
        works_send(works, 10);
        run_expect(run_start(works, &design, job), LEAT_OK, "");
        works_expect_no_more(works);
        works_close(works);
    }
}
END_TEST

START_TEST(a_new_job_starts_where_it_is_told)
{
    struct works *works = works_open(1);
    works_send(works, KEYS);
    memset(works->wanted, 0, sizeof works->wanted);
    works_send(works, 100);
    const struct design design = {.source.from = {LEAT_AT_OFFSET, KEYS}};
    works_finish(works, run_start(works, &design, LEAT_JOB()));
}
END_TEST

START_TEST(topics_and_partitions_that_come_later_are_read_from_their_start)
{
    struct works *works = works_open(0);
    struct stage *stage = works->stage;
    char *pattern = mem_format("%s.*", stage->topic);
    char *first = mem_format("%s.first", stage->topic);
    char *second = mem_format("%s.second", stage->topic);
    leat_setting keep = {"retention.ms", "-1"};
    const leat_new_topic *one =
        LEAT_NEW_TOPIC(.partitions = 1, .settings = &keep, .setting_count = 1);
    OK(leat_create_topic(stage->client, first, one, &stage->err));
    struct run *run = run_start(works, &(struct design){.topics = pattern},
                                LEAT_JOB(.parallelism = 2, .client = QUICK_METADATA));
    works_send_to(works, first, 0, 50);
    works_await(works);
    OK(leat_add_partitions(stage->client, first, 2, &stage->err));
    OK(leat_create_topic(stage->client, second, one, &stage->err));
    works_send_to(works, first, 1, 50);
    works_send_to(works, second, 0, 50);
    works_await(works);
    run_stop(run);
    free(pattern);
    free(first);
    free(second);
    works_close(works);
}
END_TEST

START_TEST(a_source_may_name_its_own_cluster)
{
    struct works *works = works_open(2);
    const struct design design = {.source.brokers = stage_brokers()};
    struct run *run = run_start(works, &design, REPLAYING_JOB());
    works_pass(works, 100);
    works_pass(works, 100);
    run_crash(works, run);
    ck_assert_int_eq(committed_offset(works->stage, 1), LEAT_NO_OFFSET);
    works_finish(works, run_start(works, &design, LEAT_JOB()));
}
END_TEST

START_TEST(a_topic_that_is_missing_or_was_created_again_is_an_error)
{
    struct works *works = works_open(1);
    struct stage *stage = works->stage;
    struct run *run = run_start(works, NULL, LEAT_JOB());
    works_pass(works, 10);
    run_stop(run);
    OK(leat_delete_topic(stage->client, stage->topic, &stage->err));
    run_expect(run_start(works, NULL, LEAT_JOB()), LEAT_NOT_FOUND, "does not exist");
    OK(leat_create_topic(stage->client, stage->topic, NULL, &stage->err));
    run_expect(run_start(works, NULL, LEAT_JOB()), LEAT_OUT_OF_RANGE, "created again");
    works_close(works);
}
END_TEST

START_TEST(the_log_names_the_partition_that_holds_time_back)
{
    struct works *works = works_open(2);
    struct run *run = run_start(works, &(struct design){.source.in_order = true},
                                LEAT_JOB(.stall_warning_ms = 50));
    works_send_to(works, works->stage->topic, 0, 10);
    works_await(works);
    char *words = mem_format("%s-1 holds event time back", works->stage->topic);
    UNTIL_TRUE(run_has_logged(run, words))
    works_pause();
    ck_assert_int_eq(run_counts(run, "counter").watermark_ms, LEAT_NO_TIME);
    free(words);
    works_finish(works, run);
}
END_TEST

START_TEST(an_idle_partition_stops_holding_time_back)
{
    struct works *works = works_open(2);
    const struct design design = {.source = {.in_order = true, .idle_ms = 50}};
    struct run *run = run_start(works, &design, REPLAYING_JOB(.parallelism = 2));
    works_send_to(works, works->stage->topic, 0, 10);
    works_await(works);
    UNTIL_TRUE(run_counts(run, "counter").watermark_ms > TIME_OF(9))
    works_pause();
    run_crash(works, run);
    works_finish(works, run_start(works, &design, LEAT_JOB(.parallelism = 2)));
}
END_TEST

START_TEST(a_job_at_rest_commits_nothing)
{
    struct works *works = works_open(1);
    struct run *run = run_start(works, NULL, LEAT_JOB());
    works_pass(works, 10);
    run_stop(run);
    char *topic = works_topic(works, ".epochs");
    run = run_start(works, NULL, LEAT_JOB(.epoch_ms = 1));
    UNTIL_TRUE(run_has_logged(run, "goes on from epoch"))
    works_pause();
    int64_t end = works_offset(works, topic, 0, LEAT_LATEST);
    leat_record record;
    ck_assert_int_eq(leat_receive(works->reader, 200, &record, NULL), LEAT_TIMEOUT);
    run_stop(run);
    ck_assert_int_eq(works_offset(works, topic, 0, LEAT_LATEST), end);
    free(topic);
    works_close(works);
}
END_TEST

START_TEST(a_slow_stage_slows_the_source)
{
    struct works *works = works_open(1);
    struct stage *stage = works->stage;
    struct run *run =
        run_start(works, &(struct design){.ballast_bytes = 1000},
                  LEAT_JOB(.parallelism = 2, .threads = 4, .max_backlog_bytes = 10000));
    works_pass(works, KEYS);
    run->blocks = true;
    works_send(works, 100);
    UNTIL_TRUE(committed_offset(stage, 0) >= KEYS + 10)
    works_pause();
    works_send(works, 100);
    leat_record record;
    ck_assert_int_eq(leat_receive(works->reader, 300, &record, NULL), LEAT_TIMEOUT);
    ck_assert_int_le(committed_offset(stage, 0), KEYS + 100);
    run->blocks = false;
    works_finish(works, run);
}
END_TEST

TEST_SUITE(inputs, a_bounded_job_ends_once_and_shows_no_lag, a_new_job_starts_where_it_is_told,
           topics_and_partitions_that_come_later_are_read_from_their_start,
           a_source_may_name_its_own_cluster,
           a_topic_that_is_missing_or_was_created_again_is_an_error,
           the_log_names_the_partition_that_holds_time_back,
           an_idle_partition_stops_holding_time_back, a_job_at_rest_commits_nothing,
           a_slow_stage_slows_the_source);
