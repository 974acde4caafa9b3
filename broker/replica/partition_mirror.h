/* The writing side of a partition whose topic is a mirror.
 *   Y1  Under the partition's lock it is either a mirror, which takes only these calls' batches, or
 *       not, and takes none of them.
 *   Y2  Each batch starts where the log ends, so the log has no gap between batches, and is
 *       replicated and recovered like any other. */
#pragma once

#include "broker/replica/partition.h"

/* Appends a valid batch if it starts at the log's end. Otherwise nothing happens, and that is
 * KAFKA_OFFSET_OUT_OF_RANGE unless the log has all its offsets already. With `*blocked`, try again
 * after the store's `unblocked` hook. Follow with store_commit(). */
int16_t partition_mirror_batch(struct partition *partition, const struct log_policy *policy,
                               uint8_t *batch, struct batch_header *header, int64_t now_ms,
                               bool *blocked, leat_error *err);
/* Moves the start up to `start`, or to the high watermark if that is less. Gives the goal at which
 * the log as it is now is committed. Follow with store_commit(). */
int16_t partition_mirror_start(struct partition *partition, int64_t start, struct watch_goal *goal,
                               leat_error *err);
