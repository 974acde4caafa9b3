/* Connects the gateway's pages to the broker, and adds the figures of the process itself. */
#include "tools/cli/serve_http.h"

#include "broker/exposition.h"
#include "broker/metrics.h"
#include "broker/probe.h"
#include "broker/readiness.h"
#include "common/base/error.h"
#include "tools/cli/signals.h"
#include "tools/gateway/gateway.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define PORT_STEP 2 /* The port in between is for peers. */
#define CURE "choose another address with --http, or use --http off"

struct http_port {
    struct gateway *gateway;
    struct broker *_Atomic broker; /* NULL until it is ready. */
    int64_t started_ms;
};

leat_status http_port_choose(const char *flag, const struct address *kafka, bool *wanted,
                             struct address *address, leat_error *err)
{
    *wanted = flag == NULL || strcmp(flag, "off") != 0;
    if (!*wanted)
        return LEAT_OK;
    /* Above the highest port this wraps, and only a port that is given will do. */
    uint16_t usual_port = kafka->port == 0 ? 0 : (uint16_t)(kafka->port + PORT_STEP);
    bool has_usual_port = usual_port >= kafka->port;
    if (flag == NULL && !has_usual_port)
        return error_set(err, LEAT_INVALID, "port %d, the default for HTTP, does not exist; " CURE,
                         kafka->port + PORT_STEP);
    /* "8080" would otherwise be taken for a host. */
    if (flag != NULL && flag[strspn(flag, "0123456789")] == '\0')
        return error_set(err, LEAT_INVALID, "--http needs a host as well, as in 127.0.0.1:%s",
                         flag);
    if (address_parse(leat_str(flag == NULL ? "127.0.0.1" : flag), has_usual_port ? usual_port : 0,
                      address, err) != LEAT_OK)
        return error_wrap(err, "--http");
    return LEAT_OK;
}

static leat_status find_broker(struct http_port *port, struct broker **broker, leat_error *err)
{
    *broker = atomic_load(&port->broker);
    if (*broker == NULL)
        return error_set(err, LEAT_AGAIN, "the broker is still opening its data folder");
    return LEAT_OK;
}

static leat_status check_ready(void *context, struct buffer *notes, leat_error *err)
{
    struct broker *broker;
    LEAT_TRY(find_broker(context, &broker, err));
    if (signals_received() != 0)
        return error_set(err, LEAT_STOPPED, "the broker is stopping");
    return broker_check_ready(broker, notes, err);
}

/* Starting and stopping are healthy: a supervisor that cut either short would only prolong it. */
static leat_status check_health(void *context, leat_error *err)
{
    struct broker *broker;
    leat_status status = find_broker(context, &broker, err);
    if (status == LEAT_OK)
        status = probe_loops(broker, err);
    return status == LEAT_AGAIN || status == LEAT_STOPPED ? LEAT_OK : status;
}

static void write_memory(struct buffer *out)
{
    FILE *file = fopen("/proc/self/statm", "re");
    if (file == NULL)
        return;
    char line[128];
    const char *resident = fgets(line, sizeof line, file) == NULL ? NULL : strchr(line, ' ');
    if (resident != NULL)
        expose_gauge(out, "process_resident_memory_bytes",
                     strtoull(resident, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE),
                     "Resident memory.");
    fclose(file);
}

static void write_descriptors(struct buffer *out)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        expose_gauge(out, "process_max_fds", limit.rlim_cur, "The limit on open descriptors.");
    DIR *folder = opendir("/proc/self/fd");
    if (folder == NULL)
        return;
    uint64_t count = 0;
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this stream. */
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;)
        count += entry->d_name[0] != '.';
    closedir(folder);
    expose_gauge(out, "process_open_fds", count, "Open descriptors.");
}

static void write_process(const struct http_port *port, struct buffer *out)
{
    family_add(
        family_start(out, "leat_build_info", "gauge", "Always 1; the label has the release."),
        LABELS({"version", leat_str(PACKAGE_VERSION)}), 1);
    family_add_seconds(
        family_start(out, "process_start_time_seconds", "gauge", "When it started, since 1970."),
        NULL, (uint64_t)port->started_ms * 1000);
    struct timespec used;
    if (clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used) == 0)
        family_add_seconds(
            family_start(out, "process_cpu_seconds_total", "counter", "User and system CPU time."),
            NULL, (uint64_t)used.tv_sec * 1000000 + (uint64_t)used.tv_nsec / 1000);
    write_memory(out);
    write_descriptors(out);
}

static leat_status write_metrics(void *context, struct buffer *out, leat_error *err)
{
    struct broker *broker;
    LEAT_TRY(find_broker(context, &broker, err));
    write_process(context, out);
    return broker_write_metrics(broker, out, err);
}

leat_status http_port_open(const struct address *address, struct http_port **opened,
                           leat_error *err)
{
    struct http_port *port = NEW(struct http_port);
    port->started_ms = clock_wall_ms(&system_clock);
    struct gateway_options options = {
        .address = *address,
        .context = port,
        .health = check_health,
        .ready = check_ready,
        .metrics = write_metrics,
    };
    leat_error cause;
    if (gateway_start(&options, &port->gateway, &cause) != LEAT_OK) {
        free(port);
        return error_set(err, cause.status, "%s; " CURE, cause.message);
    }
    *opened = port;
    return LEAT_OK;
}

struct address http_port_address(const struct http_port *port)
{
    return gateway_address(port->gateway);
}

void http_port_serve(struct http_port *port, struct broker *broker)
{
    atomic_store(&port->broker, broker);
}

void http_port_close(struct http_port *port)
{
    if (port == NULL)
        return;
    gateway_stop(port->gateway);
    free(port);
}
