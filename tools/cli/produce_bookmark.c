#include "tools/cli/produce_bookmark.h"

#include "common/base/crc32c.h"
#include "common/base/error.h"
#include "common/base/fs.h"
#include "common/base/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

#define MAGIC "LEATFLW"
#define FORMAT_VERSION 1
#define PREFIX_BYTES 16

struct bookmark_store {
    struct fs *fs;
    char *name;
    char *latest_name;
    struct fs_file *latest; /* Holds the lock. */
    uint64_t sequence;
    struct buffer unsynced;
};

void bookmark_assign(struct bookmark *to, const struct bookmark *from)
{
    char *header = from->header == NULL ? NULL : mem_strdup(from->header);
    bookmark_free(to);
    *to = *from;
    to->header = header;
}

void bookmark_free(struct bookmark *bookmark)
{
    free(bookmark->header);
    bookmark->header = NULL;
}

static leat_status open_folder(const char *given, struct fs **fs, leat_error *err)
{
    const char *state = secure_getenv("XDG_STATE_HOME");
    const char *home = secure_getenv("HOME");
    char *folder = given != NULL                    ? mem_strdup(given)
                   : state != NULL && *state == '/' ? mem_format("%s/leat/follow", state)
                   : home != NULL && *home != '\0' ? mem_format("%s/.local/state/leat/follow", home)
                                                   : mem_strdup(".leat-follow");
    leat_error cause;
    leat_status status = posix_fs_open(folder, true, fs, &cause);
    free(folder);
    if (status == LEAT_OK)
        return LEAT_OK;
    return error_set(err, status, "%s; --state names another folder for positions", cause.message);
}

/* Without "." and "..", and without following links, since a link may be what rotates. */
static leat_status append_absolute(struct buffer *out, const char *path, leat_error *err)
{
    char *here = *path == '/' ? mem_strdup("") : getcwd(NULL, 0);
    if (here == NULL)
        return error_system(err, errno, "find the current folder");
    char *whole = mem_format("%s/%s", here, path);
    size_t root = out->size;
    char *rest;
    for (char *step = strtok_r(whole, "/", &rest); step != NULL;
         step = strtok_r(NULL, "/", &rest)) {
        if (strcmp(step, "..") == 0) {
            while (out->size > root && out->data[--out->size] != '/')
                continue;
        } else if (strcmp(step, ".") != 0) {
            buffer_format(out, "/%s", step);
        }
    }
    free(whole);
    free(here);
    return LEAT_OK;
}

static leat_status lock_files(struct bookmark_store *store, const char *topic, const char *path,
                              leat_bytes key, leat_error *err)
{
    const char *slash = strrchr(path, '/');
    store->name = mem_format("%.80s-%.80s-%016" PRIx64, topic, slash == NULL ? path : slash + 1,
                             (uint64_t)XXH64(key.data, key.size, 0));
    for (char *at = store->name; (at = strchr(at, '/')) != NULL;)
        *at = '_';
    store->latest_name = mem_format("%s.latest", store->name);
    LEAT_TRY(fs_open(store->fs, store->latest_name, FS_CREATE, &store->latest, err));
    leat_status status = fs_lock(store->latest, err);
    if (status == LEAT_BUSY)
        return error_set(err, status, "another process is following %s into %s; stop it first",
                         path, topic);
    return status;
}

leat_status bookmark_store_open(const char *folder, const char *cluster, const char *topic,
                                const char *path, struct bookmark_store **store, leat_error *err)
{
    struct bookmark_store *made = NEW(struct bookmark_store);
    struct buffer key = {0};
    buffer_format(&key, "%s %s ", cluster, topic);
    leat_status status = append_absolute(&key, path, err);
    if (status == LEAT_OK)
        status = open_folder(folder, &made->fs, err);
    if (status == LEAT_OK)
        status = lock_files(made, topic, path, buffer_bytes(&key), err);
    buffer_free(&key);
    if (status == LEAT_OK)
        *store = made;
    else
        bookmark_store_close(made);
    return status;
}

void bookmark_store_close(struct bookmark_store *store)
{
    if (store == NULL)
        return;
    fs_close(store->latest);
    if (store->fs != NULL)
        posix_fs_close(store->fs);
    buffer_free(&store->unsynced);
    free(store->name);
    free(store->latest_name);
    free(store);
}

static leat_status decode(leat_bytes file, uint64_t *sequence, struct bookmark *bookmark)
{
    struct reader in = reader_of(file);
    if (!bytes_is(reader_bytes(&in, strlen(MAGIC), "magic"), MAGIC))
        return LEAT_CORRUPT;
    if (reader_u8(&in, "version") > FORMAT_VERSION)
        return LEAT_UNSUPPORTED;
    uint32_t size = reader_u32(&in, "size");
    uint32_t crc = reader_u32(&in, "checksum");
    leat_bytes body = reader_bytes(&in, size, "body");
    if (in.failed_field != NULL || crc32c(0, body.data, body.size) != crc)
        return LEAT_CORRUPT;
    in = reader_of(body);
    *sequence = reader_u64(&in, "sequence");
    bookmark->identity.inode = reader_u64(&in, "inode");
    bookmark->identity.changed_ns = reader_i64(&in, "time");
    bookmark->identity.fingerprint.size = reader_u64(&in, "fingerprint");
    bookmark->identity.fingerprint.head_crc = reader_u32(&in, "fingerprint");
    bookmark->identity.fingerprint.tail_crc = reader_u32(&in, "fingerprint");
    bookmark->hole_bytes = reader_u64(&in, "hole");
    bookmark->position.offset = reader_u64(&in, "offset");
    bookmark->position.line = reader_u64(&in, "line");
    leat_bytes header = reader_bytes(&in, reader_u32(&in, "header"), "header");
    bookmark->header = header.size == 0 ? NULL : mem_format("%.*s", BYTES_ARG(header));
    return in.failed_field == NULL ? LEAT_OK : LEAT_CORRUPT;
}

/* Replaces `bookmark` if the file holds a later one. */
static leat_status load_one(struct bookmark_store *store, const char *name,
                            struct bookmark *bookmark, leat_error *err)
{
    struct buffer file = {0};
    struct bookmark found = {0};
    uint64_t sequence = 0;
    leat_status status = fs_read_all(store->fs, name, &file, err);
    if (status == LEAT_OK && (status = decode(buffer_bytes(&file), &sequence, &found)) != LEAT_OK)
        (void)error_set(err, status, "the position in %s/%s %s; --from-start sends the file anew",
                        store->fs->root, name,
                        status == LEAT_CORRUPT ? "is damaged" : "was written by a later Leat");
    if (status == LEAT_OK && sequence > store->sequence) {
        store->sequence = sequence;
        bookmark_assign(bookmark, &found);
    }
    bookmark_free(&found);
    buffer_free(&file);
    return status;
}

leat_status bookmark_load(struct bookmark_store *store, struct bookmark *bookmark, leat_error *err)
{
    /* A power cut may leave anything in the copy that is never synced. */
    leat_status status = load_one(store, store->latest_name, bookmark, err);
    if (status != LEAT_OK && status != LEAT_CORRUPT)
        return status;
    status = load_one(store, store->name, bookmark, err);
    return store->sequence > 0 && (status == LEAT_NOT_FOUND || status == LEAT_CORRUPT) ? LEAT_OK
                                                                                       : status;
}

leat_status bookmark_save(struct bookmark_store *store, const struct bookmark *bookmark,
                          leat_error *err)
{
    struct buffer *out = &store->unsynced;
    leat_bytes header = leat_str(bookmark->header);
    out->size = 0;
    buffer_text(out, MAGIC);
    buffer_u8(out, FORMAT_VERSION);
    buffer_zeros(out, PREFIX_BYTES - out->size);
    buffer_u64(out, ++store->sequence);
    buffer_u64(out, bookmark->identity.inode);
    buffer_i64(out, bookmark->identity.changed_ns);
    buffer_u64(out, bookmark->identity.fingerprint.size);
    buffer_u32(out, bookmark->identity.fingerprint.head_crc);
    buffer_u32(out, bookmark->identity.fingerprint.tail_crc);
    buffer_u64(out, bookmark->hole_bytes);
    buffer_u64(out, bookmark->position.offset);
    buffer_u64(out, bookmark->position.line);
    buffer_u32(out, (uint32_t)header.size);
    buffer_put(out, header.data, header.size);
    size_t body_size = out->size - PREFIX_BYTES;
    store_u32(out->data + PREFIX_BYTES - 8, (uint32_t)body_size);
    store_u32(out->data + PREFIX_BYTES - 4, crc32c(0, out->data + PREFIX_BYTES, body_size));
    return fs_write(store->latest, 0, buffer_bytes(out), err);
}

leat_status bookmark_sync(struct bookmark_store *store, leat_error *err)
{
    if (store->unsynced.size == 0)
        return LEAT_OK;
    LEAT_TRY(fs_replace(store->fs, store->name, buffer_bytes(&store->unsynced), err));
    store->unsynced.size = 0;
    return LEAT_OK;
}
