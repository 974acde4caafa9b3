/* Folders. Each entry has what it names now and what it names on the disk; between the two lies the
 * list of unsynced changes. */
#include "tests/sim/disk_internal.h"

#include <stdlib.h>

struct inode *names_new_node(struct disk_state *state, bool is_folder)
{
    struct inode *node = NEW(struct inode);
    node->is_folder = is_folder;
    node->is_named = true;
    *VECTOR_PUSH(&state->nodes) = node;
    return node;
}

static struct entry *entry_in(struct inode *folder, leat_bytes name)
{
    struct entry *entry = table_get(&folder->entries, name);
    if (entry == NULL) {
        entry = NEW(struct entry);
        *entry = (struct entry){.name = mem_format("%.*s", BYTES_ARG(name)), .folder = folder};
        table_put(&folder->entries, leat_str(entry->name), entry);
    }
    return entry;
}

struct entry *names_entry(struct disk_state *state, const char *path)
{
    struct inode *folder = state->root;
    for (;;) {
        leat_bytes name = bytes_of(path, strcspn(path, "/"));
        ASSERT(name.size > 0 && !bytes_is(name, ".."));
        if (path[name.size] == '\0')
            return entry_in(folder, name);
        if (!bytes_is(name, "."))
            folder = entry_in(folder, name)->current;
        if (folder == NULL || !folder->is_folder)
            return NULL;
        path += name.size + 1;
    }
}

struct inode *names_node(struct disk_state *state, const char *path)
{
    if (strcmp(path, ".") == 0)
        return state->root;
    struct entry *entry = names_entry(state, path);
    return entry == NULL ? NULL : entry->current;
}

bool names_folder_is_empty(const struct inode *folder)
{
    TABLE_EACH (struct entry, entry, &folder->entries)
        if (entry->current != NULL)
            return false;
    return true;
}

void names_change(struct disk_state *state, struct entry *from, struct entry *to,
                  struct inode *node)
{
    struct inode *unnamed = to == NULL ? from->current : to->current;
    if (unnamed != NULL) {
        unnamed->is_named = false;
        blocks_release_if_unused(state, unnamed);
    }
    if (from != NULL)
        from->current = NULL;
    if (to != NULL)
        to->current = node;
    *VECTOR_PUSH(&state->changes) = (struct name_change){from, to, node, false};
}

static bool touches(const struct name_change *change, const struct entry *entry)
{
    return entry != NULL && (change->from == entry || change->to == entry);
}

/* Stores the changes that are marked, and the earlier ones to the same names. Keeps the rest. */
static void store_marked(struct disk_state *state)
{
    struct name_change *changes = state->changes.items;
    for (size_t later = state->changes.count; later-- > 0;)
        for (size_t i = 0; changes[later].applied && i < later; i++)
            changes[i].applied |= touches(&changes[i], changes[later].from) ||
                                  touches(&changes[i], changes[later].to);
    size_t kept = 0;
    for (size_t i = 0; i < state->changes.count; i++) {
        struct name_change change = changes[i];
        if (!change.applied)
            changes[kept++] = change;
        if (change.applied && change.from != NULL)
            change.from->stored = NULL;
        if (change.applied && change.to != NULL)
            change.to->stored = change.node;
    }
    state->changes.count = kept;
}

void names_sync(struct disk_state *state, const struct inode *folder)
{
    for (size_t i = 0; i < state->changes.count; i++) {
        struct name_change *change = &state->changes.items[i];
        change->applied = folder == NULL ||
                          (change->from != NULL && change->from->folder == folder) ||
                          (change->to != NULL && change->to->folder == folder);
    }
    store_marked(state);
}

static void revive(struct inode *node)
{
    node->is_named = true;
    TABLE_EACH (struct entry, entry, &node->entries) {
        entry->current = entry->stored;
        if (entry->current != NULL)
            revive(entry->current);
    }
}

void names_cut_power(struct disk_state *state)
{
    uint64_t kept_in_three = rng_below(&state->rng, 4);
    for (size_t i = 0; i < state->changes.count; i++)
        state->changes.items[i].applied = rng_below(&state->rng, 3) < kept_in_three;
    store_marked(state);
    state->disk.counts.lost_names += state->changes.count;
    state->changes.count = 0;
    for (size_t i = 0; i < state->nodes.count; i++)
        state->nodes.items[i]->is_named = false;
    revive(state->root);
}

void names_free(struct disk_state *state)
{
    for (size_t i = 0; i < state->nodes.count; i++) {
        struct inode *node = state->nodes.items[i];
        TABLE_EACH (struct entry, entry, &node->entries) {
            free(entry->name);
            free(entry);
        }
        table_free(&node->entries);
        blocks_free(node);
        free(node);
    }
    free((void *)state->nodes.items);
    free(state->changes.items);
}

static void find_under(const struct inode *folder, const char *prefix, const char *part,
                       disk_files *found)
{
    TABLE_EACH (struct entry, entry, &folder->entries) {
        const struct inode *node = entry->current;
        if (node == NULL)
            continue;
        char *path = mem_format("%s%s%s", prefix, entry->name, node->is_folder ? "/" : "");
        if (node->is_folder)
            find_under(node, path, part, found);
        else if (strstr(path, part) != NULL)
            *VECTOR_PUSH(found) = (struct disk_file){mem_strdup(path), node->size};
        free(path);
    }
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct disk_file *)a)->path, ((const struct disk_file *)b)->path);
}

disk_files disk_find(struct disk *disk, const char *part)
{
    disk_files found = {0};
    find_under(CONTAINER_OF(disk, struct disk_state, disk)->root, "", part, &found);
    if (found.count > 0)
        qsort(found.items, found.count, sizeof *found.items, by_path);
    return found;
}

void disk_files_free(disk_files *files)
{
    for (size_t i = 0; i < files->count; i++)
        free(files->items[i].path);
    free(files->items);
    *files = (disk_files){0};
}
