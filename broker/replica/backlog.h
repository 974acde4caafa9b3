/* What a follower has been sent and cannot append yet, in the order of the log. */
#pragma once

#include "common/base/bytes.h"
#include "common/base/list.h"

#include <stdatomic.h>

struct push {
    int64_t from;
    int64_t append_ms;
    leat_bytes batches;
};

struct backlog {
    struct list entries;
    _Atomic size_t *total_bytes; /* Of all the backlogs that share a bound. */
};

void backlog_init(struct backlog *backlog, _Atomic size_t *total_bytes);
void backlog_clear(struct backlog *backlog);
/* Copies the batches. */
void backlog_add(struct backlog *backlog, struct push push);
/* NULL if it is empty. The caller may take batches from its front. */
struct push *backlog_first(struct backlog *backlog);
void backlog_drop_first(struct backlog *backlog);
