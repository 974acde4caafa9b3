/* A flow's life, and the events that it takes. */
#include "client/stream/flow/internal.h"
#include "client/stream/io/source.h"
#include "common/base/error.h"

#include <inttypes.h>
#include <stdlib.h>

#define EACH_OP(op, flow)                                           \
    for (struct op **op##_at = (flow)->ops.items, *op; /* NOLINT */ \
         op##_at < (flow)->ops.items + (flow)->ops.count && ((op) = *op##_at, true); op##_at++)

void flow_fail(struct flow *flow, const leat_error *cause)
{
    if (flow->failure.status == LEAT_OK)
        flow->failure = *cause;
}

leat_status flow_status(const struct flow *flow, leat_error *err)
{
    return flow->failure.status == LEAT_OK ? LEAT_OK : error_copy(err, &flow->failure);
}

bool flow_wants(const void *context, const char *owner)
{
    const struct flow_settings *settings = context;
    struct share share = layout_share(settings->pipeline, settings->parallelism, settings->task);
    const struct vertex *vertex = plan_find(settings->pipeline, owner);
    return vertex != NULL ? share_has(&share, vertex) : strcmp(owner, FLOW_OWNER) == 0;
}

static struct op *op_new(struct flow *flow, const struct vertex *vertex)
{
    const struct frontier unheard = {.watermark_ms = NO_TIME};
    const struct operator_type *type =
        vertex->type->is_source && flow->settings.stands_in ? &topic_source_type : vertex->type;
    struct op *op = mem_zalloc(1, MAX(type->size, sizeof(struct op)));
    *op = (struct op){vertex,
                      vertex->config,
                      flow,
                      flow->state,
                      &flow->share,
                      .watermark_ms = NO_TIME,
                      .hold_ms = END_OF_TIME,
                      .wake_ms = END_OF_TIME,
                      .poll_fd = -1,
                      .output = unheard,
                      .own = NEW(struct op_private)};
    *op->own = (struct op_private){type, .combined = unheard};
    op->inputs = mem_zalloc(vertex->inputs.count + 1, sizeof(struct frontier));
    for (size_t i = 0; i < vertex->inputs.count; i++)
        op->inputs[i] = unheard;
    op->builders = mem_zalloc(vertex->ports.count + 1, sizeof(struct builder));
    for (size_t i = 0; i < vertex->ports.count; i++)
        builder_init(&op->builders[i], vertex->ports.items[i].stream->schema);
    return op;
}

static void op_free(struct op *op)
{
    if (op->own->opened && op->own->type->close != NULL)
        op->own->type->close(op);
    for (size_t i = 0; i < op->vertex->ports.count; i++)
        builder_free(&op->builders[i]);
    row_keys_free(op->own->keys);
    free(op->builders);
    free(op->inputs);
    free(op->own);
    free(op);
}

static void open_operators(struct flow *flow)
{
    flow->opening = true;
    EACH_OP (op, flow) {
        op->own->opened = flow->failure.status == LEAT_OK;
        if (op->own->opened && op->own->type->open != NULL)
            op->own->type->open(op);
    }
    flow->opening = false;
    flow->changed = false;
    flow_enter(flow);
    EACH_OP (op, flow)
        operator_follow_up(op);
    flow_leave(flow, NULL);
}

leat_status flow_open(const struct flow_settings *settings, struct state *state,
                      struct flow **result, leat_error *err)
{
    const leat_pipeline *pipeline = settings->pipeline;
    ASSERT(pipeline->sealed);
    struct flow *flow = NEW(struct flow);
    flow->settings = *settings;
    flow->share = layout_share(pipeline, settings->parallelism, settings->task);
    flow->state = state;
    flow->input_names = state_table(state, FLOW_OWNER, "inputs", 0);
    flow->by_vertex = mem_zalloc(pipeline->vertices.count, sizeof(struct op *));
    flow->by_edge = mem_zalloc(pipeline->edge_count + 1, sizeof(struct crossing *));
    for (size_t v = 0; v < pipeline->vertices.count; v++)
        if (share_has(&flow->share, pipeline->vertices.items[v]))
            *VECTOR_PUSH(&flow->ops) = flow->by_vertex[v] =
                op_new(flow, pipeline->vertices.items[v]);
    for (size_t e = 0; e < pipeline->edge_count; e++)
        flow->by_edge[e] = crossing_open(flow, pipeline->edges[e]);
    flow_recall(flow);
    open_operators(flow);
    leat_status status = flow_status(flow, err);
    if (status != LEAT_OK)
        flow_close(flow);
    *result = status == LEAT_OK ? flow : NULL;
    return status;
}

void flow_close(struct flow *flow)
{
    if (flow == NULL)
        return;
    flow->settings.pipeline->state_bytes -= flow->counted_bytes;
    EACH_OP (op, flow)
        op_free(op);
    for (size_t e = 0; e < flow->settings.pipeline->edge_count; e++)
        crossing_close(flow->by_edge[e]);
    row_keys_free(flow->shuffle_keys);
    buffer_free(&flow->scratch);
    free(flow->ops.items);
    free(flow->by_vertex);
    free(flow->by_edge);
    free(flow);
}

const struct share *flow_share(const struct flow *flow)
{
    return &flow->share;
}

struct op *flow_operator(const struct flow *flow, const struct vertex *vertex)
{
    return flow->by_vertex[vertex->number];
}

void flow_set_replaying(struct flow *flow, bool replaying)
{
    flow->replaying = replaying;
}

static uint64_t bytes_held_by(const struct op *op)
{
    return state_bytes_of(op->state, op->vertex->name) + op->copied_bytes;
}

static void check_memory(struct flow *flow)
{
    leat_pipeline *pipeline = flow->settings.pipeline;
    int64_t growth = (int64_t)state_bytes(flow->state) - flow->counted_bytes;
    EACH_OP (op, flow)
        growth += (int64_t)op->copied_bytes;
    if (growth == 0)
        return;
    flow->counted_bytes += growth;
    int64_t total = atomic_fetch_add(&pipeline->state_bytes, growth) + growth;
    if (total <= pipeline->options.max_state_bytes || growth < 0)
        return;
    struct op *largest = flow->ops.items[0];
    EACH_OP (op, flow)
        if (bytes_held_by(op) > bytes_held_by(largest))
            largest = op;
    operator_fail(largest, LEAT_FULL,
                  "its state takes %" PRIu64 " bytes, and all state %" PRId64 ", which is past "
                  "max_state_bytes (%" PRId64
                  "); raise that, or share the job among more processes",
                  bytes_held_by(largest), total, pipeline->options.max_state_bytes);
}

void flow_enter(struct flow *flow)
{
    flow->depth++;
}

static void settle(struct flow *flow)
{
    for (bool more = true; more && flow->failure.status == LEAT_OK;) {
        more = false;
        EACH_OP (op, flow) {
            if (op->own->type->settle != NULL && flow->failure.status == LEAT_OK) {
                more |= op->own->type->settle(op);
                operator_follow_up(op);
            }
        }
    }
    check_memory(flow);
}

void flow_leave(struct flow *flow, struct op *op)
{
    if (op != NULL && !flow->opening)
        operator_follow_up(op);
    if (flow->depth == 1 && !flow->opening)
        settle(flow);
    flow->depth--;
}

bool flow_is_busy(const struct flow *flow)
{
    return flow->depth > 0;
}

static void run_hook(struct op *op, void (*hook)(struct op *op))
{
    if (hook == NULL || operator_failed(op))
        return;
    flow_enter(op->flow);
    hook(op);
    flow_leave(op->flow, op);
}

bool flow_tick(struct flow *flow, int64_t now_ms)
{
    flow->now_ms = MAX(flow->now_ms, now_ms);
    bool woke = false;
    EACH_OP (op, flow) {
        if (op->wake_ms <= flow->now_ms) {
            op->wake_ms = END_OF_TIME;
            woke = flow->changed = true;
            run_hook(op, op->own->type->tick);
        }
    }
    return woke;
}

int64_t flow_wake_ms(const struct flow *flow)
{
    int64_t wake_ms = END_OF_TIME;
    EACH_OP (op, flow)
        wake_ms = MIN(wake_ms, op->wake_ms);
    return wake_ms;
}

static bool is_polled(const struct op *op, bool sources)
{
    const struct operator_type *type = op->own->type;
    return type->poll != NULL && !operator_failed(op) &&
           (!type->is_source || (sources && op->own->combined.watermark_ms != END_OF_TIME));
}

enum poll_result flow_poll(struct flow *flow, bool sources)
{
    enum poll_result result = POLL_IDLE;
    EACH_OP (op, flow) {
        if (!is_polled(op, sources))
            continue;
        flow_enter(flow);
        if (op->own->type->poll(op) == POLL_AGAIN) {
            result = POLL_AGAIN;
            flow->changed = true;
        }
        flow_leave(flow, op);
    }
    return result;
}

size_t flow_poll_fds(const struct flow *flow, bool sources, int *fds, size_t capacity, bool *timed)
{
    size_t count = 0;
    EACH_OP (op, flow) {
        if (is_polled(op, sources) && op->poll_fd >= 0 && count < capacity)
            fds[count++] = op->poll_fd;
        else if (is_polled(op, sources))
            *timed = true;
    }
    return count;
}

bool flow_has_changed(const struct flow *flow)
{
    return flow->changed;
}

uint64_t flow_epoch(const struct flow *flow)
{
    return flow->epoch;
}

void flow_wind_down(struct flow *flow)
{
    flow->winding_down = true;
    EACH_OP (op, flow)
        flow->changed |= op->own->type->is_sink && op->own->type->committed != NULL;
}

void flow_end_epoch(struct flow *flow)
{
    EACH_OP (op, flow)
        run_hook(op, op->own->type->flush);
    for (size_t e = 0; e < flow->settings.pipeline->edge_count; e++)
        if (flow->by_edge[e] != NULL && flow->by_edge[e]->sends)
            crossing_flush(flow, flow->by_edge[e]);
    flow_remember(flow);
    flow->epoch_ended = true;
    flow->winding_down = flow->changed = false;
}

void flow_commit(struct flow *flow)
{
    if (!flow->epoch_ended)
        return;
    EACH_OP (op, flow)
        run_hook(op, op->own->type->committed);
    flow->epoch_ended = false;
    flow->epoch++;
}

bool flow_is_finished(const struct flow *flow)
{
    EACH_OP (op, flow)
        if (op->output.watermark_ms != END_OF_TIME)
            return false;
    return true;
}

void flow_count(const struct flow *flow, const struct vertex *vertex, leat_counts *counts)
{
    const struct op *op = flow_operator(flow, vertex);
    *counts = (leat_counts){counts->size,    op->counts.in,  op->counts.out,    op->counts.filtered,
                            op->counts.late, op->counts.bad, bytes_held_by(op), op->watermark_ms};
}
