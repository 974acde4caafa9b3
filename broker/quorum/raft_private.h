/* What the raft*.c files share. */
#pragma once

#include "broker/quorum/raft.h"
#include "common/base/rng.h"

/* A member's reads, on the leader. Rounds do not overlap, so three tickets say it all. */
struct raft_reads {
    int64_t waiting;    /* For the next round. */
    int64_t confirming; /* In the round under way. */
    int64_t confirmed;
    int64_t index;
};

/* What a leader keeps for each member, itself included. */
struct raft_progress {
    int64_t token;
    bool voter;
    bool retiring;
    bool probing; /* Where the logs part is unknown, so it gets no entries. */
    bool heard;   /* In this term, and since it was last gone. */
    int64_t heard_ms;
    bool reported; /* In this term. */
    bool caught_up;
    int64_t caught_up_ms;
    int64_t due_ms; /* Of its next append, with entries or not. */
    int64_t match_index;
    int64_t next_index;
    int64_t sent_commit;
    int64_t round;
    struct raft_reads reads;
    bool needs_image;
    int64_t image_received;
    int64_t chunk_due_ms;
};

struct raft_leading {
    VECTOR(struct raft_progress) progress;
    int64_t round;
    bool confirming;
    int64_t kept_up_ms; /* When its own disk last did. */
    int64_t hand_over_end_ms;
    int64_t invitation_due_ms;
    struct buffer image;
    int64_t image_index;
    int32_t image_checksum;
};

/* What a follower knows of this term's leader. */
struct raft_following {
    struct raft_report report;
    bool owes_report;
    int64_t heard_ms;
};

struct raft {
    struct raft_state state;
    struct raft_options options;
    struct rng rng;
    int64_t clock_ms; /* The driver's. */
    int64_t now_ms;   /* Less the time for which it stood still. */
    bool retiring;
    int64_t asked_ticket;

    int64_t election_ms; /* When it gives up on the leader, or on this election. */
    int64_t canvass_due_ms;
    int64_t may_yield_ms;
    bool invited;
    VECTOR(int64_t) supporters;
    VECTOR(struct raft_ballot) ballots; /* To be sent. */

    struct raft_leading leading;
    struct raft_following following;
    struct buffer incoming;
    bool installing; /* `incoming` is whole. The log stands still until it is stored. */

    raft_sender *send; /* During raft_emit(). */
    void *send_context;
};

/* raft.c */
void raft_send(struct raft *raft, int64_t to, struct raft_message message);
void raft_become_follower(struct raft *raft, int32_t term);
void raft_append(struct raft *raft, const struct raft_entry *entry);
void raft_truncate(struct raft *raft, int64_t index);
void raft_reload_members(struct raft *raft);
bool raft_is_majority(const struct raft *raft, size_t voters);
void raft_answer_read(struct raft *raft, int64_t ticket, int64_t index);

/* raft_election.c */
void raft_schedule_election(struct raft *raft, int64_t wait_ms);
void raft_lose_leader(struct raft *raft);
void raft_refuse(struct raft *raft, int64_t to, bool pre_vote);
void raft_on_canvass(struct raft *raft, const struct raft_canvass *canvass);
void raft_on_ballot(struct raft *raft, const struct raft_ballot *ballot);
void raft_on_invitation(struct raft *raft);
void raft_check_election(struct raft *raft);
void raft_emit_election(struct raft *raft);

/* raft_follower.c */
void raft_follow(struct raft *raft, int64_t leader);
void raft_on_append(struct raft *raft, const struct raft_append *append);
void raft_emit_report(struct raft *raft);

/* raft_leader.c */
void raft_become_leader(struct raft *raft);
void raft_stop_leading(struct raft *raft);
void raft_track_members(struct raft *raft);
struct raft_progress *raft_progress(const struct raft *raft, int64_t token);
bool raft_is_responsive(const struct raft *raft, const struct raft_progress *progress);
void raft_check_leadership(struct raft *raft);

/* raft_feed.c */
void raft_on_report(struct raft *raft, const struct raft_report *report);
void raft_emit_appends(struct raft *raft);

/* raft_image.c */
void raft_on_chunk(struct raft *raft, const struct raft_chunk *chunk);
void raft_note_image_progress(struct raft *raft, struct raft_progress *progress,
                              const struct raft_report *report);
void raft_emit_chunks(struct raft *raft);
