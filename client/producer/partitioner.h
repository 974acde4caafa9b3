/* The hashes by which Kafka's clients turn a key into a partition. They must never change. */
#pragma once

#include <leat/leat.h>

/* Java's Utils.murmur2(). */
uint32_t murmur2(leat_bytes key);
/* The partition for a key among `count`, or -1 if the key leaves the choice open. */
int32_t partition_of_key(leat_partitioner partitioner, leat_bytes key, int32_t count);
