/* The control loop's share of replication: roles, links, ticks, and requests to the controller. */
#include "broker/cluster/catalog.h"
#include "broker/cluster/member.h"
#include "broker/replica/follower.h"
#include "broker/replica/leader.h"
#include "broker/replica/link.h"
#include "broker/replica/partition_private.h"
#include "broker/replica/repair.h"

#include <stdio.h>
#include <stdlib.h>

#define MIN_TICK_MS 10
#define MAX_TICK_MS 100
#define TICKS_PER_LAG 10

struct partition_name replication_name(struct replication *replication, struct partition *partition)
{
    struct log_id id = log_id(partition_log(partition));
    struct topic *topic = catalog_find_id(replication->broker->catalog, id.topic);
    struct uuid_text id_text = uuid_format(id.topic);
    leat_bytes topic_name = topic != NULL ? topic->name : leat_str(id_text.text);
    struct partition_name name;
    snprintf(name.text, sizeof name.text, "%.*s-%d", BYTES_ARG(topic_name), id.partition);
    topic_release(topic);
    return name;
}

/* ---- Links ---- */

/* Says whether anything has changed. */
static bool look_at_node(struct link *link)
{
    struct broker *broker = link->replication->broker;
    struct node_list *nodes = catalog_nodes(broker->catalog);
    const struct listed_node *listed = node_list_find(nodes, link->node);
    uint64_t incarnation = listed != NULL && listed->live ? listed->incarnation : 0;
    node_list_release(nodes);
    bool down = peers_status(broker->peers, link->node).state == PEER_DOWN;
    bool changed = link->down != down || link->live_incarnation != incarnation;
    link->down = down;
    link->live_incarnation = incarnation;
    return changed;
}

static struct link *find_link(const struct replication *replication, int32_t node)
{
    return table_get(&replication->links, bytes_of(&node, sizeof node));
}

/* The control loop has other work, so it gets a link last. */
struct link *replication_link(struct replication *replication, int32_t node)
{
    struct link *link = find_link(replication, node);
    if (link != NULL)
        return link;
    struct broker *broker = replication->broker;
    size_t loop = (replication->links.count + 1) % broker->options.loop_count;
    link = link_new(replication, &broker->shards[loop], node);
    table_put(&replication->links, bytes_of(&link->node, sizeof link->node), link);
    look_at_node(link);
    return link;
}

static void on_state_changed(void *context, int32_t node)
{
    struct link *link = find_link(context, node);
    if (link != NULL && look_at_node(link))
        link_review(link);
}

static void on_lanes(void *context, const struct peer_session *session, socket_handle live,
                     socket_handle catch_up)
{
    link_open(replication_link(context, session->identity.node), session, live, catch_up);
}

static void on_closed(void *context, const struct peer_session *session)
{
    struct link *link = find_link(context, session->identity.node);
    if (link != NULL)
        link_close(link);
}

/* ---- Ticks, for the partitions that ask for them ---- */

void replication_tick_soon(struct partition *partition)
{
    if (partition->ticking)
        return;
    partition->ticking = true;
    if (agenda_add(&partition->replication->ticking, partition))
        bell_ring(&partition->replication->start_ticks);
}

static void plan_tick(struct replication *replication)
{
    if (replication->tick_is_due || agenda_size(&replication->ticking) == 0)
        return;
    replication->tick_is_due = true;
    timer_start(replication->tick, replication->tick_ms);
}

static void start_ticks(struct bell *bell)
{
    plan_tick(CONTAINER_OF(bell, struct replication, start_ticks));
}

static void tick_partition(void *context, struct partition *partition)
{
    const struct replication *replication = context;
    partition->ticking = false;
    if (partition->leader != NULL)
        leader_tick(partition, replication->tick_ms);
    else if (partition->follower != NULL)
        follower_tick(partition, replication->tick_ms);
}

static void tick(void *context)
{
    struct replication *replication = context;
    replication->tick_is_due = false;
    if (replication->broker->halted)
        return;
    agenda_visit(&replication->ticking, tick_partition, replication);
    plan_tick(replication);
}

/* ---- Requests for other in-sync sets ---- */

struct requests {
    VECTOR(struct in_sync_request) list;
};

void replication_ask_soon(struct partition *partition)
{
    if (partition->asking)
        return;
    partition->asking = true;
    agenda_add(&partition->replication->asking, partition);
    bell_ring(&partition->replication->ask);
}

/* A follower is wanted only while the session lasts in which it caught up, so the link's
 * incarnation is the one that the leader heard from. */
static void add_request(void *context, struct partition *partition)
{
    struct requests *requests = context;
    const struct assignment *assignment = &partition->assignment;
    const struct leader *leader = partition->leader;
    partition->asking = false;
    if (leader == NULL || !leader->isr.asking)
        return;
    struct in_sync_request *request = VECTOR_PUSH(&requests->list);
    *request = (struct in_sync_request){.topic = leader->id.topic,
                                        .partition = leader->id.partition,
                                        .leader_epoch = assignment->leader_epoch,
                                        .version = assignment->version,
                                        .in_sync = isr_wanted(&leader->isr)};
    for (size_t i = 0; i < assignment->replica_count; i++)
        if ((request->in_sync & ~assignment->in_sync & replica_bit(i)) != 0 &&
            leader->feeds[i].link != NULL)
            request->incarnations[i] = leader->feeds[i].link->incarnation;
}

static void ask(struct bell *bell)
{
    struct replication *replication = CONTAINER_OF(bell, struct replication, ask);
    struct requests requests = {0};
    agenda_visit(&replication->asking, add_request, &requests);
    if (requests.list.count > 0)
        member_ask_in_sync(replication->broker->member, requests.list.items, requests.list.count);
    free(requests.list.items);
}

/* ---- Roles ---- */

static enum role role_in(const struct assignment *assignment, int32_t node)
{
    if (assignment->leader == NO_NODE || assignment_bit_of(assignment, node) == 0)
        return ROLE_NONE;
    return assignment->leader == node ? ROLE_LEADER : ROLE_FOLLOWER;
}

static void drop_replica(struct partition *partition, const struct topic *topic, int32_t index)
{
    const struct logger *logger = partition->replication->broker->logger;
    struct log *log = partition_log(partition);
    if (log_bounds(log).end == 0)
        return;
    leat_error err;
    if (log_reset(log, 0, &err) == LEAT_OK)
        LOG_INFO(logger, "dropped %.*s-%d, which has moved to other nodes", BYTES_ARG(topic->name),
                 index);
    else
        LOG_ERROR(logger, "cannot drop %.*s-%d: %s", BYTES_ARG(topic->name), index, err.message);
}

static void take_role(struct partition *partition, const struct topic *topic, int32_t index,
                      const struct assignment *assignment)
{
    int32_t node = partition->replication->node;
    enum role role = role_in(assignment, node);
    bool alone = assignment->replica_count == 1;
    if (role != partition->role || assignment->leader_epoch != partition->assignment.leader_epoch ||
        alone)
        partition_resign(partition);
    if (role == ROLE_LEADER)
        log_give_up_copying(partition_log(partition));
    bool new_version =
        partition->leader == NULL || assignment->version != partition->assignment.version;
    partition->assignment = *assignment;
    partition->role = role;
    producers_set_alone(&partition->producers, alone);
    if (role == ROLE_LEADER && !alone)
        leader_assign(partition, topic->config.compact, new_version);
    else if (role == ROLE_FOLLOWER)
        follower_assign(partition, partition_policy(&topic->config, topic->internal),
                        topic->config.compact);
    else if (assignment_bit_of(assignment, node) == 0)
        drop_replica(partition, topic, index);
}

void replication_assign(struct replication *replication, const struct topic *topic, int32_t index,
                        const struct assignment *assignment)
{
    struct partition *partition = topic->partitions[index];
    struct log *log = partition_lock(partition);
    struct log_bounds bounds = log_bounds(log);
    partition->replication = replication;
    partition->mirrored = topic->config.mirrored;
    /* A saved watermark may be older than a trim, or name what a crash took from an unsynced log.
     */
    partition->high_watermark = MAX(MIN(partition->high_watermark, bounds.end), bounds.start);
    if (!bounds.deleted)
        take_role(partition, topic, index, assignment);
    partition_advance(partition);
    log_unlock(log);
}

void replication_applied(struct replication *replication)
{
    TABLE_EACH (struct link, link, &replication->links)
        on_state_changed(replication, link->node);
    store_commit(replication->broker->store);
}

/* ---- Life cycle ---- */

struct replication *replication_new(struct broker *broker)
{
    const struct settings *settings = broker->settings;
    struct replication *replication = NEW(struct replication);
    replication->broker = broker;
    replication->node = settings->node_id;
    replication->queue_bytes = (size_t)settings->journal_bytes / 2;
    replication->throttle_us = INT64_MIN;
    replication->tick_ms =
        (int32_t)MAX(MIN(settings->replica_lag_ms / TICKS_PER_LAG, MAX_TICK_MS), MIN_TICK_MS);
    replication->tick = timer_new(broker->control, tick, replication);
    agenda_init(&replication->ticking);
    agenda_init(&replication->asking);
    bell_init(&replication->start_ticks, broker->control, &broker->halted, start_ticks);
    bell_init(&replication->ask, broker->control, &broker->halted, ask);
    replication->repairer = repairer_new(replication);
    peers_observe(broker->peers, &(struct peer_observer){.context = replication,
                                                         .closed = on_closed,
                                                         .state_changed = on_state_changed,
                                                         .take_lanes = on_lanes});
    return replication;
}

void replication_free(struct replication *replication)
{
    if (replication == NULL)
        return;
    repairer_free(replication->repairer);
    TABLE_EACH (struct link, link, &replication->links)
        link_resign_all(link);
    TABLE_EACH (struct link, link, &replication->links)
        link_free(link);
    table_free(&replication->links);
    agenda_destroy(&replication->ticking);
    agenda_destroy(&replication->asking);
    timer_free(replication->tick);
    free(replication);
}

struct replication_statistics replication_statistics(const struct replication *replication)
{
    return (struct replication_statistics){
        .pushed_bytes = replication->figures.pushed_bytes,
        .caught_up_bytes = replication->figures.caught_up_bytes,
        .truncations = replication->figures.truncations,
        .repeated_truncations = replication->figures.repeated_truncations,
        .fresh_copies = replication->figures.fresh_copies,
        .evictions_asked = replication->figures.evictions_asked,
        .admissions_asked = replication->figures.admissions_asked,
        .fenced_messages = replication->figures.fenced_messages,
        .repairs = replication->figures.repairs,
    };
}
