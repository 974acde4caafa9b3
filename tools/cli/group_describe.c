/* `leat group describe`: a group's members, offsets and lag. */
#include "tools/cli/group.h"

#include "tools/cli/lag.h"
#include "tools/cli/listing.h"
#include "tools/cli/lookup.h"
#include "tools/cli/output.h"
#include "tools/cli/render.h"
#include "tools/cli/session.h"

#include <inttypes.h>

struct describe_options {
    bool json;
};

static void put_members(const leat_group *group, bool json, struct buffer *out)
{
    static const char *const columns[] = {"member", "instance",   "client",
                                          "host",   "partitions", NULL};
    struct listing *listing = listing_new(columns, json);
    for (size_t i = 0; i < group->member_count; i++) {
        const leat_member *member = group->members[i];
        listing_text(listing, leat_str(member->id));
        listing_text(listing, leat_str(member->instance_id));
        listing_text(listing, leat_str(member->client_id));
        /* Kafka gives "/127.0.0.1", which is how Java prints an address. */
        listing_text(listing, leat_str(member->host + (member->host[0] == '/')));
        listing_number(listing, (int64_t)member->assignment.count);
    }
    listing_append_take(listing, out);
}

static void put_offsets(const struct lag *lag, bool json, struct buffer *out)
{
    static const char *const columns[] = {"topic",       "partition",   "committed", "end",
                                          "lag_records", "lag_seconds", "member",    NULL};
    struct listing *listing = listing_new(columns, json);
    for (size_t i = 0; i < lag->partitions.count; i++) {
        const struct partition_lag *partition = &lag->partitions.items[i];
        listing_text(listing, leat_str(partition->unread.topic));
        listing_number(listing, partition->unread.partition);
        listing_known(listing, partition->committed);
        listing_known(listing, partition->end);
        listing_known(listing, partition->records);
        if (partition->age_ms < 0)
            listing_none(listing);
        else
            listing_decimal(listing, (double)partition->age_ms / 1000, json ? 3 : 1);
        listing_text(listing, leat_str(partition->owner == NULL ? NULL : partition->owner->id));
    }
    listing_append_take(listing, out);
}

/* The records of all partitions, and the age of the oldest. */
static struct partition_lag total_of(const struct lag *lag)
{
    struct partition_lag total = {0};
    for (size_t i = 0; i < lag->partitions.count; i++) {
        total.records += lag->partitions.items[i].records;
        total.age_ms = MAX(total.age_ms, lag->partitions.items[i].age_ms);
    }
    return total;
}

static void put_json(const leat_group *group, const struct lag *lag, struct buffer *out)
{
    struct partition_lag total = total_of(lag);
    buffer_text(out, "{\"name\":");
    render_json(out, leat_str(group->name));
    buffer_text(out, ",\"state\":");
    render_json(out, leat_str(group->state));
    buffer_text(out, ",\"assignor\":");
    render_json(out, leat_str(group->member_count == 0 ? NULL : group->assignor));
    buffer_format(out,
                  ",\"lag_records\":%" PRId64 ",\"lag_seconds\":%.3f,\"members\":", total.records,
                  (double)total.age_ms / 1000);
    put_members(group, true, out);
    buffer_text(out, ",\"offsets\":");
    put_offsets(lag, true, out);
    buffer_text(out, "}\n");
}

static void put_tables(const leat_group *group, const struct lag *lag, struct buffer *out)
{
    struct partition_lag total = total_of(lag);
    buffer_text(out, "Group ");
    render_visible(out, leat_str(group->name));
    buffer_text(out, ": ");
    render_visible(out, leat_str(group->state));
    buffer_format(out, ", %zu member%s, ", group->member_count, plural(group->member_count));
    if (total.records == 0)
        buffer_text(out, "no lag\n");
    else
        buffer_format(out, "%s record%s and %s behind\n",
                      render_count((uint64_t)total.records).text, plural((uint64_t)total.records),
                      render_duration(total.age_ms).text);
    if (group->member_count > 0) {
        buffer_u8(out, '\n');
        put_members(group, false, out);
    }
    if (lag->partitions.count > 0) {
        buffer_u8(out, '\n');
        put_offsets(lag, false, out);
    }
}

static leat_status describe(leat_client *client, struct invocation *call, leat_error *err)
{
    const struct describe_options *options = call->options;
    leat_group *group;
    LEAT_TRY(lookup_group(client, call->arguments.items[0], &group, err));
    struct lag lag;
    leat_status status = lag_measure(client, group, &lag, err);
    if (status == LEAT_OK) {
        struct buffer out = {0};
        (options->json ? put_json : put_tables)(group, &lag, &out);
        status = output_take(&out, err);
    }
    lag_free(&lag);
    leat_free(group);
    return status;
}

static leat_status run_describe(struct invocation *call, leat_error *err)
{
    return session_run(call, describe, err);
}

const struct command group_describe_command = {
    .name = "describe",
    .summary = "Show a group's members, offsets and lag",
    .arguments = "NAME",
    .description = "Shows a group's members, and how far it has got in each partition. "
                   "LAG_RECORDS counts the offsets from the committed one to the end; where none "
                   "is committed, from the first record. LAG_SECONDS is the age of the first "
                   "unread record, by its timestamp.",
    .examples = "leat group describe billing\n"
                "leat group describe billing --json | jq .lag_records\n",
    .min_arguments = 1,
    .max_arguments = 1,
    .flags =
        (const struct flag[]){
            {FLAG("json", 0, FLAG_SWITCH, struct describe_options, json), .help = "Print JSON."},
            {0},
        },
    .options_size = sizeof(struct describe_options),
    .connects = true,
    .run = run_describe,
};
