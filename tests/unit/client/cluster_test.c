/* The whole client, on simulated time, against mock.h. */
#include "tests/unit/client/mock.h"

#include <inttypes.h>
#include <stdlib.h>

#define PATIENCE_MS LEAT_SECONDS(600)
#define RECORDS 1500
#define RUNS 12

/* Records are numbered; a record's token points at its fate. */
struct fate {
    int reports;
    bool acknowledged;
    bool maybe_stored;
    int64_t offset;
    int copies; /* In the log. */
};

static void note_fate(void *context, const leat_delivery *delivery)
{
    struct fate *fate = delivery->token;
    (void)context;
    *fate = (struct fate){fate->reports + 1, delivery->error == NULL, delivery->maybe_stored,
                          delivery->offset, 0};
}

static void send_all(struct mock *mock, struct fate *fates, uint64_t move_odds)
{
    struct rng *rng = &mock->schedule.rng;
    for (int64_t number = 0; number < RECORDS; number++) {
        uint8_t value[8];
        leat_error err;
        store_i64(value, number);
        leat_record record = {
            .key = bytes_of(value + 7, 1), .value = {value, 8}, .token = &fates[number]};
        ck_assert_ok(leat_send(mock->client, "t", &record, &err), &err);
        schedule_run_for(&mock->schedule, schedule_draw_delay(&mock->schedule, 50));
        if (chance(rng, move_odds))
            mock_move_leader(mock, (int32_t)rng_below(rng, MOCK_PARTITIONS),
                             (int32_t)rng_below(rng, MOCK_BROKERS));
    }
    leat_status flushed = leat_flush(mock->client, PATIENCE_MS, NULL);
    ck_assert(flushed == LEAT_OK || mock->reject_odds > 0);
}

static leat_consumer *subscribe(struct mock *mock, const leat_subscription *subscription)
{
    leat_consumer *consumer;
    leat_error err;
    ck_assert_ok(leat_subscribe(mock->client, "t", subscription, &consumer, &err), &err);
    return consumer;
}

/* Counts each record's copies, and checks that first copies are in the order sent. */
static void read_all(struct mock *mock, struct fate *fates, bool is_idempotent)
{
    leat_consumer *consumer = subscribe(mock, NULL);
    int64_t last[MOCK_PARTITIONS] = {-1, -1, -1, -1};
    int64_t next[MOCK_PARTITIONS] = {0};
    for (int64_t left =
             mock->logs[0].end + mock->logs[1].end + mock->logs[2].end + mock->logs[3].end;
         left > 0; left--) {
        leat_record record;
        leat_error err;
        ck_assert_ok(leat_receive(consumer, PATIENCE_MS, &record, &err), &err);
        int64_t number = load_i64(record.value.data);
        struct fate *fate = &fates[number];
        if (record.offset != next[record.partition]++ ||
            (fate->copies++ == 0 && number < last[record.partition]) ||
            (is_idempotent && fate->acknowledged && fate->offset != record.offset))
            ck_abort_msg("record %" PRId64 " is out of place", number);
        last[record.partition] = MAX(last[record.partition], number);
        if (left % 200 == 0)
            mock_move_leader(mock, record.partition, (int32_t)(left % MOCK_BROKERS));
    }
}

static void run_under_faults(uint64_t seed, leat_options *options, uint64_t reject_odds)
{
    options->on_delivery = note_fate;
    options->batch_bytes = 300;
    options->buffer_bytes = 64 << 10;
    options->request_timeout_ms = options->connect_timeout_ms = 500;
    options->call_timeout_ms = PATIENCE_MS;
    options->compression = (leat_compression)(seed % 5);
    options->linger_ms = (int64_t)(seed % 3);
    struct mock *mock = mock_open(seed, options);
    struct fate *fates = mem_zalloc(RECORDS, sizeof *fates);
    mock->network.faults.reset_odds = 100;
    mock->network.faults.split_odds = 10;
    mock->refuse_odds = 25;
    mock->silence_odds = 100;
    mock->reject_odds = reject_odds;
    mock->is_old = seed % 4 == 0;
    mock->is_leat = seed % 4 == 1;
    mock->fetch_bytes = 500;
    send_all(mock, fates, 150);
    schedule_run_for(&mock->schedule, 2000000); /* A batch that was given up may yet arrive. */
    read_all(mock, fates, !options->no_idempotence);
    for (const struct fate *fate = fates; fate < fates + RECORDS; fate++) {
        int most = options->no_idempotence ? RECORDS : fate->acknowledged || fate->maybe_stored;
        if (fate->reports != 1 || fate->copies < fate->acknowledged || fate->copies > most)
            ck_abort_msg("seed %" PRIu64 ": record %td has %d reports and %d copies", seed,
                         fate - fates, fate->reports, fate->copies);
    }
    ck_assert_uint_gt(mock->client->stats.batches_retried, 0);
    mock_close(mock);
    free(fates);
}

START_TEST(records_are_stored_once_and_in_order_whatever_leaders_and_the_network_do)
{
    for (uint64_t run = 0; run < RUNS; run++)
        run_under_faults(test_seed() * RUNS + run, LEAT_OPTIONS(), 0);
}
END_TEST

START_TEST(batches_that_fail_or_expire_do_not_disturb_the_others_and_reports_tell_the_truth)
{
    for (uint64_t run = 0; run < RUNS; run++)
        run_under_faults(test_seed() * RUNS + run, LEAT_OPTIONS(.delivery_timeout_ms = 600), 20);
}
END_TEST

START_TEST(without_idempotence_retries_may_repeat_but_never_reorder)
{
    for (uint64_t run = 0; run < RUNS / 3; run++)
        run_under_faults(test_seed() * RUNS + run, LEAT_OPTIONS(.no_idempotence = true), 0);
}
END_TEST

/* Reads partition 0 up to its end or an error, and spells out the offsets. */
static leat_status read_offsets(leat_consumer *consumer, const char *expected, leat_record *record,
                                leat_error *err)
{
    struct buffer seen = {0};
    leat_status status;
    buffer_format(&seen, "%s", "");
    while ((status = leat_receive(consumer, PATIENCE_MS, record, err)) == LEAT_OK ||
           (status == LEAT_END && record->partition != 0))
        if (status == LEAT_OK)
            buffer_format(&seen, "%" PRId64 " ", record->offset);
    ck_assert_str_eq((const char *)seen.data, expected);
    buffer_free(&seen);
    return status;
}

START_TEST(gaps_empty_batches_markers_and_cut_off_batches_are_read_through_to_the_end)
{
    struct mock *mock = mock_open(test_seed(), NULL);
    mock->fetch_bytes = 130;
    mock_append(mock, 0, 4, 0x5, 0);
    mock_append(mock, 0, 3, 0, 0);
    mock_append(mock, 0, 1, 1, BATCH_CONTROL | BATCH_TRANSACTIONAL);
    mock->logs[0].end += 10;
    mock_append(mock, 0, 3, 0x6, COMPRESSION_LZ4);
    mock_append(mock, 0, 1, 1, BATCH_CONTROL | BATCH_TRANSACTIONAL);
    leat_record record;
    leat_error err;
    leat_consumer *consumer = subscribe(mock, LEAT_SUBSCRIPTION(.report_ends = true));
    ck_assert_int_eq(read_offsets(consumer, "0 2 19 20 ", &record, &err), LEAT_END);
    ck_assert_int_eq(record.offset, 22);
    ck_assert_ok(leat_seek(consumer, "t", 0, leat_at(LEAT_AT_OFFSET, 3), &err), &err);
    ck_assert_int_eq(read_offsets(consumer, "19 20 ", &record, &err), LEAT_END);
    mock_close(mock);
}
END_TEST

START_TEST(a_damaged_batch_is_never_given_or_skipped_until_the_application_seeks)
{
    struct mock *mock = mock_open(test_seed(), NULL);
    mock_append(mock, 0, 2, 3, 0);
    mock_append(mock, 0, 2, 3, 0);
    mock->logs[0].batches.data[mock->logs[0].batches.size - 3] ^= 1;
    mock_append(mock, 0, 2, 3, 0);
    leat_record record;
    leat_error err;
    leat_consumer *consumer = subscribe(mock, LEAT_SUBSCRIPTION(.report_ends = true));
    ck_assert_int_eq(read_offsets(consumer, "0 1 ", &record, &err), LEAT_CORRUPT);
    ck_assert_ptr_nonnull(strstr(err.message, "t-0 at offset 2"));
    ck_assert_int_eq(read_offsets(consumer, "", &record, &err), LEAT_CORRUPT);
    ck_assert_ok(leat_seek(consumer, "t", 0, leat_at(LEAT_AT_OFFSET, 4), &err), &err);
    ck_assert_int_eq(read_offsets(consumer, "4 5 ", &record, &err), LEAT_END);
    mock_close(mock);
}
END_TEST

START_TEST(an_error_from_a_fetch_comes_after_the_records_that_were_fetched_before_it)
{
    struct mock *mock = mock_open(test_seed(), NULL);
    mock_append(mock, 0, 2, 3, 0);
    mock->logs[0].is_damaged_at_end = true;
    leat_record record;
    leat_error err;
    leat_consumer *consumer = subscribe(mock, NULL);
    ck_assert_ok(leat_receive(consumer, PATIENCE_MS, &record, &err), &err);
    ck_assert_ok(leat_seek(consumer, "t", 0, leat_at(LEAT_AT_OFFSET, 0), &err), &err);
    schedule_run_for(&mock->schedule, 2000000);
    ck_assert_int_eq(read_offsets(consumer, "0 1 ", &record, &err), LEAT_CORRUPT);
    ck_assert_int_eq(record.offset, 2);
    mock_close(mock);
}
END_TEST

START_TEST(a_flush_that_is_repeated_while_it_times_out_does_not_hide_an_expired_record)
{
    struct mock *mock = mock_open(test_seed(), LEAT_OPTIONS(.delivery_timeout_ms = 1000));
    leat_error err;
    ck_assert_ok(leat_send(mock->client, "t", &(leat_record){0}, &err), &err);
    mock->refuse_odds = 1;
    leat_status status;
    while ((status = leat_flush(mock->client, 100, &err)) == LEAT_TIMEOUT)
        continue;
    ck_assert_int_eq(status, LEAT_NETWORK);
    ck_assert(!err.retriable);
    ck_assert_ptr_nonnull(strstr(err.message, "1 record failed"));
    mock_close(mock);
}
END_TEST

static void count_commit(void *context, const leat_error *error)
{
    (void)error;
    ++*(int *)context;
}

START_TEST(a_commit_is_reported_before_closing_its_consumer_returns)
{
    struct mock *mock = mock_open(test_seed(), LEAT_OPTIONS(.reports_in_step = true));
    leat_consumer *consumer = subscribe(mock, LEAT_SUBSCRIPTION(.group = "g"));
    leat_error err;
    int reports = 0;
    ck_assert_ok(leat_commit_async(consumer, NULL, 0, count_commit, &reports, &err), &err);
    leat_consumer_close(consumer);
    ck_assert_int_eq(reports, 1);
    leat_offset place = {.topic = "t", .offset = 1};
    ck_assert_ok(
        leat_subscribe(mock->client, NULL, LEAT_SUBSCRIPTION(.group = "g"), &consumer, &err), &err);
    ck_assert_ok(leat_commit_async(consumer, &place, 1, count_commit, &reports, &err), &err);
    leat_consumer_close(consumer);
    ck_assert_int_eq(reports, 2);
    mock_close(mock);
}
END_TEST

static void try_to_subscribe(void *context, const leat_delivery *delivery)
{
    leat_consumer *consumer;
    *(leat_status *)delivery->token =
        leat_subscribe((*(struct mock **)context)->client, "t", NULL, &consumer, NULL);
}

START_TEST(a_report_that_subscribes_cannot_keep_the_client_from_closing)
{
    struct mock *mock;
    mock = mock_open(test_seed(), LEAT_OPTIONS(.on_delivery = try_to_subscribe, .context = &mock));
    leat_status status = LEAT_OK;
    leat_error err;
    ck_assert_ok(leat_send(mock->client, "t", &(leat_record){.token = &status}, &err), &err);
    mock_close(mock);
    ck_assert_int_eq(status, LEAT_STOPPED);
}
END_TEST

START_TEST(a_log_that_a_new_leader_has_cut_and_refilled_is_noticed_by_its_epoch)
{
    struct mock *mock = mock_open(test_seed(), NULL);
    struct mock_log *log = &mock->logs[0];
    mock_append(mock, 0, 2, 3, 0);
    size_t kept = log->batches.size;
    mock_append(mock, 0, 2, 3, 0);
    leat_record record;
    leat_error err;
    leat_consumer *consumer = subscribe(mock, LEAT_SUBSCRIPTION(.report_ends = true));
    ck_assert_int_eq(read_offsets(consumer, "0 1 2 3 ", &record, &err), LEAT_END);
    log->batches.size = kept;
    log->end = 2;
    mock_move_leader(mock, 0, 1);
    mock_append(mock, 0, 3, 7, 0);
    ck_assert_int_eq(read_offsets(consumer, "", &record, &err), LEAT_OUT_OF_RANGE);
    ck_assert_ptr_nonnull(strstr(err.message, "going on from offset 2"));
    ck_assert_int_eq(read_offsets(consumer, "2 3 4 ", &record, &err), LEAT_END);
    mock_close(mock);
}
END_TEST

START_TEST(garbled_replies_harm_nothing_and_every_record_is_still_reported)
{
    for (uint64_t run = 0; run < RUNS; run++) {
        struct mock *mock = mock_open(test_seed() * RUNS + run,
                                      LEAT_OPTIONS(.on_delivery = note_fate, .batch_bytes = 300,
                                                   .delivery_timeout_ms = 2000));
        struct fate fates[200] = {0};
        int accepted = 0;
        mock->garble_odds = 4;
        leat_consumer *consumer = subscribe(mock, NULL);
        for (size_t i = 0; i < COUNT_OF(fates); i++) {
            leat_record record = {.value = leat_str("value"), .token = &fates[i]};
            accepted += leat_send(mock->client, "t", &record, NULL) == LEAT_OK;
            if (leat_receive(consumer, 5, &record, NULL) == LEAT_OK)
                ck_assert(bytes_is(record.value, "value"));
        }
        mock_close(mock);
        for (size_t i = 0; i < COUNT_OF(fates); i++)
            accepted -= fates[i].reports;
        ck_assert_int_eq(accepted, 0);
    }
}
END_TEST

START_TEST(a_batch_for_a_deleted_topic_goes_to_its_namesake_only_once_that_is_known)
{
    struct mock *mock = mock_open(1, NULL);
    leat_error err;
    for (uint8_t id = 1; id <= 2; id++) {
        mock->topic_id = id;
        leat_record record = {.flags = LEAT_SEND_TO_PARTITION};
        ck_assert_ok(leat_send(mock->client, "t", &record, &err), &err);
        ck_assert_ok(leat_flush(mock->client, PATIENCE_MS, &err), &err);
        ck_assert((mock->client->stats.batches_retried > 0) == (id == 2));
        ck_assert_int_eq(mock->logs[0].end, id);
    }
    mock_close(mock);
}
END_TEST

START_TEST(a_deletion_that_arrives_late_spares_a_new_topic_of_the_same_name)
{
    struct mock *mock = mock_open(1, NULL);
    ck_assert_int_eq(leat_delete_topic(mock->client, "t", NULL), LEAT_NOT_FOUND);
    ck_assert_int_eq(mock->topic_id, 2);
    mock_close(mock);
}
END_TEST

START_TEST(a_request_that_the_broker_lacks_and_a_cluster_that_is_gone_are_each_named)
{
    struct mock *mock = mock_open(test_seed(), NULL);
    leat_groups *groups;
    leat_error err;
    ck_assert_int_eq(leat_list_groups(mock->client, &groups, &err), LEAT_UNSUPPORTED);
    ck_assert_ptr_nonnull(strstr(err.message, "no version of ListGroups"));
    mock_close(mock);

    mock = mock_open(test_seed(), NULL);
    mock->network.faults.refuse_odds = 1;
    ck_assert_int_eq(leat_send(mock->client, "t", &(leat_record){0}, &err), LEAT_NETWORK);
    ck_assert_ptr_nonnull(strstr(err.message, "cannot reach a broker at mock:"));
    ck_assert_uint_lt(mock->network.counts.refusals, 100);
    mock_close(mock);
}
END_TEST

TEST_SUITE(cluster, records_are_stored_once_and_in_order_whatever_leaders_and_the_network_do,
           batches_that_fail_or_expire_do_not_disturb_the_others_and_reports_tell_the_truth,
           without_idempotence_retries_may_repeat_but_never_reorder,
           gaps_empty_batches_markers_and_cut_off_batches_are_read_through_to_the_end,
           a_damaged_batch_is_never_given_or_skipped_until_the_application_seeks,
           an_error_from_a_fetch_comes_after_the_records_that_were_fetched_before_it,
           a_flush_that_is_repeated_while_it_times_out_does_not_hide_an_expired_record,
           a_commit_is_reported_before_closing_its_consumer_returns,
           a_report_that_subscribes_cannot_keep_the_client_from_closing,
           a_log_that_a_new_leader_has_cut_and_refilled_is_noticed_by_its_epoch,
           garbled_replies_harm_nothing_and_every_record_is_still_reported,
           a_batch_for_a_deleted_topic_goes_to_its_namesake_only_once_that_is_known,
           a_deletion_that_arrives_late_spares_a_new_topic_of_the_same_name,
           a_request_that_the_broker_lacks_and_a_cluster_that_is_gone_are_each_named);
