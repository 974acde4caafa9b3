#include "client/stream/connect/file_list.h"

#include <leat/stream.h>

#include "common/base/error.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>

#define DEPTH_MAX 64

/* As editors, browsers, rsync, Hadoop and Flink name what is not data, or not yet. */
static bool is_passed_over(const char *name)
{
    static const char *const patterns[] = {".*",           "_*",          "~$*",    "#*#",
                                           "*~",           "*.tmp",       "*.part", "*.partial",
                                           "*.crdownload", "*.inprogress"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

static const char *join(struct file_list *listing, const char *folder, leat_bytes name)
{
    size_t size = strlen(folder);
    const char *slash = size == 0 || folder[size - 1] == '/' ? "" : "/";
    return (const char *)arena_format(&listing->arena, "%s%s%.*s", folder, slash, BYTES_ARG(name))
        .data;
}

static leat_status add_file(struct file_list *listing, const char *path, const struct stat *about,
                            leat_error *err)
{
    if (listing->files.count == LEAT_FILES_MAX)
        return error_set(err, LEAT_FULL, "there are more than %d files", LEAT_FILES_MAX);
    int64_t changed_ns = (int64_t)about->st_mtim.tv_sec * 1000000000 + about->st_mtim.tv_nsec;
    *VECTOR_PUSH(&listing->files) =
        (struct listed_file){path, {about->st_ino, (uint64_t)about->st_size, changed_ns}};
    return LEAT_OK;
}

static leat_status walk(struct file_list *listing, const char *folder, const char *pattern,
                        int depth, leat_error *err);

/* `rest` is what the pattern asks of the names under it; "" takes all. */
static leat_status visit(struct file_list *listing, const char *path, const char *rest, int depth,
                         leat_error *err)
{
    struct stat about;
    if (stat(path, &about) != 0) /* It may have gone since its folder was read. */
        return errno == ENOENT ? LEAT_OK : error_system(err, errno, "read %s", path);
    if (S_ISDIR(about.st_mode)) {
        leat_status status = walk(listing, path, rest, depth + 1, err);
        return status == LEAT_NOT_FOUND ? LEAT_OK : status;
    }
    return S_ISREG(about.st_mode) && *rest == '\0' ? add_file(listing, path, &about, err) : LEAT_OK;
}

static leat_status walk(struct file_list *listing, const char *folder, const char *pattern,
                        int depth, leat_error *err)
{
    const char *shown = *folder == '\0' ? "." : folder;
    if (depth > DEPTH_MAX)
        return error_set(err, LEAT_FULL, "folders are nested more than %d deep at %s", DEPTH_MAX,
                         shown);
    struct dirent **entries;
    int count = scandir(shown, &entries, NULL, NULL);
    if (count < 0)
        return error_system(err, errno, "list %s", shown);
    size_t size = strcspn(pattern, "/");
    const char *wanted = size == 0 ? "*" : join(listing, "", bytes_of(pattern, size));
    const char *rest = pattern + size + strspn(pattern + size, "/");
    leat_status status = LEAT_OK;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        bool is_named = size > 0 && strcmp(name, wanted) == 0;
        bool matches = is_named || (fnmatch(wanted, name, 0) == 0 && strcmp(name, ".") != 0 &&
                                    strcmp(name, "..") != 0);
        if (matches && !is_named && is_passed_over(name))
            listing->passed_over++;
        else if (matches && status == LEAT_OK)
            status = visit(listing, join(listing, folder, leat_str(name)), rest, depth, err);
        free(entries[i]);
    }
    free(entries);
    return status;
}

static int compare_files(const void *a, const void *b)
{
    return strcmp(((const struct listed_file *)a)->path, ((const struct listed_file *)b)->path);
}

leat_status file_list_take(struct file_list *listing, const char *path, leat_error *err)
{
    struct stat about;
    const char *pattern = strpbrk(path, "*?[");
    if (stat(path, &about) == 0) {
        if (S_ISREG(about.st_mode))
            return add_file(listing, path, &about, err);
        if (!S_ISDIR(about.st_mode))
            return error_set(err, LEAT_INVALID, "%s is neither a regular file nor a folder", path);
        LEAT_TRY(walk(listing, path, "", 0, err));
    } else if (pattern == NULL) {
        return error_system(err, errno, "read %s", path);
    } else {
        while (pattern > path && pattern[-1] != '/')
            pattern--;
        const char *folder = join(listing, "", bytes_of(path, (size_t)(pattern - path)));
        LEAT_TRY(walk(listing, folder, pattern, 0, err));
    }
    if (listing->files.count > 1)
        qsort(listing->files.items, listing->files.count, sizeof(struct listed_file),
              compare_files);
    return LEAT_OK;
}

const struct listed_file *file_list_find(const struct file_list *listing, const char *path)
{
    if (listing->files.count == 0)
        return NULL;
    return bsearch(&(struct listed_file){.path = path}, listing->files.items, listing->files.count,
                   sizeof(struct listed_file), compare_files);
}

void file_list_free(struct file_list *listing)
{
    arena_free(&listing->arena);
    free(listing->files.items);
    *listing = (struct file_list){0};
}
