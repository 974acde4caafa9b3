/* A chain in a manifest, in the terms of fields.h. Places are counted back from its end.
 *
 *   numbers end position and end offset
 *   number of runs, and for each: u64 writer, number end position
 *   number first group, number of groups, and for each: number bytes, and unless that is 0,
 *   numbers base position and base offset */
#include "client/stream/job/chunk.h"

#include "client/stream/state/state.h"
#include "common/base/crc32c.h"
#include "common/base/error.h"

#include <stdlib.h>

#define WHAT "a chunk of the snapshot"
#define SUMMED_FROM 5

void chunk_seal(struct buffer *value, uint64_t writer, uint64_t position)
{
    value->data[0] = JOB_FORMAT_VERSION;
    store_u64(value->data + SUMMED_FROM, writer);
    store_u64(value->data + SUMMED_FROM + sizeof writer, position);
    store_u32(value->data + 1, crc32c(0, value->data + SUMMED_FROM, value->size - SUMMED_FROM));
}

leat_status chunk_decode(leat_bytes value, struct chunk_view *chunk, leat_error *err)
{
    struct reader in = reader_of(value);
    LEAT_TRY(take_version(&in, WHAT, err));
    uint32_t sum = reader_u32(&in, "checksum");
    if (sum != crc32c(0, in.next, in.left))
        reader_fail(&in, "checksum");
    chunk->writer = reader_u64(&in, "writer");
    chunk->position = reader_u64(&in, "position");
    chunk->bytes = reader_bytes(&in, in.left, "bytes");
    return take_end(&in, WHAT, err);
}

struct chain_place chain_start(const struct chain *chain)
{
    struct chain_place start = chain->end;
    for (size_t i = 0; i < chain->groups.count; i++) {
        const struct chain_group *group = &chain->groups.items[i];
        if (group->bytes > 0 && group->base.position < start.position)
            start = group->base;
    }
    return start;
}

bool chain_admits(const struct chain *chain, const struct chunk_view *chunk)
{
    for (size_t i = 0; i < chain->runs.count; i++) {
        const struct chain_run *run = &chain->runs.items[i];
        if (chunk->position < run->end_position)
            return chunk->writer == run->writer &&
                   chunk->bytes.size <= run->end_position - chunk->position;
    }
    return false;
}

void chain_encode(const struct chain *chain, struct buffer *out)
{
    buffer_uvarint(out, chain->end.position);
    buffer_uvarint(out, (uint64_t)chain->end.offset);
    buffer_uvarint(out, chain->runs.count);
    for (size_t i = 0; i < chain->runs.count; i++) {
        buffer_u64(out, chain->runs.items[i].writer);
        buffer_uvarint(out, chain->end.position - chain->runs.items[i].end_position);
    }
    buffer_uvarint(out, chain->first_group);
    buffer_uvarint(out, chain->groups.count);
    for (size_t i = 0; i < chain->groups.count; i++) {
        const struct chain_group *group = &chain->groups.items[i];
        buffer_uvarint(out, group->bytes);
        if (group->bytes > 0) {
            buffer_uvarint(out, chain->end.position - group->base.position);
            buffer_uvarint(out, (uint64_t)(chain->end.offset - group->base.offset));
        }
    }
}

static uint64_t take_back_from(struct reader *in, uint64_t end, const char *field)
{
    uint64_t distance = take_number(in, field);
    if (distance > end)
        reader_fail(in, field);
    return end - MIN(distance, end);
}

void chain_decode(struct reader *in, struct chain *chain)
{
    chain->end.position = take_number(in, "chain's end");
    chain->end.offset = (int64_t)(take_number(in, "chain's end") & INT64_MAX);
    for (size_t left = take_count(in, "runs"); left > 0; left--) {
        struct chain_run *run = VECTOR_PUSH(&chain->runs);
        run->writer = reader_u64(in, "writer");
        run->end_position = take_back_from(in, chain->end.position, "run");
    }
    chain->first_group = take_up_to(in, TASK_GROUP, "first group");
    for (size_t left = take_up_to(in, TASK_GROUP + 1 - chain->first_group, "groups"); left > 0;
         left--) {
        struct chain_group *group = VECTOR_PUSH(&chain->groups);
        *group = (struct chain_group){.bytes = take_number(in, "group")};
        if (group->bytes > 0) {
            group->base.position = take_back_from(in, chain->end.position, "base");
            group->base.offset = (int64_t)take_back_from(in, (uint64_t)chain->end.offset, "base");
        }
    }
}

void chain_free(struct chain *chain)
{
    free(chain->runs.items);
    free(chain->groups.items);
    *chain = (struct chain){0};
}
