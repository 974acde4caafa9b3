/* What becomes of late and bad rows. The names of inputs are state, so that a dead letter is the
 * same in a replay. */
#include "client/format/timestamp.h"
#include "client/stream/flow/internal.h"
#include "client/stream/io/source.h"
#include "common/base/crc32c.h"
#include "common/base/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* A row may outlive its split, and be found bad later. This is above LEAT_FILES_MAX. */
#define SPARE_NAMES_MAX 131072
#define WARNINGS_MAX 100 /* In each period, so that a flood of bad rows cannot fill a disk. */
#define WARNING_PERIOD_MS 60000
#define DEAD_LETTER_PART_MAX_BYTES                                 \
    ((size_t)480 << 10) /* Twice this fits a broker's usual limit. \
                         */

leat_bytes flow_input_name(const struct flow *flow, uint32_t input)
{
    struct state_key key = state_key_in(flow->state, TASK_GROUP, bytes_of(&input, sizeof input));
    leat_bytes name = state_get(flow->input_names, &key);
    return name.data == NULL ? leat_str("") : name;
}

uint32_t flow_name_input(struct flow *flow, leat_bytes name)
{
    uint32_t input = crc32c(0, name.data, name.size);
    struct state_key key = state_key_in(flow->state, TASK_GROUP, bytes_of(&input, sizeof input));
    if (state_get(flow->input_names, &key).data == NULL)
        state_put(flow->input_names, &key, name);
    return input;
}

static const struct table *splits_of(const struct op *op)
{
    static const struct table none;
    return op->vertex->type->is_source ? &((const struct source *)op)->splits : &none;
}

void flow_prune_input_names(struct flow *flow)
{
    size_t limit = SPARE_NAMES_MAX;
    for (size_t i = 0; i < flow->ops.count; i++)
        limit += splits_of(flow->ops.items[i])->count;
    if (state_count(flow->input_names) <= limit)
        return;
    state_drop_table(flow->input_names);
    flow->input_names = state_table(flow->state, FLOW_OWNER, "inputs", 0);
    for (size_t i = 0; i < flow->ops.count; i++)
        TABLE_EACH (struct split, split, splits_of(flow->ops.items[i]))
            (void)flow_name_input(flow, leat_str(split->input));
}

uint32_t operator_name_input(struct op *op, const char *name)
{
    return flow_name_input(op->flow, leat_str(name));
}

/* Release it with free(). */
static char *place_of(const struct flow *flow, struct origin origin)
{
    leat_bytes input = flow_input_name(flow, origin.input);
    if (input.size == 0)
        return mem_strdup("a row made by an operator");
    if (origin.partition < 0)
        return mem_format("%.*s, line %" PRId64, BYTES_ARG(input), origin.offset);
    return mem_format("%.*s, partition %" PRId32 ", offset %" PRId64, BYTES_ARG(input),
                      origin.partition, origin.offset);
}

static bool is_power_of_ten(uint64_t number)
{
    while (number >= 10 && number % 10 == 0)
        number /= 10;
    return number == 1;
}

void operator_drop_late(struct op *op, size_t port, const struct rows *rows, size_t row)
{
    op->counts.late++;
    if (port != 0 && op->vertex->ports.items[port].edge_count > 0) {
        builder_copy_row(&op->builders[port], rows, row);
    } else if (!op->flow->replaying && is_power_of_ten(op->counts.late)) {
        char time[TIMESTAMP_TEXT_BYTES];
        char *place = place_of(op->flow, rows->origins[row]);
        LOG_WARNING(&op->vertex->pipeline->logger,
                    "%s: %" PRIu64 " late so far, the last timed %s (%s); allow a longer delay, or "
                    "read them with leat_late_rows()",
                    op->vertex->name, op->counts.late, timestamp_format(rows->times_ms[row], time),
                    place);
        free(place);
    }
}

static void send_dead_letter(struct op *op, const leat_bad_row *row)
{
    char partition[16];
    char offset[24];
    char size[24];
    (void)snprintf(partition, sizeof partition, "%" PRId32, row->partition);
    (void)snprintf(offset, sizeof offset, "%" PRId64, row->offset);
    (void)snprintf(size, sizeof size, "%zu", row->key.size + row->value.size);
    const leat_header headers[] = {
        {leat_str("leat.error"), leat_str(row->cause)},
        {leat_str("leat.operator"), leat_str(row->operator_name)},
        {leat_str("leat.input"), leat_str(row->input)},
        {leat_str("leat.partition"), leat_str(partition)},
        {leat_str("leat.offset"), leat_str(offset)},
        {leat_str("leat.cut_from"), leat_str(size)},
    };
    leat_record letter = {row->key, row->value, headers, .header_count = COUNT_OF(headers) - 1};
    if (row->key.size + row->value.size > 2 * DEAD_LETTER_PART_MAX_BYTES) {
        letter.key.size = MIN(letter.key.size, DEAD_LETTER_PART_MAX_BYTES);
        letter.value.size = MIN(letter.value.size, DEAD_LETTER_PART_MAX_BYTES);
        letter.header_count++;
    }
    operator_send(op, op->vertex->pipeline->options.dead_letter_topic, &letter);
}

static void warn(struct op *op, const char *place, const char *cause)
{
    struct flow *flow = op->flow;
    const leat_pipeline *pipeline = op->vertex->pipeline;
    if (flow->now_ms - flow->warnings_since_ms >= WARNING_PERIOD_MS) {
        flow->warnings_since_ms = flow->now_ms;
        flow->warnings = 0;
    }
    if (flow->warnings == WARNINGS_MAX)
        return;
    flow->warnings++;
    LOG_WARNING(&pipeline->logger, "%s: %s %s: %s%s", op->vertex->name,
                pipeline->options.bad_rows == LEAT_BAD_ROWS_SKIP ? "skipped" : "set aside", place,
                cause, flow->warnings == WARNINGS_MAX ? " (more this minute go unlogged)" : "");
}

void operator_reject_record(struct op *op, struct origin origin, leat_bytes key, leat_bytes value,
                            const char *cause)
{
    if (operator_failed(op))
        return;
    struct flow *flow = op->flow;
    const leat_pipeline_options *options = &op->vertex->pipeline->options;
    op->counts.bad++;
    flow->changed = true;
    char *input = mem_format("%.*s", BYTES_ARG(flow_input_name(flow, origin.input)));
    char *place = place_of(flow, origin);
    leat_bad_row row = {
        op->vertex->name, input, origin.partition, origin.offset, cause, key, value};
    if (!flow->replaying && options->on_bad_row != NULL)
        options->on_bad_row(options->context, &row);
    if (options->bad_rows == LEAT_BAD_ROWS_STOP)
        operator_fail(op, LEAT_INVALID, "%s: %s (bad_rows can skip it or set it aside)", place,
                      cause);
    else if (!flow->replaying)
        warn(op, place, cause);
    if (options->bad_rows == LEAT_BAD_ROWS_DEAD_LETTER)
        send_dead_letter(op, &row);
    free(input);
    free(place);
}

void operator_reject(struct op *op, const struct rows *rows, size_t row, const char *format, ...)
{
    struct buffer cause = {0};
    struct buffer json = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vformat(&cause, format, arguments);
    va_end(arguments);
    rows_write_json(rows, row, &json);
    operator_reject_record(op, rows->origins[row], leat_str(NULL), buffer_bytes(&json),
                           (const char *)cause.data);
    buffer_free(&cause);
    buffer_free(&json);
}
