/* `leat job describe`: a job's processes, tasks, inputs and operators. */
#include "tools/cli/job.h"

#include "client/format/timestamp.h"
#include "tools/cli/listing.h"
#include "tools/cli/output.h"
#include "tools/cli/render.h"

#include <inttypes.h>

struct describe_options {
    bool json;
};

static void put_watermark(struct listing *listing, int64_t time_ms)
{
    char text[TIMESTAMP_TEXT_BYTES];
    if (time_ms == LEAT_NO_TIME)
        listing_none(listing);
    else
        listing_text(
            listing,
            leat_str(time_ms == LEAT_END_OF_TIME ? "end" : timestamp_format(time_ms, text)));
}

static void put_processes(const leat_job_info *job, bool json, struct buffer *out)
{
    static const char *const columns[] = {"process", "client", "host", "tasks", NULL};
    struct listing *listing = listing_new(columns, json);
    for (size_t i = 0; i < job->process_count; i++) {
        const leat_job_process *process = job->processes[i];
        listing_text(listing, leat_str(process->id));
        listing_text(listing, leat_str(process->client_id));
        listing_text(listing, leat_str(process->host));
        listing_numbers(listing, process->tasks, process->task_count);
    }
    listing_append_take(listing, out);
}

static void put_tasks(const leat_job_info *job, bool json, struct buffer *out)
{
    static const char *const columns[] = {"task",      "stage",       "epoch",
                                          "committed", "state_bytes", NULL};
    struct listing *listing = listing_new(columns, json);
    for (size_t i = 0; i < job->task_count; i++) {
        const leat_job_task *task = job->tasks[i];
        listing_number(listing, (int64_t)i);
        listing_known(listing, task->stage);
        listing_number(listing, task->epoch);
        listing_time(listing, task->committed_ms);
        listing_number(listing, (int64_t)task->state_bytes);
    }
    listing_append_take(listing, out);
}

static void put_inputs(const leat_job_info *job, bool json, struct buffer *out)
{
    static const char *const columns[] = {
        "source",    "input", "partition",       "task", "offset", "end", "lag_records",
        "watermark", "state", "holds_time_back", NULL};
    struct listing *listing = listing_new(columns, json);
    for (size_t i = 0; i < job->input_count; i++) {
        const leat_job_input *input = job->inputs[i];
        listing_text(listing, leat_str(input->source));
        listing_text(listing, leat_str(input->name));
        listing_known(listing, input->partition);
        listing_known(listing, input->task);
        listing_known(listing, input->offset);
        listing_known(listing, input->end_offset);
        listing_known(listing, input->lag_records);
        put_watermark(listing, input->watermark_ms);
        listing_text(listing, leat_str(input->ended ? "ended" : input->idle ? "idle" : "active"));
        listing_bool(listing, input->holds_time_back);
    }
    listing_append_take(listing, out);
}

static void put_operators(const leat_job_info *job, bool json, struct buffer *out)
{
    static const char *const columns[] = {"operator",    "rows_in",   "rows_out",
                                          "filtered",    "late",      "bad",
                                          "state_bytes", "watermark", NULL};
    struct listing *listing = listing_new(columns, json);
    for (size_t i = 0; i < job->operator_count; i++) {
        const leat_job_operator *one = job->operators[i];
        const uint64_t numbers[] = {one->rows_in, one->rows_out, one->filtered,
                                    one->late,    one->bad,      one->state_bytes};
        listing_text(listing, leat_str(one->name));
        for (size_t j = 0; j < COUNT_OF(numbers); j++)
            listing_number(listing, (int64_t)numbers[j]);
        put_watermark(listing, one->watermark_ms);
    }
    listing_append_take(listing, out);
}

static void put_json(const leat_job_info *job, struct buffer *out)
{
    buffer_text(out, "{\"name\":");
    render_json(out, leat_str(job->name));
    buffer_format(out,
                  ",\"state\":\"%s\",\"parallelism\":%" PRId32 ",\"lag_records\":%" PRId64
                  ",\"state_bytes\":%" PRIu64 ",\"processes\":",
                  job_state_name(job->state), job->parallelism, job->lag_records, job->state_bytes);
    put_processes(job, true, out);
    buffer_text(out, ",\"tasks\":");
    put_tasks(job, true, out);
    buffer_text(out, ",\"inputs\":");
    put_inputs(job, true, out);
    buffer_text(out, ",\"operators\":");
    put_operators(job, true, out);
    buffer_text(out, "}\n");
}

static void put_laggard(const leat_job_input *input, struct buffer *out)
{
    char text[TIMESTAMP_TEXT_BYTES];
    buffer_text(out, "Event time in ");
    render_visible(out, leat_str(input->source));
    buffer_text(out, " waits for ");
    render_visible(out, leat_str(input->name));
    if (input->partition >= 0)
        buffer_format(out, "-%" PRId32, input->partition);
    if (input->watermark_ms == LEAT_NO_TIME)
        buffer_text(out, ", which has no watermark yet\n");
    else
        buffer_format(out, ", at %s\n", timestamp_format(input->watermark_ms, text));
}

static void put_tables(const leat_job_info *job, struct buffer *out)
{
    buffer_format(out, "Job %s: %s, %zu process%s, parallelism %" PRId32 ", %s of state, ",
                  job->name, job_state_name(job->state), job->process_count,
                  job->process_count == 1 ? "" : "es", job->parallelism,
                  render_size((double)job->state_bytes).text);
    if (job->input_count == 0)
        buffer_text(out, "nothing read\n");
    else if (job->lag_records == 0)
        buffer_text(out, "no lag\n");
    else
        buffer_format(out, "%s record%s behind\n", render_count((uint64_t)job->lag_records).text,
                      plural((uint64_t)job->lag_records));
    for (size_t i = 0; i < job->input_count; i++)
        if (job->inputs[i]->holds_time_back)
            put_laggard(job->inputs[i], out);
    const struct {
        size_t rows;
        void (*put)(const leat_job_info *job, bool json, struct buffer *out);
    } tables[] = {{job->process_count, put_processes},
                  {job->task_count, put_tasks},
                  {job->input_count, put_inputs},
                  {job->operator_count, put_operators}};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        if (tables[i].rows > 0) {
            buffer_u8(out, '\n');
            tables[i].put(job, false, out);
        }
    }
}

static leat_status describe(leat_client *client, struct invocation *call, leat_error *err)
{
    const struct describe_options *options = call->options;
    leat_job_info *job;
    LEAT_TRY(leat_describe_job(client, call->arguments.items[0], &job, err));
    struct buffer out = {0};
    (options->json ? put_json : put_tables)(job, &out);
    leat_free(job);
    return output_take(&out, err);
}

static leat_status run_describe(struct invocation *call, leat_error *err)
{
    return job_session_run(call, describe, err);
}

const struct command job_describe_command = {
    .name = "describe",
    .summary = "Show a job's processes, lag, watermarks and counts",
    .arguments = "NAME",
    .description = "Shows a job's state, its processes and their tasks; the offset, lag and "
                   "watermark of each input, and the one that holds event time back; and for each "
                   "operator the size of its state and its rows in, out, filtered, late and bad. "
                   "It reads what the job has committed, so the job need not be running, and the "
                   "figures can be a second behind.",
    .examples = "leat job describe clicks\n"
                "leat job describe clicks --json | jq '.inputs[] | select(.holds_time_back)'\n",
    .min_arguments = 1,
    .max_arguments = 1,
    .flags =
        (const struct flag[]){
            {FLAG("json", 0, FLAG_SWITCH, struct describe_options, json), .help = "Print JSON."},
            {0},
        },
    .options_size = sizeof(struct describe_options),
    .connects = true,
    .run = run_describe,
};
