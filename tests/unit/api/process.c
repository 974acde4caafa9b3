#include "tests/unit/api/process.h"

#include "tests/sim/workers.h"
#include "tests/unit/harness.h"

#include <stdio.h>

enum {
    STEP_US = 10,
    DISK_STEP_US = 50,
};

static void write_log(void *context, leat_log_level level, const char *line)
{
    (void)level;
    struct process *process = context;
    buffer_format(&process->log, "%s\n", line);
}

void process_init(struct process *process, struct network *network, int32_t id)
{
    static const char *const names[] = {"n0", "n1", "n2", "n3"};
    *process = (struct process){
        .host = {.network = network, .name = names[id], .bit = 1U << id, .state = HOST_KILLED},
        .disk = disk_new(test_seed() + (uint64_t)id),
        .logger = {write_log, process, LEAT_LOG_WARNING},
    };
    *VECTOR_PUSH(&network->hosts) = &process->host;
    settings_init(&process->settings);
    char text[32];
    snprintf(text, sizeof text, "%d", id);
    process_set(process, "node.id", text);
    snprintf(text, sizeof text, "%s:%d", names[id], NODE_PORT);
    process_set(process, "listeners", text);
}

void process_free(struct process *process)
{
    disk_free(process->disk);
    settings_free(&process->settings);
    buffer_free(&process->log);
}

void process_set(struct process *process, const char *name, const char *value)
{
    leat_error err;
    ck_assert_ok(settings_set(&process->settings, name, value, NULL, &err), &err);
}

static void on_ready(void *context)
{
    (void)context;
}

static void on_failed(void *context, const leat_error *cause)
{
    const struct process *process = context;
    ck_assert_msg(process->host.state != HOST_UP, "%s: %s", process->host.name, cause->message);
}

void process_start(struct process *process)
{
    struct schedule *schedule = process->host.network->schedule;
    process->host.state = HOST_UP;
    network_review(process->host.network);
    for (size_t i = 0; i < COUNT_OF(process->loops); i++)
        process->loops[i] = sim_loop_new(&process->host, STEP_US);
    process->options = (struct broker_options){
        .settings = &process->settings,
        .fs = &process->disk->fs,
        .loops = process->loops,
        .loop_count = COUNT_OF(process->loops),
        .disk_workers = sim_workers_new(schedule, BROKER_DISK_THREADS, DISK_STEP_US),
        .read_workers = sim_workers_new(schedule, 1, DISK_STEP_US),
        .logger = &process->logger,
        .context = process,
        .ready = on_ready,
        .failed = on_failed,
    };
    leat_error err;
    ck_assert_ok(settings_finish(&process->settings, &err), &err);
    ck_assert_ok(broker_open(&process->options, &process->broker, &err), &err);
}

void process_kill(struct process *process)
{
    if (process->broker == NULL)
        return;
    process->host.state = HOST_KILLED;
    process->disk->stopped = true;
    broker_halt(process->broker);
    while (sim_loop_run_tasks(process->loops[0]) || sim_loop_run_tasks(process->loops[1]))
        continue;
    broker_free(process->broker);
    process->broker = NULL;
    for (size_t i = 0; i < COUNT_OF(process->loops); i++)
        sim_loop_free(process->loops[i]);
    sim_workers_free(process->options.disk_workers);
    sim_workers_free(process->options.read_workers);
    host_close_sockets(&process->host);
    network_review(process->host.network);
    disk_restart_process(process->disk);
}

bool process_has_logged(const struct process *process, const char *part)
{
    return process->log.data != NULL && strstr((const char *)process->log.data, part) != NULL;
}
