#include "broker/api/fetch_session.h"

#include "broker/cluster/topic_name.h"
#include "common/base/table.h"
#include "common/wire/kafka_error.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define INDEX_BYTES sizeof(int32_t)

struct entry {
    struct fetch_session *session;
    struct list link; /* In `changed` or `due`, unless it is quiet. */
    uint64_t turn;
    struct fetch_request_partition asked;
    struct partition_marks told;
    struct partition *watched; /* Retained from when it goes quiet until it is due. */
    struct change_watch watch;
    size_t key_size;
    uint8_t key[]; /* The partition's index, and then its topic's name or id. */
};

struct fetch_session {
    bool by_id;
    unsigned circumstances;
    struct table entries;
    uint64_t turns;
    struct list due;
    VECTOR(struct entry *) places;
    /* For the two below, which any thread may reach while it holds a partition's lock. */
    pthread_mutex_t lock;
    struct list changed;
    struct waiter *waiter;
};

struct key {
    uint8_t data[INDEX_BYTES + TOPIC_NAME_MAX];
};

static leat_bytes make_key(const struct fetch_session *session, struct key *key, leat_bytes name,
                           const struct uuid *id, int32_t index)
{
    leat_bytes topic = session->by_id ? bytes_of(id, sizeof *id) : name;
    memcpy(key->data, &index, INDEX_BYTES);
    if (topic.size > 0)
        memcpy(key->data + INDEX_BYTES, topic.data, topic.size);
    return bytes_of(key->data, INDEX_BYTES + topic.size);
}

static leat_bytes topic_of(const struct entry *entry)
{
    return bytes_of(entry->key + INDEX_BYTES, entry->key_size - INDEX_BYTES);
}

static void on_changed(struct change_watch *watch)
{
    struct entry *entry = CONTAINER_OF(watch, struct entry, watch);
    struct fetch_session *session = entry->session;
    pthread_mutex_lock(&session->lock);
    list_push(&session->changed, &entry->link);
    if (session->waiter != NULL)
        waiter_wake(session->waiter);
    pthread_mutex_unlock(&session->lock);
}

/* Leaves it unwatched and in neither list. */
static void detach(struct entry *entry)
{
    watch_end(&entry->watch.watch);
    partition_release(entry->watched);
    entry->watched = NULL;
    pthread_mutex_lock(&entry->session->lock);
    list_remove(&entry->link);
    pthread_mutex_unlock(&entry->session->lock);
}

static void make_due(struct entry *entry)
{
    detach(entry);
    list_push(&entry->session->due, &entry->link);
}

static void free_entry(struct entry *entry)
{
    if (entry != NULL)
        detach(entry);
    free(entry);
}

struct fetch_session *fetch_session_new(bool by_id)
{
    struct fetch_session *session = NEW(struct fetch_session);
    session->by_id = by_id;
    list_init(&session->due);
    list_init(&session->changed);
    pthread_mutex_init(&session->lock, NULL);
    return session;
}

void fetch_session_free(struct fetch_session *session)
{
    if (session == NULL)
        return;
    TABLE_EACH (struct entry, entry, &session->entries)
        free_entry(entry);
    table_free(&session->entries);
    free(session->places.items);
    pthread_mutex_destroy(&session->lock);
    free(session);
}

bool fetch_session_is_by_id(const struct fetch_session *session)
{
    return session->by_id;
}

size_t fetch_session_size(const struct fetch_session *session)
{
    return session->entries.count;
}

size_t fetch_session_growth(const struct fetch_session *session, const struct fetch_request *body)
{
    size_t growth = 0;
    struct key room;
    for (size_t t = 0; t < body->topics.count; t++) {
        const struct fetch_request_topic *topic = &body->topics.items[t];
        if (topic->name.size > TOPIC_NAME_MAX)
            return SIZE_MAX;
        for (size_t p = 0; p < topic->partitions.count; p++) {
            int32_t index = topic->partitions.items[p].index;
            leat_bytes key = make_key(session, &room, topic->name, &topic->id, index);
            growth += table_get(&session->entries, key) == NULL;
        }
    }
    return growth;
}

static struct entry *find_or_add(struct fetch_session *session, leat_bytes key)
{
    struct entry *entry = table_get(&session->entries, key);
    if (entry != NULL)
        return entry;
    entry = mem_zalloc(1, sizeof *entry + key.size);
    entry->session = session;
    entry->turn = session->turns++;
    entry->told.high_watermark = -1;
    entry->key_size = key.size;
    memcpy(entry->key, key.data, key.size);
    table_put(&session->entries, bytes_of(entry->key, key.size), entry);
    return entry;
}

void fetch_session_update(struct fetch_session *session, const struct fetch_request *body)
{
    struct key room;
    for (size_t t = 0; t < body->topics.count; t++) {
        const struct fetch_request_topic *topic = &body->topics.items[t];
        for (size_t p = 0; p < topic->partitions.count; p++) {
            const struct fetch_request_partition *asked = &topic->partitions.items[p];
            struct entry *entry = find_or_add(
                session, make_key(session, &room, topic->name, &topic->id, asked->index));
            entry->asked = *asked;
            make_due(entry);
        }
    }
    for (size_t t = 0; t < body->forgotten.count; t++) {
        const struct fetch_forgotten_topic *topic = &body->forgotten.items[t];
        for (size_t p = 0; p < topic->partitions.count && topic->name.size <= TOPIC_NAME_MAX; p++) {
            int32_t index = topic->partitions.items[p];
            leat_bytes key = make_key(session, &room, topic->name, &topic->id, index);
            free_entry(table_remove(&session->entries, key));
        }
    }
}

static struct entry *take_changed(struct fetch_session *session)
{
    pthread_mutex_lock(&session->lock);
    struct list *link = list_pop(&session->changed);
    pthread_mutex_unlock(&session->lock);
    return link == NULL ? NULL : CONTAINER_OF(link, struct entry, link);
}

bool fetch_session_gather(struct fetch_session *session, unsigned circumstances)
{
    bool more = circumstances != session->circumstances;
    session->circumstances = circumstances;
    if (more) {
        TABLE_EACH (struct entry, entry, &session->entries)
            make_due(entry);
    }
    for (struct entry *entry; (entry = take_changed(session)) != NULL; more = true)
        make_due(entry);
    return more;
}

static int compare_turns(const void *a, const void *b)
{
    uint64_t first = (*(struct entry *const *)a)->turn;
    uint64_t second = (*(struct entry *const *)b)->turn;
    return (first > second) - (first < second);
}

static bool starts_topic(struct entry *const *places, size_t place)
{
    return place == 0 || !bytes_equal(topic_of(places[place]), topic_of(places[place - 1]));
}

struct fetch_request_topic_array fetch_session_due(struct fetch_session *session,
                                                   struct arena *arena)
{
    session->places.count = 0;
    LIST_EACH (link, &session->due)
        *VECTOR_PUSH(&session->places) = CONTAINER_OF(link, struct entry, link);
    struct entry **places = session->places.items;
    size_t count = session->places.count;
    if (count > 1)
        qsort(places, count, sizeof(struct entry *), compare_turns);
    size_t runs = 0;
    for (size_t i = 0; i < count; i++)
        runs += starts_topic(places, i);

    struct fetch_request_topic_array due = {ARENA_NEW(arena, struct fetch_request_topic, runs), 0};
    struct fetch_request_partition *asked = arena_alloc(arena, count * sizeof *asked);
    for (size_t i = 0; i < count; i++) {
        if (starts_topic(places, i)) {
            struct fetch_request_topic *topic = &due.items[due.count++];
            topic->partitions.items = &asked[i];
            if (session->by_id)
                memcpy(&topic->id, topic_of(places[i]).data, sizeof topic->id);
            else
                topic->name = arena_copy(arena, topic_of(places[i]));
        }
        asked[i] = places[i]->asked;
        due.items[due.count - 1].partitions.count++;
    }
    return due;
}

void fetch_session_notify(struct fetch_session *session, struct waiter *waiter)
{
    pthread_mutex_lock(&session->lock);
    session->waiter = waiter;
    if (waiter != NULL && !list_is_empty(&session->changed))
        waiter_wake(waiter);
    pthread_mutex_unlock(&session->lock);
}

bool fetch_session_answer(struct fetch_session *session, size_t place,
                          const struct fetch_response_partition *response,
                          struct partition *settled, int32_t leader_epoch)
{
    ASSERT(place < session->places.count);
    struct entry *entry = session->places.items[place];
    struct partition_marks marks = {response->log_start, response->last_stable,
                                    response->high_watermark};
    bool moved = !partition_marks_equal(marks, entry->told);
    entry->told = marks;
    if (response->records.size > 0)
        entry->turn = session->turns++;
    if (response->records.size > 0 || response->error != KAFKA_NONE ||
        response->divergence.epoch >= 0 || response->preferred_replica != NO_NODE)
        return true;
    /* Not the last stable offset: this way it is quiet at either isolation level. */
    if (settled != NULL && entry->asked.offset >= marks.high_watermark) {
        list_remove(&entry->link);
        entry->watched = partition_retain(settled);
        watch_for_change(&entry->watch, settled, leader_epoch, marks, on_changed);
    }
    return moved;
}
