/* `leat group`, `leat group list` and `leat group delete`. */
#include "tools/cli/group.h"

#include "common/base/error.h"
#include "tools/cli/listing.h"
#include "tools/cli/lookup.h"
#include "tools/cli/output.h"
#include "tools/cli/session.h"

struct group_options {
    bool json;
    const char *topic;
};
#define OPTION(name, letter, kind, field) FLAG(name, letter, kind, struct group_options, field)

static leat_status add_row(leat_client *client, const char *name, struct listing *listing,
                           leat_error *err)
{
    leat_group *group;
    leat_status status = leat_describe_group(client, name, &group, err);
    if (status != LEAT_OK)
        return status == LEAT_NOT_FOUND ? LEAT_OK : status; /* Gone since it was listed. */
    listing_text(listing, leat_str(group->name));
    listing_text(listing, leat_str(group->state));
    listing_number(listing, (int64_t)group->member_count);
    leat_free(group);
    return LEAT_OK;
}

static leat_status list(leat_client *client, struct invocation *call, leat_error *err)
{
    static const char *const columns[] = {"name", "state", "members", NULL};
    const struct group_options *options = call->options;
    leat_groups *groups;
    LEAT_TRY(leat_list_groups(client, &groups, err));
    struct listing *listing = listing_new(columns, options->json);
    leat_status status = LEAT_OK;
    for (size_t i = 0; i < groups->count && status == LEAT_OK; i++)
        status = add_row(client, groups->items[i]->name, listing, err);
    leat_free(groups);
    if (status == LEAT_OK)
        return listing_print_take(listing, err);
    listing_free(listing);
    return status;
}

static leat_status run_list(struct invocation *call, leat_error *err)
{
    return session_run(call, list, err);
}

static const struct command list_command = {
    .name = "list",
    .summary = "List the groups",
    .description = "Lists the groups, by name.",
    .examples = "leat group list\n",
    .flags =
        (const struct flag[]){
            {OPTION("json", 0, FLAG_SWITCH, json), .help = "Print JSON."},
            {0},
        },
    .options_size = sizeof(struct group_options),
    .connects = true,
    .run = run_list,
};

static leat_status delete_offsets(leat_client *client, const char *group, const char *topic,
                                  leat_error *err)
{
    leat_offsets *offsets;
    LEAT_TRY(leat_get_group_offsets(client, group, &offsets, err));
    size_t count = 0;
    for (size_t i = 0; i < offsets->count; i++)
        if (strcmp(offsets->items[i].topic, topic) == 0)
            offsets->items[count++] = offsets->items[i];
    leat_status status = count == 0
                             ? error_set(err, LEAT_NOT_FOUND,
                                         "group '%s' has no offsets in topic '%s'", group, topic)
                             : leat_delete_group_offsets(client, group, offsets->items, count, err);
    leat_free(offsets);
    if (status == LEAT_BUSY)
        return error_set(err, status, "members of group '%s' are reading '%s'; stop them first",
                         group, topic);
    if (status == LEAT_OK)
        output_note("deleted the offsets of group %s in topic %s", group, topic);
    return status;
}

static leat_status delete_group(leat_client *client, struct invocation *call, leat_error *err)
{
    const struct group_options *options = call->options;
    const char *group = call->arguments.items[0];
    LEAT_TRY(lookup_group(client, group, NULL, err));
    if (options->topic != NULL)
        return delete_offsets(client, group, options->topic, err);
    leat_status status = leat_delete_group(client, group, err);
    if (status == LEAT_BUSY)
        return error_set(err, status, "group '%s' has members; stop them first", group);
    if (status == LEAT_OK)
        output_note("deleted group %s", group);
    return status;
}

static leat_status run_delete(struct invocation *call, leat_error *err)
{
    return session_run(call, delete_group, err);
}

static const struct command delete_command = {
    .name = "delete",
    .summary = "Delete a group, or its offsets in one topic",
    .arguments = "NAME",
    .description = "Deletes a group that has no members, with its offsets. No record is deleted.",
    .examples = "leat group delete billing\n"
                "leat group delete billing --topic refunds\n",
    .min_arguments = 1,
    .max_arguments = 1,
    .flags =
        (const struct flag[]){
            {OPTION("topic", 't', FLAG_TEXT, topic), .value_name = "TOPIC",
             .help = "Delete only its offsets in this topic."},
            {0},
        },
    .options_size = sizeof(struct group_options),
    .connects = true,
    .run = run_delete,
};

const struct command group_command = {
    .name = "group",
    .summary = "Inspect, rewind and delete consumer groups",
    .examples = "leat group describe billing\n"
                "leat group reset billing --to 2h\n",
    .subcommands = (const struct command *const[]){&list_command, &group_describe_command,
                                                   &group_reset_command, &delete_command, NULL},
};
