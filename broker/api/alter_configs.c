/* AlterConfigs and IncrementalAlterConfigs. The first is turned into the second's edits, made on a
 * topic or a broker with no overrides. */
#include "broker/api/changes.h"
#include "broker/api/configs.h"
#include "common/base/text.h"

struct alteration {
    struct config_edits_array resources;
    bool replace;
};

static leat_status check_edits(struct config_edit_array edits, leat_error *err)
{
    struct table seen = {0};
    const char *fault = NULL;
    leat_bytes name = {0};
    for (size_t i = 0; i < edits.count && fault == NULL; i++) {
        struct config_edit *edit = &edits.items[i];
        name = bytes_of(edit->name.data, MIN(edit->name.size, 100));
        if (table_put(&seen, edit->name, edit) != NULL)
            fault = "is given more than once";
        else if (edit->operation < EDIT_SET || edit->operation > EDIT_SUBTRACT)
            fault = "has an unknown operation";
        else if (edit->operation != EDIT_DELETE && edit->value.data == NULL)
            fault = "needs a value";
    }
    table_free(&seen);
    if (fault == NULL)
        return LEAT_OK;
    return refuse(err, KAFKA_INVALID_REQUEST, "%.*s %s", BYTES_ARG(name), fault);
}

static leat_status decide_for_brokers(const struct settings *at_start, struct proposal *proposal,
                                      const struct config_edits *resource, bool replace,
                                      leat_error *err)
{
    if (resource->name.size == 0)
        return propose_cluster_settings(proposal, at_start, resource->edits, replace, err);
    int64_t id = 0;
    /* With one spelling for each node, a request cannot name it twice unnoticed. */
    if (!text_to_i64(resource->name, &id) ||
        !bytes_equal(resource->name, arena_format(&proposal->arena, "%d", (int32_t)id)))
        return refuse(err, KAFKA_INVALID_REQUEST,
                      "name a broker by its node id, or every broker by an empty name");
    return propose_node_settings(proposal, at_start, (int32_t)id, resource->edits, replace, err);
}

/* None of these has a setting that can change, so the most that succeeds is a deletion. The errors
 * are Kafka's for a name that it does not know. */
static leat_status decide_for_others(const struct config_edits *resource, leat_error *err)
{
    if (!is_resource_type(resource->type))
        return refuse(err, KAFKA_INVALID_REQUEST, "the type of resource is unknown");
    if (resource->type == RESOURCE_BROKER_LOGGER)
        return refuse(
            err, KAFKA_INVALID_CONFIG,
            "the log's level is fixed when the broker starts: see `leat serve --log-level`");
    if (resource->name.size == 0)
        return refuse(err, KAFKA_INVALID_REQUEST, UNNAMED_RESOURCE);
    for (size_t i = 0; i < resource->edits.count; i++) {
        if (resource->edits.items[i].operation == EDIT_DELETE)
            continue;
        if (resource->type == RESOURCE_CLIENT_METRICS)
            return refuse(err, KAFKA_INVALID_REQUEST, "Leat collects no metrics from clients");
        return refuse(err, KAFKA_INVALID_CONFIG,
                      "a classic group has no settings on the broker: its members bring their own");
    }
    return LEAT_OK;
}

static leat_status decide(struct request *request, struct proposal *proposal, size_t row,
                          leat_error *err)
{
    const struct alteration *alteration = request->state;
    const struct config_edits *resource = &alteration->resources.items[row];
    LEAT_TRY(check_edits(resource->edits, err));
    if (resource->type == RESOURCE_BROKER)
        return decide_for_brokers(request->broker->settings, proposal, resource,
                                  alteration->replace, err);
    if (resource->type != RESOURCE_TOPIC)
        return decide_for_others(resource, err);
    return propose_settings(proposal, resource->name, resource->edits, alteration->replace, err);
}

static leat_bytes resource_key(const struct config_edits *resource, struct arena *arena)
{
    uint8_t *key = arena_alloc(arena, resource->name.size + 1);
    key[0] = (uint8_t)resource->type;
    if (resource->name.size > 0)
        memcpy(key + 1, resource->name.data, resource->name.size);
    return bytes_of(key, resource->name.size + 1);
}

static void alter(struct request *request, struct alteration alteration, bool dry_run,
                  struct altered_resource_array *rows)
{
    request->state = ARENA_NEW(&request->arena, struct alteration, 1);
    *(struct alteration *)request->state = alteration;
    rows->count = alteration.resources.count;
    rows->items = ARENA_NEW(&request->arena, struct altered_resource, rows->count);
    struct outcomes outcomes = OUTCOMES(struct altered_resource, *rows);
    struct table seen = {0};
    struct arena keys = {0};
    for (size_t i = 0; i < rows->count; i++) {
        const struct config_edits *resource = &alteration.resources.items[i];
        rows->items[i].type = resource->type;
        rows->items[i].name = resource->name;
        size_t first = i;
        if (is_repeat(&seen, resource_key(resource, &keys), &first, &keys)) {
            const char *message = "the request names this more than once";
            outcome_refuse(outcomes, first, KAFKA_INVALID_REQUEST, message);
            outcome_refuse(outcomes, i, KAFKA_INVALID_REQUEST, message);
        }
    }
    table_free(&seen);
    arena_free(&keys);
    request_change(request, outcomes, dry_run, decide);
}

void serve_incremental_alter_configs(struct request *request)
{
    const struct incremental_alter_configs_request *body = request->body;
    struct incremental_alter_configs_response *response = request->response;
    alter(request, (struct alteration){body->resources, false}, body->validate_only,
          &response->resources);
}

static struct config_edits as_edits(const struct config_replacement *resource, struct arena *arena)
{
    size_t count = resource->configs.count;
    struct config_edit *edits = ARENA_NEW(arena, struct config_edit, count);
    for (size_t i = 0; i < count; i++) {
        const struct config_pair *pair = &resource->configs.items[i];
        edits[i] = (struct config_edit){pair->name, EDIT_SET, pair->value};
    }
    return (struct config_edits){resource->type, resource->name, {edits, count}};
}

void serve_alter_configs(struct request *request)
{
    const struct alter_configs_request *body = request->body;
    struct alter_configs_response *response = request->response;
    size_t count = body->resources.count;
    struct config_edits *resources = ARENA_NEW(&request->arena, struct config_edits, count);
    for (size_t i = 0; i < count; i++)
        resources[i] = as_edits(&body->resources.items[i], &request->arena);
    alter(request, (struct alteration){{resources, count}, true}, body->validate_only,
          &response->resources);
}
