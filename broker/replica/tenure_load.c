/* Reads the partitions of an internal topic that this node has taken up. They are read on a worker,
 * one after another, and at once when a request needs one. */
#include "broker/replica/tenure.h"

#include "common/base/error.h"

#include <inttypes.h>
#include <stdlib.h>

#define RETRY_MS 500

struct replay {
    struct bucket *bucket;
    struct arena arena;
    bool met_nonsense; /* In a sound batch, so every replica has the same. */
};

static leat_status visit(void *context, const struct ledger_entry *entry, leat_error *err)
{
    struct replay *replay = context;
    struct bucket *bucket = replay->bucket;
    if (atomic_load(&bucket->tenure->broker->halted) || atomic_load(&bucket->abandoned))
        return error_set(err, LEAT_STOPPED, "it is no longer wanted");
    arena_reset(&replay->arena);
    if (bucket->tenure->rules->visit(bucket, entry, &replay->arena, err) == LEAT_OK)
        return LEAT_OK;
    replay->met_nonsense = true;
    return error_wrap(err, "offset %" PRId64, entry->offset);
}

static bool read_partition(struct job *job)
{
    struct bucket *bucket = CONTAINER_OF(job, struct bucket, load);
    struct broker *broker = bucket->tenure->broker;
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

static void resume(struct bucket *bucket)
{
    bucket->state = BUCKET_READY;
    stop_retrying(bucket);
    bucket->tenure->rules->resume(bucket);
}

static void on_retry(void *context)
{
    struct bucket *bucket = context;
    if (atomic_load(&bucket->tenure->broker->halted))
        return;
    bucket->state = BUCKET_UNREAD;
    bucket_start_load(bucket);
}

/* What was read before the failure may be out of date, and would send consumers back unnoticed. */
static void refuse(struct bucket *bucket)
{
    const struct broker *broker = bucket->tenure->broker;
    const struct tenure_rules *rules = bucket->tenure->rules;
    const leat_error *failure = bucket->failure;
    bucket->state = BUCKET_FAILED;
    rules->drop(bucket);
    if (bucket->failure_lasts) {
        LOG_ERROR(broker->logger,
                  "the %ss in %s-%d are refused until the broker is restarted "
                  "with files that it can read; meanwhile use other %s ids: %s",
                  rules->subject, rules->topic, bucket->index, rules->subject, failure->message);
        stop_retrying(bucket);
        return;
    }
    /* A lack of descriptors, say, or damage that another replica is being asked to repair. */
    if (bucket->retry == NULL) {
        LOG_ERROR(broker->logger, "cannot read %s-%d, and will keep trying: %s", rules->topic,
                  bucket->index, failure->message);
        bucket->retry = timer_new(broker->control, on_retry, bucket);
    }
    timer_start(bucket->retry, RETRY_MS);
}

static void load_more(struct tenure *tenure)
{
    while (tenure->loading_count == 0 && !list_is_empty(&tenure->unread))
        bucket_start_load(CONTAINER_OF(list_pop(&tenure->unread), struct bucket, in_unread));
}

static void on_loaded(struct task *task)
{
    struct bucket *bucket = CONTAINER_OF(task, struct bucket, loaded);
    struct tenure *tenure = bucket->tenure;
    if (atomic_load(&tenure->broker->halted))
        return;
    tenure->loading_count--;
    bucket->lent = false;
    if (atomic_exchange(&bucket->abandoned, false))
        bucket->tenure->rules->drop(bucket);
    else if (bucket->failure == NULL)
        resume(bucket);
    else
        refuse(bucket);
    free(bucket->failure);
    bucket->failure = NULL;
    bucket_unpark(bucket);
    load_more(tenure);
}

void bucket_start_load(struct bucket *bucket)
{
    if (bucket->state != BUCKET_UNREAD || bucket->lent)
        return;
    list_remove(&bucket->in_unread);
    if (partition_view(bucket_partition(bucket)).high_watermark == 0) {
        resume(bucket);
        return;
    }
    bucket->state = BUCKET_LOADING;
    bucket->lent = true;
    bucket->load.step = read_partition;
    bucket->loaded.run = on_loaded;
    bucket->tenure->loading_count++;
    workers_submit(bucket->tenure->broker->options.read_workers, &bucket->load);
}

void bucket_queue_load(struct bucket *bucket)
{
    bucket->state = BUCKET_UNREAD;
    list_push(&bucket->tenure->unread, &bucket->in_unread);
    load_more(bucket->tenure);
}

void bucket_cancel_load(struct bucket *bucket)
{
    list_remove(&bucket->in_unread);
    stop_retrying(bucket);
    if (bucket->lent)
        atomic_store(&bucket->abandoned, true);
    else
        bucket->tenure->rules->drop(bucket);
}
