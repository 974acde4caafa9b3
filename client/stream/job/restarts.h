/* The restart strategies. */
#pragma once

#include <leat/stream.h>

#include "common/base/base.h"

#define GIVE_UP ((int64_t)-1)

/* Zero has seen no failure. */
struct restarts {
    int64_t count;
    int64_t delay_ms;
    int64_t resumed_ms;
    VECTOR(int64_t) recent_ms;
};

/* A task has failed. Returns how long to wait before it is started again, or GIVE_UP. */
int64_t restarts_judge(struct restarts *restarts, const leat_job *job, int64_t now_ms);
void restarts_free(struct restarts *restarts);
