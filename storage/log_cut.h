/* Truncation. It changes no byte of any file, so reads, checkpoints and syncs that are under way
 * need not know of it, and no acknowledged block is written again.
 *   C1  The segment that a cut falls in keeps its bytes and its spans. Its end offset is lowered,
 *       and it is sealed. What lies beyond that offset is never read out, nor adopted by recovery.
 *   C2  Each cut gives the log a generation that none of its files has had. So a later segment
 *       never has a dropped one's name, and the journal's entries say which side of a cut they are.
 *   C3  A cut lands on the end of a batch, or in damage. So no log ends in a gap. */
#pragma once

#include "storage/journal.h"

/* Where a log would end, had it no batch that reaches some offset. */
struct cut_point {
    int64_t end;
    struct segment *segment; /* Held. NULL if nothing would be left. */
    uint32_t position;
};

/* A search for a cut point, which the waker runs because it may wait for the disk. */
struct cut_search {
    int64_t limit;
    uint32_t revision; /* The log's, when it began. */
    bool done;
    struct cut_point found;
    leat_status status;
    leat_error err;
};

/* These two block; call them without the lock. */
MUST_USE leat_status log_find_cut(struct log *log, int64_t limit, struct cut_point *point,
                                  leat_error *err);
void log_run_cut_search(struct log *log);
void cut_search_free(struct cut_search *search);

/* A cut at the very end, with the lock held. Once it is durable, recovery adopts nothing that a
 * failed write has left behind. */
void log_cut_off_leftovers(struct log *log);

/* Does what a truncate or reset entry says, with the lock held or in recovery. */
void log_apply_cut(struct log *log, const struct journal_entry *entry);
