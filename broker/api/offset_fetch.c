/* OffsetFetch. It shows only what has been committed, and only for topics that still exist. A
 * coordinator first makes sure that it is not deposed, or it might show an offset that has moved
 * on.
 */
#include "broker/api/freshness.h"
#include "broker/api/handlers.h"
#include "broker/group/groups.h"

#include <stdlib.h>

enum {
    FIRST_VERSION_WITH_GROUP_ERROR = 2,
    FIRST_VERSION_WITH_MANY_GROUPS = 8,
    FIRST_VERSION_BY_TOPIC_ID = 10,
};

static struct offset_fetch_response_partition
describe(struct request *request, int32_t index, const struct offset_value *value, int16_t error)
{
    struct offset_fetch_response_partition answer = {
        .index = index, .offset = -1, .leader_epoch = -1, .metadata = leat_str(""), .error = error};
    if (value == NULL)
        return answer;
    if (request->arena.used > GROUP_REPLY_MAX_BYTES) {
        answer.error = KAFKA_MESSAGE_TOO_LARGE;
        return answer;
    }
    answer.offset = value->offset;
    answer.leader_epoch = value->leader_epoch;
    if (value->metadata.size > 0)
        answer.metadata = arena_copy(&request->arena, value->metadata);
    return answer;
}

static bool is_unstable(const struct request *request, const struct offset_entry *entry)
{
    return entry != NULL && entry->pending != NULL &&
           ((const struct offset_fetch_request *)request->body)->require_stable;
}

static struct offset_fetch_response_partition describe_entry(struct request *request, int32_t index,
                                                             const struct offset_entry *entry,
                                                             struct uuid topic_id)
{
    if (is_unstable(request, entry))
        return describe(request, index, NULL, KAFKA_UNSTABLE_OFFSET_COMMIT);
    return describe(request, index, offset_entry_value(entry, topic_id), KAFKA_NONE);
}

/* `group` may be NULL. Every partition gets `error`. */
static struct offset_fetch_response_topic
fetch_topic(struct request *request, const struct group *group,
            const struct offset_fetch_request_topic *asked, int16_t error)
{
    struct catalog *catalog = request->broker->catalog;
    bool by_id = request->header.version >= FIRST_VERSION_BY_TOPIC_ID;
    struct topic *topic =
        by_id ? catalog_find_id(catalog, asked->id) : catalog_find(catalog, asked->name);
    if (topic == NULL && by_id)
        error = KAFKA_UNKNOWN_TOPIC_ID;
    struct offset_fetch_response_partition *partitions =
        ARENA_NEW(&request->arena, struct offset_fetch_response_partition, asked->partitions.count);
    for (size_t i = 0; i < asked->partitions.count; i++) {
        int32_t index = asked->partitions.items[i];
        if (group != NULL && topic != NULL && error == KAFKA_NONE)
            partitions[i] = describe_entry(
                request, index, offsets_find(&group->offsets, topic->name, index), topic->id);
        else
            partitions[i] = describe(request, index, NULL, error);
    }
    if (topic != NULL)
        topic_release(topic);
    return (struct offset_fetch_response_topic){
        asked->name, asked->id, {partitions, asked->partitions.count}};
}

static struct offset_fetch_response_topic_array fetch_all(struct request *request,
                                                          const struct group *group)
{
    size_t count;
    struct offset_entry **entries = offsets_sorted(&group->offsets, &count);
    size_t topic_count = 0;
    for (size_t i = 0; i < count; i++)
        topic_count += i == 0 || !bytes_equal(entries[i]->topic, entries[i - 1]->topic);
    struct offset_fetch_response_topic_array topics = {
        .items = ARENA_NEW(&request->arena, struct offset_fetch_response_topic, topic_count)};
    struct offset_fetch_response_partition *next =
        ARENA_NEW(&request->arena, struct offset_fetch_response_partition, count);

    for (size_t i = 0; i < count;) {
        leat_bytes name = entries[i]->topic;
        struct topic *topic = catalog_find(request->broker->catalog, name);
        struct offset_fetch_response_partition *first = next;
        for (; i < count && bytes_equal(entries[i]->topic, name); i++)
            if (topic != NULL && offset_entry_value(entries[i], topic->id) != NULL)
                *next++ = describe_entry(request, entries[i]->partition, entries[i], topic->id);
        if (next > first)
            topics.items[topics.count++] = (struct offset_fetch_response_topic){
                arena_copy(&request->arena, name), topic->id, {first, (size_t)(next - first)}};
        if (topic != NULL)
            topic_release(topic);
    }
    free(entries);
    return topics;
}

static struct offset_fetch_response_group fetch_group(struct request *request, leat_bytes id,
                                                      struct offset_fetch_request_topic_array asked)
{
    struct group *group;
    struct offset_fetch_response_group answer = {
        .group = id, .error = coordinator_find(request->broker->coordinator, id, &group)};
    if (request->freshness != FRESHNESS_CONFIRMED) {
        answer.error = KAFKA_NOT_COORDINATOR;
        group = NULL;
    }
    if (request->arena.used > GROUP_REPLY_MAX_BYTES)
        answer.error = KAFKA_MESSAGE_TOO_LARGE;
    if (answer.error != KAFKA_NONE && request->header.version >= FIRST_VERSION_WITH_GROUP_ERROR)
        return answer;
    if (asked.items == NULL) {
        if (group != NULL)
            answer.topics = fetch_all(request, group);
        return answer;
    }
    answer.topics.count = asked.count;
    answer.topics.items =
        ARENA_NEW(&request->arena, struct offset_fetch_response_topic, asked.count);
    for (size_t i = 0; i < asked.count; i++)
        answer.topics.items[i] = fetch_topic(request, group, &asked.items[i], answer.error);
    return answer;
}

void serve_offset_fetch(struct request *request)
{
    const struct offset_fetch_request *body = request->body;
    struct offset_fetch_response *response = request->response;
    if (!await_latest(request, PATIENCE_LONG, serve_offset_fetch))
        return;
    if (request->header.version < FIRST_VERSION_WITH_MANY_GROUPS) {
        if (!coordinator_await(request, body->group, serve_offset_fetch))
            return;
        struct offset_fetch_response_group answer = fetch_group(request, body->group, body->topics);
        response->error = answer.error;
        response->topics = answer.topics;
        request_reply(request);
        return;
    }
    const struct offset_fetch_request_group *asked = body->groups.items;
    for (size_t i = 0; i < body->groups.count; i++)
        if (!coordinator_await(request, asked[i].group, serve_offset_fetch))
            return;
    response->groups.count = body->groups.count;
    response->groups.items =
        ARENA_NEW(&request->arena, struct offset_fetch_response_group, body->groups.count);
    for (size_t i = 0; i < body->groups.count; i++)
        response->groups.items[i] = fetch_group(request, asked[i].group, asked[i].topics);
    request_reply(request);
}
