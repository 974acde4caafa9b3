/* The ledger reports a partition's commits in order, so applying each as it is reported keeps G1.
 * That goes too for a write whose client has been told long ago that its outcome is unknown. */
#include "broker/group/write.h"

#include "broker/group/pending.h"

#include <stdlib.h>

struct offset_change {
    struct offset_entry *entry;
    const struct offset_value *value; /* NULL deletes. */
};

struct group_write {
    struct list link;
    struct bucket *bucket;
    struct group *group; /* NULL for a marker. */
    struct ledger_txn txn;
    bool transactional;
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
    write->bucket = group->bucket;
    write->group = group;
    group->writes++;
    list_push(&group->bucket->writes, &write->link);
    return write;
}

struct group_write *group_write_new_in(struct group *group, struct ledger_txn txn)
{
    struct group_write *write = group_write_new(group);
    write->txn = txn;
    write->transactional = true;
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

void group_writes_drop(struct bucket *bucket)
{
    LIST_EACH (link, &bucket->writes)
        write_free(CONTAINER_OF(link, struct group_write, link));
}

void group_writes_fail(struct bucket *bucket, int16_t error)
{
    LIST_EACH (link, &bucket->writes) {
        struct group_write *write = CONTAINER_OF(link, struct group_write, link);
        if (write->done != NULL)
            write->done(write->context, error);
    }
    group_writes_drop(bucket);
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
           growth <= coordinator_room_bytes(coordinator_of(group->bucket));
}

bool group_write_commit(struct group_write *write, leat_bytes topic, int32_t partition,
                        const struct offset_value *value)
{
    struct group *group = write->group;
    const struct offset_entry *old = offsets_find(&group->offsets, topic, partition);
    size_t wanted =
        value->metadata.size + (old == NULL || write->transactional ? sizeof *old + topic.size : 0);
    size_t held = old == NULL || write->transactional ? 0 : old->value.metadata.size;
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
        if (committed && write->transactional)
            pending_add(group, change.entry, write->txn.producer.producer_id, change.value);
        else if (committed)
            pending_set_plainly(group, change.entry, change.value);
        change.entry->writes--;
        offsets_settle(&group->offsets, change.entry);
    }
    group_recount(group);
}

/* Tells those who wait for the write, the first time only. */
static void announce(struct group_write *write, int16_t error)
{
    if (write->store != 0) {
        struct group_step step;
        group_step_begin(write->group, &step);
        /* Java gives up on a timeout in a join or a sync. */
        membership_stored(&write->group->membership, &step, write->store,
                          error == KAFKA_NONE ? KAFKA_NONE : KAFKA_COORDINATOR_NOT_AVAILABLE);
        group_step_end(write->group, &step);
    }
    if (write->done != NULL)
        write->done(write->context, error);
    write->store = 0;
    write->done = NULL;
}

static void finish(struct group_write *write, int16_t error)
{
    struct group *group = write->group;
    apply(write, error == KAFKA_NONE);
    announce(write, error);
    group->writes--;
    if (write->forgets_group && error == KAFKA_NONE && group->writes == 0 &&
        group->membership.state == GROUP_EMPTY && group->offsets.entries.count == 0)
        coordinator_remove(group);
    write_free(write);
}

static void on_written(void *context, enum ledger_outcome outcome, int16_t cause)
{
    struct group_write *write = context;
    if (cause == KAFKA_INVALID_PRODUCER_EPOCH) {
        finish(write, cause);
        return;
    }
    bucket_note_write(write->bucket, outcome, cause);
    if (outcome == LEDGER_OVERDUE)
        announce(write, KAFKA_REQUEST_TIMED_OUT);
    else
        finish(write, outcome == LEDGER_COMMITTED ? KAFKA_NONE : KAFKA_COORDINATOR_NOT_AVAILABLE);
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
    struct topic_config config = bucket_config(write->bucket);
    ledger_append(write->bucket->ledger, &config, write->transactional ? &write->txn : NULL,
                  write->records.items, write->records.count, on_written, write);
    buffer_free(&write->scratch);
}

static void on_marked(void *context, enum ledger_outcome outcome, int16_t cause)
{
    struct group_write *write = context;
    if (outcome == LEDGER_COMMITTED)
        pending_end(write->bucket, &write->txn.producer, group_recount);
    announce(write, cause);
    if (outcome != LEDGER_OVERDUE)
        write_free(write);
}

void group_write_marker(struct bucket *bucket, struct ledger_txn txn, group_write_done *done,
                        void *context)
{
    struct group_write *write = NEW(struct group_write);
    *write = (struct group_write){.bucket = bucket, .txn = txn, .done = done, .context = context};
    list_push(&bucket->writes, &write->link);
    struct topic_config config = bucket_config(bucket);
    ledger_append(bucket->ledger, &config, &txn, NULL, 0, on_marked, write);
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
