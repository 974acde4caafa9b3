/* ListConfigResources: the things that have settings. Groups and subscriptions to client metrics
 * have none, so none is ever listed; and version 0 asks only for the latter. */
#include "broker/api/configs.h"
#include "broker/api/freshness.h"
#include "broker/cluster/catalog.h"

/* The types are distinct bits. */
static void list_resources(struct request *request, int types, struct config_resource_array *rows)
{
    struct arena *arena = &request->arena;
    struct topic_list topics = catalog_list(request->broker->catalog);
    struct node_list *nodes = catalog_nodes(request->broker->catalog);
    rows->items = ARENA_NEW(arena, struct config_resource, topics.count + 2 * nodes->count);
    for (size_t i = 0; i < nodes->count; i++) {
        if (!nodes->items[i].live)
            continue;
        leat_bytes name = arena_format(arena, "%d", nodes->items[i].id);
        if (types & RESOURCE_BROKER)
            rows->items[rows->count++] = (struct config_resource){name, RESOURCE_BROKER};
        if (types & RESOURCE_BROKER_LOGGER)
            rows->items[rows->count++] = (struct config_resource){name, RESOURCE_BROKER_LOGGER};
    }
    for (size_t i = 0; i < topics.count && (types & RESOURCE_TOPIC); i++)
        rows->items[rows->count++] =
            (struct config_resource){arena_copy(arena, topics.items[i]->name), RESOURCE_TOPIC};
    node_list_release(nodes);
    topic_list_release(&topics);
}

void serve_list_config_resources(struct request *request)
{
    if (!await_overview(request, serve_list_config_resources))
        return;
    leat_bytes asked = ((const struct list_config_resources_request *)request->body)->types;
    struct list_config_resources_response *response = request->response;
    int types = asked.size == 0 ? ~0 : 0;
    for (size_t i = 0; i < asked.size; i++) {
        if (!is_resource_type((int8_t)asked.data[i]))
            response->error = KAFKA_UNSUPPORTED_VERSION;
        types |= asked.data[i];
    }
    if (response->error == KAFKA_NONE && request->header.version > 0)
        list_resources(request, types, &response->resources);
    request_reply(request);
}
