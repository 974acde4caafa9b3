/* A few times a session the member makes sure that it has the latest metadata. If that shows it as
 * live, its lease is extended; if not, it asks the controller to register it. A lone voter is its
 * own quorum, and needs no timer once it is registered. */
#include "broker/cluster/member_private.h"

#include "broker/group/coordinator.h"
#include "broker/txn/coordinator.h"

#define RENEWALS_PER_SESSION 4
/* A time that has always passed. 0 is kept for a run that has yet to register. */
#define LAPSED_US 1

/* One that is stopping keeps its lease, so that it can tell clients where to go. */
static bool is_in_good_standing(const struct member *member)
{
    const struct node_state *self = member_self(member);
    return self != NULL && (self->live || self->stopped);
}

static int64_t lease_end_us(const struct member *member, bool alone)
{
    if (!member->active)
        return 0;
    if (!is_in_good_standing(member))
        return LAPSED_US;
    if (alone)
        return INT64_MAX;
    return member->confirmed_us +
           (int64_t)LEASE_SESSIONS * member->broker->settings->session_ms * 1000;
}

static void note_lease(struct member *member, int64_t now_us)
{
    struct broker *broker = member->broker;
    bool has_lease = broker_has_lease(broker, now_us);
    if (has_lease == member->had_lease)
        return;
    member->had_lease = has_lease;
    narrate_lease(&member->narrator, has_lease,
                  is_in_good_standing(member) && !member_disk_hangs(member));
    coordinator_review(broker->coordinator);
    tenure_review(&broker->transactions->tenure);
}

void lease_review(struct member *member)
{
    struct broker *broker = member->broker;
    int64_t now_us = clock_now_us(broker->clock);
    bool alone = quorum_status(broker->quorum).alone;
    if (alone || broker->lease_until_us == INT64_MAX)
        member->confirmed_us = now_us;
    note_lease(member, now_us); /* It may have lapsed while this node stood still. */
    broker->lease_until_us = lease_end_us(member, alone);
    note_lease(member, now_us);
}

/* Other nodes cannot name this one by the address at which a client reached them. */
static leat_bytes host_for_clients(const struct broker *broker)
{
    const struct address *peer_address = &peers_self(broker->peers)->address;
    if (broker->advertised.host[0] != '\0' || address_is_any(peer_address))
        return leat_str(broker->advertised.host);
    return leat_str(peer_address->host);
}

static void ask_to_register(struct member *member)
{
    struct broker *broker = member->broker;
    const struct peer_identity *self = peers_self(broker->peers);
    struct store_past past = store_past(broker->store);
    bool too_many = past.unsynced_count > MAX_UNSYNCED_TOPICS;
    struct registration registration = {
        .node = self->node,
        .folder_id = self->folder_id,
        .incarnation = (int64_t)self->incarnation,
        .host = host_for_clients(broker),
        .port = broker->advertised.port,
        .rack = leat_str(broker->settings->rack),
        .peer_version = self->version,
        .crashed = past.crashed,
        .damaged = past.damaged || too_many,
        .unsynced_topics = bytes_of(past.unsynced_topics,
                                    too_many ? 0 : past.unsynced_count * sizeof(struct uuid)),
    };
    member_tell_controller(member, PEER_REGISTER, &registration_schema, &registration);
}

/* A lone node on every interface registers without a host, and learns one when it is joined. */
static bool is_registered_as_it_is(const struct member *member)
{
    return is_in_good_standing(member) &&
           bytes_is(host_for_clients(member->broker), member_self(member)->address.host);
}

static bool should_register(const struct member *member)
{
    return !is_registered_as_it_is(member) && member->hand_over.stage == HAND_OVER_NONE &&
           !metadata_folder_was_removed(&member->metadata,
                                        peers_self(member->broker->peers)->folder_id);
}

static void renew_later(struct member *member)
{
    const struct settings *settings = member->broker->settings;
    int32_t interval_ms = MAX(1, settings->session_ms / RENEWALS_PER_SESSION);
    timer_start(member->renewal_timer,
                member->had_lease ? interval_ms : MIN(interval_ms, settings->heartbeat_ms));
}

static void on_latest(struct quorum_wait *wait, bool reached)
{
    struct member *member = CONTAINER_OF(wait, struct member, renewal);
    member->renewing = false;
    if (reached)
        member->confirmed_us = MAX(member->confirmed_us, member->renewal_started_us);
    lease_review(member);
    if (reached && should_register(member))
        ask_to_register(member);
    /* An answer that was long in coming gives little or nothing, and the next will be quick. */
    if (reached && is_in_good_standing(member) && !member->had_lease)
        timer_start(member->renewal_timer, 1);
}

void lease_renew(struct member *member)
{
    struct broker *broker = member->broker;
    lease_review(member);
    if (broker->lease_until_us == INT64_MAX)
        return;
    renew_later(member);
    if (quorum_status(broker->quorum).alone) {
        if (should_register(member))
            ask_to_register(member);
    } else if (!member->renewing) {
        member->renewing = true;
        member->renewal_started_us = clock_now_us(broker->clock);
        quorum_await_latest(broker->quorum, &member->renewal, broker->settings->session_ms);
    }
}

static void on_renewal_due(void *context)
{
    disk_watch_look(context);
    lease_renew(context);
}

void lease_init(struct member *member)
{
    member->renewal.done = on_latest;
    member->renewal_timer = timer_new(member->broker->control, on_renewal_due, member);
}
