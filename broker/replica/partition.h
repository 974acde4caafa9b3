/* A partition that this node leads: its log, its producers, and those who wait on it.
 * Any thread may call; each call takes the partition's lock. */
#pragma once

#include "storage/store.h"

struct partition;

/* Finds or makes the partition, and touches no file. Each call needs a partition_release(). */
struct partition *partition_open(struct store *store, struct log_id id);
struct partition *partition_retain(struct partition *partition);
void partition_release(struct partition *partition);

/* Batches appended from now on carry `epoch`, which never goes down. */
void partition_lead(struct partition *partition, int32_t epoch);
int32_t partition_leader_epoch(struct partition *partition);

struct partition_status {
    int64_t start;
    int64_t high_watermark;
    uint64_t size_bytes;
};

struct partition_status partition_status(struct partition *partition);
/* When the record at `offset`, or the next there is, was appended: by the broker's clock, and at
 * most a second early. -1 if there is none. May block. */
int64_t partition_append_time_ms(struct partition *partition, int64_t offset);
