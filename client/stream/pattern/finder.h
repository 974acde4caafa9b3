/* The operator that looks for a pattern. It puts each key's rows in order, runs the matcher over
 * them, and keeps in state the partial matches and the rows that they have taken. */
#pragma once

#include "client/stream/flow/scope.h"
#include "client/stream/pattern/match.h"
#include "client/stream/pattern/matcher.h"

struct finder_config {
    struct match_rules rules;
    struct step_list steps;
    leat_match_function *on_match;
    leat_match_function *on_timeout;
    void *context;
};

/* Its one input is keyed, and it has a late port. */
extern const struct operator_type finder_type;
