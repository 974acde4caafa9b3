/* Requests about transactions that are large, or that an operator sends. */
#include "broker/cluster/catalog.h"
#include "broker/replica/ledger.h"
#include "tests/unit/api/requests.h"

enum {
    NAMING_PRODUCE_VERSION = 12,
    MANY = 50000
};

struct writer {
    int32_t leader;
    int32_t coordinator;
    int64_t id;
    int16_t epoch;
};

static void write_one(const struct writer *writer)
{
    struct buffer batch = {0};
    struct batch_header header = ledger_build_txn_batch(
        &(struct ledger_txn){.producer = {writer->id, writer->epoch}},
        &(struct ledger_record){.value = leat_str("value")}, 1, 1000, &batch);
    header.base_sequence = 0;
    batch_write_header(batch.data, &header);
    struct produce_request_partition partition = {0, buffer_bytes(&batch)};
    struct produce_request_topic topic = {.name = leat_str("t"), .partitions = {&partition, 1}};
    struct produce_request request = {leat_str("x"), -1, 5000, {&topic, 1}};
    struct call *call = send_version(writer->leader, API_PRODUCE, NAMING_PRODUCE_VERSION, &request);
    ck_assert_int_eq(produced(call).error, KAFKA_NONE);
    buffer_free(&batch);
}

/* Its record is at offset 1 of "t". */
static struct writer given_an_open_transaction(void)
{
    trio_start();
    struct writer writer = {.leader = 1};
    given_topic(writer.leader, NULL);
    struct find_coordinator_response *found = call_response(send_version(
        2, API_FIND_COORDINATOR, 3, &(struct find_coordinator_request){leat_str("x"), 1, {0}}));
    writer.coordinator = found->id;
    struct init_producer_id_response *given =
        call_response(send_to(writer.coordinator, API_INIT_PRODUCER_ID,
                              &(struct init_producer_id_request){leat_str("x"), 60000, -1, -1}));
    ck_assert_int_eq(given->error, KAFKA_NONE);
    writer.id = given->producer_id;
    write_one(&writer);
    return writer;
}

static void end(struct writer *writer, bool commit)
{
    struct end_txn_response *ended = call_response(
        send_to(writer->coordinator, API_END_TXN,
                &(struct end_txn_request){leat_str("x"), writer->id, writer->epoch, commit}));
    ck_assert_int_eq(ended->error, KAFKA_NONE);
    writer->epoch = ended->producer_epoch;
}

static struct txn_partition_result_array abort_by_hand(const struct writer *writer, size_t times)
{
    struct txn_topic topic = {leat_str("t"), {ARENA_NEW(trio_arena(), int32_t, times), times}};
    struct asked_marker marker = {writer->id, writer->epoch, false, {&topic, 1}, INT32_MAX, 0};
    struct write_txn_markers_response *response = call_response(send_to(
        writer->leader, API_WRITE_TXN_MARKERS, &(struct write_txn_markers_request){{&marker, 1}}));
    return response->markers.items->topics.items->partitions;
}

START_TEST(an_abort_by_hand_ends_one_transaction_and_does_not_fence_its_coordinator)
{
    struct writer writer = given_an_open_transaction();
    struct txn_partition_result_array rows = abort_by_hand(&writer, 2);
    ck_assert_int_eq(rows.items[0].error, KAFKA_NONE);
    ck_assert_int_eq(rows.items[1].error, KAFKA_INVALID_TXN_STATE);
    ck_assert_int_eq(FETCH(writer.leader, 0).last_stable, 3);
    end(&writer, false);
    write_one(&writer);
    rows = abort_by_hand(&writer, MANY);
    ck_assert_int_eq(rows.items[MANY - 1].error, KAFKA_INVALID_REQUEST);
    trio_stop();
}
END_TEST

START_TEST(aborts_are_not_listed_for_records_that_have_been_deleted_meanwhile)
{
    struct writer writer = given_an_open_transaction();
    end(&writer, false);
    AWAIT(FETCH(writer.leader, 0).last_stable == 3);
    struct topic *topic = catalog_find(trio_node(writer.leader)->broker->catalog, leat_str("t"));
    struct aborted_transaction_array aborted = {0};
    ck_assert(partition_aborted(topic->partitions[0], 1, 3, trio_arena(), &aborted));
    ck_assert(aborted.count == 1 && aborted.items->first_offset == 1);
    ck_assert_int_eq(delete_records(writer.leader, 3).error, KAFKA_NONE);
    ck_assert(!partition_aborted(topic->partitions[0], 1, 3, trio_arena(), &aborted));
    topic_release(topic);
    trio_stop();
}
END_TEST

START_TEST(of_many_offsets_for_one_partition_a_transaction_commits_the_last)
{
    struct writer writer = given_an_open_transaction();
    int32_t node = find_coordinator(1, "g").id;
    struct txn_offset_partition *offsets =
        ARENA_NEW(trio_arena(), struct txn_offset_partition, MANY);
    for (int i = 0; i < MANY; i++)
        offsets[i].offset = i;
    struct txn_offset_topic topic = {leat_str("t"), {offsets, MANY}};
    struct txn_offset_commit_response *response =
        call_response(send_to(node, API_TXN_OFFSET_COMMIT,
                              &(struct txn_offset_commit_request){.transactional_id = leat_str("x"),
                                                                  .group = leat_str("g"),
                                                                  .producer_id = writer.id,
                                                                  .generation = -1,
                                                                  .topics = {&topic, 1}}));
    ck_assert_int_eq(response->topics.items->partitions.items[MANY - 1].error, KAFKA_NONE);
    ck_assert_int_eq(committed(node).error, KAFKA_NONE);
    ck_assert_int_eq(committed(node).offset, -1);
    end(&writer, true);
    AWAIT(committed(node).offset == MANY - 1);
    trio_stop();
}
END_TEST

TEST_SUITE(txn_requests, an_abort_by_hand_ends_one_transaction_and_does_not_fence_its_coordinator,
           aborts_are_not_listed_for_records_that_have_been_deleted_meanwhile,
           of_many_offsets_for_one_partition_a_transaction_commits_the_last);
