/* `leat mirror`: its flags, and what it shows. tools/mirror does the work. */
#include "client/core/topic_name.h"
#include "common/base/clock.h"
#include "common/base/error.h"
#include "tools/cli/output.h"
#include "tools/cli/progress.h"
#include "tools/cli/render.h"
#include "tools/cli/session.h"
#include "tools/cli/signals.h"
#include "tools/mirror/copier.h"

#define LINE_PAUSE_MS 5000

struct mirror_options {
    struct connect_options from;
    bool promote;
    bool force;
};

#define OPTION(name, kind, field) FLAG(name, 0, kind, struct mirror_options, field)

struct mirroring {
    struct session source;
    struct session target;
    struct progress bar;
    struct copier_progress latest;
    struct copier_progress shown;
    int64_t shown_ms;
    bool was_delayed;
};

static void show_note(void *context, const char *line)
{
    (void)context;
    output_note("%s", line);
}

static void show_line(struct mirroring *run)
{
    const struct copier_progress *now = &run->latest;
    output_note("%zu topic%s, %zu group%s: %s record%s copied, lag %s", now->topics,
                plural(now->topics), now->groups, plural(now->groups),
                render_count(now->records).text, plural(now->records),
                now->lag < 0 ? "unknown" : render_count((uint64_t)now->lag).text);
    run->shown = *now;
    run->shown_ms = clock_now_ms(&system_clock);
}

/* A bar until it first catches up. A line then, at once for new topics or groups, and now and
 * again while anything else changes. */
static void show_progress(void *context, const struct copier_progress *now)
{
    struct mirroring *run = context;
    const struct copier_progress *shown = &run->shown;
    run->latest = *now;
    if (now->delay != NULL && !run->was_delayed)
        output_note("warning: still trying: %s", now->delay);
    if (now->delay == NULL && run->was_delayed)
        output_note("going on");
    run->was_delayed = now->delay != NULL;
    if (now->delay != NULL)
        run->latest.lag = -1;

    bool has_caught_up = run->latest.lag == 0 && shown->lag != 0;
    if (has_caught_up)
        progress_finish(&run->bar);
    run->bar.total = now->lag < 0 ? 0 : now->records + (uint64_t)now->lag;
    progress_update(&run->bar, now->records, now->records);
    bool is_news = now->topics != shown->topics || now->groups != shown->groups;
    bool differs = is_news || now->records != shown->records || run->latest.lag != shown->lag;
    bool is_due = clock_now_ms(&system_clock) - run->shown_ms >= LINE_PAUSE_MS ||
                  (is_news && run->latest.lag == 0);
    if (has_caught_up || (differs && is_due && !run->bar.enabled))
        show_line(run);
}

static void stop_both(void *context)
{
    struct mirroring *run = context;
    leat_stop(run->target.client);
    leat_stop(run->source.client);
}

static void log_source_warnings(void *context, leat_log_level level, const char *line)
{
    (void)context;
    if (level <= LEAT_LOG_WARNING)
        output_note("warning: the source: %s", line);
}

static leat_status connect_source(struct invocation *call, struct session *source, leat_error *err)
{
    const struct mirror_options *options = call->options;
    LEAT_TRY(session_configure(source, &(struct invocation){.connect = options->from}, err));
    if (source->options.brokers == NULL)
        return command_misuse(call, err, "--from must name the brokers to copy from");
    source->options.on_log = log_source_warnings;
    if (leat_connect(NULL, &source->options, &source->client, err) == LEAT_OK)
        return LEAT_OK;
    if (options->promote && err->status == LEAT_NETWORK)
        return error_wrap(err, "the lag cannot be confirmed (--force promotes without the source)");
    return error_wrap(err, "the source");
}

static leat_status list_topics(struct invocation *call, struct buffer *list, leat_error *err)
{
    leat_error cause;
    for (size_t i = 0; i < call->arguments.count; i++) {
        if (topic_check_list(call->arguments.items[i], &cause) != LEAT_OK)
            return command_misuse(call, err, "%s", cause.message);
        buffer_format(list, "%s%s", i > 0 ? "," : "", call->arguments.items[i]);
    }
    return LEAT_OK;
}

static leat_status mirror(struct invocation *call, struct mirroring *run, const char *topics,
                          struct copier **copier, leat_error *err)
{
    const struct mirror_options *options = call->options;
    if (options->force && !options->promote)
        return command_misuse(call, err, "--force goes with --promote");
    LEAT_TRY(session_configure(&run->target, call, err));
    if (!options->force)
        LEAT_TRY(connect_source(call, &run->source, err));
    LEAT_TRY(session_connect(&run->target, err));
    signals_catch(stop_both, run);
    *copier = copier_new(&(struct copier_options){run->source.client, run->target.client, topics,
                                                  show_note, show_progress, run});
    if (options->force)
        return copier_force(*copier, err);
    run->bar = progress_start("copying", 0);
    run->shown_ms = clock_now_ms(&system_clock);
    leat_status status =
        options->promote ? copier_promote(*copier, err) : copier_follow(*copier, err);
    progress_finish(&run->bar);
    if (options->promote || signals_received() == 0)
        return status;
    show_line(run);
    return LEAT_OK;
}

static leat_status run_mirror(struct invocation *call, leat_error *err)
{
    struct mirroring run = {.latest.lag = -1, .shown.lag = -1};
    struct buffer topics = {0};
    struct copier *copier = NULL;
    leat_status status = list_topics(call, &topics, err);
    if (status == LEAT_OK)
        status = mirror(call, &run, (const char *)topics.data, &copier, err);
    session_close(&run.source);
    session_close(&run.target);
    copier_free(copier);
    buffer_free(&topics);
    return status;
}

const struct command mirror_command = {
    .name = "mirror",
    .summary = "Copy topics and groups from another cluster, and keep following",
    .arguments = "[TOPIC...]",
    .description =
        "Copies topics, their settings and groups' offsets from a Kafka or Leat cluster to the one "
        "that -b names, and follows until it is stopped. With no TOPIC it copies all, those that "
        "appear later too. A TOPIC may be a pattern. Run it again to go on where it was.\n"
        "Records keep their keys, headers, times, partitions and offsets. Only committed records "
        "are copied. Nobody else can write to a copy until --promote.\n"
        "If the target is Kafka, offsets are translated, and other writers are not barred.",
    .examples = "leat mirror --from kafka1:9092\n"
                "leat mirror --from kafka1:9092 --promote\n"
                "leat mirror --from leat1:9092 -b kafka1:9092 orders 'clicks.**'\n",
    .max_arguments = ANY_NUMBER,
    .flags =
        (const struct flag[]){
            {OPTION("from", FLAG_TEXT, from.brokers), .value_name = "HOST:PORT,...",
             .help = "Brokers of the cluster to copy from."},
            {OPTION("from-config", FLAG_TEXT, from.config), .value_name = "FILE",
             .help = "A Kafka client's properties file, for that cluster."},
            {OPTION("promote", FLAG_SWITCH, promote),
             .help = "Copy what is left, confirm that the lag is zero and the source at rest, open "
                     "the copies to writers, and exit."},
            {OPTION("force", FLAG_SWITCH, force),
             .help = "With --promote, for a source that is gone for good: confirm nothing."},
            {0},
        },
    .options_size = sizeof(struct mirror_options),
    .connects = true,
    .run = run_mirror,
};
