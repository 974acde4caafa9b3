/* The ledger finishes a partition's writes in order, so applying each as it finishes keeps G1. */
#include "broker/group/write.h"

#include "broker/replica/ledger.h"

#include <stdlib.h>

struct offset_change {
    struct offset_entry *entry;
    const struct offset_value *value; /* NULL deletes. */
};

struct group_write {
    struct list link;
    struct group *group;
    struct arena arena;
    struct buffer scratch;
    VECTOR(struct ledger_record) records;
    VECTOR(struct offset_change) changes;
    bool forgets_group;
    uint64_t store;
    group_write_done *done;
    void *context;
};

struct group_write *group_write_new(struct group *group)
{
    struct group_write *write = NEW(struct group_write);
    write->group = group;
    group->writes++;
    list_push(&group->bucket->coordinator->writes, &write->link);
    return write;
}

static void write_free(struct group_write *write)
{
    list_remove(&write->link);
    arena_free(&write->arena);
    buffer_free(&write->scratch);
    free(write->records.items);
    free(write->changes.items);
    free(write);
}

void group_writes_drop(struct coordinator *coordinator)
{
    LIST_EACH (link, &coordinator->writes)
        write_free(CONTAINER_OF(link, struct group_write, link));
}

static void add_record(struct group_write *write, const struct group_record *record)
{
    write->scratch.size = 0;
    group_record_write_key(record, &write->scratch);
    size_t key_size = write->scratch.size;
    if (!record->is_tombstone)
        group_record_write_value(record, &write->scratch);
    leat_bytes both = arena_copy(&write->arena, buffer_bytes(&write->scratch));
    *VECTOR_PUSH(&write->records) = (struct ledger_record){
        .key = bytes_of(both.data, key_size),
        .value = bytes_of(record->is_tombstone ? NULL : both.data + key_size, both.size - key_size),
    };
}

static void add_change(struct group_write *write, struct offset_entry *entry,
                       const struct offset_value *value)
{
    struct group_record record = {
        .type = GROUP_RECORD_OFFSET,
        .key = {write->group->id, entry->topic, entry->partition},
        .is_tombstone = value == NULL,
    };
    if (value != NULL)
        record.offset = *value;
    add_record(write, &record);
    entry->writes++;
    *VECTOR_PUSH(&write->changes) = (struct offset_change){entry, value};
}

static bool has_room_to_grow(struct group *group, size_t growth)
{
    /* Every key repeats the group's id, and one batch must be able to delete them all. */
    size_t stored = group->offsets.bytes + group->offsets.entries.count * group->id.size;
    return stored + growth <= GROUP_MAX_BYTES &&
           growth <= coordinator_room_bytes(group->bucket->coordinator);
}

bool group_write_commit(struct group_write *write, leat_bytes topic, int32_t partition,
                        const struct offset_value *value)
{
    struct group *group = write->group;
    const struct offset_entry *old = offsets_find(&group->offsets, topic, partition);
    size_t wanted = value->metadata.size + (old == NULL ? sizeof *old + topic.size : 0);
    size_t held = old == NULL ? 0 : old->value.metadata.size;
    if (write->arena.used > GROUP_MAX_BYTES ||
        (wanted > held && !has_room_to_grow(group, wanted - held)))
        return false;
    struct offset_value *copy = ARENA_NEW(&write->arena, struct offset_value, 1);
    *copy = *value;
    copy->metadata = arena_copy(&write->arena, value->metadata);
    add_change(write, offsets_open(&group->offsets, topic, partition), copy);
    group_recount(group);
    return true;
}

void group_write_forget(struct group_write *write, struct offset_entry *entry)
{
    /* A request may name a partition any number of times. */
    if (entry->marked)
        return;
    entry->marked = true;
    add_change(write, entry, NULL);
}

void group_write_forget_group(struct group_write *write)
{
    TABLE_EACH (struct offset_entry, entry, &write->group->offsets.entries)
        group_write_forget(write, entry);
    add_record(write, &(struct group_record){.type = GROUP_RECORD_MEMBERSHIP,
                                             .key.group = write->group->id,
                                             .is_tombstone = true});
    write->forgets_group = true;
}

static void apply(struct group_write *write, bool committed)
{
    struct group *group = write->group;
    for (size_t i = 0; i < write->changes.count; i++) {
        struct offset_change change = write->changes.items[i];
        if (committed)
            offsets_set(&group->offsets, change.entry, change.value);
        change.entry->writes--;
        offsets_settle(&group->offsets, change.entry);
    }
    group_recount(group);
}

static void finish(struct group_write *write, int16_t error)
{
    struct group *group = write->group;
    apply(write, error == KAFKA_NONE);
    group->writes--;
    if (write->store != 0) {
        struct group_step step;
        group_step_begin(group, &step);
        membership_stored(&group->membership, &step, write->store, error);
        group_step_end(group, &step);
    }
    if (write->forgets_group && error == KAFKA_NONE && group->writes == 0 &&
        group->membership.state == GROUP_EMPTY && group->offsets.entries.count == 0)
        coordinator_remove(group);
    if (write->done != NULL)
        write->done(write->context, error);
    write_free(write);
}

static void on_written(void *context, int16_t error, int64_t offset)
{
    (void)offset;
    struct group_write *write = context;
    const struct bucket *bucket = write->group->bucket;
    struct coordinator *coordinator = bucket->coordinator;
    if (error != KAFKA_NONE && !coordinator->writes_failing)
        LOG_WARNING(coordinator->broker->logger,
                    "cannot write to " OFFSETS_TOPIC "-%d, so groups are told to try again: %s",
                    bucket->index, kafka_error_text(error));
    coordinator->writes_failing = error != KAFKA_NONE;
    finish(write, error == KAFKA_NONE ? KAFKA_NONE : KAFKA_COORDINATOR_NOT_AVAILABLE);
}

void group_write_submit(struct group_write *write, group_write_done *done, void *context)
{
    write->done = done;
    write->context = context;
    if (write->records.count == 0) {
        finish(write, KAFKA_NONE);
        return;
    }
    for (size_t i = 0; i < write->changes.count; i++)
        write->changes.items[i].entry->marked = false;
    const struct bucket *bucket = write->group->bucket;
    const struct broker *broker = bucket->coordinator->broker;
    /* Its settings may have been changed since the start. */
    struct topic *topic = catalog_find_id(broker->catalog, bucket->coordinator->topic->id);
    ASSERT(topic != NULL);
    ledger_append(broker->ledger, topic_partition(topic, bucket->index), &topic->config,
                  write->records.items, write->records.count, on_written, write);
    topic_release(topic);
    buffer_free(&write->scratch);
}

void group_write_membership(struct group *group, uint64_t store)
{
    struct group_write *write = group_write_new(group);
    write->store = store;
    add_record(write, &(struct group_record){
                          .type = GROUP_RECORD_MEMBERSHIP,
                          .key.group = group->id,
                          .membership = membership_save(&group->membership, &write->arena),
                      });
    group_write_submit(write, NULL, NULL);
}
