/* The hash table and the histogram, each against a plain model. */
#include "common/base/histogram.h"
#include "common/base/rng.h"
#include "common/base/table.h"
#include "tests/unit/harness.h"

#define KEYS 500

struct item {
    uint32_t key;
    uint64_t added_at; /* 0 while it is not in the table. */
};

static leat_bytes key_of(const struct item *item)
{
    return bytes_of(&item->key, sizeof item->key);
}

static void check_order(const struct table *table)
{
    uint64_t previous = 0;
    size_t count = 0;
    TABLE_EACH (struct item, item, table) {
        ck_assert(item->added_at > previous);
        previous = item->added_at;
        count++;
    }
    ck_assert_uint_eq(count, table->count);
}

START_TEST(a_table_holds_what_was_put_in_the_order_it_was_put)
{
    struct rng rng = {test_seed()};
    struct table table = {0};
    struct item items[KEYS];
    for (uint32_t i = 0; i < KEYS; i++)
        items[i] = (struct item){.key = i};
    for (uint64_t step = 1; step <= 20000; step++) {
        struct item *item = &items[rng_below(&rng, KEYS)];
        const void *expected = item->added_at != 0 ? item : NULL;
        ck_assert_ptr_eq(table_get(&table, key_of(item)), expected);
        if (rng_below(&rng, 10) < (step / 4000 % 2 == 0 ? 9U : 1U)) {
            ck_assert_ptr_eq(table_put(&table, key_of(item), item), expected);
            item->added_at = expected == NULL ? step : item->added_at;
        } else {
            ck_assert_ptr_eq(table_remove(&table, key_of(item)), expected);
            item->added_at = 0;
        }
        if (step % 500 == 0)
            check_order(&table);
    }
    TABLE_EACH (struct item, item, &table)
        ck_assert_ptr_eq(table_remove(&table, key_of(item)), item);
    ck_assert_uint_eq(table.count, 0);
    table_free(&table);
}
END_TEST

START_TEST(a_table_that_keys_only_pass_through_stays_small)
{
    struct table table = {0};
    struct item stays = {0};
    table_put(&table, leat_str(NULL), &stays);
    for (uint32_t i = 0; i < 10000; i++) {
        struct item item = {.key = i};
        table_put(&table, key_of(&item), &item);
        table_remove(&table, key_of(&item));
    }
    ck_assert_uint_le(table.capacity, 8);
    ck_assert_ptr_eq(table_get(&table, leat_str("")), &stays);
    table_free(&table);
}
END_TEST

START_TEST(a_quantile_is_never_low_and_at_most_a_sixteenth_high)
{
    struct rng rng = {test_seed()};
    for (unsigned i = 0; i < 500; i++) {
        uint64_t value = rng_next(&rng) >> (29 + i % 35);
        struct histogram histogram = {0};
        histogram_record(&histogram, value);
        histogram_record(&histogram, (uint64_t)1 << 40);
        uint64_t median = histogram_quantile(&histogram, 0.5);
        ck_assert(median >= value && median <= value + value / 16);
        ck_assert_uint_eq(histogram_count_up_to(&histogram, median), 1);
        ck_assert(value == 0 || histogram_count_up_to(&histogram, value - 1) == 0);
        ck_assert_uint_eq(histogram_quantile(&histogram, 1), (uint64_t)1 << 40);
    }
}
END_TEST

START_TEST(merged_histograms_add_up)
{
    struct histogram low = {0};
    struct histogram high = {0};
    ck_assert_uint_eq(histogram_quantile(&low, 0.99), 0);
    histogram_record(&low, 3);
    histogram_record(&high, 1000);
    histogram_merge(&low, &high);
    ck_assert(low.count == 2 && low.sum == 1003 && low.max == 1000);
    ck_assert_uint_eq(histogram_quantile(&low, 0), 3);
}
END_TEST

TEST_SUITE(table, a_table_holds_what_was_put_in_the_order_it_was_put,
           a_table_that_keys_only_pass_through_stays_small,
           a_quantile_is_never_low_and_at_most_a_sixteenth_high, merged_histograms_add_up);
