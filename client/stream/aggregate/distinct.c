/* DISTINCT, whose map is a multiset of values as keys encode them, and approx_distinct.
 *
 * That is a HyperLogLog of 2^14 registers over XXH3 of the same bytes, with the estimator from
 * Ertl's "New cardinality estimation algorithms for HyperLogLog sketches". Its map has the pages of
 * registers that are not all zero, by their number (1 byte). */
#include "client/stream/aggregate/exact.h"
#include "client/stream/aggregate/functions.h"
#include "client/stream/aggregate/multiset.h"
#include "client/stream/data/row_codec.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

static leat_bytes encode_argument(const struct slot *slot, const struct rows *rows, size_t row)
{
    struct buffer *name = slot_scratch(slot);
    encode_key(name, rows, row, slot->aggregate->arguments);
    return buffer_bytes(name);
}

/* ---- DISTINCT -------------------------------------------------------------------------------- */

/* The inner aggregate has the same cell, and the next map. */
static struct slot inner_of(const struct slot *slot)
{
    struct slot inner = *slot;
    inner.aggregate = slot->aggregate->inner;
    return inner;
}

static void pass_on(const struct slot *slot, leat_bytes name, int64_t weight)
{
    struct slot inner = inner_of(slot);
    struct reader in = reader_of(name);
    leat_value value = decode_value(&in, &slot->aggregate->argument);
    int128 decimal = value_unscaled(&value);
    struct column column = {.spec = slot->aggregate->argument, .integers = &value.integer};
    if (value.type == LEAT_DECIMAL)
        column.decimals = &decimal;
    struct rows rows = {.columns = &column, .column_count = 1, .count = 1, .weights = &weight};
    uint32_t pick = 0;
    void *cell = slot->cell;
    inner.aggregate->type->add(
        &inner, &(struct feed){&rows, &pick, &cell, 1, slot->items, slot->key, true});
}

static void distinct_change(const struct slot *slot, leat_bytes name, int64_t copies)
{
    int64_t before = multiset_add(slot_map(slot), name, copies);
    if ((before > 0) != (before > -copies))
        pass_on(slot, name, before > 0 ? -1 : 1);
}

static void distinct_add(const struct slot *slot, const struct rows *rows, size_t row)
{
    distinct_change(slot, encode_argument(slot, rows, row), rows->weights[row]);
}

static void distinct_merge(const struct slot *into, const struct slot *from)
{
    struct sorted *map = slot_map(from);
    struct sorted_item item;
    for (bool more = sorted_first(map, &item); more; more = sorted_next(map, &item))
        distinct_change(into, item.name, multiset_copies(&item));
}

static void distinct_clear(const struct slot *slot)
{
    struct slot inner = inner_of(slot);
    if (inner.aggregate->type->clear != NULL)
        inner.aggregate->type->clear(&inner);
    sorted_clear(slot_map(slot));
}

static leat_value distinct_result(const struct slot *slot)
{
    struct slot inner = inner_of(slot);
    return inner.aggregate->type->result(&inner);
}

void make_distinct(struct aggregate *aggregate, leat_pipeline *pipeline)
{
    static const uint32_t only_column = 0;
    struct aggregate *inner = PLAN_NEW(pipeline, struct aggregate, 1);
    *inner = *aggregate;
    inner->arguments = (struct column_list){&only_column, 1};
    inner->offset = 0;
    inner->map++;
    struct aggregate_type *type = PLAN_NEW(pipeline, struct aggregate_type, 1);
    *type = (struct aggregate_type){.cell_bytes = inner->type->cell_bytes,
                                    .has_map = true,
                                    .add_row = distinct_add,
                                    .merge = distinct_merge,
                                    .clear = distinct_clear,
                                    .result = distinct_result};
    aggregate->type = type;
    aggregate->inner = inner;
}

/* ---- approx_distinct ------------------------------------------------------------------------- */

#define INDEX_BITS 14
#define REGISTERS (1 << INDEX_BITS)
#define PAGE_REGISTERS 64
#define LEVEL_MAX (64 - INDEX_BITS)

/* What the estimate needs, so that a result does not read the registers. */
struct sketch {
    uint64_t used;   /* The registers that are not zero. */
    uint64_t weight; /* The sum over those of 2^(LEVEL_MAX - level). */
};

/* Returns whether the register rose. */
static bool raise_register(struct sketch *sketch, uint8_t *level, uint8_t to)
{
    if (to <= *level)
        return false;
    if (*level == 0)
        sketch->used++;
    else
        sketch->weight -= UINT64_C(1) << (LEVEL_MAX - *level);
    sketch->weight += UINT64_C(1) << (LEVEL_MAX - to);
    *level = to;
    return true;
}

static void raise_page(const struct slot *slot, uint8_t number, const uint8_t *levels, size_t first,
                       size_t count)
{
    struct sorted *map = slot_map(slot);
    uint8_t page[PAGE_REGISTERS] = {0};
    leat_bytes held = sorted_get(map, bytes_of(&number, 1));
    if (held.size == sizeof page)
        memcpy(page, held.data, sizeof page);
    bool rose = false;
    for (size_t i = 0; i < count; i++)
        rose |= raise_register(slot->cell, &page[first + i], levels[i]);
    if (rose)
        (void)sorted_put(map, bytes_of(&number, 1), bytes_of(page, sizeof page));
}

static void sketch_add(const struct slot *slot, const struct rows *rows, size_t row)
{
    leat_bytes name = encode_argument(slot, rows, row);
    uint64_t hash = XXH3_64bits(name.data, name.size);
    size_t index = hash >> LEVEL_MAX;
    uint8_t level = (uint8_t)(1 + __builtin_ctzll(hash | UINT64_C(1) << (LEVEL_MAX - 1)));
    raise_page(slot, (uint8_t)(index / PAGE_REGISTERS), &level, index % PAGE_REGISTERS, 1);
}

static void sketch_merge(const struct slot *into, const struct slot *from)
{
    struct sorted *map = slot_map(from);
    struct sorted_item item;
    for (bool more = sorted_first(map, &item); more; more = sorted_next(map, &item))
        raise_page(into, item.name.data[0], item.value.data, 0, PAGE_REGISTERS);
}

/* x + the sum of x^(2^k) * 2^(k-1) for k from 1: what the empty registers count for. */
static double weight_of_empty(double x)
{
    double sum = x;
    for (int k = 0; k < 32; k++) {
        x *= x;
        sum += ldexp(x, k);
    }
    return sum;
}

static leat_value sketch_result(const struct slot *slot)
{
    const struct sketch *sketch = slot->cell;
    if (sketch->used == 0)
        return leat_integer(0);
    double empty = weight_of_empty((double)(REGISTERS - sketch->used) / REGISTERS);
    double sum = ldexp(empty, INDEX_BITS) + ldexp((double)sketch->weight, -LEVEL_MAX);
    return leat_integer(llround(MIN(0x1p62, (double)REGISTERS * REGISTERS / (2 * M_LN2) / sum)));
}

void choose_approx_distinct(struct aggregate *aggregate)
{
    static const struct aggregate_type type = {.cell_bytes = sizeof(struct sketch),
                                               .has_map = true,
                                               .add_row = sketch_add,
                                               .merge = sketch_merge,
                                               .result = sketch_result};
    aggregate->type = &type;
    aggregate->result.type = LEAT_INTEGER;
    if (aggregate->updating) { /* A sketch cannot forget, so count exactly. */
        choose_count(aggregate);
        aggregate->distinct = true;
    }
}
