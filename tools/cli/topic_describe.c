/* `leat topic list` and `leat topic describe`. */
#include "tools/cli/topic.h"

#include "client/format/json_write.h"
#include "tools/cli/listing.h"
#include "tools/cli/lookup.h"
#include "tools/cli/output.h"
#include "tools/cli/render.h"
#include "tools/cli/session.h"

#include <inttypes.h>

struct describe_options {
    bool all;
    bool json;
};
#define OPTION(name, field) FLAG(name, 0, FLAG_SWITCH, struct describe_options, field)

static leat_status list(leat_client *client, struct invocation *call, leat_error *err)
{
    static const char *const columns[] = {"name", "partitions", "replicas", NULL};
    const struct describe_options *options = call->options;
    leat_topics *topics;
    LEAT_TRY(leat_describe_topics(client, NULL, &topics, err));
    struct listing *listing = listing_new(columns, options->json);
    for (size_t i = 0; i < topics->count; i++) {
        const leat_topic *topic = topics->items[i];
        if (topic->internal && !options->all)
            continue;
        listing_text(listing, leat_str(topic->name));
        listing_number(listing, (int64_t)topic->partition_count);
        listing_known(listing, topic->partition_count == 0
                                   ? -1
                                   : (int64_t)topic->partitions[0]->replica_count);
    }
    leat_free(topics);
    return listing_print_take(listing, err);
}

static leat_status run_list(struct invocation *call, leat_error *err)
{
    return session_run(call, list, err);
}

const struct command topic_list_command = {
    .name = "list",
    .summary = "List the topics",
    .description = "Lists the topics, by name.",
    .examples = "leat topic list\n"
                "leat topic list --json | jq -r '.[].name'\n",
    .flags =
        (const struct flag[]){
            {OPTION("all", all),
             .help = "Include the brokers' internal topics, and those of jobs."},
            {OPTION("json", json), .help = "Print JSON."},
            {0},
        },
    .options_size = sizeof(struct describe_options),
    .connects = true,
    .run = run_list,
};

struct description {
    const leat_topic *topic;
    leat_offsets *starts;
    leat_offsets *ends;
    leat_configs *configs;
};

/* Returns how many offsets the partitions hold. */
static int64_t put_partitions(const struct description *description, bool json, struct buffer *out)
{
    static const char *const columns[] = {"partition", "leader", "replicas", "in_sync",
                                          "start",     "end",    "records",  NULL};
    const leat_topic *topic = description->topic;
    struct listing *listing = listing_new(columns, json);
    int64_t total = 0;
    for (size_t i = 0; i < topic->partition_count; i++) {
        const leat_partition *partition = topic->partitions[i];
        int64_t start = offset_in(description->starts, topic->name, partition->index);
        int64_t end = offset_in(description->ends, topic->name, partition->index);
        int64_t records = start < 0 || end < 0 ? -1 : end - start;
        listing_number(listing, partition->index);
        listing_known(listing, partition->leader);
        listing_numbers(listing, partition->replicas, partition->replica_count);
        listing_numbers(listing, partition->in_sync, partition->in_sync_count);
        listing_known(listing, start);
        listing_known(listing, end);
        listing_known(listing, records);
        total += MAX(records, 0);
    }
    listing_append_take(listing, out);
    return total;
}

static void put_json(const struct description *description, bool all, struct buffer *out)
{
    buffer_text(out, "{\"name\":");
    render_json(out, leat_str(description->topic->name));
    buffer_text(out, ",\"id\":");
    render_json(out, leat_str(description->topic->id));
    buffer_text(out, ",\"partitions\":");
    int64_t records = put_partitions(description, true, out);
    buffer_format(out, ",\"records\":%" PRId64 ",\"settings\":{", records);
    const char *separator = "";
    for (size_t i = 0; i < description->configs->count; i++) {
        const leat_config *config = description->configs->items[i];
        if (config->is_default && !all)
            continue;
        buffer_text(out, separator);
        json_write_string(out, leat_str(config->name));
        buffer_u8(out, ':');
        render_json(out, leat_str(config->value));
        separator = ",";
    }
    buffer_text(out, "}}\n");
}

static void put_settings_table(const leat_configs *configs, bool all, struct buffer *out)
{
    static const char *const columns[] = {"setting", "value", "source", NULL};
    struct listing *listing = NULL;
    for (size_t i = 0; i < configs->count; i++) {
        const leat_config *config = configs->items[i];
        if (config->is_default && !all)
            continue;
        if (listing == NULL)
            listing = listing_new(columns, false);
        listing_text(listing, leat_str(config->name));
        listing_text(listing, leat_str(config->value));
        listing_text(listing, leat_str(config->is_default ? "default" : "topic"));
    }
    if (listing != NULL) {
        buffer_u8(out, '\n');
        listing_append_take(listing, out);
    }
}

static void put_tables(const struct description *description, bool all, struct buffer *out)
{
    struct buffer partitions = {0};
    uint64_t records = (uint64_t)put_partitions(description, false, &partitions);
    size_t count = description->topic->partition_count;
    buffer_text(out, out->size == 0 ? "Topic " : "\nTopic ");
    render_visible(out, leat_str(description->topic->name));
    buffer_format(out, ": %zu partition%s, %s record%s\n\n", count, plural(count),
                  render_count(records).text, plural(records));
    buffer_put(out, partitions.data, partitions.size);
    buffer_free(&partitions);
    put_settings_table(description->configs, all, out);
}

static leat_status gather(leat_client *client, struct description *description, leat_error *err)
{
    const leat_topic *topic = description->topic;
    LEAT_TRY(leat_describe_configs(client, LEAT_RESOURCE_TOPIC, topic->name, &description->configs,
                                   err));
    /* Only a leader knows offsets, and a topic that lacks one is when this command is needed. */
    for (size_t i = 0; i < topic->partition_count; i++)
        if (topic->partitions[i]->leader < 0)
            return LEAT_OK;
    LEAT_TRY(leat_find_offsets(client, topic->name, leat_at(LEAT_EARLIEST, 0), &description->starts,
                               err));
    return leat_find_offsets(client, topic->name, leat_at(LEAT_LATEST, 0), &description->ends, err);
}

/* A NULL name stands for every topic that is not internal. */
static leat_status describe_named(leat_client *client, const char *name,
                                  const struct describe_options *options, struct buffer *out,
                                  leat_error *err)
{
    leat_topics *topics;
    LEAT_TRY(name == NULL ? leat_describe_topics(client, NULL, &topics, err)
                          : lookup_topic(client, name, &topics, err));
    leat_status status = LEAT_OK;
    for (size_t i = 0; i < topics->count && status == LEAT_OK; i++) {
        struct description description = {.topic = topics->items[i]};
        if (name == NULL && description.topic->internal)
            continue;
        status = gather(client, &description, err);
        if (status == LEAT_OK)
            (options->json ? put_json : put_tables)(&description, options->all, out);
        leat_free(description.starts);
        leat_free(description.ends);
        leat_free(description.configs);
    }
    leat_free(topics);
    return status;
}

static leat_status describe(leat_client *client, struct invocation *call, leat_error *err)
{
    const struct words *names = &call->arguments;
    struct buffer out = {0};
    leat_status status = LEAT_OK;
    for (size_t i = 0; i < MAX(names->count, 1) && status == LEAT_OK; i++)
        status = describe_named(client, names->count == 0 ? NULL : names->items[i], call->options,
                                &out, err);
    if (status == LEAT_OK)
        return output_take(&out, err);
    buffer_free(&out);
    return status;
}

static leat_status run_describe(struct invocation *call, leat_error *err)
{
    LEAT_TRY(check_topic_names(call, &call->arguments, err));
    return session_run(call, describe, err);
}

const struct command topic_describe_command = {
    .name = "describe",
    .summary = "Show a topic's partitions, offsets and settings",
    .arguments = "[NAME...]",
    .description = "Shows the partitions of the topics named, or of all, and the settings that "
                   "they do not take from the broker. RECORDS is END less START, so it still "
                   "counts records that compaction has removed.",
    .examples = "leat topic describe orders\n"
                "leat topic describe orders --all --json | jq .settings\n",
    .max_arguments = ANY_NUMBER,
    .flags =
        (const struct flag[]){
            {OPTION("all", all), .help = "Show every setting, defaults too."},
            {OPTION("json", json), .help = "Print a line of JSON for each topic."},
            {0},
        },
    .options_size = sizeof(struct describe_options),
    .connects = true,
    .run = run_describe,
};
