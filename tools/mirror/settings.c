/* Making a copy's settings those of its source. */
#include "tools/mirror/state.h"

#include "common/base/error.h"
#include "common/base/text.h"

#include <stdlib.h>

#define NO_LIMIT "9223372036854775807"

/* They name the source's brokers, its storage or its own source. */
static const char *const local_prefixes[] = {"mirror.", "remote.", "local.retention.",
                                             "leader.replication.", "follower.replication."};

/* They decide which records are kept or taken, so even the source's default has to hold. */
static const char *const vital[] = {
    "cleanup.policy",        "retention.ms",      "retention.bytes",       "delete.retention.ms",
    "min.compaction.lag.ms", "max.message.bytes", "message.timestamp.type"};

/* Until promotion, or Produce would change or refuse the records' times. */
static const leat_setting while_producing[] = {{"message.timestamp.type", "CreateTime"},
                                               {"message.timestamp.before.max.ms", NO_LIMIT},
                                               {"message.timestamp.after.max.ms", NO_LIMIT}};

const leat_config *configs_find(const leat_configs *configs, const char *name)
{
    for (size_t i = 0; i < configs->count; i++)
        if (strcmp(configs->items[i]->name, name) == 0)
            return configs->items[i];
    return NULL;
}

static bool is_local(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(local_prefixes); i++)
        if (strncmp(name, local_prefixes[i], strlen(local_prefixes[i])) == 0)
            return true;
    return false;
}

static bool is_vital(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(vital); i++)
        if (strcmp(name, vital[i]) == 0)
            return true;
    return false;
}

/* Whether the target's setting has to change, and to what. `have` is NULL if it is not listed. */
static bool differs(const leat_config *source, const leat_config *have, bool producing,
                    const char **value)
{
    bool is_own = have != NULL && !have->is_default;
    *value = source->value;
    bool needed = is_vital(source->name), pinned = !source->is_default;
    for (size_t i = 0; producing && i < COUNT_OF(while_producing); i++) {
        if (strcmp(source->name, while_producing[i].name) == 0) {
            *value = while_producing[i].value;
            needed = true;
            pinned = false;
        }
    }
    if (is_local(source->name) || *value == NULL)
        return false;
    bool same = have != NULL && have->value != NULL && strcmp(have->value, *value) == 0;
    if (pinned)
        return !same || !is_own;
    if (!needed)
        *value = NULL;
    return !same && (needed ? have != NULL : is_own);
}

static leat_bytes describe(struct copier *copier, const struct copy *copy, leat_setting setting)
{
    return arena_format(&copier->round, "%s %s=%.*s", copy->name, setting.name,
                        BYTES_ARG(leat_str(setting.value)));
}

/* If they are refused together, each is tried alone. */
static leat_status change(struct copier *copier, const struct copy *copy,
                          const leat_setting *settings, size_t count, leat_error *err)
{
    leat_status status = leat_alter_configs(copier->clients[TARGET], LEAT_RESOURCE_TOPIC,
                                            copy->name, settings, count, err);
    if (status == LEAT_OK || status == LEAT_STOPPED || err->retriable)
        return status;
    if (count == 1 && is_vital(settings->name))
        return status;
    if (count == 1) {
        leat_bytes key = bytes_copy(describe(copier, copy, *settings));
        table_put(&copier->refused, key, (void *)key.data);
        copier_note(copier, "warning: %s is not copied: %s", settings->name, err->message);
    }
    for (size_t i = 0; count > 1 && i < count; i++)
        LEAT_TRY(change(copier, copy, &settings[i], 1, err));
    return LEAT_OK;
}

static leat_status match(struct copier *copier, struct copy *copy, const leat_configs *source,
                         const leat_configs *target, bool producing, leat_error *err)
{
    leat_setting *changes = ARENA_NEW(&copier->round, leat_setting, source->count);
    size_t count = 0;
    for (size_t i = 0; i < source->count; i++) {
        const leat_config *config = source->items[i];
        leat_setting setting = {.name = config->name};
        if (differs(config, configs_find(target, config->name), producing, &setting.value) &&
            table_get(&copier->refused, describe(copier, copy, setting)) == NULL)
            changes[count++] = setting;
    }
    const leat_config *limit = configs_find(source, "max.message.bytes");
    int64_t bytes;
    copy->batch_bytes = limit != NULL && text_to_i64(leat_str(limit->value), &bytes) && bytes > 0
                            ? (size_t)bytes
                            : SIZE_MAX;
    return count == 0 ? LEAT_OK : change(copier, copy, changes, count, err);
}

leat_status copy_settings(struct copier *copier, struct copy *copy, bool finally, leat_error *err)
{
    leat_configs *configs[2] = {NULL, NULL};
    leat_status status = LEAT_OK;
    for (enum side side = SOURCE; side <= TARGET && status == LEAT_OK; side++)
        status = leat_describe_configs(copier->clients[side], LEAT_RESOURCE_TOPIC, copy->name,
                                       &configs[side], err);
    if (status == LEAT_OK)
        status = match(copier, copy, configs[SOURCE], configs[TARGET],
                       !finally && !copier->target->keeps_offsets, err);
    leat_free(configs[SOURCE]);
    leat_free(configs[TARGET]);
    return status;
}
