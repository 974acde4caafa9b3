/* What the subcommands of `leat job` share. */
#pragma once

#include "tools/cli/session.h"

#include <leat/stream.h>

/* A process that has just been killed is a member of its group for a little longer. */
#define JOB_GRACE_MS 2000
#define JOB_TIMEOUT_SECONDS 60
#define JOB_TIMEOUT_HELP "How long the job may take to drain. The default is 60."

extern const struct command job_describe_command;
extern const struct command job_reset_command;
extern const struct command job_snapshot_command;

const char *job_state_name(leat_job_state state);
/* As session_run(), for a command whose first argument names a job. If there is none, the error
 * gives the nearest name. A stop signal ends the wait, and lets the library take a request back. */
MUST_USE leat_status job_session_run(struct invocation *call, session_work *work, leat_error *err);
