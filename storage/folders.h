/* Listing a folder. folders.c also holds what the store does to whole topic folders. */
#pragma once

#include "common/base/fs.h"

struct name_list {
    char **items;
    size_t count;
    size_t capacity;
};

/* A folder that is missing is empty. Free the list in any case. */
MUST_USE leat_status folder_list(struct fs *fs, const char *path, struct name_list *names,
                                 leat_error *err);
void name_list_free(struct name_list *names);
