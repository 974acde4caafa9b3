/* What the metadata log says: entries go in, and this state comes out. No I/O, clock or setting
 * takes part, so every node that applies the same entries has the same state.
 *
 *   M1  An entry that does not fit the state is refused, and changes nothing.
 *   M2  A node's start raises the leader epoch of each partition that it leads. The epoch is worked
 *       out from a count of starts, so applying a start costs the same however many there are.
 *   M3  No producer id is in two blocks. */
#pragma once

#include "broker/cluster/entry.h"
#include "common/base/table.h"

struct node_state {
    int32_t id;
    int32_t starts;
};

struct topic_state {
    struct uuid id;
    leat_bytes name;
    int32_t partition_count;
    int16_t replica_count;
    /* For each partition: its leader's starts when it was made, and then its replicas, of which
     * the first leads. */
    int32_t *placements;
    struct config_pair_array overrides;
    uint8_t names[]; /* The name, and the folded name. */
};

/* Zero is the state of an empty log. */
struct metadata {
    int64_t next_index;
    int32_t term;
    struct uuid cluster_id;
    VECTOR(int32_t) voters;
    VECTOR(struct node_state) nodes; /* Those that have ever started. */
    struct table topics_by_id;       /* In the order of their creation. */
    struct table topics_by_folded_name;
    int64_t partition_count; /* Internal topics aside. */
    int64_t next_producer_id;
};

void metadata_free(struct metadata *metadata);
MUST_USE leat_status metadata_apply(struct metadata *metadata, int64_t index, int32_t term,
                                    const struct entry *entry, leat_error *err);

/* Each gives NULL if there is none. What they give is valid until the next entry. */
const struct topic_state *metadata_topic(const struct metadata *metadata, leat_bytes name);
const struct topic_state *metadata_topic_by_id(const struct metadata *metadata, struct uuid id);
/* The topic whose name is this one but for '.' and '_'. */
const struct topic_state *metadata_topic_like(const struct metadata *metadata, leat_bytes name);
const struct node_state *metadata_node(const struct metadata *metadata, int32_t id);

int32_t metadata_leader_epoch(const struct metadata *metadata, const struct topic_state *topic,
                              int32_t partition);
