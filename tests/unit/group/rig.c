#include "tests/unit/group/rig.h"

#include "broker/replica/ledger.h"
#include "common/base/error.h"

#include <stdio.h>
#include <stdlib.h>

struct partition {
    int32_t index;
};

struct unfinished_write {
    int32_t partition;
    struct ledger_record *records;
    size_t count;
    ledger_done *done;
    void *context;
};

struct fake_timer {
    struct timer timer;
    struct action action;
    void (*fire)(void *context);
    void *context;
};

/* The functions that the rig replaces are given nothing else to find it by. */
static struct world {
    struct rig rig;
    struct loop loop;
    struct workers workers;
    struct logger logger;
    struct table topics;
    size_t topic_references;
    VECTOR(struct unfinished_write) writes;
    size_t finished_writes;
    VECTOR(struct job *) jobs;
    VECTOR(struct task *) tasks;
    VECTOR(struct request *) requests;
} world;

static void post(struct loop *loop, struct task *task)
{
    (void)loop;
    *VECTOR_PUSH(&world.tasks) = task;
}

static void submit(struct workers *workers, struct job *job)
{
    (void)workers;
    *VECTOR_PUSH(&world.jobs) = job;
}

static void fire(struct action *action)
{
    struct fake_timer *timer = CONTAINER_OF(action, struct fake_timer, action);
    world.rig.timers_fired++;
    timer->fire(timer->context);
}

static struct timer *new_timer(struct loop *loop, void (*callback)(void *context), void *context)
{
    struct fake_timer *timer = NEW(struct fake_timer);
    *timer = (struct fake_timer){{loop}, {.run = fire}, callback, context};
    return &timer->timer;
}

static void start_timer(struct timer *timer, int64_t delay_ms)
{
    schedule_after(&world.rig.schedule, &CONTAINER_OF(timer, struct fake_timer, timer)->action,
                   delay_ms * 1000);
}

static void free_timer(struct timer *handle)
{
    struct fake_timer *timer = CONTAINER_OF(handle, struct fake_timer, timer);
    schedule_cancel(&world.rig.schedule, &timer->action);
    free(timer);
}

static void note_error(void *context, leat_log_level level, const char *line)
{
    (void)context, (void)level;
    snprintf(world.rig.last_error, sizeof world.rig.last_error, "%s", line);
}

void request_reply(struct request *request)
{
    ck_assert_msg(!request->answered, "a request was answered twice");
    request->answered = true;
}

struct topic *catalog_find(struct catalog *catalog, leat_bytes name)
{
    (void)catalog;
    struct topic *topic = table_get(&world.topics, name);
    world.topic_references += topic != NULL;
    return topic;
}

struct topic *catalog_find_id(struct catalog *catalog, struct uuid id)
{
    TABLE_EACH (struct topic, topic, &world.topics)
        if (uuid_equal(topic->id, id))
            return catalog_find(catalog, topic->name);
    return NULL;
}

void topic_release(struct topic *topic)
{
    world.topic_references -= topic != NULL;
}

struct uuid rig_create_topic(const char *name)
{
    struct arena *arena = &world.rig.arena;
    struct topic *topic = ARENA_NEW(arena, struct topic, 1);
    topic->name = leat_str(name);
    topic->id = uuid_from_random(rng_next(&world.rig.schedule.rng), 1);
    topic->partition_count = strcmp(name, OFFSETS_TOPIC) == 0 ? OFFSETS_PARTITIONS : 4;
    topic->partitions = ARENA_NEW(arena, struct partition *, (size_t)topic->partition_count);
    for (int32_t i = 0; i < topic->partition_count; i++) {
        topic->partitions[i] = ARENA_NEW(arena, struct partition, 1);
        topic->partitions[i]->index = i;
    }
    table_put(&world.topics, topic->name, topic);
    return topic->id;
}

void rig_delete_topic(const char *name)
{
    table_remove(&world.topics, leat_str(name));
}

struct partition_status partition_status(struct partition *partition)
{
    struct partition_status status = {0};
    for (size_t i = 0; i < world.rig.log.count; i++)
        status.high_watermark += world.rig.log.items[i].partition == partition->index;
    return status;
}

void ledger_append(struct ledger *ledger, struct partition *partition,
                   const struct topic_config *config, const struct ledger_record *records,
                   size_t count, ledger_done *done, void *context)
{
    (void)ledger, (void)config;
    struct arena *arena = &world.rig.arena;
    struct ledger_record *copies = ARENA_NEW(arena, struct ledger_record, count);
    for (size_t i = 0; i < count; i++)
        copies[i] = (struct ledger_record){arena_copy(arena, records[i].key),
                                           arena_copy(arena, records[i].value)};
    *VECTOR_PUSH(&world.writes) =
        (struct unfinished_write){partition->index, copies, count, done, context};
}

leat_status ledger_replay(struct partition *partition, ledger_visit *visit, void *context,
                          leat_error *err)
{
    struct ledger_entry entry = {0};
    for (size_t i = 0; i < world.rig.log.count; i++) {
        const struct stored_record *record = &world.rig.log.items[i];
        if (record->partition != partition->index)
            continue;
        if (world.rig.replay_failure != LEAT_OK && entry.offset > 0)
            return error_set(err, world.rig.replay_failure, "0.log: cannot read offset 1");
        entry.key = record->key;
        entry.value = record->value;
        LEAT_TRY(visit(context, &entry, err));
        entry.offset++;
    }
    return LEAT_OK;
}

size_t rig_unfinished_writes(void)
{
    return world.writes.count - world.finished_writes;
}

void rig_finish_write(int16_t error)
{
    ck_assert_uint_gt(rig_unfinished_writes(), 0);
    struct unfinished_write write = world.writes.items[world.finished_writes++];
    for (size_t i = 0; i < write.count && error == KAFKA_NONE; i++)
        *VECTOR_PUSH(&world.rig.log) =
            (struct stored_record){write.partition, write.records[i].key, write.records[i].value};
    write.done(write.context, error, 0);
}

static bool run_one(int64_t limit_us)
{
    if (world.tasks.count > 0) {
        struct task *task = world.tasks.items[--world.tasks.count];
        task->run(task);
    } else if (world.jobs.count > 0 && !world.rig.hold_loads) {
        struct job *job = world.jobs.items[--world.jobs.count];
        while (job->step(job))
            continue;
    } else if (rig_unfinished_writes() > 0 && !world.rig.hold_writes) {
        rig_finish_write(KAFKA_NONE);
    } else {
        return schedule_step(&world.rig.schedule, limit_us);
    }
    return true;
}

void rig_pass_ms(int64_t duration_ms)
{
    int64_t limit_us = world.rig.schedule.now_us + duration_ms * 1000;
    while (run_one(limit_us))
        continue;
    world.rig.schedule.now_us = limit_us;
}

static void serve(struct request *request)
{
    static void (*const handlers[API_KEY_LIMIT])(struct request * request) = {
        [API_FIND_COORDINATOR] = serve_find_coordinator,
        [API_JOIN_GROUP] = serve_join_group,
        [API_SYNC_GROUP] = serve_sync_group,
        [API_HEARTBEAT] = serve_heartbeat,
        [API_LEAVE_GROUP] = serve_leave_group,
        [API_OFFSET_COMMIT] = serve_offset_commit,
        [API_OFFSET_FETCH] = serve_offset_fetch,
        [API_OFFSET_DELETE] = serve_offset_delete,
        [API_DESCRIBE_GROUPS] = serve_describe_groups,
        [API_LIST_GROUPS] = serve_list_groups,
        [API_DELETE_GROUPS] = serve_delete_groups,
    };
    handlers[request->header.key](request);
}

struct request *rig_send(enum api_key key, int version, const void *body)
{
    static const struct address advertised = {"leat.example", 9092};
    const struct api *api = api_find((int)key);
    struct request *request = NEW(struct request);
    *VECTOR_PUSH(&world.requests) = request;
    request->broker = &world.rig.broker;
    request->header = (struct request_header){api->key, (int16_t)version, 1, leat_str("app")};
    request->client_host = "127.0.0.1";
    request->advertised = &advertised;
    request->body = arena_zalloc(&request->arena, 1, api->request->size);
    request->response = arena_zalloc(&request->arena, 1, api->response->size);
    wire_init(api->response, request->response);

    struct wire_format format = api_format(api, (int16_t)version);
    struct buffer frame = {0};
    wire_encode(api->request, format, body, &frame, NULL);
    struct reader in = reader_of(arena_copy(&request->arena, buffer_bytes(&frame)));
    buffer_free(&frame);
    leat_error err;
    ck_assert_ok(
        wire_decode(api->request, format, &in, &request->arena, SIZE_MAX, request->body, &err),
        &err);
    serve(request);
    rig_pass_ms(0);
    return request;
}

struct rig *rig_start(void)
{
    static const struct loop_ops ops = {
        .post = post, .timer_new = new_timer, .timer_start = start_timer, .timer_free = free_timer};
    struct rig *rig = &world.rig;
    schedule_init(&rig->schedule, test_seed());
    world.loop = (struct loop){.ops = &ops, .clock = &rig->schedule.clock};
    world.workers.submit = submit;
    world.logger = (struct logger){.write = note_error, .level = LEAT_LOG_WARNING};
    rig->settings = (struct settings){
        .node_id = 7,
        .group_min_session_ms = 1000,
        .group_max_session_ms = 30 * 60 * 1000,
        .group_max_size = INT32_MAX,
        .offset_metadata_max_bytes = 4096,
        .offsets_retention_ms = RETENTION_MS,
        .offsets_retention_check_ms = CHECK_MS,
    };
    rig->broker.options.read_workers = &world.workers;
    rig->broker.settings = &rig->settings;
    rig->broker.clock = &rig->schedule.clock;
    rig->broker.logger = &world.logger;
    rig->broker.control = &world.loop;
    rig_create_topic(OFFSETS_TOPIC);
    rig_create_topic("orders");
    rig_create_topic("clicks");
    rig->broker.coordinator = coordinator_new(&rig->broker);
    return rig;
}

void rig_crash_and_restart(void)
{
    coordinator_free(world.rig.broker.coordinator);
    world.finished_writes = world.writes.count;
    world.jobs.count = world.tasks.count = 0;
    world.rig.broker.coordinator = coordinator_new(&world.rig.broker);
    rig_pass_ms(0);
}

void rig_stop(void)
{
    coordinator_free(world.rig.broker.coordinator);
    ck_assert_uint_eq(world.topic_references, 0);
    for (size_t i = 0; i < world.requests.count; i++) {
        arena_free(&world.requests.items[i]->arena);
        free(world.requests.items[i]);
    }
    free(world.requests.items);
    free(world.tasks.items);
    free(world.jobs.items);
    free(world.writes.items);
    free(world.rig.log.items);
    table_free(&world.topics);
    arena_free(&world.rig.arena);
    schedule_free(&world.rig.schedule);
    memset(&world, 0, sizeof world);
}
