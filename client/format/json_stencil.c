#include "client/format/json_stencil.h"

#include "client/format/json_picker.h"
#include "client/format/json_scan.h"
#include "client/format/scan.h"

#include <float.h>
#include <stdlib.h>

#define STENCILS_MAX 6
#define HOLES_MAX 1024
/* Making a stencil costs as much as this many fits save. So records that are all unlike each other
 * are not much slower than they would be with none. */
#define LEARNING_COST 64
#define CREDIT_MAX (4 * STENCILS_MAX * LEARNING_COST)
#define MINUTE_BYTES 16 /* 2024-01-31T09:30 */
#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

/* Some fixed text, and unless it is the last a value after it. */
struct stencil_step {
    uint64_t head; /* The first eight bytes of the text, and which of them it has. */
    uint64_t head_mask;
    leat_bytes text;
    struct column *column; /* NULL if the value is only checked. */
    leat_type type;
    int depth;
    bool must_be_scalar;
    /* The last time that was spelt in ISO 8601 here, up to its minutes. */
    uint8_t minute[MINUTE_BYTES];
    int64_t minute_ms;
};

struct stencil {
    struct arena arena;
    struct stencil_step *steps;
    const struct stencil_step *last;
    struct column **missing;
    size_t missing_count;
};

struct stencils {
    struct stencil *items[STENCILS_MAX]; /* Those that fit often come first. */
    size_t count;
    int credit;
    hole_list holes;
};

struct stencils *stencils_new(void)
{
    struct stencils *stencils = NEW(struct stencils);
    stencils->credit = CREDIT_MAX;
    return stencils;
}

static void stencil_free(struct stencil *stencil)
{
    arena_free(&stencil->arena);
    free(stencil);
}

void stencils_free(struct stencils *stencils)
{
    for (size_t i = 0; i < stencils->count; i++)
        stencil_free(stencils->items[i]);
    free(stencils->holes.items);
    free(stencils);
}

/* ---- Values. Each gives its end, or NULL if it is not in its plainest spelling. ---------------
 */

/* The next eight bytes, the first lowest, with zeros past the end. The record has at least eight.
 */
static ALWAYS_INLINE uint64_t peek(const uint8_t *at, const uint8_t *end)
{
    size_t left = (size_t)(end - at);
    if (__builtin_expect(left >= 8, 1))
        return __builtin_bswap64(load_u64(at));
    return __builtin_bswap64(load_u64(end - 8)) >> 8 >> (56 - 8 * left);
}

static const uint64_t powers_of_ten[] = {1,
                                         10,
                                         100,
                                         1000,
                                         10000,
                                         100000,
                                         1000000,
                                         10000000,
                                         100000000,
                                         1000000000,
                                         10000000000,
                                         100000000000,
                                         1000000000000,
                                         10000000000000,
                                         100000000000000,
                                         1000000000000000};

/* Appends up to eight digits to `*number`, and returns how many. */
static ALWAYS_INLINE size_t take_eight_digits(const uint8_t *at, const uint8_t *end,
                                              uint64_t *number)
{
    uint64_t word = peek(at, end) ^ EACH_BYTE('0');
    uint64_t others = ((word + EACH_BYTE(0x76)) | word) & EACH_BYTE(0x80);
    size_t count = others == 0 ? 8 : (size_t)__builtin_ctzll(others) / 8;
    word = word << (32 - 4 * count) << (32 - 4 * count);
    word = (word * 10 + (word >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
    word = (word * 100 + (word >> 16)) & UINT64_C(0x0000ffff0000ffff);
    *number = *number * powers_of_ten[count] + (uint32_t)(word * 10000 + (word >> 32));
    return count;
}

/* The same for up to sixteen. */
static ALWAYS_INLINE size_t take_digits(const uint8_t *at, const uint8_t *end, uint64_t *number)
{
    size_t count = take_eight_digits(at, end, number);
    return count < 8 ? count : 8 + take_eight_digits(at + 8, end, number);
}

struct plain_number {
    int64_t digits;  /* With the sign, and without the point. */
    size_t count;    /* At most 15. */
    size_t fraction; /* How many of them follow the point. */
};

static ALWAYS_INLINE const uint8_t *take_number(const uint8_t *at, const uint8_t *end,
                                                bool has_fraction, struct plain_number *number)
{
    bool negative = *at == '-';
    at += negative;
    uint64_t digits = 0;
    size_t count = take_digits(at, end, &digits);
    if (count == 0 || (*at == '0' && count > 1))
        return NULL;
    at += count;
    size_t fraction = 0;
    if (has_fraction && at < end && *at == '.') {
        if ((fraction = take_digits(at + 1, end, &digits)) == 0)
            return NULL;
        at += 1 + fraction;
    }
    if (count + fraction > 15 || at == end || *at == '.' || (*at | 0x20) == 'e' ||
        (negative && digits == 0))
        return NULL;
    *number = (struct plain_number){negative ? -(int64_t)digits : (int64_t)digits, count + fraction,
                                    fraction};
    return at;
}

static ALWAYS_INLINE const uint8_t *take_text(const uint8_t *at, const uint8_t *end,
                                              leat_bytes *text)
{
    if (*at++ != '"')
        return NULL;
    /* Exact up to the first byte that is found, which is all that is used. */
    uint64_t word = peek(at, end);
    uint64_t special =
        (((word ^ EACH_BYTE('"')) - EACH_BYTE(1)) | ((word ^ EACH_BYTE('\\')) - EACH_BYTE(1)) |
         (word - EACH_BYTE(' ')) | word) &
        EACH_BYTE(0x80);
    const uint8_t *stop =
        special != 0 ? at + __builtin_ctzll(special) / 8 : scan_plain_text(at + 8, end);
    if (stop >= end || *stop != '"')
        return NULL;
    *text = bytes_of(at, (size_t)(stop - at));
    return stop + 1;
}

/* What follows the minutes: ":SS", perhaps ".mmm", and a Z unless UTC is understood. Or -1. */
static ALWAYS_INLINE int64_t seconds_ms(leat_bytes text, bool assumes_utc)
{
    if (text.size < MINUTE_BYTES + 3)
        return -1;
    const uint8_t *at = text.data + MINUTE_BYTES;
    bool has_z = text.data[text.size - 1] == 'Z';
    size_t size = text.size - MINUTE_BYTES - has_z;
    if (!(has_z || assumes_utc) || (size != 3 && size != 7) || at[0] != ':' || !is_digit(at[1]) ||
        at[1] > '5' || !is_digit(at[2]))
        return -1;
    int64_t whole_ms = (int64_t)((at[1] - '0') * 10 + at[2] - '0') * 1000;
    if (size == 3)
        return whole_ms;
    if (at[3] != '.' || !is_digit(at[4]) || !is_digit(at[5]) || !is_digit(at[6]))
        return -1;
    return whole_ms + (int64_t)((at[4] - '0') * 100 + (at[5] - '0') * 10 + at[6] - '0');
}

static bool learn_minute(struct stencil_step *step, leat_bytes text)
{
    uint8_t start[] = "0000-00-00T00:00:00Z";
    for (size_t i = 0; i < MINUTE_BYTES; i++)
        if (start[i] == '0' ? !is_digit(text.data[i])
                            : text.data[i] != start[i] && !(i == 10 && text.data[i] == ' '))
            return false;
    memcpy(start, text.data, MINUTE_BYTES);
    int64_t minute_ms;
    if (timestamp_parse(bytes_of(start, sizeof start - 1), &(struct timestamp_options){0},
                        &minute_ms, NULL) != LEAT_OK ||
        memcmp(start + 11, "24", 2) == 0)
        return false;
    step->minute_ms = minute_ms;
    memcpy(step->minute, start, MINUTE_BYTES);
    return true;
}

static ALWAYS_INLINE const uint8_t *take_time(struct stencil_step *step,
                                              const struct timestamp_options *options,
                                              const uint8_t *at, const uint8_t *end,
                                              int64_t *time_ms)
{
    if (*at != '"') {
        struct plain_number number;
        if ((at = take_number(at, end, false, &number)) == NULL)
            return NULL;
        bool is_ms = options->unit == TIME_UNIT_UNKNOWN
                         ? number.count == 12 || number.count == 13
                         : options->unit == TIME_MILLISECONDS && number.count <= 14;
        *time_ms = number.digits;
        return is_ms ? at : NULL;
    }
    leat_bytes text;
    if ((at = take_text(at, end, &text)) == NULL)
        return NULL;
    int64_t rest_ms = seconds_ms(text, options->zone == NULL);
    if (rest_ms < 0 ||
        (memcmp(text.data, step->minute, MINUTE_BYTES) != 0 && !learn_minute(step, text)))
        return NULL;
    *time_ms = step->minute_ms + rest_ms;
    return at;
}

static ALWAYS_INLINE const uint8_t *take_plain(struct stencil_step *step,
                                               const struct column_batch *batch, size_t row,
                                               const uint8_t *at, const uint8_t *end)
{
    struct column *column = step->column;
    struct plain_number number;
    leat_bytes text;
    if (step->type == LEAT_NULL)
        return *at == '"' ? take_text(at, end, &text) : take_number(at, end, true, &number);
    column->nulls[row] = false;
    if (step->type == LEAT_TEXT)
        return take_text(at, end, &column->texts[row]);
    if (step->type == LEAT_INTEGER) {
        if ((at = take_number(at, end, false, &number)) != NULL)
            column->integers[row] = number.digits;
        return at;
    }
    if (step->type == LEAT_TIMESTAMP)
        return take_time(step, &batch->times, at, end, &column->times_ms[row]);
    if ((at = take_number(at, end, true, &number)) == NULL)
        return NULL;
    if (step->type == LEAT_DOUBLE && FLT_EVAL_METHOD == 0) {
        /* Both are exact, so there is one rounding. */
        column->doubles[row] =
            (double)number.digits / (double)(int64_t)powers_of_ten[number.fraction];
        return at;
    }
    size_t zeros = (size_t)column->spec.scale - number.fraction;
    if (step->type != LEAT_DECIMAL || zeros >= COUNT_OF(powers_of_ten))
        return NULL;
    column->decimals[row] = (int128)number.digits * (int64_t)powers_of_ten[zeros];
    return at;
}

static const uint8_t *take_any(const struct stencil_step *step, struct column_batch *batch,
                               const uint8_t *at, const uint8_t *end)
{
    if (step->must_be_scalar && (*at == '{' || *at == '['))
        return NULL;
    struct json_scanner scanner = {.end = end, .depth = step->depth};
    const uint8_t *after = json_skip_value(&scanner, at);
    if (after == NULL || step->column == NULL)
        return after;
    struct value value =
        json_value_of(bytes_of(at, (size_t)(after - at)), scanner.saw_escape, &batch->arena);
    return column_batch_store(batch, step->column, &value, false, NULL) == LEAT_OK ? after : NULL;
}

/* ---- Records --------------------------------------------------------------------------------- */

static ALWAYS_INLINE bool has_text(const struct stencil_step *step, const uint8_t *at,
                                   const uint8_t *end)
{
    size_t size = step->text.size;
    if ((size_t)(end - at) < size || (peek(at, end) & step->head_mask) != step->head)
        return false;
    for (size_t done = 8; done < size; done += 8) {
        size_t place = MIN(done, size - 8);
        if (load_u64(at + place) != load_u64(step->text.data + place))
            return false;
    }
    return true;
}

static ALWAYS_INLINE bool fill(struct stencil *stencil, struct column_batch *batch,
                               leat_bytes record)
{
    const uint8_t *at = record.data;
    const uint8_t *end = at + record.size;
    size_t row = batch->row_count;
    for (struct stencil_step *step = stencil->steps;; step++) {
        if (!has_text(step, at, end))
            return false;
        at += step->text.size;
        if ((step == stencil->last) != (at == end))
            return false;
        if (at == end)
            break;
        const uint8_t *after = take_plain(step, batch, row, at, end);
        if (after == NULL && (after = take_any(step, batch, at, end)) == NULL)
            return false;
        at = after;
    }
    for (size_t i = 0; i < stencil->missing_count; i++)
        column_set_null(stencil->missing[i], row);
    return true;
}

bool stencils_fill(struct stencils *stencils, struct column_batch *batch, leat_bytes record)
{
    stencils->credit += stencils->credit < CREDIT_MAX;
    for (size_t i = 0; i < stencils->count && record.size >= 8; i++) {
        struct stencil *stencil = stencils->items[i];
        if (!fill(stencil, batch, record))
            continue;
        if (i > 0) {
            stencils->items[i] = stencils->items[i - 1];
            stencils->items[i - 1] = stencil;
        }
        return true;
    }
    return false;
}

static void set_text(struct stencil_step *step, struct arena *arena, const uint8_t *start,
                     const uint8_t *end)
{
    step->text = arena_copy(arena, bytes_of(start, (size_t)(end - start)));
    for (size_t i = 0; i < MIN(step->text.size, 8); i++) {
        step->head |= (uint64_t)start[i] << 8 * i;
        step->head_mask |= UINT64_C(0xff) << 8 * i;
    }
}

/* False if the column's value is no hole's alone, as when a part of it is another column. */
static bool place_column(struct stencil *stencil, const hole_list *holes, struct column *column,
                         const uint8_t *found_at)
{
    if (found_at == NULL) {
        stencil->missing[stencil->missing_count++] = column;
        return true;
    }
    for (size_t i = 0; i < holes->count; i++) {
        if (holes->items[i].text.data == found_at && stencil->steps[i].column == NULL) {
            stencil->steps[i].column = column;
            stencil->steps[i].type = column->spec.type;
            return true;
        }
    }
    return false;
}

void stencils_learn(struct stencils *stencils, struct column_batch *batch, leat_bytes record)
{
    if (stencils->credit < LEARNING_COST || record.size < 8)
        return;
    stencils->credit -= LEARNING_COST;
    const hole_list *holes = &stencils->holes;
    json_trace(batch->picker, record, &batch->arena, &stencils->holes);
    if (holes->count > HOLES_MAX)
        return;
    struct stencil *stencil = NEW(struct stencil);
    stencil->steps = ARENA_NEW(&stencil->arena, struct stencil_step, holes->count + 1);
    stencil->missing = ARENA_NEW(&stencil->arena, struct column *, batch->column_count);
    stencil->last = &stencil->steps[holes->count];
    const uint8_t *at = record.data;
    for (size_t i = 0; i < holes->count; i++) {
        const struct json_hole *hole = &holes->items[i];
        set_text(&stencil->steps[i], &stencil->arena, at, hole->text.data);
        stencil->steps[i].depth = hole->depth;
        stencil->steps[i].must_be_scalar = hole->must_be_scalar;
        at = hole->text.data + hole->text.size;
    }
    set_text(&stencil->steps[holes->count], &stencil->arena, at, record.data + record.size);
    for (size_t i = 0; i < batch->column_count; i++) {
        if (!place_column(stencil, holes, &batch->columns[i], json_picked_at(batch->picker, i))) {
            stencil_free(stencil);
            return;
        }
    }
    if (stencils->count == STENCILS_MAX)
        stencil_free(stencils->items[--stencils->count]);
    stencils->items[stencils->count++] = stencil;
}
