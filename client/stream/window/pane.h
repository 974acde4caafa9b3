/* One of the records of panes.h: finding it, and keeping its index and its timers in step. */
#pragma once

#include "client/stream/window/panes.h"

enum tag {
    TAG_DUE,
    TAG_TRIGGER,
};

/* A pane in hand. It is not moved, since its tally points at its key. */
struct pane {
    struct state_key row_key;
    struct state_key key;
    struct pane_record *record;
    struct tally tally;
    struct origin origin; /* Of what it emits. */
};

struct span_name {
    uint8_t bytes[SPAN_BYTES];
};

struct span_name span_name_of(struct span span);
/* As much of it as names a pane in the index. */
leat_bytes pane_index_name(const struct panes *panes, const struct span_name *name);
struct sorted *pane_index(struct panes *panes, const struct state_key *row_key);

/* Takes a pane in one of two hands, to read. Its record is NULL if there is no such pane. */
void pane_find(struct panes *panes, size_t hand, const struct state_key *row_key,
               const uint8_t *birth, struct pane *pane);
/* Lets it be changed. If there was none, it is all zeros. */
void pane_change(struct panes *panes, struct pane *pane);
/* Puts it in the index under its present span, or takes it out. */
void pane_list(struct panes *panes, const struct pane *pane, bool listed);
void pane_set_due(struct panes *panes, const struct pane *pane, int64_t at_ms);
/* The trigger's. */
void pane_set_timers(struct panes *panes, const struct pane *pane, int64_t event_ms,
                     int64_t clock_ms);
/* Removes all trace of it. */
void pane_forget(struct panes *panes, struct pane *pane);
