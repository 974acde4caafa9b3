/* Produce. Each batch is checked and appended by the thread that read it, from the buffer that it
 * was read into. acks=1 waits for this node's sync, and acks=all for the high watermark. */
#include "broker/api/produce.h"

#include "broker/api/dispatch.h"
#include "broker/api/freshness.h"
#include "broker/api/leaders.h"
#include "broker/session.h"
#include "broker/shard.h"

#define FIRST_ZSTD_VERSION 7
#define ACKS_ALL (-1)
/* A few bytes can take long to decompress, so after this much the loop's other work comes first. */
#define MAX_UNPACKED_AT_ONCE ((size_t)16 << 20)
/* Of an idempotent producer's requests, on one connection. */
#define MAX_IN_FLIGHT 5

static void refuse(struct produce *produce, struct produce_response_partition *response,
                   int16_t error, const char *message)
{
    struct request *request = produce->request;
    response->error = error;
    response->message = arena_copy(&request->arena, leat_str(message));
    produce->refused_any = true;
    counter_add(&request->shard->traffic.batches_refused, 1);
}

static void note_setback(struct produce *produce, int16_t error)
{
    struct session *session = produce->request->session;
    session->setback = error;
    session->setback_requests = MAX_IN_FLIGHT;
}

static void redirect(struct produce *produce, const struct part *part)
{
    note_setback(produce, KAFKA_NOT_LEADER_OR_FOLLOWER);
    refuse(produce, part->response, KAFKA_NOT_LEADER_OR_FOLLOWER,
           produce->has_lease ? NULL : "this node has lost touch with the cluster");
    part->response->leader =
        hint_leader(produce->request, part->partition, produce->wait.endpoints);
}

static void list_faults(struct request *request, struct produce_response_partition *response)
{
    const struct intake *intake = &request->shard->intake;
    struct produce_record_error *errors =
        ARENA_NEW(&request->arena, struct produce_record_error, intake->fault_count);
    for (size_t i = 0; i < intake->fault_count; i++)
        errors[i] = (struct produce_record_error){intake->faults[i].index,
                                                  leat_str(intake->faults[i].cause)};
    response->record_errors = (struct produce_record_error_array){errors, intake->fault_count};
}

/* Gives the batch to append, or NULL if it has been refused. */
static uint8_t *check(struct produce *produce, struct part *part, struct wall_time date)
{
    struct request *request = produce->request;
    const struct produce_request *body = request->body;
    uint8_t *received = (uint8_t *)request->frame.data + part->frame_offset;
    if (part->checked)
        return received;
    struct intake_rules rules = {.config = &part->topic->config,
                                 .date = date,
                                 .max_plain_bytes =
                                     (size_t)request->broker->settings->max_decompressed_bytes,
                                 .allow_zstd = request->header.version >= FIRST_ZSTD_VERSION,
                                 .has_transactional_id = body->transactional_id.data != NULL};
    uint8_t *batch = received;
    leat_error err;
    int16_t error =
        intake_check(&request->shard->intake, &rules, &batch, part->size, &part->header, &err);
    part->checked = batch == received;
    if (error == KAFKA_NONE)
        return batch;
    /* Clients send a damaged batch again, and one that is too large again in pieces. */
    bool comes_back = error == KAFKA_CORRUPT_MESSAGE || error == KAFKA_MESSAGE_TOO_LARGE;
    if (comes_back && part->header.size == part->size && part->header.base_sequence >= 0)
        partition_note_refusal(part->partition, &part->header, date.latest_ms);
    refuse(produce, part->response, error, err.message);
    list_faults(request, part->response);
    /* The refusals in which Kafka says where the log starts. */
    if (request->shard->intake.framed &&
        (error == KAFKA_INVALID_RECORD || error == KAFKA_INVALID_TIMESTAMP))
        part->response->log_start = partition_view(part->partition).bounds.start;
    return NULL;
}

static int16_t acks_of(const struct produce *produce)
{
    return ((const struct produce_request *)produce->request->body)->acks;
}

/* A batch that was on its way when an earlier one was refused is out of order through no fault of
 * the client's, and gets that one's error. librdkafka answers OUT_OF_ORDER_SEQUENCE_NUMBER by
 * taking a new epoch, under which it stores again whatever was in doubt on any partition. */
static void refuse_append(struct produce *produce, const struct part *part, int16_t error,
                          const leat_error *err)
{
    if (error == KAFKA_STORAGE_ERROR && err->status != LEAT_NO_SPACE)
        LOG_ERROR(produce->request->broker->logger, "append to %.*s-%d: %s",
                  BYTES_ARG(part->topic->name), part->response->index, err->message);
    if (error == KAFKA_NOT_ENOUGH_REPLICAS)
        note_setback(produce, error);
    const struct session *session = produce->request->session;
    if (error == KAFKA_NOT_LEADER_OR_FOLLOWER)
        redirect(produce, part);
    else if (error == KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER && session->setback_requests > 0)
        refuse(produce, part->response, session->setback, "an earlier batch was refused");
    else
        refuse(produce, part->response, error, err->message);
}

/* A retry is acknowledged only once its original is committed, whatever `acks` is. If its
 * offset is forgotten that is done with DUPLICATE_SEQUENCE_NUMBER, which clients take as success.
 */
static void await_commit(struct produce *produce, const struct part *part,
                         const struct append_outcome *outcome)
{
    struct watch_goal goal = {.leader_epoch = outcome->leader_epoch};
    goal.needs_minimum = acks_of(produce) == ACKS_ALL || outcome->duplicate;
    if (goal.needs_minimum)
        goal.high_watermark = outcome->next_offset;
    else
        goal.durable_end = outcome->next_offset;
    commit_wait_add(&produce->wait, (struct commit_goal){.partition = part->partition,
                                                         .goal = goal,
                                                         .error = &part->response->error,
                                                         .success = outcome->error,
                                                         .hint = &part->response->leader});
}

static void refuse_unenrolled(struct produce *produce, const struct part *part,
                              struct wall_time date)
{
    bool may_pass = part->refusal == KAFKA_NOT_ENOUGH_REPLICAS;
    if (may_pass) {
        partition_note_refusal(part->partition, &part->header, date.latest_ms);
        note_setback(produce, part->refusal);
    }
    refuse(produce, part->response, part->refusal,
           may_pass ? "the transaction's coordinator cannot answer yet"
                    : "the batch is part of no open transaction");
}

/* False if it has to wait, for the store or for a permit. */
static bool append(struct produce *produce, struct part *part, struct wall_time date)
{
    uint8_t *batch = check(produce, part, date);
    if (batch == NULL)
        return true;
    if (!produce->has_lease) {
        partition_note_refusal(part->partition, &part->header, date.latest_ms);
        redirect(produce, part);
        return true;
    }
    if (part->refusal != KAFKA_NONE) {
        refuse_unenrolled(produce, part, date);
        return true;
    }
    struct request *request = produce->request;
    struct append_terms terms = {.needs_minimum = acks_of(produce) == ACKS_ALL,
                                 .permit = part->permit};
    struct log_policy policy = partition_policy(&part->topic->config, false);
    leat_error err;
    struct append_outcome outcome = partition_append(part->partition, &policy, terms, batch,
                                                     &part->header, date.latest_ms, &err);
    part->ticket = outcome.ticket;
    if (outcome.blocked || outcome.ticket.needed)
        return false;
    struct produce_response_partition *response = part->response;
    /* Kafka turns away a fenced transaction's batch before it comes to the log. */
    if (outcome.error != KAFKA_INVALID_PRODUCER_EPOCH ||
        (part->header.attributes & BATCH_TRANSACTIONAL) == 0)
        response->log_start = outcome.log_start;
    if (outcome.error != KAFKA_NONE && !outcome.duplicate) {
        refuse_append(produce, part, outcome.error, &err);
        return true;
    }
    response->base_offset = outcome.base_offset;
    if (part->topic->config.log_append_time && outcome.error == KAFKA_NONE)
        response->append_time_ms = outcome.max_time_ms;
    if (!outcome.duplicate) {
        counter_add(&request->shard->traffic.records_appended, (uint64_t)part->header.count);
        counter_add(&request->shard->traffic.bytes_appended, part->header.size);
    }
    if (outcome.synced)
        shard_commit_soon(request->shard);
    await_commit(produce, part, &outcome);
    return true;
}

/* False if some are left for a retry. */
static bool append_all(struct produce *produce)
{
    struct wall_time date = timekeeper_read(&produce->request->broker->timekeeper);
    struct shard *shard = produce->request->shard;
    produce->has_lease = broker_holds_lease(shard->broker);
    size_t left = 0;
    bool yields = false;
    for (size_t i = 0; i < produce->part_count; i++) {
        yields = shard->intake.unpacked_bytes >= MAX_UNPACKED_AT_ONCE;
        if (yields || !append(produce, &produce->parts[i], date))
            produce->parts[left++] = produce->parts[i];
    }
    produce->part_count = left;
    if (left > 0)
        request_keep_frame(produce->request);
    if (left > 0 && !produce_seek_permits(produce))
        shard_retry_later(shard, &produce->retry);
    if (yields)
        shard_unblock(shard);
    return left == 0;
}

static void finish(struct produce *produce)
{
    struct request *request = produce->request;
    const struct produce_request *body = request->body;
    if (request->session->setback_requests > 0)
        request->session->setback_requests--;
    if (body->acks == 0) {
        /* Closing is the only way to tell such a client to look at its metadata again. */
        request->reply = produce->refused_any ? REPLY_HANG_UP : REPLY_NOTHING;
        produce->wait.count = 0;
    }
    request_overlap(request);
    commit_wait_start(request, body->timeout_ms);
}

static void retry_appends(struct retry *retry)
{
    struct produce *produce = CONTAINER_OF(retry, struct produce, retry);
    produce->request->shard->intake.unpacked_bytes = 0;
    if (append_all(produce))
        finish(produce);
}

static void release(struct request *request)
{
    struct produce *produce = request->state;
    list_remove(&produce->retry.link);
    commit_wait_end(&produce->wait);
    held_topics_release(&produce->topics);
}

static void plan_topic(struct produce *produce, const struct produce_request_topic *asked,
                       struct produce_response_topic *answer)
{
    struct request *request = produce->request;
    int16_t acks = ((const struct produce_request *)request->body)->acks;
    const struct topic *topic = held_topics_add(&produce->topics, request, asked->name, asked->id);
    answer->name = topic != NULL ? topic->name : arena_copy(&request->arena, asked->name);
    answer->id = asked->id;
    answer->partitions.count = asked->partitions.count;
    answer->partitions.items =
        ARENA_NEW(&request->arena, struct produce_response_partition, asked->partitions.count);
    for (size_t i = 0; i < asked->partitions.count; i++) {
        const struct produce_request_partition *sent = &asked->partitions.items[i];
        struct produce_response_partition *response = &answer->partitions.items[i];
        *response = (struct produce_response_partition){.index = sent->index,
                                                        .error = KAFKA_REQUEST_TIMED_OUT,
                                                        .base_offset = -1,
                                                        .append_time_ms = -1,
                                                        .log_start = -1,
                                                        .leader = {-1, -1}};
        struct partition *partition = topic_partition(topic, sent->index);
        if (partition == NULL)
            refuse(produce, response, missing_partition_error(request, topic, asked->name), NULL);
        else if (acks < -1 || acks > 1)
            refuse(produce, response, KAFKA_INVALID_REQUIRED_ACKS, NULL);
        else if (topic->internal)
            refuse(produce, response, KAFKA_INVALID_TOPIC_EXCEPTION,
                   "only the broker writes to an internal topic");
        else
            produce->parts[produce->part_count++] = (struct part){
                .topic = topic,
                .partition = partition,
                .response = response,
                .size = sent->records.size,
                .frame_offset = sent->records.data == NULL
                                    ? 0
                                    : (size_t)(sent->records.data - request->frame.data)};
    }
}

/* Whether the client may have heard of a new topic, leader or promotion before this node has. */
static bool may_be_ahead(struct request *request, const struct produce_request_topic *asked)
{
    struct catalog *catalog = request->broker->catalog;
    struct topic *topic = asked->name.data == NULL ? catalog_find_id(catalog, asked->id)
                                                   : catalog_find(catalog, asked->name);
    bool ahead = topic != NULL && topic->config.mirrored;
    for (size_t i = 0; i < asked->partitions.count && !ahead; i++) {
        struct partition *partition = topic_partition(topic, asked->partitions.items[i].index);
        struct partition_view view = {.leader = NO_NODE};
        if (partition != NULL)
            view = partition_view(partition);
        ahead = may_lead_next(&view);
    }
    topic_release(topic);
    return ahead;
}

/* The frame has been kept, and so may have moved. */
static void serve_again(struct request *request)
{
    request_rewind(request);
    serve_produce(request);
}

static bool should_catch_up(struct request *request)
{
    const struct produce_request *body = request->body;
    if (!freshness_is_open(request))
        return false;
    for (size_t i = 0; i < body->topics.count; i++)
        if (may_be_ahead(request, &body->topics.items[i]))
            return true;
    return false;
}

void serve_produce(struct request *request)
{
    if (should_catch_up(request)) {
        request_keep_frame(request);
        request_catch_up(request, PATIENCE_SHORT, serve_again);
        return;
    }
    const struct produce_request *body = request->body;
    struct produce_response *response = request->response;
    struct arena *arena = &request->arena;
    size_t count = 0;
    for (size_t i = 0; i < body->topics.count; i++)
        count += body->topics.items[i].partitions.count;

    struct produce *produce = request->state = ARENA_NEW(arena, struct produce, 1);
    request->release = release;
    produce->request = request;
    produce->retry.run = retry_appends;
    produce->transactional_id = arena_copy(arena, body->transactional_id);
    produce->topics = held_topics_new(request, body->topics.count);
    produce->parts = arena_alloc(arena, count * sizeof(struct part));
    produce->wait.goals = arena_alloc(arena, count * sizeof(struct commit_goal));
    produce->wait.endpoints = &response->endpoints;
    response->topics = (struct produce_response_topic_array){
        ARENA_NEW(arena, struct produce_response_topic, body->topics.count), body->topics.count};
    for (size_t i = 0; i < body->topics.count; i++)
        plan_topic(produce, &body->topics.items[i], &response->topics.items[i]);
    if (append_all(produce))
        finish(produce);
}
