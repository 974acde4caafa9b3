/* Finding a group's coordinator, and noticing that it has moved. */
#include "client/consumer/consumer.h"

#include "client/core/call.h"
#include "common/base/error.h"
#include "common/wire/kafka_error.h"

void coordinator_init(leat_consumer *consumer)
{
    link_init(&consumer->coordinator.quick, consumer->client, -1);
    link_init(&consumer->coordinator.parked, consumer->client, -1);
}

void coordinator_destroy(leat_consumer *consumer)
{
    link_destroy(&consumer->coordinator.quick);
    link_destroy(&consumer->coordinator.parked);
    link_forget(&consumer->client->metadata.link, consumer);
}

static void point_link_at(struct link *link, const struct node *node)
{
    if (link->node == node->id && link->address.port == node->address.port &&
        strcmp(link->address.host, node->address.host) == 0)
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
    client_back_off(client, &coordinator->backoff);
    if (coordinator_learn(client, reply, &id, &coordinator->error) != LEAT_OK) {
        if (!coordinator->error.retriable)
            consumer_report(consumer, &coordinator->error);
        return;
    }
    point_link_at(&coordinator->quick, metadata_get_node(&client->metadata, id));
    point_link_at(&coordinator->parked, metadata_get_node(&client->metadata, id));
    coordinator->known = true;
    coordinator->error.status = LEAT_OK;
    coordinator->link_failures = coordinator->quick.failures + coordinator->parked.failures;
}

bool coordinator_ready(leat_consumer *consumer, struct link *link)
{
    struct coordinator *coordinator = &consumer->coordinator;
    if (coordinator->link_failures != coordinator->quick.failures + coordinator->parked.failures)
        coordinator->known = false;
    if (coordinator->known)
        return link_ready(link);
    if (!coordinator->asking && client_due(consumer->client, coordinator->backoff.until_ms)) {
        coordinator->asking = true;
        if (!coordinator_ask(consumer->client, consumer->options.group,
                             &(struct request){.done = on_found, .context = consumer}))
            coordinator->asking = false;
    }
    return false;
}

leat_status coordinator_judge(leat_consumer *consumer, const struct reply *reply, int code,
                              const char *action, leat_error *err)
{
    if (reply->failure != NULL)
        return error_copy(err, reply->failure);
    if (coordinator_has_moved(code))
        consumer->coordinator.known = false;
    else
        consumer->coordinator.backoff = (struct backoff){0};
    if (code == KAFKA_NONE)
        return LEAT_OK;
    return kafka_error_set(err, code, "%s of group %s", action, consumer->options.group);
}

const leat_error *coordinator_trouble(const leat_consumer *consumer)
{
    const struct coordinator *coordinator = &consumer->coordinator;
    const leat_error *suspects[] = {&coordinator->quick.failure, &coordinator->error,
                                    &consumer->client->metadata.link.failure};
    for (size_t i = 0; i < COUNT_OF(suspects); i++)
        if (suspects[i]->status != LEAT_OK)
            return suspects[i];
    return NULL;
}
