/* What shows only with many records. */
#include "tests/system/job_runtime/works.h"

#define AHEAD_ROWS 400000
#define BEHIND_ROWS 2500
#define BEHIND_BYTES 10000
/* The epoch that finds the partitions has a snapshot. A short one leaves most rows to replay. */
#define EPOCH_MS 1

/* Partition 0 has many small records, which come quickly. Partition 1 has large ones, all earlier.
 */
static void send_both(struct stage *stage)
{
    static const uint8_t value[BEHIND_BYTES];
    for (int64_t i = 0; i < AHEAD_ROWS + BEHIND_ROWS; i++) {
        bool is_behind = i < BEHIND_ROWS;
        leat_record record = {.value = bytes_of(value, is_behind ? sizeof value : 1),
                              .time_ms = TIME_OF(0) + i,
                              .partition = is_behind,
                              .flags = LEAT_SEND_TO_PARTITION};
        OK(leat_send(stage->client, stage->topic, &record, &stage->err));
    }
    OK(leat_flush(stage->client, PATIENCE_MS, &stage->err));
}

struct race {
    int64_t ahead;
    int64_t behind;
    int64_t ahead_at_the_end; /* Of the partition that is behind. */
    int64_t fails_at;
};

static bool note_row(void *context, const leat_row *row, leat_scope *scope)
{
    struct race *race = context;
    if (leat_row_time(row) >= TIME_OF(0) + BEHIND_ROWS)
        race->ahead++;
    else if (++race->behind == BEHIND_ROWS)
        race->ahead_at_the_end = race->ahead;
    if (race->ahead + race->behind == race->fails_at)
        leat_fail(scope, "it has tripped");
    return false;
}

static leat_status run_race(struct works *works, struct race *race)
{
    struct stage *stage = works->stage;
    leat_pipeline *pipeline = leat_pipeline_new(NULL);
    leat_stream *rows =
        leat_from_topic(pipeline, stage->topic, LEAT_SOURCE(.in_order = true, .until_end = true));
    leat_to_topic(leat_pure(leat_filter(rows, note_row, race)), works->output, NULL);
    leat_status status = leat_run(pipeline,
                                  REPLAYING_JOB(.name = stage->group, .brokers = stage_brokers(),
                                                .no_local_files = true, .epoch_ms = EPOCH_MS),
                                  &stage->err);
    leat_pipeline_free(pipeline);
    return status;
}

START_TEST(a_partition_far_ahead_waits_and_a_replay_keeps_to_the_same_order)
{
    struct works *works = works_open(2);
    struct stage *stage = works->stage;
    struct race first = {.fails_at = AHEAD_ROWS + BEHIND_ROWS};
    struct race second = {0};
    send_both(stage);
    ck_assert_int_ne(run_race(works, &first), LEAT_OK);
    ck_assert_int_eq(first.behind, BEHIND_ROWS);
    ck_assert_int_lt(first.ahead_at_the_end, AHEAD_ROWS);
    OK(run_race(works, &second));
    ck_assert_int_gt(second.ahead, AHEAD_ROWS / 2);
    ck_assert_int_le(second.ahead, AHEAD_ROWS);
    works_close(works);
}
END_TEST

TEST_SUITE(volume, a_partition_far_ahead_waits_and_a_replay_keeps_to_the_same_order);
