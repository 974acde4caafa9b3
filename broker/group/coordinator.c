/* Holds the groups, and connects each one's membership to requests, a timer and the log. */
#include "broker/group/groups.h"

#include "broker/group/pending.h"
#include "broker/group/write.h"

#include <stdlib.h>

struct coordinator *coordinator_new(struct broker *broker)
{
    struct coordinator *coordinator = NEW(struct coordinator);
    coordinator->broker = broker;
    coordinator->max_bytes = GROUPS_MAX_BYTES;
    tenure_init(&coordinator->tenure, broker, &group_rules);
    sweep_start(coordinator);
    return coordinator;
}

void coordinator_free(struct coordinator *coordinator)
{
    if (coordinator == NULL)
        return;
    sweep_stop(coordinator);
    for (int32_t i = 0; i < coordinator->tenure.bucket_count; i++) {
        struct bucket *bucket = &coordinator->tenure.buckets[i];
        group_writes_drop(bucket);
        pending_free_all(bucket);
        TABLE_EACH (struct group, group, &bucket->entries)
            group_free(group);
    }
    tenure_destroy(&coordinator->tenure);
    free(coordinator);
}

void coordinator_review(struct coordinator *coordinator)
{
    tenure_review(&coordinator->tenure);
}

bool coordinator_await(struct request *request, leat_bytes group_id,
                       void (*handler)(struct request *request))
{
    return tenure_await(&request->broker->coordinator->tenure, request, group_id, handler);
}

struct group *group_new(struct bucket *bucket, leat_bytes id)
{
    struct group *group = NEW(struct group);
    group->id = bytes_copy(id);
    group->bucket = bucket;
    group->timer_ms = GROUP_NEVER;
    membership_init(&group->membership, group->id);
    table_put(&bucket->entries, group->id, group);
    return group;
}

void group_free(struct group *group)
{
    table_remove(&group->bucket->entries, group->id);
    timer_free(group->timer);
    membership_free(&group->membership);
    offsets_free(&group->offsets);
    bytes_free(group->id);
    free(group);
}

void group_recount(struct group *group)
{
    const struct membership *membership = &group->membership;
    size_t bytes = sizeof *group + group->id.size + group->offsets.bytes +
                   membership->protocol_type.size + membership->member_bytes +
                   membership->assignment_bytes;
    struct coordinator *coordinator = coordinator_of(group->bucket);
    coordinator->bytes = coordinator->bytes - group->counted_bytes + bytes;
    group->counted_bytes = bytes;
}

size_t coordinator_room_bytes(struct coordinator *coordinator)
{
    size_t room = coordinator->max_bytes - MIN(coordinator->bytes, coordinator->max_bytes);
    bool nearly_full = room < coordinator->max_bytes / 16;
    if (nearly_full && !coordinator->said_full)
        LOG_WARNING(coordinator->broker->logger,
                    "groups hold %zu MiB, and at %zu MiB new groups, members and offsets are "
                    "refused; delete unused groups, or lower offsets.retention.minutes",
                    coordinator->bytes >> 20, coordinator->max_bytes >> 20);
    coordinator->said_full =
        nearly_full || (coordinator->said_full && room < coordinator->max_bytes / 8);
    return room;
}

int16_t coordinator_find(struct coordinator *coordinator, leat_bytes id, struct group **group)
{
    *group = NULL;
    if (id.size > GROUP_MAX_NAME_BYTES)
        return KAFKA_INVALID_GROUP_ID;
    const struct bucket *bucket = tenure_bucket(&coordinator->tenure, id);
    int16_t error = bucket_error(bucket);
    if (error == KAFKA_NONE)
        *group = table_get(&bucket->entries, id);
    return error;
}

struct group *coordinator_add(struct coordinator *coordinator, leat_bytes id)
{
    if (coordinator_room_bytes(coordinator) < sizeof(struct group) + id.size)
        return NULL;
    struct group *group = group_new(tenure_bucket(&coordinator->tenure, id), id);
    group_recount(group);
    return group;
}

void coordinator_remove(struct group *group)
{
    ASSERT(group->writes == 0 && group->membership.members.count == 0);
    coordinator_of(group->bucket)->bytes -= group->counted_bytes;
    group_free(group);
}

struct group *coordinator_next(const struct coordinator *coordinator, struct group_cursor *cursor)
{
    for (; cursor->bucket < coordinator->tenure.bucket_count;
         cursor->bucket++, cursor->position = 0) {
        const struct bucket *bucket = &coordinator->tenure.buckets[cursor->bucket];
        if (bucket->state != BUCKET_READY)
            continue;
        struct group *group = table_next(&bucket->entries, &cursor->position);
        if (group != NULL)
            return group;
    }
    return NULL;
}

void group_step_begin(struct group *group, struct group_step *step)
{
    struct coordinator *coordinator = coordinator_of(group->bucket);
    const struct broker *broker = coordinator->broker;
    *step = (struct group_step){
        .settings = broker->settings,
        .logger = broker->logger,
        .clock = broker->clock,
        .now_ms = clock_now_ms(broker->clock),
        .room_bytes = coordinator_room_bytes(coordinator),
    };
    list_init(&step->replies);
}

static void on_timer(void *context)
{
    struct group *group = context;
    if (atomic_load(&coordinator_of(group->bucket)->broker->halted))
        return;
    group->timer_ms = GROUP_NEVER;
    struct group_step step;
    group_step_begin(group, &step);
    membership_wake(&group->membership, &step);
    group_step_end(group, &step);
}

void group_meet_deadlines(struct group *group)
{
    if (group->timer_ms <= clock_now_ms(coordinator_of(group->bucket)->broker->clock))
        on_timer(group);
}

/* Heartbeats only put deadlines off, so they leave the timer alone, and it fires about once in a
 * session timeout however many members there are. */
static void set_timer(struct group *group, int64_t now_ms)
{
    int64_t wake_ms = group->membership.wake_ms;
    if (wake_ms == GROUP_NEVER) {
        timer_free(group->timer);
        group->timer = NULL;
    } else if (wake_ms != group->timer_ms) {
        if (group->timer == NULL)
            group->timer =
                timer_new(coordinator_of(group->bucket)->broker->control, on_timer, group);
        timer_start(group->timer, MAX(wake_ms - now_ms, 0));
    }
    group->timer_ms = wake_ms;
}

void group_step_end(struct group *group, struct group_step *step)
{
    if (step->store != 0)
        group_write_membership(group, step->store);
    set_timer(group, step->now_ms);
    group_recount(group);
    for (struct list *link; (link = list_pop(&step->replies)) != NULL;)
        request_reply(CONTAINER_OF(link, struct request, link));
}

void group_dismiss(struct group *group)
{
    struct group_step step;
    group_step_begin(group, &step);
    membership_dismiss(&group->membership, &step);
    group_step_end(group, &step);
    coordinator_of(group->bucket)->bytes -= group->counted_bytes;
    group_free(group);
}
