/* The requests that move replicas and leaders: AlterPartitionReassignments,
 * ListPartitionReassignments, ElectLeaders, UnregisterBroker, and Leat's own ManageCluster. */
#include "broker/cluster/moves.h"

#include "broker/api/changes.h"
#include "broker/cluster/member.h"
#include "broker/cluster/topic_name.h"

/* The partitions that a request names, flattened. The reply's topics point into `outcomes`. */
struct rows {
    struct move_outcome_array outcomes;
    struct row {
        leat_bytes topic;
        struct wire_int32s target;
    } * items;
    struct move_outcomes_array *topics;
    struct table seen;
};

static struct rows *rows_new(struct request *request, struct move_outcomes_array *topics,
                             size_t topic_count, size_t row_count)
{
    struct rows *rows = request->state = ARENA_NEW(&request->arena, struct rows, 1);
    rows->outcomes.items = ARENA_NEW(&request->arena, struct move_outcome, row_count);
    rows->items = ARENA_NEW(&request->arena, struct row, row_count);
    rows->topics = topics;
    topics->items = ARENA_NEW(&request->arena, struct move_outcomes, topic_count);
    return rows;
}

static void rows_add_topic(struct rows *rows, leat_bytes name)
{
    rows->topics->items[rows->topics->count++] =
        (struct move_outcomes){name, {rows->outcomes.items + rows->outcomes.count, 0}};
}

static void rows_add(struct request *request, int32_t index, struct wire_int32s target)
{
    struct rows *rows = request->state;
    struct move_outcomes *topic = &rows->topics->items[rows->topics->count - 1];
    size_t row = rows->outcomes.count++;
    topic->partitions.count++;
    rows->outcomes.items[row].index = index;
    rows->items[row] = (struct row){topic->name, target};
    if (row > MAX_CHANGED || topic->name.size > TOPIC_NAME_MAX)
        return; /* It is refused anyway. */
    size_t first = row;
    leat_bytes key = arena_format(&request->arena, "%d %.*s", index, BYTES_ARG(topic->name));
    if (is_repeat(&rows->seen, key, &first, &request->arena))
        outcome_refuse(OUTCOMES(struct move_outcome, rows->outcomes), row, KAFKA_INVALID_REQUEST,
                       "the request names this partition more than once");
}

static void rows_submit(struct request *request, change_decide *decide)
{
    struct rows *rows = request->state;
    table_free(&rows->seen);
    request_change(request, OUTCOMES(struct move_outcome, rows->outcomes), false, decide);
}

static leat_status decide_move(struct request *request, struct proposal *proposal, size_t row,
                               leat_error *err)
{
    const struct alter_reassignments_request *body = request->body;
    const struct rows *rows = request->state;
    const struct topic_state *topic = metadata_topic(proposal->metadata, rows->items[row].topic);
    int32_t index = rows->outcomes.items[row].index;
    struct wire_int32s target = rows->items[row].target;
    const struct assignment *now =
        topic == NULL ? NULL : metadata_assignment(proposal->metadata, topic->id, index);
    if (now != NULL && target.items != NULL && !body->may_change_count) {
        size_t count = now->replica_count - replica_set_size(now->removing);
        if (target.count != count)
            return refuse(err, KAFKA_INVALID_REPLICATION_FACTOR,
                          "the request forbids a change from %zu replicas to %zu", count,
                          target.count);
    }
    return propose_move(proposal, topic, index, target, err);
}

void serve_alter_reassignments(struct request *request)
{
    const struct alter_reassignments_request *body = request->body;
    struct alter_reassignments_response *response = request->response;
    response->may_change_count = body->may_change_count;
    size_t count = 0;
    for (size_t i = 0; i < body->topics.count; i++)
        count += body->topics.items[i].partitions.count;
    struct rows *rows = rows_new(request, &response->topics, body->topics.count, count);
    for (size_t i = 0; i < body->topics.count; i++) {
        const struct wanted_moves *topic = &body->topics.items[i];
        rows_add_topic(rows, topic->name);
        for (size_t j = 0; j < topic->partitions.count; j++)
            rows_add(request, topic->partitions.items[j].index,
                     topic->partitions.items[j].replicas);
    }
    rows_submit(request, decide_move);
}

static leat_status decide_election(struct request *request, struct proposal *proposal, size_t row,
                                   leat_error *err)
{
    const struct elect_leaders_request *body = request->body;
    const struct rows *rows = request->state;
    return propose_leader(proposal, metadata_topic(proposal->metadata, rows->items[row].topic),
                          rows->outcomes.items[row].index, (enum election_type)body->kind, err);
}

/* For a request that names no topics: as many of those that need it as one change may take. */
static void add_needed_elections(struct request *request, bool unclean)
{
    struct elect_leaders_response *response = request->response;
    const struct table *topics = &member_metadata(request->broker->member)->topics_by_id;
    struct rows *rows = rows_new(request, &response->topics, topics->count, MAX_CHANGED);
    TABLE_EACH (const struct topic_state, topic, topics) {
        rows_add_topic(rows, arena_copy(&request->arena, topic->name));
        for (int32_t i = 0; i < topic->partition_count && rows->outcomes.count < MAX_CHANGED; i++) {
            const struct assignment *now = &topic->partitions[i];
            if (unclean ? now->leader == NO_NODE : now->leader != now->replicas[0])
                rows_add(request, i, (struct wire_int32s){0});
        }
    }
}

static void add_named_elections(struct request *request, struct named_partitions_array topics)
{
    struct elect_leaders_response *response = request->response;
    size_t count = 0;
    for (size_t i = 0; i < topics.count; i++)
        count += topics.items[i].partitions.count;
    struct rows *rows = rows_new(request, &response->topics, topics.count, count);
    for (size_t i = 0; i < topics.count; i++) {
        rows_add_topic(rows, topics.items[i].name);
        for (size_t j = 0; j < topics.items[i].partitions.count; j++)
            rows_add(request, topics.items[i].partitions.items[j], (struct wire_int32s){0});
    }
}

void serve_elect_leaders(struct request *request)
{
    const struct elect_leaders_request *body = request->body;
    struct elect_leaders_response *response = request->response;
    if (body->kind != ELECT_PREFERRED && body->kind != ELECT_UNCLEAN) {
        response->error = KAFKA_INVALID_REQUEST;
        request_reply(request);
        return;
    }
    response->error = request->refusal;
    if (body->topics.items == NULL)
        add_needed_elections(request, body->kind == ELECT_UNCLEAN);
    else
        add_named_elections(request, body->topics);
    rows_submit(request, decide_election);
}

static void list_moves(struct request *request, const struct topic_state *topic,
                       const struct wire_int32s *only)
{
    struct list_reassignments_response *response = request->response;
    struct arena *arena = &request->arena;
    size_t count = only != NULL ? only->count : (size_t)topic->partition_count;
    struct ongoing_move_array moves = {0};
    for (size_t i = 0; i < count; i++) {
        int32_t index = only != NULL ? only->items[i] : (int32_t)i;
        if (index < 0 || index >= topic->partition_count)
            continue;
        const struct assignment *now = &topic->partitions[index];
        if ((now->adding | now->removing) == 0)
            continue;
        if (moves.items == NULL)
            moves.items = arena_alloc(arena, (count - i) * sizeof *moves.items);
        moves.items[moves.count++] = (struct ongoing_move){
            index, assignment_nodes(now, assignment_all(now), arena),
            assignment_nodes(now, now->adding, arena), assignment_nodes(now, now->removing, arena)};
    }
    if (moves.count > 0)
        response->topics.items[response->topics.count++] =
            (struct ongoing_moves){arena_copy(arena, topic->name), moves};
}

void serve_list_reassignments(struct request *request)
{
    const struct list_reassignments_request *body = request->body;
    struct list_reassignments_response *response = request->response;
    const struct metadata *metadata = member_metadata(request->broker->member);
    response->topics.items = ARENA_NEW(&request->arena, struct ongoing_moves,
                                       MAX(body->topics.count, metadata->topics_by_id.count));
    response->error = request->refusal;
    if (request->refusal != KAFKA_NONE) {
        response->message = leat_str(change_error_text(request->refusal));
    } else if (body->topics.items == NULL) {
        TABLE_EACH (const struct topic_state, topic, &metadata->topics_by_id)
            list_moves(request, topic, NULL);
    } else {
        for (size_t i = 0; i < body->topics.count; i++) {
            const struct topic_state *topic = metadata_topic(metadata, body->topics.items[i].name);
            if (topic != NULL)
                list_moves(request, topic, &body->topics.items[i].partitions);
        }
    }
    request_reply(request);
}

/* A reply that is its own one row. */
#define OWN_OUTCOME(type, response) \
    ((struct outcomes){(response), 1, sizeof(type), offsetof(type, error), offsetof(type, message)})

static leat_status decide_removal(struct request *request, struct proposal *proposal, size_t row,
                                  leat_error *err)
{
    (void)row;
    const struct unregister_broker_request *body = request->body;
    return propose_idle_removal(proposal, body->node, err);
}

void serve_unregister_broker(struct request *request)
{
    request_change(request, OWN_OUTCOME(struct unregister_broker_response, request->response),
                   false, decide_removal);
}

static leat_status decide_management(struct request *request, struct proposal *proposal, size_t row,
                                     leat_error *err)
{
    (void)row;
    return propose_management(proposal, request->body, &request->arena, request->response, err);
}

void serve_manage_cluster(struct request *request)
{
    const struct manage_cluster_request *body = request->body;
    request_change(request, OWN_OUTCOME(struct manage_cluster_response, request->response),
                   body->dry_run, decide_management);
}
