#include "tests/unit/quorum/rig.h"

#include "broker/peer/peers.h"
#include "broker/replica/partition.h"
#include "broker/shard.h"
#include "tests/sim/workers.h"

#include <stdio.h>
#include <stdlib.h>

#define PATIENCE_US (60000 * MS)
#define EACH_NODE(node, rig) \
    for (struct rig_node * (node) = (rig)->nodes + 1; (node) <= (rig)->nodes + RIG_NODES; (node)++)

static void write_log(void *context, leat_log_level level, const char *line)
{
    struct rig_node *node = context;
    (void)level;
    buffer_format(&node->log, "%.3f %s\n", (double)node->rig->schedule.now_us / 1e6, line);
}

void rig_set(struct rig_node *node, const char *name, const char *value)
{
    leat_error err;
    ck_assert_ok(settings_set(&node->settings, name, value, NULL, &err), &err);
}

static void on_crashed(void *context)
{
    ((struct rig_node *)context)->host.state = HOST_POWERLESS;
}

void rig_wipe(struct rig_node *node)
{
    rig_end(node, HOST_KILLED);
    if (node->disk != NULL)
        disk_free(node->disk);
    node->disk = disk_new(rng_next(&node->rig->schedule.rng));
    node->disk->faults = (struct disk_faults){.context = node, .crashed = on_crashed};
}

struct rig *rig_new(int32_t founders, uint64_t seed)
{
    struct rig *rig = NEW(struct rig);
    schedule_init(&rig->schedule, test_seed() + seed);
    network_init(&rig->network, &rig->schedule);
    struct buffer peers = {0};
    for (int32_t id = 1; id <= founders; id++)
        buffer_format(&peers, "%s%d@10.0.0.%d:9093", id > 1 ? "," : "", id, id);
    EACH_NODE (node, rig) {
        node->rig = rig;
        node->id = (int32_t)(node - rig->nodes);
        snprintf(node->name, sizeof node->name, "10.0.0.%d", node->id % 10);
        node->host = (struct host){.network = &rig->network, .name = node->name};
        node->logger = (struct logger){write_log, node, LEAT_LOG_INFO};
        settings_init(&node->settings);
        rig_set(node, "node.id", strrchr(node->name, '.') + 1);
        rig_set(node, "listeners", node->name);
        if (node->id > founders) {
            rig_set(node, "peer.listen", node->name);
            rig_set(node, "join", "10.0.0.1:9093");
        } else if (founders > 1) {
            rig_set(node, "peers", (char *)peers.data);
        }
        rig_wipe(node);
    }
    buffer_free(&peers);
    return rig;
}

struct rig *rig_founded(int32_t founders, uint64_t seed)
{
    struct rig *rig = rig_new(founders, seed);
    for (int32_t id = 1; id <= founders; id++)
        rig_start(&rig->nodes[id]);
    RIG_AWAIT(rig, rig_agrees(rig, (size_t)founders));
    return rig;
}

void rig_free(struct rig *rig)
{
    EACH_NODE (node, rig) {
        rig_end(node, HOST_KILLED);
        disk_free(node->disk);
        settings_free(&node->settings);
        buffer_free(&node->log);
        buffer_free(&node->text);
    }
    network_free(&rig->network);
    schedule_free(&rig->schedule);
    free(rig);
}

/* ---- A node's process ---- */

static leat_status apply(void *context, leat_bytes command, leat_error *err)
{
    struct rig_node *node = context;
    (void)err;
    buffer_put(&node->text, command.data, command.size);
    node->replayed++;
    return LEAT_OK;
}

static void save(void *context, struct buffer *out)
{
    const struct rig_node *node = context;
    buffer_put(out, node->text.data, node->text.size);
}

static leat_status restore(void *context, leat_bytes snapshot, leat_error *err)
{
    struct rig_node *node = context;
    (void)err;
    node->text.size = 0;
    buffer_put(&node->text, snapshot.data, snapshot.size);
    return LEAT_OK;
}

static void ignore(void *context)
{
    (void)context;
}

static void on_failed(void *context, const leat_error *cause)
{
    struct rig_node *node = context;
    if (node->host.state == HOST_UP && node->failure.status == LEAT_OK)
        node->failure = *cause;
}

static void on_unblocked(void *context)
{
    shard_unblock(((struct rig_node *)context)->broker->shards);
}

static leat_status open_store(struct rig_node *node, leat_error *err)
{
    struct schedule *schedule = &node->rig->schedule;
    node->host.state = HOST_UP;
    node->failure.status = LEAT_OK;
    node->loop = sim_loop_new(&node->host, 10);
    struct broker *broker = node->broker = NEW(struct broker);
    broker->options = (struct broker_options){.fs = &node->disk->fs,
                                              .disk_workers = sim_workers_new(schedule, 4, 300),
                                              .context = node,
                                              .failed = on_failed};
    broker->settings = &node->settings;
    broker->logger = &node->logger;
    broker->control = node->loop;
    broker->clock = node->loop->clock;
    broker->shards = NEW(struct shard);
    shard_init(broker->shards, broker, node->loop);
    LEAT_TRY(settings_finish(&node->settings, err));
    struct store_options options = {.fs = broker->options.fs,
                                    .clock = broker->clock,
                                    .workers = broker->options.disk_workers,
                                    .logger = broker->logger,
                                    .hooks = partition_store_hooks(),
                                    .node_id = node->id,
                                    .cluster_id = node->settings.cluster_id,
                                    .awaits_cluster = node->settings.founder_count > 1 ||
                                                      node->settings.join.host[0] != '\0',
                                    .journal_bytes = 256 << 10,
                                    .bypass_bytes = 16 << 10,
                                    .unsynced_bytes = 1 << 20,
                                    .checkpoint_interval_ms = 30000,
                                    .max_open_files = 16};
    options.hooks.context = node;
    options.hooks.unblocked = on_unblocked;
    options.hooks.failed = on_failed;
    options.hooks.damaged = NULL;
    return store_open(&options, &broker->store, err);
}

static leat_status assemble(struct rig_node *node, leat_error *err)
{
    LEAT_TRY(open_store(node, err));
    struct broker *broker = node->broker;
    struct quorum_machine machine = {node, apply, save, restore, ignore};
    node->text.size = node->replayed = 0;
    LEAT_TRY(peers_open(broker, &broker->peers, err));
    LEAT_TRY(quorum_open(broker, &machine, &node->quorum, err));
    peers_start(broker->peers);
    quorum_start(node->quorum);
    return LEAT_OK;
}

bool rig_try_start(struct rig_node *node)
{
    leat_error err;
    if (assemble(node, &err) == LEAT_OK)
        return true;
    rig_end(node, HOST_KILLED);
    node->failure = err;
    return false;
}

void rig_start(struct rig_node *node)
{
    ck_assert_msg(rig_try_start(node), "node %d: %s", node->id, node->failure.message);
}

void rig_end(struct rig_node *node, enum host_state how)
{
    struct broker *broker = node->broker;
    if (broker == NULL)
        return;
    if (node->host.state == HOST_UP)
        node->host.state = how;
    node->disk->stopped = node->host.state != HOST_UP;
    broker->halted = true;
    if (broker->store != NULL)
        store_halt(broker->store);
    workers_drain(broker->options.disk_workers);
    leat_error err;
    if (node->host.state == HOST_UP)
        ck_assert_ok(store_flush(broker->store, &err), &err);
    while (sim_loop_run_tasks(node->loop))
        continue;
    quorum_free(node->quorum);
    peers_free(broker->peers);
    store_free(broker->store);
    shard_destroy(broker->shards);
    sim_loop_free(node->loop);
    sim_workers_free(broker->options.disk_workers);
    free(broker->shards);
    free(broker);
    node->broker = NULL;
    node->quorum = NULL;
    host_close_sockets(&node->host);
    node->disk->faults.crash_at = 0;
    if (node->host.state == HOST_POWERLESS)
        disk_cut_power(node->disk);
    else
        disk_restart_process(node->disk);
}

struct store *rig_open_store(struct rig_node *node)
{
    leat_error err;
    ck_assert_ok(open_store(node, &err), &err);
    return node->broker->store;
}

/* ---- Running ---- */

static bool is_running(const struct rig_node *node)
{
    return node->quorum != NULL && node->host.state == HOST_UP;
}

static void give_up(struct rig *rig, const char *what, const char *detail)
{
    EACH_NODE (node, rig)
        if (node->log.size > 0)
            fprintf(stderr, "node %d:\n%s", node->id, (char *)node->log.data);
    ck_abort_msg("%s: %s", what, detail);
}

void rig_step(struct rig *rig, int64_t since_us, const char *condition)
{
    if (!schedule_step(&rig->schedule, since_us + PATIENCE_US))
        give_up(rig, "waited in vain", condition);
    EACH_NODE (node, rig)
        if (is_running(node) && node->failure.status != LEAT_OK)
            give_up(rig, "a node gave up", node->failure.message);
}

void rig_run_for(struct rig *rig, int64_t duration_us)
{
    schedule_run_for(&rig->schedule, duration_us);
}

struct rig_node *rig_leader(struct rig *rig)
{
    struct rig_node *leader = NULL;
    EACH_NODE (node, rig)
        if (is_running(node) && quorum_status(node->quorum).deciding &&
            (leader == NULL ||
             quorum_status(node->quorum).term > quorum_status(leader->quorum).term))
            leader = node;
    return leader;
}

static size_t count_voters(struct rig_node *node)
{
    const struct quorum_member *members = NULL;
    size_t voters = 0;
    for (size_t i = quorum_members(node->quorum, &members); i-- > 0;)
        voters += members[i].voter;
    return voters;
}

bool rig_agrees(struct rig *rig, size_t voters)
{
    struct rig_node *leader = rig_leader(rig);
    if (leader == NULL)
        return false;
    const struct quorum_member *members = NULL;
    int64_t applied_index = quorum_status(leader->quorum).applied_index;
    for (size_t i = quorum_members(leader->quorum, &members); i-- > 0;)
        if (is_running(&rig->nodes[members[i].node]) && members[i].match_index != applied_index)
            return false;
    EACH_NODE (node, rig)
        if (is_running(node) &&
            (quorum_status(node->quorum).applied_index != applied_index ||
             count_voters(node) != voters ||
             !bytes_equal(buffer_bytes(&node->text), buffer_bytes(&leader->text))))
            return false;
    return true;
}

static void note_outcome(void *context, enum quorum_outcome outcome)
{
    *(int *)context = (int)outcome;
}

enum quorum_outcome rig_propose(struct rig *rig, const char *command)
{
    RIG_AWAIT(rig, rig_leader(rig) != NULL);
    struct rig_node *leader = rig_leader(rig);
    int outcome = -1;
    quorum_propose(leader->quorum, leat_str(command), note_outcome, &outcome);
    RIG_AWAIT(rig, outcome >= 0 || !is_running(leader));
    return outcome < 0 ? QUORUM_UNKNOWN : (enum quorum_outcome)outcome;
}

bool rig_has_text(const struct rig_node *node, const char *text)
{
    return bytes_is(buffer_bytes(&node->text), text);
}

bool rig_has_logged(const struct rig_node *node, const char *part)
{
    return node->log.size > 0 && strstr((char *)node->log.data, part) != NULL;
}
