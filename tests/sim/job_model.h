/* A job's input, and what must come of it. This knows nothing of the engine.
 *   J1  Each event takes effect once, as does each timer. An aborted event never does.
 *   J2  A key's results follow from each other: each is what the state of the one before gives.
 *       They keep the order of each partition, and no timer fires early.
 *   J3  Each window has one result, which is that of its events that were not late.
 *   J4  Each late event and each bad one is reported once.
 *   J5  The user's own sink gets just the results that the topic does.
 *   J6  Trimming takes nothing that a kept manifest needs.
 *   J7  No process fails.
 *   J8  Once the faults end, every result appears.
 * A weaker guarantee lets a topic's records repeat, or be missing. The state is exact under all. */
#pragma once

#include <leat/stream.h>

#include "tests/sim/history.h"

#define EVENT_PARTITIONS 3
#define KEYS 6
#define WINDOW_MS 100
#define SPAN_MS 400 /* Of the windows that add up all keys' windows. */
#define DELAY_MS 30
#define ALARM_AFTER_MS 150
#define ALARM_EVERY 4 /* Events. */
#define SWITCHES 4

enum flaw {
    FLAW_NONE,
    FLAW_MALFORMED,
    FLAW_NO_TIME,
    FLAW_REFUSED, /* By the callback, for its value below zero. The windows take it. */
};

/* What the keyed callback gives for an event, or for its timer. */
struct deed {
    int64_t key;
    int64_t number; /* Of the key's deeds, from 1. */
    int64_t id;
    int64_t is_alarm;
    int64_t digest;   /* Of the key's values, in their order. */
    int64_t switches; /* A bit for each entry in the key's map. */
    int64_t now_ms;
};

/* Its id is its index. */
struct job_event {
    int32_t partition;
    int64_t key;
    int64_t value;
    int64_t time_ms;
    enum flaw flaw;
    bool is_late;
    unsigned late_reports; /* These are times seen. */
    unsigned dead_letters;
    unsigned deeds[2];     /* By `is_alarm`. */
    struct deed read[2];   /* The last of them. */
    struct deed stored[2]; /* Its number is 0 until then. */
};

struct window_sum {
    int64_t key; /* KEYS for a span. */
    int64_t start_ms;
    int64_t count;
    int64_t sum;
    unsigned seen; /* Times. Where partitions go idle, it is then taken from the two above. */
};

struct key_chain {
    struct deed last;
    int64_t next_ids[EVENT_PARTITIONS];
};

struct job_model {
    struct history *history; /* For violations. */
    leat_guarantee guarantee;
    bool has_topics; /* Otherwise the user's own sink is the only one. */
    /* Partitions go idle, so which events are late depends on the run. Each window then has those
     * that were not reported as late. */
    bool idles;
    VECTOR(struct job_event) events;
    VECTOR(struct window_sum) windows;
    int64_t now_ms; /* Event time. */
    int64_t greatest_ms[EVENT_PARTITIONS];
    int64_t closed_ms; /* Windows that start before this must have a result. */
    struct key_chain chains[KEYS];
    VECTOR(struct store_writer {
        char name[33];
        int64_t number;
    })
    writers;
};

static inline int64_t digest_with(int64_t digest, int64_t value)
{
    return (digest * 31 + value + 1) % 1000003;
}

void model_free(struct job_model *model);
void model_draw_event(struct job_model *model, struct rng *rng);
/* Adds an event for each key and partition, so late in time that all earlier windows end. */
void model_close(struct job_model *model);
void event_format(const struct job_event *event, int64_t id, struct buffer *out);

/* These take what was committed. */
void model_see_deed(struct job_model *model, const struct deed *deed);
void model_see_window(struct job_model *model, const struct window_sum *result);
void model_see_late(struct job_model *model, int64_t id);
void model_see_dead_letter(struct job_model *model, int64_t id);
/* Whether the user's own sink has yet to store this epoch. From then on it has. */
bool model_admit_epoch(struct job_model *model, const char *writer, int64_t number);
void model_see_stored(struct job_model *model, const struct deed *deed);

/* Whether every result is there. With `whole`, also those that the guarantee lets go. If not,
 * `lack` says which. */
bool model_is_complete(const struct job_model *model, bool whole, leat_error *lack);
/* Once nothing more will come. */
void model_audit(struct job_model *model);
