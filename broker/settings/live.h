/* The broker settings that can change while it runs. A node's own value beats the cluster's, which
 * beats what the node was started with.
 *
 * Nothing is changed in place: each change makes a new, immutable struct live_settings, and the
 * catalog publishes it. Changed values are kept as pairs of a name and a canonical value, in the
 * order of the table. */
#pragma once

#include "broker/settings/topic.h"

#include <stdatomic.h>

/* The changed values of the cluster or of one node: one for each broker_setting(), or null. */
struct broker_draft {
    leat_bytes *values;
};

/* Copies the values, which have been checked before. */
struct broker_draft broker_draft_of(struct config_pair_array changed, struct arena *arena);
/* Refuses a setting that cannot change. */
MUST_USE leat_status broker_draft_set(struct broker_draft draft, leat_bytes name, leat_bytes value,
                                      struct arena *arena, leat_error *err);
/* Appending to or subtracting from a list that the draft lacks starts from that of `beneath`. */
MUST_USE leat_status broker_draft_edit(struct broker_draft draft, const struct settings *beneath,
                                       const struct config_edit *edit, struct arena *arena,
                                       leat_error *err);
/* The values are borrowed. */
struct config_pair_array broker_draft_pairs(struct broker_draft draft, struct arena *arena);

struct live_settings {
    atomic_size_t references;
    const struct settings *at_start;
    struct broker_draft of_cluster;
    struct broker_draft of_node;
    struct settings in_force; /* Its `given` has whichever of the three wins. */
};

/* `at_start` is borrowed, and the pairs are copied. */
struct live_settings *live_settings_new(const struct settings *at_start,
                                        struct config_pair_array of_cluster,
                                        struct config_pair_array of_node);
struct live_settings *live_settings_retain(struct live_settings *settings);
void live_settings_release(struct live_settings *settings);
/* Whether a topic comes to the same settings under both. */
bool live_settings_agree_on_topics(const struct live_settings *a, const struct live_settings *b);
