/* `leat consume`: its flags, and what is checked before the first record. */
#include "tools/cli/consume.h"

#include "common/base/error.h"

#include <stdlib.h>

enum {
    COMMIT_INTERVAL_MS = 100,
    /* A partition's end is learnt from a fetch that finds nothing, so --until keeps those short. */
    UNTIL_FETCH_WAIT_MS = 50,
};

#define OPTION(name, letter, kind, field) FLAG(name, letter, kind, struct consume_options, field)

/* Lays the flags over the properties file. */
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
    return LEAT_OK;
}

/* A group with members takes no commit from outside, and that is best known before any record. */
static leat_status check_group_is_empty(struct consume *run, leat_error *err)
{
    leat_group *group = NULL;
    leat_status status = leat_describe_group(run->session.client, run->plan.group, &group, err);
    if (status == LEAT_OK && group->member_count > 0)
        status = error_set(err, LEAT_BUSY,
                           "group '%s' has members; stop them, or join them without --partition",
                           run->plan.group);
    leat_free(group);
    return status == LEAT_NOT_FOUND ? LEAT_OK : status;
}

static leat_status start_and_read(struct consume *run, struct invocation *call, leat_error *err)
{
    LEAT_TRY(configure(run, call, err));
    LEAT_TRY(session_connect(&run->session, err));
    if (run->plan.group != NULL && run->plan.partition != LEAT_ALL_PARTITIONS)
        LEAT_TRY(check_group_is_empty(run, err));
    run->plan.read_uncommitted = run->session.subscription.read_uncommitted;
    LEAT_TRY(ledger_open(&run->ledger, run->session.client, &run->plan, err));
    session_stop_on_signal(&run->session);
    return consume_read(run, err);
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
        "A time names a place and is no filter: older records may follow it.\n"
        "\n"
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
