/* The pipeline on trial. At a parallelism above 1 it has three stages.
 *
 *   events -+- by key -+- callback with state and timers -+- deeds
 *           |          |                                  +- the user's own sink
 *           |          +- windows -+- windows
 *           |                      +- late
 *           +- dead                +- spans of all keys' windows --- spans */
#include "tests/sim/job.h"

#include <stdlib.h>

#define BALLAST_BYTES 600000
#define BALLAST_EVERY 70 /* Events. */
#define DEED_COLUMNS                                                                          \
    "k integer, n integer, id integer, alarm integer, digest integer, switches integer, now " \
    "integer"

static int64_t number_in(leat_scope *scope, const char *state)
{
    leat_value value = leat_state_get(scope, state);
    return value.type == LEAT_NULL ? 0 : value.integer;
}

static void emit_deed(leat_scope *scope, const leat_row *key, int64_t id, bool is_alarm)
{
    int64_t number = number_in(scope, "n") + 1;
    int64_t switches = 0;
    leat_state_set(scope, "n", leat_integer(number));
    for (int64_t i = 0; i < SWITCHES; i++)
        switches |= (leat_state_find(scope, "switches", leat_integer(i)).type != LEAT_NULL) << i;
    LEAT_EMIT(scope, leat_get(key, "k"), leat_integer(number), leat_integer(id),
              leat_integer(is_alarm), leat_integer(number_in(scope, "digest")),
              leat_integer(switches), leat_integer(leat_now(scope)));
}

/* The ballast is one byte many times over, and a new one replaces it now and then. */
static void carry_ballast(leat_scope *scope, int64_t id)
{
    leat_value old = leat_state_get(scope, "ballast");
    if (old.type != LEAT_NULL &&
        (old.bytes.size != BALLAST_BYTES ||
         memcmp(old.bytes.data, old.bytes.data + 1, BALLAST_BYTES - 1) != 0))
        leat_fail(scope, "the ballast is damaged");
    if (id % BALLAST_EVERY != 0)
        return;
    uint8_t *bytes = memset(mem_alloc(BALLAST_BYTES), (uint8_t)id, BALLAST_BYTES);
    leat_state_set(scope, "ballast", leat_binary(bytes_of(bytes, BALLAST_BYTES)));
    free(bytes);
}

static void on_event(void *context, const leat_row *row, leat_scope *scope)
{
    const struct job_plan *plan = context;
    int64_t id = leat_get_integer(row, "id");
    int64_t value = leat_get_integer(row, "v");
    leat_state_set(scope, "digest", leat_integer(digest_with(number_in(scope, "digest"), value)));
    if (value < 0) {
        leat_fail(scope, "the value is below zero");
        return;
    }
    if (plan->is_heavy)
        carry_ballast(scope, id);
    leat_value which = leat_integer(value % SWITCHES);
    bool is_on = leat_state_find(scope, "switches", which).type != LEAT_NULL;
    leat_state_put(scope, "switches", which, is_on ? leat_null() : leat_boolean(true));
    if (id % ALARM_EVERY == 0)
        leat_timer_set(scope, LEAT_PROCESSING_TIME, leat_now(scope) + ALARM_AFTER_MS, id);
    emit_deed(scope, row, id, false);
}

static void on_alarm(void *context, const leat_row *key, const leat_timer *timer, leat_scope *scope)
{
    (void)context;
    emit_deed(scope, key, timer->tag, true);
}

static void store(void *context, const leat_epoch *epoch, leat_scope *scope)
{
    (void)scope;
    struct job_model *model = context;
    if (!model_admit_epoch(model, epoch->writer, epoch->number))
        return;
    for (size_t i = 0; i < leat_rows_count(epoch->rows); i++) {
        const leat_row *row = leat_rows_at(epoch->rows, i);
        model_see_stored(
            model, &(struct deed){leat_get_integer(row, "k"), leat_get_integer(row, "n"),
                                  leat_get_integer(row, "id"), leat_get_integer(row, "alarm"),
                                  leat_get_integer(row, "digest"),
                                  leat_get_integer(row, "switches"), leat_get_integer(row, "now")});
    }
}

static bool keep_all(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context;
    (void)row;
    (void)scope;
    return true;
}

static void add_windows(leat_stream *keyed)
{
    leat_stream *windows = leat_aggregate(leat_window(keyed, LEAT_WINDOW(.size_ms = WINDOW_MS)),
                                          "count(*) as n, sum(v) as total");
    leat_to_topic(windows, "windows", NULL);
    leat_to_topic(leat_late_rows(windows), "late", NULL);
    leat_stream *spans = leat_window(leat_project(windows, "n as events, total as part"),
                                     LEAT_WINDOW(.size_ms = SPAN_MS));
    leat_to_topic(leat_aggregate(spans, "sum(events) as n, sum(part) as total"), "spans", NULL);
}

leat_pipeline *pipeline_for(struct machine *machine)
{
    const struct job_plan *plan = &machine->plan;
    leat_pipeline *pipeline = leat_pipeline_new(
        LEAT_PIPELINE(.bad_rows = plan->store_only ? LEAT_BAD_ROWS_SKIP : LEAT_BAD_ROWS_DEAD_LETTER,
                      .dead_letter_topic = plan->store_only ? NULL : "dead", .key_groups = 8,
                      .on_log = seat_log, .context = machine->seat));
    leat_stream *events =
        leat_from_topic(pipeline, "events",
                        LEAT_SOURCE(.columns = "id integer, k integer, v integer, t integer",
                                    .time = "t", .max_delay_ms = DELAY_MS, .idle_ms = plan->idle_ms,
                                    .until_end = plan->bounded_events > 0));
    if (plan->is_edited)
        events = leat_pure(leat_filter(events, keep_all, NULL));
    leat_stream *keyed = leat_key_by(events, "k");
    leat_stream *deeds = leat_process(
        keyed, LEAT_PROCESSOR(.columns = DEED_COLUMNS,
                              .state = "n integer, digest integer, switches map(integer, boolean), "
                                       "ballast binary",
                              .context = (void *)plan, .on_row = on_event, .on_timer = on_alarm));
    leat_name(leat_to_store(deeds, store, &machine->trial->model), "store");
    if (!plan->is_impure)
        leat_pure(deeds);
    if (!plan->store_only) {
        leat_to_topic(deeds, "deeds", LEAT_SINK(.key = "k"));
        add_windows(keyed);
    }
    return pipeline;
}
