/* Stopping without a pause for clients. The node has its partitions given to others, passes on the
 * lead of the quorum, and then stays a moment to tell clients where to go. Each stage has a
 * deadline, and one that cannot succeed is skipped. */
#include "broker/cluster/member_private.h"

#define ASKING_SESSIONS 3

static void enter(struct member *member, enum hand_over_stage stage, int64_t limit_ms)
{
    member->hand_over.stage = stage;
    member->hand_over.deadline_us = clock_now_us(member->broker->clock) + limit_ms * 1000;
}

static bool is_overdue(const struct member *member)
{
    return clock_now_us(member->broker->clock) >= member->hand_over.deadline_us;
}

static bool majority_may_be_up(struct broker *broker)
{
    const struct quorum_member *members = NULL;
    size_t count = quorum_members(broker->quorum, &members);
    size_t voters = 0;
    size_t down = 0;
    for (size_t i = 0; i < count; i++) {
        voters += members[i].voter;
        down += members[i].voter && peers_status(broker->peers, members[i].node).state == PEER_DOWN;
    }
    return voters - down > voters / 2;
}

static bool has_successor(const struct member *member)
{
    for (size_t i = 0; i < member->metadata.nodes.count; i++) {
        const struct node_state *node = &member->metadata.nodes.items[i];
        if (node->live && node->id != member->broker->settings->node_id)
            return majority_may_be_up(member->broker);
    }
    return false;
}

static void ask(struct member *member)
{
    struct broker *broker = member->broker;
    const struct node_state *self = member_self(member);
    if (self != NULL && self->live && has_successor(member) && !is_overdue(member)) {
        member_tell_controller(member, PEER_STOP, &stop_request_schema,
                               &(struct stop_request){(int64_t)self->incarnation});
        return;
    }
    if (self != NULL && self->live && is_overdue(member))
        LOG_WARNING(broker->logger, "no controller took over this node's partitions in time");
    quorum_retire(broker->quorum);
    enter(member, HAND_OVER_RETIRING, broker->settings->session_ms / 2);
}

/* The others may need its vote to take it out of the quorum. Then they end its sessions. */
static bool awaits_expulsion(const struct member *member)
{
    return metadata_node_was_removed(&member->metadata, member->broker->settings->node_id) &&
           majority_may_be_up(member->broker);
}

static void retire(struct member *member)
{
    const struct settings *settings = member->broker->settings;
    bool leads = quorum_status(member->broker->quorum).leader == settings->node_id;
    if (((leads && has_successor(member)) || awaits_expulsion(member)) && !is_overdue(member))
        return;
    const struct node_state *self = member_self(member);
    enter(member, HAND_OVER_LINGERING, self != NULL && self->stopped ? settings->heartbeat_ms : 0);
}

void hand_over_review(struct member *member)
{
    struct hand_over *hand_over = &member->hand_over;
    struct broker *broker = member->broker;
    if (hand_over->stage == HAND_OVER_NONE || hand_over->stage == HAND_OVER_DONE)
        return;
    if (hand_over->stage == HAND_OVER_ASKING)
        ask(member);
    if (hand_over->stage == HAND_OVER_RETIRING)
        retire(member);
    if (hand_over->stage == HAND_OVER_LINGERING && is_overdue(member)) {
        hand_over->stage = HAND_OVER_DONE;
        hand_over->done(broker->options.context);
        return;
    }
    int64_t left_ms = (hand_over->deadline_us - clock_now_us(broker->clock) + 999) / 1000;
    timer_start(hand_over->timer, MAX(0, MIN(left_ms, broker->settings->heartbeat_ms)));
}

static void on_timer(void *context)
{
    hand_over_review(context);
}

static void on_start(struct task *task)
{
    struct member *member = CONTAINER_OF(task, struct member, hand_over.start);
    if (member->broker->halted)
        return;
    enter(member, HAND_OVER_ASKING,
          (int64_t)ASKING_SESSIONS * member->broker->settings->session_ms);
    hand_over_review(member);
}

void member_hand_over(struct member *member, void (*done)(void *context))
{
    if (atomic_exchange(&member->hand_over.asked, true))
        return;
    member->hand_over.done = done;
    loop_post(member->broker->control, &member->hand_over.start);
}

void hand_over_init(struct member *member)
{
    member->hand_over.start.run = on_start;
    member->hand_over.timer = timer_new(member->broker->control, on_timer, member);
}
