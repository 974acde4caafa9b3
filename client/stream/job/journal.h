/* The events of an epoch. Whatever a replay has to repeat reaches the flow through here, both the
 * first time and in the replay. An entry holds them one after another, in the terms of fields.h:
 *
 *   number kind, and then
 *   split       number vertex, text input, signed partition: the one that later events are about
 *   any other   signed value */
#pragma once

#include "client/stream/flow/flow.h"
#include "client/stream/io/source.h"
#include "client/stream/job/fields.h"

enum event_kind {
    EVENT_SPLIT,
    EVENT_TICK,    /* The clock. */
    EVENT_RECORDS, /* One push of all that lies before the split's next offset plus the value. */
    EVENT_SKIP,    /* The next offset, past a gap. */
    EVENT_QUIET,   /* For how long. */
    EVENT_END,
    EVENT_CAUGHT_UP,
    EVENT_PARCEL, /* The next one in the shuffle. */
};

struct event {
    enum event_kind kind;
    int64_t value;
    struct source *source;
    struct split *split;
};

/* Zero, but for the first two fields, is ready. */
struct journal {
    struct flow *flow;
    bool sums; /* Off for a task that can never be replayed. */
    bool writes;
    int64_t due_ms; /* The clock is moved to this before the next event. */
    int64_t clock_ms;

    /* Of the epoch under way. */
    struct buffer events;
    const struct split *split;
    bool has_input;
    uint64_t input_bytes;
    uint64_t input_sum;
    uint64_t output_sum;
};

void journal_begin_epoch(struct journal *journal);

/* Moves the clock to `due_ms`. With `always`, even if it is there already. */
void journal_tick(struct journal *journal, bool always);
void journal_records(struct journal *journal, struct source *source, struct split *split,
                     const leat_record *records, size_t count);
void journal_parcel(struct journal *journal, leat_bytes parcel);
/* For any other kind. */
void journal_play(struct journal *journal, const struct event *event);

void journal_sum_record(struct journal *journal, const char *topic, const leat_record *record);
void journal_sum_parcel(struct journal *journal, uint32_t task, leat_bytes parcel);
void journal_sum_bytes(struct journal *journal, leat_bytes output);

/* Reads the next event into one that holds the last, and starts as zero. False on damage. */
bool journal_read(const struct journal *journal, const leat_pipeline *pipeline, struct reader *in,
                  struct event *event);
