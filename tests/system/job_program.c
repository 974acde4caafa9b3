/* A stream job for tests to start, stop and kill. Its arguments are NAME=VALUE, as job_rig.py gives
 * them. It reads events {id, k, v, t} from TOPICS.in, and for each k writes the count and the sum
 * of v: in windows of t to TOPICS.windows, and running to TOPICS.totals. */
#include <leat/stream.h>

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define WINDOW_MS 10000
#define MAX_DELAY_MS 1000

static char **arguments;
static leat_pipeline *pipeline;
static _Atomic int64_t failures_left;

/* NULL if it is not given. */
static const char *text(const char *name)
{
    size_t size = strlen(name);
    for (char **word = arguments; *word != NULL; word++)
        if (strncmp(*word, name, size) == 0 && (*word)[size] == '=')
            return *word + size + 1;
    return NULL;
}

static int64_t number(const char *name)
{
    return text(name) == NULL ? 0 : strtoll(text(name), NULL, 10);
}

struct topic_name {
    char text[250];
};

static struct topic_name topic(const char *ending)
{
    struct topic_name name;
    (void)snprintf(name.text, sizeof name.text, "%s.%s", text("topics"), ending);
    return name;
}

static void on_log(void *context, leat_log_level level, const char *line)
{
    (void)context;
    (void)level;
    (void)fprintf(stderr, "%s\n", line);
}

static void on_signal(int signal_number)
{
    (void)signal_number;
    leat_pipeline_stop(pipeline); /* NOLINT(bugprone-signal-handler): it is safe there. */
}

static void check(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context;
    if (leat_get_integer(row, "v") < 0)
        leat_fail(scope, "v is negative");
    else if (atomic_fetch_sub(&failures_left, 1) > 0)
        leat_fail(scope, "failing as told");
    else
        leat_emit_row(scope, NULL, row);
}

static leat_stream *read_events(void)
{
    leat_stream *events = leat_from_topic(
        pipeline, topic("in").text,
        LEAT_SOURCE(.columns = "id integer, k text, v integer, t integer", .time = "t",
                    .max_delay_ms = MAX_DELAY_MS, .until_end = number("until_end"),
                    .brokers = text("source_brokers")));
    leat_stream *checked =
        leat_name(leat_map(leat_name(events, "events"), NULL, check, NULL), "check");
    return number("impure") ? checked : leat_pure(checked);
}

/* `totals` replaces the running aggregates, and is empty to leave them out. `recount` adds a second
 * shuffle, and writes how many keys each window has to TOPICS.keys. */
static void build(void)
{
    const char *both = "count(*) as n, sum(v) as total";
    const char *running = text("totals") == NULL ? both : text("totals");
    leat_stream *keyed = leat_key_by(read_events(), "k");
    leat_stream *windows =
        leat_aggregate(leat_window(keyed, LEAT_WINDOW(.size_ms = WINDOW_MS)), both);
    leat_name(leat_to_topic(leat_name(windows, "windows"), topic("windows").text, NULL),
              "to-windows");
    if (running[0] != '\0')
        leat_name(leat_to_topic(leat_name(leat_aggregate(keyed, running), "totals"),
                                topic("totals").text, NULL),
                  "to-totals");
    if (number("recount")) {
        leat_stream *keys = leat_aggregate(leat_key_by(windows, "window_start"), "count(*) as n");
        leat_name(leat_to_topic(leat_name(keys, "keys"), topic("keys").text, NULL), "to-keys");
    }
}

int main(int count, char **words)
{
    arguments = words + (count > 0);
    failures_left = number("failures");
    struct topic_name dead = topic("dead");
    bool has_dead_letters = number("bad_rows") == LEAT_BAD_ROWS_DEAD_LETTER;
    pipeline = leat_pipeline_new(
        LEAT_PIPELINE(.bad_rows = (leat_bad_rows)number("bad_rows"),
                      .dead_letter_topic = has_dead_letters ? dead.text : NULL,
                      .max_state_bytes = number("max_state_bytes"), .on_log = on_log));
    build();
    (void)signal(SIGTERM, on_signal);

    leat_error err;
    leat_status status = leat_run(
        pipeline,
        LEAT_JOB(.name = text("name"), .brokers = text("brokers"),
                 .client = LEAT_OPTIONS(.metadata_max_age_ms = number("metadata_max_age_ms"),
                                        .no_auto_create = number("no_auto_create")),
                 .parallelism = (int32_t)number("parallelism"),
                 .guarantee = (leat_guarantee)number("guarantee"), .epoch_ms = number("epoch_ms"),
                 .from_snapshot = text("from_snapshot"), .drop_state = number("drop_state"),
                 .no_local_files = number("no_local_files"), .folder = text("folder"),
                 .snapshot_interval_ms = number("snapshot_interval_ms"),
                 .replay_budget_ms = number("replay_budget_ms"),
                 .session_timeout_ms = number("session_timeout_ms"),
                 .restart = (leat_restart)number("restart"),
                 .restart_limit = number("restart_limit"),
                 .restart_delay_ms = number("restart_delay_ms")),
        &err);
    (void)signal(SIGTERM, SIG_IGN);
    leat_pipeline_free(pipeline);
    if (status == LEAT_OK || status == LEAT_STOPPED)
        return printf("%s\n", status == LEAT_OK ? "finished" : "stopped") < 0;
    (void)printf("%s\n", err.message);
    return 1;
}
