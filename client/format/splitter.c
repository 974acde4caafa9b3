#include "client/format/splitter.h"

#include "client/format/json_scan.h"
#include "client/format/scan.h"

uint64_t count_line_ends(leat_bytes text)
{
    const uint8_t *end = text.data + text.size;
    uint64_t count = 0;
    for (const uint8_t *at = text.data; (at = scan_for(at, end, '\n', '\r', '\r')) < end; at++)
        count += *at == '\n' || at + 1 == end || at[1] != '\n';
    return count;
}

/* A quote counts only at the start of a cell. */
static bool opens_quotes(const struct splitter *splitter, leat_bytes text, const uint8_t *quote)
{
    uint8_t delimiter = (uint8_t)splitter->delimiter;
    while (quote > text.data && quote[-1] != delimiter && (quote[-1] == ' ' || quote[-1] == '\t'))
        quote--;
    return quote == text.data || quote[-1] == delimiter;
}

/* These three go from `*at` to where the row's text ends, or else as far as is certain. */

static bool find_csv_end(struct splitter *splitter, leat_bytes text, bool ended, const uint8_t **at)
{
    const uint8_t *end = text.data + text.size;
    for (;; ++*at) {
        if (!splitter->in_quotes) {
            *at = scan_for(*at, end, '"', '\n', '\r');
            if (*at == end || **at != '"')
                return *at < end;
            splitter->in_quotes = opens_quotes(splitter, text, *at);
            splitter->has_begun |= splitter->in_quotes;
            continue;
        }
        *at = scan_for(*at, end, '"', '"', '"');
        if (*at == end || (*at + 1 == end && !ended))
            return false;
        if (*at + 1 < end && (*at)[1] == '"')
            ++*at;
        else
            splitter->in_quotes = false;
    }
}

static bool find_line_end(const struct splitter *splitter, const uint8_t *end, const uint8_t **at)
{
    *at = scan_for(*at, end, '\n', '\n', splitter->mode == SPLIT_AT_LF ? '\n' : '\r');
    return *at < end;
}

static bool find_json_end(struct splitter *splitter, const uint8_t *end, const uint8_t **at)
{
    for (; *at < end; ++*at, splitter->has_begun = true) {
        if (splitter->in_quotes && (*at = scan_for(*at, end, '"', '\\', '\n')) == end)
            return false;
        uint8_t byte = **at;
        bool closes = false;
        if (splitter->in_quotes && byte == '\\') {
            if (*at + 1 == end)
                return false;
            ++*at;
        } else if (splitter->in_quotes) {
            /* No string holds a line end, so a missing quote does its harm on one line only. */
            splitter->in_quotes = false;
            closes = true;
        } else if (splitter->depth == 0 && splitter->has_begun &&
                   (json_is_space(byte) || byte == ',' || byte == ']')) {
            return true;
        } else if (byte == '"') {
            splitter->in_quotes = true;
        } else if (byte == '{' || byte == '[') {
            splitter->depth++;
        } else if ((byte == '}' || byte == ']') && splitter->depth > 0) {
            splitter->depth--;
            closes = true;
        }
        if (closes && splitter->depth == 0) {
            ++*at;
            return true;
        }
    }
    return false;
}

bool splitter_next(struct splitter *splitter, leat_bytes text, bool ended, struct piece *piece)
{
    if (text.size == 0)
        return false;
    enum split_mode mode = splitter->mode;
    const uint8_t *end = text.data + text.size;
    const uint8_t *at = text.data + splitter->scanned;
    bool found = mode == SPLIT_JSON  ? find_json_end(splitter, end, &at)
                 : mode == SPLIT_CSV ? find_csv_end(splitter, text, ended, &at)
                                     : find_line_end(splitter, end, &at);
    bool has_line_end = found && mode != SPLIT_JSON;
    bool lf_may_follow = has_line_end && *at == '\r' && at + 1 == end;
    if (!ended && (!found || lf_may_follow)) {
        splitter->scanned = (size_t)(at - text.data);
        return false;
    }
    size_t size = found ? (size_t)(at - text.data) : text.size;
    *piece = (struct piece){bytes_of(text.data, size), size, 0};
    if (splitter->has_begun)
        piece->line_ends = count_line_ends(piece->text);
    if (has_line_end) {
        piece->line_ends++;
        piece->size += *at == '\r' && at + 1 < end && at[1] == '\n' ? 2 : 1;
        piece->text.size -= *at == '\n' && size > 0 && at[-1] == '\r';
    }
    *splitter = (struct splitter){.mode = mode, .delimiter = splitter->delimiter};
    return true;
}

struct piece splitter_drop_scanned(struct splitter *splitter, leat_bytes text)
{
    size_t size = splitter->scanned;
    size -= size > 0 && text.data[size - 1] == '\r'; /* It may be half of a CRLF. */
    splitter->scanned -= size;
    struct piece dropped = {bytes_of(text.data, size), size, 0};
    if (splitter->mode == SPLIT_JSON)
        dropped.line_ends = count_line_ends(dropped.text);
    return dropped;
}
