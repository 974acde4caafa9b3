/* Replicas that mend each other. Rigs that are given the same records hold the same bytes. */
#include "storage/cleaner.h"
#include "storage/segment.h"
#include "tests/unit/storage/rig.h"

#include <stdlib.h>

#define BATCH_BYTES 100

static void append_many(struct rig *rig, int count)
{
    for (int i = 0; i < count; i++)
        rig_append(rig, &(struct sample){.key = i % 3, .value_bytes = 28}, 1);
    rig_settle(rig);
}

static struct rig *given_a_replica(uint64_t seed, int count)
{
    struct rig *rig = rig_new(seed);
    append_many(rig, count);
    ck_assert_uint_eq(log_size_bytes(rig->log), (uint64_t)count * BATCH_BYTES);
    return rig;
}

static void flip_in_batch(struct rig *rig, int64_t offset, uint64_t byte)
{
    disk_files files = disk_find(rig->disk, ".log");
    disk_flip_bit(rig->disk, files.items[0].path,
                  SEGMENT_HEADER_BYTES + (uint64_t)offset * BATCH_BYTES + byte,
                  (unsigned)rng_below(&rig->rng, 8));
    disk_files_free(&files);
}

static struct offsets first_damage(struct rig *rig)
{
    int64_t offset = 0;
    ck_assert_int_eq(log_scrub(rig->log, &offset, &(int64_t){INT64_MAX}, &rig->err), LEAT_CORRUPT);
    return rig->damaged;
}

static leat_status repair_from(struct rig *rig, struct rig *source, struct offsets range)
{
    struct log_batches batches;
    struct log_read read = {.offset = range.from, .limit = range.to, .max_bytes = 1 << 20};
    ck_assert_ok(log_read(source->log, &read, &batches, &source->err), &source->err);
    leat_status status = log_repair(rig->log, range.from, range.to, batches.bytes, &rig->err);
    log_batches_free(&batches);
    return status;
}

static void assert_whole_for_good(struct rig *rig)
{
    append_many(rig, 1);
    rig_assert_holds_all_from(rig, 0);
    rig_restart(rig, POWER_CUT);
    rig_assert_holds_all_from(rig, 0);
}

START_TEST(three_replicas_with_different_damage_in_one_span_mend_each_other)
{
    for (uint64_t byte = 0; byte < BATCH_HEADER_BYTES + 2; byte++) {
        struct rig *rigs[3];
        int64_t first = (int64_t)(test_seed() + byte) % 6;
        for (int64_t i = 0; i < 3; i++) {
            rigs[i] = given_a_replica(test_seed() + byte, 8);
            flip_in_batch(rigs[i], first + i, byte);
        }
        for (int64_t i = 0; i < 3; i++) {
            struct offsets range = first_damage(rigs[i]);
            ck_assert(range.from == first + i && range.to == first + i + 1);
            ck_assert_ok(repair_from(rigs[i], rigs[(i + 1) % 3], range), &rigs[i]->err);
        }
        for (size_t i = 0; i < 3; i++) {
            assert_whole_for_good(rigs[i]);
            rig_free(rigs[i]);
        }
    }
}
END_TEST

START_TEST(a_lost_file_comes_back_in_portions_that_are_each_written_once)
{
    struct rig *source = given_a_replica(test_seed(), 400);
    struct rig *rig = given_a_replica(test_seed(), 400);
    rig_stop(rig, CLEAN_STOP);
    disk_files files = disk_find(rig->disk, "logs/");
    for (size_t i = 0; i < files.count; i++)
        ck_assert_ok(fs_remove(&rig->disk->fs, files.items[i].path, &rig->err), &rig->err);
    disk_files_free(&files);
    ck_assert_ok(rig_start(rig), &rig->err);
    for (int64_t from = 0; from < 400; from += 100) {
        ck_assert(first_damage(rig).from == from && rig->damaged.to == 400);
        ck_assert_ok(repair_from(rig, source, (struct offsets){from, from + 100}), &rig->err);
    }
    struct segment_summary first;
    ck_assert(log_describe_segment(rig->log, 0, &first));
    ck_assert(first.generation == 1 && first.next_offset == 100);
    assert_whole_for_good(rig);
    rig_free(rig);
    rig_free(source);
}
END_TEST

START_TEST(offsets_lost_with_the_journal_come_back_with_their_epochs)
{
    struct rig *rigs[2];
    for (size_t i = 0; i < 2; i++) {
        rigs[i] = given_a_replica(test_seed(), 2);
        rigs[i]->epoch = 2;
        rig_append(rigs[i], &(struct sample){.key = 0, .value_bytes = 28}, 1);
        rigs[i]->epoch = 3;
        append_many(rigs[i], 1);
        append_many(rigs[i], 1);
    }
    struct rig *rig = rigs[0];
    rig_stop(rig, PROCESS_KILLED);
    disk_flip_bit(rig->disk, "journal", FS_BLOCK_BYTES + 40, 0);
    flip_in_batch(rig, 2, 80);
    ck_assert_ok(rig_start(rig), &rig->err);
    ck_assert(first_damage(rig).from == 2 && rig->damaged.to == 4);
    ck_assert_ok(repair_from(rig, rigs[1], rig->damaged), &rig->err);
    assert_whole_for_good(rig);
    const struct epoch_start *epochs = NULL;
    ck_assert_uint_eq(log_epochs(rig->log, &epochs), 4);
    ck_assert(epochs[1].epoch == 2 && epochs[1].offset == 2);
    ck_assert(epochs[2].epoch == 3 && epochs[2].offset == 3);
    rig_free(rigs[0]);
    rig_free(rigs[1]);
}
END_TEST

START_TEST(batches_that_are_damaged_or_from_another_history_repair_nothing)
{
    struct rig *rig = given_a_replica(test_seed(), 8);
    struct rig *stranger = rig_new(test_seed());
    stranger->epoch = 0;
    append_many(stranger, 8);
    flip_in_batch(rig, 3, 80);
    ck_assert_int_eq(repair_from(rig, stranger, first_damage(rig)), LEAT_INVALID);
    ck_assert_int_eq(log_repair(rig->log, 3, 4, leat_str("no batch"), &rig->err), LEAT_INVALID);
    ck_assert_int_eq(first_damage(rig).from, 3);
    rig_free(stranger);
    rig_free(rig);
}
END_TEST

START_TEST(a_last_batch_that_the_source_has_compacted_away_leaves_the_end_in_place)
{
    struct rig *rig = given_a_replica(test_seed(), 8);
    flip_in_batch(rig, 7, 80);
    ck_assert_ok(log_repair(rig->log, 7, 8, leat_str(""), &rig->err), &rig->err);
    samples all = rig_read_all(rig, NULL); /* It fails if a consumer could not get to the end. */
    ck_assert(all.count == 7 && rig_bounds(rig).end == 8);
    free(all.items);
    rig_free(rig);
}
END_TEST

static leat_status compact(struct rig *rig)
{
    struct cleaner *cleaner =
        cleaner_new(rig->log, &(struct cleaner_policy){.now_ms = rig_now_ms(rig) + 1,
                                                       .bound = INT64_MAX,
                                                       .memory_bytes = 1 << 20,
                                                       .may_be_retried = rig_no_producers});
    leat_status status = LEAT_OK;
    while (status == LEAT_OK)
        status = cleaner_step(cleaner, &rig->err);
    cleaner_free(cleaner);
    return status;
}

START_TEST(compaction_reports_damage_and_resumes_after_the_repair)
{
    struct rig *source = given_a_replica(test_seed(), 30);
    struct rig *rig = given_a_replica(test_seed(), 30);
    flip_in_batch(rig, 11, 80);
    ck_assert_int_eq(compact(rig), LEAT_CORRUPT);
    ck_assert_ok(repair_from(rig, source, rig->damaged), &rig->err);
    ck_assert_int_eq(compact(rig), LEAT_END);
    ck_assert_uint_eq(log_size_bytes(rig->log), (uint64_t)3 * BATCH_BYTES);
    rig_free(rig);
    rig_free(source);
}
END_TEST

TEST_SUITE(repair, three_replicas_with_different_damage_in_one_span_mend_each_other,
           a_lost_file_comes_back_in_portions_that_are_each_written_once,
           offsets_lost_with_the_journal_come_back_with_their_epochs,
           batches_that_are_damaged_or_from_another_history_repair_nothing,
           a_last_batch_that_the_source_has_compacted_away_leaves_the_end_in_place,
           compaction_reports_damage_and_resumes_after_the_repair);
