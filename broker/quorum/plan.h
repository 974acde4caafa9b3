/* Which membership should come next: the leader's policy, as a pure function. */
#pragma once

#include "broker/quorum/raft.h"

/* With fewer, even a member that abstains is given a vote: the leader may need a successor. */
#define PLAN_MIN_VOTERS 2

/* What the leader knows of a node, itself included. */
struct plan_node {
    int64_t token; /* The one it has introduced itself by, while it has a session; otherwise 0. */
    int32_t node;
    struct address address;
    bool expelled;
    struct raft_standing standing; /* Of the member on that node. */
};

struct plan_input {
    const struct raft_members *members;
    int64_t leader;
    int64_t commit_index;
    size_t max_voters;
    const struct plan_node *nodes;
    size_t node_count;
};

enum plan_step {
    PLAN_NOTHING,
    PLAN_REMOVE,
    PLAN_REPLACE, /* The node has a new log, and starts again as a learner. */
    PLAN_ADD,
    PLAN_READDRESS,
    PLAN_PROMOTE,
};

struct plan {
    enum plan_step step;
    int32_t node;
    struct raft_members members; /* The caller frees them. */
};

/* Never a step after which too few of the voters would be in touch to commit it. */
struct plan plan_members(const struct plan_input *input);
/* Whether a learner could be given a vote. */
bool plan_is_fit(struct raft_standing standing, int64_t commit_index);
