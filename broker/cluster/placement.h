/* Which nodes hold a topic's new partitions. Results are flat, as entries have them: each
 * partition's replicas in turn, its leader first. Refusals are as in proposal.h. */
#pragma once

#include "broker/cluster/proposal.h"

/* Spreads partitions [first, first + count) over the nodes. */
MUST_USE leat_status place_evenly(struct proposal *proposal, int32_t first, int32_t count,
                                  int16_t replica_count, struct wire_int32s *replicas,
                                  leat_error *err);
/* Each checks and flattens a client's own choice, which is not empty. */
MUST_USE leat_status place_new_topic(struct proposal *proposal,
                                     struct replica_assignment_array chosen, int16_t *replica_count,
                                     struct wire_int32s *replicas, leat_error *err);
MUST_USE leat_status place_new_partitions(struct proposal *proposal,
                                          struct new_partition_array chosen, int16_t replica_count,
                                          struct wire_int32s *replicas, leat_error *err);
