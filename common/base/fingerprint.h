/* Tells whether a file still holds what was read from it, without reading it all again. */
#pragma once

#include "common/base/base.h"

#define FINGERPRINT_END_BYTES ((uint64_t)1024)

/* The first `size` bytes of a file, known by their two ends. Zero matches any file. */
struct fingerprint {
    uint64_t size;
    uint32_t head_crc;
    uint32_t tail_crc;
};

/* False if the file is shorter than `size`. */
MUST_USE bool fingerprint_take(int fd, uint64_t size, struct fingerprint *fingerprint);
bool fingerprint_matches(int fd, const struct fingerprint *fingerprint);
