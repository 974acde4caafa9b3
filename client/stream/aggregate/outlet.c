#include "client/stream/aggregate/outlet.h"

#include "client/stream/data/row_codec.h"
#include "client/stream/plan/phrase.h"

static size_t prefix_count(const struct summary *summary)
{
    return summary->key.count + (summary->has_span ? 2 : 0);
}

static struct schema prefixed(const struct summary *summary, struct schema rest)
{
    struct column_spec *columns = PLAN_NEW(summary->aggregation.vertex->pipeline,
                                           struct column_spec, prefix_count(summary) + rest.count);
    size_t count = 0;
    for (size_t i = 0; i < summary->key.count; i++)
        columns[count++] = summary->key.columns[i];
    if (summary->has_span) {
        columns[count++] = (struct column_spec){"window_start", LEAT_TIMESTAMP, 0};
        columns[count++] = (struct column_spec){"window_end", LEAT_TIMESTAMP, 0};
    }
    for (size_t i = 0; i < rest.count; i++)
        columns[count++] = rest.columns[i];
    return (struct schema){columns, count};
}

leat_stream *summary_give(struct summary *summary)
{
    struct vertex *vertex = summary->aggregation.vertex;
    const leat_stream *input = summary->aggregation.input;
    struct column_list key = input->keyed ? input->key : (struct column_list){0};
    summary->key =
        (struct schema){schema_select(vertex->pipeline, input->schema, key, 0), key.count};
    summary->held = prefixed(summary, summary->aggregation.results);
    struct schema schema =
        summary->function == NULL ? summary->held : prefixed(summary, summary->function_columns);
    if (!schema_check_names(vertex, schema) || !vertex_take_keyed(vertex, input))
        return NULL;
    if (summary->function != NULL)
        vertex_sign_types(vertex, "gives", summary->function_columns, NULL);
    leat_stream *output = vertex_give(vertex, NULL, schema);
    if (input->keyed)
        stream_keep_key(output, input);
    output->identity = columns_up_to(vertex->pipeline, prefix_count(summary));
    summary->output = output;
    return output;
}

void outlet_open(struct outlet *outlet, struct op *op)
{
    const struct summary *summary = op->config;
    outlet->op = op;
    outlet->summary = summary;
    tallier_open(&outlet->tallier, op, &summary->aggregation);
    builder_init(&outlet->key, summary->key);
    builder_init(&outlet->given, summary->aggregation.results);
    builder_init(&outlet->made, summary->function_columns);
    builder_init(&outlet->fresh, summary->output->schema);
    scope_init(&outlet->scope, op);
    outlet->scope.main = &outlet->made;
}

void outlet_close(struct outlet *outlet)
{
    tallier_close(&outlet->tallier);
    builder_free(&outlet->key);
    builder_free(&outlet->given);
    builder_free(&outlet->made);
    builder_free(&outlet->fresh);
    buffer_free(&outlet->encoded);
}

static struct stamp stamp_of(const struct firing *firing, int64_t weight)
{
    return (struct stamp){firing->time_ms, NO_TIME, weight, firing->origin};
}

static void set_key(const struct outlet *outlet, const struct firing *firing, struct builder *out,
                    size_t row)
{
    struct reader in = reader_of(firing->key);
    decode_cells(&in, out, row, 0, outlet->summary->key.count);
}

static void set_prefix(const struct outlet *outlet, const struct firing *firing,
                       struct builder *out, size_t row)
{
    set_key(outlet, firing, out, row);
    if (!outlet->summary->has_span)
        return;
    struct column *span = out->rows.columns + outlet->summary->key.count;
    span[0].nulls[row] = span[1].nulls[row] = false;
    span[0].times_ms[row] = firing->start_ms;
    span[1].times_ms[row] = firing->end_ms;
}

leat_pane outlet_pane(struct outlet *outlet, const struct firing *firing, leat_row *key,
                      leat_scope *scope)
{
    struct stamp stamp = stamp_of(firing, 1);
    builder_clear(&outlet->key);
    set_key(outlet, firing, &outlet->key, builder_add(&outlet->key, &stamp));
    *key = (leat_row){&outlet->key.rows, 0, scope};
    bool has_span = outlet->summary->has_span;
    return (leat_pane){key, has_span ? firing->start_ms : NO_TIME,
                       has_span ? firing->end_ms : END_OF_TIME, firing->ended};
}

void outlet_reject(struct outlet *outlet, const struct firing *firing, const char *cause)
{
    const struct summary *summary = outlet->summary;
    struct builder window;
    builder_init(&window, (struct schema){summary->held.columns, prefix_count(summary)});
    struct stamp stamp = stamp_of(firing, 1);
    set_prefix(outlet, firing, &window, builder_add(&window, &stamp));
    struct buffer text = {0};
    rows_write_json(&window.rows, 0, &text);
    operator_reject_record(outlet->op, firing->origin, (leat_bytes){0}, buffer_bytes(&text), cause);
    buffer_free(&text);
    builder_free(&window);
}

/* Adds the results, or the rows that were kept, in the columns from `first_column` on. */
static bool add_held(struct outlet *outlet, const struct firing *firing, const struct tally *tally,
                     struct builder *out, size_t first_column)
{
    struct tallier *tallier = &outlet->tallier;
    if (tallier->plan->keeps_rows) {
        tally_list_rows(tallier, tally, out, first_column);
        return true;
    }
    struct stamp stamp = stamp_of(firing, 1);
    if (tally_results(tallier, tally, out, builder_add(out, &stamp), first_column))
        return true;
    out->rows.count--;
    outlet_reject(outlet, firing, tallier->scope.error.message);
    return false;
}

static bool run_function(struct outlet *outlet, const struct firing *firing,
                         const struct tally *tally)
{
    const struct summary *summary = outlet->summary;
    leat_scope *scope = &outlet->scope;
    builder_clear(&outlet->given);
    builder_clear(&outlet->made);
    if (!add_held(outlet, firing, tally, &outlet->given, 0) || operator_failed(outlet->op))
        return false;
    leat_row key;
    leat_pane pane = outlet_pane(outlet, firing, &key, scope);
    leat_rows *rows = rows_for_user(&outlet->given.rows);
    for (size_t i = 0; i < leat_rows_count(rows); i++)
        ((leat_row *)leat_rows_at(rows, i))->scope = scope;
    struct stamp stamp = stamp_of(firing, 1);
    scope_begin(scope, &stamp);
    summary->function(summary->context, &pane, rows, scope);
    leat_rows_free(rows);
    if (scope_end(scope))
        return true;
    outlet_reject(outlet, firing, scope->error.message);
    return false;
}

static bool build_held(struct outlet *outlet, const struct firing *firing,
                       const struct tally *tally, struct builder *out)
{
    size_t first = out->rows.count;
    bool built = add_held(outlet, firing, tally, out, prefix_count(outlet->summary));
    for (size_t row = first; row < out->rows.count; row++)
        set_prefix(outlet, firing, out, row);
    return built;
}

static bool has_result(const struct outlet *outlet, const struct tally *tally)
{
    return tally_rows(tally) > 0 || outlet->summary->keeps_empty;
}

bool outlet_build(struct outlet *outlet, const struct firing *firing, const struct tally *tally,
                  struct builder *out)
{
    if (!has_result(outlet, tally))
        return true;
    if (outlet->summary->function == NULL)
        return build_held(outlet, firing, tally, out);
    if (!run_function(outlet, firing, tally))
        return false;
    struct stamp stamp = stamp_of(firing, 1);
    for (size_t i = 0; i < outlet->made.rows.count; i++) {
        size_t row = builder_add(out, &stamp);
        set_prefix(outlet, firing, out, row);
        builder_copy_cells(out, row, prefix_count(outlet->summary), &outlet->made.rows, i);
    }
    return true;
}

void outlet_emit(struct outlet *outlet, const struct firing *firing, const struct tally *tally)
{
    (void)outlet_build(outlet, firing, tally, outlet->op->builders);
    operator_spill(outlet->op);
}

static void emit_shown(struct outlet *outlet, const struct firing *firing, leat_bytes shown,
                       int64_t weight)
{
    const struct summary *summary = outlet->summary;
    struct builder *out = outlet->op->builders;
    struct stamp stamp = stamp_of(firing, weight);
    size_t first = summary->key.count;
    for (struct reader in = reader_of(shown); reader_u8(&in, "row") == 1;) {
        size_t row = builder_add(out, &stamp);
        set_key(outlet, firing, out, row);
        decode_cells(&in, out, row, first, out->rows.column_count - first);
        /* The window may have grown since, and a row is taken back at the time that it had. */
        if (summary->has_span)
            out->rows.times_ms[row] = out->rows.columns[first + 1].times_ms[row] - 1;
    }
}

void outlet_revise(struct outlet *outlet, const struct firing *firing, const struct tally *tally,
                   struct state_table *shown)
{
    const struct rows *fresh = &outlet->fresh.rows;
    struct buffer *encoded = &outlet->encoded;
    builder_clear(&outlet->fresh);
    /* After a failure there is no result, rather than one that is out of date. */
    (void)outlet_build(outlet, firing, tally, &outlet->fresh);
    encoded->size = 0;
    for (size_t row = 0; row < fresh->count; row++) {
        buffer_u8(encoded, 1);
        for (size_t i = outlet->summary->key.count; i < fresh->column_count; i++)
            encode_cell(encoded, &fresh->columns[i], row);
    }
    leat_bytes before = state_get(shown, tally->key);
    if (bytes_equal(before, buffer_bytes(encoded)))
        return;
    if (encoded->size > STATE_VALUE_MAX_BYTES / 2) {
        operator_fail(outlet->op, LEAT_FULL, "a result that may be updated is over 512 MiB");
        return;
    }
    emit_shown(outlet, firing, before, -1);
    emit_shown(outlet, firing, buffer_bytes(encoded), 1);
    if (encoded->size == 0)
        (void)state_remove(shown, tally->key);
    else
        state_put(shown, tally->key, buffer_bytes(encoded));
    operator_spill(outlet->op);
}

void outlet_peek(struct outlet *outlet, const struct firing *firing, const struct tally *tally,
                 struct builder *answer)
{
    bool was_peeking = outlet->tallier.peeking;
    outlet->tallier.peeking = true;
    if (has_result(outlet, tally))
        (void)build_held(outlet, firing, tally, answer);
    outlet->tallier.peeking = was_peeking;
}

int64_t outlet_time(const struct outlet *outlet, int64_t cause_ms)
{
    int64_t passed_ms = outlet->op->output.watermark_ms;
    if (!outlet->summary->output->timed)
        return NO_TIME;
    return passed_ms == END_OF_TIME ? cause_ms : MAX(cause_ms, passed_ms);
}
