/* Entries, reads, snapshots and memberships on their way from a leader to the others. */
#include "tests/unit/harness.h"
#include "tests/unit/quorum/cluster.h"

static struct cluster *settled(struct cluster_options options, size_t node_count)
{
    struct cluster *cluster = cluster_new(options, node_count, test_seed());
    cluster_await_agreement(cluster);
    ck_assert_ptr_eq(cluster_leader(cluster), &cluster->nodes[0]);
    return cluster;
}

static void propose_many(struct node *leader, size_t count)
{
    for (size_t i = 0; i < count; i++)
        node_propose(leader);
}

static bool lacks_a_no_op(const struct cluster *cluster, const struct raft_message *message)
{
    (void)cluster;
    return message->kind != RAFT_APPEND || message->append.entries.count == 0 ||
           message->append.entries.items[0].kind != RAFT_ENTRY_NO_OP;
}

START_TEST(q1_an_entry_of_an_earlier_term_is_not_committed_by_counting_its_copies)
{
    struct cluster_options options = usual_options(3);
    options.raft.chunk_bytes = 50; /* One entry to a message. */
    struct cluster *cluster = settled(options, 3);
    struct node *leader = &cluster->nodes[0];
    node_isolate(leader);
    int64_t index = node_propose(leader);
    cluster_run(cluster, 10);
    node_crash(leader);
    cluster_heal(cluster);
    cluster->admit = lacks_a_no_op;
    node_start(leader);
    cluster_run(cluster, 500);
    ck_assert_int_eq(leader->state->role, RAFT_LEADER);
    for (size_t i = 0; i < 3; i++)
        ck_assert_int_eq(raft_standing(leader->raft, cluster->nodes[i].token).match_index,
                         index + (i == 0));
    ck_assert_int_lt(leader->state->commit_index, index);
    cluster_heal(cluster);
    cluster_await_agreement(cluster);
    ck_assert_int_eq(leader->state->commit_index, index + 1);
    cluster_free(cluster);
}
END_TEST

START_TEST(q2_an_entry_counts_only_where_it_is_stored)
{
    struct cluster *cluster = settled(usual_options(3), 3);
    cluster->nodes[0].disk.stalled = cluster->nodes[1].disk.stalled = true;
    int64_t index = node_propose(&cluster->nodes[0]);
    cluster_run(cluster, 500);
    ck_assert_int_eq(cluster->nodes[0].state->commit_index, index - 1);
    cluster->nodes[1].disk.stalled = false;
    cluster_run(cluster, 10);
    ck_assert_int_eq(cluster->nodes[1].applied_index, index);
    ck_assert_int_eq(cluster->nodes[0].applied_index, index - 1);
    cluster_free(cluster);
}
END_TEST

START_TEST(a_follower_with_a_slow_disk_is_sent_a_window_and_no_more)
{
    struct cluster *cluster = settled(usual_options(3), 3);
    struct node *slow = &cluster->nodes[2];
    size_t before = slow->state->log.weight_bytes;
    slow->disk.stalled = true;
    propose_many(&cluster->nodes[0], 1000);
    cluster_run(cluster, 2000);
    size_t window = cluster->options.raft.window_bytes;
    size_t sent = slow->state->log.weight_bytes - before;
    ck_assert(sent >= window && sent < window + 200);
    slow->disk.stalled = false;
    cluster_await_agreement(cluster);
    cluster_free(cluster);
}
END_TEST

START_TEST(a_long_divergence_is_found_in_a_few_messages)
{
    struct cluster *cluster = settled(usual_options(3), 3);
    struct node *old = &cluster->nodes[0];
    node_isolate(old);
    propose_many(old, 300);
    cluster_run(cluster, 1500);
    struct node *second = cluster_await_leader(cluster);
    propose_many(second, 200);
    cluster_run(cluster, 100);
    raft_hand_over(node_event(second));
    cluster_await_leader(cluster);
    cluster_heal(cluster);
    uint64_t appends = cluster->counts.sent[RAFT_APPEND];
    cluster_await_agreement(cluster);
    ck_assert_uint_lt(cluster->counts.sent[RAFT_APPEND] - appends, 20);
    ck_assert_uint_eq(old->state->counts.truncations, 1);
    cluster_free(cluster);
}
END_TEST

START_TEST(a_follower_that_is_put_back_from_an_older_copy_catches_up)
{
    struct cluster *cluster = settled(usual_options(3), 3);
    struct node *follower = &cluster->nodes[2];
    struct model_log older = follower->disk.synced;
    propose_many(&cluster->nodes[0], 5);
    cluster_await_agreement(cluster);
    node_kill(follower);
    follower->disk.synced = older;
    node_start(follower);
    cluster_run(cluster, 50);
    ck_assert_int_eq(follower->applied_index, cluster->commit_index);
    cluster_free(cluster);
}
END_TEST

START_TEST(a_deposed_leader_answers_no_read_until_it_has_found_the_new_one)
{
    struct cluster *cluster = settled(usual_options(3), 3);
    struct node *old = &cluster->nodes[0];
    old->frozen = true;
    node_isolate(old);
    int64_t index = node_propose(cluster_await_leader(cluster));
    cluster_run(cluster, 10);
    old->frozen = false;
    node_read(old);
    cluster_run(cluster, 300);
    ck_assert(old->state->role == RAFT_LEADER && old->read_ticket != 0);
    cluster_heal(cluster);
    cluster_await_agreement(cluster);
    ck_assert_int_eq(old->state->read_index, index);
    cluster_free(cluster);
}
END_TEST

START_TEST(reads_of_followers_and_learners_share_a_round)
{
    struct cluster_options options = usual_options(5);
    options.planning = true;
    struct cluster *cluster = settled(options, 7);
    cluster_run(cluster, 30);
    ck_assert(!raft_members_votes(&cluster->nodes[0].state->members, cluster->nodes[6].token));
    uint64_t appends = cluster->counts.sent[RAFT_APPEND];
    for (size_t i = 0; i < 600; i++)
        node_read(&cluster->nodes[1 + i % 6]);
    cluster_run(cluster, 6);
    ck_assert_uint_eq(cluster->counts.reads, 6);
    ck_assert_uint_le(cluster->counts.sent[RAFT_APPEND] - appends, 4 + 6 + 6);
    cluster_free(cluster);
}
END_TEST

START_TEST(q5_a_crash_at_any_moment_of_an_install_loses_nothing)
{
    struct cluster_options options = usual_options(3);
    options.keep_bytes = 0;
    options.raft.chunk_bytes = 16;
    for (int64_t moment_ms = 0; moment_ms < 30; moment_ms++) {
        struct cluster *cluster = settled(options, 3);
        struct node *late = &cluster->nodes[2];
        uint64_t installs = cluster->counts.installs;
        node_kill(late);
        propose_many(&cluster->nodes[0], 5);
        cluster_await_agreement(cluster);
        node_start(late);
        cluster_run(cluster, moment_ms);
        bool installing = raft_received_image(late->raft).size > 0;
        node_kill(late);
        node_start(late);
        cluster_await_agreement(cluster);
        ck_assert_uint_eq(late->digest, cluster->nodes[0].digest);
        ck_assert(installing || cluster->counts.installs == installs + 1);
        cluster_free(cluster);
    }
}
END_TEST

static void remove_member(struct node *leader, const struct node *node)
{
    struct raft_members members = raft_members_copy(&leader->state->members);
    raft_members_remove(&members, raft_members_find(&members, node->token));
    raft_change_members(node_event(leader), &members);
    raft_members_free(&members);
}

START_TEST(q4_a_membership_that_is_overwritten_gives_way_to_the_old_one)
{
    struct cluster *cluster = settled(usual_options(3), 3);
    struct node *old = &cluster->nodes[0];
    node_isolate(old);
    remove_member(old, &cluster->nodes[2]);
    cluster_run(cluster, 10);
    ck_assert_uint_eq(old->state->members.count, 2);
    ck_assert(!raft_may_change_members(old->raft));
    cluster_run(cluster, 1500);
    cluster_heal(cluster);
    cluster_await_agreement(cluster);
    ck_assert_uint_eq(raft_members_voters(&old->state->members), 3);
    ck_assert_uint_eq(old->state->counts.membership_rollbacks, 1);
    cluster_free(cluster);
}
END_TEST

START_TEST(q4_a_new_leader_changes_no_membership_before_it_has_committed_an_entry)
{
    struct cluster *cluster = settled(usual_options(3), 3);
    cluster->admit = lacks_a_no_op;
    node_kill(&cluster->nodes[0]);
    cluster_run(cluster, 500);
    ck_assert(!raft_may_change_members(cluster_leader(cluster)->raft));
    cluster_heal(cluster);
    ck_assert(raft_may_change_members(cluster_await_leader(cluster)->raft));
    cluster_free(cluster);
}
END_TEST

START_TEST(q6_wiped_nodes_cast_no_vote_in_the_place_of_the_members_that_they_were)
{
    struct cluster_options options = usual_options(3);
    options.planning = true;
    struct cluster *cluster = settled(options, 3);
    int64_t committed = cluster->commit_index;
    for (size_t i = 1; i < 3; i++) {
        node_wipe(&cluster->nodes[i]);
        node_start(&cluster->nodes[i]);
    }
    node_propose(&cluster->nodes[0]);
    cluster_run(cluster, 10000);
    ck_assert_ptr_null(cluster_leader(cluster));
    ck_assert_int_eq(cluster->commit_index, committed);
    cluster_free(cluster);
}
END_TEST

START_TEST(no_voter_is_removed_while_the_rest_could_not_commit_that)
{
    struct cluster_options options = usual_options(3);
    options.planning = true;
    struct cluster *cluster = settled(options, 3);
    const struct raft_members *members = &cluster->nodes[0].state->members;
    node_kill(&cluster->nodes[1]);
    cluster->nodes[2].expelled = true;
    cluster_run(cluster, 3000);
    ck_assert_uint_eq(members->count, 3);
    node_start(&cluster->nodes[1]);
    cluster_run(cluster, 100);
    ck_assert_ptr_null(raft_members_on_node(members, 2));
    cluster_free(cluster);
}
END_TEST

START_TEST(nonsense_from_a_peer_changes_nothing)
{
    struct cluster *cluster = settled(usual_options(3), 3);
    struct node *leader = &cluster->nodes[0];
    struct node *follower = &cluster->nodes[1];
    int32_t term = leader->state->vote.term;
    int64_t last = raft_log_last(&leader->state->log);
    struct raft_header header = {.from = leader->token, .to = follower->token, .term = term};
    struct raft_entry bad[] = {{term, 9, 0, {0}},
                               {term + 1, RAFT_ENTRY_NO_OP, 0, {0}},
                               {term, RAFT_ENTRY_NO_OP, last + 5, {0}},
                               {term, RAFT_ENTRY_MEMBERS, 0, leat_str("nobody")}};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        struct raft_append append = {header, last, term, .entries = {&bad[i], 1}};
        raft_receive(follower->raft, &(struct raft_message){RAFT_APPEND, .append = append});
    }
    struct raft_chunk chunk = {header, .image_size = 3, .data = leat_str("abc")};
    raft_receive(follower->raft, &(struct raft_message){RAFT_CHUNK, .chunk = chunk});
    struct raft_report report = {{.from = follower->token, .to = leader->token, .term = term},
                                 .agreed_index = INT64_MAX,
                                 .stored_index = INT64_MAX};
    raft_receive(leader->raft, &(struct raft_message){RAFT_REPORT, .report = report});
    cluster_run(cluster, 200);
    ck_assert_int_eq(raft_log_last(&follower->state->log), last);
    ck_assert_int_eq(raft_standing(leader->raft, follower->token).match_index, last);
    ck_assert_int_eq(follower->applied_index, last);
    cluster_free(cluster);
}
END_TEST

TEST_SUITE(raft_log, q1_an_entry_of_an_earlier_term_is_not_committed_by_counting_its_copies,
           q2_an_entry_counts_only_where_it_is_stored,
           a_follower_with_a_slow_disk_is_sent_a_window_and_no_more,
           a_long_divergence_is_found_in_a_few_messages,
           a_follower_that_is_put_back_from_an_older_copy_catches_up,
           a_deposed_leader_answers_no_read_until_it_has_found_the_new_one,
           reads_of_followers_and_learners_share_a_round,
           q5_a_crash_at_any_moment_of_an_install_loses_nothing,
           q4_a_membership_that_is_overwritten_gives_way_to_the_old_one,
           q4_a_new_leader_changes_no_membership_before_it_has_committed_an_entry,
           q6_wiped_nodes_cast_no_vote_in_the_place_of_the_members_that_they_were,
           no_voter_is_removed_while_the_rest_could_not_commit_that,
           nonsense_from_a_peer_changes_nothing);
