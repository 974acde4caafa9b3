/* Nothing here takes longer with more partitions, so all of it is written on the control loop. */
#include "broker/cluster_metrics.h"

#include "broker/cluster/catalog.h"
#include "broker/cluster/controller.h"
#include "broker/cluster/member.h"
#include "broker/cluster/metadata.h"
#include "broker/exposition.h"
#include "broker/peer/peers.h"
#include "broker/probe.h"
#include "broker/quorum/quorum.h"
#include "broker/replica/replication.h"

#include <stdio.h>

struct page {
    struct broker *broker;
    struct buffer *out;
};

static void write_nodes(struct broker *broker, struct buffer *out)
{
    struct node_list *nodes = catalog_nodes(broker->catalog);
    uint64_t live = 0;
    uint64_t draining = 0;
    for (size_t i = 0; i < nodes->count; i++) {
        live += nodes->items[i].live;
        draining += nodes->items[i].draining;
    }
    expose_gauge(out, "leat_nodes", nodes->count, "Nodes of the cluster.");
    expose_gauge(out, "leat_nodes_live", live, "Nodes that the controller takes to be running.");
    expose_gauge(out, "leat_nodes_draining", draining, "Nodes that get no new replicas.");
    node_list_release(nodes);
    expose_gauge(out, "leat_serving", broker_has_lease(broker, clock_now_us(broker->clock)),
                 "1 while this node is registered, and has lately heard from a quorum.");
}

static void write_partitions(struct broker *broker, struct buffer *out)
{
    struct partition_tally tally = member_tally(broker->member);
    expose_gauge(out, "leat_partitions_offline", (uint64_t)tally.offline,
                 "Partitions of the cluster that have no leader.");
    expose_gauge(out, "leat_partitions_under_minimum", (uint64_t)tally.under_minimum,
                 "Partitions with fewer replicas in sync than min.insync.replicas.");
    expose_gauge(out, "leat_partitions_under_replicated", (uint64_t)tally.under_replicated,
                 "Partitions with a replica that is out of sync.");
    expose_gauge(out, "leat_partitions_moving", (uint64_t)tally.moving,
                 "Partitions that are being given other replicas.");
    expose_gauge(out, "leat_partitions_displaced", (uint64_t)tally.displaced,
                 "Partitions whose preferred replica is in sync and does not lead.");
}

static void write_quorum(struct broker *broker, struct buffer *out)
{
    const struct quorum_member *members;
    size_t count = quorum_members(broker->quorum, &members);
    uint64_t voters = 0;
    uint64_t voters_up = 0;
    for (size_t i = 0; i < count; i++) {
        voters += members[i].voter;
        voters_up +=
            members[i].voter && peers_status(broker->peers, members[i].node).state == PEER_UP;
    }
    struct quorum_status status = quorum_status(broker->quorum);
    expose_gauge(out, "leat_quorum_voters", voters, "Nodes that vote on metadata.");
    expose_gauge(out, "leat_quorum_voters_up", voters_up, "Voters that this node can reach.");
    expose_gauge(out, "leat_quorum_learners", count - voters, "Members that do not vote.");
    expose_gauge(out, "leat_quorum_has_leader", status.leader != NO_NODE,
                 "1 while this node knows of a controller.");
    expose_gauge(out, "leat_controller", status.deciding, "1 while this node is the controller.");
    expose_gauge(out, "leat_quorum_term", (uint64_t)status.term, "The newest term known here.");
    expose_gauge(out, "leat_quorum_commit_index", (uint64_t)MAX(status.commit_index, 0),
                 "The last metadata entry known to be committed.");
    expose_gauge(out, "leat_quorum_applied_index", (uint64_t)MAX(status.applied_index, 0),
                 "The last metadata entry that this node has applied.");
}

static void write_quorum_events(struct broker *broker, struct buffer *out)
{
    struct quorum_statistics counts = quorum_statistics(broker->quorum);
    expose_counter(out, "leat_quorum_elections_started_total", counts.elections_started,
                   "Times that this node stood for controller.");
    expose_counter(out, "leat_quorum_elections_won_total", counts.elections_won,
                   "Times that this node became the controller.");
    expose_counter(out, "leat_quorum_step_downs_total", counts.step_downs,
                   "Times that this node ceased to be the controller.");
    expose_counter(out, "leat_quorum_truncations_total", counts.truncations,
                   "Times that uncommitted metadata entries were cut off.");
    expose_counter(out, "leat_quorum_snapshots_taken_total", counts.snapshots_taken,
                   "Snapshots of the metadata that this node made.");
    expose_counter(out, "leat_quorum_snapshots_installed_total", counts.snapshots_installed,
                   "Snapshots of the metadata that this node was sent.");
    expose_counter(out, "leat_quorum_membership_changes_total", counts.membership_changes,
                   "Changes to the quorum's members.");
    expose_counter(out, "leat_quorum_membership_rollbacks_total", counts.membership_rollbacks,
                   "Changes to the quorum's members that were undone.");
}

static void write_decisions(struct broker *broker, struct buffer *out)
{
    struct controller_statistics counts = controller_statistics(broker->controller);
    const struct {
        const char *kind;
        uint64_t count;
    } elections[] = {
        {"in_sync", counts.in_sync_elections},
        {"eligible", counts.eligible_elections},
        {"sole", counts.sole_elections},
        {"longest_log", counts.surveyed_elections + counts.crashed_elections},
        {"unclean", counts.unclean_elections},
        {"preferred", counts.preferred_elections},
    };
    struct family family = family_start(out, "leat_leader_elections_total", "counter",
                                        "Partitions that this node gave a leader, as controller.");
    for (size_t i = 0; i < COUNT_OF(elections); i++)
        family_add(family, LABELS({"kind", leat_str(elections[i].kind)}), elections[i].count);
    expose_counter(out, "leat_controller_registrations_total", counts.registrations,
                   "Nodes that this node registered, as controller.");
    expose_counter(out, "leat_controller_fences_total", counts.fences,
                   "Nodes that this node found down, as controller.");
    expose_counter(out, "leat_controller_moves_total", counts.moves_completed,
                   "Moves of partitions that this node completed, as controller.");
}

static void write_peers(struct broker *broker, struct buffer *out)
{
    const struct quorum_member *members;
    size_t count = quorum_members(broker->quorum, &members);
    struct family family =
        family_start(out, "leat_peer_up", "gauge", "1 while there is a session with that node.");
    for (size_t i = 0; i < count; i++) {
        int32_t node = members[i].node;
        /* A node that was wiped is two members for a while. */
        bool shown = node == broker->settings->node_id;
        for (size_t earlier = 0; earlier < i; earlier++)
            shown |= members[earlier].node == node;
        char number[12];
        snprintf(number, sizeof number, "%d", node);
        if (!shown)
            family_add(family, LABELS({"node", leat_str(number)}),
                       peers_status(broker->peers, node).state == PEER_UP);
    }
    struct peer_statistics counts = peers_statistics(broker->peers);
    expose_counter(out, "leat_peer_sessions_total", counts.sessions,
                   "Sessions opened with other nodes.");
    expose_counter(out, "leat_peer_refusals_total", counts.refusals,
                   "Greetings that this node refused.");
    expose_counter(out, "leat_peer_bad_frames_total", counts.bad_frames,
                   "Damaged or foreign frames in greetings and on control connections.");
}

static void write_replication(struct broker *broker, struct buffer *out)
{
    struct replication_statistics counts = replication_statistics(broker->replication);
    expose_counter(out, "leat_replication_pushed_bytes_total", counts.pushed_bytes,
                   "Bytes of batches sent to followers as they were appended.");
    expose_counter(out, "leat_replication_caught_up_bytes_total", counts.caught_up_bytes,
                   "Bytes of batches sent to followers that were behind.");
    expose_counter(out, "leat_replication_truncations_total", counts.truncations,
                   "Times that a replica here was cut back to agree with its leader.");
    expose_counter(out, "leat_replication_repeated_truncations_total", counts.repeated_truncations,
                   "Truncations that took another round.");
    expose_counter(out, "leat_replication_fresh_copies_total", counts.fresh_copies,
                   "Replicas that were too far behind, and were copied afresh.");
    expose_counter(out, "leat_replication_evictions_total", counts.evictions_asked,
                   "Times that a leader here asked for a smaller in-sync set.");
    expose_counter(out, "leat_replication_admissions_total", counts.admissions_asked,
                   "Times that a leader here asked for a larger in-sync set.");
    expose_counter(out, "leat_replication_fenced_messages_total", counts.fenced_messages,
                   "Messages that were dropped for their leader epoch.");
    expose_counter(out, "leat_replication_repairs_total", counts.repairs,
                   "Damaged ranges that were repaired from another replica.");
}

static void write_all(void *context)
{
    const struct page *page = context;
    write_nodes(page->broker, page->out);
    write_partitions(page->broker, page->out);
    write_quorum(page->broker, page->out);
    write_quorum_events(page->broker, page->out);
    write_decisions(page->broker, page->out);
    write_peers(page->broker, page->out);
    write_replication(page->broker, page->out);
}

leat_status cluster_write_metrics(struct broker *broker, struct buffer *out, leat_error *err)
{
    return probe_control(broker, write_all, &(struct page){broker, out}, err);
}
