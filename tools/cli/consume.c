/* `leat consume`: from the consumer, past the ledger, to the sink. A record is in the sink before
 * the next call that could rebalance, so the ledger is exact whenever partitions change hands. */
#include "common/base/clock.h"
#include "common/base/error.h"
#include "tools/cli/ledger.h"
#include "tools/cli/output.h"
#include "tools/cli/progress.h"
#include "tools/cli/render.h"
#include "tools/cli/session.h"
#include "tools/cli/signals.h"
#include "tools/cli/sink.h"

#include <stdlib.h>

enum {
    TICK_MS = 100,
    COMMIT_INTERVAL_MS = 100,
    /* A partition's end is learnt from a fetch that finds nothing, so --until keeps those short. */
    UNTIL_FETCH_WAIT_MS = 50,
};

struct consume_options {
    const char *group;
    int64_t partition;
    const char *from;
    const char *until;
    int64_t count;
    bool json;
    const char *exec;
};
#define OPTION(name, letter, kind, field) FLAG(name, letter, kind, struct consume_options, field)

struct consume {
    const struct consume_options *options;
    struct session session;
    struct where until;
    struct ledger_plan plan;
    struct ledger ledger;
    struct sink sink;
    struct progress progress;
    leat_consumer *consumer;
    leat_record *records;
    uint64_t delivered;
    int64_t next_commit_ms;
    bool closing;
    leat_error rebalance_failure; /* The callback has no other way to fail. */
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

    if (status == LEAT_OK)
        return deliver(run, count, err);
    if (status == LEAT_TIMEOUT)
        return sink_is_abandoned(&run->sink) ? LEAT_END : LEAT_OK;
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

static leat_status read_and_commit(struct consume *run, leat_error *err)
{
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

static leat_status subscribe(struct consume *run, leat_error *err)
{
    const struct ledger_plan *plan = &run->plan;
    struct buffer names = {0};
    struct places chosen = {0};
    for (size_t i = 0; i < plan->topics.count; i++) {
        const char *topic = plan->topics.items[i];
        if (plan->partition == LEAT_ALL_PARTITIONS)
            buffer_format(&names, "%s%s", i == 0 ? "" : ",", topic);
        else
            *VECTOR_PUSH(&chosen) =
                (leat_offset){topic, (int32_t)plan->partition, LEAT_NO_OFFSET, -1, NULL};
    }
    leat_status status = leat_subscribe(run->session.client, (const char *)names.data,
                                        &run->session.subscription, &run->consumer, err);
    if (status == LEAT_OK && chosen.count > 0)
        status = leat_assign(run->consumer, chosen.items, chosen.count, err);
    if (status == LEAT_OK && chosen.count > 0)
        take_partitions(run, run->consumer, chosen.items, chosen.count);
    buffer_free(&names);
    free(chosen.items);
    return status;
}

/* Lays the flags over the properties file, and then what this command must control over both. */
static leat_status configure(struct consume *run, struct invocation *call, leat_error *err)
{
    const struct consume_options *options = run->options;
    leat_subscription *subscription = &run->session.subscription;
    struct ledger_plan *plan = &run->plan;
    LEAT_TRY(check_topic_names(call, &call->arguments, err));
    if (options->from != NULL)
        LEAT_TRY(where_from_flag(call, "--from", options->from, &plan->from, err));
    if (options->until != NULL) {
        LEAT_TRY(where_from_flag(call, "--until", options->until, &run->until, err));
        plan->until = &run->until;
        subscription->fetch_wait_ms = UNTIL_FETCH_WAIT_MS;
    }
    subscription->commit_interval_ms = COMMIT_INTERVAL_MS;
    LEAT_TRY(session_configure(&run->session, call, err));

    if (options->from == NULL)
        plan->from.place = subscription->from;
    if (options->group != NULL)
        subscription->group = options->group;
    plan->group = subscription->group;
    plan->partition = options->partition;
    for (size_t i = 0; i < call->arguments.count; i++)
        words_add_once(&plan->topics, call->arguments.items[i]);

    subscription->from = leat_at(LEAT_EARLIEST, 0);
    subscription->manual_commit = true;
    subscription->report_ends = true;
    subscription->auto_create = false;
    subscription->on_rebalance = on_rebalance;
    subscription->context = run;
    return LEAT_OK;
}

static leat_status start_and_read(struct consume *run, struct invocation *call, leat_error *err)
{
    LEAT_TRY(configure(run, call, err));
    LEAT_TRY(session_connect(&run->session, err));
    LEAT_TRY(ledger_open(&run->ledger, run->session.client, &run->plan, err));
    session_stop_on_signal(&run->session);
    LEAT_TRY(subscribe(run, err));
    return read_and_commit(run, err);
}

static leat_status run_consume(struct invocation *call, leat_error *err)
{
    const struct consume_options *options = call->options;
    struct consume run = {
        .options = options,
        .sink = sink_open(options->json, options->exec),
        .records = mem_zalloc(SINK_MAX_RECORDS, sizeof(leat_record)),
    };
    leat_status status = start_and_read(&run, call, err);
    run.closing = true;
    session_close(&run.session);
    ledger_close(&run.ledger);
    sink_close(&run.sink);
    free((void *)run.plan.topics.items);
    free(run.records);
    return status;
}

static const struct flag consume_flags[] = {
    {OPTION("group", 'g', FLAG_TEXT, group), .value_name = "NAME",
     .help = "Share the partitions with this group's other members, and keep its offsets."},
    {OPTION("partition", 'p', FLAG_NUMBER, partition), .value_name = "P", .max = INT32_MAX,
     .help = "Read this partition only."},
    {OPTION("from", 0, FLAG_TEXT, from), .value_name = "WHERE",
     .help = "Start here, unless the group has an offset (default earliest)."},
    {OPTION("until", 0, FLAG_TEXT, until), .value_name = "WHERE",
     .help = "Stop just before here, and exit."},
    {OPTION("count", 'n', FLAG_NUMBER, count), .value_name = "COUNT",
     .help = "Exit after this many records."},
    {OPTION("json", 0, FLAG_SWITCH, json),
     .help =
         "Print each record as JSON, with its topic, partition, offset, time, key and headers."},
    {OPTION("exec", 0, FLAG_TEXT, exec), .value_name = "COMMAND",
     .help = "Run a shell command for each record instead, and stop if it fails."},
    {0},
};

const struct command consume_command = {
    .name = "consume",
    .summary = "Print a topic's records, or run a command for each",
    .arguments = "TOPIC...",
    .description =
        "Prints each record's value on a line, and waits for more unless given --until or -n. With "
        "--group it commits exactly what it has written out, or what --exec finished with status "
        "0.\n"
        "\n" WHERE_HELP "\n"
        "The command of --exec gets the value on standard input (the whole record with --json), "
        "and LEAT_RECORD_TOPIC, _PARTITION, _OFFSET, _TIME, _TIME_MS, _KEY, _KEY_BYTES, "
        "_VALUE_BYTES and _HEADERS in its environment.\n",
    .examples = "leat consume orders --until end\n"
                "leat consume orders --from -10 --json\n"
                "leat consume orders --from 2024-01-31 --until 2024-02-01\n"
                "leat consume orders --group billing --exec './bill \"$LEAT_RECORD_KEY\"'\n",
    .min_arguments = 1,
    .max_arguments = ANY_NUMBER,
    .flags = consume_flags,
    .defaults =
        &(const struct consume_options){.partition = LEAT_ALL_PARTITIONS, .count = INT64_MAX},
    .options_size = sizeof(struct consume_options),
    .connects = true,
    .run = run_consume,
};
