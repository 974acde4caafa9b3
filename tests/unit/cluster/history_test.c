/* Seeded histories of a cluster's metadata, beside a model of which replicas hold every committed
 * record. A second node follows each history, through snapshots at times. */
#include "common/base/rng.h"
#include "tests/unit/cluster/sandbox.h"

enum {
    NODE_COUNT = 5,
    HISTORIES = 60,
    STEPS = 250,
};

struct history {
    struct sandbox sandbox;
    struct metadata follower;
    struct rng rng;
    bool complete[NODE_COUNT + 1]; /* By node id. */
    int64_t elections[ELECTION_LIMIT];
    int64_t moves_completed;
};

static const struct topic_state *topic_of(const struct history *history)
{
    return sandbox_topic(&history->sandbox, "t");
}

static struct wire_int32s draw_nodes(struct history *history, int32_t space[NODE_COUNT])
{
    for (int32_t i = 0; i < NODE_COUNT; i++) {
        size_t other = rng_below(&history->rng, (uint64_t)i + 1);
        space[i] = other == (size_t)i ? 0 : space[other];
        space[other] = i + 1;
    }
    return (struct wire_int32s){space, 1 + rng_below(&history->rng, 4)};
}

static void call_roll(struct history *history)
{
    struct rng *rng = &history->rng;
    int32_t fenced[NODE_COUNT];
    struct registration runs[NODE_COUNT];
    size_t fenced_count = 0;
    size_t run_count = 0;
    for (int32_t node = 1; node <= NODE_COUNT; node++) {
        bool live = metadata_node_is_live(&history->sandbox.metadata, node);
        if (live && rng_one_in(rng, 6)) {
            fenced[fenced_count++] = node;
        } else if (rng_one_in(rng, live ? 8 : 2)) {
            struct registration run = sandbox_next_run(&history->sandbox, node);
            run.crashed = rng_one_in(rng, 2);
            if (!live && rng_one_in(rng, 3)) {
                run.incarnation--;
            } else if (rng_one_in(rng, 4)) {
                run.folder_id = uuid_from_random(rng_next(rng), 2);
                history->complete[node] = false;
            }
            runs[run_count++] = run;
        }
    }
    sandbox_roll_call(&history->sandbox, (struct wire_int32s){fenced, fenced_count}, runs,
                      run_count);
}

/* Those that are admitted have caught up. */
static void change_in_sync(struct history *history, const struct assignment *a)
{
    struct wire_int32s nodes = {(int32_t[MAX_REPLICAS]){0}, 0};
    for (size_t i = 0; i < a->replica_count; i++) {
        int32_t node = a->replicas[i];
        if (node == a->leader || (metadata_node_is_live(&history->sandbox.metadata, node) &&
                                  !rng_one_in(&history->rng, 3))) {
            history->complete[node] |= (a->in_sync & replica_bit(i)) == 0;
            nodes.items[nodes.count++] = node;
        }
    }
    sandbox_set_in_sync(&history->sandbox, "t", nodes);
}

/* A survey finds a complete log if it may elect at all; failing that, the history starts anew. */
static void elect(struct history *history, const struct assignment *a)
{
    struct sandbox *sandbox = &history->sandbox;
    size_t position = rng_below(&history->rng, a->replica_count);
    int32_t node = a->replicas[position];
    if (a->in_sync & replica_bit(position)) {
        proposal_elect(&sandbox->proposal, topic_of(history), 0, node, ELECTION_PREFERRED);
    } else if (a->in_sync == 0 && metadata_node_is_live(&sandbox->metadata, node)) {
        proposal_elect(&sandbox->proposal, topic_of(history), 0, node,
                       history->complete[node] ? ELECTION_SURVEYED : ELECTION_UNCLEAN);
        history->complete[node] = true;
    }
    sandbox_commit(sandbox);
}

static void take_step(struct history *history, const struct assignment *a)
{
    struct sandbox *sandbox = &history->sandbox;
    int32_t space[NODE_COUNT];
    const char *const minimums[] = {NULL, "1", "2", "3"};
    uint64_t kind = rng_below(&history->rng, 12);
    if (kind < 3)
        call_roll(history);
    else if (kind < 7 && a->leader != NO_NODE)
        change_in_sync(history, a);
    else if (kind < 9)
        elect(history, a);
    else if (kind == 9)
        sandbox_move(sandbox, "t", draw_nodes(history, space));
    else if (kind == 10 && rng_one_in(&history->rng, 2))
        sandbox_move(sandbox, "t", (struct wire_int32s){0});
    else
        sandbox_set(sandbox, "t", "min.insync.replicas", minimums[rng_below(&history->rng, 4)]);
}

/* A leader with its minimum commits a record at once. A node that is no replica drops its log. */
static void follow_in_model(struct history *history, const struct assignment *a)
{
    bool commits = a->leader != NO_NODE && assignment_has_minimum(a);
    for (int32_t node = 1; node <= NODE_COUNT; node++) {
        replica_set bit = assignment_bit_of(a, node);
        if (bit == 0 || (commits && (a->in_sync & bit) == 0))
            history->complete[node] = false;
    }
    if (a->replica_count == 1 && a->leader != NO_NODE && history->sandbox.metadata.last.visited > 1)
        history->complete[a->leader] = true; /* A roll call takes a sole replica as it is. */
}

static void check_invariants(const struct history *history, const struct assignment *before)
{
    const struct assignment *a = topic_of(history)->partitions;
    ck_assert_msg(assignment_fault(a) == NULL, "%s", assignment_fault(a));
    for (size_t i = 0; i < a->replica_count; i++) {
        if ((a->in_sync | a->eligible | a->crashed) & replica_bit(i))
            ck_assert_msg(history->complete[a->replicas[i]], "node %d lacks records: %s",
                          a->replicas[i], sandbox_picture(&history->sandbox, "t").text);
    }
    ck_assert((a->in_sync & ~metadata_live_replicas(&history->sandbox.metadata, a)) == 0);
    ck_assert(a->leader == NO_NODE || !assignment_has_minimum(a) ||
              assignment_last_set(a) == a->in_sync);
    ck_assert_int_ge(a->leader_epoch, before->leader_epoch + (a->leader != before->leader));
    ck_assert_int_le(a->leader_epoch, before->leader_epoch + 1);
    bool same = a->leader_epoch == before->leader_epoch && a->in_sync == before->in_sync &&
                assignment_last_set(a) == assignment_last_set(before) &&
                a->min_in_sync == before->min_in_sync && a->removing == before->removing &&
                memcmp(a->replicas, before->replicas, sizeof a->replicas) == 0;
    ck_assert_int_ge(a->version, before->version + !same);
}

static void check_follower(struct history *history, bool by_snapshot)
{
    const struct metadata *leader = &history->sandbox.metadata;
    struct buffer expected = {0};
    struct buffer got = {0};
    leat_error err;
    metadata_save(leader, &expected);
    if (by_snapshot)
        ck_assert_ok(metadata_restore(&history->follower, buffer_bytes(&expected), &err), &err);
    else
        ck_assert_ok(metadata_apply(&history->follower,
                                    buffer_bytes(&history->sandbox.last_command), NULL, &err),
                     &err);
    metadata_save(&history->follower, &got);
    ck_assert(bytes_equal(buffer_bytes(&got), buffer_bytes(&expected)));
    ck_assert_mem_eq(&history->follower.tally, &leader->tally, sizeof leader->tally);
    ck_assert_int_eq(history->follower.partition_count, leader->partition_count);
    buffer_free(&expected);
    buffer_free(&got);
}

static void run_history(struct history *history)
{
    struct sandbox *sandbox = &history->sandbox;
    int32_t space[NODE_COUNT];
    sandbox_found(sandbox, NODE_COUNT);
    sandbox_create(sandbox, "t", draw_nodes(history, space));
    for (int32_t node = 1; node <= NODE_COUNT; node++)
        history->complete[node] = assignment_bit_of(topic_of(history)->partitions, node) != 0;
    check_follower(history, true);
    for (int step = 0; step < STEPS; step++) {
        struct assignment before = topic_of(history)->partitions[0];
        take_step(history, &before);
        follow_in_model(history, topic_of(history)->partitions);
        check_invariants(history, &before);
        check_follower(history, rng_one_in(&history->rng, 20));
        for (size_t i = 0; i < ELECTION_LIMIT; i++)
            history->elections[i] += sandbox->metadata.last.elections[i];
        history->moves_completed += sandbox->metadata.last.moves_completed;
    }
    metadata_free(&history->follower);
    sandbox_free(sandbox);
}

START_TEST(every_history_keeps_the_invariants_and_a_snapshot_equals_a_replay)
{
    struct history history = {.rng = {test_seed()}};
    for (int i = 0; i < HISTORIES; i++)
        run_history(&history);
    for (int grounds = ELECTION_IN_SYNC; grounds < ELECTION_LIMIT; grounds++)
        ck_assert_msg(grounds == ELECTION_CRASHED || history.elections[grounds] > 0,
                      "no election on grounds %d", grounds);
    ck_assert_int_gt(history.moves_completed, 0);
}
END_TEST

TEST_SUITE(history, every_history_keeps_the_invariants_and_a_snapshot_equals_a_replay);
