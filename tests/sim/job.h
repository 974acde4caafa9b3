/* A stream job on trial: its processes in the simulated world, a feeder of its input, and a reader
 * of its committed results, which go to the model (job_model.h).
 *
 * As with the world, a test directs it in plain sequence. A process that ends is started again,
 * with the pipeline and the parallelism that the plan then has. */
#pragma once

#include "client/stream/job/on_loop.h"
#include "tests/sim/job_model.h"
#include "tests/sim/runs.h"

#define MACHINES MAX_TRADERS /* They borrow those seats. */
#define NEVER_US INT64_MAX
#define SESSION_MS 300
#define REQUEST_TIMEOUT_MS 1500

/* See job_taps.c. */
enum job_bug {
    NO_JOB_BUG,
    OUTPUT_OUTSIDE_TRANSACTION,
    ENTRY_OUTSIDE_TRANSACTION,
    NO_FENCING,
    REPLAY_NOT_MUTED,
    REPLAY_BY_ANOTHER_CLOCK,
    MANIFEST_BEFORE_CHUNKS,
    STRAY_CHUNKS_ADMITTED,
    SHUFFLE_READ_UNCOMMITTED,
    SOURCE_READ_UNCOMMITTED,
    SINK_BEFORE_COMMIT,
    WATERMARK_BEFORE_ROWS,
    REMOVALS_LOST,
    TRIM_BY_LAST_MANIFEST,
};

struct job_plan {
    leat_job job; /* What it leaves at zero is made short enough for a simulation. */
    leat_options client;
    size_t machines;       /* That run it at first: 1. */
    size_t bounded_events; /* The input is so many, all there before the start. */
    int64_t idle_ms;       /* Only if it is exactly once. */
    enum job_bug bug;
    bool is_edited;
    bool is_impure;
    bool is_heavy;   /* Its snapshots take several chunks. */
    bool store_only; /* No topic is written. */
};

/* What befalls a process, just after one of its steps. */
enum fate {
    FATE_KILLED,
    FATE_LINGERS,  /* It is killed, but its clients first send some of what they have. */
    FATE_ZOMBIE,   /* It is frozen until a successor has committed, and for a while more. */
    FATE_NAPS,     /* It is frozen for about as long as the group waits for it. */
    FATE_CUT_OFF,  /* It runs on, and reaches no broker for about as long. */
    FATE_FAILOVER, /* It runs on, and a broker dies. */
    FATE_SPARED,   /* So that the next trap is set. */
    FATE_COUNT,
};

struct trap {
    enum job_step step;
    enum fate fate;
};

struct machine {
    struct trial *trial;
    struct seat *seat;
    struct disk *disk;
    bool is_wanted;
    struct job_on_loop *process; /* NULL while there is none. */
    leat_pipeline *pipeline;
    struct job_plan plan; /* That the process was started with. */
    bool was_asked_to_stop;
    bool is_frozen;
    leat_error outcome; /* Of the last process that ended by itself. */
    int64_t start_at_us;
    int64_t kill_at_us; /* These may be NEVER_US. */
    int64_t thaw_at_us;
    int64_t mend_at_us;
    bool awaits_successor; /* To `task`. */
    uint32_t task;
};

/* What a manifest needs of the job's topics. */
struct manifest_needs {
    uint64_t lineage;
    uint32_t task;
    uint64_t epoch;
    int64_t time_ms;
    int64_t offsets[4]; /* By enum trim_target. */
    bool expired;       /* An earlier trim rightly took some of it, perhaps by a faster clock. */
};

/* A client that is no part of the job. */
struct bystander {
    struct seat *seat;
    struct action tick;
};

struct feeder {
    struct bystander client;
    enum {
        FEEDER_RESTING,
        FEEDER_COMMITTING,
        FEEDER_FLUSHING,
        FEEDER_ABORTING,
    } phase;
    bool draws;
    size_t committed; /* Events. */
    size_t sent;
    int64_t next_at_us;
};

struct trial {
    struct world *world;
    struct job_plan plan;
    struct job_model model;
    struct machine machines[MACHINES];
    struct action keeper;
    struct feeder feeder;
    struct bystander reader;
    leat_consumer *results;
    VECTOR(struct manifest_needs) manifests;

    struct trap traps[2]; /* The first is set, and the second once that has sprung. */
    size_t trap_count;
    bool spoils_files; /* A machine's local files may suffer when its process ends. */
    bool was_edited;
    bool was_harmed; /* So a weaker guarantee may show. */

    struct job_tally {
        uint64_t steps[STEP_COUNT];
        uint64_t usurped_zombies;
        uint64_t refused_edits;
        uint64_t spoiled_files;
        uint64_t checked_trims;
    } tally;
};

#define EACH_MACHINE(each, trial)                                                            \
    for (struct machine * (each) = (trial)->machines; (each) < (trial)->machines + MACHINES; \
         (each)++)

/* ---- job.c ---- */

/* Makes the topics, and starts the feeder and the reader. The job starts when the world runs. */
struct trial *trial_begin(struct world *world, struct job_plan plan);
/* Ends the faults and the input, waits for every result, stops the job and checks it all. */
void trial_judge(struct trial *trial);
/* Before the world is finished. */
void trial_free(struct trial *trial);

/* Waits until the step has been taken so many times more. */
void trial_await(struct trial *trial, enum job_step step, uint64_t times);
/* Sets the traps, brings about their steps, and waits until they have sprung. */
void trial_spring(struct trial *trial, const struct trap *traps, size_t count);
/* Waits until no process is frozen, and more of the input has had its effect. */
void trial_await_progress(struct trial *trial);
/* These change the plan, and restart a process so that it takes effect. */
void trial_rescale(struct trial *trial, int32_t parallelism);
void trial_edit(struct trial *trial);
/* Kills every process, and wipes every machine's local files. */
void trial_lose_machines(struct trial *trial);

/* ---- job_machines.c ---- */

void machines_open(struct trial *trial);
void machines_close(struct trial *trial);
/* Any that has a process, or else the first. */
struct machine *any_machine(struct trial *trial);
void machine_befall(struct machine *machine, enum fate fate, uint32_t task);
/* Now, and not from one of the process's steps. */
void machine_kill(struct machine *machine);
void machine_stop(struct machine *machine);
void machine_thaw(struct machine *machine);

/* ---- job_clients.c ---- */

void trial_open_clients(struct trial *trial);
void trial_close_clients(struct trial *trial);
/* Waits until the reader has had all that there is, and no transaction is open. */
void trial_read_to_end(struct trial *trial);

/* ---- job_pipeline.c ---- */

leat_pipeline *pipeline_for(struct machine *machine);

/* ---- job_taps.c ---- */

/* NULL when there is none. One trial at a time is listened in on. */
void taps_follow(struct trial *trial);

#define EVERY_BROKER "10.0.0.1,10.0.0.2,10.0.0.3"

static inline void seat_log(void *context, leat_log_level level, const char *line)
{
    const struct seat *seat = context;
    if (level != LEAT_LOG_DEBUG || seat->world->verbosity > 1)
        world_note(seat->world, "%s: %s", seat->host.name, line);
}
