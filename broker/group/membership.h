/* Who is in a classic group, and how far its rebalance has got. No socket, disk or timer: an event
 * goes in with a `struct group_step`, and the caller carries out the effects left in it.
 *
 *      Empty --join--> Preparing --all joined, or time up--> Completing --stored--> Stable
 *        ^               |   ^                                   |                    |
 *        +--no one left--+   +------a member came, went or changed--------------------+
 *
 *   M1  A request handed in is answered exactly once, in this step or a later one.
 *   M2  The members have at least one protocol in common.
 *   M3  No member learns its assignment, or takes a static member's place, before that is stored.
 *   M4  No deadline is earlier than `wake_ms`. */
#pragma once

#include "broker/group/records.h"
#include "broker/request.h"
#include "broker/settings.h"
#include "common/base/logger.h"
#include "common/base/table.h"

#define GROUP_NEVER INT64_MAX

enum {
    GROUP_MAX_MEMBERS = 10000, /* Whatever group.max.size says. The same goes for pending ids. */
    GROUP_MAX_PROTOCOLS = 64,  /* That one member offers. */
    GROUP_MAX_NAME_BYTES = INT16_MAX,
    /* For each of: the members' metadata, their assignments, the offsets, and one commit. */
    GROUP_MAX_BYTES = 32 << 20,
};

enum group_state {
    GROUP_EMPTY,
    GROUP_PREPARING,
    GROUP_COMPLETING,
    GROUP_STABLE,
    GROUP_STATE_COUNT,
};

struct group_member {
    leat_bytes id;
    leat_bytes instance_id; /* Null unless the member is static. */
    leat_bytes client_id;
    leat_bytes client_host;
    int32_t session_timeout_ms;
    int32_t rebalance_timeout_ms;
    struct join_protocol_array protocols; /* Most wanted first. */
    leat_bytes assignment;
    int64_t deadline_ms;
    struct request *join; /* Parked until the rebalance or a store ends. */
    struct request *sync;
    uint64_t awaited_store; /* The store that makes its takeover of an instance id final, or 0. */
    bool is_new;            /* It has not been through a rebalance yet. */
    bool owes_sync;
};

/* An id that was handed out, and that its client has yet to join with. */
struct pending_member {
    leat_bytes id;
    int64_t deadline_ms;
};

struct membership {
    leat_bytes name; /* Borrowed. */
    enum group_state state;
    int64_t state_since_ms; /* By the wall clock. */
    int32_t generation;
    leat_bytes protocol_type; /* Null if no one has ever joined. */
    leat_bytes protocol;
    struct group_member *leader;
    struct table members;   /* By id, oldest first. */
    struct table instances; /* The static members, by instance id. */
    struct table pending;
    struct table support; /* How many members offer each protocol. */
    size_t joined_count;
    size_t owed_sync_count;
    size_t member_bytes;
    size_t assignment_bytes;

    int64_t phase_deadline_ms; /* For all to join or, after that, for all to sync. */
    bool gathering;            /* In the first rebalance after Empty, which waits for company. */
    bool newcomer_arrived;
    int32_t gathering_left_ms;
    uint64_t store_count;
    uint64_t awaited_store;   /* The store of the leader's assignment, or 0. */
    uint64_t departure_store; /* The store of who is left, while it is under way. */
    bool departure_unstored;
    bool was_rebalancing; /* When the record that it was restored from was saved. */
    int64_t wake_ms;      /* When to call membership_wake(). */
};

struct group_step {
    const struct settings *settings;
    const struct logger *logger;
    const struct clock *clock; /* For the wall time and new ids. */
    int64_t now_ms;
    size_t room_bytes; /* How much more memory all groups together may take. */

    struct list replies; /* Requests, by `link`, whose responses are filled in. */
    /* If not 0: write membership_save(), then pass this number to membership_stored(). */
    uint64_t store;
};

void membership_init(struct membership *group, leat_bytes name);
/* Parked requests are forgotten. */
void membership_free(struct membership *group);

void membership_join(struct membership *group, struct group_step *step, struct request *request);
void membership_sync(struct membership *group, struct group_step *step, struct request *request);
/* Fills in `outcomes`, one for each of `leaving`, but for the ids. */
void membership_leave(struct membership *group, struct group_step *step,
                      struct leaving_member_array leaving, struct left_member *outcomes);
void membership_stored(struct membership *group, struct group_step *step, uint64_t store,
                       int16_t error);
void membership_wake(struct membership *group, struct group_step *step);
/* Sends those who are parked to look for the coordinator. Only membership_free() may follow. */
void membership_dismiss(struct membership *group, struct group_step *step);

/* Who a request says that it is from. */
struct member_claim {
    leat_bytes id;
    leat_bytes instance_id;
    int32_t generation;
};

/* Each returns a Kafka error, and takes the request as a sign of life. */
int16_t membership_heartbeat(struct membership *group, struct group_step *step,
                             struct member_claim claim);
int16_t membership_allow_commit(struct membership *group, struct group_step *step,
                                struct member_claim claim);

/* The record that stands for the group. It borrows from both. One that is preparing a rebalance is
 * saved without its newcomers and without a leader, and starts that rebalance again when resumed.
 */
struct group_value membership_save(const struct membership *group, struct arena *arena);
/* Replaces the group with a saved one. False if that contradicts itself. */
MUST_USE bool membership_restore(struct membership *group, const struct group_value *value);
/* Starts the sessions of restored members. */
void membership_resume(struct membership *group, struct group_step *step);

/* As Kafka spells it. */
const char *group_state_name(enum group_state state);
bool membership_is_of_consumers(const struct membership *group);
/* Null if the member does not offer that protocol. */
leat_bytes group_member_metadata(const struct group_member *member, leat_bytes protocol);

/* The topics that a group of consumers reads. Zero is none. */
struct subscriptions {
    struct table topics;
    bool unreadable; /* A member's metadata made no sense, so it might read any topic. */
};

/* The result borrows from the members, so it lasts only until the next step. */
struct subscriptions membership_subscriptions(const struct membership *group);
bool subscriptions_include(const struct subscriptions *subscriptions, leat_bytes topic);
void subscriptions_free(struct subscriptions *subscriptions);
