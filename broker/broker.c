/* Puts a node together, and takes it apart. */
#include "broker/broker.h"

#include "broker/api/forwarder.h"
#include "broker/api/freshness.h"
#include "broker/backlog.h"
#include "broker/cluster/catalog.h"
#include "broker/cluster/controller.h"
#include "broker/cluster/member.h"
#include "broker/cluster/moves.h"
#include "broker/group/coordinator.h"
#include "broker/janitor.h"
#include "broker/peer/peers.h"
#include "broker/replica/replication.h"
#include "broker/server.h"
#include "broker/session.h"
#include "broker/shard.h"
#include "broker/txn/courier.h"
#include "common/base/error.h"

#include <stdlib.h>

#define DEFAULT_OPEN_FILES 512

static void on_unblocked(void *context)
{
    struct broker *broker = context;
    for (size_t i = 0; i < broker->options.loop_count; i++)
        shard_unblock(&broker->shards[i]);
}

static void on_failed(void *context, const leat_error *cause)
{
    struct broker *broker = context;
    broker->options.failed(broker->options.context, cause);
}

struct store_options broker_store_options(const struct settings *settings)
{
    return (struct store_options){
        .hooks = partition_store_hooks(),
        .node_id = settings->node_id,
        .cluster_id = settings->cluster_id,
        .awaits_cluster = settings->founder_count > 1 || settings->join.host[0] != '\0',
        .journal_bytes = (size_t)settings->journal_bytes,
        .bypass_bytes = (size_t)settings->journal_bypass_bytes,
        .unsynced_bytes = (uint64_t)settings->checkpoint_unsynced_bytes,
        .checkpoint_interval_ms = settings->checkpoint_interval_ms,
        .reserve_bytes = (uint64_t)settings->reserve_bytes,
        .max_open_files =
            settings->max_open_files > 0 ? (size_t)settings->max_open_files : DEFAULT_OPEN_FILES,
    };
}

static leat_status open_store(struct broker *broker, leat_error *err)
{
    struct store_options options = broker_store_options(broker->settings);
    options.fs = broker->options.fs;
    options.clock = broker->clock;
    options.workers = broker->options.disk_workers;
    options.logger = broker->logger;
    options.hooks.context = broker;
    options.hooks.unblocked = on_unblocked;
    options.hooks.failed = on_failed;
    return store_open(&options, &broker->store, err);
}

static void on_ready(struct broker *broker)
{
    broker->ready = true;
    server_start(broker->server);
    broker->options.ready(broker->options.context);
}

static leat_status assemble(struct broker *broker, leat_error *err)
{
    LEAT_TRY(server_open(broker, &broker->server, err));
    LEAT_TRY(open_store(broker, err));
    broker->catalog = catalog_new(broker->store, broker->settings);
    LEAT_TRY(peers_open(broker, &broker->peers, err));
    broker->replication = replication_new(broker);
    broker->member = member_new(broker);
    struct quorum_machine machine = member_machine(broker->member);
    LEAT_TRY(quorum_open(broker, &machine, &broker->quorum, err));
    broker->controller = controller_new(broker, member_metadata(broker->member));
    controller_set_planner(broker->controller, propose_internal_growth);
    broker->forwarder = forwarder_new(broker);
    broker->lobby = lobby_new(broker);
    broker->coordinator = coordinator_new(broker);
    broker->transactions = txn_coordinator_new(broker);
    broker->courier = courier_new(broker);
    broker->backlogs = backlog_desk_new(broker);
    broker->janitor = janitor_new(broker);

    member_start(broker->member, on_ready);
    peers_start(broker->peers);
    quorum_start(broker->quorum);
    return LEAT_OK;
}

leat_status broker_open(const struct broker_options *options, struct broker **opened,
                        leat_error *err)
{
    struct broker *broker = NEW(struct broker);
    broker->options = *options;
    broker->settings = options->settings;
    broker->logger = options->logger;
    broker->control = options->loops[0];
    timekeeper_init(&broker->timekeeper, broker->control->clock);
    broker->clock = &broker->timekeeper.clock;
    broker->shards = mem_zalloc(options->loop_count, sizeof *broker->shards);
    for (size_t i = 0; i < options->loop_count; i++)
        shard_init(&broker->shards[i], broker, options->loops[i]);
    leat_error cause;
    if (assemble(broker, &cause) == LEAT_OK) {
        *opened = broker;
        return LEAT_OK;
    }
    broker_halt(broker);
    broker_free(broker);
    return error_copy(err, &cause);
}

struct address broker_address(const struct broker *broker)
{
    return server_address(broker->server);
}

struct address broker_peer_address(const struct broker *broker)
{
    return peers_port(broker->peers);
}

void broker_hand_over(struct broker *broker, void (*done)(void *context))
{
    member_hand_over(broker->member, done);
}

void broker_halt(struct broker *broker)
{
    broker->ready = false;
    broker->halted = true;
    if (broker->store != NULL)
        store_halt(broker->store);
    workers_drain(broker->options.read_workers);
    workers_drain(broker->options.disk_workers);
}

leat_status broker_flush(struct broker *broker, leat_error *err)
{
    janitor_free(broker->janitor); /* It may have a half-written segment to remove. */
    broker->janitor = NULL;
    leat_error cause;
    return store_flush(broker->store, &cause) == LEAT_OK ? LEAT_OK : error_copy(err, &cause);
}

void broker_free(struct broker *broker)
{
    if (broker == NULL)
        return;
    server_free(broker->server);
    janitor_free(broker->janitor);
    coordinator_free(broker->coordinator);
    txn_coordinator_free(broker->transactions);
    lobby_free(broker->lobby);
    forwarder_free(broker->forwarder);
    controller_free(broker->controller);
    quorum_free(broker->quorum);
    member_free(broker->member);
    /* Only now, since those two have lists that run through requests. */
    courier_free(broker->courier);
    for (size_t i = 0; i < broker->options.loop_count; i++)
        sessions_free(&broker->shards[i]);
    replication_free(broker->replication);
    backlog_desk_free(broker->backlogs);
    peers_free(broker->peers);
    catalog_free(broker->catalog);
    store_free(broker->store);
    for (size_t i = 0; i < broker->options.loop_count; i++)
        shard_destroy(&broker->shards[i]);
    free(broker->shards);
    free(broker);
}
