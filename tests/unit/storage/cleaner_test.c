#include "storage/cleaner.h"
#include "tests/unit/storage/rig.h"

#include <stdlib.h>

#define KEYS 60
#define DELETE_RETENTION_MS 10000

static bool first_batch_may_be_retried(struct log *log, const struct batch_header *header)
{
    (void)log;
    return header->base_offset == 0;
}

static struct cleaner_policy policy_of(struct rig *rig)
{
    return (struct cleaner_policy){.now_ms = rig_now_ms(rig),
                                   .passed_by_all = INT64_MAX,
                                   .bound = INT64_MAX,
                                   .delete_retention_ms = DELETE_RETENTION_MS,
                                   .max_lag_ms = INT64_MAX,
                                   .merge_span_ms = INT64_MAX,
                                   .memory_bytes = 1 << 20,
                                   .segment_bytes = rig->policy.segment_bytes,
                                   .index_interval_bytes = 200,
                                   .may_be_retried = rig_no_producers};
}

/* Returns whether there was anything to do. */
static bool clean(struct rig *rig, const struct cleaner_policy *policy)
{
    rig_settle(rig);
    struct cleaner *cleaner = cleaner_new(rig->log, policy);
    leat_status status = cleaner == NULL ? LEAT_END : LEAT_OK;
    while (status == LEAT_OK)
        status = cleaner_step(cleaner, &rig->err);
    ck_assert_msg(status == LEAT_END, "%s", rig->err.message);
    bool worked = cleaner != NULL;
    cleaner_free(cleaner);
    return worked;
}

/* Compacts everything, the active segment too. */
static void clean_all(struct rig *rig, size_t memory_bytes)
{
    rig->schedule.now_us += 2000;
    struct cleaner_policy policy = policy_of(rig);
    policy.max_lag_ms = 1;
    policy.memory_bytes = memory_bytes;
    for (int rounds = 0; clean(rig, &policy); rounds++)
        ck_assert_int_lt(rounds, 5000);
}

/* Folds records into a table of each key's offset, or -1 where it has none or is deleted. */
static void fold(const samples *records, int64_t *table)
{
    for (size_t key = 0; key < KEYS; key++)
        table[key] = -1;
    for (size_t i = 0; i < records->count; i++)
        table[records->items[i].key] =
            records->items[i].value_bytes < 0 ? -1 : records->items[i].offset;
}

/* Returns how many records the log has. */
static size_t assert_same_table(struct rig *rig)
{
    rig_settle(rig);
    int64_t expected[KEYS];
    int64_t found[KEYS];
    samples all = rig_read_all(rig, NULL);
    fold(&rig->model, expected);
    fold(&all, found);
    ck_assert_mem_eq(found, expected, sizeof found);
    free(all.items);
    return all.count;
}

/* Runs part of a round beside appends and checkpoints, and then perhaps cuts the power. */
static void clean_amid_trouble(struct rig *rig, size_t memory_bytes)
{
    rig_settle(rig);
    struct cleaner_policy policy = policy_of(rig);
    policy.memory_bytes = memory_bytes;
    struct cleaner *cleaner = cleaner_new(rig->log, &policy);
    while (cleaner != NULL && !rng_one_in(&rig->rng, 30)) {
        leat_status status = cleaner_step(cleaner, &rig->err);
        if (status == LEAT_END)
            break;
        ck_assert_ok(status, &rig->err);
        rig_append_drawn(rig, 2, 50, KEYS);
        if (rng_one_in(&rig->rng, 6))
            rig_checkpoint(rig);
    }
    rig_settle(rig);
    bool crash = rng_one_in(&rig->rng, 2);
    rig->disk->stopped = crash;
    cleaner_free(cleaner);
    if (crash)
        rig_restart(rig, POWER_CUT);
}

START_TEST(compaction_never_changes_the_table_and_ends_with_one_record_a_key)
{
    for (uint64_t round = 0; round < 15; round++) {
        struct rig *rig = rig_new(test_seed() + round);
        rig->policy.segment_bytes = 1024U << rng_below(&rig->rng, 4);
        rig->codec = (enum compression)(round % 5);
        size_t memory_bytes = round % 2 == 0 ? 1024 : 1 << 20;
        for (int burst = 0; burst < 8; burst++) {
            for (int i = 0; i < 25; i++)
                rig_append_drawn(rig, 6, 100, KEYS);
            clean_amid_trouble(rig, memory_bytes);
            assert_same_table(rig);
            rig->schedule.now_us += (int64_t)rng_below(&rig->rng, DELETE_RETENTION_MS) * 1000;
        }
        clean_all(rig, memory_bytes);
        ck_assert_uint_le(assert_same_table(rig), KEYS);
        rig->schedule.now_us += (int64_t)DELETE_RETENTION_MS * 1000;
        clean_all(rig, memory_bytes);
        int64_t table[KEYS];
        fold(&rig->model, table);
        size_t live = 0;
        for (size_t key = 0; key < KEYS; key++)
            live += table[key] >= 0;
        ck_assert_uint_eq(assert_same_table(rig), live);

        /* No file is left but those of the log's segments. */
        rig_restart(rig, CLEAN_STOP);
        disk_files files = disk_find(rig->disk, ".log");
        struct segment_summary summary;
        ck_assert(log_describe_segment(rig->log, files.count - 1, &summary));
        ck_assert(!log_describe_segment(rig->log, files.count, &summary));
        disk_files_free(&files);
        rig_free(rig);
    }
}
END_TEST

START_TEST(a_tombstone_stays_for_its_retention_from_the_first_pass_even_over_a_restart)
{
    struct rig *rig = rig_new(test_seed());
    rig_append(rig, (struct sample[]){{.key = 1, .value_bytes = 5}, {.key = 1, .value_bytes = -1}},
               2);
    rig->schedule.now_us += (int64_t)5 * DELETE_RETENTION_MS * 1000;
    clean_all(rig, 1024);
    ck_assert_uint_eq(assert_same_table(rig), 1);
    rig_restart(rig, CLEAN_STOP);
    rig->schedule.now_us += (int64_t)(DELETE_RETENTION_MS - 3) * 1000;
    clean_all(rig, 1024);
    ck_assert_uint_eq(assert_same_table(rig), 1);
    clean_all(rig, 1024);
    ck_assert_uint_eq(assert_same_table(rig), 0);
    ck_assert_int_eq(rig_bounds(rig).end, 2);
    rig_free(rig);
}
END_TEST

START_TEST(a_tombstones_retention_counts_from_the_latest_time_that_it_may_be)
{
    struct rig *rig = rig_new(test_seed());
    rig->policy.segment_bytes = 1;
    rig_append(rig, &(struct sample){.key = 1, .value_bytes = -1}, 1);
    rig_append(rig, &(struct sample){.key = 2, .value_bytes = 5}, 1);
    struct cleaner_policy policy = policy_of(rig);
    policy.doubt_ms = 500;
    ck_assert(clean(rig, &policy));
    policy.now_ms += DELETE_RETENTION_MS + 499;
    ck_assert(!clean(rig, &policy));
    policy.now_ms++;
    ck_assert(clean(rig, &policy) && log_purged_end(rig->log) == 1);
    rig_free(rig);
}
END_TEST

START_TEST(a_batch_that_may_be_retried_stays_though_it_is_empty)
{
    struct rig *rig = rig_new(test_seed());
    rig->policy.segment_bytes = 1;
    for (int i = 0; i < 4; i++)
        rig_append(rig, (struct sample[]){{.key = 1}, {.key = 1}}, 2);
    struct cleaner_policy policy = policy_of(rig);
    policy.may_be_retried = first_batch_may_be_retried;
    ck_assert(clean(rig, &policy));
    struct log_batches batches;
    ck_assert_ok(
        log_read(rig->log, &(struct log_read){.limit = 8, .max_bytes = 1000}, &batches, &rig->err),
        &rig->err);
    /* Offsets 2 and 3 are gone, the third batch is thinned, and the active segment is untouched. */
    const int64_t expected[][2] = {{0, 0}, {4, 1}, {6, 2}};
    leat_bytes rest = batches.bytes;
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        struct batch_header header;
        ck_assert_ok(batch_read_header(rest, &header, &rig->err), &rig->err);
        ck_assert_int_eq(header.base_offset, expected[i][0]);
        ck_assert_int_eq(header.count, expected[i][1]);
        ck_assert_int_eq(header.last_offset_delta, 1);
        rest = bytes_of(rest.data + header.size, rest.size - header.size);
    }
    ck_assert_uint_eq(rest.size, 0);
    log_batches_free(&batches);
    rig_free(rig);
}
END_TEST

START_TEST(the_bound_the_least_lag_and_the_dirty_ratio_each_hold_compaction_back)
{
    struct rig *rig = rig_new(test_seed());
    rig->policy.segment_bytes = 1;
    for (int32_t key = 0; key < 11; key++)
        rig_append(rig, &(struct sample){.key = key}, 1);
    struct cleaner_policy policy = policy_of(rig);
    policy.bound = 0;
    ck_assert(!clean(rig, &policy));
    policy.bound = INT64_MAX;
    policy.min_lag_ms = 1;
    ck_assert(!clean(rig, &policy));
    policy.now_ms++;
    ck_assert(clean(rig, &policy));

    rig_append(rig, &(struct sample){.key = 0}, 1);
    policy.min_dirty_ratio = 0.5;
    ck_assert(!clean(rig, &policy));
    policy.min_dirty_ratio = 0.05;
    ck_assert(clean(rig, &policy));
    rig_free(rig);
}
END_TEST

START_TEST(a_tombstone_stays_until_every_replica_has_passed_it_and_costs_no_rounds_meanwhile)
{
    struct rig *rig = rig_new(test_seed());
    rig_append(rig, &(struct sample){.key = 1, .value_bytes = 5}, 1);
    rig_append(rig, &(struct sample){.key = 1, .value_bytes = -1}, 1);
    rig_append(rig, &(struct sample){.key = 2, .value_bytes = 5}, 1);
    clean_all(rig, 1 << 20);
    rig->schedule.now_us += (int64_t)DELETE_RETENTION_MS * 1000;
    struct cleaner_policy policy = policy_of(rig);
    policy.passed_by_all = 1;
    ck_assert(clean(rig, &policy));
    ck_assert(assert_same_table(rig) == 2 && log_purged_end(rig->log) == 0);
    rig_restart(rig, CLEAN_STOP);
    ck_assert(!clean(rig, &policy));

    policy.passed_by_all = 2;
    ck_assert(clean(rig, &policy));
    rig_restart(rig, CLEAN_STOP);
    ck_assert(assert_same_table(rig) == 1 && log_purged_end(rig->log) == 2);
    ck_assert(!clean(rig, &policy));
    rig_free(rig);
}
END_TEST

START_TEST(a_record_is_not_removed_for_one_that_a_power_cut_could_take)
{
    struct rig *rig = rig_new(test_seed());
    rig->policy.segment_bytes = 1;
    rig_append(rig, &(struct sample){.key = 1}, 1);
    rig_settle(rig);
    rig->policy.durable = false;
    struct cleaner_policy policy = policy_of(rig);
    for (size_t round = 0; round < 2; round++) {
        rig_append(rig, &(struct sample){.key = 1}, 1);
        rig_append(rig, &(struct sample){.key = 2 + (int32_t)round}, 1);
        clean(rig, &policy);
        ck_assert_uint_eq(assert_same_table(rig), round + 3);
        rig_checkpoint(rig);
        ck_assert(clean(rig, &policy));
        ck_assert_uint_eq(assert_same_table(rig), round + 2);
    }
    rig_free(rig);
}
END_TEST

START_TEST(a_batch_with_more_keys_than_the_map_holds_is_compacted_over_several_rounds)
{
    struct rig *rig = rig_new(test_seed());
    rig->codec = COMPRESSION_LZ4;
    struct sample batch[3 * KEYS];
    for (size_t i = 0; i < COUNT_OF(batch); i++)
        batch[i] = (struct sample){.key = (int32_t)(i % KEYS), .value_bytes = i % 7 == 0 ? -1 : 3};
    rig_append(rig, batch, COUNT_OF(batch));
    rig_settle(rig);
    rig->schedule.now_us += 2000;
    struct cleaner_policy policy = policy_of(rig);
    policy.max_lag_ms = 1;
    policy.delete_retention_ms = 0;
    policy.memory_bytes = 1024; /* For 24 keys. */
    for (int64_t end = 24; end < (int64_t)COUNT_OF(batch); end += 24) {
        ck_assert(clean(rig, &policy));
        rig_restart(rig, CLEAN_STOP);
        ck_assert_int_eq(log_cleaned_end(rig->log), end);
        ck_assert_uint_eq(assert_same_table(rig), COUNT_OF(batch) - (size_t)MAX(end - KEYS, 0));
    }
    ck_assert(clean(rig, &policy) && assert_same_table(rig) == KEYS);
    ck_assert(clean(rig, &policy) && assert_same_table(rig) == KEYS - 8);
    ck_assert(!clean(rig, &policy));
    rig_free(rig);
}
END_TEST

static size_t count_segments(struct rig *rig)
{
    size_t count = 0;
    for (struct segment_summary summary; log_describe_segment(rig->log, count, &summary);)
        count++;
    return count;
}

START_TEST(small_segments_are_merged_up_to_the_segment_size)
{
    struct rig *rig = rig_new(test_seed());
    rig->policy.segment_bytes = 1;
    for (int32_t key = 0; key < KEYS; key++)
        rig_append(rig, &(struct sample){.key = key, .value_bytes = 20}, 1);
    ck_assert_uint_eq(count_segments(rig), KEYS);
    rig->policy.segment_bytes = (uint32_t)log_size_bytes(rig->log) / 4;
    clean_all(rig, 1 << 20);
    ck_assert(count_segments(rig) == 4 && assert_same_table(rig) == KEYS);
    rig_free(rig);
}
END_TEST

START_TEST(merging_does_not_keep_an_old_record_from_retention)
{
    struct rig *rig = rig_new(test_seed());
    rig_append(rig, &(struct sample){.key = 0}, 1);
    int64_t appended_ms = rig_now_ms(rig);
    while (rig_bounds(rig).start == 0) {
        ck_assert_int_le(rig_now_ms(rig) - appended_ms, 8000 + 2000);
        rig_append(rig, &(struct sample){.key = 1}, 1);
        rig->schedule.now_us += 500000;
        struct cleaner_policy policy = policy_of(rig);
        policy.max_lag_ms = 1;
        policy.merge_span_ms = 2000;
        ck_assert(clean(rig, &policy));
        log_lock(rig->log);
        log_expire(rig->log, 8000, -1, INT64_MAX, rig_now_ms(rig));
        log_unlock(rig->log);
        rig_settle(rig);
    }
    ck_assert_int_gt(rig_now_ms(rig) - appended_ms, 8000);
    rig_free(rig);
}
END_TEST

/* Six segments' worth, and then no more fits. */
static struct rig *given_a_full_disk(int32_t keys)
{
    struct rig *rig = rig_new(test_seed());
    rig->policy.segment_bytes = 42000;
    for (int32_t i = 0; i < KEYS; i++)
        rig_append(rig, &(struct sample){.key = i % keys, .value_bytes = 4000}, 1);
    rig_checkpoint(rig);
    rig->disk->faults.capacity_bytes = rig->disk->counts.used_bytes;
    ck_assert_int_eq(rig_try_append(rig, &(struct sample){.value_bytes = 9000}, 1), LEAT_NO_SPACE);
    rig_checkpoint(rig);
    ck_assert(store_statistics(rig->store).disk_full);
    return rig;
}

START_TEST(compaction_frees_a_full_disk)
{
    struct rig *rig = given_a_full_disk(2);
    clean_all(rig, 1 << 20);
    rig_checkpoint(rig);
    rig_checkpoint(rig);
    ck_assert(!store_statistics(rig->store).disk_full);
    rig_append(rig, &(struct sample){.value_bytes = 9000}, 1);
    ck_assert_uint_eq(assert_same_table(rig), 3);
    rig_free(rig);
}
END_TEST

START_TEST(compaction_leaves_half_the_reserve_and_gives_back_what_it_took)
{
    struct rig *rig = given_a_full_disk(KEYS);
    struct disk_counts before = rig->disk->counts;
    struct cleaner_policy policy = policy_of(rig);
    struct cleaner *cleaner = cleaner_new(rig->log, &policy);
    leat_status status = LEAT_OK;
    while (status == LEAT_OK)
        status = cleaner_step(cleaner, &rig->err);
    cleaner_free(cleaner);
    ck_assert(status == LEAT_NO_SPACE && strstr(rig->err.message, "no room for a copy") != NULL);
    ck_assert_uint_eq(rig->disk->counts.refused_for_space, before.refused_for_space);
    ck_assert_uint_eq(rig->disk->counts.used_bytes, before.used_bytes);
    ck_assert_uint_eq(assert_same_table(rig), KEYS);
    rig_restart(rig, POWER_CUT);
    ck_assert_uint_eq(assert_same_table(rig), KEYS);
    rig_free(rig);
}
END_TEST

START_TEST(deleting_the_topic_at_any_step_ends_the_round_and_leaves_no_file)
{
    for (int steps = 0, taken = 0; taken == steps; steps++, taken++) {
        struct rig *rig = rig_new(test_seed());
        rig->policy.segment_bytes = 500;
        for (int32_t i = 0; i < 12; i++)
            rig_append(rig, &(struct sample){.key = i % 7, .value_bytes = 100}, 1);
        rig_checkpoint(rig);
        struct cleaner_policy policy = policy_of(rig);
        struct cleaner *cleaner = cleaner_new(rig->log, &policy);
        for (taken = 0; taken < steps && cleaner_step(cleaner, &rig->err) == LEAT_OK;)
            taken++;
        store_delete_topic(rig->store, log_id(rig->log).topic, log_id(rig->log).partition + 1);
        rig_checkpoint(rig);
        leat_status status = taken == steps ? LEAT_OK : LEAT_END;
        while (status == LEAT_OK)
            status = cleaner_step(cleaner, &rig->err);
        ck_assert_msg(status == LEAT_END, "%s", rig->err.message);
        cleaner_free(cleaner);
        disk_files files = disk_find(rig->disk, ".log");
        ck_assert_uint_eq(files.count, 0);
        disk_files_free(&files);
        rig_free(rig);
    }
}
END_TEST

TEST_SUITE(cleaner, a_batch_with_more_keys_than_the_map_holds_is_compacted_over_several_rounds,
           small_segments_are_merged_up_to_the_segment_size,
           merging_does_not_keep_an_old_record_from_retention, compaction_frees_a_full_disk,
           compaction_leaves_half_the_reserve_and_gives_back_what_it_took,
           deleting_the_topic_at_any_step_ends_the_round_and_leaves_no_file,
           a_record_is_not_removed_for_one_that_a_power_cut_could_take,
           a_tombstone_stays_until_every_replica_has_passed_it_and_costs_no_rounds_meanwhile,
           compaction_never_changes_the_table_and_ends_with_one_record_a_key,
           a_tombstone_stays_for_its_retention_from_the_first_pass_even_over_a_restart,
           a_tombstones_retention_counts_from_the_latest_time_that_it_may_be,
           a_batch_that_may_be_retried_stays_though_it_is_empty,
           the_bound_the_least_lag_and_the_dirty_ratio_each_hold_compaction_back);
