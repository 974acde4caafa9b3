/* Checks come in Kafka's order, so that a request with two faults gets the same error from both. */
#include "broker/cluster/proposal.h"

#include "broker/cluster/placement.h"
#include "broker/cluster/topic_name.h"
#include "broker/quorum/quorum.h"
#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#define DEFAULT_REPLICAS 3
#define MAX_PLACED_REPLICAS 1500000

leat_status refuse(leat_error *err, int16_t code, const char *format, ...)
{
    *err = (leat_error){.status = LEAT_REFUSED, .kafka_code = code};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    return LEAT_REFUSED;
}

void proposal_free(struct proposal *proposal)
{
    buffer_free(&proposal->command);
    table_free(&proposal->new_names);
    arena_free(&proposal->arena);
    *proposal = (struct proposal){0};
}

void proposal_add(struct proposal *proposal, const struct entry *entry)
{
    entry_encode(entry, &proposal->command);
    proposal->entry_count++;
}

bool proposal_is_full(const struct proposal *proposal)
{
    return proposal->command.size >= PROPOSAL_MAX_BYTES;
}

leat_status proposal_check_room(const struct proposal *proposal, leat_error *err)
{
    if (!proposal_is_full(proposal))
        return LEAT_OK;
    return refuse(err, KAFKA_POLICY_VIOLATION,
                  "one request may change %zu MiB of metadata: send the rest in another",
                  PROPOSAL_MAX_BYTES >> 20);
}

/* The other half of a command is for the entry that fills the proposal, and its settings. */
static leat_status check_placement_size(int64_t partitions, int64_t replica_count, leat_error *err)
{
    _Static_assert(2 * PROPOSAL_MAX_BYTES <= QUORUM_MAX_COMMAND_BYTES, "a proposal must fit");
    if (replica_count > MAX_REPLICAS)
        return refuse(err, KAFKA_INVALID_REPLICATION_FACTOR,
                      "a partition can have at most %d replicas", MAX_REPLICAS);
    if (partitions * replica_count <= MAX_PLACED_REPLICAS)
        return LEAT_OK;
    return refuse(err, KAFKA_POLICY_VIOLATION,
                  "one request may give a topic %d more replicas over all its partitions: add the "
                  "rest in another",
                  MAX_PLACED_REPLICAS);
}

static struct uuid draw_id(const struct clock *clock)
{
    uint64_t high = clock_random(clock);
    return uuid_from_random(high, clock_random(clock));
}

/* As many as are wanted, if the nodes that take replicas allow. */
static int16_t replicas_up_to(const struct metadata *metadata, int32_t wanted)
{
    int32_t nodes = 0;
    for (size_t i = 0; i < metadata->nodes.count; i++)
        nodes += !metadata->nodes.items[i].draining;
    return (int16_t)MAX(1, MIN(MIN(wanted, MAX_REPLICAS), nodes));
}

static struct wire_int32s all_on_this_node(struct proposal *proposal, int32_t partition_count)
{
    size_t count = (size_t)partition_count;
    struct wire_int32s replicas = {ARENA_NEW(&proposal->arena, int32_t, count), count};
    for (size_t i = 0; i < count; i++)
        replicas.items[i] = proposal->settings->node_id;
    return replicas;
}

/* Sets `planned`, all but its overrides. */
static leat_status propose_internal_topic(struct proposal *proposal, const char *name,
                                          int32_t partitions, int32_t replicas,
                                          int32_t segment_bytes, struct planned_topic *planned,
                                          leat_error *err)
{
    bool small = segment_bytes < topic_setting_find(leat_str("segment.bytes"))->min;
    struct config_pair overrides[] = {
        {leat_str("cleanup.policy"), leat_str("compact")},
        {leat_str("compression.type"), leat_str("producer")},
        {leat_str(small ? "internal.segment.bytes" : "segment.bytes"),
         arena_format(&proposal->arena, "%d", segment_bytes)},
    };
    struct create_topic_entry topic = {
        .id = draw_id(proposal->clock),
        .name = leat_str(name),
        .replica_count = replicas_up_to(proposal->metadata, replicas),
        .settings = {overrides, COUNT_OF(overrides)},
    };
    if (proposal->metadata->nodes.count == 0)
        topic.replicas = all_on_this_node(proposal, partitions);
    else
        LEAT_TRY(place_evenly(proposal, partitions, topic.replica_count, &topic.replicas, err));
    proposal_add(proposal, &(struct entry){ENTRY_CREATE_TOPIC, .create_topic = topic});
    *planned = (struct planned_topic){
        .id = topic.id, .partition_count = partitions, .replica_count = topic.replica_count};
    return LEAT_OK;
}

leat_status propose_offsets_topic(struct proposal *proposal, leat_error *err)
{
    const struct settings *settings = proposal->settings;
    struct planned_topic planned;
    return propose_internal_topic(proposal, OFFSETS_TOPIC, settings->offsets_partitions,
                                  settings->offsets_replicas, settings->offsets_segment_bytes,
                                  &planned, err);
}

static leat_status check_name(leat_bytes name, leat_error *err)
{
    const char *fault = topic_name_fault(name);
    return fault == NULL ? LEAT_OK : refuse(err, KAFKA_INVALID_TOPIC_EXCEPTION, "%s", fault);
}

static leat_status check_new_name(const struct proposal *proposal, leat_bytes name, leat_error *err)
{
    LEAT_TRY(check_name(name, err));
    const struct topic_state *like = metadata_topic_like(proposal->metadata, name);
    if (like != NULL && bytes_equal(like->name, name))
        return refuse(err, KAFKA_TOPIC_ALREADY_EXISTS, "topic %.*s already exists",
                      BYTES_ARG(name));
    uint8_t space[TOPIC_NAME_MAX];
    const char *other = table_get(&proposal->new_names, topic_name_fold(name, space));
    leat_bytes clash = like != NULL ? like->name : leat_str(other);
    if (clash.data != NULL)
        return refuse(err, KAFKA_INVALID_TOPIC_EXCEPTION,
                      "the name differs only in '.' and '_' from that of topic %.*s",
                      BYTES_ARG(clash));
    if (topic_name_is_reserved(name))
        return refuse(err, KAFKA_INVALID_REQUEST, "the name %.*s is kept for the broker's own use",
                      BYTES_ARG(name));
    return LEAT_OK;
}

static void claim_name(struct proposal *proposal, leat_bytes name)
{
    uint8_t *folded = arena_alloc(&proposal->arena, name.size);
    char *copy = ARENA_NEW(&proposal->arena, char, name.size + 1);
    memcpy(copy, name.data, name.size);
    table_put(&proposal->new_names, topic_name_fold(name, folded), copy);
}

static leat_status as_invalid_config(leat_status status, leat_error *err)
{
    if (status == LEAT_OK)
        return LEAT_OK;
    err->kafka_code = KAFKA_INVALID_CONFIG;
    return err->status = LEAT_REFUSED;
}

static leat_status check_draft(const struct proposal *proposal, leat_bytes name,
                               const struct topic_draft *draft, leat_error *err)
{
    struct topic_config config = topic_config_of(proposal->settings, draft);
    LEAT_TRY(as_invalid_config(topic_config_check(&config, err), err));
    if (topic_name_is_internal(name) && config.mirrored)
        return refuse(err, KAFKA_INVALID_CONFIG, "%.*s is internal, and cannot be a mirror",
                      BYTES_ARG(name));
    leat_bytes policy =
        draft->values[topic_setting_find(leat_str("cleanup.policy")) - topic_settings];
    if (topic_name_is_internal(name) && !bytes_is(policy, "compact"))
        return refuse(err, KAFKA_INVALID_CONFIG, "%.*s must keep cleanup.policy=compact, or %s",
                      BYTES_ARG(name),
                      bytes_is(name, OFFSETS_TOPIC) ? "groups would lose their offsets"
                                                    : "transactions would be forgotten");
    return LEAT_OK;
}

static leat_status check_limits(const struct proposal *proposal, int64_t in_topic, int64_t added,
                                leat_error *err)
{
    const struct settings *settings = proposal->settings;
    if (in_topic > settings->max_topic_partitions)
        return refuse(err, KAFKA_POLICY_VIOLATION,
                      "%" PRId64 " partitions are more than the broker's topic.max.partitions (%d)",
                      in_topic, settings->max_topic_partitions);
    int64_t total = proposal->metadata->partition_count + proposal->new_partitions + added;
    if (total > settings->max_partitions)
        return refuse(err, KAFKA_POLICY_VIOLATION,
                      "that would make %" PRId64 " partitions in all, more than the broker's "
                      "cluster.max.partitions (%d)",
                      total, settings->max_partitions);
    return proposal_check_room(proposal, err);
}

static leat_status place_topic(struct proposal *proposal, const struct new_topic *wanted,
                               struct create_topic_entry *entry, leat_error *err)
{
    int64_t assigned = (int64_t)wanted->assignments.count;
    if (assigned > 0) {
        if (wanted->replica_count != -1 || wanted->partition_count != -1)
            return refuse(err, KAFKA_INVALID_REQUEST,
                          "with assignments, the counts of partitions and replicas must be -1");
        LEAT_TRY(check_limits(proposal, assigned, assigned, err));
        LEAT_TRY(place_new_topic(proposal, wanted->assignments, &entry->replica_count,
                                 &entry->replicas, err));
        return check_placement_size(assigned, entry->replica_count, err);
    }
    if (wanted->replica_count < -1 || wanted->replica_count == 0)
        return refuse(err, KAFKA_INVALID_REPLICATION_FACTOR,
                      "a topic needs at least 1 replica, or -1 for the default");
    if (wanted->partition_count < -1 || wanted->partition_count == 0)
        return refuse(err, KAFKA_INVALID_PARTITIONS,
                      "a topic needs at least 1 partition, or -1 for the default");
    const struct settings *settings = proposal->settings;
    int32_t count =
        wanted->partition_count > 0 ? wanted->partition_count : settings->default_partitions;
    entry->replica_count =
        (int16_t)(wanted->replica_count > 0 ? wanted->replica_count : settings->default_replicas);
    if (entry->replica_count == 0)
        entry->replica_count = replicas_up_to(proposal->metadata, DEFAULT_REPLICAS);
    LEAT_TRY(check_limits(proposal, count, count, err));
    LEAT_TRY(check_placement_size(count, entry->replica_count, err));
    return place_evenly(proposal, count, entry->replica_count, &entry->replicas, err);
}

/* A node asks for it so, when a producer first looks for its coordinator. */
static bool is_for_transactions(const struct proposal *proposal, const struct new_topic *wanted)
{
    return bytes_is(wanted->name, TRANSACTIONS_TOPIC) && wanted->partition_count == -1 &&
           wanted->replica_count == -1 && wanted->assignments.count + wanted->configs.count == 0 &&
           metadata_topic(proposal->metadata, wanted->name) == NULL &&
           table_get(&proposal->new_names, wanted->name) == NULL;
}

static leat_status propose_transactions_topic(struct proposal *proposal,
                                              struct planned_topic *planned, leat_error *err)
{
    const struct settings *settings = proposal->settings;
    LEAT_TRY(proposal_check_room(proposal, err));
    LEAT_TRY(propose_internal_topic(proposal, TRANSACTIONS_TOPIC, settings->txn_partitions,
                                    settings->txn_replicas, settings->txn_segment_bytes, planned,
                                    err));
    claim_name(proposal, leat_str(TRANSACTIONS_TOPIC));
    proposal->new_partitions += planned->partition_count;
    return LEAT_OK;
}

leat_status propose_topic(struct proposal *proposal, const struct new_topic *wanted,
                          struct planned_topic *planned, leat_error *err)
{
    *planned = (struct planned_topic){0};
    if (is_for_transactions(proposal, wanted))
        return propose_transactions_topic(proposal, planned, err);
    LEAT_TRY(check_new_name(proposal, wanted->name, err));
    for (size_t i = 0; i < wanted->configs.count; i++) {
        const struct config_pair *pair = &wanted->configs.items[i];
        LEAT_TRY(as_invalid_config(
            topic_draft_set(&planned->overrides, pair->name, pair->value, &proposal->arena, err),
            err));
    }
    LEAT_TRY(check_draft(proposal, wanted->name, &planned->overrides, err));
    struct create_topic_entry entry = {.name = wanted->name, .replica_count = 1};
    LEAT_TRY(place_topic(proposal, wanted, &entry, err));

    entry.id = planned->id = draw_id(proposal->clock);
    entry.settings = topic_draft_pairs(&planned->overrides, &proposal->arena);
    planned->replica_count = entry.replica_count;
    planned->partition_count = (int32_t)(entry.replicas.count / (size_t)entry.replica_count);
    proposal_add(proposal, &(struct entry){ENTRY_CREATE_TOPIC, .create_topic = entry});
    claim_name(proposal, wanted->name);
    proposal->new_partitions += planned->partition_count;
    return LEAT_OK;
}

static leat_status refuse_unknown(leat_bytes name, leat_error *err)
{
    name.size = MIN(name.size, TOPIC_NAME_MAX);
    return refuse(err, KAFKA_UNKNOWN_TOPIC_OR_PARTITION, "there is no topic %.*s", BYTES_ARG(name));
}

leat_status propose_partitions(struct proposal *proposal, const struct growing_topic *wanted,
                               leat_error *err)
{
    const struct topic_state *topic = metadata_topic(proposal->metadata, wanted->name);
    if (topic == NULL)
        return refuse_unknown(wanted->name, err);
    if (wanted->partition_count <= topic->partition_count)
        return refuse(err, KAFKA_INVALID_PARTITIONS,
                      "partitions can only be added, and the topic already has %d",
                      topic->partition_count);
    if (topic_name_is_internal(topic->name))
        return refuse(err, KAFKA_INVALID_REQUEST,
                      "an internal topic cannot grow: its records are found by the count of its "
                      "partitions");
    int32_t added = wanted->partition_count - topic->partition_count;
    bool chosen = wanted->assignments.items != NULL;
    if (chosen && wanted->assignments.count != (size_t)added)
        return refuse(err, KAFKA_INVALID_REPLICA_ASSIGNMENT,
                      "%d new partitions need as many assignments, not %zu", added,
                      wanted->assignments.count);
    LEAT_TRY(check_limits(proposal, wanted->partition_count, added, err));
    struct add_partitions_entry entry = {.id = topic->id,
                                         .replica_count = topic_replica_count(topic)};
    LEAT_TRY(check_placement_size(added, entry.replica_count, err));
    LEAT_TRY(chosen ? place_new_partitions(proposal, wanted->assignments, entry.replica_count,
                                           &entry.replicas, err)
                    : place_evenly(proposal, added, entry.replica_count, &entry.replicas, err));
    proposal_add(proposal, &(struct entry){ENTRY_ADD_PARTITIONS, .add_partitions = entry});
    proposal->new_partitions += added;
    return LEAT_OK;
}

leat_status propose_deletion(struct proposal *proposal, const struct topic_state *topic,
                             leat_error *err)
{
    if (topic_name_is_internal(topic->name))
        return refuse(err, KAFKA_INVALID_REQUEST, "an internal topic cannot be deleted");
    proposal_add(proposal, &(struct entry){ENTRY_DELETE_TOPIC, .delete_topic = {topic->id}});
    return LEAT_OK;
}

leat_status propose_settings(struct proposal *proposal, leat_bytes name,
                             struct config_edit_array edits, bool replace, leat_error *err)
{
    if (name.size == 0)
        return refuse(err, KAFKA_INVALID_REQUEST, "name the topic whose settings are to change");
    LEAT_TRY(check_name(name, err));
    LEAT_TRY(proposal_check_room(proposal, err));
    const struct topic_state *topic = metadata_topic(proposal->metadata, name);
    struct topic_draft before = {0};
    if (topic != NULL)
        before = topic_draft_of(topic->overrides);
    struct topic_draft after = replace ? (struct topic_draft){0} : before;
    /* A tool that replaces all the settings does not mean to promote a mirror. */
    size_t source = (size_t)(topic_setting_find(leat_str("mirror.source")) - topic_settings);
    after.values[source] = before.values[source];
    for (size_t i = 0; i < edits.count; i++)
        LEAT_TRY(as_invalid_config(
            topic_draft_edit(&after, proposal->settings, &edits.items[i], &proposal->arena, err),
            err));
    LEAT_TRY(check_draft(proposal, name, &after, err));
    if (topic == NULL)
        return refuse_unknown(name, err);
    if (topic_draft_equal(&before, &after))
        return LEAT_OK;
    struct topic_settings_entry entry = {topic->id, topic_draft_pairs(&after, &proposal->arena)};
    proposal_add(proposal, &(struct entry){ENTRY_TOPIC_SETTINGS, .topic_settings = entry});
    return LEAT_OK;
}
