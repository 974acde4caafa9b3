#include "tools/cli/bench_load.h"

#include "tests/unit/harness.h"

struct arrival {
    int32_t partition;
    uint64_t sequence;
};

/* The verdict on a run of three records, of which these come back. */
static leat_status verdict(const struct arrival *arrivals, size_t count)
{
    struct load load = load_new(7);
    struct tally tally = {.load = &load, .partition_count = 2};
    leat_status status = LEAT_OK;
    for (size_t i = 0; i < count && status == LEAT_OK; i++) {
        uint8_t value[100];
        load_fill(&load, arrivals[i].sequence, value, sizeof value);
        leat_record record = {.value = {value, sizeof value}, .partition = arrivals[i].partition};
        int64_t sequence;
        status = tally_add(&tally, &record, &sequence, NULL);
    }
    if (status == LEAT_OK)
        status = tally_check(&tally, 3, NULL);
    tally_free(&tally);
    load_free(&load);
    return status;
}

START_TEST(partitions_may_interleave)
{
    ck_assert_int_eq(verdict((struct arrival[]){{1, 1}, {0, 0}, {1, 2}}, 3), LEAT_OK);
}
END_TEST

START_TEST(a_lost_repeated_or_reordered_record_is_caught)
{
    ck_assert_int_eq(verdict((struct arrival[]){{0, 0}, {0, 2}}, 2), LEAT_CORRUPT);
    ck_assert_int_eq(verdict((struct arrival[]){{0, 0}, {0, 1}, {0, 1}}, 3), LEAT_CORRUPT);
    ck_assert_int_eq(verdict((struct arrival[]){{0, 0}, {0, 1}, {1, 1}}, 3), LEAT_CORRUPT);
    ck_assert_int_eq(verdict((struct arrival[]){{0, 0}, {0, 2}, {0, 1}}, 3), LEAT_CORRUPT);
}
END_TEST

TEST_SUITE(bench_load, partitions_may_interleave, a_lost_repeated_or_reordered_record_is_caught);
