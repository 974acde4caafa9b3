#include "client/stream/job/names.h"

#include "common/base/error.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

const char *const job_topic_settings[JOB_TOPIC_SETTING_COUNT][2] = {
    {"cleanup.policy", "delete"},     {"retention.ms", "-1"},         {"retention.bytes", "-1"},
    {"max.message.bytes", "1048588"}, {"segment.bytes", "134217728"}, /* Trimming frees whole
                                                                         segments. */
};

leat_status job_check_name(const char *what, const char *name, leat_error *err)
{
    leat_bytes text = leat_str(name);
    if (text.size > JOB_NAME_MAX_BYTES || topic_check_name(text, NULL) != LEAT_OK)
        return error_set(err, LEAT_INVALID,
                         "\"%.*s\" cannot name a %s; use 1 to %d letters, digits, '.', '_' and '-'",
                         (int)MIN(text.size, JOB_NAME_MAX_BYTES), name == NULL ? "" : name, what,
                         JOB_NAME_MAX_BYTES);
    return LEAT_OK;
}

PRINTF_LIKE(1, 2) static struct job_name name_of(const char *format, ...)
{
    struct job_name name;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(name.text, sizeof name.text, format, arguments);
    va_end(arguments);
    return name;
}

struct job_name job_stem(const char *job)
{
    return name_of(JOB_PREFIX "%s", job);
}

struct job_name generation_stem(const char *job, uint64_t lineage)
{
    return name_of(JOB_PREFIX "%s.%016" PRIx64, job, lineage);
}

struct job_name snapshot_stem(const char *snapshot)
{
    return name_of(SNAPSHOT_PREFIX "%s", snapshot);
}

struct job_name stem_topic(const char *stem, enum job_topic topic)
{
    static const char *const endings[] = {"control", "epochs", "state", "shuffle"};
    return name_of("%s.%s", stem, endings[topic]);
}

bool is_generation_topic(const char *job, const char *topic)
{
    size_t before = strlen(job_stem(job).text) + 1;
    if (strlen(topic) <= before)
        return false;
    struct job_name stem = generation_stem(job, strtoull(topic + before, NULL, 16));
    for (enum job_topic kind = TOPIC_EPOCHS; kind <= TOPIC_SHUFFLE; kind++)
        if (strcmp(topic, stem_topic(stem.text, kind).text) == 0)
            return true;
    return false;
}

struct job_name task_transactional_id(const char *job, uint32_t task)
{
    return name_of(JOB_PREFIX "%s.%" PRIu32, job, task);
}
