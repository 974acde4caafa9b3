#include "broker/settings/live.h"

#include "common/base/error.h"

#include <stdlib.h>

enum {
    MAX_NAME_BYTES = 100
};

static bool find(leat_bytes name, size_t *index)
{
    for (*index = 0; *index < broker_setting_count(); ++*index) {
        const char *each = broker_setting(*index).name;
        if (each != NULL && bytes_is(name, each))
            return true;
    }
    return false;
}

/* A setting that is fixed may be another name for one that is not, as log.retention.hours is. */
static const char *live_name_for(struct setting setting)
{
    size_t index = 0;
    while (!setting.live && setting.yields_to != NULL &&
           broker_setting_find(setting.yields_to, &index))
        setting = broker_setting(index);
    return setting.live ? setting.name : NULL;
}

static leat_status find_live(leat_bytes name, size_t *index, leat_error *err)
{
    const char *meant = NULL;
    if (find(name, index)) {
        if (broker_setting(*index).live)
            return LEAT_OK;
        meant = live_name_for(broker_setting(*index));
        if (meant == NULL)
            return error_set(err, LEAT_INVALID,
                             "%.*s cannot change while a broker runs: restart it with --set "
                             "NAME=VALUE",
                             BYTES_ARG(name));
    } else if (topic_setting_find(name) != NULL) {
        meant = topic_setting_find(name)->broker_name;
    }
    name.size = MIN(name.size, MAX_NAME_BYTES);
    if (meant != NULL)
        return error_set(err, LEAT_INVALID, "%.*s cannot be set on a running broker: set %s",
                         BYTES_ARG(name), meant);
    return error_set(err, LEAT_INVALID,
                     "'%.*s' is not a broker setting that can change: docs/settings.md lists them",
                     BYTES_ARG(name));
}

struct broker_draft broker_draft_of(struct config_pair_array changed, struct arena *arena)
{
    struct broker_draft draft = {ARENA_NEW(arena, leat_bytes, broker_setting_count())};
    for (size_t i = 0; i < changed.count; i++) {
        size_t index = 0;
        bool found = find(changed.items[i].name, &index);
        ASSERT(found);
        draft.values[index] = arena_copy(arena, changed.items[i].value);
    }
    return draft;
}

leat_status broker_draft_set(struct broker_draft draft, leat_bytes name, leat_bytes value,
                             struct arena *arena, leat_error *err)
{
    size_t index = 0;
    LEAT_TRY(find_live(name, &index, err));
    struct setting setting = broker_setting(index);
    if (value.data == NULL)
        return error_set(err, LEAT_INVALID, "%s needs a value", setting.name);
    return setting_parse(&setting, value, arena, &draft.values[index], err);
}

leat_status broker_draft_edit(struct broker_draft draft, const struct settings *beneath,
                              const struct config_edit *edit, struct arena *arena, leat_error *err)
{
    if (edit->operation == EDIT_SET)
        return broker_draft_set(draft, edit->name, edit->value, arena, err);
    size_t index = 0;
    if (edit->operation == EDIT_DELETE) {
        if (find(edit->name, &index))
            draft.values[index] = bytes_of(NULL, 0);
        return LEAT_OK;
    }
    LEAT_TRY(find_live(edit->name, &index, err));
    struct setting setting = broker_setting(index);
    leat_bytes list =
        draft.values[index].data != NULL ? draft.values[index] : beneath->given[index];
    return setting_edit_list(&setting, list.data != NULL ? list : leat_str(setting.fallback), edit,
                             arena, &draft.values[index], err);
}

struct config_pair_array broker_draft_pairs(struct broker_draft draft, struct arena *arena)
{
    size_t count = 0;
    for (size_t i = 0; i < broker_setting_count(); i++)
        count += draft.values[i].data != NULL;
    struct config_pair_array pairs = {ARENA_NEW(arena, struct config_pair, count), 0};
    for (size_t i = 0; i < broker_setting_count(); i++) {
        if (draft.values[i].data != NULL)
            pairs.items[pairs.count++] =
                (struct config_pair){leat_str(broker_setting(i).name), draft.values[i]};
    }
    return pairs;
}

static leat_bytes changed_value(const struct live_settings *settings, size_t index)
{
    leat_bytes own = settings->of_node.values[index];
    return own.data != NULL ? own : settings->of_cluster.values[index];
}

struct live_settings *live_settings_new(const struct settings *at_start,
                                        struct config_pair_array of_cluster,
                                        struct config_pair_array of_node)
{
    struct live_settings *settings = NEW(struct live_settings);
    struct settings *in_force = &settings->in_force;
    atomic_init(&settings->references, 1);
    settings->at_start = at_start;
    *in_force = *at_start;
    in_force->arena = (struct arena){0};
    settings->of_cluster = broker_draft_of(of_cluster, &in_force->arena);
    settings->of_node = broker_draft_of(of_node, &in_force->arena);
    in_force->given = ARENA_NEW(&in_force->arena, leat_bytes, broker_setting_count());
    for (size_t i = 0; i < broker_setting_count(); i++) {
        leat_bytes changed = changed_value(settings, i);
        in_force->given[i] = changed.data != NULL ? changed : at_start->given[i];
    }
    for (size_t i = 0; i < broker_setting_count(); i++) {
        struct setting setting = broker_setting(i);
        if (changed_value(settings, i).data != NULL && !settings_overrule(in_force, setting))
            setting_store(&setting, in_force->given[i], in_force);
    }
    return settings;
}

struct live_settings *live_settings_retain(struct live_settings *settings)
{
    atomic_fetch_add_explicit(&settings->references, 1, memory_order_relaxed);
    return settings;
}

void live_settings_release(struct live_settings *settings)
{
    if (settings == NULL ||
        atomic_fetch_sub_explicit(&settings->references, 1, memory_order_acq_rel) > 1)
        return;
    settings_free(&settings->in_force);
    free(settings);
}

bool live_settings_agree_on_topics(const struct live_settings *a, const struct live_settings *b)
{
    struct topic_draft defaults[2];
    size_t first = broker_setting_count() - TOPIC_SETTING_COUNT;
    memcpy(defaults[0].values, a->in_force.given + first, sizeof defaults[0].values);
    memcpy(defaults[1].values, b->in_force.given + first, sizeof defaults[1].values);
    return topic_draft_equal(&defaults[0], &defaults[1]);
}
