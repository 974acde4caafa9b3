/* The generator and the user's own source. Both have numbered splits, which are read in turn, and
 * count each split's rows or numbers in its `next_offset`. */
#include "client/stream/connect/quiet.h"
#include "client/stream/flow/scope.h"

#include <math.h>
#include <stdlib.h>

/* A generator that has been held back makes up for at most this much. */
#define CATCH_UP_MS 1000

struct callback_config {
    struct source_config source;
    int32_t splits;
    leat_generator generator;
    leat_reader reader;
};

struct lane {
    struct split *split;
    int64_t since_ms; /* When a generator's credit was last topped up, or a reader last had rows. */
    double credit;    /* The numbers that are due. */
    bool has_read;
};

struct callback_source {
    struct source source;
    const struct callback_config *config;
    bool has_listed;
    VECTOR(struct lane) lanes;
    size_t turn;
    leat_scope scope;
    struct builder emitted;
    leat_value *values;
    struct buffer position;
    bool has_position;
};

static const struct operator_type reader_type;

static struct callback_source *callbacks_of(struct op *op)
{
    return CONTAINER_OF(op, struct callback_source, source.op);
}

static void open_callbacks(struct op *op)
{
    struct callback_source *self = callbacks_of(op);
    source_open(op);
    self->config = op->config;
    builder_init(&self->emitted, self->config->source.payload);
    self->values = mem_zalloc(self->config->source.payload.count + 1, sizeof(leat_value));
    scope_init(&self->scope, op);
    self->scope.main = &self->emitted;
    TABLE_EACH (struct split, split, &self->source.splits)
        if (split->partition >= self->config->splits && !split->ended)
            operator_fail(op, LEAT_INVALID,
                          "split %d has a saved position, but there are now only %d",
                          split->partition, self->config->splits);
}

static void close_lane(struct callback_source *self, struct lane *lane)
{
    const leat_reader *reader = &self->config->reader;
    if (lane->has_read && reader->close != NULL)
        reader->close(reader->context, lane->split->partition);
    lane->has_read = false;
}

static void close_callbacks(struct op *op)
{
    struct callback_source *self = callbacks_of(op);
    for (size_t i = 0; i < self->lanes.count; i++)
        close_lane(self, &self->lanes.items[i]);
    free(self->lanes.items);
    free(self->values);
    builder_free(&self->emitted);
    buffer_free(&self->position);
    source_close(op);
}

static void begin(struct callback_source *self, const struct split *split, int64_t offset)
{
    builder_clear(&self->emitted);
    scope_begin(
        &self->scope,
        &(struct stamp){NO_TIME, NO_TIME, 1, {split->partition, split->input_number, offset}});
}

static void add_emitted(struct callback_source *self, struct split *split, size_t row,
                        int64_t offset)
{
    const struct rows *rows = &self->emitted.rows;
    for (size_t i = 0; i < rows->column_count; i++)
        self->values[i] = column_get(&rows->columns[i], row);
    source_add_values(&self->source, split,
                      &(leat_record){.partition = split->partition, .offset = offset}, self->values,
                      rows->column_count);
}

static int64_t take_credit(struct callback_source *self, struct lane *lane)
{
    double per_ms = self->config->generator.per_second / 1000 / self->config->splits;
    if (per_ms == 0)
        return ROWS_MAX;
    int64_t now_ms = operator_now(&self->source.op);
    lane->credit =
        fmin(lane->credit + per_ms * (double)(now_ms - lane->since_ms), 1 + per_ms * CATCH_UP_MS);
    lane->since_ms = now_ms;
    int64_t count = (int64_t)fmin(lane->credit + 1e-9, ROWS_MAX);
    lane->credit -= (double)count;
    return count;
}

static bool generate(struct callback_source *self, struct lane *lane)
{
    const leat_generator *generator = &self->config->generator;
    struct source *source = &self->source;
    struct split *split = lane->split;
    int64_t end = generator->count == 0 ? INT64_MAX - LEAT_SPLITS_MAX : generator->count;
    int64_t number = MAX(split->next_offset, split->partition);
    int64_t count = take_credit(self, lane);
    for (int64_t i = 0; i < count && number < end && !operator_failed(&source->op); i++) {
        begin(self, split, number);
        generator->generate(generator->context, number, &self->scope);
        if (!scope_end(&self->scope))
            source_add_bad(source, split,
                           &(leat_record){.partition = split->partition, .offset = number},
                           self->scope.error.message);
        for (size_t row = 0; row < self->emitted.rows.count; row++)
            add_emitted(self, split, row, number);
        number += self->config->splits;
    }
    if (count > 0) {
        source_emit(source);
        split->next_offset = number;
        split_changed(source, split);
    }
    if (number >= end)
        source_end_split(source, split);
    else if (generator->count == 0)
        source_note_caught_up(source, split);
    return count > 0;
}

void leat_set_position(leat_scope *scope, leat_bytes position)
{
    if (scope->op->vertex->type != &reader_type) {
        leat_fail(scope, "leat_set_position() is for the callback of leat_from_reader()");
    } else if (position.size == 0 || position.size > LEAT_POSITION_MAX_BYTES) {
        leat_fail(scope, "a position must have from 1 to %d bytes", LEAT_POSITION_MAX_BYTES);
    } else {
        struct callback_source *self = callbacks_of(scope->op);
        self->position.size = 0;
        buffer_put(&self->position, position.data, position.size);
        self->has_position = true;
    }
}

/* Returns whether the rows and the position may be taken. */
static bool judge_reading(struct callback_source *self, const struct split *split,
                          leat_status status)
{
    bool is_outcome = status == LEAT_OK || status == LEAT_AGAIN || status == LEAT_END;
    const char *fault = NULL;
    if (!scope_end(&self->scope))
        fault = self->scope.error.message;
    else if (!is_outcome)
        fault = "the callback failed";
    else if (self->emitted.rows.count > 0 && !self->has_position && status != LEAT_END)
        fault = "rows were emitted without leat_set_position()";
    if (fault != NULL)
        operator_fail(&self->source.op, is_outcome ? LEAT_INVALID : status,
                      "read split %d of %s: %s", split->partition, split->input, fault);
    return fault == NULL;
}

static bool read_lane(struct callback_source *self, struct lane *lane)
{
    const leat_reader *reader = &self->config->reader;
    struct source *source = &self->source;
    struct split *split = lane->split;
    int64_t offset = MAX(split->next_offset, 0);
    self->has_position = false;
    lane->has_read = true;
    begin(self, split, offset);
    leat_bytes position =
        split->position.size == 0 ? bytes_of(NULL, 0) : buffer_bytes(&split->position);
    leat_status status = reader->read(reader->context, split->partition, position, &self->scope);
    if (!judge_reading(self, split, status))
        return false;
    size_t count = self->emitted.rows.count;
    for (size_t row = 0; row < count; row++)
        add_emitted(self, split, row, offset++);
    source_emit(source);
    if (count > 0 ||
        (self->has_position && !bytes_equal(position, buffer_bytes(&self->position)))) {
        split->next_offset = offset;
        split->position.size = 0;
        buffer_put(&split->position, self->position.data, self->position.size);
        split_changed(source, split);
    }
    if (count > 0 || status == LEAT_OK)
        lane->since_ms = operator_now(&source->op);
    if (status == LEAT_AGAIN) {
        source_note_caught_up(source, split);
        note_quiet_for(source, split, operator_now(&source->op) - lane->since_ms);
    }
    if (status == LEAT_END) {
        close_lane(self, lane);
        source_end_split(source, split);
    }
    return status != LEAT_AGAIN;
}

static enum poll_result poll_callbacks(struct op *op)
{
    struct callback_source *self = callbacks_of(op);
    struct source *source = &self->source;
    if (!self->has_listed) {
        self->has_listed = true;
        for (int32_t i = 0; i < self->config->splits; i++)
            if (source_owns(source, source->config->input, i))
                *VECTOR_PUSH(&self->lanes) = (struct lane){
                    source_split(source, source->config->input, i), operator_now(op), .credit = 1};
        source_listed(source, true);
    }
    for (size_t i = 0; i < self->lanes.count && !operator_failed(op); i++) {
        struct lane *lane = &self->lanes.items[self->turn++ % self->lanes.count];
        if (!lane->split->ended &&
            (op->vertex->type == &reader_type ? read_lane(self, lane) : generate(self, lane)))
            return POLL_AGAIN;
    }
    return POLL_IDLE;
}

#define CALLBACK_SOURCE(name)                                                      \
    {                                                                              \
        .kind = (name), .size = sizeof(struct callback_source), .is_source = true, \
        .open = open_callbacks, .close = close_callbacks, .tick = source_tick,     \
        .poll = poll_callbacks, .flush = source_flush                              \
    }

static const struct operator_type generator_type = CALLBACK_SOURCE("generator");
static const struct operator_type reader_type = CALLBACK_SOURCE("reader");

static leat_stream *finish_plan(leat_stream *stream, bool has_callback, int32_t splits,
                                bool bounded)
{
    struct vertex *vertex = stream->vertex;
    if (!has_callback)
        return vertex_refuse(vertex, "it needs a callback");
    if (splits < 0 || splits > LEAT_SPLITS_MAX)
        return vertex_refuse(vertex, "splits must be from 0 to %d", LEAT_SPLITS_MAX);
    ((struct callback_config *)vertex->config)->splits = MAX(splits, 1);
    stream->bounded = bounded;
    vertex->unrepeatable = true;
    return stream;
}

leat_stream *leat_from_generator(leat_pipeline *pipeline, const char *name,
                                 const leat_source *options, const leat_generator *generator)
{
    leat_stream *stream = source_plan(pipeline, &generator_type, sizeof(struct callback_config),
                                      name, options, LEAT_FORMAT_JSON, false);
    if (stream == NULL)
        return pipeline == NULL ? NULL : &pipeline->broken;
    struct vertex *vertex = stream->vertex;
    leat_generator *copy = &((struct callback_config *)vertex->config)->generator;
    if (!vertex_copy_options(vertex, "leat_generator", generator, copy, sizeof *copy))
        return &pipeline->broken;
    if (copy->count < 0 || copy->count > INT64_MAX - LEAT_SPLITS_MAX ||
        !(copy->per_second >= 0 && isfinite(copy->per_second)))
        return vertex_refuse(vertex, "count and per_second must be finite, and not below 0");
    vertex_sign(vertex, " in %d splits", MAX(copy->splits, 1));
    return finish_plan(stream, copy->generate != NULL, copy->splits, copy->count > 0);
}

leat_stream *leat_from_reader(leat_pipeline *pipeline, const char *name, const leat_source *options,
                              const leat_reader *reader)
{
    leat_stream *stream = source_plan(pipeline, &reader_type, sizeof(struct callback_config), name,
                                      options, LEAT_FORMAT_JSON, false);
    if (stream == NULL)
        return pipeline == NULL ? NULL : &pipeline->broken;
    leat_reader *copy = &((struct callback_config *)stream->vertex->config)->reader;
    if (!vertex_copy_options(stream->vertex, "leat_reader", reader, copy, sizeof *copy))
        return &pipeline->broken;
    return finish_plan(stream, copy->read != NULL, copy->splits, copy->bounded);
}
