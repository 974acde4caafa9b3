/* A whole run from one seed. The seed draws the broker's settings, the topics, the clients' habits
 * and which kinds of fault occur, so that between them the seeds reach branches that one fixed mix
 * would not. Then the faults end, and everything must work and be there. */
#pragma once

#include "tests/sim/world.h"

void swarm_run(struct world *world);
