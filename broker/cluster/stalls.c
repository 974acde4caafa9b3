/* Finds the nodes that talk but cannot store. The proof is a committed entry that a node lacks for
 * too long, which also shows that a majority's disks work: when all stall, nobody is blamed. A
 * node's own report only has an entry written, in case the metadata is idle. */
#include "broker/cluster/duties.h"

#include "broker/cluster/member.h"
#include "broker/quorum/quorum.h"

static int64_t stored_index_of(const struct controller *controller, int32_t node)
{
    const struct quorum_member *members = NULL;
    size_t count = quorum_members(controller->broker->quorum, &members);
    for (size_t i = 0; i < count; i++) {
        if (members[i].node == node)
            return MAX(members[i].match_index, 0);
    }
    return 0;
}

/* Heartbeats go on while a disk hangs or is full. But a node that has been without a committed
 * entry for as long as a lease lasts has none, and serves nothing that it leads. */
bool node_has_stalled(struct controller *controller, struct attendee *attendee)
{
    int64_t stored = stored_index_of(controller, attendee->node);
    if (stored >= attendee->owed_index) {
        int64_t committed = quorum_status(controller->broker->quorum).commit_index;
        attendee->owed_index = stored < committed ? committed : 0;
        attendee->owed_us = controller->now_us;
    }
    return stored < attendee->owed_index &&
           controller_has_reached(controller,
                                  attendee->owed_us + sessions_us(controller, LEASE_SESSIONS));
}

static void on_disk_report(void *context, int32_t node, void *message)
{
    struct controller *controller = context;
    struct attendee *attendee = roster_attendee(controller, node);
    attendee->stuck_ms = ((const struct disk_report *)message)->stuck_ms;
    attendee->stuck_until_us = clock_now_us(controller->broker->clock) + sessions_us(controller, 1);
    controller_wake(controller);
}

void stalls_listen(struct controller *controller)
{
    peers_handle(controller->broker->peers, PEER_DISK_REPORT, &disk_report_schema, on_disk_report,
                 controller);
}

static bool says_it_is_stuck(struct controller *controller, const struct attendee *attendee)
{
    return !controller_has_reached(controller, attendee->stuck_until_us);
}

bool majority_can_store(struct controller *controller)
{
    const struct quorum_member *members = NULL;
    size_t count = quorum_members(controller->broker->quorum, &members);
    size_t voters = 0;
    size_t able = 0;
    for (size_t i = 0; i < count; i++) {
        int32_t node = members[i].node;
        voters += members[i].voter;
        able += members[i].voter &&
                peers_status(controller->broker->peers, node).state == PEER_UP &&
                !says_it_is_stuck(controller, roster_attendee(controller, node));
    }
    return able > voters / 2;
}

static bool needs_trial(struct controller *controller, int32_t node)
{
    const struct attendee *attendee = roster_attendee(controller, node);
    return says_it_is_stuck(controller, attendee) &&
           attendee->stuck_ms >= sessions_us(controller, HUNG_DISK_SESSIONS) / 1000 &&
           stored_index_of(controller, node) >=
               quorum_status(controller->broker->quorum).commit_index;
}

void plan_disk_trial(struct controller *controller, struct proposal *proposal)
{
    for (size_t i = 0; i < proposal->up.count; i++) {
        int32_t node = proposal->up.items[i];
        if (!needs_trial(controller, node) || !majority_can_store(controller))
            continue;
        LOG_WARNING(controller->broker->logger,
                    "node %d says that its disk hangs, and is fenced unless that ends soon", node);
        roster_attendee(controller, node)->stuck_ms = 0;
        /* Any entry would do. This one changes nothing. */
        proposal_add(proposal, &(struct entry){ENTRY_DEFAULTS,
                                               .defaults = {controller->metadata->min_in_sync}});
        return;
    }
}
