/* Founding, growing and mending a cluster, with real sessions and stores. */
#include "storage/store.h"
#include "tests/unit/quorum/rig.h"

#include <stdlib.h>

static struct uuid cluster_of(const struct rig_node *node)
{
    return store_cluster_id(node->broker->store);
}

static void commit(struct rig *rig, const char *command)
{
    ck_assert_int_eq(rig_propose(rig, command), QUORUM_APPLIED);
}

static const struct quorum_member *member_of(struct rig_node *viewer, int32_t node)
{
    const struct quorum_member *members = NULL;
    for (size_t i = quorum_members(viewer->quorum, &members); i-- > 0;)
        if (members[i].node == node)
            return &members[i];
    return NULL;
}

START_TEST(q6_a_cluster_is_founded_only_once_every_listed_node_is_there)
{
    struct rig *rig = rig_new(3, 0);
    rig_start(&rig->nodes[1]);
    rig_start(&rig->nodes[2]);
    rig_run_for(rig, 5000 * MS);
    ck_assert(rig_leader(rig) == NULL && uuid_is_zero(cluster_of(&rig->nodes[1])));
    rig_start(&rig->nodes[3]);
    commit(rig, "a");
    RIG_AWAIT(rig, rig_agrees(rig, 3));
    ck_assert(!uuid_is_zero(cluster_of(&rig->nodes[1])));
    ck_assert(uuid_equal(cluster_of(&rig->nodes[1]), cluster_of(&rig->nodes[3])));
    rig_free(rig);
}
END_TEST

START_TEST(q6_two_wiped_nodes_found_nothing_whether_or_not_the_third_is_up)
{
    struct rig *rig = rig_founded(3, 0);
    commit(rig, "a");
    RIG_AWAIT(rig, rig_agrees(rig, 3));
    rig_end(&rig->nodes[3], HOST_KILLED);
    rig_wipe(&rig->nodes[1]);
    rig_wipe(&rig->nodes[2]);
    rig_start(&rig->nodes[1]);
    rig_start(&rig->nodes[2]);
    rig_run_for(rig, 5000 * MS);
    rig_start(&rig->nodes[3]);
    rig_run_for(rig, 5000 * MS);
    ck_assert_ptr_null(rig_leader(rig));
    ck_assert(uuid_is_zero(cluster_of(&rig->nodes[1])) && uuid_is_zero(cluster_of(&rig->nodes[2])));
    rig_free(rig);
}
END_TEST

START_TEST(founding_survives_a_power_cut_at_every_write_of_any_node)
{
    for (int32_t victim = 1; victim <= 2; victim++) {
        bool struck = true;
        for (uint64_t operation = 1; struck; operation++) {
            struct rig *rig = rig_new(3, operation);
            struct rig_node *node = &rig->nodes[victim];
            for (int32_t id = 1; id <= 3; id++)
                rig_start(&rig->nodes[id]);
            node->disk->faults.crash_at = node->disk->counts.operations + operation;
            RIG_AWAIT(rig, node->host.state != HOST_UP || rig_agrees(rig, 3));
            struck = node->host.state != HOST_UP;
            rig_end(node, HOST_POWERLESS);
            rig_start(node);
            RIG_AWAIT(rig, rig_agrees(rig, 3));
            ck_assert(uuid_equal(cluster_of(&rig->nodes[1]), cluster_of(&rig->nodes[2])));
            ck_assert(!rig_has_logged(node, "aside"));
            rig_free(rig);
        }
    }
}
END_TEST

START_TEST(a_lone_node_with_data_grows_to_seven_of_which_five_vote)
{
    struct rig *rig = rig_founded(1, 0);
    struct rig_node *first = &rig->nodes[1];
    commit(rig, "old");
    rig_end(first, HOST_UP);
    rig_set(first, "peer.listen", first->name);
    for (int32_t id = 1; id <= RIG_NODES; id++)
        rig_start(&rig->nodes[id]);
    RIG_AWAIT(rig, rig_agrees(rig, QUORUM_MAX_VOTERS));
    ck_assert(rig_has_text(&rig->nodes[7], "old") && !quorum_status(first->quorum).alone);
    ck_assert_str_eq(member_of(&rig->nodes[7], 1)->address.host, first->name);
    rig_end(first, HOST_KILLED);
    commit(rig, "new");
    quorum_expel(rig_leader(rig)->quorum, 1);
    RIG_AWAIT(rig, member_of(&rig->nodes[7], 1) == NULL && rig_agrees(rig, QUORUM_MAX_VOTERS));
    ck_assert(rig_has_text(&rig->nodes[7], "oldnew"));
    rig_free(rig);
}
END_TEST

START_TEST(each_node_in_turn_is_wiped_refills_itself_and_votes_again)
{
    struct rig *rig = rig_founded(3, 0);
    struct uuid id = cluster_of(&rig->nodes[1]);
    char *large = mem_zalloc(700001, 1); /* So that the image takes several chunks. */
    memset(large, 'x', 700000);
    commit(rig, large);
    for (struct rig_node *node = &rig->nodes[1]; node->id <= 3; node++) {
        rig_wipe(node);
        rig_start(node);
        RIG_AWAIT(rig, rig_agrees(rig, 3));
        ck_assert(rig_has_text(node, large) && uuid_equal(cluster_of(node), id));
    }
    free(large);
    rig_free(rig);
}
END_TEST

START_TEST(a_node_that_moved_while_away_finds_a_leader_that_came_after_it)
{
    struct rig *rig = rig_founded(1, 0);
    rig_end(&rig->nodes[1], HOST_UP);
    rig_set(&rig->nodes[1], "peer.listen", "10.0.0.1");
    for (int32_t id = 1; id <= 3; id++)
        rig_start(&rig->nodes[id]);
    RIG_AWAIT(rig, rig_agrees(rig, 3));
    rig_end(&rig->nodes[3], HOST_UP);
    rig_start(&rig->nodes[4]);
    rig_start(&rig->nodes[5]);
    RIG_AWAIT(rig, rig_agrees(rig, 5));
    quorum_retire(rig->nodes[2].quorum);
    quorum_retire(rig->nodes[1].quorum);
    RIG_AWAIT(rig, rig_leader(rig) != NULL && rig_leader(rig)->id > 3);
    rig_set(&rig->nodes[3], "peer.listen", "10.0.0.3:7000");
    rig_start(&rig->nodes[3]);
    RIG_AWAIT(rig, rig_agrees(rig, 5) && member_of(&rig->nodes[1], 3)->address.port == 7000);
    rig_free(rig);
}
END_TEST

START_TEST(a_cluster_shrinks_to_one_though_its_leader_is_among_those_expelled)
{
    struct rig *rig = rig_founded(3, 0);
    struct rig_node *last = &rig->nodes[3];
    for (int32_t id = 1; id <= 2; id++) {
        for (int tries = 0; member_of(last, id) != NULL; tries++) {
            ck_assert_int_lt(tries, 3);
            RIG_AWAIT(rig, rig_leader(rig) != NULL);
            quorum_expel(rig_leader(rig)->quorum, id);
            RIG_AWAIT(rig, member_of(last, id) == NULL || rig_leader(rig) == NULL);
        }
        rig_end(&rig->nodes[id], HOST_KILLED);
    }
    commit(rig, "a");
    rig_end(last, HOST_POWERLESS);
    rig_start(last);
    ck_assert(quorum_status(last->quorum).alone && rig_has_text(last, "a"));
    rig_free(rig);
}
END_TEST

START_TEST(a_killed_leader_is_replaced_well_within_a_heartbeat_as_a_rule)
{
    struct rig *rig = rig_founded(3, 0);
    int quick = 0;
    for (int round = 0; round < 20; round++) {
        struct rig_node *old = rig_leader(rig);
        int64_t killed_us = rig->schedule.now_us;
        rig_end(old, HOST_KILLED);
        commit(rig, "a");
        quick += rig->schedule.now_us - killed_us < 70 * MS;
        rig_start(old);
        RIG_AWAIT(rig, rig_agrees(rig, 3));
        rig_run_for(rig, 1000 * MS);
    }
    ck_assert_int_ge(quick, 15); /* Simulated delays are now and then a hundred times the usual. */
    rig_free(rig);
}
END_TEST

struct noted_wait {
    struct quorum_wait wait;
    bool over;
    bool reached;
};

static void note_wait(struct quorum_wait *wait, bool reached)
{
    struct noted_wait *noted = CONTAINER_OF(wait, struct noted_wait, wait);
    noted->over = true;
    noted->reached = reached;
}

static bool reaches_latest(struct rig_node *node)
{
    struct noted_wait noted = {.wait.done = note_wait};
    quorum_await_latest(node->quorum, &noted.wait, 3000);
    RIG_AWAIT(node->rig, noted.over);
    return noted.reached;
}

START_TEST(a_wait_for_the_latest_sees_every_change_and_fails_without_a_majority)
{
    struct rig *rig = rig_founded(3, 0);
    rig_end(&rig->nodes[3], HOST_KILLED);
    commit(rig, "a");
    rig_start(&rig->nodes[3]);
    ck_assert(reaches_latest(&rig->nodes[3]) && rig_has_text(&rig->nodes[3], "a"));
    rig_end(&rig->nodes[2], HOST_POWERLESS);
    rig_end(&rig->nodes[3], HOST_POWERLESS);
    ck_assert(!reaches_latest(&rig->nodes[1]));
    rig_free(rig);
}
END_TEST

START_TEST(the_command_of_an_isolated_leader_is_unknown_and_then_cut_off)
{
    struct rig *rig = rig_founded(3, 0);
    struct rig_node *old = rig_leader(rig);
    rig_end(&rig->nodes[2], HOST_KILLED);
    rig_end(&rig->nodes[3], HOST_KILLED);
    ck_assert_int_eq(rig_propose(rig, "lost"), QUORUM_UNKNOWN);
    rig_end(old, HOST_UP);
    rig_start(&rig->nodes[2]);
    rig_start(&rig->nodes[3]);
    commit(rig, "kept");
    rig_start(old);
    RIG_AWAIT(rig, rig_agrees(rig, 3));
    ck_assert_uint_eq(quorum_statistics(old->quorum).truncations, 1);
    rig_end(old, HOST_POWERLESS);
    rig_start(old);
    RIG_AWAIT(rig, rig_agrees(rig, 3));
    ck_assert(rig_has_text(old, "kept"));
    rig_free(rig);
}
END_TEST

/* The first node is wiped, and started as it always was: with neither --peers nor --join. */
START_TEST(q6_a_log_that_was_begun_afresh_under_the_same_cluster_id_replaces_no_other)
{
    struct rig *rig = rig_new(1, 0);
    struct rig_node *first = &rig->nodes[1];
    rig_set(first, "peer.listen", first->name);
    for (int32_t id = 1; id <= 3; id++) {
        rig_set(&rig->nodes[id], "cluster.id", "MkU3OEVBNTcwNTJENDM2Qg");
        rig_start(&rig->nodes[id]);
    }
    commit(rig, "old");
    RIG_AWAIT(rig, rig_agrees(rig, 3));
    rig_run_for(rig, 500 * MS); /* For each to store that. */
    for (int32_t id = 1; id <= 3; id++)
        rig_end(&rig->nodes[id], HOST_KILLED);
    rig_wipe(first);
    rig_start(first);
    for (int i = 0; i < 20; i++)
        commit(rig, "x");
    rig_start(&rig->nodes[2]);
    rig_start(&rig->nodes[3]);
    rig_run_for(rig, 10000 * MS);
    for (int32_t id = 2; id <= 3; id++) {
        ck_assert(rig_has_text(&rig->nodes[id], "old"));
        ck_assert(quorum_status(rig->nodes[id].quorum).leader >= 2);
        ck_assert(rig_has_logged(&rig->nodes[id], "node 1 is ignored"));
    }
    ck_assert(quorum_status(first->quorum).alone && member_of(first, 2) == NULL);
    rig_free(rig);
}
END_TEST

TEST_SUITE(gathering, q6_a_cluster_is_founded_only_once_every_listed_node_is_there,
           q6_two_wiped_nodes_found_nothing_whether_or_not_the_third_is_up,
           founding_survives_a_power_cut_at_every_write_of_any_node,
           a_lone_node_with_data_grows_to_seven_of_which_five_vote,
           each_node_in_turn_is_wiped_refills_itself_and_votes_again,
           a_node_that_moved_while_away_finds_a_leader_that_came_after_it,
           a_cluster_shrinks_to_one_though_its_leader_is_among_those_expelled,
           a_killed_leader_is_replaced_well_within_a_heartbeat_as_a_rule,
           a_wait_for_the_latest_sees_every_change_and_fails_without_a_majority,
           the_command_of_an_isolated_leader_is_unknown_and_then_cut_off,
           q6_a_log_that_was_begun_afresh_under_the_same_cluster_id_replaces_no_other);
