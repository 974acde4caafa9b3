/* The coordinator's insides, for broker/group/ and the handlers of its requests.
 *
 *   G1  The offsets in memory are those that a replay of the committed log would give.
 *   G2  An offset is shown only for the topic id that it was committed for.
 *   G3  A group is served only from a partition of the offsets topic that was read whole.
 *   G4  A group that a write refers to stays in memory until the write has ended. */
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

/* For the groups of a damaged partition. The errors that name the cause, KAFKA_STORAGE_ERROR and
 * KAFKA_CORRUPT_MESSAGE, are retriable: librdkafka's consumer would hang and say nothing. */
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
        BUCKET_UNREAD,
        BUCKET_LOADING, /* A worker has `groups` and `failure`. */
        BUCKET_READY,
        BUCKET_FAILED,
    } state;
    struct table groups;
    struct list parked; /* Requests that wait for the load. */
    struct job load;
    struct task loaded;
    leat_error *failure;
    struct timer *retry; /* Only while the failure is of a kind that may pass. */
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
    struct topic *topic;
    struct bucket *buckets;
    int32_t bucket_count;
    int32_t loading_count;
    int32_t next_to_load;
    struct list writes;
    bool writes_failing;
    size_t bytes;
    size_t max_bytes;
    bool said_full;
    struct sweep sweep;
};

/* True if the group's partition has been read, or cannot be. Otherwise the request is parked, and
 * its `handler` is called again when that is so. */
MUST_USE bool coordinator_await(struct request *request, leat_bytes group_id,
                                void (*handler)(struct request *request));
MUST_USE bool coordinator_await_all(struct request *request,
                                    void (*handler)(struct request *request));
/* Starts on the next unread partition, unless one is being read. */
void coordinator_load_more(struct coordinator *coordinator);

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
/* These two touch only the bucket's table, so its loader may use them. */
struct group *group_new(struct bucket *bucket, leat_bytes id);
void group_free(struct group *group);
/* Brings the coordinator's count of memory up to date. */
void group_recount(struct group *group);

/* Around each event for a membership. The second carries out the effects. */
void group_step_begin(struct group *group, struct group_step *step);
void group_step_end(struct group *group, struct group_step *step);

void sweep_start(struct coordinator *coordinator);
void sweep_stop(struct coordinator *coordinator);
