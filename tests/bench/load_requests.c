/* Produce and Fetch for one partition at a time. */
#include "common/base/clock.h"
#include "common/base/crc32c.h"
#include "tests/bench/load.h"

#include <stdlib.h>

enum {
    RETRY_PAUSE_NS = NS_PER_MS,
    MAX_RECORDS_BYTES = 64 * 1024 * 1024
};

void check_kafka(int code, const char *what)
{
    if (code != KAFKA_NONE)
        die("%s: %s (%s)", what, kafka_error_text(code), kafka_error_name(code));
}

bool must_retry(int code, const char *what, int64_t began_ns)
{
    if (!kafka_error_is_retriable(code) || seconds_of(now_ns() - began_ns) > PATIENCE_S) {
        check_kafka(code, what);
        return false;
    }
    sleep_until(now_ns() + RETRY_PAUSE_NS);
    return true;
}

uint64_t checksum_add(uint64_t checksum, const struct record *record)
{
    uint32_t crc = record->key.size == 0 ? 0 : crc32c(0, record->key.data, record->key.size);
    return checksum * 0x100000001b3 + crc32c(crc, record->value.data, record->value.size);
}

void draft_fill(struct draft *draft, leat_bytes records, int32_t count, enum compression codec)
{
    draft->header = (struct batch_header){.leader_epoch = -1,
                                          .attributes = (uint16_t)codec,
                                          .last_offset_delta = count - 1,
                                          .count = count};
    draft->bytes.size = 0;
    struct compressor compressor = {0};
    batch_build(&draft->bytes, &draft->header, records, &compressor, COMPRESSION_DEFAULT_LEVEL);
    compressor_free(&compressor);

    draft->checksum = 0;
    for (struct record record; record_read(&records, &record);)
        draft->checksum = checksum_add(draft->checksum, &record);
}

struct producer producer_open(const char *broker, int32_t partition_count)
{
    struct producer producer = {.link = link_connect(broker),
                                .sequences = mem_zalloc((size_t)partition_count, sizeof(int32_t))};
    struct init_producer_id_request request;
    struct init_producer_id_response response;
    wire_init(&init_producer_id_request_schema, &request);
    int64_t began_ns = now_ns();
    do
        link_call(&producer.link, API_INIT_PRODUCER_ID, &request, &response);
    while (must_retry(response.error, "get a producer id", began_ns));
    producer.id = response.producer_id;
    producer.epoch = response.producer_epoch;
    return producer;
}

void producer_close(struct producer *producer)
{
    link_close(&producer->link);
    free(producer->sequences);
}

void producer_send(struct producer *producer, struct place place, struct draft *draft)
{
    struct batch_header *header = &draft->header;
    header->base_time_ms = header->max_time_ms = clock_wall_ms(&system_clock);
    header->producer_id = producer->id;
    header->producer_epoch = producer->epoch;
    header->base_sequence = producer->sequences[place.partition];
    producer->sequences[place.partition] += header->count;
    batch_write_header(draft->bytes.data, header);

    struct produce_request_partition partition = {place.partition, buffer_bytes(&draft->bytes)};
    struct produce_request_topic topic = {.name = leat_str(place.topic),
                                          .partitions = {&partition, 1}};
    struct produce_request request = {
        .acks = -1, .timeout_ms = PATIENCE_S * 1000, .topics = {&topic, 1}};
    link_send(&producer->link, API_PRODUCE, &request);
}

const struct produce_response_partition *producer_take_answer(struct producer *producer)
{
    struct produce_response response;
    if (!link_take_response(&producer->link, API_PRODUCE, &response))
        return NULL;
    if (response.topics.count != 1 || response.topics.items->partitions.count != 1)
        die("a Produce response does not match its request");
    return response.topics.items->partitions.items;
}

int64_t produce_one(const char *broker, struct place place, leat_bytes value)
{
    struct buffer records = {0};
    struct draft draft = {0};
    record_write(&records, &(struct record){.value = value});
    draft_fill(&draft, buffer_bytes(&records), 1, COMPRESSION_NONE);

    struct producer producer = producer_open(broker, place.partition + 1);
    const struct produce_response_partition *answer;
    int64_t began_ns = now_ns();
    do {
        producer.sequences[place.partition] = 0;
        producer_send(&producer, place, &draft);
        while ((answer = producer_take_answer(&producer)) == NULL) {
            if (!link_fill(&producer.link))
                die("the broker hung up on Produce");
        }
    } while (must_retry(answer->error, "produce", began_ns));

    int64_t offset = answer->base_offset;
    producer_close(&producer);
    buffer_free(&draft.bytes);
    buffer_free(&records);
    return offset;
}

void fetch_send(struct link *link, struct place place, int64_t offset, int32_t wait_ms)
{
    struct fetch_request_partition partition;
    wire_init(&fetch_request_partition_schema, &partition);
    partition.index = place.partition;
    partition.offset = offset;
    partition.max_bytes = FETCH_BYTES;
    struct fetch_request_topic topic = {.name = leat_str(place.topic),
                                        .partitions = {&partition, 1}};
    struct fetch_request request;
    wire_init(&fetch_request_schema, &request);
    request.max_wait_ms = wait_ms;
    request.min_bytes = 1;
    request.max_bytes = FETCH_BYTES;
    request.topics = (struct fetch_request_topic_array){&topic, 1};
    link_send(link, API_FETCH, &request);
}

const struct fetch_response_partition *fetch_take_answer(struct link *link)
{
    struct fetch_response response;
    if (!link_take_response(link, API_FETCH, &response))
        return NULL;
    check_kafka(response.error, "fetch");
    if (response.topics.count != 1 || response.topics.items->partitions.count != 1)
        die("a Fetch response does not match its request");
    return response.topics.items->partitions.items;
}

const struct fetch_response_partition *fetch_now(struct link *link, struct place place,
                                                 int64_t offset)
{
    const struct fetch_response_partition *answer;
    int64_t began_ns = now_ns();
    do {
        fetch_send(link, place, offset, 0);
        while ((answer = fetch_take_answer(link)) == NULL) {
            if (!link_fill(link))
                die("the broker hung up on Fetch");
        }
    } while (must_retry(answer->error, "fetch", began_ns));
    return answer;
}

bool walk_next_batch(struct batch_walk *walk)
{
    leat_error err;
    leat_status status = batch_read_header(walk->left, &walk->header, &err);
    if (status == LEAT_END || (status == LEAT_OK && walk->header.size > walk->left.size))
        return false;
    check_leat(status, &err);

    const uint8_t *batch = walk->left.data;
    if (!batch_crc_matches(batch, &walk->header))
        die("the batch at offset %lld fails its CRC", (long long)walk->header.base_offset);
    check_leat(batch_records(batch, &walk->header, &walk->compressor, MAX_RECORDS_BYTES,
                             &walk->scratch, &walk->records, &err),
               &err);
    walk->left = bytes_of(batch + walk->header.size, walk->left.size - walk->header.size);
    return true;
}

bool walk_next_record(struct batch_walk *walk, struct record *record)
{
    if (walk->records.size == 0)
        return false;
    if (!record_read(&walk->records, record))
        die("the batch at offset %lld has a malformed record", (long long)walk->header.base_offset);
    return true;
}

void walk_free(struct batch_walk *walk)
{
    compressor_free(&walk->compressor);
    buffer_free(&walk->scratch);
}
