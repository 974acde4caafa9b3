/* A key's state is its rows that wait for the watermark; a struct progress followed by its partial
 * matches, unless it has none; and the rows that those have taken. It has a timer for its first
 * waiting row, and one for its partial matches. Each is due once the watermark has passed it. */
#include "client/stream/pattern/finder.h"

#include "client/stream/join/row_buffer.h"
#include "client/stream/state/timers.h"

#include <stdlib.h>

/* The timer of partial matches that only the end of the input can decide. */
#define LAST_TIMER_MS (END_OF_TIME - 1)
#define SWEEP_SLACK_ROWS 16

enum timer_tag {
    TIMER_ROWS,
    TIMER_PARTIALS,
};

struct progress {
    uint64_t next_number;
    uint64_t taken_since_sweep;
    uint64_t kept_by_sweep;
    int64_t time_ms; /* That it has come to. */
    int64_t timer_ms;
};

enum answer {
    ANSWER_UNKNOWN,
    ANSWER_NO,
    ANSWER_YES,
};

struct finder {
    struct op op;
    const struct finder_config *config;
    struct row_buffer waiting;
    struct state_table *partials;
    struct taken_rows taken;
    struct timers *timers;
    struct matcher matcher;
    leat_scope scope;
    struct buffer bytes;
    bool holds_time;   /* Until the input ends. */
    int64_t passed_ms; /* The watermark that it has passed on, also before a rescale. */

    /* For the key and the row at hand. */
    struct progress progress;
    struct builder row;
    uint8_t *answers; /* Of each step whose condition does not look at the match. */
    bool row_is_bad;
};

static bool meets(void *context, uint32_t number, struct trail so_far)
{
    struct finder *finder = context;
    const struct step *step = &finder->config->steps.items[number];
    if (finder->row_is_bad || step->condition == NULL)
        return !finder->row_is_bad;
    if (finder->answers[number] != ANSWER_UNKNOWN)
        return finder->answers[number] == ANSWER_YES;

    leat_scope *scope = &finder->scope;
    leat_match match = taken_rows_view(&finder->taken, so_far);
    struct stamp stamp = rows_stamp(&finder->row.rows, 0);
    stamp.mark_ms = NO_TIME;
    scope->main = NULL;
    scope_begin(scope, &stamp);
    bool met =
        step->condition(step->context, &(leat_row){&finder->row.rows, 0, scope}, &match, scope);
    finder->row_is_bad = !scope_end_row(scope, &finder->row.rows, 0);
    if (!finder->taken.consulted)
        finder->answers[number] = met ? ANSWER_YES : ANSWER_NO;
    return met;
}

static void report(void *context, struct trail trail, bool timed_out, int64_t at_ms)
{
    struct finder *finder = context;
    const struct finder_config *config = finder->config;
    if (operator_failed(&finder->op))
        return;
    if (at_ms == END_OF_TIME)
        at_ms = MAX(finder->progress.time_ms, finder->passed_ms);
    struct stamp last = taken_rows_stamp(&finder->taken, trail_last(trail));

    leat_scope *scope = &finder->scope;
    leat_match match = taken_rows_view(&finder->taken, trail);
    scope->main = &finder->op.builders[0];
    scope_begin(scope, &(struct stamp){at_ms, NO_TIME, 1, last.origin});
    (timed_out ? config->on_timeout : config->on_match)(config->context, &match, scope);
    if (scope->failed) {
        const leat_row *row = leat_match_row(&match, NULL, -1);
        scope_end_row(scope, row->rows, row->index);
    } else {
        scope_end(scope);
    }
    operator_spill(&finder->op);
}

/* A match that the end decides must not be behind the watermark, and how far that has come by then
 * is chance. So where there will be an end, and it may decide a match, the watermark waits. */
static void pass_time_on(struct finder *finder)
{
    struct op *op = &finder->op;
    op->hold_ms = finder->holds_time && op->watermark_ms != END_OF_TIME ? NO_TIME : END_OF_TIME;
    finder->passed_ms = MIN(op->watermark_ms, op->hold_ms);
}

static void finder_open(struct op *op)
{
    struct finder *finder = (struct finder *)op;
    const struct finder_config *config = op->config;
    const leat_stream *input = op->vertex->inputs.items[0]->from;
    struct schema schema = input->schema;
    finder->config = config;
    finder->waiting.table = operator_table(op, "waiting", 0);
    finder->partials = operator_table(op, "partials", 0);
    taken_rows_init(&finder->taken, operator_table(op, "taken", 0), schema, config->steps,
                    &finder->scope);
    finder->timers = timers_open(operator_table(op, "timers", 0));
    finder->matcher = (struct matcher){.rules = &config->rules, .host = {meets, report, finder}};
    scope_init(&finder->scope, op);
    builder_init(&finder->row, schema);
    finder->answers = mem_zalloc(config->steps.count, 1);
    finder->holds_time = input->bounded && match_rules_wait_for_ever(&config->rules);
    pass_time_on(finder);
}

static void finder_close(struct op *op)
{
    struct finder *finder = (struct finder *)op;
    row_buffer_free(&finder->waiting);
    taken_rows_free(&finder->taken);
    timers_close(finder->timers);
    matcher_free(&finder->matcher);
    buffer_free(&finder->bytes);
    builder_free(&finder->row);
    free(finder->answers);
}

static void finder_push(struct op *op, size_t input, const struct rows *rows)
{
    struct finder *finder = (struct finder *)op;
    (void)input;
    for (size_t i = 0; i < rows->count; i++) {
        if (rows->times_ms[i] < operator_mark(op, rows, i)) {
            operator_drop_late(op, op->vertex->late_port, rows, i);
            continue;
        }
        finder->bytes.size = 0;
        encode_row(&finder->bytes, rows, i);
        struct held_row row = {.stamp = rows_stamp(rows, i), .cells = buffer_bytes(&finder->bytes)};
        row_buffer_aim(&finder->waiting, &op->keys[i]);
        if (row_buffer_add(&finder->waiting, &row.stamp, &row))
            timers_set(finder->timers, &op->keys[i], row.stamp.time_ms, TIMER_ROWS);
    }
}

static void load_key(struct finder *finder, const struct state_key *key)
{
    leat_bytes saved = state_get(finder->partials, key);
    finder->progress = (struct progress){.time_ms = NO_TIME};
    if (saved.data != NULL) {
        memcpy(&finder->progress, saved.data, sizeof finder->progress);
        timers_cancel(finder->timers, key, finder->progress.timer_ms, TIMER_PARTIALS);
        saved = bytes_of((const uint8_t *)saved.data + sizeof finder->progress,
                         saved.size - sizeof finder->progress);
    }
    matcher_load(&finder->matcher, saved);
    taken_rows_aim(&finder->taken, key);
    row_buffer_aim(&finder->waiting, key);
}

static void save_key(struct finder *finder, const struct state_key *key)
{
    struct matcher *matcher = &finder->matcher;
    struct progress *progress = &finder->progress;
    if (matcher->now.partials.count == 0) {
        state_remove(finder->partials, key);
        taken_rows_keep(&finder->taken, NULL, 0);
        return;
    }
    /* A sweep reads every partial match, so it waits until the rows have doubled. */
    if (progress->taken_since_sweep > progress->kept_by_sweep + SWEEP_SLACK_ROWS) {
        size_t count;
        struct stretch *stretches = matcher_list_stretches(matcher, &count);
        taken_rows_keep(&finder->taken, stretches, count);
        progress->taken_since_sweep = 0;
        progress->kept_by_sweep = sorted_count(&finder->taken.map);
    }
    int64_t deadline_ms = matcher_deadline_ms(matcher);
    progress->timer_ms = MIN(deadline_ms, LAST_TIMER_MS);
    timers_set(finder->timers, key, progress->timer_ms, TIMER_PARTIALS);
    finder->bytes.size = 0;
    buffer_put(&finder->bytes, progress, sizeof *progress);
    matcher_save(matcher, &finder->bytes);
    state_put(finder->partials, key, buffer_bytes(&finder->bytes));
}

static void feed_row(struct finder *finder, const struct held_row *row)
{
    struct progress *progress = &finder->progress;
    matcher_pass(&finder->matcher, row->stamp.time_ms);
    builder_clear(&finder->row);
    held_row_decode(row, &finder->row);
    memset(finder->answers, ANSWER_UNKNOWN, finder->config->steps.count);
    finder->row_is_bad = false;
    leat_error err;
    if (matcher_try(&finder->matcher, progress->next_number, row->stamp.time_ms, &err) != LEAT_OK) {
        operator_fail_with(&finder->op, &err);
        return;
    }
    if (finder->row_is_bad)
        return;
    if (finder->matcher.took) {
        taken_rows_add(&finder->taken, progress->next_number, &row->stamp, row->cells);
        progress->taken_since_sweep++;
    } else {
        finder->op.counts.filtered++;
    }
    progress->next_number++;
    progress->time_ms = row->stamp.time_ms;
    matcher_accept(&finder->matcher, row->stamp.time_ms);
}

static void advance_key(struct finder *finder, const struct state_key *key)
{
    int64_t watermark_ms = finder->op.watermark_ms;
    load_key(finder, key);
    struct held_row row;
    bool more = row_buffer_from(&finder->waiting, NO_TIME, &row);
    for (; more && row.stamp.time_ms < watermark_ms;
         more = row_buffer_next(&finder->waiting, &row)) {
        if (operator_failed(&finder->op))
            return;
        feed_row(finder, &row);
    }
    if (more)
        timers_set(finder->timers, key, row.stamp.time_ms, TIMER_ROWS);
    row_buffer_remove_before(&finder->waiting, watermark_ms);
    matcher_pass(&finder->matcher, watermark_ms);
    save_key(finder, key);
}

static void finder_advance(struct op *op)
{
    struct finder *finder = (struct finder *)op;
    struct due_timer due;
    while (!operator_failed(op) &&
           timers_pop(finder->timers, time_shift(op->watermark_ms, -1), &due))
        advance_key(finder, &due.key);
    pass_time_on(finder);
}

const struct operator_type finder_type = {
    .kind = "find",
    .size = sizeof(struct finder),
    .open = finder_open,
    .close = finder_close,
    .push = finder_push,
    .advance = finder_advance,
};
