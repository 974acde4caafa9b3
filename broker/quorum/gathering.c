/* The quorum's dealings with other nodes: which token is on which node, founding a cluster with
 * them, and on the leader keeping the membership as plan.c would have it. */
#include "broker/quorum/plan.h"
#include "broker/quorum/quorum_private.h"

#include <stdlib.h>

static int32_t own_node(const struct quorum *quorum)
{
    return quorum->broker->settings->node_id;
}

static struct acquaintance *find_node(const struct quorum *quorum, int32_t node)
{
    for (size_t i = 0; i < quorum->acquaintances.count; i++)
        if (quorum->acquaintances.items[i].node == node)
            return &quorum->acquaintances.items[i];
    return NULL;
}

static struct acquaintance *get_node(struct quorum *quorum, int32_t node)
{
    struct acquaintance *known = find_node(quorum, node);
    if (known == NULL) {
        known = VECTOR_PUSH(&quorum->acquaintances);
        *known = (struct acquaintance){.node = node};
    }
    return known;
}

int32_t gathering_node_of(const struct quorum *quorum, int64_t token)
{
    const struct raft_member *member = raft_members_find(&quorum->state->members, token);
    if (member != NULL)
        return member->node;
    for (size_t i = 0; token != 0 && i < quorum->acquaintances.count; i++)
        if (quorum->acquaintances.items[i].token == token)
            return quorum->acquaintances.items[i].node;
    return -1;
}

/* ---- Messages ---- */

void gathering_send(void *context, struct raft_message *message)
{
    struct quorum *quorum = context;
    int32_t node = gathering_node_of(quorum, message->header.to);
    message->header.cluster_id = quorum->cluster_id;
    message->header.founder = quorum->state->members.founder;
    if (node >= 0)
        peers_send(quorum->broker->peers, node, (enum peer_type)(PEER_RAFT + message->kind),
                   raft_message_schema(message->kind), &message->header);
}

static void introduce(struct quorum *quorum, int32_t node)
{
    const struct raft_log *log = &quorum->state->log;
    struct raft_introduction introduction = {.cluster_id = quorum->cluster_id,
                                             .founder = quorum->state->members.founder,
                                             .token = quorum->token};
    introduction.members = raft_log_members(log, raft_log_last(log), &introduction.members_index);
    peers_send(quorum->broker->peers, node, PEER_INTRODUCTION, &raft_introduction_schema,
               &introduction);
}

static void take_cluster_id(struct quorum *quorum, struct uuid id)
{
    quorum->cluster_id = id;
    for (size_t i = 0; i < quorum->acquaintances.count; i++)
        introduce(quorum, quorum->acquaintances.items[i].node);
}

/* A session may have begun while either side had no cluster. */
static bool is_foreign(const struct quorum *quorum, struct uuid theirs)
{
    struct uuid ours = uuid_is_zero(quorum->cluster_id) ? quorum->broker->settings->cluster_id
                                                        : quorum->cluster_id;
    return !uuid_is_zero(ours) && !uuid_is_zero(theirs) && !uuid_equal(ours, theirs);
}

/* Terms and indexes mean nothing between two such logs, and either would overwrite the other. */
static bool was_founded_apart(const struct quorum *quorum, int64_t their_founder)
{
    int64_t ours = quorum->state->members.founder;
    return ours != 0 && their_founder != 0 && ours != their_founder;
}

static void receive(struct quorum *quorum, int32_t node, enum raft_message_kind kind,
                    const void *body)
{
    struct raft_message message = {.kind = kind};
    memcpy((uint8_t *)&message + offsetof(struct raft_message, header), body,
           raft_message_schema(kind)->size);
    const struct raft_header *header = &message.header;
    const struct acquaintance *sender = find_node(quorum, node);
    bool unattached = uuid_is_zero(quorum->cluster_id);
    if (sender == NULL || !sender->present || sender->token != header->from ||
        is_foreign(quorum, header->cluster_id) || was_founded_apart(quorum, header->founder) ||
        (unattached && uuid_is_zero(header->cluster_id)))
        return;
    raft_receive(quorum_event(quorum), &message);
    /* It goes to disk with the term, before anything is answered. */
    if (unattached && quorum->state->vote.term > 0)
        take_cluster_id(quorum, header->cluster_id);
}

#define HANDLER(name, kind)                                   \
    static void name(void *context, int32_t node, void *body) \
    {                                                         \
        receive(context, node, kind, body);                   \
    }
HANDLER(on_canvass, RAFT_CANVASS)
HANDLER(on_ballot, RAFT_BALLOT)
HANDLER(on_append, RAFT_APPEND)
HANDLER(on_report, RAFT_REPORT)
HANDLER(on_chunk, RAFT_CHUNK)
HANDLER(on_invitation, RAFT_INVITATION)

static void expect(struct quorum *quorum, const struct raft_member *member)
{
    if (raft_members_on_node(&quorum->expected, member->node) == NULL)
        *VECTOR_PUSH(&quorum->expected) = *member;
    if (member->node != own_node(quorum) && member->address.host[0] != '\0')
        peers_expect(quorum->broker->peers, member->node, &member->address);
}

/* This is how a node that has long been away finds a leader that came after it. */
static void expect_strangers(struct quorum *quorum, const struct raft_introduction *introduction)
{
    struct raft_members theirs = {0};
    if (introduction->members_index <= quorum->state->members_index ||
        !raft_members_decode(introduction->members, &theirs))
        return;
    quorum->expected_index = MAX(quorum->expected_index, introduction->members_index);
    for (size_t i = 0; i < theirs.count; i++)
        if (raft_members_on_node(&quorum->state->members, theirs.items[i].node) == NULL)
            expect(quorum, &theirs.items[i]);
    raft_members_free(&theirs);
}

static void on_introduction(void *context, int32_t node, void *body)
{
    struct quorum *quorum = context;
    const struct raft_introduction *introduction = body;
    struct acquaintance *known = get_node(quorum, node);
    struct raft *raft = quorum_event(quorum);
    known->present = introduction->token != 0 && !is_foreign(quorum, introduction->cluster_id);
    if (known->present && was_founded_apart(quorum, introduction->founder)) {
        known->present = false;
        LOG_ERROR(quorum->broker->logger,
                  "node %d is ignored: it has this node's cluster.id, but the two clusters were "
                  "founded apart. Give the nodes of the wrong one empty data folders and --join",
                  node);
    }
    if (!known->present)
        return;
    if (known->token != 0 && known->token != introduction->token)
        raft_member_gone(raft, known->token);
    known->token = introduction->token;
    known->has_cluster = !uuid_is_zero(introduction->cluster_id);
    raft_member_back(raft, known->token);
    expect_strangers(quorum, introduction);
}

/* ---- Sessions ---- */

static void on_opened(void *context, const struct peer_session *session)
{
    struct acquaintance *known = get_node(context, session->identity.node);
    /* Whoever expels a node keeps it out, so this is a new node with its id. */
    known->expelled = false;
    introduce(context, session->identity.node);
}

static void on_closed(void *context, const struct peer_session *session)
{
    get_node(context, session->identity.node)->present = false;
}

static void on_state_changed(void *context, int32_t node)
{
    struct quorum *quorum = context;
    const struct acquaintance *known = find_node(quorum, node);
    struct raft *raft = quorum_event(quorum);
    if (known != NULL && known->token != 0 &&
        peers_status(quorum->broker->peers, node).state == PEER_DOWN)
        raft_member_gone(raft, known->token);
}

void gathering_init(struct quorum *quorum)
{
    static peer_handler *const handlers[RAFT_MESSAGE_KINDS] = {
        [RAFT_CANVASS] = on_canvass, [RAFT_BALLOT] = on_ballot, [RAFT_APPEND] = on_append,
        [RAFT_REPORT] = on_report,   [RAFT_CHUNK] = on_chunk,   [RAFT_INVITATION] = on_invitation,
    };
    struct peers *peers = quorum->broker->peers;
    for (enum raft_message_kind kind = 0; kind < RAFT_MESSAGE_KINDS; kind++)
        peers_handle(peers, (enum peer_type)(PEER_RAFT + kind), raft_message_schema(kind),
                     handlers[kind], quorum);
    peers_handle(peers, PEER_INTRODUCTION, &raft_introduction_schema, on_introduction, quorum);
    peers_observe(peers, &(struct peer_observer){.context = quorum,
                                                 .opened = on_opened,
                                                 .closed = on_closed,
                                                 .state_changed = on_state_changed});
}

/* A member is dialled from when it is added, and until its removal has been applied. */
static void follow_members(struct quorum *quorum)
{
    const struct raft_state *state = quorum->state;
    if (state->members_version != quorum->expected_version) {
        quorum->expected_version = state->members_version;
        for (size_t i = 0; i < state->members.count; i++)
            expect(quorum, &state->members.items[i]);
    }
    if (quorum->expected.count == state->members.count ||
        quorum->applied_index < MAX(state->members_index, quorum->expected_index))
        return;
    for (size_t i = quorum->expected.count; i-- > 0;) {
        int32_t node = quorum->expected.items[i].node;
        if (raft_members_on_node(&state->members, node) != NULL)
            continue;
        raft_members_remove(&quorum->expected, &quorum->expected.items[i]);
        if (node != own_node(quorum))
            peers_forget(quorum->broker->peers, node);
    }
}

/* ---- Founding ---- */

static bool may_found(const struct quorum *quorum)
{
    const struct settings *settings = quorum->broker->settings;
    if (!uuid_is_zero(quorum->cluster_id) || settings->founder_count < 2 ||
        settings->founders[0].node != settings->node_id)
        return false;
    for (size_t i = 0; i < quorum->acquaintances.count; i++)
        if (quorum->acquaintances.items[i].has_cluster)
            return false;
    for (size_t i = 1; i < settings->founder_count; i++) {
        const struct acquaintance *known = find_node(quorum, settings->founders[i].node);
        if (known == NULL || !known->present)
            return false;
    }
    return true;
}

static void found(struct quorum *quorum)
{
    const struct broker *broker = quorum->broker;
    const struct settings *settings = broker->settings;
    struct raft_members members = {.cluster_id = settings->cluster_id, .founder = quorum->token};
    if (uuid_is_zero(members.cluster_id)) {
        uint64_t high = clock_random(broker->clock);
        members.cluster_id = uuid_from_random(high, clock_random(broker->clock));
    }
    for (size_t i = 0; i < settings->founder_count && i < RAFT_MAX_MEMBERS; i++) {
        const struct founder *founder = &settings->founders[i];
        int64_t token = i == 0 ? quorum->token : find_node(quorum, founder->node)->token;
        if (raft_members_find(&members, token) == NULL)
            *VECTOR_PUSH(&members) = (struct raft_member){token, i < QUORUM_MAX_VOTERS,
                                                          founder->node, founder->address, false};
    }
    struct buffer state = {0};
    quorum->machine.save(quorum->machine.context, &state);
    raft_found(quorum_event(quorum), &members, buffer_bytes(&state));
    take_cluster_id(quorum, members.cluster_id);
    LOG_INFO(broker->logger, "all %zu nodes are empty: founding a cluster", members.count);
    buffer_free(&state);
    raft_members_free(&members);
}

/* ---- The leader's part ---- */

void quorum_expel(struct quorum *quorum, int32_t node)
{
    if (node == own_node(quorum))
        quorum_retire(quorum);
    else
        get_node(quorum, node)->expelled = true;
    quorum_wake(quorum);
}

void quorum_retire(struct quorum *quorum)
{
    quorum->retiring = true;
    raft_retire(quorum_event(quorum));
    raft_hand_over(quorum->raft);
}

static struct plan_node describe(const struct quorum *quorum, const struct acquaintance *known)
{
    struct peers *peers = quorum->broker->peers;
    const struct raft_member *member = raft_members_on_node(&quorum->state->members, known->node);
    return (struct plan_node){.node = known->node,
                              .token = known->present ? known->token : 0,
                              .address = known->node == own_node(quorum)
                                             ? peers_self(peers)->address
                                             : peers_status(peers, known->node).identity.address,
                              .expelled = known->expelled,
                              .standing = quorum_standing(quorum, member)};
}

static void log_plan(const struct quorum *quorum, const struct plan *plan)
{
    static const char *const words[] = {
        [PLAN_REMOVE] = "leaves the quorum",
        [PLAN_REPLACE] = "has lost its metadata log, and with it its vote: it gets a new copy",
        [PLAN_ADD] = "joins, and gets a copy of the metadata log",
        [PLAN_READDRESS] = "has a new peer address",
        [PLAN_PROMOTE] = "has caught up with the metadata log, and now votes",
    };
    LOG_INFO(quorum->broker->logger, "node %d %s", plan->node, words[plan->step]);
}

static void change_members(struct quorum *quorum)
{
    size_t count = quorum->acquaintances.count + 1;
    struct plan_node *nodes = mem_zalloc(count, sizeof *nodes);
    nodes[0] = describe(
        quorum,
        &(struct acquaintance){.node = own_node(quorum), .token = quorum->token, .present = true});
    for (size_t i = 1; i < count; i++)
        nodes[i] = describe(quorum, &quorum->acquaintances.items[i - 1]);
    struct plan plan = plan_members(&(struct plan_input){&quorum->state->members, quorum->token,
                                                         quorum->state->commit_index,
                                                         QUORUM_MAX_VOTERS, nodes, count});
    if (plan.step != PLAN_NOTHING) {
        log_plan(quorum, &plan);
        raft_change_members(quorum_event(quorum), &plan.members);
    }
    raft_members_free(&plan.members);
    free(nodes);
}

void gathering_proceed(struct quorum *quorum)
{
    if (may_found(quorum))
        found(quorum);
    if (quorum->retiring && raft_may_propose(quorum->raft)) {
        raft_hand_over(quorum->raft);
        if (quorum->state->handing_over)
            quorum_wake(quorum);
    }
    if (raft_may_change_members(quorum->raft))
        change_members(quorum);
    follow_members(quorum);
}
