#include "tests/system/library/stage.h"

#include "common/base/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char *variable(const char *name)
{
    const char *value = secure_getenv(name);
    ck_assert_msg(value != NULL, "%s is not set; these tests are run by pytest", name);
    return value;
}

const char *stage_brokers(void)
{
    return variable("LEAT_TEST_BROKERS");
}

leat_client *stage_connect(struct stage *stage, const leat_options *options)
{
    leat_client *client;
    leat_options patient = options == NULL ? *LEAT_OPTIONS() : *options;
    if (patient.connect_timeout_ms == 0)
        patient.connect_timeout_ms = PATIENCE_MS;
    if (patient.close_timeout_ms == 0)
        patient.close_timeout_ms = PATIENCE_MS;
    OK(leat_connect(stage_brokers(), &patient, &client, &stage->err));
    return client;
}

struct stage *stage_open(int32_t partitions, const leat_options *options)
{
    struct stage *stage = NEW(struct stage);
    uint64_t id = clock_random(&system_clock);
    (void)snprintf(stage->topic, sizeof stage->topic, "client-%016" PRIx64, id);
    (void)snprintf(stage->group, sizeof stage->group, "client-group-%016" PRIx64, id);
    stage->client = stage_connect(stage, options);
    /* The records' times are long past, and Kafka counts retention from them. */
    leat_setting keep = {"retention.ms", "-1"};
    if (partitions > 0)
        OK(leat_create_topic(
            stage->client, stage->topic,
            LEAT_NEW_TOPIC(.partitions = partitions, .settings = &keep, .setting_count = 1),
            &stage->err));
    return stage;
}

void stage_close(struct stage *stage)
{
    leat_close(stage->client);
    free(stage);
}

void stage_expect(struct stage *stage, leat_status got, leat_status status, const char *words,
                  const char *file, int line)
{
    const char *message = got == LEAT_OK ? "success" : stage->err.message;
    ck_assert_msg(got == status && stage->err.status == status && strstr(message, words) != NULL,
                  "%s:%d: wanted status %d with \"%s\", but got %d: %s", file, line, status, words,
                  got, message);
}

int64_t stage_now_ms(void)
{
    return clock_now_ms(&system_clock);
}

bool stage_still_patient(int64_t give_up_ms, const char *what, const char *file, int line)
{
    if (stage_now_ms() >= give_up_ms)
        ck_abort_msg("%s:%d: gave up waiting for %s", file, line, what);
    return true;
}

void stage_order(const char *order)
{
    int fd = (int)strtol(variable("LEAT_TEST_CONTROL_FD"), NULL, 10);
    char done;
    ck_assert_int_gt(dprintf(fd, "%s\n", order), 0);
    ck_assert_int_eq(read(fd, &done, 1), 1);
}

int64_t number_of(const leat_record *record)
{
    if (record->value.size < sizeof(int64_t))
        ck_abort_msg("the record at offset %" PRId64 " holds no number", record->offset);
    return load_i64(record->value.data);
}

void send_numbers(struct stage *stage, int32_t partition, int64_t first, int64_t end)
{
    for (int64_t number = first; number < end; number++) {
        uint8_t value[sizeof number];
        store_i64(value, number);
        leat_record record = {.value = bytes_of(value, sizeof value),
                              .time_ms = TIME_OF(number),
                              .partition = partition,
                              .flags = LEAT_SEND_TO_PARTITION};
        OK(leat_send(stage->client, stage->topic, &record, &stage->err));
    }
    OK(leat_flush(stage->client, PATIENCE_MS, &stage->err));
}

leat_consumer *subscribe(struct stage *stage, const leat_subscription *subscription)
{
    leat_consumer *consumer;
    OK(leat_subscribe(stage->client, stage->topic, subscription, &consumer, &stage->err));
    return consumer;
}

leat_record receive_one(struct stage *stage, leat_consumer *consumer)
{
    leat_record record;
    OK(leat_receive(consumer, PATIENCE_MS, &record, &stage->err));
    return record;
}

void expect_numbers(struct stage *stage, leat_consumer *consumer, int64_t first, int64_t end)
{
    for (int64_t number = first; number < end; number++) {
        leat_record record = receive_one(stage, consumer);
        if (number_of(&record) != number)
            ck_abort_msg("got record %" PRId64 " in place of %" PRId64, number_of(&record), number);
    }
}

int64_t committed_offset(struct stage *stage, int32_t partition)
{
    leat_offsets *offsets;
    int64_t found = LEAT_NO_OFFSET;
    OK(leat_get_group_offsets(stage->client, stage->group, &offsets, &stage->err));
    for (size_t i = 0; i < offsets->count; i++)
        if (offsets->items[i].partition == partition)
            found = offsets->items[i].offset;
    leat_free(offsets);
    return found;
}

int64_t offset_at(struct stage *stage, int32_t partition, leat_where where)
{
    leat_offsets *offsets;
    OK(leat_find_offsets(stage->client, stage->topic, where, &offsets, &stage->err));
    ck_assert_int_lt(partition, (int)offsets->count);
    int64_t found = offsets->items[partition].offset;
    leat_free(offsets);
    return found;
}

leat_stats stats_of(leat_client *client)
{
    leat_stats stats = {.size = sizeof stats};
    leat_get_stats(client, &stats);
    return stats;
}

leat_position position_of(struct stage *stage, leat_consumer *consumer, size_t index)
{
    leat_positions *positions;
    OK(leat_get_positions(consumer, &positions, &stage->err));
    ck_assert_uint_lt(index, positions->count);
    leat_position position = *positions->items[index];
    position.topic = NULL;
    leat_free(positions);
    return position;
}
