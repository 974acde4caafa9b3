/* A bounded set of open files. A file in use is never closed, so the bound may be passed by as many
 * files as there are threads. Any thread may call. */
#pragma once

#include "common/base/fs.h"
#include "common/base/list.h"

#include <pthread.h>

/* A place for one file's handle. Zero is closed. */
struct cached_file {
    struct fs_file *file;
    struct list idle; /* Linked while it is open and has no users. */
    size_t users;
};

struct file_cache {
    pthread_mutex_t lock;
    struct list idle; /* Least recently used first. */
    size_t open_count;
    size_t max_open;
};

void file_cache_init(struct file_cache *cache, size_t max_open);
void file_cache_destroy(struct file_cache *cache);

/* The handle, or NULL if the file is closed. Unless NULL, follow with file_cache_put(). */
struct fs_file *file_cache_get(struct file_cache *cache, struct cached_file *slot);
/* Puts a newly opened file in the slot and gets it, or the one that another thread put first. */
struct fs_file *file_cache_add_take(struct file_cache *cache, struct cached_file *slot,
                                    struct fs_file *file);
void file_cache_put(struct file_cache *cache, struct cached_file *slot);
/* Closes the file unless it is in use. */
void file_cache_evict(struct file_cache *cache, struct cached_file *slot);
