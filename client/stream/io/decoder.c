#include "client/stream/io/decoder.h"

#include "client/format/csv_cells.h"
#include "client/format/excerpt.h"
#include "client/format/json_scan.h"
#include "client/stream/io/advice.h"
#include "common/base/error.h"
#include "common/base/text.h"

#include <inttypes.h>
#include <stdlib.h>

#define FUTURE_MAX_MS (INT64_C(24) * 60 * 60 * 1000)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct decoder {
    struct source *source;
    const struct source_config *config;
    struct column_batch *payload; /* Its row count is the decoder's. */
    struct builder frame; /* Holds the stamps, and the columns that are not the payload's. */
    struct rows rows;     /* The two together. */
    bool has_extras;
    cell_list cells;
    struct value *fields;
};

struct decoder *decoder_new(struct source *source)
{
    const struct source_config *config = source->config;
    struct decoder *decoder = NEW(struct decoder);
    decoder->source = source;
    decoder->config = config;
    decoder->payload = column_batch_new(config->payload.columns, config->payload.count);
    decoder->payload->times = config->times;
    decoder->fields = mem_zalloc(config->payload.count + 1, sizeof(struct value));
    decoder->has_extras = config->payload.count < config->schema.count;
    builder_init(&decoder->frame, config->schema);
    builder_grow(&decoder->frame, ROWS_MAX);
    decoder->rows = decoder->frame.rows;
    decoder->rows.columns = mem_zalloc(config->schema.count + 1, sizeof(struct column));
    for (size_t i = 0; i < config->schema.count; i++) {
        const struct place *place = &config->places[i];
        decoder->rows.columns[i] = place->kind == PLACE_PAYLOAD
                                       ? decoder->payload->columns[place->payload]
                                       : decoder->frame.rows.columns[i];
        decoder->rows.columns[i].spec = config->schema.columns[i];
    }
    for (size_t row = 0; row < ROWS_MAX; row++)
        decoder->rows.weights[row] = 1;
    return decoder;
}

void decoder_free(struct decoder *decoder)
{
    if (decoder == NULL)
        return;
    column_batch_free(decoder->payload);
    builder_free(&decoder->frame);
    free(decoder->rows.columns);
    free(decoder->cells.items);
    free(decoder->fields);
    free(decoder);
}

void decoder_emit(struct decoder *decoder)
{
    decoder->rows.count = decoder->payload->row_count;
    if (decoder->rows.count > 0)
        operator_emit(&decoder->source->op, 0, &decoder->rows);
    column_batch_clear(decoder->payload);
}

void decoder_reject(struct decoder *decoder, const struct split *split, const leat_record *record,
                    const char *cause)
{
    /* If this stops the run, what came before it has at least reached callbacks and the screen. */
    if (decoder->source->op.vertex->pipeline->options.bad_rows == LEAT_BAD_ROWS_STOP)
        decoder_emit(decoder);
    struct origin origin = {split->partition, split->input_number, record->offset};
    operator_reject_record(&decoder->source->op, origin, record->key, record->value,
                           advice_of(cause).text);
}

/* Bytes as they are into a column of any type: a number's are its digits. */
static leat_status store_raw(struct decoder *decoder, struct column *column, leat_bytes bytes,
                             bool must_copy, leat_error *err)
{
    struct column_batch *payload = decoder->payload;
    leat_type type = column->spec.type;
    if (type == LEAT_BINARY && bytes.data != NULL) {
        column->nulls[payload->row_count] = false;
        column->texts[payload->row_count] = must_copy ? arena_copy(&payload->arena, bytes) : bytes;
        return LEAT_OK;
    }
    if (bytes.data != NULL && type == LEAT_TEXT && !text_is_utf8(bytes))
        return error_set(err, LEAT_CORRUPT, "%s is not UTF-8", EXCERPT(bytes));
    if (bytes.data != NULL && type == LEAT_JSON && !json_is_valid(bytes))
        return error_set(err, LEAT_CORRUPT, "%s is not JSON", EXCERPT(bytes));
    leat_bytes text = bytes.data == NULL || type == LEAT_TEXT ? bytes : text_trim(bytes);
    struct value value = {type == LEAT_JSON ? VALUE_NESTED : VALUE_TEXT, text, text};
    return column_batch_store(payload, column, payload->row_count, &value, must_copy, err);
}

static leat_bytes header_of(const leat_record *record, const char *name)
{
    for (size_t i = record->header_count; i-- > 0;)
        if (bytes_is(record->headers[i].name, name))
            return record->headers[i].value;
    return leat_str(NULL);
}

static leat_status store_extra(struct decoder *decoder, size_t index, const struct split *split,
                               const leat_record *record, bool must_copy, leat_error *err)
{
    const struct place *place = &decoder->config->places[index];
    struct column *column = &decoder->rows.columns[index];
    size_t row = decoder->payload->row_count;
    switch (place->kind) {
    case PLACE_PAYLOAD:
        return LEAT_OK;
    case PLACE_KEY:
        return store_raw(decoder, column, record->key, must_copy, err);
    case PLACE_VALUE:
        return store_raw(decoder, column, record->value, must_copy, err);
    case PLACE_INPUT:
        return store_raw(decoder, column, leat_str(split->input), true, err);
    case PLACE_HEADER:
        return store_raw(decoder, column, header_of(record, place->header), must_copy, err);
    case PLACE_TOMBSTONE:
        column->nulls[row] = false;
        column->booleans[row] = record->value.data == NULL;
        return LEAT_OK;
    case PLACE_TIME:
        column->nulls[row] = record->time_ms < 0 || record->time_ms > TIME_LIMIT_MS;
        column->integers[row] = column->nulls[row] ? 0 : record->time_ms;
        return LEAT_OK;
    case PLACE_PARTITION:
    case PLACE_OFFSET:
        column->nulls[row] = false;
        column->integers[row] = place->kind == PLACE_OFFSET ? record->offset : split->partition;
        return LEAT_OK;
    }
    return LEAT_OK;
}

static leat_status store_extras(struct decoder *decoder, const struct split *split,
                                const leat_record *record, bool must_copy, leat_error *err)
{
    for (size_t i = 0; i < decoder->config->schema.count; i++)
        if (store_extra(decoder, i, split, record, must_copy, err) != LEAT_OK)
            return error_wrap(err, "column %s", decoder->config->schema.columns[i].name);
    return LEAT_OK;
}

static leat_status refuse_time(int64_t time_ms, leat_error *err)
{
    char text[TIMESTAMP_TEXT_BYTES];
    if (time_ms == NO_TIME)
        return error_set(err, LEAT_CORRUPT, "its event time is null");
    if (time_ms < -TIME_LIMIT_MS || time_ms > TIME_LIMIT_MS)
        return error_set(err, LEAT_CORRUPT, "its event time, %" PRId64 " ms, is none", time_ms);
    return error_set(err, LEAT_CORRUPT, "its event time, %s, is more than a day ahead of the clock",
                     timestamp_format(time_ms, text));
}

static bool is_tombstone(const struct source_config *config, leat_bytes value)
{
    return value.data == NULL && config->options.tombstones;
}

/* Completes the row whose payload has just been added, or takes it back. */
static ALWAYS_INLINE leat_status stamp_row(struct decoder *decoder, struct split *split,
                                           const leat_record *record, int64_t now_ms,
                                           bool must_copy, leat_error *err)
{
    const struct source_config *config = decoder->config;
    struct rows *rows = &decoder->rows;
    size_t row = --decoder->payload->row_count;
    if (decoder->has_extras)
        LEAT_TRY(store_extras(decoder, split, record, must_copy, err));
    int64_t time_ms;
    if (config->time_column >= 0 && !is_tombstone(config, record->value)) {
        const struct column *column = &rows->columns[config->time_column];
        time_ms = column->nulls[row] ? NO_TIME : column->times_ms[row];
    } else if (config->options.ingestion_time) {
        time_ms = now_ms;
    } else if (config->has_watermark) {
        time_ms = record->time_ms < 0 ? NO_TIME : record->time_ms;
    } else { /* Nobody has asked for this time, so it cannot make the row bad. */
        time_ms = record->time_ms < 0 || record->time_ms > TIME_LIMIT_MS ? 0 : record->time_ms;
    }
    if (time_ms < -TIME_LIMIT_MS ||
        time_ms > (config->has_watermark ? now_ms + FUTURE_MAX_MS : TIME_LIMIT_MS))
        return refuse_time(time_ms, err);
    rows->times_ms[row] = config->has_times ? time_ms : NO_TIME;
    rows->marks_ms[row] = config->has_watermark && split->greatest_ms != NO_TIME
                              ? split->greatest_ms - config->options.max_delay_ms
                              : NO_TIME;
    rows->origins[row] = (struct origin){split->partition, split->input_number, record->offset};
    split->greatest_ms = MAX(split->greatest_ms, time_ms);
    decoder->payload->row_count++;
    return LEAT_OK;
}

static leat_status add_csv(struct decoder *decoder, leat_bytes line, leat_error *err)
{
    struct column_batch *payload = decoder->payload;
    char delimiter = decoder->config->options.delimiter;
    struct csv_dialect dialect = {.delimiter = (char)(delimiter != 0 ? delimiter : ',')};
    while (line.size > 0 && (line.data[line.size - 1] == '\n' || line.data[line.size - 1] == '\r'))
        line.size--;
    if (!text_is_utf8(line))
        return error_set(err, LEAT_CORRUPT, "it is not UTF-8");
    LEAT_TRY(csv_cut(&dialect, line, &payload->arena, &decoder->cells, err));
    if (decoder->cells.count != payload->column_count)
        return error_set(err, LEAT_CORRUPT, "it has %zu cells, and %zu columns are declared",
                         decoder->cells.count, payload->column_count);
    for (size_t i = 0; i < payload->column_count; i++) {
        leat_bytes cell =
            decoder->cells.items[i].size == 0 ? leat_str(NULL) : decoder->cells.items[i];
        bool is_json = payload->columns[i].spec.type == LEAT_JSON && json_is_valid(cell);
        decoder->fields[i] = (struct value){is_json ? VALUE_NESTED : VALUE_TEXT, cell, cell};
    }
    return column_batch_add_fields(payload, decoder->fields, err);
}

/* Without a byte order mark. Null if nothing but white space is left. */
static leat_bytes content_of(leat_bytes value)
{
    size_t mark_size = strlen(BYTE_ORDER_MARK);
    if (value.size >= mark_size && memcmp(value.data, BYTE_ORDER_MARK, mark_size) == 0)
        value = bytes_of(value.data + mark_size, value.size - mark_size);
    bool is_blank = value.size == 0 ||
                    json_skip_space(value.data, value.data + value.size) == value.data + value.size;
    return is_blank ? leat_str(NULL) : value;
}

static leat_status add_nulls(struct column_batch *payload)
{
    for (size_t i = 0; i < payload->column_count; i++)
        column_set_null(&payload->columns[i], payload->row_count);
    payload->row_count++;
    return LEAT_OK;
}

/* LEAT_END for a record that holds no row. */
static ALWAYS_INLINE leat_status add_payload(struct decoder *decoder, leat_format format,
                                             leat_bytes value, leat_error *err)
{
    if (format == LEAT_FORMAT_RAW) {
        decoder->payload->row_count++;
        return LEAT_OK;
    }
    if (value.size == 0 || value.data[0] != '{') {
        if (is_tombstone(decoder->config, value))
            return add_nulls(decoder->payload);
        value = content_of(value);
        if (value.data == NULL)
            return LEAT_END;
        uint8_t first = *json_skip_space(value.data, value.data + value.size);
        if (format == LEAT_FORMAT_JSON && first != '{' && first != '[')
            return error_set(err, LEAT_CORRUPT, "%s is not a JSON object", EXCERPT(value));
    }
    return format == LEAT_FORMAT_JSON ? column_batch_add_json(decoder->payload, value, err)
                                      : add_csv(decoder, value, err);
}

/* Records, or lines that stand for records with nothing but a value and an offset. */
struct arrivals {
    const leat_bytes *values;
    const leat_record *records; /* NULL for lines. */
    int64_t first_line;
};

static const leat_record *record_at(const struct arrivals *arrivals, size_t index,
                                    leat_record *line)
{
    if (arrivals->records != NULL)
        return &arrivals->records[index];
    *line = (leat_record){.value = arrivals->values[index],
                          .offset = arrivals->first_line + (int64_t)index};
    return line;
}

/* stamp_row() for the commonest source, in one loop over the last `count` rows. It stops before the
 * first that may be bad, and returns how many it stamped. */
static size_t stamp_by_column(struct decoder *decoder, struct split *split,
                              struct arrivals arrivals, size_t first, size_t count, int64_t now_ms)
{
    const struct source_config *config = decoder->config;
    if (decoder->has_extras || config->time_column < 0 || !config->has_watermark ||
        split->greatest_ms == NO_TIME)
        return 0;
    const struct rows rows = decoder->rows;
    const struct column column = rows.columns[config->time_column];
    const int64_t delay_ms = config->options.max_delay_ms;
    struct origin origin = {split->partition, split->input_number, 0};
    int64_t greatest_ms = split->greatest_ms;
    size_t i = 0;
    for (size_t row = decoder->payload->row_count - count; i < count; i++, row++) {
        int64_t time_ms = column.times_ms[row];
        if (column.nulls[row] || time_ms < -TIME_LIMIT_MS || time_ms > now_ms + FUTURE_MAX_MS)
            break;
        origin.offset = arrivals.records != NULL ? arrivals.records[first + i].offset
                                                 : arrivals.first_line + (int64_t)(first + i);
        rows.times_ms[row] = time_ms;
        rows.marks_ms[row] = greatest_ms - delay_ms;
        rows.origins[row] = origin;
        greatest_ms = MAX(greatest_ms, time_ms);
    }
    split->greatest_ms = greatest_ms;
    return i;
}

/* Completes the last `count` rows, up to and including one that is bad; those after it are taken
 * back. Returns how many records that has dealt with. */
static size_t stamp_rows(struct decoder *decoder, struct split *split,
                         const struct arrivals *arrivals, size_t first, size_t count,
                         int64_t now_ms)
{
    leat_error err;
    size_t done = stamp_by_column(decoder, split, *arrivals, first, count, now_ms);
    for (decoder->payload->row_count -= count - done; done < count; done++) {
        decoder->payload->row_count++;
        leat_record line;
        const leat_record *record = record_at(arrivals, first + done, &line);
        if (stamp_row(decoder, split, record, now_ms, false, &err) != LEAT_OK) {
            decoder_reject(decoder, split, record, err.message);
            return done + 1;
        }
    }
    return done;
}

static void add_arrivals(struct decoder *decoder, struct split *split,
                         const struct arrivals *arrivals, size_t count)
{
    struct op *op = &decoder->source->op;
    leat_format format = decoder->config->options.format;
    int64_t now_ms = operator_now(op);
    const leat_bytes *values = arrivals->values;
    op->counts.in += count;
    for (size_t i = 0; i < count;) {
        if (column_batch_is_full(decoder->payload))
            decoder_emit(decoder);
        size_t added = format == LEAT_FORMAT_JSON
                           ? column_batch_add_usual(decoder->payload, values + i, count - i)
                           : 0;
        leat_error err;
        leat_record line;
        leat_status status = added > 0 ? LEAT_OK : add_payload(decoder, format, values[i], &err);
        if (status == LEAT_END)
            op->counts.filtered++;
        else if (status != LEAT_OK)
            decoder_reject(decoder, split, record_at(arrivals, i, &line), err.message);
        i += status == LEAT_OK ? stamp_rows(decoder, split, arrivals, i, MAX(added, 1), now_ms) : 1;
    }
}

void decoder_add_records(struct decoder *decoder, struct split *split, const leat_record *records,
                         size_t count)
{
    leat_bytes values[ROWS_MAX];
    ASSERT(count <= ROWS_MAX);
    for (size_t i = 0; i < count; i++)
        values[i] = records[i].value;
    add_arrivals(decoder, split, &(struct arrivals){values, .records = records}, count);
}

void decoder_add_lines(struct decoder *decoder, struct split *split, const leat_bytes *lines,
                       size_t count, int64_t first_line)
{
    add_arrivals(decoder, split, &(struct arrivals){lines, .first_line = first_line}, count);
}

static void complete(struct decoder *decoder, struct split *split, const leat_record *record,
                     leat_status status, leat_error *err)
{
    struct op *op = &decoder->source->op;
    op->counts.in++;
    if (status != LEAT_OK ||
        stamp_row(decoder, split, record, operator_now(op), true, err) != LEAT_OK)
        decoder_reject(decoder, split, record, err->message);
    if (column_batch_is_full(decoder->payload))
        decoder_emit(decoder);
}

void decoder_add_fields(struct decoder *decoder, struct split *split, const leat_record *record,
                        const struct value *fields)
{
    leat_error err;
    complete(decoder, split, record, column_batch_add_fields(decoder->payload, fields, &err), &err);
}

static leat_status add_values(struct column_batch *payload, const leat_value *values, size_t count,
                              leat_error *err)
{
    if (count != payload->column_count)
        return error_set(err, LEAT_INVALID, "%zu values were given for %zu columns", count,
                         payload->column_count);
    for (size_t i = 0; i < count; i++) {
        leat_value value = values[i];
        LEAT_TRY(value_fit(&value, &payload->columns[i].spec, err));
        column_set(&payload->columns[i], payload->row_count, &value, &payload->arena);
    }
    payload->row_count++;
    return LEAT_OK;
}

void decoder_add_values(struct decoder *decoder, struct split *split, const leat_record *record,
                        const leat_value *values, size_t count)
{
    leat_error err;
    complete(decoder, split, record, add_values(decoder->payload, values, count, &err), &err);
}
