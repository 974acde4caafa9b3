/* Which nodes hold a topic's new partitions. Results are flat, as entries have them: each
 * partition's replicas in turn, its leader first. Refusals are as in proposal.h. */
#pragma once

#include "broker/cluster/proposal.h"

struct spread;

/* The metadata's nodes, in its order, with nothing counted yet. In the proposal's arena. */
struct spread placement_sites(struct proposal *proposal);
/* The refusal of more replicas than there are nodes to take them. */
leat_status placement_refuse_count(const struct spread *spread, size_t count, leat_error *err);

/* Spreads `count` new partitions over the nodes and racks. */
MUST_USE leat_status place_evenly(struct proposal *proposal, int32_t count, int16_t replica_count,
                                  struct wire_int32s *replicas, leat_error *err);
/* Each checks and flattens a client's own choice, which is not empty. */
MUST_USE leat_status place_new_topic(struct proposal *proposal,
                                     struct replica_assignment_array chosen, int16_t *replica_count,
                                     struct wire_int32s *replicas, leat_error *err);
MUST_USE leat_status place_new_partitions(struct proposal *proposal,
                                          struct new_partition_array chosen, int16_t replica_count,
                                          struct wire_int32s *replicas, leat_error *err);
