/* Who gets a session, and what a node does when it gets none. Pure functions. */
#pragma once

#include "broker/peer/messages.h"

/* Whether another run is in a session under the id that a greeting claims. */
enum rivalry {
    RIVAL_NONE,
    RIVAL_UNPROVEN, /* It has not been heard from since: the node may simply have restarted. */
    RIVAL_ALIVE,
};

/* What the judge knows beyond the two greetings. */
struct acquaintance {
    struct wire_int32s members; /* The other nodes of its cluster. */
    enum rivalry rivalry;
};

/* Whether `node` is a cluster of one, at the address where `member` has it as one of another. That
 * is what becomes of a member that is started on an empty folder without --peers or --join. */
bool admission_is_stray(const struct peer_hello *node, const struct peer_hello *member);

/* Any reason is worded so that it reads true in both nodes' logs. */
enum refusal admission_judge(const struct peer_hello *ours, const struct peer_hello *theirs,
                             const struct acquaintance *known, leat_error *reason);

/* A node that has been refused, and by whom. */
struct plight {
    enum refusal refusal;
    enum standing refuser;
    bool dialled;   /* The refuser is at an address that this node was given. */
    bool by_join;   /* That address is --join. */
    bool empty;     /* This node has no cluster. */
    bool alone;     /* It is a cluster of one. */
    bool had_lease; /* In this run, as is the next. */
    bool had_session;
    int64_t age_sessions; /* How many session timeouts it has been running for. */
};

/* Whether to end the process. It never does so to a node that is doing any good. */
bool admission_gives_up(const struct plight *plight);
