/* A command's connection to the brokers. Later wins: the command's own defaults, the properties
 * file of --config, LEAT_BROKERS, flags.
 *
 *     struct session session = {.options.linger_ms = 5};   the command's defaults
 *     session_configure(&session, call, err);
 *     session.options.compression = ...;                   the command's flags
 *     session_connect(&session, err);
 *     ...
 *     session_close(&session);                             whatever came of the others
 */
#pragma once

#include "common/base/arena.h"
#include "tools/cli/command.h"

#include <leat/leat.h>

struct session {
    leat_options options;
    leat_subscription subscription;
    leat_client *client;
    struct arena text; /* What the two structs point to. */
};

MUST_USE leat_status session_configure(struct session *session, const struct invocation *call,
                                       leat_error *err);
/* The library's warnings go to standard error, unless the command has set `on_log`. */
MUST_USE leat_status session_connect(struct session *session, leat_error *err);
/* From now on a stop signal calls leat_stop(), instead of ending the process. */
void session_stop_on_signal(struct session *session);
void session_close(struct session *session);

/* All of the above but signals, around `work`, for a command with no client options of its own. */
typedef leat_status session_work(leat_client *client, struct invocation *call, leat_error *err);
MUST_USE leat_status session_run(struct invocation *call, session_work *work, leat_error *err);
