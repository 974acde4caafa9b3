/* A leader's in-sync set and what it commits. No socket, disk or clock: an event goes in, and the
 * caller carries out the effects.
 *
 *   I1  The watermark and the committed start never pass a replica that is in the set, or that any
 *       request which may still be granted would put there (R5). They never go back.
 *   I2  They move only while the set, as the controller has it, has its minimum (R3).
 *   I3  A replica is proposed only once it has reached both, and the start of this epoch, below
 *       which an earlier leader may have committed more than this one knows.
 *
 * Time is counted in ticks, so a leader that has stood still blames nobody for it. */
#pragma once

#include "broker/cluster/assignment.h"

enum contact {
    CONTACT_NONE, /* It is agreeing, catching up, or not known to be gone. */
    CONTACT_LIVE, /* It gets each batch as it is appended, and the controller would admit it. */
    CONTACT_GONE, /* Waiting for it is in vain. */
};

/* Zero is a replica of which nothing is known. */
struct isr_replica {
    int64_t end; /* These three as synced. */
    int64_t start;
    int64_t cleaned_end;
    int64_t goal_end; /* Where the leader was `behind_ms` ago. */
    int64_t goal_start;
    int32_t behind_ms;
    int16_t shunned_ms; /* It is not proposed until this has run out. */
    uint8_t contact;
    bool in_sync : 1;
    bool late : 1;     /* It has missed a goal, and met none in good time since. */
    bool proposed : 1; /* By any request since the last assignment. */
    bool wanted : 1;   /* By the latest, or in sync if there is none. */
    /* It keeps up, so the watermark waits for it. Under steady load it might never get there. */
    bool awaited : 1;
};

/* The caller sets the fields down to the watermark, and then gives it ISR_ASSIGNED. It may put the
 * replicas in another order just before each such event. */
struct isr {
    struct isr_replica *replicas;
    size_t leader;
    int64_t max_lag_ms;
    int64_t epoch_start;
    int64_t high_watermark;
    int64_t committed_start;
    size_t count;
    int32_t asked_ms_ago;
    bool asking;
    bool has_minimum;
};

enum isr_event_kind {
    ISR_ASSIGNED, /* A new version, which ends every request. */
    ISR_SYNCED,   /* Of the leader too. */
    ISR_CONTACT,
    ISR_TICK,
};

struct isr_event {
    enum isr_event_kind kind;
    const struct assignment *assignment;
    size_t replica;
    int64_t end;
    int64_t start;
    int64_t cleaned_end;
    enum contact contact;
    int32_t elapsed_ms;
};

struct isr_effects {
    bool ask; /* The controller, for isr_wanted(). */
    bool needs_ticks;
    unsigned evictions; /* That have not been asked for before. */
    unsigned admissions;
};

struct isr_effects isr_step(struct isr *isr, const struct isr_event *event);
replica_set isr_wanted(const struct isr *isr);
/* What is committed, and has been compacted on every replica, in sync or not. None of them then
 * holds a record that a tombstone below it deleted, so a repair can mix any two. */
int64_t isr_passed_by_all(const struct isr *isr);
