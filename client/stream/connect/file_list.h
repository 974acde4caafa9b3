/* The files that a path stands for: itself, all under a folder, or those that a pattern matches. */
#pragma once

#include "common/base/arena.h"

/* What changes when a file does. */
struct file_facts {
    uint64_t inode;
    uint64_t size;
    int64_t changed_ns;
};

struct listed_file {
    const char *path;
    struct file_facts facts;
};

/* Zero is empty. */
struct file_list {
    struct arena arena;
    VECTOR(struct listed_file) files; /* In the byte order of their paths. */
    size_t passed_over;               /* Hidden and temporary ones. */
};

/* Fills an empty listing. It may stay empty, but the file or folder that `path` starts from must
 * exist. LEAT_FULL beyond LEAT_FILES_MAX. */
MUST_USE leat_status file_list_take(struct file_list *listing, const char *path, leat_error *err);
/* NULL if it is not listed. */
const struct listed_file *file_list_find(const struct file_list *listing, const char *path);
void file_list_free(struct file_list *listing);
