#include "broker/janitor.h"

#include "broker/cluster/catalog.h"
#include "broker/replica/partition.h"
#include "broker/replica/review.h"
#include "storage/cleaner.h"

#include <stdlib.h>

#define MAX_TICK_MS 1000
#define MAX_FIRST_SCRUB_DELAY_MS 600000
/* What looking at a log costs the scrub, however little it holds. */
#define SCRUB_VISIT_BYTES 4096

/* A walk over the partitions that existed when it began. */
struct pass {
    struct topic_list topics;
    size_t topic;
    int32_t partition;
    bool running;
    bool left_work; /* So the next one follows without a pause. */
    int64_t due_ms;
};

/* All but `timer` and `busy` belong to the job while it runs. */
struct janitor {
    struct broker *broker;
    struct timer *timer;
    int64_t tick_ms;
    struct job job;
    atomic_bool busy;
    int64_t retention_due_ms;
    struct pass reviews;
    struct review *review;
    struct pass compaction;
    struct cleaner *cleaner;
    struct pass scrub;
    int64_t scrub_offset;
    int64_t scrub_budget_bytes;
};

static int64_t later_by(int64_t now_ms, int64_t delay_ms)
{
    return now_ms + MIN(delay_ms, INT64_MAX - now_ms);
}

/* The topic that the pass has reached, starting one if it is due; or NULL. */
static const struct topic *pass_topic(struct janitor *janitor, struct pass *pass, int64_t pause_ms)
{
    int64_t now_ms = clock_now_ms(janitor->broker->clock);
    if (!pass->running && now_ms >= pass->due_ms)
        *pass = (struct pass){.topics = catalog_list(janitor->broker->catalog), .running = true};
    if (!pass->running)
        return NULL;
    if (pass->topic < pass->topics.count)
        return pass->topics.items[pass->topic];
    topic_list_release(&pass->topics);
    *pass = (struct pass){.due_ms = later_by(now_ms, pass->left_work ? 1 : MAX(pause_ms, 1))};
    return NULL;
}

static void pass_on(struct pass *pass, bool whole_topic)
{
    if (whole_topic || ++pass->partition == pass->topics.items[pass->topic]->partition_count) {
        pass->topic++;
        pass->partition = 0;
    }
}

static void expire_all(struct broker *broker)
{
    struct topic_list topics = catalog_list(broker->catalog);
    int64_t now_ms = timekeeper_read(&broker->timekeeper).earliest_ms;
    for (size_t i = 0; i < topics.count; i++) {
        const struct topic *topic = topics.items[i];
        for (int32_t index = 0; index < topic->partition_count; index++)
            partition_expire(topic->partitions[index], &topic->config,
                             broker->settings->producer_expiry_ms, now_ms);
    }
    topic_list_release(&topics);
    store_commit(broker->store);
}

/* Without a lease a topic's settings may be long out of date. What was deleted by them would be
 * gone for everyone once this node led again. */
static bool may_delete(struct broker *broker)
{
    return !broker->halted && broker_holds_lease(broker);
}

static bool review_some(struct janitor *janitor)
{
    struct broker *broker = janitor->broker;
    struct pass *pass = &janitor->reviews;
    const struct topic *topic = pass_topic(janitor, pass, broker->settings->cleaner_backoff_ms);
    if (topic == NULL)
        return false;
    if (janitor->review == NULL)
        janitor->review = review_new(topic->partitions[pass->partition]);
    leat_error err;
    leat_status status = janitor->review == NULL ? LEAT_AGAIN : review_step(janitor->review, &err);
    if (status == LEAT_OK)
        return true;
    if (status == LEAT_END)
        LOG_INFO(broker->logger, "read the transactions of %.*s-%d anew from its log",
                 BYTES_ARG(topic->name), pass->partition);
    else if (status != LEAT_AGAIN)
        LOG_ERROR(broker->logger, "cannot check the transactions of %.*s-%d: %s",
                  BYTES_ARG(topic->name), pass->partition, err.message);
    review_free(janitor->review);
    janitor->review = NULL;
    pass_on(pass, false);
    return true;
}

/* By the settings of now, not those of the pass's start. */
static struct cleaner *start_cleaning(struct broker *broker, struct uuid id, int32_t index)
{
    struct topic *topic = catalog_find_id(broker->catalog, id);
    struct cleaner *cleaner = NULL;
    if (topic != NULL && topic->config.compact && may_delete(broker))
        cleaner = partition_start_cleaning(topic->partitions[index], &topic->config,
                                           (size_t)broker->settings->cleaner_memory_bytes,
                                           timekeeper_read(&broker->timekeeper));
    if (topic != NULL)
        topic_release(topic);
    return cleaner;
}

static bool compact_some(struct janitor *janitor)
{
    struct broker *broker = janitor->broker;
    struct pass *pass = &janitor->compaction;
    const struct topic *topic = pass_topic(janitor, pass, broker->settings->cleaner_backoff_ms);
    if (topic == NULL)
        return false;
    if (janitor->cleaner == NULL && topic->config.compact)
        janitor->cleaner = start_cleaning(broker, topic->id, pass->partition);
    leat_error err;
    leat_status status = janitor->cleaner == NULL ? LEAT_END : cleaner_step(janitor->cleaner, &err);
    if (status == LEAT_OK)
        return true;
    if (status != LEAT_END)
        LOG_ERROR(broker->logger, "cannot compact %.*s-%d: %s", BYTES_ARG(topic->name),
                  pass->partition, err.message);
    pass->left_work |= janitor->cleaner != NULL && cleaner_left_keys(janitor->cleaner);
    cleaner_free(janitor->cleaner);
    janitor->cleaner = NULL;
    pass_on(pass, !topic->config.compact);
    return true;
}

/* The store itself reports what the scrub finds. */
static bool scrub_some(struct janitor *janitor)
{
    struct broker *broker = janitor->broker;
    struct pass *pass = &janitor->scrub;
    const struct topic *topic = janitor->scrub_budget_bytes > 0
                                    ? pass_topic(janitor, pass, broker->settings->scrub_interval_ms)
                                    : NULL;
    if (topic == NULL)
        return false;
    leat_error err;
    leat_status status = log_scrub(partition_log(topic->partitions[pass->partition]),
                                   &janitor->scrub_offset, &janitor->scrub_budget_bytes, &err);
    if (status == LEAT_OK || status == LEAT_CORRUPT)
        return true;
    if (status != LEAT_END)
        LOG_ERROR(broker->logger, "cannot check %.*s-%d: %s", BYTES_ARG(topic->name),
                  pass->partition, err.message);
    janitor->scrub_offset = 0;
    janitor->scrub_budget_bytes -= SCRUB_VISIT_BYTES;
    pass_on(pass, false);
    return true;
}

static bool retention_is_due(const struct janitor *janitor, int64_t now_ms)
{
    return now_ms >= janitor->retention_due_ms;
}

static bool step(struct job *job)
{
    struct janitor *janitor = CONTAINER_OF(job, struct janitor, job);
    struct broker *broker = janitor->broker;
    int64_t now_ms = clock_now_ms(broker->clock);
    if (may_delete(broker) && retention_is_due(janitor, now_ms)) {
        expire_all(broker);
        janitor->retention_due_ms =
            later_by(clock_now_ms(broker->clock), MAX(broker->settings->retention_check_ms, 1));
    }
    bool more =
        !broker->halted && (review_some(janitor) || compact_some(janitor) || scrub_some(janitor));
    if (!more)
        janitor->busy = false;
    return more;
}

static void tick(void *context)
{
    struct janitor *janitor = context;
    struct broker *broker = janitor->broker;
    if (broker->halted)
        return;
    timer_start(janitor->timer, janitor->tick_ms);
    store_tick(broker->store);
    timekeeper_watch(&broker->timekeeper, broker->logger);
    if (janitor->busy || !broker->ready)
        return;
    int64_t now_ms = clock_now_ms(broker->clock);
    /* Someone who has lowered a retention to free a full disk should not have to wait. */
    if (store_statistics(broker->store).disk_full)
        janitor->retention_due_ms = now_ms;
    int64_t allowance = (broker->settings->scrub_bytes_per_second * janitor->tick_ms + 999) / 1000;
    janitor->scrub_budget_bytes = MIN(janitor->scrub_budget_bytes, 0) + allowance;
    bool scrub_due = janitor->scrub_budget_bytes > 0 && now_ms >= janitor->scrub.due_ms;
    bool pass_due = now_ms >= MIN(janitor->reviews.due_ms, janitor->compaction.due_ms);
    if (retention_is_due(janitor, now_ms) || pass_due || scrub_due) {
        janitor->busy = true;
        workers_submit(broker->options.disk_workers, &janitor->job);
    }
}

struct janitor *janitor_new(struct broker *broker)
{
    const struct settings *settings = broker->settings;
    struct janitor *janitor = NEW(struct janitor);
    janitor->broker = broker;
    janitor->job.step = step;
    int64_t shortest_ms = MIN(settings->retention_check_ms, settings->cleaner_backoff_ms);
    shortest_ms = MIN(shortest_ms, settings->checkpoint_interval_ms);
    janitor->tick_ms = MAX(MIN(shortest_ms, MAX_TICK_MS), 10);
    janitor->scrub.due_ms =
        clock_now_ms(broker->clock) + MIN(settings->scrub_interval_ms, MAX_FIRST_SCRUB_DELAY_MS);
    janitor->timer = timer_new(broker->control, tick, janitor);
    timer_start(janitor->timer, janitor->tick_ms);
    return janitor;
}

void janitor_free(struct janitor *janitor)
{
    if (janitor == NULL)
        return;
    timer_free(janitor->timer);
    cleaner_free(janitor->cleaner);
    review_free(janitor->review);
    topic_list_release(&janitor->reviews.topics);
    topic_list_release(&janitor->compaction.topics);
    topic_list_release(&janitor->scrub.topics);
    free(janitor);
}
