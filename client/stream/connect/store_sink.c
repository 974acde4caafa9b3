/* The user's own sink. An epoch's rows are one letter, numbered by the epoch:
 *
 *   for each row:  change u8 | stamp | cells        (row_codec.h) */
#include "client/stream/connect/outbox.h"
#include "client/stream/data/row_codec.h"
#include "client/stream/flow/scope.h"
#include "client/stream/io/encoder.h"

#include <stdlib.h>

struct store_config {
    leat_epoch_function *store;
    void *context;
    const leat_stream *input;
};

struct store_sink {
    struct op op;
    struct outbox outbox;
    struct buffer pending;
};

static struct store_sink *store_of(struct op *op)
{
    return CONTAINER_OF(op, struct store_sink, op);
}

static void open_store(struct op *op)
{
    outbox_open(&store_of(op)->outbox, op);
}

static void close_store(struct op *op)
{
    outbox_close(&store_of(op)->outbox);
    buffer_free(&store_of(op)->pending);
}

static void push_rows(struct op *op, size_t input, const struct rows *rows)
{
    (void)input;
    const leat_stream *stream = ((const struct store_config *)op->config)->input;
    struct buffer *pending = &store_of(op)->pending;
    for (size_t row = 0; row < rows->count; row++) {
        leat_row_change change =
            change_of(rows, row, stream->identified ? &stream->identity : NULL);
        struct stamp stamp = rows_stamp(rows, row);
        int64_t copies = llabs(stamp.weight);
        stamp.weight /= copies;
        stamp.mark_ms = NO_TIME;
        for (int64_t i = 0; i < copies; i++, op->counts.out++) {
            if (pending->size > LETTER_MAX_BYTES) {
                operator_fail(op, LEAT_FULL, "one epoch's rows take more than %zu MiB",
                              LETTER_MAX_BYTES >> 20);
                return;
            }
            buffer_u8(pending, (uint8_t)change);
            encode_stamp(pending, &stamp);
            encode_row(pending, rows, row);
        }
    }
}

static void flush_rows(struct op *op)
{
    struct store_sink *self = store_of(op);
    if (self->pending.size > 0)
        outbox_put(&self->outbox, outbox_id(&self->outbox, operator_epoch(op)),
                   buffer_bytes(&self->pending));
    self->pending.size = 0;
}

static void deliver(struct store_sink *self, const struct letter *letter)
{
    const struct store_config *config = self->op.config;
    struct builder builder;
    builder_init(&builder, config->input->schema);
    VECTOR(leat_row_change) changes = {0};
    struct reader in = reader_of(letter->bytes);
    while (in.left > 0) {
        *VECTOR_PUSH(&changes) = (leat_row_change)reader_u8(&in, "change");
        struct stamp stamp = decode_stamp(&in);
        decode_cells(&in, &builder, builder_add(&builder, &stamp), 0, config->input->schema.count);
    }
    leat_rows *rows = rows_for_user(&builder.rows);
    builder_free(&builder);

    struct writer_name writer = outbox_writer(&self->outbox, letter->id);
    leat_scope scope;
    scope_init(&scope, &self->op);
    scope.main = NULL;
    scope_begin(&scope, &(struct stamp){NO_TIME, NO_TIME, .weight = 1});
    if (in.failed_field == NULL)
        config->store(config->context,
                      &(leat_epoch){writer.text, (int64_t)letter->id.number, rows, changes.items},
                      &scope);
    else
        operator_fail(&self->op, LEAT_CORRUPT, "the rows that wait to be stored are damaged");
    if (!scope_end(&scope))
        operator_fail(&self->op, LEAT_IO, "store an epoch: %s", scope.error.message);
    leat_rows_free(rows);
    free(changes.items);
}

/* Also in a replay, whose last epoch may have been committed and never stored. */
static void deliver_all(struct op *op)
{
    struct outbox *outbox = &store_of(op)->outbox;
    outbox_list(outbox);
    for (size_t i = 0; i < outbox->letters.count && !operator_failed(op); i++) {
        deliver(store_of(op), &outbox->letters.items[i]);
        outbox_remove(outbox, outbox->letters.items[i].id);
    }
}

static const struct operator_type store_sink_type = {
    .kind = "store",
    .size = sizeof(struct store_sink),
    .is_sink = true,
    .open = open_store,
    .close = close_store,
    .push = push_rows,
    .flush = flush_rows,
    .committed = deliver_all,
};

leat_stream *leat_to_store(leat_stream *input, leat_epoch_function *store, void *context)
{
    if (!plan_accepts(input))
        return input;
    struct vertex *vertex =
        vertex_add(input->pipeline, &store_sink_type, sizeof(struct store_config));
    if (!vertex_take(vertex, input))
        return &input->pipeline->broken;
    if (store == NULL)
        return vertex_refuse(vertex, "it needs a callback");
    *(struct store_config *)vertex->config = (struct store_config){store, context, input};
    vertex_sign_types(vertex, "rows", input->schema, NULL);
    return vertex_give(vertex, NULL, (struct schema){0});
}
