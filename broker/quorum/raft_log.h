/* The end of Raft's log, in memory. Indexes start at 1. All up to the base has been applied and
 * forgotten; a member that needs it is sent a snapshot. */
#pragma once

#include "broker/quorum/messages.h"

/* Zero is an empty log. */
struct raft_log {
    int64_t base_index;
    int32_t base_term;
    leat_bytes base_members; /* Encoded. */
    VECTOR(struct raft_entry) entries;
    size_t weight_bytes; /* Of all the entries. */
};

void raft_log_free(struct raft_log *log);
/* Leaves it with the snapshot for its base, and no entry. */
void raft_log_reset(struct raft_log *log, const struct raft_snapshot *snapshot);
/* Copies the entry's data. */
void raft_log_append(struct raft_log *log, const struct raft_entry *entry);
/* Drops the entries after `index`. */
void raft_log_truncate(struct raft_log *log, int64_t index);
/* Moves the base up to `index`. */
void raft_log_forget(struct raft_log *log, int64_t index);

static inline int64_t raft_log_last(const struct raft_log *log)
{
    return log->base_index + (int64_t)log->entries.count;
}

/* Valid until the log changes. */
struct raft_entry *raft_log_entry(const struct raft_log *log, int64_t index);
/* -1 before the base and after the last entry. */
int32_t raft_log_term(const struct raft_log *log, int64_t index);
/* The last index up to `index` whose term is at most `term`. Below the base if it has none. */
int64_t raft_log_search(const struct raft_log *log, int64_t index, int32_t term);
/* The encoded membership that holds at `index`, and in `*since` its index or else the base. */
leat_bytes raft_log_members(const struct raft_log *log, int64_t index, int64_t *since);

/* About what the entry takes in memory, in a message or on disk. */
static inline size_t raft_entry_weight(const struct raft_entry *entry)
{
    return entry->data.size + 96;
}
