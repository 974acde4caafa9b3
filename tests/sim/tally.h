/* Counts of the branches that a set of runs should be seen to reach. */
#pragma once

#include <stdint.h>

struct sim_node;
struct world;

struct tally {
#define TALLY(name) uint64_t name;
#include "tests/sim/tallies.def"
#undef TALLY
};

void tally_sum(struct tally *sum, const struct tally *more);
/* What the node's present run has counted, if it has one. */
void tally_add_node(struct tally *tally, const struct sim_node *node);
/* What the disks, the network, the history and the running nodes have counted. */
void tally_add_world(struct tally *tally, const struct world *world);
/* All that the world has counted so far. */
struct tally world_tally(const struct world *world);
