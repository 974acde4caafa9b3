/* DescribeQuorum, and Leat's own DescribeNodes. That is what `leat cluster status` asks, so any
 * node answers it from what it knows, however stale. */
#include "broker/api/changes.h"
#include "broker/cluster/member.h"
#include "broker/peer/peers.h"
#include "broker/quorum/quorum.h"
#include "storage/store.h"

#define QUORUM_TOPIC "__cluster_metadata"
#define MAX_TROUBLED 10000

static leat_bytes address_text(struct arena *arena, const struct address *address)
{
    return arena_copy(arena,
                      leat_str(address->host[0] == '\0' ? "" : address_format(address).text));
}

/* Adds the node if it is new, keeping the order of ids. */
static struct described_node *find_node(struct described_node_array *nodes, int32_t id)
{
    size_t at = 0;
    while (at < nodes->count && nodes->items[at].id < id)
        at++;
    if (at == nodes->count || nodes->items[at].id != id) {
        memmove(&nodes->items[at + 1], &nodes->items[at],
                (nodes->count++ - at) * sizeof *nodes->items);
        nodes->items[at] = (struct described_node){.id = id};
    }
    return &nodes->items[at];
}

static void describe_contact(struct request *request, struct described_node *node)
{
    struct broker *broker = request->broker;
    struct peer_status status = peers_status(broker->peers, node->id);
    node->contact = (int8_t)status.state;
    node->contact_ms = (clock_now_us(broker->clock) - status.since_us) / 1000;
    node->trouble = arena_copy(&request->arena, leat_str(status.trouble));
    if (node->peer_address.size == 0)
        node->peer_address = address_text(&request->arena, &status.identity.address);
    if (status.state == PEER_UP)
        node->peer_version = status.identity.version;
}

/* Those that the metadata, the quorum or the settings know of. Until a quorum has formed they
 * differ. A removed node is listed until it is safe to stop. */
static struct described_node_array list_nodes(struct request *request,
                                              const struct metadata *metadata)
{
    struct broker *broker = request->broker;
    struct arena *arena = &request->arena;
    const struct quorum_member *members = NULL;
    size_t member_count = quorum_members(broker->quorum, &members);
    struct wire_int32s peers = peers_list(broker->peers);
    struct described_node_array nodes = {
        ARENA_NEW(arena, struct described_node,
                  metadata->nodes.count + member_count + peers.count + 2),
        0};
    for (size_t i = 0; i < metadata->nodes.count; i++) {
        const struct node_state *state = &metadata->nodes.items[i];
        struct described_node *node = find_node(&nodes, state->id);
        node->address = address_text(arena, &state->address);
        node->rack = arena_copy(arena, state->rack);
        node->live = state->live;
        node->draining = state->draining;
        node->peer_version = state->peer_version;
    }
    for (size_t i = 0; i < member_count; i++) {
        struct described_node *node = find_node(&nodes, members[i].node);
        node->peer_address = address_text(arena, &members[i].address);
        node->voter |= members[i].voter;
    }
    for (size_t i = 0; i < peers.count; i++)
        find_node(&nodes, peers.items[i]);
    int32_t departing = quorum_departing(broker->quorum);
    if (departing != NO_NODE)
        find_node(&nodes, departing);
    find_node(&nodes, broker->settings->node_id)->address =
        address_text(arena, request->advertised);
    for (size_t i = 0; i < nodes.count; i++)
        describe_contact(request, &nodes.items[i]);
    return nodes;
}

static struct wire_int32s list_strays(struct request *request, struct described_node_array nodes)
{
    struct wire_int32s strays = {ARENA_NEW(&request->arena, int32_t, nodes.count), 0};
    for (size_t i = 0; i < nodes.count; i++)
        if (peers_is_stray(request->broker->peers, nodes.items[i].id))
            strays.items[strays.count++] = nodes.items[i].id;
    return strays;
}

static void count_replicas(struct described_node_array *nodes, const struct assignment *assignment)
{
    for (size_t i = 0; i < assignment->replica_count; i++) {
        struct described_node *node = find_node(nodes, assignment->replicas[i]);
        replica_set bit = replica_bit(i);
        node->replicas++;
        node->leaders += node->id == assignment->leader;
        node->out_of_sync += ((assignment->in_sync | assignment->adding) & bit) == 0;
        node->arriving += (assignment->adding & bit) != 0;
        node->departing += (assignment->removing & bit) != 0;
    }
}

enum trouble {
    TROUBLE_NO_LEADER,
    TROUBLE_UNDER_MINIMUM,
    TROUBLE_OUT_OF_SYNC,
    TROUBLE_NONE,
};

static enum trouble trouble_of(const struct assignment *assignment)
{
    if (assignment->leader == NO_NODE)
        return TROUBLE_NO_LEADER;
    if (!assignment_has_minimum(assignment))
        return TROUBLE_UNDER_MINIMUM;
    bool whole = (assignment->in_sync | assignment->adding) == assignment_all(assignment);
    return whole ? TROUBLE_NONE : TROUBLE_OUT_OF_SYNC;
}

/* If the last in-sync set is all back and none of it leads, it was wiped, and the rest are needed.
 */
static replica_set awaited_by(const struct metadata *metadata, const struct assignment *assignment)
{
    replica_set last_set = assignment_last_set(assignment);
    if (assignment->leader != NO_NODE)
        return 0;
    bool wiped = (assignment->doubted & metadata_live_replicas(metadata, assignment)) == last_set;
    return wiped ? assignment_all(assignment) : last_set;
}

static struct troubled_partition describe_trouble(const struct metadata *metadata,
                                                  const struct topic_state *topic, int32_t index,
                                                  struct arena *arena)
{
    const struct assignment *now = &topic->partitions[index];
    replica_set awaited = awaited_by(metadata, now);
    return (struct troubled_partition){.topic = arena_copy(arena, topic->name),
                                       .index = index,
                                       .leader = now->leader,
                                       .min_in_sync = now->min_in_sync,
                                       .replicas =
                                           assignment_nodes(now, assignment_all(now), arena),
                                       .in_sync = assignment_nodes(now, now->in_sync, arena),
                                       .awaited = assignment_nodes(now, awaited, arena)};
}

static struct troubled_partition_array list_troubles(const struct metadata *metadata, size_t most,
                                                     struct arena *arena)
{
    struct troubled_partition_array list = {arena_alloc(arena, most * sizeof *list.items), 0};
    for (enum trouble kind = TROUBLE_NO_LEADER; kind < TROUBLE_NONE; kind++)
        TABLE_EACH (const struct topic_state, topic, &metadata->topics_by_id)
            for (int32_t i = 0; i < topic->partition_count && list.count < most; i++)
                if (trouble_of(&topic->partitions[i]) == kind)
                    list.items[list.count++] = describe_trouble(metadata, topic, i, arena);
    return list;
}

void serve_describe_nodes(struct request *request)
{
    const struct describe_nodes_request *body = request->body;
    struct describe_nodes_response *response = request->response;
    struct broker *broker = request->broker;
    const struct metadata *metadata = member_metadata(broker->member);
    struct uuid cluster_id = store_cluster_id(broker->store);
    *response = (struct describe_nodes_response){
        .node = broker->settings->node_id,
        .controller = quorum_status(broker->quorum).leader,
        .has_lease = broker_has_lease(broker, clock_now_us(broker->clock)),
        .nodes = list_nodes(request, metadata),
        .offline = (int32_t)metadata->tally.offline,
        .under_minimum = (int32_t)metadata->tally.under_minimum,
        .under_replicated = (int32_t)metadata->tally.under_replicated,
        .moving = (int32_t)metadata->tally.moving,
        .not_preferred = (int32_t)metadata->tally.displaced,
        .troubled = list_troubles(metadata, (size_t)MIN(MAX(body->max_partitions, 0), MAX_TROUBLED),
                                  &request->arena),
    };
    response->strays = list_strays(request, response->nodes);
    if (!uuid_is_zero(cluster_id))
        response->cluster_id = arena_copy(&request->arena, leat_str(uuid_format(cluster_id).text));
    TABLE_EACH (const struct topic_state, topic, &metadata->topics_by_id) {
        response->partitions += topic->partition_count;
        for (int32_t i = 0; i < topic->partition_count; i++)
            count_replicas(&response->nodes, &topic->partitions[i]);
    }
    request_reply(request);
}

static void describe_members(struct request *request, struct quorum_partition *partition)
{
    struct describe_quorum_response *response = request->response;
    struct arena *arena = &request->arena;
    const struct metadata *metadata = member_metadata(request->broker->member);
    const struct quorum_member *members = NULL;
    size_t count = quorum_members(request->broker->quorum, &members);
    int64_t now_ms = clock_wall_ms(request->broker->clock);
    partition->voters.items = ARENA_NEW(arena, struct quorum_replica, count);
    partition->learners.items = ARENA_NEW(arena, struct quorum_replica, count);
    response->nodes =
        (struct quorum_node_array){ARENA_NEW(arena, struct quorum_node, count), count};
    for (size_t i = 0; i < count; i++) {
        const struct quorum_member *member = &members[i];
        const struct node_state *node = metadata_node(metadata, member->node);
        struct quorum_replica_array *list =
            member->voter ? &partition->voters : &partition->learners;
        struct quorum_replica *replica = &list->items[list->count++];
        wire_init(&quorum_replica_schema, replica);
        replica->id = member->node;
        replica->end = member->match_index + 1;
        if (member->silent_ms >= 0)
            replica->last_fetch_ms = now_ms - member->silent_ms;
        if (member->behind_ms >= 0)
            replica->last_caught_up_ms = now_ms - member->behind_ms;
        if (node != NULL)
            replica->folder_id = node->folder_id;
        struct quorum_listener *listener = ARENA_NEW(arena, struct quorum_listener, 1);
        *listener = (struct quorum_listener){leat_str("PEER"),
                                             arena_copy(arena, leat_str(member->address.host)),
                                             (int16_t)member->address.port};
        response->nodes.items[i] =
            (struct quorum_node){member->node, {listener, member->address.host[0] != '\0'}};
    }
}

static struct quorum_topic answer_topic(struct request *request,
                                        const struct asked_quorum_topic *asked, bool is_quorum)
{
    size_t count = asked->partitions.count;
    struct quorum_partition *rows = ARENA_NEW(&request->arena, struct quorum_partition, count);
    for (size_t i = 0; i < count; i++)
        rows[i] = (struct quorum_partition){.index = asked->partitions.items[i].index,
                                            .error = KAFKA_UNKNOWN_TOPIC_OR_PARTITION};
    if (is_quorum) {
        struct quorum_status status = quorum_status(request->broker->quorum);
        *rows = (struct quorum_partition){.leader = status.leader,
                                          .term = status.term,
                                          .high_watermark = status.commit_index + 1};
        describe_members(request, rows);
    }
    return (struct quorum_topic){asked->name, {rows, count}};
}

void serve_describe_quorum(struct request *request)
{
    const struct describe_quorum_request *body = request->body;
    struct describe_quorum_response *response = request->response;
    const struct asked_quorum_topic *asked = body->topics.items;
    bool is_quorum = body->topics.count == 1 && bytes_is(asked->name, QUORUM_TOPIC) &&
                     asked->partitions.count == 1 && asked->partitions.items[0].index == 0;
    response->error = request->refusal;
    response->topics.items = ARENA_NEW(&request->arena, struct quorum_topic, body->topics.count);
    for (size_t i = 0; i < body->topics.count && request->refusal == KAFKA_NONE; i++)
        response->topics.items[response->topics.count++] =
            answer_topic(request, &asked[i], is_quorum);
    request_reply(request);
}
