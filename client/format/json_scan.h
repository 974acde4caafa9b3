/* Checking JSON (RFC 8259) while stepping over it, without building anything.
 *   J1  Every byte passed is checked: the grammar, escapes, surrogate pairs and UTF-8.
 *   J2  Numbers may have any size. Nesting is limited to JSON_DEPTH_MAX.
 * Each step takes a place and gives the place after what it passed, or NULL with the fault set. */
#pragma once

#include "client/format/value.h"
#include "common/base/arena.h"
#include "common/base/buffer.h"

#define JSON_DEPTH_MAX 256

struct json_scanner {
    const uint8_t *end;
    int depth;
    bool saw_escape; /* Set by a string that has one. The caller clears it. */
    const char *fault;
    const uint8_t *fault_at;
};

static inline bool json_is_space(uint8_t byte)
{
    return byte <= ' ' && (byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t');
}

static inline const uint8_t *json_skip_space(const uint8_t *at, const uint8_t *end)
{
    while (at < end && json_is_space(*at))
        at++;
    return at;
}

const uint8_t *json_skip_value(struct json_scanner *scanner, const uint8_t *at);
const uint8_t *json_skip_name(struct json_scanner *scanner, const uint8_t *at);
/* Sets the fault, and returns NULL. */
const uint8_t *json_fail(struct json_scanner *scanner, const uint8_t *at, const char *fault);

/* Passes the colon after a name, and the space around it. */
static inline const uint8_t *json_skip_colon(struct json_scanner *scanner, const uint8_t *at)
{
    at = json_skip_space(at, scanner->end);
    if (at == scanner->end || *at != ':')
        return json_fail(scanner, at, "expected a colon");
    return json_skip_space(at + 1, scanner->end);
}

/* Passes an opening bracket. Without `*more`, it has passed the closing one too. */
static inline const uint8_t *json_enter(struct json_scanner *scanner, const uint8_t *at,
                                        uint8_t closer, bool *more)
{
    *more = false;
    if (scanner->depth == JSON_DEPTH_MAX)
        return json_fail(scanner, at, "nested more than 256 deep");
    at = json_skip_space(at + 1, scanner->end);
    if (at < scanner->end && *at == closer)
        return at + 1;
    scanner->depth++;
    *more = true;
    return at;
}

/* After an item, passes a comma and sets `*more`, or passes the closing bracket. Takes NULL. */
static inline const uint8_t *json_next(struct json_scanner *scanner, const uint8_t *at,
                                       uint8_t closer, bool *more)
{
    *more = false;
    if (at == NULL)
        return NULL;
    at = json_skip_space(at, scanner->end);
    if (at < scanner->end && *at == ',') {
        *more = true;
        return json_skip_space(at + 1, scanner->end);
    }
    if (at == scanner->end || *at != closer)
        return json_fail(scanner, at,
                         closer == '}' ? "expected a comma or }" : "expected a comma or ]");
    scanner->depth--;
    return at + 1;
}

/* One value, with nothing but space around it. */
bool json_is_valid(leat_bytes text);

/* The rest take text that has been checked. */

/* The contents of a string, given with its quotes. They are borrowed unless it has escapes. */
leat_bytes json_unquote(leat_bytes string, bool has_escape, struct arena *arena);
/* Appends a value without the space between its parts. */
void json_compact(struct buffer *out, leat_bytes value);
