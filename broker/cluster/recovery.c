#include "broker/cluster/recovery.h"

#include "broker/cluster/vote.h"
#include "broker/replica/ledger.h"
#include "common/base/error.h"

#include <inttypes.h>

struct replay {
    struct metadata *metadata;
    struct arena scratch;
    struct table deleted; /* Of topic ids, in `deleted_ids`. */
    struct arena deleted_ids;
};

static leat_status replay_entry(void *context, const struct ledger_entry *record, leat_error *err)
{
    struct replay *replay = context;
    struct entry entry;
    arena_reset(&replay->scratch);
    if (entry_decode(record->key, record->value, &replay->scratch, &entry, err) != LEAT_OK ||
        metadata_apply(replay->metadata, record->offset, record->leader_epoch, &entry, err) !=
            LEAT_OK)
        return error_wrap(err, "entry %" PRId64, record->offset);
    if (entry.type == ENTRY_DELETE_TOPIC) {
        const struct uuid *id = &entry.delete_topic.id;
        table_put(&replay->deleted,
                  arena_copy(&replay->deleted_ids, bytes_of(id->bytes, sizeof id->bytes)), replay);
    }
    return LEAT_OK;
}

static enum topic_fate fate_of(void *context, struct uuid id)
{
    const struct replay *replay = context;
    if (uuid_equal(id, METADATA_TOPIC_ID) || metadata_topic_by_id(replay->metadata, id) != NULL)
        return TOPIC_LIVE;
    bool deleted = table_get(&replay->deleted, bytes_of(id.bytes, sizeof id.bytes)) != NULL;
    return deleted ? TOPIC_DELETED : TOPIC_UNKNOWN;
}

static leat_status check_is_ours(const struct broker *broker, const struct metadata *metadata,
                                 struct vote vote, leat_error *err)
{
    if (metadata->next_index > 0) {
        struct uuid cluster_id = store_cluster_id(broker->store);
        if (!uuid_equal(metadata->cluster_id, cluster_id))
            return error_set(err, LEAT_INVALID,
                             "it belongs to cluster %s, and the folder to %s: restore the folder "
                             "from one backup",
                             uuid_format(metadata->cluster_id).text, uuid_format(cluster_id).text);
        if (metadata->voters.count > 1)
            return error_set(err, LEAT_UNSUPPORTED,
                             "it has %zu voters, and this build runs one node: run the newer Leat "
                             "that wrote it",
                             metadata->voters.count);
        if (metadata->voters.items[0] != broker->settings->node_id)
            return error_set(err, LEAT_INVALID, "it belongs to node %d: set node.id to that",
                             metadata->voters.items[0]);
    }
    /* A lone voter writes the file only once the term's first entries are committed. Going on
     * without them would forget topics, and issue epochs and producer ids a second time. */
    if (vote.term > metadata->term)
        return error_set(err, LEAT_CORRUPT,
                         "it ends in term %d, but the file '" VOTE_FILE "' shows that it reached "
                         "term %d: restore the folder from a backup",
                         metadata->term, vote.term);
    return LEAT_OK;
}

static leat_status recover(struct broker *broker, struct partition *log, struct replay *replay,
                           leat_error *err)
{
    struct vote vote;
    LEAT_TRY(vote_read(broker->options.fs, &vote, err));
    if (ledger_replay(log, replay_entry, replay, err) != LEAT_OK ||
        check_is_ours(broker, replay->metadata, vote, err) != LEAT_OK)
        return error_wrap(err, "the metadata log in %s", broker->options.fs->root);
    return store_reconcile(broker->store, fate_of, replay, err);
}

leat_status metadata_recover(struct broker *broker, struct partition *log,
                             struct metadata *metadata, leat_error *err)
{
    struct replay replay = {.metadata = metadata};
    leat_error cause;
    leat_status status = recover(broker, log, &replay, &cause);
    arena_free(&replay.scratch);
    table_free(&replay.deleted);
    arena_free(&replay.deleted_ids);
    return status == LEAT_OK ? LEAT_OK : error_copy(err, &cause);
}
