/* Fetch. It is read on the connection's loop while the page cache has the bytes, and otherwise on a
 * worker. With too little to send it watches its partitions until there may be enough, and reads
 * again. Sessions are declined, so every request is a full one. */
#include "broker/api/held_topics.h"

#define READ_COMMITTED 1

struct source {
    const struct topic *topic;
    struct partition *partition;
    const struct fetch_request_partition *asked;
    struct fetch_response_partition *response;
    struct log_batches batches;
    uint64_t appended_bytes; /* The log's, at most, up to what the last read saw. */
    struct watch watch;
};

struct fetch {
    struct request *request;
    struct held_topics topics;
    struct source *sources;
    size_t count;
    size_t next; /* The source to read next. */
    size_t bytes;
    bool must_reply; /* Waiting would not help, or is over. */
    struct waiter waiter;
};

static void fail(struct fetch *fetch, struct fetch_response_partition *response, int16_t error)
{
    response->error = error;
    response->high_watermark = response->last_stable = response->log_start = -1;
    response->aborted.items = NULL;
    fetch->must_reply = true;
}

/* Whether the client's log has gone another way than ours, which the reply then tells it. */
static bool diverges(struct fetch *fetch, struct source *source, const struct partition_view *view)
{
    const struct fetch_request_partition *asked = source->asked;
    if (asked->last_fetched_epoch < 0)
        return false;
    struct epoch_end end = partition_epoch_end(source->partition, asked->last_fetched_epoch);
    if (end.epoch < 0 || asked->offset < view->bounds.start)
        fail(fetch, source->response, KAFKA_OFFSET_OUT_OF_RANGE);
    else if (end.epoch < asked->last_fetched_epoch || end.offset < asked->offset)
        source->response->divergence = (struct fetch_divergence){end.epoch, end.offset};
    else
        return false;
    fetch->must_reply = true;
    return true;
}

static int16_t read_error(struct fetch *fetch, const struct source *source, const leat_error *err)
{
    if (err->status == LEAT_OUT_OF_RANGE)
        return KAFKA_OFFSET_OUT_OF_RANGE;
    if (err->status == LEAT_CORRUPT)
        return KAFKA_CORRUPT_MESSAGE;
    LOG_ERROR(fetch->request->broker->logger, "read %.*s-%d: %s", BYTES_ARG(source->topic->name),
              source->asked->index, err->message);
    return KAFKA_STORAGE_ERROR;
}

/* False if it would have had to wait for the disk. */
static bool read_source(struct fetch *fetch, struct source *source, size_t budget, bool cached_only)
{
    const struct fetch_request_partition *asked = source->asked;
    struct fetch_response_partition *response = source->response;
    struct partition_view view = partition_view(source->partition);
    /* Bytes that await their sync are not in this read, and not to be told apart from later ones.
     */
    source->appended_bytes =
        view.bounds.durable_end == view.bounds.end ? view.bounds.appended_bytes : 0;
    response->high_watermark = response->last_stable = view.bounds.durable_end;
    response->log_start = view.bounds.start;
    int16_t error = partition_check_epoch(&view, asked->leader_epoch);
    if (error == KAFKA_NONE && diverges(fetch, source, &view))
        return true;
    if (error == KAFKA_NONE &&
        (asked->offset < view.bounds.start || asked->offset > view.bounds.end))
        error = KAFKA_OFFSET_OUT_OF_RANGE;
    if (error == KAFKA_NONE && asked->offset < view.bounds.durable_end) {
        struct log_read read = {.offset = asked->offset,
                                .limit = view.bounds.durable_end,
                                .max_bytes = MIN(budget, (size_t)MAX(asked->max_bytes, 0)),
                                .at_least_one = fetch->bytes == 0,
                                .cached_only = cached_only};
        struct log_batches batches;
        leat_error err;
        leat_status status = log_read(partition_log(source->partition), &read, &batches, &err);
        if (status == LEAT_AGAIN)
            return false;
        if (status != LEAT_OK)
            error = read_error(fetch, source, &err);
        source->batches = batches;
        response->records = batches.bytes;
        fetch->bytes += batches.bytes.size;
        fetch->must_reply |= batches.more;
    }
    if (error != KAFKA_NONE)
        fail(fetch, response, error);
    return true;
}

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
        if (!read_source(fetch, &fetch->sources[fetch->next],
                         max_bytes - MIN(fetch->bytes, max_bytes), cached_only))
            return false;
    return true;
}

static void watch_sources(struct fetch *fetch)
{
    for (size_t i = 0; i < fetch->count; i++) {
        struct source *source = &fetch->sources[i];
        watch_start(
            &source->watch, &fetch->waiter, source->partition,
            (struct watch_goal){
                .high_watermark = MAX(source->response->high_watermark, source->asked->offset) + 1,
                .leader_epoch = partition_leader_epoch(source->partition)});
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

static void reply_or_wait(struct request *request)
{
    struct fetch *fetch = request->state;
    const struct fetch_request *body = request->body;
    int64_t left_ms = 0;
    if (!fetch->must_reply && (int64_t)fetch->bytes < body->min_bytes)
        left_ms =
            body->max_wait_ms - (clock_now_us(request->broker->clock) - request->arrived_us) / 1000;
    if (left_ms <= 0) {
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
        struct log_bounds bounds = partition_view(source->partition).bounds;
        if (bounds.deleted)
            return true;
        bytes += bounds.appended_bytes - source->appended_bytes;
        source->response->high_watermark = bounds.durable_end;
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
        if (partition == NULL)
            fail(fetch, response, missing_partition_error(topic, asked->name));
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
