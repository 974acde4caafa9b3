/* `leat transaction`, `leat transaction list` and `leat transaction describe`. */
#include "tools/cli/transaction.h"

#include "client/format/timestamp.h"
#include "tools/cli/listing.h"
#include "tools/cli/output.h"
#include "tools/cli/render.h"
#include "tools/cli/session.h"

#include <inttypes.h>

struct transaction_options {
    bool json;
    const char *state;
    const char *pattern;
};
#define OPTION(name, kind, field) FLAG(name, 0, kind, struct transaction_options, field)

static leat_status list(leat_client *client, struct invocation *call, leat_error *err)
{
    static const char *const columns[] = {"id", "state", "producer_id", "coordinator", NULL};
    const struct transaction_options *options = call->options;
    leat_transactions *all;
    LEAT_TRY(leat_list_transactions(
        client, LEAT_TRANSACTION_FILTER(.state = options->state, .pattern = options->pattern), &all,
        err));
    struct listing *listing = listing_new(columns, options->json);
    for (size_t i = 0; i < all->count; i++) {
        listing_text(listing, leat_str(all->items[i]->id));
        listing_text(listing, leat_str(all->items[i]->state));
        listing_number(listing, all->items[i]->producer_id);
        listing_number(listing, all->items[i]->coordinator);
    }
    leat_free(all);
    return listing_print_take(listing, err);
}

static leat_status run_list(struct invocation *call, leat_error *err)
{
    return session_run(call, list, err);
}

static const struct command list_command = {
    .name = "list",
    .summary = "List the transactional ids",
    .description = "Lists the transactional ids, each with the state of its latest transaction: "
                   "Empty, Ongoing, PrepareCommit, PrepareAbort, CompleteCommit or CompleteAbort.",
    .examples = "leat transaction list --state Ongoing\n"
                "leat transaction list --match 'billing-.*'\n",
    .flags =
        (const struct flag[]){
            {OPTION("state", FLAG_TEXT, state), .value_name = "STATE",
             .help = "Only those in this state."},
            {OPTION("match", FLAG_TEXT, pattern), .value_name = "PATTERN",
             .help = "Only those whose whole id matches this regular expression."},
            {OPTION("json", FLAG_SWITCH, json), .help = "Print JSON."},
            {0},
        },
    .options_size = sizeof(struct transaction_options),
    .connects = true,
    .run = run_list,
};

static void put_partitions(leat_offsets partitions, bool json, struct buffer *out)
{
    static const char *const columns[] = {"topic", "partition", NULL};
    struct listing *listing = listing_new(columns, json);
    for (size_t i = 0; i < partitions.count; i++) {
        listing_text(listing, leat_str(partitions.items[i].topic));
        listing_number(listing, partitions.items[i].partition);
    }
    listing_append_take(listing, out);
}

static void put_json(const leat_transaction *transaction, struct buffer *out)
{
    char time[TIMESTAMP_TEXT_BYTES];
    buffer_text(out, "{\"id\":");
    render_json(out, leat_str(transaction->id));
    buffer_text(out, ",\"state\":");
    render_json(out, leat_str(transaction->state));
    buffer_format(out,
                  ",\"producer_id\":%" PRId64 ",\"epoch\":%" PRId32 ",\"coordinator\":%" PRId32
                  ",\"timeout_ms\":%" PRId64 ",\"began\":",
                  transaction->producer_id, transaction->producer_epoch, transaction->coordinator,
                  transaction->timeout_ms);
    int64_t start_ms = transaction->start_ms;
    render_json(out, leat_str(start_ms < 0 ? NULL : timestamp_format(start_ms, time)));
    buffer_text(out, ",\"partitions\":");
    put_partitions(transaction->partitions, true, out);
    buffer_text(out, "}\n");
}

static void put_text(const leat_transaction *transaction, struct buffer *out)
{
    char time[TIMESTAMP_TEXT_BYTES];
    buffer_text(out, "Transaction ");
    render_visible(out, leat_str(transaction->id));
    buffer_text(out, ": ");
    render_visible(out, leat_str(transaction->state));
    if (transaction->start_ms >= 0)
        buffer_format(out, ", began %s", timestamp_format(transaction->start_ms, time));
    buffer_format(
        out, "\nProducer %" PRId64 " in epoch %" PRId32 ", coordinator %" PRId32 ", timeout %s\n",
        transaction->producer_id, transaction->producer_epoch, transaction->coordinator,
        render_duration(transaction->timeout_ms).text);
    if (transaction->partitions.count > 0) {
        buffer_u8(out, '\n');
        put_partitions(transaction->partitions, false, out);
    }
}

static leat_status describe(leat_client *client, struct invocation *call, leat_error *err)
{
    const struct transaction_options *options = call->options;
    leat_transaction *transaction;
    LEAT_TRY(leat_describe_transaction(client, call->arguments.items[0], &transaction, err));
    struct buffer out = {0};
    (options->json ? put_json : put_text)(transaction, &out);
    leat_free(transaction);
    return output_take(&out, err);
}

static leat_status run_describe(struct invocation *call, leat_error *err)
{
    return session_run(call, describe, err);
}

static const struct command describe_command = {
    .name = "describe",
    .summary = "Show an id's latest transaction",
    .arguments = "ID",
    .description = "Shows the state of an id's latest transaction, when it began, its producer, "
                   "and its partitions if it is under way.",
    .examples = "leat transaction describe billing-1\n",
    .min_arguments = 1,
    .max_arguments = 1,
    .flags =
        (const struct flag[]){
            {OPTION("json", FLAG_SWITCH, json), .help = "Print JSON."},
            {0},
        },
    .options_size = sizeof(struct transaction_options),
    .connects = true,
    .run = run_describe,
};

const struct command transaction_command = {
    .name = "transaction",
    .summary = "Inspect and abort transactions",
    .examples = "leat transaction list --state Ongoing\n"
                "leat transaction hanging\n",
    .subcommands = (const struct command *const[]){&list_command, &describe_command,
                                                   &transaction_hanging_command,
                                                   &transaction_abort_command, NULL},
};
