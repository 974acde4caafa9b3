/* A job's ledger: the notes in its control topic, and what they add up to. Anyone may append a
 * note, outside any transaction. All readers apply them in order and pass over one that no longer
 * fits, so the log's order settles every race. To learn whether a note took effect, read on to it.
 *
 * A generation is one set of tasks, with topics of its own. A cut is a moment at which it has no
 * row in flight and every task has a snapshot, so that those snapshots are a state of the job.
 *
 *   G1  While a cut is open or the job is halted, no task reads a source or moves its clock.
 *   G2  A cut takes `rounds` rounds. In the first a task commits what it has read. In each later
 *       one, begun once all tasks have ended the one before, it reads its shuffle to the end and
 *       commits. The last commit has a snapshot. A NOTE_REACHED follows each round's commit.
 *   G3  A task reads the ledger to its end after it has fenced its predecessors. So whoever appends
 *       a note and then fences a task knows that no owner of it goes on in ignorance of the note.
 *   G4  A generation that carries on from another starts from the cut at which that is halted, or
 *       from snapshots that are as good (sealer.h).
 *   G5  A generation with no outline is vacant: it has a base, but no tasks or topics. The next
 *       process to start defines another on that base, with any pipeline that fits it.
 *   G6  A generation of several tasks that upgrades its base starts with a cut. So no source is
 * read until every task has upgraded, and if one cannot, the base is still the latest point.
 *
 * What the commands do (client/stream/manage/):
 *
 * - stop: append NOTE_CUT with CUT_STOP. Once the job is halted its processes return LEAT_STOPPED,
 *   and one that starts later resumes it. To give up, append NOTE_RESUME.
 * - rescale: the same with CUT_RESCALE. The processes define the next generation, and go on in it.
 * - reset: define a vacant generation, whose base is a point or nothing. A point is a cut of a
 *   generation that is not forgotten or, at a parallelism of 1, any entry with a manifest.
 * - snapshot: ask for a CUT_MARK, and copy each task's manifest and the chunks that it admits.
 * - delete: reset to nothing; delete every generation's topics, and last the control topic. */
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

/* G5 */
static inline bool definition_is_vacant(const struct definition *definition)
{
    return definition->outline.size == 0;
}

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
