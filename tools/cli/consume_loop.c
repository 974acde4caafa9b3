/* From the consumer, past the ledger, to the sink. A record is in the sink before the next call
 * that could rebalance, so the ledger is exact whenever partitions change hands. */
#include "tools/cli/consume.h"

#include "common/base/clock.h"
#include "common/base/error.h"
#include "tools/cli/output.h"
#include "tools/cli/render.h"
#include "tools/cli/signals.h"

#include <stdlib.h>

enum {
    TICK_MS = 100,
    LULL_TICKS = 10
};

/* Whether the same call may work later, when a broker is back or the group has settled. */
static bool is_passing(const leat_error *err)
{
    return err->retriable || err->status == LEAT_TIMEOUT || err->status == LEAT_NETWORK;
}

static void take_partitions(struct consume *run, leat_consumer *consumer,
                            const leat_offset *partitions, size_t count)
{
    bool is_first = !run->ledger.assigned;
    leat_error err;
    leat_status status;
    do
        status = ledger_take(&run->ledger, consumer, partitions, count, &err);
    while (status != LEAT_OK && is_passing(&err) && !signals_wait(TICK_MS));
    if (status != LEAT_OK)
        run->rebalance_failure = err;
    else if (is_first && run->ledger.resumed && run->options->from != NULL && progress_can_show())
        output_note("group %s goes on from its offsets, not --from; 'leat group reset' moves them",
                    run->plan.group);
}

static void on_rebalance(void *context, leat_consumer *consumer, leat_rebalance change,
                         const leat_offset *partitions, size_t count)
{
    struct consume *run = context;
    if (run->closing)
        return;
    if (change == LEAT_ASSIGNED) {
        take_partitions(run, consumer, partitions, count);
        return;
    }
    leat_error err = {.message = "the group went on without this member"};
    bool committed =
        change == LEAT_REVOKED && ledger_commit(&run->ledger, consumer, &err) == LEAT_OK;
    size_t repeated = ledger_give_up(&run->ledger, partitions, count);
    if (!committed && repeated > 0)
        output_note("warning: the last records of %zu partition%s will be read again: %s", repeated,
                    plural(repeated), err.message);
}

static leat_status deliver(struct consume *run, size_t count, leat_error *err)
{
    size_t admitted = ledger_admit(&run->ledger, run->records, count);
    size_t done;
    leat_status status = sink_deliver(&run->sink, run->records, admitted, &done, err);
    run->delivered += done;
    if (done > 0)
        ledger_pass(&run->ledger, run->consumer, &run->records[done - 1]);
    if (status == LEAT_OK && admitted < count)
        ledger_reach(&run->ledger, run->consumer, &run->records[admitted], false);
    return status;
}

/* To a person, a wait that goes unexplained looks like a hang. */
static void explain_wait(struct consume *run)
{
    if (!run->ledger.assigned && run->plan.group != NULL && !run->told_of_joining) {
        output_note("joining group %s, which first waits for its other members", run->plan.group);
        run->told_of_joining = true;
    } else if (run->ledger.assigned && run->plan.until == NULL && !run->told_of_waiting) {
        output_note("waiting for records; Ctrl-C stops, and --until end does not wait");
        run->told_of_waiting = true;
    }
}

static leat_status idle(struct consume *run, leat_error *err)
{
    if (sink_is_abandoned(&run->sink))
        return LEAT_END;
    if (run->idle_ticks % LULL_TICKS != 0)
        return LEAT_OK;
    if (progress_can_show())
        explain_wait(run);
    /* The library waits for a deleted topic to come back, but --until promises an end. */
    for (size_t i = 0; i < run->plan.topics.count && run->plan.until != NULL; i++) {
        const char *topic = run->plan.topics.items[i];
        if (lookup_topic(run->session.client, topic, NULL, NULL) == LEAT_NOT_FOUND)
            return error_set(err, LEAT_NOT_FOUND, "topic '%s' has been deleted", topic);
    }
    return LEAT_OK;
}

static leat_status receive(struct consume *run, leat_error *err)
{
    /* A command may be slow, and a rebalance waits for the next receive. */
    size_t capacity = run->options->exec != NULL ? 1 : SINK_MAX_RECORDS;
    capacity = (size_t)MIN(capacity, (uint64_t)run->options->count - run->delivered);
    size_t count = 0;
    run->records->topic = NULL;
    leat_status status =
        leat_receive_many(run->consumer, TICK_MS, run->records, capacity, &count, err);
    if (run->rebalance_failure.status != LEAT_OK)
        return error_copy(err, &run->rebalance_failure);

    run->idle_ticks = status == LEAT_TIMEOUT ? run->idle_ticks + 1 : 0;
    if (status == LEAT_OK)
        return deliver(run, count, err);
    if (status == LEAT_TIMEOUT)
        return idle(run, err);
    if (status == LEAT_END) {
        ledger_reach(&run->ledger, run->consumer, run->records, true);
        return LEAT_OK;
    }
    if (status == LEAT_OUT_OF_RANGE && run->session.subscription.if_gone != LEAT_GONE_FAIL)
        ledger_forget(&run->ledger, run->records);
    else if (!is_passing(err))
        return status;
    output_note("warning: %s", err->message);
    return LEAT_OK;
}

/* A commit that a rebalance or an outage prevents is made up for by a later one. */
static leat_status commit_if_due(struct consume *run, leat_error *err)
{
    if (!run->ledger.uncommitted)
        return LEAT_OK;
    if (run->options->exec == NULL && clock_now_ms(&system_clock) < run->next_commit_ms)
        return LEAT_OK;
    leat_status status = ledger_commit(&run->ledger, run->consumer, err);
    run->next_commit_ms =
        clock_now_ms(&system_clock) + run->session.subscription.commit_interval_ms;
    bool is_member = run->plan.partition == LEAT_ALL_PARTITIONS;
    if (status == LEAT_OK || is_passing(err) ||
        (is_member && (status == LEAT_BUSY || status == LEAT_FENCED)))
        return LEAT_OK;
    return status;
}

static void show_progress(struct consume *run)
{
    uint64_t wanted = (uint64_t)run->options->count;
    bool by_count = wanted < INT64_MAX && (run->plan.until == NULL || wanted < run->ledger.span);
    run->progress.total = by_count ? wanted : run->ledger.span;
    progress_update(&run->progress, by_count ? run->delivered : run->ledger.passed, run->delivered);
}

static leat_status read_records(struct consume *run, leat_error *err)
{
    while (run->delivered < (uint64_t)run->options->count && signals_received() == 0) {
        LEAT_TRY(receive(run, err));
        LEAT_TRY(commit_if_due(run, err));
        leat_status status = ledger_check_end(&run->ledger, run->consumer, err);
        if (status == LEAT_END || (status != LEAT_OK && !is_passing(err)))
            return status;
        show_progress(run);
    }
    return LEAT_OK;
}

static leat_status commit_last(struct consume *run, leat_error *err)
{
    leat_status status = ledger_commit(&run->ledger, run->consumer, err);
    /* The signal interrupts one call. The commit is still owed. */
    if (status == LEAT_STOPPED)
        status = ledger_commit(&run->ledger, run->consumer, err);
    if (status != LEAT_OK)
        return error_wrap(err, "group '%s' will read the last records again", run->plan.group);
    return LEAT_OK;
}

static leat_status subscribe(struct consume *run, leat_error *err)
{
    /* The ledger decides where to start and what to commit, whatever the properties say. */
    leat_subscription *subscription = &run->session.subscription;
    subscription->from = leat_at(LEAT_EARLIEST, 0);
    subscription->manual_commit = true;
    subscription->report_ends = true;
    subscription->auto_create = false;
    subscription->on_rebalance = on_rebalance;
    subscription->context = run;

    const struct ledger_plan *plan = &run->plan;
    struct buffer names = {0};
    struct places chosen = {0};
    for (size_t i = 0; i < plan->topics.count; i++) {
        const char *topic = plan->topics.items[i];
        if (plan->partition == LEAT_ALL_PARTITIONS)
            buffer_format(&names, "%s%s", i == 0 ? "" : ",", topic);
        else
            *VECTOR_PUSH(&chosen) = (leat_offset){
                .topic = topic, .partition = (int32_t)plan->partition, .offset = LEAT_NO_OFFSET};
    }
    leat_status status = leat_subscribe(run->session.client, (const char *)names.data, subscription,
                                        &run->consumer, err);
    if (status == LEAT_OK && chosen.count > 0)
        status = leat_assign(run->consumer, chosen.items, chosen.count, err);
    if (status == LEAT_OK && chosen.count > 0)
        take_partitions(run, run->consumer, chosen.items, chosen.count);
    buffer_free(&names);
    free(chosen.items);
    return status;
}

leat_status consume_read(struct consume *run, leat_error *err)
{
    LEAT_TRY(subscribe(run, err));
    if (!sink_may_reach_terminal())
        run->progress = progress_start("consume", 0);
    leat_status status = read_records(run, err);
    progress_finish(&run->progress);
    if (status == LEAT_END || status == LEAT_STOPPED)
        status = LEAT_OK;

    leat_error commit_failure;
    if (commit_last(run, &commit_failure) == LEAT_OK)
        return status;
    if (status == LEAT_OK)
        return error_copy(err, &commit_failure);
    if (commit_failure.status != status)
        output_note("warning: %s", commit_failure.message);
    return status;
}
