/* One request to each leader of some partitions, all at once; and the two that only read. */
#include "tools/mirror/state.h"

#include "client/core/lookup.h"
#include "common/wire/kafka_error.h"

#define FETCH_BY_NAME_VERSION 12
#define FETCH_BY_ID_VERSION 16
#define ROUND_BYTES                                                              \
    ((size_t)32 << 20) /* From all the brokers. One of them may have to take it. \
                        */
#define LEAST_FETCH_BYTES ((size_t)1 << 20)
#define MOST_PARTITION_BYTES ((size_t)8 << 20)

struct strands strands_new(struct copier *copier, size_t most)
{
    return (struct strands){.items = ARENA_NEW(&copier->round, struct strand *, most)};
}

size_t visit_run(const struct visit *visit, enum side side, size_t at)
{
    struct strand *const *strands = visit->strands.items;
    size_t end = at + 1;
    while (end < visit->strands.count &&
           strands[end]->at[side].topic == strands[at]->at[side].topic)
        end++;
    return end - at;
}

struct strand *visit_find(const struct visit *visit, enum side side, leat_bytes topic,
                          struct uuid id, int32_t index, size_t *cursor)
{
    for (size_t tries = 0; tries < visit->strands.count; tries++) {
        struct strand *strand = visit->strands.items[(*cursor)++ % visit->strands.count];
        const struct site *site = &strand->at[side];
        if (strand->index == index &&
            (topic.size > 0 ? bytes_is(topic, site->topic) : uuid_equal(id, site->id)))
            return strand;
    }
    return NULL;
}

static size_t plan(struct copier *copier, enum side side, struct strands strands,
                   struct visit *visits)
{
    size_t count = 0;
    for (size_t i = 0; i < strands.count; i++) {
        struct strand *strand = strands.items[i];
        int32_t leader = strand->at[side].leader;
        if (leader < 0) {
            strand_refused(copier, strand, side, KAFKA_LEADER_NOT_AVAILABLE, leat_str(NULL));
            continue;
        }
        struct visit *visit = visits;
        while (visit < visits + count && visit->call.node != leader)
            visit++;
        if (visit == visits + count)
            visits[count++] = (struct visit){.call = {.route = ROUTE_NODE,
                                                      .node = leader,
                                                      .once = true,
                                                      .arena = &copier->round},
                                             .strands = strands_new(copier, strands.count - i)};
        visit->strands.items[visit->strands.count++] = strand;
    }
    for (struct visit *visit = visits; visit < visits + count; visit++)
        for (size_t at = 0; at < visit->strands.count; at += visit_run(visit, side, at))
            visit->topic_count++;
    return count;
}

/* The link's own timeouts come first, so that it has let go of a request when the call ends. */
static void run(leat_client *client, struct visit *visits, size_t count)
{
    const leat_options *options = &client->options;
    int64_t deadline_ms = client_read_clock_ms(client) +
                          2 * (options->connect_timeout_ms + options->request_timeout_ms);
    const struct wait until_stopped = {.deadline_ms = INT64_MAX};
    for (size_t i = 0; i < count; i++) {
        visits[i].call.deadline_ms = deadline_ms;
        call_start(client, &visits[i].call);
    }
    client_lock(client);
    for (size_t i = 0; i < count; i++) {
        struct call *call = &visits[i].call;
        while (!call->finished && client_wait(client, &until_stopped, &call->error) == LEAT_OK)
            continue;
        call_cancel(call);
    }
    client_unlock(client);
}

void visit_leaders(struct copier *copier, enum side side, struct strands strands, visit_step *ask,
                   visit_step *hear, const void *context)
{
    size_t most = 0;
    for (size_t i = 0; i < strands.count; i++)
        most +=
            i == 0 || strands.items[i]->at[side].leader != strands.items[i - 1]->at[side].leader;
    struct visit *visits = arena_alloc(&copier->round, (most + 1) * sizeof *visits);
    size_t count = plan(copier, side, strands, visits);
    for (size_t i = 0; i < count; i++)
        ask(copier, &visits[i], context);
    run(copier->clients[side], visits, count);
    for (struct visit *visit = visits; visit < visits + count; visit++) {
        if (visit->call.error.status == LEAT_OK)
            hear(copier, visit, context);
        else
            for (size_t i = 0; i < visit->strands.count; i++)
                strand_fail(copier, visit->strands.items[i], side, &visit->call.error);
    }
}

struct question {
    enum side side;
    int32_t wait_ms;
    int64_t time_ms;
};

static void ask_fetch(struct copier *copier, struct visit *visit, const void *context)
{
    const struct question *question = context;
    enum side side = question->side;
    size_t bytes = MAX(ROUND_BYTES / copier->source_brokers, LEAST_FETCH_BYTES);
    size_t share = MIN(MAX(bytes / visit->strands.count, LEAST_FETCH_BYTES), MOST_PARTITION_BYTES);
    struct fetch_request *request = ARENA_NEW(&copier->round, struct fetch_request, 1);
    wire_init(&fetch_request_schema, request);
    request->max_wait_ms = question->wait_ms;
    request->min_bytes = 1;
    request->max_bytes = (int32_t)bytes;
    request->isolation = side == SOURCE ? READ_COMMITTED : READ_UNCOMMITTED;
    request->topics.items =
        ARENA_NEW(&copier->round, struct fetch_request_topic, visit->topic_count);
    bool has_ids = true;
    for (size_t at = 0, run; at < visit->strands.count; at += run) {
        run = visit_run(visit, side, at);
        const struct site *site = &visit->strands.items[at]->at[side];
        struct fetch_request_partition *partitions =
            ARENA_NEW(&copier->round, struct fetch_request_partition, run);
        for (size_t i = 0; i < run; i++) {
            const struct strand *strand = visit->strands.items[at + i];
            bool goes_on = side == SOURCE && strand->epoch_end == strand->asked;
            partitions[i] =
                (struct fetch_request_partition){.index = strand->index,
                                                 .leader_epoch = -1,
                                                 .offset = strand->asked,
                                                 .last_fetched_epoch = goes_on ? strand->epoch : -1,
                                                 .log_start = -1,
                                                 .max_bytes = (int32_t)share};
        }
        request->topics.items[request->topics.count++] =
            (struct fetch_request_topic){leat_str(site->topic), site->id, {partitions, run}};
        has_ids &= !uuid_is_zero(site->id);
    }
    visit->call.key = API_FETCH;
    visit->call.max_version = has_ids ? FETCH_BY_ID_VERSION : FETCH_BY_NAME_VERSION;
    visit->call.request = request;
}

static void hear_fetch(struct copier *copier, struct visit *visit, const void *context)
{
    enum side side = ((const struct question *)context)->side;
    const struct fetch_response *response = visit->call.response;
    if (response->error != KAFKA_NONE)
        strand_refused(copier, visit->strands.items[0], side, response->error, leat_str(NULL));
    size_t cursor = 0;
    for (size_t i = 0; i < response->topics.count; i++) {
        const struct fetch_response_topic *topic = &response->topics.items[i];
        for (size_t j = 0; j < topic->partitions.count; j++) {
            const struct fetch_response_partition *said = &topic->partitions.items[j];
            struct strand *strand =
                visit_find(visit, side, topic->name, topic->id, said->index, &cursor);
            if (strand == NULL)
                continue;
            if (said->error == KAFKA_NONE || said->error == KAFKA_OFFSET_OUT_OF_RANGE)
                strand->fetched = said;
            else
                strand_refused(copier, strand, side, said->error, leat_str(NULL));
        }
    }
}

void strands_fetch(struct copier *copier, enum side side, struct strands strands, int32_t wait_ms)
{
    for (size_t i = 0; i < strands.count; i++)
        strands.items[i]->fetched = NULL;
    visit_leaders(copier, side, strands, ask_fetch, hear_fetch,
                  &(struct question){.side = side, .wait_ms = wait_ms});
}

static void ask_offsets(struct copier *copier, struct visit *visit, const void *context)
{
    const struct question *question = context;
    struct list_offsets_request *request =
        ARENA_NEW(&copier->round, struct list_offsets_request, 1);
    request->replica_id = -1;
    request->topics.items =
        ARENA_NEW(&copier->round, struct list_offsets_request_topic, visit->topic_count);
    for (size_t at = 0, run; at < visit->strands.count; at += run) {
        run = visit_run(visit, question->side, at);
        struct strand *const *strands = &visit->strands.items[at];
        struct list_offsets_request_partition *partitions =
            ARENA_NEW(&copier->round, struct list_offsets_request_partition, run);
        for (size_t i = 0; i < run; i++)
            partitions[i] =
                (struct list_offsets_request_partition){strands[i]->index, -1, question->time_ms};
        request->topics.items[request->topics.count++] = (struct list_offsets_request_topic){
            leat_str(strands[0]->at[question->side].topic), {partitions, run}};
    }
    visit->call.key = API_LIST_OFFSETS;
    visit->call.max_version = LIST_OFFSETS_VERSION;
    visit->call.request = request;
}

static void hear_offsets(struct copier *copier, struct visit *visit, const void *context)
{
    enum side side = ((const struct question *)context)->side;
    const struct list_offsets_response *response = visit->call.response;
    size_t cursor = 0;
    for (size_t i = 0; i < response->topics.count; i++) {
        const struct list_offsets_response_topic *topic = &response->topics.items[i];
        for (size_t j = 0; j < topic->partitions.count; j++) {
            const struct list_offsets_response_partition *said = &topic->partitions.items[j];
            struct strand *strand =
                visit_find(visit, side, topic->name, (struct uuid){{0}}, said->index, &cursor);
            if (strand != NULL && said->error == KAFKA_NONE)
                strand->found = said->offset;
            else if (strand != NULL)
                strand_refused(copier, strand, side, said->error, leat_str(NULL));
        }
    }
}

void strands_look_up(struct copier *copier, enum side side, struct strands strands,
                     leat_where_kind which)
{
    struct lookup lookup = lookup_of(leat_at(which, 0));
    for (size_t i = 0; i < strands.count; i++)
        strands.items[i]->found = -1;
    visit_leaders(copier, side, strands, ask_offsets, hear_offsets,
                  &(struct question){.side = side, .time_ms = lookup_question(&lookup)});
}
