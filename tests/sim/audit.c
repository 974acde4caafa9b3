/* Reads everything back with bare requests, so that the history judges what the broker really sent,
 * and not what a careful client would let through. */
#include "common/base/text.h"
#include "common/wire/record.h"
#include "tests/sim/world.h"

#include <inttypes.h>

#define MAX_BATCH_BYTES ((size_t)64 << 20)

/* A pass, and the leader that it is made with. */
struct reading {
    struct world *world;
    struct pass pass;
    struct partition_history before; /* From when the leader was asked for its end. */
    struct sim_node *leader;         /* NULL until one has given its end. */
    int32_t epoch;
    int64_t goal;
    bool committed; /* It reads as read_committed does, until the last stable offset stops it. */
};

static bool read_batch(struct world *world, struct pass *pass, int64_t from, const uint8_t *batch,
                       const struct batch_header *header)
{
    struct compressor compressor = {0};
    struct buffer scratch = {0};
    leat_bytes records;
    bool sound = batch_crc_matches(batch, header) &&
                 batch_records(batch, header, &compressor, MAX_BATCH_BYTES, &scratch, &records,
                               NULL) == LEAT_OK;
    int32_t count = header->attributes & BATCH_CONTROL ? 0 : header->count;
    for (int32_t i = 0; sound && i < count; i++) {
        struct record record;
        leat_header id;
        sound = record_read(&records, &record) &&
                record_read_header(&record.headers, &id.name, &id.value);
        if (sound && header->base_offset + record.offset_delta >= from)
            history_pass_see(&world->history, pass,
                             &(leat_record){.key = record.key,
                                            .value = record.value,
                                            .headers = &id,
                                            .header_count = 1,
                                            .time_ms = record_time_ms(header, &record),
                                            .offset = header->base_offset + record.offset_delta});
    }
    if (sound)
        history_pass_reach(&world->history, pass, batch_next_offset(header));
    buffer_free(&scratch);
    compressor_free(&compressor);
    return sound;
}

static void read_answer(struct reading *reading, const struct fetch_response_partition *answer)
{
    struct world *world = reading->world;
    struct pass *pass = &reading->pass;
    int64_t from = pass->next;
    int64_t end = reading->committed ? answer->last_stable : answer->high_watermark;
    struct batch_header header;
    for (leat_bytes rest = answer->records; rest.size > 0;
         rest = bytes_of(rest.data + header.size, rest.size - header.size)) {
        bool whole = batch_read_header(rest, &header, NULL) == LEAT_OK && header.size <= rest.size;
        pass->shows = UNDECIDED;
        if (whole && reading->committed)
            pass->shows =
                batch_is_listed(rest.data, &header, answer->aborted) ? ABORTED : COMMITTED;
        if (!whole || batch_next_offset(&header) <= pass->next ||
            batch_next_offset(&header) > end ||
            !read_batch(world, pass, from, rest.data, &header)) {
            history_fail(&world->history,
                         "H6: a damaged batch was served at offset %" PRId64 " of %s-%d",
                         pass->next, PARTITION_ARG(pass->partition));
            return;
        }
    }
    if (answer->records.size == 0 && from < end)
        history_fail(&world->history,
                     "H1: a fetch from %" PRId64
                     " of %s-%d gave nothing, though the log ends at %" PRId64,
                     from, PARTITION_ARG(pass->partition), end);
    world->tally.reads_held_back += pass->next >= end && end < answer->high_watermark;
    reading->committed &= pass->next < end;
}

static bool is_passing_trouble(int16_t error)
{
    return error == KAFKA_NOT_LEADER_OR_FOLLOWER || error == KAFKA_LEADER_NOT_AVAILABLE ||
           error == KAFKA_OFFSET_NOT_AVAILABLE || error == KAFKA_REQUEST_TIMED_OUT ||
           error == KAFKA_FENCED_LEADER_EPOCH || error == KAFKA_UNKNOWN_LEADER_EPOCH ||
           error == KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
}

/* False if the node does not know. */
static bool judge_end(struct world *world, struct partition_history *partition,
                      const struct partition_history *before,
                      const struct list_offsets_response_partition *answer)
{
    if (answer == NULL || is_passing_trouble(answer->error))
        return false;
    if (answer->error != KAFKA_NONE)
        history_fail(&world->history, "H1: asking for the end of %s-%d got error %d",
                     PARTITION_ARG(partition), answer->error);
    else if (partition->topic->state == TOPIC_ABSENT)
        history_fail(&world->history, "H5: %s was deleted, and is back", partition->topic->name);
    else
        history_see_end(&world->history, partition, before, answer->offset);
    return world_is_sound(world);
}

void world_audit_end(struct world *world, struct partition_history *partition)
{
    struct partition_history before = *partition;
    int64_t until_us = world->schedule.now_us + 300 * MS;
    EACH_NODE (node, world)
        node_send_list_offset(node, partition, LATEST);
    EACH_NODE (node, world)
        judge_end(world, partition, &before,
                  node_offset_reply(node, until_us - world->schedule.now_us));
}

static void find_leader(struct reading *reading)
{
    struct world *world = reading->world;
    struct partition_history *partition = reading->pass.partition;
    struct sim_node *leader = leader_of(world, partition);
    if (leader == NULL || !node_has_lease(leader) || partition->contested)
        return;
    reading->before = *partition;
    node_send_list_offset(leader, partition, LATEST);
    const struct list_offsets_response_partition *answer = node_offset_reply(leader, SECONDS);
    if (!judge_end(world, partition, &reading->before, answer))
        return;
    reading->leader = leader;
    reading->epoch = answer->leader_epoch;
    reading->goal = MIN(reading->goal, answer->offset);
}

/* The start may have moved on. */
static void find_start(struct reading *reading)
{
    struct pass *pass = &reading->pass;
    struct partition_history *partition = pass->partition;
    node_send_list_offset(reading->leader, partition, EARLIEST);
    const struct list_offsets_response_partition *answer =
        node_offset_reply(reading->leader, SECONDS);
    const struct partition_facts *facts = facts_of(reading->world, partition);
    if (answer == NULL || answer->error != KAFKA_NONE || partition->era != reading->before.era ||
        facts->assignment.leader_epoch != reading->epoch) {
        reading->leader = NULL;
        return;
    }
    history_see_start(&reading->world->history, partition, &reading->before, answer->offset);
    if (answer->offset <= pass->next)
        history_fail(&reading->world->history,
                     "H1: offset %" PRId64
                     " of %s-%d is out of range, though the log starts at %" PRId64,
                     pass->next, PARTITION_ARG(partition), answer->offset);
    pass->next = answer->offset;
}

/* Returns false once the pass is over. */
static bool read_on(struct reading *reading)
{
    struct world *world = reading->world;
    struct pass *pass = &reading->pass;
    struct partition_history *partition = pass->partition;
    int32_t max_bytes =
        1 << (reading->committed ? 6 + rng_below(world->rng, 12) : 10 + rng_below(world->rng, 11));
    const struct fetch_response_partition *answer =
        (reading->committed ? node_fetch_committed : node_fetch)(
            reading->leader, partition,
            (struct fetch_request_partition){0, reading->epoch, pass->next, -1, -1, max_bytes});
    if (answer == NULL || is_passing_trouble(answer->error) ||
        partition->era != reading->before.era) {
        reading->leader = NULL;
    } else if (answer->error == KAFKA_OFFSET_OUT_OF_RANGE) {
        find_start(reading);
    } else if (world->disk_is_damaged &&
               (answer->error == KAFKA_CORRUPT_MESSAGE || answer->error == KAFKA_STORAGE_ERROR)) {
        world->tally.refused_reads++;
        return ++pass->next < reading->goal;
    } else if (answer->error != KAFKA_NONE || answer->high_watermark < reading->goal) {
        history_fail(&world->history,
                     "H1: a fetch from %" PRId64 " of %s-%d got error %d and watermark %" PRId64,
                     pass->next, PARTITION_ARG(partition), answer->error, answer->high_watermark);
    } else {
        history_see_start(&world->history, partition, &reading->before, answer->log_start);
        read_answer(reading, answer);
        return pass->next < reading->goal;
    }
    return true;
}

static void audit_time(struct world *world, const struct partition_history *partition)
{
    struct partition_history before = *partition;
    size_t chosen = rng_below(world->rng, partition->slots.count);
    const struct sent *sent =
        partition->slots.count == 0 ? NULL : partition->slots.items[chosen].record;
    leat_offsets *found = NULL;
    if (sent != NULL && !before.contested &&
        leat_find_offsets(world->admin.client, partition->topic->name,
                          leat_at(LEAT_AT_TIME, sent->time_ms), &found, NULL) == LEAT_OK &&
        partition->era == before.era)
        history_see_time(&world->history, partition, before.end, sent->time_ms,
                         found->items[partition->index].offset);
    leat_free(found);
}

int64_t world_audit_partition(struct world *world, struct partition_history *partition)
{
    if (partition->topic->state == TOPIC_ABSENT) {
        world_audit_end(world, partition);
        return 0;
    }
    uint64_t refused_before = world->tally.refused_reads;
    uint64_t era = partition->era;
    struct reading reading = {.world = world,
                              .pass = {.partition = partition,
                                       .number = ++world->history.passes,
                                       .next = partition->start},
                              .goal = INT64_MAX,
                              .committed = world->history.trades.all.count > 0};
    for (int64_t since_us = world->schedule.now_us;
         partition->era == era && world_keep_waiting(world, since_us, "a leader to read from");) {
        if (reading.leader == NULL)
            find_leader(&reading);
        if (reading.leader == NULL)
            world_run_for(world, 20 * MS);
        else if (partition->era == era && !read_on(&reading))
            break;
    }
    return (int64_t)(world->tally.refused_reads - refused_before);
}

static void audit_commits(struct world *world, const struct partition_history *partition,
                          const leat_offsets *offsets, uint64_t asked_step)
{
    int64_t number = -1;
    int64_t offset = -1;
    for (size_t i = 0; i < offsets->count; i++) {
        const leat_offset *item = &offsets->items[i];
        if (strcmp(item->topic, partition->topic->name) != 0 || item->partition != partition->index)
            continue;
        offset = item->offset;
        if (!text_to_i64(leat_str(item->metadata), &number))
            number = INT64_MAX;
    }
    history_see_commit(&world->history, partition, asked_step, number, offset);
}

int64_t world_audit(struct world *world)
{
    uint64_t asked_step = world->schedule.steps + 1;
    leat_offsets *offsets = NULL;
    leat_error err;
    WORLD_AWAIT(world,
                leat_get_group_offsets(world->admin.client, GROUP_NAME, &offsets, &err) == LEAT_OK);
    int64_t refused = 0;
    for (size_t i = 0; i < world->history.topic_count && offsets != NULL; i++) {
        struct topic_history *topic = &world->history.topics[i];
        for (int32_t j = 0; j < topic->rules.partition_count; j++) {
            audit_commits(world, &topic->partitions[j], offsets, asked_step);
            refused += world_audit_partition(world, &topic->partitions[j]);
            if (!world->disk_is_damaged && topic->state == TOPIC_PRESENT && world_is_sound(world))
                audit_time(world, &topic->partitions[j]);
        }
    }
    leat_free(offsets);
    return refused;
}
