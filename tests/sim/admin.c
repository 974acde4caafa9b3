/* Administration through libleat's blocking calls, which run the world while they wait. */
#include "broker/quorum/quorum.h"
#include "tests/sim/world.h"

#include "storage/layout.h"

#include <inttypes.h>
#include <stdlib.h>

/* A call that is over sooner has been sent once. */
#define PROMPT_US (15 * MS)

static bool is_any_paused(struct world *world)
{
    EACH_NODE (node, world)
        if (node->host.paused)
            return true;
    return false;
}

/* Waits until no stray copy of a request is still about: in a socket, or between two nodes. */
static void settle(struct world *world, int64_t since_us)
{
    if (world->schedule.now_us - since_us < PROMPT_US)
        return;
    for (int turn = 0; turn < 2; turn++) {
        WORLD_AWAIT(world, !is_any_paused(world));
        world_run_for(world, world->node_count == 1 ? 250 * MS : 750 * MS);
    }
}

/* Whether to make the call again. `also_done` is what a repeat of a call that worked would give. */
static bool should_retry(struct world *world, int64_t since_us, leat_status status,
                         leat_status also_done, const leat_error *err)
{
    if (status == LEAT_OK || status == also_done)
        return false;
    world_note(world, "admin: %s", err->message);
    world_run_for(world, 100 * MS);
    return world_keep_waiting(world, since_us, err->message);
}

struct topic_history *world_add_topic(struct world *world, struct topic_rules rules)
{
    if (world->history.topic_count == 0)
        EACH_NODE (node, world)
            if (!node->keep_down)
                node_await(node);
    struct topic_history *topic = history_add_topic(&world->history, rules);
    world_create_topic(world, topic);
    return topic;
}

static const char *number_or(struct arena *arena, int64_t number, int64_t fallback)
{
    return (const char *)arena_format(arena, "%" PRId64, number == 0 ? fallback : number).data;
}

/* libleat has no way to name the replicas. */
static leat_status create_in_place(struct world *world, const struct topic_history *topic,
                                   const leat_new_topic *options, leat_error *err)
{
    struct arena *arena = &world->history.arena;
    struct wire_int32s nodes = {(int32_t *)topic->rules.placement, (size_t)options->replicas};
    struct new_topic wanted = {
        .name = leat_str(topic->name),
        .partition_count = -1,
        .replica_count = -1,
        .assignments = {ARENA_NEW(arena, struct replica_assignment, MAX_PARTITIONS),
                        (size_t)options->partitions},
        .configs = {ARENA_NEW(arena, struct config_pair, options->setting_count),
                    options->setting_count}};
    for (int32_t i = 0; i < options->partitions; i++)
        wanted.assignments.items[i] = (struct replica_assignment){i, nodes};
    for (size_t i = 0; i < options->setting_count; i++)
        wanted.configs.items[i] = (struct config_pair){leat_str(options->settings[i].name),
                                                       leat_str(options->settings[i].value)};
    const struct create_topics_response *response =
        node_ask(world_await_controller(world), API_CREATE_TOPICS,
                 &(struct create_topics_request){.topics = {&wanted, 1}, .timeout_ms = 2000});
    int error = response == NULL ? KAFKA_REQUEST_TIMED_OUT : response->topics.items[0].error;
    return error == KAFKA_NONE ? LEAT_OK : kafka_error_set(err, error, "create %s", topic->name);
}

void world_create_topic(struct world *world, struct topic_history *topic)
{
    const struct topic_rules *rules = &topic->rules;
    struct arena *arena = &world->history.arena;
    bool expires = rules->retention_ms != 0 || rules->retention_bytes != 0;
    leat_setting settings[] = {
        {"cleanup.policy", !rules->compacted ? "delete"
                           : expires         ? "compact,delete"
                                             : "compact"},
        {"compression.type", rules->compression == NULL ? "producer" : rules->compression},
        {"delete.retention.ms", "1000"},
        {"flush.before.ack", rules->unsynced ? "false" : "true"},
        {"index.interval.bytes", number_or(arena, rules->index_interval_bytes, 4096)},
        {"internal.segment.bytes", number_or(arena, rules->segment_bytes, 1 << 20)},
        {"min.cleanable.dirty.ratio", "0.1"},
        {"retention.bytes", number_or(arena, rules->retention_bytes, -1)},
        {"retention.ms", number_or(arena, rules->retention_ms, -1)},
        {"unclean.leader.election.enable", rules->unclean ? "true" : "false"},
        {"min.insync.replicas", number_or(arena, rules->min_in_sync, 0)},
    };
    const leat_new_topic *options =
        LEAT_NEW_TOPIC(.partitions = rules->partition_count, .replicas = rules->replicas,
                       .settings = settings,
                       .setting_count = COUNT_OF(settings) - (rules->min_in_sync == 0));
    int64_t since_us = world->schedule.now_us;
    leat_error err;
    topic->state = TOPIC_CHANGING;
    while (should_retry(world, since_us,
                        rules->placement[0] != 0
                            ? create_in_place(world, topic, options, &err)
                            : leat_create_topic(world->admin.client, topic->name, options, &err),
                        LEAT_EXISTS, &err)) {
    }
    leat_topics *found = NULL;
    struct uuid id;
    while (should_retry(world, since_us,
                        leat_describe_topics(world->admin.client, topic->name, &found, &err),
                        LEAT_OK, &err)) {
    }
    if (found != NULL &&
        !(uuid_parse(leat_str(found->items[0]->id), &id) && uuid_equal(id, topic->id)))
        history_fail(&world->history, "%s is described with another id than its own", topic->name);
    leat_free(found);
    world_note(world, "created %s in %s", topic->name, topic_folder(topic->id).text);
    topic->state = TOPIC_PRESENT;
}

void world_delete_topic(struct world *world, struct topic_history *topic)
{
    int64_t since_us = world->schedule.now_us;
    leat_error err;
    topic->state = TOPIC_CHANGING;
    while (should_retry(world, since_us, leat_delete_topic(world->admin.client, topic->name, &err),
                        LEAT_NOT_FOUND, &err)) {
    }
    world_note(world, "deleted %s", topic->name);
    history_topic_deleted(&world->history, topic);
    world->tally.topic_deletions++;
    settle(world, since_us);
}

static bool all_have_applied(struct world *world)
{
    struct sim_node *controller = world_controller(world);
    EACH_NODE (node, world)
        if (controller == NULL ||
            (node_is_running(node) && quorum_status(node->broker->quorum).applied_index <
                                          quorum_status(controller->broker->quorum).commit_index))
            return false;
    return true;
}

void world_set_unsynced(struct world *world, struct topic_history *topic, bool unsynced)
{
    leat_setting setting = {"flush.before.ack", unsynced ? "false" : "true"};
    int64_t since_us = world->schedule.now_us;
    leat_error err;
    history_set_unsynced(&world->history, topic, true);
    while (should_retry(world, since_us,
                        leat_alter_configs(world->admin.client, LEAT_RESOURCE_TOPIC, topic->name,
                                           &setting, 1, &err),
                        LEAT_OK, &err)) {
    }
    world_note(world, "%s has flush.before.ack=%s", topic->name, setting.value);
    world->tally.durability_changes++;
    settle(world, since_us);
    /* A node syncs once it has heard of the change, and a leader is not told whether it has. */
    WORLD_POLL(world, unsynced || all_have_applied(world));
    history_set_unsynced(&world->history, topic, unsynced);
}

void world_delete_records(struct world *world, struct partition_history *partition, int64_t before)
{
    leat_offset offset = {
        .topic = partition->topic->name, .partition = partition->index, .offset = before};
    uint64_t era = partition->era;
    bool contested = partition->contested;
    int64_t since_us = world->schedule.now_us;
    leat_error err;
    leat_status status;
    partition->deletable_below = MAX(partition->deletable_below, before);
    /* A power cut may have taken the offset from an unsynced log meanwhile. */
    do
        status = leat_delete_records(world->admin.client, &offset, 1, &err);
    while (partition->era == era && !contested &&
           should_retry(world, since_us, status, LEAT_OK, &err));
    if (status != LEAT_OK || partition->era != era || contested)
        return;
    world_note(world, "deleted %s-%d before %" PRId64, PARTITION_ARG(partition), before);
    partition->start = MAX(partition->start, before);
    partition->promised_start = MAX(partition->promised_start, before);
    world->tally.record_deletions++;
}

void world_commit(struct world *world, struct partition_history *partition, int64_t offset)
{
    size_t number = partition->commits.count;
    leat_offset commit = {
        .topic = partition->topic->name,
        .partition = partition->index,
        .offset = offset,
        .metadata = (const char *)arena_format(&world->history.arena, "%zu", number).data};
    int64_t since_us = world->schedule.now_us;
    leat_error err;
    *VECTOR_PUSH(&partition->commits) = (struct commit){offset, world->schedule.steps + 1, 0};
    while (should_retry(world, since_us,
                        leat_set_group_offsets(world->admin.client, GROUP_NAME, &commit, 1, &err),
                        LEAT_OK, &err)) {
    }
    partition->commits.items[number].acknowledged_step = world->schedule.steps;
    world->history.acknowledged_commits++;
}

disk_files node_topic_files(struct sim_node *node, struct uuid topic, const char *part)
{
    disk_files files = disk_find(node->disk, topic_folder(topic).text);
    size_t kept = 0;
    for (size_t i = 0; i < files.count; i++) {
        if (strstr(files.items[i].path, part) != NULL)
            files.items[kept++] = files.items[i];
        else
            free(files.items[i].path);
    }
    files.count = kept;
    return files;
}
