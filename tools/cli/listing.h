/* Rows and columns, shown as an aligned table or as a JSON array of objects.
 * Cells are added left to right, row after row. A column is named as in JSON ("lag_seconds"), and
 * headed in capitals ("LAG_SECONDS"). */
#pragma once

#include "common/base/buffer.h"

struct listing;

/* `columns` ends with NULL, and is borrowed until the listing is finished. */
struct listing *listing_new(const char *const *columns, bool json);

/* A cell with no value: "-" in a table, null in JSON. */
void listing_none(struct listing *listing);
/* Null gives no value. */
void listing_text(struct listing *listing, leat_bytes text);
void listing_number(struct listing *listing, int64_t number);
/* A negative number gives no value, as for an offset that is not known. */
void listing_known(struct listing *listing, int64_t number);
void listing_decimal(struct listing *listing, double number, int places);
void listing_bool(struct listing *listing, bool value);
/* ISO 8601 in UTC. A negative time gives no value. */
void listing_time(struct listing *listing, int64_t time_ms);
/* "1,2,3" in a table, an array in JSON. */
void listing_numbers(struct listing *listing, const int32_t *numbers, size_t count);
/* A cell that the caller has rendered: valid JSON, or visible text, as the listing is. */
void listing_rendered(struct listing *listing, leat_bytes cell);

/* Each frees the listing. A table ends with a line break; appended JSON does not. */
void listing_append_take(struct listing *listing, struct buffer *out);
MUST_USE leat_status listing_print_take(struct listing *listing, leat_error *err);
void listing_free(struct listing *listing);
