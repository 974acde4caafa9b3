#include "tools/cli/bench_run.h"

#include "common/base/clock.h"
#include "common/base/error.h"
#include "tools/cli/output.h"
#include "tools/cli/progress.h"
#include "tools/cli/signals.h"

#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>

enum {
    READ_RECORDS = 1024,
    PROGRESS_EVERY = 64,
    SILENCE_LIMIT_MS = 30000, /* A record that has not come by then counts as missing. */
    MICROSECONDS = 1000000,
};

static int64_t due_us(const struct bench *bench, uint64_t sequence)
{
    return bench->started_us + (int64_t)sequence * MICROSECONDS / bench->options->rate;
}

static void record_latency(struct bench *bench, uint64_t sequence, int64_t now_us)
{
    if (sequence >= (uint64_t)bench->options->warmup)
        histogram_record(&bench->latency_us, (uint64_t)MAX(now_us - due_us(bench, sequence), 0));
}

static void on_delivery(void *context, const leat_delivery *delivery)
{
    if (delivery->error == NULL)
        record_latency(context, (uintptr_t)delivery->token, clock_now_us(&system_clock));
}

static leat_status connect_client(struct bench *bench, struct invocation *call, leat_error *err)
{
    const struct bench_options *flags = bench->options;
    leat_options *options = &bench->session.options;
    options->linger_ms = flags->rate == 0 ? 5 : 0;
    LEAT_TRY(session_configure(&bench->session, call, err));
    if (flags->linger_ms >= 0)
        options->linger_ms = flags->linger_ms;
    if (flags->batch_bytes > 0)
        options->batch_bytes = flags->batch_bytes;
    if (flags->compression >= 0)
        options->compression = (leat_compression)flags->compression;
    if (flags->acks >= 0)
        options->acks = (leat_acks)flags->acks;
    options->context = bench;
    if (flags->rate > 0 && !bench->times_receipts)
        options->on_delivery = on_delivery;
    return session_connect(&bench->session, err);
}

leat_status bench_open(struct bench *bench, struct invocation *call, bool may_create,
                       leat_error *err)
{
    bench->options = call->options;
    LEAT_TRY(check_topic_names(call, &call->arguments, err));
    LEAT_TRY(connect_client(bench, call, err));
    leat_client *client = bench->session.client;
    bench->load = load_new((uint32_t)clock_random(&system_clock));
    bool is_named = call->arguments.count > 0;
    bench->topic = is_named ? call->arguments.items[0]
                            : (const char *)arena_format(&bench->session.text, "leat-bench-%08x",
                                                         bench->load.run)
                                  .data;
    /* A signal waits for the topic to be made, so that it can be deleted again. */
    signals_catch(NULL, NULL);
    if (may_create) {
        int32_t partitions = (int32_t)bench->options->partitions;
        leat_status status =
            leat_create_topic(client, bench->topic, LEAT_NEW_TOPIC(.partitions = partitions), err);
        if (status != LEAT_OK && (status != LEAT_EXISTS || !is_named))
            return status;
        bench->is_temporary = !is_named;
        bench->expected = (uint64_t)(bench->options->warmup + bench->options->count);
    }
    session_stop_on_signal(&bench->session);
    LEAT_TRY(lookup_places(client, bench->topic, LEAT_ALL_PARTITIONS,
                           leat_at(may_create ? LEAT_LATEST : LEAT_EARLIEST, 0), &bench->starts,
                           err));
    bench->tally = (struct tally){.load = &bench->load, .partition_count = bench->starts.count};
    return LEAT_OK;
}

void bench_close(struct bench *bench)
{
    leat_consumer_close(bench->consumer);
    leat_error err;
    if (bench->is_temporary &&
        leat_delete_topic(bench->session.client, bench->topic, &err) != LEAT_OK)
        output_note("warning: topic %s is left behind: %s", bench->topic, err.message);
    session_close(&bench->session);
    tally_free(&bench->tally);
    load_free(&bench->load);
    free(bench->starts.items);
}

static void wait_until_due(const struct bench *bench, uint64_t sequence)
{
    int64_t left_us = due_us(bench, sequence) - clock_now_us(&system_clock);
    if (left_us > 0)
        nanosleep(&(struct timespec){left_us / MICROSECONDS, left_us % MICROSECONDS * 1000}, NULL);
}

static leat_status send_all(struct bench *bench, uint8_t *value, struct progress *progress,
                            leat_error *err)
{
    const struct bench_options *options = bench->options;
    uint8_t key[8];
    leat_record record = {
        .key = bytes_of(options->keys > 0 ? key : NULL, options->keys > 0 ? sizeof key : 0),
        .value = bytes_of(value, (size_t)options->size)};
    for (uint64_t sequence = 0; sequence < bench->expected; sequence++) {
        load_fill(&bench->load, sequence, value, record.value.size);
        if (options->keys > 0)
            store_u64(key, sequence % (uint64_t)options->keys);
        if (options->rate > 0)
            wait_until_due(bench, sequence);
        record.token = (void *)(uintptr_t)sequence;
        LEAT_TRY(leat_send(bench->session.client, bench->topic, &record, err));
        if (options->rate > 0 || sequence % PROGRESS_EVERY == 0) {
            LEAT_TRY(leat_step(bench->session.client, err));
            progress_update(progress, sequence, sequence);
        }
    }
    return leat_flush(bench->session.client, LEAT_FOREVER, err);
}

leat_status bench_send(struct bench *bench, const char *label, leat_error *err)
{
    /* By default a sleep may run 50 us late, which would be counted as latency. */
    prctl(PR_SET_TIMERSLACK, 1UL);
    struct progress progress = {0};
    if (label != NULL)
        progress = progress_start(label, bench->expected);
    uint8_t *value = mem_alloc((size_t)bench->options->size);
    leat_status status = send_all(bench, value, &progress, err);
    free(value);
    progress_finish(&progress);
    return status;
}

leat_status bench_subscribe(struct bench *bench, leat_error *err)
{
    leat_subscription *subscription = &bench->session.subscription;
    subscription->group = subscription->instance_id = NULL;
    subscription->if_gone = LEAT_GONE_FAIL;
    subscription->report_ends = true;
    LEAT_TRY(leat_subscribe(bench->session.client, NULL, subscription, &bench->consumer, err));
    return leat_assign(bench->consumer, bench->starts.items, bench->starts.count, err);
}

struct reading {
    leat_offsets *ends; /* As the reading began. */
    int64_t *positions; /* By partition. */
    uint64_t offsets_left;
    leat_record records[READ_RECORDS];
};

static void advance(struct reading *reading, int32_t partition, int64_t offset)
{
    int64_t step =
        MIN(offset, reading->ends->items[partition].offset) - reading->positions[partition];
    if (step <= 0)
        return;
    reading->positions[partition] += step;
    reading->offsets_left -= (uint64_t)step;
}

static leat_status read_some(struct bench *bench, struct reading *reading, leat_error *err)
{
    const leat_record *records = reading->records;
    size_t count = 0;
    leat_status status = leat_receive_many(bench->consumer, SILENCE_LIMIT_MS, reading->records,
                                           READ_RECORDS, &count, err);
    if (status == LEAT_END) {
        advance(reading, records->partition, records->offset);
        return LEAT_OK;
    }
    LEAT_TRY(status);
    int64_t now_us = clock_now_us(&system_clock);
    for (size_t i = 0; i < count; i++) {
        int64_t sequence;
        LEAT_TRY(tally_add(&bench->tally, &records[i], &sequence, err));
        if (bench->times_receipts && sequence >= 0)
            record_latency(bench, (uint64_t)sequence, now_us);
        bench->bytes_read += records[i].value.size;
    }
    bench->records_read += count;
    advance(reading, records->partition, records[count - 1].offset + 1);
    return LEAT_OK;
}

static leat_status read_all(struct bench *bench, struct reading *reading, const char *label,
                            leat_error *err)
{
    LEAT_TRY(leat_find_offsets(bench->session.client, bench->topic, leat_at(LEAT_LATEST, 0),
                               &reading->ends, err));
    if (reading->ends->count != bench->starts.count)
        return error_set(err, LEAT_INVALID, "the partitions of '%s' changed", bench->topic);
    for (size_t i = 0; i < bench->starts.count; i++) {
        reading->positions[i] = bench->starts.items[i].offset;
        reading->offsets_left +=
            (uint64_t)MAX(reading->ends->items[i].offset - reading->positions[i], 0);
    }

    struct progress progress = progress_start(label, MAX(reading->offsets_left, bench->expected));
    leat_status status = LEAT_OK;
    while (status == LEAT_OK &&
           (reading->offsets_left > 0 || bench->tally.count < bench->expected)) {
        status = read_some(bench, reading, err);
        progress_update(&progress, bench->records_read, bench->records_read);
    }
    progress_finish(&progress);
    if (status == LEAT_OK || status == LEAT_TIMEOUT)
        LEAT_TRY(tally_check(&bench->tally, bench->expected, err));
    return status;
}

leat_status bench_read(struct bench *bench, const char *label, leat_error *err)
{
    struct reading *reading = NEW(struct reading);
    reading->positions = mem_zalloc(bench->starts.count, sizeof *reading->positions);
    leat_status status = read_all(bench, reading, label, err);
    leat_free(reading->ends);
    free(reading->positions);
    free(reading);
    return status;
}
