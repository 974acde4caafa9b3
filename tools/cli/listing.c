/* Cells are rendered as they come, into one buffer, and laid out at the end. A table's headings are
 * its first row. A column that holds a number is aligned to the right. */
#include "tools/cli/listing.h"

#include "client/format/json_write.h"
#include "client/format/timestamp.h"
#include "tools/cli/output.h"
#include "tools/cli/render.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

enum {
    MAX_COLUMNS = 24,
    COLUMN_GAP = 2
};

struct listing {
    const char *const *columns;
    size_t column_count;
    bool json;
    struct buffer text;
    VECTOR(size_t) cell_ends;
    size_t widths[MAX_COLUMNS];
    bool holds_numbers[MAX_COLUMNS];
};

static leat_bytes cell_at(const struct listing *listing, size_t index)
{
    size_t start = index == 0 ? 0 : listing->cell_ends.items[index - 1];
    return bytes_of(listing->text.data + start, listing->cell_ends.items[index] - start);
}

static void end_cell(struct listing *listing, bool is_number)
{
    size_t index = listing->cell_ends.count;
    size_t column = index % listing->column_count;
    *VECTOR_PUSH(&listing->cell_ends) = listing->text.size;
    if (listing->json)
        return;
    size_t width = render_width(cell_at(listing, index));
    listing->widths[column] = MAX(listing->widths[column], width);
    listing->holds_numbers[column] |= is_number;
}

struct listing *listing_new(const char *const *columns, bool json)
{
    struct listing *listing = NEW(struct listing);
    listing->columns = columns;
    listing->json = json;
    while (columns[listing->column_count] != NULL)
        listing->column_count++;
    ASSERT(listing->column_count > 0 && listing->column_count <= MAX_COLUMNS);
    for (size_t i = 0; !json && i < listing->column_count; i++) {
        for (const char *letter = columns[i]; *letter != '\0'; letter++)
            buffer_u8(&listing->text, (uint8_t)toupper((unsigned char)*letter));
        end_cell(listing, false);
    }
    return listing;
}

void listing_rendered(struct listing *listing, leat_bytes cell)
{
    buffer_put(&listing->text, cell.data, cell.size);
    end_cell(listing, false);
}

void listing_none(struct listing *listing)
{
    listing_rendered(listing, leat_str(listing->json ? "null" : "-"));
}

void listing_text(struct listing *listing, leat_bytes text)
{
    if (listing->json)
        render_json(&listing->text, text);
    else
        render_visible(&listing->text, text.size == 0 ? leat_str("-") : text);
    end_cell(listing, false);
}

void listing_number(struct listing *listing, int64_t number)
{
    json_write_integer(&listing->text, number);
    end_cell(listing, true);
}

void listing_known(struct listing *listing, int64_t number)
{
    if (number < 0)
        listing_none(listing);
    else
        listing_number(listing, number);
}

void listing_decimal(struct listing *listing, double number, int places)
{
    if (!isfinite(number)) {
        listing_none(listing);
        return;
    }
    buffer_format(&listing->text, "%.*f", places, number);
    end_cell(listing, true);
}

void listing_bool(struct listing *listing, bool value)
{
    static const char *const words[2][2] = {{"no", "yes"}, {"false", "true"}};
    listing_rendered(listing, leat_str(words[listing->json][value]));
}

void listing_time(struct listing *listing, int64_t time_ms)
{
    char text[TIMESTAMP_TEXT_BYTES];
    listing_text(listing, leat_str(time_ms < 0 ? NULL : timestamp_format(time_ms, text)));
}

void listing_numbers(struct listing *listing, const int32_t *numbers, size_t count)
{
    buffer_text(&listing->text, listing->json ? "[" : count == 0 ? "-" : "");
    for (size_t i = 0; i < count; i++)
        buffer_format(&listing->text, "%s%d", i == 0 ? "" : ",", numbers[i]);
    buffer_text(&listing->text, listing->json ? "]" : "");
    end_cell(listing, false);
}

static void append_json(const struct listing *listing, struct buffer *out)
{
    buffer_u8(out, '[');
    for (size_t i = 0; i < listing->cell_ends.count; i++) {
        size_t column = i % listing->column_count;
        leat_bytes cell = cell_at(listing, i);
        buffer_text(out, column > 0 ? "," : i > 0 ? ",{" : "{");
        buffer_format(out, "\"%s\":", listing->columns[column]);
        buffer_put(out, cell.data, cell.size);
        if (column + 1 == listing->column_count)
            buffer_u8(out, '}');
    }
    buffer_u8(out, ']');
}

static void append_table(const struct listing *listing, struct buffer *out)
{
    for (size_t i = 0; i < listing->cell_ends.count; i++) {
        size_t column = i % listing->column_count;
        leat_bytes cell = cell_at(listing, i);
        int padding = (int)(listing->widths[column] - render_width(cell));
        int before = listing->holds_numbers[column] ? padding : 0;
        buffer_format(out, "%*s", before, "");
        buffer_put(out, cell.data, cell.size);
        if (column + 1 == listing->column_count)
            buffer_u8(out, '\n');
        else
            buffer_format(out, "%*s", padding - before + COLUMN_GAP, "");
    }
}

void listing_append_take(struct listing *listing, struct buffer *out)
{
    ASSERT(listing->cell_ends.count % listing->column_count == 0);
    if (listing->json)
        append_json(listing, out);
    else
        append_table(listing, out);
    listing_free(listing);
}

leat_status listing_print_take(struct listing *listing, leat_error *err)
{
    struct buffer out = {0};
    bool json = listing->json;
    listing_append_take(listing, &out);
    if (json)
        buffer_u8(&out, '\n');
    return output_take(&out, err);
}

void listing_free(struct listing *listing)
{
    if (listing == NULL)
        return;
    buffer_free(&listing->text);
    free(listing->cell_ends.items);
    free(listing);
}
