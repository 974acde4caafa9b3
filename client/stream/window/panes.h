/* A record for each key and window, with its timers: when it fires, and when it goes.
 *
 *   panes, items    by the row's key and the pane's birth span (two sorted numbers of 8 bytes): a
 *                   struct pane_record, and then its tally
 *   shown           by the same, if windows may fire again: see outlet.h
 *   index           a sorted map for each row's key, from a pane's start to its birth span. Unless
 *                   windows merge, the name has the end too.
 *   timers, clock   by the pane's key, in event time and in processing time */
#pragma once

#include "client/stream/state/timers.h"
#include "client/stream/window/operators.h"

#define SPAN_BYTES 16

struct pane_record {
    struct span span;
    int64_t latest_ms; /* Among its rows' times. */
    int64_t new_rows;
    int64_t note;
    int64_t ended;
    /* What its timers are set for, or END_OF_TIME. The first may be early, as a session grows. */
    int64_t due_ms;
    int64_t event_timer_ms;
    int64_t clock_timer_ms;
};

struct panes {
    struct op *op;
    const struct window_summary *config;
    const struct window_plan *plan;
    struct outlet outlet;
    leat_scope scope; /* For the assigner and the trigger. */
    struct state_table *table;
    struct state_table *items;
    struct state_table *shown;
    struct state_table *index_table;
    struct sorted index;
    struct timers *timers;
    struct timers *clock;
    struct buffer key_bytes[2];
    struct buffer joined;
};

void panes_open(struct panes *panes, struct op *op);
/* Harmless on zero. */
void panes_close(struct panes *panes);

/* Adds the row to the key's window of that span, which may merge others. False if it is bad. */
bool panes_add(struct panes *panes, struct span span, const struct rows *rows, size_t row);
/* Deals with the timers that are due, and sets the operator's hold and its next tick. */
void panes_advance(struct panes *panes);
/* Only the latter. */
void panes_plan_ahead(struct panes *panes);
void panes_look_up(struct panes *panes, const struct state_key *key, struct builder *answer);
