#include "tools/cli/diagnosis.h"

#include "tools/cli/render.h"

#include <inttypes.h>
#include <stdlib.h>

struct doctor {
    const leat_health *health;
    struct diagnosis diagnosis;
};

PRINTF_LIKE(2, 3) static const char *say(struct doctor *doctor, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vformat(&text, format, arguments);
    va_end(arguments);
    leat_bytes kept = arena_copy(&doctor->diagnosis.text, buffer_bytes(&text));
    buffer_free(&text);
    return (const char *)kept.data;
}

static void find(struct doctor *doctor, enum severity severity, const char *kind, const char *what,
                 const char *advice)
{
    *VECTOR_PUSH(&doctor->diagnosis.findings) = (struct finding){severity, kind, what, advice};
}

static const char *count_of(struct doctor *doctor, int32_t count, const char *noun)
{
    return say(doctor, "%s %s%s", render_count((uint64_t)count).text, noun,
               plural((uint64_t)count));
}

static const char *partitions_have(struct doctor *doctor, int32_t count)
{
    return say(doctor, "%s %s", count_of(doctor, count, "partition"), count == 1 ? "has" : "have");
}

typedef bool node_test(const leat_health *health, const leat_node *node);

static int32_t count_nodes(const leat_health *health, node_test *test)
{
    int32_t count = 0;
    for (size_t i = 0; i < health->node_count; i++)
        count += test(health, health->nodes[i]);
    return count;
}

/* "node 2", or "nodes 2, 3 and 5". */
static const char *name_nodes(struct doctor *doctor, node_test *test)
{
    const leat_health *health = doctor->health;
    int32_t left = count_nodes(health, test);
    const char *names = left == 1 ? "node " : "nodes ";
    for (size_t i = 0; i < health->node_count; i++) {
        if (!test(health, health->nodes[i]))
            continue;
        left--;
        names = say(doctor, "%s%" PRId32 "%s", names, health->nodes[i]->id,
                    left == 0   ? ""
                    : left == 1 ? " and "
                                : ", ");
    }
    return names;
}

static bool includes(const int32_t *nodes, size_t count, int32_t node)
{
    for (size_t i = 0; i < count; i++)
        if (nodes[i] == node)
            return true;
    return false;
}

static bool is_away(const leat_health *health, const leat_node *node)
{
    (void)health;
    return node->state == LEAT_NODE_DOWN || node->state == LEAT_NODE_UNHEARD;
}

static bool is_voter(const leat_health *health, const leat_node *node)
{
    (void)health;
    return node->voter;
}

static bool is_absent_voter(const leat_health *health, const leat_node *node)
{
    return node->voter && is_away(health, node);
}

static bool is_awaited(const leat_health *health, const leat_node *node)
{
    for (size_t i = 0; i < health->troubled_count && is_away(health, node); i++)
        if (includes(health->troubled[i]->awaited, health->troubled[i]->awaited_count, node->id))
            return true;
    return false;
}

static bool would_restore_a_minimum(const leat_health *health, const leat_node *node)
{
    for (size_t i = 0; i < health->troubled_count && is_away(health, node); i++) {
        const leat_trouble *trouble = health->troubled[i];
        if (trouble->leader >= 0 && (int32_t)trouble->in_sync_count < trouble->min_in_sync &&
            includes(trouble->replicas, trouble->replica_count, node->id))
            return true;
    }
    return false;
}

static bool is_missed(const leat_health *health, const leat_node *node)
{
    return is_away(health, node) && node->out_of_sync > 0;
}

static bool is_outdated(const leat_health *health, const leat_node *node)
{
    for (size_t i = 0; i < health->node_count && node->peer_version > 0; i++)
        if (health->nodes[i]->peer_version > node->peer_version)
            return true;
    return false;
}

static void explain_unfounded(struct doctor *doctor)
{
    find(doctor, SEVERITY_OUTAGE, "no_cluster",
         say(doctor, "Node %" PRId32 " is in no cluster yet, so it serves nothing.",
             doctor->health->reporter),
         count_nodes(doctor->health, is_away) == 0
             ? "It is founding or joining one. If this lasts, its log says why."
             : say(doctor, "Start %s: a cluster is founded once every node in --peers is running.",
                   name_nodes(doctor, is_away)));
}

static void explain_no_quorum(struct doctor *doctor)
{
    const leat_health *health = doctor->health;
    int32_t voters = count_nodes(health, is_voter);
    int32_t absent = count_nodes(health, is_absent_voter);
    int32_t lacking = voters / 2 + 1 - (voters - absent);
    if (!health->is_leat) {
        find(doctor, SEVERITY_OUTAGE, "no_quorum",
             "The controller does not answer, so no leader can be elected and nothing changed.",
             "Start a majority of the controllers.");
    } else if (health->cluster_id[0] == '\0') {
        explain_unfounded(doctor);
    } else if (lacking <= 0 || voters == 0) {
        find(doctor, SEVERITY_OUTAGE, "no_quorum",
             say(doctor,
                 "There is no quorum yet, as far as node %" PRId32 " knows, though it is "
                 "not short of voters.",
                 health->reporter),
             "An election takes a second or two. If this lasts, check that the nodes can reach "
             "each other's peer ports, and read their logs.");
    } else {
        find(doctor, SEVERITY_OUTAGE, "no_quorum",
             say(doctor,
                 "There is no quorum, so nothing is served: node %" PRId32 " finds %" PRId32
                 " of the %" PRId32 " voters running, itself included, and %" PRId32 " are needed.",
                 health->reporter, voters - absent, voters, voters / 2 + 1),
             say(doctor,
                 "Start %s%s. If that is impossible, stop the rest and run 'leat cluster "
                 "recover --data DIR' on a surviving node's folder.",
                 lacking < absent ? say(doctor, "at least %" PRId32 " of ", lacking) : "",
                 name_nodes(doctor, is_absent_voter)));
    }
}

static void explain_outages(struct doctor *doctor)
{
    const leat_health *health = doctor->health;
    if (health->offline > 0)
        find(doctor, SEVERITY_OUTAGE, "offline",
             say(doctor, "%s no leader, and can be neither read nor written.",
                 partitions_have(doctor, health->offline)),
             count_nodes(health, is_awaited) == 0
                 ? "The replicas are comparing their logs, and one will lead in a moment."
                 : say(doctor,
                       "Start %s, which may have records that no running replica has. To "
                       "give those up instead: 'leat topic alter TOPIC --elect unclean'.",
                       name_nodes(doctor, is_awaited)));
    if (health->under_minimum > 0)
        find(doctor, SEVERITY_OUTAGE, "under_minimum",
             say(doctor,
                 "%s fewer replicas in sync than min.insync.replicas, so writes with "
                 "acks=all are refused.",
                 partitions_have(doctor, health->under_minimum)),
             count_nodes(health, would_restore_a_minimum) == 0
                 ? "Replicas are catching up, and writes resume by themselves."
                 : say(doctor,
                       "Start %s. To take writes with fewer copies instead: 'leat topic "
                       "alter TOPIC --set min.insync.replicas=1'.",
                       name_nodes(doctor, would_restore_a_minimum)));
}

static const char *advice_on_absence(struct doctor *doctor, const leat_node *node)
{
    const leat_health *health = doctor->health;
    if (!health->is_leat || !health->has_quorum)
        return "Start it.";
    if (is_awaited(health, node))
        return "Start it with its own folder, which may have the only copy of some records.";
    return say(doctor,
               "Start it; with an empty folder it refills itself, but needs --peers or --join. If "
               "it is gone for good: 'leat cluster remove %" PRId32 "'.",
               node->id);
}

static void explain_absence(struct doctor *doctor, const leat_node *node)
{
    const char *since = node->state_ms <= 0 ? "is down"
                                            : say(doctor, "has been down for %s",
                                                  render_duration(node->state_ms).text);
    find(doctor, SEVERITY_WARNING, "node_down",
         say(doctor, "Node %" PRId32 " %s%s%s.", node->id,
             node->state == LEAT_NODE_DOWN ? since : "has not been heard from yet",
             node->trouble == NULL ? "" : ": ", node->trouble == NULL ? "" : node->trouble),
         advice_on_absence(doctor, node));
}

static void explain_stray(struct doctor *doctor, const leat_node *node)
{
    bool is_reporter = node->id == doctor->health->reporter;
    find(doctor, is_reporter ? SEVERITY_OUTAGE : SEVERITY_WARNING, "second_cluster",
         say(doctor,
             "Node %" PRId32 " is a member of %s cluster, but has founded %s, as a node does on "
             "an empty folder without --join. The two refuse each other, and clients that reach "
             "node %" PRId32 " do not see the first one's records.",
             node->id, is_reporter ? "another" : "this",
             is_reporter ? "this second one" : "a second one", node->id),
         say(doctor,
             "Stop node %" PRId32 ", and start it on an empty folder with --join and another "
             "member's peer address. Keep its present folder if clients have written to it.",
             node->id));
}

static bool is_refilling(const leat_node *node)
{
    return node->state == LEAT_NODE_UP && node->out_of_sync > 0;
}

static void explain_node(struct doctor *doctor, const leat_node *node)
{
    if (node->stray)
        explain_stray(doctor, node);
    else if (is_away(doctor->health, node))
        explain_absence(doctor, node);
    else if (!doctor->health->has_quorum)
        return;
    else if (node->state == LEAT_NODE_WAITING)
        find(doctor, SEVERITY_WARNING, "node_waiting",
             say(doctor,
                 "Node %" PRId32 " is running but serves nothing: it is starting, "
                 "stopping, or was cut off.",
                 node->id),
             "That passes by itself. If it lasts, its log says why.");
    else if (is_refilling(node))
        find(doctor, SEVERITY_WARNING, "node_refilling",
             say(doctor, "Node %" PRId32 " is refilling: it is behind in %s of its %s.", node->id,
                 render_count((uint64_t)node->out_of_sync).text,
                 count_of(doctor, node->replicas, "replica")),
             "It catches up by itself. Stop no other node until it has.");
}

static void explain_drain(struct doctor *doctor, const leat_node *node)
{
    find(doctor, SEVERITY_NOTE, "node_draining",
         node->replicas == 0 ? say(doctor, "Node %" PRId32 " is drained.", node->id)
                             : say(doctor, "Node %" PRId32 " is draining, with %s left.", node->id,
                                   count_of(doctor, node->replicas, "replica")),
         say(doctor,
             "'leat cluster %s %" PRId32 "' %s; 'leat cluster drain %" PRId32 " --cancel' "
             "keeps it.",
             node->replicas == 0 ? "remove" : "drain", node->id,
             node->replicas == 0 ? "takes it out" : "waits for the end", node->id));
}

static bool is_unused(const leat_health *health, const leat_node *node)
{
    for (size_t i = 0; i < health->node_count; i++)
        if (health->nodes[i]->replicas > 1)
            return node->state == LEAT_NODE_UP && node->replicas == 0 && !node->draining;
    return false;
}

static void add_notes(struct doctor *doctor)
{
    const leat_health *health = doctor->health;
    for (size_t i = 0; i < health->node_count; i++)
        if (health->nodes[i]->draining)
            explain_drain(doctor, health->nodes[i]);
    if (health->moving > 0)
        find(doctor, SEVERITY_NOTE, "moving",
             say(doctor, "%s a move under way.", partitions_have(doctor, health->moving)),
             "Each is over once its new replicas are in sync.");
    else if (health->is_leat && count_nodes(health, is_unused) > 0)
        find(doctor, SEVERITY_NOTE, "unbalanced",
             say(doctor, "There are no replicas on %s.", name_nodes(doctor, is_unused)),
             "'leat cluster balance' spreads them over all the nodes.");
    if (count_nodes(health, is_outdated) > 0)
        find(doctor, SEVERITY_NOTE, "mixed_versions",
             "The nodes run different versions, and speak the oldest one's peer protocol.",
             say(doctor, "Upgrade %s, one at a time.", name_nodes(doctor, is_outdated)));
}

struct diagnosis diagnose(const leat_health *health)
{
    struct doctor doctor = {.health = health};
    /* Without a quorum, what is known of the partitions is out of date. */
    if (health->has_quorum)
        explain_outages(&doctor);
    else
        explain_no_quorum(&doctor);
    for (size_t i = 0; i < health->node_count; i++)
        explain_node(&doctor, health->nodes[i]);
    if (!health->has_quorum)
        return doctor.diagnosis;
    if (health->under_replicated > 0)
        find(&doctor, SEVERITY_WARNING, "under_replicated",
             say(&doctor, "%s a replica out of sync, and so fewer copies of new records.",
                 partitions_have(&doctor, health->under_replicated)),
             count_nodes(health, is_missed) == 0 ? "That ends as the replicas catch up."
                                                 : say(&doctor, "That ends with the return of %s.",
                                                       name_nodes(&doctor, is_missed)));
    add_notes(&doctor);
    return doctor.diagnosis;
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    free(diagnosis->findings.items);
    arena_free(&diagnosis->text);
}

bool diagnosis_has(const struct diagnosis *diagnosis, enum severity severity)
{
    for (size_t i = 0; i < diagnosis->findings.count; i++)
        if (diagnosis->findings.items[i].severity == severity)
            return true;
    return false;
}

const char *node_state_word(const leat_node *node)
{
    if (node->state == LEAT_NODE_DOWN)
        return "down";
    if (node->state != LEAT_NODE_UP)
        return node->state == LEAT_NODE_WAITING ? "waiting" : "unheard";
    if (node->draining)
        return node->replicas == 0 ? "drained" : "draining";
    return is_refilling(node) ? "refilling" : "up";
}
