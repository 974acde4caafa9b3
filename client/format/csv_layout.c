#include "client/format/csv_layout.h"

#include "client/format/cell.h"
#include "client/format/excerpt.h"
#include "client/format/name.h"
#include "common/base/error.h"
#include "common/base/text.h"

#include <inttypes.h>
#include <stdlib.h>

#define SURVEY_ROWS 200

struct surveyed_row {
    struct piece piece;
    uint64_t line;
    size_t cells; /* 0 if its quotes are misplaced. */
    size_t filled;
    bool starts_empty;
    bool follows_blank;
    bool could_be_names;
};

/* The first rows that are not blank, as one delimiter cuts them. */
struct survey {
    struct csv_dialect dialect;
    struct surveyed_row rows[SURVEY_ROWS];
    size_t count;
    size_t width;    /* The commonest count of cells above one; failing that, one. */
    size_t agreeing; /* The rows of that width. */
    size_t header;   /* The row that is likeliest to be the header. */
};

/* The part of the sample that has not been passed over. */
struct remainder {
    leat_bytes text;
    uint64_t line;
    bool ended;
};

static void pass(struct remainder *rest, const struct piece *piece)
{
    rest->text = bytes_of(rest->text.data + piece->size, rest->text.size - piece->size);
    rest->line += piece->line_ends;
}

static bool peek_line(const struct remainder *rest, struct piece *piece)
{
    struct splitter splitter = {.mode = SPLIT_AT_LINE_END};
    return splitter_next(&splitter, rest->text, rest->ended, piece);
}

/* Names are words, but a wide table may have a column for each year or day. */
static bool could_be_names(const cell_list *cells)
{
    size_t words = 0;
    size_t periods = 0;
    for (size_t i = 0; i < cells->count; i++) {
        leat_bytes cell = cells->items[i];
        if (cell.size == 0)
            continue;
        enum cell_kind kind = cell_guess(cell).kind;
        int64_t year;
        if (kind == CELL_TIME || (text_to_i64(cell, &year) && year >= 1800 && year <= 2200))
            periods++;
        else if (kind == CELL_NUMBER || kind == CELL_CODE)
            return false;
        else
            words++;
    }
    return periods == 0 || (periods > 1 && words > 0);
}

static void find_width(struct survey *survey)
{
    survey->width = 1;
    survey->agreeing = 0;
    for (size_t i = 0; i < survey->count; i++) {
        size_t cells = survey->rows[i].cells;
        size_t agreeing = 0;
        for (size_t j = i; j < survey->count && cells > 1; j++)
            agreeing += survey->rows[j].cells == cells;
        if (agreeing > survey->agreeing) {
            survey->width = cells;
            survey->agreeing = agreeing;
        }
    }
    /* A delimiter that is in neither the first row nor half of them is just a character. */
    if (survey->count == 0 ||
        (survey->rows[0].cells <= 1 && survey->agreeing * 2 < survey->count)) {
        survey->width = 1;
        survey->agreeing = 0;
    }
}

static bool could_be_title(const struct surveyed_row *row, const struct surveyed_row *header)
{
    if (row->cells == header->cells) /* A lone empty name is that of an index column. */
        return !(row->cells == 2 && row->starts_empty);
    if (row->piece.text.data[0] == '#' || header->follows_blank)
        return true;
    return row->filled < header->filled && (row->filled == 1 || !row->could_be_names);
}

/* The first well-filled row of the usual width, if all before it could be a title. */
static size_t find_header(const struct survey *survey)
{
    const struct surveyed_row *rows = survey->rows;
    size_t fullest = 0;
    for (size_t i = 0; i < survey->count; i++)
        if (rows[i].cells == survey->width)
            fullest = MAX(fullest, rows[i].filled);
    size_t found = 0;
    while (found < survey->count &&
           (rows[found].cells != survey->width || rows[found].filled * 2 <= fullest))
        found++;
    if (found == survey->count)
        return 0;
    for (size_t i = 0; i < found; i++)
        if (!could_be_title(&rows[i], &rows[found]))
            return 0;
    bool is_set_apart = rows[found].follows_blank && rows[0].filled == 1;
    return rows[found].could_be_names || is_set_apart ? found : 0;
}

static void survey_take(struct survey *survey, struct remainder rest, struct csv_dialect dialect)
{
    struct splitter splitter = csv_splitter(&dialect);
    struct arena arena = {0};
    cell_list cells = {0};
    bool follows_blank = false;
    survey->dialect = dialect;
    survey->count = 0;
    for (struct piece piece;
         survey->count < SURVEY_ROWS && splitter_next(&splitter, rest.text, rest.ended, &piece);
         pass(&rest, &piece)) {
        struct surveyed_row row = {piece, rest.line, .filled = 1, .follows_blank = follows_blank};
        if (csv_cut(&dialect, piece.text, &arena, &cells, NULL) == LEAT_OK) {
            row.cells = cells.count;
            row.filled = csv_count_filled(&cells);
            row.starts_empty = cells.items[0].size == 0;
            row.could_be_names = could_be_names(&cells);
        }
        follows_blank = row.filled == 0;
        if (!follows_blank)
            survey->rows[survey->count++] = row;
    }
    find_width(survey);
    survey->header = find_header(survey);
    free(cells.items);
    arena_free(&arena);
}

/* Above zero if `a` makes the better table. */
static int compare_surveys(const struct survey *a, const struct survey *b)
{
    bool a_divides = a->rows[a->header].cells > 1;
    bool b_divides = b->rows[b->header].cells > 1;
    if (a_divides != b_divides)
        return a_divides ? 1 : -1; /* Decimal commas are in every row but the header. */
    /* By the share of rows, since a row of bare delimiters is blank to one and not to the other. */
    size_t a_share = a->agreeing * MAX(b->count, 1);
    size_t b_share = b->agreeing * MAX(a->count, 1);
    if (a_share != b_share)
        return a_share > b_share ? 1 : -1;
    if (a->dialect.delimiter == '\t' || b->dialect.delimiter == '\t')
        return a->agreeing == 0 ? 0 : a->dialect.delimiter == '\t' ? 1 : -1;
    return (a->width > b->width) - (a->width < b->width);
}

static leat_status choose_delimiter(struct survey *best, struct remainder rest,
                                    const struct read_options *options, uint64_t *line,
                                    leat_error *err)
{
    bool expects_tabs = options->format == FORMAT_TSV;
    const char *others = expects_tabs ? ",;|" : "\t;|";
    struct csv_dialect dialect = {expects_tabs ? '\t' : ',', options->csv.no_quotes, {0}};
    survey_take(best, rest, dialect);
    if (expects_tabs && best->agreeing > 0)
        return LEAT_OK;
    struct survey *other = NEW(struct survey);
    char rival = 0;
    for (; *others != '\0'; others++) {
        dialect.delimiter = *others;
        survey_take(other, rest, dialect);
        if (other->agreeing == 0 || (expects_tabs && other->agreeing < other->count))
            continue;
        int order = compare_surveys(other, best);
        if (order > 0)
            *best = *other;
        if (order >= 0)
            rival = (char)(order == 0 ? *others : 0);
    }
    free(other);
    if (rival == 0)
        return LEAT_OK;
    *line = best->rows[0].line;
    return error_set(err, LEAT_INVALID,
                     "%s could be divided at each '%c' or at each '%c'; give --delimiter",
                     EXCERPT(best->rows[0].piece.text), best->dialect.delimiter, rival);
}

/* Whether the first row of a rotated file is a header: the old one, or one much like it. */
static bool repeats_header(const struct survey *survey, const char *earlier_header)
{
    struct arena arena = {0};
    cell_list cells = {0};
    cell_list names = {0};
    size_t shared = 0;
    if (csv_cut(&survey->dialect, survey->rows[0].piece.text, &arena, &cells, NULL) == LEAT_OK &&
        csv_cut(&(struct csv_dialect){.delimiter = ','}, leat_str(earlier_header), &arena, &names,
                NULL) == LEAT_OK) {
        for (size_t i = 0; i < MIN(cells.count, SURVEY_ROWS); i++)
            for (size_t j = 0; j < names.count && cells.items[i].size > 0; j++)
                shared += name_resembles(cells.items[i], names.items[j]);
    }
    bool has_new_width =
        cells.count != names.count && (survey->count == 1 || survey->rows[1].cells != names.count);
    bool repeats = survey->rows[0].could_be_names &&
                   (shared * 2 > MIN(cells.count, names.count) || has_new_width);
    free(cells.items);
    free(names.items);
    arena_free(&arena);
    return repeats;
}

static leat_status place_header(const struct survey *survey, enum sample_extent extent,
                                const struct read_options *options,
                                const struct surveyed_row **header, uint64_t *line, leat_error *err)
{
    bool is_given = options->csv.header_line > 0;
    size_t found = is_given ? 0 : survey->header;
    if (extent == SAMPLE_SO_FAR && found + 1 == survey->count)
        return LEAT_AGAIN;
    if (found + 1 == survey->count && !survey->rows[found].follows_blank)
        found = 0;
    *header = &survey->rows[found];
    *line = (*header)->line;
    if (!is_given && (*header)->cells > 0 && !(*header)->could_be_names)
        return error_set(err, LEAT_INVALID,
                         "%s looks like data, not the names of columns; give --no-header, perhaps "
                         "with --columns, or --header-line %" PRIu64,
                         EXCERPT((*header)->piece.text), *line);
    if (found > 0)
        notice(&options->notices, *line,
               "taken for the header, and the lines above it for a title; --header-line names "
               "another");
    return LEAT_OK;
}

static leat_status lay_out(const struct survey *survey, leat_bytes sample,
                           enum sample_extent extent, const struct read_options *options,
                           struct csv_layout *layout, uint64_t *line, leat_error *err)
{
    const struct surveyed_row *first = &survey->rows[0];
    const char *earlier = options->csv.earlier_header;
    *layout = (struct csv_layout){.dialect = survey->dialect, .width = survey->width};
    layout->continues = earlier != NULL && survey->header == 0 && !repeats_header(survey, earlier);
    if (options->csv.no_header || layout->continues) {
        layout->data_start = (size_t)(first->piece.text.data - sample.data);
        layout->data_line = first->line;
    } else {
        LEAT_TRY(place_header(survey, extent, options, &first, line, err));
        layout->header = first->piece.text;
        layout->header_line = first->line;
        layout->data_start = (size_t)(first->piece.text.data - sample.data) + first->piece.size;
        layout->data_line = first->line + first->piece.line_ends;
    }
    size_t line_end_size = first->piece.size - first->piece.text.size;
    if (line_end_size > 0 && first->piece.text.data[first->piece.text.size] == '\r')
        layout->dialect.line_end = bytes_of("\r\n", line_end_size);
    return LEAT_OK;
}

static leat_status find_from(uint64_t first_line, leat_bytes sample, enum sample_extent extent,
                             const struct read_options *options, struct csv_layout *layout,
                             uint64_t *line, leat_error *err)
{
    struct remainder rest = {sample, 1, extent == SAMPLE_WHOLE};
    struct csv_dialect dialect = {options->csv.delimiter, options->csv.no_quotes, {0}};
    struct piece piece;
    /* Excel's way to name the delimiter. */
    if (peek_line(&rest, &piece) && piece.text.size == 5 && memcmp(sample.data, "sep=", 4) == 0) {
        if (dialect.delimiter == 0)
            dialect.delimiter = (char)sample.data[4];
        pass(&rest, &piece);
    }
    while (rest.line < first_line && peek_line(&rest, &piece))
        pass(&rest, &piece);

    struct survey *survey = NEW(struct survey);
    leat_status status = LEAT_OK;
    if (dialect.delimiter != 0)
        survey_take(survey, rest, dialect);
    else
        status = choose_delimiter(survey, rest, options, line, err);
    if (status == LEAT_OK && survey->count > 0) {
        status = lay_out(survey, sample, extent, options, layout, line, err);
    } else if (status == LEAT_OK && extent == SAMPLE_SO_FAR) {
        status = LEAT_AGAIN;
    } else if (status == LEAT_OK) {
        *layout = (struct csv_layout){survey->dialect, .data_start = sample.size};
        *line = rest.line;
        if (extent == SAMPLE_FULL || first_line > 1)
            status = error_set(err, LEAT_INVALID, "no header row was found %s",
                               extent == SAMPLE_FULL ? "in the first MiB; check --format"
                                                     : "from --header-line on");
    }
    free(survey);
    return status;
}

leat_status csv_layout_find(leat_bytes sample, enum sample_extent extent,
                            const struct read_options *options, struct csv_layout *layout,
                            uint64_t *line, leat_error *err)
{
    uint64_t header_line = options->csv.header_line;
    /* A file that goes on without a header has no lines above one either. */
    if (header_line > 1 && options->csv.earlier_header != NULL &&
        find_from(1, sample, extent, options, layout, line, NULL) == LEAT_OK && layout->continues)
        return LEAT_OK;
    return find_from(header_line, sample, extent, options, layout, line, err);
}
