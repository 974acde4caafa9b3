/* What the files of the membership state machine share: roster.c keeps the members and the figures
 * derived from them in step, and rebalance.c moves the group between states. */
#pragma once

#include "broker/group/membership.h"
#include "common/wire/kafka_error.h"

/* Copies the ids. The member offers no protocol until roster_set_protocols(). */
struct group_member *roster_add(struct membership *group, leat_bytes id, leat_bytes instance_id,
                                leat_bytes client_id, leat_bytes client_host);
/* Its parked requests get UNKNOWN_MEMBER_ID. Starts no rebalance. */
void roster_remove(struct membership *group, struct group_step *step, struct group_member *member);
void roster_rename(struct membership *group, struct group_member *member, leat_bytes id);
void roster_set_protocols(struct membership *group, struct group_member *member,
                          struct join_protocol_array protocols);
void roster_set_assignment(struct membership *group, struct group_member *member,
                           leat_bytes assignment);
void roster_set_owes_sync(struct membership *group, struct group_member *member, bool owes);
size_t protocols_size(struct join_protocol_array protocols);

void roster_add_pending(struct membership *group, leat_bytes id, int64_t deadline_ms);
/* False if there was no such id. */
bool roster_remove_pending(struct membership *group, leat_bytes id);

/* Sets `*member`, or returns the Kafka error for one who is unknown or has been replaced. */
int16_t roster_identify(const struct membership *group, leat_bytes id, leat_bytes instance_id,
                        struct group_member **member);
bool roster_all_offer(const struct membership *group, leat_bytes protocol);
/* The protocol that most members put first, of those that all offer. There is a member. */
leat_bytes roster_vote(const struct membership *group);
int32_t roster_rebalance_timeout_ms(const struct membership *group);

/* Sets one of the group's deadlines, keeping M4. */
static inline void deadline_set(struct membership *group, int64_t *deadline_ms, int64_t at_ms)
{
    *deadline_ms = at_ms;
    group->wake_ms = MIN(group->wake_ms, at_ms);
}

static inline void session_renew(struct membership *group, const struct group_step *step,
                                 struct group_member *member)
{
    deadline_set(group, &member->deadline_ms, step->now_ms + member->session_timeout_ms);
}

static inline void step_reply(struct group_step *step, struct request *request)
{
    list_push(&step->replies, &request->link);
}

static inline void text_replace(leat_bytes *owned, leat_bytes text)
{
    leat_bytes copy = bytes_copy(text);
    bytes_free(*owned);
    *owned = copy;
}

void join_refuse(struct group_step *step, struct request *request, int16_t error,
                 leat_bytes member_id);
/* Tells the member of the current generation, and the leader of all the members. */
void join_accept(const struct membership *group, struct group_step *step, struct request *request,
                 const struct group_member *member);
/* Unparks the member's join, if it has one. */
struct request *join_take(struct membership *group, struct group_member *member);
/* The store that a static member's takeover waited for has ended. */
void join_takeover_stored(struct membership *group, struct group_step *step,
                          struct group_member *member, int16_t error);
/* Answers the member's parked sync, if it has one. */
void sync_answer(struct membership *group, struct group_step *step, struct group_member *member,
                 int16_t error);

/* The members have changed: starts a rebalance, or sees whether the one under way can end.
 * `member_id` and `reason` are for the log. */
void rebalance(struct membership *group, struct group_step *step, leat_bytes member_id,
               const char *reason);
void rebalance_set_state(struct membership *group, const struct group_step *step,
                         enum group_state state);
/* Stores who is left after a departure, one store at a time. Otherwise a failover before the next
 * generation would bring the member back, to hold its partitions for a whole session. */
void rebalance_store_departures(struct membership *group, struct group_step *step);
/* Asks the caller to store the group, and returns the store's number. */
uint64_t rebalance_store(struct membership *group, struct group_step *step);
