/* What the handlers of transactions share. */
#pragma once

#include "broker/api/handlers.h"

/* InitProducerId with a transactional id. */
void serve_init_transactions(struct request *request);
/* A row without an error for each partition that is named. */
struct txn_topic_result_array txn_results_for(struct request *request,
                                              struct txn_topic_array topics);
/* Gives the error to each row that has none. */
void txn_results_fail(struct txn_topic_result_array results, int16_t error);
