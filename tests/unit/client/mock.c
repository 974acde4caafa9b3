#include "tests/unit/client/mock.h"

#include "common/wire/kafka_error.h"

#include <stdlib.h>

#define FIRST_PORT 9000
#define FETCH_DELAY_MS 5

struct peer {
    struct list node;
    struct mock_broker *broker;
    struct connection *connection;
    struct timer *timer;
    bool is_silent;
    bool has_waited;
    struct arena arena;
};

static bool happens(struct mock *mock, uint64_t odds)
{
    return chance(&mock->schedule.rng, odds);
}

struct mock_view mock_view_of(const struct mock_broker *broker)
{
    const struct mock *mock = broker->mock;
    struct mock_view view = {.coordinator = mock->group.coordinator, .topic_id = mock->topic_id};
    for (size_t i = 0; i < MOCK_PARTITIONS; i++)
        view.leaders[i] = (struct leader_hint){mock->logs[i].leader, mock->logs[i].epoch};
    return broker->lags ? broker->view : view;
}

struct node_endpoint mock_endpoint(const struct mock *mock, int32_t id)
{
    const struct listener *listener = mock->brokers[id].listener;
    return (struct node_endpoint){
        id, leat_str("mock"), listener == NULL ? FIRST_PORT + id : listener->address.port, {0}};
}

size_t mock_answered(struct mock *mock, size_t count)
{
    if (mock->omissions == 0)
        return count;
    mock->omissions--;
    return count - 1;
}

static bool is_of_tools(int key)
{
    return key == API_DESCRIBE_PRODUCERS || key == API_LIST_TRANSACTIONS ||
           key == API_DESCRIBE_TRANSACTIONS || key == API_WRITE_TXN_MARKERS;
}

static bool serves(const struct mock *mock, int key)
{
    if (is_of_tools(key))
        return mock->answer_tools != NULL;
    if (key >= API_OFFSET_COMMIT && key <= API_SYNC_GROUP)
        return mock->has_groups;
    return key <= API_METADATA || key == API_INIT_PRODUCER_ID || key == API_DELETE_TOPICS ||
           (key == API_DESCRIBE_NODES && mock->is_leat);
}

static void *versions(struct peer *peer, const struct request_header *header)
{
    bool is_old = peer->broker->mock->is_old;
    struct api_versions_response *response =
        ARENA_NEW(&peer->arena, struct api_versions_response, 1);
    response->error = is_old && header->version > 0 ? KAFKA_UNSUPPORTED_VERSION : KAFKA_NONE;
    response->apis.items = ARENA_NEW(&peer->arena, struct api_version_range, API_KEY_LIMIT);
    for (int key = 0; key < API_KEY_LIMIT; key++) {
        if (!serves(peer->broker->mock, key))
            continue;
        const struct api *api = api_find(key);
        response->apis.items[response->apis.count++] = (struct api_version_range){
            api->key, api->min_version,
            (int16_t)(is_old ? MAX(api->min_version, 1) : api->max_version)};
    }
    return response;
}

static void *describe(struct peer *peer)
{
    const struct mock *mock = peer->broker->mock;
    struct node_endpoint *nodes = ARENA_NEW(&peer->arena, struct node_endpoint, MOCK_BROKERS);
    struct mock_view view = mock_view_of(peer->broker);
    size_t listed = 0;
    for (int32_t id = 0; id < MOCK_BROKERS; id++)
        if (!mock->brokers[id].is_fenced || peer->broker->lags)
            nodes[listed++] = mock_endpoint(mock, id);
    struct metadata_partition *partitions =
        ARENA_NEW(&peer->arena, struct metadata_partition, MOCK_PARTITIONS);
    for (int32_t i = 0; i < MOCK_PARTITIONS; i++)
        partitions[i] = (struct metadata_partition){
            .index = i, .leader = view.leaders[i].id, .leader_epoch = view.leaders[i].epoch};
    struct metadata_topic *topic = ARENA_NEW(&peer->arena, struct metadata_topic, 1);
    *topic = (struct metadata_topic){.name = leat_str("t"),
                                     .id = {{view.topic_id}},
                                     .partitions = {partitions, MOCK_PARTITIONS}};
    if (view.topic_id == 0)
        *topic = (struct metadata_topic){.name = leat_str("t"),
                                         .error = KAFKA_UNKNOWN_TOPIC_OR_PARTITION};
    struct metadata_response *response = ARENA_NEW(&peer->arena, struct metadata_response, 1);
    *response = (struct metadata_response){.brokers = {nodes, listed}, .topics = {topic, 1}};
    return response;
}

static int16_t check_leader(const struct peer *peer, int32_t partition, int32_t epoch)
{
    if (partition < 0 || partition >= MOCK_PARTITIONS)
        return KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
    const struct mock_log *log = &peer->broker->mock->logs[partition];
    if (log->leader != peer->broker->id)
        return KAFKA_NOT_LEADER_OR_FOLLOWER;
    return epoch >= 0 && epoch < log->epoch ? KAFKA_FENCED_LEADER_EPOCH : KAFKA_NONE;
}

static int16_t store(struct mock *mock, struct mock_log *log, leat_bytes batch, int64_t *offset)
{
    struct batch_header header;
    ASSERT(batch_read_header(batch, &header, NULL) == LEAT_OK && header.size == batch.size &&
           batch_crc_matches(batch.data, &header));
    const struct batch_header *last = log->recent;
    if (log->recent_count > 0 && header.producer_id >= 0) {
        for (const struct batch_header *seen = last; seen < last + log->recent_count; seen++) {
            *offset = seen->base_offset;
            if (seen->producer_epoch == header.producer_epoch &&
                seen->base_sequence == header.base_sequence && seen->count == header.count)
                return KAFKA_NONE;
        }
        if (header.producer_epoch < last->producer_epoch)
            return KAFKA_INVALID_PRODUCER_EPOCH;
        if (header.base_sequence !=
            (header.producer_epoch > last->producer_epoch ? 0 : last->base_sequence + last->count))
            return KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER;
    }
    if (log->recent_count == 0 && header.base_sequence > 0 && mock->is_leat)
        return KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER;
    if (happens(mock, mock->reject_odds))
        return KAFKA_INVALID_RECORD;
    *offset = header.base_offset = log->end;
    buffer_put(&log->batches, batch.data, batch.size);
    batch_stamp(log->batches.data + log->batches.size - batch.size, log->end, log->epoch);
    log->end += header.count;
    memmove(log->recent + 1, log->recent, (MOCK_REMEMBERED - 1) * sizeof header);
    log->recent[0] = header;
    log->recent_count = MIN(log->recent_count + 1, MOCK_REMEMBERED);
    return KAFKA_NONE;
}

static void *produce(struct peer *peer, const struct produce_request *request)
{
    struct mock *mock = peer->broker->mock;
    struct uuid id = request->topics.items->id;
    struct produce_request_partition_array asked = request->topics.items->partitions;
    struct produce_response_partition *said =
        ARENA_NEW(&peer->arena, struct produce_response_partition, asked.count);
    asked.count = mock_answered(mock, asked.count);
    for (size_t i = 0; i < asked.count; i++) {
        said[i] =
            (struct produce_response_partition){.index = asked.items[i].index, .leader = {-1, -1}};
        said[i].error = check_leader(peer, said[i].index, -1);
        if (said[i].error == KAFKA_NOT_LEADER_OR_FOLLOWER && mock->is_leat)
            said[i].leader = (struct leader_hint){mock->logs[said[i].index].leader,
                                                  mock->logs[said[i].index].epoch};
        if (!uuid_is_zero(id) && id.bytes[0] != mock->topic_id)
            said[i].error = KAFKA_UNKNOWN_TOPIC_ID;
        if (said[i].error == KAFKA_NONE && mock->produce_error != KAFKA_REQUEST_TIMED_OUT)
            said[i].error = mock->produce_error;
        if (said[i].error == KAFKA_NONE && happens(mock, mock->refuse_odds))
            said[i].error = KAFKA_NOT_ENOUGH_REPLICAS;
        if (said[i].error == KAFKA_NONE)
            said[i].error = store(mock, &mock->logs[said[i].index], asked.items[i].records,
                                  &said[i].base_offset);
        if (said[i].error == KAFKA_NONE &&
            (happens(mock, mock->refuse_odds) || mock->produce_error != KAFKA_NONE))
            said[i].error = KAFKA_REQUEST_TIMED_OUT;
    }
    struct produce_response *response = ARENA_NEW(&peer->arena, struct produce_response, 1);
    response->topics.items = ARENA_NEW(&peer->arena, struct produce_response_topic, 1);
    response->topics.items[response->topics.count++] = (struct produce_response_topic){
        .name = leat_str("t"), .id = id, .partitions = {said, asked.count}};
    return response;
}

static leat_bytes read_from(const struct mock *mock, const struct mock_log *log, int64_t offset)
{
    leat_bytes rest = buffer_bytes(&log->batches);
    struct batch_header header;
    while (batch_read_header(rest, &header, NULL) == LEAT_OK) {
        size_t limit =
            mock->fetch_bytes == 0 ? SIZE_MAX : MAX(header.size, (size_t)mock->fetch_bytes);
        if (batch_next_offset(&header) > offset)
            return bytes_of(rest.data, MIN(rest.size, limit));
        rest = bytes_of(rest.data + header.size, rest.size - header.size);
    }
    return leat_str("");
}

static void *fetch(struct peer *peer, const struct fetch_request *request)
{
    const struct mock *mock = peer->broker->mock;
    struct fetch_request_partition_array asked = request->topics.items->partitions;
    struct fetch_response_partition *said =
        ARENA_NEW(&peer->arena, struct fetch_response_partition, asked.count);
    for (size_t i = 0; i < asked.count; i++) {
        const struct fetch_request_partition *from = &asked.items[i];
        wire_init(&fetch_response_partition_schema, &said[i]);
        said[i].index = from->index;
        said[i].error = check_leader(peer, from->index, from->leader_epoch);
        bool is_follower = peer->broker->id == mock->follower;
        if (said[i].error == KAFKA_NOT_LEADER_OR_FOLLOWER && is_follower)
            said[i].error = mock->follower_error;
        if (said[i].error != KAFKA_NONE)
            continue;
        const struct mock_log *log = &mock->logs[from->index];
        said[i].high_watermark = said[i].last_stable = log->end;
        if (request->rack.size > 0 && !is_follower)
            said[i].preferred_replica = mock->follower;
        else if (from->last_fetched_epoch >= 0 && from->last_fetched_epoch < log->epoch &&
                 from->offset > log->epoch_start)
            said[i].divergence =
                (struct fetch_divergence){from->last_fetched_epoch, log->epoch_start};
        else if (from->offset > log->end)
            said[i].error = KAFKA_OFFSET_OUT_OF_RANGE;
        else if (from->offset == log->end && log->is_damaged_at_end)
            said[i].error = KAFKA_CORRUPT_MESSAGE;
        else
            said[i].records = read_from(mock, log, from->offset);
    }
    struct fetch_response *response = ARENA_NEW(&peer->arena, struct fetch_response, 1);
    response->topics.items = ARENA_NEW(&peer->arena, struct fetch_response_topic, 1);
    response->topics.items[response->topics.count++] =
        (struct fetch_response_topic){leat_str("t"), {{mock->topic_id}}, {said, asked.count}};
    return response;
}

/* Every look-up finds offset 0. */
static void *list_offsets(struct peer *peer, const struct list_offsets_request *request)
{
    struct list_offsets_request_partition_array asked = request->topics.items->partitions;
    struct list_offsets_response_partition *said =
        ARENA_NEW(&peer->arena, struct list_offsets_response_partition, asked.count);
    for (size_t i = 0; i < asked.count; i++) {
        said[i].index = asked.items[i].index;
        said[i].error = check_leader(peer, said[i].index, asked.items[i].leader_epoch);
        if (said[i].error == KAFKA_NONE)
            said[i].error = peer->broker->mock->lookup_error;
    }
    struct list_offsets_response *response =
        ARENA_NEW(&peer->arena, struct list_offsets_response, 1);
    response->topics.items = ARENA_NEW(&peer->arena, struct list_offsets_response_topic, 1);
    response->topics.items[response->topics.count++] =
        (struct list_offsets_response_topic){leat_str("t"), {said, asked.count}};
    return response;
}

/* The topic has been deleted and made again while the request was on its way. */
static const void *delete_late(struct peer *peer, const struct delete_topics_request *request)
{
    struct deleted_topic *outcome = ARENA_NEW(&peer->arena, struct deleted_topic, 1);
    struct delete_topics_response *response =
        ARENA_NEW(&peer->arena, struct delete_topics_response, 1);
    response->topics = (struct deleted_topic_array){outcome, 1};
    struct mock *mock = peer->broker->mock;
    bool by_id = request->topics.count == 1 && request->topics.items->name.data == NULL;
    mock->topic_id = by_id ? mock->topic_id + 1 : 0;
    outcome->error = by_id ? KAFKA_UNKNOWN_TOPIC_ID : KAFKA_NONE;
    return response;
}

static const void *answer(struct peer *peer, struct request_header *header, const void *request)
{
    static const struct init_producer_id_response id = {.producer_id = 7};
    if (is_of_tools(header->key))
        return peer->broker->mock->answer_tools(peer->broker->mock, header->key, &peer->arena);
    switch (header->key) {
    case API_API_VERSIONS: {
        const void *response = versions(peer, header);
        header->version = (int16_t)(peer->broker->mock->is_old ? 0 : header->version);
        return response;
    }
    case API_METADATA:
        return describe(peer);
    case API_PRODUCE:
        return produce(peer, request);
    case API_FETCH:
        return fetch(peer, request);
    case API_LIST_OFFSETS:
        return list_offsets(peer, request);
    case API_DELETE_TOPICS:
        return delete_late(peer, request);
    case API_INIT_PRODUCER_ID:
        return &id;
    default:
        return mock_answer_group(peer->broker, header->key, request, &peer->arena);
    }
}

static bool on_frame(void *context, uint8_t *data, size_t size)
{
    struct peer *peer = context;
    struct mock *mock = peer->broker->mock;
    struct reader in = reader_of(bytes_of(data, size));
    struct request_header header;
    ASSERT(wire_read_request_header(&in, &header, NULL) == LEAT_OK);
    if (peer->broker->is_frozen)
        return true;
    if (header.key == API_PRODUCE && mock->holds_writes) {
        timer_start(peer->timer, 1);
        return false;
    }
    int64_t delay_ms = header.key == API_METADATA ? mock->metadata_delay_ms
                       : header.key == API_FETCH  ? FETCH_DELAY_MS
                                                  : 0;
    peer->has_waited = delay_ms > 0 && !peer->has_waited;
    if (peer->has_waited) {
        timer_start(peer->timer, delay_ms);
        return false;
    }
    peer->broker->requests[header.key]++;
    const struct api *api = api_find(header.key);
    arena_reset(&peer->arena);
    void *request = arena_alloc(&peer->arena, api->request->size);
    ASSERT(wire_decode(api->request, api_format(api, header.version), &in, &peer->arena, SIZE_MAX,
                       request, NULL) == LEAT_OK);
    const void *response = answer(peer, &header, request);
    peer->is_silent |= happens(mock, mock->silence_odds);
    if (peer->is_silent)
        return true;
    struct buffer *out = connection_output(peer->connection);
    size_t sent = wire_write_response(&header, response, out, NULL);
    if (happens(mock, mock->garble_odds))
        out->data[out->size - 1 - rng_below(&mock->schedule.rng, sent)] ^=
            (uint8_t)rng_next(&mock->schedule.rng);
    connection_flush(peer->connection);
    return true;
}

static void on_closed(void *context, const leat_error *reason)
{
    struct peer *peer = context;
    (void)reason;
    connection_close(peer->connection);
    timer_free(peer->timer);
    list_remove(&peer->node);
    arena_free(&peer->arena);
    free(peer);
}

static void resume(void *context)
{
    connection_resume(((struct peer *)context)->connection);
}

static void on_accepted(void *context, socket_handle socket)
{
    static const struct connection_handler handler = {.frame = on_frame, .closed = on_closed};
    struct peer *peer = NEW(struct peer);
    peer->broker = context;
    struct mock *mock = peer->broker->mock;
    peer->connection = connection_adopt(mock->loop, socket, LINK_MAX_FRAME_BYTES, &handler, peer);
    peer->timer = timer_new(mock->loop, resume, peer);
    list_push(&mock->peers, &peer->node);
}

static void pump(void *context)
{
    struct mock *mock = context;
    if (!schedule_step(&mock->schedule, mock->schedule.now_us + 1000))
        schedule_run_for(&mock->schedule, 1000);
}

void mock_listen(struct mock *mock, int32_t id, uint16_t port)
{
    struct mock_broker *broker = &mock->brokers[id];
    struct address address = {"mock", port};
    leat_error err;
    ck_assert_ok(loop_listen(mock->loop, &address, on_accepted, broker, &broker->listener, &err),
                 &err);
}

void mock_kill(struct mock *mock, int32_t id)
{
    if (mock->brokers[id].listener != NULL)
        listener_close(mock->brokers[id].listener);
    mock->brokers[id].listener = NULL;
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): on_closed() unlinks what it frees. */
    LIST_EACH (node, &mock->peers)
        if (CONTAINER_OF(node, struct peer, node)->broker->id == id)
            on_closed(CONTAINER_OF(node, struct peer, node), NULL);
}

void mock_fence(struct mock *mock, int32_t id)
{
    int32_t heir = (id + 1) % MOCK_BROKERS;
    mock->brokers[id].is_fenced = true;
    for (int32_t i = 0; i < MOCK_PARTITIONS; i++)
        if (mock->logs[i].leader == id)
            mock_move_leader(mock, i, heir);
    if (mock->group.coordinator == id)
        mock->group.coordinator = heir;
}

void mock_lag(struct mock *mock, int32_t id)
{
    mock->brokers[id].view = mock_view_of(&mock->brokers[id]);
    mock->brokers[id].lags = true;
}

struct mock *mock_open(uint64_t seed, const leat_options *options)
{
    return mock_open_at("mock:1,mock:9001", seed, options); /* Nothing listens at the first. */
}

struct mock *mock_open_at(const char *brokers, uint64_t seed, const leat_options *options)
{
    struct mock *mock = NEW(struct mock);
    leat_error err;
    schedule_init(&mock->schedule, seed);
    network_init(&mock->network, &mock->schedule);
    mock->host = (struct host){.network = &mock->network, .name = "mock"};
    mock->loop = sim_loop_new(&mock->host, 10);
    list_init(&mock->peers);
    for (int32_t id = 0; id < MOCK_BROKERS; id++) {
        mock->brokers[id].mock = mock;
        mock->brokers[id].id = id;
        mock_listen(mock, id, (uint16_t)(FIRST_PORT + id));
    }
    for (int32_t i = 0; i < MOCK_PARTITIONS; i++) {
        mock->logs[i].leader = i % MOCK_BROKERS;
        mock->group.committed[i].offset = LEAT_NO_OFFSET;
    }
    mock->topic_id = 1;
    mock->follower = -1;
    ck_assert_ok(client_open_on_loop(mock->loop, brokers, options,
                                     &(struct client_hooks){.pump = pump, .context = mock},
                                     &mock->client, &err),
                 &err);
    return mock;
}

void mock_close(struct mock *mock)
{
    leat_close(mock->client);
    for (int id = 0; id < MOCK_BROKERS; id++)
        mock_kill(mock, id);
    for (int i = 0; i < MOCK_PARTITIONS; i++)
        buffer_free(&mock->logs[i].batches);
    sim_loop_free(mock->loop);
    host_close_sockets(&mock->host);
    network_free(&mock->network);
    schedule_free(&mock->schedule);
    free(mock);
}

void mock_move_leader(struct mock *mock, int32_t partition, int32_t leader)
{
    struct mock_log *log = &mock->logs[partition];
    log->leader = leader;
    log->epoch++;
    log->epoch_start = log->end;
}

void mock_append(struct mock *mock, int32_t partition, int32_t span, uint64_t present,
                 uint16_t attributes)
{
    struct mock_log *log = &mock->logs[partition];
    struct batch_header header = {.base_offset = log->end,
                                  .leader_epoch = log->epoch,
                                  .attributes = attributes,
                                  .last_offset_delta = span - 1,
                                  .producer_id = -1};
    struct buffer records = {0};
    struct compressor compressor = {0};
    for (int32_t delta = 0; delta < span; delta++) {
        uint8_t value[8];
        store_i64(value, log->end + delta);
        if (present >> delta & 1)
            record_write(&records, &(struct record){.offset_delta = delta, .value = {value, 8}});
        header.count += (int32_t)(present >> delta & 1);
    }
    batch_build(&log->batches, &header, buffer_bytes(&records), &compressor,
                COMPRESSION_DEFAULT_LEVEL);
    log->end += span;
    buffer_free(&records);
    compressor_free(&compressor);
}
