/* Taking partitions up and letting them go. Requests wait while one is taken up, which is quicker
 * than a client's retry. */
#include "broker/replica/tenure.h"

#include "broker/api/freshness.h"
#include "broker/group/records.h"
#include "common/wire/kafka_error.h"

#include <stdlib.h>

/* Settling takes a round trip to the followers, unless there are too few of them. */
#define SETTLE_PATIENCE_MS 1000

struct partition *bucket_partition(const struct bucket *bucket)
{
    return topic_partition(bucket->tenure->topic, bucket->index);
}

void bucket_unpark(struct bucket *bucket)
{
    /* A handler may park its request here again. */
    struct list woken;
    list_init(&woken);
    for (struct list *link; (link = list_pop(&bucket->parked)) != NULL;)
        list_push(&woken, link);
    for (struct list *link; (link = list_pop(&woken)) != NULL;) {
        struct parked *parked = CONTAINER_OF(link, struct parked, link);
        parked->resume(parked);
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
    if (atomic_load(&bucket->tenure->broker->halted))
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
    struct broker *broker = bucket->tenure->broker;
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
    if (bucket->tenure->rules->stopped != NULL)
        bucket->tenure->rules->stopped(bucket);
    end_patience(bucket);
    bucket_cancel_load(bucket);
}

static void review(struct bucket *bucket)
{
    struct partition_view view = partition_view(bucket_partition(bucket));
    bool leads = view.role == ROLE_LEADER && broker_holds_lease(bucket->tenure->broker);
    bool held = bucket->state != BUCKET_FOREIGN;
    if (held ? leads && view.leader_epoch == bucket->leader_epoch : !leads)
        return;
    if (held)
        let_go(bucket);
    if (leads)
        take_up(bucket, view.leader_epoch);
    bucket_unpark(bucket);
}

static void find_topic(struct tenure *tenure)
{
    tenure->topic = catalog_find(tenure->broker->catalog, leat_str(tenure->rules->topic));
    if (tenure->topic == NULL)
        return;
    tenure->bucket_count = tenure->topic->partition_count;
    tenure->buckets = mem_zalloc((size_t)tenure->bucket_count, sizeof(struct bucket));
    for (int32_t i = 0; i < tenure->bucket_count; i++) {
        struct bucket *bucket = &tenure->buckets[i];
        bucket->tenure = tenure;
        bucket->index = i;
        list_init(&bucket->writes);
        list_init(&bucket->parked);
    }
}

void tenure_review(struct tenure *tenure)
{
    if (tenure->topic == NULL)
        find_topic(tenure);
    for (int32_t i = 0; i < tenure->bucket_count; i++)
        review(&tenure->buckets[i]);
}

/* Reviews it too, since a lease can run out at any moment. */
static bool is_worth_awaiting(struct bucket *bucket)
{
    review(bucket);
    bucket_start_load(bucket);
    return bucket->state == BUCKET_UNREAD || bucket->state == BUCKET_LOADING ||
           bucket->settle != NULL;
}

bool bucket_await(struct bucket *bucket, struct parked *parked)
{
    if (!is_worth_awaiting(bucket))
        return true;
    list_push(&bucket->parked, &parked->link);
    return false;
}

struct parked_request {
    struct parked parked;
    struct request *request;
    void (*handler)(struct request *request);
};

static void resume_request(struct parked *parked)
{
    const struct parked_request *waiting = CONTAINER_OF(parked, struct parked_request, parked);
    waiting->handler(waiting->request);
}

static bool request_await(struct request *request, struct bucket *bucket,
                          void (*handler)(struct request *request))
{
    if (!is_worth_awaiting(bucket))
        return true;
    struct parked_request *waiting = ARENA_NEW(&request->arena, struct parked_request, 1);
    *waiting = (struct parked_request){{.resume = resume_request}, request, handler};
    list_push(&bucket->parked, &waiting->parked.link);
    return false;
}

bool tenure_await(struct tenure *tenure, struct request *request, leat_bytes key,
                  void (*handler)(struct request *request))
{
    struct bucket *bucket = tenure_bucket(tenure, key);
    if (bucket != NULL && !request_await(request, bucket, handler))
        return false;
    /* Another node may have told the client of an election that this one has yet to hear of. */
    return (bucket != NULL && bucket->state != BUCKET_FOREIGN) ||
           await_latest(request, PATIENCE_SHORT, handler);
}

bool tenure_await_all(struct tenure *tenure, struct request *request,
                      void (*handler)(struct request *request))
{
    for (int32_t i = 0; i < tenure->bucket_count; i++)
        if (!request_await(request, &tenure->buckets[i], handler))
            return false;
    return true;
}

int16_t tenure_list_error(const struct tenure *tenure)
{
    if (!broker_holds_lease(tenure->broker))
        return KAFKA_COORDINATOR_NOT_AVAILABLE;
    for (int32_t i = 0; i < tenure->bucket_count; i++)
        if (tenure->buckets[i].state != BUCKET_READY && tenure->buckets[i].state != BUCKET_FOREIGN)
            return bucket_error(&tenure->buckets[i]);
    return KAFKA_NONE;
}

struct bucket *tenure_bucket(const struct tenure *tenure, leat_bytes key)
{
    return tenure->topic == NULL ? NULL
                                 : &tenure->buckets[group_partition(key, tenure->bucket_count)];
}

int16_t bucket_error(const struct bucket *bucket)
{
    switch (bucket == NULL ? BUCKET_FOREIGN : bucket->state) {
    case BUCKET_READY:
        return KAFKA_NONE;
    case BUCKET_FOREIGN:
        return KAFKA_NOT_COORDINATOR;
    case BUCKET_FAILED:
        return bucket->retry == NULL ? BUCKET_UNREADABLE : KAFKA_COORDINATOR_NOT_AVAILABLE;
    default:
        return KAFKA_COORDINATOR_LOAD_IN_PROGRESS;
    }
}

struct topic_config bucket_config(const struct bucket *bucket)
{
    struct topic *topic =
        catalog_find_id(bucket->tenure->broker->catalog, bucket->tenure->topic->id);
    ASSERT(topic != NULL);
    struct topic_config config = topic->config;
    topic_release(topic);
    return config;
}

void bucket_note_write(struct bucket *bucket, enum ledger_outcome outcome, int16_t cause)
{
    const struct tenure *tenure = bucket->tenure;
    if (outcome != LEDGER_COMMITTED && !bucket->writes_failing)
        LOG_WARNING(tenure->broker->logger,
                    "cannot write to %s-%d, so %ss are told to try again: %s", tenure->rules->topic,
                    bucket->index, tenure->rules->subject, kafka_error_text(cause));
    bucket->writes_failing = outcome != LEDGER_COMMITTED;
}

void tenure_init(struct tenure *tenure, struct broker *broker, const struct tenure_rules *rules)
{
    *tenure = (struct tenure){.broker = broker, .rules = rules};
    list_init(&tenure->unread);
}

void tenure_destroy(struct tenure *tenure)
{
    for (int32_t i = 0; i < tenure->bucket_count; i++) {
        struct bucket *bucket = &tenure->buckets[i];
        ledger_free(bucket->ledger);
        table_free(&bucket->entries);
        free(bucket->failure);
        timer_free(bucket->settle);
        timer_free(bucket->retry);
    }
    free(tenure->buckets);
    topic_release(tenure->topic);
}
