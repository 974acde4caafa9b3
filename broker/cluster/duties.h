/* The inside of the controller: what it does unasked. A duty looks at the state in its turn, and
 * adds entries to the proposal or none. One that has to wait says until when. */
#pragma once

#include "broker/cluster/controller.h"
#include "broker/cluster/survey.h"
#include "broker/peer/peers.h"

#include <pthread.h>

/* What the controller knows of a node beyond the metadata. */
struct attendee {
    int32_t node;
    struct registration registration; /* Asked for and not yet seen applied; or of incarnation 0. */
    struct arena registration_memory;
    uint64_t stopping; /* The run that has asked to stop, or 0. */
    bool wants_producer_ids;
    int64_t held_producer_ids_end;
    int64_t awaited_us; /* Since when changes have waited for it to register, or 0. */
    int64_t fenced_us;
    unsigned recent_fences;
    int64_t owed_index;     /* A committed entry that it has yet to store, or 0; */
    int64_t owed_us;        /* and since when. */
    int64_t stuck_ms;       /* What it last reported of its disk, */
    int64_t stuck_until_us; /* and until when that is believed. */
    int64_t surveyed_us;
    int64_t surveyed_index;
};

struct controller {
    struct broker *broker;
    const struct metadata *metadata;
    int32_t term; /* In which it is deciding, or 0. */
    int64_t deciding_since_us;
    int64_t now_us; /* Of this turn. */

    struct task turn;
    bool turn_queued;
    struct timer *alarm;
    int64_t alarm_us;
    struct list waiting;    /* Of struct change. */
    struct change *current; /* Whose proposal is being written; NULL for a duty's. */
    bool writing;
    bool duty_went_last;
    int64_t duties_resume_us; /* After the log would not take one. */
    struct proposal proposal;
    struct controller_statistics proposed; /* What it adds to `statistics`, if it commits. */

    VECTOR(struct attendee) attendees;
    struct survey survey;
    struct table wishes; /* For other in-sync sets, by partition. */
    int64_t refusals_resume_us;
    struct table displaced; /* The assignment_marks of the last look, in `displaced_memory`. */
    struct arena displaced_memory;
    int64_t preference_due_us;
    void (*planner)(struct proposal *proposal);
    bool planner_has_news;
    int64_t planner_due_us;

    pthread_mutex_t statistics_lock;
    struct controller_statistics statistics;
};

static inline int64_t sessions_us(const struct controller *controller, int64_t count)
{
    return count * controller->broker->settings->session_ms * 1000;
}

/* Asks for a turn: now, and no later than `when_us`. The second is for duties. */
void controller_wake(struct controller *controller);
void controller_wake_at(struct controller *controller, int64_t when_us);
/* Whether the time has come. If not, there will be a turn when it has. */
bool controller_has_reached(struct controller *controller, int64_t when_us);

/* roster.c: which nodes are there. */
void roster_listen(struct controller *controller);
void roster_clear(struct controller *controller);
struct attendee *roster_attendee(struct controller *controller, int32_t node);
/* Sets the proposal's `up`, `members` and `voters`. */
void roster_describe(struct controller *controller, struct proposal *proposal);
/* Whether a node that has just come up should be given a moment to register. */
bool roster_awaits_newcomer(struct controller *controller);
void roster_expel_removed(struct controller *controller);
void plan_roll_call(struct controller *controller, struct proposal *proposal);
void plan_producer_ids(struct controller *controller, struct proposal *proposal);

/* stalls.c: which of them cannot store. */
void stalls_listen(struct controller *controller);
bool node_has_stalled(struct controller *controller, struct attendee *attendee);
/* False while so many voters are down or report stuck disks that an entry would only cost this node
 * the lead of the quorum. There is a turn when that may have ended. */
bool majority_can_store(struct controller *controller);
void plan_disk_trial(struct controller *controller, struct proposal *proposal);

/* elections.c */
void elections_listen(struct controller *controller);
void elections_clear(struct controller *controller);
void plan_elections(struct controller *controller, struct proposal *proposal);
void plan_preferred_leaders(struct controller *controller, struct proposal *proposal);

/* in_sync.c */
void wishes_listen(struct controller *controller);
void wishes_clear(struct controller *controller);
void plan_in_sync_sets(struct controller *controller, struct proposal *proposal);
