/* Truncation and reset, case by case. history_test.c mixes them with everything else. */
#include "storage/log_private.h"
#include "tests/unit/storage/rig.h"

#include <stdlib.h>

static void append_many(struct rig *rig, int count, int32_t value_bytes)
{
    for (int i = 0; i < count; i++)
        rig_append(rig, &(struct sample){.key = NO_KEY, .value_bytes = value_bytes}, 1);
}

static leat_status try_truncate(struct rig *rig, int64_t end)
{
    log_lock(rig->log);
    leat_status status = log_truncate(rig->log, end, &rig->err);
    log_unlock(rig->log);
    return status;
}

static void truncate_at(struct rig *rig, int64_t end)
{
    leat_status status;
    while ((status = try_truncate(rig, end)) == LEAT_AGAIN)
        ck_assert(sim_workers_step(rig->workers));
    ck_assert_ok(status, &rig->err);
    rig->model.count = (size_t)rig_bounds(rig).end;
    rig->epoch++;
}

static void reset_to(struct rig *rig, int64_t offset)
{
    log_lock(rig->log);
    ck_assert_ok(log_reset(rig->log, offset, &rig->err), &rig->err);
    log_unlock(rig->log);
}

START_TEST(a_cut_in_cold_data_is_found_by_a_worker_and_lands_between_batches)
{
    struct rig *rig = rig_new(test_seed());
    rig->policy.index_interval_bytes = 300;
    for (int i = 0; i < 500; i++)
        rig_append(rig, (struct sample[]){{.key = 1}, {.key = 2}}, 2);
    rig_restart(rig, CLEAN_STOP);
    disk_evict(rig->disk);
    uint64_t open_files = rig->disk->counts.open_files;
    ck_assert_int_eq(try_truncate(rig, 303), LEAT_AGAIN);
    ck_assert_uint_eq(rig->disk->counts.open_files, open_files);
    ck_assert_int_eq(rig_bounds(rig).end, 1000);

    truncate_at(rig, 303);
    ck_assert_int_eq(rig_bounds(rig).end, 302);
    append_many(rig, 3, 50);
    rig_settle(rig);
    rig_restart(rig, POWER_CUT);
    rig_assert_holds_all_from(rig, 0);
    rig_free(rig);
}
END_TEST

START_TEST(a_sync_that_began_before_a_cut_vouches_for_nothing_after_it)
{
    struct rig *rig = rig_new(test_seed());
    rig->policy.index_interval_bytes = 0;
    append_many(rig, 10, 50);
    store_commit(rig->store);
    ck_assert(sim_workers_step(rig->workers)); /* The journal has taken the ten. */
    truncate_at(rig, 4);
    append_many(rig, 2, 60);
    while (store_statistics(rig->store).journal_syncs == 0)
        ck_assert(sim_workers_step(rig->workers));
    ck_assert(rig_bounds(rig).durable_end <= 4 && rig_bounds(rig).cutting);
    rig_settle(rig);
    ck_assert(rig_bounds(rig).durable_end == 6 && !rig_bounds(rig).cutting);
    rig_free(rig);
}
END_TEST

START_TEST(mapped_bytes_outlast_a_cut_and_the_appends_that_take_their_offsets)
{
    struct rig *rig = rig_new(test_seed());
    append_many(rig, 50, 9000);
    rig_settle(rig);
    struct log_batches batches;
    struct log_read read = {.limit = 50, .max_bytes = 1 << 20};
    ck_assert_ok(log_read(rig->log, &read, &batches, &rig->err), &rig->err);
    ck_assert_ptr_nonnull(batches.view.ops);
    struct buffer before = {0};
    buffer_put(&before, batches.bytes.data, batches.bytes.size);
    disk_files files = disk_find(rig->disk, ".log");
    const char *path = files.items[0].path;

    truncate_at(rig, 3);
    append_many(rig, 50, 100);
    rig_checkpoint(rig);
    struct buffer file = {0};
    ck_assert_ok(fs_read_all(&rig->disk->fs, path, &file, &rig->err), &rig->err);
    ck_assert_uint_eq(file.size, SEGMENT_HEADER_BYTES + before.size);
    ck_assert_mem_eq(file.data + SEGMENT_HEADER_BYTES, before.data, before.size);
    ck_assert(bytes_equal(batches.bytes, buffer_bytes(&before)));
    rig_assert_holds_all_from(rig, 0);
    log_batches_free(&batches);
    disk_files_free(&files);
    buffer_free(&before);
    buffer_free(&file);
    rig_free(rig);
}
END_TEST

static leat_status cut_meanwhile(void *context, const uint8_t *batch,
                                 const struct batch_header *header, int64_t append_ms,
                                 leat_error *err)
{
    (void)batch, (void)append_ms, (void)err;
    if (header->base_offset == 0) {
        truncate_at(context, 2);
        append_many(context, 20, 7);
        rig_checkpoint(context);
    }
    return LEAT_OK;
}

START_TEST(a_walk_that_a_cut_overtakes_finds_no_damage)
{
    struct rig *rig = rig_new(test_seed());
    append_many(rig, 300, 1000);
    struct segment_walk walk = {.key = {0, INT64_MIN}, .visit = cut_meanwhile, .context = rig};
    struct segment *segment = log_get_segment(rig->log, walk.key);
    ck_assert_ok(log_walk_segment(rig->log, segment, &walk, &rig->err), &rig->err);
    segment_release(segment);
    rig_assert_holds_all_from(rig, 0);
    rig_free(rig);
}
END_TEST

START_TEST(a_reset_needs_no_space_and_gives_it_back)
{
    struct rig *rig = rig_new(test_seed());
    rig->policy.segment_bytes = 100000;
    append_many(rig, 50, 9000);
    rig_checkpoint(rig);
    uint64_t used_bytes = rig->disk->faults.capacity_bytes = rig->disk->counts.used_bytes;
    truncate_at(rig, 45);
    reset_to(rig, 0);
    rig_checkpoint(rig);
    rig_checkpoint(rig);
    ck_assert_uint_lt(rig->disk->counts.used_bytes, used_bytes - 400000);

    rig->model.count = 0;
    append_many(rig, 3, 10);
    rig_settle(rig);
    rig_restart(rig, POWER_CUT);
    rig_assert_holds_all_from(rig, 0);
    rig_free(rig);
}
END_TEST

START_TEST(a_cut_that_is_lost_with_the_journal_leaves_the_log_as_it_was_before)
{
    struct rig *rig = rig_new(test_seed());
    append_many(rig, 10, 50);
    rig_settle(rig);
    truncate_at(rig, 4);
    rig_settle(rig);
    append_many(rig, 1, 50);
    rig_settle(rig);
    rig_stop(rig, PROCESS_KILLED);
    disk_flip_bit(rig->disk, "journal", FS_BLOCK_BYTES + 40, 0);
    ck_assert_ok(rig_start(rig), &rig->err);
    ck_assert(store_past(rig->store).damaged);
    ck_assert(rig_bounds(rig).end == 10 && log_last_epoch(rig->log) == 1);
    disk_files aside = disk_find(rig->disk, "aside/");
    ck_assert_uint_eq(aside.count, 1);
    disk_files_free(&aside);
    rig_free(rig);
}
END_TEST

static leat_status copy_one(struct rig *rig, int64_t offset, int32_t epoch, int64_t append_ms)
{
    uint8_t batch[BATCH_HEADER_BYTES];
    struct batch_header header = {
        .base_offset = offset, .size = sizeof batch, .leader_epoch = epoch};
    batch_write_header(batch, &header);
    log_lock(rig->log);
    leat_status status =
        log_append_copy(rig->log, &rig->policy, batch, &header, append_ms, &rig->err);
    log_unlock(rig->log);
    return status;
}

START_TEST(a_copy_keeps_its_gaps_times_and_purged_end_and_never_goes_back)
{
    struct rig *rig = rig_new(test_seed());
    reset_to(rig, 5);
    log_lock(rig->log);
    log_note_purged(rig->log, 77);
    log_unlock(rig->log);
    ck_assert_ok(copy_one(rig, 8, 3, 5000), &rig->err);
    ck_assert_ok(copy_one(rig, 9, 3, 5999), &rig->err);
    ck_assert_ok(copy_one(rig, 20, 4, 2000), &rig->err);
    ck_assert_int_eq(copy_one(rig, 20, 4, 2000), LEAT_INVALID);
    ck_assert_int_eq(copy_one(rig, 21, 3, 2000), LEAT_INVALID);
    rig_settle(rig);
    rig_restart(rig, POWER_CUT);
    ck_assert(log_purged_end(rig->log) == 77 && log_last_epoch(rig->log) == 4);

    struct log_batches batches;
    struct log_read read = {.offset = 5, .limit = 21, .max_bytes = 1000, .with_times = true};
    ck_assert_ok(log_read(rig->log, &read, &batches, &rig->err), &rig->err);
    const struct append_mark expected[] = {{8, 5000}, {9, 5999}, {20, 2000}};
    ck_assert_uint_eq(batches.times.count, COUNT_OF(expected));
    ck_assert(memcmp(batches.times.items, expected, sizeof expected) == 0);
    log_batches_free(&batches);

    truncate_at(rig, 15);
    ck_assert(rig_bounds(rig).end == 10 && log_last_epoch(rig->log) == 3);
    rig_free(rig);
}
END_TEST

START_TEST(an_unfinished_copy_that_leads_has_purged_nothing_beyond_its_end)
{
    struct rig *rig = rig_new(test_seed());
    reset_to(rig, 5);
    log_lock(rig->log);
    log_note_purged(rig->log, 77);
    log_unlock(rig->log);
    ck_assert_ok(copy_one(rig, 8, 3, 5000), &rig->err);
    log_lock(rig->log);
    log_give_up_copying(rig->log);
    log_unlock(rig->log);
    ck_assert_int_eq(log_purged_end(rig->log), 9);
    rig_settle(rig);
    rig_restart(rig, POWER_CUT);
    ck_assert(log_purged_end(rig->log) == 9 && rig_bounds(rig).end == 9);
    rig_free(rig);
}
END_TEST

/* The write fails in the new segment's header, if there is one, or in the batch. */
static enum disk_verdict fail_a_write(void *context, enum disk_operation operation,
                                      const char *path)
{
    struct rig *rig = context;
    if (operation != DISK_WRITE || strstr(path, ".log") == NULL || rng_one_in(&rig->rng, 2))
        return DISK_PROCEED;
    return DISK_FAIL;
}

START_TEST(a_batch_whose_write_failed_never_takes_the_place_of_a_later_one)
{
    for (uint64_t round = 0; round < 200; round++) {
        struct rig *rig = rig_new(test_seed() + round);
        rig->policy.durable = false;
        rig->policy.segment_bytes = round % 2 == 0 ? 200 : 20000;
        append_many(rig, 3, 100);
        rig->disk->faults = (struct disk_faults){.context = rig, .judge = fail_a_write};
        while (rig_try_append(rig, &(struct sample){.key = 1, .value_bytes = 100}, 1) == LEAT_OK) {
        }
        rig->disk->faults.judge = NULL;
        append_many(rig, 2, 100);
        rig_restart(rig, POWER_CUT);
        rig->model.count = (size_t)rig_bounds(rig).end;
        rig_assert_holds_all_from(rig, 0);
        rig_free(rig);
    }
}
END_TEST

static enum disk_verdict fail_every_write(void *context, enum disk_operation operation,
                                          const char *path)
{
    (void)context;
    return operation == DISK_WRITE && strstr(path, ".log") != NULL ? DISK_FAIL : DISK_PROCEED;
}

START_TEST(a_failed_write_does_not_show_a_deletion_before_it_is_durable)
{
    for (uint64_t round = 0; round < 12; round++) {
        struct rig *rig = rig_new(test_seed() + round);
        rig->policy.durable = round % 2 == 0;
        append_many(rig, 3, 100);
        rig_settle(rig);
        int64_t end = rig_bounds(rig).end;
        log_lock(rig->log);
        log_trim(rig->log, end);
        log_unlock(rig->log);
        rig->disk->faults = (struct disk_faults){.judge = fail_every_write};
        ck_assert_int_ne(rig_try_append(rig, &(struct sample){.key = 1, .value_bytes = 100}, 1),
                         LEAT_OK);
        rig->disk->faults.judge = NULL;
        ck_assert_int_eq(rig_bounds(rig).start, 0);
        rig_assert_holds_all_from(rig, 0);

        rig_settle(rig);
        ck_assert_int_eq(rig_bounds(rig).start, end);
        append_many(rig, 2, 100);
        rig_settle(rig);
        rig_restart(rig, rig->policy.durable ? POWER_CUT : PROCESS_KILLED);
        ck_assert_int_eq(rig_bounds(rig).start, end);
        rig_assert_holds_all_from(rig, end);
        rig_free(rig);
    }
}
END_TEST

TEST_SUITE(cut, a_cut_in_cold_data_is_found_by_a_worker_and_lands_between_batches,
           a_sync_that_began_before_a_cut_vouches_for_nothing_after_it,
           mapped_bytes_outlast_a_cut_and_the_appends_that_take_their_offsets,
           a_walk_that_a_cut_overtakes_finds_no_damage, a_reset_needs_no_space_and_gives_it_back,
           a_cut_that_is_lost_with_the_journal_leaves_the_log_as_it_was_before,
           a_copy_keeps_its_gaps_times_and_purged_end_and_never_goes_back,
           an_unfinished_copy_that_leads_has_purged_nothing_beyond_its_end,
           a_batch_whose_write_failed_never_takes_the_place_of_a_later_one,
           a_failed_write_does_not_show_a_deletion_before_it_is_durable);
