/* Copies a consumer's offsets for a transaction. */
#pragma once

#include "client/core/progress.h"

/* On the consumer's thread, unlocked. NULL `given` means all that has been received. LEAT_INVALID
 * is the caller's mistake; after any other error, what was made of the records must not be
 * committed.
 */
MUST_USE leat_status progress_take(leat_consumer *consumer, const leat_offset *given, size_t count,
                                   struct progress **progress, leat_error *err);
