/* Fetch. It is read on the connection's loop while the page cache has the bytes, and otherwise on a
 * worker. With too little to send it watches its partitions until there may be enough, and reads
 * again. Sessions are declined, so every request is a full one. */
#include "broker/api/fetch.h"

#include "broker/api/dispatch.h"
#include "broker/api/freshness.h"
#include "broker/api/leaders.h"

#define FIRST_VERSION_TOLD_TO_WAIT 11

static void drop_records(struct fetch *fetch)
{
    for (size_t i = 0; i < fetch->count; i++) {
        log_batches_free(&fetch->sources[i].batches);
        fetch->sources[i].response->records = leat_str("");
    }
}

/* Goes on from the source at `next`. False if that has to be done on a worker. */
static bool read_sources(struct fetch *fetch, bool cached_only)
{
    const struct fetch_request *body = fetch->request->body;
    size_t max_bytes =
        (size_t)MIN(MAX(body->max_bytes, 0), fetch->request->broker->settings->max_fetch_bytes);
    for (; fetch->next < fetch->count; fetch->next++)
        if (!fetch_read_source(fetch, &fetch->sources[fetch->next],
                               max_bytes - MIN(fetch->bytes, max_bytes), cached_only))
            return false;
    return true;
}

static void watch_sources(struct fetch *fetch)
{
    const struct fetch_request *body = fetch->request->body;
    for (size_t i = 0; i < fetch->count; i++) {
        struct source *source = &fetch->sources[i];
        struct watch_goal goal = {.leader_epoch = source->leader_epoch};
        if (body->isolation == READ_COMMITTED)
            goal.last_stable = MAX(source->response->last_stable, source->asked->offset) + 1;
        else
            goal.high_watermark = MAX(source->response->high_watermark, source->asked->offset) + 1;
        watch_start(&source->watch, &fetch->waiter, source->partition, goal);
    }
}

static void end_watches(struct fetch *fetch)
{
    for (size_t i = 0; i < fetch->count; i++)
        watch_end(&fetch->sources[i].watch);
}

static void hurry(struct request *request)
{
    struct fetch *fetch = request->state;
    fetch->must_reply = true;
    waiter_wake(&fetch->waiter);
}

/* The watermark of a new leader can lie below what consumers have seen, and an empty reply would
 * tell them that they are at the end. It is a matter of moments, so only a wait in vain says so. */
static void disown_unsettled_ends(struct fetch *fetch)
{
    if (fetch->bytes > 0 || fetch->request->header.version < FIRST_VERSION_TOLD_TO_WAIT)
        return;
    for (size_t i = 0; i < fetch->count; i++) {
        struct fetch_response_partition *response = fetch->sources[i].response;
        if (!fetch->sources[i].settled && response->error == KAFKA_NONE &&
            response->divergence.epoch < 0 && response->preferred_replica == NO_NODE)
            fetch_fail(fetch, response, KAFKA_OFFSET_NOT_AVAILABLE);
    }
}

static void serve_again(struct request *request)
{
    request_rewind(request);
    serve_fetch(request);
}

static void reply_or_wait(struct request *request)
{
    struct fetch *fetch = request->state;
    if (fetch->may_be_behind && !await_latest(request, PATIENCE_SHORT, serve_again))
        return;
    const struct fetch_request *body = request->body;
    int64_t left_ms =
        body->max_wait_ms - (clock_now_us(request->broker->clock) - request->arrived_us) / 1000;
    if (left_ms <= 0)
        disown_unsettled_ends(fetch);
    if (left_ms <= 0 || fetch->must_reply || (int64_t)fetch->bytes >= body->min_bytes) {
        counter_add(&request->shard->traffic.bytes_fetched, fetch->bytes);
        request_reply(request);
        return;
    }
    drop_records(fetch);
    request->hurry = hurry;
    request_set_timer(request, left_ms);
    watch_sources(fetch);
}

static void read_from_disk(struct request *request)
{
    read_sources(request->state, false);
    request_move_home(request, reply_or_wait);
}

static void attempt(struct fetch *fetch)
{
    fetch->bytes = fetch->next = 0;
    fetch->has_lease = broker_holds_lease(fetch->request->broker);
    if (read_sources(fetch, true)) {
        reply_or_wait(fetch->request);
        return;
    }
    counter_add(&fetch->request->shard->traffic.cold_fetches, 1);
    request_move_to_worker(fetch->request, read_from_disk);
}

/* Saves reading the same bytes over and over while a large minimum fills up. */
static bool may_have_enough(struct fetch *fetch)
{
    const struct fetch_request *body = fetch->request->body;
    if (fetch->must_reply || body->min_bytes <= 1)
        return true;
    uint64_t bytes = fetch->bytes;
    for (size_t i = 0; i < fetch->count; i++) {
        struct source *source = &fetch->sources[i];
        struct partition_view view = partition_view(source->partition);
        struct watch_goal same_leader = {.leader_epoch = source->leader_epoch};
        if (partition_goal_state(&view, &same_leader) != GOAL_REACHED)
            return true;
        bytes += view.bounds.appended_bytes - source->appended_bytes;
        source->response->high_watermark = view.high_watermark;
        source->response->last_stable = view.last_stable;
    }
    return bytes >= (uint64_t)body->min_bytes;
}

static void on_woken(struct task *task)
{
    struct fetch *fetch = CONTAINER_OF(task, struct fetch, waiter.task);
    if (fetch->request->broker->halted)
        return;
    end_watches(fetch);
    waiter_rearm(&fetch->waiter);
    if (may_have_enough(fetch))
        attempt(fetch);
    else
        watch_sources(fetch);
}

static void release(struct request *request)
{
    struct fetch *fetch = request->state;
    end_watches(fetch);
    drop_records(fetch);
    held_topics_release(&fetch->topics);
}

static void plan_topic(struct fetch *fetch, const struct fetch_request_topic *asked,
                       struct fetch_response_topic *answer)
{
    struct request *request = fetch->request;
    const struct fetch_request *body = request->body;
    const struct topic *topic = held_topics_add(&fetch->topics, request, asked->name, asked->id);
    size_t count = asked->partitions.count;
    *answer = (struct fetch_response_topic){
        asked->name,
        asked->id,
        {ARENA_NEW(&request->arena, struct fetch_response_partition, count), count}};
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
            response->aborted.items = ARENA_NEW(&request->arena, struct aborted_transaction, 0);
    }
}

void serve_fetch(struct request *request)
{
    const struct fetch_request *body = request->body;
    struct fetch_response *response = request->response;
    if (body->session_epoch != 0 && body->session_epoch != -1) {
        response->error = KAFKA_FETCH_SESSION_ID_NOT_FOUND;
        request_reply(request);
        return;
    }
    size_t count = 0;
    for (size_t i = 0; i < body->topics.count; i++)
        count += body->topics.items[i].partitions.count;
    struct arena *arena = &request->arena;
    struct fetch *fetch = request->state = ARENA_NEW(arena, struct fetch, 1);
    request->release = release;
    fetch->request = request;
    fetch->must_reply = count == 0;
    fetch->waiter.task.run = on_woken;
    fetch->waiter.loop = request->shard->loop;
    fetch->topics = held_topics_new(request, body->topics.count);
    fetch->sources = arena_alloc(arena, count * sizeof(struct source));
    response->topics = (struct fetch_response_topic_array){
        ARENA_NEW(arena, struct fetch_response_topic, body->topics.count), body->topics.count};
    for (size_t i = 0; i < body->topics.count; i++)
        plan_topic(fetch, &body->topics.items[i], &response->topics.items[i]);
    attempt(fetch);
}
