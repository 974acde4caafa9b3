/* Keeps a full disk from stopping the broker. A file named `reserve` holds space back. When a write
 * finds the disk full, the file is removed and producers are refused, so that metadata, offsets,
 * checkpoints and therefore deletion go on. Once there is room to make it again, writes resume. */
#pragma once

#include "common/base/fs.h"
#include "common/base/logger.h"

#include <pthread.h>
#include <stdatomic.h>

struct space {
    struct fs *fs;
    const struct logger *logger;
    uint64_t reserve_bytes;
    pthread_mutex_t lock;
    bool reserved;
    atomic_bool full;
    _Atomic uint64_t free_bytes; /* At the last check. */
    _Atomic uint64_t disk_bytes;
};

void space_init(struct space *space, struct fs *fs, const struct logger *logger,
                uint64_t reserve_bytes);
void space_destroy(struct space *space);
/* Looks at the disk, and makes the reserve if it is missing and there is room. */
void space_check(struct space *space);
/* A write has failed for lack of space. */
void space_ran_out(struct space *space);
/* Whether there was one to remove. */
bool space_give_up_reserve(struct space *space);
/* The error that a producer gets. */
leat_status space_refuse(const struct space *space, leat_error *err);
