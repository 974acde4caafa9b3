#include "broker/peer/admission.h"

#include "common/base/error.h"

/* A cluster of one serves at once, and after this long somebody may be relying on it. */
#define STARTING_SESSIONS 10

static bool is_empty(const struct peer_hello *hello)
{
    return uuid_is_zero(hello->cluster_id);
}

/* The one that it has, or else the one that cluster.id holds it to; or zero. */
static struct uuid cluster_of(const struct peer_hello *hello)
{
    return is_empty(hello) ? hello->required_cluster_id : hello->cluster_id;
}

bool admission_is_stray(const struct peer_hello *node, const struct peer_hello *member)
{
    return member->sought_member == node->node && node->standing == STANDING_ALONE &&
           !is_empty(member) && !uuid_equal(node->cluster_id, member->cluster_id);
}

static leat_status report_stray(const struct peer_hello *stray, const struct peer_hello *member,
                                leat_error *reason)
{
    return error_set(reason, LEAT_REFUSED,
                     "node %d is a member of cluster %s, but has founded a second cluster, as a "
                     "node does on an empty folder without --join. Stop node %d, and start it on "
                     "an empty folder with --join %.*s:%d. What clients wrote to it meanwhile is "
                     "only in its present folder",
                     stray->node, uuid_format(member->cluster_id).text, stray->node,
                     BYTES_ARG(member->host), member->port);
}

static leat_status check_belonging(const struct peer_hello *ours, const struct peer_hello *theirs,
                                   leat_error *reason)
{
    if (theirs->min_version > ours->max_version || theirs->max_version < ours->min_version)
        return error_set(reason, LEAT_REFUSED,
                         "no version of the peer protocol in common: node %d speaks %d to %d, and "
                         "node %d speaks %d to %d. Upgrade the older one",
                         ours->node, ours->min_version, ours->max_version, theirs->node,
                         theirs->min_version, theirs->max_version);
    if (admission_is_stray(ours, theirs))
        return report_stray(ours, theirs, reason);
    if (admission_is_stray(theirs, ours))
        return report_stray(theirs, ours, reason);
    struct uuid our_cluster = cluster_of(ours);
    struct uuid their_cluster = cluster_of(theirs);
    if (!uuid_is_zero(our_cluster) && !uuid_is_zero(their_cluster) &&
        !uuid_equal(our_cluster, their_cluster))
        return error_set(
            reason, LEAT_REFUSED,
            "node %d belongs to another cluster, %s, than node %d, which is of cluster "
            "%s. Check --data, --peers and --join: only an empty data folder can join",
            theirs->node, uuid_format(their_cluster).text, ours->node,
            uuid_format(our_cluster).text);
    return LEAT_OK;
}

static void report_duplicate(int32_t node, leat_error *reason)
{
    error_set(reason, LEAT_REFUSED,
              "duplicate node id: a running node has id %d already. Give each node its own "
              "--node-id",
              node);
}

static bool same_founders(struct peer_place_array a, struct peer_place_array b)
{
    for (size_t i = 0; a.count == b.count && i < a.count; i++) {
        const struct peer_place *one = &a.items[i];
        const struct peer_place *other = &b.items[i];
        if (one->node != other->node || one->port != other->port ||
            !bytes_equal(one->host, other->host))
            return false;
    }
    return a.count == b.count;
}

static void describe_founders(const struct peer_hello *hello, struct buffer *out)
{
    buffer_format(out, "node %d has ", hello->node);
    for (size_t i = 0; i < hello->founders.count; i++) {
        const struct peer_place *each = &hello->founders.items[i];
        buffer_format(out, "%s%d@%.*s:%d", i == 0 ? "" : ",", each->node, BYTES_ARG(each->host),
                      each->port);
    }
}

static enum refusal judge_founding(const struct peer_hello *ours, const struct peer_hello *theirs,
                                   leat_error *reason)
{
    if (ours->founders.count == 0 || theirs->founders.count == 0) {
        error_set(reason, LEAT_REFUSED,
                  "there is no cluster to join yet: nodes %d and %d are empty", ours->node,
                  theirs->node);
        return REFUSAL_NOT_YET;
    }
    if (same_founders(ours->founders, theirs->founders))
        return REFUSAL_NONE;
    struct buffer lists = {0};
    describe_founders(ours, &lists);
    buffer_text(&lists, ", and ");
    describe_founders(theirs, &lists);
    error_set(reason, LEAT_REFUSED, "mismatched --peers, which all founders must have alike: %s",
              (const char *)lists.data);
    buffer_free(&lists);
    return REFUSAL_FOUNDERS;
}

static bool knows_node(const struct peer_hello *ours, const struct acquaintance *known,
                       int32_t node)
{
    for (size_t i = 0; i < known->members.count; i++)
        if (known->members.items[i] == node)
            return true;
    for (size_t i = 0; i < ours->founders.count; i++)
        if (ours->founders.items[i].node == node)
            return true;
    return node == ours->node;
}

/* An empty node with --peers can only be a member that was wiped. Its list may name founders that
 * have since left, and a judge that came by --join has never heard of those. */
static enum refusal judge_return(const struct peer_hello *ours, const struct peer_hello *theirs,
                                 const struct acquaintance *known, leat_error *reason)
{
    for (size_t i = 0; i < theirs->founders.count; i++) {
        int32_t node = theirs->founders.items[i].node;
        if (knows_node(ours, known, node) || (ours->founders.count == 0 && node != theirs->node))
            continue;
        error_set(reason, LEAT_REFUSED,
                  "mismatched --peers: node %d lists node %d, and the cluster that node %d is in "
                  "was founded without it. Correct the list, or use --join to add a node",
                  theirs->node, node, ours->node);
        return REFUSAL_FOUNDERS;
    }
    return REFUSAL_NONE;
}

enum refusal admission_judge(const struct peer_hello *ours, const struct peer_hello *theirs,
                             const struct acquaintance *known, leat_error *reason)
{
    if (theirs->incarnation == ours->incarnation) {
        error_set(reason, LEAT_REFUSED, "node %d has dialled itself: check --peers and --join",
                  ours->node);
        return REFUSAL_NOT_YET; /* A name for the whole cluster may lead elsewhere next time. */
    }
    if (check_belonging(ours, theirs, reason) != LEAT_OK)
        return REFUSAL_STRANGER;
    if (theirs->node == ours->node) {
        report_duplicate(ours->node, reason);
        return REFUSAL_STRANGER;
    }
    switch (known->rivalry) {
    case RIVAL_NONE:
        break;
    case RIVAL_UNPROVEN:
        error_set(reason, LEAT_REFUSED, "an earlier run of node %d may still be up", theirs->node);
        return REFUSAL_NOT_YET;
    case RIVAL_ALIVE:
        report_duplicate(theirs->node, reason);
        return REFUSAL_BANNED;
    }
    if (!is_empty(theirs))
        return REFUSAL_NONE;
    return is_empty(ours) ? judge_founding(ours, theirs, reason)
                          : judge_return(ours, theirs, known, reason);
}

static bool is_astray(const struct plight *plight)
{
    if (!plight->dialled || plight->had_session || plight->refuser == STANDING_NONE)
        return false;
    if (plight->empty)
        return true;
    if (plight->alone)
        return plight->age_sessions < STARTING_SESSIONS &&
               (plight->by_join || plight->refuser == STANDING_MEMBER);
    /* A member that is restarting gets time to find its own cluster, and yields to no lone node. */
    return !plight->had_lease && plight->age_sessions > 0 && plight->refuser == STANDING_MEMBER;
}

bool admission_gives_up(const struct plight *plight)
{
    switch (plight->refusal) {
    case REFUSAL_NONE:
    case REFUSAL_NOT_YET:
        break;
    case REFUSAL_FOUNDERS:
        return plight->empty && plight->refuser != STANDING_NONE;
    case REFUSAL_STRANGER:
        return is_astray(plight);
    case REFUSAL_BANNED:
        return plight->empty || (!plight->had_lease && plight->refuser != STANDING_NONE);
    }
    return false;
}
