/* leat log: looks into a data folder, with no broker and without changing it. */
#include "tools/cli/log.h"

#include "common/base/error.h"
#include "storage/layout.h"
#include "tools/cli/listing.h"
#include "tools/cli/output.h"
#include "tools/cli/progress.h"

#include <stdlib.h>
#include <sys/stat.h>

#define VERIFY_STEP_BYTES (8 << 20)

static void list_segments(struct data_folder *folder, struct log *log, struct listing *listing)
{
    struct log_id id = log_id(log);
    log_lock(log);
    struct segment_summary segment;
    for (size_t i = 0; log_describe_segment(log, i, &segment); i++) {
        listing_text(listing, data_folder_topic_name(folder, id.topic));
        listing_number(listing, id.partition);
        listing_number(listing, MAX(segment.base_offset, log_bounds(log).start));
        listing_number(listing, segment.next_offset);
        listing_number(listing, segment.size_bytes);
        listing_time(listing, segment.last_append_ms);
        struct segment_name name = {id, segment.generation, segment.base_offset};
        char *path = mem_format("%s/%s", folder->fs->root, segment_path(&name, SEGMENT_DATA).text);
        listing_text(listing, leat_str(path));
        free(path);
    }
    log_unlock(log);
}

static leat_status dump(struct invocation *call, leat_error *err)
{
    const struct log_dump_options *options = call->options;
    const char *path = call->arguments.items[0];
    struct stat info;
    if (stat(path, &info) != 0 || !S_ISDIR(info.st_mode))
        return log_dump_segment(path, options, err);
    if (options->records)
        return command_misuse(
            call, err, "--records takes a segment file; without it, this lists those in %s", path);
    struct data_folder folder = {0};
    leat_status status = data_folder_open(&folder, path, err);
    if (status == LEAT_OK) {
        static const char *const columns[] = {"topic", "partition",   "start", "end",
                                              "bytes", "last_append", "file",  NULL};
        struct listing *listing = listing_new(columns, options->json);
        for (size_t i = 0; i < folder.logs.count; i++)
            list_segments(&folder, folder.logs.items[i], listing);
        status = listing_print_take(listing, err);
    }
    data_folder_close(&folder);
    return status;
}

struct verification {
    struct data_folder folder;
    struct progress progress;
    uint64_t bytes;
    uint64_t offsets;
};

static leat_status verify_log(struct verification *verification, struct log *log, leat_error *err)
{
    struct data_folder *folder = &verification->folder;
    struct log_id id = log_id(log);
    log_lock(log);
    int64_t offset = log_bounds(log).start;
    log_unlock(log);
    for (;;) {
        int64_t from = offset;
        int64_t budget_bytes = VERIFY_STEP_BYTES;
        leat_status status = log_scrub(log, &offset, &budget_bytes, err);
        verification->bytes += (uint64_t)(VERIFY_STEP_BYTES - budget_bytes);
        verification->offsets += (uint64_t)(offset - from);
        progress_update(&verification->progress, verification->bytes, verification->offsets);
        if (status == LEAT_CORRUPT)
            LOG_ERROR(&folder->logger, "%.*s-%d: %s",
                      BYTES_ARG(data_folder_topic_name(folder, id.topic)), id.partition,
                      err->message);
        else if (status != LEAT_OK)
            return status == LEAT_END ? LEAT_OK : status;
    }
}

static leat_status verify_folder(struct verification *verification, leat_error *err)
{
    const struct data_folder *folder = &verification->folder;
    uint64_t total_bytes = 0;
    for (size_t i = 0; i < folder->logs.count; i++) {
        log_lock(folder->logs.items[i]);
        total_bytes += log_size_bytes(folder->logs.items[i]);
        log_unlock(folder->logs.items[i]);
    }
    verification->progress = progress_start("verify", total_bytes);
    leat_status status = LEAT_OK;
    for (size_t i = 0; i < folder->logs.count && status == LEAT_OK; i++)
        status = verify_log(verification, folder->logs.items[i], err);
    progress_finish(&verification->progress);
    LEAT_TRY(status);
    if (folder->problems > 0)
        return error_set(err, LEAT_CORRUPT, "%s is damaged in %zu place%s", folder->fs->root,
                         folder->problems, plural(folder->problems));
    return output_format(err, "%s: no damage in %s log%s, %s\n", folder->fs->root,
                         render_count(folder->logs.count).text, plural(folder->logs.count),
                         render_size((double)verification->bytes).text);
}

static leat_status verify(struct invocation *call, leat_error *err)
{
    struct verification verification = {0};
    leat_status status = data_folder_open(&verification.folder, call->arguments.items[0], err);
    if (status == LEAT_OK)
        status = verify_folder(&verification, err);
    data_folder_close(&verification.folder);
    return status;
}

static const struct flag dump_flags[] = {
    {FLAG("records", 0, FLAG_SWITCH, struct log_dump_options, records),
     .help = "Print each record of the segment, rather than each batch"},
    {FLAG("json", 0, FLAG_SWITCH, struct log_dump_options, json),
     .help = "Print JSON: an array for a folder, and an object a line for a segment"},
    {0},
};

static const struct command dump_command = {
    .name = "dump",
    .summary = "List a data folder's segments, or print one",
    .arguments = "PATH",
    .description = "For a data folder, lists each segment with its topic, partition and offsets. "
                   "For a segment file, prints its batches "
                   "or its records, passing over damage and reporting it.",
    .examples = "leat log dump leat-data\n"
                "leat log dump --records leat-data/logs/TOPIC_ID/0-00000000000000000000.0.log\n",
    .min_arguments = 1,
    .max_arguments = 1,
    .flags = dump_flags,
    .options_size = sizeof(struct log_dump_options),
    .run = dump,
};

static const struct command verify_command = {
    .name = "verify",
    .summary = "Check every checksum in a data folder",
    .arguments = "DIR",
    .description = "Reads every batch, index, checkpoint and journal entry, and names the file and "
                   "the offsets of any damage. "
                   "Exits 1 if there is some. Stop the broker first for a complete answer.",
    .examples = "leat log verify leat-data\n",
    .min_arguments = 1,
    .max_arguments = 1,
    .run = verify,
};

const struct command log_command = {
    .name = "log",
    .summary = "Look into a data folder",
    .examples = "leat log dump leat-data\nleat log verify leat-data\n",
    .subcommands = (const struct command *const[]){&dump_command, &verify_command, NULL},
};
