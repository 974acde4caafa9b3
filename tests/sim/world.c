/* Builds the world, turns it, and cuts its links. */
#include "tests/sim/world.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* The most that a step lets pass when nothing is due, so that waiting calls see their deadlines. */
#define IDLE_STEP_US (10 * MS)

static const char *const seat_names[] = {"10.0.1.0", "10.0.1.1", "10.0.1.2", "10.0.1.3",
                                         "10.0.1.4", "10.0.1.5", "10.0.1.6", "10.0.1.7",
                                         "10.0.1.8", "10.0.1.9"};
_Static_assert(COUNT_OF(seat_names) == 1 + MAX_PRODUCERS + MAX_CONSUMERS + MAX_TRADERS,
               "a name for each seat");

static struct seat *seat_at(struct world *world, size_t number)
{
    if (number < MAX_PRODUCERS)
        return &world->producers[number].seat;
    number -= MAX_PRODUCERS;
    if (number < MAX_CONSUMERS)
        return &world->consumers[number].seat;
    number -= MAX_CONSUMERS;
    return number == 0 ? &world->admin : &world->traders[number - 1].producer.seat;
}

void world_note(const struct world *world, const char *format, ...)
{
    if (world->verbosity == 0 || !world_is_sound(world))
        return;
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%12.6f ", (double)world->schedule.now_us / 1e6);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
}

void world_set(struct world *world, const char *name, const char *value)
{
    for (size_t i = 0; i < MAX_NODES; i++)
        node_set(&world->nodes[i], name, "%s", value);
}

void world_set_number(struct world *world, const char *name, int64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, value);
    world_set(world, name, text);
}

static void set_small_sizes(struct world *world)
{
    static const char *const settings[][2] = {
        {"auto.create.topics.enable", "false"},
        {"group.initial.rebalance.delay.ms", "0"},
        {"log.checkpoint.interval.ms", "5000"},
        {"log.cleaner.backoff.ms", "1000"},
        {"log.journal.bypass.bytes", "16384"},
        {"log.journal.bytes", "262144"},
        {"log.max.open.files", "64"},
        {"log.reserve.bytes", "262144"},
        {"log.retention.check.interval.ms", "1000"},
        {"log.scrub.bytes.per.second", "0"},
        {"log.scrub.interval.ms", "2000"},
        {"offsets.topic.num.partitions", "2"},
        {"transaction.state.log.num.partitions", "2"},
    };
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        world_set(world, settings[i][0], settings[i][1]);
}

static void add_machines(struct world *world)
{
    for (size_t i = 0; i < MAX_NODES; i++) {
        struct sim_node *node = &world->nodes[i];
        node_init(node, world, i, disk_new(rng_next(world->rng)));
        keeper_init(node);
        insides_watch_disk(node);
        node->disk->logger = world->verbosity > 1 ? &node->logger : NULL;
        *VECTOR_PUSH(&world->network.hosts) = &node->host;
        world->probes[i].node = node;
    }
    for (size_t i = 0; i < COUNT_OF(seat_names); i++) {
        struct seat *seat = seat_at(world, i);
        seat->world = world;
        seat->host = (struct host){
            .network = &world->network, .name = seat_names[i], .bit = 1U << (MAX_NODES + i)};
        seat->loop = sim_loop_new(&seat->host, 10);
    }
}

static void found(struct world *world, size_t founders)
{
    struct buffer peers = {0};
    for (size_t i = 0; i < founders; i++)
        buffer_format(&peers, "%s%d@%s:%d", i == 0 ? "" : ",", world->nodes[i].id,
                      world->nodes[i].host.name, NODE_PEER_PORT);
    for (world->node_count = 0; world->node_count < founders; world->node_count++) {
        struct sim_node *node = &world->nodes[world->node_count];
        if (founders > 1)
            node_set(node, "peers", "%s", (char *)peers.data);
        else
            node_set(node, "peer.listen", "%s:%d", node->host.name, NODE_PEER_PORT);
        node->belongs = true;
        if (founders > 1)
            node->start_at_us = world->schedule.now_us + (int64_t)rng_below(world->rng, 20 * MS);
        node_bring_up(node);
    }
    buffer_free(&peers);
}

struct world *world_new(uint64_t seed, size_t founders)
{
    struct world *world = NEW(struct world);
    const char *verbosity = secure_getenv("LEAT_SIM_VERBOSE");
    world->verbosity = verbosity == NULL ? 0 : (int)strtol(verbosity, NULL, 10);
    schedule_init(&world->schedule, seed);
    world->rng = &world->schedule.rng;
    world->history.schedule = &world->schedule;
    world->history.first_pass_of_leader = 1;
    network_init(&world->network, &world->schedule);
    add_machines(world);
    set_small_sizes(world);
    found(world, founders);
    for (size_t i = 0; i < MAX_PRODUCERS; i++) {
        world->producers[i].sender.seat = i;
        world->producers[i].habits = (struct producer_habits){
            .max_burst = 4, .max_value_bytes = 2000, .max_pause_us = 20 * MS};
    }
    for (size_t i = 0; i < MAX_TRADERS; i++) {
        world->traders[i].account = i;
        world->traders[i].producer.sender.seat = MAX_PRODUCERS + i;
        world->traders[i].producer.habits = world->producers->habits;
    }
    seat_open_admin(&world->admin);
    return world;
}

struct sim_node *world_add_node(struct world *world, const struct sim_node *through)
{
    ASSERT(world->node_count < MAX_NODES);
    struct sim_node *node = &world->nodes[world->node_count++];
    world_note(world, "node %d is to join through node %d", node->id, through->id);
    node_rejoin(node, through);
    node->belongs = true;
    node_bring_up(node);
    world->tally.joins++;
    return node;
}

static void step_by(struct world *world, int64_t limit_us)
{
    if (!schedule_step(&world->schedule, limit_us))
        world->schedule.now_us = limit_us;
    else if (world->insides.touched.count > 0)
        insides_inspect(world);
}

void world_step(struct world *world)
{
    step_by(world, world->schedule.now_us + IDLE_STEP_US);
}

void world_run_for(struct world *world, int64_t duration_us)
{
    int64_t until_us = world->schedule.now_us + duration_us;
    while (world->schedule.now_us < until_us && world_is_sound(world))
        step_by(world, until_us);
}

bool world_keep_waiting(struct world *world, int64_t since_us, const char *condition)
{
    if (world->schedule.now_us - since_us > PATIENCE_US)
        history_fail(&world->history, "waited in vain for %s", condition);
    return world_is_sound(world);
}

void world_end_all(struct world *world, enum node_ending how)
{
    for (size_t i = 0; i < MAX_NODES; i++)
        if (world->nodes[i].broker != NULL)
            node_strike(&world->nodes[i], how);
    for (size_t i = 0; i < MAX_NODES; i++)
        node_end(&world->nodes[i], how);
}

static struct host *host_at(struct world *world, size_t number)
{
    return number < MAX_NODES ? &world->nodes[number].host
                              : &seat_at(world, number - MAX_NODES)->host;
}

static void set_links(struct world *world, uint32_t from, uint32_t to, bool cut)
{
    for (size_t i = 0; i < MAX_NODES + COUNT_OF(seat_names); i++) {
        struct host *host = host_at(world, i);
        if (host->bit & to)
            host->deaf_to = cut ? host->deaf_to | (from & ~host->bit) : host->deaf_to & ~from;
    }
}

void world_cut_one_way(struct world *world, uint32_t from, uint32_t to)
{
    world_note(world, "hosts %#" PRIx32 " no longer reach hosts %#" PRIx32, from, to);
    set_links(world, from, to, true);
}

void world_cut(struct world *world, uint32_t some, uint32_t others)
{
    world_cut_one_way(world, some, others);
    world_cut_one_way(world, others, some);
}

void world_isolate(struct sim_node *node)
{
    world_cut(node->world, node->host.bit, ALL_NODES);
}

void world_mend_between(struct world *world, uint32_t some, uint32_t others)
{
    world_note(world, "hosts %#" PRIx32 " and %#" PRIx32 " reach each other", some, others);
    set_links(world, some, others, false);
    set_links(world, others, some, false);
    network_review(&world->network);
}

void world_mend(struct world *world)
{
    world_mend_between(world, ALL_NODES, ALL_NODES | ALL_CLIENTS);
}

void world_finish(struct world *world)
{
    struct tally tally = world->tally;
    tally_add_world(&tally, world);
    for (size_t i = 0; i < MAX_NODES; i++) {
        world->nodes[i].keep_down = true;
        probe_close(&world->probes[i]);
    }
    for (size_t i = 0; i < MAX_TRADERS; i++)
        probe_close(&world->traders[i].probe);
    world_end_all(world, END_BY_KILL);
    for (size_t i = 0; i < COUNT_OF(seat_names); i++)
        seat_close(seat_at(world, i), 0);
    for (int64_t since_us = world->schedule.now_us; world->closing_clients > 0; world_step(world))
        ASSERT(world->schedule.now_us - since_us < PATIENCE_US);
    for (size_t i = 0; i < COUNT_OF(seat_names); i++)
        sim_loop_free(seat_at(world, i)->loop);
    if (world->history.pending > 0)
        history_fail(&world->history, "%zu records never got a report", world->history.pending);
    tally.retried_batches = world->tally.retried_batches;
    tally.rebalances = world->tally.rebalances;
    world->tally = tally;
}

void world_free(struct world *world)
{
    for (size_t i = 0; i < MAX_NODES; i++) {
        node_free(&world->nodes[i]);
        disk_free(world->nodes[i].disk);
    }
    network_free(&world->network);
    insides_free(&world->insides);
    history_free(&world->history);
    schedule_free(&world->schedule);
    free(world);
}
