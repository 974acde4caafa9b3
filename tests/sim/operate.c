/* What an operator asks of a cluster. Each request goes to a node that the seed chooses, and again
 * to another until the answer is definite. */
#include "broker/cluster/recover.h"
#include "tests/sim/workers.h"
#include "tests/sim/world.h"

#define TIMEOUT_MS 2000
#define NO_ANSWER KAFKA_REQUEST_TIMED_OUT

static struct sim_node *any_node(struct world *world)
{
    struct sim_node *chosen = world->nodes;
    uint64_t seen = 0;
    EACH_NODE (node, world)
        if (node_is_running(node) && rng_one_in(world->rng, ++seen))
            chosen = node;
    return chosen;
}

static int16_t ask(struct world *world, enum api_key key, const void *request,
                   int16_t (*error_in)(const void *response))
{
    int64_t since_us = world->schedule.now_us;
    for (;;) {
        const void *response = node_ask(any_node(world), key, request);
        int16_t error = NO_ANSWER;
        if (response != NULL)
            error = error_in(response);
        world_note(world, "%s: %s", api_find((int)key)->name, kafka_error_name(error));
        if ((error != NO_ANSWER && error != KAFKA_NOT_CONTROLLER) ||
            !world_keep_waiting(world, since_us, "a controller's answer"))
            return error;
        world_run_for(world, 100 * MS);
    }
}

static int16_t first_error(int16_t overall, struct move_outcomes_array topics)
{
    if (overall != KAFKA_NONE || topics.count == 0 || topics.items[0].partitions.count == 0)
        return overall;
    return topics.items[0].partitions.items[0].error;
}

static int16_t move_error(const void *response)
{
    const struct alter_reassignments_response *answer = response;
    return first_error(answer->error, answer->topics);
}

int16_t world_move(struct world *world, const struct partition_history *partition,
                   const int32_t *replicas, size_t count)
{
    struct wanted_move move = {partition->index, {.items = (int32_t *)replicas, .count = count}};
    struct wanted_moves topic = {leat_str(partition->topic->name), {.items = &move, .count = 1}};
    struct alter_reassignments_request request = {TIMEOUT_MS, true, {.items = &topic, .count = 1}};
    int16_t error = ask(world, API_ALTER_REASSIGNMENTS, &request, move_error);
    *(count == 0 ? &world->tally.moves_cancelled : &world->tally.moves_started) +=
        error == KAFKA_NONE;
    return error;
}

static int16_t election_error(const void *response)
{
    const struct elect_leaders_response *answer = response;
    return first_error(answer->error, answer->topics);
}

int16_t world_elect(struct world *world, const struct partition_history *partition, bool unclean)
{
    int32_t index = partition->index;
    struct named_partitions topic = {leat_str(partition->topic->name),
                                     {.items = &index, .count = 1}};
    struct elect_leaders_request request = {
        (int8_t)unclean, {.items = &topic, .count = 1}, TIMEOUT_MS};
    return ask(world, API_ELECT_LEADERS, &request, election_error);
}

/* An answer with more to come is as good as none, but for the asking again. */
static int16_t management_error(const void *response)
{
    const struct manage_cluster_response *answer = response;
    if (answer->error == KAFKA_NONE && answer->more)
        return KAFKA_REASSIGNMENT_IN_PROGRESS;
    return answer->error;
}

int16_t world_manage(struct world *world, struct manage_cluster_request request)
{
    request.timeout_ms = TIMEOUT_MS;
    world_note(world, "action %d is asked for, on node %d", request.action, request.node);
    int16_t error = ask(world, API_MANAGE_CLUSTER, &request, management_error);
    world->tally.drains += error == KAFKA_NONE && request.action == CLUSTER_DRAIN;
    world->tally.replica_count_changes +=
        error == KAFKA_NONE && request.action == CLUSTER_REPLICA_COUNT;
    return error;
}

static bool has_replicas(const struct sim_node *node)
{
    TABLE_EACH (struct partition_facts, partition, &node->world->insides.partitions)
        if (facts_are_current(partition) && assignment_bit_of(&partition->assignment, node->id))
            return true;
    return false;
}

static int16_t manage_to_the_end(struct sim_node *node, enum cluster_action action)
{
    struct manage_cluster_request request = {.action = (int8_t)action, .node = node->id};
    int16_t error = KAFKA_NONE;
    WORLD_AWAIT_EVERY(node->world, 200 * MS,
                      (error = world_manage(node->world, request)) !=
                          KAFKA_REASSIGNMENT_IN_PROGRESS);
    return error;
}

bool world_remove_node(struct sim_node *node)
{
    struct world *world = node->world;
    if (!node->keep_down && manage_to_the_end(node, CLUSTER_DRAIN) != KAFKA_NONE)
        return false;
    WORLD_POLL(world, node->keep_down || !has_replicas(node));
    node->may_be_refused = true;
    node->belongs = false;
    int16_t error = manage_to_the_end(node, CLUSTER_REMOVE);
    /* A repeat of a request that worked finds no such node. */
    if (error != KAFKA_NONE && error != KAFKA_BROKER_ID_NOT_REGISTERED) {
        node->may_be_refused = false;
        node->belongs = true;
        return false;
    }
    world->tally.removals++;
    return true;
}

void world_recover_from(struct sim_node *survivor)
{
    struct world *world = survivor->world;
    world_end_all(world, END_BY_POWER_CUT);
    for (size_t i = 0; i < MAX_NODES; i++) {
        world->nodes[i].keep_down = true;
        world->nodes[i].belongs = i == survivor->number;
    }
    world_note(world, "the cluster is recovered from node %d", survivor->id);
    promise_start_over(survivor);
    struct recover_options options = {
        .settings = &survivor->settings,
        .fs = &survivor->disk->fs,
        .clock = &world->schedule.clock,
        .workers = sim_workers_new(&world->schedule, BROKER_DISK_THREADS, 0),
        .logger = &survivor->logger,
    };
    struct recover_report report = {0};
    leat_error err;
    if (recover_folder(&options, &report, &err) != LEAT_OK)
        history_fail(&world->history, "node %d cannot be recovered: %s", survivor->id, err.message);
    recover_report_free(&report);
    sim_workers_free(options.workers);
    world->tally.recoveries++;
    node_await(survivor);
}
