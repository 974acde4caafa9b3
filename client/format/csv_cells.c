#include "client/format/csv_cells.h"

#include "client/format/excerpt.h"
#include "client/format/scan.h"
#include "common/base/error.h"

static bool is_padding(const struct csv_dialect *dialect, uint8_t byte)
{
    return (byte == ' ' || byte == '\t') && byte != (uint8_t)dialect->delimiter;
}

static const uint8_t *skip_padding(const struct csv_dialect *dialect, const uint8_t *at,
                                   const uint8_t *end)
{
    while (at < end && is_padding(dialect, *at))
        at++;
    return at;
}

/* The closing quote of the cell whose contents start at `at`, or `end`. */
static const uint8_t *find_closing_quote(const uint8_t *at, const uint8_t *end, bool *is_plain)
{
    *is_plain = true;
    while ((at = scan_for(at, end, '"', '\r', '\r')) < end) {
        if (*at == '"' && (at + 1 == end || at[1] != '"'))
            break;
        at += *at == '"' ? 2 : 1;
        *is_plain = false;
    }
    return at;
}

static leat_bytes unquote(const struct csv_dialect *dialect, leat_bytes inside, struct arena *arena)
{
    leat_bytes line_end = dialect->line_end;
    uint8_t *out = arena_alloc(arena, inside.size);
    size_t size = 0;
    for (size_t i = 0; i < inside.size; i++) {
        uint8_t byte = inside.data[i];
        if (byte == '"') {
            i++;
        } else if (byte == '\r' && line_end.size > 0 && inside.size - i >= line_end.size &&
                   memcmp(inside.data + i, line_end.data, line_end.size) == 0) {
            byte = '\n';
            i += line_end.size - 1;
        }
        out[size++] = byte;
    }
    return bytes_of(out, size);
}

/* These take the cell at `*at`, which is left at the delimiter or the end. */

static leat_bytes take_bare(const struct csv_dialect *dialect, const uint8_t **at,
                            const uint8_t *end)
{
    const uint8_t *start = *at;
    char delimiter = dialect->delimiter;
    const uint8_t *last = *at = scan_for(start, end, delimiter, delimiter, delimiter);
    while (last > start && is_padding(dialect, last[-1]))
        last--;
    return bytes_of(start, (size_t)(last - start));
}

static leat_status take_quoted(const struct csv_dialect *dialect, const uint8_t **at,
                               const uint8_t *end, struct arena *arena, leat_bytes *cell,
                               leat_error *err)
{
    leat_bytes rest = bytes_of(*at, (size_t)(end - *at));
    bool is_plain;
    const uint8_t *closing = find_closing_quote(*at + 1, end, &is_plain);
    if (closing == end)
        return error_set(err, LEAT_CORRUPT,
                         "the quote that opens %s is never closed; close it, or give --no-quotes",
                         EXCERPT(rest));
    const uint8_t *after = skip_padding(dialect, closing + 1, end);
    if (after == end || *after == (uint8_t)dialect->delimiter) {
        leat_bytes inside = bytes_of(*at + 1, (size_t)(closing - *at - 1));
        *cell = is_plain ? inside : unquote(dialect, inside, arena);
        *at = after;
        return LEAT_OK;
    }
    /* Many programs write TSV without quoting, so there a cell may just begin with a quotation. */
    if (dialect->delimiter == '\t' && scan_for(*at, closing, '\t', '\n', '\r') == closing) {
        *cell = take_bare(dialect, at, end);
        return LEAT_OK;
    }
    return error_set(err, LEAT_CORRUPT,
                     "text follows the closing quote in %s; double each quote inside a cell, or "
                     "give --no-quotes",
                     EXCERPT(rest));
}

leat_status csv_cut(const struct csv_dialect *dialect, leat_bytes row, struct arena *arena,
                    cell_list *cells, leat_error *err)
{
    const uint8_t *end = row.data + row.size;
    cells->count = 0;
    for (const uint8_t *at = row.data;; at++) {
        leat_bytes cell = {0};
        at = skip_padding(dialect, at, end);
        if (at < end && *at == '"' && !dialect->no_quotes)
            LEAT_TRY(take_quoted(dialect, &at, end, arena, &cell, err));
        else
            cell = take_bare(dialect, &at, end);
        *VECTOR_PUSH(cells) = cell;
        if (at == end)
            return LEAT_OK;
    }
}

size_t csv_count_filled(const cell_list *cells)
{
    size_t filled = 0;
    for (size_t i = 0; i < cells->count; i++)
        filled += cells->items[i].size > 0;
    return filled;
}
