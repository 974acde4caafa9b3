#include "client/format/csv_table.h"

#include "client/format/csv_header.h"
#include "client/format/excerpt.h"
#include "client/format/json_write.h"
#include "client/format/name.h"
#include "client/format/scan.h"
#include "common/base/error.h"

#include <inttypes.h>
#include <stdlib.h>

struct csv_table {
    struct csv_dialect dialect;
    struct csv_context context;
    struct arena arena; /* What lasts as long as the table. */
    leat_bytes header_row;
    const char *header;
    struct csv_column *columns;
    size_t count;
    size_t required; /* A row may leave out unnamed columns at its end. */
    uint64_t data_line;
    size_t *wanted;
    struct value *values;
    cell_list cells;
    bool told_of_header;
    bool told_of_totals;
};

struct sample_row {
    leat_bytes text;
    uint64_t line;
};

typedef VECTOR(struct sample_row) sample_rows;

static leat_status cut_given_names(struct csv_table *table, const char *names, leat_error *err)
{
    return csv_cut(&(struct csv_dialect){.delimiter = ','}, leat_str(names), &table->arena,
                   &table->cells, err);
}

/* Leaves the names in table->cells. */
static leat_status cut_names(struct csv_table *table, const struct csv_layout *layout,
                             struct text_decoder *decoder, leat_error *err)
{
    const struct csv_options *options = &table->context.options->csv;
    if (layout->header.data != NULL) {
        leat_bytes header = layout->header;
        LEAT_TRY(text_decoder_row(decoder, &header, layout->header_line, &table->arena, err));
        table->header_row = arena_copy(&table->arena, header);
        LEAT_TRY(csv_cut(&table->dialect, table->header_row, &table->arena, &table->cells, err));
    } else if (layout->continues) {
        LEAT_TRY(cut_given_names(table, options->earlier_header, err));
    } else {
        for (size_t i = 0; i < MIN(layout->width, CSV_COLUMNS_MAX + 1); i++)
            *VECTOR_PUSH(&table->cells) = arena_format(&table->arena, "column_%zu", i + 1);
    }
    table->header = csv_header_text(&table->cells, &table->arena);
    return options->columns == NULL ? LEAT_OK : cut_given_names(table, options->columns, err);
}

static leat_status name_columns(struct csv_table *table, const struct csv_layout *layout,
                                struct text_decoder *decoder, leat_error *err)
{
    const struct read_options *options = table->context.options;
    LEAT_TRY(cut_names(table, layout, decoder, err));
    table->count = table->cells.count;
    if (table->count > CSV_COLUMNS_MAX)
        return error_set(err, LEAT_INVALID, "a table can have at most %d columns", CSV_COLUMNS_MAX);
    bool keep_case = options->csv.keep_case || options->csv.columns != NULL;
    table->columns = csv_header_columns(&table->cells, keep_case, &table->context);

    table->values = ARENA_NEW(&table->arena, struct value, table->count);
    for (size_t i = 0; i < table->count; i++)
        if (!table->columns[i].is_unnamed)
            table->required = i + 1;

    table->wanted = ARENA_NEW(&table->arena, size_t, options->fields.count);
    for (size_t i = 0; i < options->fields.count; i++)
        LEAT_TRY(csv_header_find(table->columns, table->count, options->fields.items[i],
                                 &table->wanted[i], err));
    for (size_t i = 0; i < options->csv.text.count; i++) {
        const char *name = options->csv.text.items[i];
        bool all = strcmp(name, "*") == 0;
        size_t index = 0;
        if (!all)
            LEAT_TRY(csv_header_find(table->columns, table->count, name, &index, err));
        for (size_t j = index; j < (all ? table->count : index + 1); j++)
            table->columns[j].type = CSV_TEXT;
    }
    return LEAT_OK;
}

static leat_bytes cell_at(const struct csv_table *table, size_t index)
{
    return index < table->cells.count ? table->cells.items[index] : bytes_of(NULL, 0);
}

static bool starts_with_totals_label(const struct csv_table *table)
{
    static const char *const labels[] = {"total", "totals", "total:", "subtotal", "grand total",
                                         "sum",   "summe",  "gesamt", "totale",   "totaal"};
    leat_bytes first = cell_at(table, 0);
    if (first.size < 3 || first.size > 11 || strchr("tsg", first.data[0] | 0x20) == NULL)
        return false;
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        if (name_resembles(first, leat_str(labels[i])))
            return true;
    return false;
}

static bool has_right_width(const struct csv_table *table)
{
    for (size_t i = table->count; i < table->cells.count; i++)
        if (table->cells.items[i].size > 0)
            return false;
    return table->cells.count >= table->required;
}

/* Leaves the row's cells in table->cells. */
static enum csv_outcome cut_row(struct csv_table *table, leat_bytes row, leat_error *err)
{
    const struct csv_context *context = &table->context;
    const struct read_options *options = context->options;
    if (context->line < table->data_line)
        return CSV_NOT_DATA;
    if (csv_cut(&table->dialect, row, context->arena, &table->cells, err) != LEAT_OK)
        return CSV_BAD_QUOTE;
    if (table->cells.items[0].size == 0 && csv_count_filled(&table->cells) == 0)
        return CSV_NOT_DATA;
    if (table->count > 1 && bytes_equal(row, table->header_row)) {
        if (first_time(&table->told_of_header))
            notice(&options->notices, context->line, "the header is repeated here, and left out");
        return CSV_NOT_DATA;
    }
    if (table->count > 1 && !table->told_of_totals && starts_with_totals_label(table)) {
        if (options->csv.skip_totals)
            return CSV_NOT_DATA;
        table->told_of_totals = true;
        notice(&options->notices, context->line,
               "this looks like a row of totals, but is read as data; --skip-totals leaves it out");
    }
    if (has_right_width(table))
        return CSV_ROW;
    (void)error_set(err, LEAT_CORRUPT, "%s has %zu field%s, but the header has %zu%s", EXCERPT(row),
                    table->cells.count, table->cells.count == 1 ? "" : "s", table->required,
                    table->cells.count > table->count
                        ? " (quote a cell that holds the delimiter, or see --delimiter and "
                          "--header-line)"
                        : "");
    return CSV_BAD_ROW;
}

static enum csv_outcome type_row(struct csv_table *table, leat_error *err)
{
    for (size_t i = 0; i < table->count; i++)
        if (csv_column_read(&table->columns[i], &table->context, cell_at(table, i),
                            &table->values[i], err) != LEAT_OK)
            return CSV_AMBIGUOUS;
    return CSV_ROW;
}

/* False at the sample's end. A row that is too long, or whose end is in doubt, gives way after its
 * first line as it does in the reader; otherwise one stray quote would hide all that follows. */
static bool next_sample_row(struct csv_table *table, leat_bytes rest, bool is_whole,
                            struct text_decoder *decoder, struct piece *piece, bool *is_good)
{
    struct csv_context *context = &table->context;
    size_t max_bytes = context->options->row_bytes_max > 0 ? context->options->row_bytes_max
                                                           : ROW_BYTES_DEFAULT_MAX;
    leat_bytes window = bytes_of(rest.data, MIN(rest.size, max_bytes + strlen("\r\n")));
    bool is_cut = window.size < rest.size;
    struct splitter splitter = csv_splitter(&table->dialect);
    bool found = splitter_next(&splitter, window, is_whole && !is_cut, piece);
    if (!found && !is_cut)
        return false;
    *is_good = false;
    if (found && piece->text.size <= max_bytes) {
        if (text_decoder_row(decoder, &piece->text, context->line, context->arena, NULL) != LEAT_OK)
            return true;
        enum csv_outcome outcome = cut_row(table, piece->text, NULL);
        *is_good = outcome == CSV_ROW;
        if (outcome != CSV_BAD_QUOTE)
            return true;
    }
    return splitter_next(&(struct splitter){.mode = SPLIT_AT_LINE_END}, rest, is_whole, piece);
}

/* Bad rows are left out here, and reported when their turn comes. */
static void observe_sample(struct csv_table *table, leat_bytes rest, bool is_whole,
                           struct text_decoder *decoder, sample_rows *rows)
{
    struct csv_context *context = &table->context;
    bool is_good = false;
    for (struct piece piece; next_sample_row(table, rest, is_whole, decoder, &piece, &is_good);
         context->line += piece.line_ends) {
        rest = bytes_of(rest.data + piece.size, rest.size - piece.size);
        if (!is_good)
            continue;
        *VECTOR_PUSH(rows) = (struct sample_row){piece.text, context->line};
        for (size_t i = 0; i < table->count; i++)
            csv_column_observe(&table->columns[i], context, cell_at(table, i));
    }
    csv_columns_decide(table->columns, table->count, context);
}

static bool is_label(leat_bytes cell)
{
    for (size_t i = 0; i < cell.size; i++)
        if (is_digit(cell.data[i]) && (i == 0 || cell.data[i - 1] == ' '))
            return false;
    return cell_guess(cell).kind == CELL_TEXT;
}

/* Whether the row has labels where the columns have numbers or times, as a row of units has, or
 * the true header under a title that was taken for it. */
static bool is_second_header(const struct csv_table *table, bool follows_gap)
{
    size_t labels = 0;
    size_t others = 0;
    for (size_t i = 0; i < table->count; i++) {
        leat_bytes cell = cell_at(table, i);
        bool is_typed = table->columns[i].type == CSV_NUMBER || table->columns[i].type == CSV_TIME;
        if (cell.size > 0 && is_typed && !is_label(cell))
            return false;
        labels += cell.size > 0 && is_typed;
        others += cell.size > 0 && !is_typed;
    }
    return labels > 1 || (labels == 1 && table->count > 1 && (others == 0 || follows_gap));
}

static leat_status try_sample(struct csv_table *table, const struct csv_layout *layout,
                              const sample_rows *rows, leat_error *err)
{
    const struct csv_options *options = &table->context.options->csv;
    bool may_doubt =
        layout->header.data != NULL && options->data_line == 0 && options->nulls.count == 0;
    for (size_t i = 0; i < rows->count; i++) {
        uint64_t line = table->context.line = rows->items[i].line;
        if (cut_row(table, rows->items[i].text, NULL) != CSV_ROW)
            continue;
        if (i == 0 && may_doubt && is_second_header(table, line > layout->data_line))
            return error_set(err, LEAT_INVALID,
                             "%s looks like units or names; give --data-line %" PRIu64
                             " to leave it out, --data-line %" PRIu64
                             " to keep it, or --header-line %" PRIu64,
                             EXCERPT(rows->items[i].text), line + 1, line, line);
        if (type_row(table, err) != CSV_ROW)
            return LEAT_INVALID;
    }
    return LEAT_OK;
}

leat_status csv_table_open(const struct csv_layout *layout, leat_bytes sample, bool is_whole,
                           const struct read_options *options, struct text_decoder *decoder,
                           struct csv_table **table, uint64_t *line, leat_error *err)
{
    struct csv_table *made = NEW(struct csv_table);
    made->dialect = layout->dialect;
    made->data_line = layout->continues ? 0 : options->csv.data_line;
    made->context = (struct csv_context){
        options, layout->dialect.delimiter, MAX(layout->header_line, 1), &made->arena, {0}};
    leat_status status = name_columns(made, layout, decoder, err);
    if (status == LEAT_OK) {
        struct arena arena = {0};
        sample_rows rows = {0};
        made->context.arena = &arena;
        made->context.line = layout->data_line;
        leat_bytes data =
            bytes_of(sample.data + layout->data_start, sample.size - layout->data_start);
        observe_sample(made, data, is_whole, decoder, &rows);
        status = try_sample(made, layout, &rows, err);
        made->context.arena = NULL;
        free(rows.items);
        arena_free(&arena);
    }
    if (status == LEAT_OK) {
        *table = made;
        return LEAT_OK;
    }
    *line = made->context.line;
    csv_table_free(made);
    if (err != NULL)
        err->status = LEAT_INVALID; /* Even for a bad row: there is no going on without a header. */
    return LEAT_INVALID;
}

void csv_table_free(struct csv_table *table)
{
    if (table == NULL)
        return;
    free(table->cells.items);
    buffer_free(&table->context.scratch);
    arena_free(&table->arena);
    free(table);
}

const char *csv_table_header(const struct csv_table *table)
{
    return table->header;
}

static void write_object(const struct csv_table *table, struct buffer *json)
{
    uint8_t before = '{';
    for (size_t i = 0; i < table->count; i++) {
        const struct csv_column *column = &table->columns[i];
        const struct value *value = &table->values[i];
        if (column->is_unnamed && cell_at(table, i).size == 0)
            continue;
        buffer_u8(json, before);
        buffer_put(json, column->json_name.data, column->json_name.size);
        if (value->kind == VALUE_TEXT || value->kind == VALUE_NULL)
            json_write_string(json, value->text);
        else
            buffer_put(json, value->text.data, value->text.size);
        before = ',';
    }
    buffer_u8(json, '}');
}

enum csv_outcome csv_table_read(struct csv_table *table, leat_bytes row, uint64_t line,
                                struct arena *arena, struct buffer *json, struct value *fields,
                                leat_error *err)
{
    table->context.line = line;
    table->context.arena = arena;
    enum csv_outcome outcome = cut_row(table, row, err);
    if (outcome == CSV_ROW)
        outcome = type_row(table, err);
    if (outcome != CSV_ROW)
        return outcome;
    write_object(table, json);
    for (size_t i = 0; i < table->context.options->fields.count; i++)
        fields[i] = table->values[table->wanted[i]];
    return CSV_ROW;
}
