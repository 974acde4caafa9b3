/* MirrorOffsets. Each offset that it writes is marked, and any commit of the group's own is not. So
 * one unmarked offset shows that the group has moved here, also after a restart or a failover. */
#include "broker/api/offset_commit.h"

static void answer(void *context, int16_t error)
{
    struct request *request = context;
    ((struct mirror_offsets_response *)request->response)->error = error;
    request_reply(request);
}

/* A write that is under way, or awaits its transaction, may be the group's first of its own. */
static int16_t check_unused(const struct group *group)
{
    if (group->membership.state != GROUP_EMPTY)
        return KAFKA_NON_EMPTY_GROUP;
    int16_t error = KAFKA_NONE;
    TABLE_EACH (const struct offset_entry, entry, &group->offsets.entries) {
        if (entry->committed && !entry->value.mirrored)
            return KAFKA_NON_EMPTY_GROUP;
        if (entry->writes > 0 || entry->pending != NULL)
            error = KAFKA_UNSTABLE_OFFSET_COMMIT;
    }
    return error;
}

static bool is_mirror(struct request *request, struct uuid id)
{
    struct topic *topic = catalog_find_id(request->broker->catalog, id);
    bool mirrored = topic != NULL && topic->config.mirrored;
    topic_release(topic);
    return mirrored;
}

static void copy_topic(struct request *request, const struct group *group,
                       struct group_write *write, const struct offset_commit_request_topic *asked,
                       struct offset_commit_response_topic *said)
{
    bool mirrored = is_mirror(request, said->id);
    for (size_t i = 0; i < asked->partitions.count; i++) {
        const struct offset_commit_request_partition *given = &asked->partitions.items[i];
        struct partition_outcome *outcome = &said->partitions.items[i];
        if (outcome->error == KAFKA_NONE && !mirrored)
            outcome->error = KAFKA_POLICY_VIOLATION;
        if (outcome->error != KAFKA_NONE)
            continue;
        const struct offset_value *held =
            offset_entry_value(offsets_find(&group->offsets, said->name, given->index), said->id);
        if (held != NULL && held->offset == given->offset &&
            bytes_equal(held->metadata, given->metadata))
            continue;
        struct offset_value value = {.offset = given->offset,
                                     .leader_epoch = -1,
                                     .metadata = given->metadata,
                                     .commit_time_ms = clock_wall_ms(request->broker->clock),
                                     .topic_id = said->id,
                                     .expire_time_ms = -1,
                                     .mirrored = true};
        if (value.metadata.size > GROUP_MAX_NAME_BYTES)
            outcome->error = KAFKA_OFFSET_METADATA_TOO_LARGE;
        else if (!group_write_commit(write, said->name, given->index, &value))
            outcome->error = KAFKA_INVALID_COMMIT_OFFSET_SIZE;
    }
}

void serve_mirror_offsets(struct request *request)
{
    const struct mirror_offsets_request *body = request->body;
    struct mirror_offsets_response *response = request->response;
    struct offset_commit_request commit = {
        .group = body->group, .generation = -1, .topics = body->topics};
    struct offset_commit_response resolved = {0};
    bool any = false;
    if (!coordinator_await(request, body->group, serve_mirror_offsets) ||
        !commit_resolve(request, &commit, &resolved, serve_mirror_offsets, &any))
        return;
    response->topics = resolved.topics;
    struct group *group = NULL;
    int16_t error = coordinator_find(request->broker->coordinator, body->group, &group);
    if (error == KAFKA_NONE && group != NULL)
        error = check_unused(group);
    if (error == KAFKA_NONE && any)
        error = commit_find_group(request, &commit, &group);
    if (error != KAFKA_NONE || !any) {
        answer(request, error);
        return;
    }
    struct group_write *write = group_write_new(group);
    for (size_t i = 0; i < body->topics.count; i++)
        copy_topic(request, group, write, &body->topics.items[i], &response->topics.items[i]);
    group_write_submit(write, answer, request);
}
