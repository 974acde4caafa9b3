#include "common/base/fingerprint.h"

#include "common/base/crc32c.h"

#include <unistd.h>

static bool checksum(int fd, uint64_t offset, uint64_t size, uint32_t *crc)
{
    uint8_t bytes[FINGERPRINT_END_BYTES];
    if (pread(fd, bytes, size, (off_t)offset) != (ssize_t)size)
        return false;
    *crc = crc32c(0, bytes, size);
    return true;
}

bool fingerprint_take(int fd, uint64_t size, struct fingerprint *fingerprint)
{
    uint64_t end_bytes = MIN(size, FINGERPRINT_END_BYTES);
    fingerprint->size = size;
    return checksum(fd, 0, end_bytes, &fingerprint->head_crc) &&
           checksum(fd, size - end_bytes, end_bytes, &fingerprint->tail_crc);
}

bool fingerprint_matches(int fd, const struct fingerprint *fingerprint)
{
    struct fingerprint now;
    return fingerprint_take(fd, fingerprint->size, &now) && now.head_crc == fingerprint->head_crc &&
           now.tail_crc == fingerprint->tail_crc;
}
