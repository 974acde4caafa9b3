#include "broker/cluster/spread.h"
#include "common/base/rng.h"
#include "tests/unit/harness.h"

#define MOST_SITES 9
#define MOST_PARTITIONS 120

struct hall {
    struct site sites[MOST_SITES];
    struct spread spread;
    struct seating seatings[MOST_PARTITIONS];
    struct seatings topic;
};

/* Nodes 0 and up, dealt into racks in blocks. No racks if `racks` is 0. */
static void given_nodes(struct hall *hall, size_t count, size_t racks)
{
    static const char *const names[] = {"east", "west", "north"};
    *hall = (struct hall){.spread = {hall->sites, count}, .topic = {hall->seatings, 0}};
    for (size_t i = 0; i < count; i++)
        hall->sites[i] = (struct site){.node = (int32_t)i,
                                       .rack = leat_str(racks ? names[i * racks / count] : NULL),
                                       .live = true,
                                       .open = true};
}

static void when_dealt(struct hall *hall, uint64_t turn, size_t count, size_t each)
{
    struct site copies[MOST_SITES];
    memcpy(copies, hall->sites, sizeof copies);
    int32_t nodes[MOST_PARTITIONS * MAX_REPLICAS];
    spread_deal(&(struct spread){copies, hall->spread.count}, turn, count, each, nodes);
    struct seatings added = {hall->seatings + hall->topic.count, count};
    for (size_t i = 0; i < count * each; i++) {
        struct seating *seating = &added.items[i / each];
        seating->seats[seating->count++] = (struct seat){(uint16_t)nodes[i], true};
    }
    hall->topic.count += count;
    spread_count(&hall->spread, added);
}

static void when_balanced(struct hall *hall)
{
    while (spread_even_replicas(&hall->spread, hall->topic))
        continue;
    while (spread_even_leaders(&hall->spread, hall->topic))
        continue;
}

/* Counted afresh from the seatings. */
static int64_t held_by(const struct hall *hall, size_t site, size_t seats)
{
    int64_t held = 0;
    for (size_t i = 0; i < hall->topic.count; i++)
        for (size_t j = 0; j < MIN(seats, hall->seatings[i].count); j++)
            held += hall->seatings[i].seats[j].site == site;
    return held;
}

static int64_t unevenness(const struct hall *hall, size_t seats)
{
    int64_t least = INT64_MAX;
    int64_t most = 0;
    for (size_t site = 0; site < hall->spread.count; site++) {
        int64_t held = held_by(hall, site, seats);
        least = MIN(least, held);
        most = MAX(most, held);
    }
    return most - least;
}

static void assert_apart(const struct hall *hall, size_t racks)
{
    for (size_t i = 0; i < hall->topic.count; i++) {
        const struct seating *seating = &hall->seatings[i];
        unsigned sites = 0;
        unsigned used_racks = 0;
        for (size_t j = 0; j < seating->count; j++) {
            sites |= 1U << seating->seats[j].site;
            used_racks |= 1U << (seating->seats[j].site * racks / hall->spread.count);
        }
        ck_assert_uint_eq((size_t)__builtin_popcount(sites), seating->count);
        if (racks > 0)
            ck_assert_uint_eq((size_t)__builtin_popcount(used_racks), MIN(racks, seating->count));
    }
}

START_TEST(new_partitions_are_even_and_in_as_many_racks_as_can_be)
{
    struct rng rng = {test_seed()};
    for (int trial = 0; trial < 2000; trial++) {
        struct hall hall;
        size_t nodes = 1 + rng_below(&rng, MOST_SITES);
        size_t racks = rng_below(&rng, MIN(nodes, 3) + 1);
        given_nodes(&hall, nodes, racks);
        when_dealt(&hall, rng_below(&rng, 1000), 1 + rng_below(&rng, MOST_PARTITIONS),
                   1 + rng_below(&rng, MIN(nodes, 5)));
        assert_apart(&hall, racks);
        ck_assert_int_le(unevenness(&hall, 1), 1);
        if (racks == 0)
            ck_assert_int_le(unevenness(&hall, MAX_REPLICAS), 2);
    }
}
END_TEST

START_TEST(topics_of_one_partition_are_spread_too)
{
    struct hall hall;
    given_nodes(&hall, 5, 0);
    for (uint64_t turn = 0; turn < 100; turn++)
        when_dealt(&hall, turn, 1, 3);
    ck_assert_int_eq(unevenness(&hall, 1), 0);
    ck_assert_int_eq(unevenness(&hall, MAX_REPLICAS), 0);
}
END_TEST

START_TEST(a_leaders_partitions_have_different_successors)
{
    struct hall hall;
    given_nodes(&hall, 3, 0);
    when_dealt(&hall, 0, 12, 3);
    int successions[3] = {0};
    for (size_t i = 0; i < 12; i += 3)
        successions[hall.seatings[i].seats[1].site]++;
    ck_assert_int_eq(successions[1], 2);
    ck_assert_int_eq(successions[2], 2);
}
END_TEST

START_TEST(a_down_node_is_used_only_when_it_must_be_and_a_closed_one_never)
{
    struct hall hall;
    given_nodes(&hall, 4, 0);
    hall.sites[0].live = false;
    hall.sites[1].open = false;
    when_dealt(&hall, 0, 10, 2);
    ck_assert_int_eq(held_by(&hall, 0, MAX_REPLICAS), 0);
    when_dealt(&hall, 0, 10, 3);
    ck_assert_int_eq(held_by(&hall, 0, MAX_REPLICAS), 10);
    ck_assert_int_eq(held_by(&hall, 0, 1), 0);
    ck_assert_int_eq(held_by(&hall, 1, MAX_REPLICAS), 0);
}
END_TEST

START_TEST(balancing_fills_new_nodes_and_then_finds_nothing_to_do)
{
    struct rng rng = {test_seed()};
    for (int trial = 0; trial < 500; trial++) {
        struct hall hall;
        size_t nodes = 2 + rng_below(&rng, MOST_SITES - 1);
        size_t racks = rng_below(&rng, MIN(nodes, 3) + 1);
        size_t old = 1 + rng_below(&rng, nodes - 1);
        given_nodes(&hall, nodes, racks);
        for (size_t i = old; i < nodes; i++)
            hall.sites[i].open = false;
        when_dealt(&hall, 0, 1 + rng_below(&rng, MOST_PARTITIONS),
                   1 + rng_below(&rng, MIN(old, 3)));
        for (size_t i = old; i < nodes; i++)
            hall.sites[i].open = true;
        when_balanced(&hall);
        assert_apart(&hall, racks);
        if (racks == 0)
            ck_assert_int_le(unevenness(&hall, MAX_REPLICAS), 1);
        ck_assert(!spread_even_replicas(&hall.spread, hall.topic));
        for (size_t i = 0; i < nodes; i++) {
            ck_assert_int_eq(hall.sites[i].replicas.of_all, held_by(&hall, i, MAX_REPLICAS));
            ck_assert_int_eq(hall.sites[i].leaders.of_topic, held_by(&hall, i, 1));
        }
    }
}
END_TEST

START_TEST(a_fourth_node_takes_its_quarter_and_nothing_else_is_copied)
{
    struct hall hall;
    given_nodes(&hall, 4, 0);
    hall.sites[3].open = false;
    when_dealt(&hall, 0, 12, 3);
    hall.sites[3].open = true;
    when_balanced(&hall);
    int copied = 0;
    for (size_t i = 0; i < hall.topic.count; i++)
        for (size_t j = 0; j < 3; j++)
            copied += !hall.seatings[i].seats[j].in_sync;
    ck_assert_int_eq(copied, 9);
    ck_assert_int_eq(unevenness(&hall, 1), 0);
}
END_TEST

START_TEST(a_vacated_replica_stays_in_a_rack_of_its_own)
{
    struct hall hall;
    given_nodes(&hall, 6, 3);
    when_dealt(&hall, 0, 30, 3);
    hall.sites[2].open = false;
    for (size_t i = 0; i < hall.topic.count; i++)
        ck_assert(spread_vacate(&hall.spread, &hall.seatings[i], 2));
    assert_apart(&hall, 3);
    ck_assert_int_eq(held_by(&hall, 3, MAX_REPLICAS), 30);

    given_nodes(&hall, 3, 0);
    when_dealt(&hall, 0, 1, 3);
    ck_assert(!spread_vacate(&hall.spread, &hall.seatings[0], 1));
}
END_TEST

START_TEST(shrinking_keeps_the_replicas_that_are_in_sync)
{
    struct hall hall;
    given_nodes(&hall, 3, 0);
    when_dealt(&hall, 0, 1, 3);
    struct seating *seating = &hall.seatings[0];
    uint16_t sound = seating->seats[1].site;
    seating->seats[0].in_sync = seating->seats[2].in_sync = false;
    ck_assert(spread_resize(&hall.spread, seating, 1));
    ck_assert_uint_eq(seating->seats[0].site, sound);
    ck_assert(spread_resize(&hall.spread, seating, 3));
    ck_assert(!spread_resize(&hall.spread, seating, 4));
}
END_TEST

TEST_SUITE(spread, new_partitions_are_even_and_in_as_many_racks_as_can_be,
           topics_of_one_partition_are_spread_too, a_leaders_partitions_have_different_successors,
           a_down_node_is_used_only_when_it_must_be_and_a_closed_one_never,
           balancing_fills_new_nodes_and_then_finds_nothing_to_do,
           a_fourth_node_takes_its_quarter_and_nothing_else_is_copied,
           a_vacated_replica_stays_in_a_rack_of_its_own,
           shrinking_keeps_the_replicas_that_are_in_sync);
