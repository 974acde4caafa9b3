/* A whole run from one seed. The seed draws the nodes' settings, the topics, the clients' habits,
 * what the operator does and which kinds of fault occur, so that between them the seeds reach
 * branches that one fixed mix would not. Then the faults end, and everything must work and be
 * there. */
#pragma once

#include "tests/sim/world.h"

/* How many nodes found the cluster, from one run to the next. */
#define SWARM_SIZES "3132343513"

void swarm_run(struct world *world);
