/* How nodes find their cluster: by names that come late, slowly or to mean another host, and when
 * they never quite arrive. */
#include "broker/peer/peers.h"
#include "tests/sim/cast.h"

static bool sees(const struct sim_node *node, const struct sim_node *other)
{
    return node->broker != NULL && peers_status(node->broker->peers, other->id).state == PEER_UP;
}

static void use_names(struct world *world, struct host_alias *names, size_t count)
{
    world->network.aliases = names;
    world->network.alias_count = count;
}

START_TEST(founders_wait_for_names_that_do_not_resolve_yet)
{
    struct host_alias names[3];
    for (struct runs runs = runs_of("joining", "3", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        static const char *const words[] = {"one", "two", "three"};
        use_names(world, names, COUNT_OF(names));
        EACH_NODE (node, world) {
            names[node->number] = (struct host_alias){words[node->number], .lookup_us = MS};
            node_set(node, "peers", "1@one,2@two,3@three");
        }
        world_run_for(world, 5 * SECONDS);
        EXPECT(world, node_has_logged(world->nodes, "node 2 is down: look up two"));
        EACH_NODE (node, world)
            names[node->number].host = &node->host;
        int64_t resolved_us = world->schedule.now_us;
        world_await_health(world);
        EXPECT(world, world->schedule.now_us - resolved_us < 3 * SECONDS);
        EACH_NODE (node, world)
            EXPECT(world, node->runs == 1);
    }
}
END_TEST

/* The first node's name leads nowhere, so it alone can make the session. */
START_TEST(a_name_is_looked_up_again_on_reconnecting_however_slow_that_is)
{
    struct host_alias names[2];
    for (struct runs runs = runs_of("joining", "2", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct sim_node *one = &world->nodes[0];
        struct sim_node *two = &world->nodes[1];
        names[0] = (struct host_alias){"one", .lookup_us = MS};
        names[1] = (struct host_alias){"two", &two->host, .lookup_us = MS};
        use_names(world, names, COUNT_OF(names));
        world_set(world, "peers", "1@one,2@two");
        world_await_health(world);

        node_take_down(two, END_BY_KILL);
        two->host.name = "10.0.0.99";
        node_set(two, "listeners", "%s:%d", two->host.name, NODE_PORT);
        node_await(two);
        EXPECT(world, sees(one, two));

        /* The connection takes a while too, and must not be given up for the look-up's delay. */
        names[1].lookup_us = 5 * SECONDS;
        uint64_t lookups = names[1].lookups;
        world_isolate(two);
        WORLD_AWAIT(world, names[1].lookups > lookups);
        world_run_for(world, 300 * MS);
        world_mend(world);
        world_run_for(world, 500 * MS);
        EXPECT(world, sees(one, two));
        world_await_health(world);
    }
}
END_TEST

START_TEST(a_node_waits_for_the_name_that_it_is_to_join_and_says_so_only_while_it_is_empty)
{
    struct host_alias name;
    for (struct runs runs = runs_of("joining", "1", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        name = (struct host_alias){"seed", .lookup_us = MS};
        use_names(world, &name, 1);
        struct sim_node *late = world_add_node(world, world->nodes);
        node_set(late, "join", "seed:%d", NODE_PEER_PORT);
        world_run_for(world, 5 * SECONDS);
        EXPECT(world, node_has_logged(late, "waiting to join: look up seed"));
        name.host = &world->nodes->host;
        world_await_health(world);
        EXPECT(world, late->runs == 1);

        buffer_free(&late->log);
        node_take_down(world->nodes, END_BY_KILL);
        WORLD_POLL(world, node_has_logged(late, "this node reaches no other"));
        EXPECT(world, !node_has_logged(late, "waiting to join"));
        world_await_health(world);
    }
}
END_TEST

START_TEST(a_node_that_comes_and_goes_without_registering_holds_up_changes_only_once)
{
    for (struct runs runs = runs_of("joining", "3", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct sim_node *controller = given_a_partition(world, (struct topic_rules){0}).controller;
        struct sim_node *flapper = world_add_node(world, controller);
        WORLD_AWAIT(world, flapper->broker != NULL);
        node_stall_disk(flapper, true);
        WORLD_AWAIT(world, sees(controller, flapper));

        struct new_topic topic = {
            .name = leat_str("new"), .partition_count = 1, .replica_count = 1};
        node_send(controller, API_CREATE_TOPICS,
                  &(struct create_topics_request){.topics = {&topic, 1}, .timeout_ms = 30000});
        uint64_t sessions = peers_statistics(controller->broker->peers).sessions;
        for (int i = 0; i < 25; i++) {
            host_reset_connection(&flapper->host);
            world_run_for(world, 120 * MS);
        }
        EXPECT(world, peers_statistics(controller->broker->peers).sessions > sessions + 2);
        const struct create_topics_response *response = node_reply(controller, 10 * MS);
        EXPECT(world, response != NULL && response->topics.items[0].error == KAFKA_NONE);
        expect_full_recovery(world);
    }
}
END_TEST

TEST_SUITE(joining, founders_wait_for_names_that_do_not_resolve_yet,
           a_name_is_looked_up_again_on_reconnecting_however_slow_that_is,
           a_node_waits_for_the_name_that_it_is_to_join_and_says_so_only_while_it_is_empty,
           a_node_that_comes_and_goes_without_registering_holds_up_changes_only_once);
