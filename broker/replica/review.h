/* What a partition knows of its transactions is wrong if recovery has had to pass over offsets that
 * were lost with the journal, since a first batch or a marker may be among them.
 *   V1  From then on, if the partition has had transactions, its last stable offset stays before
 *       the lost offsets and before every transaction that was open there.
 *   V2  That ends with a review, which reads the log from there to its end, and so succeeds
 *       once the lost offsets have been repaired or deleted. Or with a cut that removes them.
 * A review runs beside appends, but not beside the partition's compaction. */
#pragma once

#include "broker/replica/partition.h"

struct review;

/* NULL if none is needed, or it could only fail as the last one did. Touches no file. */
struct review *review_new(struct partition *partition);
/* Does a bounded amount of work, blocking. LEAT_OK while there is more, then LEAT_END. LEAT_AGAIN
 * if the log has changed under it, so that another has to begin. */
MUST_USE leat_status review_step(struct review *review, leat_error *err);
void review_free(struct review *review);
