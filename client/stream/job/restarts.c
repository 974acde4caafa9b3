#include "client/stream/job/restarts.h"

#include <stdlib.h>

static int64_t back_off(struct restarts *restarts, const leat_job *job, int64_t now_ms)
{
    if (restarts->count > 0 && now_ms - restarts->resumed_ms >= job->restart_period_ms)
        restarts->count = 0;
    int64_t delay_ms = restarts->count == 0 ? job->restart_delay_ms : 2 * restarts->delay_ms;
    restarts->delay_ms = MIN(delay_ms, job->restart_max_delay_ms);
    restarts->resumed_ms = now_ms + restarts->delay_ms;
    return restarts->count++ < job->restart_limit ? restarts->delay_ms : GIVE_UP;
}

static int64_t count_recent(struct restarts *restarts, const leat_job *job, int64_t now_ms)
{
    size_t kept = 0;
    for (size_t i = 0; i < restarts->recent_ms.count; i++)
        if (now_ms - restarts->recent_ms.items[i] < job->restart_period_ms)
            restarts->recent_ms.items[kept++] = restarts->recent_ms.items[i];
    restarts->recent_ms.count = kept;
    *VECTOR_PUSH(&restarts->recent_ms) = now_ms;
    return (int64_t)kept;
}

int64_t restarts_judge(struct restarts *restarts, const leat_job *job, int64_t now_ms)
{
    switch (job->restart) {
    case LEAT_RESTART_NONE:
        break;
    case LEAT_RESTART_FIXED_DELAY:
        return restarts->count++ < job->restart_limit ? job->restart_delay_ms : GIVE_UP;
    case LEAT_RESTART_BACKOFF:
        return back_off(restarts, job, now_ms);
    case LEAT_RESTART_FAILURE_RATE:
        return count_recent(restarts, job, now_ms) < job->restart_limit ? job->restart_delay_ms
                                                                        : GIVE_UP;
    }
    return GIVE_UP;
}

void restarts_free(struct restarts *restarts)
{
    free(restarts->recent_ms.items);
}
