/* Fetch. It is read on the connection's loop while the page cache has the bytes, and otherwise on a
 * worker. With too little to send it watches its partitions until there may be enough, and reads
 * again. In a session it reads only the partitions that are due, and wakes when more are. */
#include "broker/api/fetch.h"

#include "broker/api/fetch_cache.h"
#include "broker/api/fetch_session.h"
#include "broker/api/freshness.h"
#include "broker/api/leaders.h"

#define FIRST_VERSION_TOLD_TO_WAIT 11

static void drop_records(struct fetch *fetch)
{
    for (size_t i = 0; i < fetch->count; i++) {
        log_batches_free(&fetch->sources[i].batches);
        fetch->sources[i].response->records = leat_str("");
        fetch->sources[i].response->aborted.count = 0;
    }
    arena_free(&fetch->abort_lists);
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
    if (fetch->session != NULL)
        fetch_session_notify(fetch->session, &fetch->waiter);
}

static void end_watches(struct fetch *fetch)
{
    for (size_t i = 0; i < fetch->count; i++)
        watch_end(&fetch->sources[i].watch);
    if (fetch->session != NULL)
        fetch_session_notify(fetch->session, NULL);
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

static void attempt(struct fetch *fetch);

/* Also starts afresh, once the node has caught up with the cluster. */
static void start(struct request *request)
{
    struct fetch *fetch = request->state;
    drop_records(fetch);
    fetch->must_reply = false;
    fetch_gather(fetch);
    fetch_plan(fetch);
    attempt(fetch);
}

static void reply_or_wait(struct request *request)
{
    struct fetch *fetch = request->state;
    if (fetch->may_be_behind && !await_latest(request, PATIENCE_SHORT, start))
        return;
    const struct fetch_request *body = request->body;
    int64_t left_ms =
        body->max_wait_ms - (clock_now_us(request->broker->clock) - request->arrived_us) / 1000;
    if (left_ms <= 0)
        disown_unsettled_ends(fetch);
    if (left_ms <= 0 || fetch->must_reply || (int64_t)fetch->bytes >= body->min_bytes) {
        counter_add(&request->shard->traffic.bytes_fetched, fetch->bytes);
        fetch_conclude(fetch);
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
    bool more_are_due = fetch_gather(fetch);
    if (more_are_due)
        fetch_plan(fetch);
    if (more_are_due || may_have_enough(fetch))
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
    arena_free(&fetch->later_plan);
}

void serve_fetch(struct request *request)
{
    struct fetch_response *response = request->response;
    struct fetch_session *session;
    response->error = fetch_cache_join(request, &session);
    if (response->error != KAFKA_NONE) {
        request_reply(request);
        return;
    }
    struct fetch *fetch = request->state = ARENA_NEW(&request->arena, struct fetch, 1);
    request->release = release;
    fetch->request = request;
    fetch->session = session;
    fetch->waiter.task.run = on_woken;
    fetch->waiter.loop = request->shard->loop;
    start(request);
}
