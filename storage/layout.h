/* The names of things in a data folder.
 *
 *     identity  journal  checkpoint.0  checkpoint.1  reserve  lock
 *     logs/TOPIC_ID/PARTITION-BASE_OFFSET.GENERATION.log   and .index
 *     aside/                                               what the broker did not recognise
 *
 * TOPIC_ID is in hexadecimal, which unlike Kafka's spelling is safe where names ignore case. */
#pragma once

#include "storage/log.h"

#define LOGS_FOLDER "logs"
#define ASIDE_FOLDER "aside"
#define JOURNAL_FILE "journal"

/* Every binary file starts with, or has in each of its parts, this version. */
#define STORE_FORMAT 1

struct path {
    char text[320];
};

enum segment_part {
    SEGMENT_DATA,
    SEGMENT_INDEX,
};

struct segment_name {
    struct log_id log;
    uint32_t
        generation; /* 0 at first. Each cut, compaction and repair of the log takes the next. */
    int64_t base_offset;
};

PRINTF_LIKE(1, 2) struct path path_format(const char *format, ...);
struct path topic_folder(struct uuid topic);
struct path segment_path(const struct segment_name *name, enum segment_part part);

/* Each takes a name without its folder, and accepts only the spelling that we write. */
MUST_USE bool topic_folder_parse(const char *folder, struct uuid *topic);
MUST_USE bool segment_path_parse(struct uuid topic, const char *file, struct segment_name *name,
                                 enum segment_part *part);

/* The id as bytes, for use as a key. */
static inline leat_bytes log_id_key(const struct log_id *id)
{
    _Static_assert(sizeof *id == 20, "a log id has no padding");
    return bytes_of(id, sizeof *id);
}
