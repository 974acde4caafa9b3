/* For a request that would write the first of a transaction's records to a partition. */
#pragma once

#include "broker/txn/coordinator.h"

/* Takes the request while the coordinator is asked, and calls `handler` on the loop that it was on.
 * `id` and what `ask` points to last as long as the request. The answer is request->enrolment. */
void request_enrol(struct request *request, leat_bytes id, struct txn_ask ask,
                   void (*handler)(struct request *request));
/* The answer as an error for that write: `passing` for any that may pass. */
int16_t enrolment_error(const struct txn_call *call, bool knows_abortable, int16_t passing);
