#include "broker/readiness.h"

#include "broker/cluster/member.h"
#include "broker/cluster/metadata.h"
#include "broker/peer/peers.h"
#include "broker/probe.h"
#include "broker/quorum/quorum.h"
#include "common/base/error.h"

#include <inttypes.h>

struct check {
    struct broker *broker;
    struct buffer *notes;
    leat_status status;
    leat_error reason;
};

static const char *trouble_with(struct broker *broker, int32_t node)
{
    const char *trouble = peers_status(broker->peers, node).trouble;
    return trouble != NULL ? trouble : "it has not answered yet";
}

static bool is_up(struct broker *broker, int32_t node)
{
    return peers_status(broker->peers, node).state == PEER_UP;
}

static leat_status explain_emptiness(struct broker *broker, leat_error *err)
{
    const struct settings *settings = broker->settings;
    const char *trouble = peers_join_trouble(broker->peers);
    if (trouble != NULL)
        return error_set(err, LEAT_AGAIN, "waiting to join a cluster: %s", trouble);
    for (size_t i = 0; i < settings->founder_count; i++) {
        int32_t node = settings->founders[i].node;
        if (!is_up(broker, node))
            return error_set(
                err, LEAT_AGAIN,
                "no cluster yet: founding one takes every node of --peers, and node %d "
                "is missing: %s",
                node, trouble_with(broker, node));
    }
    return error_set(err, LEAT_AGAIN,
                     "this node is empty, and waits for a controller to take it in, which takes a "
                     "quorum of the others");
}

static leat_status check_quorum(struct broker *broker, leat_error *err)
{
    const struct quorum_member *members;
    size_t count = quorum_members(broker->quorum, &members);
    if (count == 0)
        return explain_emptiness(broker, err);
    size_t voters = 0;
    size_t up = 0;
    int32_t missing = NO_NODE;
    for (size_t i = 0; i < count; i++) {
        if (!members[i].voter)
            continue;
        voters++;
        if (is_up(broker, members[i].node))
            up++;
        else if (missing == NO_NODE)
            missing = members[i].node;
    }
    /* It is the controller that must reach a majority, and it steps down when it does not. */
    int32_t leader = quorum_status(broker->quorum).leader;
    bool follows =
        leader != NO_NODE && leader != broker->settings->node_id && is_up(broker, leader);
    if (up > voters / 2 || follows)
        return LEAT_OK;
    return error_set(
        err, LEAT_AGAIN,
        "no quorum: %zu of the %zu voters can be reached, and it takes %zu. Node %d is "
        "missing: %s",
        up, voters, voters / 2 + 1, missing, trouble_with(broker, missing));
}

static leat_status check_lease(struct broker *broker, leat_error *err)
{
    if (broker_has_lease(broker, clock_now_us(broker->clock)))
        return LEAT_OK;
    if (member_disk_hangs(broker->member))
        return error_set(err, LEAT_AGAIN, "this node's disk hangs: it finishes no sync");
    int32_t leader = quorum_status(broker->quorum).leader;
    if (leader == NO_NODE)
        return error_set(err, LEAT_AGAIN, "no controller is known: an election is under way");
    return error_set(err, LEAT_AGAIN, "this node is %s with the controller, node %d",
                     broker->lease_until_us == 0 ? "still registering" : "out of touch", leader);
}

static void note_partitions(struct buffer *notes, int64_t count, const char *state)
{
    if (count > 0)
        buffer_format(notes, "%" PRId64 " %s %s\n", count,
                      count == 1 ? "partition is" : "partitions are", state);
}

static void write_notes(struct broker *broker, struct buffer *notes)
{
    const struct quorum_member *members;
    size_t count = quorum_members(broker->quorum, &members);
    for (size_t i = 0; i < count; i++)
        if (peers_status(broker->peers, members[i].node).state == PEER_DOWN)
            buffer_format(notes, "node %d is down: %s\n", members[i].node,
                          trouble_with(broker, members[i].node));
    struct partition_tally tally = member_tally(broker->member);
    note_partitions(notes, tally.offline, "offline");
    note_partitions(notes, tally.under_minimum, "below min.insync.replicas");
    note_partitions(notes, tally.under_replicated, "under-replicated");
}

static void look(void *context)
{
    struct check *check = context;
    check->status = check_quorum(check->broker, &check->reason);
    if (check->status == LEAT_OK)
        check->status = check_lease(check->broker, &check->reason);
    if (check->status == LEAT_OK)
        write_notes(check->broker, check->notes);
}

leat_status broker_check_ready(struct broker *broker, struct buffer *notes, leat_error *err)
{
    struct check check = {.broker = broker, .notes = notes};
    LEAT_TRY(probe_loops(broker, err));
    LEAT_TRY(probe_control(broker, look, &check, err));
    return check.status == LEAT_OK ? LEAT_OK : error_copy(err, &check.reason);
}
