#include "client/stream/window/slices.h"

#include "client/format/calendar.h"
#include "client/stream/window/spaces.h"

#include <stdlib.h>

#define CHUNK_KEYS 256
#define PREFETCH_AHEAD 8

static struct op *op_of(const struct slices *slices)
{
    return slices->tallier->op;
}

static void drop_table(const struct slices *slices, const char *name, int64_t space)
{
    spaces_drop_table(op_of(slices)->state, op_of(slices)->vertex->name, name, space);
}

static bool cumulates(const struct slices *slices)
{
    return slices->plan->kind == WINDOW_CUMULATING;
}

static int64_t pivot_of(const struct slices *slices, int64_t window)
{
    const struct window_plan *plan = slices->plan;
    int64_t period = plan->options.size_ms / plan->stride_ms * plan->stride_ms;
    return -floor_divide(-window_start(plan, window), period) * period;
}

/* ---- Positions: the key is the group (2 bytes), and the value a window (8), big-endian ------- */

static struct state_key position_key(const struct slices *slices, uint32_t group, uint8_t *bytes)
{
    store_u16(bytes, (uint16_t)group);
    return state_key_in(op_of(slices)->state, (uint16_t)group, bytes_of(bytes, 2));
}

static int64_t position_of(const struct slices *slices, uint32_t group)
{
    return MAX(slices->position, slices->ahead[group]);
}

void slices_open(struct slices *slices, struct tallier *tallier, const struct window_plan *plan)
{
    struct op *op = tallier->op;
    *slices = (struct slices){tallier, plan, .position = NO_WINDOW, .furthest = NO_TIME};
    state_list_spaces(op->state, op->vertex->name, "slices", &slices->ids);
    state_list_spaces(op->state, op->vertex->name, "heads", &slices->pivots);
    slices->ahead = mem_zalloc(KEY_GROUPS_MAX, sizeof *slices->ahead);
    struct state_table *positions = operator_table(op, "positions", 0);
    for (uint32_t group = op->share->first_group; group < op->share->end_group; group++) {
        uint8_t bytes[2];
        struct state_key key = position_key(slices, group, bytes);
        leat_bytes held = state_get(positions, &key);
        int64_t position = slices->ahead[group] = held.data == NULL ? NO_TIME : load_i64(held.data);
        slices->position = MIN(slices->position, position);
        slices->furthest = MAX(slices->furthest, position);
    }
}

void slices_flush(struct slices *slices)
{
    if (!slices->moved)
        return;
    slices->moved = false;
    struct op *op = op_of(slices);
    struct state_table *positions = operator_table(op, "positions", 0);
    for (uint32_t group = op->share->first_group; group < op->share->end_group; group++) {
        uint8_t bytes[2];
        struct state_key key = position_key(slices, group, bytes);
        store_i64(state_resize(positions, &key, sizeof(int64_t)), position_of(slices, group));
    }
}

void slices_close(struct slices *slices)
{
    free(slices->ids.items);
    free(slices->pivots.items);
    free(slices->ahead);
    free(slices->listed.items);
}

struct state_table *slices_table(struct slices *slices, int64_t id, struct state_table **items)
{
    spaces_add(&slices->ids, slices->dropped, id);
    *items = tallier_items(slices->tallier, "slice-items", id);
    struct state_table *table = operator_table(op_of(slices), "slices", id);
    if (slices->usual_keys > 0 && state_count(table) == 0) {
        state_reserve(table, slices->usual_keys);
        slices->usual_keys = 0;
    }
    return table;
}

int64_t slices_next(const struct slices *slices)
{
    const struct window_plan *plan = slices->plan;
    int64_t next = NO_WINDOW;
    if (slices->dropped < slices->ids.count)
        next = window_after(plan, slices->ids.items[slices->dropped]);
    if (cumulates(slices) && slices->pivots.count > 0)
        next = MIN(next, slices->pivots.items[0] + plan->stride_ms);
    return MAX(next, time_shift(slices->position, plan->stride_ms));
}

/* ---- Moving to a window ---------------------------------------------------------------------- */

struct heads {
    int64_t window;
    struct state_table *table;
    struct state_table *front_items;
    struct state_table *back_items;
};

enum move {
    MOVE_ENTER,
    MOVE_TO_FRONT,
    MOVE_LEAVE,
};

/* Lists a table, but for the keys that were at the window already in another task. */
static void list_behind(struct slices *slices, const struct state_table *table, int64_t window)
{
    item_list *listed = &slices->listed;
    state_list(table, listed);
    if (slices->furthest < window)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < listed->count; i++)
        if (slices->ahead[listed->items[i].key.group] < window)
            listed->items[kept++] = listed->items[i];
    listed->count = kept;
}

static struct tally half_of(const struct slices *slices, const struct heads *heads, bool back,
                            const void *head, const struct state_key *key)
{
    size_t offset = back ? slices->tallier->plan->tally_bytes : 0;
    return (struct tally){(uint8_t *)head + offset, op_of(slices)->state,
                          back ? heads->back_items : heads->front_items, key};
}

static void move_tally(struct tallier *tallier, enum move move, const struct tally *slice,
                       const struct tally *half)
{
    if (move == MOVE_ENTER) {
        tally_merge(tallier, half, slice);
    } else if (move == MOVE_LEAVE) {
        tally_copy(tallier, half, slice);
    } else {
        const struct tally *other = tally_spare(tallier, slice);
        tally_copy(tallier, slice, half);
        if (tallier->plan->has_callbacks) { /* The user's code is given the earlier rows first. */
            tally_copy(tallier, half, other);
            other = slice;
        }
        tally_merge(tallier, half, other);
    }
}

static void move_slice(struct slices *slices, const struct heads *heads, int64_t id, enum move move)
{
    struct op *op = op_of(slices);
    struct state_table *table = operator_table(op, "slices", id);
    struct tally slice = {.state = op->state,
                          .items = tallier_items(slices->tallier, "slice-items", id)};
    size_t tally_bytes = slices->tallier->plan->tally_bytes;
    size_t half_offset = move == MOVE_ENTER ? tally_bytes : 0;
    if (move == MOVE_ENTER)
        slices->usual_keys = state_count(table);
    list_behind(slices, table, heads->window);
    for (size_t first = 0; first < slices->listed.count; first += CHUNK_KEYS) {
        size_t count = MIN(CHUNK_KEYS, slices->listed.count - first);
        struct state_key keys[CHUNK_KEYS];
        void *cells[CHUNK_KEYS];
        void *head_cells[CHUNK_KEYS];
        for (size_t i = 0; i < count; i++) {
            keys[i] = slices->listed.items[first + i].key;
            cells[i] = (void *)slices->listed.items[first + i].value.data;
            __builtin_prefetch(keys[i].bytes.data);
        }
        if (move == MOVE_TO_FRONT)
            state_change_many(table, keys, NULL, count, tally_bytes, cells);
        state_change_many(heads->table, keys, NULL, count, 2 * tally_bytes, head_cells);
        for (size_t i = 0; i < count; i++) {
            size_t ahead = MIN(i + PREFETCH_AHEAD, count - 1);
            tally_prefetch(cells[ahead], tally_bytes);
            tally_prefetch((uint8_t *)head_cells[ahead] + half_offset, tally_bytes);
            slice.cells = cells[i];
            slice.key = &keys[i];
            struct tally half = half_of(slices, heads, move == MOVE_ENTER, head_cells[i], &keys[i]);
            move_tally(slices->tallier, move, &slice, &half);
        }
    }
}

static void drop_heads_before(struct slices *slices, int64_t pivot)
{
    space_list *pivots = &slices->pivots;
    while (pivots->count > 0 && pivots->items[0] < pivot) {
        drop_table(slices, "heads", pivots->items[0]);
        drop_table(slices, "front-items", pivots->items[0]);
        drop_table(slices, "back-items", pivots->items[0]);
        memmove(pivots->items, pivots->items + 1, --pivots->count * sizeof *pivots->items);
    }
}

static struct heads arrive(struct slices *slices, int64_t window)
{
    int64_t pivot = pivot_of(slices, window);
    drop_heads_before(slices, pivot);
    spaces_add(&slices->pivots, 0, pivot);
    struct heads heads = {window, operator_table(op_of(slices), "heads", pivot),
                          tallier_items(slices->tallier, "front-items", pivot),
                          tallier_items(slices->tallier, "back-items", pivot)};
    const space_list *ids = &slices->ids;
    bool turns = slices->position == NO_TIME || pivot_of(slices, slices->position) != pivot;
    size_t entering = spaces_find(ids, slices->dropped, turns ? pivot : slices->position);
    for (size_t i = entering; turns && i > slices->dropped; i--)
        move_slice(slices, &heads, ids->items[i - 1], MOVE_TO_FRONT);
    for (size_t i = entering; i < ids->count && ids->items[i] < window; i++)
        move_slice(slices, &heads, ids->items[i], MOVE_ENTER);
    return heads;
}

/* Lets go of all that the windows to come do not need. */
static void depart(struct slices *slices, const struct heads *heads)
{
    int64_t next = heads->window + slices->plan->stride_ms;
    int64_t needed = cumulates(slices) ? heads->window : window_start(slices->plan, next);
    bool has_front =
        !cumulates(slices) && pivot_of(slices, next) == pivot_of(slices, heads->window);
    while (slices->dropped < slices->ids.count && slices->ids.items[slices->dropped] < needed) {
        int64_t id = slices->ids.items[slices->dropped];
        if (has_front)
            move_slice(slices, heads, id, MOVE_LEAVE);
        drop_table(slices, "slices", id);
        drop_table(slices, "slice-items", id);
        spaces_drop_first(&slices->ids, &slices->dropped);
    }
    bool is_empty = !cumulates(slices) && slices->dropped == slices->ids.count;
    drop_heads_before(slices, is_empty ? NO_WINDOW : pivot_of(slices, next));
    slices->position = heads->window;
    slices->moved = true;
}

void slices_combine(struct slices *slices, tally_visitor *visit, void *context)
{
    struct tallier *tallier = slices->tallier;
    struct heads heads = arrive(slices, slices_next(slices));
    list_behind(slices, heads.table, heads.window);
    for (size_t i = 0; i < slices->listed.count && !operator_failed(tallier->op); i++) {
        const struct state_item *item = &slices->listed.items[i];
        if (i + PREFETCH_AHEAD < slices->listed.count) {
            const struct state_item *ahead = item + PREFETCH_AHEAD;
            __builtin_prefetch(ahead->key.bytes.data);
            tally_prefetch(ahead->value.data + ahead->value.size / 2, ahead->value.size / 2);
        }
        struct tally front = half_of(slices, &heads, false, item->value.data, &item->key);
        struct tally back = half_of(slices, &heads, true, item->value.data, &item->key);
        const struct tally *whole = tally_rows(&front) == 0 ? &back : &front;
        if (tally_rows(&front) != 0 && tally_rows(&back) != 0) {
            whole = tally_spare(tallier, &front);
            tally_merge(tallier, whole, &back);
        }
        if (tally_rows(whole) != 0)
            visit(context, &item->key, whole);
    }
    depart(slices, &heads);
}

/* ---- Looking up ------------------------------------------------------------------------------ */

static struct tally find_tally(struct slices *slices, const char *name, const char *items,
                               int64_t space, const struct state_key *key)
{
    struct op *op = op_of(slices);
    struct state_table *table = state_find_table(op->state, op->vertex->name, name, space);
    return (struct tally){table == NULL ? NULL : (void *)state_get(table, key).data, op->state,
                          tallier_find_items(slices->tallier, items, space), key};
}

/* Its cells are NULL if the key has no head that counts for the window. */
static struct tally find_head(struct slices *slices, const struct key_slices *found, int64_t window)
{
    int64_t pivot = pivot_of(slices, window);
    if (found->position == NO_TIME || pivot_of(slices, found->position) != pivot)
        return (struct tally){0};
    struct tally half = find_tally(
        slices, "heads", cumulates(slices) ? "back-items" : "front-items", pivot, found->key);
    if (half.cells != NULL && cumulates(slices))
        half.cells = (uint8_t *)half.cells + slices->tallier->plan->tally_bytes;
    return half;
}

void slices_find(struct slices *slices, const struct state_key *key, struct key_slices *found,
                 space_list *windows)
{
    const struct window_plan *plan = slices->plan;
    *found = (struct key_slices){.key = key, .position = position_of(slices, key->group)};
    int64_t next = time_shift(found->position, plan->stride_ms);
    for (; cumulates(slices) && next != NO_TIME && find_head(slices, found, next).cells != NULL;
         next += plan->stride_ms)
        spaces_add(windows, 0, next);
    for (size_t i = slices->dropped; i < slices->ids.count; i++) {
        int64_t id = slices->ids.items[i];
        struct tally tally = find_tally(slices, "slices", "slice-items", id, key);
        if (tally.cells == NULL)
            continue;
        *VECTOR_PUSH(&found->parts) = (struct key_slice){id, tally};
        for (next = MAX(next, window_after(plan, id)); window_start(plan, next) <= id;
             next += plan->stride_ms)
            spaces_add(windows, 0, next);
    }
}

void slices_gather(struct slices *slices, const struct key_slices *found, int64_t window,
                   const struct tally *into)
{
    if (window <= found->position)
        return;
    int64_t start = window_start(slices->plan, window);
    int64_t pivot = found->position == NO_TIME ? NO_TIME : pivot_of(slices, found->position);
    struct tally head = find_head(slices, found, window);
    const struct key_slice *parts = found->parts.items;
    size_t i = 0;
    for (; i < found->parts.count && parts[i].id < MIN(start, pivot); i++)
        head = parts[i].tally;
    if (head.cells != NULL)
        tally_merge(slices->tallier, into, &head);
    for (; i < found->parts.count && parts[i].id < window; i++)
        if (parts[i].id >= MAX(start, pivot))
            tally_merge(slices->tallier, into, &parts[i].tally);
}
