#include "client/stream/job/rewrite.h"

#include "client/stream/state/state.h"

#include <stdlib.h>

#define SLACK_BYTES ((uint64_t)32 << 10) /* Less waste than this is not worth a thought. */
#define LEAST_QUOTA_BYTES ((uint64_t)4 << 20)

struct candidate {
    uint64_t position;
    uint32_t group;
};

static int compare_candidates(const void *a, const void *b)
{
    const struct candidate *first = a;
    const struct candidate *second = b;
    if (first->position != second->position)
        return first->position < second->position ? -1 : 1;
    return (first->group > second->group) - (first->group < second->group);
}

static bool is_outgrown(const struct chain_group *group, uint64_t size)
{
    return group->bytes > 2 * size;
}

/* Writing any group whole costs a pass over the whole state, so they wait until there are enough.
 * The oldest go first, and only some at a time, which spreads them over the snapshots. */
static bool choose_keyed(const struct chain *chain, const uint64_t *sizes, uint64_t total,
                         uint64_t last_bytes, bool *whole)
{
    struct candidate due[KEY_GROUPS_MAX + 1];
    size_t count = 0;
    uint64_t due_bytes = 0;
    bool is_pinned = false;
    for (size_t i = 0; i < chain->groups.count; i++) {
        const struct chain_group *group = &chain->groups.items[i];
        uint32_t number = chain->first_group + (uint32_t)i;
        bool pins = chain->end.position - group->base.position > 3 * total + 4 * SLACK_BYTES;
        if (group->bytes == 0 || (!pins && !is_outgrown(group, sizes[number])))
            continue;
        due[count++] = (struct candidate){group->base.position, number};
        due_bytes += group->bytes;
        is_pinned |= pins;
    }
    if (!is_pinned && due_bytes < total / 8 + SLACK_BYTES)
        return false;
    qsort(due, count, sizeof *due, compare_candidates);
    uint64_t quota = MAX(total / 8, MAX(last_bytes, LEAST_QUOTA_BYTES));
    for (uint64_t i = 0, spent = 0; i < count && spent < quota; spent += sizes[due[i++].group])
        whole[due[i].group] = true;
    return true;
}

bool rewrite_choose(const struct chain chains[CHAIN_COUNT], const uint64_t *sizes,
                    uint64_t last_bytes, bool *whole)
{
    uint64_t total = 0;
    for (size_t group = 0; group < TASK_GROUP; group++)
        total += sizes[group];
    memset(whole, 0, (TASK_GROUP + 1) * sizeof *whole);
    bool any = choose_keyed(&chains[CHAIN_KEYED], sizes, total, last_bytes, whole);
    const struct chain_group *own = chains[CHAIN_OWN].groups.items;
    whole[TASK_GROUP] =
        is_outgrown(own, sizes[TASK_GROUP]) && (any || own->bytes > total / 256 + SLACK_BYTES);
    return any || whole[TASK_GROUP];
}
