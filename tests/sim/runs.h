/* How a test goes through its runs, and how one of them is replayed. Each run is a world of its
 * own, whose seed follows from $LEAT_SEED and the run's number.
 *
 *     for (struct runs runs = runs_of("suite", "135", 20); runs_next(&runs);)
 *         ... runs.world ...
 *
 * makes 20 turns, each on clusters of one, three and five nodes. LEAT_SIM_RUN=n makes only that
 * run, and LEAT_SIM_RUNS=n changes their number. */
#pragma once

#include "tests/sim/world.h"
#include "tests/unit/harness.h"

struct runs {
    const char *suite;
    const char *sizes; /* A digit for each. */
    uint64_t number;
    uint64_t turn;
    uint64_t end;
    bool is_whole_set; /* No variable has changed which runs are made. */
    bool same_seed;    /* For runs that differ only in what the test does with `turn`. */
    struct world *world;
    struct tally tally; /* Of the runs that are over. */
    char replay[160];
};

struct runs runs_of(const char *suite, const char *sizes, uint64_t turns);
/* Ends the last run, failing the test if it broke a rule, and starts the next if there is one. */
bool runs_next(struct runs *runs);
/* Ends the present run without judging it, and returns its violation. */
leat_error runs_end_unjudged(struct runs *runs);

/* A claim inside a run. A violation that came first is reported in its place. */
#define EXPECT(world, condition) \
    ((condition)                 \
         ? (void)0               \
         : history_fail(&(world)->history, "%s:%d: expected %s", __FILE__, __LINE__, #condition))

/* A claim that the runs, between them, have reached something. */
#define EXPECT_OVER_ALL(runs, condition) ck_assert(!(runs).is_whole_set || (condition))
