/* Where the simulator listens in on the broker, and where bugs are planted in it. The linker sends
 * calls of these functions from other files here (see local.mk), so the broker needs no hooks. */
#include "tests/sim/taps.h"
#include "broker/cluster/catalog.h"
#include "broker/quorum/quorum.h"
#include "broker/replica/replication.h"
#include "common/wire/marker.h"

#include <inttypes.h>

TAP(quorum_open);
TAP(replication_assign);
TAP(log_unlock);
TAP(log_truncate);
TAP(log_append);
TAP(log_append_copy);
TAP(partition_append);

/* NULL for the metadata log, and on a node that is not followed. */
static struct replica_facts *replica_of(const struct log *log)
{
    struct sim_node *node = node_of(log);
    if (node->world->insides.inspecting || node->world->insides.nodes[node->number].outcast)
        return NULL;
    return insides_replica(node, log->id);
}

leat_status tap_quorum_open(struct broker *broker, const struct quorum_machine *machine,
                            struct quorum **quorum, leat_error *err)
{
    struct quorum_machine watched = raft_facts_interpose(broker->options.context, machine);
    return real_quorum_open(broker, &watched, quorum, err);
}

/* What Kafka did before KIP-101. */
static void truncate_to_watermark(struct partition *partition)
{
    int64_t high_watermark = partition_view(partition).high_watermark;
    struct log *log = partition_log(partition);
    log_lock(log);
    while (log_truncate(log, high_watermark, NULL) == LEAT_AGAIN) {
        log_unlock(log);
        workers_drain(node_of(log)->disk_workers);
        log_lock(log);
    }
    log_unlock(log);
    store_commit(log->store);
}

void tap_replication_assign(struct replication *replication, const struct topic *topic,
                            int32_t index, const struct assignment *assignment)
{
    struct partition *partition = topic_partition(topic, index);
    struct sim_node *node = node_of(partition_log(partition));
    if (node->world->planted == TRUNCATION_TO_WATERMARK && assignment->leader != node->id &&
        assignment->leader_epoch != partition_view(partition).leader_epoch)
        truncate_to_watermark(partition);
    if (node->host.state == HOST_UP && !node->world->insides.nodes[node->number].outcast)
        insides_assigned(node, topic, index, assignment);
    real_replication_assign(replication, topic, index, assignment);
}

void tap_log_unlock(struct log *log)
{
    struct replica_facts *replica = replica_of(log);
    if (replica != NULL)
        insides_touch(replica);
    real_log_unlock(log);
}

leat_status tap_log_truncate(struct log *log, int64_t end, leat_error *err)
{
    struct replica_facts *replica = replica_of(log);
    if (replica != NULL && end < replica->last_transactional) {
        replica->last_transactional = 0;
        node_of(log)->world->tally.truncated_trades++;
    }
    return real_log_truncate(log, end, err);
}

static leat_status note_append(struct log *log, const uint8_t *batch,
                               const struct batch_header *header, leat_status status)
{
    struct replica_facts *replica = status == LEAT_OK ? replica_of(log) : NULL;
    if (replica != NULL)
        on_disk_note_append(replica, batch, header);
    if (replica != NULL && (header->attributes & BATCH_TRANSACTIONAL))
        replica->last_transactional = batch_next_offset(header);
    return status;
}

leat_status tap_log_append(struct log *log, const struct log_policy *policy, uint8_t *batch,
                           struct batch_header *header, int64_t now_ms, leat_error *err)
{
    return note_append(log, batch, header,
                       real_log_append(log, policy, batch, header, now_ms, err));
}

leat_status tap_log_append_copy(struct log *log, const struct log_policy *policy,
                                const uint8_t *batch, const struct batch_header *header,
                                int64_t append_ms, leat_error *err)
{
    return note_append(log, batch, header,
                       real_log_append_copy(log, policy, batch, header, append_ms, err));
}

struct append_outcome tap_partition_append(struct partition *partition,
                                           const struct log_policy *policy,
                                           struct append_terms terms, uint8_t *batch,
                                           struct batch_header *header, int64_t now_ms,
                                           leat_error *err)
{
    tamper_with_batch(partition_log(partition), batch, header);
    struct append_outcome outcome =
        real_partition_append(partition, policy, terms, batch, header, now_ms, err);
    const struct sim_node *node = node_of(partition_log(partition));
    node->world->tally.unstored_trades_found += outcome.error == KAFKA_CONCURRENT_TRANSACTIONS;
    struct marker marker;
    if (node->world->verbosity > 1)
        world_note(node->world,
                   "node %d: %d records for %s-%d from producer %" PRId64
                   ", epoch %d, sequence %d%s: "
                   "%s at %" PRId64,
                   node->id, header->count, topic_folder(partition_log(partition)->id.topic).text,
                   partition_log(partition)->id.partition, header->producer_id,
                   header->producer_epoch, header->base_sequence,
                   !marker_read(batch, header, &marker) ? ""
                   : marker.commit                      ? ", commit"
                                                        : ", abort",
                   outcome.blocked     ? "blocked"
                   : outcome.duplicate ? "duplicate"
                                       : kafka_error_name(outcome.error),
                   outcome.base_offset);
    /* The reply then waits for every batch but its own. */
    if (node->world->planted == EARLY_ACKNOWLEDGEMENT)
        outcome.next_offset = outcome.base_offset;
    return outcome;
}
