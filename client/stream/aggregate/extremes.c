/* min, max, first and last. A value of one word, from an input that is not updated, is kept in the
 * cell. Other values of min and max are for ranks.c. Those of first and last are in the map:
 *
 *   'S', the stamp's order, the value    its copies
 *   'V', the value, the stamp's order    its copies; only if rows may be taken back */
#include "client/stream/aggregate/functions.h"
#include "client/stream/aggregate/multiset.h"
#include "client/stream/data/row_codec.h"

static bool wants_least(const struct slot *slot)
{
    return slot->aggregate->variant & VARIANT_LEAST;
}

static bool fits_a_cell(const struct aggregate *aggregate)
{
    return !aggregate->updating && type_is_word(aggregate->argument.type);
}

/* ---- min and max ----------------------------------------------------------------------------- */

/* For min the ranks are turned over, so the greatest always wins, and any is as good as none. */
struct extreme {
    uint64_t best;
    uint64_t present;
};

static uint64_t flip_of(const struct slot *slot)
{
    return wants_least(slot) ? UINT64_MAX : 0;
}

static ALWAYS_INLINE void extreme_add_typed(struct slot *slot, const struct feed *feed,
                                            leat_type type)
{
    const struct column column = *slot_argument(slot, feed->rows, 0);
    size_t offset = slot->aggregate->offset;
    uint64_t flip = flip_of(slot);
    for (size_t i = 0, count = feed->count; i < count; i++) {
        struct extreme *cell = FEED_CELL(struct extreme, feed, i, offset);
        size_t row = feed->picks[i];
        uint64_t rank = type == LEAT_DOUBLE    ? rank_of_double(column.doubles[row])
                        : type == LEAT_BOOLEAN ? column.booleans[row]
                                               : rank_of_integer(column.integers[row]);
        *cell = (struct extreme){MAX(cell->best, rank ^ flip), true};
    }
}

static void extreme_add(struct slot *slot, const struct feed *feed)
{
    if (slot->aggregate->argument.type == LEAT_DOUBLE)
        extreme_add_typed(slot, feed, LEAT_DOUBLE);
    else if (slot->aggregate->argument.type == LEAT_BOOLEAN)
        extreme_add_typed(slot, feed, LEAT_BOOLEAN);
    else
        extreme_add_typed(slot, feed, LEAT_INTEGER);
}

static void extreme_merge(const struct slot *into, const struct slot *from)
{
    struct extreme *cell = into->cell;
    const struct extreme *other = from->cell;
    *cell = (struct extreme){MAX(cell->best, other->best), cell->present | other->present};
}

static leat_value extreme_result(const struct slot *slot)
{
    const struct extreme *cell = slot->cell;
    return cell->present ? word_of_rank(cell->best ^ flip_of(slot), slot->aggregate->result.type)
                         : leat_null();
}

void choose_extreme(struct aggregate *aggregate)
{
    static const struct aggregate_type in_cell = {.cell_bytes = sizeof(struct extreme),
                                                  .add = extreme_add,
                                                  .merge = extreme_merge,
                                                  .result = extreme_result};
    aggregate->type = fits_a_cell(aggregate) ? &in_cell : &ranked_extreme_type;
    aggregate->parameter = 1;
}

/* ---- first and last, in the cell ------------------------------------------------------------- */

struct edge_cell {
    int64_t time_ms;
    struct origin origin;
    uint64_t rank; /* It settles a tie between rows that were made from one record. */
    uint64_t present;
};

static void edge_offer(struct edge_cell *cell, const struct edge_cell *offer, bool least)
{
    int order = (offer->time_ms > cell->time_ms) - (offer->time_ms < cell->time_ms);
    if (order == 0)
        order = stamp_compare(&(struct stamp){.origin = offer->origin},
                              &(struct stamp){.origin = cell->origin});
    if (order == 0)
        order = offer->rank > cell->rank ? 1 : -1;
    if (offer->present && (!cell->present || (order < 0) == least))
        *cell = *offer;
}

static void edge_add(struct slot *slot, const struct feed *feed)
{
    const struct rows *rows = feed->rows;
    const struct column *column = slot_argument(slot, rows, 0);
    for (size_t i = 0; i < feed->count; i++) {
        size_t row = feed->picks[i];
        leat_value value = column_get(column, row);
        struct edge_cell offer = {rows->times_ms[row], rows->origins[row], rank_of_word(&value), 1};
        edge_offer(FEED_CELL(struct edge_cell, feed, i, slot->aggregate->offset), &offer,
                   wants_least(slot));
    }
}

static void edge_merge(const struct slot *into, const struct slot *from)
{
    edge_offer(into->cell, from->cell, wants_least(into));
}

static leat_value edge_result(const struct slot *slot)
{
    const struct edge_cell *cell = slot->cell;
    return cell->present ? word_of_rank(cell->rank, slot->aggregate->result.type) : leat_null();
}

/* ---- first and last, in the map -------------------------------------------------------------- */

static void write_name(struct buffer *name, char kind, leat_bytes first, leat_bytes second)
{
    name->size = 0;
    buffer_u8(name, (uint8_t)kind);
    buffer_put(name, first.data, first.size);
    buffer_put(name, second.data, second.size);
}

static void listed_change(const struct slot *slot, struct sorted *map, leat_bytes order,
                          leat_bytes value, int64_t copies)
{
    struct buffer *name = &slot->tallier->other;
    write_name(name, 'S', order, value);
    (void)multiset_add(map, buffer_bytes(name), copies);
    if (!slot->aggregate->updating) {
        multiset_trim(map, 1, !wants_least(slot));
        return;
    }
    write_name(name, 'V', value, order);
    (void)multiset_add(map, buffer_bytes(name), copies);
}

/* Finds the copies that a retraction is for: those with its stamp, or else the oldest. */
static bool find_copies(const struct slot *slot, struct sorted *map, leat_bytes order,
                        leat_bytes value, struct sorted_item *item)
{
    struct buffer *name = &slot->tallier->other;
    write_name(name, 'V', value, order);
    if (sorted_at_or_after(map, buffer_bytes(name), item) &&
        bytes_equal(item->name, buffer_bytes(name)))
        return true;
    name->size -= order.size;
    return sorted_at_or_after(map, buffer_bytes(name), item) && item->name.size > name->size &&
           memcmp(item->name.data, name->data, name->size) == 0;
}

static void listed_add(const struct slot *slot, const struct rows *rows, size_t row)
{
    struct buffer *both = slot_scratch(slot);
    struct stamp stamp = rows_stamp(rows, row);
    stamp_write_order(both, &stamp);
    encode_cell(both, slot_argument(slot, rows, 0), row);
    leat_bytes order = bytes_of(both->data, STAMP_ORDER_BYTES);
    leat_bytes value = bytes_of(both->data + order.size, both->size - order.size);
    struct sorted *map = slot_map(slot);
    if (stamp.weight > 0)
        listed_change(slot, map, order, value, stamp.weight);
    struct sorted_item item;
    for (int64_t left = stamp.weight; left < 0 && find_copies(slot, map, order, value, &item);) {
        uint8_t found[STAMP_ORDER_BYTES];
        memcpy(found, item.name.data + item.name.size - sizeof found, sizeof found);
        int64_t change = MAX(left, -multiset_copies(&item));
        listed_change(slot, map, bytes_of(found, sizeof found), value, change);
        left -= change;
    }
}

static void listed_merge(const struct slot *into, const struct slot *from)
{
    struct sorted *map = slot_map(into);
    multiset_merge(map, slot_map(from));
    if (!into->aggregate->updating)
        multiset_trim(map, 1, !wants_least(into));
}

static leat_value listed_result(const struct slot *slot)
{
    struct sorted *map = slot_map(slot);
    struct sorted_item item;
    if (!(wants_least(slot) ? sorted_first(map, &item) : sorted_before(map, leat_str("T"), &item)))
        return leat_null();
    struct reader in = reader_of(item.name);
    (void)reader_take(&in, 1 + STAMP_ORDER_BYTES, "order");
    return decode_value(&in, &slot->aggregate->argument);
}

void choose_edge(struct aggregate *aggregate)
{
    static const struct aggregate_type in_cell = {.cell_bytes = sizeof(struct edge_cell),
                                                  .add = edge_add,
                                                  .merge = edge_merge,
                                                  .result = edge_result};
    static const struct aggregate_type in_map = {
        .has_map = true, .add_row = listed_add, .merge = listed_merge, .result = listed_result};
    aggregate->type = fits_a_cell(aggregate) ? &in_cell : &in_map;
}
