/* Finding patterns among the rows of each key, in the order of event time. Include <leat/stream.h>.
 * "A and B in either order, then C from 5 to 15 seconds later":
 *
 *     leat_pattern *a = leat_pattern_step(pipeline, "a", is_a, NULL);     (and so b and c)
 *     leat_pattern *both = leat_pattern_any_order(LEAT_PATTERNS(a, b), NULL);
 *     leat_pattern *all = leat_pattern_then(both, c, LEAT_GAP(.min_ms = 5000, .max_ms = 15000));
 *     leat_stream *alarms = leat_find(leat_key_by(readings, "sensor"), all,
 *         LEAT_FIND(.columns = "sensor text", .on_match = raise_alarm, .within_ms = 60000));
 *
 * Patterns belong to their pipeline and never change, so one may be a part of many. */
#ifndef LEAT_STREAM_PATTERN_H
#define LEAT_STREAM_PATTERN_H

#include <leat/stream/pipeline.h>
#include <leat/stream/row.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- The rows of a match, or of a part of one. They last until the callback returns. ----------
 */

typedef struct leat_match leat_match;

/* In these, a NULL `step` means all of them. A name that is no step's fails the callback. */
LEAT_API size_t leat_match_count(const leat_match *match, const char *step);
/* Counts from 0, or back from -1 for the last. NULL if there is no such row. */
LEAT_API const leat_row *leat_match_row(const leat_match *match, const char *step, int64_t index);
/* The name of the step that took leat_match_row(match, NULL, index), or NULL. */
LEAT_API const char *leat_match_step(const leat_match *match, int64_t index);

/* ---- Building a pattern -----------------------------------------------------------------------
 */

typedef struct leat_pattern leat_pattern;

/* `so_far` has the rows that were taken before `row`. A row on which it fails is bad, and has no
 * effect on any match. It may run any number of times for a row. */
typedef bool leat_step_condition(void *context, const leat_row *row, const leat_match *so_far,
                                 leat_scope *scope);

/* One row that meets the condition, or with NULL any row. Steps that differ need different names.
 */
LEAT_API leat_pattern *leat_pattern_step(leat_pipeline *pipeline, const char *name,
                                         leat_step_condition *condition, void *context);

/* Which rows of the key may be passed over between two rows of a match. */
typedef enum leat_contiguity {
    LEAT_RELAXED = 0,   /* Those that no step that may come next can take. */
    LEAT_STRICT = 1,    /* None. */
    LEAT_ANY_LATER = 2, /* Any, so every later row that fits is tried. */
} leat_contiguity;

/* What lies between the last row of one part and the first of the next. Where a part takes no rows,
 * the gap after it is the one that counts. */
typedef struct leat_gap {
    size_t size;
    leat_contiguity contiguity;
    int64_t min_ms;             /* The time between them is at least this, */
    int64_t max_ms;             /* and at most this. 0 is no limit. */
    const leat_pattern *absent; /* A step that no row between them may meet. */
} leat_gap;
#define LEAT_GAP(...) (&(leat_gap){.size = sizeof(leat_gap), __VA_ARGS__})

LEAT_API leat_pattern *leat_pattern_then(leat_pattern *first, leat_pattern *second,
                                         const leat_gap *gap);

/* In C, the two arguments for a list of patterns. */
#define LEAT_PATTERNS(...)                \
    (leat_pattern *const[]){__VA_ARGS__}, \
        sizeof((leat_pattern *const[]){__VA_ARGS__}) / sizeof(leat_pattern *)

/* One of the parts. An earlier one is preferred. */
LEAT_API leat_pattern *leat_pattern_any_of(leat_pattern *const *parts, size_t count);
/* All of at most 6 parts, one after another in any order. */
LEAT_API leat_pattern *leat_pattern_any_order(leat_pattern *const *parts, size_t count,
                                              const leat_gap *gap);

typedef struct leat_repeat {
    size_t size;
    int32_t min;
    int32_t max;    /* 0 is no limit. */
    bool reluctant; /* Fewer times are preferred to more. */
} leat_repeat;
#define LEAT_REPEAT(...) (&(leat_repeat){.size = sizeof(leat_repeat), __VA_ARGS__})

/* `gap` lies between one time and the next. */
LEAT_API leat_pattern *leat_pattern_repeat(leat_pattern *part, const leat_repeat *times,
                                           const leat_gap *gap);

/* ---- Looking for it ---------------------------------------------------------------------------
 */

/* Which matches are given. But for the last of these, a row starts at most one, the preferred one,
 * which is given once no better one can come. */
typedef enum leat_skip {
    LEAT_SKIP_TO_NEXT = 0, /* Every row may start a match. */
    /* With these three, a match also waits until all that started before it are decided. */
    LEAT_SKIP_PAST_LAST = 1, /* The next match starts after the last row of this one, */
    LEAT_SKIP_TO_FIRST = 2,  /* or no sooner than the first row that `skip_step` took, */
    LEAT_SKIP_TO_LAST = 3,   /* or its last. */
    LEAT_SKIP_NOTHING = 4,   /* Every match, as soon as it is complete. */
} leat_skip;

/* What it emits has the event time at which the match was decided. If it fails, the last row of the
 * match is the bad one. */
typedef void leat_match_function(void *context, const leat_match *match, leat_scope *scope);

typedef struct leat_find_options {
    size_t size;
    const char *columns; /* Of the output: the input's. */
    leat_match_function *on_match;
    /* Optional. Time ran out for the last partial match that a row had started, and it gave none.
     */
    leat_match_function *on_timeout;
    void *context;

    int64_t within_ms; /* From the first row to the last, at most. 0 is no limit. */
    /* A step that no row may meet after the last, until `absent_ms` later, that time included. */
    const leat_pattern *absent;
    int64_t absent_ms;

    leat_skip skip;
    const char *skip_step;
    int32_t
        max_partial_matches; /* 10,000, for each key. With more, running fails with LEAT_FULL. */
} leat_find_options;
#define LEAT_FIND(...) (&(leat_find_options){.size = sizeof(leat_find_options), __VA_ARGS__})

/* A row waits until the watermark has passed its time, and is late if that has already happened. */
LEAT_API leat_stream *leat_find(leat_stream *input, const leat_pattern *pattern,
                                const leat_find_options *options);

#ifdef __cplusplus
}
#endif

#endif
