/* Reads one path as `tail -F` does: the file that is there, and each that takes its place.
 *   T1  A file is read to its end before the next is begun, even if it was rotated long ago.
 *   T2  Bytes reach the reader only after a check that the file still holds those before them, so
 *       a file that was truncated and has grown again is never read from the middle.
 *   T3  Given `mark`, another tail goes on with the first row that this one has not sent. */
#pragma once

#include "tools/cli/produce_bookmark.h"
#include "tools/cli/produce_sender.h"

/* Set `sender` and `path`, and `mark` if there is one. It must not move once it is started. */
struct tail {
    struct sender *sender;
    const char *path;
    struct bookmark mark; /* Its line is 0 until there is a file. */

    log_files files; /* The one being read, and those that wait their turn. */
    struct row_source source;
    char *earlier_header;
    int64_t later_than_ns; /* Files that were changed after this have not been seen. */
    int64_t quiet_since_ms;
};

MUST_USE leat_status tail_start(struct tail *tail, leat_error *err);
void tail_close(struct tail *tail);
/* Reads up to READ_BYTES into `into`, and sends what rows that makes. LEAT_AGAIN if there was
 * nothing new. Whatever the status, `mark` covers the rows that were sent. */
MUST_USE leat_status tail_step(struct tail *tail, uint8_t *into, struct receipt *receipt,
                               leat_error *err);
