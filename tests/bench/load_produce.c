/* Produces as fast as the broker answers, and keeps a receipt for every batch. */
#include "common/base/histogram.h"
#include "common/base/rng.h"
#include "tests/bench/load.h"

#include <stdio.h>
#include <stdlib.h>

/* Batches are made beforehand and sent in turn. A prime number of them never falls in step with the
 * connections or the partitions. */
enum {
    LARGE_DRAFTS = 7,
    SMALL_DRAFTS = 4093
};

struct flight {
    struct receipt receipt;
    int64_t sent_ns;
};

struct sender {
    struct producer producer;
    struct flight flights[MAX_IN_FLIGHT];
    size_t sent;
    size_t answered;
    size_t turn; /* On a cluster, where each goes round the drafts by itself. */
};

struct production {
    const char *topic;
    int32_t partition_count;
    struct routes routes;
    struct draft *drafts;
    size_t draft_count;
    size_t request_limit;
    int64_t end_ns;
    struct rng rng;
    size_t sent;
    VECTOR(struct receipt) receipts;
    struct histogram latency_us;
};

static void make_drafts(struct production *production, char **arguments)
{
    int32_t count = (int32_t)argument_number(arguments, "batch_records", 1);
    size_t key_bytes = (size_t)argument_number(arguments, "key_bytes", 0);
    size_t value_bytes = (size_t)argument_number(arguments, "value_bytes", 100);
    enum compression codec;
    if (!compression_parse(leat_str(argument_text(arguments, "codec")), &codec))
        die("the codec is not known");

    production->draft_count = count == 1 ? SMALL_DRAFTS : LARGE_DRAFTS;
    production->drafts = mem_zalloc(production->draft_count, sizeof(struct draft));
    struct buffer text = {0}, records = {0};
    for (size_t i = 0; i < production->draft_count; i++) {
        records.size = 0;
        for (int32_t j = 0; j < count; j++) {
            text.size = 0;
            buffer_format(&text, "%0*zu", (int)key_bytes, i);
            text.size = key_bytes;
            write_events(rng_next(&production->rng), value_bytes, &text);
            struct record record = {.offset_delta = j,
                                    .key = bytes_of(key_bytes > 0 ? text.data : NULL, key_bytes),
                                    .value = bytes_of(text.data + key_bytes, value_bytes)};
            record_write(&records, &record);
        }
        draft_fill(&production->drafts[i], buffer_bytes(&records), count, codec);
    }
    buffer_free(&text);
    buffer_free(&records);
}

static int32_t partition_at(const struct production *production, size_t turn)
{
    /* A draft of one record stands for its key, and so keeps to one partition. */
    struct rng spread = {production->drafts->header.count == 1 ? turn % production->draft_count
                                                               : turn};
    return (int32_t)rng_below(&spread, (uint64_t)production->partition_count);
}

/* On a cluster a connection passes over the partitions that its node does not lead. */
static size_t take_turn(struct production *production, struct sender *sender)
{
    size_t turn = production->sent++;
    if (production->routes.leaders == NULL)
        return turn;
    while (strcmp(route_to(&production->routes, partition_at(production, sender->turn)),
                  sender->producer.link.address) != 0)
        sender->turn++;
    return sender->turn++;
}

static void send_more(struct production *production, struct sender *sender)
{
    while (sender->sent - sender->answered < MAX_IN_FLIGHT &&
           production->sent < production->request_limit) {
        int64_t time_ns = now_ns();
        if (time_ns >= production->end_ns)
            return;
        size_t turn = take_turn(production, sender);
        struct draft *draft = &production->drafts[turn % production->draft_count];
        int32_t partition = partition_at(production, turn);

        sender->flights[sender->sent++ % MAX_IN_FLIGHT] = (struct flight){
            {.partition = partition, .count = draft->header.count, .checksum = draft->checksum},
            time_ns};
        producer_send(&sender->producer, (struct place){production->topic, partition}, draft);
    }
}

static void take_answers(struct production *production, struct sender *sender)
{
    int64_t time_ns = now_ns();
    const struct produce_response_partition *answer;
    while ((answer = producer_take_answer(&sender->producer)) != NULL) {
        check_kafka(answer->error, "produce");
        struct flight *flight = &sender->flights[sender->answered++ % MAX_IN_FLIGHT];
        flight->receipt.offset = answer->base_offset;
        *VECTOR_PUSH(&production->receipts) = flight->receipt;
        histogram_record(&production->latency_us,
                         (uint64_t)(time_ns - flight->sent_ns) / NS_PER_US);
    }
}

/* Returns false if the broker hung up. What it had sent on other connections is still taken. */
static bool drive(struct production *production, struct sender *senders, size_t count)
{
    struct pollfd *polls = mem_zalloc(count, sizeof *polls);
    for (size_t i = 0; i < count; i++) {
        polls[i] = (struct pollfd){senders[i].producer.link.fd, POLLIN, 0};
        send_more(production, &senders[i]);
    }
    size_t open = count;
    while (production->receipts.count < production->sent && open > 0) {
        wait_for_input(polls, count, INT64_MAX);
        for (size_t i = 0; i < count; i++) {
            if (polls[i].revents == 0)
                continue;
            if (link_fill(&senders[i].producer.link)) {
                take_answers(production, &senders[i]);
                send_more(production, &senders[i]);
            } else {
                polls[i].fd = -1;
                open--;
            }
        }
    }
    free(polls);
    return open == count;
}

static void report(const struct production *production, const char *path, int64_t duration_ns)
{
    size_t count = production->receipts.count;
    if (count == 0)
        die("nothing was acknowledged");
    FILE *file = fopen(path, "wb");
    check_system(file != NULL, path);
    size_t written = fwrite(production->receipts.items, sizeof(struct receipt), count, file);
    check_system(fclose(file) == 0 && written == count, path);
    printf("{\"records\": %zu, \"seconds\": %.6f, \"p99_us\": %llu}\n",
           count * (size_t)production->drafts->header.count, seconds_of(duration_ns),
           (unsigned long long)histogram_quantile(&production->latency_us, 0.99));
}

void run_produce(char **arguments)
{
    struct production production = {
        .topic = argument_text(arguments, "topic"),
        .partition_count = (int32_t)argument_number(arguments, "partitions", 1),
        .request_limit = (size_t)argument_number(arguments, "requests", INT32_MAX),
        .routes = routes_find(arguments),
    };
    make_drafts(&production, arguments);
    size_t count = (size_t)argument_number(arguments, "connections", 1);
    struct sender *senders = mem_zalloc(count, sizeof *senders);
    for (size_t i = 0; i < count; i++) {
        const char *leader = route_to(&production.routes, (int32_t)i % production.partition_count);
        senders[i].producer = producer_open(leader, production.partition_count);
        senders[i].turn = i * production.draft_count / count;
    }

    /* Whoever is to kill the broker counts from this line. */
    bool until_killed = argument_number(arguments, "until_killed", 0) != 0;
    if (until_killed) {
        puts("producing");
        fflush(stdout);
    }
    int64_t began_ns = now_ns();
    production.end_ns = began_ns + argument_number(arguments, "ms", INT32_MAX) * NS_PER_MS;
    if (!drive(&production, senders, count) && !until_killed)
        die("the broker hung up");
    report(&production, argument_text(arguments, "receipts"), now_ns() - began_ns);

    for (size_t i = 0; i < count; i++)
        producer_close(&senders[i].producer);
    for (size_t i = 0; i < production.draft_count; i++)
        buffer_free(&production.drafts[i].bytes);
    arena_free(&production.routes.arena);
    free(senders);
    free(production.drafts);
    free(production.receipts.items);
}
