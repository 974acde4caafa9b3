/* Reads as Kafka's consumers do under read_committed, and checks each record against the model. */
#include "tests/sim/deals.h"

#include "common/wire/marker.h"
#include "common/wire/record.h"

void reader_send_fetch(struct deal_reader *reader, int32_t partition, int32_t max_bytes)
{
    struct fetch_request_partition asked = {.index = partition,
                                            .leader_epoch = -1,
                                            .offset = reader->next[partition],
                                            .last_fetched_epoch = -1,
                                            .max_bytes = max_bytes};
    struct fetch_request_topic topic = {.name = leat_str(reader->deals->topic->name),
                                        .partitions = {&asked, 1}};
    reader->partition = partition;
    line_send(&reader->line, deals_leader(reader->deals, partition), API_FETCH, 12,
              &(struct fetch_request){.replica_id = -1,
                                      .max_bytes = max_bytes,
                                      .isolation = 1,
                                      .session_epoch = -1,
                                      .topics = {&topic, 1},
                                      .rack = leat_str("")});
}

static void take_record(struct deal_reader *reader, leat_bytes records)
{
    struct deals *deals = reader->deals;
    struct record record;
    int32_t number =
        record_read(&records, &record) && record.value.size == 8 ? load_i32(record.value.data) : 0;
    if (number < 1 || number > deals->count) {
        history_fail(&deals->world->history, "read a record that nobody sent");
        return;
    }
    deal_settle(deals, &deals->all[number], COMMITTED);
    if (load_i32(record.value.data + 4) != reader->seen[number][reader->partition]++)
        history_fail(&deals->world->history, "M3: deal %d is out of order in partition %d", number,
                     reader->partition);
    reader->records++;
}

static void take_batch(struct deal_reader *reader, const uint8_t *batch,
                       const struct batch_header *header, struct aborted_transaction_array aborted)
{
    struct marker marker;
    bool is_marker = marker_read(batch, header, &marker);
    bool is_aborted = batch_is_listed(batch, header, aborted);
    if (is_marker && !marker.commit && reader->first_abort == 0)
        reader->first_abort = header->base_offset;
    if (is_marker || header->count == 0)
        return;
    if (is_aborted)
        reader->dropped_records++;
    else
        take_record(reader,
                    bytes_of(batch + BATCH_HEADER_BYTES, header->size - BATCH_HEADER_BYTES));
}

bool reader_take_reply(struct deal_reader *reader)
{
    struct world *world = reader->deals->world;
    const struct fetch_response *response = line_reply(&reader->line);
    if (response == NULL || response->topics.count == 0)
        return false;
    const struct fetch_response_partition *answer = response->topics.items->partitions.items;
    EXPECT(world, answer->error != KAFKA_OFFSET_OUT_OF_RANGE);
    if (answer->error != KAFKA_NONE)
        return false;
    EXPECT(world, answer->last_stable <= answer->high_watermark);
    reader->last_stable[reader->partition] = answer->last_stable;
    reader->high_watermark[reader->partition] = answer->high_watermark;
    struct batch_header header;
    leat_error err;
    for (leat_bytes left = answer->records;
         batch_read_header(left, &header, &err) == LEAT_OK && header.size <= left.size;
         left = bytes_of(left.data + header.size, left.size - header.size)) {
        EXPECT(world, header.base_offset < answer->last_stable);
        if (batch_next_offset(&header) <= reader->next[reader->partition])
            continue;
        take_batch(reader, left.data, &header, answer->aborted);
        reader->next[reader->partition] = batch_next_offset(&header);
    }
    return true;
}

static bool reaches_last_stable(struct deal_reader *reader, int32_t partition, int32_t max_bytes)
{
    for (;;) {
        int64_t before = reader->next[partition];
        reader_send_fetch(reader, partition, max_bytes);
        if (!reader_take_reply(reader))
            return false;
        if (reader->next[partition] >= reader->last_stable[partition])
            return true;
        if (reader->next[partition] == before)
            return false;
    }
}

void reader_catch_up(struct deal_reader *reader, int32_t max_bytes)
{
    for (int32_t i = 0; i < reader->deals->topic->rules.partition_count; i++)
        WORLD_POLL(reader->deals->world, reaches_last_stable(reader, i, max_bytes));
}

void reader_finish(struct deal_reader *reader, int32_t max_bytes)
{
    struct deals *deals = reader->deals;
    for (int32_t i = 0; i < deals->topic->rules.partition_count; i++)
        WORLD_AWAIT_EVERY(deals->world, 50 * MS,
                          reaches_last_stable(reader, i, max_bytes) &&
                              reader->next[i] == reader->high_watermark[i]);
    for (int32_t number = 1; number <= deals->count; number++) {
        struct deal *deal = &deals->all[number];
        if (deal->outcome == UNDECIDED)
            deal->outcome = ABORTED;
        if (deal->outcome == COMMITTED &&
            memcmp(deal->written, reader->seen[number], sizeof deal->written) != 0)
            history_fail(&deals->world->history, "M3: deal %d is committed, and is not all there",
                         number);
    }
}

void reader_rewind(struct deal_reader *reader)
{
    struct deals *deals = reader->deals;
    line_close(&reader->line);
    memset(reader, 0, sizeof *reader);
    reader->deals = deals;
}
