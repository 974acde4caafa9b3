#include "broker/cluster/recover.h"

#include "broker/broker.h"
#include "broker/cluster/metadata.h"
#include "broker/cluster/topic_name.h"
#include "broker/group/offline.h"
#include "broker/quorum/offline.h"
#include "broker/replica/partition.h"
#include "common/base/error.h"
#include "storage/identity.h"

#include <stdlib.h>

/* Keeps each batch of corrected offsets far below any limit on size. */
#define OFFSETS_PER_BATCH 100

struct salvage {
    const struct recover_options *options;
    struct recover_report *report;
    bool writing;
    struct store *store;
    struct offline_quorum quorum;
    struct metadata metadata;
};

void recover_report_free(struct recover_report *report)
{
    free(report->shortfalls.items);
    free(report->held_offsets.items);
    free(report->damage.items);
    arena_free(&report->arena);
    *report = (struct recover_report){0};
}

static void note_damage(struct recover_report *report, const char *what, const leat_error *cause)
{
    *VECTOR_PUSH(&report->damage) = arena_format(&report->arena, "%s: %s", what, cause->message);
}

/* The broker learns of a failed sync through this; here the next call on the store reports it. */
static void ignore_failure(void *context, const leat_error *cause)
{
    (void)context;
    (void)cause;
}

static void ignore_progress(void *context)
{
    (void)context;
}

static leat_status open_store(struct salvage *salvage, leat_error *err)
{
    const struct recover_options *options = salvage->options;
    struct identity identity;
    LEAT_TRY(identity_read(options->fs, &identity, err));
    salvage->report->node = identity.node_id;
    salvage->report->former_cluster = identity.cluster_id;
    struct store_options store = broker_store_options(options->settings);
    store.fs = options->fs;
    store.clock = options->clock;
    store.workers = options->workers;
    store.logger = options->logger;
    store.node_id = identity.node_id;
    store.cluster_id = identity.cluster_id;
    store.hooks.unblocked = ignore_progress;
    store.hooks.failed = ignore_failure;
    if (salvage->writing)
        return store_open(&store, &salvage->store, err);
    LEAT_TRY(identity_check_unlocked(options->fs, err));
    return store_open_read_only(&store, &salvage->store, err);
}

/* Lists the topics that the command would delete, and says whether there are any. */
static bool note_deletions(struct salvage *salvage, leat_bytes command)
{
    struct recover_report *report = salvage->report;
    size_t before = report->shortfalls.count;
    struct reader in = reader_of(command);
    struct entry entry;
    while (in.left > 0 && entry_decode(&in, &report->arena, &entry, NULL) == LEAT_OK) {
        const struct topic_state *topic =
            entry.type == ENTRY_DELETE_TOPIC
                ? metadata_topic_by_id(&salvage->metadata, entry.delete_topic.id)
                : NULL;
        if (topic != NULL)
            *VECTOR_PUSH(&report->shortfalls) = (struct shortfall){
                .kind = SHORTFALL_UNDELETED, .topic = arena_copy(&report->arena, topic->name)};
    }
    return report->shortfalls.count > before;
}

/* A controller proposes a command only once the one before has committed, so the last alone is in
 * doubt. It is taken too, unless it would delete data. */
static leat_status read_metadata(struct salvage *salvage, leat_error *err)
{
    struct offline_quorum *quorum = &salvage->quorum;
    LEAT_TRY(offline_quorum_read(salvage->store, salvage->options->fs, quorum, err));
    LEAT_TRY(offline_quorum_fall_back(salvage->options->fs, quorum, err));
    if (quorum->damage.status != LEAT_OK)
        note_damage(salvage->report, "later changes to topics are lost", &quorum->damage);
    if (quorum->state.data != NULL)
        LEAT_TRY(metadata_restore(&salvage->metadata, quorum->state, err));
    for (size_t i = 0; i < quorum->commands.count; i++) {
        const struct offline_command *command = &quorum->commands.items[i];
        bool in_doubt = !command->committed && i + 1 == quorum->commands.count;
        if (!in_doubt || !note_deletions(salvage, command->bytes))
            LEAT_TRY(metadata_apply(&salvage->metadata, command->bytes, NULL, err));
    }
    if (metadata_topic(&salvage->metadata, leat_str(OFFSETS_TOPIC)) == NULL)
        return error_set(err, LEAT_NOT_FOUND,
                         "%s holds no cluster's metadata%s%s: recover from another node's folder",
                         salvage->options->fs->root,
                         quorum->damage.status != LEAT_OK ? ", as " : "",
                         quorum->damage.status != LEAT_OK ? quorum->damage.message : "");
    return LEAT_OK;
}

static struct log_bounds measure(struct salvage *salvage, struct log_id id, uint64_t *bytes)
{
    struct log *log = store_log(salvage->store, id);
    log_lock(log);
    struct log_bounds bounds = log_bounds(log);
    *bytes += log_size_bytes(log);
    log_unlock(log);
    log_release(log);
    return bounds;
}

static bool may_have_lost(struct store_past past, struct uuid topic)
{
    for (size_t i = 0; i < past.unsynced_count; i++)
        if (uuid_equal(past.unsynced_topics[i], topic))
            return true;
    return past.damaged;
}

/* A wiped node is sent the metadata before it registers. Its standing there is the old folder's. */
static bool is_unknown_folder(const struct salvage *salvage)
{
    const struct node_state *node = metadata_node(&salvage->metadata, salvage->report->node);
    return node == NULL || !uuid_equal(node->folder_id, store_folder_id(salvage->store));
}

static bool falls_short(const struct assignment *assignment, int32_t node, bool unsynced,
                        enum shortfall_kind kind)
{
    replica_set self = assignment_bit_of(assignment, node);
    replica_set whole = assignment->in_sync | assignment->eligible | assignment->crashed;
    if (self == 0)
        return kind == SHORTFALL_ABSENT;
    if (!(self & (whole | assignment->doubted)))
        return kind == SHORTFALL_OUT_OF_SYNC;
    return kind == SHORTFALL_UNSYNCED && (unsynced || !(self & whole));
}

static void survey_topic(struct salvage *salvage, const struct topic_state *topic)
{
    struct recover_report *report = salvage->report;
    bool unsynced = may_have_lost(store_past(salvage->store), topic->id);
    int32_t node = is_unknown_folder(salvage) ? NO_NODE : report->node;
    for (enum shortfall_kind kind = SHORTFALL_ABSENT; kind <= SHORTFALL_UNSYNCED; kind++) {
        struct wire_int32s partitions = {
            ARENA_NEW(&report->arena, int32_t, (size_t)topic->partition_count), 0};
        for (int32_t i = 0; i < topic->partition_count; i++)
            if (falls_short(&topic->partitions[i], node, unsynced, kind))
                partitions.items[partitions.count++] = i;
        if (partitions.count > 0)
            *VECTOR_PUSH(&report->shortfalls) =
                (struct shortfall){kind, arena_copy(&report->arena, topic->name), partitions};
    }
    if (topic_name_is_internal(topic->name))
        return;
    report->topic_count++;
    report->partition_count += (size_t)topic->partition_count;
    for (int32_t i = 0; i < topic->partition_count; i++)
        measure(salvage, (struct log_id){topic->id, i}, &report->bytes);
}

static void survey(struct salvage *salvage)
{
    struct recover_report *report = salvage->report;
    const struct metadata *metadata = &salvage->metadata;
    report->other_nodes.items = ARENA_NEW(&report->arena, int32_t, metadata->nodes.count);
    for (size_t i = 0; i < metadata->nodes.count; i++)
        if (metadata->nodes.items[i].id != report->node)
            report->other_nodes.items[report->other_nodes.count++] = metadata->nodes.items[i].id;
    TABLE_EACH (const struct topic_state, topic, &metadata->topics_by_id)
        survey_topic(salvage, topic);
}

/* Keeps only the offsets that lie beyond their partitions' ends, each set back to its end. */
static void hold_offsets(struct salvage *salvage, struct stored_offsets *offsets)
{
    struct recover_report *report = salvage->report;
    size_t held = 0;
    for (size_t i = 0; i < offsets->count; i++) {
        struct stored_offset offset = offsets->items[i];
        const struct topic_state *topic = metadata_topic(&salvage->metadata, offset.key.topic);
        if (topic == NULL || !uuid_equal(topic->id, offset.value.topic_id))
            continue;
        report->offset_count++;
        uint64_t bytes = 0;
        int64_t end =
            measure(salvage, (struct log_id){topic->id, offset.key.partition}, &bytes).end;
        if (offset.value.offset <= end)
            continue;
        *VECTOR_PUSH(&report->held_offsets) = (struct held_offset){
            arena_copy(&report->arena, offset.key.group), arena_copy(&report->arena, topic->name),
            offset.key.partition, offset.value.offset, end};
        offset.value.offset = end;
        offset.value.leader_epoch = -1;
        offsets->items[held++] = offset;
    }
    offsets->count = held;
}

static leat_status append(struct salvage *salvage, struct log *log, struct buffer *batch,
                          struct batch_header *header, leat_error *err)
{
    const struct recover_options *options = salvage->options;
    struct log_policy policy = partition_policy(&options->settings->topic_defaults, true);
    leat_status status = LEAT_AGAIN;
    while (status == LEAT_AGAIN) {
        log_lock(log);
        status = log_append(log, &policy, batch->data, header, clock_wall_ms(options->clock), err);
        log_unlock(log);
        store_commit(salvage->store);
        workers_drain(options->workers);
    }
    return status;
}

static leat_status store_offsets(struct salvage *salvage, struct log *log, int32_t epoch,
                                 const struct stored_offsets *offsets, leat_error *err)
{
    leat_status status = LEAT_OK;
    for (size_t i = 0; i < offsets->count && status == LEAT_OK; i += OFFSETS_PER_BATCH) {
        struct buffer batch = {0};
        struct batch_header header = stored_offsets_build_batch(
            offsets->items + i, MIN(offsets->count - i, OFFSETS_PER_BATCH),
            clock_wall_ms(salvage->options->clock), &batch);
        header.leader_epoch = epoch;
        status = append(salvage, log, &batch, &header, err);
        buffer_free(&batch);
    }
    return status;
}

static leat_status mend_offsets(struct salvage *salvage, leat_error *err)
{
    const struct topic_state *topic = metadata_topic(&salvage->metadata, leat_str(OFFSETS_TOPIC));
    leat_status status = LEAT_OK;
    for (int32_t i = 0; i < topic->partition_count && status == LEAT_OK; i++) {
        struct log *log = store_log(salvage->store, (struct log_id){topic->id, i});
        struct stored_offsets offsets = {0};
        status = stored_offsets_read(log, &offsets, err);
        if (status == LEAT_OK)
            hold_offsets(salvage, &offsets);
        if (status == LEAT_OK && salvage->writing)
            status = store_offsets(salvage, log, topic->partitions[i].leader_epoch, &offsets, err);
        if (status == LEAT_CORRUPT) {
            note_damage(salvage->report, "some groups will be refused", err);
            status = LEAT_OK;
        }
        arena_free(&offsets.arena);
        log_release(log);
    }
    return status;
}

static leat_status found_anew(struct salvage *salvage, leat_error *err)
{
    const struct recover_options *options = salvage->options;
    uint64_t high = clock_random(options->clock);
    struct buffer state = {0};
    metadata_save(&salvage->metadata, &state);
    struct offline_successor successor = {.cluster_id =
                                              uuid_from_random(high, clock_random(options->clock)),
                                          .node = salvage->report->node,
                                          .token = (int64_t)(clock_random(options->clock) >> 1 | 1),
                                          .state = buffer_bytes(&state)};
    leat_status status =
        offline_quorum_replace(salvage->store, options->fs, &salvage->quorum, &successor, err);
    buffer_free(&state);
    salvage->report->new_cluster = successor.cluster_id;
    return status;
}

static leat_status work(struct salvage *salvage, leat_error *err)
{
    struct recover_report *report = salvage->report;
    LEAT_TRY(open_store(salvage, err));
    LEAT_TRY(read_metadata(salvage, err));
    survey(salvage);
    metadata_keep_only(&salvage->metadata, report->node, store_folder_id(salvage->store),
                       report->former_cluster);
    LEAT_TRY(mend_offsets(salvage, err));
    if (!salvage->writing)
        return LEAT_OK;
    /* The offsets are durable first: once the folder can serve, nothing would hold them. */
    workers_drain(salvage->options->workers);
    LEAT_TRY(store_flush(salvage->store, err));
    return found_anew(salvage, err);
}

static leat_status run(const struct recover_options *options, bool writing,
                       struct recover_report *report, leat_error *err)
{
    struct salvage salvage = {.options = options, .report = report, .writing = writing};
    leat_error cause;
    leat_status status = work(&salvage, &cause);
    if (salvage.store != NULL)
        store_halt(salvage.store);
    workers_drain(options->workers);
    metadata_free(&salvage.metadata);
    offline_quorum_free(&salvage.quorum);
    store_free(salvage.store);
    return status == LEAT_OK ? LEAT_OK : error_copy(err, &cause);
}

leat_status recover_look(const struct recover_options *options, struct recover_report *report,
                         leat_error *err)
{
    return run(options, false, report, err);
}

leat_status recover_folder(const struct recover_options *options, struct recover_report *report,
                           leat_error *err)
{
    return run(options, true, report, err);
}
