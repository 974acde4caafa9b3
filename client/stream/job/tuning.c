#include "client/stream/job/tuning.h"

#include "client/core/options.h"
#include "client/stream/data/rows.h"
#include "client/stream/job/names.h"
#include "common/base/error.h"

#include <inttypes.h>

#define SECOND_MS ((int64_t)1000)
#define HOUR_MS (3600 * SECOND_MS)

#define OPTION(field) #field, offsetof(leat_job, field)
static const struct {
    const char *name;
    size_t offset;
    int64_t usual;
    int64_t most;
} numbers[] = {
    {OPTION(epoch_ms), 100, 600 * SECOND_MS}, /* Brokers allow a transaction 15 minutes. */
    {OPTION(replay_budget_ms), 500, TIME_LIMIT_MS},
    {OPTION(snapshot_interval_ms), 30 * SECOND_MS, TIME_LIMIT_MS},
    {OPTION(keep_ms), 24 * HOUR_MS, TIME_LIMIT_MS},
    {OPTION(keep_bytes), (int64_t)4 << 30, INT64_MAX},
    {OPTION(cut_interval_ms), 0, TIME_LIMIT_MS},
    {OPTION(replicas), 0, INT16_MAX},
    {OPTION(session_timeout_ms), 0, INT32_MAX},
    {OPTION(stop_timeout_ms), 10 * SECOND_MS, TIME_LIMIT_MS},
    {OPTION(max_backlog_bytes), (int64_t)64 << 20, INT64_MAX},
    {OPTION(stall_warning_ms), 30 * SECOND_MS, TIME_LIMIT_MS},
    {OPTION(restart_limit), 0, RESTART_LIMIT_MAX},
    {OPTION(restart_delay_ms), SECOND_MS, TIME_LIMIT_MS},
    {OPTION(restart_max_delay_ms), 60 * SECOND_MS, TIME_LIMIT_MS},
    {OPTION(restart_period_ms), 300 * SECOND_MS, TIME_LIMIT_MS},
};

leat_status job_settle(const leat_job *given, leat_job *settled, leat_options *client,
                       leat_error *err)
{
    LEAT_TRY(options_copy("leat_job", given, settled, sizeof *settled, err));
    LEAT_TRY(job_check_name("job", settled->name, err));
    if (settled->from_snapshot != NULL)
        LEAT_TRY(job_check_name("snapshot", settled->from_snapshot, err));
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        int64_t *value = (int64_t *)(void *)((char *)settled + numbers[i].offset);
        if (*value < 0 || *value > numbers[i].most)
            return error_set(err, LEAT_INVALID, "%s is %" PRId64 ", but must be from 0 to %" PRId64,
                             numbers[i].name, *value, numbers[i].most);
        if (*value == 0)
            *value = numbers[i].usual;
    }
    if (settled->cut_interval_ms == 0) /* Or there would mostly be no cut left to be reset to. */
        settled->cut_interval_ms = MIN(MAX(settled->keep_ms / 4, 60 * SECOND_MS), HOUR_MS);
    if ((unsigned)settled->restart > LEAT_RESTART_FAILURE_RATE)
        return error_set(err, LEAT_INVALID, "restart is %d, which is no strategy",
                         (int)settled->restart);
    if (settled->restart_limit == 0)
        settled->restart_limit = settled->restart == LEAT_RESTART_BACKOFF ? INT64_MAX : 3;
    LEAT_TRY(options_settle(settled->client, client, err));
    client->size = sizeof *client;
    settled->client = client;
    return LEAT_OK;
}
