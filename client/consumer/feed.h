/* A feed: one assigned partition, with the fetched bytes that the application has yet to read.
 *   F1  finished <= position <= fetch_offset, and the chunks hold all between the last two.
 *   F2  Only the application's thread adds and removes feeds. So a reply finds its feeds by name,
 *       and applies only to those whose `request` is still its own.
 *   F3  While the cursor is on a feed, the application's thread moves `position` and `finished`
 *       without the lock, and nobody else moves them.
 *   F4  `read_epoch` is never older than the record before `finished` or `position`. An older one
 *       would make a leader report a cut where there is none; a newer one does no harm. */
#pragma once

#include "client/consumer/aborted.h"
#include "client/core/lookup.h"
#include "client/core/offsets.h"
#include "client/core/wait.h"

/* The memory of one Fetch response. */
struct frame {
    struct list node; /* Once it is spent. */
    void *memory;
    size_t size;
    unsigned chunks;
};

/* Whole batches of one partition. */
struct chunk {
    struct list node;
    struct frame *frame;
    leat_bytes batches;
    struct aborted aborted;
};

enum feed_state {
    FEED_NEEDS_COMMITTED,
    FEED_NEEDS_LOOKUP,
    FEED_READY,
    FEED_STUCK, /* Its offset is gone, and the policy is to fail. */
};

struct feed {
    struct topic *topic;
    int32_t partition;
    uint32_t incarnation; /* Of the topic that the offsets belong to. */
    enum feed_state state;
    bool announced; /* The application has been told of it. */
    bool paused;
    struct lookup lookup;
    uint64_t request;        /* The tag of the request that it is in, or 0. */
    const struct link *link; /* That took the request, if it went to a leader or a follower. */
    struct backoff backoff;
    int32_t leader_epoch; /* The latest seen. A later one ends the backoff, and the following. */
    int32_t follower;     /* Where to fetch instead of at the leader, or -1. */
    int64_t review_at_ms; /* When the leader is next asked for a follower. */
    uint64_t ticket; /* Metadata that should know the partition; 0 once that has been checked. */

    int64_t fetch_offset;
    int32_t fetch_epoch; /* The leader epoch of the last batch fetched, or -1. */
    uint64_t served;     /* The tag of the last fetch that brought it any. */
    struct list chunks;
    _Atomic int64_t position;   /* The next offset for the application. */
    _Atomic int64_t finished;   /* It is done with all before this. */
    _Atomic int32_t read_epoch; /* The leader epoch of the last batch read, or -1. */

    int64_t submitted; /* What `finished` was at the last commit. */
    int64_t committed;
    int64_t origin;  /* Where it was first placed. */
    bool has_unsent; /* Records were received that no commit covers. The application's own. */
    int64_t earliest;
    int64_t latest;       /* The end of what this consumer may read. */
    bool latest_is_fresh; /* A fetch has answered since the feed was last placed. */
    bool has_undecided;   /* Beyond `latest` lie the records of open transactions. */
    int64_t confirmed_ms; /* When a broker last answered for it, be it with "no change". */
    int64_t reported_end;

    const char *gone_reason; /* Set from when an offset is found gone until another is chosen. */
    int64_t notice_offset;
    leat_error *notice; /* For the application, ahead of the chunks. */
};

static inline int64_t feed_position(const struct feed *feed)
{
    return atomic_load_explicit(&feed->position, memory_order_relaxed);
}

static inline int64_t feed_finished(const struct feed *feed)
{
    return atomic_load_explicit(&feed->finished, memory_order_acquire);
}

static inline void feed_finish_received(struct feed *feed)
{
    atomic_store_explicit(&feed->finished, feed_position(feed), memory_order_release);
}

static inline int64_t feed_lag(const struct feed *feed)
{
    int64_t position = feed_position(feed);
    return position < 0 || feed->latest < 0 ? LEAT_NO_OFFSET : MAX(feed->latest - position, 0);
}

static inline struct leader feed_leader(const struct feed *feed)
{
    return topic_leader(feed->topic, feed->partition);
}

static inline int32_t feed_source(const struct feed *feed)
{
    return feed->state == FEED_READY && feed->follower >= 0 ? feed->follower
                                                            : feed_leader(feed).node;
}

static inline leat_offset feed_place(const struct feed *feed, int64_t offset)
{
    return offset_of(feed->topic->name, feed->partition, offset);
}

/* NULL if it is not assigned. */
struct feed *feed_find(const leat_consumer *consumer, leat_bytes topic, int32_t partition);
/* Whether the application has finished with all that was fetched. */
bool feed_is_drained(const leat_consumer *consumer, const struct feed *feed);
/* How far the application has received each. The names are the metadata's. */
leat_offsets feeds_received(const leat_consumer *consumer, struct arena *arena);
/* The leader epoch to commit with an offset, by which whoever resumes there can tell whether the
 * log has since been cut. `feed` may be NULL. */
int32_t feed_epoch_at(const struct feed *feed, int64_t offset);
/* Adds those of `wanted` that are not assigned yet. Each starts from the group's commit, or else
 * from the subscription's `from`. */
void feeds_add(leat_consumer *consumer, leat_offsets wanted);
/* Removes those that are in `listed`, or else those that are not. */
void feeds_remove(leat_consumer *consumer, leat_offsets listed, bool if_listed);

/* Each forgets what was fetched. The first leaves the position as it is. */
void feed_rewind(leat_consumer *consumer, struct feed *feed);
void feed_place_at(leat_consumer *consumer, struct feed *feed, int64_t offset);
void feed_look_up(leat_consumer *consumer, struct feed *feed, leat_where where);
/* To the group's commit, or failing that its origin. */
void feed_go_back(leat_consumer *consumer, struct feed *feed);

/* On the loop, for a feed that has been read as far as it was fetched: its next offset is not in
 * the log. The log goes on at `resume_at`, or if that is LEAT_NO_OFFSET wherever the policy says.
 */
void feed_note_gone(leat_consumer *consumer, struct feed *feed, const char *reason,
                    int64_t resume_at);
/* On the loop: places a feed whose look-up is done. */
void feed_note_found(leat_consumer *consumer, struct feed *feed, int64_t offset);
/* On the loop: backs off after a broker's error, and tells the application of one that will last.
 */
void feed_note_error(leat_consumer *consumer, struct feed *feed, const leat_error *error);

void chunk_free(leat_consumer *consumer, struct chunk *chunk);
/* On the loop: hands it the memory of the large frames that have been read. */
void frames_recycle(leat_consumer *consumer);
