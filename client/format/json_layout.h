/* How records are laid out in a JSON file, and the punctuation between them. */
#pragma once

#include "client/format/csv_layout.h"

enum json_place {
    JSON_IN_LINES,      /* One value a line. */
    JSON_IN_SEQUENCE,   /* Values over any number of lines, one after another. */
    JSON_BEFORE_ARRAY,  /* The records are the items of an array, or of several in turn. */
    JSON_AT_FIRST_ITEM, /* It may also be the array's end. */
    JSON_AT_ITEM,
    JSON_AFTER_ITEM,
};

/* False if it takes more of the input to tell. */
MUST_USE bool json_layout_find(leat_bytes sample, enum sample_extent extent, bool is_waiting,
                               enum json_place *place);
/* Passes space and punctuation, of which `*passed` gives the size. LEAT_OK if a record starts
 * there, LEAT_AGAIN or LEAT_END if the text runs out, LEAT_INVALID if the array is malformed. */
MUST_USE leat_status json_layout_advance(enum json_place *place, leat_bytes text, bool ended,
                                         size_t *passed, leat_error *err);

/* The place after the record that json_layout_advance() came to. */
static inline enum json_place json_place_after_record(enum json_place place)
{
    return place >= JSON_BEFORE_ARRAY ? JSON_AFTER_ITEM : place;
}
