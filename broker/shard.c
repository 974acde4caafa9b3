#include "broker/shard.h"

#include "broker/session.h"
#include "storage/store.h"

#include <stdlib.h>

#define TICK_MS 1000

static void commit(struct task *task)
{
    struct shard *shard = CONTAINER_OF(task, struct shard, commit);
    shard->commit_queued = false;
    store_commit(shard->broker->store);
}

void shard_commit_soon(struct shard *shard)
{
    if (shard->commit_queued)
        return;
    shard->commit_queued = true;
    loop_defer(shard->loop, &shard->commit);
}

void shard_retry_later(struct shard *shard, struct retry *retry)
{
    list_push(&shard->blocked, &retry->link);
}

static void run_retries(struct task *task)
{
    struct shard *shard = CONTAINER_OF(task, struct shard, unblock);
    shard->unblock_queued = false;
    if (shard->broker->halted)
        return;
    /* Those that are blocked again go to the back, behind this marker. */
    struct list marker;
    list_push(&shard->blocked, &marker);
    for (struct list *link; (link = list_pop(&shard->blocked)) != &marker;) {
        struct retry *retry = CONTAINER_OF(link, struct retry, link);
        retry->run(retry);
    }
}

void shard_unblock(struct shard *shard)
{
    if (!atomic_exchange(&shard->unblock_queued, true))
        loop_post(shard->loop, &shard->unblock);
}

/* A tick falls on the end of the lease, so that what waits is let go at that moment. */
static int64_t next_tick_ms(struct shard *shard)
{
    int64_t left_us = shard->broker->lease_until_us - clock_now_us(shard->loop->clock);
    return left_us > 0 ? MIN(left_us / 1000 + 1, TICK_MS) : TICK_MS;
}

static void tick(void *context)
{
    struct shard *shard = context;
    if (shard->broker->halted)
        return;
    timer_start(shard->tick, next_tick_ms(shard));
    sessions_tick(shard);
    uint64_t mark =
        counter_get(&shard->traffic.bytes_appended) + counter_get(&shard->traffic.batches_refused);
    if (mark == shard->intake_mark)
        intake_rest(&shard->intake);
    shard->intake_mark = mark;
}

void shard_init(struct shard *shard, struct broker *broker, struct loop *loop)
{
    shard->broker = broker;
    shard->loop = loop;
    list_init(&shard->sessions);
    list_init(&shard->inner_requests);
    list_init(&shard->spare_requests);
    list_init(&shard->blocked);
    shard->unblock.run = run_retries;
    shard->commit.run = commit;
    shard->tick = timer_new(loop, tick, shard);
    timer_start(shard->tick, TICK_MS);
}

void shard_destroy(struct shard *shard)
{
    timer_free(shard->tick);
    intake_rest(&shard->intake);
    for (size_t key = 0; key < API_KEY_LIMIT; key++)
        free(shard->traffic.latency_us[key]);
}
