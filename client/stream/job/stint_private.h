/* stint_recover.c has the phases up to PHASE_RUN, stint_run.c that one, and stint_commit.c the
 * rest. Each phase gives LEAT_OK when the next may be taken at once. */
#pragma once

#include "client/stream/job/archivist.h"
#include "client/stream/job/replayer.h"
#include "client/stream/job/restorer.h"
#include "client/stream/job/stint.h"
#include "client/stream/job/trimmer.h"

enum stint_phase {
    PHASE_WAIT,
    PHASE_FENCE,
    PHASE_CATCH_UP,
    PHASE_SURVEY,
    PHASE_LOAD,
    PHASE_OPEN,
    PHASE_REPLAY,
    PHASE_ENLIST,
    PHASE_RUN,
    PHASE_SNAPSHOT,
    PHASE_STORE,
    PHASE_ENTER,
    PHASE_OFFER,
    PHASE_COMMIT,
    PHASE_APPLY,
    PHASE_TELL,
    PHASE_RELEASED,
};

/* Of the transactional courier. Those of the shuffle follow. */
enum {
    RECEIPT_ENTRY_START,
    RECEIPT_ENTRY_REST,
    RECEIPT_SHUFFLE,
};

/* What the epoch that is ending is for. */
struct ending {
    bool settles; /* With a snapshot of its own. */
    bool ends_round;
    bool finishes;
    bool is_empty; /* It only brings a manifest or a status. */
    bool has_manifest;
    bool is_vouched; /* By the member, until the commit is over. */
    bool is_committed;
    bool is_told;
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): grouped by subject, and few. */
struct stint {
    const struct posting *posting;
    struct bell bell;
    struct flow_settings settings;
    struct share share;
    enum stint_phase phase;
    const struct orders *orders; /* These two, during a step. */
    struct moment *moment;
    struct courier main;          /* Transactional. It reads the input too. */
    struct courier spare;         /* For chunks, notes, and output that is not exactly once. */
    struct record_queue withheld; /* At most once: the epoch's output, until it is committed. */
    struct inquiry inquiry;
    bool lost; /* S4 */
    bool keeps_counts;

    /* Recovery. */
    uint64_t confirmations; /* Of membership, that it waits for. */
    bool warmed;
    bool fenced;
    int64_t ledger_offset; /* That the process must have read to. */
    struct logbook book;
    struct restorer *restorer;
    int64_t loaded_offset; /* Of the manifest that `state` is from. */
    struct replayer *replayer;
    size_t replayed;

    struct state *state;
    struct flow *flow;
    struct attendant *attendant;
    struct journal journal;
    bool muted;
    VECTOR(struct inlet *) inlets;
    struct parcel_reader parcels;
    struct parcel_writer shuffled;
    struct archivist archivist;
    struct trimmer trimmer;
    bool polls;
    bool polls_sources;

    /* The cut under way. */
    int64_t cut;
    uint32_t rounds;
    int64_t round_end_offset; /* In the shuffle, or LEAT_NO_OFFSET. */
    bool told_finished;
    bool wound_down;

    /* Epochs. */
    struct ending ending;
    struct buffer entry;
    offset_list offsets;
    int64_t log_offset;    /* After the last entry. */
    bool has_entered;      /* This stint has committed one. */
    bool has_manifest;     /* The log has one. */
    bool needs_snapshot;   /* What has happened cannot be replayed. */
    int64_t replay_us;     /* About what replaying from the last snapshot would take. */
    int64_t written_ms;    /* When the epoch first had something for its transaction, or NEVER. */
    int64_t slow_until_ms; /* S5 */
    int64_t epoch_at_ms;   /* These are the next of each, and the last two may be NEVER. */
    int64_t snapshot_at_ms;
    int64_t status_at_ms;
    int64_t status_ms; /* The last. */
};

static inline leat_status stint_enter(struct stint *stint, enum stint_phase phase,
                                      enum job_step step)
{
    stint->phase = phase;
    site_note(stint->posting->site, stint->settings.task, step);
    return LEAT_OK;
}

/* G1 */
static inline bool stint_is_held(const struct stint *stint)
{
    const struct orders *orders = stint->orders;
    return orders->cutting || orders->halted || orders->holding;
}

MUST_USE leat_status stint_recover(struct stint *stint, leat_error *err);
MUST_USE leat_status stint_run(struct stint *stint, leat_error *err);
MUST_USE leat_status stint_commit(struct stint *stint, leat_error *err);
/* For the outcome of a call on a courier. Returns it. */
leat_status stint_judge(struct stint *stint, leat_status status, const leat_error *err);
/* S5. When an epoch has been committed or lost. */
void stint_judge_pace(struct stint *stint);
/* Appends the task's status. */
void stint_describe(const struct stint *stint, struct buffer *out);
void stint_drop_state(struct stint *stint);
