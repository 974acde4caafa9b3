/* One partition's log: batches in offset order, over a run of segments.
 *   L1  Offsets strictly increase. Compaction leaves gaps. A power cut leaves none: it takes only
 *       the end of a log that is written without `durable`.
 *   L2  A batch is whole or absent.
 *   L3  No read returns a batch that fails its CRC, or the checksum of its header. */
#pragma once

#include "common/base/fs.h"
#include "common/base/uuid.h"
#include "common/wire/batch.h"

struct log;

struct log_id {
    struct uuid topic;
    int32_t partition;
};

struct log *log_retain(struct log *log);
void log_release(struct log *log);
struct log_id log_id(const struct log *log);
/* The store's user has `owner_bytes` beside each log, zeroed at first. */
void *log_owner(struct log *log);
struct log *log_of_owner(void *owner);

void log_lock(struct log *log);
void log_unlock(struct log *log);

/* ---- With the lock held. None of these waits for the disk. ---- */

struct log_bounds {
    int64_t start;       /* A move of the start shows once it is durable. */
    int64_t durable_end; /* Equal to `end` in a log that is written without `durable`. */
    int64_t end;
    uint64_t appended_bytes; /* Grows with each append; only differences mean anything. */
    bool deleted;
    bool cutting; /* A truncation or a reset is not yet durable. */
    bool saving;  /* The checkpoint for log_save_now() is not yet durable. */
};

struct log_bounds log_bounds(const struct log *log);
uint64_t log_size_bytes(const struct log *log);

struct segment_summary {
    int64_t base_offset;
    int64_t next_offset;
    int64_t last_append_ms;
    uint32_t generation;
    uint32_t size_bytes;
    bool is_cut; /* Its file goes on with batches that are no longer in the log. */
};

/* False if there is no segment with this number. */
bool log_describe_segment(const struct log *log, size_t number, struct segment_summary *summary);

struct log_policy {
    int64_t segment_ms;
    uint32_t segment_bytes;
    uint32_t index_interval_bytes;
    bool durable;   /* Through the journal. Otherwise it is synced at the next checkpoint. */
    bool essential; /* May use the reserve when the disk is full. */
};

/* Gives the valid `batch` the next offsets and header->leader_epoch, there and in `header`, and
 * appends it. Follow with store_commit(). A failure changes nothing. It is LEAT_AGAIN while the log
 * wakes from idleness or the journal is behind: try again after the `unblocked` hook. */
MUST_USE leat_status log_append(struct log *log, const struct log_policy *policy, uint8_t *batch,
                                struct batch_header *header, int64_t now_ms, leat_error *err);
/* Moves the start up to `offset`, which is at most the durable end. Follow with store_commit(). */
void log_trim(struct log *log, int64_t offset);
/* Trims whole segments that are too old or beyond the size; -1 is no limit. Age counts from the
 * last append to a segment. Nothing at or beyond `limit` goes. Follow with store_commit(). */
void log_expire(struct log *log, int64_t retention_ms, int64_t retention_bytes, int64_t limit,
                int64_t now_ms);

/* For a follower: appends a batch that keeps the offsets and the epoch in its header, which must
 * not lie before the log's end or last epoch. It may leave a gap, and an empty log also takes the
 * batch that its end lies in. Otherwise like log_append(). */
MUST_USE leat_status log_append_copy(struct log *log, const struct log_policy *policy,
                                     const uint8_t *batch, const struct batch_header *header,
                                     int64_t append_ms, leat_error *err);
/* Drops every batch that reaches `end` or beyond, with its epochs, and calls the `truncated` hook.
 * The log then ends where its last batch does; or, if it has none, at its start or at `end`,
 * whichever is less. The bounds show it at once, and no earlier append moves the durable end past
 * it afterwards. It is durable no later than the next append is. Follow with store_commit().
 * LEAT_AGAIN is common: a worker looks for the batch. Try again after the `unblocked` hook. */
MUST_USE leat_status log_truncate(struct log *log, int64_t end, leat_error *err);
/* The same, but drops everything, and leaves an empty log that starts at `offset`. Never
 * LEAT_AGAIN. */
MUST_USE leat_status log_reset(struct log *log, int64_t offset, leat_error *err);
/* The epoch of the last batch that it holds or held before a trim; -1 if there is none. */
int32_t log_last_epoch(const struct log *log);
/* Below this, compaction has durably left one record to a key. The `advanced` hook tells of a rise.
 */
int64_t log_cleaned_end(const struct log *log);
/* Compaction has removed no tombstone at or beyond this offset, here or in the log that this one
 * was copied from. A copy that ends before it may hold records that those tombstones deleted. */
int64_t log_purged_end(const struct log *log);
/* Durable no later than the next append is. Follow with store_commit(). */
void log_note_purged(struct log *log, int64_t end);
/* For a copy that is to lead, perhaps unfinished. The offsets beyond its end will name other
 * records, so a purged end that lies there is brought back, as by a cut. */
void log_give_up_copying(struct log *log);

/* A leader epoch, and the first offset written in it. */
struct epoch_start {
    int64_t offset;
    int32_t epoch;
};

/* In rising order. Valid until the lock is released. */
size_t log_epochs(const struct log *log, const struct epoch_start **epochs);
/* Has the next checkpoint save the log, because the owner's state has changed without an append. */
void log_touch(struct log *log);
/* The same, but starts that checkpoint. Appends give LEAT_AGAIN until it is durable, and then the
 * `advanced` and `unblocked` hooks are called. */
void log_save_now(struct log *log);

/* ---- Without the lock. With `cached_only` these give LEAT_AGAIN rather than wait for the disk.
 * Damage is LEAT_CORRUPT, with the file and the offsets named. ---- */

struct log_read {
    int64_t offset;
    int64_t limit; /* No batch that reaches this offset is returned. */
    size_t max_bytes;
    bool at_least_one; /* Return the first batch even if it is over `max_bytes`. */
    bool cached_only;
    bool with_times;
};

/* The batches from this offset on, up to the next mark, were appended at this time. */
struct append_mark {
    int64_t offset;
    int64_t append_ms;
};

struct log_batches {
    leat_bytes bytes;
    VECTOR(struct append_mark) times; /* Only if asked for. */
    bool more;                        /* It stopped short of the limit. */
    /* The bytes lie in one of these. */
    void *memory;
    struct fs_view view;
};

/* Leaves it empty. Harmless after a failed read. */
void log_batches_free(struct log_batches *batches);

/* Whole batches, from the one that holds the offset or else the next. Stops before damage, and
 * fails only if that comes first. LEAT_OUT_OF_RANGE if the offset lies before the start. Bytes that
 * the disk refuses are reported as damage, but give LEAT_IO, since that may pass. */
MUST_USE leat_status log_read(struct log *log, const struct log_read *read,
                              struct log_batches *batches, leat_error *err);

struct log_match {
    int64_t offset; /* -1 if there is none. */
    int64_t time_ms;
    int32_t leader_epoch;
};

/* Asks log_find_time() for the first record with the greatest time. */
#define LOG_GREATEST_TIME INT64_MIN

/* The first record below `limit` whose time is at or after `time_ms`. Blocks. */
MUST_USE leat_status log_find_time(struct log *log, int64_t time_ms, int64_t limit,
                                   struct log_match *match, leat_error *err);
/* When the batch at or after `offset` was appended, at most a second early; or -1. Blocks. */
int64_t log_append_time_ms(struct log *log, int64_t offset);

/* Replaces the damaged offsets in [from, to) with another replica's checked batches for them, which
 * are fewer if it has compacted them. What is sound stays, and so does damage outside the range.
 * A crash before the checkpoint that follows only brings the damage back. LEAT_INVALID if the
 * batches do not fit this log, and LEAT_AGAIN if it is cut meanwhile. Blocks. */
MUST_USE leat_status log_repair(struct log *log, int64_t from, int64_t to, leat_bytes batches,
                                leat_error *err);

/* Checks about `*budget_bytes` of the log from `*offset`, and moves both on. LEAT_END at the end of
 * the log. After damage, `*offset` lies beyond it. Blocks. */
MUST_USE leat_status log_scrub(struct log *log, int64_t *offset, int64_t *budget_bytes,
                               leat_error *err);
