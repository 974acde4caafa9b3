/* Snapshots as they are stored. A task has two chains: one for its key groups, and one for its own
 * group, which every task reads when they are dealt anew. A chain is an endless run of bytes, to
 * which each snapshot appends its blocks:
 *
 *   u16 group, u32 size, and then the block
 *
 * It is cut anywhere into chunks, and always at the end of a snapshot. Each is a record in the
 * chain's partition of the state topic:
 *
 *   version, u32 CRC-32C of the rest, u64 writer, u64 position in the chain, and then the bytes
 *
 * Chunks are written outside transactions, so the partition also holds those of zombies and of
 * snapshots that were never committed. A writer is one tenure of a task, with a random name, and
 * the manifest says who wrote which part of the chain. Its chunks lie in the partition in their
 * order. */
#pragma once

#include "client/stream/job/fields.h"

#define CHUNK_HEADER_BYTES 21
#define CHUNK_BYTES ((size_t)512 << 10)
#define BLOCK_HEADER_BYTES 6

enum chain_kind {
    CHAIN_OWN,
    CHAIN_KEYED,
    CHAIN_COUNT,
};

static inline int32_t chain_partition(uint32_t task, enum chain_kind kind)
{
    return (int32_t)(task * CHAIN_COUNT + kind);
}

struct chunk_view {
    uint64_t writer;
    uint64_t position;
    leat_bytes bytes;
};

/* Fills in the header, for which `value` starts with room. */
void chunk_seal(struct buffer *value, uint64_t writer, uint64_t position);
MUST_USE leat_status chunk_decode(leat_bytes value, struct chunk_view *chunk, leat_error *err);

/* A place in a chain. `offset` is at or before that of the chunk which starts there. */
struct chain_place {
    uint64_t position;
    int64_t offset;
};

/* It starts where the one before it ends. */
struct chain_run {
    uint64_t writer;
    uint64_t end_position;
};

struct chain_group {
    struct chain_place base; /* Its blocks before this are out of date. */
    uint64_t bytes;          /* In its blocks since. With none it needs nothing, and has no base. */
};

/* The part of a chain that a snapshot needs. Zero is empty. */
struct chain {
    struct chain_place end; /* Its offset is just after the last chunk. */
    VECTOR(struct chain_run) runs;
    uint32_t first_group;
    VECTOR(struct chain_group) groups;
};

/* The least base, or the end. */
struct chain_place chain_start(const struct chain *chain);
/* Whether the chunk is the chain's, and not a stray. It may still lie before the start. */
bool chain_admits(const struct chain *chain, const struct chunk_view *chunk);
void chain_encode(const struct chain *chain, struct buffer *out);
/* Into an empty one. */
void chain_decode(struct reader *in, struct chain *chain);
/* Leaves it empty. */
void chain_free(struct chain *chain);
