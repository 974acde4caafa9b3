#include "client/stream/job/inquiry.h"

#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#define FIRST_PAUSE_MS 5
#define LONGEST_PAUSE_MS 500

static leat_status put_off(struct inquiry *inquiry, struct moment *moment)
{
    metadata_ask(&inquiry->client->metadata);
    inquiry->pause_ms = MIN(MAX(2 * inquiry->pause_ms, FIRST_PAUSE_MS), LONGEST_PAUSE_MS);
    inquiry->retry_at_ms = moment->now_ms + inquiry->pause_ms;
    moment_wake(moment, inquiry->pause_ms);
    return LEAT_AGAIN;
}

static leat_status await_leader(struct inquiry *inquiry, struct moment *moment, leat_error *err)
{
    const struct topic *topic = inquiry->watched;
    bool is_denied =
        topic->error == KAFKA_UNKNOWN_TOPIC_OR_PARTITION &&
        inquiry->client->metadata.refreshed_at_ms - topic->missing_since_ms >= MISSING_AFTER_MS &&
        inquiry->pause_ms == LONGEST_PAUSE_MS;
    if (is_denied || (topic->error != KAFKA_NONE && !kafka_error_is_retriable(topic->error)))
        return error_from_broker(err, topic->error, bytes_of(NULL, 0));
    return put_off(inquiry, moment);
}

/* With the lock. */
static leat_status advance(struct inquiry *inquiry, struct moment *moment, leat_error *err)
{
    struct call *call = &inquiry->call;
    if (inquiry->calling && !call->finished)
        return LEAT_AGAIN;
    if (inquiry->calling) {
        leat_bytes message = {0};
        int code = KAFKA_NONE;
        inquiry->calling = false;
        if (call->error.status == LEAT_OK)
            code = inquiry_forms[inquiry->question.kind].hear(inquiry, &message);
        if (code != KAFKA_NONE)
            error_from_broker(&call->error, code, message);
        if (call->error.status != LEAT_OK)
            return call->error.retriable ? put_off(inquiry, moment) : error_copy(err, &call->error);
        if (inquiry->question.kind != INQUIRE_OFFSET || inquiry->lookup.done)
            return LEAT_OK;
    }
    struct leader leader = NO_LEADER;
    if (inquiry->watched != NULL)
        leader = topic_leader(inquiry->watched, inquiry->question.partition);
    if (!moment_due(moment, inquiry->retry_at_ms))
        return LEAT_AGAIN;
    if (inquiry->watched != NULL && leader.node < 0)
        return await_leader(inquiry, moment, err);
    arena_reset(&inquiry->arena);
    *call = inquiry_forms[inquiry->question.kind].ask(inquiry, leader);
    call->once = call->route == ROUTE_NODE;
    call->arena = &inquiry->arena;
    call->deadline_ms = moment->now_ms + inquiry->client->options.request_timeout_ms;
    inquiry->calling = true;
    int32_t node = call->route == ROUTE_NODE ? call->node : -1;
    call_start_in_turn(inquiry->client, call, node);
    return LEAT_AGAIN;
}

static void begin(struct inquiry *inquiry, leat_client *client, const struct question *question)
{
    *inquiry = (struct inquiry){.client = client,
                                .question = *question,
                                .lookup = lookup_of(question->where),
                                .arena = inquiry->arena,
                                .retry_at_ms = INT64_MIN};
    if (inquiry_forms[question->kind].at_leader) {
        inquiry->watched = metadata_get_topic(&client->metadata, leat_str(question->topic));
        inquiry->watched->watchers++;
    }
    if (inquiry->watched != NULL ? inquiry->watched->partition_count <= question->partition
                                 : client->metadata.answered == 0)
        metadata_ask_now(&client->metadata);
}

static void make_idle(struct inquiry *inquiry)
{
    if (inquiry->calling)
        call_cancel(&inquiry->call);
    if (inquiry->watched != NULL)
        inquiry->watched->watchers--;
    inquiry->client = NULL;
}

leat_status inquire(struct inquiry *inquiry, leat_client *client, const struct question *question,
                    struct moment *moment, leat_error *err)
{
    client_lock(client);
    if (inquiry->client == NULL)
        begin(inquiry, client, question);
    ASSERT(inquiry->client != NULL);
    leat_status status = advance(inquiry, moment, err);
    if (status != LEAT_AGAIN)
        make_idle(inquiry);
    client_unlock(client);
    if (status == LEAT_OK || status == LEAT_AGAIN)
        return status;
    return error_wrap(err, "%s %s", inquiry_forms[inquiry->question.kind].action,
                      inquiry->question.topic);
}

void inquiry_end(struct inquiry *inquiry)
{
    leat_client *client = inquiry->client;
    if (client != NULL) {
        client_lock(client);
        make_idle(inquiry);
        client_unlock(client);
    }
    arena_free(&inquiry->arena);
    *inquiry = (struct inquiry){0};
}
