/* Brings the logs back after a stop or a crash: loads the last checkpoint and replays the journal.
 * It writes every byte that it keeps beyond the checkpoint, even one that is there already, since
 * after a failed sync the page cache holds bytes that the disk never will. The caller follows it
 * with a checkpoint. Until that is durable nothing is lost by starting over. */
#pragma once

#include "storage/store.h"

MUST_USE leat_status recovery_run(struct store *store, uint64_t *last_checkpoint, leat_error *err);
