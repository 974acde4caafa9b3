/* How the store meets a disk that fails: syncs that are never tried twice, and reports of damage.
 */
#include "common/base/crc32c.h"
#include "common/base/error.h"
#include "storage/layout.h"
#include "storage/store_private.h"

#include <stdlib.h>

leat_status store_check_health(const struct store *store, leat_error *err)
{
    if (store->failed)
        return error_set(err, LEAT_IO, "an earlier sync of %s failed", store->fs->root);
    return LEAT_OK;
}

leat_status store_check_format(uint32_t format, leat_error *err)
{
    if (format == STORE_FORMAT)
        return LEAT_OK;
    return error_set(
        err, LEAT_UNSUPPORTED,
        "it is in format %u, and this Leat reads format %d: run the newer Leat that wrote it",
        format, STORE_FORMAT);
}

void store_fail(struct store *store, const leat_error *cause)
{
    const struct store_hooks *hooks = &store->options.hooks;
    if (!atomic_exchange(&store->failed, true) && hooks->failed != NULL)
        hooks->failed(hooks->context, cause);
}

void store_report_damage(struct store *store, const leat_error *damage)
{
    store->figures.damaged_reads++;
    uint32_t checksum = crc32c(0, damage->message, strlen(damage->message));
    bool known = store->read_only;
    pthread_mutex_lock(&store->lock);
    for (size_t i = 0; i < COUNT_OF(store->reported_damage); i++)
        known |= store->reported_damage[i] == checksum;
    if (!known)
        store->reported_damage[store->reported_count++ % COUNT_OF(store->reported_damage)] =
            checksum;
    pthread_mutex_unlock(&store->lock);
    if (!known)
        LOG_ERROR(store->logger, "%s", damage->message);
}

static size_t find_syncing(const struct store *store, const struct fs_file *file)
{
    size_t at = 0;
    while (at < store->syncing.count && store->syncing.items[at] != file)
        at++;
    return at;
}

/* Linux reports a failed write-back to only one of two syncs that overlap, so they take turns. */
leat_status store_sync_file(struct store *store, struct fs_file *file, leat_error *err)
{
    pthread_mutex_lock(&store->lock);
    while (find_syncing(store, file) < store->syncing.count)
        pthread_cond_wait(&store->sync_ended, &store->lock);
    *VECTOR_PUSH(&store->syncing) = file;
    pthread_mutex_unlock(&store->lock);

    leat_status status = store_check_health(store, err);
    if (status == LEAT_OK && fs_sync(file, err) != LEAT_OK) {
        status = err->status = LEAT_IO;
        store_fail(store, err);
    }

    pthread_mutex_lock(&store->lock);
    size_t at = find_syncing(store, file);
    store->syncing.items[at] = store->syncing.items[--store->syncing.count];
    pthread_cond_broadcast(&store->sync_ended);
    pthread_mutex_unlock(&store->lock);
    return status;
}

leat_status store_sync_folder(struct store *store, const char *path, leat_error *err)
{
    LEAT_TRY(store_check_health(store, err));
    leat_status status = fs_sync_folder(store->fs, path, err);
    if (status == LEAT_OK || status == LEAT_NOT_FOUND)
        return status;
    err->status = LEAT_IO;
    store_fail(store, err);
    return LEAT_IO;
}

leat_status store_open_durable(struct store *store, const char *path, struct fs_file **file,
                               leat_error *err)
{
    if (store->read_only)
        return fs_open(store->fs, path, FS_READ_ONLY, file, err);
    LEAT_TRY(fs_open(store->fs, path, FS_READ_ONLY | FS_DIRECT, file, err));
    leat_status status = store_sync_file(store, *file, err);
    if (status != LEAT_OK)
        fs_close(*file);
    return status;
}

void store_align_buffer(struct buffer *buffer, size_t size)
{
    buffer->size = 0;
    if (buffer->data != NULL && buffer->capacity >= size)
        return;
    buffer_free(buffer);
    buffer->capacity = round_up_to_block(size + 1);
    buffer->data = aligned_alloc(FS_BLOCK_BYTES, buffer->capacity);
    ASSERT(buffer->data != NULL);
}

void store_remove_file(struct store *store, const char *path)
{
    leat_error err;
    leat_status status = fs_remove(store->fs, path, &err);
    if (status != LEAT_OK && status != LEAT_NOT_FOUND)
        LOG_WARNING(store->logger, "%s", err.message);
}
