#include "broker/replica/ledger.h"

#include "broker/shard.h"
#include "common/wire/kafka_error.h"

#include <stdlib.h>

#define STOPPED (-1)

struct write {
    struct list link;
    struct log_policy policy;
    struct append_terms terms;
    struct buffer batch;
    struct batch_header header;
    int64_t deadline_ms;
    int64_t next_offset;
    int16_t refusal;
    ledger_report *report;
    void *context;
};

/* The watermark passes writes in order, so only the oldest has to be watched. */
struct ledger {
    struct broker *broker;
    struct partition *partition;
    int32_t leader_epoch;
    void (*settled)(void *context); /* Only while that is waited for. */
    void *context;
    struct list unwritten;
    struct list uncommitted;
    struct list refused; /* But not yet reported. */
    int16_t stall;       /* Why all that is uncommitted has been reported overdue; or 0. */
    struct retry retry;
    struct waiter waiter;
    struct watch watch;
    struct timer *timer;
    bool timing;
};

static struct write *first_of(const struct list *writes)
{
    return list_is_empty(writes) ? NULL : CONTAINER_OF(writes->next, struct write, link);
}

static void free_write(struct write *write)
{
    buffer_free(&write->batch);
    free(write);
}

static void end_first(struct list *writes, enum ledger_outcome outcome)
{
    struct write *write = CONTAINER_OF(list_pop(writes), struct write, link);
    write->report(write->context, outcome, write->refusal);
    free_write(write);
}

static void refuse(struct ledger *ledger, struct write *write, int16_t cause)
{
    write->refusal = cause;
    list_remove(&write->link);
    list_push(&ledger->refused, &write->link);
    waiter_wake(&ledger->waiter);
}

static void stall(struct ledger *ledger, int16_t cause)
{
    if (ledger->stall != KAFKA_NONE)
        return;
    ledger->stall = cause;
    LIST_EACH (link, &ledger->uncommitted) {
        struct write *write = CONTAINER_OF(link, struct write, link);
        write->report(write->context, LEDGER_OVERDUE, cause);
    }
}

static struct watch_goal goal_of(const struct ledger *ledger, const struct write *write)
{
    return (struct watch_goal){.high_watermark = write->next_offset,
                               .leader_epoch = ledger->leader_epoch,
                               .needs_minimum = ledger->stall == KAFKA_NONE};
}

static void watch(struct ledger *ledger, struct watch_goal goal)
{
    watch_end(&ledger->watch);
    watch_start(&ledger->watch, &ledger->waiter, ledger->partition, goal);
}

/* A report may make new writes, which lie beyond the view's watermark. */
static void report_committed(struct ledger *ledger)
{
    struct partition_view view = partition_view(ledger->partition);
    for (struct write *write; (write = first_of(&ledger->uncommitted)) != NULL;) {
        struct watch_goal goal = goal_of(ledger, write);
        switch (partition_goal_state(&view, &goal)) {
        case GOAL_REACHED:
            end_first(&ledger->uncommitted, LEDGER_COMMITTED);
            break;
        case GOAL_TOO_FEW:
            stall(ledger, KAFKA_NOT_ENOUGH_REPLICAS_AFTER_APPEND);
            break;
        case GOAL_AHEAD:
            watch(ledger, goal);
            return;
        case GOAL_DELETED:
        case GOAL_DEPOSED:
            stall(ledger, KAFKA_NOT_LEADER_OR_FOLLOWER);
            return;
        }
    }
    ledger->stall = KAFKA_NONE;
}

/* If not, and it still can be, watches for it. */
static bool is_settled(struct ledger *ledger)
{
    struct partition_view view = partition_view(ledger->partition);
    struct watch_goal goal = {.high_watermark = view.bounds.end,
                              .leader_epoch = ledger->leader_epoch};
    enum goal_state state = partition_goal_state(&view, &goal);
    if (state == GOAL_AHEAD)
        watch(ledger, goal);
    return state == GOAL_REACHED;
}

static void on_woken(struct task *task)
{
    struct ledger *ledger = CONTAINER_OF(task, struct ledger, waiter.task);
    watch_end(&ledger->watch);
    waiter_rearm(&ledger->waiter);
    if (ledger->broker->halted)
        return;
    void (*settled)(void *context) = ledger->settled;
    if (settled == NULL) {
        report_committed(ledger);
        while (!list_is_empty(&ledger->refused))
            end_first(&ledger->refused, LEDGER_REFUSED);
    } else if (is_settled(ledger)) {
        ledger->settled = NULL;
        settled(ledger->context);
    }
}

/* The timer is left to run out, so that writes in quick succession do not each move it. */
static void keep_time(struct ledger *ledger, int64_t now_ms)
{
    const struct write *oldest =
        ledger->stall == KAFKA_NONE ? first_of(&ledger->uncommitted) : NULL;
    if (oldest == NULL)
        oldest = first_of(&ledger->unwritten);
    if (oldest == NULL || ledger->timing)
        return;
    ledger->timing = true;
    timer_start(ledger->timer, MAX(oldest->deadline_ms - now_ms, 0));
}

static void on_timer(void *context)
{
    struct ledger *ledger = context;
    ledger->timing = false;
    if (ledger->broker->halted)
        return;
    int64_t now_ms = clock_now_ms(ledger->broker->clock);
    struct write *write = first_of(&ledger->uncommitted);
    if (write != NULL && write->deadline_ms <= now_ms)
        stall(ledger, KAFKA_REQUEST_TIMED_OUT);
    while ((write = first_of(&ledger->unwritten)) != NULL && write->deadline_ms <= now_ms)
        refuse(ledger, write, KAFKA_REQUEST_TIMED_OUT);
    keep_time(ledger, now_ms);
}

/* False if the store asks it to wait. */
static bool store(struct ledger *ledger, struct write *write)
{
    struct broker *broker = ledger->broker;
    if (ledger->stall != KAFKA_NONE) {
        refuse(ledger, write, ledger->stall);
        return true;
    }
    leat_error err;
    struct append_outcome outcome =
        partition_append(ledger->partition, &write->policy, write->terms, write->batch.data,
                         &write->header, clock_wall_ms(broker->clock), &err);
    if (outcome.blocked)
        return false;
    if (outcome.ticket.needed)
        outcome.error = KAFKA_CONCURRENT_TRANSACTIONS;
    if (outcome.error == KAFKA_STORAGE_ERROR)
        LOG_ERROR(broker->logger, "cannot store the broker's own records: %s", err.message);
    if (outcome.error != KAFKA_NONE) {
        refuse(ledger, write, outcome.error);
        return true;
    }
    buffer_free(&write->batch);
    write->next_offset = outcome.next_offset;
    if (list_is_empty(&ledger->uncommitted))
        watch(ledger, goal_of(ledger, write));
    list_remove(&write->link);
    list_push(&ledger->uncommitted, &write->link);
    shard_commit_soon(&broker->shards[0]);
    return true;
}

static void write_pending(struct retry *retry)
{
    struct ledger *ledger = CONTAINER_OF(retry, struct ledger, retry);
    for (struct write *write; (write = first_of(&ledger->unwritten)) != NULL;) {
        if (!store(ledger, write)) {
            shard_retry_later(&ledger->broker->shards[0], retry);
            return;
        }
    }
}

void ledger_append(struct ledger *ledger, const struct topic_config *config,
                   const struct ledger_txn *txn, const struct ledger_record *records, size_t count,
                   ledger_report *report, void *context)
{
    ASSERT(ledger->leader_epoch != STOPPED && ledger->settled == NULL);
    struct broker *broker = ledger->broker;
    int64_t now_ms = clock_now_ms(broker->clock);
    struct write *write = NEW(struct write);
    *write = (struct write){.policy = partition_policy(config, true),
                            .deadline_ms = now_ms + broker->settings->offsets_commit_timeout_ms,
                            .report = report,
                            .context = context};
    write->terms = (struct append_terms){
        .needs_minimum = true, .only_in_epoch = true, .leader_epoch = ledger->leader_epoch};
    int64_t wall_ms = clock_wall_ms(broker->clock);
    if (txn == NULL) {
        write->header = ledger_build_batch(records, count, wall_ms, &write->batch);
    } else {
        write->header = ledger_build_txn_batch(txn, records, count, wall_ms, &write->batch);
        write->terms.permit = txn->permit;
        write->terms.marker_aim = txn->aim;
    }
    list_push(&ledger->unwritten, &write->link);
    if (!list_is_linked(&ledger->retry.link) && !broker->halted)
        write_pending(&ledger->retry);
    keep_time(ledger, now_ms);
}

bool ledger_start(struct ledger *ledger, int32_t leader_epoch, void (*settled)(void *context),
                  void *context)
{
    ASSERT(ledger->leader_epoch == STOPPED);
    ledger->leader_epoch = leader_epoch;
    if (is_settled(ledger))
        return true;
    ledger->settled = settled;
    ledger->context = context;
    return false;
}

static void free_writes(struct list *writes)
{
    for (struct list *link; (link = list_pop(writes)) != NULL;)
        free_write(CONTAINER_OF(link, struct write, link));
}

void ledger_stop(struct ledger *ledger)
{
    watch_end(&ledger->watch);
    list_remove(&ledger->retry.link);
    free_writes(&ledger->unwritten);
    free_writes(&ledger->uncommitted);
    free_writes(&ledger->refused);
    ledger->leader_epoch = STOPPED;
    ledger->settled = NULL;
    ledger->stall = KAFKA_NONE;
}

struct ledger *ledger_new(struct broker *broker, struct partition *partition)
{
    struct ledger *ledger = NEW(struct ledger);
    ledger->broker = broker;
    ledger->partition = partition;
    ledger->leader_epoch = STOPPED;
    list_init(&ledger->unwritten);
    list_init(&ledger->uncommitted);
    list_init(&ledger->refused);
    ledger->retry.run = write_pending;
    ledger->waiter.task.run = on_woken;
    ledger->waiter.loop = broker->control;
    ledger->timer = timer_new(broker->control, on_timer, ledger);
    return ledger;
}

void ledger_free(struct ledger *ledger)
{
    if (ledger == NULL)
        return;
    ledger_stop(ledger);
    timer_free(ledger->timer);
    free(ledger);
}
