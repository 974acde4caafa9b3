/* A Produce in progress. produce.c appends, and produce_txn.c gets what a batch needs in order to
 * open a transaction. */
#pragma once

#include "broker/api/commit_wait.h"
#include "broker/api/held_topics.h"
#include "broker/shard.h"

/* A batch that has yet to be appended. */
struct part {
    const struct topic *topic;
    struct partition *partition;
    struct produce_response_partition *response;
    size_t frame_offset;
    size_t size;
    bool checked; /* And not rebuilt, so it need not be checked again. */
    struct batch_header header;
    struct txn_ticket ticket;
    struct txn_permit permit;
    int16_t refusal; /* Instead of a permit. */
    bool asked;      /* The coordinator is being asked about it. */
};

struct produce {
    struct commit_wait wait;
    struct request *request;
    struct held_topics topics;
    struct part *parts;
    size_t part_count;
    struct retry retry;
    leat_bytes transactional_id;
    unsigned enrolments;
    bool has_lease;
    bool refused_any;
};

/* If a part lacks a permit: takes the request, and runs `retry` once there is an answer. */
MUST_USE bool produce_seek_permits(struct produce *produce);
