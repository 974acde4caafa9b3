#include "storage/space.h"

#include "common/base/error.h"

#include <inttypes.h>

#define RESERVE_FILE "reserve"

void space_init(struct space *space, struct fs *fs, const struct logger *logger,
                uint64_t reserve_bytes)
{
    *space = (struct space){.fs = fs, .logger = logger, .reserve_bytes = reserve_bytes};
    pthread_mutex_init(&space->lock, NULL);
}

void space_destroy(struct space *space)
{
    pthread_mutex_destroy(&space->lock);
}

/* Writes resume only with some room to spare, so that they are not refused again at once. */
static uint64_t room_to_resume(const struct space *space)
{
    return space->reserve_bytes + space->reserve_bytes / 4 + FS_BLOCK_BYTES;
}

leat_status space_refuse(const struct space *space, leat_error *err)
{
    return error_set(
        err, LEAT_NO_SPACE,
        "the disk of %s is full: free some space, delete a topic or lower its retention; "
        "writes resume by themselves once %" PRIu64 " MiB are free",
        space->fs->root, (room_to_resume(space) >> 20) + 1);
}

bool space_give_up_reserve(struct space *space)
{
    space->reserved = false;
    return fs_remove(space->fs, RESERVE_FILE, NULL) == LEAT_OK;
}

static void become_full(struct space *space)
{
    space_give_up_reserve(space);
    if (atomic_exchange(&space->full, true))
        return;
    leat_error err;
    space_refuse(space, &err);
    LOG_ERROR(space->logger, "%s", err.message);
}

void space_ran_out(struct space *space)
{
    pthread_mutex_lock(&space->lock);
    become_full(space);
    pthread_mutex_unlock(&space->lock);
}

static leat_status make_reserve(struct space *space, leat_error *err)
{
    struct fs_file *file = NULL;
    LEAT_TRY(fs_open(space->fs, RESERVE_FILE, FS_CREATE, &file, err));
    uint64_t size = 0;
    leat_status status = fs_size(file, &size, err);
    if (status == LEAT_OK && size > space->reserve_bytes)
        status = fs_truncate(file, space->reserve_bytes, err);
    else if (status == LEAT_OK && size < space->reserve_bytes)
        status = fs_allocate(file, space->reserve_bytes, err);
    fs_close(file);
    return status;
}

void space_check(struct space *space)
{
    struct fs_room room = {0};
    if (fs_measure(space->fs, &room, NULL) != LEAT_OK)
        return;
    space->free_bytes = room.free_bytes;
    space->disk_bytes = room.total_bytes;
    pthread_mutex_lock(&space->lock);
    if (!space->reserved && (!space->full || room.free_bytes >= room_to_resume(space))) {
        leat_status status = make_reserve(space, NULL);
        space->reserved = status == LEAT_OK;
        if (status == LEAT_NO_SPACE)
            become_full(space);
        else if (atomic_exchange(&space->full, false))
            LOG_INFO(space->logger, "the disk of %s has room again: writes resume",
                     space->fs->root);
    }
    pthread_mutex_unlock(&space->lock);
}
