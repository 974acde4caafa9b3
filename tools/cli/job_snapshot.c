/* `leat job snapshot`: named snapshots. */
#include "tools/cli/job.h"

#include "client/format/timestamp.h"
#include "tools/cli/listing.h"
#include "tools/cli/output.h"
#include "tools/cli/render.h"

struct snapshot_options {
    bool json;
    int64_t timeout_s;
};
#define OPTION(name, kind, field) FLAG(name, 0, kind, struct snapshot_options, field)

static leat_status create(leat_client *client, struct invocation *call, leat_error *err)
{
    const struct snapshot_options *options = call->options;
    const char *job = call->arguments.items[0];
    leat_snapshot *snapshot;
    LEAT_TRY(leat_create_snapshot(client, job, call->arguments.items[1],
                                  LEAT_SECONDS(options->timeout_s), &snapshot, err));
    char time[TIMESTAMP_TEXT_BYTES];
    output_note("created snapshot %s: %s, of job %s as it was at %s", snapshot->name,
                render_size((double)snapshot->stored_bytes).text, job,
                timestamp_format(snapshot->time_ms, time));
    leat_free(snapshot);
    return LEAT_OK;
}

static leat_status run_create(struct invocation *call, leat_error *err)
{
    return job_session_run(call, create, err);
}

static const struct command create_command = {
    .name = "create",
    .summary = "Copy a job's state under a name",
    .arguments = "JOB NAME",
    .description = "Copies a job's state, watermarks and offsets. A running job drains for it, and "
                   "goes on. Of any other, it is the last snapshot of all its tasks. The copy is "
                   "kept until it is deleted, even if the job is, and a new job can start from it.",
    .examples = "leat job snapshot create clicks before-upgrade\n",
    .min_arguments = 2,
    .max_arguments = 2,
    .flags =
        (const struct flag[]){
            {OPTION("timeout", FLAG_NUMBER, timeout_s), .value_name = "SECONDS", .min = 1,
             .max = INT32_MAX, .help = JOB_TIMEOUT_HELP},
            {0},
        },
    .defaults = &(const struct snapshot_options){.timeout_s = JOB_TIMEOUT_SECONDS},
    .options_size = sizeof(struct snapshot_options),
    .connects = true,
    .run = run_create,
};

static leat_status list(leat_client *client, struct invocation *call, leat_error *err)
{
    static const char *const columns[] = {"name", "job", "time", "bytes", "complete", NULL};
    const struct snapshot_options *options = call->options;
    leat_snapshots *snapshots;
    LEAT_TRY(leat_list_snapshots(client, &snapshots, err));
    struct listing *listing = listing_new(columns, options->json);
    for (size_t i = 0; i < snapshots->count; i++) {
        const leat_snapshot *snapshot = snapshots->items[i];
        listing_text(listing, leat_str(snapshot->name));
        listing_text(listing, leat_str(snapshot->job));
        listing_time(listing, snapshot->complete ? snapshot->time_ms : -1);
        listing_known(listing, snapshot->complete ? (int64_t)snapshot->stored_bytes : -1);
        listing_bool(listing, snapshot->complete);
    }
    leat_free(snapshots);
    return listing_print_take(listing, err);
}

static leat_status run_list(struct invocation *call, leat_error *err)
{
    return session_run(call, list, err);
}

static const struct command list_command = {
    .name = "list",
    .summary = "List the named snapshots",
    .description = "Lists the named snapshots. One that is not complete is being made or deleted. "
                   "If it stays so, that was cut short: delete it.",
    .examples = "leat job snapshot list\n",
    .flags =
        (const struct flag[]){
            {OPTION("json", FLAG_SWITCH, json), .help = "Print JSON."},
            {0},
        },
    .options_size = sizeof(struct snapshot_options),
    .connects = true,
    .run = run_list,
};

static leat_status delete_snapshot(leat_client *client, struct invocation *call, leat_error *err)
{
    LEAT_TRY(leat_delete_snapshot(client, call->arguments.items[0], err));
    output_note("deleted snapshot %s", call->arguments.items[0]);
    return LEAT_OK;
}

static leat_status run_delete(struct invocation *call, leat_error *err)
{
    return session_run(call, delete_snapshot, err);
}

static const struct command delete_command = {
    .name = "delete",
    .summary = "Delete a named snapshot",
    .arguments = "NAME",
    .description = "Deletes a named snapshot. A job that was started from it no longer needs it "
                   "once each of its tasks has committed an epoch.",
    .examples = "leat job snapshot delete before-upgrade\n",
    .min_arguments = 1,
    .max_arguments = 1,
    .connects = true,
    .run = run_delete,
};

const struct command job_snapshot_command = {
    .name = "snapshot",
    .summary = "Create, list and delete named snapshots",
    .examples = "leat job snapshot create clicks before-upgrade\n"
                "leat job snapshot list\n",
    .subcommands =
        (const struct command *const[]){&create_command, &list_command, &delete_command, NULL},
};
