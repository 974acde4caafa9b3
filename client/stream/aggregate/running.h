/* The aggregate with no window: one result for each key, updated as rows come. */
#pragma once

#include "client/stream/aggregate/outlet.h"

extern const struct operator_type running_type;

/* Completes a vertex of that type, whose summary has its aggregation. */
leat_stream *running_give(struct summary *summary);
