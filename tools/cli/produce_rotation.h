/* Tells a followed file from the ones that came before and after it, whatever they are now called.
 * A rename keeps a file's inode and a copy keeps its bytes; inodes are reused, so bytes decide. */
#pragma once

#include "common/base/fingerprint.h"

struct file_identity {
    uint64_t inode;
    struct fingerprint fingerprint;
    /* No earlier file was changed after this time, and every later one was. */
    int64_t changed_ns;
};

struct log_file {
    int fd;
    char *path; /* As it was when opened. */
    uint64_t inode;
    uint64_t size;
    int64_t changed_ns;
};

typedef VECTOR(struct log_file) log_files;

/* LEAT_NOT_FOUND if it is missing, and LEAT_INVALID if it is not a regular file. */
MUST_USE leat_status log_file_open(const char *path, struct log_file *file, leat_error *err);
/* Brings `size` and `changed_ns` up to date. */
void log_file_refresh(struct log_file *file);
void log_file_close(struct log_file *file);
/* Closes them all, and leaves the list empty. */
void log_files_close(log_files *files);
bool log_files_have(const log_files *files, uint64_t inode);

/* Appends the file that was at `path` and had this identity, or its copy. False if it is gone. */
MUST_USE bool rotation_find(const char *path, const struct file_identity *identity,
                            log_files *files);
/* Appends, oldest first, the files that have been rotated away from `path`, were changed after
 * `changed_ns`, and are not in the list already. The list's last file shows how they are named. */
void rotation_find_later(const char *path, int64_t changed_ns, log_files *files);
