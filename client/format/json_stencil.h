/* The fast way to decode JSON records. Most are spelt as an earlier one was, but for their values.
 * A stencil is such a spelling: the text between the values, and the column that each value goes
 * to. A record that fits one is checked and converted in a single pass, with no names looked up.
 *   N1  A record that fits gives what json_picker.h and column_batch_store() would. All else, a
 *       fault too, is left to them. */
#pragma once

#include "client/format/column_batch.h"

struct stencils *stencils_new(void);
void stencils_free(struct stencils *stencils);

/* Fills in the batch's next rows from the first of the records, without counting them, and returns
 * how many. 0 means that the first fits no stencil. The batch has room for all of them. */
size_t stencils_fill(struct stencils *stencils, struct column_batch *batch,
                     const leat_bytes *records, size_t count);
/* After a record that fitted none has been decoded by the picker. It may make a stencil of it. */
void stencils_learn(struct stencils *stencils, struct column_batch *batch, leat_bytes record);
