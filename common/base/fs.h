/* The one seam to the file system, so that tests can fail, tear or forget any write.
 * Paths are relative to the folder that the fs was opened on; "." is that folder. Any thread may
 * call. Errors name the operation and the whole path. A missing file is LEAT_NOT_FOUND, a full disk
 * LEAT_NO_SPACE. Nothing is durable until it is synced, and a name not until its folder is. */
#pragma once

#include "common/base/buffer.h"

/* The most that a torn write can damage around the bytes being written. */
#define FS_BLOCK_BYTES ((size_t)4096)

struct fs;
struct fs_file;

enum fs_flags {
    FS_READ_ONLY = 1,
    FS_CREATE = 2,
    FS_EMPTY = 4, /* Drop what the file held. */
    /* Go around the page cache, where the file system can. Positions, sizes and memory are then
     * multiples of FS_BLOCK_BYTES. */
    FS_DIRECT = 8,
};

/* Called with each name in a folder, less "." and "..". It must not change the folder. */
typedef void fs_visit(void *context, const char *name, bool is_folder);

/* A file's bytes where they lie in the page cache. Zero is no view. */
struct fs_view {
    const struct fs_ops *ops;
    leat_bytes bytes;
};

/* Of the whole file system. */
struct fs_room {
    uint64_t total_bytes;
    uint64_t free_bytes;
};

struct fs_ops {
    leat_status (*open)(struct fs *fs, const char *path, unsigned flags, struct fs_file **file,
                        leat_error *err);
    void (*close)(struct fs_file *file);
    /* `*got` is short only at the end of the file. With `cached_only`, gives LEAT_AGAIN (and no
     * message) rather than wait for the disk. */
    leat_status (*read)(struct fs_file *file, uint64_t position, void *into, size_t size,
                        bool cached_only, size_t *got, leat_error *err);
    /* Shows bytes without copying them, if all are in the page cache; else false. The view may
     * outlive the handle and the file's name, and the bytes must not change meanwhile. */
    bool (*view)(struct fs_file *file, uint64_t position, size_t size, struct fs_view *view);
    void (*end_view)(struct fs_view *view);
    /* On failure any part of it may have been written. */
    leat_status (*write)(struct fs_file *file, uint64_t position, leat_bytes bytes,
                         leat_error *err);
    /* Makes the file's bytes and size durable, through whichever handle they were written. */
    leat_status (*sync)(struct fs_file *file, leat_error *err);
    /* A hint to start writing the file out, so that a later sync has less to wait for. */
    void (*start_sync)(struct fs_file *file);
    leat_status (*size)(struct fs_file *file, uint64_t *size, leat_error *err);
    leat_status (*truncate)(struct fs_file *file, uint64_t size, leat_error *err);
    /* Takes disk space for the first `size` bytes, growing the file with zeros if it is shorter. */
    leat_status (*allocate)(struct fs_file *file, uint64_t size, leat_error *err);
    /* Exclusive, until the handle is closed. LEAT_BUSY if another handle has it. */
    leat_status (*lock)(struct fs_file *file, leat_error *err);
    /* Replaces a file at `to`. Moves folders too. */
    leat_status (*rename)(struct fs *fs, const char *from, const char *to, leat_error *err);
    /* A file, or an empty folder. */
    leat_status (*remove)(struct fs *fs, const char *path, leat_error *err);
    /* Succeeds if it is there already. */
    leat_status (*make_folder)(struct fs *fs, const char *path, leat_error *err);
    leat_status (*sync_folder)(struct fs *fs, const char *path, leat_error *err);
    leat_status (*list)(struct fs *fs, const char *path, fs_visit *visit, void *context,
                        leat_error *err);
    leat_status (*measure)(struct fs *fs, struct fs_room *room, leat_error *err);
};

struct fs {
    const struct fs_ops *ops;
    const char *root; /* For messages. */
};

struct fs_file {
    const struct fs_ops *ops;
};

/* The real file system under `root`. With `create`, missing folders are made, durably. */
MUST_USE leat_status posix_fs_open(const char *root, bool create, struct fs **fs, leat_error *err);
void posix_fs_close(struct fs *fs);

/* Each calls the operation of its name. */
MUST_USE leat_status fs_open(struct fs *fs, const char *path, unsigned flags, struct fs_file **file,
                             leat_error *err);
void fs_close(struct fs_file *file);
MUST_USE leat_status fs_read(struct fs_file *file, uint64_t position, void *into, size_t size,
                             bool cached_only, size_t *got, leat_error *err);
MUST_USE bool fs_view(struct fs_file *file, uint64_t position, size_t size, struct fs_view *view);
void fs_end_view(struct fs_view *view);
MUST_USE leat_status fs_write(struct fs_file *file, uint64_t position, leat_bytes bytes,
                              leat_error *err);
MUST_USE leat_status fs_sync(struct fs_file *file, leat_error *err);
void fs_start_sync(struct fs_file *file);
MUST_USE leat_status fs_size(struct fs_file *file, uint64_t *size, leat_error *err);
MUST_USE leat_status fs_truncate(struct fs_file *file, uint64_t size, leat_error *err);
MUST_USE leat_status fs_allocate(struct fs_file *file, uint64_t size, leat_error *err);
MUST_USE leat_status fs_lock(struct fs_file *file, leat_error *err);
MUST_USE leat_status fs_rename(struct fs *fs, const char *from, const char *to, leat_error *err);
MUST_USE leat_status fs_remove(struct fs *fs, const char *path, leat_error *err);
MUST_USE leat_status fs_make_folder(struct fs *fs, const char *path, leat_error *err);
MUST_USE leat_status fs_sync_folder(struct fs *fs, const char *path, leat_error *err);
MUST_USE leat_status fs_list(struct fs *fs, const char *path, fs_visit *visit, void *context,
                             leat_error *err);
MUST_USE leat_status fs_measure(struct fs *fs, struct fs_room *room, leat_error *err);

/* Appends a whole file to `into`. */
MUST_USE leat_status fs_read_all(struct fs *fs, const char *path, struct buffer *into,
                                 leat_error *err);
/* Writes "PATH.new", syncs it, renames it over `path` and syncs the folder: after a crash the file
 * is wholly old or wholly new. */
MUST_USE leat_status fs_replace(struct fs *fs, const char *path, leat_bytes bytes, leat_error *err);
