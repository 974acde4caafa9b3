/* Settings as clients are told of them: the value in force, where it comes from, and the other
 * places that it could have come from, in order of precedence. */
#pragma once

#include "broker/settings/live.h"

enum config_source {
    SOURCE_TOPIC = 1,
    SOURCE_NODE = 2,    /* Changed while running, for this node. */
    SOURCE_CLUSTER = 3, /* The same, for every node. */
    SOURCE_BROKER = 4,  /* A flag, a file or a variable. */
    SOURCE_DEFAULT = 5,
    SOURCE_LOGGER = 6,
};

/* Every topic setting, for a topic that overrides none. Worked out once for a whole request. */
struct topic_defaults {
    struct described_config settings[TOPIC_SETTING_COUNT];
};

/* Results are in `arena`, or borrowed from `settings->at_start`. */
struct described_config_array describe_broker(const struct live_settings *settings,
                                              struct arena *arena);
/* Only those that have been changed for the whole cluster. */
struct described_config_array describe_cluster_defaults(const struct live_settings *settings,
                                                        struct arena *arena);
struct topic_defaults *describe_topic_defaults(const struct live_settings *settings,
                                               struct arena *arena);
struct described_config_array describe_topic(const struct topic_defaults *defaults,
                                             const struct topic_draft *draft, struct arena *arena);
/* Unless the topic sets min.insync.replicas itself, shows the one in force, which goes by its
 * replicas and by the cluster's default rather than this node's. */
void describe_min_in_sync(struct described_config_array topic, int32_t in_force);
