/* Reading the epoch logs under one stem, as far as they are committed. */
#pragma once

#include "client/stream/job/entry.h"
#include "client/stream/manage/desk.h"

struct epoch_logs {
    struct desk *desk;
    struct job_name topic;
    leat_offsets starts; /* By task. With no topic there are none. */
    leat_offsets ends;
};

MUST_USE leat_status epoch_logs_open(struct epoch_logs *logs, struct desk *desk, const char *stem);

/* Gives LEAT_OK to read on, and LEAT_END not to. The entry lasts until it returns. */
typedef leat_status entry_visitor(struct desk *desk, void *context, const struct epoch_entry *entry,
                                  int64_t offset);

/* Visits the task's entries from an offset on, or from the first that is left. It waits for a
 * transaction that is open, so the visitor must end at an entry that is known to be committed. */
MUST_USE leat_status epoch_logs_read(const struct epoch_logs *logs, uint32_t task, int64_t offset,
                                     entry_visitor *visit, void *context);
/* Visits the last few entries, in order, and then again from ever further back, until the visitor
 * has set `*found` or has seen them all. */
MUST_USE leat_status epoch_logs_read_back(const struct epoch_logs *logs, uint32_t task,
                                          entry_visitor *visit, void *context, const bool *found);

struct task_news {
    bool found;
    uint64_t epoch; /* This and the next are of the last entry. */
    int64_t time_ms;
    struct task_status status; /* The last there is. It lasts as long as the desk. */
};

/* For each task of the current generation. */
MUST_USE leat_status desk_read_news(struct desk *desk, struct task_news **news);
