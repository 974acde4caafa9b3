/* `leat bench`: what is timed, and how it is reported. A run whose records do not all come back
 * intact prints no figures. */
#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/thread.h"
#include "tools/cli/bench_run.h"
#include "tools/cli/output.h"
#include "tools/cli/render.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

/* So that a sequence number times a million fits in 63 bits. */
#define MAX_RECORDS INT64_C(1000000000000)

struct figures {
    uint64_t records;
    uint64_t bytes;
    double seconds;
    double cpu_seconds;
};

static double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void start_timing(struct bench *bench, struct figures *figures)
{
    figures->records = bench->expected;
    figures->bytes = bench->expected * (uint64_t)bench->options->size;
    figures->cpu_seconds = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    figures->seconds = seconds_on(CLOCK_MONOTONIC);
    bench->started_us = clock_now_us(&system_clock);
}

static void stop_timing(struct figures *figures)
{
    figures->seconds = MAX(seconds_on(CLOCK_MONOTONIC) - figures->seconds, 1e-6);
    figures->cpu_seconds = MAX(seconds_on(CLOCK_PROCESS_CPUTIME_ID) - figures->cpu_seconds, 1e-6);
}

static const struct {
    const char *json_name;
    const char *name;
    double fraction;
} quantiles[] = {{"p50", "p50", 0.5},
                 {"p90", "p90", 0.9},
                 {"p99", "p99", 0.99},
                 {"p999", "p99.9", 0.999},
                 {"max", "max", 1}};

static void put_json(const struct bench *bench, const struct figures *figures, struct buffer *out)
{
    double records = (double)figures->records;
    buffer_format(out,
                  "{\"records\":%" PRIu64 ",\"bytes\":%" PRIu64 ",\"partitions\":%zu,"
                  "\"seconds\":%.6f,\"records_per_second\":%.1f,\"bytes_per_second\":%.1f,"
                  "\"cpu_seconds\":%.6f,\"records_per_cpu_second\":%.1f",
                  figures->records, figures->bytes, bench->starts.count, figures->seconds,
                  records / figures->seconds, (double)figures->bytes / figures->seconds,
                  figures->cpu_seconds, records / figures->cpu_seconds);
    if (bench->options->rate > 0) {
        buffer_format(out, ",\"latency_us\":{\"count\":%" PRIu64,
                      counter_get(&bench->latency_us.count));
        for (size_t i = 0; i < COUNT_OF(quantiles); i++)
            buffer_format(out, ",\"%s\":%" PRIu64, quantiles[i].json_name,
                          histogram_quantile(&bench->latency_us, quantiles[i].fraction));
        buffer_u8(out, '}');
    }
    buffer_text(out, "}\n");
}

static void put_text(const struct bench *bench, const struct figures *figures, struct buffer *out)
{
    double records = (double)figures->records;
    buffer_format(out, "records     %s (%s, %zu partition%s), checked\n",
                  render_count(figures->records).text, render_size((double)figures->bytes).text,
                  bench->starts.count, plural(bench->starts.count));
    buffer_format(out, "time        %.3f s\n", figures->seconds);
    buffer_format(out, "throughput  %s records/s, %s/s\n",
                  render_count((uint64_t)(records / figures->seconds)).text,
                  render_size((double)figures->bytes / figures->seconds).text);
    buffer_format(out, "client CPU  %.3f s, %s records per CPU-second\n", figures->cpu_seconds,
                  render_count((uint64_t)(records / figures->cpu_seconds)).text);
    if (bench->options->rate == 0)
        return;
    buffer_text(out, "latency   ");
    for (size_t i = 0; i < COUNT_OF(quantiles); i++)
        buffer_format(out, "  %s %.3f", quantiles[i].name,
                      (double)histogram_quantile(&bench->latency_us, quantiles[i].fraction) / 1000);
    buffer_text(out, " ms\n");
}

typedef leat_status measurement(struct bench *bench, struct invocation *call,
                                struct figures *figures, leat_error *err);

static leat_status run(struct invocation *call, measurement *measure, leat_error *err)
{
    struct bench *bench = NEW(struct bench);
    struct figures figures = {0};
    leat_status status = measure(bench, call, &figures, err);
    if (status == LEAT_OK) {
        struct buffer out = {0};
        (bench->options->json ? put_json : put_text)(bench, &figures, &out);
        status = output_take(&out, err);
    }
    bench_close(bench);
    free(bench);
    return status == LEAT_STOPPED ? error_set(err, status, "interrupted") : status;
}

static leat_status measure_produce(struct bench *bench, struct invocation *call,
                                   struct figures *figures, leat_error *err)
{
    LEAT_TRY(bench_open(bench, call, true, err));
    start_timing(bench, figures);
    LEAT_TRY(bench_send(bench, "produce", err));
    stop_timing(figures);
    LEAT_TRY(bench_subscribe(bench, err));
    return bench_read(bench, "check", err);
}

static leat_status measure_consume(struct bench *bench, struct invocation *call,
                                   struct figures *figures, leat_error *err)
{
    bool must_fill = call->arguments.count == 0;
    LEAT_TRY(bench_open(bench, call, must_fill, err));
    if (must_fill)
        LEAT_TRY(bench_send(bench, "fill", err));
    start_timing(bench, figures);
    LEAT_TRY(bench_subscribe(bench, err));
    LEAT_TRY(bench_read(bench, "consume", err));
    stop_timing(figures);
    figures->records = bench->records_read;
    figures->bytes = bench->bytes_read;
    if (figures->records == 0)
        return error_set(err, LEAT_INVALID,
                         "topic '%s' is empty; fill it with 'leat bench produce'", bench->topic);
    return LEAT_OK;
}

struct sender {
    struct bench *bench;
    leat_status status;
    leat_error err;
};

/* Each side stops the client when it fails, so that the other does not wait for it. */
static void *send_on_schedule(void *context)
{
    struct sender *sender = context;
    sender->status = bench_send(sender->bench, NULL, &sender->err);
    if (sender->status != LEAT_OK)
        leat_stop(sender->bench->session.client);
    return NULL;
}

static leat_status measure_latency(struct bench *bench, struct invocation *call,
                                   struct figures *figures, leat_error *err)
{
    bench->times_receipts = true;
    LEAT_TRY(bench_open(bench, call, true, err));
    LEAT_TRY(bench_subscribe(bench, err));
    start_timing(bench, figures);
    struct sender sender = {.bench = bench};
    pthread_t thread;
    LEAT_TRY(thread_start(&thread, "bench-send", send_on_schedule, &sender, err));
    leat_status status = bench_read(bench, "latency", err);
    if (status != LEAT_OK)
        leat_stop(bench->session.client);
    pthread_join(thread, NULL);
    stop_timing(figures);
    if (sender.status != LEAT_OK && (status == LEAT_OK || status == LEAT_STOPPED))
        return error_copy(err, &sender.err);
    return status;
}

static leat_status run_produce(struct invocation *call, leat_error *err)
{
    return run(call, measure_produce, err);
}

static leat_status run_consume(struct invocation *call, leat_error *err)
{
    return run(call, measure_consume, err);
}

static leat_status run_latency(struct invocation *call, leat_error *err)
{
    return run(call, measure_latency, err);
}

/* In the order of leat_compression and leat_acks. */
static const char *const compressions[] = {"none", "gzip", "snappy", "lz4", "zstd", NULL};
static const char *const acks[] = {"all", "1", "0", NULL};

#define OPTION(name, letter, kind, field) FLAG(name, letter, kind, struct bench_options, field)

/* clang-format off */
#define BENCH_FLAGS(default_count, ...) (const struct flag[]){ \
    {OPTION("count", 'n', FLAG_NUMBER, count), .value_name = "COUNT", .min = 1, \
     .max = MAX_RECORDS, .help = "Records to send (default " default_count ")."}, \
    {OPTION("size", 's', FLAG_NUMBER, size), .value_name = "BYTES", .min = LOAD_MIN_BYTES, \
     .max = LOAD_MAX_BYTES, .help = "The size of each value (default 100)."}, \
    __VA_ARGS__ \
    {OPTION("keys", 0, FLAG_NUMBER, keys), .value_name = "COUNT", \
     .help = "Cycle through this many keys (default: no keys)."}, \
    {OPTION("partitions", 'p', FLAG_NUMBER, partitions), .value_name = "COUNT", .min = 1, \
     .max = INT32_MAX, .help = "For a topic that has to be created (default 1)."}, \
    {OPTION("compression", 0, FLAG_CHOICE, compression), .choices = compressions, \
     .help = "How to compress batches (default none)."}, \
    {OPTION("acks", 0, FLAG_CHOICE, acks), .choices = acks, \
     .help = "Which replicas must answer (default all)."}, \
    {OPTION("linger-ms", 0, FLAG_NUMBER, linger_ms), .value_name = "MS", .max = 10000, \
     .help = "How long a batch waits to fill (default 5, or 0 at a fixed rate)."}, \
    {OPTION("batch-bytes", 0, FLAG_NUMBER, batch_bytes), .value_name = "BYTES", .min = 1, \
     .max = LOAD_MAX_BYTES, .help = "The most in one batch (default 262144)."}, \
    {OPTION("json", 0, FLAG_SWITCH, json), .help = "Print JSON."}, \
    {0}}
#define RATE_FLAG(text) \
    {OPTION("rate", 0, FLAG_NUMBER, rate), .value_name = "PER_SECOND", .min = 1, \
     .max = 1000000000, .help = (text)},
#define WARMUP_FLAG \
    {OPTION("warmup", 0, FLAG_NUMBER, warmup), .value_name = "COUNT", .max = MAX_RECORDS, \
     .help = "Records to send first, whose latency is left out (default 1000)."},
#define BENCH_COMMAND(...) \
    .arguments = "[TOPIC]", .max_arguments = 1, .connects = true, \
    .options_size = sizeof(struct bench_options), \
    .defaults = &(const struct bench_options){ \
        .size = 100, .partitions = 1, .linger_ms = -1, .compression = -1, .acks = -1, __VA_ARGS__}
/* clang-format on */

#define TOPIC_HELP                                                                              \
    " The records stay in TOPIC, which is created if need be. Without one it uses a temporary " \
    "topic."

static const struct command produce_benchmark = {
    .name = "produce",
    .summary = "Measure how fast records are acknowledged",
    .description = "Times the sending of records, up to the last acknowledgement, then reads them "
                   "back and checks them." TOPIC_HELP,
    .examples = "leat bench produce\n"
                "leat bench produce -n 200000 --size 1000 --compression lz4 -p 8 --keys 1000\n"
                "leat bench produce -n 50000 --rate 10000 --json\n",
    .flags = BENCH_FLAGS(
        "1000000", RATE_FLAG("Send at this rate, and report the latency of acknowledgements.")),
    BENCH_COMMAND(.count = 1000000),
    .run = run_produce,
};

static const struct command consume_benchmark = {
    .name = "consume",
    .summary = "Measure how fast a topic is read",
    .description = "Times the reading of all of TOPIC, and checks every record that 'leat bench' "
                   "wrote. Without a TOPIC it first fills a temporary one, which is what the flags "
                   "about sending are for.",
    .examples = "leat bench consume\n"
                "leat bench consume orders --json\n",
    .flags = BENCH_FLAGS("1000000", ),
    BENCH_COMMAND(.count = 1000000),
    .run = run_consume,
};

static const struct command latency_benchmark = {
    .name = "latency",
    .summary = "Measure the time from producer to consumer",
    .description = "Sends records at a fixed rate while reading them, and measures each from when "
                   "it was due to be sent until it is received." TOPIC_HELP,
    .examples = "leat bench latency\n"
                "leat bench latency --rate 10000 -n 100000 --json\n",
    .flags = BENCH_FLAGS("5000", RATE_FLAG("Records a second (default 1000).") WARMUP_FLAG),
    BENCH_COMMAND(.count = 5000, .rate = 1000, .warmup = 1000),
    .run = run_latency,
};

const struct command bench_command = {
    .name = "bench",
    .summary = "Measure a broker's throughput and latency",
    .examples = "leat bench produce\n"
                "leat bench latency --rate 10000\n",
    .subcommands = (const struct command *const[]){&produce_benchmark, &consume_benchmark,
                                                   &latency_benchmark, NULL},
};
