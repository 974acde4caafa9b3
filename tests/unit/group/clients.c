#include "tests/unit/group/clients.h"

#include <stdlib.h>

static leat_bytes text_or(const char *text, const char *otherwise)
{
    return leat_str(text == NULL ? otherwise : text);
}

static const void *answer_to(const struct request *request)
{
    ck_assert_msg(request->answered, "%s is still parked", api_find(request->header.key)->name);
    return request->response;
}

void send_join(struct client *client)
{
    leat_bytes topic = text_or(client->topic, "orders");
    struct buffer subscription = {0};
    buffer_i16(&subscription, 0);
    wire_encode(&consumer_subscription_schema, (struct wire_format){0},
                &(struct consumer_subscription){.topics = {&topic, 1}}, &subscription, NULL);
    struct join_protocol protocols[GROUP_MAX_PROTOCOLS + 1];
    size_t count = 0;
    for (const char *name = client->protocols == NULL ? "range" : client->protocols; *name != 0;) {
        size_t size = strcspn(name, ",");
        protocols[count++] =
            (struct join_protocol){bytes_of(name, size), buffer_bytes(&subscription)};
        name += size + (name[size] == ',');
    }
    client->join = rig_send(
        API_JOIN_GROUP, client->version == 0 ? 9 : client->version,
        &(struct join_group_request){
            .group = leat_str("g"),
            .session_timeout_ms = client->session_ms == 0 ? SESSION_MS : client->session_ms,
            .rebalance_timeout_ms = REBALANCE_MS,
            .member_id = client->id,
            .instance_id = leat_str(client->instance_id),
            .protocol_type = text_or(client->type, "consumer"),
            .protocols = {protocols, count},
        });
    buffer_free(&subscription);
}

void join(struct client *client)
{
    send_join(client);
    if (client->join->answered && joined(client)->error == KAFKA_MEMBER_ID_REQUIRED)
        send_join(client);
}

const struct join_group_response *joined(struct client *client)
{
    const struct join_group_response *response = answer_to(client->join);
    if (response->error == KAFKA_NONE || response->error == KAFKA_MEMBER_ID_REQUIRED) {
        client->id = response->member_id;
        client->generation = response->generation;
    }
    return response;
}

void send_sync(struct client *client)
{
    const struct join_group_response *answer = joined(client);
    struct sync_assignment *assignments = mem_zalloc(answer->members.count, sizeof *assignments);
    for (size_t i = 0; i < answer->members.count; i++)
        assignments[i].member_id = assignments[i].assignment = answer->members.items[i].member_id;
    client->sync = rig_send(API_SYNC_GROUP, 5,
                            &(struct sync_group_request){
                                .group = leat_str("g"),
                                .generation = client->generation,
                                .member_id = client->id,
                                .instance_id = leat_str(client->instance_id),
                                .protocol_type = answer->protocol_type,
                                .protocol = answer->protocol,
                                .assignments = {assignments, answer->members.count},
                            });
    free(assignments);
}

const struct sync_group_response *synced(const struct client *client)
{
    return answer_to(client->sync);
}

void settle(struct client **clients)
{
    for (struct client **client = clients; *client != NULL; client++)
        join(*client);
    /* Those who formed a generation before the others came are told to join again. */
    for (struct client **client = clients; *client != NULL; client++)
        if ((*client)->join->answered && joined(*client)->error == KAFKA_NONE &&
            heartbeat(*client) == KAFKA_REBALANCE_IN_PROGRESS)
            join(*client);
    for (struct client **client = clients; *client != NULL; client++)
        send_sync(*client);
    for (struct client **client = clients; *client != NULL; client++) {
        ck_assert_int_eq(synced(*client)->error, KAFKA_NONE);
        ck_assert(bytes_equal(synced(*client)->assignment, (*client)->id));
    }
}

int16_t heartbeat(const struct client *client)
{
    const struct heartbeat_response *response =
        answer_to(rig_send(API_HEARTBEAT, 4,
                           &(struct heartbeat_request){leat_str("g"), client->generation,
                                                       client->id, leat_str(client->instance_id)}));
    return response->error;
}

int16_t leave(const struct client *client)
{
    struct leaving_member leaver = {client->id, leat_str(client->instance_id), {0}};
    const struct leave_group_response *response = answer_to(
        rig_send(API_LEAVE_GROUP, 5,
                 &(struct leave_group_request){.group = leat_str("g"), .members = {&leaver, 1}}));
    ck_assert_int_eq(response->error, KAFKA_NONE);
    return response->members.items[0].error;
}

void keep_alive(const struct client *client, int64_t duration_ms)
{
    for (int64_t left_ms = duration_ms; left_ms > 0; left_ms -= SESSION_MS / 2) {
        heartbeat(client);
        rig_pass_ms(MIN(left_ms, SESSION_MS / 2));
    }
}

struct request *send_commit(struct commit commit)
{
    const struct client outsider = {.generation = -1};
    const struct client *client = commit.client == NULL ? &outsider : commit.client;
    struct offset_commit_request_partition partition = {commit.partition, commit.offset, 5,
                                                        leat_str(commit.metadata)};
    struct offset_commit_request_topic topic = {.name = text_or(commit.topic, "orders"),
                                                .partitions = {&partition, 1}};
    return rig_send(API_OFFSET_COMMIT, commit.version == 0 ? 9 : commit.version,
                    &(struct offset_commit_request){
                        .group = text_or(commit.group, "g"),
                        .generation = client->generation,
                        .member_id = client->id,
                        .instance_id = leat_str(client->instance_id),
                        .retention_ms = commit.retention_ms == 0 ? -1 : commit.retention_ms,
                        .topics = {&topic, 1},
                    });
}

int16_t commit_error(const struct request *request)
{
    const struct offset_commit_response *response = answer_to(request);
    return response->topics.items[0].partitions.items[0].error;
}

struct request *send_fetch(const char *group)
{
    return rig_send(API_OFFSET_FETCH, 7, &(struct offset_fetch_request){.group = leat_str(group)});
}

struct offset_fetch_response_partition fetch(const char *group, const char *topic, int32_t index)
{
    struct offset_fetch_request_topic asked = {.name = leat_str(topic), .partitions = {&index, 1}};
    const struct offset_fetch_response *response = answer_to(
        rig_send(API_OFFSET_FETCH, 7,
                 &(struct offset_fetch_request){.group = leat_str(group), .topics = {&asked, 1}}));
    ck_assert_int_eq(response->error, KAFKA_NONE);
    return response->topics.items[0].partitions.items[0];
}

int64_t committed(const char *topic, int32_t index)
{
    return fetch("g", topic, index).offset;
}

struct request *send_delete_offset(const char *topic, int32_t index)
{
    struct offset_delete_request_topic asked = {leat_str(topic), {&index, 1}};
    return rig_send(API_OFFSET_DELETE, 0,
                    &(struct offset_delete_request){leat_str("g"), {&asked, 1}});
}

int16_t delete_offset(const char *topic, int32_t index)
{
    const struct offset_delete_response *response = answer_to(send_delete_offset(topic, index));
    if (response->error != KAFKA_NONE)
        return response->error;
    return response->topics.items[0].partitions.items[0].error;
}

struct request *send_delete_group(const char *group)
{
    leat_bytes id = leat_str(group);
    return rig_send(API_DELETE_GROUPS, 2, &(struct delete_groups_request){{&id, 1}});
}

int16_t delete_group(const char *group)
{
    const struct delete_groups_response *response = answer_to(send_delete_group(group));
    return response->groups.items[0].error;
}

struct described_group describe(const char *group)
{
    leat_bytes id = leat_str(group);
    const struct describe_groups_response *response = answer_to(
        rig_send(API_DESCRIBE_GROUPS, 5, &(struct describe_groups_request){.groups = {&id, 1}}));
    return response->groups.items[0];
}
