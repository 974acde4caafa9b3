#include "broker/group/pending.h"

#include <stdlib.h>

struct pending_offset {
    struct list in_transaction;
    struct pending_offset *earlier; /* For the same entry, from another producer. */
    int64_t producer_id;
    struct group *group;
    struct offset_entry *entry;
    struct offset_value value; /* Owns its metadata. */
};

struct pending_transaction {
    int64_t producer_id;
    struct list offsets;
};

static leat_bytes key_of(const int64_t *producer_id)
{
    return bytes_of(producer_id, sizeof *producer_id);
}

static void drop(struct pending_offset **place)
{
    struct pending_offset *pending = *place;
    *place = pending->earlier;
    list_remove(&pending->in_transaction);
    pending->group->offsets.bytes -= sizeof *pending + pending->value.metadata.size;
    bytes_free(pending->value.metadata);
    free(pending);
}

void pending_set_plainly(struct group *group, struct offset_entry *entry,
                         const struct offset_value *value)
{
    offsets_set(&group->offsets, entry, value);
    while (entry->pending != NULL)
        drop(&entry->pending);
}

void pending_add(struct group *group, struct offset_entry *entry, int64_t producer_id,
                 const struct offset_value *value)
{
    struct table *transactions = &group->bucket->pending;
    struct pending_transaction *transaction = table_get(transactions, key_of(&producer_id));
    if (transaction == NULL) {
        transaction = NEW(struct pending_transaction);
        transaction->producer_id = producer_id;
        list_init(&transaction->offsets);
        table_put(transactions, key_of(&transaction->producer_id), transaction);
    }
    for (struct pending_offset **place = &entry->pending; *place != NULL;
         place = &(*place)->earlier) {
        if ((*place)->producer_id == producer_id) {
            drop(place);
            break;
        }
    }
    struct pending_offset *pending = NEW(struct pending_offset);
    *pending = (struct pending_offset){.earlier = entry->pending,
                                       .producer_id = producer_id,
                                       .group = group,
                                       .entry = entry,
                                       .value = *value};
    pending->value.metadata = bytes_copy(value->metadata);
    entry->pending = pending;
    list_push(&transaction->offsets, &pending->in_transaction);
    group->offsets.bytes += sizeof *pending + value->metadata.size;
}

static void decide(struct pending_offset *pending, bool commit)
{
    struct offsets *offsets = &pending->group->offsets;
    struct offset_entry *entry = pending->entry;
    struct pending_offset **place = &entry->pending;
    while (*place != pending)
        place = &(*place)->earlier;
    if (commit)
        offsets_set(offsets, entry, &pending->value);
    do
        drop(place);
    while (commit && *place != NULL);
    offsets_settle(offsets, entry);
}

void pending_end(struct bucket *bucket, const struct marker *marker,
                 void (*changed)(struct group *group))
{
    struct pending_transaction *transaction =
        table_remove(&bucket->pending, key_of(&marker->producer_id));
    for (struct list *link;
         transaction != NULL && (link = list_pop(&transaction->offsets)) != NULL;) {
        struct pending_offset *pending = CONTAINER_OF(link, struct pending_offset, in_transaction);
        struct group *group = pending->group;
        decide(pending, marker->commit);
        if (changed != NULL)
            changed(group);
    }
    free(transaction);
}

void pending_free_all(struct bucket *bucket)
{
    TABLE_EACH (struct pending_transaction, transaction, &bucket->pending)
        pending_end(bucket, &(struct marker){.producer_id = transaction->producer_id}, NULL);
    table_free(&bucket->pending);
}
