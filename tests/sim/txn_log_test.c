/* What truncation, compaction and copying do to the transactions in one partition. */
#include "tests/sim/deals.h"

#include "broker/replica/tenure.h"

#define ANY_SIZE (1 << 20)

static struct cast cast_of(struct deals *deals)
{
    return (struct cast){.world = deals->world, .partition = deals->topic->partitions};
}

static struct sim_node *node_after(const struct sim_node *node, size_t places)
{
    return &node->world->nodes[(node->number + places) % node->world->node_count];
}

static bool is_elected(const struct cast *cast, const struct sim_node *node)
{
    world_elect(cast->world, cast->partition, false);
    return leader_of(cast->world, cast->partition) == node;
}

static void make_leader(const struct cast *cast, struct sim_node *node)
{
    struct world *world = cast->world;
    const int32_t replicas[] = {node->id, node_after(node, 1)->id, node_after(node, 2)->id};
    world_await_health(world);
    WORLD_POLL(world, world_move(world, cast->partition, replicas, 3) == KAFKA_NONE);
    WORLD_POLL(world, is_elected(cast, node));
    world_await_health(world);
    await_leader(cast, node);
}

/* The leader is the ghost's coordinator too, so it can let the ghost in while it is cut off. */
START_TEST(r7_a_cut_rolls_back_an_open_transaction_and_a_marker)
{
    for (struct runs runs = runs_of("txn_log", "3", 3); runs_next(&runs);) {
        struct world *world = runs.world;
        struct deals *deals = deals_open(world, (struct topic_rules){.partition_count = 1});
        struct cast cast = cast_of(deals);
        struct dealer *ghost = &deals->dealers[0], *marked = &deals->dealers[1];
        dealer_must(ghost, INIT);
        dealer_must(marked, INIT);
        struct sim_node *old = dealer_coordinator(ghost);
        make_leader(&cast, old);
        dealer_begin_everywhere(marked);
        ghost->classic = true;
        dealer_begin(ghost);
        dealer_must(ghost, ADD_PARTITION);

        world_isolate(old);
        dealer_send(ghost, WRITE, 0);
        dealer_send_marker(marked, dealer_bucket(marked)->leader_epoch);
        WORLD_AWAIT(world, replica_on(&cast, old)->bounds.end == 3);
        await_leader_after(&cast, old);
        line_close(&ghost->line);
        line_close(&marked->line);
        if (runs.turn == 1)
            node_end(old, END_BY_KILL);
        world_mend(world);
        make_leader(&cast, old);
        if (runs.turn == 2) {
            world_end_all(world, END_BY_POWER_CUT);
            make_leader(&cast, old);
        }

        reader_catch_up(&deals->reader, ANY_SIZE);
        EXPECT(world, deals->reader.last_stable[0] == 0 && deals->reader.high_watermark[0] == 1);
        dealer_must(marked, COMMIT);
        reader_finish(&deals->reader, ANY_SIZE);
        EXPECT(world, deals->reader.records == 1 && deals->reader.next[0] == 2);
        deals_close(deals);
    }
}
END_TEST

/* Seals a segment, gives the cleaner time, and reads it all. Gives the first abort marker. */
static int64_t compact_and_read(struct dealer *dealer)
{
    struct deals *deals = dealer->deals;
    for (int i = 0; i < 8; i++) {
        dealer_begin(dealer);
        dealer_write(dealer, 0);
        dealer_must(dealer, COMMIT);
    }
    world_run_for(deals->world, 3 * SECONDS);
    reader_rewind(&deals->reader);
    reader_finish(&deals->reader, ANY_SIZE);
    return deals->reader.first_abort;
}

#define ABORT_OFFSET 3

/* A committed record, and then an aborted one with its key. */
static struct deals *given_an_aborted_overwrite(struct runs *runs)
{
    struct deals *deals = deals_open(
        runs->world,
        (struct topic_rules){.partition_count = 1, .compacted = true, .segment_bytes = 1024});
    struct dealer *dealer = deals->dealers;
    dealer->classic = runs->turn % 2 == 1;
    dealer_must(dealer, INIT);
    for (enum move end = COMMIT; end <= ABORT; end++) {
        dealer_begin(dealer)->key = 1;
        dealer_write(dealer, 0);
        dealer_must(dealer, end);
    }
    reader_finish(&deals->reader, ANY_SIZE);
    EXPECT(runs->world,
           deals->reader.dropped_records == 1 && deals->reader.first_abort == ABORT_OFFSET);
    return deals;
}

START_TEST(r14_compaction_drops_aborted_records_and_their_marker_and_keeps_committed_ones)
{
    for (struct runs runs = runs_of("txn_log", "13", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct deals *deals = given_an_aborted_overwrite(&runs);
        WORLD_POLL(world, compact_and_read(deals->dealers) == 0);
        EXPECT(world, deals->reader.dropped_records == 0);
        world_end_all(world, END_BY_POWER_CUT);
        EXPECT(world, compact_and_read(deals->dealers) == 0);
        deals_close(deals);
    }
}
END_TEST

START_TEST(r14_a_marker_stays_until_every_replica_has_compacted_and_a_fresh_copy_reads_the_same)
{
    for (struct runs runs = runs_of("txn_log", "3", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct deals *deals = given_an_aborted_overwrite(&runs);
        struct cast cast = cast_of(deals);
        struct sim_node *laggard = node_after(deals_leader(deals, 0), 1);
        node_take_down(laggard, END_BY_KILL);
        for (int round = 0; round < 4; round++)
            EXPECT(world, compact_and_read(deals->dealers) == ABORT_OFFSET);
        EXPECT(world, deals->reader.dropped_records == 0);
        make_leader(&cast, laggard);
        WORLD_POLL(world, compact_and_read(deals->dealers) == 0);

        struct dealer *open = &deals->dealers[1];
        dealer_must(open, INIT);
        dealer_begin_everywhere(open);
        struct sim_node *fresh = node_after(laggard, 1);
        node_take_down(fresh, END_BY_KILL);
        node_wipe(fresh);
        make_leader(&cast, fresh);
        reader_rewind(&deals->reader);
        reader_catch_up(&deals->reader, ANY_SIZE);
        EXPECT(world, deals->reader.last_stable[0] == deals->reader.high_watermark[0] - 1);
        dealer_must(open, ABORT);
        deals_close(deals);
    }
}
END_TEST

TEST_SUITE(txn_log, r7_a_cut_rolls_back_an_open_transaction_and_a_marker,
           r14_compaction_drops_aborted_records_and_their_marker_and_keeps_committed_ones,
           r14_a_marker_stays_until_every_replica_has_compacted_and_a_fresh_copy_reads_the_same);
