/* One checkpoint, in steps, beside live traffic: note where the journal stands, copy the state of
 * each log that has changed, sync what that state names, and record it. Then the journal before
 * that point, and the files that no log names any more, can go. */
#pragma once

#include "common/base/base.h"

struct store;
struct checkpoint;

/* What one checkpoint leaves for the next. */
struct checkpoint_history {
    uint64_t last_number;
    uint64_t file_bytes;
    uint64_t first_bytes; /* Of the checkpoint that the files start with. */
    bool clean;
};

enum checkpoint_kind {
    CHECKPOINT_FIRST,
    CHECKPOINT_LIVE,
    CHECKPOINT_LAST,
};

struct checkpoint *checkpoint_new(struct store *store, struct checkpoint_history *history,
                                  enum checkpoint_kind kind);
/* LEAT_OK while there is more to do, then LEAT_END. After LEAT_NO_SPACE it may be called again. */
MUST_USE leat_status checkpoint_step(struct checkpoint *checkpoint, leat_error *err);
void checkpoint_free(struct checkpoint *checkpoint);
