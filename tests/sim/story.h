/* A short, fixed piece of work that takes the broker through each kind of write that it makes. */
#pragma once

#include "tests/sim/world.h"

/* Makes topics, fills and rolls segments, sends a batch around the journal, commits, deletes
 * records and a topic, compacts, and stops cleanly. It audits as it goes. */
void story_run(struct world *world);
/* Cuts the power, and checks that everything is there and that the broker takes more. */
void story_end(struct world *world);
