/* Decides what a change asks for against the committed metadata, and gathers the entries that
 * would carry it out. Nothing here does I/O or alters the metadata.
 *
 * A proposal's entries commit together. Each topic may be named once in it; the rest of what could
 * clash within one (names that fold alike, the limit on partitions) is checked here. */
#pragma once

#include "broker/cluster/metadata.h"
#include "broker/settings/topic.h"

/* The most that one change may write to the metadata log. */
#define PROPOSAL_MAX_BYTES ((size_t)8 << 20)
#define PRODUCER_ID_BLOCK 1000

struct proposed_entry {
    leat_bytes key;
    leat_bytes value;
};

/* Set the first three, and leave the rest zero. */
struct proposal {
    const struct metadata *metadata;
    const struct settings *settings;
    const struct clock *clock;

    bool dry_run; /* Its entries are dropped: the client only asked whether they would do. */
    VECTOR(struct proposed_entry) entries;
    size_t bytes;
    struct table new_names; /* Folded. */
    int64_t new_partitions;
    struct arena arena;
};

void proposal_free(struct proposal *proposal);

/* The entries that open a term of this node: its start, a block of producer ids and, in an empty
 * log, the voters and the offsets topic. */
void propose_start(struct proposal *proposal, struct uuid cluster_id);
void propose_producer_ids(struct proposal *proposal);

struct planned_topic {
    struct uuid id;
    int32_t partition_count;
    int16_t replica_count;
    struct topic_draft overrides; /* In the proposal's arena. */
};

/* A refusal is LEAT_REFUSED, with Kafka's error in err->kafka_code, and adds nothing. */
MUST_USE leat_status propose_topic(struct proposal *proposal, const struct new_topic *wanted,
                                   struct planned_topic *planned, leat_error *err);
MUST_USE leat_status propose_partitions(struct proposal *proposal,
                                        const struct growing_topic *wanted, leat_error *err);
MUST_USE leat_status propose_deletion(struct proposal *proposal, const struct topic_state *topic,
                                      leat_error *err);
/* With `replace`, the edits start from no overrides rather than from the topic's. */
MUST_USE leat_status propose_settings(struct proposal *proposal, leat_bytes name,
                                      struct config_edit_array edits, bool replace,
                                      leat_error *err);

/* Sets a refusal. */
PRINTF_LIKE(3, 4) leat_status refuse(leat_error *err, int16_t code, const char *format, ...);
