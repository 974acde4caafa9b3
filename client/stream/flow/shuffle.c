/* Edges between tasks. A parcel is of one edge, from one task:
 *
 *   u8 version | u32 edge | u32 sender's index | any number of:
 *     u8 0 | stamp | cells             a row, as in row_codec.h
 *     u8 1 | varint size | name        the input of the rows that follow
 *     u8 2 | frontier                  after all the rows that it covers */
#include "client/stream/data/row_codec.h"
#include "client/stream/flow/internal.h"
#include "common/base/error.h"

#include <stdlib.h>

#define PARCEL_VERSION 1

enum parcel_item {
    PARCEL_ROW,
    PARCEL_INPUT,
    PARCEL_FRONTIER,
};

static bool stage_has_source(const leat_pipeline *pipeline, uint32_t stage)
{
    for (size_t v = 0; v < pipeline->vertices.count; v++) {
        const struct vertex *vertex = pipeline->vertices.items[v];
        if (vertex->stage == stage && vertex->type->is_source)
            return true;
    }
    return false;
}

struct crossing *crossing_open(struct flow *flow, const struct edge *edge)
{
    const struct flow_settings *settings = &flow->settings;
    bool sends = share_has(&flow->share, edge->from->vertex);
    bool receives = share_has(&flow->share, edge->to);
    if (settings->parallelism == 1 || !edge->shuffles || !(sends || receives))
        return NULL;
    struct crossing *crossing = NEW(struct crossing);
    *crossing = (struct crossing){
        edge,
        layout_stage(settings->pipeline, settings->parallelism, edge->from->vertex->stage),
        layout_stage(settings->pipeline, settings->parallelism, edge->to->stage),
        .sends = sends,
        .announced = {.watermark_ms = NO_TIME},
        .receives = receives,
        .from_sources = stage_has_source(settings->pipeline, edge->from->vertex->stage)};
    crossing->drafts = mem_zalloc(crossing->receivers.width, sizeof *crossing->drafts);
    crossing->heard = mem_zalloc(crossing->senders.width, sizeof *crossing->heard);
    for (uint32_t i = 0; i < crossing->senders.width; i++)
        crossing->heard[i].watermark_ms = NO_TIME;
    builder_init(&crossing->arrivals, edge->from->schema);
    return crossing;
}

void crossing_close(struct crossing *crossing)
{
    if (crossing == NULL)
        return;
    for (uint32_t i = 0; i < crossing->receivers.width; i++)
        buffer_free(&crossing->drafts[i].bytes);
    builder_free(&crossing->arrivals);
    free(crossing->drafts);
    free(crossing->heard);
    free(crossing);
}

static struct parcel_draft *draft_for(const struct flow *flow, struct crossing *crossing,
                                      uint32_t receiver)
{
    struct parcel_draft *draft = &crossing->drafts[receiver];
    if (draft->bytes.size == 0) {
        buffer_u8(&draft->bytes, PARCEL_VERSION);
        buffer_u32(&draft->bytes, crossing->edge->number);
        buffer_u32(&draft->bytes, flow->share.index);
        draft->named_input = 0;
    }
    return draft;
}

static void dispatch(struct flow *flow, struct crossing *crossing, uint32_t receiver)
{
    const struct flow_host *host = &flow->settings.host;
    struct buffer *bytes = &crossing->drafts[receiver].bytes;
    leat_error err;
    if (bytes->size > 0 && flow->failure.status == LEAT_OK &&
        host->shuffle(host->context, crossing->receivers.task + receiver, buffer_bytes(bytes),
                      &err) != LEAT_OK)
        flow_fail(flow, &err);
    bytes->size = 0;
}

static void add_row(struct flow *flow, struct crossing *crossing, uint32_t receiver,
                    const struct rows *rows, size_t row)
{
    struct parcel_draft *draft = draft_for(flow, crossing, receiver);
    struct stamp stamp = rows_stamp(rows, row);
    if (stamp.origin.input != draft->named_input && stamp.origin.input != 0) {
        leat_bytes name = flow_input_name(flow, draft->named_input = stamp.origin.input);
        buffer_u8(&draft->bytes, PARCEL_INPUT);
        buffer_uvarint(&draft->bytes, name.size);
        buffer_put(&draft->bytes, name.data, name.size);
    }
    buffer_u8(&draft->bytes, PARCEL_ROW);
    encode_stamp(&draft->bytes, &stamp);
    encode_row(&draft->bytes, rows, row);
    /* An update is kept together, unless a long run of retractions would make the parcel huge. */
    if (draft->bytes.size >= (stamp.weight > 0 ? PARCEL_BYTES : PARCEL_BYTES + PARCEL_BYTES / 2))
        dispatch(flow, crossing, receiver);
}

void crossing_send(struct flow *flow, struct crossing *crossing, const struct rows *rows)
{
    uint32_t width = crossing->receivers.width;
    flow->changed = true;
    if (crossing->edge->routing == ROUTING_BROADCAST || width == 1) {
        for (uint32_t receiver = 0; receiver < width; receiver++)
            for (size_t row = 0; row < rows->count; row++)
                add_row(flow, crossing, receiver, rows, row);
        return;
    }
    uint32_t key_groups = (uint32_t)flow->settings.pipeline->options.key_groups;
    row_keys_fill(&flow->shuffle_keys, flow->state, rows, crossing->edge->from->key);
    for (size_t row = 0; row < rows->count; row++)
        add_row(flow, crossing,
                layout_owner(flow->shuffle_keys->items[row].group, key_groups, width), rows, row);
}

void crossing_flush(struct flow *flow, struct crossing *crossing)
{
    struct frontier frontier = flow_operator(flow, crossing->edge->from->vertex)->output;
    for (uint32_t receiver = 0; receiver < crossing->receivers.width; receiver++) {
        if (!frontiers_equal(frontier, crossing->announced)) {
            struct buffer *bytes = &draft_for(flow, crossing, receiver)->bytes;
            buffer_u8(bytes, PARCEL_FRONTIER);
            frontier_write(bytes, frontier);
        }
        dispatch(flow, crossing, receiver);
    }
    crossing->announced = frontier;
}

static void hand_over(struct flow *flow, struct crossing *crossing)
{
    edge_deliver(flow, crossing->edge, &crossing->arrivals.rows);
    builder_clear(&crossing->arrivals);
}

/* The tasks of a stage without sources are all told the same times, some sooner than others. One
 * that is behind has yet to emit what those times bring, so it holds time back even while idle. */
static struct frontier senders_frontier(const struct crossing *crossing)
{
    struct frontier frontier = frontiers_combine(crossing->heard, NULL, crossing->senders.width);
    for (uint32_t i = 0; i < crossing->senders.width && !crossing->from_sources; i++)
        frontier.watermark_ms = MIN(frontier.watermark_ms, crossing->heard[i].watermark_ms);
    return frontier;
}

static void read_item(struct flow *flow, struct crossing *crossing, uint32_t sender,
                      struct reader *in)
{
    uint8_t kind = reader_u8(in, "an item");
    if (kind == PARCEL_ROW) {
        struct builder *arrivals = &crossing->arrivals;
        struct stamp stamp = decode_stamp(in);
        decode_cells(in, arrivals, builder_add(arrivals, &stamp), 0, arrivals->rows.column_count);
        if (stamp.weight == 0)
            reader_fail(in, "a weight");
        if (arrivals->rows.count >= ROWS_MAX - 1 && stamp.weight > 0 && in->failed_field == NULL)
            hand_over(flow, crossing);
    } else if (kind == PARCEL_INPUT) {
        leat_bytes name = reader_bytes(in, reader_uvarint(in, "a name"), "a name");
        if (name.size > 0 && name.size <= STATE_KEY_MAX_BYTES)
            flow_name_input(flow, name);
    } else if (kind == PARCEL_FRONTIER) {
        struct frontier frontier = frontier_read(in);
        if (in->failed_field != NULL)
            return;
        hand_over(flow, crossing);
        crossing->heard[sender] = frontier;
        edge_advance(flow, crossing->edge, senders_frontier(crossing));
    } else {
        reader_fail(in, "an item");
    }
}

void flow_receive(struct flow *flow, leat_bytes parcel)
{
    struct reader in = reader_of(parcel);
    if (reader_u8(&in, "its version") != PARCEL_VERSION)
        reader_fail(&in, "its version");
    uint32_t edge = reader_u32(&in, "its edge");
    uint32_t sender = reader_u32(&in, "its sender");
    struct crossing *crossing =
        edge < flow->settings.pipeline->edge_count ? flow->by_edge[edge] : NULL;
    flow->changed = true;
    flow_enter(flow);
    if (crossing == NULL || !crossing->receives || sender >= crossing->senders.width) {
        reader_fail(&in, "its edge");
    } else {
        while (in.left > 0 && flow->failure.status == LEAT_OK)
            read_item(flow, crossing, sender, &in);
        if (in.failed_field == NULL)
            hand_over(flow, crossing);
    }
    if (in.failed_field != NULL) {
        leat_error err;
        error_set(&err, LEAT_CORRUPT, "rows from another task are damaged, at %s", in.failed_field);
        flow_fail(flow, &err);
    }
    flow_leave(flow, NULL);
}
