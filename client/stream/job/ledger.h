/* A job's ledger: the notes in its control topic, and what they add up to. Anyone may append a
 * note, outside any transaction. All readers apply them in order and pass over one that no longer
 * fits, so the log's order settles every race. To learn whether a note took effect, read on to it.
 *
 * A generation is one set of tasks, with topics of its own. A cut is a moment at which it has no
 * row in flight and every task has a snapshot, so that those snapshots are a state of the whole
 * job. G1  While a cut is open or the job is halted, no task reads a source or moves its clock. G2
 * A cut takes `rounds` rounds. In the first a task commits what it has read. In each later one,
 *       begun once all tasks have ended the one before, it reads its shuffle to the end and
 * commits. The last commit has a snapshot. Each round is told in a NOTE_REACHED after its commit.
 *   G3  A task reads the ledger to its end after it has fenced its predecessors. So whoever appends
 *       a note and then fences a task knows that no owner of it goes on in ignorance of the note.
 *   G4  A generation that carries on from another starts from the cut at which that is halted, or
 *       from snapshots that are as good (sealer.h).
 *
 * What the commands do:
 *   stop     Append NOTE_CUT with CUT_STOP, and read on until `halted`. The processes then return
 *            LEAT_STOPPED. It takes live processes; to give up, append NOTE_RESUME. A process that
 *            starts later resumes the job.
 *   rescale  The same with CUT_RESCALE. The processes define the next generation, and go on in it.
 *   reset    Append NOTE_DEFINE: the current definition with the next number, a new lineage, no
 *            `after_cut`, and as its base a point or nothing. A point is a cut of a generation that
 *            is not forgotten or, at a parallelism of 1, any entry with a manifest. It is kept if
 *            its entries and the chunks that they name have not been trimmed. Running processes
 *            would follow at once, so stop them first. They create the generation's topics.
 *   snapshot Take the cut at which the job is halted, or append NOTE_CUT with CUT_MARK and read on
 *            until `cuts` grows. For each task copy the chunks that its manifest admits (chunk.h)
 * to the same partitions of the snapshot's state topic, and an entry with the manifest, its offsets
 * changed to match, to the snapshot's epoch log. A base's offset may be too low. Last, write to the
 * snapshot's control topic a NOTE_DEFINE of generation 1, with the job's seed and key groups, whose
 * base is those entries. Until then it does not exist. delete   Stop the job. Delete every
 * generation's topics, the group, and last the control topic. */
#pragma once

#include <leat/leat.h>

#include "client/stream/job/fields.h"
#include "client/stream/job/names.h"

#define NO_CUT ((int64_t)-1)
#define TASKS_MAX 65536
#define LEDGER_CUTS_MAX 4096 /* Of a generation. Older ones are dropped. */

/* The state that a generation starts from: a manifest for each task of an earlier one. */
struct base {
    const char *stem;       /* Of the topics that hold it. */
    leat_bytes outline;     /* That it was stored under. */
    size_t count;           /* 0 for an empty state. */
    const int64_t *offsets; /* In each partition of the epoch log, where the entry starts. */
};

struct definition {
    uint32_t generation; /* From 1. */
    uint64_t lineage;    /* Random. */
    uint64_t seed;       /* This and the next are fixed for the job's life. */
    uint32_t key_groups;
    uint32_t parallelism;
    uint32_t task_count;
    uint32_t rounds; /* G2 */
    leat_bytes outline;
    struct base base;
    int64_t after_cut; /* It holds only if this cut has not been ended. Or NO_CUT. */
};

/* A cut that is open takes on any later kind that is asked for. */
enum cut_kind {
    CUT_MARK,    /* The job goes on afterwards. The others leave it halted. */
    CUT_RESCALE, /* To `parallelism`. */
    CUT_STOP,
    CUT_END, /* Every task has finished. */
};

enum note_kind {
    NOTE_DEFINE,   /* `definition` */
    NOTE_CUT,      /* `cut_kind` and `parallelism`. Passed over while the job is halted. */
    NOTE_REACHED,  /* `task` has ended `rounds` of `cut`, the last with the entry at `offset`. */
    NOTE_RESUME,   /* Ends `cut`, be it open or the one at which the job is halted. */
    NOTE_FINISHED, /* All the inputs of `task` have ended. */
    NOTE_FORGET,   /* Its topics are about to be deleted, as generation `rounds` has decided. */
};

struct note {
    enum note_kind kind;
    int64_t time_ms;
    uint64_t lineage; /* Of the generation that it is about. Unused in NOTE_DEFINE. */
    struct definition definition;
    enum cut_kind cut_kind;
    uint32_t parallelism;
    int64_t cut;
    uint32_t task;
    uint32_t rounds;
    int64_t offset;
};

/* Appends the value of a record, which has no key. */
void note_encode(const struct note *note, struct buffer *out);
/* All that it points to is put in the arena. */
MUST_USE leat_status note_decode(leat_bytes value, struct arena *arena, struct note *note,
                                 leat_error *err);

struct cut {
    int64_t id; /* The offset of the note that opened it. */
    enum cut_kind kind;
    uint32_t parallelism;
    int64_t time_ms;  /* Of the last note about it. */
    int64_t *offsets; /* For a base. */
};

struct generation {
    struct definition definition;
    int64_t defined_ms;
    VECTOR(struct cut) cuts; /* Those that were completed, oldest first. */
    bool forgotten;
    struct arena arena;
};

/* Zero is empty. */
struct ledger {
    int64_t next_offset;
    VECTOR(struct generation *) generations; /* Oldest first. The rest is about the last. */
    bool cutting;                            /* `cut` is open. */
    bool halted;                             /* At `cut`, which is complete. */
    struct cut cut;
    uint32_t *rounds; /* That each task has ended, of `cut`. */
    uint32_t least_rounds;
    bool *finished; /* For each task. */
    uint32_t finished_count;
};

void ledger_clear(struct ledger *ledger);
/* Takes the control topic's next record. */
MUST_USE leat_status ledger_apply(struct ledger *ledger, const leat_record *record,
                                  leat_error *err);
/* NULL until the job has been defined. */
struct generation *ledger_current(const struct ledger *ledger);
