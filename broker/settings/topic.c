#include "broker/settings/topic.h"

#include "common/base/error.h"
#include "common/base/table.h"
#include "common/base/text.h"

#include <inttypes.h>

enum {
    SHOWN_NAME_BYTES = 100
};

const struct setting *topic_setting_find(leat_bytes name)
{
    for (size_t i = 0; i < TOPIC_SETTING_COUNT; i++) {
        if (bytes_is(name, topic_settings[i].name))
            return &topic_settings[i];
    }
    return NULL;
}

static leat_status report_unknown(leat_bytes name, leat_error *err)
{
    name.size = MIN(name.size, SHOWN_NAME_BYTES);
    struct suggestion suggestion = {.wrong = name};
    for (size_t i = 0; i < TOPIC_SETTING_COUNT; i++) {
        const struct setting *setting = &topic_settings[i];
        if (setting->broker_name != NULL && bytes_is(name, setting->broker_name)) {
            suggestion.best = setting->name;
            break;
        }
        suggestion_offer(&suggestion, setting->name);
    }
    if (suggestion.best == NULL)
        return error_set(err, LEAT_INVALID,
                         "unknown topic setting '%.*s': docs/settings.md lists them all",
                         BYTES_ARG(name));
    return error_set(err, LEAT_INVALID, "unknown topic setting '%.*s': did you mean %s?",
                     BYTES_ARG(name), suggestion.best);
}

struct topic_draft topic_draft_of(struct config_pair_array overrides)
{
    struct topic_draft draft = {0};
    for (size_t i = 0; i < overrides.count; i++) {
        const struct setting *setting = topic_setting_find(overrides.items[i].name);
        ASSERT(setting != NULL);
        draft.values[setting - topic_settings] = overrides.items[i].value;
    }
    return draft;
}

leat_status topic_draft_set(struct topic_draft *draft, leat_bytes name, leat_bytes value,
                            struct arena *arena, leat_error *err)
{
    const struct setting *setting = topic_setting_find(name);
    if (setting == NULL)
        return report_unknown(name, err);
    if (value.data == NULL)
        return error_set(err, LEAT_INVALID, "%s needs a value", setting->name);
    return setting_parse(setting, value, arena, &draft->values[setting - topic_settings], err);
}

static leat_bytes list_in_force(const struct topic_draft *draft, const struct settings *settings,
                                const struct setting *setting)
{
    leat_bytes value = draft->values[setting - topic_settings];
    if (value.data == NULL && setting->broker_name != NULL)
        value = settings_given(settings, setting->broker_name);
    return value.data != NULL ? value : leat_str(setting->fallback);
}

static void join_items(leat_bytes list, const struct table *except, struct buffer *out)
{
    for (leat_bytes item; comma_list_next(&list, &item);) {
        if (item.size > 0 && table_get(except, item) == NULL)
            buffer_format(out, "%s%.*s", out->size == 0 ? "" : ",", BYTES_ARG(item));
    }
}

leat_status setting_edit_list(const struct setting *setting, leat_bytes before,
                              const struct config_edit *edit, struct arena *arena,
                              leat_bytes *value, leat_error *err)
{
    if (setting->type != SETTING_LIST)
        return error_set(err, LEAT_INVALID, "%s is not a list: set it instead", setting->name);
    struct buffer after = {0};
    struct table subtracted = {0};
    leat_bytes rest = edit->value;
    for (leat_bytes item; edit->operation == EDIT_SUBTRACT && comma_list_next(&rest, &item);)
        table_put(&subtracted, item, &after);
    join_items(before, &subtracted, &after);
    join_items(edit->value, &subtracted, &after);
    leat_bytes text = after.size == 0 ? leat_str("") : buffer_bytes(&after);
    leat_status status = setting_parse(setting, text, arena, value, err);
    table_free(&subtracted);
    buffer_free(&after);
    return status;
}

leat_status topic_draft_edit(struct topic_draft *draft, const struct settings *settings,
                             const struct config_edit *edit, struct arena *arena, leat_error *err)
{
    if (edit->operation == EDIT_SET)
        return topic_draft_set(draft, edit->name, edit->value, arena, err);
    const struct setting *setting = topic_setting_find(edit->name);
    if (edit->operation == EDIT_DELETE) {
        if (setting != NULL)
            draft->values[setting - topic_settings] = bytes_of(NULL, 0);
        return LEAT_OK;
    }
    if (setting == NULL)
        return report_unknown(edit->name, err);
    return setting_edit_list(setting, list_in_force(draft, settings, setting), edit, arena,
                             &draft->values[setting - topic_settings], err);
}

bool topic_draft_equal(const struct topic_draft *a, const struct topic_draft *b)
{
    for (size_t i = 0; i < TOPIC_SETTING_COUNT; i++) {
        leat_bytes one = a->values[i];
        leat_bytes other = b->values[i];
        bool both_set = one.data != NULL && other.data != NULL;
        if (both_set ? !bytes_equal(one, other) : one.data != other.data)
            return false;
    }
    return true;
}

struct config_pair_array topic_draft_pairs(const struct topic_draft *draft, struct arena *arena)
{
    size_t count = 0;
    for (size_t i = 0; i < TOPIC_SETTING_COUNT; i++)
        count += draft->values[i].data != NULL;
    struct config_pair_array pairs = {ARENA_NEW(arena, struct config_pair, count), 0};
    for (size_t i = 0; i < TOPIC_SETTING_COUNT; i++) {
        if (draft->values[i].data != NULL)
            pairs.items[pairs.count++] =
                (struct config_pair){leat_str(topic_settings[i].name), draft->values[i]};
    }
    return pairs;
}

static leat_bytes copy_text(uint8_t **into, leat_bytes text)
{
    leat_bytes copy = bytes_of(*into, text.size);
    memcpy(*into, text.data, text.size);
    (*into)[text.size] = '\0';
    *into += text.size + 1;
    return copy;
}

struct config_pair_array overrides_copy(struct config_pair_array overrides)
{
    if (overrides.count == 0)
        return (struct config_pair_array){0};
    size_t size = overrides.count * sizeof(struct config_pair);
    for (size_t i = 0; i < overrides.count; i++)
        size += overrides.items[i].name.size + overrides.items[i].value.size + 2;
    struct config_pair_array copy = {mem_alloc(size), overrides.count};
    uint8_t *text = (uint8_t *)(copy.items + copy.count);
    for (size_t i = 0; i < overrides.count; i++) {
        copy.items[i].name = copy_text(&text, overrides.items[i].name);
        copy.items[i].value = copy_text(&text, overrides.items[i].value);
    }
    return copy;
}

bool overrides_equal(struct config_pair_array a, struct config_pair_array b)
{
    for (size_t i = 0; i < a.count && a.count == b.count; i++) {
        if (!bytes_equal(a.items[i].name, b.items[i].name) ||
            !bytes_equal(a.items[i].value, b.items[i].value))
            return false;
    }
    return a.count == b.count;
}

static bool is_overruled(const struct topic_draft *draft, const struct setting *setting)
{
    if (setting->yields_to == NULL)
        return false;
    return draft->values[topic_setting_find(leat_str(setting->yields_to)) - topic_settings].data !=
           NULL;
}

struct topic_config topic_config_of(const struct settings *settings,
                                    const struct topic_draft *draft)
{
    struct topic_config config = settings->topic_defaults;
    for (size_t i = 0; i < TOPIC_SETTING_COUNT; i++) {
        if (draft->values[i].data != NULL && !is_overruled(draft, &topic_settings[i]))
            setting_store(&topic_settings[i], draft->values[i], &config);
    }
    return config;
}

leat_status topic_config_check(const struct topic_config *config, leat_error *err)
{
    if (config->min_compaction_lag_ms <= config->max_compaction_lag_ms)
        return LEAT_OK;
    return error_set(err, LEAT_INVALID,
                     "min.compaction.lag.ms (%" PRId64
                     ") cannot be more than max.compaction.lag.ms (%" PRId64 ")",
                     config->min_compaction_lag_ms, config->max_compaction_lag_ms);
}
