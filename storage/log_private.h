/* A log's fields, for the rest of storage/. Its lock guards all that change.
 *
 * Appending rewrites the block in which the last segment ends, and a torn write can take the whole
 * block with it. So a log is asleep or awake. Waking puts a copy of that block in the journal, each
 * checkpoint of a waking or awake log holds another, and only an awake log is written. Recovery
 * looks at no other. A checkpoint puts a log that has been idle back to sleep. */
#pragma once

#include "storage/segment.h"

enum log_wakefulness {
    LOG_ASLEEP,
    LOG_CALLED, /* It waits for the waker. */
    LOG_WAKING, /* Its entry is in the journal, and not yet durable. */
    LOG_AWAKE,
};

/* Recovery writes unjournalled bytes again, and a second power cut can then tear them. If
 * journalled batches followed, that would leave a hole. So a checkpoint comes between, and appends
 * wait. */
enum log_crossing {
    CROSSING_NONE,
    CROSSING_ASKED,
    CROSSING_TAKEN, /* By a checkpoint that has yet to be recorded. */
};

struct log {
    pthread_mutex_t lock;
    struct store *store;
    struct log_id id;
    atomic_uint references;
    VECTOR(struct segment *) segments;
    VECTOR(struct epoch_start) epochs;
    int64_t start;
    int64_t end;
    int64_t durable_start;
    int64_t durable_end;
    int64_t unsynced_from;   /* The first unjournalled offset that no checkpoint has taken, and */
    int64_t syncing_from;    /* the first that the one under way has; or INT64_MAX. */
    int64_t cleaned_end;     /* Below this, compaction has left one record to a key. */
    int64_t cleaned_taken;   /* The same, as the last checkpoint to start has it, */
    int64_t cleaned_saved;   /* and the last to finish. */
    int64_t next_horizon_ms; /* When the first kept tombstone may go; or INT64_MAX. */
    int64_t held_tombstone;  /* The first that is kept only for another replica; or INT64_MAX. */
    int64_t purged_end;
    struct cut_search *cut_search;
    uint32_t generation;      /* Of the segments that appends start. */
    uint32_t last_generation; /* The greatest that any of its files has had. */
    uint32_t revision;        /* Grows with each cut and repair. */
    int64_t used_ms;          /* By the steady clock. */
    uint64_t appended_bytes;
    uint64_t last_sequence; /* Of its last journal entry. */
    uint64_t marked_group;  /* The journal's own, with the next. */
    uint32_t mark;
    uint8_t wakefulness;
    uint8_t crossing;
    uint8_t saving;        /* For log_save_now(), through the same stages as a crossing. */
    bool unjournalled : 1; /* While awake it is written without `durable`. */
    bool changed : 1;      /* Since a checkpoint last took it. */
    bool listed : 1;       /* It is in the store's `active` list. */
    bool deleted : 1;
    bool cutting : 1;
    max_align_t owner[];
};

struct log *log_new(struct store *store, struct log_id id);

/* The rest need the lock. */

MUST_USE leat_status log_check_writable(const struct log *log, leat_error *err);
/* What lies below this survives a power cut, however it was written. */
int64_t log_synced_end(const struct log *log);
/* The segment that takes appends, or NULL if the next one needs a new segment. */
struct segment *log_active_segment(const struct log *log);
void log_add_segment_take(struct log *log, struct segment *segment);
/* The index of the first segment that ends after `offset`. */
size_t log_find_segment(const struct log *log, int64_t offset);
/* By the epoch table; -1 if that starts later. */
int32_t log_epoch_at(const struct log *log, int64_t offset);
/* Replaces `count` segments with one or none. Their files go after the next checkpoint. */
void log_replace_segments_take(struct log *log, size_t first, size_t count,
                               struct segment *replacement);
/* Accounts for a batch that has been written at the end of the last segment. */
void log_note_batch(struct log *log, const uint8_t *batch, const struct batch_header *header,
                    int64_t append_ms, uint32_t interval_bytes);
/* Compaction has to go over the log again from here. */
void log_mark_dirty(struct log *log, int64_t from);
/* Makes a new start visible, and drops what lies wholly before it. */
void log_set_durable_start(struct log *log, int64_t start);
/* Lets go of the segments, whose files go with the topic's folder. */
void log_mark_deleted(struct log *log);

/* Calls `visit` with each checked batch of the segment, from the one that holds `key.offset` and no
 * earlier than the span that reaches `key.time_ms`, until it gives something other than LEAT_OK.
 * Blocks; call it without the lock. */
typedef leat_status batch_visit(void *context, const uint8_t *batch,
                                const struct batch_header *header, int64_t append_ms,
                                leat_error *err);
struct damage {
    int64_t from;
    int64_t to;
    int64_t append_ms;
    uint32_t position;
};
struct segment_walk {
    struct span_key key; /* Its offset follows the walk, and passes any damage that ends it. */
    batch_visit *visit;
    void *context;
    uint32_t position;    /* After the batch being visited. */
    struct damage damage; /* After LEAT_CORRUPT. */
};
MUST_USE leat_status log_walk_segment(struct log *log, struct segment *segment,
                                      struct segment_walk *walk, leat_error *err);
/* Calls the `damaged` hook. Takes the lock itself. */
void log_tell_damage(struct log *log, const struct damage *damage);
/* The first segment that reaches the key, to release; or NULL. Takes the lock itself. */
struct segment *log_get_segment(struct log *log, struct span_key key);
