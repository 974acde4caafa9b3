#include "client/format/json_stencil.h"

#include "client/format/json_picker.h"
#include "client/format/json_plain.h"
#include "client/format/json_scan.h"

#include <float.h>
#include <stdlib.h>

#define STENCILS_MAX 6
#define HOLES_MAX 1024
#define RUN_MAX 64
/* Making a stencil costs as much as this many fits save. So records that are all unlike each other
 * are not much slower than they would be with none. */
#define LEARNING_COST 64
#define CREDIT_MAX (4 * STENCILS_MAX * LEARNING_COST)

struct fixed_text {
    leat_bytes bytes;
    uint64_t head; /* Its first eight bytes, and which of them it has. */
    uint64_t head_mask;
    uint64_t tail; /* Its last eight, if it has more. */
};

/* Some fixed text, and unless it is the last a value after it. */
struct stencil_step {
    struct fixed_text text;
    struct column *column; /* NULL if the value is only checked. */
    leat_type type;
    int depth;
    bool must_be_scalar;
    struct known_minute minute;
};

struct stencil {
    struct arena arena;
    struct stencil_step *steps;
    const struct stencil_step *last;
    struct column **missing;
    size_t missing_count;
    size_t run_size; /* How many records to try at once: about twice as many as have fitted. */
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

/* ---- Values ---------------------------------------------------------------------------------- */

static ALWAYS_INLINE const uint8_t *take_plain(struct stencil_step *step, leat_type type,
                                               const struct column *column,
                                               const struct timestamp_options *times, size_t row,
                                               const uint8_t *at, const uint8_t *end)
{
    struct plain_number number;
    leat_bytes text;
    if (type == LEAT_NULL)
        return *at == '"' ? take_text(at, end, &text) : take_number(at, end, true, &number);
    if (type == LEAT_TEXT)
        return take_text(at, end, &column->texts[row]);
    if (type == LEAT_TIMESTAMP)
        return take_time(&step->minute, times, at, end, &column->times_ms[row]);
    if ((at = take_number(at, end, type != LEAT_INTEGER, &number)) == NULL)
        return NULL;
    if (type == LEAT_INTEGER) {
        column->integers[row] = number.digits;
        return at;
    }
    if (type == LEAT_DOUBLE && FLT_EVAL_METHOD == 0) {
        /* Both are exact, so there is one rounding. */
        column->doubles[row] =
            (double)number.digits / (double)(int64_t)powers_of_ten[number.fraction];
        return at;
    }
    size_t zeros = (size_t)column->spec.scale - number.fraction;
    if (type != LEAT_DECIMAL || zeros >= COUNT_OF(powers_of_ten))
        return NULL;
    column->decimals[row] = (int128)number.digits * (int64_t)powers_of_ten[zeros];
    return at;
}

static const uint8_t *take_any(const struct stencil_step *step, struct column_batch *batch,
                               size_t row, const uint8_t *at, const uint8_t *end)
{
    if (step->must_be_scalar && (*at == '{' || *at == '['))
        return NULL;
    struct json_scanner scanner = {.end = end, .depth = step->depth};
    const uint8_t *after = json_skip_value(&scanner, at);
    if (after == NULL || step->column == NULL)
        return after;
    struct value value =
        json_value_of(bytes_of(at, (size_t)(after - at)), scanner.saw_escape, &batch->arena);
    return column_batch_store(batch, step->column, row, &value, false, NULL) == LEAT_OK ? after
                                                                                        : NULL;
}

/* ---- Records. A run of them goes through one step after another, so that each loop has one type,
 * and the processor can work on several records at once. ----------------------------------------
 */

struct record_run {
    size_t count; /* Of those that fit so far. */
    const uint8_t *at[RUN_MAX];
    const uint8_t *end[RUN_MAX];
};

static ALWAYS_INLINE bool has_text(const struct fixed_text *text, const uint8_t *at,
                                   const uint8_t *end)
{
    size_t size = text->bytes.size;
    if ((size_t)(end - at) < size)
        return false;
    if (size <= 8)
        return (peek(at, end) & text->head_mask) == text->head;
    if (((load_word(at) ^ text->head) | (load_word(at + size - 8) ^ text->tail)) != 0)
        return false;
    return size <= 16 || memcmp(at + 8, text->bytes.data + 8, size - 16) == 0;
}

static ALWAYS_INLINE void take_step_of(leat_type type, struct stencil_step *step,
                                       struct column_batch *batch, struct record_run *run)
{
    const struct fixed_text text = step->text;
    const struct column column = type == LEAT_NULL ? (struct column){0} : *step->column;
    const struct timestamp_options times = batch->times;
    size_t first_row = batch->row_count;
    size_t i = 0;
    for (size_t count = run->count; i < count; i++) {
        const uint8_t *at = run->at[i];
        const uint8_t *end = run->end[i];
        if (!has_text(&text, at, end) || (at += text.bytes.size) == end)
            break;
        if (type != LEAT_NULL)
            column.nulls[first_row + i] = false;
        const uint8_t *after = take_plain(step, type, &column, &times, first_row + i, at, end);
        if (__builtin_expect(after == NULL, 0) &&
            (after = take_any(step, batch, first_row + i, at, end)) == NULL)
            break;
        run->at[i] = after;
    }
    run->count = i;
}

#define DEFINE_STEP(name, type)                                             \
    static void name(struct stencil_step *step, struct column_batch *batch, \
                     struct record_run *run)                                \
    {                                                                       \
        take_step_of(type, step, batch, run);                               \
    }
DEFINE_STEP(take_unwanted, LEAT_NULL)
DEFINE_STEP(take_integers, LEAT_INTEGER)
DEFINE_STEP(take_decimals, LEAT_DECIMAL)
DEFINE_STEP(take_doubles, LEAT_DOUBLE)
DEFINE_STEP(take_times, LEAT_TIMESTAMP)
DEFINE_STEP(take_texts, LEAT_TEXT)
DEFINE_STEP(take_others, LEAT_JSON)

static size_t fill(struct stencil *stencil, struct column_batch *batch, const leat_bytes *records,
                   size_t count)
{
    static void (*const takers[])(struct stencil_step *, struct column_batch *,
                                  struct record_run *) = {
        [LEAT_NULL] = take_unwanted,    [LEAT_BOOLEAN] = take_others,
        [LEAT_INTEGER] = take_integers, [LEAT_DECIMAL] = take_decimals,
        [LEAT_DOUBLE] = take_doubles,   [LEAT_TIMESTAMP] = take_times,
        [LEAT_TEXT] = take_texts,       [LEAT_BINARY] = take_others,
        [LEAT_JSON] = take_others};
    struct record_run run;
    for (run.count = 0; run.count < count && records[run.count].size >= 8; run.count++) {
        run.at[run.count] = records[run.count].data;
        run.end[run.count] = records[run.count].data + records[run.count].size;
    }
    for (struct stencil_step *step = stencil->steps; step < stencil->last && run.count > 0; step++)
        takers[step->type](step, batch, &run);
    const struct fixed_text closing = stencil->last->text;
    size_t fitted = 0;
    while (fitted < run.count && (size_t)(run.end[fitted] - run.at[fitted]) == closing.bytes.size &&
           has_text(&closing, run.at[fitted], run.end[fitted]))
        fitted++;
    for (size_t i = 0; i < stencil->missing_count; i++)
        for (size_t row = 0; row < fitted; row++)
            column_set_null(stencil->missing[i], batch->row_count + row);
    return fitted;
}

size_t stencils_fill(struct stencils *stencils, struct column_batch *batch,
                     const leat_bytes *records, size_t count)
{
    size_t fitted = 0;
    size_t i = 0;
    for (; i < stencils->count && fitted == 0; i++) {
        struct stencil *stencil = stencils->items[i];
        fitted = fill(stencil, batch, records, MIN(count, stencil->run_size));
        stencil->run_size = MIN(fitted + stencil->run_size / 2 + 1, RUN_MAX);
    }
    if (fitted > 0 && i > 1) {
        struct stencil *stencil = stencils->items[i - 1];
        stencils->items[i - 1] = stencils->items[i - 2];
        stencils->items[i - 2] = stencil;
    }
    stencils->credit = MIN(stencils->credit + 1 + (int)fitted, CREDIT_MAX);
    return fitted;
}

static void set_text(struct stencil_step *step, struct arena *arena, const uint8_t *start,
                     const uint8_t *end)
{
    struct fixed_text *text = &step->text;
    text->bytes = arena_copy(arena, bytes_of(start, (size_t)(end - start)));
    for (size_t i = 0; i < MIN(text->bytes.size, 8); i++) {
        text->head |= (uint64_t)start[i] << 8 * i;
        text->head_mask |= UINT64_C(0xff) << 8 * i;
    }
    if (text->bytes.size > 8)
        text->tail = load_word(end - 8);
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
    stencil->run_size = 1;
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
