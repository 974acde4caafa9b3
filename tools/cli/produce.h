/* `leat produce`, whose parts are:
 *   produce.c           the flags, and what they add up to
 *   produce_input.c     reading files and pipes to their end
 *   produce_follow.c    following files, with produce_tail.c, _rotation.c and _bookmark.c
 *   produce_sender.c    from rows to records, and the count of what became of them
 * All of it runs on one thread, delivery reports included. */
#pragma once

#include "client/format/row_reader.h"
#include "client/format/timestamp.h"
#include "tools/cli/flags.h"

#include <leat/leat.h>

#define READ_BYTES ((size_t)128 << 10)
#define STANDARD_INPUT "-"

struct produce_plan {
    const char *topic;
    const char *const *paths;
    size_t path_count;

    struct read_options reading; /* Its fields are the key and then the time, where given. */
    bool has_format;
    const char *key_field;
    const char *time_field;
    struct timestamp_options times;
    const char *key_separator;
    bool tombstones;
    leat_record common; /* What all the records share. */

    bool skip_bad;
    bool quiet;
    const char *state_folder;
    bool from_start;
};

struct sender;

/* Each gives LEAT_STOPPED if a signal cut it short. What was sent may yet be on its way. */
MUST_USE leat_status produce_inputs(struct sender *sender, leat_error *err);
/* This waits for the last acknowledgements itself, and a signal is its normal end. */
MUST_USE leat_status produce_follow(struct sender *sender, leat_error *err);
/* Fails if a file cannot be read, so that a misspelt name is found before anything is sent. */
MUST_USE leat_status produce_check_inputs(const struct produce_plan *plan, leat_error *err);
