/* Reads every replica's log where it lies, and compares them. Replicas compact by themselves, so of
 * a compacted log it compares what a reader would be left with: the last record of each key.
 * Records without a header are not the history's, and deals.h checks them. */
#include "broker/cluster/catalog.h"
#include "broker/node.h"
#include "broker/replica/partition.h"
#include "common/base/crc32c.h"
#include "common/wire/record.h"
#include "tests/sim/world.h"

#include <inttypes.h>

#define READ_BYTES ((size_t)1 << 20)

struct digest {
    uint32_t batches;
    int64_t last_with_key[KEY_COUNT]; /* One more than its offset, or 0 if that key is deleted. */
};

static void digest_keys(struct digest *digest, const uint8_t *batch,
                        const struct batch_header *header, int64_t start)
{
    struct compressor compressor = {0};
    struct buffer scratch = {0};
    leat_bytes records;
    struct record record;
    ASSERT(batch_records(batch, header, &compressor, SIZE_MAX, &scratch, &records, NULL) ==
           LEAT_OK);
    while (record_read(&records, &record) && record.header_count > 0) {
        ASSERT(record.key.size == 1 && (size_t)(record.key.data[0] - 'a') < KEY_COUNT);
        if (header->base_offset + record.offset_delta >= start)
            digest->last_with_key[record.key.data[0] - 'a'] =
                record.value.data == NULL ? 0 : header->base_offset + record.offset_delta + 1;
    }
    buffer_free(&scratch);
    compressor_free(&compressor);
}

static leat_status read_log(struct log *log, int64_t start, int64_t end, struct buffer *out,
                            leat_error *err)
{
    struct log_read read = {start, end, READ_BYTES, .at_least_one = true};
    for (bool more = start < end; more;) {
        struct log_batches batches;
        struct batch_header header;
        LEAT_TRY(log_read(log, &read, &batches, err));
        buffer_put(out, batches.bytes.data, batches.bytes.size);
        for (leat_bytes rest = batches.bytes; batch_read_header(rest, &header, NULL) == LEAT_OK;
             rest = batches_after(rest, &header))
            read.offset = batch_next_offset(&header);
        more = batches.more;
        log_batches_free(&batches);
    }
    return LEAT_OK;
}

bool replica_read(const struct replica_facts *replica, int64_t start, int64_t end,
                  struct buffer *out)
{
    struct world *world = replica->node->world;
    struct log *log = store_log(replica->node->broker->store, replica->partition->id);
    leat_error err;
    leat_status status = read_log(log, start, end, out, &err);
    if (status != LEAT_OK && !world->disk_is_damaged)
        history_fail(&world->history, "node %d cannot read its log: %s", replica->node->id,
                     err.message);
    log_release(log);
    return status == LEAT_OK;
}

/* False if the replica is damaged, which may yet be repaired. */
static bool digest_replica(const struct replica_facts *replica, int64_t start,
                           struct digest *digest)
{
    const struct partition_facts *partition = replica->partition;
    struct buffer batches = {0};
    struct batch_header header;
    *digest = (struct digest){0};
    bool sound = replica_read(replica, start, partition->committed_end, &batches);
    for (leat_bytes rest = buffer_bytes(&batches);
         batch_read_header(rest, &header, NULL) == LEAT_OK; rest = batches_after(rest, &header)) {
        if (!partition->compacted)
            digest->batches = crc32c(digest->batches, rest.data, BATCH_HEADER_BYTES);
        else if ((header.attributes & BATCH_TRANSACTIONAL) == 0 ||
                 ((header.attributes & BATCH_CONTROL) == 0 &&
                  outcome_by_marker(rest, header.producer_id) == COMMITTED))
            digest_keys(digest, rest.data, &header, start);
    }
    buffer_free(&batches);
    return sound;
}

/* False if it is too soon to tell. */
static bool compare(struct world *world, const struct partition_facts *partition)
{
    const struct assignment *assignment = &partition->assignment;
    int64_t start = 0;
    for (size_t i = 0; i < assignment->replica_count; i++) {
        const struct replica_facts *replica = &partition->replicas[assignment->replicas[i] - 1];
        if (!replica->assigned || !node_is_running(replica->node) ||
            replica->bounds.end != partition->committed_end ||
            replica->high_watermark != partition->committed_end)
            return false;
        start = MAX(start, replica->bounds.start);
    }
    struct digest first;
    struct digest other;
    for (size_t i = 0; i < assignment->replica_count; i++) {
        if (!digest_replica(&partition->replicas[assignment->replicas[i] - 1], start,
                            i == 0 ? &first : &other))
            return false;
        if (i > 0 &&
            (first.batches != other.batches ||
             memcmp(first.last_with_key, other.last_with_key, sizeof first.last_with_key) != 0))
            history_fail(&world->history, "nodes %d and %d differ over %s-%d",
                         assignment->replicas[0], assignment->replicas[i],
                         PARTITION_ARG(partition->history));
    }
    return true;
}

static void compare_metadata(struct world *world)
{
    WORLD_POLL(world, world_quorum_is_whole(world));
    struct sim_node *controller = world_controller(world);
    EACH_NODE (node, world)
        if (world_is_sound(world) && raft_facts_state(node) != raft_facts_state(controller))
            history_fail(&world->history, "I2: nodes %d and %d have applied as much, and differ",
                         node->id, controller->id);
}

void world_compare_replicas(struct world *world)
{
    compare_metadata(world);
    for (size_t i = 0; i < world->history.topic_count; i++) {
        const struct topic_history *topic = &world->history.topics[i];
        for (int32_t j = 0; j < topic->rules.partition_count && topic->state == TOPIC_PRESENT;
             j++) {
            const struct partition_facts *replicas = facts_of(world, &topic->partitions[j]);
            if (replicas != NULL && replicas->assignment.replica_count > 1)
                WORLD_POLL(world, compare(world, replicas));
        }
    }
}
