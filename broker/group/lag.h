/* The metrics of groups, among them how far each is behind. */
#pragma once

#include "broker/broker.h"

/* Blocks, under the terms of probe.h. `*omitted` is the number of groups that have no series. */
MUST_USE leat_status groups_write_metrics(struct broker *broker, struct buffer *out,
                                          size_t *omitted, leat_error *err);
