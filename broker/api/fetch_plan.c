/* Which partitions a Fetch reads, and which of them it reports. Without a session both are those
 * that it names. */
#include "broker/api/fetch.h"
#include "broker/api/fetch_session.h"
#include "broker/api/leaders.h"

enum {
    HAS_LEASE = 1 << 0,
    IN_CLIENTS_RACK = 1 << 1,
};

bool fetch_gather(struct fetch *fetch)
{
    if (fetch->session == NULL)
        return false;
    unsigned circumstances = (broker_holds_lease(fetch->request->broker) ? HAS_LEASE : 0) |
                             (fetch_is_in_clients_rack(fetch->request) ? IN_CLIENTS_RACK : 0);
    return fetch_session_gather(fetch->session, circumstances);
}

static void plan_topic(struct fetch *fetch, struct arena *arena,
                       const struct fetch_request_topic *asked, struct fetch_response_topic *answer)
{
    struct request *request = fetch->request;
    const struct fetch_request *body = request->body;
    const struct topic *topic = held_topics_add(&fetch->topics, request, asked->name, asked->id);
    size_t count = asked->partitions.count;
    *answer = (struct fetch_response_topic){
        asked->name, asked->id, {ARENA_NEW(arena, struct fetch_response_partition, count), count}};
    for (size_t i = 0; i < count; i++) {
        const struct fetch_request_partition *wanted = &asked->partitions.items[i];
        struct fetch_response_partition *response = &answer->partitions.items[i];
        *response = (struct fetch_response_partition){.index = wanted->index,
                                                      .preferred_replica = -1,
                                                      .records = leat_str(""),
                                                      .divergence = {-1, -1},
                                                      .leader = {-1, -1}};
        struct partition *partition = topic_partition(topic, wanted->index);
        fetch->may_be_behind |= partition == NULL;
        if (partition == NULL)
            fetch_fail(fetch, response, missing_partition_error(request, topic, asked->name));
        else
            fetch->sources[fetch->count++] = (struct source){
                .topic = topic, .partition = partition, .asked = wanted, .response = response};
        /* Where Kafka sends an empty list rather than null. */
        if (body->isolation == READ_COMMITTED || partition == NULL)
            response->aborted.items = ARENA_NEW(arena, struct aborted_transaction, 0);
    }
}

void fetch_plan(struct fetch *fetch)
{
    const struct fetch_request *body = fetch->request->body;
    struct fetch_response *response = fetch->request->response;
    held_topics_release(&fetch->topics);
    arena_reset(&fetch->later_plan);
    struct arena *arena = fetch->planned ? &fetch->later_plan : &fetch->request->arena;
    fetch->planned = true;
    struct fetch_request_topic_array asked =
        fetch->session == NULL ? body->topics : fetch_session_due(fetch->session, arena);
    size_t count = 0;
    for (size_t i = 0; i < asked.count; i++)
        count += asked.items[i].partitions.count;
    fetch->must_reply |= count == 0 && fetch->session == NULL;
    fetch->may_be_behind = false;
    fetch->topics.items = ARENA_NEW(arena, struct topic *, asked.count);
    fetch->sources = arena_alloc(arena, count * sizeof(struct source));
    fetch->count = 0;
    response->endpoints = (struct node_endpoint_array){0};
    response->topics = (struct fetch_response_topic_array){
        ARENA_NEW(arena, struct fetch_response_topic, asked.count), asked.count};
    for (size_t i = 0; i < asked.count; i++)
        plan_topic(fetch, arena, &asked.items[i], &response->topics.items[i]);
}

/* How far the conclusion has come, among all partitions and among those that exist. */
struct progress {
    size_t place;
    size_t source;
};

static bool is_news(struct fetch *fetch, struct progress *progress,
                    const struct fetch_response_partition *response)
{
    struct source *source = &fetch->sources[progress->source];
    if (progress->source == fetch->count || source->response != response)
        return fetch_session_answer(fetch->session, progress->place++, response, NULL, -1);
    progress->source++;
    return fetch_session_answer(fetch->session, progress->place++, response,
                                source->settled ? source->partition : NULL, source->leader_epoch);
}

void fetch_conclude(struct fetch *fetch)
{
    if (fetch->session == NULL)
        return;
    struct fetch_response_topic_array *topics =
        &((struct fetch_response *)fetch->request->response)->topics;
    struct progress progress = {0};
    size_t topics_kept = 0;
    for (size_t t = 0; t < topics->count; t++) {
        struct fetch_response_partition_array *partitions = &topics->items[t].partitions;
        size_t kept = 0;
        for (size_t p = 0; p < partitions->count; p++)
            if (is_news(fetch, &progress, &partitions->items[p]))
                partitions->items[kept++] = partitions->items[p];
        partitions->count = kept;
        if (kept > 0)
            topics->items[topics_kept++] = topics->items[t];
    }
    topics->count = topics_kept;
    /* The request can outlast the session, while its records are being sent. */
    fetch->session = NULL;
}
