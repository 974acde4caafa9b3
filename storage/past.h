/* What earlier runs may have lost (see store_past()). Recovery adds to it, and every checkpoint
 * carries all of it. */
#pragma once

#include "common/base/uuid.h"

struct past {
    bool crashed;
    bool damaged;
    VECTOR(struct uuid) unsynced_topics;
};

/* Sorts the topics and drops repeats, as past_has_unsynced() needs. */
void past_tidy(struct past *past);
bool past_has_unsynced(const struct past *past, struct uuid topic);
