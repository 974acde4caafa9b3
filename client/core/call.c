/* A reply finds its call by tag, so a caller that stops waiting just takes the call off the list.
 */
#include "client/core/call.h"

#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#define FIND_COORDINATOR_VERSION 3

bool coordinator_ask(leat_client *client, const char *group, bool of_transaction,
                     const struct link **last_asked, struct request *request)
{
    struct link *link = scouts_pick_another(&client->metadata.scouts, last_asked);
    if (link == NULL)
        return false;
    struct find_coordinator_request body = {.key = leat_str(group),
                                            .key_type = (int8_t)of_transaction};
    struct request whole = *request;
    whole.key = API_FIND_COORDINATOR;
    whole.max_version = FIND_COORDINATOR_VERSION;
    whole.body = &body;
    link_send(link, &whole);
    return true;
}

leat_status coordinator_learn(leat_client *client, const struct reply *reply, int32_t *node,
                              leat_error *err)
{
    const struct find_coordinator_response *response = reply->response;
    if (reply->failure != NULL)
        return error_copy(err, reply->failure);
    int error = response->error;
    if (error == KAFKA_NONE &&
        !metadata_learn_node(&client->metadata, response->id, response->host, response->port))
        error = KAFKA_COORDINATOR_NOT_AVAILABLE;
    if (error != KAFKA_NONE)
        return kafka_error_set(err, error, "find the coordinator");
    *node = response->id;
    return LEAT_OK;
}

bool coordinator_has_moved(int error)
{
    return error == KAFKA_NOT_COORDINATOR || error == KAFKA_COORDINATOR_NOT_AVAILABLE;
}

bool coordinator_is_changing(const leat_error *error)
{
    return coordinator_has_moved(error->kafka_code) || error->status == LEAT_NETWORK ||
           error->status == LEAT_STOPPED || error->kafka_code == KAFKA_COORDINATOR_LOAD_IN_PROGRESS;
}

leat_status error_from_broker(leat_error *err, int code, leat_bytes message)
{
    leat_error said;
    leat_status status = kafka_error_set(&said, code, "refused");
    if (message.size == 0)
        message = leat_str(kafka_error_text(code));
    else if (message.data[message.size - 1] == '.')
        message.size--;
    if (err == NULL)
        return status;
    error_set(err, status, "%.*s (%s)", BYTES_ARG(message), kafka_error_name(code));
    err->kafka_code = said.kafka_code;
    err->retriable = said.retriable;
    return status;
}

static void run_done(leat_client *client, struct report *report)
{
    (void)client;
    struct call *call = CONTAINER_OF(report, struct call, report);
    call->done(call);
}

static void finish(leat_client *client, struct call *call)
{
    list_remove(&call->report.node);
    call->finished = client->changed = true;
    call->report.run = run_done;
    if (call->done != NULL)
        client_queue_report(client, &call->report);
}

static struct call *take_call(leat_client *client, uint64_t tag)
{
    LIST_EACH (node, &client->calls) {
        struct call *call = CONTAINER_OF(node, struct call, report.node);
        if (call->in_flight == tag) {
            call->in_flight = 0;
            return call;
        }
    }
    return NULL;
}

static void retry_or_finish(leat_client *client, struct call *call)
{
    int code = call->error.kafka_code;
    if (call->route == ROUTE_CONTROLLER && call->error.retriable)
        metadata_ask(&client->metadata);
    if (coordinator_has_moved(code) || call->error.status == LEAT_NETWORK)
        call->knows_coordinator = false;
    /* A producer waits for a topic to appear; an administrator wants to be told. */
    if (call->error.status == LEAT_OK || !call->error.retriable || call->once ||
        code == KAFKA_UNKNOWN_TOPIC_OR_PARTITION || code == KAFKA_UNKNOWN_TOPIC_ID)
        finish(client, call);
    else if (call->eager)
        client_back_off_briefly(client, &call->backoff);
    else
        client_back_off(client, &call->backoff);
}

static void on_coordinator(void *context, const struct reply *reply)
{
    leat_client *client = context;
    struct call *call = take_call(client, reply->tag);
    if (call == NULL)
        return;
    call->knows_coordinator =
        coordinator_learn(client, reply, &call->node, &call->error) == LEAT_OK;
    if (!call->knows_coordinator)
        retry_or_finish(client, call);
}

/* The link's own copy of the response goes when its callback returns. */
static leat_status keep_response(struct call *call, const struct reply *reply)
{
    const struct api *api = api_find((int)call->key);
    struct reader in = reader_of(arena_copy(call->arena, reply->body));
    void *response = arena_alloc(call->arena, api->response->size);
    LEAT_TRY(wire_decode(api->response, api_format(api, reply->version), &in, call->arena,
                         LINK_MAX_FRAME_BYTES, response, &call->error));
    call->response = response;
    call->version = reply->version;
    leat_bytes message = {0};
    int code = call->error_in == NULL ? KAFKA_NONE : call->error_in(response, &message);
    return code == KAFKA_NONE ? LEAT_OK : error_from_broker(&call->error, code, message);
}

static void on_reply(void *context, const struct reply *reply)
{
    leat_client *client = context;
    struct call *call = take_call(client, reply->tag);
    if (call == NULL)
        return;
    if (reply->failure != NULL)
        call->error = *reply->failure;
    else if (keep_response(call, reply) == LEAT_OK)
        call->error = (leat_error){0};
    retry_or_finish(client, call);
}

static struct link *choose_link(leat_client *client, struct call *call)
{
    if (call->route == ROUTE_ANY)
        return scouts_pick_another(&client->metadata.scouts, &call->last_asked);
    if (call->route == ROUTE_CONTROLLER)
        call->node = client->metadata.controller;
    struct link *link = links_get_ready(&client->call_links, call->node);
    const leat_error *failure = links_failure(&client->call_links, call->node);
    /* While it is being dialled again, an old failure says nothing. */
    if (link == NULL && failure != NULL) {
        const struct link *broken = links_get(&client->call_links, call->node);
        call->error = *failure;
        if (broken->state == LINK_DOWN)
            retry_or_finish(client, call);
    }
    return link;
}

static void attempt(leat_client *client, struct call *call)
{
    struct request request = {.key = call->key,
                              .max_version = call->max_version,
                              .body = call->request,
                              .done = on_reply,
                              .context = client,
                              .tag = client_new_id(client)};
    if (call->route == ROUTE_COORDINATOR && !call->knows_coordinator) {
        request.done = on_coordinator;
        call->in_flight = request.tag;
        if (!coordinator_ask(client, call->group, call->of_transaction, &call->last_asked,
                             &request))
            call->in_flight = 0;
        return;
    }
    struct link *link = choose_link(client, call);
    if (link != NULL) {
        call->in_flight = request.tag;
        link_send(link, &request);
    }
}

static void give_up(leat_client *client, struct call *call)
{
    const struct scouts *scouts = &client->metadata.scouts;
    bool was_never_sent = call->error.status == LEAT_OK && call->in_flight == 0;
    if (was_never_sent && !scouts_any_is_up(scouts))
        scouts_explain_silence(scouts, &call->error);
    else if (was_never_sent && call->route == ROUTE_CONTROLLER && call->node < 0)
        error_set(&call->error, LEAT_TIMEOUT,
                  "the cluster has no controller; `leat cluster status` says why");
    else if (call->error.status == LEAT_OK)
        error_set(&call->error, LEAT_TIMEOUT, "no answer to %s in time",
                  api_find((int)call->key)->name);
    call->error.retriable = true;
    finish(client, call);
}

void calls_step(leat_client *client)
{
    LIST_EACH (node, &client->calls) {
        struct call *call = CONTAINER_OF(node, struct call, report.node);
        if (client_due(client, call->deadline_ms))
            give_up(client, call);
        else if (call->in_flight == 0 && client_due(client, call->backoff.until_ms))
            attempt(client, call);
    }
    links_watch(&client->call_links);
}

void calls_fail_all(leat_client *client)
{
    LIST_EACH (node, &client->calls) {
        struct call *call = CONTAINER_OF(node, struct call, report.node);
        error_set(&call->error, LEAT_STOPPED, "the client was closed");
        finish(client, call);
    }
}

static void begin(leat_client *client, struct call *call)
{
    call->error = (leat_error){0};
    call->response = NULL;
    call->last_asked = NULL;
    call->in_flight = 0;
    call->knows_coordinator = call->finished = false;
    call->backoff = (struct backoff){0};
    list_push(&client->calls, &call->report.node);
    client_kick(client);
}

void call_start(leat_client *client, struct call *call)
{
    client_lock(client);
    begin(client, call);
    client_unlock(client);
}

void call_start_in_turn(leat_client *client, struct call *call, int32_t coordinator)
{
    begin(client, call);
    call->node = coordinator;
    call->knows_coordinator = coordinator >= 0;
}

void call_cancel(struct call *call)
{
    list_remove(&call->report.node);
}

leat_status call_run(leat_client *client, struct call *call, const struct wait *wait,
                     leat_error *err)
{
    /* The loop keeps the deadline, because it can say what went wrong. */
    struct wait patient = {.deadline_ms = INT64_MAX, .stops = wait->stops};
    leat_status status = LEAT_OK;
    call->deadline_ms = wait->deadline_ms;
    client_lock(client);
    begin(client, call);
    while (status == LEAT_OK && !call->finished)
        status = client_wait(client, &patient, err);
    call_cancel(call);
    client_unlock(client);
    if (status != LEAT_OK || call->error.status == LEAT_OK)
        return status;
    return error_copy(err, &call->error);
}
