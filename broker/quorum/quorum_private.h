/* What the files of the driver share. Events only change the state and wake the quorum. All that
 * follows from them happens in its next turn (quorum.c), so callbacks may call back in. */
#pragma once

#include "broker/peer/peers.h"
#include "broker/quorum/quorum.h"
#include "broker/quorum/saved.h"
#include "broker/replica/partition.h"
#include "broker/shard.h"

/* A file that is being written on a disk worker. */
struct chore {
    struct job job;
    struct quorum *quorum;
    bool busy;
    atomic_bool done;
    leat_status status;
    leat_error err;
};

/* Something that found the disk full. */
struct setback {
    bool failing;
    int64_t retry_us;
};

struct keeping {
    struct partition *log;
    struct watch watch;
    struct retry blocked;
    bool log_is_stale;
    int64_t sync_due_us; /* Of entries whose sync has been put off; otherwise 0. */
    struct setback log_setback;

    struct chore vote_chore;
    struct vote_file vote; /* As stored, or being stored. */
    bool adopting;         /* The chore gives the folder its cluster id too. */
    struct setback vote_setback;

    struct chore snapshot_chore;
    leat_bytes image; /* Being stored: `own_image`, or the one that Raft has received. */
    struct buffer own_image;
    int64_t own_image_index;
    struct setback snapshot_setback;

    /* What a start would have to replay. */
    size_t replay_bytes;
    size_t replay_entries;
    int64_t replay_us;
    bool snapshot_soon;
};

/* A node that has introduced itself, or is to be expelled. */
struct acquaintance {
    int32_t node;
    int64_t token;
    bool present; /* It has done so in the session that it has now. */
    bool has_cluster;
    bool expelled;
};

struct own_proposal {
    void (*done)(void *context, enum quorum_outcome outcome); /* NULL if there is none. */
    void *context;
    int64_t index; /* 0 once it is refused. */
    int32_t term;
};

struct quorum {
    struct broker *broker;
    struct quorum_machine machine;
    struct raft *raft;
    const struct raft_state *state;
    int64_t token;
    struct uuid cluster_id; /* Known a moment before the folder has it. */
    bool started;
    bool broken;
    struct waiter waiter;
    struct timer *timer;

    int64_t applied_index;
    struct own_proposal proposal;
    struct list waits;
    struct keeping keeping;

    VECTOR(struct acquaintance) acquaintances;
    struct raft_members expected; /* As broker->peers has been told. */
    uint64_t expected_version;
    int64_t expected_index; /* Of the newest membership that any of them was taken from. */
    bool retiring;

    struct quorum_status announced;
    uint64_t announced_members;
    VECTOR(struct quorum_member) listed;
    uint64_t snapshots_taken;
    uint64_t snapshots_installed;
};

static inline int64_t quorum_now_us(const struct quorum *quorum)
{
    return clock_now_us(quorum->broker->clock);
}

/* quorum.c */
void quorum_turn(struct task *task);
void quorum_wake(struct quorum *quorum);
/* Gives Raft, with its time set, for an event; and wakes the quorum. */
struct raft *quorum_event(struct quorum *quorum);
/* As raft_standing(), but a member whose session has just ended is not responsive. It may be NULL.
 */
struct raft_standing quorum_standing(const struct quorum *quorum, const struct raft_member *member);
void quorum_fail(struct quorum *quorum, const leat_error *cause);
MUST_USE leat_status quorum_apply(struct quorum *quorum, leat_error *err);
MUST_USE leat_status quorum_restore(struct quorum *quorum, const struct raft_snapshot *snapshot,
                                    leat_error *err);
void quorum_make_image(struct quorum *quorum, struct buffer *image);

/* keeping.c: Raft's state on disk. */
void keeping_init(struct quorum *quorum, const struct saved_quorum *saved);
void keeping_free(struct quorum *quorum);
/* Tells Raft what has become durable, and writes what it has added to its log. */
void keeping_catch_up(struct quorum *quorum);
/* Starts what else is due, and arranges to be woken. Returns when at the latest, or INT64_MAX. */
int64_t keeping_proceed(struct quorum *quorum);
void setback_note(struct quorum *quorum, struct setback *setback, const leat_error *cause);
bool setback_is_over(const struct quorum *quorum, const struct setback *setback);

/* keeping_log.c */
void keeping_write_log(struct quorum *quorum);
void keeping_watch_log(struct quorum *quorum);
void keeping_trim_log(struct quorum *quorum, int64_t index);
void keeping_sync_soon(struct quorum *quorum);

/* gathering.c: sessions, and who is a member. */
void gathering_init(struct quorum *quorum);
void gathering_send(void *context, struct raft_message *message);
void gathering_proceed(struct quorum *quorum);
/* -1 if it is unknown. */
int32_t gathering_node_of(const struct quorum *quorum, int64_t token);

/* waits.c. Returns the next deadline, or INT64_MAX. */
int64_t waits_settle(struct quorum *quorum);
