/* Gathers the broker's settings from wherever they are given, and works out the fields. */
#include "broker/settings.h"

#include "broker/settings/foreign.h"
#include "broker/settings/listeners.h"
#include "broker/settings/peer_addresses.h"
#include "broker/settings/topic.h"
#include "common/base/error.h"
#include "common/base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#define VARIABLE_PREFIX "LEAT_"

void settings_init(struct settings *settings)
{
    *settings = (struct settings){0};
    settings->given = ARENA_NEW(&settings->arena, leat_bytes, broker_setting_count());
    leat_status status = settings_finish(settings, NULL);
    ASSERT(status == LEAT_OK);
}

void settings_free(struct settings *settings)
{
    if (settings == NULL)
        return;
    arena_free(&settings->arena);
    *settings = (struct settings){0};
}

static size_t index_of(const char *name)
{
    size_t index = 0;
    bool found = broker_setting_find(name, &index);
    ASSERT(found);
    return index;
}

leat_bytes settings_given(const struct settings *settings, const char *name)
{
    return settings->given[index_of(name)];
}

static leat_bytes given_or_default(const struct settings *settings, const char *name)
{
    size_t index = index_of(name);
    leat_bytes given = settings->given[index];
    return given.data != NULL ? given : leat_str(broker_setting(index).fallback);
}

/* The broker setting that `wrong` was probably meant to be, or NULL. */
static const char *nearest_name(const char *wrong)
{
    const struct setting *of_topics = topic_setting_find(leat_str(wrong));
    if (of_topics != NULL && of_topics->broker_name != NULL)
        return of_topics->broker_name;
    struct suggestion suggestion = {.wrong = leat_str(wrong)};
    for (size_t i = 0; i < broker_setting_count(); i++) {
        const char *name = broker_setting(i).name;
        if (name != NULL)
            suggestion_offer(&suggestion, name);
    }
    for (size_t i = 0; foreign_setting_name(i) != NULL; i++)
        suggestion_offer(&suggestion, foreign_setting_name(i));
    return suggestion.best;
}

/* LEAT_NOT_FOUND, with no message, for a name that neither Leat nor Kafka has. */
static leat_status set_known(struct settings *settings, const char *name, const char *value,
                             const struct logger *logger, leat_error *err)
{
    size_t index = 0;
    if (broker_setting_find(name, &index)) {
        struct setting setting = broker_setting(index);
        LEAT_TRY(setting_parse(&setting, leat_str(value), &settings->arena, &settings->given[index],
                               err));
        if (!setting.no_effect)
            return LEAT_OK;
    } else if (foreign_setting_kind(name, value) == FOREIGN_UNKNOWN) {
        return LEAT_NOT_FOUND;
    } else if (foreign_setting_kind(name, value) == FOREIGN_SECURITY) {
        /* The value may be a password, so it is not shown. */
        return error_set(err, LEAT_UNSUPPORTED,
                         "%s is a security setting that this build cannot honour: remove it to run "
                         "without that protection",
                         name);
    }
    LOG_WARNING(logger, "%s is a Kafka setting that has no effect in Leat", name);
    return LEAT_OK;
}

leat_status settings_set(struct settings *settings, const char *name, const char *value,
                         const struct logger *logger, leat_error *err)
{
    leat_status status = set_known(settings, name, value, logger, err);
    if (status != LEAT_NOT_FOUND)
        return status;
    const char *nearest = nearest_name(name);
    if (nearest == NULL)
        return error_set(err, LEAT_INVALID, "unknown setting '%s': docs/settings.md lists them all",
                         name);
    return error_set(err, LEAT_INVALID, "unknown setting '%s': did you mean %s?", name, nearest);
}

static char *respell(const char *prefix, const char *text, int (*change_case)(int), char from,
                     char to)
{
    char *result = mem_format("%s%s", prefix, text);
    for (char *at = result + strlen(prefix); *at != '\0'; at++)
        *at = (char)(*at == from ? to : change_case((unsigned char)*at));
    return result;
}

/* The environment is shared with other programs, so only a near miss is taken for a mistake. */
static leat_status report_unknown_variable(const char *variable, const char *name,
                                           const struct logger *logger, leat_error *err)
{
    const char *nearest = nearest_name(name);
    if (nearest == NULL) {
        LOG_WARNING(logger, "%s names no setting, and is passed over", variable);
        return LEAT_OK;
    }
    char *meant = respell(VARIABLE_PREFIX, nearest, toupper, '.', '_');
    error_set(err, LEAT_INVALID, "unknown variable %s: did you mean %s?", variable, meant);
    free(meant);
    return LEAT_INVALID;
}

leat_status settings_set_variable(struct settings *settings, const char *variable,
                                  const char *value, const struct logger *logger, leat_error *err)
{
    ASSERT(strncmp(variable, VARIABLE_PREFIX, strlen(VARIABLE_PREFIX)) == 0);
    char *name = respell("", variable + strlen(VARIABLE_PREFIX), tolower, '_', '.');
    leat_error cause;
    leat_status status = set_known(settings, name, value, logger, &cause);
    if (status == LEAT_NOT_FOUND)
        status = report_unknown_variable(variable, name, logger, err);
    else if (status != LEAT_OK)
        error_set(err, status, "%s: %s", variable, cause.message);
    free(name);
    return status;
}

bool settings_overrule(const struct settings *settings, struct setting setting)
{
    while (setting.yields_to != NULL) {
        size_t index = index_of(setting.yields_to);
        if (settings->given[index].data != NULL)
            return true;
        setting = broker_setting(index);
    }
    return false;
}

static void store_fields(struct settings *settings)
{
    for (size_t i = 0; i < broker_setting_count(); i++) {
        struct setting setting = broker_setting(i);
        if (setting.fallback != NULL && !setting.automatic)
            setting_store(&setting, leat_str(setting.fallback), settings);
    }
    for (size_t i = 0; i < broker_setting_count(); i++) {
        struct setting setting = broker_setting(i);
        if (settings->given[i].data != NULL && !settings_overrule(settings, setting))
            setting_store(&setting, settings->given[i], settings);
    }
}

static leat_status check_order(const char *low_name, int64_t low, const char *high_name,
                               int64_t high, leat_error *err)
{
    if (low <= high)
        return LEAT_OK;
    return error_set(err, LEAT_INVALID,
                     "%s (%" PRId64 ") is more than %s (%" PRId64
                     "): lower the first or raise the second",
                     low_name, low, high_name, high);
}

leat_status topic_defaults_check(const struct topic_config *topics, leat_error *err)
{
    if (topics->retention_ms == 0)
        return error_set(err, LEAT_INVALID,
                         "a retention time of 0 would delete every topic's records at once: use -1 "
                         "to keep them for ever");
    return check_order("log.cleaner.min.compaction.lag.ms", topics->min_compaction_lag_ms,
                       "log.cleaner.max.compaction.lag.ms", topics->max_compaction_lag_ms, err);
}

static leat_status cross_check(const struct settings *settings, leat_error *err)
{
    leat_bytes broker_id = settings_given(settings, "broker.id");
    if (broker_id.data != NULL && setting_number(broker_id) != settings->node_id)
        return error_set(err, LEAT_INVALID, "broker.id differs from node.id: remove broker.id");
    LEAT_TRY(topic_defaults_check(&settings->topic_defaults, err));
    LEAT_TRY(check_order("group.min.session.timeout.ms", settings->group_min_session_ms,
                         "group.max.session.timeout.ms", settings->group_max_session_ms, err));
    LEAT_TRY(check_order("twice broker.heartbeat.interval.ms", 2 * (int64_t)settings->heartbeat_ms,
                         "broker.session.timeout.ms", settings->session_ms, err));
    return check_order("num.partitions", settings->default_partitions, "topic.max.partitions",
                       settings->max_topic_partitions, err);
}

leat_status settings_finish(struct settings *settings, leat_error *err)
{
    store_fields(settings);
    struct listener_lists lists = {
        .listeners = given_or_default(settings, "listeners"),
        .advertised = given_or_default(settings, "advertised.listeners"),
        .controller_names = given_or_default(settings, "controller.listener.names"),
        .protocols = given_or_default(settings, "listener.security.protocol.map"),
    };
    LEAT_TRY(listeners_resolve(&lists, &settings->listen, &settings->advertise, err));
    LEAT_TRY(peer_addresses_resolve(settings, err));
    return cross_check(settings, err);
}
