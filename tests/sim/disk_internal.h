/* The fake disk's three parts: contents (disk_blocks.c), names (disk_names.c), and the `struct fs`
 * that injects faults in front of them (disk.c). Nodes and entries last until the disk is freed. */
#pragma once

#include "common/base/table.h"
#include "tests/sim/disk.h"

/* NULL stands for zeros. `cached` and `stored` share their memory while they are equal. */
struct block {
    uint8_t *cached;
    uint8_t *stored;
    bool dirty;
    bool resident;
    bool allocated;
    bool spoilt; /* Reads fail until it is written. */
};

struct inode {
    bool is_folder;
    bool is_named;
    bool gave_up_space; /* A power cut that brings its name back takes the space again. */
    unsigned handles;
    const struct fs_file *locked_by;
    struct table entries;
    VECTOR(struct block) blocks;
    VECTOR(size_t) dirty;
    uint64_t size;
    uint64_t stored_size;
    uint64_t lowest_size; /* Since the last sync. */
};

struct entry {
    char *name;
    struct inode *folder;
    struct inode *current;
    struct inode *stored;
};

/* An unsynced change: `from` comes to name nothing, and `to` to name `node`. Either may be NULL. */
struct name_change {
    struct entry *from;
    struct entry *to;
    struct inode *node;
    bool applied;
};

struct disk_state {
    struct disk disk;
    struct rng rng;
    struct inode *root;
    VECTOR(struct inode *) nodes;
    VECTOR(struct name_change) changes;
};

/* These return false when the disk is full, having done what fitted. */
bool blocks_write(struct disk_state *state, struct inode *file, uint64_t position,
                  leat_bytes bytes);
bool blocks_allocate(struct disk_state *state, struct inode *file, uint64_t size);
bool blocks_are_cold(struct disk_state *state, struct inode *file, uint64_t position, size_t size);
bool blocks_are_spoilt(struct inode *file, uint64_t position, size_t size);
void blocks_read(struct inode *file, uint64_t position, uint8_t *into, size_t size, bool direct);
void blocks_truncate(struct disk_state *state, struct inode *file, uint64_t size);
void blocks_sync(struct inode *file);
void blocks_fail_sync(struct disk_state *state, struct inode *file);
void blocks_cut_power(struct disk_state *state, struct inode *file);
void blocks_evict(struct inode *file);
void blocks_flip_bit(struct inode *file, uint64_t position, unsigned bit);
void blocks_spoil(struct inode *file, uint64_t position);
/* Counts the file's blocks as free once it has neither a name nor a handle. */
void blocks_release_if_unused(struct disk_state *state, struct inode *file);
void blocks_free(struct inode *file);

struct inode *names_new_node(struct disk_state *state, bool is_folder);
/* NULL if the folder that would hold it is missing. */
struct entry *names_entry(struct disk_state *state, const char *path);
struct inode *names_node(struct disk_state *state, const char *path);
bool names_folder_is_empty(const struct inode *folder);
void names_change(struct disk_state *state, struct entry *from, struct entry *to,
                  struct inode *node);
/* Of one folder, or with NULL of all. */
void names_sync(struct disk_state *state, const struct inode *folder);
void names_cut_power(struct disk_state *state);
void names_free(struct disk_state *state);
