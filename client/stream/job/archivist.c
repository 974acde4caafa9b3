#include "client/stream/job/archivist.h"

#include "client/stream/job/rewrite.h"
#include "client/stream/state/snapshot.h"
#include "common/base/error.h"

static void start_chain(struct chain *chain, uint32_t first_group, uint32_t end_group)
{
    chain->first_group = first_group;
    for (uint32_t group = first_group; group < end_group; group++)
        *VECTOR_PUSH(&chain->groups) = (struct chain_group){0};
}

void archivist_open(struct archivist *archivist, const struct posting *posting,
                    struct courier *courier, const struct share *share, struct manifest *manifest)
{
    *archivist = (struct archivist){.manifest = *manifest,
                                    .posting = posting,
                                    .courier = courier,
                                    .task = share->task,
                                    .writer = clock_random(posting->site->clock)};
    *manifest = (struct manifest){0};
    struct chain *chains = archivist->manifest.chains;
    if (chains[CHAIN_OWN].groups.count == 0) {
        start_chain(&chains[CHAIN_OWN], TASK_GROUP, TASK_GROUP + 1);
        start_chain(&chains[CHAIN_KEYED], share->first_group, share->end_group);
    }
    for (enum chain_kind kind = 0; kind < CHAIN_COUNT; kind++)
        archivist->shelves[kind] = shelf_of(posting->site->fs, posting->logger, posting->stem.text,
                                            chain_partition(share->task, kind));
}

void archivist_close(struct archivist *archivist)
{
    manifest_free(&archivist->manifest);
    for (size_t kind = 0; kind < CHAIN_COUNT; kind++) {
        shelf_close(&archivist->shelves[kind]);
        buffer_free(&archivist->chunks[kind]);
    }
}

static void send_chunk(struct archivist *archivist, enum chain_kind kind)
{
    struct chain *chain = &archivist->manifest.chains[kind];
    struct buffer *value = &archivist->chunks[kind];
    if (value->size == 0)
        return;
    chunk_seal(value, archivist->writer, chain->end.position);
    shelf_put(&archivist->shelves[kind], chain->end.position, buffer_bytes(value));
    leat_error error;
    if (archivist->failure.status == LEAT_OK &&
        courier_put(archivist->courier, archivist->posting->state.text,
                    chain_partition(archivist->task, kind), buffer_bytes(value), 0, kind,
                    &error) != LEAT_OK)
        archivist->failure = error;
    chain->end.position += value->size - CHUNK_HEADER_BYTES;
    value->size = 0;
    size_t runs = chain->runs.count;
    if (runs == 0 || chain->runs.items[runs - 1].writer != archivist->writer)
        VECTOR_PUSH(&chain->runs)->writer = archivist->writer;
    chain->runs.items[chain->runs.count - 1].end_position = chain->end.position;
}

static void append(struct archivist *archivist, enum chain_kind kind, leat_bytes bytes)
{
    struct buffer *value = &archivist->chunks[kind];
    for (size_t at = 0; at < bytes.size;) {
        if (value->size == 0)
            buffer_zeros(value, CHUNK_HEADER_BYTES);
        size_t size = MIN(bytes.size - at, CHUNK_BYTES - value->size);
        buffer_put(value, bytes.data + at, size);
        at += size;
        if (value->size == CHUNK_BYTES)
            send_chunk(archivist, kind);
    }
}

static void take_block(void *context, uint16_t number, leat_bytes block)
{
    struct archivist *archivist = context;
    enum chain_kind kind = number == TASK_GROUP ? CHAIN_OWN : CHAIN_KEYED;
    struct chain *chain = &archivist->manifest.chains[kind];
    ASSERT(number >= chain->first_group && number - chain->first_group < chain->groups.count);
    struct chain_group *group = &chain->groups.items[number - chain->first_group];
    if (group->bytes == 0)
        group->base = archivist->starts[kind];
    group->bytes += BLOCK_HEADER_BYTES + block.size;
    archivist->last_bytes += archivist->whole[number] ? 0 : block.size;

    uint8_t header[BLOCK_HEADER_BYTES];
    store_u16(header, number);
    store_u32(header + sizeof number, (uint32_t)block.size);
    append(archivist, kind, bytes_of(header, sizeof header));
    append(archivist, kind, block);
}

static void drop_old_runs(struct chain *chain)
{
    uint64_t start = chain_start(chain).position;
    size_t kept = 0;
    for (size_t i = 0; i < chain->runs.count; i++)
        if (chain->runs.items[i].end_position > start)
            chain->runs.items[kept++] = chain->runs.items[i];
    chain->runs.count = kept;
}

leat_status archivist_take(struct archivist *archivist, struct state *state, leat_error *err)
{
    struct manifest *manifest = &archivist->manifest;
    uint64_t sizes[TASK_GROUP + 1] = {0};
    bool whole[TASK_GROUP + 1];
    for (struct chain *chain = manifest->chains; chain < manifest->chains + CHAIN_COUNT; chain++)
        for (size_t i = 0; i < chain->groups.count; i++)
            sizes[chain->first_group + i] =
                state_group_bytes(state, (uint16_t)(chain->first_group + i));
    bool any = rewrite_choose(manifest->chains, sizes, archivist->last_bytes, whole);
    for (size_t kind = 0; kind < CHAIN_COUNT; kind++) {
        struct chain *chain = &manifest->chains[kind];
        archivist->starts[kind] = chain->end;
        for (size_t i = 0; i < chain->groups.count; i++)
            if (whole[chain->first_group + i])
                chain->groups.items[i].bytes = 0;
    }
    archivist->whole = whole;
    archivist->last_bytes = 0;
    manifest->catalogue.size = 0;
    state_snapshot(state, any ? whole : NULL, take_block, archivist, &manifest->catalogue);
    archivist->whole = NULL;
    for (enum chain_kind kind = 0; kind < CHAIN_COUNT; kind++) {
        send_chunk(archivist, kind);
        drop_old_runs(&manifest->chains[kind]);
    }
    archivist->pending = true;
    return archivist->failure.status == LEAT_OK ? LEAT_OK : error_copy(err, &archivist->failure);
}

void archivist_give(struct archivist *archivist, struct buffer *out)
{
    for (size_t kind = 0; kind < CHAIN_COUNT; kind++) {
        struct chain_place *end = &archivist->manifest.chains[kind].end;
        end->offset = MAX(end->offset, courier_receipt(archivist->courier, kind) + 1);
    }
    manifest_encode(&archivist->manifest, out);
    archivist->pending = false;
}

void archivist_note_commit(struct archivist *archivist)
{
    for (size_t kind = 0; kind < CHAIN_COUNT; kind++)
        shelf_trim(&archivist->shelves[kind],
                   chain_start(&archivist->manifest.chains[kind]).position);
}
