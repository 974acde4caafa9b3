/* The upkeep of logs, as one job on a disk worker: retention, compaction and the scrub, in that
 * order of urgency. It also gives the store its tick. */
#pragma once

#include "broker/node.h"

struct janitor *janitor_new(struct broker *broker);
/* The workers are idle. */
void janitor_free(struct janitor *janitor);
