/* The state of a cluster that lacks DescribeNodes, worked out from its metadata. A broker that is
 * down is known only by the replicas that it holds. */
#include "client/admin/admin.h"

#include "client/core/result.h"
#include "common/base/text.h"
#include "common/wire/kafka_error.h"

#include <stdlib.h>

#define CONTROLLER_WAIT_MS 2000

struct survey {
    struct errand *errand;
    leat_health *health;
    const leat_moves *moves; /* NULL if the controller has not said. */
    VECTOR(leat_node *) nodes;
    VECTOR(leat_trouble *) troubled;
};

static leat_node *node_of(struct survey *survey, int32_t id)
{
    for (size_t i = 0; i < survey->nodes.count; i++)
        if (survey->nodes.items[i]->id == id)
            return survey->nodes.items[i];
    leat_node *node = ARENA_NEW(result_arena(survey->health), leat_node, 1);
    *node = (leat_node){
        .id = id, .address = "", .peer_address = "", .state = LEAT_NODE_DOWN, .state_ms = -1};
    *VECTOR_PUSH(&survey->nodes) = node;
    return node;
}

static void add_broker(struct survey *survey, const struct node_endpoint *broker)
{
    struct address address = {.port = (uint16_t)broker->port};
    if (broker->host.size > 0)
        memcpy(address.host, broker->host.data, MIN(broker->host.size, sizeof address.host - 1));
    leat_node *node = node_of(survey, broker->id);
    node->address = result_text(survey->health, leat_str(address_format(&address).text));
    node->rack = result_text(survey->health, broker->rack);
    node->state = LEAT_NODE_UP;
}

/* 1, Kafka's default, if it cannot be read. */
static int32_t minimum_of(struct survey *survey, const char *topic)
{
    leat_configs *configs;
    int64_t minimum = 1;
    if (errand_describe_configs(survey->errand, LEAT_RESOURCE_TOPIC, topic, &configs) != LEAT_OK)
        return 1;
    for (size_t i = 0; i < configs->count; i++)
        if (strcmp(configs->items[i]->name, "min.insync.replicas") == 0 &&
            !text_to_i64(leat_str(configs->items[i]->value), &minimum))
            minimum = 1;
    leat_free(configs);
    return (int32_t)MAX(MIN(minimum, INT16_MAX), 1);
}

static int compare_place(const void *key, const void *item)
{
    const leat_move *wanted = key;
    return moves_compare(&wanted, item);
}

static const leat_move *move_of(const struct survey *survey, const char *topic, int32_t partition)
{
    if (survey->moves == NULL || survey->moves->count == 0)
        return NULL;
    leat_move key = {.topic = topic, .partition = partition};
    leat_move **found = bsearch(&key, (void *)survey->moves->items, survey->moves->count,
                                sizeof(leat_move *), compare_place);
    return found == NULL ? NULL : *found;
}

/* Returns whether a replica that is not being added is out of sync. */
static bool count_replicas(struct survey *survey, const struct metadata_partition *said,
                           const leat_move *move)
{
    bool lacks_one = false;
    for (size_t i = 0; i < said->replicas.count; i++) {
        leat_node *node = node_of(survey, said->replicas.items[i]);
        bool is_arriving =
            move != NULL &&
            !nodes_include((struct wire_int32s){move->from, move->from_count}, node->id);
        bool is_behind = !is_arriving && !nodes_include(said->in_sync, node->id);
        node->replicas++;
        node->leaders += node->id == said->leader;
        node->out_of_sync += is_behind;
        node->arriving += is_arriving;
        node->departing += move != NULL &&
                           !nodes_include((struct wire_int32s){move->to, move->to_count}, node->id);
        lacks_one |= is_behind;
    }
    return lacks_one;
}

static void add_trouble(struct survey *survey, const char *topic,
                        const struct metadata_partition *said, int32_t minimum)
{
    leat_health *health = survey->health;
    leat_trouble *trouble = ARENA_NEW(result_arena(health), leat_trouble, 1);
    *trouble = (leat_trouble){.topic = topic,
                              .partition = said->index,
                              .leader = said->leader,
                              .min_in_sync = MIN(minimum, (int32_t)said->replicas.count)};
    trouble->replicas = result_nodes(health, said->replicas, &trouble->replica_count);
    trouble->in_sync = result_nodes(health, said->in_sync, &trouble->in_sync_count);
    if (said->leader < 0)
        trouble->awaited =
            result_nodes(health, said->in_sync.count > 0 ? said->in_sync : said->replicas,
                         &trouble->awaited_count);
    health->offline += said->leader < 0;
    health->under_minimum +=
        said->leader >= 0 && (int32_t)said->in_sync.count < trouble->min_in_sync;
    health->under_replicated += said->leader >= 0;
    *VECTOR_PUSH(&survey->troubled) = trouble;
}

static void add_topic(struct survey *survey, const struct metadata_topic *topic)
{
    const char *name = result_text_or_empty(survey->health, topic->name);
    int32_t minimum = 0;
    for (size_t i = 0; i < topic->partitions.count; i++) {
        const struct metadata_partition *said = &topic->partitions.items[i];
        survey->health->partitions++;
        survey->health->not_preferred += said->leader >= 0 && said->replicas.count > 0 &&
                                         said->leader != said->replicas.items[0];
        if (!count_replicas(survey, said, move_of(survey, name, said->index)) && said->leader >= 0)
            continue;
        minimum = minimum > 0 ? minimum : minimum_of(survey, name);
        add_trouble(survey, name, said, minimum);
    }
}

static int gravity(const leat_trouble *trouble)
{
    return trouble->leader < 0 ? 2 : (int32_t)trouble->in_sync_count < trouble->min_in_sync;
}

static void hand_over(struct survey *survey)
{
    leat_health *health = survey->health;
    health->nodes = ARENA_NEW(result_arena(health), leat_node *, survey->nodes.count);
    for (size_t i = 0; i < survey->nodes.count; i++)
        health->nodes[health->node_count++] = survey->nodes.items[i];
    health->troubled = ARENA_NEW(result_arena(health), leat_trouble *, HEALTH_MAX_TROUBLED);
    for (int level = 2; level >= 0; level--)
        for (size_t i = 0; i < survey->troubled.count; i++)
            if (gravity(survey->troubled.items[i]) == level &&
                health->troubled_count < HEALTH_MAX_TROUBLED)
                health->troubled[health->troubled_count++] = survey->troubled.items[i];
    free((void *)survey->nodes.items);
    free((void *)survey->troubled.items);
}

leat_status errand_infer_health(struct errand *errand, leat_health **result)
{
    const struct metadata_response *cluster;
    LEAT_TRY(errand_describe(errand, NULL, 0, &cluster));
    /* Only the controller can list moves, so a timeout here is how its absence shows. */
    leat_moves *moves = NULL;
    int64_t deadline_ms = errand->wait.deadline_ms;
    errand->wait.deadline_ms =
        MIN(deadline_ms, client_read_clock_ms(errand->client) + CONTROLLER_WAIT_MS);
    bool has_quorum = errand_list_moves(errand, &moves) == LEAT_OK || !errand->error.retriable;
    errand->wait.deadline_ms = deadline_ms;

    leat_health *health = *result = result_new(sizeof *health);
    *health = (leat_health){.cluster_id = result_text_or_empty(health, cluster->cluster_id),
                            .reporter = -1,
                            .controller = -1,
                            .has_quorum = has_quorum,
                            .moving = moves == NULL ? 0 : (int32_t)moves->count};
    struct survey survey = {.errand = errand, .health = health, .moves = moves};
    for (size_t i = 0; i < cluster->brokers.count; i++)
        add_broker(&survey, &cluster->brokers.items[i]);
    for (size_t i = 0; i < cluster->topics.count; i++)
        add_topic(&survey, &cluster->topics.items[i]);
    hand_over(&survey);
    leat_free(moves);
    return LEAT_OK;
}
