/* A small file of the data folder that is read and replaced whole:
 *
 *     0 magic (8)    8 version (4)    12 body    then a CRC-32C of all before it (4)
 *
 * Every version keeps this frame, so that damage to the version is not taken for a newer format.
 * Both calls block. */
#pragma once

#include "common/base/fs.h"

struct sealed_format {
    const char *name;
    const char *magic;
    uint32_t version;
};

/* Fills the empty `body`. LEAT_NOT_FOUND, LEAT_CORRUPT and LEAT_UNSUPPORTED name the file. */
MUST_USE leat_status sealed_read(struct fs *fs, const struct sealed_format *format,
                                 struct buffer *body, leat_error *err);
/* The body is `head` and then `rest`. After a crash the file is wholly old or wholly new. */
MUST_USE leat_status sealed_write(struct fs *fs, const struct sealed_format *format,
                                  leat_bytes head, leat_bytes rest, leat_error *err);
leat_status sealed_damaged(const struct fs *fs, const struct sealed_format *format,
                           leat_error *err);
