#include "tests/unit/group/rig.h"

#include "broker/api/freshness.h"
#include "broker/cluster/member.h"
#include "broker/cluster/metadata.h"
#include "broker/replica/ledger.h"
#include "common/base/error.h"

#include <stdio.h>
#include <stdlib.h>

struct partition {
    int32_t index;
};

struct ledger {
    int32_t partition;
    bool started;
    void (*settled)(void *context);
    void *context;
};

struct unfinished_write {
    int32_t partition;
    struct ledger_record *records;
    size_t count;
    ledger_report *report; /* NULL once its ledger is stopped. */
    void *context;
    bool overdue;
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
    VECTOR(struct uuid) deleted_topics;
    struct ledger ledgers[OFFSETS_PARTITIONS];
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
    struct topic *topic = table_remove(&world.topics, leat_str(name));
    *VECTOR_PUSH(&world.deleted_topics) = topic->id;
}

void rig_hide_topic(const char *name)
{
    table_remove(&world.topics, leat_str(name));
}

const struct metadata *member_metadata(const struct member *member)
{
    (void)member;
    return NULL;
}

bool metadata_topic_was_deleted(const struct metadata *metadata, struct uuid id)
{
    (void)metadata;
    for (size_t i = 0; i < world.deleted_topics.count; i++)
        if (uuid_equal(world.deleted_topics.items[i], id))
            return true;
    return false;
}

/* The rig's node is never behind, unless the test says that it cannot tell. */
bool freshness_is_open(struct request *request)
{
    request->freshness = world.rig.cut_off ? FRESHNESS_DOUBTED : FRESHNESS_CONFIRMED;
    return false;
}

bool await_latest(struct request *request, enum patience patience,
                  void (*handler)(struct request *request))
{
    (void)patience, (void)handler;
    return !freshness_is_open(request);
}

void request_catch_up(struct request *request, enum patience patience,
                      void (*handler)(struct request *request))
{
    (void)request, (void)patience, (void)handler;
    ck_abort_msg("there is nothing to catch up with");
}

struct partition_view partition_view(struct partition *partition)
{
    struct partition_view view = {.role = world.rig.deposed ? ROLE_FOLLOWER : ROLE_LEADER,
                                  .leader_epoch = world.rig.leader_epoch,
                                  .replicated = world.rig.replicated};
    for (size_t i = 0; i < world.rig.log.count; i++)
        view.high_watermark += world.rig.log.items[i].partition == partition->index;
    return view;
}

struct log *partition_log(struct partition *partition)
{
    return (struct log *)partition;
}

struct ledger *ledger_new(struct broker *broker, struct partition *partition)
{
    (void)broker;
    world.ledgers[partition->index] = (struct ledger){.partition = partition->index};
    return &world.ledgers[partition->index];
}

void ledger_free(struct ledger *ledger)
{
    if (ledger != NULL)
        ledger_stop(ledger);
}

static bool is_settled(const struct ledger *ledger)
{
    for (size_t i = world.finished_writes; i < world.writes.count; i++)
        if (world.writes.items[i].partition == ledger->partition)
            return false;
    return true;
}

bool ledger_start(struct ledger *ledger, int32_t leader_epoch, void (*settled)(void *context),
                  void *context)
{
    ck_assert(!ledger->started);
    ck_assert_int_eq(leader_epoch, world.rig.leader_epoch);
    ledger->started = true;
    ledger->settled = is_settled(ledger) ? NULL : settled;
    ledger->context = context;
    return ledger->settled == NULL;
}

void ledger_stop(struct ledger *ledger)
{
    *ledger = (struct ledger){.partition = ledger->partition};
    for (size_t i = world.finished_writes; i < world.writes.count; i++)
        if (world.writes.items[i].partition == ledger->partition)
            world.writes.items[i].report = NULL;
}

void ledger_append(struct ledger *ledger, const struct topic_config *config,
                   const struct ledger_txn *txn, const struct ledger_record *records, size_t count,
                   ledger_report *report, void *context)
{
    (void)config;
    ck_assert(ledger->started && ledger->settled == NULL && txn == NULL);
    struct arena *arena = &world.rig.arena;
    struct ledger_record *copies = ARENA_NEW(arena, struct ledger_record, count);
    for (size_t i = 0; i < count; i++)
        copies[i] = (struct ledger_record){arena_copy(arena, records[i].key),
                                           arena_copy(arena, records[i].value)};
    *VECTOR_PUSH(&world.writes) =
        (struct unfinished_write){ledger->partition, copies, count, report, context, false};
}

leat_status ledger_replay(struct log *log, int64_t end, ledger_visit *visit, void *context,
                          leat_error *err)
{
    struct ledger_entry entry = {0};
    for (size_t i = 0; i < world.rig.log.count && entry.offset < end; i++) {
        const struct stored_record *record = &world.rig.log.items[i];
        if (record->partition != ((struct partition *)log)->index)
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
    bool commits = error == KAFKA_NONE || (write.overdue && write.report != NULL);
    for (size_t i = 0; i < write.count && commits; i++)
        *VECTOR_PUSH(&world.rig.log) =
            (struct stored_record){write.partition, write.records[i].key, write.records[i].value};
    if (write.report != NULL)
        write.report(write.context, commits ? LEDGER_COMMITTED : LEDGER_REFUSED, error);
    struct ledger *ledger = &world.ledgers[write.partition];
    void (*settled)(void *context) = ledger->settled;
    if (settled != NULL && is_settled(ledger)) {
        ledger->settled = NULL;
        settled(ledger->context);
    }
}

void rig_time_out_writes(void)
{
    for (size_t i = world.finished_writes, end = world.writes.count; i < end; i++) {
        struct unfinished_write write = world.writes.items[i];
        world.writes.items[i].overdue = true;
        if (write.report != NULL && !write.overdue)
            write.report(write.context, LEDGER_OVERDUE, KAFKA_REQUEST_TIMED_OUT);
    }
}

void rig_elect(bool this_node)
{
    world.rig.deposed = !this_node;
    world.rig.leader_epoch++;
    coordinator_review(world.rig.broker.coordinator);
    rig_pass_ms(0);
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
        [API_JOIN_GROUP] = serve_join_group,       [API_SYNC_GROUP] = serve_sync_group,
        [API_HEARTBEAT] = serve_heartbeat,         [API_LEAVE_GROUP] = serve_leave_group,
        [API_OFFSET_COMMIT] = serve_offset_commit, [API_OFFSET_FETCH] = serve_offset_fetch,
        [API_OFFSET_DELETE] = serve_offset_delete, [API_DESCRIBE_GROUPS] = serve_describe_groups,
        [API_LIST_GROUPS] = serve_list_groups,     [API_DELETE_GROUPS] = serve_delete_groups,
    };
    handlers[request->header.key](request);
}

struct request *rig_send(enum api_key key, int version, const void *body)
{
    const struct api *api = api_find((int)key);
    struct request *request = NEW(struct request);
    *VECTOR_PUSH(&world.requests) = request;
    request->broker = &world.rig.broker;
    request->header = (struct request_header){api->key, (int16_t)version, 1, leat_str("app")};
    request->client_host = "127.0.0.1";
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
    timekeeper_init(&rig->broker.timekeeper, &rig->schedule.clock);
    rig->broker.clock = &rig->broker.timekeeper.clock;
    rig->broker.logger = &world.logger;
    rig->broker.control = &world.loop;
    rig_create_topic(OFFSETS_TOPIC);
    rig_create_topic("orders");
    rig_create_topic("clicks");
    rig->broker.lease_until_us = INT64_MAX;
    rig->broker.coordinator = coordinator_new(&rig->broker);
    coordinator_review(rig->broker.coordinator);
    return rig;
}

void rig_crash_and_restart(void)
{
    coordinator_free(world.rig.broker.coordinator);
    world.finished_writes = world.writes.count;
    world.jobs.count = world.tasks.count = 0;
    world.rig.broker.coordinator = coordinator_new(&world.rig.broker);
    coordinator_review(world.rig.broker.coordinator);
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
    free(world.deleted_topics.items);
    free(world.writes.items);
    free(world.rig.log.items);
    table_free(&world.topics);
    arena_free(&world.rig.arena);
    schedule_free(&world.rig.schedule);
    memset(&world, 0, sizeof world);
}
