/* One task's operators, as a machine with no I/O of its own: a runtime feeds it events, and it
 * hands its output to a host. An event is a tick, a parcel, a call on a topic's source (source.h),
 * a poll, or the end or the commit of an epoch.
 *   W1  The same events, from the same snapshot, give the same output in the same order, if the
 *       task is repeatable (layout.h). That holds whether or not the flow was restored in between.
 *   W2  A snapshot is taken between flow_end_epoch() and flow_commit(). It holds all of the flow:
 *       the clock, watermarks and counts too.
 *   W3  After a failure nothing more comes out, and the flow and its state are thrown away.
 * One thread uses it at a time. */
#pragma once

#include "client/stream/flow/operator.h"

/* A parcel ends at the first row that takes it past this. */
#define PARCEL_BYTES ((size_t)256 << 10)

struct flow_host {
    /* A record for a topic, of a sink or a dead letter. `time_ms` is 0 for "now". */
    leat_status (*send)(void *context, const char *topic, const leat_record *record,
                        leat_error *err);
    /* Bytes for flow_receive() of that task, which may be this one. Those from one task to another
     * must arrive in order, and not inside this call. Unused at a parallelism of 1. */
    leat_status (*shuffle)(void *context, uint32_t task, leat_bytes parcel, leat_error *err);
    void *context;
};

struct flow_settings {
    leat_pipeline *pipeline; /* Sealed. */
    uint32_t parallelism;
    uint32_t task;
    struct flow_host host;
    /* May be NULL. Is shown, with the host's context, the output that a sink delivers by itself, so
     * that a replay can be compared with it. */
    void (*witness)(void *context, leat_bytes output);
    /* The state is this very task's, so its edges go on where they were. Otherwise it is empty, or
     * was dealt anew from tasks that had drained. */
    bool continues;
    const char *job; /* Its name, or NULL. */
    /* Differs for each set of tasks that numbers its epochs from the start: of any job, and after
     * any rescale, edit or reset. Sinks name their epochs by it. */
    uint64_t lineage;
    leat_guarantee guarantee;
    bool stands_in; /* Every source is fed as a topic's is, and opens nothing. */
};

/* Whether state that is stored for `owner` belongs in that task: for load_options.wants, with a
 * struct flow_settings as the context. */
bool flow_wants(const void *settings, const char *owner);

/* The state is borrowed. If it was restored, call flow_commit() next. Then tick. */
MUST_USE leat_status flow_open(const struct flow_settings *settings, struct state *state,
                               struct flow **flow, leat_error *err);
void flow_close(struct flow *flow);

/* LEAT_OK, or the failure. Ask after each event, or after several. */
MUST_USE leat_status flow_status(const struct flow *flow, leat_error *err);
const struct share *flow_share(const struct flow *flow);
/* NULL for a vertex of another task. */
struct op *flow_operator(const struct flow *flow, const struct vertex *vertex);
/* While it is set, the host is still called, but nothing is reported and no sink acts. */
void flow_set_replaying(struct flow *flow, bool replaying);

/* Moves the clock, unless that would be backwards. Returns whether any operator was woken. */
bool flow_tick(struct flow *flow, int64_t now_ms);
/* When a tick is next wanted, or END_OF_TIME. */
int64_t flow_wake_ms(const struct flow *flow);
void flow_receive(struct flow *flow, leat_bytes parcel);
/* Polls each operator that has the hook, once. With `sources` false, all but the sources: for a
 * task that is draining or held back. */
enum poll_result flow_poll(struct flow *flow, bool sources);
/* Gives up to `capacity` descriptors to wait on before the next poll. Sets `*timed` if some
 * operator has none, and should be polled again within some 20 ms. */
size_t flow_poll_fds(const struct flow *flow, bool sources, int *fds, size_t capacity, bool *timed);

/* Brackets a call on a source from outside, so that it runs its course. source.h does this. */
void flow_enter(struct flow *flow);
void flow_leave(struct flow *flow, struct op *op);

/* Whether an event is running its course, as it is inside any callback. */
bool flow_is_busy(const struct flow *flow);

/* Whether the epoch under way holds anything worth committing. */
bool flow_has_changed(const struct flow *flow);
/* The number of the epoch under way. It counts from 1 in each lineage. */
uint64_t flow_epoch(const struct flow *flow);
/* The epoch under way is the last before a clean stop, so sinks publish what they hold open. A
 * replay would not do that, so in a job this epoch needs a snapshot. */
void flow_wind_down(struct flow *flow);
/* Flushes the operators, and sends the watermarks after the rows. */
void flow_end_epoch(struct flow *flow);
/* The epoch that ended is durable. The next one begins. */
void flow_commit(struct flow *flow);
/* Whether all of its inputs have ended, and that has had its effect. An epoch should then end. */
bool flow_is_finished(const struct flow *flow);

/* Fills in all but `size`, for an operator of this task. */
void flow_count(const struct flow *flow, const struct vertex *vertex, leat_counts *counts);
