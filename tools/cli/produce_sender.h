/* Makes records of rows, sends or prints them, and keeps count of what became of them. */
#pragma once

#include "tools/cli/produce.h"
#include "tools/cli/progress.h"

struct sender {
    const struct produce_plan *plan;
    leat_client *client; /* NULL in a dry run. */
    struct progress progress;
    uint64_t sent;
    uint64_t acknowledged;
    uint64_t in_doubt; /* Failed, but perhaps stored. */
    uint64_t failed;
    uint64_t skipped;
    bool stopped_at_bad_row;
    bool has_flushed;
    leat_error failure; /* That of the first record that failed. */
    struct buffer printed;
    struct buffer key;
};

/* Counts the records of a stretch of input that are not yet acknowledged. One that fails stays
 * counted. It must last until the count is zero, or until sender_flush(). */
struct receipt {
    uint64_t outstanding;
};

/* One file or pipe being read. It must not move while it is open. */
struct row_source {
    const struct sender *sender;
    const char *name;
    struct read_options options;
    struct row_reader *reader;
    struct row_position done; /* Every row before this has been sent or skipped. */
};

/* The format goes by `path` unless the plan has one; messages use `name`, which is borrowed. */
MUST_USE leat_status row_source_open(struct row_source *source, const struct sender *sender,
                                     const char *path, const char *name, leat_error *err);
void row_source_close(struct row_source *source);

/* For leat_options, with the sender as context and `reports_in_step`. */
void sender_on_delivery(void *context, const leat_delivery *delivery);
void sender_free(struct sender *sender);

/* Sends the rows that the source has. LEAT_AGAIN if it then needs input, and LEAT_END if it is
 * finished. `receipt` may be NULL. */
MUST_USE leat_status sender_drain(struct sender *sender, struct row_source *source,
                                  struct receipt *receipt, leat_error *err);
/* Takes in reports until `fd` is readable, which gives LEAT_OK. LEAT_AGAIN after some reports,
 * LEAT_TIMEOUT after none; LEAT_STOPPED after a signal; or the error of a record that failed.
 * `fd` and `timeout_ms` may be -1. */
MUST_USE leat_status sender_wait(struct sender *sender, int fd, int timeout_ms, leat_error *err);
/* Waits for the last reports, though not for long after a signal. Later calls do not wait. */
void sender_flush(struct sender *sender);
/* Adds the counts to the outcome of reading: to its message, or in a line of their own. */
MUST_USE leat_status sender_report(struct sender *sender, leat_status status, leat_error *err);
