#include "broker/server.h"

#include "broker/session.h"
#include "common/base/error.h"

#include <stdlib.h>

#define WARNING_INTERVAL_MS 10000

struct server {
    struct broker *broker;
    struct listener *listener;
    bool started;
    VECTOR(socket_handle) early; /* Accepted before the start. */
    size_t next_shard;
    int64_t next_warning_ms;
};

struct arrival {
    struct task task;
    struct shard *shard;
    socket_handle socket;
};

static void turn_away(struct loop *loop, socket_handle socket)
{
    static const struct stream_handler unused = {0};
    stream_close(loop_adopt(loop, socket, &unused, NULL));
}

static void arrive(struct task *task)
{
    struct arrival *arrival = CONTAINER_OF(task, struct arrival, task);
    session_start(arrival->shard, arrival->socket);
    free(arrival);
}

static void deal(struct server *server, socket_handle socket)
{
    struct broker *broker = server->broker;
    struct arrival *arrival = NEW(struct arrival);
    *arrival = (struct arrival){
        .task.run = arrive,
        .shard = &broker->shards[server->next_shard++ % broker->options.loop_count],
        .socket = socket};
    loop_post(arrival->shard->loop, &arrival->task);
}

static void on_accepted(void *context, socket_handle socket)
{
    struct server *server = context;
    struct broker *broker = server->broker;
    if (broker->halted || broker->connection_count >= (size_t)broker->settings->max_connections) {
        turn_away(broker->control, socket);
        int64_t now_ms = clock_now_ms(broker->clock);
        if (!broker->halted && now_ms >= server->next_warning_ms) {
            server->next_warning_ms = now_ms + WARNING_INTERVAL_MS;
            LOG_WARNING(broker->logger,
                        "refusing connections beyond %d: raise max.connections, and the limit on "
                        "open files (ulimit -n)",
                        broker->settings->max_connections);
        }
        return;
    }
    broker->connection_count++;
    if (server->started)
        deal(server, socket);
    else
        *VECTOR_PUSH(&server->early) = socket;
}

static bool is_wildcard(const char *host)
{
    return host[0] == '\0' || strcmp(host, "0.0.0.0") == 0 || strcmp(host, "::") == 0;
}

leat_status server_open(struct broker *broker, struct server **opened, leat_error *err)
{
    const struct settings *settings = broker->settings;
    struct server *server = *opened = NEW(struct server);
    server->broker = broker;
    leat_status status = loop_listen(broker->control, &settings->listen, on_accepted, server,
                                     &server->listener, err);
    if (status == LEAT_BUSY)
        return error_set(err, status,
                         "%s is already in use: stop what listens there, or choose another address "
                         "with --listen",
                         address_format(&settings->listen).text);
    LEAT_TRY(status);

    struct address *advertised = &broker->advertised;
    *advertised = settings->advertise;
    if (advertised->host[0] == '\0' && !is_wildcard(settings->listen.host))
        memcpy(advertised->host, settings->listen.host, sizeof advertised->host);
    if (advertised->port == 0)
        advertised->port = server->listener->address.port;
    return LEAT_OK;
}

void server_start(struct server *server)
{
    server->started = true;
    for (size_t i = 0; i < server->early.count; i++)
        deal(server, server->early.items[i]);
    server->early.count = 0;
}

struct address server_address(const struct server *server)
{
    return server->listener->address;
}

void server_free(struct server *server)
{
    if (server == NULL)
        return;
    for (size_t i = 0; i < server->early.count; i++)
        turn_away(server->broker->control, server->early.items[i]);
    free(server->early.items);
    listener_close(server->listener);
    free(server);
}
