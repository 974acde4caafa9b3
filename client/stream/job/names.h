/* What a job's things are called on the brokers. No pattern matches a topic that starts with __.
 *
 *   __job.NAME.control            one partition: the ledger (ledger.h)
 *   __job.NAME.LINEAGE.epochs     a generation's epoch logs, a partition for each task (entry.h)
 *   __job.NAME.LINEAGE.state      its snapshots, two partitions for each task (chunk.h)
 *   __job.NAME.LINEAGE.shuffle    with several tasks, the parcels for each (fragment.h)
 *   __snapshot.NAME.control, .epochs and .state       a named snapshot
 *
 * LINEAGE is 16 hexadecimal digits. What comes before the last dot is a stem. The consumer group is
 * NAME, and a task's transactional id is __job.NAME.TASK in every generation. */
#pragma once

#include "client/core/topic_name.h"

#define JOB_NAME_MAX_BYTES 200

struct job_name {
    char text[TOPIC_NAME_MAX_BYTES + 1];
};

enum job_topic {
    TOPIC_CONTROL,
    TOPIC_EPOCHS,
    TOPIC_STATE,
    TOPIC_SHUFFLE,
};

/* `what` is "job" or "snapshot". The calls below take only names that have passed. */
MUST_USE leat_status job_check_name(const char *what, const char *name, leat_error *err);

struct job_name job_stem(const char *job);
struct job_name generation_stem(const char *job, uint64_t lineage);
struct job_name snapshot_stem(const char *snapshot);
struct job_name stem_topic(const char *stem, enum job_topic topic);
/* Whether the topic is one of a generation of that job. */
bool is_generation_topic(const char *job, const char *topic);
struct job_name task_transactional_id(const char *job, uint32_t task);

/* What each of these topics is created with: nothing expires, and nothing is compacted. */
#define JOB_TOPIC_SETTING_COUNT 5
extern const char *const job_topic_settings[JOB_TOPIC_SETTING_COUNT][2];
