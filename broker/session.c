#include "broker/session.h"

#include "broker/api/dispatch.h"
#include "broker/api/fetch_cache.h"

#include <stdlib.h>

#define MAX_REQUESTS 1024
#define LINGER_MS 1000
#define MAX_UNSENT_BYTES ((size_t)1 << 20)
/* Fewer bytes than this are cheaper to copy than to send from where they lie. */
#define MIN_SPLICE_BYTES 4096

static struct request *first_request(const struct session *session)
{
    return list_is_empty(&session->requests)
               ? NULL
               : CONTAINER_OF(session->requests.next, struct request, in_session);
}

static struct request *last_request(const struct session *session)
{
    return list_is_empty(&session->requests)
               ? NULL
               : CONTAINER_OF(session->requests.previous, struct request, in_session);
}

static void hurry(struct request *request)
{
    if (request != NULL && !request->away && !request->answered && request->hurry != NULL)
        request->hurry(request);
}

static void hang_up(struct session *session)
{
    if (session->connection == NULL)
        return;
    connection_close(session->connection);
    session->connection = NULL;
    counter_add(&session->shard->traffic.connections_closed, 1);
    session->shard->broker->connection_count--;
    if (!session->shard->broker->halted)
        hurry(last_request(session));
}

static void free_session(struct session *session)
{
    list_remove(&session->link);
    fetch_cache_leave(session);
    timer_free(session->timer);
    free(session);
}

static void splice_records(void *context, size_t position, leat_bytes records)
{
    struct request *request = context;
    request->holds++;
    connection_splice(request->session->connection, position, records, request_drop, request);
}

static void record_latency(struct traffic *traffic, int key, int64_t latency_us)
{
    struct histogram *histogram =
        atomic_load_explicit(&traffic->latency_us[key], memory_order_relaxed);
    if (histogram == NULL)
        traffic->latency_us[key] = histogram = NEW(struct histogram);
    histogram_record(histogram, (uint64_t)latency_us);
}

static void send_reply(struct session *session, struct request *request)
{
    struct traffic *traffic = &session->shard->traffic;
    session->active_us = clock_now_us(session->shard->loop->clock);
    record_latency(traffic, request->header.key, session->active_us - request->arrived_us);
    if (request->reply == REPLY_HANG_UP)
        hang_up(session);
    if (request->reply != REPLY_SEND || session->connection == NULL)
        return;
    struct wire_splicer splicer = {MIN_SPLICE_BYTES, splice_records, request};
    counter_add(&traffic->bytes_sent,
                wire_write_response(&request->header, request->response,
                                    connection_output(session->connection), &splicer));
    connection_flush(session->connection);
}

static bool may_start(const struct session *session, bool is_produce)
{
    const struct request *last = last_request(session);
    if (last != NULL && !(is_produce && last->overlaps && session->request_count < MAX_REQUESTS))
        return false;
    return session->peer_left || connection_unsent_bytes(session->connection) < MAX_UNSENT_BYTES;
}

void session_advance(struct session *session)
{
    if (session->depth > 0)
        return;
    session->depth++;
    for (struct request *request;
         (request = first_request(session)) != NULL && request->answered;) {
        list_pop(&session->requests);
        session->request_count--;
        send_reply(session, request);
        request_drop(request);
    }
    session->depth--;
    if (session->connection == NULL) {
        if (session->request_count == 0)
            free_session(session);
    } else if (session->held && may_start(session, true)) {
        session->held = false;
        connection_resume(session->connection);
    }
}

static bool on_frame(void *context, uint8_t *data, size_t size)
{
    struct session *session = context;
    struct shard *shard = session->shard;
    bool is_produce = size >= 2 && load_i16(data) == API_PRODUCE;
    session->held = !may_start(session, is_produce) || shard->broker->halted;
    if (session->held)
        return false;
    /* Nothing holds back the replies to a peer that has left, and only these are small. */
    if (session->peer_left && !is_produce)
        return true;
    counter_add(&shard->traffic.bytes_received, size + 4);
    struct request *request = request_new(session);
    request->frame =
        is_produce ? bytes_of(data, size) : arena_copy(&request->arena, bytes_of(data, size));

    session->depth++;
    leat_error err;
    if (dispatch(request, &err) != LEAT_OK) {
        counter_add(&shard->traffic.bad_requests, 1);
        LOG_WARNING(shard->broker->logger, "closing the connection from %s: %s",
                    address_format(&session->remote).text, err.message);
        list_remove(&request->in_session);
        session->request_count--;
        request_drop(request);
        hang_up(session);
    }
    session->depth--;
    session_advance(session);
    return true;
}

static void on_drained(void *context)
{
    session_advance(context);
}

static void on_closed(void *context, const leat_error *reason)
{
    struct session *session = context;
    struct shard *shard = session->shard;
    if (shard->broker->halted)
        return;
    if (reason->status != LEAT_END && reason->status != LEAT_NETWORK) {
        counter_add(&shard->traffic.bad_requests, 1);
        LOG_WARNING(shard->broker->logger, "closing the connection from %s: %s",
                    address_format(&session->remote).text, reason->message);
    }
    /* A producer that wants no acknowledgement sends and leaves. The tick closes it later. */
    const struct request *last = last_request(session);
    session->peer_left = reason->status == LEAT_END && session->held && last != NULL &&
                         last->header.key == API_PRODUCE;
    if (!session->peer_left)
        hang_up(session);
    session_advance(session);
}

static void on_timer(void *context)
{
    struct session *session = context;
    if (!session->shard->broker->halted)
        hurry(last_request(session));
}

void session_start(struct shard *shard, socket_handle socket)
{
    static const struct connection_handler handler = {
        .frame = on_frame, .drained = on_drained, .closed = on_closed};
    const struct broker *broker = shard->broker;
    struct session *session = NEW(struct session);
    session->shard = shard;
    list_init(&session->requests);
    list_push(&shard->sessions, &session->link);
    session->timer = timer_new(shard->loop, on_timer, session);
    session->active_us = clock_now_us(shard->loop->clock);
    session->connection = connection_adopt(
        shard->loop, socket, (size_t)broker->settings->max_request_bytes, &handler, session);
    struct address local;
    connection_addresses(session->connection, &local, &session->remote);
    session->advertised = broker->advertised;
    if (session->advertised.host[0] == '\0')
        memcpy(session->advertised.host, local.host, sizeof local.host);
    counter_add(&shard->traffic.connections_opened, 1);
}

static void tick(struct session *session, int64_t now_us)
{
    bool has_lease = broker_has_lease(session->shard->broker, now_us);
    LIST_EACH (link, &session->requests) {
        struct request *request = CONTAINER_OF(link, struct request, in_session);
        if (!request->away &&
            (!has_lease || (request->deadline_us != 0 && now_us >= request->deadline_us)))
            hurry(request);
    }
    if (session->request_count == 0)
        fetch_cache_tick(session);
    int64_t limit_ms =
        session->peer_left ? LINGER_MS : session->shard->broker->settings->connection_idle_ms;
    if (session->request_count == 0 && limit_ms >= 0 &&
        (now_us - session->active_us) / 1000 >= limit_ms) {
        hang_up(session);
        session_advance(session);
    }
}

void sessions_tick(struct shard *shard)
{
    int64_t now_us = clock_now_us(shard->loop->clock);
    LIST_EACH (link, &shard->sessions)
        tick(CONTAINER_OF(link, struct session, link), now_us);
}

void sessions_free(struct shard *shard)
{
    for (struct list *link; (link = list_pop(&shard->sessions)) != NULL;) {
        struct session *session = CONTAINER_OF(link, struct session, link);
        hang_up(session);
        for (struct list *entry; (entry = list_pop(&session->requests)) != NULL;)
            request_drop(CONTAINER_OF(entry, struct request, in_session));
        free_session(session);
    }
    for (struct list *link; (link = list_pop(&shard->inner_requests)) != NULL;)
        request_drop(CONTAINER_OF(link, struct request, in_session));
    requests_free_spares(shard);
}
