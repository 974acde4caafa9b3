/* Picks chosen fields out of JSON records, in the same pass that checks them.
 *   P1  Whether a record is malformed does not depend on which fields are chosen.
 *   P2  A path is names and array indexes with dots between: "geometry.coordinates.0". A name that
 *       itself holds dots is found too.
 *   P3  A name that only resembles the wanted one (name.h) serves unless the exact one is present.
 *       Of equals, the last wins.
 * It expects each record to order its names as the last one did, which saves looking them up, so a
 * picker belongs to one thread. */
#pragma once

#include "client/format/value.h"
#include "common/base/arena.h"

struct json_picker;

struct json_picker *json_picker_new(const char *const *paths, size_t count);
void json_picker_free(struct json_picker *picker);

/* Fills in one value per path. Their text lies in `record`, or in `arena` if it had escapes.
 * LEAT_CORRUPT if the record is not JSON, with the place of the fault in `*fault_offset`. */
MUST_USE leat_status json_pick(struct json_picker *picker, leat_bytes record, struct arena *arena,
                               struct value *values, size_t *fault_offset, leat_error *err);

/* The value whose checked JSON is `text`. */
struct value json_value_of(leat_bytes text, bool has_escape, struct arena *arena);

/* A value that the picker steps over whole. Another in its place would change nothing else. */
struct json_hole {
    leat_bytes text;
    int depth;
    bool must_be_scalar; /* That holds unless the other is an object or an array. */
};
typedef VECTOR(struct json_hole) hole_list;

/* Picks a record that is known to be sound, and replaces `holes` with its holes, in order. */
void json_trace(struct json_picker *picker, leat_bytes record, struct arena *arena,
                hole_list *holes);
/* Where that path's value starts in the last record, or NULL if it had none. */
const uint8_t *json_picked_at(const struct json_picker *picker, size_t path);
