#include "client/stream/connect/text_input.h"

#include "client/format/csv_cells.h"
#include "client/stream/io/advice.h"

#include <inttypes.h>
#include <stdlib.h>

#define ROW_BYTES_MAX ((int64_t)1 << 28)

typedef VECTOR(const char *) word_vector;

static bool add_words(struct vertex *vertex, const char *option, const char *text,
                      word_vector *words)
{
    if (text == NULL)
        return true;
    struct arena *arena = &vertex->pipeline->arena;
    cell_list cells = {0};
    leat_error cause;
    bool is_list = csv_cut(&(struct csv_dialect){.delimiter = ','}, leat_str(text), arena, &cells,
                           &cause) == LEAT_OK;
    for (size_t i = 0; is_list && i < cells.count; i++)
        *VECTOR_PUSH(words) =
            (const char *)arena_format(arena, "%.*s", BYTES_ARG(cells.items[i])).data;
    free(cells.items);
    if (!is_list)
        (void)vertex_refuse(vertex, "%s is not a list with commas between its items", option);
    return is_list;
}

/* Moves the words to the pipeline's arena, and leaves the vector empty. */
static struct word_list keep_words(leat_pipeline *pipeline, word_vector *words)
{
    const char **items = PLAN_NEW(pipeline, const char *, words->count);
    for (size_t i = 0; i < words->count; i++)
        items[i] = words->items[i];
    struct word_list list = {items, words->count};
    free(words->items);
    *words = (word_vector){0};
    return list;
}

static bool plan_lists(struct vertex *vertex, const leat_dialect *dialect,
                       struct read_options *reading)
{
    leat_pipeline *pipeline = vertex->pipeline;
    struct schema payload = ((const struct source_config *)vertex->config)->payload;
    word_vector words = {0};
    for (size_t i = 0; i < payload.count; i++)
        *VECTOR_PUSH(&words) = payload.columns[i].name;
    reading->fields = keep_words(pipeline, &words);

    for (size_t i = 0; i < payload.count; i++)
        if (payload.columns[i].type == LEAT_TEXT || payload.columns[i].type == LEAT_BINARY)
            *VECTOR_PUSH(&words) = payload.columns[i].name;
    bool is_sound = add_words(vertex, "text_columns", dialect->text_columns, &words);
    reading->csv.text = keep_words(pipeline, &words);

    is_sound = is_sound && add_words(vertex, "nulls", dialect->nulls, &words);
    reading->csv.nulls = keep_words(pipeline, &words);
    return is_sound;
}

static const char *fault_of(const leat_dialect *dialect)
{
    if (dialect->max_row_bytes < 0 || dialect->max_row_bytes > ROW_BYTES_MAX)
        return "max_row_bytes must be from 0 to 256 MiB";
    if (dialect->decimal_mark != 0 && dialect->decimal_mark != '.' && dialect->decimal_mark != ',')
        return "decimal_mark must be '.' or ','";
    if (dialect->header_line < 0 || dialect->data_line < 0)
        return "header_line and data_line count from 1";
    if (dialect->no_header && dialect->header_line > 0)
        return "no_header contradicts header_line; see data_line";
    return NULL;
}

bool text_plan(struct vertex *vertex, const leat_dialect *given, struct read_options *reading)
{
    const struct source_config *config = vertex->config;
    leat_dialect dialect;
    if (!vertex_copy_options(vertex, "leat_dialect", given, &dialect, sizeof dialect))
        return false;
    if (fault_of(&dialect) != NULL) {
        (void)vertex_refuse(vertex, "%s", fault_of(&dialect));
        return false;
    }
    leat_format format = config->options.format;
    *reading =
        (struct read_options){.format = format == LEAT_FORMAT_RAW   ? FORMAT_LINES
                                        : format == LEAT_FORMAT_CSV ? FORMAT_CSV
                                                                    : FORMAT_JSON,
                              .encoding = plan_text(vertex->pipeline, dialect.encoding),
                              .row_bytes_max = (size_t)dialect.max_row_bytes,
                              .keep_blank_lines = dialect.keep_blank_lines,
                              .csv = {.delimiter = config->options.delimiter,
                                      .decimal_mark = dialect.decimal_mark,
                                      .date_order = config->times.order,
                                      .no_quotes = dialect.no_quotes,
                                      .skip_totals = dialect.skip_totals,
                                      .no_header = dialect.no_header,
                                      .header_line = (uint64_t)dialect.header_line,
                                      .data_line = (uint64_t)dialect.data_line,
                                      .columns = plan_text(vertex->pipeline, dialect.names)}};
    if (!plan_lists(vertex, &dialect, reading))
        return false;
    struct row_reader *trial = NULL;
    leat_error cause;
    if (row_reader_open(reading, &trial, &cause) != LEAT_OK)
        (void)vertex_refuse(vertex, "%s", cause.message);
    row_reader_close(trial);
    return trial != NULL;
}

static void tell(void *context, uint64_t line, const char *text)
{
    const struct text_input *input = context;
    const struct vertex *vertex = input->source->op.vertex;
    /* Names are matched in any case. */
    if (!input->is_resumed && strstr(text, "--keep-case") == NULL)
        LOG_WARNING(&vertex->pipeline->logger, "%s: %s:%" PRIu64 ": %s", vertex->name,
                    input->split->input, input->lines_before + line, advice_of(text).text);
}

void text_input_open(struct text_input *input, struct source *source, struct split *split,
                     const struct read_options *options, const struct text_place *place)
{
    *input = (struct text_input){source, split, *options, .is_resumed = place->position.line > 0};
    input->options.notices = (struct notices){tell, input};
    leat_error cause;
    if (row_reader_open(&input->options, &input->reader, &cause) != LEAT_OK)
        operator_fail_with(&source->op, &cause);
    else
        row_reader_resume(input->reader, place->position);
}

void text_input_close(struct text_input *input)
{
    row_reader_close(input->reader);
    input->reader = NULL;
}

/* Lines go to the decoder unchecked, so that each is parsed once. */
static bool push_lines(struct text_input *input, struct text_scratch *scratch,
                       struct text_place *place)
{
    struct row_position end;
    size_t count = row_reader_take_lines(input->reader, scratch->lines, ROWS_MAX, &end);
    if (count == 0)
        return false;
    int64_t first_line = (int64_t)(input->lines_before + end.line - count);
    *place = (struct text_place){.position = end};
    input->last_line = first_line + (int64_t)count - 1;
    source_emit(input->source);
    source_push_lines(input->source, input->split, scratch->lines, count, first_line);
    return true;
}

static leat_status add_row(struct text_input *input, struct text_place *place)
{
    struct row row;
    leat_error cause;
    leat_status status = row_reader_next(input->reader, &row, &cause);
    if (status == LEAT_AGAIN || status == LEAT_END)
        return status;
    leat_record record = {.value = status == LEAT_OK ? row.record : row.text,
                          .offset = (int64_t)(input->lines_before + row.line)};
    input->last_line = record.offset;
    if (status == LEAT_OK && input->options.format == FORMAT_JSON &&
        strchr("{[", row.record.data[0]) == NULL) {
        /* It is bad as it would be in a batch of lines. */
        source_push(input->source, input->split, &record, 1);
    } else if (status == LEAT_OK) {
        source_add_fields(input->source, input->split, &record, row.fields);
    } else if (status != LEAT_CORRUPT) {
        source_emit(input->source);
        operator_fail(&input->source->op, status, "%s:%" PRId64 ": %s", input->split->input,
                      record.offset, advice_of(cause.message).text);
        return status;
    } else if (!place->was_reported || !input->is_resumed) {
        source_add_bad(input->source, input->split, &record, cause.message);
    }
    *place = (struct text_place){row.end, row.is_unfinished};
    input->is_resumed = false;
    return LEAT_OK;
}

leat_status text_input_pump(struct text_input *input, struct text_scratch *scratch,
                            struct text_place *place)
{
    leat_status status = LEAT_OK;
    for (size_t i = 0; i < ROWS_MAX && status == LEAT_OK; i++) {
        if (operator_failed(&input->source->op))
            return LEAT_INVALID;
        if (push_lines(input, scratch, place))
            return LEAT_OK;
        status = add_row(input, place);
    }
    source_emit(input->source);
    return status;
}
