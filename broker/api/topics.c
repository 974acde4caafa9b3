/* CreateTopics, CreatePartitions and DeleteTopics. A topic that is named twice in one request gets
 * one row, which refuses it. A timeout bounds only the wait for a controller and its answer. */
#include "broker/api/changes.h"
#include "broker/cluster/catalog.h"
#include "broker/cluster/transition.h"
#include "broker/settings/describe.h"
#include "common/wire/codec.h"

#define REPEATED "the request names this topic more than once"

static struct created_config_array list_settings(struct request *request,
                                                 const struct metadata *metadata,
                                                 const struct planned_topic *planned,
                                                 struct arena *scratch)
{
    if (request->state == NULL) {
        struct live_settings *settings = catalog_settings(request->broker->catalog);
        request->state = describe_topic_defaults(settings, &request->arena);
        live_settings_release(settings);
    }
    struct described_config_array all =
        describe_topic(request->state, &planned->overrides, scratch);
    struct assignment partition = {.leader = NO_NODE,
                                   .replica_count = (uint8_t)planned->replica_count};
    transition_minimum(&partition, metadata->min_in_sync);
    describe_min_in_sync(all, partition.min_in_sync);
    struct created_config *items = ARENA_NEW(&request->arena, struct created_config, all.count);
    for (size_t i = 0; i < all.count; i++) {
        const struct described_config *each = &all.items[i];
        bool in_scratch = each->source == SOURCE_TOPIC;
        items[i] = (struct created_config){
            .name = each->name,
            .value = in_scratch ? arena_copy(&request->arena, each->value) : each->value,
            .source = each->source,
        };
    }
    return (struct created_config_array){items, all.count};
}

static leat_status decide_creation(struct request *request, struct proposal *proposal, size_t row,
                                   leat_error *err)
{
    const struct create_topics_request *body = request->body;
    struct create_topics_response *response = request->response;
    struct planned_topic planned;
    LEAT_TRY(propose_topic(proposal, &body->topics.items[row], &planned, err));
    struct created_topic *created = &response->topics.items[row];
    created->id = planned.id;
    created->partition_count = planned.partition_count;
    created->replica_count = planned.replica_count;
    struct arena scratch = {0};
    created->configs = list_settings(request, proposal->metadata, &planned, &scratch);
    arena_free(&scratch);
    return LEAT_OK;
}

void serve_create_topics(struct request *request)
{
    struct create_topics_request *body = request->body;
    struct created_topic_array *rows =
        &((struct create_topics_response *)request->response)->topics;
    rows->items = ARENA_NEW(&request->arena, struct created_topic, body->topics.count);
    struct created_config *no_settings = ARENA_NEW(&request->arena, struct created_config, 0);
    struct table seen = {0};
    for (size_t i = 0; i < body->topics.count; i++) {
        size_t row = rows->count;
        if (is_repeat(&seen, body->topics.items[i].name, &row, &request->arena)) {
            outcome_refuse(OUTCOMES(struct created_topic, *rows), row, KAFKA_INVALID_REQUEST,
                           REPEATED);
            continue;
        }
        body->topics.items[row] = body->topics.items[i];
        wire_init(&created_topic_schema, &rows->items[row]);
        rows->items[row].name = body->topics.items[row].name;
        rows->items[row].configs.items = no_settings;
        rows->count++;
    }
    table_free(&seen);
    request_change(request, OUTCOMES(struct created_topic, *rows), body->validate_only,
                   decide_creation);
}

static leat_status decide_growth(struct request *request, struct proposal *proposal, size_t row,
                                 leat_error *err)
{
    const struct create_partitions_request *body = request->body;
    return propose_partitions(proposal, &body->topics.items[row], err);
}

void serve_create_partitions(struct request *request)
{
    struct create_partitions_request *body = request->body;
    struct grown_topic_array *rows =
        &((struct create_partitions_response *)request->response)->topics;
    rows->items = ARENA_NEW(&request->arena, struct grown_topic, body->topics.count);
    struct table seen = {0};
    for (size_t i = 0; i < body->topics.count; i++) {
        size_t row = rows->count;
        if (is_repeat(&seen, body->topics.items[i].name, &row, &request->arena)) {
            outcome_refuse(OUTCOMES(struct grown_topic, *rows), row, KAFKA_INVALID_REQUEST,
                           REPEATED);
            continue;
        }
        body->topics.items[row] = body->topics.items[i];
        rows->items[rows->count++].name = body->topics.items[row].name;
    }
    table_free(&seen);
    request_change(request, OUTCOMES(struct grown_topic, *rows), body->validate_only,
                   decide_growth);
}

/* The names and the ids that a DeleteTopics request gives, each with its row of the reply. */
struct doomed {
    struct table names;
    struct table ids;
};

static leat_bytes id_key(const struct uuid *id)
{
    return bytes_of(id->bytes, sizeof id->bytes);
}

static void release_doomed(struct request *request)
{
    struct doomed *doomed = request->state;
    table_free(&doomed->names);
    table_free(&doomed->ids);
}

static leat_status decide_deletion(struct request *request, struct proposal *proposal, size_t row,
                                   leat_error *err)
{
    const struct doomed *doomed = request->state;
    struct deleted_topic *deleted =
        &((struct delete_topics_response *)request->response)->topics.items[row];
    bool by_name = deleted->name.data != NULL;
    const struct topic_state *topic = by_name
                                          ? metadata_topic(proposal->metadata, deleted->name)
                                          : metadata_topic_by_id(proposal->metadata, deleted->id);
    if (topic == NULL)
        return refuse(err, by_name ? KAFKA_UNKNOWN_TOPIC_OR_PARTITION : KAFKA_UNKNOWN_TOPIC_ID,
                      "there is no such topic");
    deleted->name = arena_copy(&request->arena, topic->name);
    deleted->id = topic->id;
    if (table_get(&doomed->names, topic->name) != NULL &&
        table_get(&doomed->ids, id_key(&topic->id)) != NULL)
        return refuse(err, KAFKA_INVALID_REQUEST, REPEATED);
    return propose_deletion(proposal, topic, err);
}

static void add_doomed(struct request *request, const struct doomed_topic *topic)
{
    struct doomed *doomed = request->state;
    struct deleted_topic_array *rows =
        &((struct delete_topics_response *)request->response)->topics;
    struct outcomes outcomes = OUTCOMES(struct deleted_topic, *rows);
    bool by_name = topic->name.data != NULL;
    size_t row = rows->count;
    if (by_name != uuid_is_zero(topic->id)) {
        outcome_refuse(outcomes, row, KAFKA_INVALID_REQUEST,
                       "give either a topic's name or its id");
    } else if (is_repeat(by_name ? &doomed->names : &doomed->ids,
                         by_name ? topic->name : id_key(&topic->id), &row, &request->arena)) {
        outcome_refuse(outcomes, row, KAFKA_INVALID_REQUEST, REPEATED);
        return;
    }
    rows->items[row].name = topic->name;
    rows->items[row].id = topic->id;
    rows->count++;
}

void serve_delete_topics(struct request *request)
{
    const struct delete_topics_request *body = request->body;
    struct deleted_topic_array *rows =
        &((struct delete_topics_response *)request->response)->topics;
    rows->items =
        ARENA_NEW(&request->arena, struct deleted_topic, body->names.count + body->topics.count);
    request->state = ARENA_NEW(&request->arena, struct doomed, 1);
    request->release = release_doomed;
    for (size_t i = 0; i < body->names.count; i++)
        add_doomed(request, &(struct doomed_topic){.name = body->names.items[i]});
    for (size_t i = 0; i < body->topics.count; i++)
        add_doomed(request, &body->topics.items[i]);
    struct outcomes outcomes = OUTCOMES(struct deleted_topic, *rows);
    if (!request->broker->settings->delete_topics) {
        bool knows_the_error = request->header.version >= 3;
        outcomes_refuse_all(outcomes,
                            knows_the_error ? KAFKA_TOPIC_DELETION_DISABLED : KAFKA_INVALID_REQUEST,
                            "the broker runs with delete.topic.enable=false");
    }
    request_change(request, outcomes, false, decide_deletion);
}
