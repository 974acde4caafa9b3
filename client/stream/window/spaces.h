/* Lists of the spaces of tables, in rising order. */
#pragma once

#include "client/stream/state/state.h"

/* The index of the first, from `first` on, that is not less than `space`. */
static inline size_t spaces_find(const space_list *spaces, size_t first, int64_t space)
{
    for (size_t end = spaces->count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (spaces->items[middle] < space)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

/* Adds it, from `first` on, unless it is there. */
static inline void spaces_add(space_list *spaces, size_t first, int64_t space)
{
    size_t at = spaces_find(spaces, first, space);
    if (at < spaces->count && spaces->items[at] == space)
        return;
    (void)VECTOR_PUSH(spaces);
    memmove(&spaces->items[at + 1], &spaces->items[at], (spaces->count - 1 - at) * sizeof space);
    spaces->items[at] = space;
}

/* Passes over the first, where `*dropped` have been already. Now and then it closes the gap. */
static inline void spaces_drop_first(space_list *spaces, size_t *dropped)
{
    if (++*dropped * 2 < spaces->count)
        return;
    spaces->count -= *dropped;
    memmove(spaces->items, spaces->items + *dropped, spaces->count * sizeof *spaces->items);
    *dropped = 0;
}

/* Drops the table, if the owner has it. */
static inline void spaces_drop_table(struct state *state, const char *owner, const char *name,
                                     int64_t space)
{
    struct state_table *table = state_find_table(state, owner, name, space);
    if (table != NULL)
        state_drop_table(table);
}
