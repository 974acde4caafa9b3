/* Moving replicas and leaders between brokers. */
#include "client/admin/admin.h"

#include "client/core/offsets.h"
#include "client/core/options.h"
#include "client/core/result.h"
#include "client/core/topic_name.h"
#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#include <inttypes.h>
#include <stdlib.h>

#define ALTER_REASSIGNMENTS_VERSION 0
#define LIST_REASSIGNMENTS_VERSION 0
#define ELECT_LEADERS_VERSION 2
#define MANAGE_CLUSTER_VERSION 0

/* An error that is about the controller, and that a broker may give for each partition instead. */
static int controllers_error(struct move_outcomes_array topics)
{
    for (size_t i = 0; i < topics.count; i++) {
        for (size_t j = 0; j < topics.items[i].partitions.count; j++) {
            int code = topics.items[i].partitions.items[j].error;
            if (code == KAFKA_NOT_CONTROLLER || code == KAFKA_REQUEST_TIMED_OUT)
                return code;
        }
    }
    return KAFKA_NONE;
}

/* Counts the successes, and fails at the first error but `harmless`, or at a partition that was
 * `asked` about and left out. */
static leat_status judge_outcomes(struct errand *errand, struct move_outcomes_array topics,
                                  leat_offsets asked, int harmless, size_t *successes)
{
    struct roll_call roll = {.asked = asked};
    leat_status status = LEAT_OK;
    for (const struct move_outcomes *topic = topics.items; topics.count-- > 0; topic++) {
        for (size_t i = 0; i < topic->partitions.count; i++) {
            const struct move_outcome *said = &topic->partitions.items[i];
            struct partition_outcome seen = {.index = said->index};
            roll_call_add(&roll, topic->name, (struct partition_outcome_array){&seen, 1});
            *successes += said->error == KAFKA_NONE;
            if (status != LEAT_OK || said->error == KAFKA_NONE || said->error == harmless)
                continue;
            error_from_broker(&errand->error, said->error, said->message);
            status =
                error_wrap(&errand->error, "%.*s-%" PRId32, BYTES_ARG(topic->name), said->index);
        }
    }
    bool is_whole = roll_call_finish(&roll) == KAFKA_NONE;
    return status != LEAT_OK || is_whole ? status : errand_left_out(errand);
}

static int error_in_alteration(const void *body, leat_bytes *message)
{
    const struct alter_reassignments_response *response = body;
    *message = response->message;
    return response->error != KAFKA_NONE ? response->error : controllers_error(response->topics);
}

/* `moves` has one for each of the sorted `places`. */
static leat_status reassign(struct errand *errand, leat_offsets places, struct wanted_move *moves)
{
    struct alter_reassignments_request request = {
        .timeout_ms = errand_time_left_ms(errand),
        .may_change_count = true,
        .topics.items = ARENA_NEW(&errand->arena, struct wanted_moves, places.count)};
    for (size_t i = 0; i < places.count; i++)
        moves[i].index = places.items[i].partition;
    for (size_t at = 0, run; at < places.count; at += run) {
        run = offsets_run(places, at);
        request.topics.items[request.topics.count++] =
            (struct wanted_moves){leat_str(places.items[at].topic), {&moves[at], run}};
    }
    struct call call = {.route = ROUTE_CONTROLLER,
                        .key = API_ALTER_REASSIGNMENTS,
                        .max_version = ALTER_REASSIGNMENTS_VERSION,
                        .request = &request,
                        .error_in = error_in_alteration};
    LEAT_TRY(errand_ask(errand, &call));
    const struct alter_reassignments_response *response = call.response;
    size_t successes = 0;
    return judge_outcomes(errand, response->topics, places, KAFKA_NO_REASSIGNMENT_IN_PROGRESS,
                          &successes);
}

static leat_status start_moves(struct errand *errand, const leat_placement *given, size_t count)
{
    if (given == NULL && count > 0)
        return error_set(&errand->error, LEAT_INVALID, "the list of moves is NULL but not empty");
    leat_offset *unsorted = ARENA_NEW(&errand->arena, leat_offset, count);
    for (size_t i = 0; i < count; i++) /* The offset remembers where each came from. */
        unsorted[i] = offset_of(given[i].topic, given[i].partition, (int64_t)i);
    leat_offsets places;
    LEAT_TRY(offsets_take_in(&errand->arena, unsorted, count, 0, &places, &errand->error));
    struct wanted_move *moves = ARENA_NEW(&errand->arena, struct wanted_move, count);
    for (size_t i = 0; i < count; i++) {
        const leat_placement *wanted = &given[places.items[i].offset];
        if (wanted->replicas == NULL || wanted->replica_count == 0)
            return error_set(&errand->error, LEAT_INVALID, "%s-%" PRId32 " needs a replica",
                             wanted->topic, wanted->partition);
        moves[i].replicas =
            (struct wire_int32s){(int32_t *)wanted->replicas, wanted->replica_count};
    }
    return reassign(errand, places, moves);
}

leat_status leat_start_moves(leat_client *client, const leat_placement *placements, size_t count,
                             leat_error *err)
{
    struct errand errand = errand_begin(client);
    return errand_end(&errand, start_moves(&errand, placements, count), err, "move replicas");
}

leat_status leat_cancel_moves(leat_client *client, const leat_offset *partitions, size_t count,
                              leat_error *err)
{
    struct errand errand = errand_begin(client);
    leat_offsets places;
    leat_status status =
        offsets_take_in(&errand.arena, partitions, count, INT64_MIN, &places, &errand.error);
    if (status == LEAT_OK)
        status = reassign(&errand, places, ARENA_NEW(&errand.arena, struct wanted_move, count));
    return errand_end(&errand, status, err, "cancel moves");
}

static int32_t *nodes_except(void *result, struct wire_int32s nodes, struct wire_int32s left_out,
                             size_t *count)
{
    int32_t *kept = ARENA_NEW(result_arena(result), int32_t, nodes.count);
    for (size_t i = 0; i < nodes.count; i++)
        if (!nodes_include(left_out, nodes.items[i]))
            kept[(*count)++] = nodes.items[i];
    return kept;
}

int moves_compare(const void *a, const void *b)
{
    const leat_move *first = *(leat_move *const *)a;
    const leat_move *second = *(leat_move *const *)b;
    int order = strcmp(first->topic, second->topic);
    return order != 0
               ? order
               : (first->partition > second->partition) - (first->partition < second->partition);
}

static int error_in_list(const void *body, leat_bytes *message)
{
    const struct list_reassignments_response *response = body;
    *message = response->message;
    return response->error;
}

leat_status errand_list_moves(struct errand *errand, leat_moves **result)
{
    struct list_reassignments_request request = {.timeout_ms = errand_time_left_ms(errand)};
    struct call call = {.route = ROUTE_CONTROLLER,
                        .key = API_LIST_REASSIGNMENTS,
                        .max_version = LIST_REASSIGNMENTS_VERSION,
                        .request = &request,
                        .error_in = error_in_list};
    LEAT_TRY(errand_ask(errand, &call));

    struct ongoing_moves_array topics =
        ((const struct list_reassignments_response *)call.response)->topics;
    size_t total = 0;
    for (size_t i = 0; i < topics.count; i++)
        total += topics.items[i].partitions.count;
    leat_moves *moves = *result = result_new(sizeof *moves);
    moves->items = RESULT_LIST(moves, leat_move, total);
    for (size_t i = 0; i < topics.count; i++) {
        const char *topic = result_text_or_empty(moves, topics.items[i].name);
        for (size_t j = 0; j < topics.items[i].partitions.count; j++) {
            const struct ongoing_move *said = &topics.items[i].partitions.items[j];
            leat_move *move = moves->items[moves->count++];
            *move = (leat_move){.topic = topic, .partition = said->index};
            move->from = nodes_except(moves, said->replicas, said->adding, &move->from_count);
            move->to = nodes_except(moves, said->replicas, said->removing, &move->to_count);
        }
    }
    qsort((void *)moves->items, moves->count, sizeof(leat_move *), moves_compare);
    return LEAT_OK;
}

leat_status leat_list_moves(leat_client *client, leat_moves **moves, leat_error *err)
{
    *moves = NULL;
    struct errand errand = errand_begin(client);
    return errand_end(&errand, errand_list_moves(&errand, moves), err, "list the moves");
}

static int error_in_election(const void *body, leat_bytes *message)
{
    const struct elect_leaders_response *response = body;
    (void)message;
    return response->error != KAFKA_NONE ? response->error : controllers_error(response->topics);
}

static leat_status elect(struct errand *errand, leat_election kind, const leat_offset *given,
                         size_t count, size_t *elected)
{
    if (kind != LEAT_ELECT_PREFERRED && kind != LEAT_ELECT_UNCLEAN)
        return error_set(&errand->error, LEAT_INVALID, "there is no election of kind %d",
                         (int)kind);
    leat_offsets places;
    LEAT_TRY(offsets_take_in(&errand->arena, given, count, INT64_MIN, &places, &errand->error));
    struct consumer_topic_array topics = offsets_by_topic(&errand->arena, places);
    struct elect_leaders_request request = {.kind = (int8_t)kind,
                                            .timeout_ms = errand_time_left_ms(errand)};
    if (given != NULL)
        request.topics.items = ARENA_NEW(&errand->arena, struct named_partitions, topics.count + 1);
    for (size_t i = 0; given != NULL && i < topics.count; i++)
        request.topics.items[request.topics.count++] =
            (struct named_partitions){topics.items[i].name, topics.items[i].partitions};
    struct call call = {.route = ROUTE_CONTROLLER,
                        .key = API_ELECT_LEADERS,
                        .max_version = ELECT_LEADERS_VERSION,
                        .request = &request,
                        .error_in = error_in_election};
    LEAT_TRY(errand_ask(errand, &call));
    const struct elect_leaders_response *response = call.response;
    return judge_outcomes(errand, response->topics, places, KAFKA_ELECTION_NOT_NEEDED, elected);
}

leat_status leat_elect_leaders(leat_client *client, leat_election kind,
                               const leat_offset *partitions, size_t count, size_t *elected,
                               leat_error *err)
{
    struct errand errand = errand_begin(client);
    *elected = 0;
    return errand_end(&errand, elect(&errand, kind, partitions, count, elected), err,
                      "elect leaders");
}

static const struct {
    enum cluster_action wire;
    const char *words;
} actions[] = {
    [LEAT_BALANCE] = {CLUSTER_BALANCE, "balance the cluster"},
    [LEAT_DRAIN] = {CLUSTER_DRAIN, "drain a node"},
    [LEAT_UNDRAIN] = {CLUSTER_UNDRAIN, "end a drain"},
    [LEAT_REMOVE] = {CLUSTER_REMOVE, "remove a node"},
    [LEAT_SET_REPLICAS] = {CLUSTER_REPLICA_COUNT, "change the replica count"},
};

static int error_in_plan(const void *body, leat_bytes *message)
{
    const struct manage_cluster_response *response = body;
    *message = response->message;
    return response->error;
}

static leat_status manage(struct errand *errand, const leat_change *change, leat_moves **result)
{
    struct manage_cluster_request request = {.action = (int8_t)actions[change->action].wire,
                                             .node = change->node,
                                             .topic = leat_str(change->topic),
                                             .replica_count = (int16_t)change->replicas,
                                             .dry_run = change->dry_run,
                                             .timeout_ms = errand_time_left_ms(errand)};
    struct call call = {.route = ROUTE_CONTROLLER,
                        .key = API_MANAGE_CLUSTER,
                        .max_version = MANAGE_CLUSTER_VERSION,
                        .request = &request,
                        .error_in = error_in_plan};
    leat_status status = errand_ask(errand, &call);
    if (status == LEAT_UNSUPPORTED && call.response == NULL)
        return error_set(&errand->error, status,
                         "only a Leat cluster plans moves itself; with Kafka, name each "
                         "partition's replicas, as `leat topic alter --assign` does");
    LEAT_TRY(status);

    const struct manage_cluster_response *response = call.response;
    leat_moves *moves = *result = result_new(sizeof *moves);
    *moves = (leat_moves){response->moves.count,
                          RESULT_LIST(moves, leat_move, response->moves.count), response->more};
    for (size_t i = 0; i < moves->count; i++) {
        const struct planned_move *said = &response->moves.items[i];
        leat_move *move = moves->items[i];
        *move = (leat_move){.topic = result_text_or_empty(moves, said->topic),
                            .partition = said->index};
        move->from = result_nodes(moves, said->from, &move->from_count);
        move->to = result_nodes(moves, said->to, &move->to_count);
    }
    qsort((void *)moves->items, moves->count, sizeof(leat_move *), moves_compare);
    return LEAT_OK;
}

leat_status leat_change_cluster(leat_client *client, const leat_change *given, leat_moves **moves,
                                leat_error *err)
{
    leat_change change;
    *moves = NULL;
    LEAT_TRY(options_copy("leat_change", given, &change, sizeof change, err));
    if (change.action < LEAT_BALANCE || (size_t)change.action >= COUNT_OF(actions))
        return error_set(err, LEAT_INVALID, "leat_change.action is not set to a leat_action");
    if (change.action == LEAT_SET_REPLICAS) {
        LEAT_TRY(topic_check_name(leat_str(change.topic), err));
        if (change.replicas < 1 || change.replicas > INT16_MAX)
            return error_set(err, LEAT_INVALID, "a partition cannot have %" PRId32 " replicas",
                             change.replicas);
    }
    struct errand errand = errand_begin(client);
    return errand_end(&errand, manage(&errand, &change, moves), err, "%s",
                      actions[change.action].words);
}
