/* The journal: one ring of a fixed size, through which every log is made durable.
 *   J1  Entries are numbered, and become durable in that order.
 *   J2  A group starts on a block boundary, and is written only after the one before it is synced.
 *       So a torn write damages no acknowledged byte, and only the last group can be torn.
 *   J3  A group's checksum covers its place in the ring and a salt drawn at each start, so what an
 *       earlier lap or an earlier run left behind never passes as new.
 * There is no timer: a sync starts when asked for, and what arrives meanwhile joins the next.
 *
 * A group:   0 CRC-32C of the rest (4)    4 format (4)    8 salt (8)    16 place (8)
 *           24 first entry's number (8)   32 size (4)    36 entries, then zeros to a whole block
 * An entry:  0 kind (1)    1 topic id (16)    17 partition (4)    21 offset (8)    29 position (4)
 *           33 append time (8)    41 head size (4)    45 tail size (2)    47 generation (4)
 *           51 head, then tail */
#pragma once

#include "common/base/fs.h"
#include "common/base/reader.h"
#include "storage/log.h"

struct store;
struct segment;
struct journal;

enum journal_kind {
    /* A batch at `position` of the segment whose base is `offset`. `head` is all of it, or else the
     * middle was synced in the segment before this entry was written, and `tail` is its end. */
    JOURNAL_APPEND = 1,
    /* The log's start moves to `offset`. */
    JOURNAL_TRIM = 2,
    /* `head` is the unfinished block at `position` of the segment whose base is `offset`. */
    JOURNAL_WAKE = 3,
    /* The same, and the appends that follow are in the segments alone. */
    JOURNAL_WAKE_UNJOURNALLED = 4,
    /* The log ends at `offset`, which is at `position` of its segment. `head` is its next
     * generation (4). */
    JOURNAL_TRUNCATE = 5,
    /* The log is empty, and starts at `offset`. `head` is the same. */
    JOURNAL_RESET = 6,
    /* The log that this one is a copy of has lost tombstones below `offset`. */
    JOURNAL_PURGED = 7,
};

struct journal_entry {
    enum journal_kind kind;
    struct log_id log;   /* Set on replay. */
    uint32_t generation; /* The log's, before this entry. */
    uint32_t position;
    int64_t offset;
    int64_t append_ms;
    leat_bytes head;
    leat_bytes tail;
};

/* Where a replay starts. A place counts bytes since the start of the run, and wraps in the file. */
struct journal_cut {
    uint64_t salt;
    uint64_t ring_bytes;
    uint64_t place;
    uint64_t sequence; /* The checkpoint covers the entries up to this one. */
};

enum {
    JOURNAL_GROUP_HEADER_BYTES = 36,
    JOURNAL_ENTRY_HEADER_BYTES = 51,
};

static inline size_t round_up_to_block(size_t size)
{
    return (size + FS_BLOCK_BYTES - 1) / FS_BLOCK_BYTES * FS_BLOCK_BYTES;
}

/* A group takes no more entries once it has this many bytes, and no entry is much larger. */
static inline size_t journal_group_bytes(uint64_t ring_bytes)
{
    return (size_t)MIN(ring_bytes / 8, (uint64_t)2 << 20);
}

/* Makes an empty journal, with a new salt, over the file. It writes nothing until it is used. */
MUST_USE leat_status journal_open(struct store *store, struct journal **journal, leat_error *err);
/* Gives back the space of a ring that was larger before. For once a checkpoint has the new salt. */
MUST_USE leat_status journal_shrink_file(struct journal *journal, leat_error *err);
void journal_free(struct journal *journal);

/* With the log's lock held, and its state already changed. Copies the entry. Once it is durable,
 * the log's bounds move. `sync_first`, if not NULL, is synced before the entry is written. */
void journal_add(struct journal *journal, struct log *log, const struct journal_entry *entry,
                 struct segment *sync_first);
/* Whether so much is waiting that appends should. If so, the `unblocked` hook will follow. */
bool journal_is_behind(struct journal *journal);
/* Whether any entry has yet to become durable. */
bool journal_has_work(struct journal *journal);
void journal_commit(struct journal *journal);
/* Frees its buffers if it is idle. */
void journal_rest(struct journal *journal);

struct journal_cut journal_cut(struct journal *journal);
/* A checkpoint has made everything before the cut needless. */
void journal_release(struct journal *journal, struct journal_cut cut);

struct journal_reader {
    void *context;
    leat_status (*entry)(void *context, uint64_t sequence, const struct journal_entry *entry,
                         leat_error *err);
    /* Entries that were durable are unreadable at this byte of the file. Replay goes on after them.
     */
    void (*damage)(void *context, uint64_t position);
};

/* Gives the entries after the cut, in order. A torn last group ends it quietly. */
MUST_USE leat_status journal_replay(struct store *store, struct journal_cut cut,
                                    const struct journal_reader *reader, leat_error *err);
