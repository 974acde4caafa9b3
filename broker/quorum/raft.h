/* Raft, as a state machine with no socket, disk or clock. Its driver reports events, and after any
 * number of them brings about what the state asks for:
 *
 *     the vote differs from the stored one      store it, then raft_vote_stored()
 *     the disk's log goes beyond written_index  cut it there
 *     written_index is behind the log           write, raft_log_written(), later raft_log_stored()
 *     raft_received_image()                     store it, then raft_image_stored()
 *     raft_wants_image()                        raft_offer_image_take()
 *     commit_index and stored_index have moved  apply up to the lesser
 *     always                                    send raft_emit(), and wake after raft_delay_ms()
 *
 *   C1  A leader commits by counting only entries of its own term.
 *   C2  Nothing is sent until the term and the vote are stored. No entry is reported or counted
 *       until it is stored, and none is sent until it is written.
 *   C3  Messages are made from the state as they leave, so none outlives its term.
 *   C4  A membership holds from when it is appended. The next is appended only once it, and an
 *       entry of the leader's term, are committed; and it differs by at most one voter.
 *   C5  A term rises only after a majority has lost its leader, or at that leader's invitation.
 *   C6  Time for which this member stood still does not count. Safety never rests on time. */
#pragma once

#include "broker/quorum/members.h"
#include "broker/quorum/raft_log.h"

struct raft;

struct raft_options {
    int64_t token;
    int32_t heartbeat_ms;
    int32_t election_ms;
    size_t chunk_bytes;  /* Of an image; and of entries in a message, unless one is larger. */
    size_t window_bytes; /* Of entries that a follower has been sent and has not stored. */
    uint64_t seed;       /* Differs at each start. */
};

struct raft_vote {
    int32_t term;
    int64_t voted_for; /* 0 for no one. */
};

/* Takes the log, which like the vote is stored. Its last term counts if the vote's is earlier.
 * An empty log whose base has this member alone for its membership founds a cluster of one. */
struct raft *raft_new_take(const struct raft_options *options, struct raft_vote vote,
                           struct raft_log *log, int64_t commit_index, int64_t now_ms);
void raft_free(struct raft *raft);

enum raft_role {
    RAFT_FOLLOWER,
    RAFT_PRE_CANDIDATE,
    RAFT_CANDIDATE,
    RAFT_LEADER,
};

struct raft_counts {
    uint64_t elections_started;
    uint64_t elections_won;
    uint64_t step_downs;
    uint64_t truncations;
    uint64_t membership_changes;
    uint64_t membership_rollbacks;
};

struct raft_state {
    enum raft_role role;
    int64_t leader; /* 0 if none is known. */
    struct raft_vote vote;
    struct raft_vote stored_vote;
    struct raft_log log;
    int64_t written_index;
    int64_t stored_index;
    int64_t commit_index;
    int64_t term_start;          /* On a leader, the index of its no-op. */
    bool handing_over;           /* A leader that takes no more proposals. */
    struct raft_members members; /* The newest in the log. */
    int64_t members_index;
    uint64_t members_version; /* Moves whenever `members` does. */
    /* Reads up to this ticket may be served once `read_index` is applied. */
    int64_t read_ticket;
    int64_t read_index;
    struct raft_counts counts;
};

/* Lasts as long as `raft`, and follows it. */
const struct raft_state *raft_state(const struct raft *raft);
bool raft_vote_is_stored(const struct raft *raft);

/* What a leader knows of a member. Elsewhere, and of a stranger, it is -1 and false. */
struct raft_standing {
    int64_t match_index;
    bool responsive;
    bool retiring;
    int64_t silent_ms; /* Since its last report in this term, or -1. */
    int64_t behind_ms; /* Since the last that covered all that was committed, or -1. */
};

struct raft_standing raft_standing(const struct raft *raft, int64_t token);

/* ---- Events ---- */

/* Precedes the other events of a moment. Timeouts are acted on in raft_emit(). */
void raft_set_time(struct raft *raft, int64_t now_ms);
void raft_receive(struct raft *raft, const struct raft_message *message);
/* The member can no longer be reached. If it led, the election starts now. */
void raft_member_gone(struct raft *raft, int64_t token);
/* It can be reached again, so what it has missed is worth repeating now. */
void raft_member_back(struct raft *raft, int64_t token);

void raft_vote_stored(struct raft *raft, struct raft_vote vote);
void raft_log_written(struct raft *raft, int64_t index);
void raft_log_stored(struct raft *raft, int64_t index);
/* The next entry cannot be written for now. A leader steps down, unless it is the only voter.
 * Returns the index of its own unwritten command, which it has dropped; or 0. */
int64_t raft_log_failed(struct raft *raft);

bool raft_may_propose(const struct raft *raft);
/* Returns the command's index. */
int64_t raft_propose(struct raft *raft, leat_bytes command);
bool raft_may_change_members(const struct raft *raft);
/* The leader stays a voter. */
void raft_change_members(struct raft *raft, const struct raft_members *members);
/* Returns a ticket; see `read_ticket`. It is asked for until it is answered, under any leader. */
int64_t raft_read(struct raft *raft);
/* A leader invites the first voter that holds its whole log, or gives up after a timeout. */
void raft_hand_over(struct raft *raft);
/* From now on it takes no invitation, and stands only if a timeout more brings no leader. */
void raft_retire(struct raft *raft);

/* All up to `applied_index` may leave memory. About `keep_bytes` stay, for members that lag. */
void raft_forget(struct raft *raft, int64_t applied_index, size_t keep_bytes);

/* ---- Snapshots ---- */

/* Appends the image of `state`, which is the state after `index`. */
void raft_make_image(const struct raft *raft, int64_t index, leat_bytes state,
                     struct buffer *image);
bool raft_wants_image(const struct raft *raft);
void raft_offer_image_take(struct raft *raft, struct buffer *image);
/* An image that waits to be stored, and does not change until then; or null. */
leat_bytes raft_received_image(const struct raft *raft);
/* The log now starts after that image, and is empty. So should the disk's be. Gives the image to
 * the caller. */
MUST_USE struct buffer raft_image_stored(struct raft *raft);
/* For a member with no log: takes the first image of a cluster as if it had been sent it. */
void raft_found(struct raft *raft, const struct raft_members *members, leat_bytes state);

/* ---- Effects ---- */

/* The message lasts until this returns, and lacks the cluster id and the founder. It must not call
 * back. */
typedef void raft_sender(void *context, struct raft_message *message);

/* Acts on the time, and sends all that is due. It may append to the log. */
void raft_emit(struct raft *raft, raft_sender *send, void *context);
/* Until raft_emit() is next due without an event; -1 for never. */
int64_t raft_delay_ms(const struct raft *raft);
