/* Creating, growing, deleting and describing topics, and describing the cluster. */
#include "client/admin/admin.h"

#include "client/core/options.h"
#include "client/core/result.h"
#include "client/core/topic_name.h"
#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#include <inttypes.h>
#include <stdlib.h>

#define CREATE_TOPICS_VERSION 7
#define DELETE_TOPICS_VERSION 6
#define CREATE_PARTITIONS_VERSION 3
#define LONGEST_SETTLING_MS 5000

/* Each of these responses has one topic, with an error and a message. */
#define DEFINE_ERROR_IN(name)                                         \
    static int error_in_##name(const void *body, leat_bytes *message) \
    {                                                                 \
        const struct name##_response *response = body;                \
        if (response->topics.count != 1)                              \
            return KAFKA_UNKNOWN_SERVER_ERROR;                        \
        *message = response->topics.items->message;                   \
        return response->topics.items->error;                         \
    }
DEFINE_ERROR_IN(create_topics)
DEFINE_ERROR_IN(delete_topics)
DEFINE_ERROR_IN(create_partitions)

static bool shows(struct errand *errand, const char *name, int32_t least_partitions)
{
    const struct metadata_topic *topic = NULL;
    leat_status status = errand_describe_topic(errand, name, &topic);
    if (status != LEAT_OK || least_partitions == 0)
        return least_partitions == 0 && status == LEAT_NOT_FOUND;
    for (size_t i = 0; i < topic->partitions.count; i++)
        if (topic->partitions.items[i].leader < 0)
            return false;
    return topic->partitions.count >= (size_t)least_partitions;
}

/* Kafka's controller answers before its brokers have heard. We wait a little for them, so that the
 * caller's next step sees the change; it has been made whether or not they hear in time. */
static void await_change(struct errand *errand, const char *name, int32_t least_partitions)
{
    leat_client *client = errand->client;
    errand->wait.deadline_ms =
        MIN(errand->wait.deadline_ms, client_read_clock_ms(client) + LONGEST_SETTLING_MS);
    while (!shows(errand, name, least_partitions) && errand_pause(errand))
        continue;
    client_lock(client);
    const struct topic *known =
        metadata_find_topic(&client->metadata, leat_str(name), (struct uuid){{0}});
    if ((known != NULL && known->watchers > 0) || client->metadata.pattern_watchers > 0) {
        uint64_t ticket = metadata_ask_now(&client->metadata);
        while (!metadata_answered(&client->metadata, ticket) &&
               client_wait(client, &errand->wait, NULL) == LEAT_OK)
            continue;
    }
    client_unlock(client);
}

static leat_status create_topic(struct errand *errand, const char *name,
                                const leat_new_topic *options)
{
    struct new_topic topic = {
        .name = leat_str(name),
        .partition_count = options->partitions == 0 ? -1 : options->partitions,
        .replica_count = (int16_t)(options->replicas == 0 ? -1 : options->replicas),
        .configs = {ARENA_NEW(&errand->arena, struct config_pair, options->setting_count),
                    options->setting_count}};
    LEAT_TRY(errand_check_settings(errand, options->settings, options->setting_count));
    for (size_t i = 0; i < options->setting_count; i++)
        topic.configs.items[i] = (struct config_pair){leat_str(options->settings[i].name),
                                                      leat_str(options->settings[i].value)};
    struct create_topics_request request = {{&topic, 1}, errand_time_left_ms(errand), false};
    LEAT_TRY(errand_ask(errand, &(struct call){.route = ROUTE_CONTROLLER,
                                               .key = API_CREATE_TOPICS,
                                               .max_version = CREATE_TOPICS_VERSION,
                                               .request = &request,
                                               .error_in = error_in_create_topics}));
    await_change(errand, name, MAX(options->partitions, 1));
    return LEAT_OK;
}

leat_status leat_create_topic(leat_client *client, const char *topic, const leat_new_topic *given,
                              leat_error *err)
{
    leat_new_topic options;
    LEAT_TRY(topic_check_name(leat_str(topic), err));
    LEAT_TRY(options_copy("leat_new_topic", given, &options, sizeof options, err));
    if (options.partitions < 0 || options.replicas < 0 || options.replicas > INT16_MAX)
        return error_set(err, LEAT_INVALID,
                         "a topic cannot have %" PRId32 " partitions of %" PRId32 " replicas",
                         options.partitions, options.replicas);
    struct errand errand = errand_begin(client);
    return errand_end(&errand, create_topic(&errand, topic, &options), err, "create topic %s",
                      topic);
}

/* By id where the broker has them. A request that was given up for lost may yet arrive, and must
 * not delete a later topic of the same name. */
static leat_status delete_topic(struct errand *errand, const char *name)
{
    const struct metadata_topic *topic = NULL;
    LEAT_TRY(errand_describe_topic(errand, name, &topic));
    leat_bytes plain_name = leat_str(name);
    struct doomed_topic doomed = {.name = leat_str(uuid_is_zero(topic->id) ? name : NULL),
                                  .id = topic->id};
    struct delete_topics_request request = {
        {&doomed, 1}, {&plain_name, 1}, errand_time_left_ms(errand)};
    LEAT_TRY(errand_ask(errand, &(struct call){.route = ROUTE_CONTROLLER,
                                               .key = API_DELETE_TOPICS,
                                               .max_version = DELETE_TOPICS_VERSION,
                                               .request = &request,
                                               .error_in = error_in_delete_topics}));
    await_change(errand, name, 0);
    return LEAT_OK;
}

leat_status leat_delete_topic(leat_client *client, const char *topic, leat_error *err)
{
    LEAT_TRY(topic_check_name(leat_str(topic), err));
    struct errand errand = errand_begin(client);
    return errand_end(&errand, delete_topic(&errand, topic), err, "delete topic %s", topic);
}

leat_status leat_add_partitions(leat_client *client, const char *topic, int32_t total,
                                leat_error *err)
{
    LEAT_TRY(topic_check_name(leat_str(topic), err));
    struct errand errand = errand_begin(client);
    struct growing_topic growing = {.name = leat_str(topic), .partition_count = total};
    struct create_partitions_request request = {{&growing, 1}, errand_time_left_ms(&errand), false};
    leat_status status =
        errand_ask(&errand, &(struct call){.route = ROUTE_CONTROLLER,
                                           .key = API_CREATE_PARTITIONS,
                                           .max_version = CREATE_PARTITIONS_VERSION,
                                           .request = &request,
                                           .error_in = error_in_create_partitions});
    if (status == LEAT_OK)
        await_change(&errand, topic, total);
    return errand_end(&errand, status, err, "add partitions to %s", topic);
}

static int compare_partitions(const void *a, const void *b)
{
    int32_t first = (*(leat_partition *const *)a)->index;
    int32_t second = (*(leat_partition *const *)b)->index;
    return (first > second) - (first < second);
}

static bool starts_with(leat_bytes name, const char *prefix)
{
    return bytes_is(bytes_of(name.data, MIN(name.size, strlen(prefix))), prefix);
}

static void copy_topic(leat_topics *topics, const struct metadata_topic *said)
{
    leat_topic *topic = topics->items[topics->count++];
    *topic =
        (leat_topic){.name = result_text(topics, said->name),
                     .id = result_text(topics, leat_str(uuid_format(said->id).text)),
                     .internal = said->internal || starts_with(said->name, JOB_PREFIX) ||
                                 starts_with(said->name, SNAPSHOT_PREFIX),
                     .partition_count = said->partitions.count,
                     .partitions = RESULT_LIST(topics, leat_partition, said->partitions.count)};
    for (size_t i = 0; i < said->partitions.count; i++) {
        const struct metadata_partition *from = &said->partitions.items[i];
        leat_partition *partition = topic->partitions[i];
        *partition = (leat_partition){
            .index = from->index, .leader = from->leader, .leader_epoch = from->leader_epoch};
        partition->replicas = result_nodes(topics, from->replicas, &partition->replica_count);
        partition->in_sync = result_nodes(topics, from->in_sync, &partition->in_sync_count);
    }
    qsort((void *)topic->partitions, topic->partition_count, sizeof(leat_partition *),
          compare_partitions);
}

static int compare_topics(const void *a, const void *b)
{
    return strcmp((*(leat_topic *const *)a)->name, (*(leat_topic *const *)b)->name);
}

static bool is_wanted(const char *list, leat_bytes name)
{
    leat_bytes rest = leat_str(list);
    for (leat_bytes item; name_list_next(&rest, &item);)
        if (topic_matches(item, name))
            return true;
    return list == NULL;
}

static leat_status check_present(struct errand *errand, const struct metadata_response *response,
                                 leat_bytes name)
{
    int code = KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
    for (size_t i = 0; i < response->topics.count; i++)
        if (bytes_equal(response->topics.items[i].name, name))
            code = response->topics.items[i].error;
    return code == KAFKA_NONE ? LEAT_OK
                              : kafka_error_set(&errand->error, code, "%.*s", BYTES_ARG(name));
}

static leat_status describe_topics(struct errand *errand, const char *list, leat_topics **result)
{
    leat_bytes *names = ARENA_NEW(&errand->arena, leat_bytes, leat_str(list).size / 2 + 1);
    size_t count = 0;
    bool wants_all = list == NULL;
    leat_bytes rest = leat_str(list);
    for (leat_bytes item; name_list_next(&rest, &item);) {
        wants_all |= topic_is_pattern(item);
        if (!topic_is_pattern(item))
            names[count++] = item;
    }
    const struct metadata_response *response;
    LEAT_TRY(errand_describe(errand, wants_all ? NULL : names, count, &response));
    for (size_t i = 0; i < count; i++)
        LEAT_TRY(check_present(errand, response, names[i]));

    leat_topics *topics = *result = result_new(sizeof *topics);
    topics->items = RESULT_LIST(topics, leat_topic, response->topics.count);
    for (size_t i = 0; i < response->topics.count; i++) {
        const struct metadata_topic *said = &response->topics.items[i];
        if (said->error == KAFKA_NONE && said->name.size > 0 && is_wanted(list, said->name))
            copy_topic(topics, said);
    }
    qsort((void *)topics->items, topics->count, sizeof(leat_topic *), compare_topics);
    return LEAT_OK;
}

leat_status leat_describe_topics(leat_client *client, const char *topics, leat_topics **result,
                                 leat_error *err)
{
    *result = NULL;
    if (topics != NULL)
        LEAT_TRY(topic_check_list(topics, err));
    struct errand errand = errand_begin(client);
    return errand_end(&errand, describe_topics(&errand, topics, result), err, "look up topics");
}

static int compare_brokers(const void *a, const void *b)
{
    int32_t first = (*(leat_broker *const *)a)->id;
    int32_t second = (*(leat_broker *const *)b)->id;
    return (first > second) - (first < second);
}

static leat_status describe_cluster(struct errand *errand, leat_cluster **result)
{
    const struct metadata_response *response;
    LEAT_TRY(errand_describe(errand, &(leat_bytes){0}, 0, &response));
    leat_cluster *cluster = *result = result_new(sizeof *cluster);
    *cluster = (leat_cluster){
        .id = response->cluster_id.data == NULL ? "" : result_text(cluster, response->cluster_id),
        .controller = response->controller,
        .broker_count = response->brokers.count,
        .brokers = RESULT_LIST(cluster, leat_broker, response->brokers.count)};
    for (size_t i = 0; i < cluster->broker_count; i++) {
        const struct node_endpoint *said = &response->brokers.items[i];
        *cluster->brokers[i] = (leat_broker){said->id, result_text(cluster, said->host), said->port,
                                             result_text(cluster, said->rack)};
    }
    qsort((void *)cluster->brokers, cluster->broker_count, sizeof(leat_broker *), compare_brokers);
    return LEAT_OK;
}

leat_status leat_describe_cluster(leat_client *client, leat_cluster **cluster, leat_error *err)
{
    *cluster = NULL;
    struct errand errand = errand_begin(client);
    return errand_end(&errand, describe_cluster(&errand, cluster), err, "describe the cluster");
}
