/* A loop is two operators of one task. Its end hands rows to its start, which emits them again once
 * the round that made them is over. So nothing is in the loop between events, and it has no state.
 */
#include "client/stream/flow/operator.h"
#include "client/stream/plan/phrase.h"

#include <inttypes.h>

#define USUAL_MAX_ROUNDS 10000
#define ROUND_MAX_ROWS ((size_t)1 << 24)

struct loop_start {
    struct op op;
    struct builder fed_back;
    struct builder running;
};

static void open_start(struct op *op)
{
    struct loop_start *start = (struct loop_start *)op;
    struct schema schema = op->vertex->ports.items[0].stream->schema;
    builder_init(&start->fed_back, schema);
    builder_init(&start->running, schema);
}

static void close_start(struct op *op)
{
    builder_free(&((struct loop_start *)op)->fed_back);
    builder_free(&((struct loop_start *)op)->running);
}

static bool run_to_fixed_point(struct op *op)
{
    struct loop_start *start = (struct loop_start *)op;
    int64_t max_rounds = *(const int64_t *)op->config;
    int64_t rounds = 0;
    while (start->fed_back.rows.count > 0 && !operator_failed(op)) {
        if (rounds++ == max_rounds) {
            operator_fail(op, LEAT_FULL, "rows were still fed back after max_rounds (%" PRId64 ")",
                          max_rounds);
            break;
        }
        struct builder round = start->fed_back;
        start->fed_back = start->running;
        start->running = round;
        operator_emit(op, 0, &start->running.rows);
        builder_clear(&start->running);
    }
    return rounds > 0;
}

static void push_to_start(struct op *op, size_t input, const struct rows *rows)
{
    (void)input;
    operator_emit(op, 0, rows);
    run_to_fixed_point(op);
}

static const struct operator_type start_type = {
    "loop",
    sizeof(struct loop_start),
    .open = open_start,
    .close = close_start,
    .push = push_to_start,
    .settle = run_to_fixed_point,
};

static void push_to_end(struct op *op, size_t input, const struct rows *rows)
{
    (void)input;
    struct loop_start *start = (struct loop_start *)operator_of(op, op->vertex->loop_head);
    if (start->fed_back.rows.count + rows->count > ROUND_MAX_ROWS) {
        operator_fail(&start->op, LEAT_FULL, "one round fed back more than %zu rows",
                      ROUND_MAX_ROWS);
        return;
    }
    for (size_t row = 0; row < rows->count; row++)
        builder_copy_row(&start->fed_back, rows, row);
    op->counts.out += rows->count;
}

leat_stream *leat_loop(leat_stream *input, int64_t max_rounds)
{
    if (!plan_accepts(input))
        return input;
    struct vertex *vertex = vertex_add(input->pipeline, &start_type, sizeof(int64_t));
    *(int64_t *)vertex->config = max_rounds == 0 ? USUAL_MAX_ROUNDS : max_rounds;
    if (max_rounds < 0)
        return vertex_refuse(vertex, "max_rounds is below zero");
    leat_stream *gathered = stream_keyed_by(input, (struct column_list){0});
    vertex->solitary = vertex->awaits_feedback = true;
    return vertex_take(vertex, gathered) ? vertex_give(vertex, NULL, input->schema)
                                         : &input->pipeline->broken;
}

void leat_feed_back(leat_stream *loop, leat_stream *rows)
{
    static const struct operator_type end_type = {"feed-back", sizeof(struct op), .is_sink = true,
                                                  .push = push_to_end};
    if (!plan_accepts(loop))
        return;
    struct vertex *vertex = vertex_add(loop->pipeline, &end_type, 0);
    if (loop->vertex->type != &start_type)
        vertex_refuse(vertex, "%s is not from leat_loop()", loop->vertex->name);
    if (!vertex_take(vertex, rows) || !schema_check_alike(vertex, "the loop and what is fed back",
                                                          loop->schema, NULL, rows->schema, NULL))
        return;
    if (rows->updating && !loop->updating)
        vertex_refuse(vertex, "what is fed back is updated, and the loop's input only grows");
    if (loop->timed && !rows->timed)
        vertex_refuse(vertex, "what is fed back has no event time, and the loop's input has");
    vertex->loop_head = loop->vertex;
    loop->vertex->awaits_feedback = false;
    vertex_give(vertex, NULL, (struct schema){0});
}
