/* Logs that part ways, and the epochs that bring them together: R1, R2, R6, R7 and R8 of
 * docs/testing.md. */
#include "tests/sim/cast.h"
#include "tests/sim/story.h"

#define SHORT_WAIT_US (300 * MS)

START_TEST(r1_a_follower_keeps_what_lies_beyond_its_watermark_when_the_leader_changes)
{
    for (struct runs runs = runs_of("epochs", "5", 6); runs_next(&runs);) {
        story_of_two_quick_failovers(runs.world);
        expect_full_recovery(runs.world);
    }
}
END_TEST

/* Below its minimum the watermark stands still, so each may lead, and neither sees the other. */
START_TEST(r1_truncation_is_repeated_until_both_logs_agree)
{
    for (struct runs runs = runs_of("epochs", "345", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast =
            given_a_partition(world, (struct topic_rules){.replicas = 2, .min_in_sync = 2});
        world_produce(world, cast.partition, 3, 100);
        for (int turn = 0; turn < 4; turn++) {
            struct sim_node *next = turn % 2 == 0 ? cast.b : cast.a;
            node_take_down(next == cast.a ? cast.b : cast.a, END_CLEANLY);
            node_bring_up(next);
            await_leader(&cast, next);
            write_to_leader_alone(&cast, next, 1 + rng_below(world->rng, 3));
        }
        EXPECT(world, committed_end(&cast) == 3 && replica_on(&cast, cast.b)->epochs.count == 3);
        expect_full_recovery(world);
        EXPECT(world, world_tally(world).repeated_truncations > 0);
    }
}
END_TEST

static const struct fetch_response_partition *fetch(const struct cast *cast, struct sim_node *node,
                                                    int32_t epoch, int64_t offset,
                                                    int32_t last_epoch)
{
    static const struct fetch_response_partition none = {.error = NO_REPLY};
    const struct fetch_response_partition *answer =
        node_fetch(node, cast->partition,
                   (struct fetch_request_partition){0, epoch, offset, last_epoch, -1, 1 << 20});
    return answer == NULL ? &none : answer;
}

START_TEST(r2_a_request_from_another_epoch_is_fenced_and_a_reader_learns_of_a_truncation)
{
    for (struct runs runs = runs_of("epochs", "35", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast =
            given_a_partition(world, (struct topic_rules){.replicas = 2, .unclean = true});
        world_produce(world, cast.partition, 3, 100);
        node_take_down(cast.b, END_BY_KILL);
        world_produce(world, cast.partition, 2, 100);
        int32_t old = assignment_of(world, cast.partition).leader_epoch;
        node_take_down(cast.a, END_BY_KILL);
        node_bring_up(cast.b);
        await_leader(&cast, cast.b);
        world_produce(world, cast.partition, 4, 100);

        int32_t epoch = assignment_of(world, cast.partition).leader_epoch;
        EXPECT(world, fetch(&cast, cast.b, old, 5, -1)->error == KAFKA_FENCED_LEADER_EPOCH);
        EXPECT(world, fetch(&cast, cast.b, epoch + 1, 5, -1)->error == KAFKA_UNKNOWN_LEADER_EPOCH);
        const struct fetch_response_partition *answer = fetch(&cast, cast.b, epoch, 5, old);
        EXPECT(world, answer->error == KAFKA_NONE && answer->records.size == 0 &&
                          answer->divergence.end_offset == 3);
        EXPECT(world, world->tally.promises_suspended == 1);
        expect_full_recovery(world);
    }
}
END_TEST

START_TEST(r2_followers_take_nothing_from_a_leader_that_has_been_replaced)
{
    for (struct runs runs = runs_of("epochs", "45", 3); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(world, (struct topic_rules){0});
        world_produce(world, cast.partition, 2, 100);
        world_cut(world, cast.a->host.bit, cast.controller->host.bit);
        await_leader(&cast, cast.b);
        WORLD_AWAIT(world, replica_on(&cast, cast.c)->assignment.leader == cast.b->id);
        EXPECT(world, leads(&cast, cast.a) && node_has_lease(cast.a));

        uint64_t fenced = world_tally(world).fenced_messages;
        struct bare_batch stale = bare_batch(&cast, NO_PRODUCER, 0, (struct sent){0});
        bare_send(&stale, cast.a, ACKS_ALL);
        EXPECT(world, bare_reply(&stale, cast.a, SHORT_WAIT_US) != KAFKA_NONE);
        EXPECT(world, world_tally(world).fenced_messages > fenced);
        EXPECT(world, replica_on(&cast, cast.a)->bounds.end == 3 &&
                          replica_on(&cast, cast.c)->bounds.end == 2);
        expect_full_recovery(world);
    }
}
END_TEST

START_TEST(r6_a_new_leader_gives_no_end_until_its_watermark_reaches_its_own_epoch)
{
    for (struct runs runs = runs_of("epochs", "5", 6); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(world, (struct topic_rules){0});
        story_commit_unknown_to_followers(&cast);
        node_pause(cast.c, true);
        node_take_down(cast.a, END_BY_KILL);
        world_mend(world);
        await_leader(&cast, cast.b);
        EXPECT(world, replica_on(&cast, cast.b)->high_watermark < cast.partition->end);

        node_send_list_offset(cast.b, cast.partition, LATEST);
        const struct list_offsets_response_partition *answer =
            node_offset_reply(cast.b, SHORT_WAIT_US);
        EXPECT(world, answer == NULL || answer->error == KAFKA_OFFSET_NOT_AVAILABLE);
        node_pause(cast.c, false);
        world_audit(world);
        expect_full_recovery(world);
    }
}
END_TEST

START_TEST(r6_a_replaced_leader_that_still_has_its_lease_gives_no_end)
{
    for (struct runs runs = runs_of("epochs", "35", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(world, (struct topic_rules){0});
        world_isolate(cast.a);
        await_leader(&cast, cast.b);
        struct bare_batch batch = bare_batch(&cast, NO_PRODUCER, 0, (struct sent){0});
        EXPECT(world, bare_produce(&batch, cast.b, ACKS_ALL) == KAFKA_NONE);
        EXPECT(world, leads(&cast, cast.a) && node_has_lease(cast.a));
        world_audit_end(world, cast.partition);
        expect_full_recovery(world);
    }
}
END_TEST

static bool has_epoch(const struct replica_facts *replica, int32_t epoch)
{
    for (size_t i = 0; i < replica->epochs.count; i++)
        if (replica->epochs.items[i].epoch == epoch)
            return true;
    return false;
}

START_TEST(r7_truncation_rolls_back_a_producers_sequence_and_the_table_of_epochs)
{
    for (struct runs runs = runs_of("epochs", "35", 3); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(world, (struct topic_rules){0});
        int64_t producer = new_producer_id(cast.a);
        struct bare_batch kept = bare_batch(&cast, producer, 0, (struct sent){0});
        struct bare_batch dropped = bare_batch(&cast, producer, 1, (struct sent){0});
        EXPECT(world, bare_produce(&kept, cast.a, ACKS_ALL) == KAFKA_NONE);
        node_end(cast.a, END_CLEANLY);
        world_await_health(world);
        world_elect(world, cast.partition, false);
        await_leader(&cast, cast.a);
        int32_t lost_epoch = assignment_of(world, cast.partition).leader_epoch;
        world_isolate(cast.a);
        EXPECT(world, bare_produce(&dropped, cast.a, 1) == KAFKA_NONE && dropped.offset == 1);
        EXPECT(world, has_epoch(replica_on(&cast, cast.a), lost_epoch));
        if (runs.turn > 0)
            node_end(cast.a, runs.turn == 1 ? END_CLEANLY : END_BY_POWER_CUT);

        await_leader(&cast, cast.b);
        world_produce(world, cast.partition, 2, 100);
        world_mend(world);
        world_await_health(world);
        world_elect(world, cast.partition, false);
        await_leader(&cast, cast.a);
        EXPECT(world, !has_epoch(replica_on(&cast, cast.a), lost_epoch));
        EXPECT(world, bare_produce(&kept, cast.a, ACKS_ALL) == KAFKA_NONE && kept.offset == 0);
        EXPECT(world,
               bare_produce(&dropped, cast.a, ACKS_ALL) == KAFKA_NONE && dropped.offset == 3);
        expect_full_recovery(world);
    }
}
END_TEST

START_TEST(r8_the_next_leader_gives_each_of_the_last_five_batches_its_first_offset)
{
    for (struct runs runs = runs_of("epochs", "1345", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(world, (struct topic_rules){0});
        int64_t producer = new_producer_id(cast.a);
        struct bare_batch batches[7];
        for (int32_t i = 0; i < 7; i++) {
            batches[i] = bare_batch(&cast, producer, i, (struct sent){0});
            EXPECT(world, bare_produce(&batches[i], cast.a, ACKS_ALL) == KAFKA_NONE);
        }
        node_end(cast.a, runs.turn == 0 ? END_BY_KILL : END_BY_POWER_CUT);
        cast.a->keep_down = world->node_count > 1;
        struct sim_node *next = world->node_count > 1 ? cast.b : cast.a;
        await_leader(&cast, next);
        for (int32_t i = 2; i < 7; i++)
            EXPECT(world, bare_produce(&batches[i], next, ACKS_ALL) == KAFKA_NONE &&
                              batches[i].offset == i);
        EXPECT(world, replica_on(&cast, next)->bounds.end == 7);
        expect_full_recovery(world);
    }
}
END_TEST

/* In turn: compaction has taken their records; all but the last are deleted; all are. */
START_TEST(r8_a_fresh_copy_knows_the_last_five_batches_though_their_records_are_gone)
{
    for (struct runs runs = runs_of("epochs", "3", 3); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(
            world, (struct topic_rules){.compacted = runs.turn == 0, .segment_bytes = 1024});
        node_take_down(cast.b, END_CLEANLY);
        int64_t producer = new_producer_id(cast.a);
        struct bare_batch batches[20];
        int32_t count = runs.turn == 0 ? 20 : 5;
        for (int32_t i = 0; i < count; i++) {
            batches[i] = bare_batch(&cast, i < 5 ? producer : NO_PRODUCER, i, (struct sent){0});
            EXPECT(world, bare_produce(&batches[i], cast.a, ACKS_ALL) == KAFKA_NONE);
        }
        if (runs.turn == 0) {
            world_run_for(world, 3 * SECONDS);
            world_audit_partition(world, cast.partition);
            EXPECT(world, world->history.compacted_away >= 5);
        } else {
            world_delete_records(world, cast.partition, runs.turn == 1 ? 4 : 5);
        }
        world_await_health(world);
        node_take_down(cast.b, END_BY_POWER_CUT);
        world_await_health(world);
        node_take_down(cast.a, END_CLEANLY);
        await_leader(&cast, cast.b);
        for (int32_t i = 0; i < 5; i++)
            EXPECT(world, bare_produce(&batches[i], cast.b, ACKS_ALL) == KAFKA_NONE &&
                              batches[i].offset == i);
        EXPECT(world, replica_on(&cast, cast.b)->bounds.end == count);
        expect_full_recovery(world);
    }
}
END_TEST

/* Told that the second is out of order, its producer would send it again under a new number. */
START_TEST(r8_no_batch_is_called_out_of_order_while_the_next_leader_may_have_it)
{
    for (struct runs runs = runs_of("epochs", "45", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast =
            given_a_partition(world, (struct topic_rules){.replicas = 2, .min_in_sync = 2});
        int64_t producer = new_producer_id(cast.a);
        struct bare_batch first = bare_batch(&cast, producer, 0, (struct sent){0});
        struct bare_batch second = bare_batch(&cast, producer, 1, (struct sent){0});
        world_cut(world, cast.a->host.bit, cast.b->host.bit);
        EXPECT(world, bare_produce(&first, cast.a, 1) == KAFKA_NONE);
        EXPECT(world, bare_produce(&second, cast.a, 1) == KAFKA_NONE);
        node_take_down(cast.a, END_CLEANLY);
        await_leader(&cast, cast.b);
        EXPECT(world, bare_produce(&second, cast.b, ACKS_ALL) == KAFKA_NOT_ENOUGH_REPLICAS);

        node_take_down(cast.b, END_CLEANLY);
        node_bring_up(cast.a);
        await_leader(&cast, cast.a);
        expect_full_recovery(world);
        EXPECT(world, second.sent->offset == 1);
    }
}
END_TEST

START_TEST(r8_a_duplicate_is_acknowledged_only_once_its_original_is_committed)
{
    for (struct runs runs = runs_of("epochs", "235", 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct cast cast = given_a_partition(world, (struct topic_rules){0});
        struct bare_batch batch = bare_batch(&cast, new_producer_id(cast.a), 0, (struct sent){0});
        node_stall_disk(cast.b, true);
        for (int attempt = 0; attempt < 2; attempt++) {
            bare_send(&batch, cast.a, ACKS_ALL);
            EXPECT(world, bare_reply(&batch, cast.a, SHORT_WAIT_US) == NO_REPLY);
            EXPECT(world, replica_on(&cast, cast.a)->bounds.end == 1);
        }
        node_stall_disk(cast.b, false);
        EXPECT(world, bare_reply(&batch, cast.a, SECONDS) == KAFKA_NONE && batch.offset == 0);
        expect_full_recovery(world);
    }
}
END_TEST

TEST_SUITE(epochs, r1_a_follower_keeps_what_lies_beyond_its_watermark_when_the_leader_changes,
           r1_truncation_is_repeated_until_both_logs_agree,
           r2_a_request_from_another_epoch_is_fenced_and_a_reader_learns_of_a_truncation,
           r2_followers_take_nothing_from_a_leader_that_has_been_replaced,
           r6_a_new_leader_gives_no_end_until_its_watermark_reaches_its_own_epoch,
           r6_a_replaced_leader_that_still_has_its_lease_gives_no_end,
           r7_truncation_rolls_back_a_producers_sequence_and_the_table_of_epochs,
           r8_the_next_leader_gives_each_of_the_last_five_batches_its_first_offset,
           r8_a_fresh_copy_knows_the_last_five_batches_though_their_records_are_gone,
           r8_no_batch_is_called_out_of_order_while_the_next_leader_may_have_it,
           r8_a_duplicate_is_acknowledged_only_once_its_original_is_committed);
