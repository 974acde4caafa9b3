/* The fake disk as a `struct fs`: the errors that Linux would give, and the faults asked for.
 * Breaking a rule of the seam, such as an unaligned direct write, is a bug and ends the test. */
#include "common/base/error.h"
#include "tests/sim/disk_internal.h"

#include <errno.h>
#include <stdlib.h>

#define UNLIMITED_BYTES ((uint64_t)1 << 40)

struct handle {
    struct fs_file file;
    struct disk_state *state;
    struct inode *node;
    unsigned flags;
    char *path;
};

static struct disk_state *state_of(struct fs *fs)
{
    return CONTAINER_OF(fs, struct disk_state, disk.fs);
}

static struct handle *handle_of(struct fs_file *file)
{
    return CONTAINER_OF(file, struct handle, file);
}

static leat_status refuse(struct disk_state *state, int number, const char *action,
                          const char *path, leat_error *err)
{
    state->disk.counts.refused_for_space += number == ENOSPC;
    return error_system(err, number, "%s %s/%s", action, state->disk.fs.root, path);
}

static leat_status check_running(struct disk_state *state, const char *path, leat_error *err)
{
    return state->disk.stopped ? refuse(state, EIO, "after the crash, use", path, err) : LEAT_OK;
}

static enum disk_verdict judge(struct disk_state *state, enum disk_operation operation,
                               const char *path)
{
    struct disk *disk = &state->disk;
    bool is_sync = operation == DISK_SYNC || operation == DISK_SYNC_FOLDER;
    enum disk_verdict verdict = DISK_PROCEED;
    disk->counts.syncs += is_sync;
    if (disk->faults.crash_after_path != NULL && strstr(path, disk->faults.crash_after_path)) {
        disk->faults.crash_at = disk->counts.operations + 1 + disk->faults.crash_after;
        disk->faults.crash_after_path = NULL;
    }
    if (++disk->counts.operations == disk->faults.crash_at)
        verdict = DISK_CRASH;
    else if (is_sync && disk->counts.syncs == disk->faults.fail_sync_at)
        verdict = DISK_FAIL;
    else if (disk->faults.judge != NULL)
        verdict = disk->faults.judge(disk->faults.context, operation, path);
    static const char *const names[] = {"write",  "sync",   "resize",         "create",
                                        "rename", "remove", "sync the folder"};
    static const char *const outcomes[] = {"", " (skipped)", " (fails)", " (crashes)"};
    LOG_DEBUG(disk->logger, "%s %s%s", names[operation], path, outcomes[verdict]);
    ASSERT(is_sync || verdict != DISK_PRETEND);
    disk->counts.failed_syncs += is_sync && verdict == DISK_FAIL;
    if (is_sync && verdict == DISK_FAIL && disk->faults.sync_failed != NULL)
        disk->faults.sync_failed(disk->faults.context);
    disk->stopped = verdict == DISK_CRASH;
    if (disk->stopped && disk->faults.crashed != NULL)
        disk->faults.crashed(disk->faults.context);
    return verdict;
}

/* For the operations that either happen or do not. */
static leat_status permit(struct disk_state *state, enum disk_operation operation,
                          const char *action, const char *path, leat_error *err)
{
    LEAT_TRY(check_running(state, path, err));
    return judge(state, operation, path) == DISK_PROCEED ? LEAT_OK
                                                         : refuse(state, EIO, action, path, err);
}

static leat_status sim_open(struct fs *fs, const char *path, unsigned flags, struct fs_file **file,
                            leat_error *err)
{
    struct disk_state *state = state_of(fs);
    LEAT_TRY(check_running(state, path, err));
    struct entry *entry = names_entry(state, path);
    if (entry == NULL || (entry->current == NULL && !(flags & FS_CREATE)))
        return refuse(state, ENOENT, "open", path, err);
    if (entry->current == NULL) {
        LEAT_TRY(permit(state, DISK_CREATE, "open", path, err));
        names_change(state, NULL, entry, names_new_node(state, false));
    }
    struct inode *node = entry->current;
    if (node->is_folder)
        return refuse(state, EISDIR, "open", path, err);
    if ((flags & FS_EMPTY) && node->size > 0) {
        LEAT_TRY(permit(state, DISK_RESIZE, "open", path, err));
        blocks_truncate(state, node, 0);
    }
    struct handle *handle = NEW(struct handle);
    *handle = (struct handle){{fs->ops}, state, node, flags, mem_strdup(path)};
    node->handles++;
    state->disk.counts.open_files++;
    *file = &handle->file;
    return LEAT_OK;
}

static void sim_close(struct fs_file *file)
{
    struct handle *handle = handle_of(file);
    if (handle->node->locked_by == file)
        handle->node->locked_by = NULL;
    handle->node->handles--;
    handle->state->disk.counts.open_files--;
    blocks_release_if_unused(handle->state, handle->node);
    free(handle->path);
    free(handle);
}

static void check_alignment(const struct handle *handle, uint64_t position, const void *memory,
                            size_t size)
{
    ASSERT(!(handle->flags & FS_DIRECT) ||
           (position | (uintptr_t)memory | size) % FS_BLOCK_BYTES == 0);
}

static leat_status sim_read(struct fs_file *file, uint64_t position, void *into, size_t size,
                            bool cached_only, size_t *got, leat_error *err)
{
    struct handle *handle = handle_of(file);
    bool direct = handle->flags & FS_DIRECT;
    *got = 0;
    check_alignment(handle, position, into, size);
    LEAT_TRY(check_running(handle->state, handle->path, err));
    size = position >= handle->node->size ? 0 : MIN(size, handle->node->size - position);
    if (cached_only && (direct || blocks_are_cold(handle->state, handle->node, position, size))) {
        handle->state->disk.counts.cold_reads++;
        return LEAT_AGAIN;
    }
    if (blocks_are_spoilt(handle->node, position, size))
        return refuse(handle->state, EIO, "read", handle->path, err);
    blocks_read(handle->node, position, into, size, direct);
    *got = size;
    return LEAT_OK;
}

static bool sim_view(struct fs_file *file, uint64_t position, size_t size, struct fs_view *view)
{
    uint8_t *copy = mem_alloc(size);
    size_t got = 0;
    bool whole = sim_read(file, position, copy, size, true, &got, NULL) == LEAT_OK && got == size;
    if (whole)
        *view = (struct fs_view){file->ops, bytes_of(copy, size)};
    else
        free(copy);
    return whole;
}

static void sim_end_view(struct fs_view *view)
{
    bytes_free(view->bytes);
}

static leat_status sim_write(struct fs_file *file, uint64_t position, leat_bytes bytes,
                             leat_error *err)
{
    struct handle *handle = handle_of(file);
    struct disk_state *state = handle->state;
    ASSERT(!(handle->flags & FS_READ_ONLY));
    check_alignment(handle, position, bytes.data, bytes.size);
    LEAT_TRY(check_running(state, handle->path, err));
    bool fails = judge(state, DISK_WRITE, handle->path) != DISK_PROCEED;
    if (fails && rng_one_in(&state->rng, 2))
        bytes.size = rng_below(&state->rng, bytes.size);
    if (!blocks_write(state, handle->node, position, bytes) || fails)
        return refuse(state, fails ? EIO : ENOSPC, "write", handle->path, err);
    if (state->disk.witness.wrote != NULL)
        state->disk.witness.wrote(state->disk.witness.context, handle->path, bytes);
    return LEAT_OK;
}

static leat_status sim_sync(struct fs_file *file, leat_error *err)
{
    struct handle *handle = handle_of(file);
    const struct disk_witness *witness = &handle->state->disk.witness;
    LEAT_TRY(check_running(handle->state, handle->path, err));
    enum disk_verdict verdict = judge(handle->state, DISK_SYNC, handle->path);
    if (verdict == DISK_PROCEED)
        blocks_sync(handle->node);
    if (verdict == DISK_PROCEED && witness->synced != NULL)
        witness->synced(witness->context, handle->path);
    if (verdict == DISK_FAIL)
        blocks_fail_sync(handle->state, handle->node);
    return verdict <= DISK_PRETEND ? LEAT_OK
                                   : refuse(handle->state, EIO, "sync", handle->path, err);
}

/* It promises nothing, and a power cut already lets any dirty block land. */
static void sim_start_sync(struct fs_file *file)
{
    (void)file;
}

static leat_status sim_size(struct fs_file *file, uint64_t *size, leat_error *err)
{
    *size = handle_of(file)->node->size;
    return check_running(handle_of(file)->state, handle_of(file)->path, err);
}

static leat_status sim_truncate(struct fs_file *file, uint64_t size, leat_error *err)
{
    struct handle *handle = handle_of(file);
    ASSERT(!(handle->flags & FS_READ_ONLY));
    LEAT_TRY(permit(handle->state, DISK_RESIZE, "truncate", handle->path, err));
    blocks_truncate(handle->state, handle->node, size);
    return LEAT_OK;
}

static leat_status sim_allocate(struct fs_file *file, uint64_t size, leat_error *err)
{
    struct handle *handle = handle_of(file);
    ASSERT(!(handle->flags & FS_READ_ONLY));
    LEAT_TRY(permit(handle->state, DISK_RESIZE, "allocate", handle->path, err));
    if (!blocks_allocate(handle->state, handle->node, size))
        return refuse(handle->state, ENOSPC, "allocate", handle->path, err);
    return LEAT_OK;
}

static leat_status sim_lock(struct fs_file *file, leat_error *err)
{
    struct handle *handle = handle_of(file);
    LEAT_TRY(check_running(handle->state, handle->path, err));
    if (handle->node->locked_by != NULL && handle->node->locked_by != file)
        return error_set(err, LEAT_BUSY, "lock %s/%s: another process holds it",
                         handle->state->disk.fs.root, handle->path);
    handle->node->locked_by = file;
    return LEAT_OK;
}

static leat_status sim_rename(struct fs *fs, const char *from_path, const char *to_path,
                              leat_error *err)
{
    struct disk_state *state = state_of(fs);
    LEAT_TRY(check_running(state, from_path, err));
    struct entry *from = names_entry(state, from_path);
    struct entry *to = names_entry(state, to_path);
    if (from == NULL || from->current == NULL || to == NULL)
        return refuse(state, ENOENT, "rename", from_path, err);
    if (from == to)
        return LEAT_OK;
    if (to->current != NULL && to->current->is_folder != from->current->is_folder)
        return refuse(state, to->current->is_folder ? EISDIR : ENOTDIR, "rename", from_path, err);
    if (to->current != NULL && !names_folder_is_empty(to->current))
        return refuse(state, ENOTEMPTY, "rename", from_path, err);
    LEAT_TRY(permit(state, DISK_RENAME, "rename", from_path, err));
    names_change(state, from, to, from->current);
    return LEAT_OK;
}

static leat_status sim_remove(struct fs *fs, const char *path, leat_error *err)
{
    struct disk_state *state = state_of(fs);
    LEAT_TRY(check_running(state, path, err));
    struct entry *entry = names_entry(state, path);
    if (entry == NULL || entry->current == NULL)
        return refuse(state, ENOENT, "remove", path, err);
    if (!names_folder_is_empty(entry->current))
        return refuse(state, ENOTEMPTY, "remove", path, err);
    LEAT_TRY(permit(state, DISK_REMOVE, "remove", path, err));
    names_change(state, entry, NULL, NULL);
    return LEAT_OK;
}

static leat_status sim_measure(struct fs *fs, struct fs_room *room, leat_error *err)
{
    const struct disk *disk = &state_of(fs)->disk;
    uint64_t capacity =
        disk->faults.capacity_bytes == 0 ? UNLIMITED_BYTES : disk->faults.capacity_bytes;
    *room = (struct fs_room){capacity, capacity - MIN(capacity, disk->counts.used_bytes)};
    return check_running(state_of(fs), ".", err);
}

static leat_status sim_make_folder(struct fs *fs, const char *path, leat_error *err)
{
    struct disk_state *state = state_of(fs);
    struct fs_room room = {0};
    LEAT_TRY(sim_measure(fs, &room, err));
    const struct inode *present = names_node(state, path);
    if (present != NULL)
        return present->is_folder ? LEAT_OK : refuse(state, EEXIST, "make the folder", path, err);
    struct entry *entry = names_entry(state, path);
    if (entry == NULL || room.free_bytes < FS_BLOCK_BYTES)
        return refuse(state, entry == NULL ? ENOENT : ENOSPC, "make the folder", path, err);
    LEAT_TRY(permit(state, DISK_CREATE, "make the folder", path, err));
    names_change(state, NULL, entry, names_new_node(state, true));
    return LEAT_OK;
}

static leat_status find_folder(struct disk_state *state, const char *action, const char *path,
                               struct inode **folder, leat_error *err)
{
    *folder = names_node(state, path);
    if (*folder == NULL || !(*folder)->is_folder)
        return refuse(state, *folder == NULL ? ENOENT : ENOTDIR, action, path, err);
    return check_running(state, path, err);
}

static leat_status sim_sync_folder(struct fs *fs, const char *path, leat_error *err)
{
    struct disk_state *state = state_of(fs);
    struct inode *folder;
    LEAT_TRY(find_folder(state, "sync", path, &folder, err));
    enum disk_verdict verdict = judge(state, DISK_SYNC_FOLDER, path);
    if (verdict == DISK_PROCEED)
        names_sync(state, folder);
    return verdict <= DISK_PRETEND ? LEAT_OK : refuse(state, EIO, "sync", path, err);
}

/* In no order, like a real folder. */
static leat_status sim_list(struct fs *fs, const char *path, fs_visit *visit, void *context,
                            leat_error *err)
{
    struct disk_state *state = state_of(fs);
    struct inode *folder;
    LEAT_TRY(find_folder(state, "list", path, &folder, err));
    VECTOR(struct entry) left = {0};
    TABLE_EACH (struct entry, entry, &folder->entries)
        if (entry->current != NULL)
            *VECTOR_PUSH(&left) = *entry;
    while (left.count > 0) {
        struct entry *chosen = &left.items[rng_below(&state->rng, left.count)];
        visit(context, chosen->name, chosen->current->is_folder);
        *chosen = left.items[--left.count];
    }
    free(left.items);
    return LEAT_OK;
}

static const struct fs_ops sim_ops = {
    sim_open,   sim_close,      sim_read,        sim_view,        sim_end_view, sim_write,
    sim_sync,   sim_start_sync, sim_size,        sim_truncate,    sim_allocate, sim_lock,
    sim_rename, sim_remove,     sim_make_folder, sim_sync_folder, sim_list,     sim_measure,
};

struct disk *disk_new(uint64_t seed)
{
    struct disk_state *state = NEW(struct disk_state);
    state->disk.fs = (struct fs){&sim_ops, "data"};
    state->rng.state = seed;
    state->root = names_new_node(state, true);
    return &state->disk;
}

void disk_free(struct disk *disk)
{
    ASSERT(disk->counts.open_files == 0);
    names_free(state_of(&disk->fs));
    free(state_of(&disk->fs));
}

void disk_restart_process(struct disk *disk)
{
    ASSERT(disk->counts.open_files == 0);
    disk->stopped = false;
}

void disk_cut_power(struct disk *disk)
{
    struct disk_state *state = state_of(&disk->fs);
    disk_restart_process(disk);
    names_cut_power(state);
    for (size_t i = 0; i < state->nodes.count; i++) {
        struct inode *node = state->nodes.items[i];
        if (node->is_named)
            blocks_cut_power(state, node);
        else
            blocks_release_if_unused(state, node);
    }
}

void disk_wipe(struct disk *disk)
{
    struct disk_state *state = state_of(&disk->fs);
    ASSERT(disk->counts.open_files == 0);
    names_free(state);
    *state = (struct disk_state){.disk = *disk, .rng = state->rng};
    state->root = names_new_node(state, true);
    disk->counts.used_bytes = 0;
}

void disk_evict(struct disk *disk)
{
    struct disk_state *state = state_of(&disk->fs);
    for (size_t i = 0; i < state->nodes.count; i++)
        blocks_evict(state->nodes.items[i]);
}

void disk_settle(struct disk *disk, const char *path)
{
    struct disk_state *state = state_of(&disk->fs);
    struct inode *node = path == NULL ? NULL : names_node(state, path);
    if (path != NULL && node == NULL)
        return;
    names_sync(state, node);
    for (size_t i = 0; i < state->nodes.count; i++)
        if (node == NULL || node == state->nodes.items[i])
            blocks_sync(state->nodes.items[i]);
}

void disk_flip_bit(struct disk *disk, const char *path, uint64_t position, unsigned bit)
{
    struct inode *file = names_node(state_of(&disk->fs), path);
    ASSERT(file != NULL && position < file->size && bit < 8);
    blocks_flip_bit(file, position, bit);
}

void disk_spoil_block(struct disk *disk, const char *path, uint64_t position)
{
    struct inode *file = names_node(state_of(&disk->fs), path);
    ASSERT(file != NULL && position < file->size);
    blocks_spoil(file, position);
}
