/* flow-runner NAME=VALUE...: one source, perhaps windows, and one sink.
 * SIGTERM stops it. On standard error it gives the log, and at the end the counts as JSON. */
#include <leat/stream.h>

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static char **words;
static leat_pipeline *pipeline;

static const char *text(const char *name)
{
    size_t size = strlen(name);
    for (char **word = words; *word != NULL; word++)
        if (strncmp(*word, name, size) == 0 && (*word)[size] == '=')
            return *word + size + 1;
    return NULL;
}

static int64_t number(const char *name)
{
    return text(name) == NULL ? 0 : strtoll(text(name), NULL, 10);
}

static void stop(int signal_number)
{
    (void)signal_number;
    leat_pipeline_stop(pipeline); /* NOLINT(bugprone-signal-handler): it is made for this. */
}

static void log_line(void *context, leat_log_level level, const char *line)
{
    (void)context;
    (void)level;
    (void)fprintf(stderr, "%s\n", line);
}

static leat_stream *source(const leat_options *client)
{
    leat_source options = {sizeof options,
                           .columns = text("columns"),
                           .time = text("time"),

                           .max_delay_ms = number("delay"),
                           .in_order = text("delay") != NULL && number("delay") == 0,
                           .idle_ms = number("idle")};
    if (text("files") != NULL)
        return leat_from_files(
            pipeline, text("files"), &options,
            LEAT_FILES(.follow = number("follow") ? LEAT_FOLLOW_LINES : LEAT_FOLLOW_NOTHING,
                       .scan_ms = 20));
    options.until_end = number("until_end");
    options.from = leat_at(number("last") > 0 ? LEAT_BEFORE_END : LEAT_EARLIEST, number("last"));
    options.brokers = text("source_brokers");
    options.client = options.brokers == NULL ? NULL : client;
    return leat_from_topic(pipeline, text("topics"), &options);
}

static leat_stream *compute(leat_stream *rows)
{
    if (text("key") != NULL)
        rows = leat_key_by(rows, text("key"));
    if (text("aggregates") == NULL)
        return rows;
    rows = leat_window(rows, LEAT_WINDOW(.size_ms = number("size"), .slide_ms = number("slide"),
                                         .gap_ms = number("gap"), .lateness_ms = number("lateness"),
                                         .time_zone = text("zone")));
    rows = leat_name(leat_aggregate(rows, text("aggregates")), "windows");
    if (text("late_folder") != NULL)
        leat_to_files(leat_late_rows(rows), text("late_folder"), NULL, NULL);
    return rows;
}

static void show_counts(const char *name)
{
    leat_counts counts = {.size = sizeof counts};
    if (leat_get_counts(pipeline, name, &counts, NULL) == LEAT_OK)
        (void)fprintf(stderr,
                      "{\"name\":\"%s\",\"in\":%" PRIu64 ",\"out\":%" PRIu64 ",\"late\":%" PRIu64
                      ",\"bad\":%" PRIu64 "}\n",
                      name, counts.rows_in, counts.rows_out, counts.late, counts.bad);
}

int main(int count, char **arguments)
{
    (void)count;
    words = arguments + 1;
    const leat_options *client = LEAT_OPTIONS(.metadata_max_age_ms = 100);
    pipeline = leat_pipeline_new(LEAT_PIPELINE(.on_log = log_line));
    leat_stream *rows = compute(leat_name(source(client), "input"));
    if (text("to_topic") != NULL)
        leat_to_topic(rows, text("to_topic"), NULL);
    else if (text("to_files") != NULL)
        leat_to_files(rows, text("to_files"), NULL,
                      LEAT_ROLLING(.bytes = number("roll"), .age_ms = LEAT_FOREVER));
    else
        leat_print(rows, NULL);

    (void)signal(SIGTERM, stop);
    leat_error err;
    leat_status status =
        leat_run(pipeline,
                 LEAT_JOB(.name = text("job"), .brokers = text("brokers"), .client = client,
                          .parallelism = (int32_t)number("parallelism"), .epoch_ms = 20,
                          .no_local_files = true),
                 &err);
    (void)signal(SIGTERM, SIG_IGN);
    bool has_failed = status != LEAT_OK && status != LEAT_STOPPED;
    if (has_failed)
        (void)fprintf(stderr, "%s\n", err.message);
    show_counts("input");
    show_counts("windows");
    leat_pipeline_free(pipeline);
    return has_failed ? 1 : 0;
}
