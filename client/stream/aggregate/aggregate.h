/* What an aggregate is, and the list of them that an operator computes.
 *
 * A group's accumulators make a tally: one value in a state table, which holds the number of rows
 * and then a cell of fixed size for each aggregate. What does not fit a cell, such as a set of
 * values, goes in the aggregate's own sorted map, in a second table.
 *   A1  Zeros and an empty map are the accumulator of no rows.
 *   A2  A built-in's result depends on which rows were added, not on their order, nor on how they
 *       were divided among tallies that were then merged. So overflow is found only in results.
 *   A3  On an input that is `updating`, a row of negative weight undoes one that was added. */
#pragma once

#include "client/stream/flow/operator.h"
#include "client/stream/state/sorted.h"

struct aggregate;
struct tallier;

/* One aggregate's part of one tally. */
struct slot {
    struct tallier *tallier;
    const struct aggregate *aggregate;
    void *cell;
    const struct state *state; /* That `items` is in. */
    struct state_table *items;
    const struct state_key *key;
    bool is_source; /* Of a merge, in which both maps are in use at once. */
};

/* Rows on their way into tallies: row picks[i] goes to the one at tallies[i]. */
struct feed {
    const struct rows *rows;
    uint32_t *picks;
    void **tallies;
    size_t count;
    struct state_table *items;
    const struct state_key *keys; /* One for each of `rows`, or with `one_key` one for all. */
    bool one_key;
};

struct aggregate_type {
    size_t cell_bytes; /* A multiple of 8. */
    bool has_map;
    bool sees_nulls; /* Otherwise it is not given a row in which any argument is null. */

    /* It has one of these three, or none if the tally's count of rows is all that it needs. */
    void (*add)(struct slot *slot, const struct feed *feed);
    void (*add_row)(const struct slot *slot, const struct rows *rows, size_t row);
    /* For the user's code, which may fail: gives the map's one value as it would be afterwards. */
    bool (*draft)(const struct slot *slot, const struct rows *rows, size_t row,
                  struct buffer *draft);

    void (*merge)(const struct slot *into, const struct slot *from);
    /* Empties the map. NULL does so whether it holds anything or not. */
    void (*clear)(const struct slot *slot);

    /* Its bytes last until the tallier's next call. */
    leat_value (*result)(const struct slot *slot);
    /* In place of `result`, for any number of columns. */
    void (*give)(const struct slot *slot, struct builder *out, size_t row, size_t first_column);
};

struct aggregate {
    /* The call. */
    const char *function;
    struct column_list arguments; /* None for (*). */
    double parameter;             /* The number after them, if `has_parameter`. */
    bool has_parameter;
    bool distinct;
    bool filtered; /* It takes only rows in which the column `filter` is true. */
    uint32_t filter;

    /* Set by aggregation_add(). */
    const struct aggregate_type *type;
    struct column_spec result; /* The name is the caller's. */
    struct schema input;
    struct column_spec argument; /* The first. */
    bool updating;
    int variant;                   /* The function's own. */
    const void *details;           /* The type's own. */
    const struct aggregate *inner; /* What DISTINCT passes each value on to. */
    size_t offset;                 /* Of its cell in a tally. */
    uint16_t map;                  /* Tells its map from the others of a tally. */
};

struct aggregation {
    struct vertex *vertex;
    const leat_stream *input;
    struct aggregate *items;
    size_t count;
    struct schema results;
    size_t tally_bytes;
    bool has_maps;
    bool has_callbacks;
    const char *unmergeable; /* The name of an aggregate that is, or NULL. */
    bool keeps_rows;         /* It has no results, only the rows: see tally_list_rows(). */
};

/* Each of these adds to the vertex's signature, and returns false after refusing. */

/* Makes room for `capacity` aggregates. */
void aggregation_init(struct aggregation *aggregation, struct vertex *vertex,
                      const leat_stream *input, size_t capacity);
/* `call` has what its first fields say, and the name of its result. */
MUST_USE bool aggregation_add(struct aggregation *aggregation, const struct aggregate *call);
/* These three initialise it too. */
MUST_USE bool aggregation_parse(struct aggregation *aggregation, struct vertex *vertex,
                                const leat_stream *input, const char *text);
MUST_USE bool aggregation_reduce(struct aggregation *aggregation, struct vertex *vertex,
                                 const leat_stream *input, leat_reducer *reduce, void *context);
void aggregation_keep_rows(struct aggregation *aggregation, struct vertex *vertex,
                           const leat_stream *input);

/* Gives an aggregate that has its type a place in the tally. */
void aggregation_place(struct aggregation *aggregation, struct aggregate aggregate);
