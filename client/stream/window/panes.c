#include "client/stream/window/pane.h"

void panes_open(struct panes *panes, struct op *op)
{
    panes->op = op;
    panes->config = op->config;
    panes->plan = panes->config->summary.window;
    outlet_open(&panes->outlet, op);
    scope_init(&panes->scope, op);
    panes->scope.main = NULL;
    panes->table = operator_table(op, "panes", 0);
    panes->items = tallier_items(&panes->outlet.tallier, "items", 0);
    if (panes->config->revises)
        panes->shown = operator_table(op, "shown", 0);
    panes->index_table = operator_table(op, "index", 0);
    panes->timers = timers_open(operator_table(op, "timers", 0));
    panes->clock = timers_open(operator_table(op, "clock", 0));
    panes_plan_ahead(panes);
}

void panes_close(struct panes *panes)
{
    outlet_close(&panes->outlet);
    sorted_free(&panes->index);
    timers_close(panes->timers);
    timers_close(panes->clock);
    for (size_t i = 0; i < COUNT_OF(panes->key_bytes); i++)
        buffer_free(&panes->key_bytes[i]);
    buffer_free(&panes->joined);
}

/* ---- Firing ---------------------------------------------------------------------------------- */

/* A row at a session's very end still joins it, so time must pass the end. */
static int64_t ending_ms(const struct panes *panes, const struct pane_record *record)
{
    if (panes->plan->kind == WINDOW_GLOBAL)
        return END_OF_TIME - 1;
    return record->span.end_ms + window_merges(panes->plan);
}

static int64_t next_due_ms(const struct panes *panes, const struct pane_record *record)
{
    return ending_ms(panes, record) + (record->ended ? panes->config->lateness_ms : 0);
}

static struct firing firing_of(const struct panes *panes, const struct pane *pane)
{
    const struct pane_record *record = pane->record;
    int64_t time_ms = panes->config->summary.has_span
                          ? record->span.end_ms - 1
                          : outlet_time(&panes->outlet, record->latest_ms);
    return (struct firing){
        pane->row_key.bytes, record->span.start_ms, record->span.end_ms, record->ended, time_ms,
        pane->origin};
}

static leat_firing decide(const struct panes *panes, leat_trigger_event *event)
{
    const leat_window_options *options = &panes->plan->options;
    bool fires = event->cause != LEAT_TRIGGER_ROW || event->pane->ended || panes->config->eager ||
                 (options->early_rows > 0 && event->new_rows >= options->early_rows);
    if (fires)
        event->clock_timer_ms = END_OF_TIME;
    else if (options->early_ms > 0 && event->clock_timer_ms == END_OF_TIME)
        event->clock_timer_ms = operator_now(panes->op) + options->early_ms;
    return fires ? LEAT_FIRE : LEAT_HOLD;
}

/* If the user's trigger fails, it is as if it had not been asked. */
static leat_firing ask_trigger(struct panes *panes, const struct firing *firing,
                               leat_trigger_event *event)
{
    const leat_window_options *options = &panes->plan->options;
    leat_scope *scope = &panes->scope;
    leat_row key;
    leat_pane shown = outlet_pane(&panes->outlet, firing, &key, scope);
    leat_trigger_event asked = *event;
    asked.pane = &shown;
    scope_begin(scope, &(struct stamp){firing->time_ms, NO_TIME, 1, firing->origin});
    leat_firing verdict = options->trigger(options->context, &asked, scope);
    if (verdict != LEAT_HOLD && verdict != LEAT_FIRE && verdict != LEAT_DISCARD)
        leat_fail(scope, "the trigger returned %d, which is no leat_firing", (int)verdict);
    if (!scope_end(scope)) {
        outlet_reject(&panes->outlet, firing, scope->error.message);
        return LEAT_HOLD;
    }
    /* A timer that is set for the past comes when time next moves, so it cannot loop. */
    int64_t reached_ms = panes->op->watermark_ms;
    event->note = asked.note;
    if (asked.event_timer_ms != event->event_timer_ms)
        event->event_timer_ms = MAX(asked.event_timer_ms, reached_ms + (reached_ms < END_OF_TIME));
    if (asked.clock_timer_ms != event->clock_timer_ms)
        event->clock_timer_ms = MAX(asked.clock_timer_ms, operator_now(panes->op) + 1);
    return verdict;
}

/* With `stale`, its last result is of a span that it has outgrown, so that is replaced at once. */
static void consult(struct panes *panes, struct pane *pane, leat_trigger_cause cause,
                    const leat_row *row, bool stale)
{
    struct pane_record *record = pane->record;
    struct firing firing = firing_of(panes, pane);
    leat_pane brief = {.ended = firing.ended};
    leat_trigger_event event = {cause,
                                &brief,
                                row,
                                record->new_rows,
                                record->note,
                                record->event_timer_ms,
                                record->clock_timer_ms};
    leat_firing verdict = panes->plan->options.trigger == NULL
                              ? decide(panes, &event)
                              : ask_trigger(panes, &firing, &event);
    record->note = event.note;
    pane_set_timers(panes, pane, event.event_timer_ms, event.clock_timer_ms);
    if (panes->shown != NULL && (verdict == LEAT_FIRE || stale))
        outlet_revise(&panes->outlet, &firing, &pane->tally, panes->shown);
    else if (verdict == LEAT_FIRE)
        outlet_emit(&panes->outlet, &firing, &pane->tally);
    if (verdict == LEAT_DISCARD || (verdict == LEAT_FIRE && panes->plan->options.purges))
        tally_clear(&panes->outlet.tallier, &pane->tally);
    if (verdict != LEAT_HOLD)
        record->new_rows = 0;
}

/* Forgets a pane that a new one could stand in for, and otherwise sees that it will come due. */
static void put_down(struct panes *panes, struct pane *pane)
{
    const struct pane_record *record = pane->record;
    bool is_blank = tally_rows(&pane->tally) == 0 && panes->plan->options.trigger == NULL &&
                    !window_merges(panes->plan) &&
                    (panes->shown == NULL || state_get(panes->shown, &pane->key).data == NULL);
    if (is_blank)
        pane_forget(panes, pane);
    else
        pane_set_due(panes, pane, MIN(record->due_ms, next_due_ms(panes, record)));
}

/* ---- Adding ---------------------------------------------------------------------------------- */

/* Takes in the first hand the earliest pane that the span overlaps or touches, if there is one.
 * Returns how many there are. */
static size_t find_touched(struct panes *panes, const struct state_key *row_key, struct span span,
                           struct pane *pane)
{
    struct sorted *index = pane_index(panes, row_key);
    struct span_name after = span_name_of((struct span){span.end_ms + 1, 0});
    struct span_name birth = span_name_of(span);
    struct sorted_item item;
    size_t count = 0;
    for (bool more = sorted_before(index, pane_index_name(panes, &after), &item); more;
         more = sorted_previous(index, &item)) {
        pane_find(panes, 0, row_key, item.value.data, pane);
        if (pane->record->span.end_ms < span.start_ms)
            break;
        count++;
        if (pane->record->span.start_ms <= span.start_ms)
            return count;
        memcpy(birth.bytes, item.value.data, SPAN_BYTES);
    }
    pane_find(panes, 0, row_key, birth.bytes, pane);
    return count;
}

/* Merges the key's next pane into this one. */
static void absorb_next(struct panes *panes, struct pane *pane)
{
    struct pane_record *record = pane->record;
    struct span_name after = span_name_of((struct span){record->span.start_ms + 1, 0});
    struct sorted_item item;
    ASSERT(sorted_at_or_after(pane_index(panes, &pane->row_key), pane_index_name(panes, &after),
                              &item));
    struct pane next;
    pane_find(panes, 1, &pane->row_key, item.value.data, &next);
    pane_change(panes, &next);
    tally_merge(&panes->outlet.tallier, &pane->tally, &next.tally);
    record->span.end_ms = next.record->span.end_ms;
    record->new_rows += next.record->new_rows;
    pane_set_timers(panes, pane, MIN(record->event_timer_ms, next.record->event_timer_ms),
                    MIN(record->clock_timer_ms, next.record->clock_timer_ms));
    leat_bytes shown = panes->shown == NULL ? (leat_bytes){0} : state_get(panes->shown, &next.key);
    if (shown.data != NULL) {
        leat_bytes own = state_get(panes->shown, &pane->key);
        panes->joined.size = 0;
        buffer_put(&panes->joined, own.data, own.size);
        buffer_put(&panes->joined, shown.data, shown.size);
        state_put(panes->shown, &pane->key, buffer_bytes(&panes->joined));
    }
    pane_forget(panes, &next);
}

/* Makes the pane hold the span and the `others` that it touches. Returns whether it grew. */
static bool grow(struct panes *panes, struct pane *pane, struct span span, size_t others)
{
    struct span *own = &pane->record->span;
    if (span.start_ms >= own->start_ms && span.end_ms <= own->end_ms)
        return false;
    for (; others > 0; others--)
        absorb_next(panes, pane);
    own->end_ms = MAX(own->end_ms, span.end_ms);
    if (span.start_ms < own->start_ms) {
        pane_list(panes, pane, false);
        own->start_ms = span.start_ms;
        pane_list(panes, pane, true);
    }
    return true;
}

bool panes_add(struct panes *panes, struct span span, const struct rows *rows, size_t row)
{
    const struct state_key *row_key = &panes->op->keys[row];
    struct pane pane;
    size_t touched = 0;
    if (window_merges(panes->plan))
        touched = find_touched(panes, row_key, span, &pane);
    else
        pane_find(panes, 0, row_key, span_name_of(span).bytes, &pane);
    bool is_new = pane.record == NULL;
    pane_change(panes, &pane);
    struct pane_record *record = pane.record;
    if (is_new) {
        *record =
            (struct pane_record){span, NO_TIME, .due_ms = END_OF_TIME,
                                 .event_timer_ms = END_OF_TIME, .clock_timer_ms = END_OF_TIME};
        pane_list(panes, &pane, true);
    }
    if (!tally_add_row(&panes->outlet.tallier, &pane.tally, rows, row)) {
        if (is_new)
            pane_forget(panes, &pane);
        return false;
    }
    bool grew = touched > 0 && grow(panes, &pane, span, touched - 1);
    bool stale = grew && panes->shown != NULL && state_get(panes->shown, &pane.key).data != NULL;
    if (is_new || grew)
        record->ended = ending_ms(panes, record) <= windows_reached_ms(panes->op);
    record->latest_ms = MAX(record->latest_ms, rows->times_ms[row]);
    record->new_rows++;
    pane.origin = rows->origins[row];
    consult(panes, &pane, LEAT_TRIGGER_ROW, &(leat_row){rows, row, &panes->scope}, stale);
    put_down(panes, &pane);
    return true;
}

/* ---- Time ------------------------------------------------------------------------------------ */

static void ring(struct panes *panes, const struct due_timer *timer, bool by_clock)
{
    leat_bytes bytes = timer->key.bytes;
    bytes.size -= SPAN_BYTES;
    struct state_key row_key = state_key_of(panes->op->state, bytes);
    struct pane pane;
    pane_find(panes, 0, &row_key, bytes.data + bytes.size, &pane);
    ASSERT(pane.record != NULL);
    pane.row_key.bytes.data = pane.key.bytes.data; /* The timer's own will not last. */
    pane_change(panes, &pane);
    struct pane_record *record = pane.record;
    if (timer->tag == TAG_TRIGGER) {
        *(by_clock ? &record->clock_timer_ms : &record->event_timer_ms) = END_OF_TIME;
        if (!by_clock || panes->op->watermark_ms != END_OF_TIME)
            consult(panes, &pane, by_clock ? LEAT_TRIGGER_CLOCK_TIMER : LEAT_TRIGGER_EVENT_TIMER,
                    NULL, false);
        put_down(panes, &pane);
        return;
    }
    record->due_ms = END_OF_TIME;
    if (!record->ended && next_due_ms(panes, record) <= timer->at_ms) {
        record->ended = true;
        consult(panes, &pane, LEAT_TRIGGER_END, NULL, false);
    }
    if (record->ended && next_due_ms(panes, record) <= timer->at_ms)
        pane_forget(panes, &pane);
    else
        put_down(panes, &pane);
}

void panes_plan_ahead(struct panes *panes)
{
    struct op *op = panes->op;
    int64_t behind_ms = panes->config->lateness_ms + window_merges(panes->plan);
    op->hold_ms = time_shift(windows_reached_ms(op), -behind_ms);
    op->wake_ms = timers_next_ms(panes->clock);
}

void panes_advance(struct panes *panes)
{
    struct op *op = panes->op;
    struct due_timer timer;
    while (!operator_failed(op) && timers_pop(panes->timers, op->watermark_ms, &timer))
        ring(panes, &timer, false);
    int64_t now_ms = op->watermark_ms == END_OF_TIME ? END_OF_TIME : operator_now(op);
    while (!operator_failed(op) && timers_pop(panes->clock, now_ms, &timer))
        ring(panes, &timer, true);
    panes_plan_ahead(panes);
}

void panes_look_up(struct panes *panes, const struct state_key *key, struct builder *answer)
{
    struct sorted *index = pane_index(panes, key);
    struct sorted_item item;
    for (bool more = sorted_first(index, &item); more; more = sorted_next(index, &item)) {
        struct pane pane;
        pane_find(panes, 0, key, item.value.data, &pane);
        struct firing firing = firing_of(panes, &pane);
        outlet_peek(&panes->outlet, &firing, &pane.tally, answer);
    }
}
