/* What the files of the flow share. */
#pragma once

#include "client/stream/flow/flow.h"
#include "common/base/reader.h"

/* The owner of the flow's own tables. No operator's name has a $. */
#define FLOW_OWNER "$flow"

struct row_keys {
    struct state_key items[ROWS_MAX];
    size_t ends[ROWS_MAX];
    struct buffer bytes;
};

struct op_private {
    const struct operator_type *type; /* The vertex's, unless the source is stood in for. */
    struct frontier combined;         /* Of its inputs, or what a source has set. */
    struct row_keys *keys;            /* Made when first needed. */
    bool opened;
};

/* An edge whose rows go by parcel, as this task sees it. It may have either end, or both. */
struct crossing {
    const struct edge *edge;
    struct share senders; /* The first task of each stage. */
    struct share receivers;

    bool sends;
    struct parcel_draft {
        struct buffer bytes;
        uint32_t named_input; /* The last whose name it carries. */
    } * drafts;               /* For each receiver. */
    struct frontier announced;

    bool receives;
    bool from_sources;      /* The senders' stage has one. */
    struct frontier *heard; /* From each sender. */
    struct builder arrivals;
};

struct flow {
    struct flow_settings settings;
    struct share share;
    struct state *state;
    VECTOR(struct op *) ops; /* In the order of the vertices. */
    struct op **by_vertex;
    struct crossing **by_edge; /* NULL where the edge is in memory, or is other tasks'. */
    struct row_keys *shuffle_keys;
    struct state_table *input_names;
    struct buffer scratch;

    leat_error failure;
    int64_t now_ms;
    uint64_t epoch;
    bool epoch_ended;
    bool changed;
    bool replaying;
    bool winding_down;
    bool opening;
    unsigned depth; /* Of flow_enter(). */
    int64_t counted_bytes;
    int64_t warnings_since_ms;
    unsigned warnings;
};

/* flow.c */
void flow_fail(struct flow *flow, const leat_error *cause);

/* deliver.c */
/* Returns whether all of them are short enough. */
bool row_keys_fill(struct row_keys **keys, const struct state *state, const struct rows *rows,
                   struct column_list key);
void row_keys_free(struct row_keys *keys);
/* Any number of rows, into the operator at the end of the edge. */
void edge_deliver(struct flow *flow, const struct edge *edge, const struct rows *rows);
void edge_advance(struct flow *flow, const struct edge *edge, struct frontier frontier);
/* After any hook: emits what it has built, and then its watermark. */
void operator_follow_up(struct op *op);
/* `edges` has one for each, or is NULL if they are of the senders of one edge. */
struct frontier frontiers_combine(const struct frontier *frontiers, struct edge *const *edges,
                                  size_t count);

static inline bool frontiers_equal(struct frontier a, struct frontier b)
{
    return a.watermark_ms == b.watermark_ms && a.idle == b.idle && a.caught_up == b.caught_up;
}

/* An i64 watermark, then a u8 with 1 for idle and 2 for caught up. */
static inline void frontier_write(struct buffer *out, struct frontier frontier)
{
    buffer_i64(out, frontier.watermark_ms);
    buffer_u8(out, (uint8_t)(frontier.idle | frontier.caught_up << 1));
}

static inline struct frontier frontier_read(struct reader *in)
{
    int64_t watermark_ms = reader_i64(in, "a watermark");
    uint8_t flags = reader_u8(in, "a watermark");
    return (struct frontier){watermark_ms, (flags & 1) != 0, (flags & 2) != 0};
}

/* shuffle.c */
/* NULL if the edge is no crossing of this task. */
struct crossing *crossing_open(struct flow *flow, const struct edge *edge);
void crossing_close(struct crossing *crossing);
void crossing_send(struct flow *flow, struct crossing *crossing, const struct rows *rows);
/* Sends the rows that wait, and then the frontier if it has changed. */
void crossing_flush(struct flow *flow, struct crossing *crossing);

/* memory.c */
void flow_remember(struct flow *flow);
void flow_recall(struct flow *flow);

/* reports.c */
/* Empty if it is not known. */
leat_bytes flow_input_name(const struct flow *flow, uint32_t input);
uint32_t flow_name_input(struct flow *flow, leat_bytes name);
/* Between epochs. Once there are too many names, keeps only those of the task's own splits. */
void flow_prune_input_names(struct flow *flow);
