/* leat serve: gathers the settings, and runs a broker until it is told to stop. */
#include "client/format/timestamp.h"
#include "common/base/error.h"
#include "common/base/properties.h"
#include "common/net/event_loop.h"
#include "tools/cli/command.h"
#include "tools/cli/output.h"
#include "tools/cli/serve_http.h"
#include "tools/cli/serve_machine.h"
#include "tools/cli/signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

struct options {
    const char *data;
    const char *listen;
    const char *advertise;
    const char *http;
    const char *node_id;
    const char *peer_listen;
    const char *peers;
    const char *join;
    const char *config;
    struct words settings;
    int log_level;
};

struct service {
    struct settings settings;
    struct logger logger;
    struct machine machine;
    struct broker *broker;
    bool wants_http;
    struct address http_address;
    struct http_port *http;
    atomic_bool refused;
    leat_error refusal;
};

static const char *const log_levels[] = {"error", "warning", "info", "debug", NULL};

static void write_log(void *context, leat_log_level level, const char *line)
{
    (void)context;
    char time[TIMESTAMP_TEXT_BYTES];
    output_note("%s %s: %s", timestamp_format(clock_wall_ms(&system_clock), time),
                log_levels[level], line);
}

static leat_status set_from_file(void *context, const char *name, const char *value,
                                 leat_error *err)
{
    struct service *service = context;
    return settings_set(&service->settings, name, value, &service->logger, err);
}

static leat_status set_from_variables(struct service *service, const struct invocation *call,
                                      leat_error *err)
{
    for (char **variable = environ; *variable != NULL; variable++) {
        leat_bytes name = bytes_of(*variable, strcspn(*variable, "="));
        const char *equals = *variable + name.size;
        if (strncmp(*variable, "LEAT_", 5) != 0 || *equals == '\0' ||
            command_owns_variable(call, name))
            continue;
        leat_bytes copy = bytes_copy(name);
        leat_status status = settings_set_variable(&service->settings, (const char *)copy.data,
                                                   equals + 1, &service->logger, err);
        bytes_free(copy);
        LEAT_TRY(status);
    }
    return LEAT_OK;
}

static leat_status set_from_flags(struct service *service, struct invocation *call, leat_error *err)
{
    const struct options *options = call->options;
    for (size_t i = 0; i < options->settings.count; i++) {
        const char *pair = options->settings.items[i];
        const char *equals = strchr(pair, '=');
        if (equals == NULL)
            return command_misuse(call, err, "--set takes NAME=VALUE, not \"%s\"", pair);
        char *name = mem_format("%.*s", (int)(equals - pair), pair);
        leat_status status =
            settings_set(&service->settings, name, equals + 1, &service->logger, err);
        free(name);
        call->misused = status != LEAT_OK;
        LEAT_TRY(status);
    }
    const struct {
        const char *flag, *setting, *value;
    } flags[] = {{"--data", "log.dirs", options->data},
                 {"--listen", "listeners", options->listen},
                 {"--advertise", "advertised.listeners", options->advertise},
                 {"--node-id", "node.id", options->node_id},
                 {"--peer-listen", "peer.listen", options->peer_listen},
                 {"--peers", "peers", options->peers},
                 {"--join", "join", options->join}};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        call->misused = flags[i].value != NULL &&
                        settings_set(&service->settings, flags[i].setting, flags[i].value,
                                     &service->logger, err) != LEAT_OK;
        if (call->misused)
            return error_wrap(err, "%s", flags[i].flag);
    }
    return LEAT_OK;
}

/* A flag wins over a variable, and that over the file. */
static leat_status configure(struct service *service, struct invocation *call, leat_error *err)
{
    const struct options *options = call->options;
    if (options->config != NULL)
        LEAT_TRY(properties_read(options->config, set_from_file, service, err));
    LEAT_TRY(set_from_variables(service, call, err));
    LEAT_TRY(set_from_flags(service, call, err));
    LEAT_TRY(settings_finish(&service->settings, err));
    leat_status status = http_port_choose(options->http, &service->settings.listen,
                                          &service->wants_http, &service->http_address, err);
    call->misused = status != LEAT_OK;
    return status;
}

static void on_ready(void *context)
{
    struct service *service = context;
    struct buffer line = {0};
    struct address address = broker_address(service->broker);
    buffer_format(&line, "ready kafka=%s", address_format(&address).text);
    if (service->http != NULL) {
        http_port_serve(service->http, service->broker);
        address = http_port_address(service->http);
        buffer_format(&line, " http=%s", address_format(&address).text);
    }
    address = broker_peer_address(service->broker);
    if (address.host[0] != '\0')
        buffer_format(&line, " peer=%s", address_format(&address).text);
    leat_error err;
    if (output_format(&err, "%s\n", (const char *)line.data) != LEAT_OK)
        LOG_WARNING(&service->logger, "%s", err.message);
    buffer_free(&line);
}

static void stop_control_loop(void *context)
{
    struct service *service = context;
    event_loop_stop(service->machine.loops[0]);
}

static void on_failed(void *context, const leat_error *cause)
{
    struct service *service = context;
    if (cause->status == LEAT_REFUSED) { /* By the cluster. Nothing is wrong with the folder. */
        if (!atomic_exchange(&service->refused, true))
            service->refusal = *cause;
        stop_control_loop(service);
        return;
    }
    /* Nothing is flushed or freed: a sync that has failed is never tried again. */
    LOG_ERROR(&service->logger,
              "stopping, so that nothing more is acknowledged: %s. Check the disk, and start the "
              "broker again",
              cause->message);
    _exit(EXIT_FAILURE);
}

static leat_status run_until_stopped(struct service *service, leat_error *err)
{
    struct machine *machine = &service->machine;
    leat_status status = machine_start(machine, err);
    if (status == LEAT_OK) {
        signals_catch(stop_control_loop, service);
        event_loop_run(machine->loops[0]);
        signals_catch(NULL, NULL);
    }
    if (status == LEAT_OK && !service->refused) {
        broker_hand_over(service->broker, stop_control_loop);
        event_loop_run(machine->loops[0]);
    }
    machine_stop(machine);
    return status;
}

static leat_status run_broker(struct service *service, leat_error *err)
{
    struct machine *machine = &service->machine;
    struct broker_options options = {.settings = &service->settings,
                                     .fs = machine->fs,
                                     .loops = machine->loops,
                                     .loop_count = machine->loop_count,
                                     .disk_workers = machine->disk_workers,
                                     .read_workers = machine->read_workers,
                                     .logger = &service->logger,
                                     .context = service,
                                     .ready = on_ready,
                                     .failed = on_failed};
    leat_status status = LEAT_OK;
    if (service->wants_http)
        status = http_port_open(&service->http_address, &service->http, err);
    /* Tried even after that has failed: if another broker is running, this error says so better. */
    leat_status opened = broker_open(&options, &service->broker, err);
    if (opened != LEAT_OK) {
        http_port_close(service->http);
        return opened;
    }
    if (status == LEAT_OK)
        status = run_until_stopped(service, err);
    broker_halt(service->broker);
    if (status == LEAT_OK)
        status = broker_flush(service->broker, err);
    http_port_close(service->http);
    machine_drain(machine);
    broker_free(service->broker);
    return status == LEAT_OK && service->refused ? error_copy(err, &service->refusal) : status;
}

static leat_status serve(struct invocation *call, leat_error *err)
{
    const struct options *options = call->options;
    struct service *service = NEW(struct service);
    service->logger =
        (struct logger){.write = write_log, .level = (leat_log_level)options->log_level};
    settings_init(&service->settings);
    (void)signal(SIGXFSZ, SIG_IGN); /* A limit on file sizes is then an error like any other. */
    leat_status status = configure(service, call, err);
    if (status == LEAT_OK)
        status = machine_open(&service->machine, &service->settings, err);
    if (status == LEAT_OK)
        status = run_broker(service, err);
    machine_close(&service->machine);
    settings_free(&service->settings);
    free(service);
    return status;
}

static const struct flag flags[] = {
    {FLAG("data", 0, FLAG_TEXT, struct options, data), .value_name = "DIR", .variable = "LEAT_DATA",
     .help = "The data folder, which is made if it is missing (default ./leat-data)"},
    {FLAG("listen", 0, FLAG_TEXT, struct options, listen), .value_name = "HOST:PORT",
     .variable = "LEAT_LISTEN",
     .help = "Where Kafka clients connect; port 0 picks a free one (default 127.0.0.1:9092)"},
    {FLAG("advertise", 0, FLAG_TEXT, struct options, advertise), .value_name = "HOST:PORT",
     .variable = "LEAT_ADVERTISE",
     .help = "The address that clients are told to use, if it differs, as behind a mapped port"},
    {FLAG("http", 0, FLAG_TEXT, struct options, http), .value_name = "HOST:PORT|off",
     .variable = "LEAT_HTTP",
     .help = "Where /health, /ready and /metrics are served (default 127.0.0.1, on the Kafka port "
             "plus 2)"},
    {FLAG("node-id", 0, FLAG_TEXT, struct options, node_id), .value_name = "N",
     .variable = "LEAT_NODE_ID",
     .help = "This node's id, which the data folder remembers (default 1, or the entry of --peers "
             "that has its peer address)"},
    {FLAG("peers", 0, FLAG_TEXT, struct options, peers), .value_name = "ID@HOST:PORT,...",
     .variable = "LEAT_PEERS",
     .help = "The peer addresses of the nodes that found a cluster, this one's included"},
    {FLAG("join", 0, FLAG_TEXT, struct options, join), .value_name = "HOST:PORT",
     .variable = "LEAT_JOIN", .help = "The peer address of any node of a running cluster"},
    {FLAG("peer-listen", 0, FLAG_TEXT, struct options, peer_listen), .value_name = "HOST:PORT",
     .variable = "LEAT_PEER_LISTEN",
     .help = "Where other nodes connect (default: the Kafka port plus 1; none for a lone node)"},
    {FLAG("config", 0, FLAG_TEXT, struct options, config), .value_name = "FILE",
     .variable = "LEAT_SERVER_CONFIG",
     .help = "A properties file of settings, such as Kafka's server.properties"},
    {FLAG("set", 0, FLAG_LIST, struct options, settings), .value_name = "NAME=VALUE",
     .help = "One setting; may be repeated"},
    {FLAG("log-level", 0, FLAG_CHOICE, struct options, log_level), .choices = log_levels,
     .variable = "LEAT_LOG_LEVEL",
     .help = "The least important messages to write to standard error (default info)"},
    {0},
};

const struct command serve_command = {
    .name = "serve",
    .summary = "Run a broker",
    .description = "Runs a broker until SIGTERM or SIGINT, which hand its partitions to other "
                   "nodes, sync its data and exit 0. Once it "
                   "accepts requests it prints "
                   "\"ready kafka=HOST:PORT http=HOST:PORT\" on standard output.\n\n"
                   "Settings have Kafka's names. A variable such as LEAT_NUM_PARTITIONS sets one "
                   "too. A flag wins over a "
                   "variable, and that over the file.",
    .examples = "leat serve\n"
                "leat serve --data /var/lib/leat --listen 0.0.0.0:9092\n"
                "leat serve --listen 10.0.0.1:9092 --peers 1@10.0.0.1,2@10.0.0.2,3@10.0.0.3\n"
                "leat serve --listen 10.0.0.4:9092 --node-id 4 --join 10.0.0.1:9093\n"
                "leat serve --config server.properties --set num.partitions=4\n",
    .flags = flags,
    .defaults = &(const struct options){.log_level = LEAT_LOG_INFO},
    .options_size = sizeof(struct options),
    .run = serve,
};
