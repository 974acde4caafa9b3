/* A large batch on its way to the followers. It is copied once for all of them and never summed
 * again: a frame's checksum is derived from the batch's own, and so also vouches for the copy. */
#pragma once

#include "common/base/buffer.h"

#include <stdatomic.h>

/* A smaller batch is cheaper to copy and sum for each follower. */
#define FREIGHT_MIN_BYTES ((size_t)64 << 10)

/* Immutable, so any thread may hold it. */
struct freight {
    atomic_uint references;
    uint32_t crc; /* Of all its bytes. */
    size_t size;
    uint8_t bytes[];
};

/* Of one whole batch whose CRC is right. */
struct freight *freight_new(leat_bytes batch);
struct freight *freight_retain(struct freight *freight);
void freight_release(struct freight *freight);
