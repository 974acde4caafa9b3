/* Follows each appended batch until the disk has really synced a file that holds it: its segment,
 * or the journal. The store's own word for what is durable plays no part. */
#include "common/base/crc32c.h"
#include "storage/layout.h"
#include "tests/sim/world.h"

static struct node_facts *facts_of_node(const struct sim_node *node)
{
    return &node->world->insides.nodes[node->number];
}

static uint32_t checksum_of(const char *path)
{
    return crc32c(0, path, strlen(path));
}

static void on_write(void *node, const char *path, leat_bytes bytes)
{
    struct node_facts *facts = facts_of_node(node);
    if (strcmp(path, JOURNAL_FILE) != 0)
        facts->last_written = checksum_of(path);
    else if (facts->unsynced.count > 0)
        buffer_put(&facts->journal, bytes.data, bytes.size);
}

/* The journal has batches in order, so each search goes on from the last find. */
static bool take_through(leat_bytes *journal, const struct unsynced_batch *batch)
{
    const uint8_t *found = journal->size == 0
                               ? NULL
                               : memmem(journal->data, journal->size, batch->marker, MARKER_BYTES);
    if (found != NULL)
        *journal = bytes_of(found + 1, journal->size - (size_t)(found + 1 - journal->data));
    return found != NULL;
}

static void on_sync(void *node, const char *path)
{
    struct node_facts *facts = facts_of_node(node);
    bool is_journal = strcmp(path, JOURNAL_FILE) == 0;
    leat_bytes journal = buffer_bytes(&facts->journal);
    uint32_t file = checksum_of(path);
    size_t kept = 0;
    for (size_t i = 0; i < facts->unsynced.count; i++) {
        struct unsynced_batch batch = facts->unsynced.items[i];
        if (is_journal ? !take_through(&journal, &batch) : batch.segment != file)
            facts->unsynced.items[kept++] = batch;
    }
    facts->unsynced.count = kept;
    if (is_journal)
        facts->journal.size = 0;
}

void insides_watch_disk(struct sim_node *node)
{
    node->disk->witness = (struct disk_witness){node, on_write, on_sync};
}

void on_disk_note_append(struct replica_facts *replica, const uint8_t *batch,
                         const struct batch_header *header)
{
    struct node_facts *facts = facts_of_node(replica->node);
    const struct partition_history *history = replica->partition->history;
    size_t kept = 0;
    for (size_t i = 0; i < facts->unsynced.count; i++) {
        struct unsynced_batch earlier = facts->unsynced.items[i];
        bool truncated = earlier.replica == replica && earlier.base_offset >= header->base_offset;
        if (!truncated)
            facts->unsynced.items[kept++] = earlier;
    }
    facts->unsynced.count = kept;
    if (history != NULL && history->topic->was_unsynced &&
        !(header->attributes & BATCH_TRANSACTIONAL))
        return;
    struct unsynced_batch *added = VECTOR_PUSH(&facts->unsynced);
    *added = (struct unsynced_batch){
        .replica = replica, .base_offset = header->base_offset, .segment = facts->last_written};
    memcpy(added->marker, batch, MARKER_BYTES);
}

int64_t on_disk_end(const struct replica_facts *replica)
{
    const struct node_facts *facts = facts_of_node(replica->node);
    for (size_t i = 0; i < facts->unsynced.count; i++)
        if (facts->unsynced.items[i].replica == replica)
            return facts->unsynced.items[i].base_offset;
    return INT64_MAX;
}
