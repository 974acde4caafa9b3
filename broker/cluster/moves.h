/* Plans the moves that an operator's wish takes, and proposes them. A partition that is moving
 * already counts as being where it is going. Refusals are as in proposal.h. */
#pragma once

#include "broker/cluster/proposal.h"

/* The most that one plan starts. */
#define MAX_PLANNED_MOVES 10000

/* Sets `reply->moves` and `reply->more`, in `arena`. */
MUST_USE leat_status propose_management(struct proposal *proposal,
                                        const struct manage_cluster_request *wish,
                                        struct arena *arena, struct manage_cluster_response *reply,
                                        leat_error *err);

/* Removes a node that holds nothing. One that still does is refused, with what to do first. */
MUST_USE leat_status propose_idle_removal(struct proposal *proposal, int32_t node, leat_error *err);

/* The controller's planner: gives internal topics more replicas as nodes arrive. */
void propose_internal_growth(struct proposal *proposal);
