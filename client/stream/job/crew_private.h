/* crew.c reads and writes the ledger, crew_define.c makes generations, crew_seat.c is the member of
 * the group, crew_upkeep.c deletes what is old, and crew_work.c is the workers' side. The foreman's
 * functions give LEAT_OK when it may go on to the next matter. */
#pragma once

#include "client/stream/job/courier.h"
#include "client/stream/job/crew.h"
#include "client/stream/job/inquiry.h"
#include "client/stream/job/lookout.h"
#include "client/stream/job/restarts.h"
#include "client/stream/job/scanner.h"
#include "client/stream/job/sealer.h"
#include "client/stream/job/stint.h"

enum slot_order {
    SLOT_DROP,
    SLOT_RUN,
    SLOT_RELEASE,
};

/* A task, as this process sees it. */
struct slot {
    bool wanted; /* These three are the foreman's own. */
    bool waits;
    int64_t restart_at_ms;
    bool favoured; /* It is likely to come here. */
    bool granted;
    enum slot_order order;
    bool occupied; /* By `worker`, until that has let go of it. */
    size_t worker;
    bool live;
    leat_error *failure;
    struct stint *stint; /* These two are the worker's own. */
    leat_error doubted;
};

enum stop_phase {
    STOP_NONE,
    STOP_DRAINING,
    STOP_RELEASING,
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): grouped by subject, and few. */
struct crew {
    struct site *site;
    leat_pipeline *pipeline;
    leat_job job;
    leat_options options;
    struct bell *bells;
    struct buffer outline;
    struct job_name control;

    /* The foreman changes these only with the lock, but for a slot's own fields. */
    pthread_mutex_t lock;
    struct ledger ledger;
    struct posting posting; /* Its definition is NULL between generations. */
    struct slot *slots;
    uint32_t slot_count;
    enum stop_phase stop;
    bool head_start;
    bool ending;

    struct moment *moment;
    leat_error outcome;
    int64_t started_ms;
    struct courier courier;
    struct inquiry inquiry;
    struct scanner scanner;
    struct lookout lookout;
    bool has_control;
    int64_t first_end_offset;
    bool noting; /* A note of its own has yet to be read back. */
    int64_t stop_by_ms;
    int64_t last_cut; /* That was complete when it began to stop. */
    struct restarts restarts;

    bool adopted; /* The job has this process's pipeline and parallelism, or is about to. */
    struct scanner snapshot;
    struct sealer *sealer;
    int64_t sealed_cut;
    int64_t unclean_ms;
    bool refuses_edit;
    size_t created; /* Of the generation's topics; and beyond their number, those seen. */

    leat_consumer *former; /* The last generation's member. It keeps the group from emptying. */
    size_t session;        /* Which timeout is being tried. */
    bool is_refused;       /* That one. */
    bool is_dealt;         /* The member has had an assignment. */
    int64_t handover_by_ms;
    int64_t head_start_ends_ms;

    struct inquiry sweeping;
    struct job_name swept_topic;
    size_t swept; /* Generations, counted in topics. */
};

static inline void crew_ring_workers(const struct crew *crew)
{
    for (int32_t i = 1; i <= crew->job.threads; i++)
        crew->bells[i].ring(crew->bells[i].context);
}

/* Appends a note about the current generation, unless it names another. Gives LEAT_AGAIN. */
MUST_USE leat_status crew_note(struct crew *crew, struct note note, leat_error *err);

/* Makes the job this process's, by whatever that takes. */
MUST_USE leat_status crew_adopt(struct crew *crew, leat_error *err);
/* Defines the next generation, from the cut at which the job is halted. */
MUST_USE leat_status crew_carry_on(struct crew *crew, uint32_t parallelism, leat_error *err);
/* Points the posting at the current generation, and makes its topics. */
MUST_USE leat_status crew_post(struct crew *crew, leat_error *err);
void crew_unpost(struct crew *crew);

MUST_USE leat_status crew_join(struct crew *crew, leat_error *err);
/* Follows the group, and starts and ends tasks to match. */
MUST_USE leat_status crew_keep_seat(struct crew *crew, leat_error *err);
/* Gives every task that order, and returns whether they have all ended. */
bool crew_dismiss(struct crew *crew, enum slot_order order);
/* Whether the task has recovered in this process. */
bool crew_has_live(struct crew *crew, uint32_t task);

MUST_USE leat_status crew_keep_up(struct crew *crew, leat_error *err);
