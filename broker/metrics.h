/* The broker's figures, for Prometheus. docs/monitoring.md lists them. */
#pragma once

#include "broker/broker.h"

/* Appends them all to `out`. It blocks, under the terms of probe.h. */
MUST_USE leat_status broker_write_metrics(struct broker *broker, struct buffer *out,
                                          leat_error *err);
