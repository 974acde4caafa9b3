/* What the two joins with a table share. Both look rows up in the table's current contents, and
 * differ in when a row or a change has its turn. Until then they are held: rows on the left, and
 * changes on the right, where a tombstone is flagged.
 *
 * The contents of a key are the cells of its row. If the table is a result that is updated, they
 * are a sorted map from cells to a count of 8 bytes, big-endian. */
#pragma once

#include "client/stream/join/joiner.h"

struct table_join {
    struct joiner joiner;
    struct state_table *contents;
    bool counted; /* The table is a result that is updated. */
    struct sorted counts;
};

/* As join_begin(). */
struct vertex *table_join_begin(leat_stream *stream, leat_stream *table, const leat_join *options,
                                const struct operator_type *type);

/* The hooks of an operator_type. */
void table_join_open(struct op *op);
void table_join_close(struct op *op);
void table_join_look_up(struct op *op, const struct state_key *key, struct builder *answer);

/* Encodes a row of the table. Returns false for one that could never match, and counts it. */
bool table_read_change(struct table_join *join, const struct rows *rows, size_t row,
                       struct held_row *change);
void table_apply_change(struct table_join *join, const struct state_key *key,
                        const struct held_row *change);
/* Emits what a row of the stream gives with the contents as they are, under the row's stamp. */
void table_join_row(struct table_join *join, const struct state_key *key,
                    const struct held_row *row);
