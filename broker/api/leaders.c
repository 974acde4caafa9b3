#include "broker/api/leaders.h"

int16_t leader_error(const struct partition_view *view, int32_t client_epoch, bool in_touch)
{
    if (!in_touch)
        return KAFKA_NOT_LEADER_OR_FOLLOWER;
    int16_t error = partition_check_epoch(view, client_epoch);
    if (error == KAFKA_NONE && view->role != ROLE_LEADER)
        return KAFKA_NOT_LEADER_OR_FOLLOWER;
    return error;
}

struct node_endpoint node_endpoint_of(struct request *request, const struct listed_node *node)
{
    bool is_self = node->id == request->broker->settings->node_id;
    const struct address *address = is_self ? request->advertised : &node->address;
    const char *host = address->host[0] != '\0' ? address->host : request->advertised->host;
    return (struct node_endpoint){node->id, arena_copy(&request->arena, leat_str(host)),
                                  address->port, arena_copy(&request->arena, node->rack)};
}

static bool add_endpoint(struct request *request, int32_t id, struct node_endpoint_array *endpoints)
{
    for (size_t i = 0; i < endpoints->count; i++)
        if (endpoints->items[i].id == id)
            return true;
    struct node_list *nodes = catalog_nodes(request->broker->catalog);
    const struct listed_node *node = node_list_find(nodes, id);
    bool live = node != NULL && node->live;
    if (live) {
        struct node_endpoint *items =
            ARENA_NEW(&request->arena, struct node_endpoint, endpoints->count + 1);
        for (size_t i = 0; i < endpoints->count; i++)
            items[i] = endpoints->items[i];
        items[endpoints->count++] = node_endpoint_of(request, node);
        endpoints->items = items;
    }
    node_list_release(nodes);
    return live;
}

struct leader_hint hint_leader(struct request *request, struct partition *partition,
                               struct node_endpoint_array *endpoints)
{
    struct partition_view view = partition_view(partition);
    struct broker *broker = request->broker;
    bool serves = view.leader != broker->settings->node_id || broker_holds_lease(broker);
    if (serves && add_endpoint(request, view.leader, endpoints))
        return (struct leader_hint){view.leader, view.leader_epoch};
    return (struct leader_hint){-1, -1};
}

int32_t nearest_follower(const struct assignment *assignment, const struct node_list *nodes,
                         leat_bytes rack, uint32_t spread)
{
    int32_t near[MAX_REPLICAS];
    uint32_t count = 0;
    for (size_t i = 0; i < assignment->replica_count && rack.size > 0; i++) {
        const struct listed_node *node = node_list_find(nodes, assignment->replicas[i]);
        if (node == NULL || !bytes_equal(node->rack, rack))
            continue;
        if (node->id == assignment->leader)
            return NO_NODE;
        if (node->live && (assignment->in_sync & ~assignment->removing & replica_bit(i)) != 0)
            near[count++] = node->id;
    }
    return count == 0 ? NO_NODE : near[spread % count];
}
