/* A partition that this node leads, and that has followers. Every call needs the partition's lock.
 * One that takes a link does nothing unless that node follows this one in the partition. */
#pragma once

#include "broker/replica/isr.h"
#include "broker/replica/message.h"
#include "broker/replica/partition.h"

struct link;

/* What one follower is sent. While it is `live`, each batch from `live_from` on goes out as it is
 * appended. Catch-up sends the rest, from `next`. So the two overlap in time, and leave no gap. */
struct feed {
    struct link *link; /* NULL in the leader's own place. */
    int64_t next;
    int64_t live_from;
    int64_t purged_end;      /* The follower's. */
    uint64_t appended_bytes; /* Catch-up may send what was appended since then free of charge. */
    struct news told;
    uint32_t attempt;
    bool answered : 1; /* `attempt` has been, in this session. */
    bool agreed : 1;
    bool live : 1;
    bool left : 1;
    bool queued : 1;  /* For catch-up, which may be reading. */
    bool stalled : 1; /* Catch-up could not read, and tries again after a while. */
    bool has_news : 1;
};

/* The feeds, and the in-sync set's replicas, are in the assignment's order. */
struct leader {
    struct log_id id;
    int32_t stalled_ms;
    struct isr isr;
    struct feed *feeds;
    bool compacted;
};

/* Starts leading, or goes on with the partition's new assignment in the same epoch. */
void leader_assign(struct partition *partition, bool compacted, bool new_version);
void leader_resign(struct partition *partition);
/* Whether every replica that could lead next has dropped what this one lacks. */
bool leader_is_undisputed(const struct leader *leader);
/* NULL if there is none. */
struct feed *leader_feed(struct partition *partition, const struct link *link);

void leader_appended(struct partition *partition, const uint8_t *batch,
                     const struct batch_header *header, int64_t append_ms);
void leader_synced(struct partition *partition);
void leader_tick(struct partition *partition, int32_t elapsed_ms);

/* False if the message is not for a leader, or comes too late. */
bool leader_receive(struct partition *partition, struct link *link, const struct message *message);
void leader_session_opened(struct partition *partition, struct link *link);
void leader_session_closed(struct partition *partition, struct link *link);
/* Tells the in-sync set what is now known of the follower. */
void leader_review(struct partition *partition, struct link *link);
void leader_tell_news(struct partition *partition, struct link *link);

/* For the feeds and for catch-up. */
struct message leader_message(const struct partition *partition, const struct feed *feed,
                              enum message_kind kind);
void leader_note_ack(struct partition *partition, const struct feed *feed, struct ack ack);
void leader_send_news(struct partition *partition, struct feed *feed);
/* Has the follower empty its log. */
void leader_restart(struct partition *partition, struct feed *feed);
/* Puts the feed on catch-up's agenda, if it needs that. */
void leader_queue(struct partition *partition, struct feed *feed);
