/* The metadata quorum in whole nodes: Q1 to Q6 of docs/testing.md. I1 and I2 watch throughout. */
#include "broker/peer/peers.h"
#include "broker/quorum/quorum.h"
#include "tests/sim/cast.h"

static struct quorum_status status_of(const struct sim_node *node)
{
    return node->broker == NULL ? (struct quorum_status){.leader = NO_NODE}
                                : quorum_status(node->broker->quorum);
}

static bool leads_quorum(const struct sim_node *node)
{
    return status_of(node).leader == node->id;
}

/* The index of the last entry that the node has synced. */
static int64_t stored_index(const struct sim_node *node)
{
    struct log *log = store_log(node->broker->store, (struct log_id){METADATA_TOPIC_ID, 0});
    int64_t index = log_bounds(log).durable_end;
    log_release(log);
    return index;
}

static size_t member_count(const struct sim_node *node)
{
    const struct quorum_member *members;
    return node->broker == NULL ? 0 : quorum_members(node->broker->quorum, &members);
}

/* Asks for a topic, and so for one more entry. */
static void propose(struct sim_node *node, const char *name)
{
    struct new_topic topic = {.name = leat_str(name), .partition_count = 1, .replica_count = 1};
    node_send(node, API_CREATE_TOPICS,
              &(struct create_topics_request){.topics = {&topic, 1}, .timeout_ms = 10000});
}

static bool is_granted(struct sim_node *node, int64_t timeout_us)
{
    const struct create_topics_response *response = node_reply(node, timeout_us);
    return response != NULL && response->topics.items[0].error == KAFKA_NONE;
}

static bool has_topic(struct world *world, const char *name)
{
    leat_topics *found = NULL;
    leat_status status = leat_describe_topics(world->admin.client, name, &found, NULL);
    leat_free(found);
    return status == LEAT_OK;
}

/* Two of three hold an entry that its leader never learnt of. One of them is elected, and can
 * count both copies, but its own first entry reaches no second disk. */
START_TEST(q1_an_entry_of_an_earlier_term_is_not_committed_by_counting_its_copies)
{
    for (struct runs runs = runs_of("quorum", "3", 6); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition_led_by_the_controller(world, (struct topic_rules){0});
        struct quorum_status before = status_of(cast.a);
        world_isolate(cast.c);
        world_cut_one_way(world, cast.b->host.bit, cast.a->host.bit);
        propose(cast.a, "old");
        WORLD_AWAIT(world, stored_index(cast.b) > before.commit_index);
        WORLD_AWAIT(world, !leads_quorum(cast.a));
        world_mend_between(world, cast.a->host.bit, cast.b->host.bit);
        WORLD_AWAIT(world, leads_quorum(cast.a) || leads_quorum(cast.b));

        struct sim_node *leader = leads_quorum(cast.a) ? cast.a : cast.b;
        node_stall_disk(leader == cast.a ? cast.b : cast.a, true);
        world_run_for(world, 500 * MS);
        EXPECT(world, leads_quorum(leader) && status_of(leader).term > before.term);
        EXPECT(world, status_of(leader).commit_index == before.commit_index);
        expect_full_recovery(world);
        EXPECT(world, has_topic(world, "old"));
    }
}
END_TEST

static void stall_a_majority_of_followers(struct world *world, const struct sim_node *leader,
                                          bool stalled)
{
    for (size_t i = 1; i <= (world->node_count + 1) / 2; i++)
        node_stall_disk(&world->nodes[(leader->number + i) % world->node_count], stalled);
}

START_TEST(q2_no_entry_is_confirmed_before_it_is_durable)
{
    for (struct runs runs = runs_of("quorum", "2345", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(world, (struct topic_rules){0});
        stall_a_majority_of_followers(world, cast.controller, true);
        propose(cast.controller, "new");
        EXPECT(world, !is_granted(cast.controller, 500 * MS));
        stall_a_majority_of_followers(world, cast.controller, false);
        EXPECT(world, is_granted(cast.controller, SECONDS));
        world_end_all(world, END_BY_POWER_CUT);
        cast.controller->keep_down = world->node_count > 2;
        EXPECT(world, has_topic(world, "new"));
    }
}
END_TEST

START_TEST(q2_no_vote_is_asked_for_or_given_before_it_is_durable)
{
    for (struct runs runs = runs_of("quorum", "3", 4); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(world, (struct topic_rules){0});
        uint64_t elections = world_tally(world).raft_elections;
        node_stall_disk(runs.turn % 2 == 0 ? cast.a : cast.b, true);
        node_take_down(cast.controller, END_BY_KILL);
        world_run_for(world, 4 * SECONDS);
        EXPECT(world, world_tally(world).raft_elections == elections);
        expect_full_recovery(world);
    }
}
END_TEST

START_TEST(q2_a_power_cut_at_any_operation_of_an_election_gives_no_term_two_leaders)
{
    struct runs runs = runs_of("quorum", "3", 20);
    while (runs_next(&runs)) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(world, (struct topic_rules){0});
        struct disk *disk = (runs.turn % 2 == 0 ? cast.a : cast.b)->disk;
        disk->faults.crash_at = disk->counts.operations + 1 + runs.turn / 2;
        node_end(cast.controller, END_BY_KILL);
        expect_full_recovery(world);
        EXPECT(world, world->tally.crashes_inside_an_operation == 1);
    }
}
END_TEST

/* `b` is still syncing an entry when a later leader puts another in its place. If its reply then
 * went out, it would pass for a confirmation of that other one, which would make a majority. */
START_TEST(q3_a_reply_that_was_prepared_in_one_term_is_not_sent_in_the_next)
{
    for (struct runs runs = runs_of("quorum", "5", 4); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition_led_by_the_controller(world, (struct topic_rules){0});
        struct quorum_status before = status_of(cast.a);
        uint32_t majority = cast.c->host.bit | cast.d->host.bit | cast.e->host.bit;
        world_cut(world, cast.a->host.bit, majority);
        node_stall_disk(cast.b, true);
        propose(cast.a, "doomed");
        world_run_for(world, 50 * MS);
        node_take_down(cast.a, END_BY_POWER_CUT);

        struct sim_node *leader = NULL;
        WORLD_AWAIT(world, leads_quorum(leader = cast.c) || leads_quorum(leader = cast.d) ||
                               leads_quorum(leader = cast.e));
        node_stall_disk(leader == cast.e ? cast.d : cast.e, true);
        WORLD_AWAIT(world, status_of(cast.b).term > before.term);
        node_stall_disk(cast.b, false);
        WORLD_AWAIT(world, status_of(leader).commit_index > before.commit_index);
        EXPECT(world, quorum_statistics(cast.b->broker->quorum).truncations == 1);
        EXPECT(world, stored_index(cast.b) >= status_of(leader).commit_index);
        expect_full_recovery(world);
        EXPECT(world, !has_topic(world, "doomed"));
    }
}
END_TEST

START_TEST(q3_a_leader_whose_disk_fails_gives_way)
{
    for (struct runs runs = runs_of("quorum", "35", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct sim_node *old = given_a_partition(world, (struct topic_rules){0}).controller;
        old->keep_down = true;
        old->disk->faults.fail_sync_at = old->disk->counts.syncs + 1;
        propose(old, "new");
        EXPECT(world, !is_granted(old, SECONDS) && old->broker == NULL);
        EXPECT(world, world_await_controller(world) != old);
        expect_full_recovery(world);
    }
}
END_TEST

START_TEST(q4_a_change_of_membership_that_is_rolled_back_restores_the_old_set)
{
    for (struct runs runs = runs_of("quorum", "34", 3); runs_next(&runs);) {
        struct world *world = runs.world;
        size_t founders = world->node_count;
        struct sim_node *old = given_a_partition(world, (struct topic_rules){0}).controller;
        uint32_t minority = old->host.bit | world->nodes[founders].host.bit;
        world_cut(world, minority, ALL_NODES & ~minority);
        struct sim_node *newcomer = world_add_node(world, old);
        WORLD_AWAIT(world, member_count(old) == founders + 1);
        WORLD_AWAIT(world, world_await_controller(world) != old);

        node_take_down(newcomer, END_BY_KILL);
        world_mend(world);
        WORLD_AWAIT(world, world_tally(world).membership_rollbacks > 0);
        EXPECT(world, member_count(old) == founders);
        expect_full_recovery(world);
    }
}
END_TEST

/* Falls on the controller, as the membership is changing. */
static void disturb(struct world *world)
{
    struct sim_node *controller = world_await_controller(world);
    world_run_for(world, (int64_t)rng_below(world->rng, 8 * MS));
    uint32_t side = controller->host.bit | ((uint32_t)rng_next(world->rng) & ALL_NODES);
    if (rng_one_in(world->rng, 2))
        node_end(controller, END_BY_POWER_CUT);
    world_cut(world, side, ALL_NODES & ~side);
    world_run_for(world, (int64_t)rng_below(world->rng, 3 * SECONDS));
    world_mend(world);
}

START_TEST(q4_growing_and_shrinking_under_partitions_and_crashes_never_makes_two_quorums)
{
    for (struct runs runs = runs_of("quorum", "123", 3); runs_next(&runs);) {
        struct world *world = runs.world;
        given_a_partition(world, (struct topic_rules){0});
        while (world->node_count < 5 && world_is_sound(world)) {
            start_load(world, 10);
            struct sim_node *controller = world_await_controller(world);
            world_add_node(world, controller);
            WORLD_AWAIT(world, member_count(controller) == world->node_count);
            disturb(world);
            world_await_health(world);
        }
        for (int removed = 0; removed < 2; removed++) {
            struct sim_node *node = world_await_controller(world);
            EXPECT(world, world_remove_node(node));
            disturb(world);
            world_await_health(world);
        }
        expect_full_recovery(world);
        EXPECT(world, member_count(world_await_controller(world)) == 3);
    }
}
END_TEST

/* Drains the node, and gives the request that removes it. */
static struct manage_cluster_request prepare_removal(struct sim_node *node)
{
    struct world *world = node->world;
    struct manage_cluster_request request = {
        .action = CLUSTER_DRAIN, .node = node->id, .timeout_ms = 2000};
    WORLD_POLL(world, world_manage(world, request) == KAFKA_NONE);
    WORLD_POLL(world, world_quorum_is_whole(world));
    node->may_be_refused = true;
    request.action = CLUSTER_REMOVE;
    return request;
}

/* This is what `leat cluster remove` waits on. */
static bool lists(struct sim_node *reporter, const struct sim_node *node)
{
    node_send(reporter, API_DESCRIBE_NODES, &(struct describe_nodes_request){0});
    const struct describe_nodes_response *view = node_reply(reporter, SECONDS);
    EXPECT(reporter->world, view != NULL);
    for (size_t i = 0; view != NULL && i < view->nodes.count; i++)
        if (view->nodes.items[i].id == node->id)
            return true;
    return false;
}

START_TEST(q4_a_removed_node_is_sent_away_only_once_its_vote_cannot_be_needed)
{
    for (struct runs runs = runs_of("quorum", "2", 4); runs_next(&runs);) {
        struct world *world = runs.world;
        world_await_health(world);
        struct sim_node *staying = world_await_controller(world);
        struct sim_node *leaving = &world->nodes[staying == world->nodes];
        struct manage_cluster_request request = prepare_removal(leaving);
        node_send(staying, API_MANAGE_CLUSTER, &request);
        WORLD_AWAIT(world, member_count(staying) == 1);
        node_stall_disk(staying, true);
        leaving->belongs = false;
        node_end(leaving, END_BY_KILL);
        world_run_for(world, 2 * SECONDS);
        EXPECT(world, status_of(staying).changing && !leaving->keep_down);
        EXPECT(world, lists(staying, leaving));

        node_end(staying, END_BY_POWER_CUT);
        world_await_health(world);
        node_end(leaving, END_BY_KILL);
        WORLD_POLL(world, leaving->keep_down);
        EXPECT(world, !lists(staying, leaving));
    }
}
END_TEST

/* The other node cannot win without its vote, and it cannot vote for a shorter log. */
START_TEST(q4_a_removed_controller_with_the_longer_log_still_passes_it_on)
{
    for (struct runs runs = runs_of("quorum", "2", 3); runs_next(&runs);) {
        struct world *world = runs.world;
        world_await_health(world);
        struct sim_node *leaving = world_await_controller(world);
        struct sim_node *staying = &world->nodes[leaving == world->nodes];
        struct manage_cluster_request request = prepare_removal(leaving);
        int64_t removal = status_of(leaving).commit_index + 1;
        node_stall_disk(leaving, true);
        node_send(leaving, API_MANAGE_CLUSTER, &request);
        WORLD_POLL(world, stored_index(staying) >= removal);
        world_run_for(world, 20 * MS);
        node_take_down(staying, END_BY_KILL);
        /* The entry that fences it is what makes the log longer. */
        WORLD_POLL(world, peers_status(leaving->broker->peers, staying->id).state == PEER_DOWN);
        world_run_for(world, 20 * MS);
        node_stall_disk(leaving, false);
        leaving->belongs = false;
        WORLD_POLL(world, !leads_quorum(leaving));
        EXPECT(world, stored_index(leaving) > removal);

        world_await_health(world);
        EXPECT(world, member_count(staying) == 1);
    }
}
END_TEST

static const char *const many_topics[] = {"one", "two", "three", "four", "five", "six"};

static void create_many_topics(struct world *world)
{
    for (size_t i = 0; i < COUNT_OF(many_topics); i++) {
        leat_status status;
        WORLD_POLL(world, (status = leat_create_topic(world->admin.client, many_topics[i], NULL,
                                                      NULL)) == LEAT_OK ||
                              status == LEAT_EXISTS);
    }
}

/* The crash comes this many operations after the first that touches a snapshot. */
static void crash_in_snapshot(struct sim_node *node, uint64_t operations)
{
    node->disk->faults.crash_after_path = "snapshot";
    node->disk->faults.crash_after = operations;
}

static void expect_every_topic(struct world *world)
{
    expect_full_recovery(world);
    world_end_all(world, END_BY_POWER_CUT);
    expect_full_recovery(world);
    for (size_t i = 0; i < COUNT_OF(many_topics); i++)
        EXPECT(world, has_topic(world, many_topics[i]));
    EXPECT(world, world->tally.crashes_inside_an_operation == 1);
}

START_TEST(q5_a_crash_while_a_snapshot_is_written_loses_no_topic)
{
    for (struct runs runs = runs_of("quorum", "13", 10); runs_next(&runs);) {
        struct world *world = runs.world;
        world_set(world, "metadata.log.max.record.bytes.between.snapshots", "300");
        struct cast cast = given_a_partition(world, (struct topic_rules){0});
        world_produce(world, cast.partition, 2, 100);
        crash_in_snapshot(cast.controller, runs.turn);
        create_many_topics(world);
        expect_every_topic(world);
        EXPECT(world, world_tally(world).snapshots_taken > 0);
    }
}
END_TEST

START_TEST(q5_a_crash_while_a_snapshot_is_installed_loses_no_topic)
{
    struct runs runs = runs_of("quorum", "3", 14);
    while (runs_next(&runs)) {
        struct world *world = runs.world;
        world_set(world, "metadata.log.max.record.bytes.between.snapshots", "300");
        struct cast cast = given_a_partition(world, (struct topic_rules){0});
        world_produce(world, cast.partition, 2, 100);
        world_isolate(cast.a);
        create_many_topics(world);
        world_run_for(world, 2 * SECONDS);
        crash_in_snapshot(cast.a, runs.turn);
        expect_every_topic(world);
    }
    EXPECT_OVER_ALL(runs, runs.tally.snapshots_installed >= 7);
}
END_TEST

static struct uuid cluster_of(const struct sim_node *node)
{
    return node->broker == NULL ? (struct uuid){0} : store_cluster_id(node->broker->store);
}

/* The one that is left is down at first, and then up. It is each of the three in turn. */
START_TEST(q6_two_wiped_nodes_of_three_do_not_found_an_empty_cluster)
{
    for (struct runs runs = runs_of("quorum", "3", 3); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(world, (struct topic_rules){0});
        struct sim_node *survivor = &world->nodes[runs.turn % 3];
        struct uuid cluster = cluster_of(survivor);
        world_produce(world, cast.partition, 3, 100);
        node_take_down(survivor, END_BY_KILL);
        EACH_NODE (node, world)
            if (node != survivor)
                node_wipe(node);
        world_run_for(world, 5 * SECONDS);
        EACH_NODE (node, world)
            EXPECT(world, node == survivor || (node->ready && uuid_is_zero(cluster_of(node))));
        node_bring_up(survivor);
        world_run_for(world, 5 * SECONDS);
        EXPECT(world, world_controller(world) == NULL);
        EACH_NODE (node, world)
            EXPECT(world, !node_has_lease(node) && (uuid_is_zero(cluster_of(node)) ||
                                                    uuid_equal(cluster_of(node), cluster)));
    }
}
END_TEST

START_TEST(q6_founding_waits_for_every_listed_node_and_draws_a_new_id)
{
    struct uuid previous = {0};
    for (struct runs runs = runs_of("quorum", "2345", 1); runs_next(&runs);) {
        struct world *world = runs.world;
        struct sim_node *late = &world->nodes[world->node_count - 1];
        late->keep_down = true;
        world_run_for(world, 3 * SECONDS);
        EXPECT(world, world->nodes->ready && uuid_is_zero(cluster_of(world->nodes)));
        world_await_health(world);
        EXPECT(world, !uuid_is_zero(cluster_of(late)) && !uuid_equal(cluster_of(late), previous));
        previous = cluster_of(late);
    }
}
END_TEST

static bool is_learner(const struct sim_node *leader, const struct sim_node *node)
{
    const struct quorum_member *members;
    for (size_t i = quorum_members(leader->broker->quorum, &members); i-- > 0;)
        if (members[i].node == node->id && !members[i].voter)
            return true;
    return false;
}

START_TEST(q6_an_empty_node_with_the_founders_command_line_joins_as_a_learner)
{
    for (struct runs runs = runs_of("quorum", "35", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(world, (struct topic_rules){0});
        struct sim_node *wiped = &world->nodes[runs.turn];
        struct uuid cluster = cluster_of(wiped);
        world_produce(world, cast.partition, 3, 100);
        node_wipe(wiped);
        WORLD_AWAIT(world, is_learner(world_await_controller(world), wiped));
        expect_full_recovery(world);
        EXPECT(world, uuid_equal(cluster_of(wiped), cluster));
    }
}
END_TEST

TEST_SUITE(quorum, q1_an_entry_of_an_earlier_term_is_not_committed_by_counting_its_copies,
           q2_no_entry_is_confirmed_before_it_is_durable,
           q2_no_vote_is_asked_for_or_given_before_it_is_durable,
           q2_a_power_cut_at_any_operation_of_an_election_gives_no_term_two_leaders,
           q3_a_reply_that_was_prepared_in_one_term_is_not_sent_in_the_next,
           q3_a_leader_whose_disk_fails_gives_way,
           q4_a_change_of_membership_that_is_rolled_back_restores_the_old_set,
           q4_growing_and_shrinking_under_partitions_and_crashes_never_makes_two_quorums,
           q4_a_removed_node_is_sent_away_only_once_its_vote_cannot_be_needed,
           q4_a_removed_controller_with_the_longer_log_still_passes_it_on,
           q5_a_crash_while_a_snapshot_is_written_loses_no_topic,
           q5_a_crash_while_a_snapshot_is_installed_loses_no_topic,
           q6_two_wiped_nodes_of_three_do_not_found_an_empty_cluster,
           q6_founding_waits_for_every_listed_node_and_draws_a_new_id,
           q6_an_empty_node_with_the_founders_command_line_joins_as_a_learner);
