/* Decides when to take a checkpoint, and runs it on a worker, one at a time. */
#pragma once

#include "common/base/base.h"

struct store;
struct checkpointer;

struct checkpointer *checkpointer_new(struct store *store);
void checkpointer_free(struct checkpointer *checkpointer);

/* From any thread. If one is running, another follows it. */
void checkpointer_request(struct checkpointer *checkpointer);
/* Requests one if it is `urgent`, or if the interval has passed and there are logs to look at. Also
 * resumes one that is waiting for disk space. */
void checkpointer_tick(struct checkpointer *checkpointer, bool urgent, bool has_logs);

/* These two run on the caller's thread while nothing else uses the store, and leave every log
 * asleep. The first replaces the checkpoint files; the second marks the stop as clean. */
MUST_USE leat_status checkpointer_begin_run(struct checkpointer *checkpointer, uint64_t last_number,
                                            leat_error *err);
MUST_USE leat_status checkpointer_end_run(struct checkpointer *checkpointer, leat_error *err);
