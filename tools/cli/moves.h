/* What the commands that move replicas share: showing a plan, and waiting for it. */
#pragma once

#include "tools/cli/command.h"

#include <leat/leat.h>

struct move_options {
    bool dry_run;
    bool no_wait;
    bool json;
};

/* The rows of a flag table, for a `field` of its options that is a `struct move_options`. */
/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): offsetof() takes none round a member. */
#define MOVE_FLAGS(type, field)                               \
    {FLAG("dry-run", 0, FLAG_SWITCH, type, field.dry_run),    \
     .help = "Print the moves, and change nothing."},         \
    {FLAG("json", 0, FLAG_SWITCH, type, field.json),          \
     .help = "Print the moves of a dry run as JSON."},        \
    {FLAG("no-wait", 0, FLAG_SWITCH, type, field.no_wait),    \
     .help = "Start the moves, and do not wait for the end."}
/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */

/* The moves that a command cares about: those of a topic unless it is NULL, that leave a node
 * unless it is -1. */
struct move_scope {
    const char *topic;
    int32_t leaving;
};

MUST_USE leat_status moves_print(const leat_moves *moves, bool json, leat_error *err);
/* Says that so many have been started. */
void moves_announce(size_t count, const struct move_options *options);
/* Waits until none is under way, with a progress bar. */
MUST_USE leat_status moves_await(leat_client *client, struct move_scope scope, leat_error *err);
/* Each of them goes back to the replicas that it had. */
MUST_USE leat_status moves_cancel(leat_client *client, struct move_scope scope, size_t *cancelled,
                                  leat_error *err);
/* leat_change_cluster(), with an error that does not repeat the command's name. */
MUST_USE leat_status moves_request(leat_client *client, const leat_change *change,
                                   leat_moves **moves, leat_error *err);
/* Has the cluster plan a change, and as the options say prints it, starts it or sees it through.
 * `*finished` says whether it is now complete. */
MUST_USE leat_status moves_make_change(leat_client *client, leat_change *change,
                                       const struct move_options *options, bool *finished,
                                       leat_error *err);
