/* Tallies at work in one operator: adding rows to them, merging them, and reading their results.
 *
 *   a tally                the number of rows (8 bytes), then each aggregate's cell
 *   the key of a map       the tally's key, then the map's number (2 bytes)
 *
 * The caller keeps the tallies, each with a table for its maps, and says what their keys are. */
#pragma once

#include "client/stream/aggregate/aggregate.h"
#include "client/stream/flow/scope.h"

struct tally {
    void *cells; /* The aggregation's `tally_bytes`. */
    const struct state *state;
    struct state_table *items; /* May be NULL unless the aggregation has maps. */
    const struct state_key *key;
};

struct tallier {
    struct op *op;
    const struct aggregation *plan;
    leat_scope scope; /* For the user's aggregates. */
    bool peeking;     /* For a look-up, in which nothing fails: what would is null. */

    struct sorted maps[2];
    struct buffer map_keys[2];
    struct buffer scratch;
    struct buffer other;
    struct buffer *drafts; /* One for each aggregate. */
    struct column *columns;
    struct builder pair; /* For a reducer. */
    struct builder reduced;
    uint32_t picks[ROWS_MAX];
    void *tallies[ROWS_MAX];

    /* A tally that is in no operator's state. */
    struct state *spare_state;
    struct state_key spare_key;
    struct tally spare;
};

void tallier_open(struct tallier *tallier, struct op *op, const struct aggregation *plan);
/* Harmless on zero. */
void tallier_close(struct tallier *tallier);

/* The operator's table of that name for maps, or NULL if the aggregation has none. */
struct state_table *tallier_items(const struct tallier *tallier, const char *name, int64_t space);
/* The same without making it, to read from. */
struct state_table *tallier_find_items(const struct tallier *tallier, const char *name,
                                       int64_t space);

static inline int64_t tally_rows(const struct tally *tally)
{
    return *(const int64_t *)tally->cells;
}

/* A hint that the cells at that address will soon be used. */
static inline void tally_prefetch(const void *cells, size_t size)
{
    __builtin_prefetch(cells);
    __builtin_prefetch((const uint8_t *)cells + size - 1);
}

/* A row that the user's code fails on is bad: no aggregate takes it, and it leaves the feed. */
void tally_feed(struct tallier *tallier, struct feed *feed);
/* Returns false if the row is bad. */
bool tally_add_row(struct tallier *tallier, const struct tally *tally, const struct rows *rows,
                   size_t row);
void tally_merge(struct tallier *tallier, const struct tally *into, const struct tally *from);
/* Do this before removing a tally, unless its table of maps is dropped too. */
void tally_clear(struct tallier *tallier, const struct tally *tally);
void tally_copy(struct tallier *tallier, const struct tally *into, const struct tally *from);
/* Makes the spare tally a copy of `from`, or with NULL an empty one. */
const struct tally *tally_spare(struct tallier *tallier, const struct tally *from);

/* Fills in the results' columns of a row. If the user's code fails, it returns false, and the cause
 * is in the tallier's scope. */
MUST_USE bool tally_results(struct tallier *tallier, const struct tally *tally, struct builder *out,
                            size_t row, size_t first_column);
/* For an aggregation that keeps rows: adds them in order, into the columns from `first_column`. */
void tally_list_rows(struct tallier *tallier, const struct tally *tally, struct builder *out,
                     size_t first_column);
