/* `leat group reset`. The broker refuses the change while the group has members, so a member that
 * joins at the last moment cannot overwrite it unnoticed. */
#include "tools/cli/group.h"

#include "common/base/error.h"
#include "tools/cli/listing.h"
#include "tools/cli/lookup.h"
#include "tools/cli/output.h"
#include "tools/cli/render.h"
#include "tools/cli/session.h"
#include "tools/cli/signals.h"
#include "tools/cli/where.h"

#include <stdlib.h>

enum {
    WAIT_POLL_MS = 100
};

struct reset_options {
    const char *to_text;
    struct words topics;
    int64_t partition;
    bool dry_run;
    bool wait;
    bool json;
    struct where to;
};
#define OPTION(name, letter, kind, field) FLAG(name, letter, kind, struct reset_options, field)

struct reset {
    leat_client *client;
    const char *group;
    const struct reset_options *options;
    struct arena names;
    struct words topics;
    struct places targets;
    leat_offsets *old; /* As late as they could be read. */
    bool told_of_wait;
};

/* A group that does not exist may be given offsets, to start from, in topics that are named. */
static leat_status count_members(struct reset *reset, size_t *count, leat_error *err)
{
    leat_group *group = NULL;
    leat_status status = lookup_group(reset->client, reset->group, &group, err);
    *count = status == LEAT_OK ? group->member_count : 0;
    leat_free(group);
    return status == LEAT_NOT_FOUND && reset->options->topics.count > 0 ? LEAT_OK : status;
}

static leat_status wait_until_empty(struct reset *reset, leat_error *err)
{
    for (;;) {
        size_t count;
        LEAT_TRY(count_members(reset, &count, err));
        if (count == 0 || (reset->options->dry_run && !reset->options->wait))
            return LEAT_OK;
        if (!reset->options->wait)
            return error_set(err, LEAT_BUSY,
                             "group '%s' has %zu member%s and must be empty; stop its consumers, "
                             "or pass --wait",
                             reset->group, count, plural(count));
        if (!reset->told_of_wait)
            output_note("waiting for %zu member%s to leave group %s", count, plural(count),
                        reset->group);
        reset->told_of_wait = true;
        signals_wait(WAIT_POLL_MS);
    }
}

/* Reads the group's offsets, and finds the targets in the topics that have none yet. */
static leat_status plan(struct reset *reset, leat_error *err)
{
    const struct reset_options *options = reset->options;
    leat_free(reset->old);
    reset->old = NULL;
    LEAT_TRY(leat_get_group_offsets(reset->client, reset->group, &reset->old, err));

    size_t planned = reset->topics.count;
    for (size_t i = 0; i < options->topics.count; i++)
        words_add_once(&reset->topics, options->topics.items[i]);
    for (size_t i = 0; i < reset->old->count && options->topics.count == 0; i++) {
        leat_bytes name = arena_copy(&reset->names, leat_str(reset->old->items[i].topic));
        words_add_once(&reset->topics, (const char *)name.data);
    }
    for (size_t i = planned; i < reset->topics.count; i++)
        LEAT_TRY(lookup_places(reset->client, reset->topics.items[i], options->partition,
                               options->to.place, &reset->targets, err));
    return LEAT_OK;
}

static leat_status try_reset(struct reset *reset, leat_error *err)
{
    LEAT_TRY(wait_until_empty(reset, err));
    if (reset->options->to.moves)
        reset->topics.count = reset->targets.count = 0;
    LEAT_TRY(plan(reset, err));
    if (reset->targets.count == 0)
        return error_set(err, LEAT_NOT_FOUND,
                         "group '%s' has committed no offsets; name a topic with --topic",
                         reset->group);
    if (reset->options->dry_run)
        return LEAT_OK;
    return leat_set_group_offsets(reset->client, reset->group, reset->targets.items,
                                  reset->targets.count, err);
}

static leat_status print_changes(const struct reset *reset, leat_error *err)
{
    static const char *const columns[] = {"topic", "partition", "old_offset", "new_offset", NULL};
    struct listing *listing = listing_new(columns, reset->options->json);
    for (size_t i = 0; i < reset->targets.count; i++) {
        const leat_offset *target = &reset->targets.items[i];
        listing_text(listing, leat_str(target->topic));
        listing_number(listing, target->partition);
        listing_known(listing, offset_in(reset->old, target->topic, target->partition));
        listing_number(listing, target->offset);
    }
    LEAT_TRY(listing_print_take(listing, err));
    if (reset->options->dry_run)
        output_note("dry run: nothing was changed");
    else if (reset->old->count == 0)
        output_note("group %s had no offsets before", reset->group);
    return LEAT_OK;
}

static leat_status reset_offsets(leat_client *client, struct invocation *call, leat_error *err)
{
    const struct reset_options *options = call->options;
    struct reset reset = {.client = client, .group = call->arguments.items[0], .options = options};
    /* Before any wait, so that `end` is the end as of now and a wrong name is said at once. */
    leat_status status = options->wait ? plan(&reset, err) : LEAT_OK;
    if (status == LEAT_OK)
        status = try_reset(&reset, err);
    while (status == LEAT_BUSY && options->wait && !signals_wait(WAIT_POLL_MS))
        status = try_reset(&reset, err);
    if (status == LEAT_OK)
        status = print_changes(&reset, err);
    leat_free(reset.old);
    free(reset.targets.items);
    free((void *)reset.topics.items);
    arena_free(&reset.names);
    return status;
}

static leat_status run_reset(struct invocation *call, leat_error *err)
{
    struct reset_options *options = call->options;
    LEAT_TRY(where_from_flag(call, "--to", options->to_text, &options->to, err));
    LEAT_TRY(check_topic_names(call, &options->topics, err));
    return session_run(call, reset_offsets, err);
}

const struct command group_reset_command = {
    .name = "reset",
    .summary = "Move a group's offsets, to replay or skip records",
    .arguments = "NAME --to WHERE",
    .description = "Moves a group's offsets in every partition of the topics that it has read, and "
                   "prints the old ones beside the new. The group must have no members. With "
                   "--topic it need not exist yet.\n"
                   "\n" WHERE_HELP,
    .examples = "leat group reset billing --to earliest --dry-run\n"
                "leat group reset billing --to 2024-01-31T09:30:00Z --wait\n"
                "leat group reset billing --topic orders --partition 2 --to 1500\n",
    .min_arguments = 1,
    .max_arguments = 1,
    .flags =
        (const struct flag[]){
            {OPTION("to", 0, FLAG_TEXT, to_text), .value_name = "WHERE",
             .help = "The next record for the group to read."},
            {OPTION("topic", 't', FLAG_LIST, topics), .value_name = "TOPIC",
             .help = "Move it in this topic only. May be repeated."},
            {OPTION("partition", 'p', FLAG_NUMBER, partition), .value_name = "P", .max = INT32_MAX,
             .help = "Move it in this partition only."},
            {OPTION("dry-run", 0, FLAG_SWITCH, dry_run),
             .help = "Only show what would change. The group may have members."},
            {OPTION("wait", 0, FLAG_SWITCH, wait), .help = "Wait for the members to leave."},
            {OPTION("json", 0, FLAG_SWITCH, json), .help = "Print JSON."},
            {0},
        },
    .defaults = &(const struct reset_options){.partition = LEAT_ALL_PARTITIONS},
    .options_size = sizeof(struct reset_options),
    .connects = true,
    .run = run_reset,
};
