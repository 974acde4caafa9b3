#include "client/producer/partitioner.h"

#include <zlib.h>

uint32_t murmur2(leat_bytes key)
{
    const uint32_t multiplier = 0x5bd1e995;
    const uint8_t *at = key.data;
    size_t left = key.size;
    uint32_t hash = 0x9747b28c ^ (uint32_t)key.size;
    for (; left >= 4; at += 4, left -= 4) {
        uint32_t word =
            at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
        word *= multiplier;
        hash = hash * multiplier ^ (word ^ word >> 24) * multiplier;
    }
    for (size_t i = 0; i < left; i++)
        hash ^= (uint32_t)at[i] << (8 * i);
    if (left > 0)
        hash *= multiplier;
    hash = (hash ^ hash >> 13) * multiplier;
    return hash ^ hash >> 15;
}

/* Sarama takes the hash as signed, and drops the sign. */
static uint32_t fnv1a_magnitude(leat_bytes key)
{
    uint32_t hash = 0x811c9dc5;
    for (size_t i = 0; i < key.size; i++)
        hash = (hash ^ key.data[i]) * 0x01000193;
    return hash > INT32_MAX ? 0 - hash : hash;
}

int32_t partition_of_key(leat_partitioner partitioner, leat_bytes key, int32_t count)
{
    if (key.data == NULL)
        return -1;
    uint32_t hash = 0;
    switch (partitioner) {
    case LEAT_PARTITION_MURMUR2:
        hash = murmur2(key) & INT32_MAX;
        break;
    case LEAT_PARTITION_CRC32:
        if (key.size == 0) /* librdkafka spreads empty keys as it does null ones. */
            return -1;
        hash = (uint32_t)crc32_z(0, key.data, key.size);
        break;
    case LEAT_PARTITION_FNV1A:
        hash = fnv1a_magnitude(key);
        break;
    }
    return (int32_t)(hash % (uint32_t)count);
}
