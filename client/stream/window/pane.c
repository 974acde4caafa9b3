#include "client/stream/window/pane.h"

struct span_name span_name_of(struct span span)
{
    struct span_name name;
    store_u64(name.bytes, (uint64_t)span.start_ms ^ (uint64_t)INT64_MIN);
    store_u64(name.bytes + 8, (uint64_t)span.end_ms ^ (uint64_t)INT64_MIN);
    return name;
}

leat_bytes pane_index_name(const struct panes *panes, const struct span_name *name)
{
    return bytes_of(name->bytes, window_merges(panes->plan) ? 8 : SPAN_BYTES);
}

struct sorted *pane_index(struct panes *panes, const struct state_key *row_key)
{
    sorted_aim(&panes->index, panes->index_table, row_key);
    return &panes->index;
}

static void hold(struct pane *pane, const void *record)
{
    pane->record = (struct pane_record *)record;
    pane->tally.cells = record == NULL ? NULL : pane->record + 1;
}

void pane_find(struct panes *panes, size_t hand, const struct state_key *row_key,
               const uint8_t *birth, struct pane *pane)
{
    struct state *state = panes->op->state;
    *pane = (struct pane){
        *row_key,
        state_subkey(state, row_key, bytes_of(birth, SPAN_BYTES), &panes->key_bytes[hand]),
        .tally = {NULL, state, panes->items, &pane->key}};
    hold(pane, state_get(panes->table, &pane->key).data);
}

void pane_change(struct panes *panes, struct pane *pane)
{
    size_t size = sizeof(struct pane_record) + panes->config->summary.aggregation.tally_bytes;
    hold(pane, state_resize(panes->table, &pane->key, size));
}

void pane_list(struct panes *panes, const struct pane *pane, bool listed)
{
    struct span_name name = span_name_of(pane->record->span);
    struct sorted *index = pane_index(panes, &pane->row_key);
    leat_bytes birth = bytes_of(pane->key.bytes.data + pane->row_key.bytes.size, SPAN_BYTES);
    (void)(listed ? sorted_put(index, pane_index_name(panes, &name), birth)
                  : sorted_remove(index, pane_index_name(panes, &name)));
}

static void set_timer(struct timers *timers, const struct pane *pane, enum tag tag, int64_t *set_ms,
                      int64_t at_ms)
{
    if (*set_ms == at_ms)
        return;
    if (*set_ms != END_OF_TIME)
        (void)timers_cancel(timers, &pane->key, *set_ms, tag);
    if (at_ms != END_OF_TIME)
        timers_set(timers, &pane->key, at_ms, tag);
    *set_ms = at_ms;
}

void pane_set_due(struct panes *panes, const struct pane *pane, int64_t at_ms)
{
    set_timer(panes->plan->options.processing_time ? panes->clock : panes->timers, pane, TAG_DUE,
              &pane->record->due_ms, at_ms);
}

void pane_set_timers(struct panes *panes, const struct pane *pane, int64_t event_ms,
                     int64_t clock_ms)
{
    set_timer(panes->timers, pane, TAG_TRIGGER, &pane->record->event_timer_ms, event_ms);
    set_timer(panes->clock, pane, TAG_TRIGGER, &pane->record->clock_timer_ms, clock_ms);
}

void pane_forget(struct panes *panes, struct pane *pane)
{
    pane_set_due(panes, pane, END_OF_TIME);
    pane_set_timers(panes, pane, END_OF_TIME, END_OF_TIME);
    pane_list(panes, pane, false);
    tally_clear(&panes->outlet.tallier, &pane->tally);
    if (panes->shown != NULL)
        (void)state_remove(panes->shown, &pane->key);
    (void)state_remove(panes->table, &pane->key);
}
