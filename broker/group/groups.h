/* The coordinator's insides, for broker/group/ and the handlers of its requests.
 *
 *   G1  The offsets in memory are those that a replay of the committed log would give.
 *   G2  An offset is shown only for the topic id that it was committed for.
 *   G3  A group is served only from a partition of the offsets topic that this node leads, and has
 *       read whole since all that earlier leaders wrote was committed.
 *   G4  A group that a write refers to stays in memory until the write has ended, or the partition
 *       is let go.
 *   G5  Nothing in memory outlasts the leader epoch or the lease under which it was read. */
#pragma once

#include "broker/cluster/catalog.h"
#include "broker/group/coordinator.h"
#include "broker/group/membership.h"
#include "broker/group/offsets.h"
#include "common/wire/kafka_error.h"

/* What all groups together may hold before new groups, members and offsets are refused. */
#define GROUPS_MAX_BYTES ((size_t)1 << 30)
/* A request may name a large group again and again, so replies need a bound of their own. */
#define GROUP_REPLY_MAX_BYTES ((size_t)256 << 20)

/* For the groups of a partition that is damaged for good. The errors that name the cause,
 * KAFKA_STORAGE_ERROR and KAFKA_CORRUPT_MESSAGE, are retriable: librdkafka's consumer would hang
 * and say nothing. */
#define GROUP_UNREADABLE KAFKA_UNKNOWN_SERVER_ERROR

struct group {
    leat_bytes id;
    struct bucket *bucket;
    struct membership membership;
    struct offsets offsets;
    struct timer *timer; /* Only while the membership has a deadline. */
    int64_t timer_ms;
    size_t writes;
    size_t counted_bytes;
};

/* The groups of one partition of the offsets topic. */
struct bucket {
    struct coordinator *coordinator;
    int32_t index;
    enum {
        BUCKET_FOREIGN,  /* This node does not lead it. */
        BUCKET_SETTLING, /* It does, and waits for the watermark to reach the log's end. */
        BUCKET_UNREAD,
        BUCKET_LOADING,
        BUCKET_READY,
        BUCKET_FAILED,
    } state;
    int32_t leader_epoch;  /* Unless it is foreign. */
    struct ledger *ledger; /* Started unless it is foreign. NULL if it always was. */
    struct table groups;
    struct list writes;
    bool writes_failing;
    struct list parked;   /* Requests that wait for it to be read. */
    struct timer *settle; /* Only while they are worth parking for it to settle. */

    /* Its reading. While it is `lent`, a worker has `groups` and what follows here. */
    struct list in_unread;
    struct timer *retry; /* Only while the failure is of a kind that may pass. */
    bool lent;
    atomic_bool abandoned; /* It has been let go since. */
    struct job load;
    struct task loaded;
    leat_error *failure;
    bool failure_lasts;
};

/* A place in a walk over all groups that is spread over turns of the loop. Zero is the start.
 * Groups that come and go between turns may make the walk miss others. */
struct group_cursor {
    int32_t bucket;
    size_t position;
};

/* Removes what has expired or belongs to deleted topics. */
struct sweep {
    struct timer *period;
    struct timer *turn;
    struct group_cursor cursor;
    bool running;
    bool expires; /* This pass looks at ages as well as topics. */
    bool wanted;
    bool expiry_wanted;
};

struct coordinator {
    struct broker *broker;
    struct topic *topic; /* NULL, with no buckets, until the catalog has it. */
    struct bucket *buckets;
    int32_t bucket_count;
    int32_t loading_count;
    struct list unread;
    size_t bytes;
    size_t max_bytes;
    bool said_full;
    struct sweep sweep;
};

/* True if the group's partition has been read, or waiting for that is in vain. Otherwise the
 * request is parked, and its `handler` is called again when that is so. */
MUST_USE bool coordinator_await(struct request *request, leat_bytes group_id,
                                void (*handler)(struct request *request));
MUST_USE bool coordinator_await_all(struct request *request,
                                    void (*handler)(struct request *request));
/* After coordinator_await_all(): a Kafka error if some of this node's groups are not to be seen. */
int16_t coordinator_list_error(const struct coordinator *coordinator);

/* After an await. Returns a Kafka error, or sets `*group`: to NULL if there is none. */
MUST_USE int16_t coordinator_find(struct coordinator *coordinator, leat_bytes id,
                                  struct group **group);
/* For an id that coordinator_find() did not find. NULL if there is no room. */
struct group *coordinator_add(struct coordinator *coordinator, leat_bytes id);
void coordinator_remove(struct group *group);
/* NULL at the end. Partitions that have not been read are passed over. */
struct group *coordinator_next(const struct coordinator *coordinator, struct group_cursor *cursor);
size_t coordinator_room_bytes(struct coordinator *coordinator);

struct bucket *coordinator_bucket(const struct coordinator *coordinator, leat_bytes group_id);
struct partition *bucket_partition(const struct bucket *bucket);
/* Calls the handlers of the parked requests. */
void bucket_unpark(struct bucket *bucket);
/* Has a settled bucket read, in its turn; or at once, if it is unread. */
void bucket_queue_load(struct bucket *bucket);
void bucket_start_load(struct bucket *bucket);
/* For a bucket that is let go, in whatever state. Afterwards it is `lent`, or has no groups. */
void bucket_cancel_load(struct bucket *bucket);

/* These two touch only the bucket's table, so its loader may use them. */
struct group *group_new(struct bucket *bucket, leat_bytes id);
void group_free(struct group *group);
/* Brings the coordinator's count of memory up to date. */
void group_recount(struct group *group);

/* Answers its parked requests with NOT_COORDINATOR, and frees it. Its writes have been dropped. */
void group_dismiss(struct group *group);

/* Around each event for a membership. The second carries out the effects. */
void group_step_begin(struct group *group, struct group_step *step);
void group_step_end(struct group *group, struct group_step *step);

void sweep_start(struct coordinator *coordinator);
void sweep_stop(struct coordinator *coordinator);
