/* Whole runs, each with the settings and faults that its seed draws. */
#include "tests/sim/runs.h"
#include "tests/sim/swarm.h"

#include <inttypes.h>
#include <stdio.h>

#define TURNS 10

/* A hundred runs may well miss these. A long swarm must not. */
static bool is_rare(const char *name)
{
    static const char *const rare[] = {"topic_deletions",
                                       "moves_cancelled",
                                       "replica_count_changes",
                                       "drains",
                                       "removals",
                                       "rebuilt_indexes",
                                       "refused_reads",
                                       "raft_truncations",
                                       "membership_rollbacks",
                                       "leaders_from_outside",
                                       "repeated_truncations",
                                       "repairs",
                                       "unknown_commits",
                                       "fenced_commits",
                                       "unstored_trades_found",
                                       "truncated_trades"};
    for (size_t i = 0; i < COUNT_OF(rare); i++)
        if (strcmp(rare[i], name) == 0)
            return true;
    return false;
}

static void check_reached(const struct runs *runs, const char *name, uint64_t count)
{
    printf("%10" PRIu64 " %s\n", count, name);
    fflush(stdout);
    ck_assert_msg(count > 0 || is_rare(name) || !runs->is_whole_set || test_seed() != 1,
                  "no run had any %s", name);
}

START_TEST(no_mix_of_settings_and_faults_breaks_a_rule_and_the_rare_branches_are_reached)
{
    struct runs runs = runs_of("swarm", SWARM_SIZES, TURNS);
    while (runs_next(&runs))
        swarm_run(runs.world);
#define TALLY(name) check_reached(&runs, #name, runs.tally.name);
#include "tests/sim/tallies.def"
#undef TALLY
}
END_TEST

/* The trace covers the time and order of every step, and every byte that was sent. */
static uint32_t trace_of(uint64_t seed)
{
    struct world *world = world_new(seed, 1 + seed % 5);
    swarm_run(world);
    world_finish(world);
    uint32_t trace = world->schedule.trace;
    world_free(world);
    return trace;
}

START_TEST(one_seed_gives_one_trace)
{
    uint32_t previous = 0;
    for (uint64_t seed = test_seed() << 32, end = seed + 5; seed < end; seed++) {
        uint32_t trace = trace_of(seed);
        ck_assert_uint_eq(trace_of(seed), trace);
        ck_assert_uint_ne(trace, previous);
        previous = trace;
    }
}
END_TEST

TEST_SUITE(swarm, no_mix_of_settings_and_faults_breaks_a_rule_and_the_rare_branches_are_reached);
TEST_SUITE(trace, one_seed_gives_one_trace);
