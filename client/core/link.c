#include "client/core/link.h"

#include "client/core/client.h"
#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#include <inttypes.h>
#include <stdlib.h>

/* Below this, copying records into the output costs less than a part of their own in the write. */
#define SPLICE_MIN_BYTES 2048
#define GREETING_VERSION 3
/* A failover is heard of within about a twentieth of the time that it took. */
#define INQUIRIES_PER_SILENCE 20
#define SHORTEST_INQUIRY_PAUSE_MS 40
#define LONGEST_INQUIRY_PAUSE_MS 1000

struct pending {
    struct list node;
    struct request request;
    int16_t version;
    int32_t correlation_id;
    int64_t sent_at_ms;
    uint64_t end_bytes; /* It has been written once this much has. */
};

void link_init(struct link *link, leat_client *client, int32_t node)
{
    *link = (struct link){.client = client, .node = node};
    list_init(&link->pending);
}

static void disconnect(struct link *link)
{
    if (link->connection != NULL)
        connection_close(link->connection);
    link->connection = NULL;
    link->state = LINK_DOWN;
    link->queued_bytes = 0;
}

void link_destroy(struct link *link)
{
    disconnect(link);
    for (struct list *node; (node = list_pop(&link->pending)) != NULL;)
        free(CONTAINER_OF(node, struct pending, node));
    link->in_flight = 0;
    arena_free(&link->arena);
}

static struct pending *oldest(const struct link *link)
{
    if (list_is_empty(&link->pending))
        return NULL;
    return CONTAINER_OF(link->pending.next, struct pending, node);
}

static void finish_oldest(struct link *link, struct reply reply)
{
    struct pending *pending = CONTAINER_OF(list_pop(&link->pending), struct pending, node);
    link->in_flight--;
    reply.link = link;
    reply.tag = pending->request.tag;
    reply.version = pending->version;
    if (pending->request.done != NULL)
        pending->request.done(pending->request.context, &reply);
    free(pending);
}

static void fail_all(struct link *link, const leat_error *failure)
{
    disconnect(link);
    while (!list_is_empty(&link->pending))
        finish_oldest(link, (struct reply){.failure = failure});
    client_kick(link->client);
}

void link_forget(struct link *link, const void *context)
{
    LIST_EACH (node, &link->pending) {
        struct request *request = &CONTAINER_OF(node, struct pending, node)->request;
        if (request->context == context)
            request->done = NULL;
    }
}

void link_hang_up(struct link *link)
{
    leat_error withdrawn;
    error_set(&withdrawn, LEAT_STOPPED, "the request was withdrawn");
    withdrawn.retriable = true;
    fail_all(link, &withdrawn);
}

/* The network layer's messages may start with the address, which ours give already. */
static const char *after_address(const char *message, const char *address)
{
    const char *found = strstr(message, address);
    if (found == NULL || strncmp(found + strlen(address), ": ", 2) != 0)
        return message;
    return found + strlen(address) + 2;
}

static void describe_failure(struct link *link, const char *cause)
{
    struct address_text at = address_format(&link->address);
    cause = after_address(cause, at.text);
    if (link->state == LINK_UP)
        error_set(&link->failure, LEAT_NETWORK, "lost the connection to the broker at %s: %s",
                  at.text, cause);
    else if (link->node < 0)
        error_set(&link->failure, LEAT_NETWORK,
                  "cannot reach a broker at %s: %s; check the address, or start one there with "
                  "`leat serve`",
                  at.text, cause);
    else
        error_set(&link->failure, LEAT_NETWORK,
                  "cannot reach broker %" PRId32 " at %s: %s; check that it is running, and that "
                  "it advertises an address that this machine can reach",
                  link->node, at.text, cause);
    link->failure.retriable = true;
}

void link_break(struct link *link, const char *cause)
{
    leat_client *client = link->client;
    describe_failure(link, cause);
    if (link->state == LINK_UP)
        client->stats.connections_lost++;
    link->failures++;
    metadata_note_failure(&client->metadata, link);
    client_back_off(client, &link->backoff);
    fail_all(link, &link->failure);
}

static void splice(void *context, size_t position, leat_bytes records)
{
    connection_splice(context, position, records, NULL, NULL);
}

static void transmit(struct link *link, const struct request *request, int16_t version)
{
    leat_client *client = link->client;
    link->correlation_id = link->correlation_id == INT32_MAX ? 0 : link->correlation_id + 1;
    struct request_header header = {(int16_t)request->key, version, link->correlation_id,
                                    leat_str(client->options.client_id)};
    struct wire_splicer splicer = {SPLICE_MIN_BYTES, splice, link->connection};
    size_t size =
        wire_write_request(&header, request->body, connection_output(link->connection), &splicer);
    connection_flush(link->connection);
    link->queued_bytes += size;
    link->sent_at_ms = client->now_ms;
    client->stats.requests++;
    client->stats.bytes_out += size;

    struct pending *pending = NEW(struct pending);
    pending->request = *request;
    if (request->timeout_ms == 0)
        pending->request.timeout_ms = client->options.request_timeout_ms;
    pending->version = version;
    pending->correlation_id = header.correlation_id;
    pending->sent_at_ms = client->now_ms;
    pending->end_bytes = link->queued_bytes;
    list_push(&link->pending, &pending->node);
    link->in_flight++;
}

int16_t link_version(const struct link *link, enum api_key key, int16_t max_version)
{
    const struct api *ours = api_find((int)key);
    const struct api_version_range *theirs = &link->versions[key];
    int newest = MIN(max_version, MIN(ours->max_version, theirs->max_version));
    return (int16_t)(newest >= MAX(ours->min_version, theirs->min_version) ? newest : -1);
}

void link_send(struct link *link, const struct request *request)
{
    ASSERT(link->state == LINK_UP);
    int16_t version = link_version(link, request->key, request->max_version);
    if (version >= 0) {
        transmit(link, request, version);
        return;
    }
    leat_error failure;
    error_set(&failure, LEAT_UNSUPPORTED,
              "the broker at %s serves no version of %s that this client knows; upgrade the older",
              address_format(&link->address).text, api_find((int)request->key)->name);
    request->done(request->context,
                  &(struct reply){.link = link, .tag = request->tag, .failure = &failure});
    client_kick(link->client);
}

static void greeted(void *context, const struct reply *reply);

static void greet(struct link *link, int16_t version)
{
    struct api_versions_request body = {leat_str("libleat"), leat_str(PACKAGE_VERSION)};
    struct request request = {.key = API_API_VERSIONS,
                              .body = &body,
                              .timeout_ms = link->client->options.connect_timeout_ms,
                              .done = greeted,
                              .context = link};
    transmit(link, &request, version);
}

static void greeted(void *context, const struct reply *reply)
{
    struct link *link = context;
    const struct api_versions_response *response = reply->response;
    if (reply->failure != NULL)
        return;
    if (response->error == KAFKA_UNSUPPORTED_VERSION && reply->version > 0) {
        greet(link, 0);
        return;
    }
    if (response->error != KAFKA_NONE) {
        link_break(link, kafka_error_text(response->error));
        return;
    }
    for (size_t key = 0; key < API_KEY_LIMIT; key++)
        link->versions[key].max_version = -1;
    for (size_t i = 0; i < response->apis.count; i++) {
        const struct api_version_range *range = &response->apis.items[i];
        if (range->key >= 0 && range->key < API_KEY_LIMIT)
            link->versions[range->key] = *range;
    }
    for (size_t i = 0; i < response->finalized_features.count; i++) {
        const struct finalized_feature *feature = &response->finalized_features.items[i];
        if (bytes_equal(feature->name, leat_str("transaction.version")))
            link->client->transaction_level = feature->max_level;
    }
    link->state = LINK_UP;
    link->failure.status = LEAT_OK;
    link->client->stats.connections_opened++;
    metadata_note_success(&link->client->metadata, link);
}

static bool is_written(const struct link *link, const struct pending *pending)
{
    return link->queued_bytes - connection_unsent_bytes(link->connection) >= pending->end_bytes;
}

static leat_status decode_reply(struct link *link, leat_bytes frame, struct reply *reply,
                                leat_error *err)
{
    const struct pending *pending = oldest(link);
    if (pending == NULL || pending->request.unanswered || !is_written(link, pending))
        return error_set(err, LEAT_CORRUPT, "it sent a reply that nothing asked for");
    const struct api *api = api_find((int)pending->request.key);
    int16_t version = pending->version;
    struct reader in = reader_of(frame);
    int32_t correlation_id;
    LEAT_TRY(wire_read_response_header(&in, api, version, &correlation_id, err));
    if (correlation_id != pending->correlation_id)
        return error_set(err, LEAT_CORRUPT, "its reply is not one to our Kafka request");
    /* A broker that does not know our greeting says so in the oldest layout. */
    if (api->key == API_API_VERSIONS && in.left >= 2 &&
        load_i16(in.next) == KAFKA_UNSUPPORTED_VERSION)
        version = 0;
    void *response = arena_alloc(&link->arena, api->response->size);
    reply->body = bytes_of(in.next, in.left);
    reply->response = response;
    return wire_decode(api->response, api_format(api, version), &in, &link->arena,
                       LINK_MAX_FRAME_BYTES, response, err);
}

static bool on_frame(void *context, uint8_t *data, size_t size)
{
    struct link *link = context;
    leat_client *client = link->client;
    struct reply reply = {0};
    leat_error error;
    leat_status status = decode_reply(link, bytes_of(data, size), &reply, &error);
    client_enter(client);
    client->stats.bytes_in += size + sizeof(int32_t);
    link->frame = data;
    link->heard_at_ms = client->now_ms;
    metadata_note_answer(&client->metadata, link);
    if (link->state == LINK_UP)
        link->backoff = (struct backoff){0};
    if (status == LEAT_OK)
        finish_oldest(link, reply);
    else
        link_break(link, error.message);
    arena_reset(&link->arena);
    client_exit(client);
    return true;
}

void *link_keep_reply(struct link *link, ptrdiff_t *shift)
{
    uint8_t *frame = link->frame;
    void *memory = connection_keep_frame(link->connection, &frame);
    *shift = (ptrdiff_t)((uintptr_t)frame - (uintptr_t)link->frame);
    return memory;
}

static void on_drained(void *context)
{
    struct link *link = context;
    if (oldest(link) == NULL || !oldest(link)->request.unanswered)
        return;
    client_enter(link->client);
    link->backoff = (struct backoff){0};
    while (oldest(link) != NULL && oldest(link)->request.unanswered)
        finish_oldest(link, (struct reply){0});
    client_exit(link->client);
}

static void on_closed(void *context, const leat_error *reason)
{
    struct link *link = context;
    client_enter(link->client);
    if (link->state == LINK_UP && link->in_flight == 0) {
        /* Brokers drop idle connections. If there is more to it, the next dial will say so. */
        disconnect(link);
        metadata_raise_alarm(&link->client->metadata);
        client_back_off(link->client, &link->backoff);
    } else if (reason->status == LEAT_END && link->state == LINK_GREETING) {
        link_break(link, "it hung up at our greeting, as a port that wants TLS would");
    } else {
        link_break(link, reason->status == LEAT_END ? "it hung up" : reason->message);
    }
    client_exit(link->client);
}

bool link_ready(struct link *link)
{
    static const struct connection_handler handler = {
        .frame = on_frame, .drained = on_drained, .closed = on_closed};
    if (link->state == LINK_DOWN && client_due(link->client, link->backoff.until_ms)) {
        link->connection = connection_open(link->client->loop, &link->address, LINK_MAX_FRAME_BYTES,
                                           &handler, link);
        link->state = LINK_GREETING;
        greet(link, GREETING_VERSION);
    }
    return link->state == LINK_UP;
}

int64_t link_quiet_since_ms(const struct link *link)
{
    const struct pending *pending = oldest(link);
    return MAX(pending->sent_at_ms, link->heard_at_ms) + pending->request.parks_ms;
}

bool link_is_silent(const struct link *link)
{
    return link->in_flight > 0 &&
           client_due(link->client, link_quiet_since_ms(link) + LINK_SILENCE_MS);
}

int64_t link_inquiry_pause_ms(const struct link *link)
{
    int64_t share_ms = (link->client->now_ms - link_quiet_since_ms(link)) / INQUIRIES_PER_SILENCE;
    return MIN(MAX(share_ms, SHORTEST_INQUIRY_PAUSE_MS), LONGEST_INQUIRY_PAUSE_MS);
}

void link_watch(struct link *link)
{
    LIST_EACH (node, &link->pending) {
        const struct pending *pending = CONTAINER_OF(node, struct pending, node);
        if (!client_due(link->client, pending->sent_at_ms + pending->request.timeout_ms))
            continue;
        leat_error cause;
        error_set(&cause, LEAT_TIMEOUT, "no answer in %" PRId64 " ms", pending->request.timeout_ms);
        link_break(link, cause.message);
        return;
    }
    if (!link->is_scout && link_is_silent(link) &&
        metadata_note_silence(&link->client->metadata, link))
        link_break(link, "it fell silent, and the other brokers have given it up");
}
