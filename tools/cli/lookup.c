#include "tools/cli/lookup.h"

#include "common/base/error.h"
#include "common/base/text.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_TOPIC_NAME_BYTES = 249
};

leat_status check_topic_names(struct invocation *call, const struct words *names, leat_error *err)
{
    static const char legal[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i];
        size_t size = strlen(name);
        if (size == 0 || size > MAX_TOPIC_NAME_BYTES || strspn(name, legal) < size)
            return command_misuse(call, err,
                                  "'%.260s' cannot name a topic: use 1 to %d ASCII letters, "
                                  "digits, '.', '_' and '-'",
                                  name, MAX_TOPIC_NAME_BYTES);
    }
    return LEAT_OK;
}

leat_status lookup_not_found(const char *kind, const struct suggestion *suggestion, leat_error *err)
{
    if (suggestion->best != NULL)
        return error_set(err, LEAT_NOT_FOUND, "there is no %s '%.*s'; did you mean '%s'?", kind,
                         BYTES_ARG(suggestion->wrong), suggestion->best);
    return error_set(err, LEAT_NOT_FOUND, "there is no %s '%.*s'; see 'leat %s list'", kind,
                     BYTES_ARG(suggestion->wrong), kind);
}

leat_status lookup_topic(leat_client *client, const char *name, leat_topics **result,
                         leat_error *err)
{
    leat_topics *topics = NULL;
    leat_status status = leat_describe_topics(client, name, result != NULL ? result : &topics, err);
    if (status == LEAT_NOT_FOUND) {
        struct suggestion suggestion = {.wrong = leat_str(name)};
        if (leat_describe_topics(client, NULL, &topics, NULL) == LEAT_OK)
            for (size_t i = 0; i < topics->count; i++)
                suggestion_offer(&suggestion, topics->items[i]->name);
        lookup_not_found("topic", &suggestion, err);
    }
    leat_free(topics);
    return status;
}

leat_status lookup_group(leat_client *client, const char *name, leat_group **result,
                         leat_error *err)
{
    leat_group *group = NULL;
    leat_status status = leat_describe_group(client, name, result != NULL ? result : &group, err);
    if (status == LEAT_NOT_FOUND) {
        struct suggestion suggestion = {.wrong = leat_str(name)};
        leat_groups *groups = NULL;
        if (leat_list_groups(client, &groups, NULL) == LEAT_OK)
            for (size_t i = 0; i < groups->count; i++)
                suggestion_offer(&suggestion, groups->items[i]->name);
        lookup_not_found("group", &suggestion, err);
        leat_free(groups);
    }
    leat_free(group);
    return status;
}

leat_status lookup_places_as(leat_client *client, const char *topic, int64_t partition,
                             leat_where where, bool stable, struct places *places, leat_error *err)
{
    LEAT_TRY(lookup_topic(client, topic, NULL, err));
    leat_offsets *found;
    LEAT_TRY(stable ? leat_find_stable_offsets(client, topic, where, &found, err)
                    : leat_find_offsets(client, topic, where, &found, err));
    size_t count = found->count;
    for (size_t i = 0; i < count; i++) {
        const leat_offset *item = &found->items[i];
        if (partition == LEAT_ALL_PARTITIONS || partition == item->partition)
            *VECTOR_PUSH(places) = (leat_offset){.topic = topic,
                                                 .partition = item->partition,
                                                 .offset = item->offset,
                                                 .time_ms = item->time_ms};
    }
    leat_free(found);
    if (partition >= (int64_t)count)
        return error_set(err, LEAT_INVALID,
                         "topic '%s' has no partition %" PRId64 "; its last is %zu", topic,
                         partition, count - 1);
    return LEAT_OK;
}

leat_status lookup_places(leat_client *client, const char *topic, int64_t partition,
                          leat_where where, struct places *places, leat_error *err)
{
    return lookup_places_as(client, topic, partition, where, false, places, err);
}

int compare_places(const void *left, const void *right)
{
    const leat_offset *a = left;
    const leat_offset *b = right;
    int order = strcmp(a->topic, b->topic);
    return order != 0 ? order : (a->partition > b->partition) - (a->partition < b->partition);
}

int64_t offset_in(const leat_offsets *offsets, const char *topic, int32_t partition)
{
    if (offsets == NULL || offsets->count == 0)
        return LEAT_NO_OFFSET;
    leat_offset key = {.topic = topic, .partition = partition};
    const leat_offset *found =
        bsearch(&key, offsets->items, offsets->count, sizeof key, compare_places);
    return found == NULL ? LEAT_NO_OFFSET : found->offset;
}

void words_add_once(struct words *words, const char *word)
{
    for (size_t i = 0; i < words->count; i++)
        if (strcmp(words->items[i], word) == 0)
            return;
    *VECTOR_PUSH(words) = word;
}
