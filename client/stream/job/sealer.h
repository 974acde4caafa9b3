/* An edited pipeline can neither replay nor drain the tasks of the one before it. But it can see
 * whether there is any need: it fences them, and looks for epochs after each one's last snapshot
 * and for parcels that are unread. If there are none, those snapshots are as good as a cut. A cut
 * must be open, so that the tasks stay as they are found (G3). */
#pragma once

#include "client/stream/job/posting.h"

struct sealer;

struct seal {
    enum {
        SEAL_UNSTARTED, /* No task has committed anything. */
        SEAL_CLEAN,
        SEAL_UNCLEAN,
    } kind;
    const int64_t *offsets; /* If it is clean, for a base. They last as long as the sealer. */
};

/* The posting is of the earlier generation, and is borrowed. */
struct sealer *sealer_new(const struct posting *posting, struct bell bell);
void sealer_free(struct sealer *sealer);
MUST_USE leat_status sealer_step(struct sealer *sealer, struct moment *moment, struct seal *seal,
                                 leat_error *err);
