/* CRC-32C (Castagnoli), by the fastest means that this processor and build have. */
#pragma once

#include "common/base/base.h"

/* Start with 0, and pass a result back in to go on. */
uint32_t crc32c(uint32_t crc, const void *data, size_t size);
/* The same in plain C. */
uint32_t crc32c_portable(uint32_t crc, const void *data, size_t size);
/* The sum of two runs of bytes, one after the other, from the sum of each. About a microsecond. */
uint32_t crc32c_join(uint32_t first, uint32_t second, size_t second_size);
