/* Turns one node's data folder into a cluster of one, for when the other nodes are gone for good.
 *
 *   V1  Looking changes nothing.
 *   V2  The cluster gets a new id, so its former nodes are refused. Leader epochs and producer ids
 *       jump past any that they may have issued.
 *   V3  No committed offset lies beyond the end of its partition afterwards.
 *   V4  After a crash it can be run again.
 *
 * Every call blocks, and needs no loop. */
#pragma once

#include "broker/settings.h"
#include "common/base/fs.h"
#include "common/base/workers.h"
#include "common/wire/messages.h"

struct recover_options {
    const struct settings *settings; /* For the store's sizes. The node id is the folder's own. */
    struct fs *fs;
    const struct clock *clock;
    struct workers *workers; /* Of BROKER_DISK_THREADS. */
    const struct logger *logger;
};

enum shortfall_kind {
    SHORTFALL_ABSENT,      /* This node was no replica. */
    SHORTFALL_OUT_OF_SYNC, /* It was behind, or still being filled. */
    SHORTFALL_UNSYNCED,    /* It crashed, and may have lost what it had not synced. */
    SHORTFALL_UNDELETED,   /* The topic's deletion may have been agreed, and is not carried out. */
};

/* Partitions of one topic that are known not to be whole. */
struct shortfall {
    enum shortfall_kind kind;
    leat_bytes topic;
    struct wire_int32s partitions;
};

/* A committed offset that lies beyond its partition's end, and is set back to it. */
struct held_offset {
    leat_bytes group;
    leat_bytes topic;
    int32_t partition;
    int64_t committed;
    int64_t end;
};

/* Zero is empty. */
struct recover_report {
    int32_t node;
    struct uuid former_cluster;
    struct uuid new_cluster; /* Zero after only looking. */
    struct wire_int32s other_nodes;
    size_t topic_count; /* These three leave out internal topics. */
    size_t partition_count;
    uint64_t bytes;
    size_t offset_count;
    VECTOR(struct shortfall) shortfalls;
    VECTOR(struct held_offset) held_offsets;
    VECTOR(leat_bytes) damage; /* What could not be read, in words. */
    struct arena arena;
};

void recover_report_free(struct recover_report *report);

/* Says what recover_folder() would find. After a power cut that may be a little more, since only
 * it replays the journal. Both fail if a broker has the folder. */
MUST_USE leat_status recover_look(const struct recover_options *options,
                                  struct recover_report *report, leat_error *err);
MUST_USE leat_status recover_folder(const struct recover_options *options,
                                    struct recover_report *report, leat_error *err);
