/* Runs an automaton over the rows of one key. It knows a row only by its number and its time, and
 * asks its host which steps the row meets.
 *   M1  Rows come in the order of time, and their numbers rise by one.
 *   M2  Partial matches are kept in order of preference: by the row that started them, then by
 *       their moves (A1). Taking a row is better than passing over it.
 *   M3  What it reports, and at what time, depends on the rows alone, and not on when
 *       matcher_pass() is called. */
#pragma once

#include "client/stream/pattern/trail.h"

#define STRETCHES_MAX 4194304 /* In all the partial matches of one key. */

struct match_rules {
    struct automaton automaton;
    int64_t span_ms; /* From the first row to the last, included. END_OF_TIME is no limit. */
    uint32_t absent; /* Or NO_STEP. */
    int64_t absent_ms;
    leat_skip skip;
    uint32_t skip_step;
    size_t max_partials;
    bool reports_timeouts;
};

/* Whether there can be a partial match that no passing of time decides. */
bool match_rules_wait_for_ever(const struct match_rules *rules);

struct matcher_host {
    /* Whether the row at hand meets a step. */
    bool (*meets)(void *context, uint32_t step, struct trail so_far);
    /* `at_ms` is END_OF_TIME for a match that only the end of the input decided. */
    void (*report)(void *context, struct trail trail, bool timed_out, int64_t at_ms);
    void *context;
};

struct generation {
    VECTOR(struct partial) partials;
    VECTOR(struct stretch) stretches; /* Of all of them, and perhaps of some that have gone. */
};

/* Set the first two, and leave the rest zero. */
struct matcher {
    const struct match_rules *rules;
    struct matcher_host host;
    struct generation now;
    struct generation next;
    bool took; /* Some partial match took the row that was last tried. */
};

void matcher_free(struct matcher *matcher);

/* Replaces its partial matches with those that were saved. No bytes are none. */
void matcher_load(struct matcher *matcher, leat_bytes saved);
void matcher_save(const struct matcher *matcher, struct buffer *out);
/* Those of all its partial matches, for the caller to reorder. They last until a row is tried. */
struct stretch *matcher_list_stretches(struct matcher *matcher, size_t *count);

/* No row can come any more before `time_ms`, or with END_OF_TIME at all. */
void matcher_pass(struct matcher *matcher, int64_t time_ms);
/* The time that must be passed for anything to happen without a row, or END_OF_TIME. */
int64_t matcher_deadline_ms(const struct matcher *matcher);

/* After matcher_pass() to its time: works out what a row would do, and changes nothing yet.
 * LEAT_FULL names the limit that it would exceed. */
MUST_USE leat_status matcher_try(struct matcher *matcher, uint64_t number, int64_t time_ms,
                                 leat_error *err);
/* Lets the row that was tried have that effect, and reports the matches that it decides. */
void matcher_accept(struct matcher *matcher, int64_t time_ms);
