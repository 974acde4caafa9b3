/* Which groups a snapshot writes whole. It keeps what a restore must read within a few times the
 * state, at a cost in proportion to the changes. */
#pragma once

#include "client/stream/job/chunk.h"

/* `sizes` has what each group would take whole, and `whole` receives the choice; both are by group,
 * up to TASK_GROUP. `last_bytes` is the size of the last snapshot's changes. Returns whether any
 * was chosen. */
bool rewrite_choose(const struct chain chains[CHAIN_COUNT], const uint64_t *sizes,
                    uint64_t last_bytes, bool *whole);
