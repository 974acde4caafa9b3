#include "broker/settings/describe.h"

#include <inttypes.h>

enum {
    MAX_NAMES = 3,                    /* For one thing: log.retention.ms, .minutes and .hours. */
    MAX_SYNONYMS = 2 + 2 * MAX_NAMES, /* Only the first name can be changed while running. */
};

static struct described_config describe_default(const struct setting *setting, struct arena *arena)
{
    return (struct described_config){
        .name = leat_str(setting->name),
        .value = leat_str(setting->fallback),
        .source = SOURCE_DEFAULT,
        .synonyms = {ARENA_NEW(arena, struct config_synonym, MAX_SYNONYMS), 0},
        .type = (int8_t)setting->type,
        .documentation = leat_str(setting->description),
    };
}

/* The broker setting at `index`, and then the other names for it that yield to it. */
static size_t find_names(size_t index, size_t names[MAX_NAMES])
{
    size_t count = 0;
    names[count++] = index;
    if (broker_setting(index).hidden)
        return count;
    for (size_t i = 0; i < broker_setting_count() && count < MAX_NAMES; i++) {
        const char *yields_to = broker_setting(i).yields_to;
        if (yields_to != NULL && strcmp(yields_to, broker_setting(names[count - 1]).name) == 0)
            names[count++] = i;
    }
    return count;
}

static void add_synonym(struct described_config *described, const char *name, leat_bytes value,
                        enum config_source source)
{
    if (value.data != NULL)
        described->synonyms.items[described->synonyms.count++] =
            (struct config_synonym){leat_str(name), value, (int8_t)source};
}

static leat_bytes in_base_unit(const struct setting *setting, leat_bytes value, struct arena *arena)
{
    if (setting->unit_ms == 0 || setting_number(value) < 0)
        return value;
    return arena_format(arena, "%" PRId64, setting_number(value) * setting->unit_ms);
}

static void add_change(struct described_config *described, size_t index,
                       struct broker_draft changes, enum config_source source, struct arena *arena)
{
    leat_bytes value = arena_copy(arena, changes.values[index]);
    if (value.data != NULL && described->source == SOURCE_DEFAULT) {
        described->source = (int8_t)source;
        described->value = value;
    }
    add_synonym(described, broker_setting(index).name, value, source);
}

/* Lays what was changed, and what the broker was given under any of the names, over a built-in
 * default. */
static void add_broker_sources(const struct live_settings *settings, size_t index,
                               struct described_config *described, struct arena *arena)
{
    add_change(described, index, settings->of_node, SOURCE_NODE, arena);
    add_change(described, index, settings->of_cluster, SOURCE_CLUSTER, arena);
    size_t names[MAX_NAMES];
    size_t count = find_names(index, names);
    bool in_ms = broker_setting(index).unit_ms == 0;
    for (size_t i = 0; i < count; i++) {
        struct setting setting = broker_setting(names[i]);
        leat_bytes given = settings->at_start->given[names[i]];
        if (given.data != NULL && described->source == SOURCE_DEFAULT && (in_ms || i == 0)) {
            described->source = SOURCE_BROKER;
            described->value = in_ms ? in_base_unit(&setting, given, arena) : given;
        }
        add_synonym(described, setting.name, given, SOURCE_BROKER);
    }
    /* Kafka lists nothing when the first name has neither a value nor a default. */
    if (described->synonyms.count == 0 && broker_setting(index).fallback == NULL)
        return;
    for (size_t i = 0; i < count; i++) {
        struct setting setting = broker_setting(names[i]);
        add_synonym(described, setting.name, leat_str(setting.fallback), SOURCE_DEFAULT);
    }
}

struct described_config_array describe_broker(const struct live_settings *settings,
                                              struct arena *arena)
{
    struct described_config_array all = {
        ARENA_NEW(arena, struct described_config, broker_setting_count()), 0};
    for (size_t i = 0; i < broker_setting_count(); i++) {
        struct setting setting = broker_setting(i);
        if (setting.name == NULL || (setting.hidden && settings->in_force.given[i].data == NULL))
            continue;
        struct described_config *described = &all.items[all.count++];
        *described = describe_default(&setting, arena);
        described->read_only = !setting.live;
        add_broker_sources(settings, i, described, arena);
    }
    return all;
}

struct described_config_array describe_cluster_defaults(const struct live_settings *settings,
                                                        struct arena *arena)
{
    struct described_config_array all = {
        ARENA_NEW(arena, struct described_config, broker_setting_count()), 0};
    for (size_t i = 0; i < broker_setting_count(); i++) {
        if (settings->of_cluster.values[i].data == NULL)
            continue;
        struct setting setting = broker_setting(i);
        struct described_config *described = &all.items[all.count++];
        *described = describe_default(&setting, arena);
        add_change(described, i, settings->of_cluster, SOURCE_CLUSTER, arena);
    }
    return all;
}

struct topic_defaults *describe_topic_defaults(const struct live_settings *settings,
                                               struct arena *arena)
{
    struct topic_defaults *defaults = ARENA_NEW(arena, struct topic_defaults, 1);
    for (size_t i = 0; i < TOPIC_SETTING_COUNT; i++) {
        const struct setting *setting = &topic_settings[i];
        defaults->settings[i] = describe_default(setting, arena);
        size_t index = 0;
        if (setting->broker_name != NULL && broker_setting_find(setting->broker_name, &index))
            add_broker_sources(settings, index, &defaults->settings[i], arena);
    }
    return defaults;
}

static void add_override(struct described_config *described, leat_bytes value, struct arena *arena)
{
    struct config_synonym_array below = described->synonyms;
    described->value = arena_copy(arena, value);
    described->source = SOURCE_TOPIC;
    described->synonyms.count = below.count + 1;
    described->synonyms.items = ARENA_NEW(arena, struct config_synonym, below.count + 1);
    described->synonyms.items[0] =
        (struct config_synonym){described->name, described->value, SOURCE_TOPIC};
    memcpy(described->synonyms.items + 1, below.items, below.count * sizeof *below.items);
}

struct described_config_array describe_topic(const struct topic_defaults *defaults,
                                             const struct topic_draft *draft, struct arena *arena)
{
    struct described_config_array all = {
        ARENA_NEW(arena, struct described_config, TOPIC_SETTING_COUNT), 0};
    for (size_t i = 0; i < TOPIC_SETTING_COUNT; i++) {
        struct described_config described = defaults->settings[i];
        if (draft->values[i].data != NULL)
            add_override(&described, draft->values[i], arena);
        if (!topic_settings[i].hidden || described.source != SOURCE_DEFAULT)
            all.items[all.count++] = described;
    }
    return all;
}

void describe_min_in_sync(struct described_config_array topic, int32_t in_force)
{
    static const char numbers[][3] = {"1", "2",  "3",  "4",  "5",  "6",  "7",  "8",
                                      "9", "10", "11", "12", "13", "14", "15", "16"};
    if (in_force < 1 || (size_t)in_force > COUNT_OF(numbers))
        return;
    for (size_t i = 0; i < topic.count; i++)
        if (topic.items[i].source != SOURCE_TOPIC &&
            bytes_is(topic.items[i].name, "min.insync.replicas"))
            topic.items[i].value = leat_str(numbers[in_force - 1]);
}
