/* Whether this node should be sent traffic, and if not, why not. */
#pragma once

#include "broker/broker.h"

/* LEAT_AGAIN with the reason if it does not serve. If it does, `notes` gets a line for each thing
 * that is amiss in the cluster. It blocks, under the terms of probe.h. */
MUST_USE leat_status broker_check_ready(struct broker *broker, struct buffer *notes,
                                        leat_error *err);
