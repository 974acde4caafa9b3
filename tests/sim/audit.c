/* Reads everything back with bare requests, so that the history judges what the broker really sent,
 * and not what a careful client would let through. */
#include "common/base/text.h"
#include "common/wire/codec.h"
#include "common/wire/kafka_error.h"
#include "common/wire/record.h"
#include "tests/sim/world.h"

#include <inttypes.h>

#define FETCH_VERSION 12
#define MAX_REPLY_BYTES ((size_t)64 << 20)
#define REPLY_TIMEOUT_US (5 * SECONDS)

static bool on_reply(void *context, uint8_t *data, size_t size)
{
    buffer_put(&((struct world *)context)->probe_reply, data, size);
    return true;
}

static void hang_up(void *context, const leat_error *reason)
{
    (void)reason;
    struct world *world = context;
    connection_close(world->probe);
    world->probe = NULL;
}

static bool try_request(struct world *world, const struct request_header *header,
                        const void *request)
{
    static const struct connection_handler handler = {.frame = on_reply, .closed = hang_up};
    if (world->probe == NULL)
        world->probe = connection_open(world->admin.loop, &(struct address){BROKER_HOST, NODE_PORT},
                                       MAX_REPLY_BYTES, &handler, world);
    world->probe_reply.size = 0;
    wire_write_request(header, request, connection_output(world->probe), NULL);
    connection_flush(world->probe);
    int64_t until_us = world->schedule.now_us + REPLY_TIMEOUT_US;
    while (world->probe != NULL && world->probe_reply.size == 0 &&
           world->schedule.now_us < until_us)
        world_step(world);
    if (world->probe_reply.size == 0)
        hang_up(world, NULL);
    return world->probe_reply.size > 0;
}

/* False after a violation. The response lasts until the next request. */
static bool fetch(struct world *world, const struct fetch_request *request, struct arena *arena,
                  struct fetch_response *response)
{
    struct request_header header = {API_FETCH, FETCH_VERSION, ++world->probe_requests,
                                    leat_str("audit")};
    for (int64_t since_us = world->schedule.now_us; !try_request(world, &header, request);
         world_run_for(world, 20 * MS))
        if (!world_keep_waiting(world, since_us, "an answer to a fetch"))
            return false;
    const struct api *api = api_find(API_FETCH);
    struct reader in = reader_of(buffer_bytes(&world->probe_reply));
    int32_t correlation_id;
    leat_error err;
    if (wire_read_response_header(&in, api, FETCH_VERSION, &correlation_id, &err) != LEAT_OK ||
        wire_decode(api->response, api_format(api, FETCH_VERSION), &in, arena, MAX_REPLY_BYTES,
                    response, &err) != LEAT_OK)
        history_fail(&world->history, "a fetch got a malformed answer: %s", err.message);
    else if (correlation_id != header.correlation_id || response->topics.count != 1 ||
             response->topics.items[0].partitions.count != 1)
        history_fail(&world->history, "a fetch got the answer to something else");
    else
        return world_is_sound(world);
    return false;
}

static const struct fetch_response_partition *
fetch_next(struct world *world, const struct pass *pass, struct arena *arena)
{
    int32_t max_bytes = 1 << (10 + rng_below(world->rng, 11));
    struct fetch_request_partition partition = {
        pass->partition->index, -1, pass->next, -1, -1, max_bytes};
    struct fetch_request_topic topic = {.name = leat_str(pass->partition->topic->name),
                                        .partitions = {.items = &partition, .count = 1}};
    struct fetch_request request = {.replica_id = -1,
                                    .max_bytes = max_bytes,
                                    .session_epoch = -1,
                                    .topics = {.items = &topic, .count = 1},
                                    .rack = leat_str("")};
    struct fetch_response response;
    return fetch(world, &request, arena, &response) ? &response.topics.items[0].partitions.items[0]
                                                    : NULL;
}

static bool read_batch(struct world *world, struct pass *pass, int64_t from, const uint8_t *batch,
                       const struct batch_header *header)
{
    struct compressor compressor = {0};
    struct buffer scratch = {0};
    leat_bytes records;
    bool sound = batch_crc_matches(batch, header) &&
                 batch_records(batch, header, &compressor, MAX_REPLY_BYTES, &scratch, &records,
                               NULL) == LEAT_OK;
    for (int32_t i = 0; sound && i < header->count; i++) {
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

static void read_answer(struct world *world, struct pass *pass,
                        const struct fetch_response_partition *answer)
{
    int64_t from = pass->next;
    struct batch_header header;
    for (leat_bytes rest = answer->records; rest.size > 0;
         rest = bytes_of(rest.data + header.size, rest.size - header.size)) {
        if (batch_read_header(rest, &header, NULL) != LEAT_OK || header.size > rest.size ||
            batch_next_offset(&header) <= pass->next ||
            batch_next_offset(&header) > answer->high_watermark ||
            !read_batch(world, pass, from, rest.data, &header)) {
            history_fail(&world->history,
                         "H6: a damaged batch was served at offset %" PRId64 " of %s-%d",
                         pass->next, PARTITION_ARG(pass->partition));
            return;
        }
    }
    if (answer->records.size == 0 && from < answer->high_watermark)
        history_fail(&world->history,
                     "H1: a fetch from %" PRId64
                     " of %s-%d gave nothing, though the log ends at %" PRId64,
                     from, PARTITION_ARG(pass->partition), answer->high_watermark);
}

/* The start may have moved on, and the end of an unsynced log back. Returns false at the end. */
static bool find_start(struct world *world, struct pass *pass,
                       const struct partition_history *before)
{
    leat_offsets *starts = NULL;
    if (leat_find_offsets(world->admin.client, pass->partition->topic->name,
                          leat_at(LEAT_EARLIEST, 0), &starts, NULL) != LEAT_OK)
        return true;
    int64_t start = starts->items[pass->partition->index].offset;
    leat_free(starts);
    if (before->era != pass->partition->era)
        return false;
    if (start <= pass->next) {
        history_fail(&world->history,
                     "H1: offset %" PRId64
                     " of %s-%d is out of range, though the log starts at %" PRId64,
                     pass->next, PARTITION_ARG(pass->partition), start);
        return false;
    }
    pass->next = start;
    return true;
}

/* Returns false once the pass is over. `*goal` is the end as it was at the first answer. */
static bool judge_answer(struct world *world, struct pass *pass,
                         const struct partition_history *before,
                         const struct fetch_response_partition *answer, int64_t *goal)
{
    struct partition_history *partition = pass->partition;
    if (partition->topic->state == TOPIC_ABSENT) {
        if (answer->error != KAFKA_UNKNOWN_TOPIC_OR_PARTITION)
            history_fail(&world->history, "H5: %s was deleted, and is back",
                         partition->topic->name);
        return false;
    }
    if (answer->error == KAFKA_OFFSET_OUT_OF_RANGE)
        return find_start(world, pass, before);
    bool refused = answer->error == KAFKA_CORRUPT_MESSAGE || answer->error == KAFKA_STORAGE_ERROR;
    if (refused && world->disk_is_damaged) {
        world->tally.refused_reads++;
        return ++pass->next < partition->end;
    }
    if (answer->error != KAFKA_NONE) {
        history_fail(&world->history, "H1: a fetch from %" PRId64 " of %s-%d got error %d",
                     pass->next, PARTITION_ARG(partition), answer->error);
        return false;
    }
    history_see_bounds(&world->history, partition, before, answer->log_start,
                       answer->high_watermark);
    read_answer(world, pass, answer);
    *goal = MIN(*goal, answer->high_watermark);
    return pass->next < *goal;
}

static void audit_time(struct world *world, const struct partition_history *partition)
{
    struct partition_history before = *partition;
    size_t chosen = rng_below(world->rng, partition->slots.count);
    const struct sent *sent =
        partition->slots.count == 0 ? NULL : partition->slots.items[chosen].record;
    leat_offsets *found = NULL;
    if (sent != NULL &&
        leat_find_offsets(world->admin.client, partition->topic->name,
                          leat_at(LEAT_AT_TIME, sent->time_ms), &found, NULL) == LEAT_OK &&
        partition->era == before.era)
        history_see_time(&world->history, partition, before.end, sent->time_ms,
                         found->items[partition->index].offset);
    leat_free(found);
}

int64_t world_audit_partition(struct world *world, struct partition_history *partition)
{
    uint64_t refused_before = world->tally.refused_reads;
    struct pass pass = {
        .partition = partition, .number = ++world->history.passes, .next = partition->start};
    struct arena arena = {0};
    int64_t goal = INT64_MAX;
    for (bool more = true; more && world_is_sound(world); arena_reset(&arena)) {
        struct partition_history before = *partition;
        const struct fetch_response_partition *answer = fetch_next(world, &pass, &arena);
        more = answer != NULL && partition->era == before.era &&
               judge_answer(world, &pass, &before, answer, &goal);
    }
    arena_free(&arena);
    if (!world->disk_is_damaged && world_is_sound(world))
        audit_time(world, partition);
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
    WORLD_AWAIT (world,
                 leat_get_group_offsets(world->admin.client, GROUP_NAME, &offsets, &err) == LEAT_OK)
        ;
    int64_t refused = 0;
    for (size_t i = 0; i < world->history.topic_count && offsets != NULL; i++) {
        struct topic_history *topic = &world->history.topics[i];
        for (int32_t j = 0; j < topic->rules.partition_count; j++) {
            audit_commits(world, &topic->partitions[j], offsets, asked_step);
            refused += world_audit_partition(world, &topic->partitions[j]);
        }
    }
    leat_free(offsets);
    return refused;
}
