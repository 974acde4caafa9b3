#include "storage/identity.h"

#include "common/base/error.h"
#include "common/base/text.h"
#include "storage/layout.h"
#include "storage/store_private.h"

#define IDENTITY_FILE "identity"
#define LOCK_FILE "lock"
#define NO_CLUSTER "none"

/* The value on the line that starts with `name`, or null. */
static leat_bytes find_value(leat_bytes text, const char *name)
{
    size_t name_size = strlen(name);
    for (size_t at = 0; at < text.size;) {
        const uint8_t *line = text.data + at;
        const uint8_t *end = memchr(line, '\n', text.size - at);
        size_t size = end == NULL ? text.size - at : (size_t)(end - line);
        if (size > name_size && memcmp(line, name, name_size) == 0 && line[name_size] == '=')
            return text_trim(bytes_of(line + name_size + 1, size - name_size - 1));
        at += size + 1;
    }
    return leat_str("");
}

static leat_status parse(leat_bytes text, struct identity *identity, leat_error *err)
{
    int64_t format = 0;
    int64_t node = 0;
    if (!text_to_i64(find_value(text, "format"), &format) || format < 1 || format > UINT32_MAX)
        return error_set(err, LEAT_CORRUPT, "it names no format");
    LEAT_TRY(store_check_format((uint32_t)format, err));
    leat_bytes cluster = find_value(text, "cluster.id");
    bool awaited = bytes_equal(cluster, leat_str(NO_CLUSTER));
    if ((!awaited && !uuid_parse(cluster, &identity->cluster_id)) ||
        !text_to_i64(find_value(text, "node.id"), &node) || node < 0 || node > INT32_MAX ||
        !uuid_parse(find_value(text, "folder.id"), &identity->folder_id))
        return error_set(err, LEAT_CORRUPT, "it lacks a valid cluster.id, node.id or folder.id");
    identity->node_id = (int32_t)node;
    return LEAT_OK;
}

leat_status identity_read(struct fs *fs, struct identity *identity, leat_error *err)
{
    struct buffer text = {0};
    *identity = (struct identity){0};
    leat_status status = fs_read_all(fs, IDENTITY_FILE, &text, err);
    if (status == LEAT_NOT_FOUND)
        error_set(err, status, "%s is not a Leat data folder: it has no file named " IDENTITY_FILE,
                  fs->root);
    else if (status == LEAT_OK && parse(buffer_bytes(&text), identity, err) != LEAT_OK)
        status = error_wrap(err, "%s/" IDENTITY_FILE, fs->root);
    buffer_free(&text);
    return status;
}

leat_status store_adopt_cluster(struct store *store, struct uuid id, leat_error *err)
{
    struct uuid_text cluster = uuid_format(id);
    struct buffer text = {0};
    buffer_format(&text, "format=%d\ncluster.id=%s\nnode.id=%d\nfolder.id=%s\n", STORE_FORMAT,
                  uuid_is_zero(id) ? NO_CLUSTER : cluster.text, store->identity.node_id,
                  uuid_format(store->identity.folder_id).text);
    leat_status status = fs_replace(store->fs, IDENTITY_FILE, buffer_bytes(&text), err);
    if (status == LEAT_NO_SPACE) {
        space_ran_out(&store->space);
        status = fs_replace(store->fs, IDENTITY_FILE, buffer_bytes(&text), err);
    }
    buffer_free(&text);
    LEAT_TRY(status);
    pthread_mutex_lock(&store->lock);
    store->identity.cluster_id = id;
    pthread_mutex_unlock(&store->lock);
    return LEAT_OK;
}

struct uuid store_cluster_id(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    struct uuid id = store->identity.cluster_id;
    pthread_mutex_unlock(&store->lock);
    return id;
}

struct uuid store_folder_id(const struct store *store)
{
    return store->identity.folder_id;
}

static struct uuid draw_id(const struct store *store)
{
    uint64_t high = clock_random(store->clock);
    return uuid_from_random(high, clock_random(store->clock));
}

static struct uuid first_cluster_id(const struct store *store)
{
    if (store->options.awaits_cluster)
        return (struct uuid){{0}};
    return uuid_is_zero(store->options.cluster_id) ? draw_id(store) : store->options.cluster_id;
}

static void find_clash(void *context, const char *name, bool is_folder)
{
    (void)is_folder;
    static const char *const names[] = {LOGS_FOLDER,      ASIDE_FOLDER,   JOURNAL_FILE,
                                        "checkpoint.0",   "checkpoint.1", "reserve",
                                        "meta.properties"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            *(const char **)context = names[i];
}

static leat_status found(struct store *store, leat_error *err)
{
    const char *clash = NULL;
    LEAT_TRY(fs_list(store->fs, ".", find_clash, &clash, err));
    if (clash != NULL)
        return error_set(err, LEAT_INVALID,
                         "%s holds \"%s\" but no \"" IDENTITY_FILE
                         "\" file, so it is another program's folder or a "
                         "damaged one: give --data an empty folder, or restore the file",
                         store->fs->root, clash);
    store->identity =
        (struct identity){.folder_id = draw_id(store), .node_id = store->options.node_id};
    return store_adopt_cluster(store, first_cluster_id(store), err);
}

leat_status identity_check_unlocked(struct fs *fs, leat_error *err)
{
    struct fs_file *lock = NULL;
    leat_status status = fs_open(fs, LOCK_FILE, 0, &lock, err);
    if (status != LEAT_OK)
        return status == LEAT_NOT_FOUND ? LEAT_OK : status;
    status = fs_lock(lock, err);
    fs_close(lock);
    if (status == LEAT_BUSY)
        return error_set(err, LEAT_BUSY, "%s is in use by a broker: stop it first", fs->root);
    return status;
}

leat_status identity_claim(struct store *store, leat_error *err)
{
    const char *root = store->fs->root;
    LEAT_TRY(fs_open(store->fs, LOCK_FILE, FS_CREATE, &store->folder_lock, err));
    leat_status status = fs_lock(store->folder_lock, err);
    if (status == LEAT_BUSY)
        return error_set(
            err, LEAT_BUSY,
            "%s is locked by another broker: stop that one, or give --data another folder", root);
    LEAT_TRY(status);

    const struct identity *identity = &store->identity;
    status = identity_read(store->fs, &store->identity, err);
    if (status == LEAT_NOT_FOUND)
        return found(store, err);
    LEAT_TRY(status);
    bool has_cluster = !uuid_is_zero(identity->cluster_id);
    struct uuid wanted = store->options.cluster_id;
    if (has_cluster && !uuid_is_zero(wanted) && !uuid_equal(wanted, identity->cluster_id))
        return error_set(
            err, LEAT_INVALID,
            "%s belongs to another cluster, %s, and cluster.id is %s: correct --data or cluster.id",
            root, uuid_format(identity->cluster_id).text, uuid_format(wanted).text);
    if (identity->node_id != store->options.node_id)
        return error_set(err, LEAT_INVALID,
                         "%s belongs to node %d, and this is node %d: correct --data or --node-id",
                         root, identity->node_id, store->options.node_id);
    if (!has_cluster && !store->options.awaits_cluster)
        return store_adopt_cluster(store, first_cluster_id(store), err);
    return LEAT_OK;
}
