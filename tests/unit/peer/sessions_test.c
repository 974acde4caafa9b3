/* Nodes that are nothing but a folder and its sessions, on the simulated network. */
#include "broker/peer/messages.h"
#include "broker/peer/peers.h"
#include "broker/replica/partition.h"
#include "tests/sim/disk.h"
#include "tests/sim/network.h"
#include "tests/sim/workers.h"
#include "tests/unit/cluster/support.h"

#define MS ((int64_t)1000)
#define SEEDS 40

struct site {
    struct host host;
    struct disk *disk;
    struct workers *workers;
    struct settings settings;
    struct broker broker;
    struct peers *peers;
    int downs; /* Times that it took the other node to be down. */
    int32_t received;
};

struct pair {
    struct schedule schedule;
    struct network network;
    struct site a;
    struct site b;
};

static int32_t other_node(const struct site *site)
{
    return 3 - site->settings.node_id;
}

static enum peer_state view_of(const struct site *site)
{
    return peers_status(site->peers, other_node(site)).state;
}

static void count_downs(void *context, int32_t node)
{
    struct site *site = context;
    site->downs += peers_status(site->peers, node).state == PEER_DOWN;
}

static void receive_in_order(void *context, int32_t node, void *message)
{
    (void)node;
    struct site *site = context;
    ck_assert_int_eq(((struct peer_place *)message)->node, site->received++);
}

static void start(struct site *site)
{
    leat_error err;
    site->host.state = HOST_UP;
    site->broker.halted = false;
    site->broker.control = sim_loop_new(&site->host, 20);
    ck_assert_ok(peers_open(&site->broker, &site->peers, &err), &err);
    peers_observe(site->peers,
                  &(struct peer_observer){.context = site, .state_changed = count_downs});
    peers_handle(site->peers, PEER_PUSH, &peer_place_schema, receive_in_order, site);
    peers_start(site->peers);
    network_review(site->host.network);
}

static void stop(struct site *site, enum host_state state)
{
    site->host.state = state;
    site->broker.halted = true;
    while (sim_loop_run_tasks(site->broker.control))
        continue;
    peers_free(site->peers);
    sim_loop_free(site->broker.control);
}

static void build(struct pair *pair, struct site *site, const char *name, const char *id)
{
    leat_error err;
    site->host = (struct host){.network = &pair->network, .name = name, .bit = 1U << (*id - '0')};
    *VECTOR_PUSH(&pair->network.hosts) = &site->host;
    settings_init(&site->settings);
    ck_assert_ok(settings_set(&site->settings, "peers", "1@a,2@b", NULL, &err), &err);
    ck_assert_ok(settings_set(&site->settings, "node.id", id, NULL, &err), &err);
    ck_assert_ok(settings_finish(&site->settings, &err), &err);
    site->disk = disk_new(1);
    site->workers = sim_workers_new(&pair->schedule, 3, 100);
    site->broker = (struct broker){.settings = &site->settings, .clock = &pair->schedule.clock};
    struct store_options options = {.fs = &site->disk->fs,
                                    .clock = &pair->schedule.clock,
                                    .workers = site->workers,
                                    .hooks = partition_store_hooks(),
                                    .node_id = site->settings.node_id,
                                    .awaits_cluster = true,
                                    .journal_bytes = 256 << 10,
                                    .bypass_bytes = 16 << 10,
                                    .max_open_files = 8};
    ck_assert_ok(store_open(&options, &site->broker.store, &err), &err);
    start(site);
}

/* Both dial at the same instant. */
static void given_a_session(struct pair *pair, int seed)
{
    *pair = (struct pair){0};
    schedule_init(&pair->schedule, (uint64_t)seed);
    network_init(&pair->network, &pair->schedule);
    pair->network.faults.split_odds = 3;
    build(pair, &pair->a, "a", "1");
    build(pair, &pair->b, "b", "2");
    schedule_run_for(&pair->schedule, (300 + seed * 7) * MS);
}

static void take_apart(struct pair *pair)
{
    struct site *sites[] = {&pair->a, &pair->b};
    for (size_t i = 0; i < COUNT_OF(sites); i++) {
        stop(sites[i], HOST_KILLED);
        store_halt(sites[i]->broker.store);
        sim_workers_free(sites[i]->workers);
        store_free(sites[i]->broker.store);
        disk_free(sites[i]->disk);
        settings_free(&sites[i]->settings);
    }
    network_free(&pair->network);
    schedule_free(&pair->schedule);
}

static void assert_after(struct pair *pair, int64_t ms, enum peer_state to_a, enum peer_state to_b)
{
    schedule_run_for(&pair->schedule, ms * MS);
    ck_assert_int_eq(view_of(&pair->a), to_a);
    ck_assert_int_eq(view_of(&pair->b), to_b);
}

START_TEST(dials_that_cross_make_one_session_and_nobody_seems_down)
{
    for (int seed = 0; seed < 5 * SEEDS; seed++) {
        struct pair pair;
        given_a_session(&pair, seed);
        peers_break(pair.a.peers, 2, 1, "a test");
        assert_after(&pair, 200, PEER_UP, PEER_UP);
        ck_assert_uint_eq(peers_statistics(pair.a.peers).sessions, 2);
        ck_assert_uint_eq(peers_statistics(pair.b.peers).sessions, 2);
        ck_assert_int_eq(pair.a.downs + pair.b.downs, 0);
        take_apart(&pair);
    }
}
END_TEST

START_TEST(messages_arrive_in_order_from_another_node_and_from_this_one)
{
    struct pair pair;
    given_a_session(&pair, 1);
    for (int32_t i = 0; i < 100; i++)
        for (int32_t node = 1; node <= 2; node++)
            ck_assert(peers_send(pair.a.peers, node, PEER_PUSH, &peer_place_schema,
                                 &(struct peer_place){.node = i}));
    ck_assert_int_eq(pair.a.received, 0);
    assert_after(&pair, 100, PEER_UP, PEER_UP);
    ck_assert_int_eq(pair.a.received, 100);
    ck_assert_int_eq(pair.b.received, 100);
    ck_assert(!peers_send(pair.a.peers, 3, PEER_PUSH, &peer_place_schema, &(struct peer_place){0}));
    take_apart(&pair);
}
END_TEST

START_TEST(a_killed_node_is_down_at_once_and_up_as_soon_as_it_returns)
{
    for (int seed = 0; seed < SEEDS; seed++) {
        struct pair pair;
        given_a_session(&pair, seed);
        stop(&pair.b, HOST_KILLED);
        schedule_run_for(&pair.schedule, 30 * MS);
        ck_assert_int_eq(view_of(&pair.a), PEER_DOWN);
        schedule_run_for(&pair.schedule, 5000 * MS);
        start(&pair.b);
        assert_after(&pair, 60, PEER_UP, PEER_UP);
        take_apart(&pair);
    }
}
END_TEST

START_TEST(a_node_that_reboots_before_it_is_missed_is_no_duplicate)
{
    for (int seed = 0; seed < SEEDS; seed++) {
        struct pair pair;
        given_a_session(&pair, seed);
        stop(&pair.b, HOST_POWERLESS);
        start(&pair.b);
        assert_after(&pair, 300, PEER_UP, PEER_UP);
        ck_assert_uint_eq(peers_status(pair.a.peers, 2).identity.incarnation,
                          peers_self(pair.b.peers)->incarnation);
        ck_assert_uint_eq(peers_statistics(pair.a.peers).refusals, 0);
        take_apart(&pair);
    }
}
END_TEST

static void set_paused(struct site *site, bool paused)
{
    site->host.paused = paused;
    if (!paused)
        sim_loop_resume(site->broker.control);
}

START_TEST(a_frozen_node_is_down_after_a_session_timeout_and_blames_nobody)
{
    for (int seed = 0; seed < SEEDS; seed++) {
        struct pair pair;
        given_a_session(&pair, seed);
        set_paused(&pair.b, true);
        assert_after(&pair, 850, PEER_UP, PEER_UP);
        assert_after(&pair, 300, PEER_DOWN, PEER_UP);
        schedule_run_for(&pair.schedule, 5000 * MS);
        set_paused(&pair.b, false);
        assert_after(&pair, 100, PEER_UP, PEER_UP);
        ck_assert_int_eq(pair.b.downs, 0);
        take_apart(&pair);
    }
}
END_TEST

START_TEST(a_pause_of_the_whole_machine_ends_no_session)
{
    struct pair pair;
    given_a_session(&pair, 1);
    set_paused(&pair.a, true);
    set_paused(&pair.b, true);
    schedule_run_for(&pair.schedule, 60000 * MS);
    set_paused(&pair.a, false);
    set_paused(&pair.b, false);
    assert_after(&pair, 2000, PEER_UP, PEER_UP);
    ck_assert_uint_eq(peers_statistics(pair.a.peers).sessions, 1);
    take_apart(&pair);
}
END_TEST

START_TEST(a_link_cut_one_way_is_down_at_both_ends_and_is_found_soon_after_it_heals)
{
    for (int seed = 0; seed < SEEDS; seed++) {
        struct pair pair;
        given_a_session(&pair, seed);
        pair.a.host.deaf_to = pair.b.host.bit;
        assert_after(&pair, 1400, PEER_DOWN, PEER_DOWN);
        assert_after(&pair, 3000 + seed * 13, PEER_DOWN, PEER_DOWN);
        pair.a.host.deaf_to = 0;
        network_review(&pair.network);
        assert_after(&pair, 300, PEER_UP, PEER_UP);
        take_apart(&pair);
    }
}
END_TEST

START_TEST(nodes_that_come_to_be_of_two_clusters_part)
{
    struct pair pair;
    leat_error err;
    given_a_session(&pair, 1);
    struct uuid first = uuid_from_random(1, 1);
    ck_assert_ok(store_adopt_cluster(pair.a.broker.store, first, &err), &err);
    peers_cluster_adopted(pair.a.peers);
    assert_after(&pair, 30, PEER_UP, PEER_UP);
    ck_assert(uuid_equal(peers_status(pair.b.peers, 1).identity.cluster_id, first));
    ck_assert_ok(store_adopt_cluster(pair.b.broker.store, uuid_from_random(2, 2), &err), &err);
    peers_cluster_adopted(pair.b.peers);
    assert_after(&pair, 1000, PEER_DOWN, PEER_DOWN);
    ck_assert_has(peers_status(pair.a.peers, 2).trouble, "another cluster");
    take_apart(&pair);
}
END_TEST

TEST_SUITE(sessions, dials_that_cross_make_one_session_and_nobody_seems_down,
           messages_arrive_in_order_from_another_node_and_from_this_one,
           a_killed_node_is_down_at_once_and_up_as_soon_as_it_returns,
           a_node_that_reboots_before_it_is_missed_is_no_duplicate,
           a_frozen_node_is_down_after_a_session_timeout_and_blames_nobody,
           a_pause_of_the_whole_machine_ends_no_session,
           a_link_cut_one_way_is_down_at_both_ends_and_is_found_soon_after_it_heals,
           nodes_that_come_to_be_of_two_clusters_part);
