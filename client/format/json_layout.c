#include "client/format/json_layout.h"

#include "client/format/excerpt.h"
#include "client/format/json_scan.h"
#include "client/format/scan.h"
#include "common/base/error.h"

/* [{...},{...}] is an array of records, but [1,2] on a line with more lines after it is one record
 * of many. */
static bool judge_array(leat_bytes text, leat_bytes first_line, bool is_final, bool is_waiting,
                        enum json_place *place)
{
    const uint8_t *end = text.data + text.size;
    const uint8_t *inside = json_skip_space(text.data + 1, end);
    *place = JSON_BEFORE_ARRAY;
    if (inside < end && (*inside == '{' || *inside == ']'))
        return true;
    if (first_line.size == text.size)
        return is_final;
    if (!json_is_valid(first_line))
        return true;
    bool has_more = json_skip_space(text.data + first_line.size, end) < end;
    if (has_more || !is_final)
        *place = JSON_IN_LINES;
    return has_more || is_final || is_waiting;
}

bool json_layout_find(leat_bytes sample, enum sample_extent extent, bool is_waiting,
                      enum json_place *place)
{
    bool is_final = extent != SAMPLE_SO_FAR;
    const uint8_t *end = sample.data + sample.size;
    const uint8_t *start = json_skip_space(sample.data, end);
    leat_bytes text = bytes_of(start, (size_t)(end - start));
    leat_bytes first_line =
        bytes_of(start, (size_t)(scan_for(start, end, '\n', '\r', '\r') - start));
    *place = JSON_IN_LINES;
    if (text.size > 0 && *start == '[')
        return judge_array(text, first_line, is_final, is_waiting, place);
    if (first_line.size == text.size)
        return is_final;
    if (*start != '{' || json_is_valid(first_line))
        return true;
    /* Either an object over several lines, or a first line that is damaged. */
    struct json_scanner scanner = {.end = end};
    bool is_whole = json_skip_value(&scanner, start) != NULL;
    const uint8_t *after_brace = json_skip_space(start + 1, end);
    if (is_whole || after_brace >= start + first_line.size) {
        *place = JSON_IN_SEQUENCE;
        return true;
    }
    return is_final || scan_for(scanner.fault_at, end, '\n', '\r', '\r') < end;
}

/* The fault, if `byte` may not come at this place. `*starts` is set if it begins a record. */
static const char *step(enum json_place *place, uint8_t byte, bool *starts)
{
    if (*place == JSON_BEFORE_ARRAY) {
        *place = JSON_AT_FIRST_ITEM;
        return byte == '[' ? NULL : "more follows the array";
    }
    if (*place == JSON_AFTER_ITEM) {
        *place = byte == ',' ? JSON_AT_ITEM : JSON_BEFORE_ARRAY;
        return byte == ',' || byte == ']' ? NULL : "expected a comma or ]";
    }
    if (*place == JSON_AT_ITEM && byte == ']')
        return "a comma after the last item";
    if (*place == JSON_AT_FIRST_ITEM && byte == ']')
        *place = JSON_BEFORE_ARRAY;
    else
        *starts = true;
    return NULL;
}

leat_status json_layout_advance(enum json_place *place, leat_bytes text, bool ended, size_t *passed,
                                leat_error *err)
{
    const uint8_t *end = text.data + text.size;
    for (const uint8_t *at = text.data; (at = json_skip_space(at, end)) < end; at++) {
        bool starts = false;
        const char *fault = step(place, *at, &starts);
        *passed = (size_t)(at - text.data);
        if (fault != NULL)
            return error_set(err, LEAT_INVALID, "not valid JSON: %s, at %s", fault,
                             EXCERPT(bytes_of(at, 1)));
        if (starts)
            return LEAT_OK;
    }
    /* A CR is held back, so that a CRLF in two pieces counts as one line end. */
    *passed = text.size - (!ended && text.size > 0 && end[-1] == '\r');
    if (ended && *place > JSON_BEFORE_ARRAY)
        return error_set(err, LEAT_INVALID,
                         "not valid JSON: the array is never closed, so the file may be cut short");
    return ended ? LEAT_END : LEAT_AGAIN;
}
