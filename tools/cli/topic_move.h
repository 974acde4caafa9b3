/* The part of `leat topic alter` that is about which nodes hold and lead its partitions. */
#pragma once

#include "common/base/arena.h"
#include "tools/cli/moves.h"

enum elect_choice {
    ELECT_NOT,
    ELECT_PREFERRED,
    ELECT_UNCLEAN,
};

struct rearrangement {
    int64_t replicas;
    struct words assign;
    bool cancel_moves;
    int elect;
    struct move_options moves;
    leat_placement *placements; /* One for each of `assign`. */
};

bool rearrangement_is_wanted(const struct rearrangement *plan);
/* Checks the flags, and fills in the placements. */
MUST_USE leat_status rearrangement_parse(struct invocation *call, struct rearrangement *plan,
                                         struct arena *arena, leat_error *err);
MUST_USE leat_status rearrange(leat_client *client, const char *topic,
                               const struct rearrangement *plan, leat_error *err);
