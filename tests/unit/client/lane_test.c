/* What a lane makes of a broker's answers. */
#include "client/producer/lane.h"
#include "common/wire/kafka_error.h"
#include "tests/unit/harness.h"

/* Two batches are sent. The first is lost and given up, and then the second is refused. */
static enum verdict verdict_behind_a_gap(int first_answer)
{
    struct lane lane;
    struct parcel parcels[2] = {0};
    lane_init(&lane, NULL, 0);
    for (size_t i = 0; i < COUNT_OF(parcels); i++) {
        parcels[i].header = (struct batch_header){.base_sequence = NO_SEQUENCE, .count = 1};
        list_push(&lane.parcels, &parcels[i].in_lane);
        ck_assert(lane_number(&lane, &parcels[i], 7, 0));
        lane_note_sent(&lane, &parcels[i]);
    }
    lane_note_answer(&lane, &parcels[0], KAFKA_REQUEST_TIMED_OUT, true);
    lane_note_answer(&lane, &parcels[1], first_answer, true);
    lane_note_failed(&lane, &parcels[0]);
    ck_assert_ptr_eq(lane_next(&lane), &parcels[1]);
    lane_note_sent(&lane, &parcels[1]);
    return lane_note_answer(&lane, &parcels[1], KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER, true);
}

START_TEST(a_batch_behind_a_gap_gets_a_new_number_only_if_no_copy_of_it_can_still_arrive)
{
    ck_assert_int_eq(verdict_behind_a_gap(KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER), VERDICT_RETRY);
    ck_assert_int_eq(verdict_behind_a_gap(KAFKA_REQUEST_TIMED_OUT), VERDICT_FAIL);
}
END_TEST

TEST_SUITE(lane, a_batch_behind_a_gap_gets_a_new_number_only_if_no_copy_of_it_can_still_arrive);
