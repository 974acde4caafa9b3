/* Does for the broker what `leat serve` does, and what the kernel does when it dies. */
#include "tests/sim/node.h"

#include "broker/node.h"
#include "tests/sim/workers.h"

#include <stdio.h>

#define READ_THREADS 2

static void write_log(void *context, leat_log_level level, const char *line)
{
    struct sim_node *node = context;
    /* What a dead process has to say about its dead disk is of no interest. */
    if (node->host.state != HOST_UP)
        return;
    if (level <= LEAT_LOG_WARNING)
        buffer_format(&node->log, "%s\n", line);
    if (node->verbose)
        fprintf(stderr, "%12.6f %s: %s\n", (double)node->host.network->schedule->now_us / 1e6,
                node->host.name, line);
}

void node_init(struct sim_node *node, struct network *network, const char *name, struct disk *disk)
{
    *node = (struct sim_node){
        .host = {.network = network, .name = name},
        .disk = disk,
        .logger = {write_log, node, LEAT_LOG_DEBUG},
        .loop_count = 1,
        .usual_step_us = 10,
        .usual_disk_us = 500,
    };
    settings_init(&node->settings);
    node_set(node, "listeners", "%s:%d", name, NODE_PORT);
}

void node_free(struct sim_node *node)
{
    ASSERT(node->disk_workers == NULL);
    settings_free(&node->settings);
    buffer_free(&node->log);
}

void node_set(struct sim_node *node, const char *name, const char *format, ...)
{
    struct buffer value = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vformat(&value, format, arguments);
    va_end(arguments);
    leat_error err;
    if (settings_set(&node->settings, name, (char *)value.data, &node->logger, &err) != LEAT_OK)
        assert_failed(__FILE__, __LINE__, err.message);
    buffer_free(&value);
}

static void on_ready(void *context)
{
    ((struct sim_node *)context)->ready = true;
}

static void on_failed(void *context, const leat_error *cause)
{
    struct sim_node *node = context;
    if (node->failure.status == LEAT_OK && node->host.state == HOST_UP)
        node->failure = *cause;
}

leat_status node_start(struct sim_node *node, leat_error *err)
{
    struct schedule *schedule = node->host.network->schedule;
    node->host.state = HOST_UP;
    node->failure.status = LEAT_OK;
    for (size_t i = 0; i < node->loop_count; i++)
        node->loops[i] = sim_loop_new(&node->host, node->usual_step_us);
    node->disk_workers = sim_workers_new(schedule, BROKER_DISK_THREADS, node->usual_disk_us);
    node->read_workers = sim_workers_new(schedule, READ_THREADS, node->usual_disk_us);
    LEAT_TRY(settings_finish(&node->settings, err));
    struct broker_options options = {
        .settings = &node->settings,
        .fs = &node->disk->fs,
        .loops = node->loops,
        .loop_count = node->loop_count,
        .disk_workers = node->disk_workers,
        .read_workers = node->read_workers,
        .logger = &node->logger,
        .context = node,
        .ready = on_ready,
        .failed = on_failed,
    };
    struct broker *broker = NULL;
    LEAT_TRY(broker_open(&options, &broker, err));
    node->broker = broker;
    return LEAT_OK;
}

void node_strike(struct sim_node *node, enum ending how)
{
    if (how == END_CLEANLY || node->host.state == HOST_POWERLESS)
        return;
    node->host.state = how == END_BY_KILL ? HOST_KILLED : HOST_POWERLESS;
    node->disk->stopped = true;
}

static void run_queued_tasks(struct sim_node *node)
{
    for (bool any = true; any;) {
        any = false;
        for (size_t i = 0; i < NODE_MAX_LOOPS && node->loops[i] != NULL; i++)
            any |= sim_loop_run_tasks(node->loops[i]);
    }
}

leat_status node_end(struct sim_node *node, leat_error *err)
{
    leat_status status = LEAT_OK;
    if (node->broker != NULL) {
        broker_halt(node->broker);
        if (node->host.state == HOST_UP)
            status = broker_flush(node->broker, err);
        run_queued_tasks(node);
        broker_free(node->broker);
    }
    for (size_t i = 0; i < NODE_MAX_LOOPS && node->loops[i] != NULL; i++) {
        sim_loop_free(node->loops[i]);
        node->loops[i] = NULL;
    }
    sim_workers_free(node->disk_workers);
    sim_workers_free(node->read_workers);
    node->broker = NULL;
    node->disk_workers = node->read_workers = NULL;
    node->ready = false;
    host_close_sockets(&node->host);
    if (node->host.state == HOST_POWERLESS)
        disk_cut_power(node->disk);
    else if (node->host.state == HOST_KILLED)
        disk_restart_process(node->disk);
    return status;
}

bool node_has_logged(const struct sim_node *node, const char *part)
{
    return node->log.data != NULL && strstr((char *)node->log.data, part) != NULL;
}

struct store_statistics node_statistics(const struct sim_node *node)
{
    return store_statistics(node->broker->store);
}
