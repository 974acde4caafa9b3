/* The sink to a topic. Upserts are right only if the changes under one record key come in one task
 * and in order. Where the plan cannot show that, the sink reconciles them: it owns its keys, and
 * counts the values that each has been given and has not had taken back. In its table "values":
 *
 *   a sorted map for each key:  u8 1 and the record's value, or u8 0 for null  ->  i64 copies */
#include "client/core/topic_name.h"
#include "client/stream/flow/operator.h"
#include "client/stream/io/encoder.h"
#include "client/stream/plan/phrase.h"
#include "client/stream/state/sorted.h"

#include <stdlib.h>

struct topic_sink_config {
    const leat_stream *input;
    struct encoder encoder;
    bool upserts;
    bool reconciles;
};

struct topic_sink {
    struct op op;
    struct buffer key;
    struct buffer value;
    struct state_table *table;
    struct sorted values;
};

static void open_sink(struct op *op)
{
    struct topic_sink *sink = (struct topic_sink *)op;
    buffer_reserve(&sink->key, 1); /* So that an empty key is not null. */
    if (((const struct topic_sink_config *)op->config)->reconciles)
        sink->table = operator_table(op, "values", 0);
}

static void close_sink(struct op *op)
{
    struct topic_sink *sink = (struct topic_sink *)op;
    buffer_free(&sink->key);
    buffer_free(&sink->value);
    sorted_free(&sink->values);
}

/* As it is named in the table. It lasts until the next call. */
static leat_bytes flagged_value(struct topic_sink *sink, const struct rows *rows, size_t row,
                                leat_row_change change)
{
    const struct topic_sink_config *config = sink->op.config;
    sink->value.size = 0;
    buffer_u8(&sink->value, 0);
    bool has_value = encoder_write_value(&config->encoder, rows, row, change, &sink->value);
    sink->value.data[0] = has_value;
    return buffer_bytes(&sink->value);
}

/* Counts the row, and gives the flagged value that its key has now, or null for none. */
static leat_bytes reconcile(struct topic_sink *sink, const struct state_key *key, leat_bytes value,
                            int64_t weight)
{
    struct sorted *values = &sink->values;
    sorted_aim(values, sink->table, key);
    struct sorted_item item = {value, sorted_get(values, value)};
    /* After an edit a row may be spelt otherwise than when it was given. It is still one fewer. */
    if (item.value.data == NULL && weight < 0 && !sorted_first(values, &item))
        return leat_str(NULL);
    int64_t copies = weight + (item.value.data == NULL ? 0 : load_i64(item.value.data));
    uint8_t stored[sizeof copies];
    store_u64(stored, (uint64_t)copies);
    if (copies > 0)
        sorted_put(values, item.name, bytes_of(stored, sizeof stored));
    else
        sorted_remove(values, item.name);
    return sorted_last(values, &item) ? item.name : leat_str(NULL);
}

static void send_row(struct topic_sink *sink, const struct rows *rows, size_t row,
                     leat_row_change change, leat_bytes flagged)
{
    struct op *op = &sink->op;
    const struct topic_sink_config *config = op->config;
    sink->key.size = 0;
    /* A compacted topic takes no null key, so there it is the empty one. */
    bool has_key = encoder_write_key(&config->encoder, rows, row, &sink->key) || config->upserts;
    bool has_value = flagged.data != NULL && flagged.data[0] != 0;
    leat_header header = {leat_str("leat.change"), leat_str(change_name(change))};
    leat_record record = {
        .key = {has_key ? sink->key.data : NULL, sink->key.size},
        .value = has_value ? bytes_of(flagged.data + 1, flagged.size - 1) : leat_str(NULL),
        .headers = &header,
        .header_count = config->encoder.changelog,
        /* Brokers refuse a time that is far ahead, as the end of an open window may be. */
        .time_ms = rows->times_ms[row] <= 0 ? 0 : MIN(rows->times_ms[row], operator_now(op)),
    };
    for (int64_t copies = config->upserts ? 1 : llabs(rows->weights[row]); copies > 0; copies--) {
        operator_send(op, op->vertex->output_topic, &record);
        op->counts.out++;
    }
}

static void push_to_topic(struct op *op, size_t input, const struct rows *rows)
{
    (void)input;
    struct topic_sink *sink = (struct topic_sink *)op;
    const struct topic_sink_config *config = op->config;
    const struct column_list *identity =
        config->upserts ? &config->encoder.key : identity_of(config->input);
    for (size_t row = 0; row < rows->count; row++) {
        leat_row_change change = change_of(rows, row, identity);
        leat_bytes value = leat_str(NULL);
        if (config->reconciles)
            value = reconcile(sink, &op->keys[row], flagged_value(sink, rows, row, change),
                              rows->weights[row]);
        else if (!config->upserts || rows->weights[row] > 0)
            value = flagged_value(sink, rows, row, change);
        if (!config->upserts || change != LEAT_UPDATE_BEFORE)
            send_row(sink, rows, row, change, value);
    }
}

/* Windows are left to overwrite each other, since to count their results is to keep them all. */
static bool must_reconcile(const leat_stream *input, struct column_list key)
{
    bool has_one_row_a_key = input->identified && columns_include(key, input->identity);
    return input->scattered || !(has_one_row_a_key || input->of_windows);
}

leat_stream *leat_to_topic(leat_stream *input, const char *topic, const leat_sink *options)
{
    static const struct operator_type type = {"to-topic",          sizeof(struct topic_sink),
                                              .is_sink = true,     .open = open_sink,
                                              .close = close_sink, .push = push_to_topic};
    if (!plan_accepts(input))
        return input;
    struct vertex *vertex = vertex_add(input->pipeline, &type, sizeof(struct topic_sink_config));
    struct topic_sink_config *config = vertex->config;
    const struct encoder *encoder = &config->encoder;
    if (!encoder_plan(vertex, input, options, LEAT_FORMAT_JSON, false, &config->encoder))
        return &input->pipeline->broken;
    config->input = input;
    config->upserts = input->updating && !encoder->changelog;
    config->reconciles = config->upserts && must_reconcile(input, encoder->key);
    if (!(config->reconciles ? vertex_take_keyed(vertex, stream_keyed_by(input, encoder->key))
                             : vertex_take(vertex, input)))
        return &input->pipeline->broken;
    leat_error err;
    if (topic_check_name(leat_str(topic == NULL ? "" : topic), &err) != LEAT_OK)
        return vertex_refuse(vertex, "%s", err.message);
    if (config->upserts && !input->identified && !encoder->has_own_key)
        return vertex_refuse(vertex,
                             "its rows are updated, and it is not known which columns identify "
                             "one; name them in `key`, or set `changelog`");
    vertex->output_topic = plan_text(input->pipeline, topic);
    return vertex_give(vertex, NULL, (struct schema){0});
}
