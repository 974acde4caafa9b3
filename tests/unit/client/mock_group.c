/* The mock's one group, which has room for one member. */
#include "tests/unit/client/mock.h"

#include "common/wire/kafka_error.h"

static void *find(const struct mock_broker *broker, struct arena *arena)
{
    struct node_endpoint node = mock_endpoint(broker->mock, mock_view_of(broker).coordinator);
    struct find_coordinator_response *response =
        ARENA_NEW(arena, struct find_coordinator_response, 1);
    *response =
        (struct find_coordinator_response){.id = node.id, .host = node.host, .port = node.port};
    return response;
}

static void *commit(struct mock *mock, int16_t error, const struct offset_commit_request *request,
                    struct arena *arena)
{
    struct offset_commit_request_partition_array asked = request->topics.items->partitions;
    struct partition_outcome *said = ARENA_NEW(arena, struct partition_outcome, asked.count);
    asked.count = mock_answered(mock, asked.count);
    for (size_t i = 0; i < asked.count; i++) {
        said[i] = (struct partition_outcome){asked.items[i].index, error};
        if (error != KAFKA_NONE)
            continue;
        struct offset_commit_request_partition *kept = &mock->group.committed[said[i].index];
        mock->group.commits++;
        mock->group.regressions += asked.items[i].offset < kept->offset;
        kept->offset = asked.items[i].offset;
        kept->leader_epoch = asked.items[i].leader_epoch;
    }
    struct offset_commit_response *response = ARENA_NEW(arena, struct offset_commit_response, 1);
    response->topics.items = ARENA_NEW(arena, struct offset_commit_response_topic, 1);
    response->topics.items[response->topics.count++] = (struct offset_commit_response_topic){
        .name = leat_str("t"), .partitions = {said, asked.count}};
    return response;
}

static void *fetch_offsets(const struct mock *mock, int16_t error, struct arena *arena)
{
    struct offset_fetch_response_partition *said =
        ARENA_NEW(arena, struct offset_fetch_response_partition, MOCK_PARTITIONS);
    for (int32_t i = 0; i < MOCK_PARTITIONS; i++)
        said[i] = (struct offset_fetch_response_partition){
            .index = i,
            .offset = mock->group.committed[i].offset,
            .leader_epoch = mock->group.committed[i].leader_epoch};
    struct offset_fetch_response *response = ARENA_NEW(arena, struct offset_fetch_response, 1);
    response->error = error;
    response->topics.items = ARENA_NEW(arena, struct offset_fetch_response_topic, 1);
    response->topics.items[response->topics.count++] = (struct offset_fetch_response_topic){
        .name = leat_str("t"), .partitions = {said, MOCK_PARTITIONS}};
    return response;
}

static void *join(struct mock *mock, int16_t error, const struct join_group_request *request,
                  struct arena *arena)
{
    struct joined_member *member = ARENA_NEW(arena, struct joined_member, 1);
    *member = (struct joined_member){.member_id = leat_str("m"),
                                     .metadata = request->protocols.items->metadata};
    mock->group.generation += error == KAFKA_NONE;
    struct join_group_response *response = ARENA_NEW(arena, struct join_group_response, 1);
    *response = (struct join_group_response){.error = error,
                                             .generation = mock->group.generation,
                                             .protocol = request->protocols.items->name,
                                             .leader = member->member_id,
                                             .member_id = member->member_id,
                                             .members = {member, 1}};
    return response;
}

static void *sync_group(int16_t error, const struct sync_group_request *request,
                        struct arena *arena)
{
    struct sync_group_response *response = ARENA_NEW(arena, struct sync_group_response, 1);
    response->error = error;
    response->assignment = request->assignments.items->assignment;
    return response;
}

const void *mock_answer_group(struct mock_broker *broker, int key, const void *request,
                              struct arena *arena)
{
    static const struct leave_group_response left;
    struct mock *mock = broker->mock;
    int16_t error = broker->id == mock->group.coordinator ? KAFKA_NONE : KAFKA_NOT_COORDINATOR;
    switch (key) {
    case API_FIND_COORDINATOR:
        return find(broker, arena);
    case API_OFFSET_COMMIT:
        return commit(mock, error, request, arena);
    case API_OFFSET_FETCH:
        return fetch_offsets(mock, error, arena);
    case API_JOIN_GROUP:
        return join(mock, error, request, arena);
    case API_SYNC_GROUP:
        return sync_group(error, request, arena);
    case API_LEAVE_GROUP:
        return &left;
    default:
        ASSERT(key == API_HEARTBEAT);
        struct heartbeat_response *response = ARENA_NEW(arena, struct heartbeat_response, 1);
        response->error = error;
        return response;
    }
}
