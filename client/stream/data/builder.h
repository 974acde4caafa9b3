/* Rows under construction. Adding rows may move the columns, but never the text in them. */
#pragma once

#include "client/stream/data/rows.h"

struct builder {
    struct rows rows;
    size_t capacity;
    struct arena arena; /* Text, until the builder is cleared. */
};

/* The schema must outlive it. */
void builder_init(struct builder *builder, struct schema schema);
/* Harmless on zero. */
void builder_free(struct builder *builder);
void builder_clear(struct builder *builder);

void builder_grow(struct builder *builder, size_t more);

/* Adds rows, and returns the first. The caller fills in their stamps and every cell. */
static inline size_t builder_extend(struct builder *builder, size_t count)
{
    if (builder->capacity - builder->rows.count < count)
        builder_grow(builder, count);
    builder->rows.count += count;
    return builder->rows.count - count;
}

static inline void builder_stamp(struct builder *builder, size_t row, const struct stamp *stamp)
{
    builder->rows.times_ms[row] = stamp->time_ms;
    builder->rows.marks_ms[row] = stamp->mark_ms;
    builder->rows.weights[row] = stamp->weight;
    builder->rows.origins[row] = stamp->origin;
}

/* Adds a row, and returns it. The caller fills in every cell. */
static inline size_t builder_add(struct builder *builder, const struct stamp *stamp)
{
    size_t row = builder_extend(builder, 1);
    builder_stamp(builder, row, stamp);
    return row;
}

/* These copy text. A value is null, or of its column's type. */
void builder_set(struct builder *builder, size_t row, size_t column, const leat_value *value);
void builder_set_nulls(struct builder *builder, size_t row, size_t first_column, size_t count);
/* Every cell of a row of `from`, into the columns from `first_column` on. */
void builder_copy_cells(struct builder *builder, size_t row, size_t first_column,
                        const struct rows *from, size_t from_row);
/* Adds a whole row, with its stamp. */
size_t builder_copy_row(struct builder *builder, const struct rows *from, size_t from_row);

/* Adds the chosen rows with their stamps. Their text is still borrowed from `from`. */
void builder_gather(struct builder *builder, const struct rows *from, const uint32_t *picks,
                    size_t count);
