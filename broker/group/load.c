/* Reads the partitions of the offsets topic that this node has taken up. They are read on a worker,
 * one after another, and at once when a request needs one. */
#include "broker/group/groups.h"

#include "broker/replica/ledger.h"
#include "common/base/error.h"

#include <inttypes.h>
#include <stdlib.h>

#define RETRY_MS 500

struct replay {
    struct bucket *bucket;
    struct arena arena;
    bool met_nonsense; /* In a sound batch, so every replica has the same. */
};

static leat_status apply(struct bucket *bucket, const struct group_record *record, leat_error *err)
{
    const struct offset_key *key = &record->key;
    if (coordinator_bucket(bucket->coordinator, key->group) != bucket)
        return error_set(err, LEAT_CORRUPT, "group %.*s belongs in another partition",
                         BYTES_ARG(key->group));
    if (key->topic.size > OFFSETS_TOPIC_NAME_MAX_BYTES)
        return error_set(err, LEAT_CORRUPT, "the topic's name is too long");
    struct group *group = table_get(&bucket->groups, key->group);
    if (group == NULL)
        group = group_new(bucket, key->group);

    if (record->type == GROUP_RECORD_OFFSET) {
        struct offset_entry *entry = offsets_open(&group->offsets, key->topic, key->partition);
        offsets_set(&group->offsets, entry, record->is_tombstone ? NULL : &record->offset);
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

static leat_status visit(void *context, const struct ledger_entry *entry, leat_error *err)
{
    struct replay *replay = context;
    struct bucket *bucket = replay->bucket;
    if (atomic_load(&bucket->coordinator->broker->halted) || atomic_load(&bucket->abandoned))
        return error_set(err, LEAT_STOPPED, "it is no longer wanted");
    arena_reset(&replay->arena);
    struct group_record record;
    if (group_record_read(entry->key, entry->value, &replay->arena, &record, err) == LEAT_OK &&
        apply(bucket, &record, err) == LEAT_OK)
        return LEAT_OK;
    replay->met_nonsense = true;
    return error_wrap(err, "offset %" PRId64, entry->offset);
}

static bool read_partition(struct job *job)
{
    struct bucket *bucket = CONTAINER_OF(job, struct bucket, load);
    struct broker *broker = bucket->coordinator->broker;
    if (atomic_load(&broker->halted))
        return false;
    struct replay replay = {.bucket = bucket};
    leat_error err;
    struct partition *partition = bucket_partition(bucket);
    struct partition_view view = partition_view(partition);
    if (ledger_replay(partition_log(partition), view.high_watermark, visit, &replay, &err) !=
        LEAT_OK) {
        bucket->failure = NEW(leat_error);
        *bucket->failure = err;
        bucket->failure_lasts =
            replay.met_nonsense || (err.status == LEAT_CORRUPT && !view.replicated);
    }
    arena_free(&replay.arena);
    loop_post(broker->control, &bucket->loaded);
    return false;
}

static void stop_retrying(struct bucket *bucket)
{
    timer_free(bucket->retry);
    bucket->retry = NULL;
}

static void resume_groups(struct bucket *bucket)
{
    bucket->state = BUCKET_READY;
    stop_retrying(bucket);
    TABLE_EACH (struct group, group, &bucket->groups) {
        struct group_step step;
        group_step_begin(group, &step);
        membership_resume(&group->membership, &step);
        group_step_end(group, &step);
    }
}

static void drop_groups(struct bucket *bucket)
{
    TABLE_EACH (struct group, group, &bucket->groups)
        group_dismiss(group);
    table_free(&bucket->groups);
}

static void on_retry(void *context)
{
    struct bucket *bucket = context;
    if (atomic_load(&bucket->coordinator->broker->halted))
        return;
    bucket->state = BUCKET_UNREAD;
    bucket_start_load(bucket);
}

/* What was read before the failure may be out of date, and would send consumers back unnoticed. */
static void refuse_groups(struct bucket *bucket)
{
    const struct broker *broker = bucket->coordinator->broker;
    const leat_error *failure = bucket->failure;
    bucket->state = BUCKET_FAILED;
    drop_groups(bucket);
    if (bucket->failure_lasts) {
        LOG_ERROR(broker->logger,
                  "the groups in " OFFSETS_TOPIC "-%d are refused until the broker is restarted "
                  "with files that it can read; meanwhile use other group ids: %s",
                  bucket->index, failure->message);
        stop_retrying(bucket);
        return;
    }
    /* A lack of descriptors, say, or damage that another replica is being asked to repair. */
    if (bucket->retry == NULL) {
        LOG_ERROR(broker->logger, "cannot read " OFFSETS_TOPIC "-%d, and will keep trying: %s",
                  bucket->index, failure->message);
        bucket->retry = timer_new(broker->control, on_retry, bucket);
    }
    timer_start(bucket->retry, RETRY_MS);
}

static void load_more(struct coordinator *coordinator)
{
    while (coordinator->loading_count == 0 && !list_is_empty(&coordinator->unread))
        bucket_start_load(CONTAINER_OF(list_pop(&coordinator->unread), struct bucket, in_unread));
}

static void on_loaded(struct task *task)
{
    struct bucket *bucket = CONTAINER_OF(task, struct bucket, loaded);
    struct coordinator *coordinator = bucket->coordinator;
    if (atomic_load(&coordinator->broker->halted))
        return;
    coordinator->loading_count--;
    bucket->lent = false;
    if (atomic_exchange(&bucket->abandoned, false))
        drop_groups(bucket);
    else if (bucket->failure == NULL)
        resume_groups(bucket);
    else
        refuse_groups(bucket);
    free(bucket->failure);
    bucket->failure = NULL;
    bucket_unpark(bucket);
    load_more(coordinator);
}

void bucket_start_load(struct bucket *bucket)
{
    if (bucket->state != BUCKET_UNREAD || bucket->lent)
        return;
    list_remove(&bucket->in_unread);
    if (partition_view(bucket_partition(bucket)).high_watermark == 0) {
        resume_groups(bucket);
        return;
    }
    bucket->state = BUCKET_LOADING;
    bucket->lent = true;
    bucket->load.step = read_partition;
    bucket->loaded.run = on_loaded;
    bucket->coordinator->loading_count++;
    workers_submit(bucket->coordinator->broker->options.read_workers, &bucket->load);
}

void bucket_queue_load(struct bucket *bucket)
{
    bucket->state = BUCKET_UNREAD;
    list_push(&bucket->coordinator->unread, &bucket->in_unread);
    load_more(bucket->coordinator);
}

void bucket_cancel_load(struct bucket *bucket)
{
    list_remove(&bucket->in_unread);
    stop_retrying(bucket);
    if (bucket->lent)
        atomic_store(&bucket->abandoned, true);
    else
        drop_groups(bucket);
}
