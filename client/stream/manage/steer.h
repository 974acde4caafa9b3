/* Asking a job's processes for a cut. */
#pragma once

#include "client/stream/manage/point.h"

/* Waits until the job has made a cut of that kind or a later one, and gives its point, unloaded.
 * LEAT_END if the job has no process to make it. A request that is not met is taken back. */
MUST_USE leat_status desk_ask_for_cut(struct desk *desk, enum cut_kind kind, uint32_t parallelism,
                                      int64_t deadline_ms, struct point *point);
