#include "broker/settings/foreign.h"

static const char *const harmless_names[] = {
#include "broker/settings/foreign_names.def"
};

/* Whole features that Leat lacks, and the settings that Kafka hands to plug-ins. */
static const char *const harmless_families[] = {
    "config.providers.", "group.share.", "group.streams.", "remote.",
    "rlmm.config.",      "rsm.config.",  "share.",         "zookeeper.",
};

static const char *const security_families[] = {"delegation.token.", "sasl.", "ssl."};

/* Each with the value, besides an empty one, that asks for nothing. */
static const struct {
    const char *name;
    const char *off;
} security_settings[] = {
    {"allow.everyone.if.no.acl.found", "true"},
    {"alter.config.policy.class.name", ""},
    {"authorizer.class.name", ""},
    {"connections.max.reauth.ms", "0"},
    {"create.topic.policy.class.name", ""},
    {"max.connections.per.ip.overrides", ""},
    {"principal.builder.class", ""},
    {"security.inter.broker.protocol", "PLAINTEXT"},
    {"security.providers", ""},
    {"ssl.client.auth", "none"},
    {"super.users", ""},
};

static bool starts_with(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

static bool in_family(const char *name, const char *const *families, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (starts_with(name, families[i]))
            return true;
    }
    return false;
}

/* listener.name.NAME.SETTING, where SETTING may start with a SASL mechanism. */
static enum foreign_kind listener_setting_kind(const char *name)
{
    static const char *const marks[] = {".ssl.", ".sasl.", ".principal.", ".reauth."};
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        if (strstr(name, marks[i]) != NULL)
            return FOREIGN_SECURITY;
    }
    return FOREIGN_HARMLESS;
}

enum foreign_kind foreign_setting_kind(const char *name, const char *value)
{
    bool empty = value[0] == '\0';
    for (size_t i = 0; i < COUNT_OF(security_settings); i++) {
        if (strcmp(name, security_settings[i].name) != 0)
            continue;
        bool off = empty || strcmp(value, security_settings[i].off) == 0;
        return off ? FOREIGN_HARMLESS : FOREIGN_SECURITY;
    }
    if (in_family(name, security_families, COUNT_OF(security_families)))
        return empty ? FOREIGN_HARMLESS : FOREIGN_SECURITY;
    if (starts_with(name, "listener.name."))
        return listener_setting_kind(name);
    for (size_t i = 0; i < COUNT_OF(harmless_names); i++) {
        if (strcmp(name, harmless_names[i]) == 0)
            return FOREIGN_HARMLESS;
    }
    bool known = in_family(name, harmless_families, COUNT_OF(harmless_families));
    return known ? FOREIGN_HARMLESS : FOREIGN_UNKNOWN;
}

const char *foreign_setting_name(size_t index)
{
    if (index < COUNT_OF(harmless_names))
        return harmless_names[index];
    index -= COUNT_OF(harmless_names);
    return index < COUNT_OF(security_settings) ? security_settings[index].name : NULL;
}
