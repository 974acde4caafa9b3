/* Finding a group's coordinator, and noticing that it has moved. */
#include "client/consumer/consumer.h"

#include "client/core/call.h"
#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#define PROBES_MAX 512 /* Unanswered, behind one join. */

void coordinator_init(leat_consumer *consumer)
{
    link_init(&consumer->coordinator.quick, consumer->client, -1);
    link_init(&consumer->coordinator.parked, consumer->client, -1);
}

void coordinator_destroy(leat_consumer *consumer)
{
    link_destroy(&consumer->coordinator.quick);
    link_destroy(&consumer->coordinator.parked);
    scouts_forget(&consumer->client->metadata.scouts, consumer);
}

static void point_link_at(struct link *link, const struct node *node)
{
    if (link->node == node->id && address_equal(&link->address, &node->address))
        return;
    link_hang_up(link);
    link->node = node->id;
    link->address = node->address;
    link->backoff = (struct backoff){0};
    link->failure.status = LEAT_OK;
}

static void on_found(void *context, const struct reply *reply)
{
    leat_consumer *consumer = context;
    leat_client *client = consumer->client;
    struct coordinator *coordinator = &consumer->coordinator;
    int32_t id;
    coordinator->asking = false;
    coordinator->found_at_ms = client->now_ms;
    client_back_off_briefly(client, &coordinator->backoff);
    if (coordinator_learn(client, reply, &id, &coordinator->error) != LEAT_OK) {
        if (!coordinator->error.retriable)
            consumer_report(consumer, &coordinator->error);
        return;
    }
    if (id != coordinator->quick.node) /* The pauses were for its predecessor. */
        consumer->commit_backoff.until_ms = consumer->member.backoff.until_ms = 0;
    point_link_at(&coordinator->quick, metadata_get_node(&client->metadata, id));
    point_link_at(&coordinator->parked, metadata_get_node(&client->metadata, id));
    coordinator->known = true;
    coordinator->error.status = LEAT_OK;
    coordinator->link_failures = coordinator->quick.failures + coordinator->parked.failures;
}

static void search(leat_consumer *consumer, int64_t not_before_ms)
{
    struct coordinator *coordinator = &consumer->coordinator;
    if (coordinator->asking || !client_due(consumer->client, not_before_ms))
        return;
    coordinator->asking = true;
    if (!coordinator_ask(consumer->client, consumer->options.group, false, &coordinator->last_asked,
                         &(struct request){.done = on_found, .context = consumer}))
        coordinator->asking = false;
}

bool coordinator_ready(leat_consumer *consumer, struct link *link)
{
    struct coordinator *coordinator = &consumer->coordinator;
    if (coordinator->link_failures != coordinator->quick.failures + coordinator->parked.failures)
        coordinator->known = false;
    if (coordinator->known && link_ready(link))
        return true;
    /* While the next dial is put off, a successor may be named. */
    if (!coordinator->known || link->state == LINK_DOWN)
        search(consumer, coordinator->backoff.until_ms);
    return false;
}

static void on_probed(void *context, const struct reply *reply)
{
    (void)context;
    (void)reply;
}

/* A broker that lost its power while it held our join will never answer, and has not hung up. Once
 * it is back, anything more that we send on that connection is met with a reset. */
static void probe_parked(leat_consumer *consumer)
{
    struct link *parked = &consumer->coordinator.parked;
    const leat_subscription *options = &consumer->options;
    if (parked->state != LINK_UP || parked->in_flight == 0 || parked->in_flight >= PROBES_MAX ||
        !client_due(consumer->client, parked->sent_at_ms + options->session_timeout_ms))
        return;
    int64_t patience_ms =
        options->max_poll_interval_ms + consumer->client->options.request_timeout_ms;
    struct api_versions_request body = {0};
    link_send(parked, &(struct request){.key = API_API_VERSIONS,
                                        .body = &body,
                                        .timeout_ms = patience_ms,
                                        .parks_ms = patience_ms,
                                        .done = on_probed,
                                        .context = consumer});
    client_kick(consumer->client);
}

void coordinator_watch(leat_consumer *consumer)
{
    struct coordinator *coordinator = &consumer->coordinator;
    struct link *quick = &coordinator->quick;
    struct link *parked = &coordinator->parked;
    probe_parked(consumer);
    link_watch(quick);
    link_watch(parked);
    if (!metadata_lists_another(&consumer->client->metadata, quick->node))
        return;
    if (link_is_silent(quick))
        search(consumer, coordinator->found_at_ms + link_inquiry_pause_ms(quick));
    /* A join may rightly take minutes, so silence says nothing. This replaces the heartbeats. */
    if (parked->in_flight > 0)
        search(consumer, MAX(coordinator->found_at_ms, parked->sent_at_ms) +
                             consumer->options.heartbeat_interval_ms);
}

leat_status coordinator_judge(leat_consumer *consumer, const struct reply *reply, int code,
                              const char *action, leat_error *err)
{
    if (reply->failure != NULL)
        return error_copy(err, reply->failure);
    if (coordinator_has_moved(code)) {
        consumer->coordinator.known = false;
    } else {
        consumer->coordinator.backoff = (struct backoff){0};
        consumer->coordinator.error.status = LEAT_OK;
    }
    if (code == KAFKA_NONE)
        return LEAT_OK;
    return kafka_error_set(err, code, "%s of group %s", action, consumer->options.group);
}

const leat_error *coordinator_trouble(const leat_consumer *consumer)
{
    const struct coordinator *coordinator = &consumer->coordinator;
    if (coordinator->quick.failure.status != LEAT_OK)
        return &coordinator->quick.failure;
    if (coordinator->error.status != LEAT_OK)
        return &coordinator->error;
    return scouts_trouble(&consumer->client->metadata.scouts);
}
