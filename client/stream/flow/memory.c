/* What the flow itself keeps in the state, all in the task's own group and big-endian.
 *
 *   of $flow, table "clock"       u32 task   ->  i64 now | u64 epoch
 *   of an operator, table "$"     u32 index  ->  five u64 counts | i64 watermark | frontiers
 *
 * The frontiers, each an i64 and a u8, are the operator's output, each input with what its senders
 * last said, and what it last announced on each edge. They mean nothing once tasks are dealt anew.
 * Then each old task's counts go to one new task, and the greatest watermark and clock to all. */
#include "client/stream/flow/internal.h"
#include "common/base/error.h"
#include "common/base/reader.h"

#include <stdlib.h>

/* Writes to `out`, or if that is NULL reads from `in`. */
struct passage {
    struct buffer *out;
    struct reader in;
};

static void pass_frontier(struct passage *passage, struct frontier *frontier)
{
    if (passage->out != NULL)
        frontier_write(passage->out, *frontier);
    else
        *frontier = frontier_read(&passage->in);
}

static void pass_frontiers(struct passage *passage, struct op *op)
{
    const struct vertex *vertex = op->vertex;
    pass_frontier(passage, &op->output);
    for (size_t i = 0; i < vertex->inputs.count; i++) {
        struct crossing *crossing = op->flow->by_edge[vertex->inputs.items[i]->number];
        pass_frontier(passage, &op->inputs[i]);
        for (uint32_t s = 0; crossing != NULL && s < crossing->senders.width; s++)
            pass_frontier(passage, &crossing->heard[s]);
    }
    for (size_t p = 0; p < vertex->ports.count; p++) {
        for (size_t i = 0; i < vertex->ports.items[p].edge_count; i++) {
            struct crossing *crossing = op->flow->by_edge[vertex->ports.items[p].edges[i]->number];
            if (crossing != NULL)
                pass_frontier(passage, &crossing->announced);
        }
    }
}

static void put_scratch(struct flow *flow, struct state_table *table, uint32_t number)
{
    uint8_t name[4];
    store_u32(name, number);
    struct state_key key = state_key_in(flow->state, TASK_GROUP, bytes_of(name, sizeof name));
    state_put(table, &key, buffer_bytes(&flow->scratch));
    flow->scratch.size = 0;
}

void flow_remember(struct flow *flow)
{
    flow_prune_input_names(flow);
    struct buffer *out = &flow->scratch;
    out->size = 0;
    buffer_i64(out, flow->now_ms);
    buffer_u64(out, flow->epoch);
    put_scratch(flow, state_table(flow->state, FLOW_OWNER, "clock", 0), flow->share.task);
    for (size_t i = 0; i < flow->ops.count; i++) {
        struct op *op = flow->ops.items[i];
        buffer_u64(out, op->counts.in);
        buffer_u64(out, op->counts.out);
        buffer_u64(out, op->counts.filtered);
        buffer_u64(out, op->counts.late);
        buffer_u64(out, op->counts.bad);
        buffer_i64(out, op->watermark_ms);
        pass_frontiers(&(struct passage){.out = out}, op);
        put_scratch(flow, operator_table(op, "$", 0), flow->share.index);
    }
}

static void recall_operator(struct op *op, const struct state_item *item)
{
    struct reader name = reader_of(item->key.bytes);
    struct passage passage = {.in = reader_of(item->value)};
    struct reader *in = &passage.in;
    uint64_t is_mine = reader_u32(&name, "an index") % op->share->width == op->share->index;
    op->counts.in += is_mine * reader_u64(in, "a count");
    op->counts.out += is_mine * reader_u64(in, "a count");
    op->counts.filtered += is_mine * reader_u64(in, "a count");
    op->counts.late += is_mine * reader_u64(in, "a count");
    op->counts.bad += is_mine * reader_u64(in, "a count");
    int64_t watermark_ms = reader_i64(in, "a watermark");
    /* Only those that have acted on a watermark are bound by it. */
    if (op->flow->settings.continues || op->own->type->advance != NULL)
        op->watermark_ms = MAX(op->watermark_ms, watermark_ms);
    if (!op->flow->settings.continues)
        return;
    pass_frontiers(&passage, op);
    if (op->vertex->inputs.count > 0)
        op->own->combined =
            frontiers_combine(op->inputs, op->vertex->inputs.items, op->vertex->inputs.count);
    if (in->failed_field != NULL || in->left > 0)
        operator_fail(op, LEAT_CORRUPT, "its stored watermarks do not fit the pipeline's edges");
}

void flow_recall(struct flow *flow)
{
    item_list items = {0};
    struct state_table *clock = state_table(flow->state, FLOW_OWNER, "clock", 0);
    state_list(clock, &items);
    flow->epoch_ended = items.count > 0;
    flow->epoch = flow->epoch_ended ? 0 : 1;
    for (size_t i = 0; i < items.count; i++) {
        struct reader in = reader_of(items.items[i].value);
        int64_t now_ms = reader_i64(&in, "the clock");
        flow->now_ms = MAX(flow->now_ms, now_ms);
        if (flow->settings.continues)
            flow->epoch = reader_u64(&in, "the epoch");
    }
    if (!flow->settings.continues)
        state_drop_table(clock);
    for (size_t o = 0; o < flow->ops.count; o++) {
        struct state_table *table = operator_table(flow->ops.items[o], "$", 0);
        state_list(table, &items);
        for (size_t i = 0; i < items.count; i++)
            recall_operator(flow->ops.items[o], &items.items[i]);
        if (!flow->settings.continues)
            state_drop_table(table);
    }
    free(items.items);
}
