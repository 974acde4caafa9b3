/* `leat transaction hanging` and `leat transaction abort`: freeing the consumers that an open
 * transaction holds up. */
#include "tools/cli/transaction.h"

#include "common/base/error.h"
#include "tools/cli/listing.h"
#include "tools/cli/lookup.h"
#include "tools/cli/output.h"
#include "tools/cli/session.h"

#include <inttypes.h>

struct abort_options {
    bool json;
    const char *topic;
    int64_t partition;
    int64_t offset;
};
#define OPTION(name, letter, kind, field) FLAG(name, letter, kind, struct abort_options, field)

static leat_status find_hanging(leat_client *client, struct invocation *call, leat_error *err)
{
    static const char *const columns[] = {"topic", "partition",  "offset", "producer_id",
                                          "epoch", "last_write", NULL};
    const struct abort_options *options = call->options;
    if (options->topic != NULL)
        LEAT_TRY(lookup_topic(client, options->topic, NULL, err));
    leat_producer_states *hanging;
    LEAT_TRY(leat_find_hanging_transactions(client, options->topic, &hanging, err));
    struct listing *listing = listing_new(columns, options->json);
    for (size_t i = 0; i < hanging->count; i++) {
        const leat_producer_state *each = hanging->items[i];
        listing_text(listing, leat_str(each->topic));
        listing_number(listing, each->partition);
        listing_number(listing, each->open_offset);
        listing_number(listing, each->producer_id);
        listing_number(listing, each->producer_epoch);
        listing_time(listing, each->last_write_ms);
    }
    leat_status status = listing_print_take(listing, err);
    if (hanging->count > 0 && !options->json)
        output_note("to end the first: leat transaction abort --topic %s --partition %" PRId32
                    " --offset %" PRId64,
                    hanging->items[0]->topic, hanging->items[0]->partition,
                    hanging->items[0]->open_offset);
    leat_free(hanging);
    return status;
}

static leat_status run_hanging(struct invocation *call, leat_error *err)
{
    return session_run(call, find_hanging, err);
}

const struct command transaction_hanging_command = {
    .name = "hanging",
    .summary = "Find transactions that nothing will end",
    .description = "Lists the transactions that are open in a partition without their "
                   "coordinator's knowing. No timeout ends them, and consumers of committed "
                   "records cannot pass the offset at which one begins.",
    .examples = "leat transaction hanging --topic orders\n",
    .flags =
        (const struct flag[]){
            {OPTION("topic", 't', FLAG_TEXT, topic), .value_name = "TOPIC",
             .help = "Look in this topic only."},
            {OPTION("json", 0, FLAG_SWITCH, json), .help = "Print JSON."},
            {0},
        },
    .options_size = sizeof(struct abort_options),
    .connects = true,
    .run = run_hanging,
};

static leat_status abort_by_id(leat_client *client, struct invocation *call, leat_error *err)
{
    const char *id = call->arguments.items[0];
    leat_transaction *transaction;
    LEAT_TRY(leat_describe_transaction(client, id, &transaction, err));
    leat_status status =
        strcmp(transaction->state, "Ongoing") == 0
            ? leat_fence_producer(client, id, err)
            : error_set(err, LEAT_NOT_FOUND, "'%s' has no open transaction: its state is %s", id,
                        transaction->state);
    leat_free(transaction);
    if (status == LEAT_OK)
        output_note("fenced the producer of %s, and aborted what it had open", id);
    return status;
}

static leat_status abort_by_place(leat_client *client, struct invocation *call, leat_error *err)
{
    const struct abort_options *options = call->options;
    LEAT_TRY(lookup_topic(client, options->topic, NULL, err));
    LEAT_TRY(leat_abort_hanging_transaction(client, options->topic, (int32_t)options->partition,
                                            options->offset, err));
    output_note("aborted the transaction at offset %" PRId64 " of %s-%" PRId64, options->offset,
                options->topic, options->partition);
    return LEAT_OK;
}

static leat_status run_abort(struct invocation *call, leat_error *err)
{
    const struct abort_options *options = call->options;
    int flags = (options->topic != NULL) + (options->partition >= 0) + (options->offset >= 0);
    bool by_id = call->arguments.count == 1;
    if (flags != (by_id ? 0 : 3))
        return command_misuse(call, err,
                              "give either an ID, or all of --topic, --partition and --offset");
    return session_run(call, by_id ? abort_by_id : abort_by_place, err);
}

const struct command transaction_abort_command = {
    .name = "abort",
    .summary = "Abort an open or a hanging transaction",
    .arguments = "[ID]",
    .description = "With an ID, aborts its open transaction in every partition, and fences its "
                   "producer.\n\n"
                   "With the three flags, aborts in one partition a transaction that `leat "
                   "transaction hanging` lists. One that does not hang is refused. Stop its "
                   "producer first. It may have been committed in its other partitions, so copy "
                   "out any records that you need.",
    .examples = "leat transaction abort billing-1\n"
                "leat transaction abort --topic orders --partition 2 --offset 18250\n",
    .max_arguments = 1,
    .flags =
        (const struct flag[]){
            {OPTION("topic", 't', FLAG_TEXT, topic), .value_name = "TOPIC",
             .help = "The topic in which it hangs."},
            {OPTION("partition", 'p', FLAG_NUMBER, partition), .value_name = "P", .max = INT32_MAX,
             .help = "The partition."},
            {OPTION("offset", 0, FLAG_NUMBER, offset), .value_name = "OFFSET",
             .help = "The offset at which it begins."},
            {0},
        },
    .defaults = &(const struct abort_options){.partition = -1, .offset = -1},
    .options_size = sizeof(struct abort_options),
    .connects = true,
    .run = run_abort,
};
