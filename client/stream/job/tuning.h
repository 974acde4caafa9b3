/* Checks the options of a job that run.c does not, and fills in their defaults. */
#pragma once

#include <leat/stream.h>

#include "common/base/base.h"

#define RESTART_LIMIT_MAX 1000000

/* `settled->client` is made to point at `client`. Text is still borrowed. The session timeout stays
 * 0 if it was, for the brokers to settle. */
MUST_USE leat_status job_settle(const leat_job *given, leat_job *settled, leat_options *client,
                                leat_error *err);
