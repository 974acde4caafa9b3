#include "client/consumer/roll.h"

#include "common/wire/kafka_error.h"

#include <stdlib.h>

/* Fewer than this are not worth a place in the broker's cache. */
#define FEWEST_PARTITIONS 16
#define NO_SESSION (-1)

struct roll_key {
    const struct topic *topic; /* Lasts as long as the client. */
    int64_t partition;
};

struct roll_entry {
    struct roll_key key;
    struct uuid topic_id;
    struct fetch_request_partition question;
    bool wanted;
};

static struct roll_entry *entry_of(const struct roll *roll, const struct feed *feed)
{
    struct roll_key key = {feed->topic, feed->partition};
    return table_get(&roll->entries, bytes_of(&key, sizeof key));
}

static void start_afresh(struct roll *roll)
{
    TABLE_EACH (struct roll_entry, entry, &roll->entries)
        free(entry);
    table_free(&roll->entries);
    roll->epoch = 0;
}

struct roll *rolls_get(struct rolls *rolls, int32_t node)
{
    for (size_t i = 0; i < rolls->all.count; i++)
        if (rolls->all.items[i].node == node)
            return &rolls->all.items[i];
    struct roll *roll = VECTOR_PUSH(&rolls->all);
    *roll = (struct roll){.node = node};
    return roll;
}

void rolls_free(struct rolls *rolls)
{
    for (size_t i = 0; i < rolls->all.count; i++)
        start_afresh(&rolls->all.items[i]);
    free(rolls->all.items);
}

/* False if the session will not do. A broker does not say again where a partition ends, and a feed
 * that has just been placed needs to hear that. */
static bool mark_wanted(struct roll *roll, struct feed *const *feeds, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct roll_entry *entry = entry_of(roll, feeds[i]);
        if (entry == NULL)
            continue;
        if (!feeds[i]->latest_is_fresh || !uuid_equal(entry->topic_id, feeds[i]->topic->id))
            return false;
        entry->wanted = true;
    }
    return true;
}

static void forget_unwanted(struct roll *roll, struct arena *arena, struct fetch_request *body)
{
    size_t count = 0;
    TABLE_EACH (const struct roll_entry, entry, &roll->entries)
        count += !entry->wanted;
    int32_t *partitions = ARENA_NEW(arena, int32_t, count);
    body->forgotten.items = ARENA_NEW(arena, struct fetch_forgotten_topic, count);
    TABLE_EACH (struct roll_entry, entry, &roll->entries) {
        if (entry->wanted) {
            entry->wanted = false;
            continue;
        }
        *partitions = entry->question.index;
        body->forgotten.items[body->forgotten.count++] = (struct fetch_forgotten_topic){
            leat_str(entry->key.topic->name), entry->topic_id, {partitions++, 1}};
        free(table_remove(&roll->entries, bytes_of(&entry->key, sizeof entry->key)));
    }
}

void roll_begin(struct roll *roll, struct feed *const *feeds, size_t count, bool by_id,
                struct arena *arena, struct fetch_request *body)
{
    if (roll->epoch > 0 && count >= FEWEST_PARTITIONS && by_id == roll->by_id &&
        mark_wanted(roll, feeds, count))
        forget_unwanted(roll, arena, body);
    else
        start_afresh(roll);
    roll->by_id = by_id;
    if (count < FEWEST_PARTITIONS)
        roll->epoch = NO_SESSION;
    /* A full fetch that names a session closes it. */
    body->session_id = roll->session_id;
    body->session_epoch = roll->epoch;
}

bool roll_must_name(struct roll *roll, const struct feed *feed,
                    const struct fetch_request_partition *question)
{
    if (roll->epoch == NO_SESSION)
        return true;
    struct roll_entry *entry = entry_of(roll, feed);
    if (entry == NULL) {
        entry = NEW(struct roll_entry);
        entry->key = (struct roll_key){feed->topic, feed->partition};
        entry->topic_id = feed->topic->id;
        table_put(&roll->entries, bytes_of(&entry->key, sizeof entry->key), entry);
    } else if (entry->question.offset == question->offset &&
               entry->question.leader_epoch == question->leader_epoch &&
               entry->question.last_fetched_epoch == question->last_fetched_epoch) {
        return false;
    }
    entry->question = *question;
    return true;
}

bool roll_end(struct roll *roll, const struct fetch_response *response)
{
    bool was_partial = roll->epoch > 0;
    bool succeeded = response != NULL && response->error == KAFKA_NONE;
    if (succeeded)
        roll->session_id = response->session_id;
    if (succeeded && roll->session_id != 0 && roll->epoch != NO_SESSION)
        roll->epoch = roll->epoch == INT32_MAX ? 1 : roll->epoch + 1;
    else
        start_afresh(roll);
    /* An error about the session is mended by the full fetch that comes next. */
    return was_partial && response != NULL;
}
