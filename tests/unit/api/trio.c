#include "tests/unit/api/trio.h"

#include "broker/cluster/catalog.h"
#include "broker/quorum/quorum.h"
#include "broker/replica/partition.h"
#include "common/net/connection.h"

#include <stdlib.h>

#define MAX_REPLY_BYTES ((size_t)64 << 20)

static struct {
    struct schedule schedule;
    struct network network;
    struct process nodes[NODES];
    struct host client;
    struct loop *client_loop;
    VECTOR(struct call *) calls;
    struct arena arena;
} trio;

struct process *trio_node(int32_t id)
{
    ck_assert(id >= 1 && id <= NODES);
    return &trio.nodes[id - 1];
}

struct arena *trio_arena(void)
{
    return &trio.arena;
}

int64_t trio_now_ms(void)
{
    return trio.schedule.now_us / 1000;
}

void trio_pass_ms(int64_t duration_ms)
{
    schedule_run_for(&trio.schedule, duration_ms * 1000);
}

void trio_set(const char *name, const char *value)
{
    EACH_NODE (id)
        process_set(trio_node(id), name, value);
}

void trio_init(void)
{
    static const char *const racks[NODES] = {"r1", "r2", "r3"};
    schedule_init(&trio.schedule, test_seed());
    network_init(&trio.network, &trio.schedule);
    trio.client = (struct host){.network = &trio.network, .name = "client"};
    trio.client_loop = sim_loop_new(&trio.client, 5);
    EACH_NODE (id) {
        process_init(trio_node(id), &trio.network, id);
        process_set(trio_node(id), "broker.rack", racks[id - 1]);
    }
    trio_set("peers", "1@n1:9093,2@n2:9093,3@n3:9093");
    trio_set("log.journal.bytes", "262144");
    trio_set("log.reserve.bytes", "0");
    trio_set("offsets.topic.num.partitions", "6");
    trio_set("auto.leader.rebalance.enable", "false");
}

void trio_launch(int32_t id)
{
    process_start(trio_node(id));
}

static bool is_whole(struct broker *broker)
{
    struct topic *offsets = catalog_find(broker->catalog, leat_str(OFFSETS_TOPIC));
    bool whole = offsets != NULL && broker_holds_lease(broker);
    for (int32_t i = 0; whole && i < offsets->partition_count; i++)
        whole = replica_set_size(partition_assignment(offsets->partitions[i]).in_sync) == NODES;
    topic_release(offsets);
    const struct quorum_member *members = NULL;
    size_t count = quorum_members(broker->quorum, &members);
    for (size_t i = 0; i < count; i++)
        whole = whole && members[i].voter;
    return whole && count == NODES;
}

void trio_start(void)
{
    if (trio.client_loop == NULL)
        trio_init();
    EACH_NODE (id)
        if (trio_node(id)->broker == NULL)
            trio_launch(id);
    EACH_NODE (id)
        AWAIT(is_whole(trio_node(id)->broker));
}

void trio_kill(int32_t id)
{
    process_kill(trio_node(id));
}

void trio_isolate(int32_t id)
{
    EACH_NODE (other) {
        if (other == id)
            continue;
        trio_node(id)->host.deaf_to |= trio_node(other)->host.bit;
        trio_node(other)->host.deaf_to |= trio_node(id)->host.bit;
    }
    network_review(&trio.network);
}

void trio_heal(void)
{
    EACH_NODE (id)
        trio_node(id)->host.deaf_to = 0;
    network_review(&trio.network);
}

static int32_t find_controller(void)
{
    EACH_NODE (id)
        if (trio_node(id)->broker != NULL && quorum_status(trio_node(id)->broker->quorum).deciding)
            return id;
    return NO_NODE;
}

int32_t trio_controller(void)
{
    AWAIT(find_controller() != NO_NODE);
    return find_controller();
}

void trio_stop(void)
{
    for (size_t i = 0; i < trio.calls.count; i++)
        connection_close(trio.calls.items[i]->connection);
    free(trio.calls.items);
    EACH_NODE (id)
        trio_kill(id);
    sim_loop_free(trio.client_loop);
    network_free(&trio.network);
    EACH_NODE (id)
        process_free(trio_node(id));
    schedule_free(&trio.schedule);
    arena_free(&trio.arena);
    memset(&trio, 0, sizeof trio);
}

static void end_call(struct call *call)
{
    if (!call->ended)
        call->took_ms = trio_now_ms() - call->sent_ms;
    call->ended = true;
}

static bool on_frame(void *context, uint8_t *data, size_t size)
{
    struct call *call = context;
    const struct api *api = api_find(call->header.key);
    struct reader in = reader_of(arena_copy(&trio.arena, bytes_of(data, size)));
    int32_t correlation_id = 0;
    leat_error err;
    call->response = arena_zalloc(&trio.arena, 1, api->response->size);
    ck_assert_ok(wire_read_response_header(&in, api, call->header.version, &correlation_id, &err),
                 &err);
    ck_assert_ok(wire_decode(api->response, api_format(api, call->header.version), &in, &trio.arena,
                             MAX_REPLY_BYTES, call->response, &err),
                 &err);
    end_call(call);
    return true;
}

static void on_closed(void *context, const leat_error *reason)
{
    (void)reason;
    end_call(context);
}

struct call *call_open(int32_t node)
{
    static const struct connection_handler handler = {.frame = on_frame, .closed = on_closed};
    struct call *call = *VECTOR_PUSH(&trio.calls) = ARENA_NEW(&trio.arena, struct call, 1);
    struct address address = broker_address(trio_node(node)->broker);
    call->connection = connection_open(trio.client_loop, &address, MAX_REPLY_BYTES, &handler, call);
    call->stays_open = true;
    return call;
}

struct call *call_send(struct call *call, enum api_key key, int version, const void *request)
{
    call->header = (struct request_header){(int16_t)key, (int16_t)version, 1, leat_str("trio")};
    call->sent_ms = trio_now_ms();
    call->response = NULL;
    call->ended = false;
    wire_write_request(&call->header, request, connection_output(call->connection), NULL);
    connection_flush(call->connection);
    return call;
}

void call_close(struct call *call)
{
    connection_close(call->connection);
    call->connection = NULL;
}

struct call *send_version(int32_t node, enum api_key key, int version, const void *request)
{
    struct call *call = call_open(node);
    call->stays_open = false;
    return call_send(call, key, version, request);
}

struct call *send_to(int32_t node, enum api_key key, const void *request)
{
    return send_version(node, key, api_find((int)key)->max_version, request);
}

void *call_wait(struct call *call)
{
    int64_t limit_us = trio.schedule.now_us + (int64_t)120 * 1000 * 1000;
    while (!call->ended)
        if (!schedule_step(&trio.schedule, limit_us))
            ck_abort_msg("%s is never answered", api_find(call->header.key)->name);
    if (!call->stays_open)
        call_close(call);
    return call->response;
}

void *call_response(struct call *call)
{
    ck_assert_msg(call_wait(call) != NULL, "hung up on %s", api_find(call->header.key)->name);
    return call->response;
}
