#include "storage/file_cache.h"

void file_cache_init(struct file_cache *cache, size_t max_open)
{
    *cache = (struct file_cache){.max_open = max_open};
    pthread_mutex_init(&cache->lock, NULL);
    list_init(&cache->idle);
}

void file_cache_destroy(struct file_cache *cache)
{
    ASSERT(cache->open_count == 0);
    pthread_mutex_destroy(&cache->lock);
}

static struct fs_file *use(struct cached_file *slot)
{
    if (slot->file != NULL && slot->users++ == 0)
        list_remove(&slot->idle);
    return slot->file;
}

/* The caller closes the file outside the lock: closing a removed file can take a while. */
static struct fs_file *detach(struct file_cache *cache, struct cached_file *slot)
{
    struct fs_file *file = slot->file;
    list_remove(&slot->idle);
    slot->file = NULL;
    cache->open_count--;
    return file;
}

static struct fs_file *detach_surplus(struct file_cache *cache)
{
    if (cache->open_count <= cache->max_open || list_is_empty(&cache->idle))
        return NULL;
    return detach(cache, CONTAINER_OF(cache->idle.next, struct cached_file, idle));
}

struct fs_file *file_cache_get(struct file_cache *cache, struct cached_file *slot)
{
    pthread_mutex_lock(&cache->lock);
    struct fs_file *file = use(slot);
    pthread_mutex_unlock(&cache->lock);
    return file;
}

struct fs_file *file_cache_add_take(struct file_cache *cache, struct cached_file *slot,
                                    struct fs_file *file)
{
    pthread_mutex_lock(&cache->lock);
    struct fs_file *surplus = file;
    if (slot->file == NULL) {
        slot->file = file;
        cache->open_count++;
        surplus = detach_surplus(cache);
    }
    file = use(slot);
    pthread_mutex_unlock(&cache->lock);
    fs_close(surplus);
    return file;
}

void file_cache_put(struct file_cache *cache, struct cached_file *slot)
{
    pthread_mutex_lock(&cache->lock);
    if (--slot->users == 0)
        list_push(&cache->idle, &slot->idle);
    struct fs_file *surplus = detach_surplus(cache);
    pthread_mutex_unlock(&cache->lock);
    fs_close(surplus);
}

void file_cache_evict(struct file_cache *cache, struct cached_file *slot)
{
    pthread_mutex_lock(&cache->lock);
    struct fs_file *file = slot->file != NULL && slot->users == 0 ? detach(cache, slot) : NULL;
    pthread_mutex_unlock(&cache->lock);
    fs_close(file);
}
