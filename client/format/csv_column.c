#include "client/format/csv_column.h"

#include "client/format/excerpt.h"
#include "client/format/scan.h"
#include "common/base/error.h"

static bool is_given_null(const struct csv_options *options, leat_bytes cell)
{
    for (size_t i = 0; i < options->nulls.count; i++)
        if (bytes_is(cell, options->nulls.items[i]))
            return true;
    return false;
}

/* Between commas, "1,5" is as likely a list as a number, so it takes a flag to make it one. */
static bool is_quoted_comma(const struct csv_context *context, struct cell_guess guess)
{
    return guess.kind != CELL_TIME && guess.readings == READ_COMMA && context->delimiter == ',' &&
           context->options->csv.decimal_mark == 0;
}

void csv_column_observe(struct csv_column *column, const struct csv_context *context,
                        leat_bytes cell)
{
    const struct csv_options *options = &context->options->csv;
    if (cell.size == 0 || column->type != CSV_UNDECIDED || is_given_null(options, cell))
        return;
    struct cell_guess guess = cell_guess(cell);
    bool is_other_word = guess.kind == CELL_NULL_WORD && options->nulls.count > 0;
    column->votes[is_other_word ? CELL_TEXT : guess.kind]++;
    if (guess.readings == READ_EITHER || is_quoted_comma(context, guess))
        return;
    if (guess.kind == CELL_NUMBER)
        column->marks |= guess.readings;
    if (guess.kind == CELL_TIME)
        column->orders |= guess.readings;
}

static enum csv_type count_votes(const size_t *votes)
{
    size_t all = 0;
    for (size_t kind = 0; kind < CELL_KINDS; kind++)
        all += kind == CELL_NULL_WORD ? 0 : votes[kind];
    if (all == 0)
        return CSV_UNDECIDED;
    /* One 00123 shows that its neighbour 10001 is a code too. */
    if (votes[CELL_CODE] == 0 && votes[CELL_NUMBER] * 2 > all - votes[CELL_NUMBER_OR_CODE])
        return CSV_NUMBER;
    if (votes[CELL_BOOLEAN] * 2 > all)
        return CSV_BOOLEAN;
    return votes[CELL_TIME] * 2 > all ? CSV_TIME : CSV_TEXT;
}

void csv_columns_decide(struct csv_column *columns, size_t count, const struct csv_context *context)
{
    const struct csv_options *options = &context->options->csv;
    unsigned marks = 0;
    unsigned orders = 0;
    for (struct csv_column *column = columns; column < columns + count; column++) {
        if (column->type == CSV_UNDECIDED)
            column->type = count_votes(column->votes);
        marks |= column->type == CSV_NUMBER ? column->marks : 0;
        orders |= column->type == CSV_TIME ? column->orders : 0;
    }
    for (struct csv_column *column = columns; column < columns + count; column++) {
        if (options->decimal_mark != 0)
            column->marks = options->decimal_mark == ',' ? READ_COMMA : READ_POINT;
        else if (column->marks == 0)
            column->marks = marks;
        if (options->date_order != DATE_ORDER_UNKNOWN)
            column->orders = options->date_order;
        else if (column->orders == 0)
            column->orders = orders;
    }
}

/* The usual cell, which is a JSON number already and far from 2^53. */
static bool is_plain_number(const struct csv_column *column, leat_bytes cell)
{
    const uint8_t *end = cell.data + cell.size;
    const uint8_t *start = cell.data + (cell.data[0] == '-');
    const uint8_t *at = scan_digits(start, end);
    if (at == start || at - start > 15 || (*start == '0' && at - start > 1))
        return false;
    return at == end || (column->marks == READ_POINT && *at == '.' && at + 1 < end &&
                         scan_digits(at + 1, end) == end);
}

static bool is_settled(unsigned readings)
{
    return readings != 0 && readings != READ_EITHER;
}

static leat_status read_number(struct csv_column *column, struct csv_context *context,
                               struct cell_guess guess, struct value *value, leat_error *err)
{
    leat_bytes cell = value->spelling;
    unsigned mark = is_settled(column->marks) ? column->marks : guess.readings;
    if (mark == READ_EITHER) {
        /* Semicolons are the sign of a locale in which 1.234 may well be a thousand and more. */
        if (column->marks != 0 || context->delimiter == ';' || memchr(cell.data, ',', cell.size))
            return error_set(err, LEAT_INVALID,
                             "%s in column %s could have a decimal mark or a thousands separator; "
                             "give --decimal-mark . or --decimal-mark , (or --text to leave it)",
                             EXCERPT(cell), EXCERPT(column->name));
        mark = READ_POINT;
    } else if (column->marks == 0 && guess.kind == CELL_NUMBER) {
        column->marks = mark;
    }
    leat_bytes number =
        cell_number(cell, mark == READ_COMMA ? READ_COMMA : READ_POINT, context->arena);
    if (number.data != NULL)
        *value = (struct value){VALUE_NUMBER, number, cell};
    return LEAT_OK;
}

static leat_status read_time(struct csv_column *column, struct csv_context *context,
                             struct value *value, bool *is_time, leat_error *err)
{
    enum date_order order =
        is_settled(column->orders) ? (enum date_order)column->orders : DATE_ORDER_UNKNOWN;
    struct time_text time;
    enum time_verdict verdict = time_text_read(value->spelling, order, &time);
    if (verdict == TIME_NEEDS_ORDER)
        return error_set(err, LEAT_INVALID,
                         "%s in column %s does not show which part is the day; give --date-order "
                         "dmy or mdy (or --text to leave it)",
                         EXCERPT(value->spelling), EXCERPT(column->name));
    *is_time = verdict == TIME_VALID;
    if (!*is_time || time.is_iso8601)
        return LEAT_OK;
    if (column->orders == 0)
        column->orders = time.order;
    context->scratch.size = 0;
    time_text_write(&context->scratch, &time);
    value->text = arena_copy(context->arena, buffer_bytes(&context->scratch));
    return LEAT_OK;
}

static void tell_of_text(struct csv_column *column, const struct csv_context *context,
                         leat_bytes cell, struct cell_guess guess)
{
    static const char *const expected[] = {
        [CSV_BOOLEAN] = "true or false", [CSV_NUMBER] = "a number", [CSV_TIME] = "a time"};
    if (!first_time(&column->told_of_text))
        return;
    const char *cure = "--null makes it null, and --text keeps the whole column as text";
    if (column->type == CSV_NUMBER && guess.kind == CELL_NUMBER)
        cure = "see --decimal-mark";
    if (column->type == CSV_TIME && guess.kind == CELL_TIME)
        cure = "see --date-order";
    notice(&context->options->notices, context->line,
           "%s in column %s is not read as %s, and stays text; %s", EXCERPT(cell),
           EXCERPT(column->name), expected[column->type], cure);
}

static void read_null_word(struct csv_column *column, const struct csv_context *context,
                           struct value *value)
{
    if (column->type == CSV_UNDECIDED && first_time(&column->told_of_null))
        notice(&context->options->notices, context->line,
               "%s in column %s is read as null; --text keeps it", EXCERPT(value->spelling),
               EXCERPT(column->name));
    *value = (struct value){.kind = VALUE_NULL, .spelling = value->spelling};
}

/* Types a cell of a column that is not text. `*value` holds it as text so far. */
static leat_status read_typed(struct csv_column *column, struct csv_context *context,
                              struct value *value, leat_error *err)
{
    leat_bytes cell = value->spelling;
    bool is_time = false;
    if (column->type == CSV_TIME)
        LEAT_TRY(read_time(column, context, value, &is_time, err));
    if (is_time)
        return LEAT_OK;
    struct cell_guess guess = cell_guess(cell);
    if (column->type == CSV_BOOLEAN && guess.kind == CELL_BOOLEAN)
        *value = (struct value){VALUE_BOOLEAN, leat_str(cell.size == 4 ? "true" : "false"), cell};
    if (column->type == CSV_NUMBER && !is_quoted_comma(context, guess) &&
        (guess.kind == CELL_NUMBER || guess.kind == CELL_NUMBER_OR_CODE))
        LEAT_TRY(read_number(column, context, guess, value, err));
    if (value->kind == VALUE_TEXT)
        tell_of_text(column, context, cell, guess);
    return LEAT_OK;
}

leat_status csv_column_read(struct csv_column *column, struct csv_context *context, leat_bytes cell,
                            struct value *value, leat_error *err)
{
    const struct csv_options *options = &context->options->csv;
    if (cell.size == 0 || is_given_null(options, cell)) {
        *value = (struct value){.kind = VALUE_NULL};
        return LEAT_OK;
    }
    *value = (struct value){VALUE_TEXT, cell, cell};
    if (column->type == CSV_TEXT)
        return LEAT_OK;
    if (column->type == CSV_NUMBER && is_plain_number(column, cell)) {
        value->kind = VALUE_NUMBER;
        return LEAT_OK;
    }
    if (options->nulls.count == 0 && cell_is_null_word(cell)) {
        read_null_word(column, context, value);
        return LEAT_OK;
    }
    if (column->type == CSV_UNDECIDED) {
        column->votes[cell_is_null_word(cell) ? CELL_TEXT : cell_guess(cell).kind]++;
        column->type = count_votes(column->votes);
    }
    return column->type == CSV_TEXT ? LEAT_OK : read_typed(column, context, value, err);
}
