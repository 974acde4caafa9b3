/* MirrorRecords and MirrorOffsets on a cluster, and what a mirror refuses. */
#include "tests/unit/api/requests.h"

#include "broker/api/configs.h"
#include "broker/settings/topic.h"
#include "common/wire/record.h"

static int16_t edit_source(int32_t node, const char *topic, const char *source)
{
    struct config_edit edit = {leat_str("mirror.source"), source == NULL ? EDIT_DELETE : EDIT_SET,
                               leat_str(source)};
    struct config_edits edits = {RESOURCE_TOPIC, leat_str(topic), {&edit, 1}};
    struct incremental_alter_configs_response *response =
        call_response(send_to(node, API_INCREMENTAL_ALTER_CONFIGS,
                              &(struct incremental_alter_configs_request){{&edits, 1}, false}));
    return response->resources.items->error;
}

/* Gives the leader of the mirror "t", which ends at offset 1. */
static int32_t given_a_mirror(void)
{
    trio_start();
    int32_t leader = next_node(trio_controller());
    given_topic(leader, NULL);
    ck_assert_int_eq(edit_source(leader, "t", "there"), KAFKA_NONE);
    return leader;
}

static struct batch_header header_over(int64_t from, int64_t to)
{
    return (struct batch_header){.base_offset = from,
                                 .last_offset_delta = (int32_t)(to - from - 1),
                                 .producer_id = -1,
                                 .producer_epoch = -1,
                                 .base_sequence = -1};
}

/* Each digit of `deltas` is a record. */
static leat_bytes add_batch(leat_bytes before, struct batch_header header, const char *deltas)
{
    struct buffer records = {0}, out = {0};
    struct compressor compressor = {0};
    for (; deltas[header.count] != '\0'; header.count++)
        record_write(&records, &(struct record){.offset_delta = deltas[header.count] - '0'});
    buffer_put(&out, before.data, before.size);
    batch_build(&out, &header, buffer_bytes(&records), &compressor, 0);
    leat_bytes batches = arena_copy(trio_arena(), buffer_bytes(&out));
    buffer_free(&records);
    buffer_free(&out);
    return batches;
}

static leat_bytes batch_over(int64_t from, int64_t to, const char *deltas)
{
    return add_batch(leat_str(NULL), header_over(from, to), deltas);
}

static struct mirror_records_response_partition copy(int32_t node, int64_t start,
                                                     leat_bytes batches)
{
    struct mirror_records_request_partition partition = {look_up(node, "t").id, 0, start, batches};
    struct mirror_records_response *response = call_response(send_to(
        node, API_MIRROR_RECORDS, &(struct mirror_records_request){30000, {&partition, 1}}));
    return response->partitions.items[0];
}

static int16_t copy_offset(int32_t node, int64_t offset)
{
    struct offset_commit_request_partition partition = {0, offset, -1, leat_str("note")};
    struct offset_commit_request_topic topic = {leat_str("t"), .partitions = {&partition, 1}};
    struct mirror_offsets_response *response = call_response(send_to(
        node, API_MIRROR_OFFSETS, &(struct mirror_offsets_request){leat_str("g"), {&topic, 1}}));
    if (response->error != KAFKA_NONE)
        return response->error;
    return response->topics.items->partitions.items->error;
}

static int32_t ready_coordinator(void)
{
    int32_t node = -1;
    AWAIT((node = find_coordinator(trio_controller(), "g").id) > 0 &&
          committed(node).error == KAFKA_NONE);
    return node;
}

START_TEST(a_batch_is_taken_once_and_only_where_the_log_ends)
{
    int32_t leader = given_a_mirror();
    leat_bytes first = batch_over(1, 10, "035");
    ck_assert_int_eq(copy(leader, 0, first).end, 10);
    ck_assert_int_eq(copy(leader, 0, first).end, 10);
    ck_assert_int_eq(copy(leader, 0, batch_over(11, 12, "0")).end, 10);
    ck_assert_int_eq(copy(leader, 0, batch_over(9, 12, "0")).end, 10);
    ck_assert_int_eq(copy(leader, 0, add_batch(first, header_over(10, 20), "")).end, 20);
    ck_assert_uint_eq(FETCH(leader, .offset = 1).records.size, first.size + BATCH_HEADER_BYTES);
    ck_assert_int_eq(copy(next_node(leader), 0, first).error, KAFKA_NOT_LEADER_OR_FOLLOWER);
    trio_stop();
}
END_TEST

START_TEST(wide_gaps_and_the_start_outlive_the_leader)
{
    int32_t leader = given_a_mirror();
    int64_t middle = 1 + (int64_t)INT32_MAX, far = middle + INT32_MAX;
    leat_bytes gap = add_batch(batch_over(1, middle, ""), header_over(middle, far), "");
    struct mirror_records_response_partition said =
        copy(leader, far, add_batch(gap, header_over(far, far + 5), "02"));
    ck_assert_int_eq(said.end, far + 5);
    ck_assert_int_eq(said.start, 1);
    ck_assert_int_eq(copy(leader, far, leat_str(NULL)).start, far);

    trio_kill(leader);
    int32_t next = -1;
    AWAIT((next = partition_seen_by(next_node(leader)).leader) > 0 && next != leader &&
          copy(next, 0, leat_str(NULL)).error == KAFKA_NONE);
    ck_assert_int_eq(list_offset(next, EARLIEST).offset, far);
    ck_assert_int_eq(list_offset(next, LATEST).offset, far + 5);
    ck_assert_int_eq(produced(send_produce(next, -1)).error, KAFKA_POLICY_VIOLATION);
    trio_stop();
}
END_TEST

START_TEST(a_batch_that_is_unsound_or_has_a_producer_changes_nothing)
{
    int32_t leader = given_a_mirror();
    struct batch_header owned = header_over(1, 2), marker = owned, backward = header_over(1, 1);
    owned.producer_id = 7;
    marker.attributes = BATCH_CONTROL;
    leat_bytes whole = batch_over(1, 2, "0"), none = {0};
    leat_bytes refused[] = {add_batch(none, owned, "0"),   add_batch(none, marker, "0"),
                            add_batch(none, backward, ""), batch_over(1, 5, "11"),
                            batch_over(1, 5, "4"),         bytes_of(whole.data, whole.size - 1)};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        ck_assert_int_eq(copy(leader, 0, refused[i]).error, KAFKA_INVALID_RECORD);
    ((uint8_t *)whole.data)[whole.size - 1] ^= 1;
    ck_assert_int_eq(copy(leader, 0, whole).error, KAFKA_CORRUPT_MESSAGE);
    ck_assert_int_eq(copy(leader, 0, none).end, 1);
    trio_stop();
}
END_TEST

START_TEST(a_topic_takes_either_the_mirror_or_other_writers)
{
    int32_t leader = given_a_mirror();
    struct config_replacement nothing = {.type = RESOURCE_TOPIC, .name = leat_str("t")};
    struct alter_configs_response *replaced = call_response(
        send_to(leader, API_ALTER_CONFIGS, &(struct alter_configs_request){{&nothing, 1}, false}));
    ck_assert_int_eq(replaced->resources.items->error, KAFKA_NONE);
    ck_assert_int_eq(produced(send_produce(leader, -1)).error, KAFKA_POLICY_VIOLATION);
    ck_assert_int_eq(edit_source(leader, "__consumer_offsets", "there"), KAFKA_INVALID_CONFIG);

    ck_assert_int_eq(edit_source(next_node(leader), "t", NULL), KAFKA_NONE);
    ck_assert_int_eq(produce(leader), 1);
    ck_assert_int_eq(copy(leader, 2, batch_over(2, 3, "0")).error, KAFKA_POLICY_VIOLATION);
    ck_assert_int_eq(copy(leader, 2, leat_str(NULL)).error, KAFKA_POLICY_VIOLATION);
    ck_assert_int_eq(copy_offset(ready_coordinator(), 1), KAFKA_POLICY_VIOLATION);
    ck_assert_int_eq(list_offset(leader, EARLIEST).offset, 0);
    ck_assert_int_eq(list_offset(leader, LATEST).offset, 2);
    trio_stop();
}
END_TEST

START_TEST(offsets_are_copied_until_the_group_commits_whoever_coordinates)
{
    given_a_mirror();
    int32_t first = ready_coordinator();
    AWAIT(copy_offset(first, 5) == KAFKA_NONE);
    trio_kill(first);
    int32_t second = -1;
    AWAIT((second = find_coordinator(next_node(first), "g").id) > 0 && second != first &&
          committed(second).offset == 5);
    ck_assert_bytes(committed(second).metadata, "note");
    AWAIT(copy_offset(second, 6) == KAFKA_NONE);
    ck_assert_int_eq(committed(second).offset, 6);

    ck_assert_int_eq(commit_error(send_commit(second, 6)), KAFKA_NONE);
    ck_assert_int_eq(copy_offset(second, 7), KAFKA_NON_EMPTY_GROUP);
    ck_assert_int_eq(committed(second).offset, 6);
    trio_stop();
}
END_TEST

TEST_SUITE(mirror, a_batch_is_taken_once_and_only_where_the_log_ends,
           wide_gaps_and_the_start_outlive_the_leader,
           a_batch_that_is_unsound_or_has_a_producer_changes_nothing,
           a_topic_takes_either_the_mirror_or_other_writers,
           offsets_are_copied_until_the_group_commits_whoever_coordinates);
