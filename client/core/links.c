/* Sets of links, one to each broker. A broker answers a connection's requests in order, so work
 * that it may park (fetches, joins) has a set of its own. */
#include "client/core/client.h"

#include <stdlib.h>

void links_init(struct links *links, leat_client *client)
{
    *links = (struct links){.client = client};
}

void links_free(struct links *links)
{
    for (size_t i = 0; i < links->all.count; i++) {
        link_destroy(links->all.items[i]);
        free(links->all.items[i]);
    }
    free((void *)links->all.items);
    links_init(links, links->client);
}

static struct link *find(const struct links *links, int32_t node)
{
    for (size_t i = 0; i < links->all.count; i++)
        if (links->all.items[i]->node == node)
            return links->all.items[i];
    return NULL;
}

struct link *links_get(struct links *links, int32_t node)
{
    struct link *link = find(links, node);
    if (link != NULL && link->state != LINK_DOWN)
        return link;
    const struct node *known = metadata_get_node(&links->client->metadata, node);
    if (known == NULL)
        return NULL;
    if (link == NULL) {
        link = NEW(struct link);
        link_init(link, links->client, node);
        *VECTOR_PUSH(&links->all) = link;
    }
    link->address = known->address;
    return link;
}

struct link *links_get_ready(struct links *links, int32_t node)
{
    struct link *link = links_get(links, node);
    if (link != NULL && link_ready(link))
        return link;
    if (link == NULL || link->state == LINK_DOWN)
        metadata_ask_again(&links->client->metadata);
    return NULL;
}

void links_watch(struct links *links)
{
    for (size_t i = 0; i < links->all.count; i++)
        link_watch(links->all.items[i]);
}

const leat_error *links_failure(const struct links *links, int32_t node)
{
    const struct link *link = find(links, node);
    return link == NULL || link->failure.status == LEAT_OK ? NULL : &link->failure;
}
