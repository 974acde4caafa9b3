/* The cluster's figures, as this node sees them. docs/monitoring.md lists them. */
#pragma once

#include "broker/broker.h"

/* Appends them to `out`. It blocks, under the terms of probe.h. */
MUST_USE leat_status cluster_write_metrics(struct broker *broker, struct buffer *out,
                                           leat_error *err);
