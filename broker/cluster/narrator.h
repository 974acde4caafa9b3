/* Tells the operator what happens to the cluster, in plain words. A command that changes a few
 * partitions gets a line for each, and one that changes many a summary. */
#pragma once

#include "broker/cluster/metadata.h"
#include "broker/node.h"

#define MAX_NARRATED 4

/* Set `broker`, and leave the rest zero. */
struct narrator {
    struct broker *broker;
    bool lost_lease;
    /* Of the command being applied. */
    struct buffer lines[MAX_NARRATED];
    size_t changed;
    size_t new_leaders;
    size_t shrunk;
    size_t grown;
};

void narrator_free(struct narrator *narrator);
/* The arguments are those of a metadata_observer. */
void narrate_node(struct narrator *narrator, const struct node_state *before,
                  const struct node_state *node);
void narrate_partition(struct narrator *narrator, const struct topic_state *topic, int32_t index,
                       const struct assignment *before);
/* Once a command has been applied. */
void narrate_command(struct narrator *narrator, const struct metadata *metadata);
void narrate_lease(struct narrator *narrator, bool has_lease, bool in_good_standing);
