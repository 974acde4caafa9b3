/* A stop drains the run. Each task leaves off reading, and ends an epoch after every parcel; only
 * then is that parcel settled (local_inboxes.h). When all are, no row is on its way anywhere. */
#include "client/stream/run/local_worker.h"

#include "common/base/clock.h"
#include "common/base/error.h"

#include <poll.h>
#include <stdlib.h>

#define TIMED_POLL_MS 20
#define WAIT_MAX_MS 1000 /* Timers are by the wall clock, which may jump. */

struct local_task {
    struct local_worker *worker;
    uint32_t number;
    struct flow_settings settings;
    struct state *state;
    struct flow *flow;
    struct attendant *attendant;
    VECTOR(struct topic_tap *) taps;
    int64_t epoch_due_ms;
    leat_client *unflushed; /* What it has sent to in this epoch. */
    bool finished;
    bool draining;
};

void local_fail(struct local_plan *plan, const leat_error *cause)
{
    if (!atomic_exchange(&plan->failed, true))
        plan->failure = *cause;
    inboxes_wake_all(plan->inboxes);
}

leat_status local_worker_connect(struct local_worker *worker, const struct vertex *source,
                                 leat_client **client, leat_error *err)
{
    const char *brokers = worker->plan->job->brokers;
    const leat_options *options = worker->plan->job->client;
    const struct source_config *config = source == NULL ? NULL : source->config;
    if (config != NULL && (config->options.brokers != NULL || config->options.client != NULL)) {
        brokers = config->options.brokers;
        options = config->options.client;
    } else {
        source = NULL;
    }
    for (size_t i = 0; i < worker->links.count; i++) {
        *client = worker->links.items[i].client;
        if (worker->links.items[i].source == source)
            return LEAT_OK;
    }
    LEAT_TRY(leat_connect(brokers, options, client, err));
    *VECTOR_PUSH(&worker->links) = (struct local_link){source, *client};
    return leat_fd(*client) >= 0 ? LEAT_OK : error_set(err, LEAT_FULL, "no descriptor is left");
}

void local_worker_free(struct local_worker *worker)
{
    for (size_t i = 0; i < worker->links.count; i++)
        leat_close(worker->links.items[i].client);
    free(worker->links.items);
    free(worker->tasks.items);
}

static leat_status send_record(void *context, const char *topic, const leat_record *record,
                               leat_error *err)
{
    struct local_task *task = context;
    if (task->unflushed == NULL)
        LEAT_TRY(local_worker_connect(task->worker, NULL, &task->unflushed, err));
    return leat_send(task->unflushed, topic, record, err);
}

static leat_status send_parcel(void *context, uint32_t to, leat_bytes parcel, leat_error *err)
{
    (void)err;
    struct local_task *task = context;
    inboxes_send(task->worker->plan->inboxes, to, parcel);
    return LEAT_OK;
}

static void wake(void *context)
{
    struct local_worker *worker = context;
    inboxes_wake(worker->plan->inboxes, worker->number);
}

static leat_status open_task(struct local_worker *worker, uint32_t number, leat_error *err)
{
    struct local_plan *plan = worker->plan;
    leat_pipeline *pipeline = plan->pipeline;
    struct local_task *task = *VECTOR_PUSH(&worker->tasks) = NEW(struct local_task);
    task->worker = worker;
    task->number = number;
    task->settings = (struct flow_settings){.pipeline = pipeline,
                                            .parallelism = (uint32_t)plan->job->parallelism,
                                            .task = number,
                                            .host = {send_record, send_parcel, task},
                                            .lineage = plan->lineage,
                                            .guarantee = plan->job->guarantee};
    task->state = state_new((uint32_t)pipeline->options.key_groups, plan->seed);
    LEAT_TRY(flow_open(&task->settings, task->state, &task->flow, err));
    task->attendant = control_attach(pipeline, task->flow, wake, worker);
    (void)flow_tick(task->flow, clock_wall_ms(&system_clock));
    for (size_t i = 0; i < pipeline->vertices.count; i++) {
        const struct vertex *vertex = pipeline->vertices.items[i];
        struct op *op = flow_operator(task->flow, vertex);
        if (op == NULL || vertex->type != &topic_source_type)
            continue;
        leat_client *client;
        LEAT_TRY(local_worker_connect(worker, vertex, &client, err));
        *VECTOR_PUSH(&task->taps) = topic_tap_open(client, plan->surveys[vertex->number],
                                                   CONTAINER_OF(op, struct source, op));
    }
    return flow_status(task->flow, err);
}

static void close_task(struct local_task *task)
{
    for (size_t i = 0; i < task->taps.count; i++)
        topic_tap_close(task->taps.items[i]);
    if (task->attendant != NULL) {
        control_publish(task->attendant);
        control_detach(task->attendant, true);
    }
    if (task->flow != NULL)
        flow_close(task->flow);
    state_free(task->state);
    free(task->taps.items);
    free(task);
}

static leat_status end_epoch(struct local_task *task, leat_error *err)
{
    flow_end_epoch(task->flow);
    LEAT_TRY(flow_status(task->flow, err));
    if (task->unflushed != NULL)
        LEAT_TRY(leat_flush(task->unflushed, LEAT_FOREVER, err));
    task->unflushed = NULL;
    flow_commit(task->flow);
    control_publish(task->attendant);
    task->epoch_due_ms = clock_now_ms(&system_clock) + task->worker->plan->job->epoch_ms;
    return flow_status(task->flow, err);
}

/* Takes one parcel, and one batch from each source. Sets `*busy` if there may be more. */
static leat_status step(struct local_task *task, bool stopping, bool *busy, leat_error *err)
{
    struct local_plan *plan = task->worker->plan;
    int64_t now_ms = clock_now_ms(&system_clock);
    control_serve(task->attendant);
    if (!stopping && !task->finished)
        (void)flow_tick(task->flow, clock_wall_ms(&system_clock));

    struct parcel_copy *parcel = inboxes_take(plan->inboxes, task->number);
    uint64_t settled = parcel != NULL;
    if (parcel != NULL)
        flow_receive(task->flow, bytes_of(parcel->bytes, parcel->size));
    free(parcel);
    *busy |= settled > 0;

    if (!stopping && !task->finished) {
        bool reads = !inboxes_is_congested(plan->inboxes);
        *busy |= flow_poll(task->flow, reads) == POLL_AGAIN;
        for (size_t i = 0; reads && i < task->taps.count; i++)
            *busy |= topic_tap_poll(task->taps.items[i], now_ms) == POLL_AGAIN;
    }
    LEAT_TRY(flow_status(task->flow, err));

    bool finishes = !task->finished && flow_is_finished(task->flow);
    if (finishes || ((stopping || now_ms >= task->epoch_due_ms) && flow_has_changed(task->flow)))
        LEAT_TRY(end_epoch(task, err));
    task->finished |= finishes;
    if (finishes && atomic_fetch_sub(&plan->unfinished_tasks, 1) == 1)
        inboxes_wake_all(plan->inboxes);
    settled += stopping && !task->draining;
    task->draining = stopping;
    inboxes_settle(plan->inboxes, settled);
    return LEAT_OK;
}

typedef VECTOR(struct pollfd) poll_list;

static void watch(poll_list *fds, int fd)
{
    *VECTOR_PUSH(fds) = (struct pollfd){fd, POLLIN, 0};
}

/* Adds what the task waits for, and gives for how long it may. */
static int64_t watch_task(const struct local_task *task, bool reads, poll_list *fds)
{
    int64_t now_ms = clock_now_ms(&system_clock);
    int64_t wall_ms = clock_wall_ms(&system_clock);
    int64_t wait_ms = MAX(flow_wake_ms(task->flow), wall_ms) - wall_ms;
    if (flow_has_changed(task->flow))
        wait_ms = MIN(wait_ms, task->epoch_due_ms - now_ms);
    for (size_t i = 0; reads && i < task->taps.count; i++)
        wait_ms = MIN(wait_ms, topic_tap_wake_ms(task->taps.items[i]) - now_ms);

    int own[64];
    bool timed = false;
    size_t count = flow_poll_fds(task->flow, reads, own, COUNT_OF(own), &timed);
    for (size_t i = 0; i < count; i++)
        watch(fds, own[i]);
    return timed || count == COUNT_OF(own) ? MIN(wait_ms, TIMED_POLL_MS) : wait_ms;
}

static void rest(struct local_worker *worker, bool stopping, poll_list *fds)
{
    struct local_plan *plan = worker->plan;
    bool reads = !inboxes_is_congested(plan->inboxes);
    int64_t wait_ms = WAIT_MAX_MS;
    fds->count = 0;
    watch(fds, inboxes_fd(plan->inboxes, worker->number));
    for (size_t i = 0; i < worker->links.count; i++)
        watch(fds, leat_fd(worker->links.items[i].client));
    if (!stopping)
        watch(fds, control_stop_fd(plan->pipeline));
    for (size_t i = 0; !stopping && i < worker->tasks.count; i++) {
        if (worker->tasks.items[i]->finished)
            continue;
        int64_t task_ms = watch_task(worker->tasks.items[i], reads, fds);
        wait_ms = MIN(wait_ms, task_ms);
    }
    (void)poll(fds->items, fds->count, (int)MAX(wait_ms, 0));
    inboxes_rest(plan->inboxes, worker->number);
    for (size_t i = 0; i < worker->links.count; i++) {
        leat_status ignored = leat_step(worker->links.items[i].client, NULL);
        (void)ignored; /* Nobody stops these clients. */
    }
}

static leat_status take_turns(struct local_worker *worker, poll_list *fds, leat_error *err)
{
    struct local_plan *plan = worker->plan;
    while (!plan->failed && plan->unfinished_tasks > 0 && !inboxes_is_settled(plan->inboxes)) {
        bool stopping = control_is_stopped(plan->pipeline);
        bool busy = false;
        for (size_t i = 0; i < worker->tasks.count; i++)
            LEAT_TRY(step(worker->tasks.items[i], stopping, &busy, err));
        if (!busy)
            rest(worker, stopping, fds);
    }
    return LEAT_OK;
}

void local_worker_run(struct local_worker *worker)
{
    struct local_plan *plan = worker->plan;
    leat_error cause;
    leat_status status = LEAT_OK;
    poll_list fds = {0};
    for (uint32_t task = worker->number; task < plan->task_count && status == LEAT_OK;
         task += plan->thread_count)
        status = open_task(worker, task, &cause);
    if (status == LEAT_OK)
        status = take_turns(worker, &fds, &cause);
    for (size_t i = 0; i < worker->tasks.count && status == LEAT_OK && !plan->failed; i++) {
        struct local_task *task = worker->tasks.items[i];
        if (task->finished)
            continue;
        flow_wind_down(task->flow);
        status = end_epoch(task, &cause);
    }
    if (status != LEAT_OK)
        local_fail(plan, &cause);
    for (size_t i = 0; i < worker->tasks.count; i++)
        close_task(worker->tasks.items[i]);
    free(fds.items);
}
