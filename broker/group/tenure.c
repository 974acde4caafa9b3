/* Which partitions of the offsets topic this node coordinates: it takes one up when it comes to
 * lead it, and lets go when the epoch or the lease ends. Requests wait while one is taken up, which
 * is quicker than a client's retry. */
#include "broker/group/groups.h"

#include "broker/api/freshness.h"
#include "broker/group/write.h"
#include "broker/replica/ledger.h"

/* Settling takes a round trip to the followers, unless there are too few of them. */
#define SETTLE_PATIENCE_MS 1000

struct parked {
    void (*handler)(struct request *request);
};

struct partition *bucket_partition(const struct bucket *bucket)
{
    return topic_partition(bucket->coordinator->topic, bucket->index);
}

void bucket_unpark(struct bucket *bucket)
{
    /* A handler may park its request here again. */
    struct list woken;
    list_init(&woken);
    for (struct list *link; (link = list_pop(&bucket->parked)) != NULL;)
        list_push(&woken, link);
    for (struct list *link; (link = list_pop(&woken)) != NULL;) {
        struct request *request = CONTAINER_OF(link, struct request, link);
        const struct parked *parked = request->state;
        parked->handler(request);
    }
}

static void end_patience(struct bucket *bucket)
{
    timer_free(bucket->settle);
    bucket->settle = NULL;
}

static void on_slow_to_settle(void *context)
{
    struct bucket *bucket = context;
    if (atomic_load(&bucket->coordinator->broker->halted))
        return;
    end_patience(bucket);
    bucket_unpark(bucket);
}

static void on_settled(void *context)
{
    struct bucket *bucket = context;
    end_patience(bucket);
    bucket_queue_load(bucket);
    bucket_unpark(bucket);
}

static void take_up(struct bucket *bucket, int32_t leader_epoch)
{
    struct broker *broker = bucket->coordinator->broker;
    if (bucket->ledger == NULL)
        bucket->ledger = ledger_new(broker, bucket_partition(bucket));
    bucket->leader_epoch = leader_epoch;
    if (ledger_start(bucket->ledger, leader_epoch, on_settled, bucket)) {
        bucket_queue_load(bucket);
        return;
    }
    bucket->state = BUCKET_SETTLING;
    bucket->settle = timer_new(broker->control, on_slow_to_settle, bucket);
    timer_start(bucket->settle, SETTLE_PATIENCE_MS);
}

static void let_go(struct bucket *bucket)
{
    bucket->state = BUCKET_FOREIGN;
    ledger_stop(bucket->ledger);
    group_writes_fail(bucket, KAFKA_NOT_COORDINATOR);
    end_patience(bucket);
    bucket_cancel_load(bucket);
}

static void review(struct bucket *bucket)
{
    struct partition_view view = partition_view(bucket_partition(bucket));
    bool leads = view.role == ROLE_LEADER && broker_holds_lease(bucket->coordinator->broker);
    bool held = bucket->state != BUCKET_FOREIGN;
    if (held ? leads && view.leader_epoch == bucket->leader_epoch : !leads)
        return;
    if (held)
        let_go(bucket);
    if (leads)
        take_up(bucket, view.leader_epoch);
    bucket_unpark(bucket);
}

static void find_topic(struct coordinator *coordinator)
{
    coordinator->topic = catalog_find(coordinator->broker->catalog, leat_str(OFFSETS_TOPIC));
    if (coordinator->topic == NULL)
        return;
    coordinator->bucket_count = coordinator->topic->partition_count;
    coordinator->buckets = mem_zalloc((size_t)coordinator->bucket_count, sizeof(struct bucket));
    for (int32_t i = 0; i < coordinator->bucket_count; i++) {
        struct bucket *bucket = &coordinator->buckets[i];
        bucket->coordinator = coordinator;
        bucket->index = i;
        list_init(&bucket->writes);
        list_init(&bucket->parked);
    }
}

void coordinator_review(struct coordinator *coordinator)
{
    if (coordinator->topic == NULL)
        find_topic(coordinator);
    for (int32_t i = 0; i < coordinator->bucket_count; i++)
        review(&coordinator->buckets[i]);
}

/* Reviews it too, since a lease can run out at any moment. */
static bool await_bucket(struct request *request, struct bucket *bucket,
                         void (*handler)(struct request *request))
{
    review(bucket);
    bucket_start_load(bucket);
    if (bucket->state != BUCKET_UNREAD && bucket->state != BUCKET_LOADING && bucket->settle == NULL)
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
    struct coordinator *coordinator = request->broker->coordinator;
    if (coordinator->topic != NULL) {
        struct bucket *bucket = coordinator_bucket(coordinator, group_id);
        if (!await_bucket(request, bucket, handler))
            return false;
        if (bucket->state != BUCKET_FOREIGN)
            return true;
    }
    /* Another node may have told the client of an election that this one has yet to hear of. */
    return await_latest(request, PATIENCE_SHORT, handler);
}

bool coordinator_await_all(struct request *request, void (*handler)(struct request *request))
{
    struct coordinator *coordinator = request->broker->coordinator;
    for (int32_t i = 0; i < coordinator->bucket_count; i++)
        if (!await_bucket(request, &coordinator->buckets[i], handler))
            return false;
    return true;
}

int16_t coordinator_list_error(const struct coordinator *coordinator)
{
    if (!broker_holds_lease(coordinator->broker))
        return KAFKA_COORDINATOR_NOT_AVAILABLE;
    for (int32_t i = 0; i < coordinator->bucket_count; i++)
        if (coordinator->buckets[i].state == BUCKET_SETTLING)
            return KAFKA_COORDINATOR_LOAD_IN_PROGRESS;
    return KAFKA_NONE;
}
