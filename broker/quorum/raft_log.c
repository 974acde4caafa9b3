#include "broker/quorum/raft_log.h"

#include <stdlib.h>

void raft_log_free(struct raft_log *log)
{
    raft_log_truncate(log, log->base_index);
    bytes_free(log->base_members);
    free(log->entries.items);
    *log = (struct raft_log){0};
}

void raft_log_reset(struct raft_log *log, const struct raft_snapshot *snapshot)
{
    raft_log_free(log);
    log->base_index = snapshot->index;
    log->base_term = snapshot->term;
    log->base_members = bytes_copy(snapshot->members);
}

void raft_log_append(struct raft_log *log, const struct raft_entry *entry)
{
    struct raft_entry copy = *entry;
    copy.data = bytes_copy(entry->data);
    *VECTOR_PUSH(&log->entries) = copy;
    log->weight_bytes += raft_entry_weight(entry);
}

static void release(struct raft_log *log, const struct raft_entry *entry)
{
    log->weight_bytes -= raft_entry_weight(entry);
    bytes_free(entry->data);
}

void raft_log_truncate(struct raft_log *log, int64_t index)
{
    ASSERT(index >= log->base_index);
    while (raft_log_last(log) > index)
        release(log, &log->entries.items[--log->entries.count]);
}

void raft_log_forget(struct raft_log *log, int64_t index)
{
    if (index <= log->base_index)
        return;
    int64_t since = 0;
    leat_bytes members = raft_log_members(log, index, &since);
    if (since > log->base_index) {
        bytes_free(log->base_members);
        log->base_members = bytes_copy(members);
    }
    size_t count = (size_t)(index - log->base_index);
    log->base_term = raft_log_term(log, index);
    log->base_index = index;
    for (size_t i = 0; i < count; i++)
        release(log, &log->entries.items[i]);
    log->entries.count -= count;
    memmove(log->entries.items, log->entries.items + count,
            log->entries.count * sizeof(struct raft_entry));
}

struct raft_entry *raft_log_entry(const struct raft_log *log, int64_t index)
{
    ASSERT(index > log->base_index && index <= raft_log_last(log));
    return &log->entries.items[index - log->base_index - 1];
}

int32_t raft_log_term(const struct raft_log *log, int64_t index)
{
    if (index < log->base_index || index > raft_log_last(log))
        return -1;
    return index == log->base_index ? log->base_term : raft_log_entry(log, index)->term;
}

int64_t raft_log_search(const struct raft_log *log, int64_t index, int32_t term)
{
    index = MIN(index, raft_log_last(log));
    while (index >= log->base_index && raft_log_term(log, index) > term)
        index--;
    return index;
}

leat_bytes raft_log_members(const struct raft_log *log, int64_t index, int64_t *since)
{
    for (*since = index; *since > log->base_index; --*since)
        if (raft_log_entry(log, *since)->kind == RAFT_ENTRY_MEMBERS)
            return raft_log_entry(log, *since)->data;
    return log->base_members;
}
