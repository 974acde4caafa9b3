/* A disk that tears and forgets: `struct fs` over a page cache, in memory.
 *
 * When the process dies the cache stays. When the power goes,
 *   - each unsynced 4 KiB block, on its own, is new, old, an earlier unsynced version, a mix of
 *     sectors, or garbage from end to end, bytes that had been synced included;
 *   - an unsynced size is the old one, the new one or one in between;
 *   - each unsynced create, rename and remove stands or falls on its own, except that changes to
 *     one name keep their order. Syncing a file does nothing for its name.
 *
 * A failed sync treats the blocks as a power cut would, and then calls them clean: the cache goes
 * on showing what the disk does not hold, and the next sync succeeds without writing it, as on
 * Linux. */
#pragma once

#include "common/base/fs.h"
#include "common/base/logger.h"
#include "common/base/rng.h"

/* The operations that change something. */
enum disk_operation {
    DISK_WRITE,
    DISK_SYNC,
    DISK_RESIZE,
    DISK_CREATE, /* A file or a folder. */
    DISK_RENAME,
    DISK_REMOVE,
    DISK_SYNC_FOLDER,
};

enum disk_verdict {
    DISK_PROCEED,
    DISK_PRETEND, /* A sync reports success and does nothing: a planted bug. */
    DISK_FAIL,    /* An I/O error. A write may be done in part. */
    DISK_CRASH,   /* The same, and the disk is stopped. */
};

/* Change these at any time. Zero is a healthy disk without end. */
struct disk_faults {
    uint64_t capacity_bytes;
    uint64_t crash_at; /* Crash in the operation that brings counts.operations to this. */
    /* Or so many operations after the first on a path that contains this. */
    const char *crash_after_path;
    uint64_t crash_after;
    uint64_t fail_sync_at; /* Fail the sync that brings counts.syncs to this. */
    uint64_t cold_odds;    /* One in so many cached-only reads of synced blocks finds them gone. */
    void *context;
    /* Asked before each operation that the figures above let pass. */
    enum disk_verdict (*judge)(void *context, enum disk_operation operation, const char *path);
    /* Called inside the operation that crashes. */
    void (*crashed)(void *context);
    /* And inside a sync that fails. */
    void (*sync_failed)(void *context);
};

/* Sees what really happens, whatever the caller is told. Set both functions or neither. */
struct disk_witness {
    void *context;
    void (*wrote)(void *context, const char *path, leat_bytes bytes);
    void (*synced)(void *context, const char *path);
};

struct disk_counts {
    uint64_t operations;
    uint64_t syncs;
    uint64_t failed_syncs;
    uint64_t refused_for_space;
    uint64_t cold_reads;
    uint64_t lost_blocks;
    uint64_t torn_blocks;
    uint64_t lost_sizes;
    uint64_t lost_names;
    uint64_t open_files; /* Now. */
    uint64_t used_bytes; /* Now. */
};

struct disk {
    struct fs fs;
    const struct logger *logger; /* Told of each operation. May be NULL. */
    struct disk_faults faults;
    struct disk_witness witness;
    struct disk_counts counts;
    bool stopped; /* The process is dead: every call fails and changes nothing. Set it to kill. */
};

struct disk *disk_new(uint64_t seed);
void disk_free(struct disk *disk);

/* These two end a stop. Every file must have been closed. */
void disk_restart_process(struct disk *disk);
void disk_cut_power(struct disk *disk);

/* Leaves it empty. */
void disk_wipe(struct disk *disk);

/* Drops every clean block from the cache. */
void disk_evict(struct disk *disk);
/* Makes a file or folder durable, or with NULL everything, without counting as an operation. */
void disk_settle(struct disk *disk, const char *path);
/* Damages the file, on the disk and in the cache alike. */
void disk_flip_bit(struct disk *disk, const char *path, uint64_t position, unsigned bit);
/* A bad sector: reads of the block at this position fail with EIO, until it is written. */
void disk_spoil_block(struct disk *disk, const char *path, uint64_t position);

struct disk_file {
    char *path;
    uint64_t size;
};
typedef VECTOR(struct disk_file) disk_files;

/* Every file at any depth whose path contains `part`, in order of path. */
disk_files disk_find(struct disk *disk, const char *part);
void disk_files_free(disk_files *files);
