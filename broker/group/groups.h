/* The coordinator's insides, for broker/group/ and the handlers of its requests.
 *
 *   G1  The offsets in memory are those that a replay of the committed log would give.
 *   G2  An offset is shown only for the topic id that it was committed for.
 *   G3  A group that a write refers to stays in memory until the write has ended, or the partition
 *       is let go. */
#pragma once

#include "broker/cluster/catalog.h"
#include "broker/group/coordinator.h"
#include "broker/group/membership.h"
#include "broker/group/offsets.h"
#include "broker/replica/tenure.h"
#include "common/wire/kafka_error.h"

/* What all groups together may hold before new groups, members and offsets are refused. */
#define GROUPS_MAX_BYTES ((size_t)1 << 30)
/* A request may name a large group again and again, so replies need a bound of their own. */
#define GROUP_REPLY_MAX_BYTES ((size_t)256 << 20)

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
    struct tenure tenure; /* Its entries are groups. */
    size_t bytes;
    size_t max_bytes;
    bool said_full;
    struct sweep sweep;
};

/* True if the group's partition has been read, or waiting for that is in vain. Otherwise the
 * request is parked, and its `handler` is called again when that is so. */
MUST_USE bool coordinator_await(struct request *request, leat_bytes group_id,
                                void (*handler)(struct request *request));

/* After an await. Returns a Kafka error, or sets `*group`: to NULL if there is none. */
MUST_USE int16_t coordinator_find(struct coordinator *coordinator, leat_bytes id,
                                  struct group **group);
/* For an id that coordinator_find() did not find. NULL if there is no room. */
struct group *coordinator_add(struct coordinator *coordinator, leat_bytes id);
void coordinator_remove(struct group *group);
/* NULL at the end. Partitions that have not been read are passed over. */
struct group *coordinator_next(const struct coordinator *coordinator, struct group_cursor *cursor);
size_t coordinator_room_bytes(struct coordinator *coordinator);

extern const struct tenure_rules group_rules;

static inline struct coordinator *coordinator_of(const struct bucket *bucket)
{
    return CONTAINER_OF(bucket->tenure, struct coordinator, tenure);
}

/* These two touch only the bucket's table, so its loader may use them. */
struct group *group_new(struct bucket *bucket, leat_bytes id);
void group_free(struct group *group);
/* Brings the coordinator's count of memory up to date. */
void group_recount(struct group *group);

/* Answers its parked requests with NOT_COORDINATOR, and frees it. Its writes have been dropped. */
void group_dismiss(struct group *group);

/* Does now what the group's timer, which can be a few milliseconds late, is due to do. */
void group_meet_deadlines(struct group *group);
/* Around each event for a membership. The second carries out the effects. */
void group_step_begin(struct group *group, struct group_step *step);
void group_step_end(struct group *group, struct group_step *step);

void sweep_start(struct coordinator *coordinator);
void sweep_stop(struct coordinator *coordinator);
