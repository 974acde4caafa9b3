/* What a seed chooses before the run begins. Small sizes make a short run reach their limits. */
#include "tests/sim/swarm_internal.h"

#include <inttypes.h>

static void set(struct sim_node *node, const char *name, int64_t value)
{
    node_set(node, name, "%" PRId64, value);
}

void swarm_draw_node(struct sim_node *node)
{
    struct rng *rng = node->world->rng;
    node->loop_count = 1 + rng_below(rng, NODE_MAX_LOOPS);
    node->usual_step_us = PICK(rng, 1, 20, 100);
    node->usual_disk_us = PICK(rng, 20, 500, 500, 3000);
    set(node, "log.journal.bytes", PICK(rng, 262144, 262144, 262144, 524288));
    set(node, "log.journal.bypass.bytes", PICK(rng, 16384, 16384, 131072));
    set(node, "log.checkpoint.interval.ms", PICK(rng, 1000, 3000, 60000));
    set(node, "log.checkpoint.unsynced.bytes", PICK(rng, 1 << 20, 1 << 30));
    set(node, "log.max.open.files", PICK(rng, 2, 8, 1000));
    set(node, "log.cleaner.dedupe.buffer.size", PICK(rng, 1024, 16384));
    set(node, "log.cleaner.backoff.ms", PICK(rng, 200, 1000));
    set(node, "log.retention.check.interval.ms", PICK(rng, 200, 1000));
    set(node, "log.scrub.bytes.per.second", PICK(rng, 0, 0, 100000));
    set(node, "metadata.log.segment.bytes", PICK(rng, 1024, 1 << 20));
    set(node, "metadata.log.max.record.bytes.between.snapshots", PICK(rng, 200, 2000, 1 << 20));
    set(node, "group.initial.rebalance.delay.ms", PICK(rng, 0, 200));
    set(node, "leader.replication.throttled.rate", PICK(rng, 200000, 1 << 28));
}

static void draw_network(struct world *world)
{
    struct rng *rng = world->rng;
    struct network_faults *network = &world->network.faults;
    network->usual_delay_us = PICK(rng, 10, 100, 500);
    network->buffer_bytes = (size_t)PICK(rng, 4096, 65536, 1 << 20);
    network->split_odds = (uint64_t)PICK(rng, 0, 0, 5, 30);
    network->reset_odds = (uint64_t)PICK(rng, 0, 0, 0, 200, 1000);
    network->refuse_odds = (uint64_t)PICK(rng, 0, 0, 8);
}

static void draw_timeouts(struct swarm *swarm)
{
    struct world *world = swarm->world;
    struct rng *rng = world->rng;
    int64_t session_ms = PICK(rng, 300, 600, 1000);
    swarm->session_us = session_ms * MS;
    world_set_number(world, "broker.session.timeout.ms", session_ms);
    world_set_number(world, "broker.heartbeat.interval.ms", session_ms / PICK(rng, 3, 4, 4, 10));
    world_set_number(world, "controller.quorum.election.timeout.ms", session_ms);
    world_set_number(world, "replica.lag.time.max.ms", session_ms * PICK(rng, 1, 2, 6) / 2);
    world_set_number(world, "leader.imbalance.check.interval.seconds", PICK(rng, 1, 5));
}

void swarm_draw_cluster(struct swarm *swarm)
{
    struct world *world = swarm->world;
    struct rng *rng = world->rng;
    draw_network(world);
    draw_timeouts(swarm);
    world->reserve_is_scant = rng_one_in(rng, 4);
    world_set_number(world, "log.reserve.bytes", world->reserve_is_scant ? 20000 : 1 << 20);
    world_set_number(world, "offsets.topic.segment.bytes", PICK(rng, 1024, 1 << 20));
    world_set_number(world, "offsets.topic.num.partitions", PICK(rng, 1, 2));
    world_set_number(world, "transaction.state.log.segment.bytes", PICK(rng, 1024, 1 << 20));
    world_set_number(world, "transaction.state.log.num.partitions", PICK(rng, 1, 2));
    if (swarm->trader_count > 0 && rng_one_in(rng, 5)) {
        world->history.trades.ids_expire = true;
        world_set_number(world, "transactional.id.expiration.ms", 1000);
        world_set_number(world, "transaction.remove.expired.transaction.cleanup.interval.ms", 300);
    }
    uint64_t racks = rng_below(rng, 4);
    int64_t max_skew_ms = PICK(rng, 0, 100, 5000);
    world->history.max_skew_ms = max_skew_ms;
    for (struct sim_node *node = world->nodes; node < world->nodes + MAX_NODES; node++) {
        swarm_draw_node(node);
        if (racks > 1)
            node_set(node, "broker.rack", "rack%zu", (size_t)(node->number % racks));
        node->host.wall_skew_ms = (int64_t)rng_below(rng, (uint64_t)max_skew_ms + 1);
        node->disk->faults.cold_odds = (uint64_t)PICK(rng, 0, 2, 20);
    }
}

struct topic_rules swarm_draw_topic(struct swarm *swarm)
{
    static const char *const codecs[] = {"uncompressed", "gzip", "snappy", "lz4", "zstd"};
    struct world *world = swarm->world;
    struct rng *rng = world->rng;
    struct topic_rules rules = {.partition_count = (int32_t)PICK(rng, 1, 1, 2, MAX_PARTITIONS)};
    if (rng_one_in(rng, 2))
        rules.replicas = 1 + (int32_t)rng_below(rng, world->node_count);
    rules.replicas += rules.replicas == 1 && swarm->wipes && world->node_count > 1;
    rules.min_in_sync = (int32_t)PICK(rng, 0, 0, 0, 1, 1, 2, 3);
    rules.unclean = rng_one_in(rng, 8);
    rules.unsynced = rng_one_in(rng, 5);
    rules.compacted = rng_one_in(rng, 3);
    rules.transient = world->history.topic_count > 0 && rng_one_in(rng, 3);
    rules.retention_ms = PICK(rng, 0, 0, 0, 0, 1000);
    rules.retention_bytes = PICK(rng, 0, 0, 0, 0, 0, 5000);
    rules.segment_bytes = (int32_t)PICK(rng, 1024, 6000, 50000, 1 << 20);
    rules.index_interval_bytes = (int32_t)PICK(rng, 1, 512, 4096);
    rules.compression = rng_one_in(rng, 12) ? codecs[rng_below(rng, COUNT_OF(codecs))] : NULL;
    return rules;
}

static void start_producer(struct sim_producer *producer, int64_t duration_us)
{
    struct rng *rng = producer->seat.world->rng;
    struct producer_habits *habits = &producer->habits;
    leat_options *options = &habits->options;
    options->acks = producer->sender.seat > 0 && rng_one_in(rng, 3)
                        ? (leat_acks)PICK(rng, LEAT_ACKS_LEADER, LEAT_ACKS_NONE)
                        : LEAT_ACKS_ALL;
    options->no_idempotence = rng_one_in(rng, 8);
    options->compression =
        rng_one_in(rng, 5) ? (leat_compression)rng_below(rng, 5) : LEAT_COMPRESSION_NONE;
    options->linger_ms = PICK(rng, 0, 0, 5);
    options->batch_bytes = PICK(rng, 1000, 16384, 65536);
    options->buffer_bytes = PICK(rng, 1 << 20, 32 << 20);
    options->max_in_flight = (int32_t)PICK(rng, 1, 5, 5);
    options->delivery_timeout_ms = PICK(rng, 5000, 20000);
    habits->max_burst = (size_t)PICK(rng, 1, 4, 20);
    habits->max_value_bytes = (size_t)PICK(rng, 100, 100, 3000, 3000, 40000);
    size_t records = (size_t)PICK(rng, 30, 60, 150);
    habits->max_pause_us = duration_us * (int64_t)(habits->max_burst + 1) / (int64_t)records;
    if (rng_one_in(rng, 8))
        habits->max_pause_us /= 50;
    producer_order(producer, records, (size_t)256 << 10);
}

static void start_trader(struct swarm *swarm, struct trader *trader, int64_t duration_us)
{
    struct rng *rng = swarm->world->rng;
    struct producer_habits *habits = &trader->producer.habits;
    leat_options *options = &habits->options;
    options->classic_transactions = rng_one_in(rng, 2);
    options->transaction_timeout_ms = swarm->session_us / MS * PICK(rng, 1, 4, 8) / 2;
    options->compression =
        rng_one_in(rng, 8) ? (leat_compression)rng_below(rng, 5) : LEAT_COMPRESSION_NONE;
    options->linger_ms = PICK(rng, 0, 0, 5);
    options->batch_bytes = PICK(rng, 1000, 16384);
    options->max_in_flight = (int32_t)PICK(rng, 1, 5, 5);
    options->delivery_timeout_ms = PICK(rng, 500, 5000, 20000);
    /* One that is given up on may still arrive, in the next transaction. */
    options->request_timeout_ms = PICK(rng, 100, 300, 4000);
    habits->max_burst = (size_t)PICK(rng, 2, 5, 12);
    habits->max_value_bytes = (size_t)PICK(rng, 100, 100, 1000, 3000, 20000);
    int64_t trades = PICK(rng, 5, 12, 25);
    habits->max_pause_us = 2 * duration_us / trades / PICK(rng, 1, 1, 1, 20);
    trader->account -= trader->account > 0 && rng_one_in(rng, 4);
    trader->abort_odds = (uint64_t)PICK(rng, 2, 4, 10);
    trader->dawdle_odds = (uint64_t)PICK(rng, 0, 0, 30);
    trader_order(trader, (size_t)trades);
}

void swarm_start_clients(struct swarm *swarm, int64_t duration_us)
{
    struct world *world = swarm->world;
    struct rng *rng = world->rng;
    leat_assignor assignor = (leat_assignor)rng_below(rng, 4);
    for (size_t i = 0; i < swarm->producer_count; i++)
        start_producer(&world->producers[i], duration_us);
    bool copies = rng_one_in(rng, 3);
    for (size_t i = 0; i < swarm->trader_count; i++) {
        world->traders[i].copies = copies;
        world->traders[i].assignor = assignor;
        start_trader(swarm, &world->traders[i], duration_us);
    }
    for (size_t i = 0; i < swarm->consumer_count; i++) {
        leat_subscription *subscription = &world->consumers[i].subscription;
        subscription->assignor = assignor;
        subscription->fetch_min_bytes = PICK(rng, 1, 1, 5000);
        subscription->partition_fetch_bytes = PICK(rng, 1, 2000, 2000, 1 << 20, 1 << 20);
        consumer_start(&world->consumers[i]);
    }
}
