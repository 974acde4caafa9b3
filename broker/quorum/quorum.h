/* The metadata log as one node sees it: Raft, its files and its messages, put together. It founds
 * or joins the cluster and keeps the membership by itself. Lives on the control loop.
 *
 *   U1  Every node applies the same commands in the same order, each only once it is committed
 *       and durable on that node.
 *   U2  A member is one metadata log, not one node id. A node whose log is wiped or damaged comes
 *       back as a new member, which takes the old one's place and votes once it has caught up.
 *   U3  Every node with a session becomes a member. Up to five vote, once they have caught up,
 *       unless an operator chooses otherwise.
 *
 * No callback runs inside the call that arranged it, or after broker_halt(). */
#pragma once

#include "broker/node.h"

/* The metadata log is partition 0 of this topic id, which no drawn id can equal. */
#define METADATA_TOPIC_ID ((struct uuid){{[15] = 1}})

#define QUORUM_MAX_VOTERS 5
#define QUORUM_MAX_COMMAND_BYTES ((size_t)16 << 20)

/* The state that the log's commands build. A failure of `apply` or `restore` ends the node. */
struct quorum_machine {
    void *context;
    leat_status (*apply)(void *context, leat_bytes command, leat_error *err);
    void (*save)(void *context, struct buffer *out);
    /* Replaces the whole state with what `save` wrote, here or on another node. */
    leat_status (*restore)(void *context, leat_bytes snapshot, leat_error *err);
    /* The leader, `deciding` or the members have changed. */
    void (*changed)(void *context);
};

/* Reads the snapshot and the log, and gives the machine what is known to be committed: all of it,
 * if this node is the only voter. Blocks. The store and broker->peers are open. */
MUST_USE leat_status quorum_open(struct broker *broker, const struct quorum_machine *machine,
                                 struct quorum **quorum, leat_error *err);
void quorum_start(struct quorum *quorum);
void quorum_free(struct quorum *quorum);

struct quorum_status {
    int32_t leader; /* A node, or -1 if none is known. */
    int32_t term;
    bool deciding; /* This node leads, and has applied every command of earlier terms. */
    bool alone;    /* This node is the only voter. */
    bool changing; /* The newest membership is not known to be committed, and may be undone. */
    int64_t applied_index;
    int64_t commit_index;
};

struct quorum_member {
    int32_t node;
    struct address address;
    bool voter;
    int64_t match_index; /* Known on the leader; otherwise -1. */
    int64_t silent_ms;   /* These two too. raft_standing says what they are. */
    int64_t behind_ms;
};

struct quorum_status quorum_status(const struct quorum *quorum);
/* By the newest membership in this node's log. Valid until the loop next turns. */
size_t quorum_members(struct quorum *quorum, const struct quorum_member **members);
/* The node that an uncommitted change takes out, and whose vote may yet be needed; or -1. */
int32_t quorum_departing(const struct quorum *quorum);

enum quorum_outcome {
    QUORUM_APPLIED,
    QUORUM_REFUSED, /* It was not written, and never will be. */
    QUORUM_UNKNOWN, /* This node stopped leading. The next leader may yet commit it. */
};

/* One at a time. Copies the command. `done` follows its `apply`. It is refused unless this node is
 * `deciding`, and if it is too large or the disk is full. */
void quorum_propose(struct quorum *quorum, leat_bytes command,
                    void (*done)(void *context, enum quorum_outcome outcome), void *context);

/* Something that waits for this node's state to catch up. */
struct quorum_wait {
    /* `reached` is false if the time ran out. */
    void (*done)(struct quorum_wait *wait, bool reached);
    /* The quorum's own. */
    struct list link;
    int64_t index;
    int64_t deadline_us;
    uint64_t round;
};

/* Until this node has applied all that was committed anywhere when it was called. That takes a
 * leader who hears from a majority. Waits that overlap share their messages. */
void quorum_await_latest(struct quorum *quorum, struct quorum_wait *wait, int64_t timeout_ms);
void quorum_await_index(struct quorum *quorum, struct quorum_wait *wait, int64_t index,
                        int64_t timeout_ms);

/* On the leader: takes the node out of the membership, in its turn; the leader itself hands over
 * first. Repeat it under a new leader. The caller sees to it that the node gets no new session. */
void quorum_expel(struct quorum *quorum, int32_t node);

enum vote_change {
    VOTE_WRITTEN,
    VOTE_BUSY,   /* Ask again soon, of whichever node then leads. */
    VOTE_BEHIND, /* The node is not fit to vote, so far. */
    VOTE_NO_MEMBER,
    VOTE_UNCHANGED,
    VOTE_TOO_MANY,
    VOTE_TOO_FEW,
    VOTE_NO_MAJORITY, /* Of the new voters is in touch. */
};

/* On the leader: gives a member a vote, or takes it for good. If that is written, it holds once
 * `*index` is committed. Asked to give up its own, the leader starts to hand over. */
enum vote_change quorum_change_vote(struct quorum *quorum, int32_t node, bool votes,
                                    int64_t *index);

/* For a node that is stopping: it passes the lead on if it can, and stands last for election. */
void quorum_retire(struct quorum *quorum);

/* What was just applied would be slow to replay. May be called from `apply`. */
void quorum_snapshot_soon(struct quorum *quorum);

struct quorum_statistics {
    uint64_t elections_started;
    uint64_t elections_won;
    uint64_t step_downs;
    uint64_t truncations;
    uint64_t snapshots_taken;
    uint64_t snapshots_installed;
    uint64_t membership_changes;
    uint64_t membership_rollbacks;
};

struct quorum_statistics quorum_statistics(const struct quorum *quorum);
