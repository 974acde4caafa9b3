/* The entries about nodes. */
#include "broker/cluster/apply.h"

#include "common/base/error.h"

#include <inttypes.h>

static void note_node(struct application *application, const struct node_state *before,
                      const struct node_state *node)
{
    if (application->observer != NULL)
        application->observer->node_changed(application->observer->context, before, node);
}

static struct node_state *find_node(const struct metadata *metadata, int32_t id, leat_error *err)
{
    struct node_state *node = metadata_edit_node(metadata, id);
    if (node == NULL)
        error_set(err, LEAT_CORRUPT, "node %d is not in the cluster", id);
    return node;
}

leat_status registration_check(const struct registration *registration, leat_error *err)
{
    if (registration->node < 0 || registration->incarnation == 0 ||
        registration->unsynced_topics.size % sizeof(struct uuid) != 0 ||
        registration->unsynced_topics.size > MAX_UNSYNCED_TOPICS * sizeof(struct uuid))
        return error_set(err, LEAT_CORRUPT, "the registration of node %d is malformed",
                         registration->node);
    struct address address;
    return node_address_of(registration->host, registration->port, &address, err);
}

static leat_status check_roll_call(const struct metadata *metadata,
                                   const struct roll_call_entry *entry, leat_error *err)
{
    const struct wire_int32s absent[] = {entry->fenced, entry->stopped};
    for (size_t list = 0; list < COUNT_OF(absent); list++) {
        for (size_t i = 0; i < absent[list].count; i++) {
            if (find_node(metadata, absent[list].items[i], err) == NULL)
                return LEAT_CORRUPT;
        }
    }
    for (size_t i = 0; i < entry->registered.count; i++)
        LEAT_TRY(registration_check(&entry->registered.items[i], err));
    return LEAT_OK;
}

/* The nodes of a roll call, by what it means for their replicas. */
struct roll {
    struct wire_int32s left;
    struct wire_int32s crashed;
    struct wire_int32s doubted;
    struct wire_int32s electable;
    const struct registration **restarts;
    size_t restart_count;
};

static void add_to(struct wire_int32s *list, int32_t node)
{
    list->items[list->count++] = node;
}

static void mark_absent(struct application *application, struct wire_int32s ids, bool stopped,
                        struct roll *roll)
{
    for (size_t i = 0; i < ids.count; i++) {
        struct node_state *node = metadata_edit_node(application->metadata, ids.items[i]);
        struct node_state before = *node;
        node->live = false;
        node->stopped = stopped;
        add_to(&roll->left, node->id);
        note_node(application, &before, node);
    }
}

static void mark_registered(struct application *application, const struct registration *run,
                            struct roll *roll)
{
    struct node_state *known = metadata_edit_node(application->metadata, run->node);
    struct node_state *node = known ? known : metadata_add_node(application->metadata, run->node);
    struct node_state before = *node;
    /* A run that returns after it was fenced has lost nothing, and its past was dealt with. */
    if (node->incarnation != (uint64_t)run->incarnation) {
        add_to(&roll->left, node->id);
        if (run->damaged || !uuid_equal(run->folder_id, node->folder_id))
            add_to(&roll->doubted, node->id);
        else if (run->crashed)
            add_to(&roll->crashed, node->id);
        roll->restarts[roll->restart_count++] = run;
        node->producer_id_count = 0;
    }
    leat_status status = node_address_of(run->host, run->port, &node->address, NULL);
    ASSERT(status == LEAT_OK);
    node->folder_id = run->folder_id;
    node->incarnation = (uint64_t)run->incarnation;
    node->rack = bytes_copy(run->rack);
    node->peer_version = run->peer_version;
    node->live = true;
    node->stopped = false;
    note_node(application, known != NULL ? &before : NULL, node);
    bytes_free(before.rack);
}

static bool was_unsynced(const struct registration *run, struct uuid topic)
{
    for (size_t at = 0; at < run->unsynced_topics.size; at += sizeof topic.bytes) {
        if (memcmp(run->unsynced_topics.data + at, topic.bytes, sizeof topic.bytes) == 0)
            return true;
    }
    return false;
}

/* Takes a copy of the roll, to add those that are doubted for this topic alone. */
static void call_roll(struct application *application, struct topic_state *topic, struct roll roll)
{
    for (size_t i = 0; i < roll.restart_count; i++) {
        if (was_unsynced(roll.restarts[i], topic->id))
            add_to(&roll.doubted, roll.restarts[i]->node);
    }
    int32_t setting = topic_min_in_sync(application->metadata, topic);
    for (int32_t i = 0; i < topic->partition_count; i++) {
        const struct assignment before = topic->partitions[i];
        struct absences absences = {.left = assignment_bits_of(&before, roll.left),
                                    .crashed = assignment_bits_of(&before, roll.crashed),
                                    .doubted = assignment_bits_of(&before, roll.doubted),
                                    .electable = assignment_bits_of(&before, roll.electable)};
        enum election grounds = transition_roll_call(&topic->partitions[i], absences, setting);
        application->metadata->last.elections[grounds] += grounds != ELECTION_NONE;
        application_note(application, topic, i, &before);
    }
}

static struct wire_int32s room_for(struct application *application, size_t count)
{
    return (struct wire_int32s){ARENA_NEW(&application->arena, int32_t, count), 0};
}

leat_status apply_roll_call(struct application *application, const struct roll_call_entry *entry,
                            leat_error *err)
{
    struct metadata *metadata = application->metadata;
    LEAT_TRY(check_roll_call(metadata, entry, err));
    size_t runs = entry->registered.count;
    struct roll roll = {
        .left = room_for(application, entry->fenced.count + entry->stopped.count + runs),
        .crashed = room_for(application, runs),
        .doubted = room_for(application, 2 * runs),
        .electable = room_for(application, entry->electable.count),
        .restarts = ARENA_NEW(&application->arena, const struct registration *, runs),
    };
    mark_absent(application, entry->fenced, false, &roll);
    mark_absent(application, entry->stopped, true, &roll);
    for (size_t i = 0; i < runs; i++)
        mark_registered(application, &entry->registered.items[i], &roll);
    for (size_t i = 0; i < entry->electable.count; i++) {
        if (metadata_node_is_live(metadata, entry->electable.items[i]))
            add_to(&roll.electable, entry->electable.items[i]);
    }
    TABLE_EACH (struct topic_state, topic, &metadata->topics_by_id)
        call_roll(application, topic, roll);
    return LEAT_OK;
}

leat_status apply_draining(struct application *application, const struct draining_entry *entry,
                           leat_error *err)
{
    struct node_state *node = find_node(application->metadata, entry->node, err);
    if (node == NULL)
        return LEAT_CORRUPT;
    struct node_state before = *node;
    node->draining = entry->draining;
    note_node(application, &before, node);
    return LEAT_OK;
}

leat_status apply_remove_node(struct application *application,
                              const struct remove_node_entry *entry, leat_error *err)
{
    if (metadata_replicas_on(application->metadata, entry->node) > 0)
        return error_set(err, LEAT_CORRUPT, "node %d is removed with replicas on it", entry->node);
    metadata_remove_node(application->metadata, entry->node);
    note_node(application, &(struct node_state){.id = entry->node}, NULL);
    return LEAT_OK;
}

leat_status apply_broker_settings(struct application *application,
                                  const struct broker_settings_entry *entry, leat_error *err)
{
    struct config_pair_array *kept = &application->metadata->settings;
    if (entry->node != NO_NODE) {
        struct node_state *node = find_node(application->metadata, entry->node, err);
        if (node == NULL)
            return LEAT_CORRUPT;
        kept = &node->settings;
    }
    LEAT_TRY(broker_settings_replace(kept, entry->settings, err));
    if (application->observer != NULL)
        application->observer->settings_changed(application->observer->context, entry->node);
    return LEAT_OK;
}

leat_status apply_producer_ids(struct application *application,
                               const struct producer_ids_entry *entry, leat_error *err)
{
    struct metadata *metadata = application->metadata;
    struct node_state *node = find_node(metadata, entry->node, err);
    if (node == NULL)
        return LEAT_CORRUPT;
    if (entry->count < 1 || metadata->next_producer_id > INT64_MAX - entry->count)
        return error_set(err, LEAT_CORRUPT, "there are no %d producer ids from %" PRId64,
                         entry->count, metadata->next_producer_id);
    node->first_producer_id = metadata->next_producer_id;
    node->producer_id_count = entry->count;
    metadata->next_producer_id += entry->count;
    return LEAT_OK;
}
