/* How the records of the offsets topic become groups, and cease to be. */
#include "broker/group/pending.h"
#include "broker/group/write.h"
#include "common/base/error.h"

static leat_status apply(struct bucket *bucket, const struct ledger_entry *source,
                         const struct group_record *record, leat_error *err)
{
    const struct offset_key *key = &record->key;
    if (tenure_bucket(bucket->tenure, key->group) != bucket)
        return error_set(err, LEAT_CORRUPT, "group %.*s belongs in another partition",
                         BYTES_ARG(key->group));
    if (key->topic.size > OFFSETS_TOPIC_NAME_MAX_BYTES)
        return error_set(err, LEAT_CORRUPT, "the topic's name is too long");
    struct group *group = table_get(&bucket->entries, key->group);
    if (group == NULL)
        group = group_new(bucket, key->group);

    if (record->type == GROUP_RECORD_OFFSET) {
        struct offset_entry *entry = offsets_open(&group->offsets, key->topic, key->partition);
        if (source->transactional && !record->is_tombstone)
            pending_add(group, entry, source->producer_id, &record->offset);
        else
            pending_set_plainly(group, entry, record->is_tombstone ? NULL : &record->offset);
        offsets_settle(&group->offsets, entry);
    } else if (record->is_tombstone) {
        membership_free(&group->membership);
        membership_init(&group->membership, group->id);
    } else if (!membership_restore(&group->membership, &record->membership)) {
        return error_set(err, LEAT_CORRUPT, "the members of group %.*s contradict each other",
                         BYTES_ARG(key->group));
    }
    if (group->offsets.entries.count == 0 && group->membership.protocol_type.data == NULL)
        group_free(group);
    return LEAT_OK;
}

static leat_status visit(struct bucket *bucket, const struct ledger_entry *entry,
                         struct arena *scratch, leat_error *err)
{
    if (entry->marker != NULL) {
        pending_end(bucket, entry->marker, NULL);
        return LEAT_OK;
    }
    struct group_record record;
    LEAT_TRY(group_record_read(entry->key, entry->value, scratch, &record, err));
    return apply(bucket, entry, &record, err);
}

static void resume(struct bucket *bucket)
{
    TABLE_EACH (struct group, group, &bucket->entries) {
        struct group_step step;
        group_step_begin(group, &step);
        membership_resume(&group->membership, &step);
        group_step_end(group, &step);
    }
}

static void fail_writes(struct bucket *bucket)
{
    group_writes_fail(bucket, KAFKA_NOT_COORDINATOR);
}

static void drop(struct bucket *bucket)
{
    pending_free_all(bucket);
    TABLE_EACH (struct group, group, &bucket->entries)
        group_dismiss(group);
    table_free(&bucket->entries);
}

const struct tenure_rules group_rules = {OFFSETS_TOPIC, "group", visit, resume, fail_writes, drop};
