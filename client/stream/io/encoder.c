#include "client/stream/io/encoder.h"

#include "client/format/base64.h"
#include "client/format/json_write.h"
#include "client/format/scan.h"
#include "client/stream/plan/phrase.h"

#define CHANGE_COLUMN "change"

static const leat_bytes *labels_of(leat_pipeline *pipeline, struct schema schema)
{
    leat_bytes *labels = PLAN_NEW(pipeline, leat_bytes, schema.count);
    struct buffer label = {0};
    for (size_t i = 0; i < schema.count; i++) {
        label.size = 0;
        json_write_string(&label, leat_str(schema.columns[i].name));
        buffer_u8(&label, ':');
        labels[i] = arena_copy(&pipeline->arena, buffer_bytes(&label));
    }
    buffer_free(&label);
    return labels;
}

bool encoder_plan(struct vertex *vertex, const leat_stream *input, const leat_sink *given,
                  leat_format usual_format, bool as_lines, struct encoder *encoder)
{
    leat_sink options;
    if (!vertex_copy_options(vertex, "leat_sink", given, &options, sizeof options))
        return false;
    *encoder = (struct encoder){
        .format = options.format == LEAT_FORMAT_DEFAULT ? usual_format : options.format,
        .schema = input->schema,
        .value = columns_up_to(vertex->pipeline, input->schema.count),
        .key = input->updating && input->identified ? input->identity : input->key,
        .labels = labels_of(vertex->pipeline, input->schema),
        .shows_change = as_lines && (input->updating || options.changelog),
        .guards_csv = as_lines && !options.exact_csv,
        .changelog = options.changelog,
        .has_own_key = options.key != NULL,
    };
    if ((options.value != NULL &&
         !schema_pick(vertex, input->schema, options.value, &encoder->value)) ||
        (options.key != NULL && !schema_pick(vertex, input->schema, options.key, &encoder->key)))
        return false;
    /* A record that is passed on raw keeps its key and its value. */
    const struct column_spec *columns = input->schema.columns;
    if (options.value == NULL &&
        (options.format == LEAT_FORMAT_DEFAULT || options.format == LEAT_FORMAT_RAW) &&
        input->schema.count == 2 && columns[1].type == LEAT_BINARY &&
        strcmp(columns[0].name, "key") == 0 && strcmp(columns[1].name, "value") == 0) {
        encoder->format = LEAT_FORMAT_RAW;
        encoder->value = (struct column_list){encoder->value.items + 1, 1};
        if (options.key == NULL)
            encoder->key = columns_up_to(vertex->pipeline, 1);
    }
    if ((unsigned)encoder->format > LEAT_FORMAT_RAW)
        vertex_refuse(vertex, "format is %d, which is none", encoder->format);
    else if (encoder->format == LEAT_FORMAT_RAW && encoder->value.count != 1)
        vertex_refuse(vertex, "the raw format writes one column; name it in `value`");
    for (size_t i = 0; encoder->shows_change && i < encoder->value.count; i++)
        if (strcmp(columns[encoder->value.items[i]].name, CHANGE_COLUMN) == 0)
            vertex_refuse(vertex,
                          "a changelog has a column " CHANGE_COLUMN " of its own; rename yours");
    return plan_is_open(vertex->pipeline);
}

static void write_object(const struct encoder *encoder, struct column_list columns,
                         const struct rows *rows, size_t row, const char *change,
                         struct buffer *out)
{
    buffer_u8(out, '{');
    if (change != NULL)
        buffer_format(out, "\"" CHANGE_COLUMN "\":\"%s\"", change);
    for (size_t i = 0; i < columns.count; i++) {
        leat_bytes label = encoder->labels[columns.items[i]];
        if (i > 0 || change != NULL)
            buffer_u8(out, ',');
        buffer_put(out, label.data, label.size);
        column_write_json(out, &rows->columns[columns.items[i]], row);
    }
    buffer_u8(out, '}');
}

static bool is_formula(leat_bytes text)
{
    size_t at = 0;
    while (at < text.size && text.data[at] == ' ')
        at++;
    return at < text.size && text.data[at] != '\0' && strchr("=+-@\t\r", text.data[at]) != NULL;
}

/* Empty text is quoted, so that it differs from a null. */
static void write_csv_text(const struct encoder *encoder, leat_bytes text, struct buffer *out)
{
    const uint8_t *end = text.data + text.size;
    bool quoted = text.size == 0 || text.data[0] == ' ' || end[-1] == ' ' ||
                  scan_for(text.data, end, ',', '"', '\n') != end ||
                  scan_for(text.data, end, '\r', ';', '\t') != end;
    if (quoted)
        buffer_u8(out, '"');
    if (encoder->guards_csv && is_formula(text))
        buffer_u8(out, '\'');
    for (const uint8_t *at = text.data; at < end; at++) {
        if (*at == '"')
            buffer_u8(out, '"');
        buffer_u8(out, *at);
    }
    if (quoted)
        buffer_u8(out, '"');
}

static void write_csv_cell(const struct encoder *encoder, const struct column *column, size_t row,
                           struct buffer *out)
{
    if (column->nulls[row] || !type_has_bytes(column->spec.type)) {
        column_write_text(out, column, row);
    } else if (column->spec.type == LEAT_BINARY && column->texts[row].size > 0) {
        struct buffer digits = {0};
        base64_write(&digits, column->texts[row]);
        write_csv_text(encoder, buffer_bytes(&digits), out);
        buffer_free(&digits);
    } else {
        write_csv_text(encoder, column->texts[row], out);
    }
}

bool encoder_write_value(const struct encoder *encoder, const struct rows *rows, size_t row,
                         leat_row_change change, struct buffer *out)
{
    const char *shown = encoder->shows_change ? change_name(change) : NULL;
    if (encoder->format == LEAT_FORMAT_JSON) {
        write_object(encoder, encoder->value, rows, row, shown, out);
        return true;
    }
    if (encoder->format == LEAT_FORMAT_RAW) {
        const struct column *column = &rows->columns[encoder->value.items[0]];
        if (shown != NULL)
            buffer_format(out, "%s ", shown);
        column_write_text(out, column, row);
        return shown != NULL || !column->nulls[row];
    }
    if (shown != NULL)
        buffer_text(out, shown);
    for (size_t i = 0; i < encoder->value.count; i++) {
        if (i > 0 || shown != NULL)
            buffer_u8(out, ',');
        write_csv_cell(encoder, &rows->columns[encoder->value.items[i]], row, out);
    }
    return true;
}

bool encoder_write_key(const struct encoder *encoder, const struct rows *rows, size_t row,
                       struct buffer *out)
{
    if (encoder->key.count > 1) {
        write_object(encoder, encoder->key, rows, row, NULL, out);
        return true;
    }
    if (encoder->key.count == 0)
        return false;
    const struct column *column = &rows->columns[encoder->key.items[0]];
    column_write_text(out, column, row);
    return !column->nulls[row];
}

bool encoder_write_header(const struct encoder *encoder, struct buffer *out)
{
    if (encoder->format != LEAT_FORMAT_CSV)
        return false;
    if (encoder->shows_change)
        buffer_text(out, CHANGE_COLUMN);
    for (size_t i = 0; i < encoder->value.count; i++) {
        if (i > 0 || encoder->shows_change)
            buffer_u8(out, ',');
        write_csv_text(encoder, leat_str(encoder->schema.columns[encoder->value.items[i]].name),
                       out);
    }
    return true;
}

static bool replaces(const struct rows *rows, size_t before, const struct column_list *identity)
{
    size_t after = before + 1;
    if (after >= rows->count || rows->weights[before] > 0 ||
        rows->weights[after] != -rows->weights[before] ||
        memcmp(&rows->origins[before], &rows->origins[after], sizeof(struct origin)) != 0)
        return false;
    for (size_t i = 0; identity != NULL && i < identity->count; i++) {
        leat_value a = column_get(&rows->columns[identity->items[i]], before);
        leat_value b = column_get(&rows->columns[identity->items[i]], after);
        if (a.type != b.type || value_compare(&a, &b) != 0)
            return false;
    }
    return true;
}

leat_row_change change_of(const struct rows *rows, size_t row, const struct column_list *identity)
{
    if (rows->weights[row] < 0)
        return replaces(rows, row, identity) ? LEAT_UPDATE_BEFORE : LEAT_DELETE;
    return row > 0 && replaces(rows, row - 1, identity) ? LEAT_UPDATE_AFTER : LEAT_INSERT;
}

const char *change_name(leat_row_change change)
{
    static const char *const names[] = {"+I", "-U", "+U", "-D"};
    return names[change];
}
