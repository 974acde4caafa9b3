/* What operators ask about transactions: DescribeTransactions, DescribeProducers, and
 * WriteTxnMarkers, with which one that hangs is aborted by hand. */
#include "broker/api/freshness.h"
#include "broker/api/leaders.h"
#include "broker/api/txn_calls.h"
#include "broker/txn/courier.h"

/* A request may name something large again and again. */
#define REPLY_MAX_BYTES ((size_t)256 << 20)
#define MAX_MARKERS 10000

/* The partitions are sorted, so a topic's lie together. */
static struct txn_topic_array name_partitions(struct request *request,
                                              struct txn_partition_array all)
{
    struct txn_topic_array topics = {ARENA_NEW(&request->arena, struct txn_topic, all.count), 0};
    int32_t *indexes = ARENA_NEW(&request->arena, int32_t, all.count);
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        for (; end < all.count && uuid_equal(all.items[end].topic, all.items[first].topic); end++)
            indexes[end] = all.items[end].index;
        struct topic *topic = catalog_find_id(request->broker->catalog, all.items[first].topic);
        if (topic != NULL)
            topics.items[topics.count++] = (struct txn_topic){
                arena_copy(&request->arena, topic->name), {indexes + first, end - first}};
        topic_release(topic);
    }
    return topics;
}

static struct described_transaction describe_transaction(struct request *request, leat_bytes id)
{
    const struct bucket *bucket = tenure_bucket(&request->broker->transactions->tenure, id);
    struct described_transaction row = {.error = bucket_error(bucket), .transactional_id = id};
    if (id.size == 0 || request->arena.used > REPLY_MAX_BYTES)
        row.error = id.size == 0 ? KAFKA_INVALID_REQUEST : KAFKA_MESSAGE_TOO_LARGE;
    if (row.error != KAFKA_NONE || bucket == NULL)
        return row;
    const struct txn_entry *found = table_get(&bucket->entries, id);
    if (found == NULL || found->state.stage == TXN_DEAD) {
        row.error = KAFKA_TRANSACTIONAL_ID_NOT_FOUND;
        return row;
    }
    row.state = leat_str(txn_stage_name((enum txn_stage)found->state.stage));
    row.timeout_ms = found->state.timeout_ms;
    row.start_time_ms = found->state.start_ms;
    row.producer_id = found->state.producer_id;
    row.producer_epoch = found->state.epoch;
    row.topics = name_partitions(request, found->state.partitions);
    return row;
}

void serve_describe_transactions(struct request *request)
{
    struct wire_strings ids =
        ((const struct describe_transactions_request *)request->body)->transactional_ids;
    for (size_t i = 0; i < ids.count; i++)
        if (!tenure_await(&request->broker->transactions->tenure, request, ids.items[i],
                          serve_describe_transactions))
            return;
    struct described_transaction *rows =
        ARENA_NEW(&request->arena, struct described_transaction, ids.count);
    for (size_t i = 0; i < ids.count; i++)
        rows[i] = describe_transaction(request, ids.items[i]);
    ((struct describe_transactions_response *)request->response)->transactions =
        (struct described_transaction_array){rows, ids.count};
    request_reply(request);
}

static struct producers_of_partition describe_partition(struct request *request,
                                                        const struct topic *topic, int32_t index)
{
    struct producers_of_partition row = {.index = index, .error = KAFKA_UNKNOWN_TOPIC_OR_PARTITION};
    struct partition *partition = topic_partition(topic, index);
    if (partition == NULL)
        return row;
    if (partition_view(partition).role == ROLE_NONE) {
        row.error = KAFKA_NOT_LEADER_OR_FOLLOWER;
    } else if (request->arena.used > REPLY_MAX_BYTES) {
        row.error = KAFKA_MESSAGE_TOO_LARGE;
    } else {
        row.error = KAFKA_NONE;
        row.producers = partition_describe_producers(partition, &request->arena);
    }
    return row;
}

void serve_describe_producers(struct request *request)
{
    if (!await_latest(request, PATIENCE_SHORT, serve_describe_producers))
        return;
    struct txn_topic_array asked =
        ((const struct describe_producers_request *)request->body)->topics;
    struct producers_of_topic *topics =
        ARENA_NEW(&request->arena, struct producers_of_topic, asked.count);
    for (size_t i = 0; i < asked.count; i++) {
        struct wire_int32s indexes = asked.items[i].partitions;
        struct producers_of_partition *rows =
            ARENA_NEW(&request->arena, struct producers_of_partition, indexes.count);
        struct topic *topic = catalog_find(request->broker->catalog, asked.items[i].name);
        for (size_t j = 0; j < indexes.count; j++)
            rows[j] = describe_partition(request, topic, indexes.items[j]);
        topic_release(topic);
        topics[i] = (struct producers_of_topic){asked.items[i].name, {rows, indexes.count}};
    }
    ((struct describe_producers_response *)request->response)->topics =
        (struct producers_of_topic_array){topics, asked.count};
    request_reply(request);
}

/* A request's state. */
struct markings {
    size_t started;
    size_t left; /* One more while they are being started. */
};

struct marking {
    struct request *request;
    struct txn_partition_result *row;
};

static void count_down(struct request *request)
{
    struct markings *markings = request->state;
    if (--markings->left == 0)
        request_reply(request);
}

static void on_marked(const struct marker_task *task, int16_t error)
{
    const struct marking *marking = task->context;
    marking->row->error = error;
    count_down(marking->request);
}

static void mark_topic(struct request *request, const struct asked_marker *asked,
                       struct txn_topic_result *result)
{
    struct markings *markings = request->state;
    struct topic *topic = catalog_find(request->broker->catalog, result->name);
    for (size_t i = 0; i < result->partitions.count; i++) {
        struct txn_partition_result *row = &result->partitions.items[i];
        struct partition *partition = topic_partition(topic, row->index);
        bool invalid = asked->commit || markings->started == MAX_MARKERS;
        if (partition == NULL || invalid) {
            row->error = invalid ? KAFKA_INVALID_REQUEST : KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
            continue;
        }
        struct marking *marking = ARENA_NEW(&request->arena, struct marking, 1);
        *marking = (struct marking){request, row};
        /* A later epoch than the partition has seen would fence the real coordinator. */
        int32_t seen = partition_ticket(partition, asked->producer_id, 0).coordinator_epoch;
        struct marker_order order = {.partition = {topic->id, row->index},
                                     .leader_epoch = partition_leader_epoch(partition),
                                     .producer_id = asked->producer_id,
                                     .epoch = asked->producer_epoch,
                                     .coordinator_epoch =
                                         MIN(asked->coordinator_epoch, MAX(seen, 0))};
        markings->started++;
        markings->left++;
        courier_write(request->broker->courier,
                      &(struct marker_task){order, NO_NODE, on_marked, marking});
    }
    topic_release(topic);
}

void serve_write_txn_markers(struct request *request)
{
    struct asked_marker_array asked =
        ((const struct write_txn_markers_request *)request->body)->markers;
    struct marker_result *results = ARENA_NEW(&request->arena, struct marker_result, asked.count);
    ((struct write_txn_markers_response *)request->response)->markers =
        (struct marker_result_array){results, asked.count};
    struct markings *markings = request->state = ARENA_NEW(&request->arena, struct markings, 1);
    markings->left = 1;
    for (size_t i = 0; i < asked.count; i++) {
        results[i] = (struct marker_result){asked.items[i].producer_id,
                                            txn_results_for(request, asked.items[i].topics)};
        for (size_t j = 0; j < results[i].topics.count; j++)
            mark_topic(request, &asked.items[i], &results[i].topics.items[j]);
    }
    count_down(request);
}
