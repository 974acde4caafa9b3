#include "client/stream/job/on_loop.h"

#include "client/core/options.h"
#include "client/stream/job/crew.h"
#include "client/stream/run/control.h"
#include "common/base/error.h"

#include <stdlib.h>

#define POLL_EVERY_MS 20 /* The loop cannot wait on an operator's descriptors. */

struct job_on_loop {
    struct site site;
    struct loop *loop;
    leat_pipeline *pipeline;
    struct crew *crew; /* NULL once it has been killed. */
    size_t worker_count;
    struct timer *timer;
    struct task turn;
    bool turn_queued;
    bool killed;
    size_t references; /* Its owner, its clients and a queued turn. */
    leat_error outcome;
};

struct closing {
    struct job_on_loop *process;
    void *memory;
};

const char *job_step_name(enum job_step step)
{
#define X(name) #name,
    static const char *const names[] = {JOB_STEPS(X)};
#undef X
    return names[step];
}

static void let_go(struct job_on_loop *process)
{
    if (--process->references == 0)
        free(process);
}

static void ring(void *context)
{
    struct job_on_loop *process = context;
    if (process->turn_queued || process->killed)
        return;
    process->turn_queued = true;
    process->references++;
    loop_post(process->loop, &process->turn);
}

static void step_all(struct job_on_loop *process)
{
    struct moment moment = moment_of(&process->site);
    leat_error error = {0};
    if (crew_step(process->crew, &moment, &error) != LEAT_AGAIN) {
        process->outcome = error;
        control_end(process->pipeline);
        return;
    }
    for (size_t i = 0; i < process->worker_count; i++) {
        int fds[WORKER_FDS_MAX];
        if (crew_work(process->crew, i, &moment, fds) > 0)
            moment_wake(&moment, POLL_EVERY_MS);
    }
    /* Never at once, or a source that always has more would keep a simulated clock still. */
    if (moment.wake_ms != NEVER)
        timer_start(process->timer, MAX(moment.wake_ms - moment.now_ms, 1));
}

static void take_turn(struct task *task)
{
    struct job_on_loop *process = CONTAINER_OF(task, struct job_on_loop, turn);
    process->turn_queued = false;
    if (!process->killed && !process->site.frozen && process->outcome.status == LEAT_AGAIN)
        step_all(process);
    let_go(process);
}

static leat_status connect_client(struct site *site, const char *brokers,
                                  const leat_options *options, struct bell bell,
                                  leat_client **client, leat_error *err)
{
    struct job_on_loop *process = CONTAINER_OF(site, struct job_on_loop, site);
    struct client_hooks hooks = {.changed = bell.ring, .context = bell.context};
    LEAT_TRY(client_open_on_loop(process->loop, brokers, options, &hooks, client, err));
    process->references++;
    return LEAT_OK;
}

static void on_closed(void *context)
{
    struct closing *closing = context;
    let_go(closing->process);
    free(closing->memory);
    free(closing);
}

static void disconnect_client(struct site *site, leat_client *client, void *memory)
{
    struct closing *closing = NEW(struct closing);
    *closing = (struct closing){CONTAINER_OF(site, struct job_on_loop, site), memory};
    client_close_async(client, closing->process->killed ? 0 : client->options.close_timeout_ms,
                       on_closed, closing);
}

static leat_status start(struct job_on_loop *process, const leat_job *given, leat_error *err)
{
    leat_job job;
    LEAT_TRY(options_copy("leat_job", given, &job, sizeof job, err));
    job.size = sizeof job;
    job.threads = MAX(job.threads, 1);
    if (job.parallelism != 0)
        LEAT_TRY(layout_check(process->pipeline, job.parallelism, err));
    process->worker_count = (size_t)job.threads;
    struct bell *bells = mem_zalloc(process->worker_count + 1, sizeof *bells);
    for (size_t i = 0; i <= process->worker_count; i++)
        bells[i] = (struct bell){ring, process};
    leat_status status =
        crew_new(&process->site, process->pipeline, &job, bells, &process->crew, err);
    free(bells);
    return status;
}

leat_status job_on_loop_start(struct loop *loop, struct fs *fs, leat_pipeline *pipeline,
                              const leat_job *job, const struct job_watch *watch,
                              struct job_on_loop **result, leat_error *err)
{
    LEAT_TRY(control_begin(pipeline, err));
    struct job_on_loop *process = NEW(struct job_on_loop);
    *process =
        (struct job_on_loop){.site = {.clock = loop->clock,
                                      .fs = fs,
                                      .watch = watch == NULL ? (struct job_watch){0} : *watch,
                                      .connect = connect_client,
                                      .disconnect = disconnect_client},
                             .loop = loop,
                             .pipeline = pipeline,
                             .timer = timer_new(loop, ring, process),
                             .turn = {.run = take_turn},
                             .references = 1,
                             .outcome = {.status = LEAT_AGAIN}};
    leat_status status = start(process, job, err);
    if (status != LEAT_OK) {
        job_on_loop_kill(process);
        return status;
    }
    ring(process);
    *result = process;
    return LEAT_OK;
}

leat_status job_on_loop_outcome(const struct job_on_loop *process, leat_error *err)
{
    leat_status status = process->outcome.status;
    return status == LEAT_OK || status == LEAT_AGAIN ? status : error_copy(err, &process->outcome);
}

void job_on_loop_stop(struct job_on_loop *process)
{
    if (process->outcome.status == LEAT_AGAIN)
        leat_pipeline_stop(process->pipeline);
    ring(process);
}

void job_on_loop_thaw(struct job_on_loop *process)
{
    process->site.frozen = false;
    ring(process);
}

void job_on_loop_kill(struct job_on_loop *process)
{
    process->killed = true;
    crew_free(process->crew);
    timer_free(process->timer);
    if (process->outcome.status == LEAT_AGAIN)
        control_end(process->pipeline);
    let_go(process);
}
