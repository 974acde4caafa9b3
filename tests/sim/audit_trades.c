/* Once the traders have stopped: sees every transaction end, and checks I9 by reading each
 * replica's log where it lies. The markers there are the measure of what the replica believes. */
#include "broker/cluster/catalog.h"
#include "broker/node.h"
#include "broker/replica/partition.h"
#include "common/wire/record.h"
#include "tests/sim/world.h"

#include <inttypes.h>

#define REPLICA_FORMAT "%s-%d on node %d"
#define REPLICA_ARG(replica) FACTS_ARG((replica)->partition), (replica)->node->id

static void settle_records(struct history *history, const uint8_t *batch,
                           const struct batch_header *header, enum outcome outcome)
{
    struct compressor compressor = {0};
    struct buffer scratch = {0};
    leat_bytes records;
    leat_header id;
    ASSERT(batch_records(batch, header, &compressor, SIZE_MAX, &scratch, &records, NULL) ==
           LEAT_OK);
    for (struct record record; record_read(&records, &record) && record.header_count == 1 &&
                               record_read_header(&record.headers, &id.name, &id.value);)
        history_see_outcome(
            history, history_find(history, &(leat_record){.headers = &id, .header_count = 1}),
            outcome, "a marker");
    buffer_free(&scratch);
    compressor_free(&compressor);
}

static void check_batches(const struct replica_facts *replica, leat_bytes batches,
                          struct aborted_transaction_array aborted, int64_t last_stable)
{
    struct world *world = replica->node->world;
    for (struct batch_header header; batch_read_header(batches, &header, NULL) == LEAT_OK &&
                                     batch_next_offset(&header) <= last_stable;
         batches = batches_after(batches, &header)) {
        bool is_listed = batch_is_listed(batches.data, &header, aborted);
        if ((header.attributes & (BATCH_TRANSACTIONAL | BATCH_CONTROL)) != BATCH_TRANSACTIONAL ||
            header.count == 0)
            continue;
        enum outcome outcome = outcome_by_marker(batches, header.producer_id);
        if (outcome == UNDECIDED)
            insides_fail(world, "I9: offset %" PRId64 " of " REPLICA_FORMAT " has no marker",
                         header.base_offset, REPLICA_ARG(replica));
        else if (is_listed != (outcome == ABORTED))
            insides_fail(world,
                         "I9: offset %" PRId64 " of " REPLICA_FORMAT
                         " is %slisted as aborted, against its marker",
                         header.base_offset, REPLICA_ARG(replica), is_listed ? "" : "not ");
        else
            settle_records(&world->history, batches.data, &header, outcome);
    }
}

static void check_replica(const struct replica_facts *replica)
{
    struct log_id id = replica->partition->id;
    struct topic *topic = catalog_find_id(replica->node->broker->catalog, id.topic);
    struct partition *partition = topic_partition(topic, id.partition);
    struct partition_view view = partition_view(partition);
    struct buffer batches = {0};
    struct arena arena = {0};
    struct aborted_transaction_array aborted = {0};
    if (replica_read(replica, view.bounds.start, view.high_watermark, &batches) &&
        partition_aborted(partition, view.bounds.start, view.high_watermark, &arena, &aborted))
        check_batches(replica, buffer_bytes(&batches), aborted, view.last_stable);
    arena_free(&arena);
    buffer_free(&batches);
    topic_release(topic);
}

static bool may_hang(const struct world *world, const struct partition_facts *partition)
{
    return world->history.trades.coordinators_lost ||
           (partition->history != NULL && partition->history->markers_lost);
}

/* The first replica that is behind, or has a transaction open that must end; or NULL. */
static const struct replica_facts *find_unfinished(struct world *world)
{
    TABLE_EACH (const struct partition_facts, partition, &world->insides.partitions) {
        const struct assignment *assignment = &partition->assignment;
        for (size_t i = 0; i < assignment->replica_count && facts_are_current(partition); i++) {
            const struct replica_facts *replica = &partition->replicas[assignment->replicas[i] - 1];
            if (!replica->assigned || !node_is_running(replica->node) ||
                replica->high_watermark != replica->bounds.end ||
                replica->high_watermark < partition->committed_end ||
                (replica->last_stable < replica->high_watermark && !may_hang(world, partition)))
                return replica;
        }
    }
    return NULL;
}

static void await_ends(struct world *world)
{
    int64_t until_us = world->schedule.now_us + PATIENCE_US;
    const struct replica_facts *replica;
    while ((replica = find_unfinished(world)) != NULL && world_is_sound(world)) {
        if (world->schedule.now_us > until_us)
            history_fail(&world->history,
                         "H11: " REPLICA_FORMAT " stays stable up to %" PRId64
                         ", and ends at %" PRId64,
                         REPLICA_ARG(replica), replica->last_stable, replica->bounds.end);
        world_run_for(world, 20 * MS);
    }
}

void world_audit_trades(struct world *world)
{
    struct trades *trades = &world->history.trades;
    WORLD_AWAIT(world, world->closing_clients == 0);
    world_await_health(world);
    await_ends(world);
    TABLE_EACH (const struct partition_facts, partition, &world->insides.partitions) {
        const struct assignment *assignment = &partition->assignment;
        for (size_t i = 0; i < assignment->replica_count && facts_are_current(partition); i++)
            if (world_is_sound(world))
                check_replica(&partition->replicas[assignment->replicas[i] - 1]);
    }
    for (size_t i = 0; i < MAX_TRADERS && !trades->coordinators_lost; i++)
        if (world->traders[i].producer.sender.session != 0)
            WORLD_AWAIT_EVERY(world, 50 * MS, trader_audit_offset(&world->traders[i]));
    world_audit_copies(world);
    trades->finished = trades->all.count;
}
