/* Kept short, since it is run once for each of its disk operations. */
#include "tests/sim/story.h"

void story_run(struct world *world)
{
    world->node.loop_count = 2;
    node_set(&world->node, "log.checkpoint.interval.ms", "1000");
    node_set(&world->node, "offsets.topic.num.partitions", "1");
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
        WORLD_AWAIT (world, producer_send(&world->producers[0], &keyed->partitions[0], 100) != NULL)
            ;
        if (i % 6 == 5)
            WORLD_AWAIT (world, world->history.pending == 0)
                ;
    }
    world_await_producers(world);
    world_audit(world);

    world_delete_records(world, first, 3);
    world_delete_topic(world, doomed);
    world_run_for(world, 3 * SECONDS);
    world_produce(world, first, 1, 50);
    world_commit(world, first, 4);
    world_audit(world);
    world_end_broker(world, END_CLEANLY);
    world_produce(world, first, 1, 50);
}

void story_end(struct world *world)
{
    world_end_broker(world, END_BY_POWER_CUT);
    world_audit(world);
    world_produce(world, &world->history.topics[0].partitions[0], 1, 50);
}
