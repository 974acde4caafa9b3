/* `leat cluster recover`: shows what a surviving folder lacks, asks, and makes it a cluster. */
#include "broker/broker.h"
#include "broker/cluster/recover.h"
#include "broker/cluster/topic_name.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "tools/cli/cluster.h"
#include "tools/cli/output.h"
#include "tools/cli/render.h"

#include <inttypes.h>
#include <stdio.h>

struct options {
    const char *data;
    bool yes;
};

/* "0-3, 7" */
static void put_numbers(struct buffer *out, struct wire_int32s numbers)
{
    for (size_t first = 0, last = 0; first < numbers.count; first = ++last) {
        while (last + 1 < numbers.count && numbers.items[last + 1] == numbers.items[last] + 1)
            last++;
        last = last == first + 1 ? first : last;
        buffer_format(out, "%s%d", first > 0 ? ", " : "", numbers.items[first]);
        if (last > first)
            buffer_format(out, "-%d", numbers.items[last]);
    }
}

static const char *shortfall_text(const struct shortfall *shortfall)
{
    bool offsets = bytes_is(shortfall->topic, OFFSETS_TOPIC);
    switch (shortfall->kind) {
    case SHORTFALL_ABSENT:
        return offsets
                   ? "missing, as this node had no copy. The groups kept there lose their offsets."
                   : "missing, as this node had no copy. It starts again empty.";
    case SHORTFALL_OUT_OF_SYNC:
        return offsets ? "stale, as this node was out of sync. Groups may go back to older offsets."
                       : "stale, as this node was out of sync. The newest records are lost.";
    case SHORTFALL_UNSYNCED:
        return "may be stale, as this node stopped before it had synced all that it held.";
    case SHORTFALL_UNDELETED:
        return "was being deleted, and is kept.";
    }
    return "";
}

static void put_held_offsets(struct buffer *out, const struct recover_report *report)
{
    if (report->held_offsets.count > 0)
        buffer_format(out,
                      "\nCommitted offsets beyond the end of their partition, which go back:\n");
    for (size_t i = 0; i < report->held_offsets.count; i++) {
        const struct held_offset *held = &report->held_offsets.items[i];
        buffer_format(out, "  group ");
        render_visible(out, held->group);
        buffer_format(out, ", %.*s-%d: from %" PRId64 " to %" PRId64 "\n", BYTES_ARG(held->topic),
                      held->partition, held->committed, held->end);
    }
}

static void put_losses(struct buffer *out, const struct recover_report *report)
{
    bool any = report->shortfalls.count + report->damage.count > 0;
    buffer_format(out, "\n%s\n",
                  any ? "Known to be missing or stale:"
                      : "Nothing is known to be missing or stale.");
    for (size_t i = 0; i < report->shortfalls.count; i++) {
        const struct shortfall *shortfall = &report->shortfalls.items[i];
        buffer_format(out, "  %.*s", BYTES_ARG(shortfall->topic));
        if (shortfall->partitions.count > 0)
            buffer_format(out, ", partition%s ", plural(shortfall->partitions.count));
        put_numbers(out, shortfall->partitions);
        buffer_format(out, ": %s\n", shortfall_text(shortfall));
    }
    for (size_t i = 0; i < report->damage.count; i++) {
        buffer_format(out, "  Damaged, so ");
        render_visible(out, report->damage.items[i]);
        buffer_format(out, "\n");
    }
}

static leat_status show_findings(const char *folder, const struct recover_report *report,
                                 leat_error *err)
{
    struct buffer out = {0};
    render_visible(&out, leat_str(folder));
    buffer_format(&out,
                  " is node %d of cluster %s. It knows %zu topic%s with %zu partition%s, and holds "
                  "%s of records and %zu committed offset%s.\n",
                  report->node, uuid_format(report->former_cluster).text, report->topic_count,
                  plural(report->topic_count), report->partition_count,
                  plural(report->partition_count), render_size((double)report->bytes).text,
                  report->offset_count, plural(report->offset_count));
    put_losses(&out, report);
    put_held_offsets(&out, report);
    buffer_format(&out, "\nAny copy may be behind: this node cannot know what the others "
                        "acknowledged after it stopped. Recover from the one that ran last.\n");
    if (report->other_nodes.count > 0) {
        buffer_format(&out, "The old nodes (");
        put_numbers(&out, report->other_nodes);
        buffer_format(&out, ") must stay stopped. This node will refuse them, but together they "
                            "could go on as a second cluster.\n");
    }
    return output_take(&out, err);
}

static leat_status show_outcome(const char *folder, const struct recover_report *foreseen,
                                const struct recover_report *report, leat_error *err)
{
    struct buffer out = {0};
    if (report->shortfalls.count != foreseen->shortfalls.count ||
        report->held_offsets.count != foreseen->held_offsets.count) {
        buffer_format(&out, "\nThe journal held more than the first look could see.\n");
        put_losses(&out, report);
        put_held_offsets(&out, report);
    }
    buffer_format(
        &out, "\nRecovered, as the only node of cluster %s. Start it without --peers or --join:\n",
        uuid_format(report->new_cluster).text);
    buffer_format(&out, "  leat serve --node-id %d --peer-listen HOST:PORT --data ", report->node);
    render_visible(&out, leat_str(folder));
    buffer_format(&out, "\nThen add nodes with empty folders and --join, and give each topic its "
                        "replicas back with `leat topic alter TOPIC --replicas 3`.\n");
    return output_take(&out, err);
}

static leat_status ask(leat_error *err)
{
    output_note("Make it a cluster of one? This cannot be undone. Type yes to go on:");
    char line[64] = "";
    if (fgets(line, sizeof line, stdin) == NULL)
        return error_set(err, LEAT_REFUSED, "nothing was changed: answer yes, or give --yes");
    leat_bytes answer = text_trim(leat_str(line));
    if (!text_equal_ignoring_case(answer, leat_str("yes")) &&
        !text_equal_ignoring_case(answer, leat_str("y")))
        return error_set(err, LEAT_REFUSED, "nothing was changed");
    return LEAT_OK;
}

static leat_status recover_with(const struct options *flags, const struct recover_options *options,
                                leat_error *err)
{
    struct recover_report foreseen = {0};
    struct recover_report found = {0};
    leat_status status = recover_look(options, &foreseen, err);
    if (status == LEAT_OK)
        status = show_findings(flags->data, &foreseen, err);
    if (status == LEAT_OK && !flags->yes)
        status = ask(err);
    if (status == LEAT_OK)
        status = recover_folder(options, &found, err);
    if (status == LEAT_OK)
        status = show_outcome(flags->data, &foreseen, &found, err);
    recover_report_free(&foreseen);
    recover_report_free(&found);
    return status;
}

static void note(void *context, leat_log_level level, const char *line)
{
    (void)context;
    (void)level;
    output_note("%s", line);
}

static leat_status recover(struct invocation *call, leat_error *err)
{
    const struct options *flags = call->options;
    if (flags->data == NULL)
        return command_misuse(call, err, "name the surviving node's folder with --data");
    struct settings settings;
    struct logger logger = {.write = note, .level = LEAT_LOG_WARNING};
    struct recover_options options = {
        .settings = &settings, .clock = &system_clock, .logger = &logger};
    LEAT_TRY(posix_fs_open(flags->data, false, &options.fs, err));
    options.workers = thread_pool_new("disk", BROKER_DISK_THREADS);
    settings_init(&settings);
    leat_status status = settings_finish(&settings, err);
    if (status == LEAT_OK)
        status = recover_with(flags, &options, err);
    settings_free(&settings);
    thread_pool_free(options.workers);
    posix_fs_close(options.fs);
    return status;
}

static const struct flag flags[] = {
    {FLAG("data", 0, FLAG_TEXT, struct options, data), .value_name = "DIR",
     .help = "The surviving node's data folder; its broker must be stopped"},
    {FLAG("yes", 0, FLAG_SWITCH, struct options, yes), .help = "Go on without asking"},
    {0},
};

const struct command cluster_recover_command = {
    .name = "recover",
    .summary = "Make one surviving data folder a cluster of one",
    .description =
        "For when most of a cluster's nodes are gone for good. Lists what the folder is known to "
        "lack, and asks before it changes anything. The folder then serves its records and "
        "committed offsets as a new cluster, which refuses the old nodes and can grow again.\n\n"
        "If the other nodes can be started, start them instead: that loses nothing.",
    .examples = "leat cluster recover --data /var/lib/leat\n",
    .flags = flags,
    .options_size = sizeof(struct options),
    .run = recover,
};
