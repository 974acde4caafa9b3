/* The two ways to decode JSON records, side by side. The property test and the fuzzer share it. */
#pragma once

#include "client/format/column_batch.h"

/* Fails unless `fast`, with its stencils, gives the rows and the faults that `slow` does with the
 * picker alone. They have the same columns, and are left empty. Returns how many fitted a stencil.
 */
size_t decodings_compare(struct column_batch *fast, struct column_batch *slow,
                         const leat_bytes *records, size_t count);
