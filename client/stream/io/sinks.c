/* The sinks that act at once, and so at least once: standard output and a callback. */
#include "client/format/utf8.h"
#include "client/stream/flow/scope.h"
#include "client/stream/io/encoder.h"
#include "common/base/error.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct sink_config {
    const leat_stream *input;
    struct encoder encoder;
    leat_change_function *function;
    void *context;
    /* Changed under the lock of standard output, which ThreadSanitizer does not see. */
    atomic_bool *printed_header;
};

struct plain_sink {
    struct op op;
    struct buffer text;
};

static void close_sink(struct op *op)
{
    buffer_free(&((struct plain_sink *)op)->text);
}

static struct vertex *add_sink(leat_stream *input, const struct operator_type *type)
{
    struct vertex *vertex = vertex_add(input->pipeline, type, sizeof(struct sink_config));
    ((struct sink_config *)vertex->config)->input = input;
    return vertex_take(vertex, input) ? vertex : NULL;
}

/* In place: whatever is not a printable character becomes "?". */
static void defuse(uint8_t *at, const uint8_t *end)
{
    for (size_t size; at < end; at += size) {
        uint32_t character = 0;
        size = utf8_read(at, end, &character);
        bool is_control =
            (character < ' ' && character != '\t') || (character >= 0x7f && character < 0xa0);
        if (size == 0 || is_control)
            memset(at, '?', size = MAX(size, 1));
    }
}

static void print(struct op *op, leat_bytes lines, bool flushes)
{
    const struct sink_config *config = op->config;
    struct buffer header = {0};
    flockfile(stdout);
    if (!atomic_exchange(config->printed_header, true) &&
        encoder_write_header(&config->encoder, &header))
        (void)printf("%.*s\n", BYTES_ARG(buffer_bytes(&header)));
    bool failed = (lines.size > 0 && fwrite(lines.data, 1, lines.size, stdout) < lines.size) ||
                  (flushes && fflush(stdout) != 0);
    int number = errno;
    funlockfile(stdout);
    buffer_free(&header);
    leat_error err;
    if (failed) {
        error_system(&err, number, "write to standard output");
        operator_fail_with(op, &err);
    }
}

static void push_to_print(struct op *op, size_t input, const struct rows *rows)
{
    (void)input;
    const struct sink_config *config = op->config;
    struct buffer *text = &((struct plain_sink *)op)->text;
    bool to_terminal = isatty(STDOUT_FILENO) == 1;
    text->size = 0;
    buffer_reserve(text, 1);
    for (size_t row = 0; row < rows->count; row++) {
        leat_row_change change = change_of(rows, row, identity_of(config->input));
        for (int64_t copies = llabs(rows->weights[row]); copies > 0; copies--) {
            size_t start = text->size;
            encoder_write_value(&config->encoder, rows, row, change, text);
            if (to_terminal)
                defuse(text->data + start, text->data + text->size);
            buffer_u8(text, '\n');
            op->counts.out++;
        }
    }
    if (!operator_is_replaying(op))
        print(op, buffer_bytes(text), false);
}

static void flush_print(struct op *op)
{
    if (!operator_is_replaying(op))
        print(op, leat_str(NULL), true);
}

leat_stream *leat_print(leat_stream *input, const leat_sink *options)
{
    static const struct operator_type type = {"print",
                                              sizeof(struct plain_sink),
                                              .is_sink = true,
                                              .close = close_sink,
                                              .push = push_to_print,
                                              .flush = flush_print};
    if (!plan_accepts(input))
        return input;
    struct vertex *vertex = add_sink(input, &type);
    struct sink_config *config = vertex == NULL ? NULL : vertex->config;
    if (vertex == NULL ||
        !encoder_plan(vertex, input, options, LEAT_FORMAT_JSON, true, &config->encoder))
        return &input->pipeline->broken;
    config->printed_header = PLAN_NEW(input->pipeline, atomic_bool, 1);
    return vertex_give(vertex, NULL, (struct schema){0});
}

static void push_to_callback(struct op *op, size_t input, const struct rows *rows)
{
    (void)input;
    const struct sink_config *config = op->config;
    leat_scope scope;
    scope_init(&scope, op);
    scope.main = NULL;
    for (size_t row = 0; row < rows->count && !operator_failed(op); row++) {
        leat_row_change change = change_of(rows, row, identity_of(config->input));
        struct stamp stamp = rows_stamp(rows, row);
        scope_begin(&scope, &stamp);
        if (!operator_is_replaying(op))
            config->function(config->context, change, &(leat_row){rows, row, &scope}, &scope);
        op->counts.out += scope_end_row(&scope, rows, row);
    }
}

leat_stream *leat_for_each(leat_stream *input, leat_change_function *function, void *context)
{
    static const struct operator_type type = {"for-each", sizeof(struct op), .is_sink = true,
                                              .push = push_to_callback};
    if (!plan_accepts(input))
        return input;
    struct vertex *vertex = add_sink(input, &type);
    if (vertex == NULL)
        return &input->pipeline->broken;
    if (function == NULL)
        return vertex_refuse(vertex, "its function is NULL");
    struct sink_config *config = vertex->config;
    config->function = function;
    config->context = context;
    /* A replay does not call it, and so could not make the same dead letters. */
    vertex->unrepeatable = input->pipeline->options.bad_rows == LEAT_BAD_ROWS_DEAD_LETTER;
    return vertex_give(vertex, NULL, (struct schema){0});
}
