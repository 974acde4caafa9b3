/* All that this node's replicas have to do with one other node: the two data lanes of each session
 * with it, and the partitions in which one of the two follows the other. A link lives on one loop,
 * and links are spread over the loops.
 *
 * No frame waits for metadata. A message for an epoch that the receiver has not reached is dropped,
 * and whichever side reaches the epoch last speaks first. When a session ends, each partition hears
 * of it before the next begins, so nothing from one session counts in another. */
#pragma once

#include "broker/peer/peers.h"
#include "broker/replica/catch_up.h"
#include "broker/replica/data_lane.h"
#include "broker/replica/replication_private.h"
#include "broker/shard.h"

struct link {
    struct replication *replication;
    struct shard *shard;
    int32_t node;
    struct data_lane live;
    struct data_lane bulk; /* Catch-up and repair. */
    struct catch_up catch_up;
    struct agenda news; /* Led from here, with something to say that no push has carried. */
    struct bell start_news;
    struct agenda blocked;        /* Followed from here, and waiting for the store. */
    _Atomic size_t backlog_bytes; /* What has arrived and has not been appended. */
    _Atomic uint32_t last_attempt;
    atomic_bool serving_repair;

    _Atomic uint64_t incarnation;      /* Of the node in the latest session. */
    _Atomic uint64_t live_incarnation; /* Of the run that the controller would admit; or 0. */
    atomic_bool down;

    pthread_mutex_t lock;
    struct table partitions; /* Under the lock. Each has a reference. */

    /* The loop's own. */
    uint64_t session;
    bool open;
    struct retry retry;
    struct timer *news_timer;
};

struct link *link_new(struct replication *replication, struct shard *shard, int32_t node);
/* With the loops stopped. Ends the roles of its partitions, which may be on other links too. */
void link_resign_all(struct link *link);
void link_free(struct link *link);

/* From the control loop. They take effect later, in order. */
void link_open(struct link *link, const struct peer_session *session, socket_handle live,
               socket_handle bulk);
void link_close(struct link *link);
/* `down` or `live_incarnation` has changed. */
void link_review(struct link *link);

/* With the partition's lock held. `id` is the partition's, and is borrowed until it is removed. */
void link_add(struct link *link, const struct log_id *id, struct partition *partition);
void link_remove(struct link *link, const struct log_id *id);
/* Has leader_tell_news() called within some tens of milliseconds. */
void link_tell_soon(struct link *link, struct partition *partition);
/* On the link's loop. Has follower_go_on() called once the store is unblocked. */
void link_retry_later(struct link *link, struct partition *partition);
