/* `leat topic trim`: deleting the oldest records of a topic. */
#include "tools/cli/topic.h"

#include "common/base/error.h"
#include "tools/cli/listing.h"
#include "tools/cli/lookup.h"
#include "tools/cli/output.h"
#include "tools/cli/session.h"
#include "tools/cli/where.h"

#include <stdlib.h>

enum {
    POLICY_VIOLATION = 44
}; /* The protocol's error number. */

struct trim_options {
    const char *before_text;
    int64_t partition;
    bool dry_run;
    bool json;
    struct where before;
};
#define OPTION(name, letter, kind, field) FLAG(name, letter, kind, struct trim_options, field)

static leat_status print_cuts(const leat_offsets *starts, const struct places *cuts, bool json,
                              leat_error *err)
{
    static const char *const columns[] = {"partition", "old_start", "new_start", "deleted", NULL};
    struct listing *listing = listing_new(columns, json);
    for (size_t i = 0; i < cuts->count; i++) {
        const leat_offset *cut = &cuts->items[i];
        int64_t start = MAX(offset_in(starts, cut->topic, cut->partition), 0);
        listing_number(listing, cut->partition);
        listing_number(listing, start);
        listing_number(listing, MAX(cut->offset, start));
        listing_number(listing, MAX(cut->offset - start, 0));
    }
    return listing_print_take(listing, err);
}

static leat_status delete_before(leat_client *client, const struct places *cuts, leat_error *err)
{
    leat_status status = leat_delete_records(client, cuts->items, cuts->count, err);
    if (status == LEAT_REFUSED && err->kafka_code == POLICY_VIOLATION)
        return error_set(err, status,
                         "topic '%s' can be trimmed only if its cleanup.policy includes delete",
                         cuts->items[0].topic);
    return status;
}

static leat_status trim(leat_client *client, struct invocation *call, leat_error *err)
{
    const struct trim_options *options = call->options;
    const char *topic = call->arguments.items[0];
    struct places cuts = {0};
    leat_offsets *starts = NULL;
    leat_status status =
        lookup_places(client, topic, options->partition, options->before.place, &cuts, err);
    if (status == LEAT_OK)
        status = leat_find_offsets(client, topic, leat_at(LEAT_EARLIEST, 0), &starts, err);
    if (status == LEAT_OK && !options->dry_run)
        status = delete_before(client, &cuts, err);
    if (status == LEAT_OK)
        status = print_cuts(starts, &cuts, options->json, err);
    if (status == LEAT_OK && options->dry_run)
        output_note("dry run: nothing was deleted");
    leat_free(starts);
    free(cuts.items);
    return status;
}

static leat_status run_trim(struct invocation *call, leat_error *err)
{
    struct trim_options *options = call->options;
    LEAT_TRY(check_topic_names(call, &call->arguments, err));
    LEAT_TRY(where_from_flag(call, "--before", options->before_text, &options->before, err));
    return session_run(call, trim, err);
}

const struct command topic_trim_command = {
    .name = "trim",
    .summary = "Delete a topic's oldest records",
    .arguments = "NAME --before WHERE",
    .description = "Deletes the records before WHERE, for good. The rest keep their offsets.\n"
                   "\n" WHERE_HELP,
    .examples = "leat topic trim orders --before 30d --dry-run\n"
                "leat topic trim orders --before -1000   # keep 1000 in each partition\n"
                "leat topic trim orders --before end     # empty it\n",
    .min_arguments = 1,
    .max_arguments = 1,
    .flags =
        (const struct flag[]){
            {OPTION("before", 0, FLAG_TEXT, before_text), .value_name = "WHERE",
             .help = "The first record to keep."},
            {OPTION("partition", 'p', FLAG_NUMBER, partition), .value_name = "P", .max = INT32_MAX,
             .help = "Trim this partition only."},
            {OPTION("dry-run", 0, FLAG_SWITCH, dry_run), .help = "Only show what would go."},
            {OPTION("json", 0, FLAG_SWITCH, json), .help = "Print JSON."},
            {0},
        },
    .defaults = &(const struct trim_options){.partition = LEAT_ALL_PARTITIONS},
    .options_size = sizeof(struct trim_options),
    .connects = true,
    .run = run_trim,
};
