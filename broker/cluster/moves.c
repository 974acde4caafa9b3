#include "broker/cluster/moves.h"

#include "broker/cluster/placement.h"
#include "broker/cluster/spread.h"
#include "broker/cluster/topic_name.h"
#include "common/wire/kafka_error.h"

/* Balancing settles in a few passes. This only bounds the time that it can hold the loop. */
#define MAX_PASSES 16

struct draft {
    const struct topic_state *topic;
    struct seatings seatings;
};

/* Where every partition is to be. It lives in the proposal's arena. */
struct plan {
    struct proposal *proposal;
    struct spread spread; /* In the order of the metadata's nodes. */
    struct draft *drafts;
    size_t draft_count;
};

static uint16_t site_of(const struct metadata *metadata, int32_t node)
{
    return (uint16_t)(metadata_node(metadata, node) - metadata->nodes.items);
}

static struct seating seating_of(const struct metadata *metadata,
                                 const struct assignment *assignment)
{
    /* Without a leader, those who may lead next are the ones to keep. */
    replica_set sound = assignment->in_sync | assignment->eligible | assignment->crashed;
    struct seating seating = {0};
    for (size_t i = 0; i < assignment->replica_count; i++)
        if (!(assignment->removing & replica_bit(i)))
            seating.seats[seating.count++] = (struct seat){
                site_of(metadata, assignment->replicas[i]), (sound & replica_bit(i)) != 0};
    return seating;
}

static struct plan plan_new(struct proposal *proposal)
{
    const struct metadata *metadata = proposal->metadata;
    struct plan plan = {
        .proposal = proposal,
        .spread = placement_sites(proposal),
        .drafts = ARENA_NEW(&proposal->arena, struct draft, metadata->topics_by_id.count),
    };
    TABLE_EACH (const struct topic_state, topic, &metadata->topics_by_id) {
        size_t count = (size_t)topic->partition_count;
        struct seatings seatings = {ARENA_NEW(&proposal->arena, struct seating, count), count};
        for (size_t i = 0; i < count; i++)
            seatings.items[i] = seating_of(metadata, &topic->partitions[i]);
        spread_count(&plan.spread, seatings);
        plan.drafts[plan.draft_count++] = (struct draft){topic, seatings};
    }
    return plan;
}

static struct wire_int32s nodes_of(const struct plan *plan, const struct seating *seating,
                                   struct arena *arena)
{
    struct wire_int32s nodes = {ARENA_NEW(arena, int32_t, seating->count), seating->count};
    for (size_t i = 0; i < seating->count; i++)
        nodes.items[i] = plan->spread.sites[seating->seats[i].site].node;
    return nodes;
}

static bool seatings_differ(const struct seating *one, const struct seating *other)
{
    bool differ = one->count != other->count;
    for (size_t i = 0; i < one->count && !differ; i++)
        differ = one->seats[i].site != other->seats[i].site;
    return differ;
}

/* Proposes a move for each partition that the plan has changed. */
static leat_status carry_out(struct plan *plan, struct arena *arena,
                             struct manage_cluster_response *reply, leat_error *err)
{
    struct proposal *proposal = plan->proposal;
    reply->moves.items = arena_alloc(arena, MAX_PLANNED_MOVES * sizeof(struct planned_move));
    for (const struct draft *draft = plan->drafts; draft < plan->drafts + plan->draft_count;
         draft++) {
        for (int32_t i = 0; i < draft->topic->partition_count; i++) {
            struct seating before = seating_of(proposal->metadata, &draft->topic->partitions[i]);
            if (!seatings_differ(&before, &draft->seatings.items[i]))
                continue;
            if (reply->moves.count == MAX_PLANNED_MOVES) {
                reply->more = true;
                return LEAT_OK;
            }
            struct planned_move move = {arena_copy(arena, draft->topic->name), i,
                                        nodes_of(plan, &before, arena),
                                        nodes_of(plan, &draft->seatings.items[i], arena)};
            LEAT_TRY(propose_move(proposal, draft->topic, i, move.to, err));
            reply->moves.items[reply->moves.count++] = move;
        }
    }
    return LEAT_OK;
}

static void even_out(struct plan *plan, bool (*pass)(struct spread *spread, struct seatings topic))
{
    bool changed = true;
    for (int passes = 0; changed && passes < MAX_PASSES; passes++) {
        changed = false;
        for (size_t i = 0; i < plan->draft_count; i++) {
            spread_enter(&plan->spread, plan->drafts[i].seatings);
            changed |= pass(&plan->spread, plan->drafts[i].seatings);
        }
    }
}

static leat_status resize(struct plan *plan, const struct topic_state *topic, size_t count,
                          leat_error *err)
{
    struct draft *draft = plan->drafts;
    while (draft->topic != topic)
        draft++;
    spread_enter(&plan->spread, draft->seatings);
    bool changed = false;
    for (size_t i = 0; i < draft->seatings.count; i++) {
        struct seating *seating = &draft->seatings.items[i];
        changed |= seating->count != count;
        if (!spread_resize(&plan->spread, seating, count))
            return placement_refuse_count(&plan->spread, count, err);
    }
    for (int passes = 0; changed && passes < MAX_PASSES; passes++)
        changed = spread_even_leaders(&plan->spread, draft->seatings);
    return LEAT_OK;
}

static leat_status plan_replica_count(struct plan *plan, leat_bytes name, int16_t count,
                                      leat_error *err)
{
    const struct topic_state *topic = metadata_topic(plan->proposal->metadata, name);
    if (topic == NULL)
        return refuse(err, KAFKA_UNKNOWN_TOPIC_OR_PARTITION, "there is no such topic");
    if (topic_name_is_internal(name))
        return refuse(err, KAFKA_INVALID_REQUEST,
                      "an internal topic gains replicas by itself, up to the broker's "
                      "offsets.topic.replication.factor");
    if (count < 1 || count > MAX_REPLICAS)
        return refuse(err, KAFKA_INVALID_REPLICATION_FACTOR, "a topic has 1 to %d replicas",
                      MAX_REPLICAS);
    return resize(plan, topic, (size_t)count, err);
}

/* Whether some other node could give the partition's records to a new replica. */
static bool can_spare(const struct assignment *assignment, const struct site *site)
{
    return site->live || (assignment->leader != NO_NODE && assignment->leader != site->node);
}

static leat_status vacate_topic(struct plan *plan, const struct draft *draft, size_t index,
                                leat_error *err)
{
    const struct site *site = &plan->spread.sites[index];
    const struct topic_state *topic = draft->topic;
    spread_enter(&plan->spread, draft->seatings);
    for (int32_t i = 0; i < topic->partition_count; i++) {
        struct seating *seating = &draft->seatings.items[i];
        if (assignment_bit_of(&topic->partitions[i], site->node) == 0)
            continue;
        if (!can_spare(&topic->partitions[i], site))
            return refuse(
                err, KAFKA_POLICY_VIOLATION,
                "node %d is down, and may have the only copy of records in %.*s-%d: start "
                "it again, or give them up by deleting the topic",
                site->node, BYTES_ARG(topic->name), i);
        if (spread_vacate(&plan->spread, seating, index))
            continue;
        /* An internal topic follows the size of the cluster, down as well as up. */
        if (!topic_name_is_internal(topic->name) || seating->count == 1)
            return refuse(err, KAFKA_POLICY_VIOLATION,
                          "%.*s-%d would lose a copy, since no other node is free to take it from "
                          "node %d: add a node with --join first%s",
                          BYTES_ARG(topic->name), i, site->node,
                          seating->count == 1 ? ""
                                              : ", or lower its replicas with `leat topic alter`");
        spread_drop(&plan->spread, seating, index);
    }
    return LEAT_OK;
}

static leat_status plan_drain(struct plan *plan, int32_t node, leat_error *err)
{
    size_t site = site_of(plan->proposal->metadata, node);
    plan->spread.sites[site].open = false;
    for (size_t i = 0; i < plan->draft_count; i++)
        LEAT_TRY(vacate_topic(plan, &plan->drafts[i], site, err));
    return propose_draining(plan->proposal, node, true, err);
}

static size_t replicas_on(const struct metadata *metadata, int32_t node)
{
    size_t count = 0;
    TABLE_EACH (const struct topic_state, topic, &metadata->topics_by_id)
        for (int32_t i = 0; i < topic->partition_count; i++)
            count += assignment_bit_of(&topic->partitions[i], node) != 0;
    return count;
}

leat_status propose_idle_removal(struct proposal *proposal, int32_t node, leat_error *err)
{
    size_t held = replicas_on(proposal->metadata, node);
    if (held > 0)
        return refuse(
            err, KAFKA_POLICY_VIOLATION,
            "node %d still holds %zu replicas: move them with `leat cluster drain %d` first", node,
            held, node);
    return propose_node_removal(proposal, node, err);
}

static leat_status plan_wish(struct plan *plan, const struct manage_cluster_request *wish,
                             bool *more, leat_error *err)
{
    struct proposal *proposal = plan->proposal;
    const struct metadata *metadata = proposal->metadata;
    switch (wish->action) {
    case CLUSTER_BALANCE:
        even_out(plan, spread_even_replicas);
        even_out(plan, spread_even_leaders);
        return LEAT_OK;
    case CLUSTER_REPLICA_COUNT:
        return plan_replica_count(plan, wish->topic, wish->replica_count, err);
    case CLUSTER_UNDRAIN:
        return propose_draining(proposal, wish->node, false, err);
    case CLUSTER_DRAIN:
        if (metadata_node(metadata, wish->node) == NULL)
            return refuse(err, KAFKA_BROKER_ID_NOT_REGISTERED, "the cluster has no node %d",
                          wish->node);
        return plan_drain(plan, wish->node, err);
    case CLUSTER_REMOVE:
        *more = !proposal_node_is_up(proposal, wish->node) && replicas_on(metadata, wish->node) > 0;
        return *more ? plan_drain(plan, wish->node, err)
                     : propose_idle_removal(proposal, wish->node, err);
    default:
        return refuse(err, KAFKA_INVALID_REQUEST, "this release knows no action %d", wish->action);
    }
}

leat_status propose_management(struct proposal *proposal, const struct manage_cluster_request *wish,
                               struct arena *arena, struct manage_cluster_response *reply,
                               leat_error *err)
{
    struct plan plan = plan_new(proposal);
    leat_status status = plan_wish(&plan, wish, &reply->more, err);
    if (status == LEAT_OK)
        status = carry_out(&plan, arena, reply, err);
    if (status != LEAT_OK) {
        proposal->dry_run = true;
        reply->moves.count = 0;
        reply->more = false;
    }
    return status;
}

/* False if it has all the replicas that it can. */
static bool grow(struct proposal *proposal, const char *name, int32_t replicas)
{
    const struct topic_state *topic = metadata_topic(proposal->metadata, leat_str(name));
    struct spread sites = placement_sites(proposal);
    size_t wanted = MIN((size_t)replicas, spread_open_count(&sites, true));
    if (topic == NULL || (size_t)topic_replica_count(topic) >= MIN(wanted, MAX_REPLICAS))
        return false;
    struct plan plan = plan_new(proposal);
    struct manage_cluster_response started = {0};
    leat_error err; /* There is no one to tell, and the next turn tries again. */
    proposal->dry_run = resize(&plan, topic, MIN(wanted, MAX_REPLICAS), &err) != LEAT_OK ||
                        carry_out(&plan, &proposal->arena, &started, &err) != LEAT_OK;
    return true;
}

void propose_internal_growth(struct proposal *proposal)
{
    if (!grow(proposal, OFFSETS_TOPIC, proposal->settings->offsets_replicas))
        grow(proposal, TRANSACTIONS_TOPIC, proposal->settings->txn_replicas);
}
