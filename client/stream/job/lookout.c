#include "client/stream/job/lookout.h"

#include "client/core/topic_name.h"
#include "client/stream/job/inquiry.h"
#include "common/wire/kafka_error.h"

#include <stdlib.h>

static bool is_named(const struct lookout *lookout, const struct topic *topic)
{
    for (size_t i = 0; i < lookout->named.count; i++)
        if (lookout->named.items[i] == topic)
            return true;
    return false;
}

static void watch(struct lookout *lookout, leat_bytes name)
{
    struct metadata *metadata = &lookout->client->metadata;
    struct topic *topic = metadata_get_topic(metadata, name);
    if (is_named(lookout, topic))
        return;
    topic->watchers++;
    *VECTOR_PUSH(&lookout->named) = topic;
    if (topic->partition_count == 0)
        lookout->ticket = metadata_ask_now(metadata);
}

void lookout_open(struct lookout *lookout, leat_client *client, const char *list)
{
    *lookout = (struct lookout){.client = client, .list = list};
    client_lock(client);
    leat_bytes rest = leat_str(list);
    for (leat_bytes item; name_list_next(&rest, &item);) {
        if (topic_is_pattern(item))
            lookout->has_patterns = true;
        else
            watch(lookout, item);
    }
    client->metadata.pattern_watchers += lookout->has_patterns;
    lookout->ticket = metadata_ask_now(&client->metadata);
    client_unlock(client);
}

void lookout_close(struct lookout *lookout)
{
    if (lookout->client == NULL)
        return;
    client_lock(lookout->client);
    for (size_t i = 0; i < lookout->named.count; i++)
        lookout->named.items[i]->watchers--;
    lookout->client->metadata.pattern_watchers -= lookout->has_patterns;
    client_unlock(lookout->client);
    free((void *)lookout->named.items);
    free(lookout->topics.items);
    *lookout = (struct lookout){0};
}

void lookout_follow(struct lookout *lookout, const char *name)
{
    client_lock(lookout->client);
    watch(lookout, leat_str(name));
    client_unlock(lookout->client);
}

bool lookout_covers(const struct lookout *lookout, const char *name, bool by_name)
{
    leat_bytes rest = leat_str(lookout->list);
    for (leat_bytes item; name_list_next(&rest, &item);)
        if (by_name ? bytes_is(item, name) : topic_matches(item, leat_str(name)))
            return true;
    return false;
}

static bool is_in_doubt(const struct metadata *metadata, const struct topic *topic)
{
    if (topic->partition_count > 0)
        return false;
    if (topic->error == KAFKA_UNKNOWN_TOPIC_OR_PARTITION)
        return metadata->refreshed_at_ms - topic->missing_since_ms < MISSING_AFTER_MS;
    return topic->error == KAFKA_NONE || kafka_error_is_retriable(topic->error);
}

static int compare_sightings(const void *a, const void *b)
{
    return strcmp(((const struct sighting *)a)->name, ((const struct sighting *)b)->name);
}

static bool refresh(struct lookout *lookout, struct metadata *metadata)
{
    lookout->ticket = metadata->answered + 1;
    for (size_t i = 0; i < lookout->named.count; i++) {
        if (is_in_doubt(metadata, lookout->named.items[i])) {
            metadata_ask(metadata);
            return false;
        }
    }
    lookout->topics.count = 0;
    TABLE_EACH (struct topic, topic, &metadata->topics)
        if ((topic->partition_count > 0 && lookout_covers(lookout, topic->name, false)) ||
            is_named(lookout, topic))
            *VECTOR_PUSH(&lookout->topics) =
                (struct sighting){topic->name, topic->id, topic->partition_count, topic->error};
    if (lookout->topics.count > 1)
        qsort(lookout->topics.items, lookout->topics.count, sizeof(struct sighting),
              compare_sightings);
    return true;
}

bool lookout_poll(struct lookout *lookout)
{
    struct metadata *metadata = &lookout->client->metadata;
    client_lock(lookout->client);
    bool has_news = metadata_answered(metadata, lookout->ticket) && refresh(lookout, metadata);
    client_unlock(lookout->client);
    return has_news;
}
