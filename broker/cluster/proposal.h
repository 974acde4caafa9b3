/* Decides what a change asks for against the committed metadata, and gathers the entries that
 * would carry it out. Nothing here does I/O or alters the metadata.
 *
 * A proposal's entries commit together, as one command. Each topic, or each partition, may be named
 * once in it; the rest of what could clash within one (names that fold alike, the limit on
 * partitions) is checked here. */
#pragma once

#include "broker/cluster/metadata.h"
#include "broker/settings/topic.h"

/* A proposal of this size takes no more entries. */
#define PROPOSAL_MAX_BYTES ((size_t)8 << 20)
#define PRODUCER_ID_BLOCK 1000

struct survey;

/* Set the first group, and leave the rest zero. */
struct proposal {
    const struct metadata *metadata;
    const struct settings *settings; /* Those in force on this node. Valid only while planning. */
    const struct clock *clock;
    struct wire_int32s up;       /* The live nodes that the controller hears from. */
    struct wire_int32s members;  /* Of the quorum, whether registered or not. */
    struct wire_int32s voters;   /* Of those. */
    const struct survey *survey; /* May be NULL. */

    bool dry_run; /* Its entries are dropped: the client only asked whether they would do. */
    struct buffer command;
    size_t entry_count;
    struct table new_names; /* Folded. */
    int64_t new_partitions;
    struct arena arena;
};

void proposal_free(struct proposal *proposal);
/* For entries that need no checking. */
void proposal_add(struct proposal *proposal, const struct entry *entry);
void proposal_elect(struct proposal *proposal, const struct topic_state *topic, int32_t index,
                    int32_t leader, enum election grounds);
bool proposal_is_full(const struct proposal *proposal);
MUST_USE leat_status proposal_check_room(const struct proposal *proposal, leat_error *err);
/* Whether the node is live, and up in the run that registered. */
bool proposal_node_is_up(const struct proposal *proposal, int32_t node);

struct planned_topic {
    struct uuid id;
    int32_t partition_count;
    int16_t replica_count;
    struct topic_draft overrides; /* In the proposal's arena. */
};

/* A refusal is LEAT_REFUSED, with Kafka's error in err->kafka_code, and adds nothing. */
MUST_USE leat_status propose_topic(struct proposal *proposal, const struct new_topic *wanted,
                                   struct planned_topic *planned, leat_error *err);
/* If there are no nodes yet it goes on this one, which an earlier entry must register. */
MUST_USE leat_status propose_offsets_topic(struct proposal *proposal, leat_error *err);
MUST_USE leat_status propose_partitions(struct proposal *proposal,
                                        const struct growing_topic *wanted, leat_error *err);
MUST_USE leat_status propose_deletion(struct proposal *proposal, const struct topic_state *topic,
                                      leat_error *err);
/* With `replace`, the edits start from no overrides rather than from the topic's. */
MUST_USE leat_status propose_settings(struct proposal *proposal, leat_bytes name,
                                      struct config_edit_array edits, bool replace,
                                      leat_error *err);
/* The same for the broker settings that can change. `at_start` is what this node was started with.
 */
MUST_USE leat_status propose_cluster_settings(struct proposal *proposal,
                                              const struct settings *at_start,
                                              struct config_edit_array edits, bool replace,
                                              leat_error *err);
MUST_USE leat_status propose_node_settings(struct proposal *proposal,
                                           const struct settings *at_start, int32_t id,
                                           struct config_edit_array edits, bool replace,
                                           leat_error *err);

/* Moves a partition to `target`, whose first node becomes the preferred leader, in place of any
 * move under way. Null (`items` is NULL) cancels. While it moves, its replicas are the target and
 * then those being removed. The move completes by itself. A NULL `topic` is refused as unknown. */
MUST_USE leat_status propose_move(struct proposal *proposal, const struct topic_state *topic,
                                  int32_t index, struct wire_int32s target, leat_error *err);

/* The numbers are those of ElectLeaders. */
enum election_type {
    ELECT_PREFERRED = 0,
    ELECT_UNCLEAN = 1, /* For a partition without a leader: the longest live log. */
};

MUST_USE leat_status propose_leader(struct proposal *proposal, const struct topic_state *topic,
                                    int32_t index, enum election_type type, leat_error *err);
/* Only sets the mark. Whether the other nodes can take its replicas is for the caller to check. */
MUST_USE leat_status propose_draining(struct proposal *proposal, int32_t node, bool draining,
                                      leat_error *err);
/* Refused while the node holds a replica, and if the voters that remain would have no majority up.
 * It is then taken out of the quorum, and its folder is refused from then on. */
MUST_USE leat_status propose_node_removal(struct proposal *proposal, int32_t node, leat_error *err);

/* Sets a refusal. */
PRINTF_LIKE(3, 4) leat_status refuse(leat_error *err, int16_t code, const char *format, ...);
