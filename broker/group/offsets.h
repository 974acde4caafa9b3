/* One group's offsets, by topic name and partition, as the log's keys are.
 *
 * An entry exists from the moment that a write of it starts, so that a deletion which follows in
 * the log covers it. It shows a value only once that has been committed. */
#pragma once

#include "broker/group/records.h"
#include "common/base/table.h"

#define OFFSETS_TOPIC_NAME_MAX_BYTES 255

struct offset_entry {
    leat_bytes topic;
    int32_t partition;
    uint32_t writes; /* Under way. */
    bool committed;
    bool marked;                    /* The write that is being put together deletes it. */
    struct offset_value value;      /* Owns its metadata. */
    struct pending_offset *pending; /* The latest that awaits its transaction's end, or NULL. */
    uint8_t key[];
};

/* Zero is empty. */
struct offsets {
    struct table entries;
    size_t bytes;
};

void offsets_free(struct offsets *offsets);
/* NULL if there is none. */
struct offset_entry *offsets_find(const struct offsets *offsets, leat_bytes topic,
                                  int32_t partition);
/* Finds or makes an entry. The name is at most OFFSETS_TOPIC_NAME_MAX_BYTES long. */
struct offset_entry *offsets_open(struct offsets *offsets, leat_bytes topic, int32_t partition);
/* Copies `value`; NULL deletes. Follow it with offsets_settle(). */
void offsets_set(struct offsets *offsets, struct offset_entry *entry,
                 const struct offset_value *value);
/* Frees the entry if it has no value and awaits none. */
void offsets_settle(struct offsets *offsets, struct offset_entry *entry);

/* The value committed for this very topic, and not for an earlier one of its name; or NULL. */
const struct offset_value *offset_entry_value(const struct offset_entry *entry,
                                              struct uuid topic_id);
/* The entries that have values, by topic name and then partition. Release with free(). */
struct offset_entry **offsets_sorted(const struct offsets *offsets, size_t *count);
