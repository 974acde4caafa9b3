#include "client/stream/pattern/match.h"

#include "client/stream/data/row_codec.h"

#include <stdlib.h>

uint32_t step_find(struct step_list steps, const char *name)
{
    for (uint32_t i = 0; i < steps.count; i++)
        if (strcmp(steps.items[i].name, name) == 0)
            return i;
    return NO_STEP;
}

void taken_rows_init(struct taken_rows *taken, struct state_table *table, struct schema schema,
                     struct step_list steps, leat_scope *scope)
{
    *taken = (struct taken_rows){.table = table, .steps = steps, .scope = scope};
    builder_init(&taken->decoded, schema);
}

void taken_rows_free(struct taken_rows *taken)
{
    sorted_free(&taken->map);
    buffer_free(&taken->value);
    builder_free(&taken->decoded);
    arena_free(&taken->handles);
}

void taken_rows_aim(struct taken_rows *taken, const struct state_key *key)
{
    sorted_aim(&taken->map, taken->table, key);
}

static leat_bytes name_of(uint64_t number, uint8_t name[8])
{
    store_u64(name, number);
    return bytes_of(name, 8);
}

void taken_rows_add(struct taken_rows *taken, uint64_t number, const struct stamp *stamp,
                    leat_bytes cells)
{
    uint8_t name[8];
    taken->value.size = 0;
    encode_stamp(&taken->value, stamp);
    buffer_put(&taken->value, cells.data, cells.size);
    sorted_put(&taken->map, name_of(number, name), buffer_bytes(&taken->value));
}

static struct reader read_row(struct taken_rows *taken, uint64_t number)
{
    uint8_t name[8];
    leat_bytes value = sorted_get(&taken->map, name_of(number, name));
    ASSERT(value.data != NULL);
    return reader_of(value);
}

struct stamp taken_rows_stamp(struct taken_rows *taken, uint64_t number)
{
    struct reader in = read_row(taken, number);
    return decode_stamp(&in);
}

static int compare_stretches(const void *a, const void *b)
{
    uint64_t first = ((const struct stretch *)a)->first;
    uint64_t second = ((const struct stretch *)b)->first;
    return (first > second) - (first < second);
}

/* Those in [first, end). */
static void drop_rows(struct taken_rows *taken, uint64_t first, uint64_t end)
{
    uint8_t name[8];
    struct sorted_item item;
    while (first < end && sorted_at_or_after(&taken->map, name_of(first, name), &item) &&
           load_u64(item.name.data) < end)
        sorted_remove(&taken->map, item.name);
}

void taken_rows_keep(struct taken_rows *taken, struct stretch *stretches, size_t count)
{
    if (count == 0) {
        sorted_clear(&taken->map);
        return;
    }
    qsort(stretches, count, sizeof *stretches, compare_stretches);
    uint64_t kept_end = 0;
    for (size_t i = 0; i < count; i++) {
        drop_rows(taken, kept_end, stretches[i].first);
        kept_end = MAX(kept_end, stretches[i].first + stretches[i].count);
    }
    drop_rows(taken, kept_end, UINT64_MAX);
}

leat_match taken_rows_view(struct taken_rows *taken, struct trail trail)
{
    if (taken->decoded.rows.count > 0) {
        builder_clear(&taken->decoded);
        arena_reset(&taken->handles);
    }
    taken->consulted = false;
    return (leat_match){taken, trail};
}

static bool find_step(const leat_match *match, const char *name, uint32_t *step)
{
    match->taken->consulted = true;
    *step = name == NULL ? NO_STEP : step_find(match->taken->steps, name);
    if (name == NULL || *step != NO_STEP)
        return true;
    leat_fail(match->taken->scope, "the pattern has no step \"%s\"", name);
    return false;
}

static struct stretch find_row(const leat_match *match, const char *name, int64_t index)
{
    uint32_t step;
    if (!find_step(match, name, &step))
        return (struct stretch){0};
    if (index < 0)
        index += (int64_t)trail_count(match->trail, step);
    return index < 0 ? (struct stretch){0} : trail_row(match->trail, step, (size_t)index);
}

size_t leat_match_count(const leat_match *match, const char *step)
{
    uint32_t number;
    return find_step(match, step, &number) ? trail_count(match->trail, number) : 0;
}

const leat_row *leat_match_row(const leat_match *match, const char *step, int64_t index)
{
    struct taken_rows *taken = match->taken;
    struct stretch found = find_row(match, step, index);
    if (found.count == 0)
        return NULL;
    struct reader in = read_row(taken, found.first);
    struct stamp stamp = decode_stamp(&in);
    leat_row *row = ARENA_NEW(&taken->handles, leat_row, 1);
    *row = (leat_row){&taken->decoded.rows, builder_add(&taken->decoded, &stamp), taken->scope};
    decode_cells(&in, &taken->decoded, row->index, 0, taken->decoded.rows.column_count);
    return row;
}

const char *leat_match_step(const leat_match *match, int64_t index)
{
    struct stretch found = find_row(match, NULL, index);
    return found.count == 0 ? NULL : match->taken->steps.items[found.step].name;
}
