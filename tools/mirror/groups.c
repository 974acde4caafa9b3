/* Copying groups' committed offsets. One that is ahead of the copy is held at the copy's end, so a
 * group that switches over too soon may read a record again, and never misses one. */
#include "tools/mirror/state.h"

#include "client/core/offsets.h"
#include "common/base/error.h"
#include "common/wire/kafka_error.h"

/* Kafka cannot tell our commits from a group's own, so ours have this for their metadata. */
#define OUR_MARK "copied by leat mirror"

/* Keeps those that can be copied now, as the target's offsets. */
static void translate(const struct copier *copier, leat_offsets *offsets)
{
    size_t kept = 0;
    for (size_t i = 0; i < offsets->count; i++) {
        leat_offset offset = offsets->items[i];
        const struct copy *copy = table_get(&copier->copies, leat_str(offset.topic));
        if (copy == NULL || !copy->active || (size_t)offset.partition >= copy->strands.count)
            continue;
        const struct strand *strand = copy->strands.items[offset.partition];
        if (!strand->attached || strand->proof.wanted)
            continue;
        if (!copier->target->keeps_offsets)
            offset.metadata = OUR_MARK;
        else if (offset.offset > strand->position)
            offset.metadata = NULL;
        offset.offset = MIN(shifts_to_target(&strand->shifts, MIN(offset.offset, strand->position)),
                            strand->target_end);
        offsets->items[kept++] = offset;
    }
    offsets->count = kept;
}

static int error_in_copy(const void *body, leat_bytes *message)
{
    const struct mirror_offsets_response *response = body;
    int code = response->error;
    (void)message;
    for (size_t i = 0; i < response->topics.count; i++)
        for (size_t j = 0; code == KAFKA_NONE && j < response->topics.items[i].partitions.count;
             j++)
            code = response->topics.items[i].partitions.items[j].error;
    return code;
}

/* Each of these gives LEAT_BUSY if the group has moved to the target. */
static leat_status commit_to_leat(struct copier *copier, const char *group, leat_offsets offsets,
                                  leat_error *err)
{
    leat_client *client = copier->clients[TARGET];
    struct wait wait = wait_begin(client, client->options.call_timeout_ms);
    struct arena arena = {0};
    struct mirror_offsets_request request = {leat_str(group),
                                             offsets_to_commit(&arena, offsets, NULL)};
    struct call call = {.route = ROUTE_COORDINATOR,
                        .group = group,
                        .key = API_MIRROR_OFFSETS,
                        .request = &request,
                        .error_in = error_in_copy,
                        .arena = &arena};
    leat_status status = call_run(client, &call, &wait, err);
    arena_free(&arena);
    if (status == LEAT_OK)
        return LEAT_OK;
    err->retriable |= err->kafka_code == KAFKA_POLICY_VIOLATION; /* As in strand_refused(). */
    return err->kafka_code == KAFKA_NON_EMPTY_GROUP ? LEAT_BUSY : status;
}

static leat_status commit_to_kafka(struct copier *copier, const char *group, leat_offsets offsets,
                                   leat_error *err)
{
    leat_client *client = copier->clients[TARGET];
    leat_offsets *held;
    LEAT_TRY(leat_get_group_offsets(client, group, &held, err));
    bool has_moved = false, is_news = false;
    for (size_t i = 0; i < held->count; i++)
        has_moved |= !bytes_is(leat_str(held->items[i].metadata), OUR_MARK);
    for (size_t i = 0; i < offsets.count; i++) {
        const leat_offset *offset = &offsets.items[i];
        const leat_offset *there =
            offsets_search(*held, leat_str(offset->topic), offset->partition);
        is_news |= there == NULL || there->offset != offset->offset;
    }
    leat_free(held);
    if (has_moved)
        return LEAT_BUSY;
    return is_news ? leat_set_group_offsets(client, group, offsets.items, offsets.count, err)
                   : LEAT_OK;
}

static leat_status copy_group(struct copier *copier, const leat_group *group, bool finally,
                              size_t *copied, leat_error *err)
{
    leat_offsets *offsets;
    if (client_is_stopped(copier->clients[SOURCE]))
        return client_stopped_error(err);
    LEAT_TRY(leat_get_group_offsets(copier->clients[SOURCE], group->name, &offsets, err));
    translate(copier, offsets);
    leat_status status = LEAT_END;
    if (offsets->count > 0 && copier->target->keeps_offsets)
        status = commit_to_leat(copier, group->name, *offsets, err);
    else if (offsets->count > 0)
        status = commit_to_kafka(copier, group->name, *offsets, err);
    leat_free(offsets);
    *copied += status == LEAT_OK;
    if (status == LEAT_BUSY)
        copier_note_once(copier,
                         "group '%s' is in use at the target, so its offsets are left alone",
                         group->name);
    if (status == LEAT_OK && finally && group->state[0] != '\0' &&
        strcmp(group->state, "Empty") != 0)
        copier_note_once(copier,
                         "warning: group '%s' still has members at the source; what they commit "
                         "from now on is not copied",
                         group->name);
    return status == LEAT_BUSY || status == LEAT_END ? LEAT_OK : status;
}

leat_status copier_copy_groups(struct copier *copier, bool finally, leat_error *err)
{
    leat_groups *groups;
    LEAT_TRY(leat_list_groups(copier->clients[SOURCE], &groups, err));
    size_t copied = 0;
    leat_status status = LEAT_OK;
    /* A group that is refused does not hold up the others. */
    for (size_t i = 0; i < groups->count; i++) {
        leat_error error = {0};
        if (copy_group(copier, groups->items[i], finally, &copied, &error) == LEAT_OK)
            continue;
        error_wrap(&error, "copy the offsets of group '%s'", groups->items[i]->name);
        status = error_copy(err, &error);
        if (status == LEAT_STOPPED || status == LEAT_NETWORK || status == LEAT_TIMEOUT)
            break;
    }
    if (status == LEAT_OK)
        copier->progress.groups = copied;
    leat_free(groups);
    return status;
}
