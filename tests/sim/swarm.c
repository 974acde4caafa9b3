/* Faults come from an action of their own, so that they also strike in the middle of administration
 * and audits. */
#include "tests/sim/swarm.h"

#include <inttypes.h>

#define PICK(rng, ...) \
    ((const int64_t[]){__VA_ARGS__}[rng_below(rng, COUNT_OF(((const int64_t[]){__VA_ARGS__})))])

enum fault {
    FAULT_KILL,
    FAULT_POWER_CUT,
    FAULT_CRASH_IN_OPERATION,
    FAULT_FAILED_SYNC,
    FAULT_IO_ERROR,
    FAULT_FULL_DISK,
    FAULT_EVICTION,
    FAULT_CLOCK_JUMP,
    FAULT_CUT_OFF,
    FAULT_NEW_PRODUCER,
    FAULT_NEW_CONSUMER,
    FAULT_KINDS,
};

struct swarm {
    struct world *world;
    size_t producer_count;
    size_t consumer_count;
    uint64_t kinds; /* A bit for each fault that this run has. */
    int64_t max_calm_us;
    struct action next_fault;
    struct action free_space;
};

static void draw_broker(struct world *world)
{
    struct rng *rng = world->rng;
    struct sim_node *node = &world->node;
    node->loop_count = 1 + rng_below(rng, NODE_MAX_LOOPS);
    node->usual_step_us = PICK(rng, 1, 20, 200);
    node->usual_disk_us = PICK(rng, 20, 500, 4000, 4000);
    node_set(node, "log.journal.bytes", "%" PRId64, PICK(rng, 262144, 262144, 524288, 2097152));
    node_set(node, "log.journal.bypass.bytes", "%" PRId64, PICK(rng, 16384, 16384, 131072));
    node_set(node, "log.checkpoint.interval.ms", "%" PRId64, PICK(rng, 1000, 3000, 60000));
    node_set(node, "log.checkpoint.unsynced.bytes", "%" PRId64, PICK(rng, 1 << 20, 1 << 30));
    node_set(node, "log.max.open.files", "%" PRId64, PICK(rng, 2, 8, 1000));
    node_set(node, "log.cleaner.dedupe.buffer.size", "%" PRId64, PICK(rng, 1024, 1 << 20));
    node_set(node, "log.cleaner.backoff.ms", "%" PRId64, PICK(rng, 100, 1000));
    node_set(node, "log.retention.check.interval.ms", "%" PRId64, PICK(rng, 100, 1000));
    node_set(node, "log.scrub.bytes.per.second", "%" PRId64, PICK(rng, 0, 100000));
    node_set(node, "metadata.log.segment.bytes", "%" PRId64, PICK(rng, 1024, 1 << 20));
    node_set(node, "offsets.topic.segment.bytes", "%" PRId64, PICK(rng, 1024, 1 << 20));
    node_set(node, "queued.max.request.bytes", "%" PRId64, PICK(rng, 100000, 1 << 28, 1 << 28));
    node_set(node, "group.initial.rebalance.delay.ms", "%" PRId64, PICK(rng, 0, 200));
}

static void draw_surroundings(struct world *world)
{
    struct rng *rng = world->rng;
    struct network_faults *network = &world->network.faults;
    network->usual_delay_us = PICK(rng, 10, 100, 500);
    network->buffer_bytes = (size_t)PICK(rng, 4096, 65536, 1 << 20);
    network->split_odds = (uint64_t)PICK(rng, 0, 3, 20);
    network->reset_odds = (uint64_t)PICK(rng, 0, 0, 100, 500);
    network->refuse_odds = (uint64_t)PICK(rng, 0, 5);
    world->reserve_is_scant = rng_one_in(rng, 3);
    node_set(&world->node, "log.reserve.bytes", "%d", world->reserve_is_scant ? 20000 : 8 << 20);
    world->node.disk->faults.cold_odds = (uint64_t)PICK(rng, 0, 2, 20);
}

static struct topic_rules draw_topic(struct rng *rng, bool first)
{
    static const char *const codecs[] = {"uncompressed", "gzip", "snappy", "lz4", "zstd"};
    struct topic_rules rules = {.partition_count = 1 + (int32_t)rng_below(rng, MAX_PARTITIONS)};
    rules.unsynced = rng_one_in(rng, 5);
    rules.compacted = rng_one_in(rng, 3);
    rules.transient = !first && rng_one_in(rng, 3);
    rules.retention_ms = PICK(rng, 0, 0, 0, 0, 2000);
    rules.retention_bytes = PICK(rng, 0, 0, 0, 0, 0, 20000);
    rules.segment_bytes = (int32_t)PICK(rng, 1024, 6000, 50000, 1 << 20);
    rules.index_interval_bytes = (int32_t)PICK(rng, 1, 512, 4096);
    rules.compression = rng_one_in(rng, 6) ? codecs[rng_below(rng, COUNT_OF(codecs))] : NULL;
    return rules;
}

static void start_producer(struct sim_producer *producer, int64_t duration_us)
{
    struct rng *rng = producer->seat.world->rng;
    struct producer_habits *habits = &producer->habits;
    leat_options *options = &habits->options;
    options->acks = producer->sender.seat > 0 && rng_one_in(rng, 6)
                        ? (leat_acks)PICK(rng, LEAT_ACKS_LEADER, LEAT_ACKS_NONE)
                        : LEAT_ACKS_ALL;
    options->no_idempotence = rng_one_in(rng, 8);
    options->compression =
        rng_one_in(rng, 2) ? (leat_compression)rng_below(rng, 5) : LEAT_COMPRESSION_NONE;
    options->linger_ms = PICK(rng, 0, 0, 5);
    options->batch_bytes = PICK(rng, 1000, 16384, 262144);
    options->buffer_bytes = PICK(rng, 1 << 20, 32 << 20);
    options->max_in_flight = (int32_t)PICK(rng, 1, 5, 5);
    options->delivery_timeout_ms = PICK(rng, 5000, 20000);
    habits->max_burst = (size_t)PICK(rng, 1, 8, 60);
    habits->max_value_bytes = (size_t)PICK(rng, 100, 3000, 15000, 100000);
    size_t records = (size_t)PICK(rng, 50, 200, 500);
    habits->max_pause_us = duration_us * (int64_t)(habits->max_burst + 1) / (int64_t)records;
    if (rng_one_in(rng, 6))
        habits->max_pause_us /= 50;
    producer_order(producer, records, (size_t)1 << 20);
}

static void start_consumer(struct sim_consumer *consumer, leat_assignor assignor)
{
    struct rng *rng = consumer->seat.world->rng;
    consumer->subscription.assignor = assignor;
    consumer->subscription.fetch_min_bytes = PICK(rng, 1, 1, 5000);
    consumer->subscription.partition_fetch_bytes = PICK(rng, 2000, 1 << 20);
    consumer_start(consumer);
}

static void free_space(struct action *action)
{
    CONTAINER_OF(action, struct swarm, free_space)->world->node.disk->faults.capacity_bytes = 0;
}

/* Fails one operation that is not a sync, soon. */
static enum disk_verdict fail_one_operation(void *context, enum disk_operation operation,
                                            const char *path)
{
    struct world *world = context;
    if (operation == DISK_SYNC || operation == DISK_SYNC_FOLDER || !rng_one_in(world->rng, 8))
        return DISK_PROCEED;
    world_note(world, "an operation on %s fails", path);
    world->node.disk->faults.judge = NULL;
    world->disk_has_failed = true;
    world->tally.other_io_errors++;
    return DISK_FAIL;
}

static bool holds_its_reserve(struct world *world)
{
    disk_files found = disk_find(world->node.disk, "reserve");
    bool held =
        found.count == 1 && found.items[0].size == (uint64_t)world->node.settings.reserve_bytes;
    disk_files_free(&found);
    return held && world->node.ready && world->node.disk->faults.capacity_bytes == 0;
}

static void strike_disk(struct swarm *swarm, enum fault fault)
{
    struct world *world = swarm->world;
    struct rng *rng = world->rng;
    struct disk *disk = world->node.disk;
    if (fault == FAULT_CRASH_IN_OPERATION) {
        world->crash_ending = rng_one_in(rng, 3) ? END_BY_KILL : END_BY_POWER_CUT;
        disk->faults.crash_at = disk->counts.operations + 1 + rng_below(rng, 40);
    } else if (fault == FAULT_FAILED_SYNC) {
        disk->faults.fail_sync_at = disk->counts.syncs + 1 + rng_below(rng, 10);
    } else if (fault == FAULT_IO_ERROR) {
        disk->faults.judge = fail_one_operation;
    } else if (fault == FAULT_FULL_DISK && holds_its_reserve(world)) {
        disk->faults.capacity_bytes = disk->counts.used_bytes + 1 + rng_below(rng, 30000);
        schedule_after(&world->schedule, &swarm->free_space, (int64_t)rng_below(rng, 3 * SECONDS));
    } else if (fault == FAULT_EVICTION) {
        disk_evict(disk);
    }
}

static void strike(struct swarm *swarm, enum fault fault)
{
    struct world *world = swarm->world;
    struct rng *rng = world->rng;
    struct sim_producer *producer = &world->producers[rng_below(rng, swarm->producer_count)];
    struct sim_consumer *consumer = &world->consumers[rng_below(rng, swarm->consumer_count)];
    world_note(world, "fault %d", fault);
    if (fault <= FAULT_FAILED_SYNC && rng_one_in(rng, 3))
        world->recovery_crash_at = 1 + rng_below(rng, 30);
    if (fault <= FAULT_POWER_CUT && world->node.broker != NULL) {
        node_strike(&world->node, fault == FAULT_KILL ? END_BY_KILL : END_BY_POWER_CUT);
    } else if (fault == FAULT_CLOCK_JUMP) {
        int64_t jump_ms = PICK(rng, 50, 3000, 60000);
        world->schedule.wall_origin_ms += rng_one_in(rng, 2) ? jump_ms : -jump_ms;
        world->history.clock_jumps_ms += jump_ms;
        world->tally.clock_jumps++;
    } else if (fault == FAULT_CUT_OFF) {
        struct seat *seat = rng_one_in(rng, 2) ? &producer->seat : &consumer->seat;
        seat->host.cut_off_until_us = world->schedule.now_us + (int64_t)rng_below(rng, 6 * SECONDS);
    } else if (fault == FAULT_NEW_PRODUCER) {
        producer_start(producer);
    } else if (fault == FAULT_NEW_CONSUMER && swarm->consumer_count > 0) {
        consumer_start(consumer);
    } else {
        strike_disk(swarm, fault);
    }
}

static void next_fault(struct action *action)
{
    struct swarm *swarm = CONTAINER_OF(action, struct swarm, next_fault);
    struct world *world = swarm->world;
    enum fault fault = (enum fault)rng_below(world->rng, FAULT_KINDS);
    if (swarm->kinds >> fault & 1)
        strike(swarm, fault);
    schedule_after(&world->schedule, action,
                   (int64_t)rng_below(world->rng, (uint64_t)swarm->max_calm_us));
}

static void administer(struct world *world, bool changes_durability)
{
    struct rng *rng = world->rng;
    struct topic_history *topic =
        &world->history.topics[rng_below(rng, world->history.topic_count)];
    struct partition_history *partition =
        &topic->partitions[rng_below(rng, (uint64_t)topic->rules.partition_count)];
    uint64_t choice = rng_below(rng, 12);
    if (topic->state == TOPIC_ABSENT) {
        world_audit_partition(world, partition);
        world_create_topic(world, topic);
    } else if (choice < 3 && topic->rules.transient) {
        world_delete_topic(world, topic);
    } else if (choice == 3 && !topic->rules.compacted && partition->end > partition->start) {
        world_delete_records(
            world, partition,
            partition->end -
                (int64_t)rng_below(rng, (uint64_t)(partition->end - partition->start)));
    } else if (choice == 4) {
        world_end_broker(world, END_CLEANLY);
        /* A larger journal would be refused, and rightly. */
        if (world->node.disk->faults.capacity_bytes == 0)
            draw_broker(world);
    } else if (choice == 5) {
        world_audit(world);
    } else if (choice < 8) {
        world_audit_partition(world, partition);
    } else if (choice < 11 && changes_durability) {
        world_set_unsynced(world, topic, !topic->rules.unsynced);
    }
}

static void heal(struct swarm *swarm)
{
    struct world *world = swarm->world;
    struct disk_faults *disk = &world->node.disk->faults;
    world_note(world, "the faults end");
    schedule_cancel(&world->schedule, &swarm->next_fault);
    schedule_cancel(&world->schedule, &swarm->free_space);
    disk->capacity_bytes = disk->crash_at = disk->fail_sync_at = world->recovery_crash_at = 0;
    disk->judge = NULL;
    world->network.faults.reset_odds = world->network.faults.refuse_odds = 0;
    for (size_t i = 0; i < world->history.topic_count; i++)
        if (world->history.topics[i].state == TOPIC_ABSENT)
            world_create_topic(world, &world->history.topics[i]);
}

static void check_that_all_works(struct swarm *swarm)
{
    struct world *world = swarm->world;
    world_await_producers(world);
    WORLD_AWAIT (world, world->producers[0].seat.host.cut_off_until_us < world->schedule.now_us)
        ;
    for (size_t i = 0; i < world->history.topic_count; i++)
        for (int32_t j = 0; j < world->history.topics[i].rules.partition_count; j++)
            world_produce(world, &world->history.topics[i].partitions[j], 1, 10);
    for (int64_t since_us = world->schedule.now_us;
         swarm->consumer_count > 0 && !history_group_is_done(&world->history) &&
         world_keep_waiting(world, since_us, "the group to catch up");)
        world_run_for(world, 200 * MS);
    world_audit(world);
    world_end_broker(world, END_BY_POWER_CUT);
    world_audit(world);
}

static void flip_bits(struct world *world, disk_files files)
{
    for (size_t i = 0; i < files.count; i++) {
        if (files.items[i].size == 0 || !rng_one_in(world->rng, 1 + files.count / 4))
            continue;
        uint64_t position = rng_below(world->rng, files.items[i].size);
        world_note(world, "a bit flips at %" PRIu64 " of %s", position, files.items[i].path);
        disk_flip_bit(world->node.disk, files.items[i].path, position,
                      (unsigned)rng_below(world->rng, 8));
    }
    disk_files_free(&files);
}

/* Damage to a segment costs the records that it hits. An index or one of the two checkpoint files
 * costs nothing. Either way the log goes on. */
static void check_damage(struct world *world)
{
    struct rng *rng = world->rng;
    struct topic_history *topic =
        &world->history.topics[rng_below(rng, world->history.topic_count)];
    for (size_t i = 0; i < MAX_CONSUMERS; i++)
        seat_close(&world->consumers[i].seat, 0);
    world_await_broker(world);
    world_produce(world, topic->partitions, 2, 100);
    world_end_broker(world, (enum ending)rng_below(rng, 3));
    disk_settle(world->node.disk, NULL);
    world->disk_is_damaged = !topic->rules.unsynced && rng_one_in(rng, 2);
    if (world->disk_is_damaged)
        flip_bits(world, world_topic_files(world, topic, ".log"));
    if (rng_one_in(rng, 2))
        flip_bits(world, disk_find(world->node.disk, ".index"));
    if (rng_one_in(rng, 2) && world->node.host.state == HOST_UP)
        flip_bits(world, disk_find(world->node.disk,
                                   rng_one_in(rng, 2) ? "checkpoint.0" : "checkpoint.1"));
    world_audit(world);
    world_produce(world, topic->partitions, 2, 100);
    world_run_for(world, 2 * SECONDS);
    world_end_broker(world, END_BY_POWER_CUT);
    world_audit(world);
}

void swarm_run(struct world *world)
{
    struct rng *rng = world->rng;
    struct swarm swarm = {
        .world = world, .next_fault.run = next_fault, .free_space.run = free_space};
    swarm.producer_count = 1 + rng_below(rng, MAX_PRODUCERS);
    swarm.consumer_count = rng_below(rng, MAX_CONSUMERS + 1);
    swarm.kinds = rng_next(rng);
    swarm.max_calm_us = PICK(rng, 200 * MS, 600 * MS, 2 * SECONDS);
    draw_broker(world);
    draw_surroundings(world);
    for (size_t i = 0, count = 1 + rng_below(rng, MAX_TOPICS); i < count; i++)
        world_add_topic(world, draw_topic(rng, i == 0));

    int64_t duration_us = PICK(rng, 2, 6, 15) * SECONDS;
    bool changes_durability = rng_one_in(rng, 3);
    leat_assignor assignor = (leat_assignor)rng_below(rng, 4);
    for (size_t i = 0; i < swarm.producer_count; i++)
        start_producer(&world->producers[i], duration_us);
    for (size_t i = 0; i < swarm.consumer_count; i++)
        start_consumer(&world->consumers[i], assignor);
    schedule_after(&world->schedule, &swarm.next_fault, 0);
    for (int64_t until_us = world->schedule.now_us + duration_us;
         world->schedule.now_us < until_us && world_is_sound(world);
         administer(world, changes_durability))
        world_run_for(world, (int64_t)rng_below(rng, (uint64_t)duration_us / 8));

    heal(&swarm);
    check_that_all_works(&swarm);
    if (rng_one_in(rng, 3))
        check_damage(world);
}
