/* Edits to the metadata, for the code that applies entries and restores snapshots. */
#pragma once

#include "broker/cluster/metadata.h"

struct node_state *metadata_edit_node(const struct metadata *metadata, int32_t id);
struct topic_state *metadata_edit_topic(const struct metadata *metadata, struct uuid id);

/* The id is not there yet. */
struct node_state *metadata_add_node(struct metadata *metadata, int32_t id);
void metadata_remove_node(struct metadata *metadata, int32_t id);
MUST_USE leat_status node_address_of(leat_bytes host, int32_t port, struct address *address,
                                     leat_error *err);

/* Replaces the changed settings of the cluster or of a node. A failure changes nothing. */
MUST_USE leat_status broker_settings_replace(struct config_pair_array *kept,
                                             struct config_pair_array settings, leat_error *err);

/* The topic has no partitions yet. A failure changes nothing. */
MUST_USE leat_status metadata_add_topic(struct metadata *metadata, struct uuid id, leat_bytes name,
                                        struct config_pair_array settings,
                                        struct topic_state **added, leat_error *err);
/* Gives the new assignments, for the caller to fill in and count. */
struct assignment *metadata_grow_topic(struct metadata *metadata, struct topic_state *topic,
                                       size_t added);
void metadata_delete_topic(struct metadata *metadata, struct topic_state *topic);
/* Replaces its overrides. A failure changes nothing. */
MUST_USE leat_status topic_state_configure(struct topic_state *topic,
                                           struct config_pair_array settings, leat_error *err);

/* Adds an assignment to the tally, or with a `sign` of -1 takes it away. */
void metadata_count(struct metadata *metadata, const struct assignment *assignment, int sign);
