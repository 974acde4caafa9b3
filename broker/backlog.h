/* How much lies beyond an offset, and how old the first of it is. A group's coordinator may hold no
 * replica of what the group reads, so each partition's leader is asked. */
#pragma once

#include "broker/broker.h"
#include "common/wire/schema.h"

#define STRUCT WIRE_DECLARE
#include "broker/backlog.def"
#undef STRUCT

struct backlog_desk;

/* broker->peers is open, and not yet started. */
struct backlog_desk *backlog_desk_new(struct broker *broker);
/* The workers are idle and the loops have no tasks. */
void backlog_desk_free(struct backlog_desk *desk);

/* Fills in one backlog for each place. Those whose leader does not answer in time are unknown. It
 * blocks, under the terms of probe.h, and is for one thread at a time. */
MUST_USE leat_status backlogs_measure(struct backlog_desk *desk, const struct backlog_place *places,
                                      struct backlog *backlogs, size_t count, leat_error *err);
