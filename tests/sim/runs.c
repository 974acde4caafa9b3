/* Check reports a crash by the last place that it was told of, so it is told the replay command. */
#include "tests/sim/runs.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct runs runs_of(const char *suite, const char *sizes, uint64_t turns)
{
    const char *only = secure_getenv("LEAT_SIM_RUN");
    const char *how_many = secure_getenv("LEAT_SIM_RUNS");
    struct runs runs = {.suite = suite,
                        .number = UINT64_MAX,
                        .sizes = sizes,
                        .end = turns * strlen(sizes),
                        .is_whole_set = only == NULL && how_many == NULL};
    if (how_many != NULL)
        runs.end = strtoull(how_many, NULL, 10);
    if (only != NULL) {
        runs.number = strtoull(only, NULL, 10) - 1;
        runs.end = runs.number + 2;
    }
    return runs;
}

leat_error runs_end_unjudged(struct runs *runs)
{
    world_finish(runs->world);
    leat_error violation = runs->world->history.violation;
    tally_sum(&runs->tally, &runs->world->tally);
    world_free(runs->world);
    runs->world = NULL;
    return violation;
}

bool runs_next(struct runs *runs)
{
    if (runs->world != NULL) {
        leat_error violation = runs_end_unjudged(runs);
        ck_assert_msg(violation.status == LEAT_OK, "%s\nReplay it with: %s", violation.message,
                      runs->replay);
    }
    if (++runs->number >= runs->end)
        return false;
    snprintf(runs->replay, sizeof runs->replay,
             "LEAT_SEED=%" PRIu64 " LEAT_SIM_RUN=%" PRIu64 " CK_RUN_SUITE=%s %s", test_seed(),
             runs->number, runs->suite, program_invocation_name);
    _mark_point(runs->replay, 0);
    size_t size_count = strlen(runs->sizes);
    runs->turn = runs->number / size_count;
    runs->world = world_new((test_seed() << 32) + (runs->same_seed ? 0 : runs->number),
                            (size_t)(runs->sizes[runs->number % size_count] - '0'));
    return true;
}
