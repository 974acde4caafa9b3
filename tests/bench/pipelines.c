/* bench-pipeline: libleat's side of the stream workloads, written as a user would write it. */
#include "tests/bench/sales.h"

#include <leat/stream.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define SALES_SOURCE LEAT_SOURCE(.columns = SALE_COLUMNS, .time = "ts", .in_order = true)

static leat_pipeline *pipeline; /* Global for the signal handler. */

static void on_terminate(int number)
{
    (void)number;
    leat_pipeline_stop(pipeline); /* NOLINT(bugprone-signal-handler) */
}

static double cpu_s(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (double)used.tv_sec + seconds_of(used.tv_nsec);
}

/* For each item: in windows if size_ms is given, and otherwise running. */
static leat_stream *aggregate(leat_stream *sales, const char *aggregates, char **arguments)
{
    leat_stream *groups = leat_key_by(sales, "item");
    int64_t size_ms = argument_number(arguments, "size_ms", 0);
    int64_t slide_ms = argument_number(arguments, "slide_ms", 0);
    if (size_ms > 0)
        groups = leat_window(groups, LEAT_WINDOW(.size_ms = size_ms, .slide_ms = slide_ms));
    return leat_name(leat_aggregate(groups, aggregates), "totals");
}

/* Runs to the end or SIGTERM, and prints the first fields of the report. */
static void run(const leat_job *job)
{
    leat_error err;
    signal(SIGTERM, on_terminate);
    int64_t began_ns = now_ns();
    double cpu_before_s = cpu_s();
    leat_status status = leat_run(pipeline, job, &err);
    check_leat(status == LEAT_STOPPED ? LEAT_OK : status, &err);
    leat_counts counts = {.size = sizeof counts};
    check_leat(leat_get_counts(pipeline, "totals", &counts, &err), &err);
    printf("{\"seconds\": %.6f, \"cpu_s\": %.6f, \"rss_mb\": %.1f, \"state_bytes\": %llu",
           seconds_of(now_ns() - began_ns), cpu_s() - cpu_before_s, peak_rss_mb(),
           (unsigned long long)counts.state_bytes);
}

/* S1, S4 and S6. */
static void topic_to_topic(char **arguments)
{
    leat_stream *sales = leat_from_topic(pipeline, argument_text(arguments, "input"), SALES_SOURCE);
    const char *output = argument_text(arguments, "output");
    leat_to_topic(aggregate(sales, "count(*) as sales, sum(price) as total", arguments), output,
                  NULL);
    run(LEAT_JOB(.name = output, .brokers = argument_text(arguments, "broker"),
                 .folder = argument_text(arguments, "folder"),
                 .epoch_ms = argument_number(arguments, "epoch_ms", 0),
                 .replay_budget_ms = argument_number(arguments, "replay_budget_ms", 0)));
}

/* S3. */
static void file_to_files(char **arguments)
{
    leat_stream *sales =
        leat_from_files(pipeline, argument_text(arguments, "file"), SALES_SOURCE, NULL);
    leat_to_files(aggregate(sales, "sum(price) as total", arguments),
                  argument_text(arguments, "output"), NULL, NULL);
    run(NULL);
}

static void digest_row(void *context, leat_row_change change, const leat_row *row,
                       leat_scope *scope)
{
    enum {
        ITEM,
        WINDOW_START,
        WINDOW_END,
        TOTAL,
        MOST
    };
    if (change != LEAT_INSERT)
        leat_fail(scope, "a result is not final");
    leat_bytes item = leat_get_at(row, ITEM).bytes;
    size_t prefix = strlen(ITEM_PREFIX);
    digest_add(context, (struct result){.item = leading_number(bytes_of(
                                            (const char *)item.data + prefix, item.size - prefix)),
                                        .start_ms = leat_get_at(row, WINDOW_START).integer,
                                        .total = leat_get_at(row, TOTAL).integer,
                                        .most = leat_get_at(row, MOST).integer});
}

/* S5. There are too many results to write them anywhere. */
static void hop_into_digest(leat_stream *sales, char **arguments)
{
    struct digest digest = {0};
    leat_for_each(aggregate(sales, "sum(price) as total, max(price) as most", arguments),
                  digest_row, &digest);
    run(NULL);
    printf(", ");
    digest_print(&digest);
}

static void hop_over_file(char **arguments)
{
    hop_into_digest(leat_from_files(pipeline, argument_text(arguments, "file"), SALES_SOURCE, NULL),
                    arguments);
}

struct maker {
    struct sales sales;
    struct buffer *names; /* Of each item. */
    leat_value row[3];
    /* leat_emit(), or a stand-in while the cost of making rows is measured. */
    void (*volatile emit)(leat_scope *scope, const leat_value *values, size_t count);
};

static void make_sale(void *context, int64_t number, leat_scope *scope)
{
    struct maker *maker = context;
    struct sale sale = sale_at(&maker->sales, number);
    maker->row[0].integer = sale.time_ms;
    maker->row[1].bytes = buffer_bytes(&maker->names[sale.item]);
    maker->row[2].integer = sale.price;
    maker->emit(scope, maker->row, COUNT_OF(maker->row));
}

static void emit_nothing(leat_scope *scope, const leat_value *values, size_t count)
{
    (void)scope, (void)values, (void)count;
}

static void hop_over_generated(char **arguments)
{
    struct maker maker = {.sales = sales_of(arguments),
                          .row = {leat_timestamp(0), leat_text(leat_str("")), leat_integer(0)},
                          .emit = emit_nothing};
    maker.names = mem_zalloc((size_t)maker.sales.items, sizeof *maker.names);
    for (int64_t item = 0; item < maker.sales.items; item++)
        item_write(item, &maker.names[item]);

    double before_s = cpu_s();
    for (int64_t number = 0; number < maker.sales.until; number++)
        make_sale(&maker, number, NULL);
    double making_s = cpu_s() - before_s;

    maker.emit = leat_emit;
    const leat_generator *generator =
        LEAT_GENERATOR(.generate = make_sale, .context = &maker, .count = maker.sales.until);
    hop_into_digest(leat_from_generator(pipeline, "sales", SALES_SOURCE, generator), arguments);
    printf(", \"making_cpu_s\": %.6f", making_s);
    for (int64_t item = 0; item < maker.sales.items; item++)
        buffer_free(&maker.names[item]);
    free(maker.names);
}

int main(int count, char **arguments)
{
    const char *mode = count > 1 ? arguments[1] : "";
    pipeline = leat_pipeline_new(NULL);
    if (strcmp(mode, "job") == 0)
        topic_to_topic(arguments);
    else if (strcmp(mode, "sum") == 0)
        file_to_files(arguments);
    else if (strcmp(mode, "hop-file") == 0)
        hop_over_file(arguments);
    else if (strcmp(mode, "hop-generated") == 0)
        hop_over_generated(arguments);
    else
        die("usage: job broker= input= output= folder= [size_ms=] [epoch_ms=] [replay_budget_ms=] "
            "|\n"
            "sum file= output= size_ms= | hop-file file= size_ms= slide_ms= |\n"
            "hop-generated size_ms= slide_ms= until= start_ms= per_s= items=");
    puts("}");
    signal(SIGTERM, SIG_DFL);
    leat_pipeline_free(pipeline);
    return 0;
}
