/* What an aggregating operator emits: rows of the key, the window and a tally's results. */
#pragma once

#include "client/stream/aggregate/tally.h"

/* The config of every such operator. */
struct summary {
    struct aggregation aggregation;
    const struct window_plan *window; /* NULL for a running aggregate. */
    bool has_span;                    /* Its rows have window_start and window_end. */
    bool keeps_empty;                 /* A tally of no rows has a result too. */
    bool per_batch;

    leat_window_function *function; /* If there is one, its rows take the results' place. */
    void *context;
    struct schema function_columns;

    /* Set by summary_give(). */
    struct schema key;
    struct schema held; /* The key, the window and the results. */
    const leat_stream *output;
};

/* Adds the vertex's input and its main output, which the caller may mark as `updating` or not.
 * NULL after refusing. */
leat_stream *summary_give(struct summary *summary);

/* One occasion for a result. */
struct firing {
    leat_bytes key;
    int64_t start_ms; /* These two only if the summary has a span. */
    int64_t end_ms;
    bool ended;
    int64_t time_ms;
    struct origin origin;
};

struct outlet {
    struct op *op;
    const struct summary *summary;
    struct tallier tallier;
    leat_scope scope;
    struct builder key;
    struct builder given; /* To the function. */
    struct builder made;  /* By it. */
    struct builder fresh;
    struct buffer encoded;
};

void outlet_open(struct outlet *outlet, struct op *op);
/* Harmless on zero. */
void outlet_close(struct outlet *outlet);

/* Adds the tally's rows to `out`. If the user's code fails, the window is counted as one bad row,
 * nothing is added, and it returns false. */
bool outlet_build(struct outlet *outlet, const struct firing *firing, const struct tally *tally,
                  struct builder *out);
/* Emits them, for good. */
void outlet_emit(struct outlet *outlet, const struct firing *firing, const struct tally *tally);
/* Emits them in place of those that `shown` has for the tally's key, if they differ, and keeps them
 * there: for each a byte 01, and then its cells after the key. Two such values may be joined. */
void outlet_revise(struct outlet *outlet, const struct firing *firing, const struct tally *tally,
                   struct state_table *shown);
/* For a look-up: adds rows of the summary's `held` columns. */
void outlet_peek(struct outlet *outlet, const struct firing *firing, const struct tally *tally,
                 struct builder *answer);

/* The window as the user's code sees it. `key` is filled in; both last until the next call. */
leat_pane outlet_pane(struct outlet *outlet, const struct firing *firing, leat_row *key,
                      leat_scope *scope);
/* Counts a window on which the user's code failed as a bad row. */
void outlet_reject(struct outlet *outlet, const struct firing *firing, const char *cause);
/* For a result that has no window's time: that of its cause, unless the watermark has passed it. */
int64_t outlet_time(const struct outlet *outlet, int64_t cause_ms);
