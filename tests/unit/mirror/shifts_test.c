#include "tools/mirror/shifts.h"

#include "tests/unit/harness.h"

#include <stdlib.h>

START_TEST(offsets_map_both_ways_and_a_gap_maps_to_the_record_after_it)
{
    static const int64_t held[] = {0, 1, 5, 6, 7, 9, 20};
    struct shifts shifts = {0};
    for (int64_t i = 0; i < (int64_t)COUNT_OF(held); i++)
        if (shifts_to_source(&shifts, i) != held[i])
            shifts_add(&shifts, (struct shift){i, held[i]});
    ck_assert_uint_eq(shifts.count, 3);
    for (int64_t source = 0, target = 0; source <= 20; source++) {
        ck_assert_int_eq(shifts_to_target(&shifts, source), target);
        ck_assert_int_eq(shifts_to_source(&shifts, target), held[target]);
        target += source == held[target];
    }
    ck_assert_int_eq(shifts_to_target(&shifts, 21), COUNT_OF(held));
    free(shifts.items);
}
END_TEST

START_TEST(a_shift_replaces_those_of_records_that_were_never_written)
{
    struct shifts shifts = {0};
    shifts_add(&shifts, (struct shift){0, 100});
    shifts_add(&shifts, (struct shift){3, 110});
    shifts_add(&shifts, (struct shift){5, 120});
    shifts_add(&shifts, (struct shift){3, 500});
    ck_assert_int_eq(shifts_to_source(&shifts, -1), -1);
    ck_assert_int_eq(shifts_to_source(&shifts, 2), 102);
    ck_assert_int_eq(shifts_to_source(&shifts, 5), 502);
    ck_assert_int_eq(shifts_to_target(&shifts, 50), 0);
    ck_assert_int_eq(shifts_to_target(&shifts, 120), 3);
    free(shifts.items);
}
END_TEST

TEST_SUITE(shifts, offsets_map_both_ways_and_a_gap_maps_to_the_record_after_it,
           a_shift_replaces_those_of_records_that_were_never_written);
