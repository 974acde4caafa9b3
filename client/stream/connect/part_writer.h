/* Puts committed bytes into a folder so that each file appears exactly once, whole and synced,
 * however often and by however many processes the same deliveries are made.
 *
 *   .leat-WRITER/N/N      the part being written
 *   .leat-WRITER/N+1/N    the same once it is sealed, by renaming its folder
 *   NAME                  the same once it is published, by renaming the file
 *
 *   P1  A part's bytes are all committed, so whoever writes them writes the same at the same place.
 *   P2  A part can be created only while its folder has its number. So once sealed it cannot come
 *       back, and it is published once even if a reader has since taken the file away.
 *   P3  A delivery starts on a block, since a torn write can spoil the whole of the block it is in.
 *   P4  When a delivery succeeds it is durable, whichever process did the work. */
#pragma once

#include "common/base/fs.h"

struct delivery {
    const char *writer;
    uint64_t number; /* Of the part. A writer's are delivered in order, from 0. */
    uint64_t offset;
    leat_bytes bytes;
    const char *name; /* To publish it under; NULL if more is to come. */
};

MUST_USE leat_status part_deliver(struct fs *fs, const struct delivery *delivery, leat_error *err);
/* Removes what is hidden, for a writer whose deliveries will never be made again. */
void part_forget_writer(struct fs *fs, const char *writer);
