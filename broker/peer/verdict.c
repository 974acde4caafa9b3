/* Gathers the facts that admission.h decides on, and carries out what it decides. */
#include "broker/peer/internal.h"

#include "common/base/error.h"

#include <stdlib.h>

#define STRAY_MEMORY_MS 3000

static enum standing own_standing(struct peers *peers)
{
    struct broker *broker = peers->broker;
    if (!broker_has_lease(broker, clock_now_us(broker->clock)))
        return STANDING_NONE;
    return broker->lease_until_us == INT64_MAX ? STANDING_ALONE : STANDING_MEMBER;
}

struct peer_hello verdict_introduce(struct peers *peers, const struct peer *dialled,
                                    const struct address *local, struct arena *arena)
{
    const struct settings *settings = peers->broker->settings;
    const struct peer_identity *self = &peers->self;
    struct peer_place *founders = ARENA_NEW(arena, struct peer_place, settings->founder_count);
    for (size_t i = 0; i < settings->founder_count; i++)
        founders[i] = peer_place_of(settings->founders[i].node, &settings->founders[i].address);
    bool seeks_member = dialled != NULL && dialled->addresses[ADDRESS_EXPECTED].host[0] != '\0';
    return (struct peer_hello){
        .min_version = PEER_VERSION_MIN,
        .max_version = PEER_VERSION_MAX,
        .node = self->node,
        .incarnation = (int64_t)self->incarnation,
        .folder_id = self->folder_id,
        .cluster_id = self->cluster_id,
        .required_cluster_id = settings->cluster_id,
        .host = leat_str(self->address.host[0] != '\0' ? self->address.host : local->host),
        .port = self->address.port,
        .founders = {founders, settings->founder_count},
        .standing = (int8_t)own_standing(peers),
        .sought_member = seeks_member ? dialled->node : UNKNOWN_NODE,
    };
}

leat_status verdict_identify(const struct peer_hello *hello, struct peer_session *session,
                             leat_error *err)
{
    *session = (struct peer_session){
        .identity = {.node = hello->node,
                     .incarnation = (uint64_t)hello->incarnation,
                     .folder_id = hello->folder_id,
                     .cluster_id = hello->cluster_id,
                     .version = hello->max_version},
        .version = MIN(hello->max_version, PEER_VERSION_MAX),
    };
    if (hello->node < 0 || hello->incarnation == 0 || hello->min_version > hello->max_version ||
        !peer_address_of(hello->host, hello->port, &session->identity.address))
        return error_set(err, LEAT_CORRUPT,
                         "its greeting has an impossible id, version or address");
    return LEAT_OK;
}

/* The old run is alive only if it has answered a heartbeat that was sent after the new one came. */
static enum rivalry weigh_rivalry(struct peers *peers, const struct peer_identity *identity)
{
    struct peer *peer = peer_find(peers, identity->node);
    if (peer == NULL || !peer_session_is_usable(peer) ||
        peer->status.identity.incarnation == identity->incarnation)
        return RIVAL_NONE;
    struct session_state *session = &peer->session;
    if (session->rival != identity->incarnation) {
        session->rival = identity->incarnation;
        session->rival_tick = peers->ticks;
        peer_session_send_heartbeat(peer); /* A machine that has rebooted answers with a reset. */
    }
    return session->echo > session->rival_tick ? RIVAL_ALIVE : RIVAL_UNPROVEN;
}

static enum refusal ask_observers(struct peers *peers, const struct peer_identity *identity,
                                  leat_error *reason)
{
    for (size_t i = 0; i < peers->observers.count; i++) {
        const struct peer_observer *observer = &peers->observers.items[i];
        leat_status status = observer->admit == NULL
                                 ? LEAT_OK
                                 : observer->admit(observer->context, identity, reason);
        if (status != LEAT_OK)
            return status == LEAT_AGAIN ? REFUSAL_NOT_YET : REFUSAL_BANNED;
    }
    return REFUSAL_NONE;
}

static enum refusal judge(struct peers *peers, const struct peer_hello *ours,
                          const struct peer_hello *theirs, const struct peer_identity *identity,
                          leat_error *reason)
{
    enum refusal refusal = ask_observers(peers, identity, reason);
    if (refusal != REFUSAL_NONE)
        return refusal;
    if (peers->others.count >= MAX_PEERS && peer_find(peers, identity->node) == NULL) {
        error_set(reason, LEAT_FULL, "node %d knows %d others, which is the most", ours->node,
                  MAX_PEERS);
        return REFUSAL_NOT_YET;
    }
    VECTOR(int32_t) members = {0};
    for (size_t i = 0; i < peers->others.count; i++)
        if (peers->others.items[i]->expected)
            *VECTOR_PUSH(&members) = peers->others.items[i]->node;
    struct acquaintance known = {{members.items, members.count}, weigh_rivalry(peers, identity)};
    refusal = admission_judge(ours, theirs, &known, reason);
    free(members.items);
    return refusal;
}

/* The member dials again and again, and so keeps this fresh for as long as it is true. */
static void note_stray(struct peers *peers, const struct peer_hello *ours,
                       const struct peer_hello *theirs)
{
    int64_t until_tick = peers->ticks + peers_ticks_in(peers, STRAY_MEMORY_MS);
    struct peer *peer = peer_find(peers, theirs->node);
    if (admission_is_stray(ours, theirs))
        peers->stray_until_tick = until_tick;
    else if (peer != NULL && admission_is_stray(theirs, ours))
        peer->stray_until_tick = until_tick;
}

void verdict_reach(struct peers *peers, const struct peer_hello *theirs,
                   const struct peer_identity *identity, struct peer_hello *ours,
                   leat_error *reason)
{
    ours->refusal = (int8_t)judge(peers, ours, theirs, identity, reason);
    if (ours->refusal != REFUSAL_NONE)
        ours->reason = leat_str(reason->message);
    /* A node that `recover` made is alone on purpose, and bans its old fellows. */
    if (ours->refusal == REFUSAL_STRANGER && theirs->refusal != REFUSAL_BANNED)
        note_stray(peers, ours, theirs);
}

void verdict_announce(struct peers *peers, const struct peer_hello *ours,
                      const struct peer_identity *refused)
{
    if (ours->refusal == REFUSAL_NOT_YET) /* The one that waits says so. */
        return;
    peers->statistics.refusals++;
    complain(&peers->complaints, "refused node %d at %s: %.*s", refused->node,
             address_format(&refused->address).text, BYTES_ARG(ours->reason));
}

void verdict_suffer(struct peers *peers, const struct peer_hello *theirs,
                    const struct peer *dialled, bool may_give_up)
{
    struct broker *broker = peers->broker;
    struct plight plight = {
        .refusal = (enum refusal)theirs->refusal,
        .refuser = (enum standing)theirs->standing,
        .dialled = dialled != NULL,
        .by_join = dialled != NULL && dialled == peers->seed,
        .empty = uuid_is_zero(peers->self.cluster_id),
        .alone = own_standing(peers) == STANDING_ALONE,
        .had_lease = broker->lease_until_us != 0,
        .had_session = peers->statistics.sessions > 0,
        .age_sessions = peers->ticks / peers->session_ticks,
    };
    leat_error cause;
    error_set(&cause, LEAT_REFUSED, "%s by node %d at %.*s:%d: %.*s",
              plight.refusal == REFUSAL_NOT_YET ? "kept waiting" : "refused", theirs->node,
              BYTES_ARG(theirs->host), theirs->port, BYTES_ARG(theirs->reason));
    if (may_give_up && !peers->gave_up && admission_gives_up(&plight)) {
        peers->gave_up = true;
        broker->options.failed(broker->options.context, &cause);
    } else if (!peers->gave_up) {
        complain(&peers->complaints, "%s", cause.message);
    }
}
