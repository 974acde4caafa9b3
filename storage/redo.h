/* Recovery's work on one log: putting bytes back in its segments, and accounting for them.
 * In a read-only store nothing is put back, and the log is what its segments hold. */
#pragma once

#include "storage/journal.h"
#include "storage/log_private.h"

struct redo {
    struct log *log;
    struct segment
        *segment; /* Where `pending` goes. Small batches are gathered into large writes. */
    uint32_t position;
    struct buffer pending;
};

/* Puts back the block in which the log's active segment ends. */
MUST_USE leat_status redo_last_block(struct redo *redo, leat_bytes block, leat_error *err);
/* With `after_damage`, entries before this one may be missing. */
MUST_USE leat_status redo_entry(struct redo *redo, const struct journal_entry *entry,
                                bool after_damage, leat_error *err);
/* Takes in what an unjournalled log's segments hold, and cuts off the rest. */
MUST_USE leat_status redo_finish(struct redo *redo, bool after_damage, leat_error *err);
