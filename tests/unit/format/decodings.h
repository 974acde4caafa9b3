/* The two ways to decode a JSON record, side by side. The property test and the fuzzer share it. */
#pragma once

#include "client/format/column_batch.h"

/* Whether `fast`, with its stencils, gives the row that `slow` does with the picker alone, or both
 * give none. They have the same columns, and are left empty. */
bool decodings_agree(struct column_batch *fast, struct column_batch *slow, leat_bytes record);
