/* Stories that more than one test tells. */
#pragma once

#include "tests/sim/cast.h"

/* Takes a node through each kind of write that it makes. Makes topics, fills and rolls segments,
 * sends a batch around the journal, commits, deletes records and a topic, compacts, and stops
 * cleanly. It audits as it goes. */
void story_run(struct world *world);
/* Cuts the power, and checks that everything is there and that the broker takes more. */
void story_end(struct world *world);

/* Has a record acknowledged, and leaves the leader cut off before it can say so to a follower. */
void story_commit_unknown_to_followers(const struct cast *cast);
/* After that, on five nodes: the leader dies, and so does the next, just as the third replica has
 * become its follower. Ends with an audit, while the third is the only one left. */
void story_of_two_quick_failovers(struct world *world);
