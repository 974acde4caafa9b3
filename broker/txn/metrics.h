/* The transaction coordinator's part of the metrics. */
#pragma once

#include "broker/broker.h"
#include "common/base/buffer.h"

/* Waits for the control loop. */
MUST_USE leat_status txn_write_metrics(struct broker *broker, struct buffer *out, leat_error *err);
