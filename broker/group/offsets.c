/* An entry's key is its partition and then its topic's name, which `topic` points into. */
#include "broker/group/offsets.h"

#include <stdlib.h>

#define NAME_AT sizeof(int32_t)

static leat_bytes write_key(uint8_t *key, leat_bytes topic, int32_t partition)
{
    store_i32(key, partition);
    if (topic.size > 0)
        memcpy(key + NAME_AT, topic.data, topic.size);
    return bytes_of(key, NAME_AT + topic.size);
}

static size_t entry_size(leat_bytes topic)
{
    return sizeof(struct offset_entry) + NAME_AT + topic.size;
}

void offsets_free(struct offsets *offsets)
{
    TABLE_EACH (struct offset_entry, entry, &offsets->entries) {
        bytes_free(entry->value.metadata);
        free(entry);
    }
    table_free(&offsets->entries);
}

struct offset_entry *offsets_find(const struct offsets *offsets, leat_bytes topic,
                                  int32_t partition)
{
    uint8_t key[NAME_AT + OFFSETS_TOPIC_NAME_MAX_BYTES];
    if (topic.size > OFFSETS_TOPIC_NAME_MAX_BYTES)
        return NULL;
    return table_get(&offsets->entries, write_key(key, topic, partition));
}

struct offset_entry *offsets_open(struct offsets *offsets, leat_bytes topic, int32_t partition)
{
    ASSERT(topic.size <= OFFSETS_TOPIC_NAME_MAX_BYTES);
    struct offset_entry *entry = offsets_find(offsets, topic, partition);
    if (entry != NULL)
        return entry;
    entry = mem_zalloc(1, entry_size(topic));
    entry->topic = bytes_of(entry->key + NAME_AT, topic.size);
    entry->partition = partition;
    table_put(&offsets->entries, write_key(entry->key, topic, partition), entry);
    offsets->bytes += entry_size(topic);
    return entry;
}

void offsets_set(struct offsets *offsets, struct offset_entry *entry,
                 const struct offset_value *value)
{
    offsets->bytes -= entry->value.metadata.size;
    bytes_free(entry->value.metadata);
    entry->committed = value != NULL;
    entry->value = value == NULL ? (struct offset_value){0} : *value;
    leat_bytes metadata = entry->value.metadata;
    entry->value.metadata = metadata.size == 0 ? leat_str(NULL) : bytes_copy(metadata);
    offsets->bytes += metadata.size;
}

void offsets_settle(struct offsets *offsets, struct offset_entry *entry)
{
    if (entry->committed || entry->writes > 0 || entry->pending != NULL)
        return;
    table_remove(&offsets->entries, bytes_of(entry->key, NAME_AT + entry->topic.size));
    offsets->bytes -= entry_size(entry->topic);
    free(entry);
}

const struct offset_value *offset_entry_value(const struct offset_entry *entry,
                                              struct uuid topic_id)
{
    if (entry == NULL || !entry->committed || !uuid_equal(entry->value.topic_id, topic_id))
        return NULL;
    return &entry->value;
}

static int compare_entries(const void *left, const void *right)
{
    const struct offset_entry *a = *(struct offset_entry *const *)left;
    const struct offset_entry *b = *(struct offset_entry *const *)right;
    int order = bytes_compare(a->topic, b->topic);
    return order != 0 ? order : (a->partition > b->partition) - (a->partition < b->partition);
}

struct offset_entry **offsets_sorted(const struct offsets *offsets, size_t *count)
{
    struct offset_entry **entries =
        mem_zalloc(offsets->entries.count, sizeof(struct offset_entry *));
    *count = 0;
    TABLE_EACH (struct offset_entry, entry, &offsets->entries)
        if (entry->committed)
            entries[(*count)++] = entry;
    qsort(entries, *count, sizeof(struct offset_entry *), compare_entries);
    return entries;
}
