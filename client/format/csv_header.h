/* Gives the columns of a table names that are tidy and distinct, and finds them by name. */
#pragma once

#include "client/format/csv_cells.h"
#include "client/format/csv_column.h"

/* One column for each cell, in `context->arena`. A name is trimmed and put in lower case (name.h),
 * an empty one becomes column_N, and a repeated one gets _2, _3 and so on. */
struct csv_column *csv_header_columns(const cell_list *cells, bool keep_case,
                                      const struct csv_context *context);
/* The cells as one line of CSV, with a NUL after it. */
const char *csv_header_text(const cell_list *cells, struct arena *arena);
/* The column of that name, or else the one whose name resembles it. LEAT_INVALID lists them. */
MUST_USE leat_status csv_header_find(const struct csv_column *columns, size_t count,
                                     const char *name, size_t *index, leat_error *err);
