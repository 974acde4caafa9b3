/* Raft under every fault at once. cluster.h lists what is checked at each turn; at the end the
 * faults stop, and everything must work again. LEAT_RAFT_SEEDS runs more seeds. */
#include "tests/unit/harness.h"
#include "tests/unit/quorum/cluster.h"

#include <stdlib.h>

#define USUAL_SEEDS 100
#define STORM_STEPS 1200
#define PICK(rng, ...) \
    ((int64_t[]){__VA_ARGS__}[rng_below(rng, COUNT_OF(((int64_t[]){__VA_ARGS__})))])

static struct cluster *draw_cluster(uint64_t seed)
{
    struct rng *rng = &(struct rng){~seed};
    size_t node_count = (size_t)PICK(rng, 2, 3, 3, 3, 4, 5, 5, 7);
    struct cluster_options options = {.raft = {.heartbeat_ms = 10, .election_ms = 50}};
    options.raft.chunk_bytes = (size_t)PICK(rng, 40, 40, 400);
    options.raft.window_bytes = (size_t)PICK(rng, 1, 400, 4000);
    options.planning = rng_one_in(rng, 2);
    options.voters = MIN(options.planning ? 1 + rng_below(rng, node_count) : node_count, 5);
    options.keep_bytes = (size_t)PICK(rng, 0, 1000, 1 << 20);
    options.max_delay_ms = PICK(rng, 1, 3, 8);
    options.max_disk_ms = PICK(rng, 1, 4, 12);
    options.loss_odds = (uint64_t)PICK(rng, 0, 30, 6);
    options.copy_odds = (uint64_t)PICK(rng, 0, 30, 6);
    options.snapshot_odds = (uint64_t)PICK(rng, 0, 20, 3);
    return cluster_new(options, node_count, seed);
}

/* So that a majority is left, whichever membership ends up committed. */
static bool may_wipe(struct cluster *cluster)
{
    const struct node *leader = cluster_leader(cluster);
    if (!cluster->options.planning || leader == NULL || !raft_may_change_members(leader->raft) ||
        leader->state->commit_index < cluster->commit_index)
        return false;
    size_t whole = 0;
    for (size_t i = 0; i < cluster->node_count; i++) {
        const struct node *node = &cluster->nodes[i];
        if (node->raft == NULL || node->state->vote.term > leader->state->vote.term ||
            node->state->members_index > leader->state->members_index)
            return false;
        whole += raft_members_votes(&leader->state->members, node->token);
    }
    return whole >= 3 && whole == raft_members_voters(&leader->state->members);
}

static void disturb(struct cluster *cluster, struct node *node)
{
    struct rng *rng = &cluster->rng;
    switch (rng_below(rng, 12)) {
    case 0:
        node_crash(node);
        break;
    case 1:
    case 2:
        node_kill(node);
        break;
    case 3:
    case 4:
        node_isolate(node);
        break;
    case 5:
        node->cut_to[rng_below(rng, cluster->node_count)] = true;
        break;
    case 6:
        node->frozen = true;
        break;
    case 7:
        node->disk.stalled = true;
        break;
    case 8:
        node->disk.full = true;
        break;
    case 9:
        node->expelled = true;
        break;
    case 10:
        if (rng_one_in(rng, 2))
            raft_retire(node_event(node));
        raft_hand_over(node_event(node));
        break;
    default:
        if (may_wipe(cluster))
            node_wipe(node);
    }
}

static void mend(struct node *node)
{
    if (node->raft == NULL)
        node_start(node);
    node->frozen = node->disk.stalled = node->disk.full = false;
    for (size_t i = 0; i < node->cluster->node_count; i++)
        node->cut_to[i] = node->cluster->nodes[i].cut_to[node->id] = false;
    node->wake_ms = 0;
}

static void use(struct node *node)
{
    struct rng *rng = &node->cluster->rng;
    if (node->raft == NULL || node->frozen)
        return;
    if (raft_may_propose(node->raft) && rng_one_in(rng, 3))
        node_propose(node);
    if (node->read_ticket == 0 && rng_one_in(rng, 8))
        node_read(node);
}

/* Leaders are struck most, and often in the moments after they have won or committed something. */
static void storm(struct cluster *cluster)
{
    struct rng *rng = &cluster->rng;
    uint64_t fault_odds = (uint64_t)PICK(rng, 8, 20, 50);
    int64_t committed = 0;
    for (size_t step = 0; step < STORM_STEPS; step++) {
        struct node *node = &cluster->nodes[rng_below(rng, cluster->node_count)];
        struct node *leader = cluster_leader(cluster);
        bool young = leader != NULL && committed < leader->state->term_start;
        uint64_t odds = young && cluster->commit_index > committed ? 2 : young ? 8 : fault_odds;
        committed = cluster->commit_index;
        if (leader != NULL && rng_one_in(rng, odds))
            disturb(cluster, leader);
        else if (node->raft != NULL && !node->frozen && rng_one_in(rng, 2 * fault_odds))
            disturb(cluster, node);
        else if (rng_one_in(rng, 6))
            mend(node);
        else if (rng_one_in(rng, 40))
            node->expelled = false;
        for (size_t i = 0; i < cluster->node_count; i++)
            use(&cluster->nodes[i]);
        cluster_run(cluster, 1 + (int64_t)rng_below(rng, 4));
    }
}

static void recover(struct cluster *cluster)
{
    cluster->options.loss_odds = cluster->options.copy_odds = 0;
    for (size_t i = 0; i < cluster->node_count; i++) {
        struct node *node = &cluster->nodes[i];
        node->expelled = false;
        mend(node);
        if (cluster->options.planning || i < cluster->options.voters)
            node_read(node);
    }
    uint64_t commands = cluster->commands;
    for (bool committed = false; !committed;) {
        REQUIRE(cluster, cluster->commands - commands < 10);
        struct node *leader = cluster_await_leader(cluster);
        int32_t term = leader->state->vote.term;
        int64_t index = node_propose(leader);
        cluster_await_agreement(cluster);
        committed = index <= cluster->commit_index && cluster->committed[index]->entry.term == term;
    }
}

START_TEST(no_fault_breaks_safety_and_all_works_again_once_they_stop)
{
    const char *asked = getenv("LEAT_RAFT_SEEDS"); /* NOLINT(concurrency-mt-unsafe) */
    uint64_t seeds = asked == NULL ? USUAL_SEEDS : strtoull(asked, NULL, 10);
    struct cluster_counts seen = {0};
    for (uint64_t i = 0; i < seeds; i++) {
        struct cluster *cluster = draw_cluster(test_seed() + i);
        cluster->counts = seen;
        cluster_await_leader(cluster);
        storm(cluster);
        recover(cluster);
        for (size_t j = 0; j < cluster->node_count; j++)
            node_crash(&cluster->nodes[j]);
        seen = cluster->counts;
        cluster_free(cluster);
    }
    if (seeds < USUAL_SEEDS)
        return;
    ck_assert_uint_gt(seen.raft.elections_won, 5 * seeds);
    ck_assert_uint_gt(seen.raft.truncations, seeds);
    ck_assert_uint_gt(seen.raft.membership_rollbacks, seeds / 20);
    ck_assert_uint_gt(seen.installs, 4 * seeds);
    ck_assert_uint_gt(seen.reads, 20 * seeds);
    ck_assert_uint_gt(seen.lost_tails, seeds);
    ck_assert_uint_gt(seen.dropped_commands, seeds / 20);
    ck_assert_uint_gt(seen.sent[RAFT_INVITATION], seeds / 20);
}
END_TEST

TEST_SUITE(raft_properties, no_fault_breaks_safety_and_all_works_again_once_they_stop);
