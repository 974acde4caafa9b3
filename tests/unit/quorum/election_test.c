/* Who leads, and how soon. The times are simulated, and are the broker's defaults. */
#include "tests/unit/harness.h"
#include "tests/unit/quorum/cluster.h"

#define SEEDS 20

static struct cluster *settled(size_t voters, uint64_t seed)
{
    struct cluster *cluster = cluster_new(usual_options(voters), voters, test_seed() + seed);
    cluster_await_agreement(cluster);
    cluster_run(cluster, 200 + (int64_t)rng_below(&cluster->rng, 100));
    return cluster;
}

static int64_t time_to_new_leader_ms(struct cluster *cluster)
{
    int64_t since_ms = cluster->now_ms;
    cluster_await_leader(cluster);
    return cluster->now_ms - since_ms;
}

static int32_t term_of_leader(struct cluster *cluster)
{
    return cluster_leader(cluster)->state->vote.term;
}

START_TEST(a_killed_leader_is_replaced_in_tens_of_milliseconds_and_one_term)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct cluster *cluster = settled(3 + seed % 3, seed);
        for (int round = 0; round < 3; round++) {
            struct node *old = cluster_leader(cluster);
            int32_t term = term_of_leader(cluster);
            node_propose(old);
            cluster_run(cluster, (int64_t)seed % 4);
            node_kill(old);
            ck_assert_int_lt(time_to_new_leader_ms(cluster), 50);
            ck_assert_int_eq(term_of_leader(cluster), term + 1);
            node_start(old);
            cluster_await_agreement(cluster);
        }
        cluster_free(cluster);
    }
}
END_TEST

START_TEST(a_frozen_leader_is_replaced_in_about_a_second_and_one_term)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct cluster *cluster = settled(3 + seed % 3, seed);
        struct node *old = cluster_leader(cluster);
        int32_t term = term_of_leader(cluster);
        old->frozen = true;
        int64_t took_ms = time_to_new_leader_ms(cluster);
        ck_assert(took_ms >= 900 && took_ms < 1050);
        old->frozen = false;
        cluster_run(cluster, 3000);
        ck_assert_int_eq(old->state->role, RAFT_FOLLOWER);
        ck_assert_int_eq(term_of_leader(cluster), term + 1);
        cluster_free(cluster);
    }
}
END_TEST

START_TEST(the_voter_with_the_longer_log_wins_though_it_stands_later)
{
    struct cluster *cluster = settled(3, 0);
    cluster->nodes[0].cut_to[1] = true;
    node_propose(&cluster->nodes[0]);
    cluster_run(cluster, 20);
    node_kill(&cluster->nodes[0]);
    ck_assert_int_lt(time_to_new_leader_ms(cluster), 50);
    ck_assert_ptr_eq(cluster_leader(cluster), &cluster->nodes[2]);
    cluster_free(cluster);
}
END_TEST

START_TEST(members_that_stood_still_do_not_even_canvass)
{
    struct cluster *cluster = settled(3, 0);
    uint64_t canvasses = cluster->counts.sent[RAFT_CANVASS];
    for (size_t i = 0; i < 3; i++)
        cluster->nodes[i].frozen = true;
    cluster_run(cluster, 10000);
    for (size_t i = 3; i-- > 0; cluster_run(cluster, 50))
        cluster->nodes[i].frozen = false;
    cluster_run(cluster, 3000);
    ck_assert_uint_eq(cluster->counts.sent[RAFT_CANVASS], canvasses);
    ck_assert_ptr_eq(cluster_leader(cluster), &cluster->nodes[0]);
    cluster_free(cluster);
}
END_TEST

START_TEST(a_follower_that_cannot_hear_the_leader_does_not_depose_it)
{
    struct cluster *cluster = settled(3, 0);
    int32_t term = term_of_leader(cluster);
    cluster->nodes[0].cut_to[1] = true;
    raft_member_gone(node_event(&cluster->nodes[1]), cluster->nodes[0].token);
    cluster_run(cluster, 5000);
    ck_assert_int_eq(cluster->nodes[1].state->role, RAFT_PRE_CANDIDATE);
    cluster_heal(cluster);
    cluster_run(cluster, 200);
    ck_assert_int_eq(cluster->nodes[1].state->leader, cluster->nodes[0].token);
    ck_assert_int_eq(term_of_leader(cluster), term);
    cluster_free(cluster);
}
END_TEST

START_TEST(a_leader_that_hears_no_majority_steps_down_and_frees_its_followers)
{
    struct cluster *cluster = settled(3, 0);
    cluster->nodes[1].cut_to[0] = cluster->nodes[2].cut_to[0] = true;
    cluster_run(cluster, 1300);
    ck_assert_int_ne(cluster->nodes[0].state->role, RAFT_LEADER);
    /* They yield to its canvass for a heartbeat. Their own timeouts would take until 2000 ms. */
    cluster_run(cluster, 100);
    ck_assert_ptr_nonnull(cluster_leader(cluster));
    cluster_free(cluster);
}
END_TEST

START_TEST(the_one_voter_that_reaches_a_majority_wins)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct cluster *cluster = settled(5, seed);
        size_t hub = 1 + seed % 4;
        for (size_t i = 1; i < 5; i++)
            for (size_t j = 1; j < 5; j++)
                cluster->nodes[i].cut_to[j] = i != hub && j != hub;
        node_kill(&cluster->nodes[0]);
        ck_assert_int_lt(time_to_new_leader_ms(cluster), 200);
        ck_assert_ptr_eq(cluster_leader(cluster), &cluster->nodes[hub]);
        cluster_free(cluster);
    }
}
END_TEST

START_TEST(disks_slower_than_the_timeout_still_elect_a_leader)
{
    struct cluster_options options = usual_options(3);
    options.max_disk_ms = 1500;
    struct cluster *cluster = cluster_new(options, 3, test_seed());
    cluster_await_agreement(cluster);
    node_kill(cluster_leader(cluster));
    ck_assert_ptr_nonnull(cluster_await_leader(cluster));
    cluster_free(cluster);
}
END_TEST

START_TEST(q2_no_vote_is_given_until_it_is_stored)
{
    struct cluster *cluster = settled(3, 0);
    cluster->nodes[2].disk.stalled = true;
    node_kill(&cluster->nodes[0]);
    cluster_run(cluster, 500);
    ck_assert_int_eq(cluster->nodes[2].state->vote.voted_for, cluster->nodes[1].token);
    ck_assert_int_eq(cluster->nodes[1].state->role, RAFT_CANDIDATE);
    cluster->nodes[2].disk.stalled = false;
    ck_assert_int_lt(time_to_new_leader_ms(cluster), 20);
    cluster_free(cluster);
}
END_TEST

static void keep_message(void *context, struct raft_message *message)
{
    struct raft_message *kept = context;
    ck_assert_int_eq(kept->header.to, 0);
    *kept = *message;
}

START_TEST(q3_a_ballot_of_one_term_is_not_sent_in_the_next)
{
    struct cluster *cluster = settled(3, 0);
    struct node *voter = &cluster->nodes[0];
    int32_t term = term_of_leader(cluster);
    for (int32_t i = 1; i <= 2; i++) {
        struct raft_canvass canvass = {
            {.from = cluster->nodes[i].token, .to = voter->token, .term = term + i},
            .last_index = 100,
            .last_term = term,
            .invited = true};
        raft_receive(voter->raft, &(struct raft_message){RAFT_CANVASS, .canvass = canvass});
    }
    raft_vote_stored(voter->raft, voter->state->vote);
    struct raft_message sent = {0};
    raft_emit(voter->raft, keep_message, &sent);
    ck_assert(sent.kind == RAFT_BALLOT && sent.ballot.granted && sent.header.term == term + 2);
    ck_assert_int_eq(sent.header.to, cluster->nodes[2].token);
    cluster_free(cluster);
}
END_TEST

START_TEST(q3_a_leader_whose_disk_is_full_drops_its_command_and_steps_down)
{
    struct cluster *cluster = settled(3, 0);
    struct node *old = cluster_leader(cluster);
    old->disk.full = true;
    int64_t index = node_propose(old);
    cluster_run(cluster, 1);
    ck_assert_int_eq(old->state->role, RAFT_FOLLOWER);
    ck_assert_ptr_ne(cluster_await_leader(cluster), old);
    old->disk.full = false;
    cluster_await_agreement(cluster);
    ck_assert_int_eq(cluster->committed[index]->entry.kind, RAFT_ENTRY_NO_OP);
    cluster_free(cluster);
}
END_TEST

START_TEST(q3_a_leader_whose_disk_hangs_makes_way_but_not_one_whose_disk_is_slow)
{
    struct cluster *cluster = settled(3, 0);
    struct node *old = cluster_leader(cluster);
    for (int i = 0; i < 3; i++) {
        old->disk.stalled = true;
        node_propose(old);
        cluster_run(cluster, 2500);
        old->disk.stalled = false;
        ck_assert_ptr_eq(cluster_await_leader(cluster), old);
    }
    old->disk.stalled = true;
    node_propose(old);
    ck_assert_int_lt(time_to_new_leader_ms(cluster), 4300);
    ck_assert_ptr_ne(cluster_leader(cluster), old);
    cluster_free(cluster);
}
END_TEST

START_TEST(a_leader_hands_over_at_once_to_a_voter_that_is_staying)
{
    struct cluster *cluster = settled(3, 0);
    raft_retire(node_event(&cluster->nodes[1]));
    cluster_run(cluster, 5);
    int64_t index = node_propose(&cluster->nodes[0]);
    raft_hand_over(node_event(&cluster->nodes[0]));
    ck_assert(!raft_may_propose(cluster->nodes[0].raft));
    ck_assert_int_lt(time_to_new_leader_ms(cluster), 25);
    ck_assert_ptr_eq(cluster_leader(cluster), &cluster->nodes[2]);
    ck_assert_int_eq(cluster->committed[index]->entry.kind, RAFT_ENTRY_COMMAND);

    raft_retire(node_event(&cluster->nodes[0]));
    cluster_run(cluster, 5);
    raft_hand_over(node_event(&cluster->nodes[2]));
    ck_assert(raft_may_propose(cluster->nodes[2].raft));
    cluster_free(cluster);
}
END_TEST

START_TEST(a_retiring_voter_lets_the_others_stand_first)
{
    struct cluster *cluster = settled(3, 0);
    raft_retire(node_event(&cluster->nodes[1]));
    node_kill(&cluster->nodes[0]);
    ck_assert_int_lt(time_to_new_leader_ms(cluster), 50);
    ck_assert_ptr_eq(cluster_leader(cluster), &cluster->nodes[2]);
    cluster_free(cluster);
}
END_TEST

START_TEST(a_retiring_voter_stands_when_no_other_can_win)
{
    struct cluster *cluster = settled(2, 0);
    struct node *leaving = cluster_leader(cluster);
    struct node *staying = &cluster->nodes[leaving == cluster->nodes];
    raft_retire(node_event(leaving));
    node_kill(staying);
    node_propose(leaving);
    cluster_run(cluster, 1500);
    ck_assert_ptr_null(cluster_leader(cluster));

    node_start(staying);
    ck_assert_ptr_eq(cluster_await_leader(cluster), leaving);
    raft_hand_over(node_event(leaving));
    cluster_run(cluster, 50);
    ck_assert_ptr_eq(cluster_leader(cluster), staying);
    cluster_free(cluster);
}
END_TEST

TEST_SUITE(raft_elections, a_killed_leader_is_replaced_in_tens_of_milliseconds_and_one_term,
           a_frozen_leader_is_replaced_in_about_a_second_and_one_term,
           the_voter_with_the_longer_log_wins_though_it_stands_later,
           members_that_stood_still_do_not_even_canvass,
           a_follower_that_cannot_hear_the_leader_does_not_depose_it,
           a_leader_that_hears_no_majority_steps_down_and_frees_its_followers,
           the_one_voter_that_reaches_a_majority_wins,
           disks_slower_than_the_timeout_still_elect_a_leader,
           q2_no_vote_is_given_until_it_is_stored, q3_a_ballot_of_one_term_is_not_sent_in_the_next,
           q3_a_leader_whose_disk_hangs_makes_way_but_not_one_whose_disk_is_slow,
           q3_a_leader_whose_disk_is_full_drops_its_command_and_steps_down,
           a_leader_hands_over_at_once_to_a_voter_that_is_staying,
           a_retiring_voter_lets_the_others_stand_first,
           a_retiring_voter_stands_when_no_other_can_win);
