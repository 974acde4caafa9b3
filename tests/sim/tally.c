/* Gathers the counts from the parts that keep them. */
#include "tests/sim/tally.h"

#include "broker/quorum/quorum.h"
#include "broker/replica/replication.h"
#include "tests/sim/world.h"

void tally_sum(struct tally *sum, const struct tally *more)
{
#define TALLY(name) sum->name += more->name;
#include "tests/sim/tallies.def"
#undef TALLY
}

void tally_add_node(struct tally *tally, const struct sim_node *node)
{
    if (node->broker == NULL)
        return;
    struct store_statistics store = store_statistics(node->broker->store);
    tally->checkpoints += store.checkpoints;
    tally->replayed_entries += store.replayed_entries;
    tally->bypassed_batches += store.bypassed_batches;
    tally->rebuilt_indexes += store.rebuilt_indexes;

    struct quorum_statistics quorum = quorum_statistics(node->broker->quorum);
    tally->raft_candidacies += quorum.elections_started;
    tally->raft_elections += quorum.elections_won;
    tally->raft_step_downs += quorum.step_downs;
    tally->raft_truncations += quorum.truncations;
    tally->snapshots_taken += quorum.snapshots_taken;
    tally->snapshots_installed += quorum.snapshots_installed;
    tally->membership_changes += quorum.membership_changes;
    tally->membership_rollbacks += quorum.membership_rollbacks;

    struct replication_statistics replication = replication_statistics(node->broker->replication);
    tally->pushed_bytes += replication.pushed_bytes;
    tally->caught_up_bytes += replication.caught_up_bytes;
    tally->truncations += replication.truncations;
    tally->repeated_truncations += replication.repeated_truncations;
    tally->fresh_copies += replication.fresh_copies;
    tally->evictions_asked += replication.evictions_asked;
    tally->admissions_asked += replication.admissions_asked;
    tally->fenced_messages += replication.fenced_messages;
    tally->repairs += replication.repairs;
}

static void add_disk(struct tally *tally, const struct disk_counts *disk)
{
    tally->failed_syncs += disk->failed_syncs;
    tally->lost_blocks += disk->lost_blocks;
    tally->torn_blocks += disk->torn_blocks;
    tally->lost_sizes += disk->lost_sizes;
    tally->lost_names += disk->lost_names;
    tally->refused_for_space += disk->refused_for_space;
    tally->cold_reads += disk->cold_reads;
}

void tally_add_world(struct tally *tally, const struct world *world)
{
    for (size_t i = 0; i < MAX_NODES; i++) {
        tally_add_node(tally, &world->nodes[i]);
        add_disk(tally, &world->nodes[i].disk->counts);
    }
    tally->steps += world->schedule.steps;
    tally->resets += world->network.counts.resets;
    tally->refused_connections += world->network.counts.refusals;
    tally->full_socket_buffers += world->network.counts.full_buffers;
    tally->acknowledged_records += world->history.acknowledged;
    tally->acknowledged_commits += world->history.acknowledged_commits;
    tally->compacted_records += world->history.compacted_away;
    tally->removed_tombstones += world->history.tombstones_gone;
    tally->unknown_commits += world->history.trades.unknown_commits;
    tally->unknown_aborts += world->history.trades.unknown_aborts;
    tally->expiries += world->history.expiries;
}

struct tally world_tally(const struct world *world)
{
    struct tally tally = world->tally;
    tally_add_world(&tally, world);
    return tally;
}
