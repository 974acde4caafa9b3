/* Choosing a leader where no replica is known to hold all that was acknowledged: the controller
 * asks the live ones where their logs end. Nothing here does I/O. */
#pragma once

#include "broker/cluster/messages.h"
#include "broker/cluster/proposal.h"

/* The answers so far. Zero has none. */
struct survey {
    struct table partitions;
};

void survey_clear(struct survey *survey);
/* An answer counts for as long as the partition stays in that epoch and the node in that run. */
void survey_note(struct survey *survey, const struct metadata *metadata, int32_t node,
                 uint64_t incarnation, const struct survey_answer *answer, int64_t now_us);

/* What is known of one partition's replicas, by their positions. */
struct ballot {
    replica_set up;
    replica_set answered;
    struct survey_answer answers[MAX_REPLICAS];
    int64_t opened_us; /* When the first of the last in-sync set answered, or else the first. */
};

/* `survey` may be NULL. */
struct ballot survey_ballot(const struct survey *survey, const struct proposal *proposal,
                            const struct topic_state *topic, int32_t index);
/* The position of the longest log, by epoch and then offset. Someone has answered. */
size_t ballot_longest(const struct ballot *ballot);

struct verdict {
    enum election grounds; /* ELECTION_NONE to go on waiting. */
    size_t position;
};

/* For a partition with no leader, no in-sync set and no eligible replica that is up.
 * `grace_is_over` once the others have had a moment to answer too. */
struct verdict ballot_verdict(const struct ballot *ballot, const struct assignment *assignment,
                              bool grace_is_over, bool allow_unclean);
