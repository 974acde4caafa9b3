/* One file of a source, and how far it has been read.
 *   I1  The fingerprint covers every byte that was given to the reader, and is checked after each
 *       read. So no row is made from a file other than the one that the position is in.
 *   I2  It can be closed at any time, and goes on from its place when it is next read. */
#pragma once

#include "client/stream/connect/file_list.h"
#include "client/stream/connect/text_input.h"
#include "common/base/fingerprint.h"

/* A split's feeder. */
struct input_file {
    struct split *split;
    /* These are saved. */
    struct text_place place;
    struct fingerprint fingerprint;
    uint64_t inode;
    bool is_drained; /* It had no more whole rows when it was last read or looked at. */

    struct file_facts seen; /* At the last scan; zero before the first. */
    int64_t drained_ms;
    int fd; /* -1 while it is closed. */
    struct text_input input;
};

/* Takes up the split's saved position, if it has one. */
struct input_file *input_file_new(struct source *source, struct split *split);
void input_file_free(struct input_file *file);
void input_file_close(struct input_file *file);
void input_file_save(struct source *source, struct input_file *file);

/* Whether the file now at `path` starts with what was read from this one. */
bool input_file_matches(const struct input_file *file, const char *path);
/* Whether it is open, and longer than what was read. */
bool input_file_has_grown(const struct input_file *file);

enum file_progress {
    FILE_HAS_MORE,
    FILE_DRAINED, /* If it cannot grow, that is its end. */
    FILE_CHANGED, /* It no longer holds what was read. */
    FILE_GONE,
};

/* Emits up to a batch. It may fail the flow. */
enum file_progress input_file_read(struct source *source, struct input_file *file,
                                   const struct read_options *options, bool may_grow,
                                   struct text_scratch *scratch);
