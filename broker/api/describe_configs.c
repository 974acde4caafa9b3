/* DescribeConfigs, for topics, this broker, its logger and the cluster's defaults. Groups and
 * subscriptions to client metrics have no settings. A few bytes of request ask for kilobytes of
 * reply, so the reply has a budget, and what would pass it is refused. */
#include "broker/api/changes.h"
#include "broker/api/configs.h"
#include "broker/api/freshness.h"
#include "broker/cluster/catalog.h"
#include "broker/replica/partition.h"
#include "broker/settings/describe.h"
#include "common/base/text.h"

#define REPLY_BUDGET_BYTES ((size_t)64 << 20)

struct description {
    struct request *request;
    const struct describe_configs_request *body;
    struct outcomes outcomes;
    struct live_settings *settings;
    /* Each is worked out when it is first needed. */
    const struct topic_defaults *defaults;
    struct described_config_array broker;
    struct described_config_array cluster;
    struct arena scratch; /* For one resource. */
    size_t spent_bytes;
};

static bool is_wanted(struct wire_strings keys, leat_bytes name)
{
    for (size_t i = 0; i < keys.count; i++) {
        if (bytes_equal(keys.items[i], name))
            return true;
    }
    return keys.count == 0;
}

/* A topic's own value, and the list that starts with it, lie in the scratch arena. */
static void keep_override(struct described_config *setting, struct arena *arena)
{
    size_t count = setting->synonyms.count;
    struct config_synonym *synonyms = ARENA_NEW(arena, struct config_synonym, count);
    memcpy(synonyms, setting->synonyms.items, count * sizeof *synonyms);
    synonyms[0].value = setting->value = arena_copy(arena, setting->value);
    setting->synonyms.items = synonyms;
}

/* What a setting takes in memory and on the wire together, roughly. */
static size_t cost_of(const struct described_config *setting)
{
    size_t each = setting->name.size + setting->value.size + sizeof(struct config_synonym);
    return sizeof *setting + setting->documentation.size + (1 + setting->synonyms.count) * each;
}

static struct described_config_array select_settings(struct description *description,
                                                     struct described_config_array all,
                                                     struct wire_strings keys)
{
    struct arena *arena = &description->request->arena;
    size_t most = keys.count == 0 ? all.count : MIN(all.count, keys.count);
    struct described_config_array chosen = {ARENA_NEW(arena, struct described_config, most), 0};
    for (size_t i = 0; i < all.count; i++) {
        struct described_config setting = all.items[i];
        if (!is_wanted(keys, setting.name))
            continue;
        if (setting.source == SOURCE_TOPIC)
            keep_override(&setting, arena);
        if (!description->body->want_synonyms)
            setting.synonyms.count = 0;
        if (!description->body->want_documentation)
            setting.documentation = bytes_of(NULL, 0);
        description->spent_bytes += cost_of(&setting);
        chosen.items[chosen.count++] = setting;
    }
    return chosen;
}

static struct described_config_array settings_of_topic(struct description *description, size_t row,
                                                       leat_bytes name)
{
    struct request *request = description->request;
    struct described_config_array all = {0};
    struct topic *topic = catalog_find(request->broker->catalog, name);
    if (topic != NULL) {
        if (description->defaults == NULL)
            description->defaults = describe_topic_defaults(description->settings, &request->arena);
        struct topic_draft draft = topic_draft_of(topic->overrides);
        arena_reset(&description->scratch);
        all = describe_topic(description->defaults, &draft, &description->scratch);
        describe_min_in_sync(all, partition_assignment(topic->partitions[0]).min_in_sync);
    } else if (topic_name_fault(name) != NULL) {
        outcome_refuse(description->outcomes, row, KAFKA_INVALID_TOPIC_EXCEPTION,
                       topic_name_fault(name));
    } else if (request->freshness == FRESHNESS_DOUBTED) {
        outcome_refuse(description->outcomes, row, KAFKA_REQUEST_TIMED_OUT,
                       "this node knows no such topic, but could not ask the controller");
    } else {
        outcome_refuse(description->outcomes, row, KAFKA_UNKNOWN_TOPIC_OR_PARTITION,
                       "there is no such topic");
    }
    topic_release(topic);
    return all;
}

/* Refuses the row if not. */
static bool names_this_node(struct description *description, size_t row, leat_bytes name)
{
    int64_t id = 0;
    if (text_to_i64(name, &id) && id == description->settings->at_start->node_id)
        return true;
    outcome_refuse(description->outcomes, row, KAFKA_INVALID_REQUEST,
                   "a broker describes only itself: name it by its node id");
    return false;
}

static struct described_config_array settings_of_logger(struct description *description, size_t row,
                                                        leat_bytes name)
{
    static const char *const levels[] = {[LEAT_LOG_ERROR] = "ERROR",
                                         [LEAT_LOG_WARNING] = "WARN",
                                         [LEAT_LOG_INFO] = "INFO",
                                         [LEAT_LOG_DEBUG] = "DEBUG"};
    if (!names_this_node(description, row, name))
        return (struct described_config_array){0};
    const struct logger *logger = description->request->broker->logger;
    struct described_config *root =
        ARENA_NEW(&description->request->arena, struct described_config, 1);
    *root = (struct described_config){
        .name = leat_str("root"),
        .value = leat_str(logger == NULL || logger->write == NULL ? "OFF" : levels[logger->level]),
        .read_only = true,
        .source = SOURCE_LOGGER};
    return (struct described_config_array){root, 1};
}

static struct described_config_array settings_of_broker(struct description *description, size_t row,
                                                        leat_bytes name)
{
    const struct live_settings *settings = description->settings;
    if (name.size == 0) {
        if (description->cluster.items == NULL)
            description->cluster =
                describe_cluster_defaults(settings, &description->request->arena);
        return description->cluster;
    }
    if (!names_this_node(description, row, name))
        return (struct described_config_array){0};
    if (description->broker.items == NULL)
        description->broker = describe_broker(settings, &description->request->arena);
    return description->broker;
}

static struct described_config_array describe(struct description *description, size_t row)
{
    const struct config_query *query = &description->body->resources.items[row];
    struct described_config_array all = {0};
    if (description->spent_bytes > REPLY_BUDGET_BYTES)
        outcome_refuse(description->outcomes, row, KAFKA_POLICY_VIOLATION,
                       "the reply has reached 64 MiB: ask for the rest in another request");
    else if (query->type == RESOURCE_TOPIC)
        all = settings_of_topic(description, row, query->name);
    else if (query->type == RESOURCE_BROKER)
        all = settings_of_broker(description, row, query->name);
    else if (query->type == RESOURCE_BROKER_LOGGER)
        all = settings_of_logger(description, row, query->name);
    else if (query->name.size == 0)
        outcome_refuse(description->outcomes, row, KAFKA_INVALID_REQUEST, UNNAMED_RESOURCE);
    return select_settings(description, all, query->keys);
}

static bool names_a_topic(const struct describe_configs_request *body)
{
    for (size_t i = 0; i < body->resources.count; i++)
        if (body->resources.items[i].type == RESOURCE_TOPIC)
            return true;
    return false;
}

void serve_describe_configs(struct request *request)
{
    const struct describe_configs_request *body = request->body;
    /* A node that is cut off can still say what its own settings are. */
    if (names_a_topic(body) ? !await_overview(request, serve_describe_configs)
                            : !await_latest(request, PATIENCE_LONG, serve_describe_configs))
        return;
    struct described_resource_array *rows =
        &((struct describe_configs_response *)request->response)->resources;
    rows->count = body->resources.count;
    rows->items = ARENA_NEW(&request->arena, struct described_resource, rows->count);
    struct description description = {
        .request = request,
        .body = body,
        .outcomes = OUTCOMES(struct described_resource, *rows),
        .settings = catalog_settings(request->broker->catalog),
    };
    bool known = true;
    for (size_t i = 0; i < rows->count; i++) {
        const struct config_query *query = &body->resources.items[i];
        rows->items[i] = (struct described_resource){
            .message = leat_str(""), .type = query->type, .name = query->name};
        known = known && is_resource_type(query->type);
    }
    if (!known)
        outcomes_refuse_all(description.outcomes, KAFKA_INVALID_REQUEST,
                            "the request names an unknown type of resource");
    for (size_t i = 0; known && i < rows->count; i++)
        rows->items[i].configs = describe(&description, i);
    arena_free(&description.scratch);
    live_settings_release(description.settings);
    request_reply(request);
}
