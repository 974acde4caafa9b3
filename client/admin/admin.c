#include "client/admin/admin.h"

#include "client/core/topic_name.h"
#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#include <stdarg.h>
#include <stdio.h>

#define METADATA_VERSION 12
#define FIRST_PAUSE_MS 5
#define LONGEST_PAUSE_MS 500

struct errand errand_begin(leat_client *client)
{
    return (struct errand){.client = client,
                           .wait = wait_begin(client, client->options.call_timeout_ms),
                           .pause_ms = FIRST_PAUSE_MS};
}

leat_status errand_end(struct errand *errand, leat_status status, leat_error *err,
                       const char *format, ...)
{
    arena_free(&errand->arena);
    if (status == LEAT_OK)
        return LEAT_OK;
    char context[TOPIC_NAME_MAX_BYTES + 64];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    error_wrap(&errand->error, "%s", context);
    return error_copy(err, &errand->error);
}

leat_status errand_ask(struct errand *errand, struct call *call)
{
    call->arena = &errand->arena;
    return call_run(errand->client, call, &errand->wait, &errand->error);
}

int32_t errand_time_left_ms(const struct errand *errand)
{
    return (int32_t)MAX(errand->wait.deadline_ms - client_read_clock_ms(errand->client), 1);
}

bool errand_pause(struct errand *errand)
{
    if (errand_time_left_ms(errand) <= 2 * errand->pause_ms)
        return false;
    struct wait pause = wait_begin(errand->client, errand->pause_ms);
    pause.stops = errand->wait.stops;
    errand->pause_ms = MIN(errand->pause_ms * 2, LONGEST_PAUSE_MS);
    leat_status status;
    client_lock(errand->client);
    /* The last try may have gone by the word of a broker that lags. */
    scouts_move_on(&errand->client->metadata.scouts);
    while ((status = client_wait(errand->client, &pause, NULL)) == LEAT_OK)
        continue;
    client_unlock(errand->client);
    if (status == LEAT_STOPPED)
        client_stopped_error(&errand->error);
    return status == LEAT_TIMEOUT;
}

leat_status errand_left_out(struct errand *errand)
{
    error_set(&errand->error, LEAT_CORRUPT, "the broker's answer left a partition out");
    errand->error.retriable = true;
    return LEAT_CORRUPT;
}

static int error_in_metadata(const void *response, leat_bytes *message)
{
    if (((const struct metadata_response *)response)->brokers.count > 0)
        return KAFKA_NONE;
    *message = leat_str("the broker is still starting, or lacks a quorum");
    return KAFKA_LEADER_NOT_AVAILABLE;
}

leat_status errand_describe(struct errand *errand, const leat_bytes *names, size_t count,
                            const struct metadata_response **response)
{
    struct metadata_request request = {0};
    if (names != NULL)
        request.topics.items = ARENA_NEW(&errand->arena, struct metadata_request_topic, count);
    for (; names != NULL && request.topics.count < count; request.topics.count++)
        request.topics.items[request.topics.count].name = names[request.topics.count];
    struct call call = {.key = API_METADATA,
                        .max_version = METADATA_VERSION,
                        .request = &request,
                        .error_in = error_in_metadata};
    LEAT_TRY(errand_ask(errand, &call));
    *response = call.response;

    /* The next request may be for a broker that only this answer names. */
    client_lock(errand->client);
    for (size_t i = 0; i < (*response)->brokers.count; i++) {
        const struct node_endpoint *broker = &(*response)->brokers.items[i];
        metadata_learn_node(&errand->client->metadata, broker->id, broker->host, broker->port);
    }
    client_unlock(errand->client);
    return LEAT_OK;
}

leat_status errand_describe_topic(struct errand *errand, const char *name,
                                  const struct metadata_topic **topic)
{
    const struct metadata_response *response;
    leat_bytes wanted = leat_str(name);
    LEAT_TRY(errand_describe(errand, &wanted, 1, &response));
    *topic = response->topics.items;
    int code = response->topics.count == 1 ? (*topic)->error : KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
    if (code == KAFKA_NONE)
        return LEAT_OK;
    return error_from_broker(&errand->error, code, bytes_of(NULL, 0));
}

leat_status errand_route_to_node(struct errand *errand, int64_t id, struct call *call)
{
    const struct metadata_response *cluster;
    LEAT_TRY(errand_describe(errand, &(leat_bytes){0}, 0, &cluster));
    for (size_t i = 0; i < cluster->brokers.count; i++) {
        if (cluster->brokers.items[i].id == id) {
            call->route = ROUTE_NODE;
            call->node = (int32_t)id;
            return LEAT_OK;
        }
    }
    return error_set(&errand->error, LEAT_NOT_FOUND, "no running broker has that id");
}
