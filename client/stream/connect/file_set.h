/* The files that one task of a source reads, kept in step with what is at the path.
 *   F1  Every file that a scan finds is a split before any of them is read. So each holds time back
 *       until it has had its turn, and the order of turns makes no row late.
 *   F2  A file that is not what its position says fails the flow, unless the user accepts changes.
 *   F3  At most OPEN_FILES_MAX are open. */
#pragma once

#include "client/stream/connect/input_file.h"

#define OPEN_FILES_MAX 16

struct file_set {
    struct source *source;
    const leat_files *options;
    VECTOR(struct input_file *) files;       /* In the order of their names, after a scan. */
    struct input_file *open[OPEN_FILES_MAX]; /* The one being read comes first. */
    struct input_file *current;              /* Whose turn it is, or NULL. */
    bool has_scanned;
    bool has_unread; /* Set when some file may not be drained. */
};

/* Takes up the source's splits. */
void file_set_open(struct file_set *set, struct source *source, const leat_files *options);
/* Harmless on zero. */
void file_set_close(struct file_set *set);
void file_set_scan(struct file_set *set);

/* Makes it `current`, and closes another file if there would be too many. */
void file_set_give_turn(struct file_set *set, struct input_file *file);
void file_set_shut(struct file_set *set, struct input_file *file);
/* For a file that no longer holds what was read from it. */
void file_set_start_over(struct file_set *set, struct input_file *file);
