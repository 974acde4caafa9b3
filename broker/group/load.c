/* Reads the offsets topic after a start. Partitions are read on a worker, one after another, and at
 * once when a request needs one. Requests wait meanwhile, which is quicker than a client's retry.
 */
#include "broker/group/groups.h"

#include "broker/replica/ledger.h"
#include "common/base/error.h"

#include <inttypes.h>
#include <stdlib.h>

#define RETRY_MS 2000

struct replay {
    struct bucket *bucket;
    struct arena arena;
};

struct parked {
    void (*handler)(struct request *request);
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
    if (atomic_load(&replay->bucket->coordinator->broker->halted))
        return error_set(err, LEAT_STOPPED, "the broker is stopping");
    arena_reset(&replay->arena);
    struct group_record record;
    if (group_record_read(entry->key, entry->value, &replay->arena, &record, err) != LEAT_OK ||
        apply(replay->bucket, &record, err) != LEAT_OK)
        return error_wrap(err, "offset %" PRId64, entry->offset);
    return LEAT_OK;
}

static struct partition *partition_of(const struct bucket *bucket)
{
    return topic_partition(bucket->coordinator->topic, bucket->index);
}

static bool read_partition(struct job *job)
{
    struct bucket *bucket = CONTAINER_OF(job, struct bucket, load);
    struct broker *broker = bucket->coordinator->broker;
    if (atomic_load(&broker->halted))
        return false;
    struct replay replay = {.bucket = bucket};
    leat_error err;
    if (ledger_replay(partition_of(bucket), visit, &replay, &err) != LEAT_OK) {
        bucket->failure = NEW(leat_error);
        *bucket->failure = err;
    }
    arena_free(&replay.arena);
    loop_post(broker->control, &bucket->loaded);
    return false;
}

static void resume_groups(struct bucket *bucket)
{
    bucket->state = BUCKET_READY;
    timer_free(bucket->retry);
    bucket->retry = NULL;
    TABLE_EACH (struct group, group, &bucket->groups) {
        struct group_step step;
        group_step_begin(group, &step);
        membership_resume(&group->membership, &step);
        group_step_end(group, &step);
    }
}

static void start_load(struct bucket *bucket);

static void on_retry(void *context)
{
    struct bucket *bucket = context;
    if (atomic_load(&bucket->coordinator->broker->halted))
        return;
    free(bucket->failure);
    bucket->failure = NULL;
    bucket->state = BUCKET_UNREAD;
    start_load(bucket);
}

/* What was read before the failure may be out of date, and would send consumers back unnoticed. */
static void refuse_groups(struct bucket *bucket)
{
    const struct broker *broker = bucket->coordinator->broker;
    const leat_error *failure = bucket->failure;
    bucket->state = BUCKET_FAILED;
    TABLE_EACH (struct group, group, &bucket->groups)
        group_free(group);
    if (failure->status == LEAT_CORRUPT || failure->status == LEAT_UNSUPPORTED) {
        LOG_ERROR(broker->logger,
                  "the groups in " OFFSETS_TOPIC "-%d are refused until the broker is restarted "
                  "with files that it can read; meanwhile use other group ids: %s",
                  bucket->index, failure->message);
        timer_free(bucket->retry);
        bucket->retry = NULL;
        return;
    }
    /* A lack of descriptors, say. */
    if (bucket->retry == NULL) {
        LOG_ERROR(broker->logger, "cannot read " OFFSETS_TOPIC "-%d, and will keep trying: %s",
                  bucket->index, failure->message);
        bucket->retry = timer_new(broker->control, on_retry, bucket);
    }
    timer_start(bucket->retry, RETRY_MS);
}

static void on_loaded(struct task *task)
{
    struct bucket *bucket = CONTAINER_OF(task, struct bucket, loaded);
    struct coordinator *coordinator = bucket->coordinator;
    if (atomic_load(&coordinator->broker->halted))
        return;
    coordinator->loading_count--;
    if (bucket->failure == NULL)
        resume_groups(bucket);
    else
        refuse_groups(bucket);
    for (struct list *link; (link = list_pop(&bucket->parked)) != NULL;) {
        struct request *request = CONTAINER_OF(link, struct request, link);
        const struct parked *parked = request->state;
        parked->handler(request);
    }
    coordinator_load_more(coordinator);
}

static void start_load(struct bucket *bucket)
{
    if (bucket->state != BUCKET_UNREAD)
        return;
    struct partition_status status = partition_status(partition_of(bucket));
    if (status.high_watermark == 0) {
        bucket->state = BUCKET_READY;
        return;
    }
    bucket->state = BUCKET_LOADING;
    bucket->load.step = read_partition;
    bucket->loaded.run = on_loaded;
    bucket->coordinator->loading_count++;
    workers_submit(bucket->coordinator->broker->options.read_workers, &bucket->load);
}

void coordinator_load_more(struct coordinator *coordinator)
{
    while (coordinator->loading_count == 0 && coordinator->next_to_load < coordinator->bucket_count)
        start_load(&coordinator->buckets[coordinator->next_to_load++]);
}

static bool await_bucket(struct request *request, struct bucket *bucket,
                         void (*handler)(struct request *request))
{
    start_load(bucket);
    if (bucket->state != BUCKET_LOADING)
        return true;
    struct parked *parked = ARENA_NEW(&request->arena, struct parked, 1);
    parked->handler = handler;
    request->state = parked;
    list_push(&bucket->parked, &request->link);
    return false;
}

bool coordinator_await(struct request *request, leat_bytes group_id,
                       void (*handler)(struct request *request))
{
    return await_bucket(request, coordinator_bucket(request->broker->coordinator, group_id),
                        handler);
}

bool coordinator_await_all(struct request *request, void (*handler)(struct request *request))
{
    struct coordinator *coordinator = request->broker->coordinator;
    for (int32_t i = 0; i < coordinator->bucket_count; i++)
        if (!await_bucket(request, &coordinator->buckets[i], handler))
            return false;
    return true;
}
