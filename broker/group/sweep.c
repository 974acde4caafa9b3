/* Removes expired offsets, those of deleted topics, and groups that have nothing left. A pass takes
 * many short turns, so that requests never wait for it however many groups there are. Nothing
 * depends on when it runs: G2 hides a deleted topic's offsets from the moment of deletion. */
#include "broker/group/groups.h"

#include "broker/cluster/member.h"
#include "broker/cluster/metadata.h"
#include "broker/group/write.h"

#define TURN_MAX_STEPS 2000 /* Groups and offsets. */

/* That the catalog lacks a topic is not enough: this node might not have heard of it yet. */
static bool topic_is_gone(const struct broker *broker, struct uuid id)
{
    struct topic *topic = catalog_find_id(broker->catalog, id);
    bool listed = topic != NULL;
    topic_release(topic);
    return !listed && metadata_topic_was_deleted(member_metadata(broker->member), id);
}

static bool has_expired(const struct membership *membership, const struct subscriptions *reading,
                        const struct offset_entry *entry, int64_t now_ms, int64_t retention_ms)
{
    int64_t since_ms = entry->value.commit_time_ms;
    if (membership->state == GROUP_EMPTY) {
        /* A commit to an Empty group, such as a reset, gets its whole time too. */
        since_ms = MAX(since_ms, membership->state_since_ms);
    } else if (membership->state != GROUP_STABLE || !membership_is_of_consumers(membership) ||
               subscriptions_include(reading, entry->topic)) {
        return false;
    }
    if (entry->value.expire_time_ms != -1)
        return now_ms >= entry->value.expire_time_ms;
    return since_ms <= now_ms - retention_ms;
}

static void sweep_group(struct coordinator *coordinator, struct group *group)
{
    const struct broker *broker = coordinator->broker;
    const struct membership *membership = &group->membership;
    bool expires = coordinator->sweep.expires;
    bool is_idle =
        membership->state == GROUP_EMPTY && membership->pending.count == 0 && group->writes == 0;
    int64_t now_ms = timekeeper_read(&broker->timekeeper).earliest_ms;
    struct subscriptions reading = {0};
    if (expires && membership->state == GROUP_STABLE)
        reading = membership_subscriptions(membership);

    struct group_write *write = group_write_new(group);
    size_t kept_count = 0;
    TABLE_EACH (struct offset_entry, entry, &group->offsets.entries) {
        /* A tombstone would follow a write that is under way, and undo it. */
        if (entry->writes == 0 && entry->pending == NULL &&
            (topic_is_gone(broker, entry->value.topic_id) ||
             (expires && has_expired(membership, &reading, entry, now_ms,
                                     broker->settings->offsets_retention_ms))))
            group_write_forget(write, entry);
        else
            kept_count++;
    }
    subscriptions_free(&reading);
    if (expires && is_idle && kept_count == 0) {
        if (group->offsets.entries.count > 0)
            LOG_INFO(broker->logger, "group %.*s: removed, as its offsets have expired",
                     BYTES_ARG(group->id));
        group_write_forget_group(write);
    }
    group_write_submit(write, NULL, NULL);
}

static void take_turn(void *context)
{
    struct coordinator *coordinator = context;
    struct sweep *sweep = &coordinator->sweep;
    if (atomic_load(&coordinator->broker->halted))
        return;
    if (!sweep->running) {
        sweep->running = true;
        sweep->cursor = (struct group_cursor){0};
        sweep->expires = sweep->expiry_wanted;
        sweep->wanted = sweep->expiry_wanted = false;
    }
    for (size_t steps = 0; steps < TURN_MAX_STEPS && sweep->running;) {
        struct group *group = coordinator_next(coordinator, &sweep->cursor);
        sweep->running = group != NULL;
        if (group != NULL) {
            steps += 1 + group->offsets.entries.count;
            sweep_group(coordinator, group);
        }
    }
    if (sweep->running || sweep->wanted)
        timer_start(sweep->turn, 1);
}

static void ask_for_pass(struct sweep *sweep)
{
    if (!sweep->running && !sweep->wanted)
        timer_start(sweep->turn, 0);
    sweep->wanted = true;
}

static void on_period(void *context)
{
    struct coordinator *coordinator = context;
    coordinator->sweep.expiry_wanted = true;
    ask_for_pass(&coordinator->sweep);
    timer_start(coordinator->sweep.period,
                coordinator->broker->settings->offsets_retention_check_ms);
}

void coordinator_topic_deleted(struct coordinator *coordinator, leat_bytes name, struct uuid id)
{
    /* One pass serves any number of deletions, since it asks the catalog about each offset. */
    (void)name;
    (void)id;
    ask_for_pass(&coordinator->sweep);
}

void sweep_start(struct coordinator *coordinator)
{
    struct broker *broker = coordinator->broker;
    coordinator->sweep.turn = timer_new(broker->control, take_turn, coordinator);
    coordinator->sweep.period = timer_new(broker->control, on_period, coordinator);
    timer_start(coordinator->sweep.period, broker->settings->offsets_retention_check_ms);
}

void sweep_stop(struct coordinator *coordinator)
{
    timer_free(coordinator->sweep.turn);
    timer_free(coordinator->sweep.period);
}
