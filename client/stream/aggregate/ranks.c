/* Aggregates whose map is a multiset of ranks: top, most_frequent, quantiles, and the min and max
 * that fit no cell. In top_by a name is the score's rank, the stamp's order turned over, and the
 * value. Unless rows may be taken back, only the names that could be in the result are kept. */
#include "client/stream/aggregate/functions.h"
#include "client/stream/aggregate/multiset.h"
#include "client/stream/data/row_codec.h"

#include <inttypes.h>
#include <stdlib.h>

#define BILLION 1000000000
/* approx_quantile keeps 8 of a double's 53 significant bits, so it is off by at most 1 in 256. */
#define ROUNDED_OFF_BITS 45

static bool wants_least(const struct slot *slot)
{
    return slot->aggregate->variant & VARIANT_LEAST;
}

static uint64_t wanted(const struct slot *slot)
{
    return (uint64_t)slot->aggregate->parameter;
}

static leat_bytes rank_of_row(const struct slot *slot, const struct rows *rows, size_t row)
{
    struct buffer *name = slot_scratch(slot);
    leat_value value = column_get(slot_argument(slot, rows, 0), row);
    rank_write(name, &value);
    return buffer_bytes(name);
}

static void write_json(struct buffer *out, leat_value value)
{
    bool null = false;
    int128 decimal = value_unscaled(&value);
    struct column column = {{"", value.type, value.scale}, &null, {&value.integer}};
    if (value.type == LEAT_DECIMAL)
        column.decimals = &decimal;
    column_write_json(out, &column, 0);
}

/* Ends a list that was started with "[". */
static leat_value finish_list(struct buffer *out)
{
    if (out->size == 1)
        return leat_null();
    out->data[out->size - 1] = ']';
    return leat_json(buffer_bytes(out));
}

/* ---- The greatest or least few --------------------------------------------------------------- */

static void offer(const struct slot *slot, leat_bytes name, int64_t copies)
{
    struct sorted *map = slot_map(slot);
    bool least = wants_least(slot);
    bool trims = !slot->aggregate->updating;
    struct sorted_item worst;
    if (trims && sorted_count(map) >= wanted(slot) &&
        (least ? sorted_last : sorted_first)(map, &worst)) {
        int order = bytes_compare(name, worst.name);
        if (least ? order > 0 : order < 0)
            return;
    }
    (void)multiset_add(map, name, copies);
    if (trims)
        multiset_trim(map, wanted(slot), !least);
}

static void best_add(const struct slot *slot, const struct rows *rows, size_t row)
{
    offer(slot, rank_of_row(slot, rows, row), rows->weights[row]);
}

static void scored_add(const struct slot *slot, const struct rows *rows, size_t row)
{
    struct buffer *name = slot_scratch(slot);
    leat_value score = column_get(slot_argument(slot, rows, 1), row);
    rank_write(name, &score);
    /* A row that takes another back need not have its stamp. */
    struct stamp stamp = slot->aggregate->updating ? (struct stamp){0} : rows_stamp(rows, row);
    stamp_write_order(name, &stamp);
    for (size_t i = name->size - STAMP_ORDER_BYTES; i < name->size; i++)
        name->data[i] ^= 0xff;
    encode_cell(name, slot_argument(slot, rows, 0), row);
    offer(slot, buffer_bytes(name), rows->weights[row]);
}

static void best_merge(const struct slot *into, const struct slot *from)
{
    struct sorted *map = slot_map(into);
    multiset_merge(map, slot_map(from));
    if (!into->aggregate->updating)
        multiset_trim(map, wanted(into), !wants_least(into));
}

static leat_value extreme_result(const struct slot *slot)
{
    struct sorted_item item;
    if (!(wants_least(slot) ? sorted_first : sorted_last)(slot_map(slot), &item))
        return leat_null();
    return rank_read(item.name, &slot->aggregate->argument);
}

static leat_value value_of_name(const struct aggregate *aggregate, leat_bytes name)
{
    if (aggregate->arguments.count == 1)
        return rank_read(name, &aggregate->argument);
    leat_type score = aggregate->input.columns[aggregate->arguments.items[1]].type;
    struct reader in = reader_of(name);
    (void)reader_take(&in, type_slot_bytes(score) + STAMP_ORDER_BYTES, "score");
    return decode_value(&in, &aggregate->argument);
}

static leat_value top_result(const struct slot *slot)
{
    struct buffer *out = slot_scratch(slot);
    struct sorted *map = slot_map(slot);
    struct sorted_item item;
    uint64_t left = wanted(slot);
    buffer_u8(out, '[');
    for (bool more = sorted_last(map, &item); more && left > 0;
         more = sorted_previous(map, &item)) {
        for (int64_t copies = multiset_copies(&item); copies > 0 && left > 0; copies--, left--) {
            write_json(out, value_of_name(slot->aggregate, item.name));
            buffer_u8(out, ',');
        }
    }
    return finish_list(out);
}

const struct aggregate_type ranked_extreme_type = {
    .has_map = true, .add_row = best_add, .merge = best_merge, .result = extreme_result};

void choose_top(struct aggregate *aggregate)
{
    static const struct aggregate_type type = {
        .has_map = true, .add_row = best_add, .merge = best_merge, .result = top_result};
    aggregate->type = &type;
    aggregate->result.type = LEAT_JSON;
}

void choose_top_by(struct aggregate *aggregate)
{
    static const struct aggregate_type type = {
        .has_map = true, .add_row = scored_add, .merge = best_merge, .result = top_result};
    aggregate->type = &type;
    aggregate->result.type = LEAT_JSON;
}

/* ---- All values; the cell counts them -------------------------------------------------------- */

static double round_off(double real)
{
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    uint64_t unit = UINT64_C(1) << ROUNDED_OFF_BITS;
    bits = (bits + unit / 2) & ~(unit - 1);
    double rounded;
    memcpy(&rounded, &bits, sizeof rounded);
    return isfinite(real) && isfinite(rounded) ? rounded : real;
}

static double double_of(const leat_value *value)
{
    if (value->type != LEAT_DECIMAL)
        return value->type == LEAT_DOUBLE ? value->real : (double)value->integer;
    double divisor = 1;
    for (int i = 0; i < value->scale; i++)
        divisor *= 10;
    return (double)value_unscaled(value) / divisor;
}

static void all_add(const struct slot *slot, const struct rows *rows, size_t row)
{
    struct buffer *name = slot_scratch(slot);
    leat_value value = column_get(slot_argument(slot, rows, 0), row);
    if (slot->aggregate->variant & VARIANT_ROUNDED)
        value = leat_double(round_off(double_of(&value)));
    if (value.type == LEAT_DOUBLE && value.real == 0)
        value.real = 0; /* There is one zero. */
    rank_write(name, &value);
    (void)multiset_add(slot_map(slot), buffer_bytes(name), rows->weights[row]);
    *(uint64_t *)slot->cell += (uint64_t)rows->weights[row];
}

static void all_merge(const struct slot *into, const struct slot *from)
{
    multiset_merge(slot_map(into), slot_map(from));
    *(uint64_t *)into->cell += *(const uint64_t *)from->cell;
}

/* The least value that at least that fraction of them do not exceed. */
static leat_value quantile_result(const struct slot *slot)
{
    int64_t count = *(const int64_t *)slot->cell;
    int128 billionths = llround(slot->aggregate->parameter * BILLION);
    int64_t place = MAX(1, (int64_t)((billionths * count + BILLION - 1) / BILLION));
    bool downward = place > count / 2;
    if (downward)
        place = count - place + 1;
    struct sorted *map = slot_map(slot);
    struct sorted_item item;
    for (bool more = (downward ? sorted_last : sorted_first)(map, &item); more;
         more = (downward ? sorted_previous : sorted_next)(map, &item)) {
        place -= multiset_copies(&item);
        if (place <= 0)
            return rank_read(item.name, &slot->aggregate->result);
    }
    return leat_null();
}

static int compare_frequency(const void *first, const void *second)
{
    const struct sorted_item *a = first;
    const struct sorted_item *b = second;
    if (multiset_copies(a) != multiset_copies(b))
        return multiset_copies(a) > multiset_copies(b) ? -1 : 1;
    return bytes_compare(a->name, b->name);
}

static leat_value frequent_result(const struct slot *slot)
{
    /* Candidates are cut back to those wanted whenever there are twice as many. */
    size_t limit = wanted(slot);
    struct sorted_item *best = mem_resize(NULL, 2 * limit, sizeof *best);
    size_t count = 0;
    struct sorted *map = slot_map(slot);
    for (bool more = sorted_first(map, best); more; more = sorted_next(map, &best[count])) {
        if (++count == 2 * limit) {
            qsort(best, count, sizeof *best, compare_frequency);
            count = limit;
        }
    }
    qsort(best, count, sizeof *best, compare_frequency);
    struct buffer *out = slot_scratch(slot);
    buffer_u8(out, '[');
    for (size_t i = 0; i < MIN(count, limit); i++) {
        buffer_text(out, "{\"value\":");
        write_json(out, rank_read(best[i].name, &slot->aggregate->argument));
        buffer_format(out, ",\"count\":%" PRId64 "},", multiset_copies(&best[i]));
    }
    free(best);
    return finish_list(out);
}

void choose_quantile(struct aggregate *aggregate)
{
    static const struct aggregate_type type = {.cell_bytes = 8,
                                               .has_map = true,
                                               .add_row = all_add,
                                               .merge = all_merge,
                                               .result = quantile_result};
    aggregate->type = &type;
    if (aggregate->variant & VARIANT_ROUNDED)
        aggregate->result.type = LEAT_DOUBLE;
}

void choose_most_frequent(struct aggregate *aggregate)
{
    static const struct aggregate_type type = {.cell_bytes = 8,
                                               .has_map = true,
                                               .add_row = all_add,
                                               .merge = all_merge,
                                               .result = frequent_result};
    aggregate->type = &type;
    aggregate->result.type = LEAT_JSON;
}
