/* One connection to each node, from the admin's seat, with one request on it at a time. */
#include "tests/sim/probe.h"

#include "client/core/lookup.h"
#include "tests/sim/world.h"

#define MAX_REPLY_BYTES ((size_t)64 << 20)
/* The last in which these two name topics. */
#define PRODUCE_AND_FETCH_VERSION 12
#define PRODUCE_TIMEOUT_MS 10000

static struct probe *probe_of(struct sim_node *node)
{
    return &node->world->probes[node->number];
}

static bool on_reply(void *context, uint8_t *data, size_t size)
{
    buffer_put(&((struct probe *)context)->reply, data, size);
    return true;
}

static void hang_up(void *context, const leat_error *reason)
{
    (void)reason;
    struct probe *probe = context;
    connection_close(probe->connection);
    probe->connection = NULL;
}

void probe_close(struct probe *probe)
{
    hang_up(probe, NULL);
    buffer_free(&probe->reply);
    arena_free(&probe->arena);
}

void probe_send(struct probe *probe, enum api_key key, int16_t version, const void *request)
{
    static const struct connection_handler handler = {.frame = on_reply, .closed = hang_up};
    struct sim_node *node = probe->node;
    if (probe->reply.size == 0 || probe->run != node->runs)
        hang_up(probe, NULL);
    probe->run = node->runs;
    if (probe->connection == NULL)
        probe->connection = connection_open(node->world->admin.loop, &node->settings.listen,
                                            MAX_REPLY_BYTES, &handler, probe);
    probe->reply.size = 0;
    probe->header = (struct request_header){(int16_t)key, version, probe->header.correlation_id + 1,
                                            leat_str("probe")};
    wire_write_request(&probe->header, request, connection_output(probe->connection), NULL);
    connection_flush(probe->connection);
}

const void *probe_reply(struct probe *probe, int64_t timeout_us)
{
    struct world *world = probe->node->world;
    for (int64_t until_us = world->schedule.now_us + timeout_us;
         probe->connection != NULL && probe->reply.size == 0 && world->schedule.now_us < until_us &&
         world_is_sound(world);)
        world_step(world);
    if (probe->reply.size == 0)
        return NULL;
    const struct api *api = api_find(probe->header.key);
    struct reader in = reader_of(buffer_bytes(&probe->reply));
    int32_t correlation_id;
    leat_error err;
    arena_reset(&probe->arena);
    void *response = arena_zalloc(&probe->arena, 1, api->response->size);
    if (wire_read_response_header(&in, api, probe->header.version, &correlation_id, &err) !=
            LEAT_OK ||
        wire_decode(api->response, api_format(api, probe->header.version), &in, &probe->arena,
                    MAX_REPLY_BYTES, response, &err) != LEAT_OK)
        history_fail(&world->history, "%s got a malformed answer: %s", api->name, err.message);
    else if (correlation_id != probe->header.correlation_id)
        history_fail(&world->history, "%s got the answer to something else", api->name);
    return world_is_sound(world) ? response : NULL;
}

void node_send(struct sim_node *node, enum api_key key, const void *request)
{
    int16_t version = api_find((int)key)->max_version;
    if (key == API_PRODUCE || key == API_FETCH)
        version = PRODUCE_AND_FETCH_VERSION;
    probe_send(probe_of(node), key, version, request);
}

const void *node_reply(struct sim_node *node, int64_t timeout_us)
{
    return probe_reply(probe_of(node), timeout_us);
}

const void *node_ask(struct sim_node *node, enum api_key key, const void *request)
{
    node_send(node, key, request);
    return node_reply(node, REPLY_TIMEOUT_US);
}

static const void *fail_for_shape(struct sim_node *node)
{
    history_fail(&node->world->history, "node %d did not answer for the one partition asked about",
                 node->id);
    return NULL;
}

#define SOLE_PARTITION(node, response)                                                    \
    ((response) == NULL ? NULL                                                            \
     : (response)->topics.count == 1 && (response)->topics.items[0].partitions.count == 1 \
         ? (response)->topics.items[0].partitions.items                                   \
         : fail_for_shape(node))

void node_send_list_offset(struct sim_node *node, const struct partition_history *partition,
                           int64_t time_ms)
{
    struct list_offsets_request_partition asked = {partition->index, -1, time_ms};
    struct list_offsets_request_topic topic = {leat_str(partition->topic->name),
                                               {.items = &asked, .count = 1}};
    node_send(node, API_LIST_OFFSETS,
              &(struct list_offsets_request){
                  .replica_id = -1, .topics = {.items = &topic, .count = 1}, .timeout_ms = 2000});
}

const struct list_offsets_response_partition *node_offset_reply(struct sim_node *node,
                                                                int64_t timeout_us)
{
    const struct list_offsets_response *response = node_reply(node, timeout_us);
    return SOLE_PARTITION(node, response);
}

static const struct fetch_response_partition *fetch(struct sim_node *node,
                                                    const struct partition_history *partition,
                                                    struct fetch_request_partition asked,
                                                    int8_t isolation)
{
    asked.index = partition->index;
    struct fetch_request_topic topic = {.name = leat_str(partition->topic->name),
                                        .partitions = {.items = &asked, .count = 1}};
    struct fetch_request request = {.replica_id = -1,
                                    .max_bytes = asked.max_bytes,
                                    .isolation = isolation,
                                    .session_epoch = -1,
                                    .topics = {.items = &topic, .count = 1},
                                    .rack = leat_str("")};
    const struct fetch_response *response = node_ask(node, API_FETCH, &request);
    return SOLE_PARTITION(node, response);
}

const struct fetch_response_partition *node_fetch(struct sim_node *node,
                                                  const struct partition_history *partition,
                                                  struct fetch_request_partition asked)
{
    return fetch(node, partition, asked, READ_UNCOMMITTED);
}

const struct fetch_response_partition *
node_fetch_committed(struct sim_node *node, const struct partition_history *partition,
                     struct fetch_request_partition asked)
{
    return fetch(node, partition, asked, READ_COMMITTED);
}

void node_send_batch(struct sim_node *node, const struct partition_history *partition, int16_t acks,
                     leat_bytes batch)
{
    struct produce_request_partition asked = {partition->index, batch};
    struct produce_request_topic topic = {.name = leat_str(partition->topic->name),
                                          .partitions = {.items = &asked, .count = 1}};
    node_send(node, API_PRODUCE,
              &(struct produce_request){.acks = acks,
                                        .timeout_ms = PRODUCE_TIMEOUT_MS,
                                        .topics = {.items = &topic, .count = 1}});
}

const struct produce_response_partition *node_batch_reply(struct sim_node *node, int64_t timeout_us)
{
    const struct produce_response *response = node_reply(node, timeout_us);
    return SOLE_PARTITION(node, response);
}
