/* What taps.c and taps_txn.c share. */
#pragma once

#include "storage/log_private.h"
#include "storage/store_private.h"
#include "tests/sim/world.h"

/* Declares tap_NAME, which the broker's calls reach, and real_NAME. */
#define TAP(name)                                         \
    __typeof__(name) tap_##name __asm__("__wrap_" #name); \
    __typeof__(name) real_##name __asm__("__real_" #name)

static inline struct sim_node *node_of(const struct log *log)
{
    return log->store->logger->context;
}

/* Changes a batch that is about to be appended, if a planted bug calls for that. */
void tamper_with_batch(const struct log *log, uint8_t *batch, struct batch_header *header);
