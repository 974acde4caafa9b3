#include "tools/cli/produce_rotation.h"

#include "common/base/error.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define DIGITS "0123456789"

static int64_t changed_ns_of(const struct stat *about)
{
    return (int64_t)about->st_mtim.tv_sec * 1000000000 + about->st_mtim.tv_nsec;
}

leat_status log_file_open(const char *path, struct log_file *file, leat_error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* Opening a pipe would wait. */
    if (fd < 0)
        return error_system(err, errno, "read %s", path);
    struct stat about;
    if (fstat(fd, &about) != 0 || !S_ISREG(about.st_mode)) {
        (void)close(fd);
        return error_set(err, LEAT_INVALID,
                         "%s is not a regular file; a pipe is read as it fills without --follow",
                         path);
    }
    *file = (struct log_file){fd, mem_strdup(path), about.st_ino, (uint64_t)about.st_size,
                              changed_ns_of(&about)};
    return LEAT_OK;
}

void log_file_refresh(struct log_file *file)
{
    struct stat about;
    if (fstat(file->fd, &about) != 0)
        return;
    file->size = (uint64_t)about.st_size;
    file->changed_ns = changed_ns_of(&about);
}

void log_file_close(struct log_file *file)
{
    if (file->path != NULL)
        (void)close(file->fd);
    free(file->path);
    *file = (struct log_file){0};
}

void log_files_close(log_files *files)
{
    for (size_t i = 0; i < files->count; i++)
        log_file_close(&files->items[i]);
    free(files->items);
    *files = (log_files){0};
}

bool log_files_have(const log_files *files, uint64_t inode)
{
    for (size_t i = 0; i < files->count; i++)
        if (files->items[i].inode == inode)
            return true;
    return false;
}

static void hand_over(struct log_file *file, log_files *to)
{
    *VECTOR_PUSH(to) = *file;
    *file = (struct log_file){0};
}

static const char *name_in(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash == NULL ? path : slash + 1;
}

/* app.log.1 and app.log-20240131, for app.log. */
static bool has_rotation_suffix(const char *name, const char *live_name)
{
    size_t size = strlen(live_name);
    return strncmp(name, live_name, size) == 0 && name[size] != '\0' &&
           name[size + strspn(name + size, DIGITS ".-_:T")] == '\0';
}

static bool differ_only_in_numbers(const char *a, const char *b)
{
    for (;; a++, b++) {
        size_t a_digits = strspn(a, DIGITS);
        size_t b_digits = strspn(b, DIGITS);
        a += a_digits;
        b += b_digits;
        if ((a_digits == 0) != (b_digits == 0) || *a != *b)
            return false;
        if (*a == '\0')
            return true;
    }
}

/* File times move in steps of milliseconds, so names break a tie: app.log.2 is older than
 * app.log.1, and one date older than the next. */
static int compare_names(const char *a, const char *b)
{
    size_t digits = 0;
    for (const char *at = name_in(a); *at != '\0'; at++)
        digits += *at >= '0' && *at <= '9';
    int order = strverscmp(name_in(a), name_in(b));
    return digits >= strlen("20240131") ? order : -order;
}

static int compare_ages(const void *left, const void *right)
{
    const struct log_file *a = left;
    const struct log_file *b = right;
    if (a->changed_ns != b->changed_ns)
        return a->changed_ns < b->changed_ns ? -1 : 1;
    return compare_names(a->path, b->path);
}

/* The other files of a followed file's folder that may have something to do with it. */
struct neighbours {
    char *live_path; /* With links followed, since it is their target that rotates. */
    log_files files; /* Oldest first. */
};

static void neighbours_open(struct neighbours *found, const char *path, int64_t changed_ns,
                            const uint64_t *inode)
{
    char *target = realpath(path, NULL);
    *found = (struct neighbours){.live_path = target != NULL ? target : mem_strdup(path)};
    const char *live_name = name_in(found->live_path);
    size_t stem_size = strcspn(live_name, "." DIGITS);
    char *folder = mem_format("%.*s", (int)(live_name - found->live_path), found->live_path);
    DIR *listing = opendir(*folder == '\0' ? "." : folder);
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): the listing is this call's own. */
    for (struct dirent *entry; listing != NULL && (entry = readdir(listing)) != NULL;) {
        struct stat about;
        if (strcmp(entry->d_name, live_name) == 0 ||
            fstatat(dirfd(listing), entry->d_name, &about, AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISREG(about.st_mode))
            continue;
        bool is_related = strncmp(entry->d_name, live_name, stem_size) == 0 &&
                          changed_ns_of(&about) >= changed_ns;
        char *full = mem_format("%s%s", folder, entry->d_name);
        struct log_file file;
        if ((is_related || (inode != NULL && about.st_ino == *inode)) &&
            log_file_open(full, &file, NULL) == LEAT_OK)
            hand_over(&file, &found->files);
        free(full);
    }
    if (listing != NULL)
        (void)closedir(listing);
    free(folder);
    if (found->files.count > 1)
        qsort(found->files.items, found->files.count, sizeof(struct log_file), compare_ages);
}

static void neighbours_close(struct neighbours *found)
{
    log_files_close(&found->files);
    free(found->live_path);
}

/* A copy of a file that has not been truncated since is a backup, with nothing of its own. */
static bool is_start_of(const struct log_file *copy, const struct log_file *live)
{
    struct fingerprint whole;
    return live->path != NULL && fingerprint_take(copy->fd, copy->size, &whole) &&
           fingerprint_matches(live->fd, &whole);
}

enum likeness {
    UNRELATED,
    EARLIER_COPY, /* It was made before the last bytes that we read were written. */
    STILL_LIVE,
    COPY,
    RENAMED,
};

static enum likeness judge(const struct log_file *file, const struct log_file *live,
                           const char *live_name, const struct file_identity *identity)
{
    const struct fingerprint *known = &identity->fingerprint;
    bool matches = fingerprint_matches(file->fd, known);
    if (matches && file->inode == identity->inode)
        return RENAMED;
    bool may_be_rotated = has_rotation_suffix(name_in(file->path), live_name);
    /* Little or nothing of a file matches by chance, so then its name and age must speak too. */
    bool is_telling = known->size >= FINGERPRINT_END_BYTES || (known->size > 0 && may_be_rotated) ||
                      (may_be_rotated && file->changed_ns > identity->changed_ns);
    if (matches && !is_start_of(file, live) &&
        (is_telling ||
         (known->size > 0 && (live->path == NULL || !fingerprint_matches(live->fd, known)))))
        return COPY;
    struct fingerprint head;
    bool starts_alike = fingerprint_take(file->fd, FINGERPRINT_END_BYTES, &head) &&
                        head.head_crc == known->head_crc;
    return may_be_rotated && starts_alike && file->size < known->size ? EARLIER_COPY : UNRELATED;
}

bool rotation_find(const char *path, const struct file_identity *identity, log_files *files)
{
    struct log_file live = {0};
    bool is_live = log_file_open(path, &live, NULL) == LEAT_OK &&
                   fingerprint_matches(live.fd, &identity->fingerprint);
    struct log_file *best = &live;
    enum likeness best_likeness = is_live ? STILL_LIVE : UNRELATED;
    struct neighbours found;
    const int64_t copy_lead_ns = INT64_C(60) * 1000000000;
    neighbours_open(&found, path, identity->changed_ns - copy_lead_ns, &identity->inode);
    for (size_t i = 0; i < found.files.count; i++) {
        struct log_file *file = &found.files.items[i];
        enum likeness likeness = judge(file, &live, name_in(found.live_path), identity);
        if (likeness == COPY && file->changed_ns <= identity->changed_ns)
            likeness = EARLIER_COPY;
        /* Of copies made since, the first is ours; of those made before, the last. */
        if (likeness > best_likeness || (likeness == EARLIER_COPY && best_likeness == likeness)) {
            best = file;
            best_likeness = likeness;
        }
    }
    if (best_likeness != UNRELATED)
        hand_over(best, files);
    neighbours_close(&found);
    log_file_close(&live);
    return best_likeness != UNRELATED;
}

/* The name that a file has now among its neighbours, or NULL. */
static char *present_name(const struct neighbours *found, uint64_t inode)
{
    for (size_t i = 0; i < found->files.count; i++)
        if (found->files.items[i].inode == inode)
            return mem_strdup(name_in(found->files.items[i].path));
    return NULL;
}

void rotation_find_later(const char *path, int64_t changed_ns, log_files *files)
{
    const uint64_t *last = files->count == 0 ? NULL : &files->items[files->count - 1].inode;
    struct neighbours found;
    neighbours_open(&found, path, changed_ns, last);
    char *model = last == NULL ? NULL : present_name(&found, *last);
    for (size_t i = 0; i < found.files.count; i++) {
        struct log_file *file = &found.files.items[i];
        const char *name = name_in(file->path);
        bool is_like_model = model != NULL && differ_only_in_numbers(name, model);
        bool is_later =
            file->changed_ns > changed_ns || (is_like_model && compare_names(name, model) > 0);
        if (is_later && !log_files_have(files, file->inode) &&
            (is_like_model || has_rotation_suffix(name, name_in(found.live_path))))
            hand_over(file, files);
    }
    free(model);
    neighbours_close(&found);
}
