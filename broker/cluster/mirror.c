/* Carries the metadata over to the rest of the node: the catalog, each partition's role, the store
 * and the group coordinator. */
#include "broker/cluster/member_private.h"

#include "broker/cluster/catalog.h"
#include "broker/group/coordinator.h"
#include "broker/replica/replication.h"
#include "broker/txn/courier.h"

#include <stdlib.h>

void mirror_nodes(struct member *member)
{
    struct broker *broker = member->broker;
    size_t count = member->metadata.nodes.count;
    struct listed_node *nodes = mem_zalloc(count, sizeof *nodes);
    for (size_t i = 0; i < count; i++) {
        const struct node_state *node = &member->metadata.nodes.items[i];
        nodes[i] = (struct listed_node){.id = node->id,
                                        .address = node->address,
                                        .rack = node->rack,
                                        .live = node->live,
                                        .draining = node->draining,
                                        .stopped = node->stopped,
                                        .peer_version = node->peer_version,
                                        .incarnation = node->incarnation};
    }
    catalog_publish_nodes(broker->catalog, nodes, count, quorum_status(broker->quorum).leader);
    free(nodes);
}

bool mirror_settings(struct member *member)
{
    struct broker *broker = member->broker;
    const struct node_state *self = metadata_node(&member->metadata, broker->settings->node_id);
    return catalog_publish_settings(broker->catalog, member->metadata.settings,
                                    self != NULL ? self->settings : (struct config_pair_array){0});
}

/* The partitions have their roles before any other thread can find them. */
static void mirror_topic(struct member *member, const struct topic_state *state)
{
    struct broker *broker = member->broker;
    struct topic *topic = catalog_prepare(broker->catalog, state);
    for (int32_t i = 0; i < state->partition_count; i++)
        replication_assign(broker->replication, topic, i, &state->partitions[i]);
    member->offsets_changed |= topic->internal;
    catalog_publish_take(broker->catalog, topic);
}

static void drop_topic(void *context, struct uuid id)
{
    struct member *member = context;
    struct broker *broker = member->broker;
    struct topic *topic = catalog_remove(broker->catalog, id);
    store_delete_topic(broker->store, id, topic->partition_count);
    coordinator_topic_deleted(broker->coordinator, topic->name, id);
    LOG_INFO(broker->logger, "deleted topic %.*s, id %s", BYTES_ARG(topic->name),
             uuid_format(id).text);
    topic_release(topic);
}

static void on_node_changed(void *context, const struct node_state *before,
                            const struct node_state *node)
{
    struct member *member = context;
    mirror_nodes(member);
    narrate_node(&member->narrator, before, node);
}

static void on_settings_changed(void *context, int32_t node)
{
    struct member *member = context;
    if ((node != NO_NODE && node != member->broker->settings->node_id) ||
        member_is_replaced(member))
        return;
    LOG_INFO(member->broker->logger, "the broker settings of %s have changed",
             node == NO_NODE ? "the cluster" : "this node");
    if (!mirror_settings(member))
        return;
    TABLE_EACH (const struct topic_state, topic, &member->metadata.topics_by_id)
        mirror_topic(member, topic);
}

static void on_topic_changed(void *context, const struct topic_state *state)
{
    struct member *member = context;
    struct topic *known = catalog_find_id(member->broker->catalog, state->id);
    if (known == NULL && !topic_name_is_internal(state->name))
        LOG_INFO(member->broker->logger, "created topic %.*s, id %s", BYTES_ARG(state->name),
                 uuid_format(state->id).text);
    topic_release(known);
    mirror_topic(member, state);
}

static void on_partition_changed(void *context, const struct topic_state *state, int32_t index,
                                 const struct assignment *before)
{
    struct member *member = context;
    if (member_is_replaced(member))
        return;
    struct topic *topic = catalog_find_id(member->broker->catalog, state->id);
    replication_assign(member->broker->replication, topic, index, &state->partitions[index]);
    member->offsets_changed |= topic->internal;
    topic_release(topic);
    narrate_partition(&member->narrator, state, index, before);
}

struct metadata_observer mirror_observer(struct member *member)
{
    return (struct metadata_observer){.context = member,
                                      .node_changed = on_node_changed,
                                      .settings_changed = on_settings_changed,
                                      .topic_changed = on_topic_changed,
                                      .topic_deleted = drop_topic,
                                      .partition_changed = on_partition_changed};
}

/* The catalog holds only what was committed, so a topic that it has and a later state lacks was
 * deleted by a command that named its id (D7). Those go first, since a name may be in use again. */
void mirror_everything(struct member *member)
{
    mirror_nodes(member);
    mirror_settings(member);
    struct topic_list known = catalog_list(member->broker->catalog);
    for (size_t i = 0; i < known.count; i++) {
        if (metadata_topic_by_id(&member->metadata, known.items[i]->id) == NULL)
            drop_topic(member, known.items[i]->id);
    }
    topic_list_release(&known);
    TABLE_EACH (const struct topic_state, topic, &member->metadata.topics_by_id)
        mirror_topic(member, topic);
}

void mirror_finish(struct member *member)
{
    replication_applied(member->broker->replication);
    if (member->offsets_changed) {
        coordinator_review(member->broker->coordinator);
        tenure_review(&member->broker->transactions->tenure);
    }
    courier_review(member->broker->courier);
    member->offsets_changed = false;
    narrate_command(&member->narrator, &member->metadata);
}

static enum topic_fate fate_of(void *context, struct uuid id)
{
    const struct metadata *metadata = context;
    if (uuid_equal(id, METADATA_TOPIC_ID) || metadata_topic_by_id(metadata, id) != NULL)
        return TOPIC_LIVE;
    return metadata_topic_was_deleted(metadata, id) ? TOPIC_DELETED : TOPIC_UNKNOWN;
}

leat_status mirror_reconcile_store(struct member *member, leat_error *err)
{
    return store_reconcile(member->broker->store, fate_of, &member->metadata, err);
}
