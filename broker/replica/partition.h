/* A partition as this node has it: its assignment, its log, its producers, and those who wait on
 * it. Any thread may call; each call takes the partition's lock. */
#pragma once

#include "broker/cluster/assignment.h"
#include "broker/settings.h"
#include "broker/timekeeper.h"
#include "common/base/list.h"
#include "common/wire/messages.h"
#include "storage/store.h"

#include <stdatomic.h>

struct partition;

/* What lets the store keep a partition beside each log. The caller adds `unblocked` and `failed`.
 */
struct store_hooks partition_store_hooks(void);

/* Finds or makes the partition, and touches no file. Each call needs a partition_release(). */
struct partition *partition_open(struct store *store, struct log_id id);
struct partition *partition_retain(struct partition *partition);
void partition_release(struct partition *partition);
/* For the calls that need no lock. */
struct log *partition_log(struct partition *partition);

int32_t partition_leader_epoch(struct partition *partition);

struct partition_status {
    int64_t start;
    int64_t high_watermark;
    uint64_t size_bytes;
};

struct partition_status partition_status(struct partition *partition);
/* When the record at `offset`, or the next there is, was appended: by the broker's clock, and at
 * most a second early. -1 if there is none. May block. */
int64_t partition_append_time_ms(struct partition *partition, int64_t offset);

enum role {
    ROLE_NONE, /* This node is no replica, or the partition has no leader. */
    ROLE_FOLLOWER,
    ROLE_LEADER,
};

struct partition_view {
    struct log_bounds bounds;
    int64_t high_watermark;  /* Never beyond the durable end. */
    int64_t last_stable;     /* No transaction below it awaits a committed marker. */
    int64_t committed_start; /* On the leader: no replica that could lead starts before this. */
    uint32_t marker_purges;  /* Changes when aborted transactions are forgotten in mid-log. */
    int32_t leader_epoch;
    int32_t leader;
    enum role role;
    /* A leader's watermark has reached its own epoch, and so all that an earlier leader showed. A
     * follower is in sync, and its log agrees with the leader's. */
    bool settled;
    bool in_doubt;    /* The last stable offset is held back by damage: see review.h. */
    bool has_minimum; /* Of in-sync replicas. */
    bool replicated;  /* There is more than one replica. */
};

/* Before the first, it has no replicas and no leader. */
struct assignment partition_assignment(struct partition *partition);
/* The same, but a leader leaves out of `in_sync` the followers that it knows to start after this
 * offset. One may have heard of a deletion that the last leader never got to commit. */
struct assignment partition_assignment_for(struct partition *partition, int64_t offset);

struct partition_view partition_view(struct partition *partition);
/* Checks the leader epoch that a request carries; -1 skips the check. */
int16_t partition_check_epoch(const struct partition_view *view, int32_t epoch);

struct epoch_end {
    int64_t offset;
    int32_t epoch;
};

/* The greatest known epoch up to `epoch`, and where it ends; or -1 and -1. */
struct epoch_end partition_epoch_end(struct partition *partition, int32_t epoch);
/* The epoch that the log's first offset was, or will be, written in. */
int32_t partition_first_epoch(struct partition *partition);

/* A batch opens a transaction only with a permit: its coordinator's word that the partition is in
 * it. The word is asked for after a ticket is taken, and counts only if no marker of that producer
 * has come since, and none from a later coordinator. So a delayed batch or word opens nothing. */
struct txn_ticket {
    bool needed;
    int64_t last_marker;
    int32_t coordinator_epoch; /* Of that marker. */
};

struct txn_permit {
    bool granted;
    int64_t last_marker; /* From the ticket. */
    int32_t coordinator_epoch;
};

struct txn_ticket partition_ticket(struct partition *partition, int64_t producer_id, int16_t epoch);
/* The aborted transactions with a batch or their marker in [from, to). False if the log no longer
 * has all of that, and so may have forgotten some. */
MUST_USE bool partition_aborted(struct partition *partition, int64_t from, int64_t to,
                                struct arena *arena, struct aborted_transaction_array *aborted);
struct described_producer_array partition_describe_producers(struct partition *partition,
                                                             struct arena *arena);

struct append_outcome {
    struct txn_ticket ticket; /* If it is `needed`, nothing happened. */
    bool synced;              /* The batch goes through the journal. */
    int16_t error;
    bool blocked;   /* Nothing happened: try again after the store's `unblocked` hook. */
    bool duplicate; /* Also with KAFKA_DUPLICATE_SEQUENCE_NUMBER, which has no `base_offset`. */
    int64_t base_offset;
    int64_t next_offset; /* It may be acknowledged once the high watermark is here. */
    int64_t max_time_ms;
    int64_t log_start;
    int32_t leader_epoch; /* And only if this node has led in this epoch all the while. */
};

/* Which transaction of its producer a marker is for. */
enum marker_aim {
    MARKER_FOR_ANY,
    MARKER_FOR_OPEN,    /* With none to end, it gets KAFKA_INVALID_TXN_STATE. */
    MARKER_FOR_EARLIER, /* With one open in its own epoch, it gets KAFKA_CONCURRENT_TRANSACTIONS. */
};

/* What the caller makes an append depend on. Zero is nothing. */
struct append_terms {
    /* With too few in sync a new batch gets KAFKA_NOT_ENOUGH_REPLICAS. A duplicate does not, since
     * that would say "not written". */
    bool needs_minimum;
    bool only_in_epoch; /* In another than `leader_epoch` it gets KAFKA_NOT_LEADER_OR_FOLLOWER. */
    int32_t leader_epoch;
    struct txn_permit permit;
    enum marker_aim marker_aim;
};

/* Appends a valid batch and sends it on to the followers, unless its producer has sent it before.
 * A node that does not lead says KAFKA_NOT_LEADER_OR_FOLLOWER. `err` explains any error. Follow
 * with store_commit(). Transactional batches and markers are synced whatever `policy` says. */
struct append_outcome partition_append(struct partition *partition, const struct log_policy *policy,
                                       struct append_terms terms, uint8_t *batch,
                                       struct batch_header *header, int64_t now_ms,
                                       leat_error *err);
/* For a batch that never got that far, and may be sent again: later ones must wait for it. */
void partition_note_refusal(struct partition *partition, const struct batch_header *header,
                            int64_t now_ms);
/* Its topic has the name of a deleted one, whose producers may go on where they were. */
void partition_inherit_producers(struct partition *partition);
struct log_policy partition_policy(const struct topic_config *config, bool internal);
/* Moves the start up to `*offset`, which -1 sets to the high watermark. Only a leader does; one
 * that cannot yet tell where that is says KAFKA_LEADER_NOT_AVAILABLE. Follow with store_commit().
 */
int16_t partition_trim(struct partition *partition, int64_t *offset);
/* Applies the topic's retention if this node leads, and forgets idle producers. Follow with
 * store_commit(). */
void partition_expire(struct partition *partition, const struct topic_config *config,
                      int64_t producer_expiry_ms, int64_t now_ms);
/* Starts a round of compaction, or gives NULL if none is needed. */
struct cleaner *partition_start_cleaning(struct partition *partition,
                                         const struct topic_config *config, size_t memory_bytes,
                                         struct wall_time date);

/* Something that waits on partitions. Its task is posted to its loop at most once a wait. The task
 * starts by ending all its watches and then calls waiter_rearm(); only after that may it be freed.
 */
struct waiter {
    struct task task;
    struct loop *loop;
    atomic_bool woken;
};

/* What a partition is to reach under one leader. */
struct watch_goal {
    int64_t committed_start;
    int64_t high_watermark;
    int64_t last_stable;
    int64_t durable_end;
    int32_t leader_epoch;
    bool needs_minimum; /* Waiting is in vain once too few replicas are in sync. */
    bool unassigned;    /* For the metadata log, which has no role: only `durable_end` counts. */
};

enum goal_state {
    GOAL_AHEAD,
    GOAL_REACHED,
    GOAL_DELETED,
    GOAL_DEPOSED, /* The epoch or the role is over. Whether the goal was reached is unknown. */
    GOAL_TOO_FEW,
};

enum goal_state partition_goal_state(const struct partition_view *view,
                                     const struct watch_goal *goal);

/* Zero is not watching. */
struct watch {
    struct list link;
    struct partition *partition;
    struct waiter *waiter;
    struct watch_goal goal;
};

/* From any thread. */
void waiter_wake(struct waiter *waiter);
void waiter_rearm(struct waiter *waiter);
/* Wakes the waiter once the goal is no longer ahead, which may be at once. The caller keeps the
 * partition alive meanwhile. */
void watch_start(struct watch *watch, struct waiter *waiter, struct partition *partition,
                 struct watch_goal goal);
void watch_end(struct watch *watch);

/* The offsets that a Fetch reports. */
struct partition_marks {
    int64_t start;
    int64_t last_stable;
    int64_t high_watermark;
};

static inline bool partition_marks_equal(struct partition_marks a, struct partition_marks b)
{
    return a.start == b.start && a.last_stable == b.last_stable &&
           a.high_watermark == b.high_watermark;
}

struct change_watch {
    struct watch watch; /* It has no waiter. */
    struct partition_marks marks;
    void (*changed)(struct change_watch *watch);
};

/* Calls `changed` once, when the partition is no longer settled in this epoch with these marks,
 * which may be at once. That is on any thread, under the partition's lock, and never after
 * watch_end() has returned. The caller keeps the partition alive until then. */
void watch_for_change(struct change_watch *watch, struct partition *partition, int32_t leader_epoch,
                      struct partition_marks marks, void (*changed)(struct change_watch *watch));
