/* The brokers that the client knows of, and what it makes of their failures and silences. */
#include "client/core/client.h"

#include <inttypes.h>

#define MAX_NODES 10000
/* Outlasts the longest pause between questions about a silent broker. */
#define SUSPICION_MS 2000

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

bool metadata_lists_another(const struct metadata *metadata, int32_t id)
{
    for (size_t i = 0; i < metadata->nodes.count; i++)
        if (metadata->nodes.items[i].listed && metadata->nodes.items[i].id != id)
            return true;
    return false;
}

bool metadata_learn_node(struct metadata *metadata, int32_t id, leat_bytes host, int32_t port)
{
    struct node *node = find_node(metadata, id);
    struct address address = {.port = (uint16_t)port};
    if (id < 0 || host.size == 0 || host.size >= sizeof address.host || port <= 0 ||
        port > UINT16_MAX || (node == NULL && metadata->nodes.count == MAX_NODES))
        return false;
    if (node == NULL) {
        node = VECTOR_PUSH(&metadata->nodes);
        *node = (struct node){.id = id};
    }
    memcpy(address.host, host.data, host.size);
    if (!address_equal(&node->address, &address))
        scouts_note_address(&metadata->scouts, id, &address);
    node->address = address;
    node->listed = true;
    return true;
}

void metadata_note_failure(struct metadata *metadata, const struct link *link)
{
    /* A scout that fails holds nothing up, since there are others. */
    struct node *node = link->is_scout ? NULL : find_node(metadata, link->node);
    bool is_news = node != NULL && !node->down;
    logger_write(&metadata->client->logger, is_news ? LEAT_LOG_WARNING : LEAT_LOG_DEBUG, "%s",
                 link->failure.message);
    if (node != NULL)
        node->down = true;
    if (link->is_scout)
        metadata->scouts.last_failed = link;
    else if (is_news || link->state == LINK_UP)
        metadata_raise_alarm(metadata);
    else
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

void metadata_note_answer(struct metadata *metadata, const struct link *link)
{
    struct node *node = link->is_scout ? NULL : find_node(metadata, link->node);
    if (node != NULL)
        node->suspect_until_ms = 0;
}

bool metadata_note_silence(struct metadata *metadata, const struct link *link)
{
    leat_client *client = metadata->client;
    struct node *node = find_node(metadata, link->node);
    if (node == NULL || !metadata_lists_another(metadata, node->id))
        return false;
    if (!node->listed && metadata->listed_at_ms >= link_quiet_since_ms(link) + LINK_SILENCE_MS)
        return true;
    node->suspect_until_ms = client->now_ms + SUSPICION_MS;
    if (!metadata->in_flight && !metadata->urgent &&
        client_due(client, metadata->refreshed_at_ms + link_inquiry_pause_ms(link)))
        metadata_raise_alarm(metadata);
    return false;
}
