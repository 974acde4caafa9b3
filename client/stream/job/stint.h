/* A stint: one tenure of one task, from its recovery until it is given up or loses its transaction.
 *   S1  An epoch is one transaction, and that is the only commit point.
 *   S2  Before it reads the epoch log for good, it has fenced every earlier owner. So the log's end
 *       is the last epoch, and only this stint can add to it.
 *   S3  A manifest is committed only once all its chunks have been acknowledged.
 *   S4  After an abort or an unknown outcome it is over, and another recovers.
 *   S5  Brokers abort a transaction that is open for too long, and an operator may take any time.
 * So for a while after an epoch that came near that, output is held back until its epoch ends. One
 * thread uses it. */
#pragma once

#include "client/stream/job/posting.h"

/* What the process knows now that bears on the task. */
struct orders {
    bool granted;    /* The group has given it the task. Until then it only loads the snapshot. */
    bool head_start; /* It has not, but it is empty, and only waiting for more members. */
    bool holding;    /* Read no source, as in a cut: the process is stopping. */
    bool releasing;  /* Commit with a snapshot, and end. */
    bool superseded; /* By another generation. */
    int64_t ledger_offset;
    bool cutting;
    bool cuts_to_stop; /* The processes will end at the cut, with no other commit. */
    bool halted;
    int64_t cut;
    uint32_t rounds; /* This task's, of that cut. */
    uint32_t least_rounds;
    bool finished;
};

struct stint;

/* `lost` is NULL, or the stint before it, which ended under S4. It then makes sure that the group
 * still has this process before it fences. */
struct stint *stint_new(const struct posting *posting, uint32_t task, const struct stint *lost,
                        struct bell bell);
void stint_free(struct stint *stint);

/* LEAT_AGAIN while it goes on, LEAT_OK once it is released, and LEAT_FENCED under S4. Any other is
 * a failure of the task. */
MUST_USE leat_status stint_step(struct stint *stint, const struct orders *orders,
                                struct moment *moment, leat_error *err);
/* Whether it has recovered, and the generation's base is no longer needed for that. */
bool stint_is_live(const struct stint *stint);
/* Before it is freed: the run is ending, so leat_get_counts() goes on giving its counts. */
void stint_keep_counts(struct stint *stint);
/* Descriptors whose readiness calls for a step. */
size_t stint_fds(const struct stint *stint, struct moment *moment, int *fds, size_t capacity);
