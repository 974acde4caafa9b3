#include "tests/unit/storage/rig.h"

#include <stdlib.h>

static void trim(struct rig *rig, int64_t offset)
{
    log_lock(rig->log);
    log_trim(rig->log, offset);
    log_unlock(rig->log);
    rig_settle(rig);
}

static void expire(struct rig *rig, int64_t retention_ms, int64_t retention_bytes)
{
    log_lock(rig->log);
    log_expire(rig->log, retention_ms, retention_bytes, INT64_MAX, rig_now_ms(rig));
    log_unlock(rig->log);
    rig_settle(rig);
}

static size_t count_files(struct rig *rig, const char *part)
{
    disk_files files = disk_find(rig->disk, part);
    size_t count = files.count;
    disk_files_free(&files);
    return count;
}

static void check_time_lookup(struct rig *rig, int64_t time_ms)
{
    struct log_bounds bounds = rig_bounds(rig);
    struct sample expected = {-1, -1, 0, 0};
    for (int64_t offset = bounds.durable_end - 1; offset >= bounds.start; offset--) {
        struct sample sample = rig->model.items[offset];
        if (sample.time_ms >= (time_ms == LOG_GREATEST_TIME ? expected.time_ms : time_ms))
            expected = sample;
    }
    struct log_match match;
    ck_assert_ok(log_find_time(rig->log, time_ms, bounds.durable_end, &match, &rig->err),
                 &rig->err);
    ck_assert_int_eq(match.offset, expected.offset);
    ck_assert_int_eq(match.time_ms, expected.time_ms);
}

/* A read starts with the batch that holds the offset, and keeps to its limits. */
static void check_one_read(struct rig *rig)
{
    struct log_bounds bounds = rig_bounds(rig);
    if (bounds.start == bounds.durable_end)
        return;
    struct log_read read = {
        .offset = bounds.start +
                  (int64_t)rng_below(&rig->rng, (uint64_t)(bounds.durable_end - bounds.start)),
        .limit = bounds.durable_end,
        .max_bytes = rng_below(&rig->rng, 20000),
        .at_least_one = rng_one_in(&rig->rng, 2)};
    struct log_batches batches;
    ck_assert_ok(log_read(rig->log, &read, &batches, &rig->err), &rig->err);
    struct batch_header first = {0};
    if (batches.bytes.size > 0 || read.at_least_one) {
        ck_assert_ok(batch_read_header(batches.bytes, &first, &rig->err), &rig->err);
        ck_assert(first.base_offset <= read.offset && read.offset < batch_next_offset(&first));
    }
    ck_assert(batches.bytes.size <= read.max_bytes ||
              (read.at_least_one && batches.bytes.size == first.size));
    samples got = {0};
    rig_decode(rig, batches.bytes, &got);
    int64_t next = first.base_offset + (int64_t)got.count;
    ck_assert(got.count == 0 ||
              (got.items[got.count - 1].offset == next - 1 && next <= read.limit));
    ck_assert_int_eq(batches.more, got.count == 0 || next < read.limit);
    free(got.items);
    log_batches_free(&batches);
}

/* What was durable stays; anything after it may go, from the end. */
static void restart_and_compare(struct rig *rig, enum ending ending)
{
    struct log_bounds before = rig_bounds(rig);
    rig_restart(rig, ending);
    struct log_bounds after = rig_bounds(rig);
    ck_assert_int_ge(after.end, ending == CLEAN_STOP ? before.end : before.durable_end);
    ck_assert_int_le(after.end, before.end);
    rig->model.count = (size_t)after.end;
    rig_assert_holds_all_from(rig, before.start);
}

static void take_a_step(struct rig *rig, bool power_may_fail)
{
    struct log_bounds bounds = rig_bounds(rig);
    uint64_t choice = rng_below(&rig->rng, 100);
    rig->codec =
        rng_one_in(&rig->rng, 8) ? (enum compression)rng_below(&rig->rng, 5) : COMPRESSION_NONE;
    if (choice < 50) {
        rig_append_drawn(rig, 4, 100, 0);
    } else if (choice < 53) {
        rig_append_drawn(rig, 20, 5000, 0);
    } else if (choice < 75) {
        store_commit(rig->store);
        for (uint64_t steps = rng_below(&rig->rng, 12); steps > 0; steps--)
            sim_workers_step(rig->workers);
    } else if (choice < 80) {
        rig->schedule.now_us += 600000;
        store_tick(rig->store);
    } else if (choice < 90) {
        check_one_read(rig);
    } else if (choice < 95) {
        check_time_lookup(rig, rng_one_in(&rig->rng, 4)
                                   ? LOG_GREATEST_TIME
                                   : (int64_t)rng_below(&rig->rng, rig->model.count + 400));
    } else if (choice < 96) {
        trim(rig, bounds.start + (int64_t)rng_below(
                                     &rig->rng, (uint64_t)(bounds.durable_end - bounds.start) + 1));
    } else if (choice < 98) {
        rig->policy.durable = power_may_fail || !rig->policy.durable;
    } else {
        restart_and_compare(rig, (enum ending)rng_below(&rig->rng, power_may_fail ? 3 : 2));
    }
}

START_TEST(a_log_agrees_with_its_model_through_appends_trims_and_crashes)
{
    for (uint64_t round = 0; round < 24; round++) {
        struct rig *rig = rig_new(test_seed() + round);
        rig->policy.segment_bytes = 1024U << rng_below(&rig->rng, 11);
        rig->policy.index_interval_bytes = (uint32_t)rng_below(&rig->rng, 3) * 400;
        for (int step = 0; step < 600; step++)
            take_a_step(rig, round % 2 == 0);
        restart_and_compare(rig, CLEAN_STOP);
        rig_free(rig);
    }
}
END_TEST

START_TEST(the_durable_end_moves_only_with_a_sync_and_one_sync_serves_many_appends)
{
    struct rig *rig = rig_new(test_seed());
    rig_append_drawn(rig, 1, 10, 0);
    rig_settle(rig);
    uint64_t syncs = rig->disk->counts.syncs;
    for (int i = 0; i < 50; i++)
        rig_append_drawn(rig, 1, 10, 0);
    ck_assert_int_eq(rig_bounds(rig).durable_end, 1);
    rig_settle(rig);
    ck_assert_int_eq(rig_bounds(rig).durable_end, 51);
    ck_assert_uint_eq(rig->disk->counts.syncs, syncs + 1);
    rig_free(rig);
}
END_TEST

START_TEST(a_power_cut_leaves_an_unjournalled_log_all_that_a_checkpoint_covered)
{
    for (uint64_t round = 0; round < 40; round++) {
        struct rig *rig = rig_new(test_seed() + round);
        rig->policy.durable = false;
        rig->policy.segment_bytes = 20000;
        for (int i = 0; i < 30; i++)
            rig_append_drawn(rig, 4, 500, 0);
        rig_checkpoint(rig);
        int64_t covered = rig_bounds(rig).end;
        for (int i = 0; i < 30; i++)
            rig_append_drawn(rig, 4, 500, 0);
        rig_restart(rig, POWER_CUT);
        ck_assert_int_ge(rig_bounds(rig).end, covered);
        rig->model.count = (size_t)rig_bounds(rig).end;
        rig_assert_holds_all_from(rig, 0);
        rig_free(rig);
    }
}
END_TEST

START_TEST(retention_by_time_counts_from_the_append_and_takes_the_last_segment_too)
{
    struct rig *rig = rig_new(test_seed());
    rig->policy.segment_ms = 5000;
    struct sample ancient = {.time_ms = 1, .key = NO_KEY, .value_bytes = 10};
    rig_append(rig, &ancient, 1);
    rig->schedule.now_us += 6000000;
    rig_append(rig, &ancient, 1);
    rig_settle(rig);
    ck_assert_int_eq(log_append_time_ms(rig->log, 0), rig_now_ms(rig) - 6000);
    ck_assert_int_eq(log_append_time_ms(rig->log, 2), -1);
    expire(rig, 6000, -1);
    rig_assert_holds_all_from(rig, 0);
    expire(rig, 5999, -1);
    rig_assert_holds_all_from(rig, 1);

    rig->schedule.now_us += 6000000;
    expire(rig, 5999, -1);
    rig_checkpoint(rig);
    ck_assert_uint_eq(count_files(rig, ".log"), 0);
    rig_restart(rig, POWER_CUT);
    rig_append(rig, &ancient, 1);
    rig_settle(rig);
    rig_assert_holds_all_from(rig, 2);
    rig_free(rig);
}
END_TEST

START_TEST(retention_by_size_keeps_at_least_that_much)
{
    struct rig *rig = rig_new(test_seed());
    rig->policy.segment_bytes = 1100;
    for (int i = 0; i < 10; i++)
        rig_append(rig, &(struct sample){.key = NO_KEY, .value_bytes = 930}, 1); /* 1000 bytes */
    rig_settle(rig);
    expire(rig, -1, 3001);
    rig_assert_holds_all_from(rig, 6);
    expire(rig, -1, 3000);
    rig_assert_holds_all_from(rig, 7);
    rig_free(rig);
}
END_TEST

START_TEST(the_epoch_table_survives_a_crash_and_follows_the_start)
{
    struct rig *rig = rig_new(test_seed());
    for (int run = 0; run < 3; run++) {
        rig_append(rig, (struct sample[]){{.key = 1}, {.key = 2}}, 2);
        rig_settle(rig);
        rig_restart(rig, POWER_CUT);
    }
    trim(rig, 3);
    rig_restart(rig, POWER_CUT);
    const struct epoch_start *epochs = NULL;
    ck_assert_uint_eq(log_epochs(rig->log, &epochs), 2);
    ck_assert(epochs[0].epoch == 2 && epochs[0].offset == 3);
    ck_assert(epochs[1].epoch == 3 && epochs[1].offset == 4);
    rig_free(rig);
}
END_TEST

START_TEST(a_read_that_may_not_wait_gives_up_on_cold_data)
{
    struct rig *rig = rig_new(test_seed());
    rig_append_drawn(rig, 1, 10, 0);
    rig_checkpoint(rig);
    disk_evict(rig->disk);
    struct log_read read = {.limit = 1, .at_least_one = true, .cached_only = true};
    struct log_batches batches;
    ck_assert_int_eq(log_read(rig->log, &read, &batches, &rig->err), LEAT_AGAIN);
    rig_assert_holds_all_from(rig, 0);
    ck_assert_ok(log_read(rig->log, &read, &batches, &rig->err), &rig->err);
    log_batches_free(&batches);
    rig_free(rig);
}
END_TEST

START_TEST(a_large_read_of_cached_bytes_copies_nothing_and_is_checked_all_the_same)
{
    struct rig *rig = rig_new(test_seed());
    for (int i = 0; i < 100; i++)
        rig_append(rig, &(struct sample){.key = NO_KEY, .value_bytes = 9930}, 1); /* 10,000 bytes */
    rig_settle(rig);
    disk_files files = disk_find(rig->disk, ".log");
    disk_flip_bit(rig->disk, files.items[0].path, 505000, 0);
    disk_files_free(&files);
    struct log_batches batches;
    ck_assert_ok(log_read(rig->log,
                          &(struct log_read){.offset = 10, .limit = 100, .max_bytes = 800000},
                          &batches, &rig->err),
                 &rig->err);
    samples got = {0};
    rig_decode(rig, batches.bytes, &got);
    ck_assert(batches.memory == NULL && batches.more);
    ck_assert(got.count == 40 && got.items[0].offset == 10);
    free(got.items);
    log_batches_free(&batches);
    struct log_read at_damage = {.offset = 50, .limit = 100, .max_bytes = 800000};
    ck_assert_int_eq(log_read(rig->log, &at_damage, &batches, &rig->err), LEAT_CORRUPT);
    rig_free(rig);
}
END_TEST

START_TEST(an_idle_log_lets_go_of_its_files_and_causes_no_more_writes)
{
    struct rig *rig = rig_new(test_seed());
    uint64_t open_files = rig->disk->counts.open_files;
    rig_append_drawn(rig, 1, 10, 0);
    rig_checkpoint(rig);
    rig_checkpoint(rig);
    ck_assert_uint_eq(rig->disk->counts.open_files, open_files);
    uint64_t operations = rig->disk->counts.operations;
    rig_checkpoint(rig);
    ck_assert_uint_eq(rig->disk->counts.operations, operations);
    rig_free(rig);
}
END_TEST

TEST_SUITE(log, a_log_agrees_with_its_model_through_appends_trims_and_crashes,
           the_durable_end_moves_only_with_a_sync_and_one_sync_serves_many_appends,
           a_power_cut_leaves_an_unjournalled_log_all_that_a_checkpoint_covered,
           retention_by_time_counts_from_the_append_and_takes_the_last_segment_too,
           retention_by_size_keeps_at_least_that_much,
           the_epoch_table_survives_a_crash_and_follows_the_start,
           a_read_that_may_not_wait_gives_up_on_cold_data,
           a_large_read_of_cached_bytes_copies_nothing_and_is_checked_all_the_same,
           an_idle_log_lets_go_of_its_files_and_causes_no_more_writes);
