#include "storage/folders.h"

#include "common/base/error.h"
#include "storage/log_private.h"
#include "storage/store_private.h"

#include <inttypes.h>
#include <stdlib.h>

static void add_name(void *context, const char *name, bool is_folder)
{
    (void)is_folder;
    struct name_list *names = context;
    *VECTOR_PUSH(names) = mem_strdup(name);
}

leat_status folder_list(struct fs *fs, const char *path, struct name_list *names, leat_error *err)
{
    leat_status status = fs_list(fs, path, add_name, names, err);
    return status == LEAT_NOT_FOUND ? LEAT_OK : status;
}

void name_list_free(struct name_list *names)
{
    for (size_t i = 0; i < names->count; i++)
        free(names->items[i]);
    free(names->items);
    *names = (struct name_list){0};
}

/* Moves `from`, which lies in `folder`, to aside/. */
static leat_status set_aside(struct store *store, const char *folder, const char *from,
                             const char *reason, leat_error *err)
{
    struct path to = path_format(ASIDE_FOLDER "/%.200s.%" PRId64, from + sizeof LOGS_FOLDER,
                                 clock_wall_ms(store->clock));
    char *slash = strchr(to.text + sizeof ASIDE_FOLDER, '/');
    if (slash != NULL)
        *slash = '-';
    LEAT_TRY(fs_make_folder(store->fs, ASIDE_FOLDER, err));
    LEAT_TRY(store_sync_folder(store, ".", err));
    LEAT_TRY(fs_rename(store->fs, from, to.text, err));
    LOG_WARNING(store->logger, "%s/%s %s: moved to %s", store->fs->root, from, reason, to.text);
    LEAT_TRY(store_sync_folder(store, ASIDE_FOLDER, err));
    return store_sync_folder(store, folder, err);
}

/* Says whether it has removed the file. */
typedef bool segment_file_visit(struct store *store, const struct segment_name *name,
                                const char *path);

/* Other files in the topic's folder are not ours. */
static bool visit_segment_files(struct store *store, struct uuid topic, segment_file_visit *visit)
{
    struct name_list files = {0};
    leat_error err;
    if (folder_list(store->fs, topic_folder(topic).text, &files, &err) != LEAT_OK)
        LOG_WARNING(store->logger, "%s", err.message);
    bool removed = false;
    for (size_t i = 0; i < files.count; i++) {
        struct segment_name name;
        enum segment_part part;
        if (segment_path_parse(topic, files.items[i], &name, &part))
            removed |= visit(store, &name, segment_path(&name, part).text);
    }
    name_list_free(&files);
    return removed;
}

static bool remove_file(struct store *store, const struct segment_name *name, const char *path)
{
    (void)name;
    store_remove_file(store, path);
    return true;
}

void store_remove_topic_folder(struct store *store, struct uuid topic)
{
    visit_segment_files(store, topic, remove_file);
    store_remove_file(store, topic_folder(topic).text);
}

static bool is_part_of(const struct log *log, const struct segment_name *name)
{
    size_t at = log_find_segment(log, name->base_offset);
    const struct segment *segment = at < log->segments.count ? log->segments.items[at] : NULL;
    return segment != NULL && segment->name.base_offset == name->base_offset &&
           segment->name.generation == name->generation;
}

/* A file that its log has gone past, or that is of another generation, was trimmed, cut off or
 * rewritten, or is the output of a rewrite that never took effect. One beyond the end of an
 * unsynced log lies after a hole. After damage to the journal a stray may instead hold records that
 * recovery could not place. */
static bool clear_if_stray(struct store *store, const struct segment_name *name, const char *path)
{
    const struct log *log = table_get(&store->logs, log_id_key(&name->log));
    if (log == NULL || is_part_of(log, name))
        return false;
    leat_error err;
    if (store->journal_damaged) {
        if (set_aside(store, topic_folder(name->log.topic).text, path, "has no place in its log",
                      &err) != LEAT_OK)
            LOG_ERROR(store->logger, "%s", err.message);
        return false;
    }
    bool needless = name->base_offset < log->end || name->generation != log->generation ||
                    past_has_unsynced(&store->past, name->log.topic);
    return needless && remove_file(store, name, path);
}

/* Removals are synced, so that no later recovery finds a stray under a name that it looks for. */
void store_sweep(struct store *store)
{
    struct name_list folders = {0};
    leat_error err;
    leat_status status = folder_list(store->fs, LOGS_FOLDER, &folders, &err);
    for (size_t i = 0; i < folders.count && status == LEAT_OK; i++) {
        struct uuid topic;
        if (topic_folder_parse(folders.items[i], &topic) &&
            visit_segment_files(store, topic, clear_if_stray))
            status = store_sync_folder(store, topic_folder(topic).text, &err);
    }
    if (status != LEAT_OK)
        LOG_WARNING(store->logger, "%s", err.message);
    name_list_free(&folders);
}

typedef enum topic_fate fate_of(void *context, struct uuid topic);

static leat_status reconcile_folder(struct store *store, const char *name, fate_of *fate,
                                    void *context, leat_error *err)
{
    struct uuid topic;
    switch (topic_folder_parse(name, &topic) ? fate(context, topic) : TOPIC_UNKNOWN) {
    case TOPIC_LIVE:
        break;
    case TOPIC_DELETED:
        store_delete_topic(store, topic, 0);
        break;
    case TOPIC_UNKNOWN:
        return set_aside(store, LOGS_FOLDER, path_format(LOGS_FOLDER "/%s", name).text,
                         "belongs to no topic that this broker knows of", err);
    }
    return LEAT_OK;
}

static void drop_dead_logs(struct store *store, fate_of *fate, void *context)
{
    struct log_list logs = store_list_logs(store);
    struct uuid last_dead = {{0}};
    for (size_t i = 0; i < logs.count; i++) {
        struct log_id id = logs.items[i]->id;
        if (fate(context, id.topic) == TOPIC_LIVE)
            continue;
        store_drop_log(store, id);
        if (!uuid_equal(id.topic, last_dead))
            store_delete_topic(store, id.topic, 0);
        last_dead = id.topic;
    }
    log_list_release(&logs);
}

leat_status store_reconcile(struct store *store, fate_of *fate, void *context, leat_error *err)
{
    struct name_list folders = {0};
    leat_status status = folder_list(store->fs, LOGS_FOLDER, &folders, err);
    for (size_t i = 0; i < folders.count && status == LEAT_OK; i++)
        status = reconcile_folder(store, folders.items[i], fate, context, err);
    name_list_free(&folders);
    /* Only now: an unknown topic's folder has to be out of the way before its logs are dropped. */
    if (status == LEAT_OK)
        drop_dead_logs(store, fate, context);
    return status;
}
