#include "tests/unit/api/requests.h"

#include "broker/api/configs.h"
#include "broker/replica/ledger.h"

/* The newest that name topics rather than give their ids. */
enum {
    PRODUCE_VERSION = 12,
    FETCH_VERSION = 12,
    COMMIT_VERSION = 9,
    OFFSET_FETCH_VERSION = 7,
    TIMEOUT_MS = 30000,
};

struct call *send_create(int32_t node, const char *name, int32_t leader, const char *min_in_sync)
{
    int32_t replicas[] = {leader, next_node(leader), next_node(next_node(leader))};
    struct replica_assignment assignment = {0, {replicas, NODES}};
    struct config_pair pair = {leat_str("min.insync.replicas"), leat_str(min_in_sync)};
    struct new_topic topic = {
        leat_str(name), -1, -1, {&assignment, 1}, {&pair, min_in_sync != NULL}};
    return send_to(node, API_CREATE_TOPICS,
                   &(struct create_topics_request){.topics = {&topic, 1}, .timeout_ms = 5000});
}

int16_t creation_error(struct call *call)
{
    return ((struct create_topics_response *)call_response(call))->topics.items[0].error;
}

void given_topic(int32_t leader, const char *min_in_sync)
{
    ck_assert_int_eq(creation_error(send_create(leader, "t", leader, min_in_sync)), KAFKA_NONE);
    ck_assert_int_eq(produce(leader), 0);
}

struct call *send_produce(int32_t node, int16_t acks)
{
    struct buffer batch = {0};
    ledger_build_batch(&(struct ledger_record){.value = leat_str("value")}, 1, 1000, &batch);
    struct produce_request_partition partition = {0, buffer_bytes(&batch)};
    struct produce_request_topic topic = {.name = leat_str("t"), .partitions = {&partition, 1}};
    struct call *call = send_version(
        node, API_PRODUCE, PRODUCE_VERSION,
        &(struct produce_request){.acks = acks, .timeout_ms = TIMEOUT_MS, .topics = {&topic, 1}});
    buffer_free(&batch);
    return call;
}

struct produce_response_partition produced(struct call *call)
{
    return ((struct produce_response *)call_response(call))->topics.items[0].partitions.items[0];
}

int64_t produce(int32_t node)
{
    struct produce_response_partition outcome = produced(send_produce(node, -1));
    ck_assert_int_eq(outcome.error, KAFKA_NONE);
    return outcome.base_offset;
}

struct call *send_fetch(int32_t node, struct fetching fetching)
{
    struct fetch_request_partition partition = {.leader_epoch =
                                                    fetching.with_epoch ? fetching.epoch : -1,
                                                .offset = fetching.offset,
                                                .last_fetched_epoch = -1,
                                                .max_bytes = 1 << 20};
    struct fetch_request_topic topic = {.name = leat_str("t"), .partitions = {&partition, 1}};
    return send_version(node, API_FETCH, FETCH_VERSION,
                        &(struct fetch_request){.replica_id = -1,
                                                .max_wait_ms = fetching.wait_ms,
                                                .min_bytes = 1,
                                                .max_bytes = 1 << 20,
                                                .session_epoch = -1,
                                                .topics = {&topic, 1},
                                                .rack = leat_str(fetching.rack)});
}

struct fetch_response_partition fetched(struct call *call)
{
    return ((struct fetch_response *)call_response(call))->topics.items[0].partitions.items[0];
}

struct list_offsets_response_partition list_offset(int32_t node, int64_t time_ms)
{
    struct list_offsets_request_partition partition = {0, -1, time_ms};
    struct list_offsets_request_topic topic = {leat_str("t"), {&partition, 1}};
    struct list_offsets_response *response = call_response(
        send_to(node, API_LIST_OFFSETS,
                &(struct list_offsets_request){.replica_id = -1, .topics = {&topic, 1}}));
    return response->topics.items[0].partitions.items[0];
}

struct call *send_delete_records(int32_t node, int64_t offset)
{
    struct delete_records_request_partition partition = {0, offset};
    struct delete_records_request_topic topic = {leat_str("t"), {&partition, 1}};
    return send_to(node, API_DELETE_RECORDS,
                   &(struct delete_records_request){{&topic, 1}, TIMEOUT_MS});
}

struct delete_records_response_partition delete_records(int32_t node, int64_t offset)
{
    struct delete_records_response *response = call_response(send_delete_records(node, offset));
    return response->topics.items[0].partitions.items[0];
}

struct call *send_metadata(int32_t node, const char *name, bool allow_auto_create)
{
    struct metadata_request_topic topic = {.name = leat_str(name)};
    return send_to(
        node, API_METADATA,
        &(struct metadata_request){.topics = {&topic, 1}, .allow_auto_create = allow_auto_create});
}

struct metadata_topic look_up(int32_t node, const char *name)
{
    struct metadata_response *response = call_response(send_metadata(node, name, false));
    return response->topics.items[0];
}

struct metadata_partition partition_seen_by(int32_t node)
{
    struct metadata_topic topic = look_up(node, "t");
    ck_assert_int_eq(topic.error, KAFKA_NONE);
    return topic.partitions.items[0];
}

leat_bytes setting_of(int32_t node, const char *name, const char *setting)
{
    leat_bytes key = leat_str(setting);
    struct config_query query = {RESOURCE_TOPIC, leat_str(name), {&key, 1}};
    struct describe_configs_response *response = call_response(send_to(
        node, API_DESCRIBE_CONFIGS, &(struct describe_configs_request){.resources = {&query, 1}}));
    ck_assert_uint_eq(response->resources.items[0].configs.count, 1);
    return response->resources.items[0].configs.items[0].value;
}

struct found_coordinator find_coordinator(int32_t node, const char *group)
{
    leat_bytes key = leat_str(group);
    struct find_coordinator_response *response = call_response(
        send_to(node, API_FIND_COORDINATOR, &(struct find_coordinator_request){.keys = {&key, 1}}));
    return response->coordinators.items[0];
}

struct call *send_commit(int32_t node, int64_t offset)
{
    struct offset_commit_request_partition partition = {0, offset, -1, {0}};
    struct offset_commit_request_topic topic = {.name = leat_str("t"),
                                                .partitions = {&partition, 1}};
    return send_version(node, API_OFFSET_COMMIT, COMMIT_VERSION,
                        &(struct offset_commit_request){
                            .group = leat_str("g"), .generation = -1, .topics = {&topic, 1}});
}

int16_t commit_error(struct call *call)
{
    struct offset_commit_response *response = call_response(call);
    return response->topics.items[0].partitions.items[0].error;
}

struct offset_fetch_response_partition committed(int32_t node)
{
    int32_t index = 0;
    struct offset_fetch_request_topic topic = {.name = leat_str("t"), .partitions = {&index, 1}};
    struct offset_fetch_response *response = call_response(send_version(
        node, API_OFFSET_FETCH, OFFSET_FETCH_VERSION,
        &(struct offset_fetch_request){.group = leat_str("g"), .topics = {&topic, 1}}));
    if (response->error != KAFKA_NONE)
        return (struct offset_fetch_response_partition){.offset = -1, .error = response->error};
    return response->topics.items[0].partitions.items[0];
}
