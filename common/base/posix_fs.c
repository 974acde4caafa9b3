/* The real file system. Every path is resolved from a descriptor of the root, so that a change of
 * the working directory, or a renamed root, cannot send a write elsewhere. */
#include "common/base/error.h"
#include "common/base/fs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <unistd.h>

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#endif

struct posix_fs {
    struct fs fs;
    int root;
};

struct posix_file {
    struct fs_file file;
    int descriptor;
    atomic_bool direct;
    atomic_bool lacks_nowait;
    char *path; /* Whole, for messages. */
};

static int root_of(struct fs *fs)
{
    return CONTAINER_OF(fs, struct posix_fs, fs)->root;
}

static struct posix_file *file_of(struct fs_file *file)
{
    return CONTAINER_OF(file, struct posix_file, file);
}

static leat_status path_failed(struct fs *fs, const char *action, const char *path, leat_error *err)
{
    if (strcmp(path, ".") == 0)
        return error_system(err, errno, "%s %s", action, fs->root);
    return error_system(err, errno, "%s %s/%s", action, fs->root, path);
}

static leat_status file_failed(struct fs_file *file, const char *action, leat_error *err)
{
    return error_system(err, errno, "%s %s", action, file_of(file)->path);
}

static leat_status posix_open(struct fs *fs, const char *path, unsigned flags,
                              struct fs_file **opened, leat_error *err)
{
    int mode = O_CLOEXEC | (flags & FS_READ_ONLY ? O_RDONLY : O_RDWR) |
               (flags & FS_CREATE ? O_CREAT : 0) | (flags & FS_EMPTY ? O_TRUNC : 0);
    int descriptor = (int)TEMP_FAILURE_RETRY(openat(root_of(fs), path, mode, 0666));
    if (descriptor < 0)
        return path_failed(fs, "open", path, err);
    struct posix_file *file = NEW(struct posix_file);
    file->file.ops = fs->ops;
    file->descriptor = descriptor;
    file->direct = (flags & FS_DIRECT) && fcntl(descriptor, F_SETFL, O_DIRECT) == 0;
    /* The next best thing: forget the clean pages, so that reads come from the disk. */
    if ((flags & FS_DIRECT) && !file->direct)
        posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED);
    file->path = mem_format("%s/%s", fs->root, path);
    *opened = &file->file;
    return LEAT_OK;
}

static void posix_close(struct fs_file *file)
{
    close(file_of(file)->descriptor);
    free(file_of(file)->path);
    free(file_of(file));
}

/* Some file systems accept O_DIRECT and then refuse its transfers, or want larger blocks. */
static bool should_retry(struct posix_file *file)
{
    if (errno == EINVAL && atomic_exchange(&file->direct, false))
        return fcntl(file->descriptor, F_SETFL, 0) == 0;
    return errno == EINTR;
}

static ssize_t read_some(struct posix_file *file, void *into, size_t size, off_t position,
                         bool cached_only)
{
    if (cached_only && !file->lacks_nowait) {
        struct iovec part = {into, size};
        ssize_t got = preadv2(file->descriptor, &part, 1, position, RWF_NOWAIT);
        if (got > 0 || (got < 0 && errno == EAGAIN))
            return got;
        /* A plain read settles the rest: Linux 5.9 and 5.10 can give 0 before the end. */
        if (got < 0 && errno != EINTR && errno != EIO)
            file->lacks_nowait = true;
    }
    return pread(file->descriptor, into, size, position);
}

static leat_status posix_read(struct fs_file *handle, uint64_t position, void *into, size_t size,
                              bool cached_only, size_t *got, leat_error *err)
{
    struct posix_file *file = file_of(handle);
    size_t done = 0;
    *got = 0;
    if (cached_only && file->direct)
        return LEAT_AGAIN;
    while (done < size) {
        ssize_t count = read_some(file, (char *)into + done, size - done, (off_t)(position + done),
                                  cached_only);
        if (count < 0 && errno == EAGAIN && cached_only)
            return LEAT_AGAIN;
        if (count < 0 && should_retry(file))
            continue;
        if (count < 0)
            return file_failed(handle, "read", err);
        done += (size_t)count;
        if (count == 0 || (file->direct && done % FS_BLOCK_BYTES != 0))
            break;
    }
    *got = done;
    return LEAT_OK;
}

static bool is_resident(uint8_t *start, size_t size, size_t page_bytes)
{
    unsigned char pages[1024];
    for (size_t part; size > 0; start += part, size -= part) {
        part = MIN(size, sizeof pages * page_bytes);
        if (mincore(start, part, pages) != 0)
            return false;
        for (size_t page = 0; page * page_bytes < part; page++)
            if ((pages[page] & 1) == 0)
                return false;
    }
    return true;
}

/* Touching a page that cannot be read raises SIGBUS, whereas populating it just fails. Before
 * Linux 5.14 that always fails, and the caller reads instead. */
static bool posix_view(struct fs_file *handle, uint64_t position, size_t size, struct fs_view *view)
{
    size_t page_bytes = (size_t)getpagesize();
    size_t lead = position % page_bytes;
    uint8_t *start = mmap(NULL, lead + size, PROT_READ, MAP_SHARED, file_of(handle)->descriptor,
                          (off_t)(position - lead));
    if (start == MAP_FAILED)
        return false;
    if (!is_resident(start, lead + size, page_bytes) ||
        madvise(start, lead + size, MADV_POPULATE_READ) != 0) {
        munmap(start, lead + size);
        return false;
    }
    *view = (struct fs_view){handle->ops, bytes_of(start + lead, size)};
    return true;
}

static void posix_end_view(struct fs_view *view)
{
    size_t lead = (uintptr_t)view->bytes.data % (size_t)getpagesize();
    munmap((void *)(view->bytes.data - lead), lead + view->bytes.size);
}

static leat_status posix_write(struct fs_file *handle, uint64_t position, leat_bytes bytes,
                               leat_error *err)
{
    struct posix_file *file = file_of(handle);
    for (size_t done = 0; done < bytes.size;) {
        ssize_t count = pwrite(file->descriptor, bytes.data + done, bytes.size - done,
                               (off_t)(position + done));
        if (count >= 0)
            done += (size_t)count;
        else if (!should_retry(file))
            return file_failed(handle, "write", err);
    }
    return LEAT_OK;
}

static leat_status posix_sync(struct fs_file *file, leat_error *err)
{
    if (TEMP_FAILURE_RETRY(fdatasync(file_of(file)->descriptor)) != 0)
        return file_failed(file, "sync", err);
    return LEAT_OK;
}

/* Without a flag that waits, this leaves any write error for the sync to report. */
static void posix_start_sync(struct fs_file *file)
{
    sync_file_range(file_of(file)->descriptor, 0, 0, SYNC_FILE_RANGE_WRITE);
}

static leat_status posix_size(struct fs_file *file, uint64_t *size, leat_error *err)
{
    struct stat facts;
    if (fstat(file_of(file)->descriptor, &facts) != 0)
        return file_failed(file, "measure", err);
    *size = (uint64_t)facts.st_size;
    return LEAT_OK;
}

static leat_status posix_truncate(struct fs_file *file, uint64_t size, leat_error *err)
{
    if (TEMP_FAILURE_RETRY(ftruncate(file_of(file)->descriptor, (off_t)size)) != 0)
        return file_failed(file, "truncate", err);
    return LEAT_OK;
}

static leat_status grow_with_zeros(struct fs_file *file, uint64_t size, leat_error *err)
{
    const size_t step = 64 * FS_BLOCK_BYTES;
    uint64_t at = 0;
    LEAT_TRY(posix_size(file, &at, err));
    uint8_t *memory = mem_zalloc(1, step + FS_BLOCK_BYTES);
    const uint8_t *aligned = memory + FS_BLOCK_BYTES - (uintptr_t)memory % FS_BLOCK_BYTES;
    leat_status status = LEAT_OK;
    for (; at < size && status == LEAT_OK; at += step)
        status = posix_write(file, at, bytes_of(aligned, MIN(step, size - at)), err);
    free(memory);
    return status;
}

static leat_status posix_allocate(struct fs_file *file, uint64_t size, leat_error *err)
{
    if (size == 0 ||
        TEMP_FAILURE_RETRY(fallocate(file_of(file)->descriptor, 0, 0, (off_t)size)) == 0)
        return LEAT_OK;
    if (errno == EOPNOTSUPP || errno == ENOSYS)
        return grow_with_zeros(file, size, err);
    return file_failed(file, "allocate", err);
}

static leat_status posix_lock(struct fs_file *file, leat_error *err)
{
    if (flock(file_of(file)->descriptor, LOCK_EX | LOCK_NB) == 0)
        return LEAT_OK;
    if (errno == EWOULDBLOCK)
        return error_set(err, LEAT_BUSY, "lock %s: another process holds it", file_of(file)->path);
    return file_failed(file, "lock", err);
}

static leat_status posix_rename(struct fs *fs, const char *from, const char *to, leat_error *err)
{
    if (renameat(root_of(fs), from, root_of(fs), to) != 0)
        return error_system(err, errno, "rename %s/%s to %s", fs->root, from, to);
    return LEAT_OK;
}

static leat_status posix_remove(struct fs *fs, const char *path, leat_error *err)
{
    if (unlinkat(root_of(fs), path, 0) == 0 ||
        (errno == EISDIR && unlinkat(root_of(fs), path, AT_REMOVEDIR) == 0))
        return LEAT_OK;
    return path_failed(fs, "remove", path, err);
}

static bool is_folder(int parent, const char *path)
{
    struct stat facts;
    return fstatat(parent, path, &facts, 0) == 0 && S_ISDIR(facts.st_mode);
}

static leat_status posix_make_folder(struct fs *fs, const char *path, leat_error *err)
{
    if (mkdirat(root_of(fs), path, 0777) == 0 || (errno == EEXIST && is_folder(root_of(fs), path)))
        return LEAT_OK;
    return path_failed(fs, "make the folder", path, err);
}

static int open_folder(int parent, const char *path)
{
    return (int)TEMP_FAILURE_RETRY(openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

/* Sets errno when it fails. */
static bool sync_folder_at(int parent, const char *path)
{
    int folder = open_folder(parent, path);
    if (folder < 0)
        return false;
    /* EINVAL comes from file systems that have no such thing as syncing a folder. */
    int failure = TEMP_FAILURE_RETRY(fsync(folder)) == 0 || errno == EINVAL ? 0 : errno;
    close(folder);
    errno = failure;
    return failure == 0;
}

static leat_status posix_sync_folder(struct fs *fs, const char *path, leat_error *err)
{
    return sync_folder_at(root_of(fs), path) ? LEAT_OK : path_failed(fs, "sync", path, err);
}

static leat_status posix_list(struct fs *fs, const char *path, fs_visit *visit, void *context,
                              leat_error *err)
{
    struct dirent **entries;
    int folder = open_folder(root_of(fs), path);
    int count = folder < 0 ? -1 : scandirat(folder, ".", &entries, NULL, NULL);
    leat_status status = count < 0 ? path_failed(fs, "list", path, err) : LEAT_OK;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        bool unsure = entries[i]->d_type == DT_UNKNOWN || entries[i]->d_type == DT_LNK;
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
            visit(context, name, unsure ? is_folder(folder, name) : entries[i]->d_type == DT_DIR);
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
    if (folder >= 0)
        close(folder);
    return status;
}

static leat_status posix_measure(struct fs *fs, struct fs_room *room, leat_error *err)
{
    struct statvfs facts;
    if (fstatvfs(root_of(fs), &facts) != 0)
        return path_failed(fs, "measure the free space of", ".", err);
    *room = (struct fs_room){(uint64_t)facts.f_blocks * facts.f_frsize,
                             (uint64_t)facts.f_bavail * facts.f_frsize};
    return LEAT_OK;
}

static const struct fs_ops posix_ops = {
    .open = posix_open,
    .close = posix_close,
    .read = posix_read,
    .view = posix_view,
    .end_view = posix_end_view,
    .write = posix_write,
    .sync = posix_sync,
    .start_sync = posix_start_sync,
    .size = posix_size,
    .truncate = posix_truncate,
    .allocate = posix_allocate,
    .lock = posix_lock,
    .rename = posix_rename,
    .remove = posix_remove,
    .make_folder = posix_make_folder,
    .sync_folder = posix_sync_folder,
    .list = posix_list,
    .measure = posix_measure,
};

static leat_status make_one_folder(const char *path, leat_error *err)
{
    if (is_folder(AT_FDCWD, path))
        return LEAT_OK;
    if (mkdir(path, 0777) != 0 && !(errno == EEXIST && is_folder(AT_FDCWD, path)))
        return error_system(err, errno, "make the folder %s", path);
    char *parent = mem_format("%s/..", path);
    leat_status status =
        sync_folder_at(AT_FDCWD, parent) ? LEAT_OK : error_system(err, errno, "sync %s", parent);
    free(parent);
    return status;
}

static leat_status make_folders(const char *root, leat_error *err)
{
    leat_status status = LEAT_OK;
    for (size_t end = 1, size = strlen(root); end <= size && status == LEAT_OK; end++) {
        if (end < size && root[end] != '/')
            continue;
        char *path = mem_format("%.*s", (int)end, root);
        status = make_one_folder(path, err);
        free(path);
    }
    return status;
}

leat_status posix_fs_open(const char *root, bool create, struct fs **fs, leat_error *err)
{
    if (create && !is_folder(AT_FDCWD, root))
        LEAT_TRY(make_folders(root, err));
    int descriptor = open_folder(AT_FDCWD, root);
    if (descriptor < 0)
        return error_system(err, errno, "open the folder %s", root);
    size_t size = strlen(root);
    while (size > 1 && root[size - 1] == '/')
        size--;
    struct posix_fs *posix = NEW(struct posix_fs);
    *posix = (struct posix_fs){{&posix_ops, mem_format("%.*s", (int)size, root)}, descriptor};
    *fs = &posix->fs;
    return LEAT_OK;
}

void posix_fs_close(struct fs *fs)
{
    if (fs == NULL)
        return;
    close(root_of(fs));
    free((char *)fs->root);
    free(CONTAINER_OF(fs, struct posix_fs, fs));
}
