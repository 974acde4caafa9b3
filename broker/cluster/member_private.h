/* The inside of the member. */
#pragma once

#include "broker/cluster/member.h"
#include "broker/cluster/messages.h"
#include "broker/cluster/narrator.h"
#include "broker/peer/peers.h"
#include "broker/quorum/quorum.h"
#include "storage/store.h"

#include <pthread.h>

enum hand_over_stage {
    HAND_OVER_NONE,
    HAND_OVER_ASKING,   /* For its partitions to be given to others. */
    HAND_OVER_RETIRING, /* From leading the quorum. */
    HAND_OVER_LINGERING,
    HAND_OVER_DONE,
};

struct hand_over {
    enum hand_over_stage stage;
    atomic_bool asked;
    struct task start;
    struct timer *timer;
    int64_t deadline_us; /* Of this stage. */
    void (*done)(void *context);
};

/* As of the last look. */
struct disk_watch {
    uint64_t syncs;
    int64_t moved_ms; /* When the journal was last seen idle, or to have finished a sync. */
    bool had_work;
    bool hangs;
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): there is one, grouped by subject. */
struct member {
    struct broker *broker;
    struct metadata metadata;
    int64_t unsaved_visits; /* What a replay from the last snapshot would cost. */
    void (*ready)(struct broker *broker);
    struct task begin;
    bool started;
    /* This run's registration has been applied, and the node follows the metadata from then on. */
    bool active;
    struct narrator narrator;
    bool offsets_changed;

    struct timer *renewal_timer;
    struct quorum_wait renewal;
    bool renewing;
    int64_t renewal_started_us;
    int64_t confirmed_us; /* When it last knew that it had the latest metadata. */
    bool had_lease;
    struct disk_watch disk_watch;

    int64_t next_producer_id;
    int64_t end_producer_id;
    struct list producer_id_waits;
    struct timer *producer_id_timer;

    struct quorum_wait survey_wait;
    bool survey_waiting;
    int64_t survey_index; /* Of the newest question. */

    struct hand_over hand_over;

    pthread_mutex_t tally_lock;
    struct partition_tally tally;
};

/* This node's entry, if it is of this run. */
const struct node_state *member_self(const struct member *member);
/* Whether another run has taken this node's id, and with it its assignments. That ends the node. */
bool member_is_replaced(const struct member *member);
/* Dropped if no controller is known. */
void member_tell_controller(struct member *member, enum peer_type type,
                            const struct wire_schema *schema, const void *message);

/* mirror.c: makes the catalog, the partitions and the store agree with the metadata. */
struct metadata_observer mirror_observer(struct member *member);
void mirror_nodes(struct member *member);
/* True if the topics are now out of date. */
bool mirror_settings(struct member *member);
/* After a snapshot, or at first. */
void mirror_everything(struct member *member);
/* Follows each command, and the above. */
void mirror_finish(struct member *member);
MUST_USE leat_status mirror_reconcile_store(struct member *member, leat_error *err);

/* lease.c: registers this run, and keeps its lease. */
void lease_init(struct member *member);
/* Asks the quorum now, rather than at the next renewal. */
void lease_renew(struct member *member);
/* Sets the lease by what is known. */
void lease_review(struct member *member);

/* disk_watch.c: call it a few times a session. */
void disk_watch_look(struct member *member);

/* errands.c: producer ids, in-sync requests and surveys. */
void errands_init(struct member *member);
void errands_review(struct member *member);

/* hand_over.c */
void hand_over_init(struct member *member);
void hand_over_review(struct member *member);
