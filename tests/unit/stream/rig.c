#include "tests/unit/stream/rig.h"

#include "client/stream/flow/scope.h"

#include <inttypes.h>
#include <stdlib.h>

struct bag_line {
    leat_bytes text;
    int64_t count;
};

static const char *text_of(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return (const char *)buffer->data;
}

static int64_t bag_count(struct bag *bag, leat_bytes text, int64_t weight)
{
    struct bag_line *line = table_get(&bag->lines, text);
    if (line == NULL) {
        line = NEW(struct bag_line);
        line->text = bytes_copy(text);
        table_put(&bag->lines, line->text, line);
    }
    return line->count += weight;
}

void bag_add(struct bag *bag, int64_t weight, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vformat(&text, format, arguments);
    va_end(arguments);
    bag_count(bag, buffer_bytes(&text), weight);
    buffer_free(&text);
}

static int compare_lines(const void *a, const void *b)
{
    return bytes_compare(((const struct bag_line *)a)->text, ((const struct bag_line *)b)->text);
}

const char *bag_text(struct bag *bag)
{
    struct bag_line *lines = mem_zalloc(bag->lines.count + 1, sizeof *lines);
    size_t count = 0;
    TABLE_EACH (struct bag_line, line, &bag->lines)
        lines[count++] = *line;
    qsort(lines, count, sizeof *lines, compare_lines);
    bag->text.size = 0;
    for (size_t i = 0; i < count; i++)
        for (int64_t copies = llabs(lines[i].count); copies > 0; copies--)
            buffer_format(&bag->text, "%s%s%.*s", bag->text.size == 0 ? "" : " ",
                          lines[i].count < 0 ? "-" : "", BYTES_ARG(lines[i].text));
    free(lines);
    return text_of(&bag->text);
}

void bag_free(struct bag *bag)
{
    TABLE_EACH (struct bag_line, line, &bag->lines) {
        bytes_free(line->text);
        free(line);
    }
    table_free(&bag->lines);
    buffer_free(&bag->text);
    *bag = (struct bag){0};
}

void row_show(const leat_row *row, struct buffer *out)
{
    buffer_u8(out, '[');
    for (size_t i = 0; i < row->rows->column_count; i++) {
        const struct column *column = &row->rows->columns[i];
        buffer_text(out, i == 0 ? "" : ", ");
        if (column->nulls[row->index])
            buffer_text(out, "null");
        else if (column->spec.type == LEAT_TIMESTAMP)
            buffer_format(out, "%" PRId64, column->times_ms[row->index]);
        else
            column_write_text(out, column, row->index);
    }
    buffer_u8(out, ']');
}

static void note_bad_row(void *context, const leat_bad_row *row)
{
    buffer_format(&((struct rig *)context)->bad_rows, "%s %s %d %" PRId64 ": %s\n",
                  row->operator_name, row->input, row->partition, row->offset, row->cause);
}

struct rig *rig_new(const leat_pipeline_options *options)
{
    struct rig *rig = NEW(struct rig);
    leat_pipeline_options own = options != NULL ? *options : *LEAT_PIPELINE(.key_groups = 0);
    if (own.context == NULL && own.on_bad_row == NULL) {
        own.on_bad_row = note_bad_row;
        own.context = rig;
    }
    text_of(&rig->bad_rows);
    rig->pipeline = leat_pipeline_new(&own);
    return rig;
}

void rig_free(struct rig *rig)
{
    leat_driver_close(rig->driver);
    leat_pipeline_free(rig->pipeline);
    for (size_t i = 0; i < rig->captures.count; i++) {
        struct capture *capture = rig->captures.items[i];
        bag_free(&capture->folded);
        buffer_free(&capture->changes);
        buffer_free(&capture->shown);
        free(capture);
    }
    free(rig->captures.items);
    buffer_free(&rig->bad_rows);
    buffer_free(&rig->scratch);
    free(rig);
}

static void note_change(void *context, leat_row_change change, const leat_row *row,
                        leat_scope *scope)
{
    (void)scope;
    static const char *const names[] = {"+I", "-U", "+U", "-D"};
    struct capture *capture = context;
    struct buffer line = {0};
    row_show(row, &line);
    if (bag_count(&capture->folded, buffer_bytes(&line), leat_row_weight(row)) < 0)
        ck_abort_msg("%s was taken back, but never given", text_of(&line));
    for (int64_t copies = llabs(leat_row_weight(row)); copies > 0; copies--)
        buffer_format(&capture->changes, "%s%s%s", capture->changes.size == 0 ? "" : " ",
                      names[change], text_of(&line));
    buffer_free(&line);
}

struct capture *rig_capture(struct rig *rig, leat_stream *stream)
{
    struct capture *capture = *VECTOR_PUSH(&rig->captures) = NEW(struct capture);
    leat_for_each(stream, note_change, capture);
    return capture;
}

/* Check records every assertion that passes, which is slow in a loop. */
static void expect_ok(const struct rig *rig, leat_status status)
{
    if (status != LEAT_OK)
        ck_abort_msg("%s", rig->err.message);
}

void rig_start(struct rig *rig, const leat_driver_options *options)
{
    expect_ok(rig, leat_driver_open(rig->pipeline, options, &rig->driver, &rig->err));
}

void rig_queue(struct rig *rig, const char *input, int32_t partition, const char *format, ...)
{
    struct buffer *value = &rig->scratch;
    value->size = 0;
    va_list arguments;
    va_start(arguments, format);
    buffer_vformat(value, format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < value->size; i++)
        value->data[i] = value->data[i] == '\'' ? '"' : value->data[i];
    leat_record record = {.value = buffer_bytes(value), .partition = partition};
    expect_ok(rig, leat_driver_queue(rig->driver, input, &record, &rig->err));
}

void rig_run(struct rig *rig)
{
    expect_ok(rig, leat_driver_run(rig->driver, &rig->err));
}

void rig_wait(struct rig *rig, int64_t duration_ms)
{
    expect_ok(rig, leat_driver_wait(rig->driver, duration_ms, &rig->err));
}

void rig_restart(struct rig *rig, int32_t parallelism)
{
    expect_ok(rig, leat_driver_restart(rig->driver, NULL, parallelism, &rig->err));
}

void rig_finish(struct rig *rig)
{
    expect_ok(rig, leat_driver_finish(rig->driver, &rig->err));
}

leat_counts rig_counts(struct rig *rig, const char *name)
{
    leat_counts counts = {.size = sizeof counts};
    expect_ok(rig, leat_get_counts(rig->pipeline, name, &counts, &rig->err));
    return counts;
}

const char *rig_look_up(struct rig *rig, const char *name, const leat_value *key, size_t count)
{
    leat_rows *rows;
    expect_ok(rig, leat_look_up(rig->pipeline, name, key, count, &rows, &rig->err));
    rig->scratch.size = 0;
    for (size_t i = 0; i < leat_rows_count(rows); i++) {
        buffer_text(&rig->scratch, i == 0 ? "" : " ");
        row_show(leat_rows_at(rows, i), &rig->scratch);
    }
    leat_rows_free(rows);
    return text_of(&rig->scratch);
}

static void expect_error(const struct rig *rig, leat_status got, leat_status wanted,
                         const char *words)
{
    ck_assert_msg(got != LEAT_OK, "it succeeded, and should have said \"%s\"", words);
    ck_assert_msg(got == wanted && strstr(rig->err.message, words) != NULL,
                  "status %d, \"%s\"; expected %d, \"%s\"", got, rig->err.message, wanted, words);
}

void rig_expect_refusal(struct rig *rig, const char *words)
{
    expect_error(rig, leat_pipeline_check(rig->pipeline, &rig->err), LEAT_INVALID, words);
}

void rig_expect_failure(struct rig *rig, leat_status status, const char *words)
{
    expect_error(rig, leat_driver_run(rig->driver, &rig->err), status, words);
}

const char *capture_changes(struct capture *capture)
{
    struct buffer shown = capture->changes;
    capture->changes = capture->shown;
    capture->changes.size = 0;
    capture->shown = shown;
    return text_of(&capture->shown);
}

const char *capture_folded(struct capture *capture)
{
    return bag_text(&capture->folded);
}
