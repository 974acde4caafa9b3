/* An operator at work in one task, and what the flow does for it.
 *   O1  What it emits depends only on the calls that it is given and on its state, unless its
 *       vertex is unrepeatable. It reads no clock but operator_now().
 *   O2  Between calls, all that it remembers is in its state or can be rebuilt from it by `open`.
 *       After `flush` at the latest, that is; a snapshot follows a flush.
 *   O3  Emitting calls the next operators at once, which is all that fusing them takes.
 *   O4  Failure sticks to the flow: nothing more is emitted, and the task is thrown away.
 *   O5  A row that it derives has a time no less than the watermark that it has passed on. */
#pragma once

#include "client/stream/data/builder.h"
#include "client/stream/plan/layout.h"
#include "client/stream/state/state.h"

struct flow;
struct op;

enum poll_result {
    POLL_IDLE,  /* Nothing happened. */
    POLL_AGAIN, /* Something did, and more may at once. */
};

/* Any hook may be NULL. What the builders hold is emitted after each. */
struct operator_type {
    const char *kind;
    size_t size;        /* Of its instance, which starts with a struct op, and is zeroed. */
    bool is_source;     /* Its instance starts with a struct source. */
    bool is_sink;       /* Its main output leads nowhere. */
    bool takes_windows; /* Its input may be a view from leat_window(). */

    /* Its state has been restored. It must not emit. Set `hold_ms` and `wake_ms` here too. */
    void (*open)(struct op *op);
    /* Frees what is not state, also after a failure in `open`. */
    void (*close)(struct op *op);
    /* From 1 to ROWS_MAX rows. */
    void (*push)(struct op *op, size_t input, const struct rows *rows);
    /* The watermark or the idleness of an input has changed; `watermark_ms` may not have. */
    void (*advance)(struct op *op);
    /* The clock has reached `wake_ms`, which has been put back to END_OF_TIME. */
    void (*tick)(struct op *op);
    /* Whatever the flow was given has run its course. Returns whether it emitted more. */
    bool (*settle)(struct op *op);
    /* Takes what has come from outside, without waiting. It makes the vertex unrepeatable. */
    enum poll_result (*poll)(struct op *op);
    /* The epoch is about to end. */
    void (*flush)(struct op *op);
    /* The epoch has been committed. Also in a replay, and once after a restore, for the epoch of
     * the snapshot. It must not emit. */
    void (*committed)(struct op *op);
    /* Initialises `answer`, and fills it with what it holds for a key. It changes no state. */
    void (*look_up)(struct op *op, const struct state_key *key, struct builder *answer);
};

/* How far event time has come on an edge. An idle edge does not hold time back, and its watermark
 * counts only while all are idle; it may be lower again when the edge wakes. */
struct frontier {
    int64_t watermark_ms;
    bool idle;
    /* All that the sources had when the job started has passed. It is kept track of only if the
     * pipeline `loads_tables`, and an edge that has ended need not say so. */
    bool caught_up;
};

struct row_counts {
    uint64_t in; /* The flow counts this and `out`, but for a source's `in` and a sink's `out`. */
    uint64_t out;
    uint64_t filtered;
    uint64_t late;
    uint64_t bad;
};

struct op {
    const struct vertex *vertex;
    const void *config; /* The vertex's. */
    struct flow *flow;
    struct state *state;
    const struct share *share;

    /* The flow sets these. */
    int64_t watermark_ms;    /* Over all inputs. It never falls, even over a restart. */
    struct frontier *inputs; /* Each one's. They are NO_TIME again when tasks are dealt anew. */
    const struct state_key *keys; /* In a push from vertex_take_keyed(): one for each row. */
    struct builder *builders;     /* One for each port. */

    /* The operator sets these. */
    int64_t hold_ms; /* The watermark that it passes on is at most this: END_OF_TIME. */
    int64_t wake_ms; /* When it next wants a tick: END_OF_TIME. */
    int poll_fd;     /* Readable when `poll` has work; -1 if it must be asked now and then. */
    struct row_counts counts;
    uint64_t copied_bytes; /* What it keeps of its state a second time. It counts as state. */

    struct frontier output; /* The flow's own, from here on. */
    struct op_private *own;
};

/* Passes on any number of rows, after what the port's builder holds. */
void operator_emit(struct op *op, size_t port, const struct rows *rows);
/* The same for some of the rows, in rising order. */
void operator_emit_picks(struct op *op, size_t port, const struct rows *rows, const uint32_t *picks,
                         size_t count);
/* Emits what the builders hold. Do it before text that they borrow goes away. */
void operator_drain(struct op *op);

/* In a loop that may build many rows: drains once there are enough. Not inside an update (D4). */
static inline void operator_spill(struct op *op)
{
    if (op->builders[0].rows.count >= ROWS_MAX)
        operator_drain(op);
}

/* The watermark by which a row is late or not. */
static inline int64_t operator_mark(const struct op *op, const struct rows *rows, size_t row)
{
    return MAX(rows->marks_ms[row], op->watermark_ms);
}

/* Counts a late row, and passes it to `port` (usually the vertex's late_port) if that is read. */
void operator_drop_late(struct op *op, size_t port, const struct rows *rows, size_t row);
/* Deals with a bad row by the pipeline's policy, which may fail the flow. */
PRINTF_LIKE(4, 5)
void operator_reject(struct op *op, const struct rows *rows, size_t row, const char *format, ...);
/* The same where there is no row: `key` and `value` are what a dead letter would carry. */
void operator_reject_record(struct op *op, struct origin origin, leat_bytes key, leat_bytes value,
                            const char *cause);
/* Fails the flow, in the operator's name. */
PRINTF_LIKE(3, 4) void operator_fail(struct op *op, leat_status status, const char *format, ...);
void operator_fail_with(struct op *op, const leat_error *cause);
bool operator_failed(const struct op *op);
/* The epoch is worth committing, though no row or watermark has moved. */
void operator_note_change(struct op *op);

/* One of the operator's tables. */
static inline struct state_table *operator_table(struct op *op, const char *name, int64_t space)
{
    return state_table(op->state, op->vertex->name, name, space);
}

/* Processing time. It never goes back. */
int64_t operator_now(const struct op *op);
/* What the flow was opened with. */
const struct flow_settings *operator_settings(const struct op *op);
/* The number of the epoch under way, or in `committed` of that one. With the share's task and the
 * settings' lineage it names the epoch for good. */
uint64_t operator_epoch(const struct op *op);
/* What it is given now has been committed before, so it must have no effect outside. */
bool operator_is_replaying(const struct op *op);
/* In `flush`: a clean stop follows this epoch. */
bool operator_is_winding_down(const struct op *op);
/* Writes to a topic, as part of the epoch. */
void operator_send(struct op *op, const char *topic, const leat_record *record);
/* Another operator of this task, or NULL. */
struct op *operator_of(const struct op *op, const struct vertex *vertex);
/* Makes an input's name known to reports of bad rows, and returns its number for origins. */
uint32_t operator_name_input(struct op *op, const char *name);
/* For a source, whose frontier does not come from inputs. */
void operator_set_frontier(struct op *op, struct frontier frontier);
