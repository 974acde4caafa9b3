/* The state of a cluster's nodes and partitions, as Leat's DescribeNodes tells it. */
#include "client/admin/admin.h"

#include "client/core/result.h"
#include "common/wire/kafka_error.h"

#include <stdlib.h>

#define DESCRIBE_NODES_VERSION 0
#define SECOND_OPINION_MS 1000

enum contact {
    CONTACT_UP = 1,
    CONTACT_DOWN = 2,
};

static int error_in_nodes(const void *response, leat_bytes *message)
{
    (void)message;
    return ((const struct describe_nodes_response *)response)->error;
}

static struct call question(void)
{
    static const struct describe_nodes_request request = {HEALTH_MAX_TROUBLED};
    return (struct call){.key = API_DESCRIBE_NODES,
                         .max_version = DESCRIBE_NODES_VERSION,
                         .request = &request,
                         .error_in = error_in_nodes};
}

static bool has_quorum(const struct describe_nodes_response *view)
{
    return view->has_lease && view->controller >= 0;
}

/* NULL unless that node answers soon. */
static const struct describe_nodes_response *ask_node(struct errand *errand,
                                                      const struct described_node *node)
{
    struct address address;
    if (node->address.size == 0 || address_parse(node->address, 0, &address, NULL) != LEAT_OK)
        return NULL;
    client_lock(errand->client);
    bool is_known = metadata_learn_node(&errand->client->metadata, node->id, leat_str(address.host),
                                        address.port);
    client_unlock(errand->client);
    struct call call = question();
    call.route = ROUTE_NODE;
    call.node = node->id;
    call.once = true;
    call.arena = &errand->arena;
    struct wait wait = errand->wait;
    wait.deadline_ms =
        MIN(wait.deadline_ms, client_read_clock_ms(errand->client) + SECOND_OPINION_MS);
    return is_known && call_run(errand->client, &call, &wait, NULL) == LEAT_OK ? call.response
                                                                               : NULL;
}

/* A node without a quorum may only be cut off from one that the others have. */
static const struct describe_nodes_response *best_view(struct errand *errand,
                                                       const struct describe_nodes_response *first)
{
    for (size_t i = 0; !has_quorum(first) && i < first->nodes.count; i++) {
        const struct described_node *node = &first->nodes.items[i];
        const struct describe_nodes_response *view =
            node->id == first->node ? NULL : ask_node(errand, node);
        if (view != NULL && has_quorum(view))
            return view;
    }
    return first;
}

static leat_node_state state_of(const struct describe_nodes_response *view,
                                const struct described_node *node)
{
    if (node->contact == CONTACT_DOWN)
        return LEAT_NODE_DOWN;
    if (node->contact != CONTACT_UP && node->id != view->node)
        return LEAT_NODE_UNHEARD;
    return node->live && has_quorum(view) ? LEAT_NODE_UP : LEAT_NODE_WAITING;
}

static void copy_nodes(leat_health *health, const struct describe_nodes_response *view)
{
    health->node_count = view->nodes.count;
    health->nodes = RESULT_LIST(health, leat_node, view->nodes.count);
    for (size_t i = 0; i < view->nodes.count; i++) {
        const struct described_node *said = &view->nodes.items[i];
        *health->nodes[i] = (leat_node){
            .id = said->id,
            .address = result_text_or_empty(health, said->address),
            .peer_address = result_text_or_empty(health, said->peer_address),
            .rack = said->rack.size == 0 ? NULL : result_text(health, said->rack),
            .state = state_of(view, said),
            .state_ms = said->contact_ms,
            .trouble = said->trouble.size == 0 ? NULL : result_text(health, said->trouble),
            .voter = said->voter,
            .draining = said->draining,
            .peer_version = said->peer_version,
            .replicas = said->replicas,
            .leaders = said->leaders,
            .out_of_sync = said->out_of_sync,
            .arriving = said->arriving,
            .departing = said->departing,
            .stray = nodes_include(view->strays, said->id)};
    }
}

static leat_health *copy_view(const struct describe_nodes_response *view)
{
    leat_health *health = result_new(sizeof *health);
    *health = (leat_health){.cluster_id = result_text_or_empty(health, view->cluster_id),
                            .is_leat = true,
                            .reporter = view->node,
                            .controller = view->controller,
                            .has_quorum = has_quorum(view),
                            .partitions = view->partitions,
                            .offline = view->offline,
                            .under_minimum = view->under_minimum,
                            .under_replicated = view->under_replicated,
                            .moving = view->moving,
                            .not_preferred = view->not_preferred,
                            .troubled_count = view->troubled.count,
                            .troubled = RESULT_LIST(health, leat_trouble, view->troubled.count)};
    copy_nodes(health, view);
    for (size_t i = 0; i < view->troubled.count; i++) {
        const struct troubled_partition *said = &view->troubled.items[i];
        leat_trouble *trouble = health->troubled[i];
        *trouble = (leat_trouble){.topic = result_text_or_empty(health, said->topic),
                                  .partition = said->index,
                                  .leader = said->leader,
                                  .min_in_sync = said->min_in_sync};
        trouble->replicas = result_nodes(health, said->replicas, &trouble->replica_count);
        trouble->in_sync = result_nodes(health, said->in_sync, &trouble->in_sync_count);
        trouble->awaited = result_nodes(health, said->awaited, &trouble->awaited_count);
    }
    return health;
}

static int compare_nodes(const void *a, const void *b)
{
    int32_t first = (*(leat_node *const *)a)->id;
    int32_t second = (*(leat_node *const *)b)->id;
    return (first > second) - (first < second);
}

static leat_status get_health(struct errand *errand, leat_health **result)
{
    struct call call = question();
    leat_status status = errand_ask(errand, &call);
    if (status == LEAT_OK)
        *result = copy_view(best_view(errand, call.response));
    else
        LEAT_TRY(status == LEAT_UNSUPPORTED ? errand_infer_health(errand, result) : status);
    qsort((void *)(*result)->nodes, (*result)->node_count, sizeof(leat_node *), compare_nodes);
    return LEAT_OK;
}

leat_status leat_get_health(leat_client *client, leat_health **health, leat_error *err)
{
    *health = NULL;
    struct errand errand = errand_begin(client);
    return errand_end(&errand, get_health(&errand, health), err, "ask how the cluster is");
}
