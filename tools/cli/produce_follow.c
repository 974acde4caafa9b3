/* `leat produce --follow`: takes the files in turn, and moves each one's bookmark up behind the
 * acknowledgements. A bookmark never passes a row that is not acknowledged. */
#include "tools/cli/produce_tail.h"

#include "common/base/clock.h"
#include "tools/cli/signals.h"

#include <stdlib.h>

enum {
    POLL_MS = 50,
    SYNC_MS = 5000,
    STRETCHES_MAX = 1024,
};

/* The rows of one read, and the bookmark that holds once they and all before are acknowledged. */
struct stretch {
    struct receipt receipt;
    struct bookmark mark;
};

struct follower {
    struct tail tail;
    struct bookmark_store *store;            /* NULL in a dry run. */
    struct stretch stretches[STRETCHES_MAX]; /* A ring. */
    size_t oldest;
    size_t count;
};

static struct stretch *stretch_at(struct follower *follower, size_t index)
{
    return &follower->stretches[(follower->oldest + index) % STRETCHES_MAX];
}

static leat_status follower_start(struct follower *follower, const char *cluster, leat_error *err)
{
    struct tail *tail = &follower->tail;
    const struct produce_plan *plan = tail->sender->plan;
    if (cluster != NULL) {
        LEAT_TRY(bookmark_store_open(plan->state_folder, cluster, plan->topic, tail->path,
                                     &follower->store, err));
        /* Loaded in any case, so that later saves outrank what is there. */
        leat_status status = bookmark_load(follower->store, &tail->mark, err);
        if (plan->from_start)
            bookmark_assign(&tail->mark, &(struct bookmark){0});
        else if (status != LEAT_OK && status != LEAT_NOT_FOUND)
            return status;
    }
    return tail_start(tail, err);
}

static leat_status follower_read(struct follower *follower, uint8_t *bytes, leat_error *err)
{
    /* While a broker is away the ring fills, and then its last stretch grows. */
    bool is_full = follower->count == STRETCHES_MAX;
    struct stretch *stretch = stretch_at(follower, follower->count - is_full);
    leat_status status = tail_step(&follower->tail, bytes, &stretch->receipt, err);
    if (status != LEAT_AGAIN && follower->tail.mark.position.line > 0) {
        bookmark_assign(&stretch->mark, &follower->tail.mark);
        follower->count += !is_full;
    }
    return status;
}

static leat_status follower_settle(struct follower *follower, bool durably, leat_error *err)
{
    const struct bookmark *reached = NULL;
    for (; follower->count > 0 && stretch_at(follower, 0)->receipt.outstanding == 0;
         follower->count--) {
        reached = &stretch_at(follower, 0)->mark;
        follower->oldest = (follower->oldest + 1) % STRETCHES_MAX;
    }
    if (follower->store == NULL)
        return LEAT_OK;
    if (reached != NULL)
        LEAT_TRY(bookmark_save(follower->store, reached, err));
    return durably ? bookmark_sync(follower->store, err) : LEAT_OK;
}

static void follower_close(struct follower *follower)
{
    for (size_t i = 0; i < STRETCHES_MAX; i++)
        bookmark_free(&follower->stretches[i].mark);
    bookmark_store_close(follower->store);
    tail_close(&follower->tail);
}

static leat_status start_all(struct sender *sender, struct follower *followers, leat_error *err)
{
    leat_cluster *cluster = NULL;
    if (sender->client != NULL)
        LEAT_TRY(leat_describe_cluster(sender->client, &cluster, err));
    const char *id = cluster == NULL ? NULL : cluster->id == NULL ? "" : cluster->id;
    leat_status status = LEAT_OK;
    for (size_t i = 0; i < sender->plan->path_count && status == LEAT_OK; i++)
        status = follower_start(&followers[i], id, err);
    leat_free(cluster);
    return status;
}

/* Ends only with an error or a stop. */
static leat_status run_all(struct sender *sender, struct follower *followers, uint8_t *bytes,
                           leat_error *err)
{
    size_t count = sender->plan->path_count;
    for (int64_t sync_at_ms = 0;;) {
        bool is_busy = false;
        for (size_t i = 0; i < count; i++) {
            leat_status status = follower_read(&followers[i], bytes, err);
            if (status != LEAT_OK && status != LEAT_AGAIN)
                return status;
            is_busy |= status == LEAT_OK;
        }
        leat_status status = sender_wait(sender, -1, is_busy ? 0 : POLL_MS, err);
        if (status != LEAT_AGAIN && status != LEAT_TIMEOUT)
            return status;
        int64_t now_ms = clock_now_ms(&system_clock);
        bool durably = now_ms >= sync_at_ms;
        if (durably)
            sync_at_ms = now_ms + SYNC_MS;
        for (size_t i = 0; i < count; i++)
            LEAT_TRY(follower_settle(&followers[i], durably, err));
        progress_update(&sender->progress, 0, sender->acknowledged);
    }
}

leat_status produce_follow(struct sender *sender, leat_error *err)
{
    const struct produce_plan *plan = sender->plan;
    struct follower *followers = mem_zalloc(plan->path_count, sizeof *followers);
    uint8_t *bytes = mem_alloc(READ_BYTES);
    for (size_t i = 0; i < plan->path_count; i++)
        followers[i].tail = (struct tail){.sender = sender, .path = plan->paths[i]};
    if (!plan->quiet && sender->client != NULL)
        sender->progress = progress_start(plan->topic, 0);
    leat_status status = start_all(sender, followers, err);
    if (status == LEAT_OK)
        status = run_all(sender, followers, bytes, err);
    if (status == LEAT_STOPPED)
        status = LEAT_OK;

    sender_flush(sender);
    for (size_t i = 0; i < plan->path_count; i++) {
        leat_status saved = follower_settle(&followers[i], true, status == LEAT_OK ? err : NULL);
        status = status == LEAT_OK ? saved : status;
        follower_close(&followers[i]);
    }
    free(bytes);
    free(followers);
    return status;
}
