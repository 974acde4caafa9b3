/* The first is kept short, since it is run once for each of its disk operations. */
#include "tests/sim/story.h"

void story_run(struct world *world)
{
    EACH_NODE (node, world)
        node->loop_count = 2;
    world_set(world, "log.checkpoint.interval.ms", "1000");
    world_set(world, "offsets.topic.num.partitions", "1");
    struct topic_history *plain =
        world_add_topic(world, (struct topic_rules){.partition_count = 2, .segment_bytes = 30000});
    struct topic_history *keyed = world_add_topic(
        world,
        (struct topic_rules){.partition_count = 1, .compacted = true, .segment_bytes = 1024});
    struct topic_history *doomed =
        world_add_topic(world, (struct topic_rules){.partition_count = 1, .transient = true});
    struct partition_history *first = &plain->partitions[0];
    world_produce(world, first, 2, 3000);
    world_produce(world, &doomed->partitions[0], 1, 100);
    world_commit(world, first, 1);
    world_produce(world, first, 2, 20000);
    world->producers[0].habits.max_value_bytes = 600;
    producer_order(&world->producers[0], 8, SIZE_MAX / 2);
    for (int i = 0; i < 24 && world_is_sound(world); i++) {
        WORLD_AWAIT(world, producer_send(&world->producers[0], &keyed->partitions[0], 100) != NULL);
        if (i % 6 == 5)
            WORLD_AWAIT(world, world->history.pending == 0);
    }
    world_await_producers(world);
    world_audit(world);

    world_delete_records(world, first, 3);
    world_delete_topic(world, doomed);
    world_run_for(world, 3 * SECONDS);
    world_produce(world, first, 1, 50);
    world_commit(world, first, 4);
    world_audit(world);
    world_end_all(world, END_CLEANLY);
    world_produce(world, first, 1, 50);
}

void story_end(struct world *world)
{
    world_end_all(world, END_BY_POWER_CUT);
    world_audit(world);
    world_produce(world, &world->history.topics[0].partitions[0], 1, 50);
}

void story_commit_unknown_to_followers(const struct cast *cast)
{
    struct world *world = cast->world;
    world_produce(world, cast->partition, 2, 100);
    struct bare_batch batch = bare_batch(cast, NO_PRODUCER, 0, (struct sent){0});
    bare_send(&batch, cast->a, ACKS_ALL);
    WORLD_AWAIT(world, committed_end(cast) == 3);
    world_cut_one_way(world, cast->a->host.bit, cast->b->host.bit | cast->c->host.bit);
    EXPECT(world, bare_reply(&batch, cast->a, SECONDS) == KAFKA_NONE);
    EXPECT(world, replica_on(cast, cast->c)->high_watermark < 3);
}

void story_of_two_quick_failovers(struct world *world)
{
    struct cast cast = given_a_partition(world, (struct topic_rules){.min_in_sync = 1});
    story_commit_unknown_to_followers(&cast);
    node_take_down(cast.a, END_BY_KILL);
    world_cut(world, cast.b->host.bit, cast.c->host.bit);
    WORLD_AWAIT(world, replica_on(&cast, cast.c)->assignment.leader == cast.b->id);
    node_take_down(cast.b, END_BY_KILL);
    await_leader(&cast, cast.c);
    world_audit_partition(world, cast.partition);
}
