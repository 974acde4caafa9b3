/* Offers records at a fixed rate to one partition while consumers wait at its end.
 *
 * Record N is due N intervals after the start, and carries N. Its latency counts from when it was
 * due, so a stall is charged to every record that it delays. When no producer may send, due records
 * gather and go in one batch, up to `batch_records`, as they do in a client with linger.ms=0. */
#include "tests/bench/load.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

enum {
    VALUE_BYTES = 100,
    FETCH_WAIT_MS = 500,
    LEAD_NS = 20 * NS_PER_MS
};

struct consumer {
    struct link link;
    int64_t offset;
    uint64_t checksum;
    char group[32];
    struct link coordinator; /* Commits have their own connection, as in real clients. */
    int64_t commit_due_ns;
};

struct tail {
    struct place place;
    int64_t total;
    int64_t interval_ns;
    int64_t batch_records;
    bool commit;
    struct producer *producers;
    size_t producer_count;
    struct consumer *consumers;
    size_t consumer_count;

    int64_t began_ns;
    int64_t sent;
    size_t next_producer;
    uint64_t checksum; /* A sum over records, since several producers keep no order. */
    struct buffer value;
    struct buffer records;
    struct draft draft;
    struct batch_walk walk;
    int64_t *latencies_ns;
    size_t received;
    size_t fetches;
};

static int32_t in_flight(const struct link *link)
{
    return link->requests_sent - link->responses_taken;
}

static void send_batch(struct tail *tail, struct producer *producer, int32_t count)
{
    tail->records.size = 0;
    for (int32_t i = 0; i < count; i++) {
        store_i64(tail->value.data, tail->sent++);
        struct record record = {.offset_delta = i, .value = buffer_bytes(&tail->value)};
        tail->checksum += checksum_add(0, &record);
        record_write(&tail->records, &record);
    }
    draft_fill(&tail->draft, buffer_bytes(&tail->records), count, COMPRESSION_NONE);
    producer_send(producer, tail->place, &tail->draft);
}

/* Sends what is due. Returns when to come back, or INT64_MAX if only an answer can help. */
static int64_t send_due(struct tail *tail)
{
    for (size_t busy = 0; tail->sent < tail->total && busy < tail->producer_count;) {
        int64_t due_ns = tail->began_ns + tail->sent * tail->interval_ns;
        int64_t late_ns = now_ns() - due_ns;
        if (late_ns < 0)
            return due_ns;
        struct producer *producer = &tail->producers[tail->next_producer++ % tail->producer_count];
        if (in_flight(&producer->link) == MAX_IN_FLIGHT) {
            busy++;
            continue;
        }
        int64_t count = MIN(late_ns / tail->interval_ns + 1, tail->total - tail->sent);
        send_batch(tail, producer, (int32_t)MIN(count, tail->batch_records));
        busy = 0;
    }
    return INT64_MAX;
}

static void send_commit(const struct tail *tail, struct consumer *consumer)
{
    struct offset_commit_request_partition partition = {.offset = consumer->offset,
                                                        .leader_epoch = -1};
    struct offset_commit_request_topic topic = {.name = leat_str(tail->place.topic),
                                                .partitions = {&partition, 1}};
    struct offset_commit_request request = {
        .group = leat_str(consumer->group), .generation = -1, .topics = {&topic, 1}};
    link_send(&consumer->coordinator, API_OFFSET_COMMIT, &request);
}

/* Waits for the answer to the oldest commit, and returns its error code. */
static int16_t finish_commit(struct consumer *consumer)
{
    struct offset_commit_response response;
    while (!link_take_response(&consumer->coordinator, API_OFFSET_COMMIT, &response)) {
        if (!link_fill(&consumer->coordinator))
            die("the broker hung up on OffsetCommit");
    }
    if (response.topics.count != 1 || response.topics.items->partitions.count != 1)
        die("an OffsetCommit response does not match its request");
    return response.topics.items->partitions.items->error;
}

/* Kafka makes its offsets topic when first asked for a coordinator, and must then load it. */
static void open_group(const struct tail *tail, struct consumer *consumer, const char *broker)
{
    consumer->coordinator = link_connect(broker);
    struct find_coordinator_request request = {.key = leat_str(consumer->group)};
    struct find_coordinator_response response;
    int64_t began_ns = now_ns();
    do
        link_call(&consumer->coordinator, API_FIND_COORDINATOR, &request, &response);
    while (must_retry(response.error, "find a coordinator", began_ns));
    do
        send_commit(tail, consumer);
    while (must_retry(finish_commit(consumer), "commit", began_ns));
}

static void take_acknowledgements(struct producer *producer)
{
    if (!link_fill(&producer->link))
        die("the broker hung up on a producer");
    const struct produce_response_partition *answer;
    while ((answer = producer_take_answer(producer)) != NULL)
        check_kafka(answer->error, "produce");
}

static void take_records(struct tail *tail, struct consumer *consumer)
{
    if (!link_fill(&consumer->link))
        die("the broker hung up on a consumer");
    const struct fetch_response_partition *answer = fetch_take_answer(&consumer->link);
    if (answer == NULL)
        return;
    check_kafka(answer->error, "fetch");

    int64_t time_ns = now_ns();
    struct batch_walk *walk = &tail->walk;
    for (walk->left = answer->records; walk_next_batch(walk);) {
        if (walk->header.base_offset != consumer->offset)
            die("a consumer at offset %lld was sent another", (long long)consumer->offset);
        for (struct record record; walk_next_record(walk, &record); consumer->offset++) {
            if (record.value.size != VALUE_BYTES ||
                tail->received == (size_t)tail->total * tail->consumer_count)
                die("a consumer got a record that was not sent");
            int64_t due_ns = tail->began_ns + load_i64(record.value.data) * tail->interval_ns;
            tail->latencies_ns[tail->received++] = time_ns - due_ns;
            consumer->checksum += checksum_add(0, &record);
        }
    }
    tail->fetches++;
    fetch_send(&consumer->link, tail->place, consumer->offset, FETCH_WAIT_MS);
    if (tail->commit && time_ns >= consumer->commit_due_ns) {
        send_commit(tail, consumer);
        consumer->commit_due_ns += NS_PER_S;
    }
}

static void drive(struct tail *tail)
{
    size_t count = tail->consumer_count + tail->producer_count;
    struct pollfd *polls = mem_zalloc(count, sizeof *polls);
    struct pollfd *producer_polls = polls + tail->consumer_count;
    for (size_t i = 0; i < tail->producer_count; i++)
        producer_polls[i] = (struct pollfd){tail->producers[i].link.fd, POLLIN, 0};
    tail->began_ns = now_ns() + LEAD_NS;
    for (size_t i = 0; i < tail->consumer_count; i++) {
        struct consumer *consumer = &tail->consumers[i];
        polls[i] = (struct pollfd){consumer->link.fd, POLLIN, 0};
        consumer->commit_due_ns = tail->began_ns + (int64_t)(NS_PER_S * i / tail->consumer_count);
        fetch_send(&consumer->link, tail->place, consumer->offset, FETCH_WAIT_MS);
    }

    /* Empty fetches keep coming even if records have been lost. */
    int64_t give_up_ns =
        tail->began_ns + tail->total * tail->interval_ns + (int64_t)PATIENCE_S * NS_PER_S;
    while (tail->received < (size_t)tail->total * tail->consumer_count) {
        if (now_ns() > give_up_ns)
            die("only %zu records arrived", tail->received);
        wait_for_input(polls, count, send_due(tail));
        for (size_t i = 0; i < tail->consumer_count; i++) {
            if (polls[i].revents != 0)
                take_records(tail, &tail->consumers[i]);
        }
        for (size_t i = 0; i < tail->producer_count; i++) {
            if (producer_polls[i].revents != 0)
                take_acknowledgements(&tail->producers[i]);
        }
    }
    free(polls);
}

static void open_clients(struct tail *tail, const char *broker)
{
    int64_t start = produce_one(broker, tail->place, leat_str("start")) + 1;
    tail->producers = mem_zalloc(tail->producer_count, sizeof *tail->producers);
    for (size_t i = 0; i < tail->producer_count; i++)
        tail->producers[i] = producer_open(broker, 1);
    tail->consumers = mem_zalloc(tail->consumer_count, sizeof *tail->consumers);
    for (size_t i = 0; i < tail->consumer_count; i++) {
        struct consumer *consumer = &tail->consumers[i];
        *consumer = (struct consumer){.link = link_connect(broker), .offset = start};
        snprintf(consumer->group, sizeof consumer->group, "bench-%zu", i);
        if (tail->commit)
            open_group(tail, consumer, broker);
    }
}

/* Collects the last answers, and checks what each consumer got. */
static void close_clients(struct tail *tail)
{
    for (size_t i = 0; i < tail->producer_count; i++) {
        while (in_flight(&tail->producers[i].link) > 0)
            take_acknowledgements(&tail->producers[i]);
        producer_close(&tail->producers[i]);
    }
    for (size_t i = 0; i < tail->consumer_count; i++) {
        struct consumer *consumer = &tail->consumers[i];
        if (consumer->checksum != tail->checksum)
            die("consumer %zu did not get what was sent", i);
        link_close(&consumer->link);
        while (in_flight(&consumer->coordinator) > 0)
            check_kafka(finish_commit(consumer), "commit");
        if (tail->commit)
            link_close(&consumer->coordinator);
    }
    free(tail->producers);
    free(tail->consumers);
}

static int compare_times(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static double percentile_us(const struct tail *tail, size_t percent)
{
    size_t index = (tail->received - 1) * percent / 100;
    return (double)tail->latencies_ns[index] / NS_PER_US;
}

void run_tail(char **arguments)
{
    int64_t rate = argument_number(arguments, "records_per_s", 10000);
    struct tail tail = {
        .place = {argument_text(arguments, "topic"), 0},
        .total = argument_number(arguments, "records", 0),
        .batch_records = argument_number(arguments, "batch_records", 1),
        .commit = argument_number(arguments, "commit", 0) != 0,
        .producer_count = (size_t)argument_number(arguments, "producers", 1),
        .consumer_count = (size_t)argument_number(arguments, "consumers", 1),
    };
    if (rate == 0 || rate > NS_PER_S || tail.total == 0 || tail.consumer_count == 0)
        die("records, records_per_s and consumers must be above 0");
    tail.interval_ns = NS_PER_S / rate;
    tail.latencies_ns = mem_zalloc((size_t)tail.total * tail.consumer_count, sizeof(int64_t));
    write_events(1, VALUE_BYTES, &tail.value);
    /* By default Linux lets a timer run 50 us late, which would be added to every latency. */
    prctl(PR_SET_TIMERSLACK, 1UL);

    open_clients(&tail, argument_text(arguments, "broker"));
    drive(&tail);
    int64_t duration_ns = now_ns() - tail.began_ns;
    close_clients(&tail);

    qsort(tail.latencies_ns, tail.received, sizeof(int64_t), compare_times);
    printf("{\"records\": %zu, \"seconds\": %.6f, \"fetches\": %zu, \"p50_us\": %.1f, "
           "\"p99_us\": %.1f}\n",
           tail.received, seconds_of(duration_ns), tail.fetches, percentile_us(&tail, 50),
           percentile_us(&tail, 99));
    free(tail.latencies_ns);
    buffer_free(&tail.value);
    buffer_free(&tail.records);
    buffer_free(&tail.draft.bytes);
    walk_free(&tail.walk);
}
