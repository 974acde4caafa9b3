/* Where --follow has got to in one file, for one topic of one cluster. It is kept twice. NAME is
 * replaced atomically and synced, now and then, and outlives a power cut. NAME.latest is written
 * in place at every acknowledgement and never synced, and outlives the process. Of those that are
 * whole, the one with the higher sequence number holds. docs/formats.md has the layout. */
#pragma once

#include "client/format/row_reader.h"
#include "tools/cli/produce_rotation.h"

struct bookmark {
    struct file_identity identity;
    uint64_t hole_bytes; /* Zeros at the start of the file, which `position` does not count. */
    struct row_position position;
    char *header; /* Owned; NULL unless a table's header is known. */
};

/* Copies `from` over `to`, header and all. */
void bookmark_assign(struct bookmark *to, const struct bookmark *from);
void bookmark_free(struct bookmark *bookmark);

struct bookmark_store;

/* `folder` is NULL for $XDG_STATE_HOME/leat/follow, or the same under ~/.local/state. LEAT_BUSY
 * if another process follows the same file into the same topic. */
MUST_USE leat_status bookmark_store_open(const char *folder, const char *cluster, const char *topic,
                                         const char *path, struct bookmark_store **store,
                                         leat_error *err);
void bookmark_store_close(struct bookmark_store *store);

/* LEAT_NOT_FOUND, without a message, if there is none. */
MUST_USE leat_status bookmark_load(struct bookmark_store *store, struct bookmark *bookmark,
                                   leat_error *err);
MUST_USE leat_status bookmark_save(struct bookmark_store *store, const struct bookmark *bookmark,
                                   leat_error *err);
/* Makes the last save durable, unless it already is. */
MUST_USE leat_status bookmark_sync(struct bookmark_store *store, leat_error *err);
