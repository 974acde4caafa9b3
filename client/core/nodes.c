/* The brokers that the client knows of, and how it finds one that answers. */
#include "client/core/client.h"

#include "client/core/topic_name.h"
#include "common/base/error.h"

#include <inttypes.h>

#define DEFAULT_BROKER "127.0.0.1:9092"
#define KAFKA_PORT 9092
#define SHORTEST_DIAL_MS 1000
#define MAX_NODES 10000

leat_status metadata_init(struct metadata *metadata, leat_client *client, const char *brokers,
                          leat_error *err)
{
    *metadata = (struct metadata){.client = client, .controller = -1};
    link_init(&metadata->link, client, -1);
    leat_bytes list = leat_str(brokers == NULL ? DEFAULT_BROKER : brokers);
    for (leat_bytes item; name_list_next(&list, &item);) {
        /* Kafka's tools allow a listener's protocol before the address. */
        leat_bytes plain = leat_str("PLAINTEXT://");
        if (item.size > plain.size && memcmp(item.data, plain.data, plain.size) == 0)
            item = bytes_of(item.data + plain.size, item.size - plain.size);
        LEAT_TRY(address_parse(item, KAFKA_PORT, VECTOR_PUSH(&metadata->seeds), err));
    }
    if (metadata->seeds.count == 0)
        return error_set(err, LEAT_INVALID, "the list of brokers is empty; give HOST:PORT");
    /* A silent address must leave time to try the others. */
    int64_t whole_ms = client->options.connect_timeout_ms;
    int64_t share_ms = whole_ms / (int64_t)metadata->seeds.count;
    metadata->link.connect_timeout_ms = MAX(share_ms, MIN(whole_ms, SHORTEST_DIAL_MS));
    metadata->link.address = metadata->seeds.items[0];
    return LEAT_OK;
}

void metadata_disconnect(struct metadata *metadata)
{
    link_destroy(&metadata->link);
}

static struct node *find_node(const struct metadata *metadata, int32_t id)
{
    for (size_t i = 0; i < metadata->nodes.count; i++)
        if (metadata->nodes.items[i].id == id)
            return &metadata->nodes.items[i];
    return NULL;
}

const struct node *metadata_get_node(const struct metadata *metadata, int32_t id)
{
    return find_node(metadata, id);
}

bool metadata_learn_node(struct metadata *metadata, int32_t id, leat_bytes host, int32_t port)
{
    struct node *node = find_node(metadata, id);
    if (id < 0 || host.size == 0 || host.size >= sizeof node->address.host || port <= 0 ||
        port > UINT16_MAX || (node == NULL && metadata->nodes.count == MAX_NODES))
        return false;
    if (node == NULL) {
        node = VECTOR_PUSH(&metadata->nodes);
        *node = (struct node){.id = id};
    }
    node->address = (struct address){.port = (uint16_t)port};
    memcpy(node->address.host, host.data, host.size);
    node->listed = true;
    return true;
}

/* Goes round the seeds and the brokers. The seeds stay in the round, for a cluster that has moved
 * as a whole. Only a full round of failures is followed by a pause. */
static void choose_next_address(struct metadata *metadata)
{
    struct link *link = &metadata->link;
    size_t seeds = metadata->seeds.count;
    size_t at = metadata->next_address;
    do
        at = (at + 1) % (seeds + metadata->nodes.count);
    while (at >= seeds && !metadata->nodes.items[at - seeds].listed);
    metadata->next_address = at;
    link->node = at < seeds ? -1 : metadata->nodes.items[at - seeds].id;
    link->address =
        at < seeds ? metadata->seeds.items[at] : metadata->nodes.items[at - seeds].address;
    if (at != 0)
        link->backoff.until_ms = 0;
}

struct link *metadata_any_link(struct metadata *metadata)
{
    struct link *link = &metadata->link;
    if (link->state == LINK_DOWN && link->failures != metadata->link_failures) {
        metadata->link_failures = link->failures;
        choose_next_address(metadata);
    }
    return link_ready(link) ? link : NULL;
}

leat_status metadata_explain_silence(const struct metadata *metadata, leat_error *err)
{
    const struct link *link = &metadata->link;
    if (link->failure.status != LEAT_OK)
        return error_copy(err, &link->failure);
    error_set(err, LEAT_NETWORK,
              link->state == LINK_UP
                  ? "the broker at %s has not described its cluster; it may still be starting"
                  : "cannot reach a broker at %s: no answer; check the address and any firewall",
              address_format(&link->address).text);
    if (err != NULL)
        err->retriable = true;
    return LEAT_NETWORK;
}

void metadata_note_failure(struct metadata *metadata, const struct link *link)
{
    struct node *node = find_node(metadata, link->node);
    bool is_news = node != NULL && !node->down;
    logger_write(&metadata->client->logger, is_news ? LEAT_LOG_WARNING : LEAT_LOG_DEBUG, "%s",
                 link->failure.message);
    if (node != NULL)
        node->down = true;
    if (link != &metadata->link)
        metadata_ask(metadata);
}

void metadata_note_success(struct metadata *metadata, const struct link *link)
{
    struct node *node = find_node(metadata, link->node);
    if (node == NULL || !node->down)
        return;
    node->down = false;
    LOG_INFO(&metadata->client->logger, "connected again to broker %" PRId32 " at %s", node->id,
             address_format(&node->address).text);
}
