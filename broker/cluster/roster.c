/* Keeps the metadata's nodes in step with those that the controller hears from: it registers runs,
 * fences those that are gone, and hands out producer ids. */
#include "broker/cluster/duties.h"

#include "broker/cluster/member.h"
#include "broker/quorum/quorum.h"

#include <stdlib.h>

/* How long a node that may be about to register, or about to be found down, is waited for. */
#define PATIENCE_SESSIONS 2
#define RESTART_HEARTBEATS 3
/* A run that is fenced again within this time waits twice as long to return, up to the limit. */
#define RECENT_SESSIONS 30
#define MAX_DAMPING_SESSIONS 4

static int64_t heartbeats_us(const struct controller *controller, int64_t count)
{
    return count * controller->broker->settings->heartbeat_ms * 1000;
}

struct attendee *roster_attendee(struct controller *controller, int32_t node)
{
    for (size_t i = 0; i < controller->attendees.count; i++) {
        if (controller->attendees.items[i].node == node)
            return &controller->attendees.items[i];
    }
    struct attendee *attendee = VECTOR_PUSH(&controller->attendees);
    *attendee = (struct attendee){.node = node};
    return attendee;
}

void roster_clear(struct controller *controller)
{
    for (size_t i = 0; i < controller->attendees.count; i++)
        arena_free(&controller->attendees.items[i].registration_memory);
    free(controller->attendees.items);
    memset(&controller->attendees, 0, sizeof controller->attendees);
}

static void on_registration(void *context, int32_t node, void *message)
{
    struct controller *controller = context;
    const struct registration *asked = message;
    leat_error err;
    if (asked->node != node || registration_check(asked, &err) != LEAT_OK) {
        LOG_WARNING(controller->broker->logger, "node %d sent a malformed registration", node);
        return;
    }
    struct attendee *attendee = roster_attendee(controller, node);
    struct arena *memory = &attendee->registration_memory;
    arena_reset(memory);
    attendee->registration = *asked;
    attendee->registration.host = arena_copy(memory, asked->host);
    attendee->registration.rack = arena_copy(memory, asked->rack);
    attendee->registration.unsynced_topics = arena_copy(memory, asked->unsynced_topics);
    controller_wake(controller);
}

static void on_stop(void *context, int32_t node, void *message)
{
    const struct stop_request *request = message;
    roster_attendee(context, node)->stopping = (uint64_t)request->incarnation;
    controller_wake(context);
}

static void on_block_request(void *context, int32_t node, void *message)
{
    const struct block_request *request = message;
    struct attendee *attendee = roster_attendee(context, node);
    attendee->wants_producer_ids = true;
    attendee->held_producer_ids_end = request->held_end;
    controller_wake(context);
}

void roster_listen(struct controller *controller)
{
    struct peers *peers = controller->broker->peers;
    peers_handle(peers, PEER_REGISTER, &registration_schema, on_registration, controller);
    peers_handle(peers, PEER_STOP, &stop_request_schema, on_stop, controller);
    peers_handle(peers, PEER_PRODUCER_IDS, &block_request_schema, on_block_request, controller);
}

/* Times before this node was deciding do not count: nothing could have been asked of it then. */
static struct peer_status status_of(const struct controller *controller, int32_t node)
{
    struct peer_status status = peers_status(controller->broker->peers, node);
    status.since_us = MAX(status.since_us, controller->deciding_since_us);
    return status;
}

static bool is_up_in(const struct peer_status *status, uint64_t incarnation)
{
    return status->state == PEER_UP && status->identity.incarnation == incarnation;
}

static struct wire_int32s room_for(struct proposal *proposal, size_t count)
{
    return (struct wire_int32s){ARENA_NEW(&proposal->arena, int32_t, count), 0};
}

static void add_to(struct wire_int32s *list, int32_t node)
{
    list->items[list->count++] = node;
}

void roster_describe(struct controller *controller, struct proposal *proposal)
{
    const struct metadata *metadata = controller->metadata;
    proposal->up = room_for(proposal, metadata->nodes.count);
    for (size_t i = 0; i < metadata->nodes.count; i++) {
        const struct node_state *node = &metadata->nodes.items[i];
        struct peer_status status = status_of(controller, node->id);
        if (node->live && is_up_in(&status, node->incarnation))
            add_to(&proposal->up, node->id);
    }
    const struct quorum_member *members = NULL;
    size_t count = quorum_members(controller->broker->quorum, &members);
    proposal->members = room_for(proposal, count);
    proposal->voters = room_for(proposal, count);
    for (size_t i = 0; i < count; i++) {
        add_to(&proposal->members, members[i].node);
        if (members[i].voter)
            add_to(&proposal->voters, members[i].node);
    }
}

static bool is_newcomer(struct controller *controller, int32_t id)
{
    const struct node_state *node = metadata_node(controller->metadata, id);
    struct peer_status status = status_of(controller, id);
    bool expected = status.state == PEER_UP
                        ? node == NULL || node->incarnation != status.identity.incarnation
                        : node == NULL && status.state == PEER_UNKNOWN;
    if (!expected || metadata_folder_was_removed(controller->metadata, status.identity.folder_id))
        return false;
    /* One that comes and goes without registering does not start the wait afresh each time. */
    struct attendee *attendee = roster_attendee(controller, id);
    if (attendee->awaited_us == 0 ||
        status.since_us - attendee->awaited_us > sessions_us(controller, RECENT_SESSIONS))
        attendee->awaited_us = status.since_us;
    return !controller_has_reached(controller, attendee->awaited_us +
                                                   sessions_us(controller, PATIENCE_SESSIONS));
}

bool roster_awaits_newcomer(struct controller *controller)
{
    struct wire_int32s others = peers_list(controller->broker->peers);
    for (size_t i = 0; i < others.count; i++) {
        if (is_newcomer(controller, others.items[i]))
            return true;
    }
    return is_newcomer(controller, controller->broker->settings->node_id);
}

void roster_expel_removed(struct controller *controller)
{
    const struct metadata *metadata = controller->metadata;
    const struct quorum_member *members = NULL;
    size_t count = quorum_members(controller->broker->quorum, &members);
    for (size_t i = 0; i < count; i++) {
        struct peer_status status = status_of(controller, members[i].node);
        bool is_successor = status.state != PEER_DOWN && status.identity.incarnation != 0 &&
                            !metadata_folder_was_removed(metadata, status.identity.folder_id);
        if (metadata_node_was_removed(metadata, members[i].node) && !is_successor) {
            quorum_expel(controller->broker->quorum, members[i].node);
            return; /* The change of the members brings another turn. */
        }
    }
}

/* A node that comes and goes would otherwise stall its partitions each time. */
static bool has_served_its_wait(struct controller *controller, const struct attendee *attendee,
                                const struct peer_status *status)
{
    if (controller->metadata->tally.offline > 0)
        return true;
    int64_t wait_us = MIN(heartbeats_us(controller, 1 << attendee->recent_fences),
                          sessions_us(controller, MAX_DAMPING_SESSIONS));
    return controller_has_reached(controller, MAX(status->since_us, attendee->fenced_us) + wait_us);
}

static bool may_register(struct controller *controller, struct attendee *attendee)
{
    uint64_t incarnation = (uint64_t)attendee->registration.incarnation;
    const struct node_state *node = metadata_node(controller->metadata, attendee->node);
    struct peer_status status = status_of(controller, attendee->node);
    if (!is_up_in(&status, incarnation) || attendee->stopping == incarnation ||
        metadata_folder_was_removed(controller->metadata, attendee->registration.folder_id))
        return false;
    if (node == NULL || node->incarnation != incarnation)
        return true;
    if (node->stopped ||
        (node->live && bytes_is(attendee->registration.host, node->address.host))) {
        attendee->registration.incarnation = 0;
        return false;
    }
    return node->live || has_served_its_wait(controller, attendee, &status);
}

enum presence {
    PRESENT,
    UNCLEAR,
    GONE,
    STOPPING,
    REGISTERING,
};

static enum presence presence_of(struct controller *controller, const struct node_state *node)
{
    struct attendee *attendee = roster_attendee(controller, node->id);
    struct peer_status status = status_of(controller, node->id);
    if (may_register(controller, attendee))
        return REGISTERING;
    if (attendee->stopping == node->incarnation)
        return STOPPING;
    if (is_up_in(&status, node->incarnation))
        return node_has_stalled(controller, attendee) ? GONE : PRESENT;
    if (status.state == PEER_DOWN)
        return GONE;
    /* A node that is up in a new run is about to register, which saves a change of leaders. */
    bool restarted = status.state == PEER_UP && node->id != controller->broker->settings->node_id;
    int64_t wait_us = restarted ? heartbeats_us(controller, RESTART_HEARTBEATS)
                                : sessions_us(controller, PATIENCE_SESSIONS);
    return controller_has_reached(controller, status.since_us + wait_us) ? GONE : UNCLEAR;
}

/* False while it is too soon to say of some live node. Leaving that one in the in-sync sets alone
 * would strike off the others, though after a power cut they may be all that is left. */
static bool list_absent(struct controller *controller, struct roll_call_entry *roll)
{
    const struct metadata *metadata = controller->metadata;
    bool clear = true;
    for (size_t i = 0; i < metadata->nodes.count; i++) {
        const struct node_state *node = &metadata->nodes.items[i];
        if (!node->live)
            continue;
        switch (presence_of(controller, node)) {
        case PRESENT:
            add_to(&roll->electable, node->id);
            break;
        case UNCLEAR:
            clear = false;
            break;
        case GONE:
            add_to(&roll->fenced, node->id);
            break;
        case STOPPING:
            add_to(&roll->stopped, node->id);
            break;
        case REGISTERING:
            break;
        }
    }
    return clear;
}

static void note_fence(struct controller *controller, int32_t node)
{
    struct attendee *attendee = roster_attendee(controller, node);
    if (controller->now_us - attendee->fenced_us > sessions_us(controller, RECENT_SESSIONS))
        attendee->recent_fences = 0;
    attendee->recent_fences = MIN(attendee->recent_fences + 1, 16);
    attendee->fenced_us = controller->now_us;
    controller->proposed.fences++;
}

static void grant_block(struct proposal *proposal, int32_t node)
{
    proposal_add(proposal,
                 &(struct entry){ENTRY_PRODUCER_IDS, .producer_ids = {node, PRODUCER_ID_BLOCK}});
}

void plan_roll_call(struct controller *controller, struct proposal *proposal)
{
    size_t most = controller->metadata->nodes.count + controller->attendees.count;
    struct roll_call_entry roll = {
        .fenced = room_for(proposal, most),
        .stopped = room_for(proposal, most),
        .electable = room_for(proposal, most),
        .registered = {ARENA_NEW(&proposal->arena, struct registration, most), 0},
    };
    if (!list_absent(controller, &roll))
        return;
    for (size_t i = 0; i < controller->attendees.count; i++) {
        struct attendee *attendee = &controller->attendees.items[i];
        if (may_register(controller, attendee)) {
            roll.registered.items[roll.registered.count++] = attendee->registration;
            add_to(&roll.electable, attendee->node);
        }
    }
    if (roll.fenced.count + roll.stopped.count + roll.registered.count == 0)
        return;
    proposal_add(proposal, &(struct entry){ENTRY_ROLL_CALL, .roll_call = roll});
    controller->proposed.stops = roll.stopped.count;
    for (size_t i = 0; i < roll.fenced.count; i++)
        note_fence(controller, roll.fenced.items[i]);
    for (size_t i = 0; i < roll.registered.count; i++) {
        const struct registration *run = &roll.registered.items[i];
        const struct node_state *node = metadata_node(controller->metadata, run->node);
        bool returns = node != NULL && node->incarnation == (uint64_t)run->incarnation;
        roster_attendee(controller, run->node)->awaited_us = 0;
        controller->proposed.returns += returns;
        controller->proposed.registrations += !returns;
        if (!returns)
            grant_block(proposal, run->node);
    }
}

void plan_producer_ids(struct controller *controller, struct proposal *proposal)
{
    for (size_t i = 0; i < controller->attendees.count; i++) {
        struct attendee *attendee = &controller->attendees.items[i];
        const struct node_state *node = metadata_node(controller->metadata, attendee->node);
        if (attendee->wants_producer_ids && node != NULL &&
            attendee->held_producer_ids_end == node->first_producer_id + node->producer_id_count)
            grant_block(proposal, node->id);
        attendee->wants_producer_ids = false;
    }
}
