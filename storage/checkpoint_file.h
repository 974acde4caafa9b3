/* The record of every log's state, kept in two identical files so that damage to one loses nothing.
 * A file is a run of checkpoints, each padded to whole blocks. The first holds every log, and each
 * later one those that changed. When the later ones outgrow the first, the files are replaced.
 *
 * A checkpoint:  0 CRC-32C of the rest (4)   4 format (4)   8 number (8)   16 size (8)
 *               24 folder id (16)   40 journal salt (8)   48 ring size (8)   56 place (8)
 *               64 entry number (8)   72 flags (1)   73 records
 * A record:      0 kind (1)   1 topic id (16)   17 partition (4)   21 size (4)   25 state
 *
 * Kind 1 is a log, with its state as log_state.h has it. Kind 2 says that a topic is gone, and kind
 * 3 that it was unsynced at a crash. */
#pragma once

#include "common/base/table.h"
#include "storage/journal.h"
#include "storage/past.h"
#include "storage/store.h"

struct checkpoint_header {
    uint64_t number;
    struct journal_cut cut;
    bool clean; /* The broker stopped here, and left no file to remove. */
};

/* Build a checkpoint in an empty buffer: start, deleted topics, logs, finish. */
void checkpoint_start(struct buffer *out, struct store_past past);
void checkpoint_add_deleted_topic(struct buffer *out, struct uuid topic);
void checkpoint_add_log(struct buffer *out, struct log_id id, leat_bytes state,
                        leat_bytes last_block);
void checkpoint_finish(struct buffer *out, struct uuid folder_id,
                       const struct checkpoint_header *header);

/* Each is durable in both files when it returns. After LEAT_NO_SPACE it may be tried again. */
MUST_USE leat_status checkpoint_file_replace(struct store *store, leat_bytes checkpoint,
                                             leat_error *err);
MUST_USE leat_status checkpoint_file_append(struct store *store, uint64_t position,
                                            leat_bytes checkpoint, leat_error *err);

struct checkpoint_contents {
    struct checkpoint_header header; /* The last one's. */
    struct past past;                /* Likewise. */
    struct buffer file;
    struct table logs;
    struct table deleted_topics;
};

/* Reads the better of the two files. LEAT_NOT_FOUND if there is neither. Free it in any case. */
MUST_USE leat_status checkpoint_file_load(struct store *store, struct checkpoint_contents *contents,
                                          leat_error *err);
/* Gives each log's latest state, which points into `contents`. `*cursor` starts at 0. */
bool checkpoint_next_log(const struct checkpoint_contents *contents, size_t *cursor,
                         struct log_id *id, leat_bytes *state);
void checkpoint_contents_free(struct checkpoint_contents *contents);
