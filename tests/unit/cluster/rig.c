#include "tests/unit/cluster/rig.h"

#include "common/net/connection.h"
#include "tests/sim/workers.h"

#include <stdlib.h>

#define PATIENCE_US ((int64_t)60 * 1000 * 1000)
#define MAX_REPLY_BYTES ((size_t)256 << 20)

static void on_ready(void *context)
{
    ((struct rig *)context)->ready = true;
}

static void on_failed(void *context, const leat_error *cause)
{
    struct rig *rig = context;
    rig->failure = *cause;
    rig->disk->stopped = true;
}

struct rig *rig_new(uint64_t seed)
{
    struct rig *rig = NEW(struct rig);
    settings_init(&rig->settings);
    rig_set(rig, "log.journal.bytes", "262144");
    rig_set(rig, "log.reserve.bytes", "0");
    rig_set(rig, "offsets.topic.num.partitions", "2");
    rig->disk = disk_new(seed);
    schedule_init(&rig->schedule, seed);
    network_init(&rig->network, &rig->schedule);
    rig->host = (struct host){.network = &rig->network, .name = "127.0.0.1"};
    rig->client_host = (struct host){.network = &rig->network, .name = "client"};
    rig->client_loop = sim_loop_new(&rig->client_host, 5);
    return rig;
}

void rig_free(struct rig *rig)
{
    rig_cut_power(rig);
    sim_loop_free(rig->client_loop);
    network_free(&rig->network);
    schedule_free(&rig->schedule);
    disk_free(rig->disk);
    settings_free(&rig->settings);
    arena_free(&rig->arena);
    free(rig);
}

void rig_set(struct rig *rig, const char *name, const char *value)
{
    leat_error err;
    ck_assert_ok(settings_set(&rig->settings, name, value, NULL, &err), &err);
    ck_assert_ok(settings_finish(&rig->settings, &err), &err);
}

/* Nothing runs once the disk has stopped: the process is dead. */
static void run_until(struct rig *rig, const bool *condition)
{
    int64_t limit_us = rig->schedule.now_us + PATIENCE_US;
    while (!*condition && !rig->disk->stopped) {
        if (!schedule_step(&rig->schedule, limit_us))
            ck_abort_msg("the broker has stalled");
    }
}

bool rig_start(struct rig *rig)
{
    rig->host.state = HOST_UP;
    rig->ready = false;
    for (size_t i = 0; i < COUNT_OF(rig->loops); i++)
        rig->loops[i] = sim_loop_new(&rig->host, 5);
    rig->options = (struct broker_options){
        .settings = &rig->settings,
        .fs = &rig->disk->fs,
        .loops = rig->loops,
        .loop_count = COUNT_OF(rig->loops),
        .disk_workers = sim_workers_new(&rig->schedule, BROKER_DISK_THREADS, 200),
        .read_workers = sim_workers_new(&rig->schedule, 1, 200),
        .context = rig,
        .ready = on_ready,
        .failed = on_failed,
    };
    if (broker_open(&rig->options, &rig->broker, &rig->failure) == LEAT_OK)
        run_until(rig, &rig->ready);
    return rig->ready;
}

void rig_cut_power(struct rig *rig)
{
    if (rig->loops[0] == NULL)
        return;
    rig->disk->stopped = true;
    rig->host.state = HOST_POWERLESS;
    if (rig->broker != NULL) {
        broker_halt(rig->broker);
        while (sim_loop_run_tasks(rig->loops[0]) || sim_loop_run_tasks(rig->loops[1]))
            continue;
        broker_free(rig->broker);
        rig->broker = NULL;
    }
    host_close_sockets(&rig->host);
    sim_workers_free(rig->options.disk_workers);
    sim_workers_free(rig->options.read_workers);
    for (size_t i = 0; i < COUNT_OF(rig->loops); i++) {
        sim_loop_free(rig->loops[i]);
        rig->loops[i] = NULL;
    }
    disk_cut_power(rig->disk);
}

void rig_restart(struct rig *rig)
{
    rig_cut_power(rig);
    ck_assert_msg(rig_start(rig), "%s", rig->failure.message);
}

static bool on_frame(void *context, uint8_t *data, size_t size)
{
    struct call *call = context;
    struct arena *arena = &call->rig->arena;
    const struct api *api = api_find(call->header.key);
    struct reader in = reader_of(arena_copy(arena, bytes_of(data, size)));
    int32_t correlation_id = 0;
    leat_error err;
    call->response = arena_zalloc(arena, 1, api->response->size);
    ck_assert_ok(wire_read_response_header(&in, api, call->header.version, &correlation_id, &err),
                 &err);
    ck_assert_ok(wire_decode(api->response, api_format(api, call->header.version), &in, arena,
                             MAX_REPLY_BYTES, call->response, &err),
                 &err);
    call->ended = true;
    return true;
}

static void on_closed(void *context, const leat_error *reason)
{
    (void)reason;
    ((struct call *)context)->ended = true;
}

struct call *rig_send(struct rig *rig, enum api_key key, int version, const void *request)
{
    static const struct connection_handler handler = {.frame = on_frame, .closed = on_closed};
    struct call *call = ARENA_NEW(&rig->arena, struct call, 1);
    struct address address = broker_address(rig->broker);
    call->rig = rig;
    call->header = (struct request_header){(int16_t)key, (int16_t)version, 1, leat_str("rig")};
    call->connection = connection_open(rig->client_loop, &address, MAX_REPLY_BYTES, &handler, call);
    wire_write_request(&call->header, request, connection_output(call->connection), NULL);
    connection_flush(call->connection);
    return call;
}

void *call_wait(struct call *call)
{
    run_until(call->rig, &call->ended);
    connection_close(call->connection);
    call->connection = NULL;
    return call->response;
}

void *rig_ask(struct rig *rig, enum api_key key, int version, const void *request)
{
    void *response = call_wait(rig_send(rig, key, version, request));
    ck_assert_msg(response != NULL, "no response: %s", rig->failure.message);
    return response;
}

static struct call *send_newest(struct rig *rig, enum api_key key, const void *request)
{
    return rig_send(rig, key, api_find((int)key)->max_version, request);
}

struct call *send_create(struct rig *rig, const char *name, int32_t partitions, const char *setting,
                         const char *value)
{
    struct config_pair pair = {leat_str(setting), leat_str(value)};
    struct new_topic topic = {leat_str(name), partitions, -1, {0}, {&pair, setting != NULL}};
    return send_newest(rig, API_CREATE_TOPICS,
                       &(struct create_topics_request){.topics = {&topic, 1}});
}

struct call *send_grow(struct rig *rig, const char *name, int32_t partitions)
{
    struct growing_topic topic = {.name = leat_str(name), .partition_count = partitions};
    return send_newest(rig, API_CREATE_PARTITIONS,
                       &(struct create_partitions_request){.topics = {&topic, 1}});
}

struct call *send_set(struct rig *rig, const char *name, const char *setting, const char *value)
{
    struct config_edit edit = {.name = leat_str(setting), .value = leat_str(value)};
    struct config_edits topic = {RESOURCE_TOPIC, leat_str(name), {&edit, 1}};
    return send_newest(rig, API_INCREMENTAL_ALTER_CONFIGS,
                       &(struct incremental_alter_configs_request){.resources = {&topic, 1}});
}

struct call *send_delete(struct rig *rig, const char *name)
{
    struct doomed_topic topic = {.name = leat_str(name)};
    return send_newest(rig, API_DELETE_TOPICS,
                       &(struct delete_topics_request){.topics = {&topic, 1}});
}

struct call *send_init_producer_id(struct rig *rig)
{
    return send_newest(rig, API_INIT_PRODUCER_ID,
                       &(struct init_producer_id_request){.producer_id = -1, .producer_epoch = -1});
}

int outcome_of(struct call *call)
{
    void *response = call_wait(call);
    if (response == NULL)
        return NO_ANSWER;
    switch (call->header.key) {
    case API_CREATE_TOPICS:
        return ((struct create_topics_response *)response)->topics.items[0].error;
    case API_CREATE_PARTITIONS:
        return ((struct create_partitions_response *)response)->topics.items[0].error;
    case API_DELETE_TOPICS:
        return ((struct delete_topics_response *)response)->topics.items[0].error;
    default:
        return ((struct incremental_alter_configs_response *)response)->resources.items[0].error;
    }
}

struct metadata_topic *look_up(struct rig *rig, const char *name, bool allow_auto_create)
{
    struct metadata_request_topic topic = {.name = leat_str(name)};
    struct metadata_request request = {.topics = {&topic, 1},
                                       .allow_auto_create = allow_auto_create};
    return ((struct metadata_response *)rig_ask(rig, API_METADATA, 13, &request))->topics.items;
}

struct described_config *setting_of(struct rig *rig, const char *name, const char *setting)
{
    leat_bytes key = leat_str(setting);
    struct config_query query = {RESOURCE_TOPIC, leat_str(name), {&key, 1}};
    struct describe_configs_response *response = rig_ask(
        rig, API_DESCRIBE_CONFIGS, 4, &(struct describe_configs_request){.resources = {&query, 1}});
    ck_assert_uint_eq(response->resources.items[0].configs.count, 1);
    return response->resources.items[0].configs.items;
}
