/* What a file holds: in the cache, and on the disk beneath it. Cached bytes past the size are zero.
 */
#include "tests/sim/disk_internal.h"
#include "tests/sim/schedule.h"

#include <stdlib.h>

#define BLOCK FS_BLOCK_BYTES
#define SECTOR ((size_t)512)

static size_t blocks_for(uint64_t size)
{
    return (size + BLOCK - 1) / BLOCK;
}

static struct block *block_at(struct inode *file, size_t number)
{
    while (file->blocks.count <= number)
        *VECTOR_PUSH(&file->blocks) = (struct block){.resident = true};
    return &file->blocks.items[number];
}

static uint8_t *copy_of(const uint8_t *data)
{
    return data == NULL ? mem_zalloc(1, BLOCK) : memcpy(mem_alloc(BLOCK), data, BLOCK);
}

static void set_stored(struct block *block, uint8_t *data)
{
    if (block->stored != block->cached && block->stored != data)
        free(block->stored);
    block->stored = data;
}

static void set_cached(struct block *block, uint8_t *data)
{
    if (block->cached != block->stored && block->cached != data)
        free(block->cached);
    block->cached = data;
}

static bool take_space(struct disk_state *state, struct block *block)
{
    struct disk *disk = &state->disk;
    if (block->allocated)
        return true;
    if (disk->faults.capacity_bytes != 0 &&
        disk->counts.used_bytes + BLOCK > disk->faults.capacity_bytes)
        return false;
    block->allocated = true;
    disk->counts.used_bytes += BLOCK;
    return true;
}

static void give_space(struct disk_state *state, struct block *block)
{
    if (block->allocated)
        state->disk.counts.used_bytes -= BLOCK;
    block->allocated = false;
}

/* With NULL for `data`, writes zeros. */
static void change_block(struct disk_state *state, struct inode *file, size_t number, size_t offset,
                         const uint8_t *data, size_t size)
{
    struct block *block = block_at(file, number);
    /* The kernel writes dirty blocks out when it likes. */
    if (block->dirty && chance(&state->rng, 8))
        set_stored(block, block->cached);
    if (!block->dirty)
        *VECTOR_PUSH(&file->dirty) = number;
    block->dirty = block->resident = true;
    block->spoilt = false;
    bool zeros = data == NULL || (data[0] == 0 && memcmp(data, data + 1, size - 1) == 0);
    if (zeros && block->cached == NULL)
        return;
    if (block->cached == NULL || block->cached == block->stored)
        block->cached = copy_of(block->cached);
    if (zeros)
        memset(block->cached + offset, 0, size);
    else
        memcpy(block->cached + offset, data, size);
}

bool blocks_write(struct disk_state *state, struct inode *file, uint64_t position, leat_bytes bytes)
{
    for (size_t done = 0, part; done < bytes.size; done += part) {
        uint64_t at = position + done;
        part = MIN(bytes.size - done, BLOCK - at % BLOCK);
        if (!take_space(state, block_at(file, at / BLOCK)))
            return false;
        change_block(state, file, at / BLOCK, at % BLOCK, bytes.data + done, part);
        file->size = MAX(file->size, at + part);
    }
    return true;
}

bool blocks_allocate(struct disk_state *state, struct inode *file, uint64_t size)
{
    for (size_t number = 0; number < blocks_for(size); number++) {
        if (!take_space(state, block_at(file, number)))
            return false;
        file->size = MAX(file->size, MIN(size, (number + 1) * BLOCK));
    }
    return true;
}

bool blocks_are_cold(struct disk_state *state, struct inode *file, uint64_t position, size_t size)
{
    bool unlucky = chance(&state->rng, state->disk.faults.cold_odds);
    for (size_t number = position / BLOCK; size > 0 && number < blocks_for(position + size);
         number++) {
        const struct block *block = block_at(file, number);
        if (!block->resident || (unlucky && !block->dirty))
            return true;
    }
    return false;
}

bool blocks_are_spoilt(struct inode *file, uint64_t position, size_t size)
{
    for (size_t number = position / BLOCK; size > 0 && number < blocks_for(position + size);
         number++)
        if (block_at(file, number)->spoilt)
            return true;
    return false;
}

void blocks_read(struct inode *file, uint64_t position, uint8_t *into, size_t size, bool direct)
{
    for (size_t done = 0, part; done < size; done += part) {
        uint64_t at = position + done;
        part = MIN(size - done, BLOCK - at % BLOCK);
        struct block *block = block_at(file, at / BLOCK);
        const uint8_t *data = direct && !block->dirty ? block->stored : block->cached;
        block->resident |= !direct;
        if (data == NULL)
            memset(into + done, 0, part);
        else
            memcpy(into + done, data + at % BLOCK, part);
    }
}

void blocks_truncate(struct disk_state *state, struct inode *file, uint64_t size)
{
    /* Cutting inside a block rewrites that block. */
    if (size < file->size && size % BLOCK != 0)
        change_block(state, file, size / BLOCK, size % BLOCK, NULL, BLOCK - size % BLOCK);
    for (size_t number = blocks_for(size); number < file->blocks.count; number++) {
        set_cached(block_at(file, number), NULL);
        give_space(state, block_at(file, number));
    }
    file->size = size;
    file->lowest_size = MIN(file->lowest_size, size);
}

/* The blocks that a truncation freed are gone from the disk, whatever is written there later. */
static void store_truncation(struct inode *file)
{
    for (size_t number = blocks_for(file->lowest_size);
         number < MIN(blocks_for(file->stored_size), file->blocks.count); number++)
        if (block_at(file, number)->stored != block_at(file, number)->cached)
            set_stored(block_at(file, number), NULL);
}

static void store_size(struct inode *file, uint64_t size)
{
    for (size_t number = blocks_for(size); number < file->blocks.count; number++)
        set_stored(block_at(file, number), NULL);
    file->size = file->stored_size = file->lowest_size = size;
}

void blocks_sync(struct inode *file)
{
    store_truncation(file);
    while (file->dirty.count > 0) {
        struct block *block = block_at(file, file->dirty.items[--file->dirty.count]);
        set_stored(block, block->cached);
        block->dirty = false;
    }
    store_size(file, file->size);
}

static uint8_t *tear(struct rng *rng, const struct block *block)
{
    uint8_t *torn = copy_of(block->stored);
    bool garbage = rng_one_in(rng, 2);
    for (size_t at = 0; garbage && at < BLOCK; at += 8)
        store_u64(torn + at, rng_next(rng));
    for (size_t at = 0; !garbage && block->cached != NULL && at < BLOCK; at += SECTOR)
        if (rng_one_in(rng, 2))
            memcpy(torn + at, block->cached + at, SECTOR);
    return torn;
}

/* Each file draws its own luck, so that long runs of blocks sometimes all land, or none does. */
static void interrupt_writing(struct disk_state *state, struct inode *file)
{
    static const uint64_t odds[] = {0, 1, 2, 8};
    uint64_t loss_odds = odds[rng_below(&state->rng, COUNT_OF(odds))];
    uint64_t tear_odds = odds[rng_below(&state->rng, COUNT_OF(odds))];
    while (file->dirty.count > 0) {
        struct block *block = block_at(file, file->dirty.items[--file->dirty.count]);
        block->dirty = false;
        if (!chance(&state->rng, loss_odds)) {
            set_stored(block, block->cached);
        } else if (chance(&state->rng, tear_odds)) {
            set_stored(block, tear(&state->rng, block));
            state->disk.counts.torn_blocks++;
        } else {
            state->disk.counts.lost_blocks++;
        }
    }
}

void blocks_fail_sync(struct disk_state *state, struct inode *file)
{
    interrupt_writing(state, file);
}

/* A size can outlive the cut while bytes past it, in its last block, were already on the disk. */
static void clear_past_size(struct inode *file)
{
    size_t offset = file->size % BLOCK;
    struct block *last = offset == 0 ? NULL : block_at(file, file->size / BLOCK);
    if (last != NULL && last->cached != NULL)
        memset(last->cached + offset, 0, BLOCK - offset);
}

void blocks_evict(struct inode *file)
{
    for (size_t number = 0; number < file->blocks.count; number++) {
        struct block *block = block_at(file, number);
        bool freed = number >= blocks_for(file->lowest_size) && block->cached == NULL;
        if (block->dirty || freed)
            continue;
        set_cached(block, block->stored);
        block->resident = false;
    }
    if (file->size % BLOCK != 0 && file->size >= file->stored_size)
        clear_past_size(file);
}

void blocks_cut_power(struct disk_state *state, struct inode *file)
{
    uint64_t size = file->stored_size;
    if (!rng_one_in(&state->rng, 3)) {
        store_truncation(file);
        uint64_t growth = file->size - file->lowest_size;
        size = file->lowest_size +
               (rng_one_in(&state->rng, 2) ? growth : rng_below(&state->rng, growth + 1));
    }
    state->disk.counts.lost_sizes += size != file->size;
    interrupt_writing(state, file);
    store_size(file, size);
    for (size_t number = 0; number < file->blocks.count; number++) {
        struct block *block = block_at(file, number);
        set_cached(block, block->stored);
        block->resident = false;
        bool held = number < blocks_for(size) &&
                    (block->allocated || file->gave_up_space || block->stored != NULL);
        give_space(state, block);
        block->allocated = held;
        state->disk.counts.used_bytes += held ? BLOCK : 0;
    }
    file->gave_up_space = false;
    clear_past_size(file);
}

void blocks_flip_bit(struct inode *file, uint64_t position, unsigned bit)
{
    struct block *block = block_at(file, position / BLOCK);
    bool shared = block->stored == block->cached;
    if (block->cached == NULL)
        block->cached = copy_of(NULL);
    if (shared)
        block->stored = block->cached;
    else if (block->stored != NULL)
        block->stored[position % BLOCK] ^= (uint8_t)(1U << bit);
    block->cached[position % BLOCK] ^= (uint8_t)(1U << bit);
}

void blocks_spoil(struct inode *file, uint64_t position)
{
    block_at(file, position / BLOCK)->spoilt = true;
}

void blocks_release_if_unused(struct disk_state *state, struct inode *file)
{
    file->gave_up_space = !file->is_named && file->handles == 0;
    for (size_t number = 0; file->gave_up_space && number < file->blocks.count; number++)
        give_space(state, block_at(file, number));
}

void blocks_free(struct inode *file)
{
    for (size_t number = 0; number < file->blocks.count; number++) {
        set_cached(block_at(file, number), NULL);
        free(block_at(file, number)->stored);
    }
    free(file->blocks.items);
    free(file->dirty.items);
}
