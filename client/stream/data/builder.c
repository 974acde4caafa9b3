#include "client/stream/data/builder.h"

#include <stdlib.h>

#define FIRST_CAPACITY 16

void builder_init(struct builder *builder, struct schema schema)
{
    *builder = (struct builder){0};
    builder->rows.columns = mem_zalloc(schema.count + 1, sizeof(struct column));
    builder->rows.column_count = schema.count;
    for (size_t i = 0; i < schema.count; i++)
        builder->rows.columns[i].spec = schema.columns[i];
}

void builder_free(struct builder *builder)
{
    struct rows *rows = &builder->rows;
    for (size_t i = 0; i < rows->column_count; i++) {
        free(rows->columns[i].nulls);
        free(rows->columns[i].slots);
    }
    free(rows->columns);
    free(rows->times_ms);
    free(rows->marks_ms);
    free(rows->weights);
    free(rows->origins);
    arena_free(&builder->arena);
    *builder = (struct builder){0};
}

void builder_clear(struct builder *builder)
{
    builder->rows.count = 0;
    if (builder->arena.used > 0)
        arena_reset(&builder->arena);
}

void builder_grow(struct builder *builder, size_t more)
{
    struct rows *rows = &builder->rows;
    size_t capacity = MAX(builder->capacity, FIRST_CAPACITY);
    while (capacity < rows->count + more)
        capacity *= 2;
    for (size_t i = 0; i < rows->column_count; i++) {
        struct column *column = &rows->columns[i];
        column->nulls = mem_resize(column->nulls, capacity, sizeof(bool));
        column->slots = mem_resize(column->slots, capacity, type_slot_bytes(column->spec.type));
    }
    rows->times_ms = mem_resize(rows->times_ms, capacity, sizeof(int64_t));
    rows->marks_ms = mem_resize(rows->marks_ms, capacity, sizeof(int64_t));
    rows->weights = mem_resize(rows->weights, capacity, sizeof(int64_t));
    rows->origins = mem_resize(rows->origins, capacity, sizeof(struct origin));
    builder->capacity = capacity;
}

void builder_set(struct builder *builder, size_t row, size_t column, const leat_value *value)
{
    column_set(&builder->rows.columns[column], row, value, &builder->arena);
}

void builder_set_nulls(struct builder *builder, size_t row, size_t first_column, size_t count)
{
    for (size_t i = 0; i < count; i++)
        column_set_null(&builder->rows.columns[first_column + i], row);
}

void builder_copy_cells(struct builder *builder, size_t row, size_t first_column,
                        const struct rows *from, size_t from_row)
{
    for (size_t i = 0; i < from->column_count; i++) {
        leat_value value = column_get(&from->columns[i], from_row);
        builder_set(builder, row, first_column + i, &value);
    }
}

size_t builder_copy_row(struct builder *builder, const struct rows *from, size_t from_row)
{
    struct stamp stamp = rows_stamp(from, from_row);
    size_t row = builder_add(builder, &stamp);
    builder_copy_cells(builder, row, 0, from, from_row);
    return row;
}

static ALWAYS_INLINE void gather(void *into, size_t first, const void *from, const uint32_t *picks,
                                 size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++)
        memcpy((uint8_t *)into + (first + i) * size, (const uint8_t *)from + picks[i] * size, size);
}

void builder_gather(struct builder *builder, const struct rows *from, const uint32_t *picks,
                    size_t count)
{
    size_t first = builder_extend(builder, count);
    struct rows *rows = &builder->rows;
    for (size_t i = 0; i < rows->column_count; i++) {
        struct column *into = &rows->columns[i];
        const struct column *column = &from->columns[i];
        gather(into->nulls, first, column->nulls, picks, count, sizeof(bool));
        size_t slot_bytes = type_slot_bytes(into->spec.type);
        if (slot_bytes == 8)
            gather(into->slots, first, column->slots, picks, count, 8);
        else if (slot_bytes == 16)
            gather(into->slots, first, column->slots, picks, count, 16);
        else
            gather(into->slots, first, column->slots, picks, count, 1);
    }
    gather(rows->times_ms, first, from->times_ms, picks, count, sizeof(int64_t));
    gather(rows->marks_ms, first, from->marks_ms, picks, count, sizeof(int64_t));
    gather(rows->weights, first, from->weights, picks, count, sizeof(int64_t));
    gather(rows->origins, first, from->origins, picks, count, sizeof(struct origin));
}
