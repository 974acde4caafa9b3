/* `leat job reset`. */
#include "tools/cli/job.h"

#include "client/format/timestamp.h"
#include "tools/cli/listing.h"
#include "tools/cli/output.h"
#include "tools/cli/where.h"

struct reset_options {
    const char *to_text;
    bool dry_run;
    bool wait;
    bool json;
    struct where to;
};
#define OPTION(name, kind, field) FLAG(name, 0, kind, struct reset_options, field)

static leat_status print_changes(const leat_rewound *rewound, bool json, leat_error *err)
{
    static const char *const columns[] = {"source",     "input",      "partition",
                                          "old_offset", "new_offset", NULL};
    struct listing *listing = listing_new(columns, json);
    for (size_t i = 0; i < rewound->input_count; i++) {
        const leat_rewound_input *input = rewound->inputs[i];
        listing_text(listing, leat_str(input->source));
        listing_text(listing, leat_str(input->name));
        listing_known(listing, input->partition);
        listing_known(listing, input->old_offset);
        listing_known(listing, input->new_offset);
    }
    return listing_print_take(listing, err);
}

static leat_status reset(leat_client *client, struct invocation *call, leat_error *err)
{
    const struct reset_options *options = call->options;
    const char *name = call->arguments.items[0];
    leat_rewound *rewound;
    LEAT_TRY(leat_reset_job(client, name,
                            LEAT_RESET(.to = options->to.place, .dry_run = options->dry_run,
                                       .wait_ms = options->wait ? LEAT_FOREVER : JOB_GRACE_MS),
                            &rewound, err));
    leat_status status = print_changes(rewound, options->json, err);
    const char *verb = options->dry_run ? "would be" : "is";
    char time[TIMESTAMP_TEXT_BYTES];
    if (rewound->snapshot_ms < 0)
        output_note("job %s %s reset to an empty state, and starts as a new job does", name, verb);
    else
        output_note("job %s %s reset to the state, watermarks and offsets of its snapshot of %s",
                    name, verb, timestamp_format(rewound->snapshot_ms, time));
    output_note("output already written stays, so the results from there on will be written again");
    if (options->dry_run)
        output_note("dry run: nothing was changed");
    leat_free(rewound);
    return status;
}

static leat_status run_reset(struct invocation *call, leat_error *err)
{
    struct reset_options *options = call->options;
    LEAT_TRY(where_from_flag(call, "--to", options->to_text, &options->to, err));
    return job_session_run(call, reset, err);
}

const struct command job_reset_command = {
    .name = "reset",
    .summary = "Rewind a job's state, watermarks and offsets together",
    .arguments = "NAME --to WHERE",
    .description =
        "Takes a job back to the last kept snapshot at or before WHERE in its input topics, or for "
        "earliest to an empty state, and prints the old offsets beside the new. Output already "
        "written stays. The job must have no process.\n"
        "\n" WHERE_HELP,
    .examples = "leat job reset clicks --to 2h --dry-run\n"
                "leat job stop clicks && leat job reset clicks --to earliest\n",
    .min_arguments = 1,
    .max_arguments = 1,
    .flags =
        (const struct flag[]){
            {OPTION("to", FLAG_TEXT, to_text), .value_name = "WHERE",
             .help = "The first record that the job must read again."},
            {OPTION("dry-run", FLAG_SWITCH, dry_run),
             .help = "Only show what would change. The job may be running."},
            {OPTION("wait", FLAG_SWITCH, wait), .help = "Wait for its processes to end."},
            {OPTION("json", FLAG_SWITCH, json), .help = "Print JSON."},
            {0},
        },
    .options_size = sizeof(struct reset_options),
    .connects = true,
    .run = run_reset,
};
