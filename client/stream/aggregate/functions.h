/* The aggregates' types, and what they share. */
#pragma once

#include "client/stream/aggregate/tally.h"

enum {
    VARIANT_LEAST = 1, /* min and first, as against max and last. */
    VARIANT_MEAN = 2,
    VARIANT_SAMPLE = 4,
    VARIANT_ROOT = 8,
    VARIANT_ROUNDED = 16,
};

/* Each sets the aggregate's type and that of its result, from what it is applied to. */
typedef void aggregate_chooser(struct aggregate *aggregate);
aggregate_chooser choose_count, choose_sum, choose_variance;
aggregate_chooser choose_extreme, choose_edge;
aggregate_chooser choose_top, choose_top_by, choose_most_frequent, choose_quantile;
aggregate_chooser choose_approx_distinct;

/* Turns an aggregate that has its type into one that sees each value once. */
void make_distinct(struct aggregate *aggregate, leat_pipeline *pipeline);
/* min and max of any type, on any input. */
extern const struct aggregate_type ranked_extreme_type;

bool function_is_built_in(const char *name);
/* NULL if the user has defined none of that name. */
const struct own_aggregate *own_aggregate_find(const leat_pipeline *pipeline, const char *name);
/* Returns false after refusing. */
MUST_USE bool own_aggregate_choose(struct aggregation *aggregation, const struct own_aggregate *own,
                                   struct aggregate *aggregate);

static inline const struct column *slot_argument(const struct slot *slot, const struct rows *rows,
                                                 size_t index)
{
    return &rows->columns[slot->aggregate->arguments.items[index]];
}

/* For a loop over a feed. */
#define FEED_CELL(type, feed, i, offset) \
    ((type *)(void *)((uint8_t *)(feed)->tallies[i] + (offset)))

/* Aims the slot at the tally of the feed's `i`th row. */
static inline void slot_aim(struct slot *slot, const struct feed *feed, size_t i)
{
    slot->cell = FEED_CELL(void, feed, i, slot->aggregate->offset);
    slot->key = feed->one_key ? feed->keys : &feed->keys[feed->picks[i]];
}

/* The handle is good until this is next called for a slot on the same side of a merge. */
struct sorted *slot_map(const struct slot *slot);
/* Empty, for a name or a result. */
struct buffer *slot_scratch(const struct slot *slot);
/* Fails the operator, since the result is too large for its type. Returns null. */
leat_value slot_overflow(const struct slot *slot);

/* The name under which a draft is kept. */
#define DRAFT_NAME leat_str("d")
