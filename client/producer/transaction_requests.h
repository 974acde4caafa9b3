/* The requests that a transaction makes. Each starts its call, which must be free, and which goes
 * on until it has an answer that another try would not change. */
#pragma once

#include "client/producer/transaction.h"

void transaction_ask_for_epoch(struct transaction *transaction);
/* Those of `enrolling`. */
void transaction_ask_to_add_partitions(struct transaction *transaction);
void transaction_ask_to_add_group(struct transaction *transaction);
/* `progress` outlasts the call. */
void transaction_ask_to_keep_offsets(struct transaction *transaction,
                                     const struct progress *progress);
void transaction_ask_to_end(struct transaction *transaction, bool commit);

/* For a call that succeeded: whether the answer has all that was asked for. */
bool transaction_answer_is_whole(const struct call *call);
