/* Refreshing the view, and the topics in it. nodes.c has the brokers. */
#include "client/core/client.h"

#include "common/wire/kafka_error.h"

#include <stdlib.h>

#define METADATA_VERSION 12
/* This long without a refresh, and the next one is not held back. */
#define CALM_MS 2000
/* Ample for the news behind a true hint to reach the broker that it names. */
#define HINT_LASTS_MS 2000
#define DEFAULT_BROKER "127.0.0.1:9092"

leat_status metadata_init(struct metadata *metadata, leat_client *client, const char *brokers,
                          leat_error *err)
{
    *metadata = (struct metadata){.client = client, .controller = -1};
    return scouts_init(&metadata->scouts, client, brokers == NULL ? DEFAULT_BROKER : brokers, err);
}

struct topic *metadata_get_topic(struct metadata *metadata, leat_bytes name)
{
    struct topic *topic = table_get(&metadata->topics, name);
    if (topic == NULL) {
        topic = NEW(struct topic);
        topic->name = mem_format("%.*s", BYTES_ARG(name));
        table_put(&metadata->topics, leat_str(topic->name), topic);
    }
    return topic;
}

struct topic *metadata_find_topic(const struct metadata *metadata, leat_bytes name, struct uuid id)
{
    if (uuid_is_zero(id))
        return table_get(&metadata->topics, name);
    return table_get(&metadata->topics_by_id, bytes_of(&id, sizeof id));
}

/* Another id than before means another topic. */
static void set_id(struct metadata *metadata, struct topic *topic, struct uuid id)
{
    leat_bytes key = bytes_of(&topic->id, sizeof topic->id);
    if (table_get(&metadata->topics_by_id, key) == topic)
        table_remove(&metadata->topics_by_id, key);
    if (topic->partition_count > 0)
        topic->incarnation++;
    topic->partition_count = 0;
    topic->id = id;
    if (!uuid_is_zero(id))
        table_put(&metadata->topics_by_id, key, topic);
}

void metadata_clear(struct metadata *metadata)
{
    TABLE_EACH (struct topic, topic, &metadata->topics) {
        free(topic->name);
        free(topic->leaders);
        free(topic);
    }
    table_free(&metadata->topics);
    table_free(&metadata->topics_by_id);
    scouts_free(&metadata->scouts);
    free(metadata->nodes.items);
}

static uint64_t want_refresh(struct metadata *metadata)
{
    if (metadata->wanted <= metadata->sent) {
        metadata->wanted = metadata->sent + 1;
        client_kick(metadata->client);
    }
    return metadata->wanted;
}

uint64_t metadata_ask(struct metadata *metadata)
{
    metadata->in_doubt = true;
    return want_refresh(metadata);
}

void metadata_ask_again(struct metadata *metadata)
{
    if (!metadata->in_flight)
        metadata_ask(metadata);
}

uint64_t metadata_ask_now(struct metadata *metadata)
{
    metadata->urgent = true;
    client_kick(metadata->client);
    return want_refresh(metadata);
}

void metadata_raise_alarm(struct metadata *metadata)
{
    metadata->in_doubt = true;
    metadata_ask_now(metadata);
}

void metadata_ask_to_create(struct metadata *metadata, struct topic *topic)
{
    topic->create = metadata->create_wanted = true;
    metadata_ask(metadata);
}

void metadata_note_refusal(struct metadata *metadata, struct topic *topic, int32_t partition,
                           int error, struct leader_hint hint)
{
    if (partition >= topic->partition_count)
        return;
    struct leader *leader = &topic->leaders[partition];
    if (hint.id >= 0 && hint.epoch > leader->epoch) {
        *leader = (struct leader){.node = hint.id,
                                  .epoch = hint.epoch,
                                  .hint_lasts_until_ms = metadata->client->now_ms + HINT_LASTS_MS};
        metadata_ask(metadata); /* Others may have moved with it. */
    } else if (error_suggests_failover(error) || kafka_error_needs_metadata(error)) {
        if (!leader->has_refused)
            metadata_raise_alarm(metadata);
        leader->has_refused = true;
        metadata_ask(metadata);
    }
}

bool error_suggests_failover(int error)
{
    /* A leader that is deposed ends what was waiting on it as timed out. */
    return (kafka_error_needs_metadata(error) && error != KAFKA_STORAGE_ERROR) ||
           error == KAFKA_REQUEST_TIMED_OUT || error == KAFKA_UNKNOWN_LEADER_EPOCH ||
           error == KAFKA_OFFSET_NOT_AVAILABLE;
}

/* Whether a second broker now says what the first did, or there is no second to ask. */
static bool is_confirmed(const struct metadata *metadata, struct topic *topic, int32_t sender)
{
    if (topic->witness < 0)
        topic->witness = sender;
    return (sender >= 0 && sender != topic->witness) || !metadata_lists_another(metadata, sender);
}

/* M3. A broker that has just started, or lags, may deny a topic that the others have. */
static void note_missing(struct metadata *metadata, struct topic *topic, int32_t sender)
{
    leat_client *client = metadata->client;
    if (topic->error != KAFKA_UNKNOWN_TOPIC_OR_PARTITION) {
        topic->missing_since_ms = client->now_ms;
        topic->rumoured_id = (struct uuid){{0}};
        topic->witness = -1;
    }
    topic->error = KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
    if (topic->partition_count == 0)
        return;
    if (is_confirmed(metadata, topic, sender) &&
        client->now_ms - topic->missing_since_ms >= client->options.connect_timeout_ms)
        set_id(metadata, topic, (struct uuid){{0}});
    else
        metadata_ask(metadata);
}

/* M2 */
static bool is_false_hint(const struct metadata *metadata, const struct leader *leader)
{
    if (leader->hint_lasts_until_ms == 0 || metadata->client->now_ms < leader->hint_lasts_until_ms)
        return false;
    const struct node *node = metadata_get_node(metadata, leader->node);
    return leader->has_refused || node == NULL || !node->listed;
}

static void absorb_partitions(const struct metadata *metadata, struct topic *topic,
                              const struct metadata_topic *said)
{
    int32_t count = (int32_t)said->partitions.count;
    if (count > topic->partition_count) {
        topic->leaders = mem_resize(topic->leaders, (size_t)count, sizeof *topic->leaders);
        while (topic->partition_count < count)
            topic->leaders[topic->partition_count++] = NO_LEADER;
    }
    /* Without ids a lower epoch may well be a new topic's. */
    bool epochs_compare = !uuid_is_zero(said->id);
    for (int32_t i = 0; i < count; i++) {
        const struct metadata_partition *partition = &said->partitions.items[i];
        if (partition->index < 0 || partition->index >= count)
            continue;
        struct leader *leader = &topic->leaders[partition->index];
        /* Within an epoch, "no leader" is only that broker's own lack of contact with it. */
        bool is_news = partition->leader_epoch > leader->epoch ||
                       (partition->leader_epoch == leader->epoch && partition->leader >= 0 &&
                        partition->leader != leader->node);
        if (partition->leader_epoch == leader->epoch)
            leader->hint_lasts_until_ms = 0;
        if (is_news || !epochs_compare || partition->leader_epoch < 0 ||
            is_false_hint(metadata, leader))
            *leader = (struct leader){.node = partition->leader, .epoch = partition->leader_epoch};
    }
}

/* M3. Another id means another topic of that name, but a broker that lags may give an earlier one.
 * Returns whether the answer is about the topic that the name now stands for. */
static bool settle_id(struct metadata *metadata, struct topic *topic, struct uuid id,
                      int32_t sender)
{
    if (!uuid_equal(id, topic->rumoured_id))
        topic->witness = -1;
    topic->rumoured_id = id;
    if (uuid_is_zero(id) || uuid_equal(id, topic->id))
        return true;
    if (!uuid_is_zero(topic->id) && !is_confirmed(metadata, topic, sender)) {
        metadata_ask(metadata);
        return false;
    }
    set_id(metadata, topic, id);
    return true;
}

static void absorb_topics(struct metadata *metadata, const struct metadata_response *response,
                          int32_t sender)
{
    for (size_t i = 0; i < response->topics.count; i++) {
        const struct metadata_topic *said = &response->topics.items[i];
        if (said->name.size == 0 || memchr(said->name.data, 0, said->name.size) != NULL)
            continue;
        struct topic *topic = metadata_get_topic(metadata, said->name);
        topic->answered = metadata->sent;
        if (said->error == KAFKA_UNKNOWN_TOPIC_OR_PARTITION) {
            note_missing(metadata, topic, sender);
            continue;
        }
        topic->error = said->error;
        if (said->error != KAFKA_NONE)
            continue;
        if (settle_id(metadata, topic, said->id, sender))
            absorb_partitions(metadata, topic, said);
    }
}

enum scope {
    SCOPE_WATCHED,
    SCOPE_ALL,
    SCOPE_CREATE,
};

static void absorb(struct metadata *metadata, const struct metadata_response *response,
                   enum scope scope, int32_t sender)
{
    for (size_t i = 0; i < metadata->nodes.count; i++)
        metadata->nodes.items[i].listed = false;
    for (size_t i = 0; i < response->brokers.count; i++) {
        const struct node_endpoint *broker = &response->brokers.items[i];
        metadata_learn_node(metadata, broker->id, broker->host, broker->port);
    }
    metadata->controller = response->controller;
    metadata->listed_at_ms = metadata->client->now_ms;
    if (response->brokers.count == 1) /* By whatever name it was dialled. */
        sender = response->brokers.items[0].id;
    absorb_topics(metadata, response, sender);
    if (scope == SCOPE_ALL) {
        TABLE_EACH (struct topic, topic, &metadata->topics) {
            if (topic->answered != metadata->sent)
                note_missing(metadata, topic, sender);
            topic->answered = metadata->sent;
        }
    }
    if (scope != SCOPE_CREATE)
        metadata->answered = metadata->sent;
    metadata->client->changed = true;
}

static void on_reply(void *context, const struct reply *reply)
{
    struct metadata *metadata = context;
    leat_client *client = metadata->client;
    const struct metadata_response *response = reply->response;
    metadata->in_flight = false;
    /* A broker that lists none has not finished starting. */
    if (reply->failure == NULL && response->brokers.count > 0) {
        absorb(metadata, response, (enum scope)reply->tag, scout_node(reply->link));
        if (reply->tag == SCOPE_CREATE)
            return;
    } else {
        metadata_ask(metadata);
    }
    if (client->now_ms - metadata->refreshed_at_ms > CALM_MS)
        metadata->backoff.delay_ms = 0;
    metadata->refreshed_at_ms = client->now_ms;
    client_back_off_briefly(client, &metadata->backoff);
}

static void send_request(struct metadata *metadata, struct link *link)
{
    enum scope scope = metadata->create_wanted          ? SCOPE_CREATE
                       : metadata->pattern_watchers > 0 ? SCOPE_ALL
                                                        : SCOPE_WATCHED;
    struct metadata_request body = {.allow_auto_create = scope == SCOPE_CREATE};
    if (scope != SCOPE_ALL) {
        body.topics.items = mem_zalloc(metadata->topics.count + 1, sizeof *body.topics.items);
        TABLE_EACH (struct topic, topic, &metadata->topics) {
            if (scope == SCOPE_CREATE ? topic->create : topic->watchers > 0)
                body.topics.items[body.topics.count++].name = leat_str(topic->name);
            topic->create = false;
        }
    }
    metadata->create_wanted = false;
    metadata->in_flight = true;
    if (metadata->urgent)
        metadata->backoff = (struct backoff){0};
    metadata->urgent = metadata->in_doubt = false;
    metadata->last_asked = link;
    if (scope != SCOPE_CREATE)
        metadata->sent++;
    link_send(link, &(struct request){.key = API_METADATA,
                                      .max_version = METADATA_VERSION,
                                      .body = &body,
                                      .done = on_reply,
                                      .context = metadata,
                                      .tag = scope});
    free(body.topics.items);
}

void metadata_step(struct metadata *metadata)
{
    leat_client *client = metadata->client;
    bool in_use = !list_is_empty(&client->parts);
    if (!metadata->in_flight && in_use &&
        client_due(client, metadata->refreshed_at_ms + client->options.metadata_max_age_ms))
        metadata->wanted = metadata->sent + 1;
    if (!metadata->in_flight && metadata->wanted > metadata->sent &&
        (metadata->urgent || client_due(client, metadata->backoff.until_ms))) {
        struct link *link = metadata->in_doubt
                                ? scouts_pick_another(&metadata->scouts, &metadata->last_asked)
                                : scouts_pick(&metadata->scouts);
        if (link != NULL)
            send_request(metadata, link);
    }
    scouts_watch(&metadata->scouts);
}
