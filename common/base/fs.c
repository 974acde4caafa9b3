/* Calls through the seam, and the two whole-file operations that are built on it. */
#include "common/base/fs.h"

#include <stdlib.h>

leat_status fs_open(struct fs *fs, const char *path, unsigned flags, struct fs_file **file,
                    leat_error *err)
{
    return fs->ops->open(fs, path, flags, file, err);
}

void fs_close(struct fs_file *file)
{
    if (file != NULL)
        file->ops->close(file);
}

leat_status fs_read(struct fs_file *file, uint64_t position, void *into, size_t size,
                    bool cached_only, size_t *got, leat_error *err)
{
    return file->ops->read(file, position, into, size, cached_only, got, err);
}

leat_status fs_write(struct fs_file *file, uint64_t position, leat_bytes bytes, leat_error *err)
{
    return file->ops->write(file, position, bytes, err);
}

leat_status fs_sync(struct fs_file *file, leat_error *err)
{
    return file->ops->sync(file, err);
}

bool fs_view(struct fs_file *file, uint64_t position, size_t size, struct fs_view *view)
{
    return file->ops->view(file, position, size, view);
}

void fs_end_view(struct fs_view *view)
{
    if (view->ops != NULL)
        view->ops->end_view(view);
    *view = (struct fs_view){0};
}

void fs_start_sync(struct fs_file *file)
{
    file->ops->start_sync(file);
}

leat_status fs_size(struct fs_file *file, uint64_t *size, leat_error *err)
{
    return file->ops->size(file, size, err);
}

leat_status fs_truncate(struct fs_file *file, uint64_t size, leat_error *err)
{
    return file->ops->truncate(file, size, err);
}

leat_status fs_allocate(struct fs_file *file, uint64_t size, leat_error *err)
{
    return file->ops->allocate(file, size, err);
}

leat_status fs_lock(struct fs_file *file, leat_error *err)
{
    return file->ops->lock(file, err);
}

leat_status fs_rename(struct fs *fs, const char *from, const char *to, leat_error *err)
{
    return fs->ops->rename(fs, from, to, err);
}

leat_status fs_remove(struct fs *fs, const char *path, leat_error *err)
{
    return fs->ops->remove(fs, path, err);
}

leat_status fs_make_folder(struct fs *fs, const char *path, leat_error *err)
{
    return fs->ops->make_folder(fs, path, err);
}

leat_status fs_sync_folder(struct fs *fs, const char *path, leat_error *err)
{
    return fs->ops->sync_folder(fs, path, err);
}

leat_status fs_list(struct fs *fs, const char *path, fs_visit *visit, void *context,
                    leat_error *err)
{
    return fs->ops->list(fs, path, visit, context, err);
}

leat_status fs_measure(struct fs *fs, struct fs_room *room, leat_error *err)
{
    return fs->ops->measure(fs, room, err);
}

leat_status fs_read_all(struct fs *fs, const char *path, struct buffer *into, leat_error *err)
{
    struct fs_file *file;
    LEAT_TRY(fs_open(fs, path, FS_READ_ONLY, &file, err));
    uint64_t size = 0;
    size_t got = 0;
    leat_status status = fs_size(file, &size, err);
    if (status == LEAT_OK)
        status = fs_read(file, 0, buffer_reserve(into, size), size, false, &got, err);
    if (status == LEAT_OK)
        into->size += got;
    fs_close(file);
    return status;
}

static leat_status write_durably(struct fs *fs, const char *path, leat_bytes bytes, leat_error *err)
{
    struct fs_file *file;
    LEAT_TRY(fs_open(fs, path, FS_CREATE | FS_EMPTY, &file, err));
    leat_status status = fs_write(file, 0, bytes, err);
    if (status == LEAT_OK)
        status = fs_sync(file, err);
    fs_close(file);
    return status;
}

leat_status fs_replace(struct fs *fs, const char *path, leat_bytes bytes, leat_error *err)
{
    char *draft = mem_format("%s.new", path);
    const char *slash = strrchr(path, '/');
    char *folder = slash == NULL ? mem_strdup(".") : mem_format("%.*s", (int)(slash - path), path);
    leat_status status = write_durably(fs, draft, bytes, err);
    if (status == LEAT_OK)
        status = fs_rename(fs, draft, path, err);
    if (status == LEAT_OK)
        status = fs_sync_folder(fs, folder, err);
    else
        fs->ops->remove(fs, draft, NULL); /* On a full disk it would hold the last of the space. */
    free(folder);
    free(draft);
    return status;
}
