/* The operator behind leat_process() and its kin, shared by the files of this folder. Besides its
 * store it keeps:
 *
 *   table "timers", with the timeline as its space   the user's timers
 *   table "process", in the task's own group         "latest" -> the greatest event time seen, by
 *                                                    sorted_write_i64(); "declared" -> upgrade.c */
#pragma once

#include "client/stream/flow/scope.h"
#include "client/stream/keyed/store.h"

struct process_config {
    leat_processor user; /* Its texts are not kept. */
    struct declarations declarations;
    bool keyed;
    bool has_broadcast;  /* The second input is one. */
    bool has_event_time; /* Its watermark can come to move. */
    uint32_t state_size; /* Of leat_map_with_state(). */
    struct schema key_schema;
    struct schema answer_schema; /* Of a look-up. */
};

/* What a callback is running for, which decides what it may do. */
enum occasion {
    FOR_ROW,
    FOR_BROADCAST,
    FOR_TIMER,
    FOR_UPGRADE,
};

struct process {
    struct op op;
    const struct process_config *config;
    struct store store;
    struct timers *timers[2]; /* By timeline. */
    struct state_table *own;
    int64_t latest_ms;

    leat_scope scope;
    enum occasion occasion;
    leat_timer timer;   /* That is firing. */
    struct builder key; /* One row, for a callback that has no other. */
    struct buffer name;
};

void process_open(struct op *op);
void process_close(struct op *op);
void process_push(struct op *op, size_t input, const struct rows *rows);
void process_advance(struct op *op);
void process_tick(struct op *op);
void process_flush(struct op *op);
void process_look_up(struct op *op, const struct state_key *key, struct builder *answer);

#define PROCESS_TYPE(kind_name)                                                    \
    {                                                                              \
        .kind = (kind_name), .size = sizeof(struct process), .open = process_open, \
        .close = process_close, .push = process_push, .advance = process_advance,  \
        .tick = process_tick, .flush = process_flush, .look_up = process_look_up,  \
    }

/* Completes a vertex of such a type, whose config has `user` and `has_broadcast` filled in.
 * `second` may be NULL. */
leat_stream *process_plan(struct vertex *vertex, leat_stream *first, leat_stream *second);

/* NULL, after failing the callback, unless the scope is one of these operators'. */
struct process *process_of(leat_scope *scope);
/* Around each callback. `key` is NULL where there is none. The end returns whether it succeeded. */
void process_begin(struct process *process, enum occasion occasion, const struct state_key *key,
                   const struct stamp *stamp);
bool process_end(struct process *process);
/* The key as a row, until the next call. */
leat_row process_key_row(struct process *process, const struct state_key *key,
                         const struct stamp *stamp);

/* Checks the stored state against what is declared now, and upgrades it. It may fail the flow. */
void process_upgrade(struct process *process);
