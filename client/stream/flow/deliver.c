/* How rows and watermarks pass from one operator to the next, and what else an operator may ask. */
#include "client/stream/data/row_codec.h"
#include "client/stream/flow/internal.h"
#include "common/base/error.h"

#include <stdlib.h>

bool row_keys_fill(struct row_keys **place, const struct state *state, const struct rows *rows,
                   struct column_list key)
{
    struct row_keys *keys = *place != NULL ? *place : (*place = NEW(struct row_keys));
    encode_keys(&keys->bytes, rows, key, keys->ends);
    size_t longest = 0;
    const uint8_t *bytes = keys->bytes.data;
    for (size_t row = 0, start = 0, count = rows->count; row < count; start = keys->ends[row++]) {
        size_t size = keys->ends[row] - start;
        keys->items[row].bytes = bytes_of(bytes + start, size);
        longest = MAX(longest, size);
    }
    state_hash_keys(state, keys->items, rows->count);
    return longest <= LEAT_KEY_MAX_BYTES;
}

void row_keys_free(struct row_keys *keys)
{
    if (keys != NULL)
        buffer_free(&keys->bytes);
    free(keys);
}

static void push_around_long_keys(struct op *op, size_t input, const struct rows *rows)
{
    const struct state_key *keys = op->own->keys->items;
    struct column *columns = mem_zalloc(rows->column_count + 1, sizeof(struct column));
    for (size_t first = 0, end = 0; first < rows->count && !operator_failed(op); first = ++end) {
        while (end < rows->count && keys[end].bytes.size <= LEAT_KEY_MAX_BYTES)
            end++;
        struct rows good = rows_slice(rows, first, end - first, columns);
        op->keys = keys + first;
        if (good.count > 0)
            op->own->type->push(op, input, &good);
        operator_drain(op);
        if (end < rows->count)
            operator_reject(op, rows, end, "its key takes %zu bytes, and the limit is %d",
                            keys[end].bytes.size, LEAT_KEY_MAX_BYTES);
    }
    free(columns);
}

static void push(struct flow *flow, const struct edge *edge, const struct rows *rows)
{
    struct op *op = flow->by_vertex[edge->to->number];
    op->counts.in += rows->count;
    flow->changed = true;
    if (edge->wants_keys && !row_keys_fill(&op->own->keys, flow->state, rows, edge->from->key)) {
        push_around_long_keys(op, edge->input, rows);
    } else {
        op->keys = edge->wants_keys ? op->own->keys->items : NULL;
        op->own->type->push(op, edge->input, rows);
    }
    op->keys = NULL;
    operator_follow_up(op);
}

/* Passes the rows on in slices of at most ROWS_MAX, none of which ends inside an update. */
static void in_slices(struct flow *flow, const struct edge *edge, const struct rows *rows,
                      void (*take)(struct flow *flow, const struct edge *edge,
                                   const struct rows *rows))
{
    if (rows->count <= ROWS_MAX) {
        if (rows->count > 0 && flow->failure.status == LEAT_OK)
            take(flow, edge, rows);
        return;
    }
    struct column *columns = mem_zalloc(rows->column_count + 1, sizeof(struct column));
    for (size_t first = 0, count; first < rows->count && flow->failure.status == LEAT_OK;
         first += count) {
        count = MIN(rows->count - first, ROWS_MAX);
        count -= first + count < rows->count && rows->weights[first + count - 1] < 0;
        struct rows slice = rows_slice(rows, first, count, columns);
        take(flow, edge, &slice);
    }
    free(columns);
}

void edge_deliver(struct flow *flow, const struct edge *edge, const struct rows *rows)
{
    in_slices(flow, edge, rows, push);
}

static void send_across(struct flow *flow, const struct edge *edge, const struct rows *rows)
{
    crossing_send(flow, flow->by_edge[edge->number], rows);
}

static void emit(struct op *op, size_t port, const struct rows *rows)
{
    const struct port *output = &op->vertex->ports.items[port];
    if (port == 0)
        op->counts.out += rows->count;
    for (size_t i = 0; i < output->edge_count; i++) {
        const struct edge *edge = output->edges[i];
        in_slices(op->flow, edge, rows,
                  op->flow->by_edge[edge->number] != NULL ? send_across : push);
    }
}

static void drain(struct op *op, size_t port)
{
    struct builder *builder = &op->builders[port];
    if (builder->rows.count > 0)
        emit(op, port, &builder->rows);
    builder_clear(builder);
}

void operator_emit(struct op *op, size_t port, const struct rows *rows)
{
    drain(op, port);
    emit(op, port, rows);
}

void operator_emit_picks(struct op *op, size_t port, const struct rows *rows, const uint32_t *picks,
                         size_t count)
{
    if (count == rows->count) {
        operator_emit(op, port, rows);
    } else if (count > 0) {
        builder_gather(&op->builders[port], rows, picks, count);
        drain(op, port);
    }
}

void operator_drain(struct op *op)
{
    for (size_t port = 0; port < op->vertex->ports.count; port++)
        drain(op, port);
}

struct frontier frontiers_combine(const struct frontier *frontiers, struct edge *const *edges,
                                  size_t count)
{
    struct frontier busy = {.watermark_ms = END_OF_TIME};
    struct frontier idle = {.watermark_ms = NO_TIME};
    bool caught_up = true;
    for (size_t i = 0; i < count; i++) {
        caught_up &= frontiers[i].caught_up || frontiers[i].watermark_ms == END_OF_TIME;
        if (edges != NULL && edges[i]->timeless)
            continue;
        if (frontiers[i].idle)
            idle =
                (struct frontier){MAX(idle.watermark_ms, frontiers[i].watermark_ms), .idle = true};
        else
            busy.watermark_ms = MIN(busy.watermark_ms, frontiers[i].watermark_ms);
    }
    busy.caught_up = idle.caught_up = caught_up;
    return busy.watermark_ms == END_OF_TIME && idle.idle ? idle : busy;
}

void operator_set_frontier(struct op *op, struct frontier frontier)
{
    op->own->combined = frontier;
    op->watermark_ms = MAX(op->watermark_ms, frontier.watermark_ms);
}

void edge_advance(struct flow *flow, const struct edge *edge, struct frontier frontier)
{
    struct op *op = flow->by_vertex[edge->to->number];
    if (frontiers_equal(op->inputs[edge->input], frontier) || flow->failure.status != LEAT_OK)
        return;
    op->inputs[edge->input] = frontier;
    operator_set_frontier(
        op, frontiers_combine(op->inputs, op->vertex->inputs.items, op->vertex->inputs.count));
    if (op->own->type->advance != NULL)
        op->own->type->advance(op);
    operator_follow_up(op);
}

void operator_follow_up(struct op *op)
{
    operator_drain(op);
    /* One that acts on watermarks cannot take them back. The others pass on what they are told. */
    struct frontier output = op->own->combined;
    if (op->own->type->advance != NULL && op->watermark_ms != NO_TIME)
        output.watermark_ms = op->watermark_ms;
    output.watermark_ms = MIN(output.watermark_ms, op->hold_ms);
    if (op->own->type->advance != NULL)
        output.watermark_ms = MAX(output.watermark_ms, op->output.watermark_ms);
    /* One that holds all of time back has rows to come, however quiet its inputs are. */
    bool holds_all = op->hold_ms == NO_TIME && op->watermark_ms != NO_TIME;
    output.idle &= output.watermark_ms != END_OF_TIME && !holds_all;
    if (frontiers_equal(output, op->output))
        return;
    op->output = output;
    op->flow->changed = true;
    for (size_t p = 0; p < op->vertex->ports.count; p++) {
        const struct port *port = &op->vertex->ports.items[p];
        for (size_t i = 0; i < port->edge_count; i++)
            if (op->flow->by_edge[port->edges[i]->number] == NULL)
                edge_advance(op->flow, port->edges[i], output);
    }
}

void operator_fail_with(struct op *op, const leat_error *cause)
{
    leat_error named = *cause;
    error_wrap(&named, "%s", op->vertex->name);
    flow_fail(op->flow, &named);
}

void operator_fail(struct op *op, leat_status status, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vformat(&text, format, arguments);
    va_end(arguments);
    leat_error cause;
    error_set(&cause, status, "%.*s", BYTES_ARG(buffer_bytes(&text)));
    buffer_free(&text);
    operator_fail_with(op, &cause);
}

bool operator_failed(const struct op *op)
{
    return op->flow->failure.status != LEAT_OK;
}

void operator_note_change(struct op *op)
{
    op->flow->changed = true;
}

int64_t operator_now(const struct op *op)
{
    return op->flow->now_ms;
}

const struct flow_settings *operator_settings(const struct op *op)
{
    return &op->flow->settings;
}

uint64_t operator_epoch(const struct op *op)
{
    return op->flow->epoch;
}

bool operator_is_replaying(const struct op *op)
{
    return op->flow->replaying;
}

bool operator_is_winding_down(const struct op *op)
{
    return op->flow->winding_down;
}

void operator_send(struct op *op, const char *topic, const leat_record *record)
{
    const struct flow_host *host = &op->flow->settings.host;
    leat_error err;
    op->flow->changed = true;
    if (!operator_failed(op) && host->send(host->context, topic, record, &err) != LEAT_OK)
        operator_fail_with(op, &err);
}

struct op *operator_of(const struct op *op, const struct vertex *vertex)
{
    return flow_operator(op->flow, vertex);
}
