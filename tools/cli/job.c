/* `leat job`, and its subcommands list, stop, rescale and delete. */
#include "tools/cli/job.h"

#include "common/base/error.h"
#include "common/base/text.h"
#include "tools/cli/listing.h"
#include "tools/cli/lookup.h"
#include "tools/cli/output.h"

#include <inttypes.h>

struct job_options {
    bool json;
    bool wait;
    int64_t timeout_s;
    int64_t parallelism;
};
#define OPTION(name, kind, field) FLAG(name, 0, kind, struct job_options, field)

static const struct job_options defaults = {.timeout_s = JOB_TIMEOUT_SECONDS};
static const struct flag timeout_flags[] = {
    {OPTION("timeout", FLAG_NUMBER, timeout_s), .value_name = "SECONDS", .min = 1, .max = INT32_MAX,
     .help = JOB_TIMEOUT_HELP},
    {0},
};

const char *job_state_name(leat_job_state state)
{
    static const char *const names[] = {"stopped",  "running", "stopping",  "rescaling",
                                        "finished", "reset",   "unreadable"};
    return (size_t)state < COUNT_OF(names) ? names[state] : "unknown";
}

/* Leaves the error alone if the job does exist. */
static void explain_missing(leat_client *client, const char *name, leat_error *err)
{
    leat_jobs *jobs;
    if (leat_list_jobs(client, &jobs, NULL) != LEAT_OK)
        return;
    struct suggestion suggestion = {.wrong = leat_str(name)};
    bool exists = false;
    for (size_t i = 0; i < jobs->count; i++) {
        exists |= strcmp(jobs->items[i]->name, name) == 0;
        suggestion_offer(&suggestion, jobs->items[i]->name);
    }
    if (!exists)
        lookup_not_found("job", &suggestion, err);
    leat_free(jobs);
}

leat_status job_session_run(struct invocation *call, session_work *work, leat_error *err)
{
    struct session session = {0};
    leat_status status = session_configure(&session, call, err);
    if (status == LEAT_OK)
        status = session_connect(&session, err);
    if (status == LEAT_OK) {
        session_stop_on_signal(&session);
        status = work(session.client, call, err);
        if (status == LEAT_NOT_FOUND)
            explain_missing(session.client, call->arguments.items[0], err);
    }
    session_close(&session);
    return status == LEAT_STOPPED ? error_set(err, LEAT_BUSY, "interrupted") : status;
}

static leat_status list(leat_client *client, struct invocation *call, leat_error *err)
{
    static const char *const columns[] = {"name", "state", "parallelism", "processes", NULL};
    const struct job_options *options = call->options;
    leat_jobs *jobs;
    LEAT_TRY(leat_list_jobs(client, &jobs, err));
    struct listing *listing = listing_new(columns, options->json);
    for (size_t i = 0; i < jobs->count; i++) {
        const leat_job_info *job = jobs->items[i];
        listing_text(listing, leat_str(job->name));
        listing_text(listing, leat_str(job_state_name(job->state)));
        listing_known(listing, job->parallelism == 0 ? -1 : job->parallelism);
        listing_number(listing, (int64_t)job->process_count);
    }
    leat_free(jobs);
    return listing_print_take(listing, err);
}

static leat_status run_list(struct invocation *call, leat_error *err)
{
    return session_run(call, list, err);
}

static const struct command list_command = {
    .name = "list",
    .summary = "List the jobs",
    .description = "Lists the jobs, by name. One with no process is stopped, unless it has "
                   "finished or has just been reset.",
    .examples = "leat job list\n",
    .flags =
        (const struct flag[]){
            {OPTION("json", FLAG_SWITCH, json), .help = "Print JSON."},
            {0},
        },
    .options_size = sizeof(struct job_options),
    .connects = true,
    .run = run_list,
};

static leat_status stop(leat_client *client, struct invocation *call, leat_error *err)
{
    const struct job_options *options = call->options;
    const char *name = call->arguments.items[0];
    LEAT_TRY(leat_stop_job(client, name, LEAT_SECONDS(options->timeout_s), err));
    output_note("job %s is stopped", name);
    return LEAT_OK;
}

static leat_status run_stop(struct invocation *call, leat_error *err)
{
    return job_session_run(call, stop, err);
}

static const struct command stop_command = {
    .name = "stop",
    .summary = "Stop every process of a job, cleanly",
    .arguments = "NAME",
    .description = "Has a job finish the rows that it has read and take snapshots, and waits until "
                   "its processes have left. Its program can then be edited. The next process to "
                   "start goes on from there.\n"
                   "\n"
                   "If it has not drained in time, or the command is interrupted, the job goes on.",
    .examples = "leat job stop clicks\n",
    .min_arguments = 1,
    .max_arguments = 1,
    .flags = timeout_flags,
    .defaults = &defaults,
    .options_size = sizeof(struct job_options),
    .connects = true,
    .run = run_stop,
};

static leat_status rescale(leat_client *client, struct invocation *call, leat_error *err)
{
    const struct job_options *options = call->options;
    const char *name = call->arguments.items[0];
    LEAT_TRY(leat_rescale_job(client, name, (int32_t)options->parallelism,
                              LEAT_SECONDS(options->timeout_s), err));
    output_note("job %s has a parallelism of %" PRId64, name, options->parallelism);
    return LEAT_OK;
}

static leat_status run_rescale(struct invocation *call, leat_error *err)
{
    struct job_options *options = call->options;
    const char *count = call->arguments.items[1];
    if (!text_to_i64(leat_str(count), &options->parallelism) || options->parallelism < 1 ||
        options->parallelism > INT32_MAX)
        return command_misuse(call, err, "N must be a whole number from 1 up, not '%.40s'", count);
    return job_session_run(call, rescale, err);
}

static const struct command rescale_command = {
    .name = "rescale",
    .summary = "Change a running job's parallelism",
    .arguments = "NAME N",
    .description = "Has a running job drain, deal its state out anew, and go on with N tasks in "
                   "each stage. A process that starts later with another parallelism changes it "
                   "again.",
    .examples = "leat job rescale clicks 8\n",
    .min_arguments = 2,
    .max_arguments = 2,
    .flags = timeout_flags,
    .defaults = &defaults,
    .options_size = sizeof(struct job_options),
    .connects = true,
    .run = run_rescale,
};

static leat_status delete_job(leat_client *client, struct invocation *call, leat_error *err)
{
    const struct job_options *options = call->options;
    const char *name = call->arguments.items[0];
    LEAT_TRY(leat_delete_job(client, name, options->wait ? LEAT_FOREVER : JOB_GRACE_MS, err));
    output_note("deleted job %s; its output and its named snapshots stay", name);
    return LEAT_OK;
}

static leat_status run_delete(struct invocation *call, leat_error *err)
{
    return job_session_run(call, delete_job, err);
}

static const struct command delete_command = {
    .name = "delete",
    .summary = "Delete a job's state and progress",
    .arguments = "NAME",
    .description = "Deletes a job that has no process, with its state and its group. Its input, "
                   "its output and its named snapshots stay.",
    .examples = "leat job stop clicks && leat job delete clicks\n",
    .min_arguments = 1,
    .max_arguments = 1,
    .flags =
        (const struct flag[]){
            {OPTION("wait", FLAG_SWITCH, wait), .help = "Wait for its processes to end."},
            {0},
        },
    .options_size = sizeof(struct job_options),
    .connects = true,
    .run = run_delete,
};

const struct command job_command = {
    .name = "job",
    .summary = "Inspect, stop, rewind and delete stream jobs",
    .examples = "leat job describe clicks\n"
                "leat job stop clicks\n"
                "leat job reset clicks --to 2h\n",
    .subcommands =
        (const struct command *const[]){&list_command, &job_describe_command, &stop_command,
                                        &rescale_command, &job_reset_command, &delete_command,
                                        &job_snapshot_command, NULL},
};
