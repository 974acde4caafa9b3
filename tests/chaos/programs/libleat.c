/* libleat behind the commands that run.py describes. */
#include <leat/leat.h>

#include "common/base/bytes.h"
#include "common/base/clock.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_PARTITIONS = 64,
    PADDING_BYTES = 200,
    MOST_COPIES = 500, /* In one transaction. */
    ABORT_EVERY = 5,
};

struct reading {
    const char *topic;
    const char *group;
    int64_t positions[MAX_PARTITIONS]; /* 0 where there is nothing to commit. */
};

static bool goes_on(int pause_ms)
{
    fflush(stdout);
    return poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, pause_ms) == 0;
}

static void report(void *context, const leat_delivery *delivery)
{
    (void)context;
    const char *value = delivery->token;
    if (delivery->error == NULL) {
        printf("acked %d %s %" PRId64 "\n", delivery->partition, value, delivery->offset);
    } else {
        printf("%s %d %s\n", delivery->maybe_stored ? "unknown" : "refused", delivery->partition,
               value);
        fprintf(stderr, "%s %s\n", value, delivery->error->message);
    }
    free(delivery->token);
}

static leat_status produce(leat_client *client, const char *topic, long partitions, long rate,
                           leat_error *err)
{
    static const uint8_t padding[PADDING_BYTES];
    for (long number = 0; goes_on((int)(1000 / rate)); number++) {
        char *value = mem_format("libleat-%ld", number);
        leat_record record = {.key = bytes_of(padding, sizeof padding),
                              .value = leat_str(value),
                              .partition = (int32_t)(number % partitions),
                              .flags = LEAT_SEND_TO_PARTITION,
                              .token = value};
        printf("sent %d %s\n", record.partition, value);
        LEAT_TRY(leat_send(client, topic, &record, err));
    }
    return leat_flush(client, LEAT_FOREVER, err);
}

static void forget_positions(void *context, leat_consumer *consumer, leat_rebalance change,
                             const leat_offset *partitions, size_t count)
{
    (void)consumer;
    struct reading *reading = context;
    for (size_t i = 0; change != LEAT_ASSIGNED && i < count; i++)
        reading->positions[partitions[i].partition] = 0;
}

static void commit(leat_consumer *consumer, struct reading *reading)
{
    leat_offset offsets[MAX_PARTITIONS];
    size_t count = 0;
    for (int32_t i = 0; i < MAX_PARTITIONS; i++)
        if (reading->positions[i] > 0)
            offsets[count++] = (leat_offset){
                .topic = reading->topic, .partition = i, .offset = reading->positions[i]};
    if (count == 0)
        return;
    leat_error err;
    int64_t began_us = clock_now_us(&system_clock);
    bool done = leat_commit_offsets(consumer, offsets, count, &err) == LEAT_OK;
    if (!done)
        fprintf(stderr, "%s\n", err.message);
    for (const leat_offset *each = offsets; each < offsets + count; each++) {
        printf("%s %d %s %" PRId64, done ? "committed" : "attempted", each->partition,
               reading->group, each->offset);
        if (done) {
            printf(" %" PRId64 " %" PRId64, began_us, clock_now_us(&system_clock));
            reading->positions[each->partition] = 0;
        }
        putchar('\n');
    }
}

static leat_status consume(leat_client *client, struct reading *reading, leat_error *err)
{
    leat_consumer *consumer;
    LEAT_TRY(
        leat_subscribe(client, reading->topic,
                       LEAT_SUBSCRIPTION(.group = reading->group, .manual_commit = true,
                                         .assignor = LEAT_ASSIGN_RANGE, .if_gone = LEAT_GONE_FAIL,
                                         .session_timeout_ms = 30000, .heartbeat_interval_ms = 500,
                                         .on_rebalance = forget_positions, .context = reading),
                       &consumer, err));
    while (goes_on(50)) {
        leat_record record;
        leat_status status;
        while ((status = leat_receive(consumer, 0, &record, err)) == LEAT_OK) {
            ASSERT(record.partition < MAX_PARTITIONS);
            printf("read %d %.*s %" PRId64 " %s\n", record.partition, BYTES_ARG(record.value),
                   record.offset, reading->group);
            reading->positions[record.partition] = record.offset + 1;
        }
        if (status != LEAT_TIMEOUT) /* No fault that the cluster survives may show as an error. */
            return status;
        commit(consumer, reading);
    }
    return LEAT_OK;
}

struct copier {
    leat_client *client;
    leat_consumer *consumer;
    const char *target;
    char transaction[64];
};

static leat_status send_copies(const struct copier *copier, size_t *count, leat_error *err)
{
    for (*count = 0; *count < MOST_COPIES; ++*count) {
        leat_record record;
        leat_status status = leat_receive(copier->consumer, 0, &record, err);
        if (status != LEAT_OK)
            return status == LEAT_TIMEOUT ? LEAT_OK : status;
        char value[96];
        snprintf(value, sizeof value, "%s:%" PRId64, copier->transaction, record.offset);
        printf("copied %d %s\n", record.partition, value);
        leat_record copy = {.value = leat_str(value),
                            .partition = record.partition,
                            .flags = LEAT_SEND_TO_PARTITION};
        LEAT_TRY(leat_send(copier->client, copier->target, &copy, err));
    }
    return LEAT_OK;
}

/* Leaves the transaction open if there is nothing to copy, or if it is one to abort. */
static leat_status transact(const struct copier *copier, bool commits, size_t *count,
                            leat_error *err)
{
    LEAT_TRY(send_copies(copier, count, err));
    if (*count == 0)
        return LEAT_OK;
    LEAT_TRY(leat_send_offsets(copier->client, copier->consumer, NULL, 0, err));
    if (!commits)
        return leat_flush(copier->client, LEAT_FOREVER, err);
    printf("asked %s %" PRId64 "\n", copier->transaction, clock_now_us(&system_clock));
    LEAT_TRY(leat_commit_transaction(copier->client, LEAT_FOREVER, err));
    printf("confirmed %s\n", copier->transaction);
    return LEAT_OK;
}

static leat_status copy_all(struct copier *copier, const char *run, leat_error *err)
{
    for (long number = 1; goes_on(50);) {
        snprintf(copier->transaction, sizeof copier->transaction, "%s.%ld", run, number);
        size_t count;
        leat_status status = transact(copier, number % ABORT_EVERY != 0, &count, err);
        if (status == LEAT_OK && count == 0)
            continue;
        leat_transaction_state state = leat_get_transaction_state(copier->client);
        if (status != LEAT_OK && state != LEAT_TRANSACTION_ABORTABLE)
            return status;
        if (status != LEAT_OK)
            fprintf(stderr, "%s %s\n", copier->transaction, err->message);
        if (state != LEAT_TRANSACTION_NONE) {
            LEAT_TRY(leat_abort_transaction(copier->client, LEAT_FOREVER, err));
            printf("undone %s\n", copier->transaction);
            LEAT_TRY(leat_rewind(copier->consumer, err));
        }
        LEAT_TRY(leat_begin_transaction(copier->client, LEAT_FOREVER, err));
        number++;
    }
    return LEAT_OK;
}

/* The words are TOPIC PARTITIONS TARGET RUN. */
static leat_status copy(leat_client *client, const char *id, char **words, leat_error *err)
{
    struct copier copier = {.client = client, .target = words[2]};
    leat_offset partitions[MAX_PARTITIONS];
    size_t count = strtoul(words[1], NULL, 10);
    ASSERT(count <= MAX_PARTITIONS);
    for (size_t i = 0; i < count; i++)
        partitions[i] =
            (leat_offset){.topic = words[0], .partition = (int32_t)i, .offset = LEAT_NO_OFFSET};
    setvbuf(stdout, NULL, _IOLBF, 0); /* It may be killed. */
    LEAT_TRY(leat_begin_transaction(client, LEAT_FOREVER, err));
    printf("ready %s %" PRId64 "\n", words[3], clock_now_us(&system_clock));
    LEAT_TRY(leat_subscribe(client, NULL, LEAT_SUBSCRIPTION(.group = id, .manual_commit = true),
                            &copier.consumer, err));
    LEAT_TRY(leat_assign(copier.consumer, partitions, count, err));
    leat_status status = copy_all(&copier, words[3], err);
    if (status != LEAT_FENCED)
        return status;
    printf("fenced %s\n", words[3]);
    return LEAT_OK;
}

static void write_log(void *context, leat_log_level level, const char *line)
{
    (void)context, (void)level;
    fprintf(stderr, "%" PRId64 " %s\n", clock_now_us(&system_clock), line);
}

int main(int argc, char **argv)
{
    bool produces = argc == 6 && strcmp(argv[1], "produce") == 0;
    bool copies = argc == 7 && strcmp(argv[1], "copy") == 0;
    if (!produces && !copies && argc != 5) {
        fputs("usage: chaos-libleat produce|consume|copy ADDRESS TOPIC ARGUMENT...\n", stderr);
        return 2;
    }
    char *id = copies ? mem_format("%.*s", (int)strcspn(argv[6], "."), argv[6]) : NULL;
    leat_client *client = NULL;
    leat_error err;
    struct reading reading = {argv[3], argv[4], {0}};
    leat_status status =
        leat_connect(argv[2],
                     LEAT_OPTIONS(.on_delivery = produces ? report : NULL, .transactional_id = id,
                                  .on_log = write_log, .connect_later = true,
                                  .request_timeout_ms = produces || copies ? 2000 : 0),
                     &client, &err);
    if (status == LEAT_OK && produces)
        status =
            produce(client, argv[3], strtol(argv[4], NULL, 10), strtol(argv[5], NULL, 10), &err);
    else if (status == LEAT_OK && copies)
        status = copy(client, id, argv + 3, &err);
    else if (status == LEAT_OK)
        status = consume(client, &reading, &err);
    if (status != LEAT_OK)
        fprintf(stderr, "%s\n", err.message);
    leat_close(client);
    free(id);
    return status != LEAT_OK;
}
