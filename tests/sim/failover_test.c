/* What clients are told while leaders come and go, and how long they wait: R10, R13 and R16 of
 * docs/testing.md, and the targets for failover. Times are simulated, so they do not vary. */
#include "tests/sim/cast.h"

#define DAY_MS ((int64_t)24 * 3600 * 1000)

START_TEST(r10_a_leader_paused_past_its_lease_acts_as_none_when_it_wakes_and_rejoins_unaided)
{
    for (struct runs runs = runs_of("failover", "35", 4); runs_next(&runs);) {
        struct world *world = runs.world;
        struct topic_rules rules = {0};
        struct cast cast = runs.turn % 2 == 0
                               ? given_a_partition(world, rules)
                               : given_a_partition_led_by_the_controller(world, rules);
        world_produce(world, cast.partition, 2, 100);
        node_pause(cast.a, true);
        world_produce(world, cast.partition, 2, 100);
        WORLD_AWAIT(world, !node_has_lease(cast.a));
        EXPECT(world, leads(&cast, cast.a));

        /* Cut off, it has only its own clock to go by. */
        world_isolate(cast.a);
        struct bare_batch batch = bare_batch(&cast, NO_PRODUCER, 0, (struct sent){0});
        bare_send(&batch, cast.a, 1);
        world_run_for(world, 10 * MS);
        node_pause(cast.a, false);
        EXPECT(world, bare_reply(&batch, cast.a, SECONDS) == KAFKA_NOT_LEADER_OR_FOLLOWER);
        expect_full_recovery(world);
        EXPECT(world, cast.a->runs == 1);
    }
}
END_TEST

static uint64_t upheavals(const struct world *world)
{
    struct tally tally = world_tally(world);
    return tally.raft_candidacies + tally.raft_step_downs + tally.evictions_asked +
           tally.leaders_from_in_sync + tally.partitions_offline + tally.partitions_under_minimum;
}

START_TEST(r10_jumps_of_the_wall_clock_harm_nothing)
{
    for (struct runs runs = runs_of("failover", "135", 1); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(
            world, (struct topic_rules){.retention_ms = 60000, .segment_bytes = 1024});
        uint64_t before = upheavals(world);
        start_load(world, 300);
        consumer_start(world->consumers);
        for (int jump = 0; jump < 20; jump++) {
            struct sim_node *node = &world->nodes[rng_below(world->rng, world->node_count)];
            node->host.wall_jump_ms = ((int64_t)rng_below(world->rng, 801) - 400) * DAY_MS;
            world_run_for(world, 150 * MS);
        }
        expect_full_recovery(world);
        WORLD_POLL(world, history_group_is_done(&world->history));
        EXPECT(world, upheavals(world) == before && world->history.acknowledged == 301);
        EXPECT(world, replica_on(&cast, cast.a)->bounds.start == 0);
    }
}
END_TEST

static void run_with_clocks_off(struct world *world, int64_t jump_ms)
{
    for (size_t i = 0; i < world->node_count; i++)
        world->nodes[i].host.wall_jump_ms = jump_ms;
    world_run_for(world, 1500 * MS);
}

/* In turn, the second batch is written while the clocks are far ahead, and far behind. */
START_TEST(r10_records_and_producers_expire_on_time_whatever_the_wall_clock_does)
{
    for (struct runs runs = runs_of("failover", "13", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        int64_t jump_ms = (runs.turn == 0 ? 400 : -400) * DAY_MS;
        struct cast cast = given_a_partition(world, (struct topic_rules){.retention_ms = 8000});
        int64_t producer = new_producer_id(cast.a);
        struct bare_batch first = bare_batch(&cast, producer, 0, (struct sent){0});
        struct bare_batch second = bare_batch(&cast, producer, 1, (struct sent){0});
        EXPECT(world, bare_produce(&first, cast.a, ACKS_ALL) == KAFKA_NONE);
        run_with_clocks_off(world, jump_ms);
        EXPECT(world, node_has_logged(cast.a, runs.turn == 0 ? "has jumped 34560000 s ahead"
                                                             : "has jumped 34560000 s back"));
        EXPECT(world, bare_produce(&first, cast.a, ACKS_ALL) == KAFKA_NONE && first.offset == 0);
        EXPECT(world, bare_produce(&second, cast.a, ACKS_ALL) == KAFKA_NONE);
        EXPECT(world, replica_on(&cast, cast.a)->bounds.start == 0);
        run_with_clocks_off(world, 0);
        EXPECT(world, bare_produce(&second, cast.a, ACKS_ALL) == KAFKA_NONE && second.offset == 1);
        EXPECT(world, replica_on(&cast, cast.a)->bounds.start <= 1);
        world_run_for(world, 8 * SECONDS);
        EXPECT(world, replica_on(&cast, cast.a)->bounds.start == 2);
        expect_full_recovery(world);
    }
}
END_TEST

/* The history takes each of these errors at its word, and the audit looks for the records. */
START_TEST(r13_a_batch_that_is_refused_as_not_written_never_appears)
{
    for (struct runs runs = runs_of("failover", "35", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(world, (struct topic_rules){.min_in_sync = 3});
        struct bare_batch astray = bare_batch(&cast, NO_PRODUCER, 0, (struct sent){0});
        struct bare_batch too_few = bare_batch(&cast, NO_PRODUCER, 0, (struct sent){0});
        EXPECT(world, bare_produce(&astray, cast.b, ACKS_ALL) == KAFKA_NOT_LEADER_OR_FOLLOWER);
        node_take_down(cast.b, END_BY_KILL);
        WORLD_AWAIT(world, !assignment_has_minimum(&replica_on(&cast, cast.a)->assignment));
        EXPECT(world, bare_produce(&too_few, cast.a, ACKS_ALL) == KAFKA_NOT_ENOUGH_REPLICAS);
        expect_full_recovery(world);
        EXPECT(world, committed_end(&cast) == 1);
    }
}
END_TEST

/* In turn: too few stay in sync; the leader hands over; it loses its lease. */
START_TEST(r13_once_a_batch_is_written_its_error_says_that_the_outcome_is_unknown)
{
    for (struct runs runs = runs_of("failover", "35", 3); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(world, (struct topic_rules){.min_in_sync = 3});
        world_produce(world, cast.partition, 1, 100);
        struct bare_batch batch = bare_batch(&cast, NO_PRODUCER, 0, (struct sent){0});
        node_stall_disk(cast.b, true);
        bare_send(&batch, cast.a, ACKS_ALL);
        WORLD_AWAIT(world, replica_on(&cast, cast.c)->bounds.durable_end == 2);
        if (runs.turn == 0)
            node_take_down(cast.b, END_BY_KILL);
        if (runs.turn == 1)
            node_stop(cast.a);
        if (runs.turn == 2)
            world_isolate(cast.a);
        int error = bare_reply(&batch, cast.a, 5 * SECONDS);
        EXPECT(world, error == KAFKA_NOT_ENOUGH_REPLICAS_AFTER_APPEND ||
                          error == KAFKA_REQUEST_TIMED_OUT ||
                          (runs.turn == 1 && error == NO_REPLY));
        expect_full_recovery(world);
        EXPECT(world, batch.sent->offset == 1);
    }
}
END_TEST

/* On one node, the next leader is its own next run. */
static struct sim_node *fail_over(const struct cast *cast)
{
    struct sim_node *next = cast->world->node_count == 1 ? cast->a : cast->b;
    node_end(cast->a, END_BY_KILL);
    await_leader(cast, next);
    world_await_health(cast->world);
    world_run_for(cast->world, 100 * MS);
    return next;
}

START_TEST(r16_a_producer_is_forgotten_by_the_brokers_clock_and_not_by_its_records_times)
{
    for (struct runs runs = runs_of("failover", "13", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        world_set(world, "producer.id.expiration.ms", "5000");
        struct cast cast = given_a_partition(world, (struct topic_rules){0});
        int64_t producer = new_producer_id(cast.a);
        struct sent old = {.time_ms = clock_wall_ms(&world->schedule.clock) - 30 * DAY_MS};
        struct bare_batch first = bare_batch(&cast, producer, 0, old);
        struct bare_batch far_ahead = bare_batch(&cast, producer, 9, old);
        EXPECT(world, bare_produce(&first, cast.a, ACKS_ALL) == KAFKA_NONE);
        struct sim_node *leader = fail_over(&cast);
        world_run_for(world, 2 * SECONDS);
        EXPECT(world, bare_produce(&first, leader, ACKS_ALL) == KAFKA_NONE && first.offset == 0);
        EXPECT(world,
               bare_produce(&far_ahead, leader, ACKS_ALL) == KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER);
        world_run_for(world, 8 * SECONDS);
        EXPECT(world, bare_produce(&far_ahead, leader, ACKS_ALL) == KAFKA_NONE);
        expect_full_recovery(world);
    }
}
END_TEST

START_TEST(r16_a_new_producers_batch_does_not_overtake_one_that_was_refused)
{
    for (struct runs runs = runs_of("failover", "35", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(world, (struct topic_rules){0});
        int64_t producer = new_producer_id(cast.a);
        struct bare_batch first = bare_batch(&cast, producer, 0, (struct sent){0});
        struct bare_batch second = bare_batch(&cast, producer, 1, (struct sent){0});
        EXPECT(world, bare_produce(&first, cast.c, ACKS_ALL) == KAFKA_NOT_LEADER_OR_FOLLOWER);
        world_run_for(world, 100 * MS);
        struct sim_node *leader = runs.turn == 0 ? cast.a : fail_over(&cast);
        EXPECT(world,
               bare_produce(&second, leader, ACKS_ALL) == KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER);
        EXPECT(world, bare_produce(&first, leader, ACKS_ALL) == KAFKA_NONE && first.offset == 0);
        EXPECT(world, bare_produce(&second, leader, ACKS_ALL) == KAFKA_NONE && second.offset == 1);
        expect_full_recovery(world);
    }
}
END_TEST

/* The longest that a producer waits between two acknowledgements, when the leader is struck. */
static void check_pause(void (*strike)(struct sim_node *leader), int64_t limit_us)
{
    for (struct runs runs = runs_of("failover", "35", 6); runs_next(&runs);) {
        struct world *world = runs.world;
        world->schedule.punctual = true;
        struct topic_rules rules = {0};
        struct cast cast = runs.turn % 2 == 0
                               ? given_a_partition(world, rules)
                               : given_a_partition_led_by_the_controller(world, rules);
        world_produce(world, cast.partition, 3, 100);
        world_run_for(world, (int64_t)rng_below(world->rng, 200 * MS));
        cast.a->keep_down = true;
        strike(cast.a);
        int64_t longest_us = 0;
        for (int after = 0; after < 10 && world_is_sound(world); after += leads(&cast, cast.b)) {
            int64_t sent_us = world->schedule.now_us;
            world_produce(world, cast.partition, 1, 100);
            longest_us = MAX(longest_us, world->schedule.now_us - sent_us);
        }
        if (longest_us > limit_us)
            history_fail(&world->history, "acknowledgements paused for %d ms",
                         (int)(longest_us / MS));
    }
}

static void kill_it(struct sim_node *node)
{
    node_strike(node, END_BY_KILL);
}

static void freeze_it(struct sim_node *node)
{
    node_pause(node, true);
}

START_TEST(a_killed_leader_costs_a_quarter_of_a_second)
{
    check_pause(kill_it, 250 * MS);
}
END_TEST

START_TEST(a_frozen_leader_costs_a_second_and_a_half)
{
    check_pause(freeze_it, 1500 * MS);
}
END_TEST

START_TEST(a_leader_that_is_asked_to_stop_costs_a_twentieth_of_a_second)
{
    check_pause(node_stop, 50 * MS);
}
END_TEST

/* The producer's list ends in three addresses where nobody listens. It needs a second node to
 * confirm that the topic is a new one, and has a connection only to the last that is alive. */
START_TEST(dead_addresses_do_not_keep_a_client_from_asking_another_node)
{
    for (struct runs runs = runs_of("failover", "3", 3); runs_next(&runs);) {
        struct world *world = runs.world;
        struct topic_history *topic = world_add_topic(
            world, (struct topic_rules){.partition_count = 1, .replicas = 1, .placement = {3}});
        uint32_t producer = world->producers[0].seat.host.bit;
        world_produce(world, topic->partitions, 1, 100);
        for (size_t i = 0; i < 2; i++) {
            node_take_down(&world->nodes[i], END_BY_KILL);
            world_cut(world, producer, world->nodes[i].host.bit);
            world_run_for(world, 6 * SECONDS);
            world_await_health(world);
        }
        world_delete_topic(world, topic);
        topic->rules.placement[0] = 1;
        world_create_topic(world, topic);
        world_mend(world);
        int64_t mended_us = world->schedule.now_us;
        world_produce(world, topic->partitions, 1, 100);
        EXPECT(world, world->schedule.now_us - mended_us < 3 * SECONDS);
    }
}
END_TEST

START_TEST(leadership_returns_to_the_preferred_replica)
{
    for (struct runs runs = runs_of("failover", "35", 1); runs_next(&runs);) {
        struct world *world = runs.world;
        struct partition_history *partition =
            world_add_topic(world, (struct topic_rules){.partition_count = 1})->partitions;
        struct sim_node *preferred = leader_of(world, partition);
        start_load(world, 100);
        node_end(preferred, END_BY_KILL);
        WORLD_AWAIT(world, leader_of(world, partition) != preferred);
        WORLD_POLL(world, leader_of(world, partition) == preferred);
        expect_full_recovery(world);
    }
}
END_TEST

/* Slow loops and disks, narrow sockets, and more to send than they can carry at once. */
START_TEST(a_busy_and_healthy_cluster_elects_nobody)
{
    for (struct runs runs = runs_of("failover", "35", 1); runs_next(&runs);) {
        struct world *world = runs.world;
        world->network.faults.buffer_bytes = 16384;
        EACH_NODE (node, world) {
            node->usual_step_us = 300;
            node->usual_disk_us = 4000;
        }
        world_await_health(world);
        world_add_topic(world, (struct topic_rules){.partition_count = MAX_PARTITIONS});
        uint64_t before = upheavals(world);
        int64_t began_us = world->schedule.now_us;
        for (size_t i = 0; i < MAX_PRODUCERS; i++) {
            world->producers[i].habits = (struct producer_habits){
                .max_burst = 20, .max_value_bytes = 16000, .max_pause_us = 40 * MS};
            producer_order(&world->producers[i], 2500, SIZE_MAX / 2);
        }
        world_await_producers(world);
        EXPECT(world, world->schedule.now_us - began_us > 4 * SECONDS);
        EXPECT(world, world->network.counts.full_buffers > 0 && upheavals(world) == before);
    }
}
END_TEST

static uint64_t idle_bytes_between_nodes(struct world *world)
{
    uint64_t bytes = 0;
    world_await_health(world);
    world_run_for(world, SECONDS);
    EACH_NODE (node, world)
        bytes -= node->host.sent_bytes;
    world_run_for(world, 3 * SECONDS);
    EACH_NODE (node, world)
        bytes += node->host.sent_bytes;
    return bytes;
}

START_TEST(the_traffic_of_an_idle_cluster_does_not_grow_with_its_partitions)
{
    for (struct runs runs = runs_of("failover", "3", 1); runs_next(&runs);) {
        struct world *world = runs.world;
        uint64_t with_few = idle_bytes_between_nodes(world);
        leat_error err;
        ck_assert_ok(leat_create_topic(world->admin.client, "wide",
                                       LEAT_NEW_TOPIC(.partitions = 1000), &err),
                     &err);
        seat_close(&world->admin, 0);
        uint64_t with_many = idle_bytes_between_nodes(world);
        EXPECT(world, world->insides.partitions.count > 1000);
        EXPECT(world, with_few > 0 && with_many < with_few + with_few / 10);
    }
}
END_TEST

TEST_SUITE(failover,
           r10_a_leader_paused_past_its_lease_acts_as_none_when_it_wakes_and_rejoins_unaided,
           r10_jumps_of_the_wall_clock_harm_nothing,
           r10_records_and_producers_expire_on_time_whatever_the_wall_clock_does,
           r13_a_batch_that_is_refused_as_not_written_never_appears,
           r13_once_a_batch_is_written_its_error_says_that_the_outcome_is_unknown,
           r16_a_producer_is_forgotten_by_the_brokers_clock_and_not_by_its_records_times,
           r16_a_new_producers_batch_does_not_overtake_one_that_was_refused,
           a_killed_leader_costs_a_quarter_of_a_second, a_frozen_leader_costs_a_second_and_a_half,
           a_leader_that_is_asked_to_stop_costs_a_twentieth_of_a_second,
           dead_addresses_do_not_keep_a_client_from_asking_another_node,
           leadership_returns_to_the_preferred_replica, a_busy_and_healthy_cluster_elects_nobody,
           the_traffic_of_an_idle_cluster_does_not_grow_with_its_partitions);
