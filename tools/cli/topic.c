/* `leat topic`, and its subcommands that make, change and remove topics. */
#include "tools/cli/topic.h"

#include "common/base/error.h"
#include "common/base/text.h"
#include "tools/cli/lookup.h"
#include "tools/cli/output.h"
#include "tools/cli/render.h"
#include "tools/cli/session.h"
#include "tools/cli/topic_move.h"

struct topic_options {
    int64_t partitions;
    int64_t replicas;
    struct words set;
    struct words unset;
    bool if_not_exists;
    bool if_exists;
    struct rearrangement layout;

    /* From `set` and `unset`. */
    leat_setting *settings;
    size_t setting_count;
};
#define OPTION(name, letter, kind, field) FLAG(name, letter, kind, struct topic_options, field)

static const char *trimmed_copy(struct arena *arena, leat_bytes text)
{
    return (const char *)arena_copy(arena, text_trim(text)).data;
}

static leat_status parse_settings(struct invocation *call, struct arena *arena, leat_error *err)
{
    struct topic_options *options = call->options;
    options->settings = ARENA_NEW(arena, leat_setting, options->set.count + options->unset.count);
    for (size_t i = 0; i < options->set.count; i++) {
        const char *text = options->set.items[i];
        size_t name_size = strcspn(text, "=");
        if (name_size == 0 || text[name_size] == '\0')
            return command_misuse(call, err, "--set: '%s' is not NAME=VALUE", text);
        options->settings[options->setting_count++] =
            (leat_setting){trimmed_copy(arena, bytes_of(text, name_size)),
                           trimmed_copy(arena, leat_str(text + name_size + 1))};
    }
    for (size_t i = 0; i < options->unset.count; i++)
        options->settings[options->setting_count++].name = options->unset.items[i];
    return LEAT_OK;
}

/* Whatever is wrong with the command line is said before any broker is asked. */
static leat_status check_and_run(struct invocation *call, session_work *work, leat_error *err)
{
    struct topic_options *options = call->options;
    LEAT_TRY(check_topic_names(call, &call->arguments, err));
    struct arena arena = {0};
    leat_status status = parse_settings(call, &arena, err);
    if (status == LEAT_OK)
        status = rearrangement_parse(call, &options->layout, &arena, err);
    if (status == LEAT_OK)
        status = session_run(call, work, err);
    arena_free(&arena);
    return status;
}

static leat_status create(leat_client *client, struct invocation *call, leat_error *err)
{
    const struct topic_options *options = call->options;
    const char *name = call->arguments.items[0];
    const leat_new_topic *topic =
        LEAT_NEW_TOPIC(.partitions = (int32_t)options->partitions,
                       .replicas = (int32_t)options->replicas, .settings = options->settings,
                       .setting_count = options->setting_count);
    leat_status status = leat_create_topic(client, name, topic, err);
    if (status == LEAT_EXISTS && !options->if_not_exists)
        return error_set(err, status,
                         "topic '%s' exists already; change it with 'leat topic alter', or pass "
                         "--if-not-exists",
                         name);
    if (status == LEAT_EXISTS)
        output_note("topic %s exists already", name);
    else if (status != LEAT_OK)
        return status;
    else if (options->partitions == 0)
        output_note("created topic %s", name);
    else
        output_note("created topic %s with %d partition%s", name, topic->partitions,
                    plural((uint64_t)topic->partitions));
    return LEAT_OK;
}

static leat_status run_create(struct invocation *call, leat_error *err)
{
    return check_and_run(call, create, err);
}

static const struct command create_command = {
    .name = "create",
    .summary = "Create a topic",
    .arguments = "NAME",
    .description = "Creates a topic. Records keep their order within a partition, and at most one "
                   "member of a group reads each.",
    .examples = "leat topic create orders -p 8\n"
                "leat topic create prices --set cleanup.policy=compact\n",
    .min_arguments = 1,
    .max_arguments = 1,
    .flags =
        (const struct flag[]){
            {OPTION("partitions", 'p', FLAG_NUMBER, partitions), .value_name = "COUNT", .min = 1,
             .max = INT32_MAX, .help = "How many partitions (default: the broker's setting)."},
            {OPTION("replicas", 'r', FLAG_NUMBER, replicas), .value_name = "COUNT", .min = 1,
             .max = INT16_MAX, .help = "Copies of each (default: the broker's setting)."},
            {OPTION("set", 0, FLAG_LIST, set), .value_name = "NAME=VALUE",
             .help = "A topic setting. May be repeated."},
            {OPTION("if-not-exists", 0, FLAG_SWITCH, if_not_exists),
             .help = "Succeed, changing nothing, if the topic exists."},
            {0},
        },
    .options_size = sizeof(struct topic_options),
    .connects = true,
    .run = run_create,
};

/* Brokers let any name be unset, so a misspelt one would seem to have worked. */
static leat_status check_unset(leat_client *client, const char *topic, const char *name,
                               leat_error *err)
{
    leat_configs *configs;
    LEAT_TRY(leat_describe_configs(client, LEAT_RESOURCE_TOPIC, topic, &configs, err));
    struct suggestion suggestion = {.wrong = leat_str(name)};
    bool known = false;
    for (size_t i = 0; i < configs->count; i++) {
        known |= strcmp(configs->items[i]->name, name) == 0;
        suggestion_offer(&suggestion, configs->items[i]->name);
    }
    if (!known && suggestion.best != NULL)
        error_set(err, LEAT_INVALID, "there is no setting '%s'; did you mean '%s'?", name,
                  suggestion.best);
    else if (!known)
        error_set(err, LEAT_INVALID, "there is no setting '%s'; see 'leat topic describe --all'",
                  name);
    leat_free(configs);
    return known ? LEAT_OK : LEAT_INVALID;
}

static leat_status alter(leat_client *client, struct invocation *call, leat_error *err)
{
    const struct topic_options *options = call->options;
    const char *name = call->arguments.items[0];
    leat_topics *topics;
    LEAT_TRY(lookup_topic(client, name, &topics, err));
    int32_t present = (int32_t)topics->items[0]->partition_count;
    int32_t wanted = (int32_t)options->partitions;
    leat_free(topics);
    if (wanted != 0 && wanted < present)
        return error_set(err, LEAT_INVALID,
                         "topic '%s' has %d partitions, and they cannot be removed", name, present);

    for (size_t i = 0; i < options->unset.count; i++)
        LEAT_TRY(check_unset(client, name, options->unset.items[i], err));

    /* Settings go first: they can be refused, and added partitions cannot be taken back. */
    if (options->setting_count > 0) {
        LEAT_TRY(leat_alter_configs(client, LEAT_RESOURCE_TOPIC, name, options->settings,
                                    options->setting_count, err));
        output_note("changed %zu setting%s of topic %s", options->setting_count,
                    plural(options->setting_count), name);
    }
    if (wanted > present) {
        LEAT_TRY(leat_add_partitions(client, name, wanted, err));
        output_note("topic %s now has %d partitions; a key may map to another one than before",
                    name, wanted);
    }
    return rearrangement_is_wanted(&options->layout)
               ? rearrange(client, name, &options->layout, err)
               : LEAT_OK;
}

static leat_status run_alter(struct invocation *call, leat_error *err)
{
    const struct topic_options *options = call->options;
    bool is_more_than_moves =
        options->partitions > 0 || options->set.count > 0 || options->unset.count > 0;
    if (!is_more_than_moves && !rearrangement_is_wanted(&options->layout))
        return command_misuse(
            call, err,
            "nothing to change; give --partitions, --replicas, --assign, --set or --unset");
    if (is_more_than_moves && options->layout.moves.dry_run)
        return command_misuse(
            call, err, "--dry-run shows only moves; leave out --partitions, --set and --unset");
    return check_and_run(call, alter, err);
}

static const struct command alter_command = {
    .name = "alter",
    .summary = "Change a topic's settings, partitions or replicas",
    .arguments = "NAME",
    .description = "Changes the settings that are named and no others, or adds partitions. Records "
                   "stay where they are, so a key's later records may go to another partition.\n"
                   "Replicas are added, dropped or moved while clients carry on: an old one goes "
                   "only once the new ones are in sync. The command waits for that.",
    .examples = "leat topic alter orders --set retention.ms=86400000\n"
                "leat topic alter orders --unset retention.ms\n"
                "leat topic alter orders -p 16\n"
                "leat topic alter orders -r 3\n"
                "leat topic alter orders --assign 0=2,3,4 --assign 1=3,4,2\n",
    .min_arguments = 1,
    .max_arguments = 1,
    .flags =
        (const struct flag[]){
            {OPTION("partitions", 'p', FLAG_NUMBER, partitions), .value_name = "COUNT", .min = 1,
             .max = INT32_MAX, .help = "Add partitions until there are this many."},
            {OPTION("set", 0, FLAG_LIST, set), .value_name = "NAME=VALUE",
             .help = "Change a setting. May be repeated."},
            {OPTION("unset", 0, FLAG_LIST, unset), .value_name = "NAME",
             .help = "Put a setting back to its default. May be repeated."},
            {OPTION("replicas", 'r', FLAG_NUMBER, layout.replicas), .value_name = "COUNT", .min = 1,
             .max = INT16_MAX, .help = "Give each partition this many replicas."},
            {OPTION("assign", 0, FLAG_LIST, layout.assign), .value_name = "PARTITION=NODE,...",
             .help =
                 "Move a partition to these nodes, the preferred leader first. May be repeated."},
            {OPTION("cancel-moves", 0, FLAG_SWITCH, layout.cancel_moves),
             .help = "Cancel the topic's moves that are not finished."},
            {OPTION("elect", 0, FLAG_CHOICE, layout.elect),
             .choices = (const char *const[]){"", "preferred", "unclean", NULL},
             .help = "Give each partition its preferred leader; or, where none leads, any live "
                     "replica, which may lose records."},
            MOVE_FLAGS(struct topic_options, layout.moves),
            {0},
        },
    .options_size = sizeof(struct topic_options),
    .connects = true,
    .run = run_alter,
};

static leat_status delete_all(leat_client *client, struct invocation *call, leat_error *err)
{
    const struct topic_options *options = call->options;
    const struct words *names = &call->arguments;
    for (size_t i = 0; i < names->count && !options->if_exists; i++)
        LEAT_TRY(lookup_topic(client, names->items[i], NULL, err));
    for (size_t i = 0; i < names->count; i++) {
        leat_status status = leat_delete_topic(client, names->items[i], err);
        if (status == LEAT_OK)
            output_note("deleted topic %s", names->items[i]);
        else if (status != LEAT_NOT_FOUND)
            return status;
    }
    return LEAT_OK;
}

static leat_status run_delete(struct invocation *call, leat_error *err)
{
    return check_and_run(call, delete_all, err);
}

static const struct command delete_command = {
    .name = "delete",
    .summary = "Delete topics, with all their records",
    .arguments = "NAME...",
    .description = "Deletes topics with all their records, for good. If one of the names is not a "
                   "topic's, nothing is deleted.",
    .examples = "leat topic delete orders\n",
    .min_arguments = 1,
    .max_arguments = ANY_NUMBER,
    .flags =
        (const struct flag[]){
            {OPTION("if-exists", 0, FLAG_SWITCH, if_exists),
             .help = "Pass over topics that do not exist."},
            {0},
        },
    .options_size = sizeof(struct topic_options),
    .connects = true,
    .run = run_delete,
};

const struct command topic_command = {
    .name = "topic",
    .summary = "Create, inspect, change and delete topics",
    .examples = "leat topic create orders -p 8\n"
                "leat topic describe orders\n",
    .subcommands = (const struct command *const[]){&create_command, &topic_list_command,
                                                   &topic_describe_command, &alter_command,
                                                   &topic_trim_command, &delete_command, NULL},
};
