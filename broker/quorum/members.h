/* A membership of the quorum: who holds the metadata log, and which of them vote. No token and no
 * node is in it twice, and at least one member votes. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/uuid.h"
#include "common/net/loop.h"

#define RAFT_MAX_MEMBERS 1024

struct raft_member {
    int64_t token;
    bool voter;
    /* Raft only carries these. */
    int32_t node;
    struct address address;
    bool abstains; /* An operator has taken its vote, so it is not given one unasked. */
};

/* Zero is that of a member with no log yet. */
struct raft_members {
    struct uuid cluster_id;
    /* The token of the member that began the log. With cluster.id set, a cluster that is founded
     * again has the same id as before, and only this tells their logs apart. */
    int64_t founder;
    struct raft_member *items;
    size_t count;
    size_t capacity;
};

void raft_members_free(struct raft_members *members);
struct raft_members raft_members_copy(const struct raft_members *members);
void raft_members_encode(const struct raft_members *members, struct buffer *out);
/* Replaces `members`. False, leaving it empty, if the bytes are no valid membership. */
MUST_USE bool raft_members_decode(leat_bytes bytes, struct raft_members *members);

/* NULL if there is none. */
struct raft_member *raft_members_find(const struct raft_members *members, int64_t token);
struct raft_member *raft_members_on_node(const struct raft_members *members, int32_t node);
void raft_members_remove(struct raft_members *members, struct raft_member *member);

size_t raft_members_voters(const struct raft_members *members);
bool raft_members_votes(const struct raft_members *members, int64_t token);
bool raft_members_votes_alone(const struct raft_members *members, int64_t token);
