/* count, sum, mean and variance. Integers are summed in 128 bits. All else is summed exactly, in
 * the cell while that is wide enough, and what is not goes in the map:
 *
 *   00, 01        more of the sum, and of the sum of squares: a struct big, up to its last limb
 *   02, 03, 04    how many values are NaN, infinity, and minus infinity */
#include "client/stream/aggregate/exact.h"
#include "client/stream/aggregate/functions.h"
#include "client/stream/aggregate/multiset.h"

#define TEN_TO_THE_19 UINT64_C(10000000000000000000)

/* leat_integer() is built in a copy, which costs more than all the rest of a result. */
#define INTEGER_RESULT(number) ((leat_value){LEAT_INTEGER, .integer = (number)})

/* ---- count ----------------------------------------------------------------------------------- */

static void count_add(struct slot *slot, const struct feed *feed)
{
    const int64_t *weights = feed->rows->weights;
    size_t offset = slot->aggregate->offset;
    for (size_t i = 0, count = feed->count; i < count; i++)
        *FEED_CELL(uint64_t, feed, i, offset) += (uint64_t)weights[feed->picks[i]];
}

static void count_merge(const struct slot *into, const struct slot *from)
{
    *(uint64_t *)into->cell += *(const uint64_t *)from->cell;
}

static leat_value count_result(const struct slot *slot)
{
    return INTEGER_RESULT(*(const int64_t *)slot->cell);
}

static leat_value row_count_result(const struct slot *slot)
{
    return INTEGER_RESULT(
        *(const int64_t *)(void *)((uint8_t *)slot->cell - slot->aggregate->offset));
}

void choose_count(struct aggregate *aggregate)
{
    static const struct aggregate_type of_rows = {.result = row_count_result};
    static const struct aggregate_type of_some = {
        .cell_bytes = 8, .add = count_add, .merge = count_merge, .result = count_result};
    bool all = aggregate->arguments.count == 0 && !aggregate->filtered;
    aggregate->type = all ? &of_rows : &of_some;
    aggregate->result.type = LEAT_INTEGER;
}

/* ---- Sums of integers ------------------------------------------------------------------------ */

struct __attribute__((packed, aligned(8))) integer_sum {
    uint128 sum; /* In two's complement. */
    uint64_t count;
};

static void integer_add(struct slot *slot, const struct feed *feed)
{
    const int64_t *values = slot_argument(slot, feed->rows, 0)->integers;
    const int64_t *weights = feed->rows->weights;
    size_t offset = slot->aggregate->offset;
    for (size_t i = 0, count = feed->count; i < count; i++) {
        struct integer_sum *cell = FEED_CELL(struct integer_sum, feed, i, offset);
        int64_t weight = weights[feed->picks[i]];
        cell->sum += (uint128)((int128)values[feed->picks[i]] * weight);
        cell->count += (uint64_t)weight;
    }
}

static void integer_merge(const struct slot *into, const struct slot *from)
{
    struct integer_sum *cell = into->cell;
    const struct integer_sum *other = from->cell;
    cell->sum += other->sum;
    cell->count += other->count;
}

static leat_value integer_result(const struct slot *slot)
{
    const struct integer_sum *cell = slot->cell;
    int128 sum = (int128)cell->sum;
    uint64_t count = cell->count;
    if ((int64_t)count <= 0)
        return leat_null();
    if (!(slot->aggregate->variant & VARIANT_MEAN))
        return sum == (int64_t)sum ? INTEGER_RESULT((int64_t)sum) : slot_overflow(slot);
    struct big big;
    big_set(&big, term_of_integer(sum));
    return leat_double(big_ratio(&big, &count, 1));
}

/* ---- Exact sums, and sums of squares --------------------------------------------------------- */

enum part {
    PART_SUM,
    PART_SQUARES,
    PART_NAN,
    PART_INFINITY,
    PART_MINUS_INFINITY,
};

struct moments {
    int64_t count;
    int64_t has_map;
    struct compact parts[]; /* The sum, and for a variance the squares. */
};

static size_t part_count(const struct slot *slot)
{
    return (slot->aggregate->type->cell_bytes - sizeof(struct moments)) / sizeof(struct compact);
}

static void add_from_map(const struct slot *slot, uint8_t part, struct big *sum)
{
    if (!((const struct moments *)slot->cell)->has_map)
        return;
    leat_bytes held = sorted_get(slot_map(slot), bytes_of(&part, 1));
    if (held.data == NULL)
        return;
    struct big more;
    memcpy(&more, held.data, MIN(held.size, sizeof more));
    big_add(sum, &more);
}

static void load_part(const struct slot *slot, uint8_t part, struct big *sum)
{
    compact_load(&((const struct moments *)slot->cell)->parts[part], sum);
    add_from_map(slot, part, sum);
}

static void add_big(const struct slot *slot, uint8_t part, const struct big *more)
{
    struct moments *cell = slot->cell;
    struct big sum;
    memset(&sum, 0, offsetof(struct big, limbs));
    compact_load(&cell->parts[part], &sum);
    big_add(&sum, more);
    if (compact_store(&cell->parts[part], &sum))
        return;
    add_from_map(slot, part, &sum);
    size_t size = offsetof(struct big, limbs) + (size_t)sum.count * sizeof *sum.limbs;
    (void)sorted_put(slot_map(slot), bytes_of(&part, 1), bytes_of(&sum, size));
    cell->parts[part] = (struct compact){0};
    cell->has_map = true;
}

static void add_special(const struct slot *slot, uint8_t part, int64_t copies)
{
    if (copies == 0)
        return;
    ((struct moments *)slot->cell)->has_map = true;
    (void)multiset_add(slot_map(slot), bytes_of(&part, 1), copies);
}

static int64_t count_special(const struct slot *slot, uint8_t part)
{
    if (!((const struct moments *)slot->cell)->has_map)
        return 0;
    leat_bytes held = sorted_get(slot_map(slot), bytes_of(&part, 1));
    return held.data == NULL ? 0 : load_i64(held.data);
}

/* The term comes in pieces, so that the usual path can keep it in registers. */
static void add_product(const struct slot *slot, uint8_t part, uint128 magnitude, int exponent,
                        bool negative, int64_t weight)
{
    struct big product;
    struct big factor;
    big_set(&product, term_of_integer(weight));
    big_set(&factor, (struct term){magnitude, exponent, negative});
    big_multiply(&product, &factor);
    if (part == PART_SQUARES)
        big_multiply(&product, &factor);
    add_big(slot, part, &product);
}

static ALWAYS_INLINE void add_term(const struct slot *slot, struct term term, int64_t weight,
                                   bool squares)
{
    struct moments *cell = slot->cell;
    bool single = weight == 1 || weight == -1;
    struct term signed_term = {term.magnitude, term.exponent, term.negative != (weight < 0)};
    if (!single || !compact_add(&cell->parts[PART_SUM], signed_term))
        add_product(slot, PART_SUM, term.magnitude, term.exponent, term.negative, weight);
    if (!squares)
        return;
    struct term square = {term.magnitude * term.magnitude, 2 * term.exponent, weight < 0};
    if (!single || term.magnitude >> 64 != 0 || !compact_add(&cell->parts[PART_SQUARES], square))
        add_product(slot, PART_SQUARES, term.magnitude, term.exponent, term.negative, weight);
}

static ALWAYS_INLINE void add_typed(struct slot *slot, const struct feed *feed, leat_type type)
{
    const struct column *column = slot_argument(slot, feed->rows, 0);
    bool squares = part_count(slot) > 1;
    for (size_t i = 0; i < feed->count; i++) {
        size_t row = feed->picks[i];
        int64_t weight = feed->rows->weights[row];
        slot_aim(slot, feed, i);
        *(uint64_t *)&((struct moments *)slot->cell)->count += (uint64_t)weight;
        if (type == LEAT_INTEGER)
            add_term(slot, term_of_integer(column->integers[row]), weight, squares);
        else if (type == LEAT_DECIMAL)
            add_term(slot, term_of_integer(column->decimals[row]), weight, squares);
        else if (isfinite(column->doubles[row]))
            add_term(slot, term_of_double(column->doubles[row]), weight, squares);
        else if (isnan(column->doubles[row]))
            add_special(slot, PART_NAN, weight);
        else
            add_special(slot, column->doubles[row] > 0 ? PART_INFINITY : PART_MINUS_INFINITY,
                        weight);
    }
}

static void moments_add(struct slot *slot, const struct feed *feed)
{
    if (slot->aggregate->argument.type == LEAT_DOUBLE)
        add_typed(slot, feed, LEAT_DOUBLE);
    else if (slot->aggregate->argument.type == LEAT_DECIMAL)
        add_typed(slot, feed, LEAT_DECIMAL);
    else
        add_typed(slot, feed, LEAT_INTEGER);
}

static void moments_merge(const struct slot *into, const struct slot *from)
{
    struct moments *cell = into->cell;
    const struct moments *other = from->cell;
    if (other->count == 0)
        return;
    for (uint8_t part = 0; part < (uint8_t)part_count(into); part++) {
        struct compact *sum = &cell->parts[part];
        if (cell->count == 0 && !cell->has_map && !other->has_map) {
            *sum = other->parts[part];
        } else if (sum->base == other->parts[part].base && !other->has_map) {
            compact_merge(sum, &other->parts[part]);
        } else {
            struct big more;
            load_part(from, part, &more);
            add_big(into, part, &more);
        }
    }
    for (uint8_t part = PART_NAN; part <= PART_MINUS_INFINITY && other->has_map; part++)
        add_special(into, part, count_special(from, part));
    *(uint64_t *)&cell->count += (uint64_t)other->count;
}

static void moments_clear(const struct slot *slot)
{
    if (((const struct moments *)slot->cell)->has_map)
        sorted_clear(slot_map(slot));
}

/* The sum of the values that are not finite, or 0 if there are none. */
static double special_sum(const struct slot *slot)
{
    bool above = count_special(slot, PART_INFINITY) > 0;
    bool below = count_special(slot, PART_MINUS_INFINITY) > 0;
    if (count_special(slot, PART_NAN) > 0 || (above && below))
        return NAN;
    return above ? INFINITY : below ? -INFINITY : 0;
}

/* Adds divisors that make 10^digits, and returns how many there are now. */
static size_t add_power_of_ten(uint64_t *divisors, size_t count, int digits)
{
    for (; digits >= 19; digits -= 19)
        divisors[count++] = TEN_TO_THE_19;
    if (digits > 0)
        for (divisors[count++] = 1; digits > 0; digits--)
            divisors[count - 1] *= 10;
    return count;
}

static leat_value sum_result(const struct slot *slot)
{
    const struct aggregate *aggregate = slot->aggregate;
    int64_t count = ((const struct moments *)slot->cell)->count;
    if (count <= 0)
        return leat_null();
    double special = special_sum(slot);
    if (special != 0)
        return leat_double(special);
    struct big sum;
    load_part(slot, PART_SUM, &sum);
    if (aggregate->variant & VARIANT_MEAN) {
        uint64_t divisors[BIG_DIVISORS_MAX] = {(uint64_t)count};
        size_t used = add_power_of_ten(divisors, 1, aggregate->argument.scale);
        return leat_double(big_ratio(&sum, divisors, used));
    }
    if (aggregate->result.type == LEAT_DOUBLE)
        return leat_double(big_ratio(&sum, NULL, 0));
    const int128 limit = (int128)TEN_TO_THE_19 * TEN_TO_THE_19;
    int128 unscaled;
    if (!big_to_integer(&sum, &unscaled) || unscaled >= limit || unscaled <= -limit)
        return slot_overflow(slot);
    return value_of_decimal(unscaled, aggregate->result.scale);
}

/* (n * sum of squares - sum^2) / n / (n or n - 1), with one rounding. */
static leat_value variance_result(const struct slot *slot)
{
    const struct aggregate *aggregate = slot->aggregate;
    int64_t count = ((const struct moments *)slot->cell)->count;
    int64_t freedom = count - (aggregate->variant & VARIANT_SAMPLE ? 1 : 0);
    if (freedom <= 0)
        return leat_null();
    if (special_sum(slot) != 0)
        return leat_double(NAN);
    struct big spread;
    struct big other;
    load_part(slot, PART_SQUARES, &spread);
    big_set(&other, term_of_integer(count));
    big_multiply(&spread, &other);
    load_part(slot, PART_SUM, &other);
    big_multiply(&other, &other);
    other.negative = other.count > 0;
    big_add(&spread, &other);
    uint64_t divisors[BIG_DIVISORS_MAX] = {(uint64_t)count, (uint64_t)freedom};
    size_t used = add_power_of_ten(divisors, 2, 2 * aggregate->argument.scale);
    double variance = big_ratio(&spread, divisors, used);
    return leat_double(aggregate->variant & VARIANT_ROOT ? sqrt(variance) : variance);
}

#define MOMENTS_TYPE(parts, function)                                                             \
    {                                                                                             \
        .cell_bytes = sizeof(struct moments) + (parts) * sizeof(struct compact), .has_map = true, \
        .add = moments_add, .merge = moments_merge, .clear = moments_clear, .result = (function)  \
    }

void choose_sum(struct aggregate *aggregate)
{
    static const struct aggregate_type exact = MOMENTS_TYPE(1, sum_result);
    static const struct aggregate_type of_integers = {.cell_bytes = sizeof(struct integer_sum),
                                                      .add = integer_add,
                                                      .merge = integer_merge,
                                                      .result = integer_result};
    aggregate->type = aggregate->argument.type == LEAT_INTEGER ? &of_integers : &exact;
    if (aggregate->variant & VARIANT_MEAN)
        aggregate->result.type = LEAT_DOUBLE;
}

void choose_variance(struct aggregate *aggregate)
{
    static const struct aggregate_type type = MOMENTS_TYPE(2, variance_result);
    aggregate->type = &type;
    aggregate->result.type = LEAT_DOUBLE;
}
