/* Commands, and the entries about topics and single partitions. */
#include "broker/cluster/apply.h"

#include "common/base/error.h"

void application_note(struct application *application, const struct topic_state *topic,
                      int32_t index, const struct assignment *before)
{
    struct metadata *metadata = application->metadata;
    const struct assignment *after = &topic->partitions[index];
    metadata->last.visited++;
    if (after->version == before->version)
        return;
    metadata_count(metadata, before, -1);
    metadata_count(metadata, after, 1);
    metadata->last.leaders_lost += before->leader != NO_NODE && after->leader == NO_NODE;
    metadata->last.moves_completed += assignment_is_moving(before) && !assignment_is_moving(after);
    if (application->observer != NULL)
        application->observer->partition_changed(application->observer->context, topic, index,
                                                 before);
}

static void note_topic(struct application *application, const struct topic_state *topic)
{
    if (application->observer != NULL)
        application->observer->topic_changed(application->observer->context, topic);
}

static struct topic_state *find_topic(const struct metadata *metadata, struct uuid id,
                                      leat_error *err)
{
    struct topic_state *topic = metadata_edit_topic(metadata, id);
    if (topic == NULL)
        error_set(err, LEAT_CORRUPT, "no topic has the id %s", uuid_format(id).text);
    return topic;
}

static leat_status check_nodes(const struct metadata *metadata, struct wire_int32s nodes,
                               leat_error *err)
{
    if (nodes.count > MAX_REPLICAS)
        return error_set(err, LEAT_CORRUPT, "%zu replicas are too many", nodes.count);
    for (size_t i = 0; i < nodes.count; i++) {
        if (metadata_node(metadata, nodes.items[i]) == NULL)
            return error_set(err, LEAT_CORRUPT, "node %d is not in the cluster", nodes.items[i]);
        for (size_t before = 0; before < i; before++) {
            if (nodes.items[before] == nodes.items[i])
                return error_set(err, LEAT_CORRUPT, "a partition is on node %d twice",
                                 nodes.items[i]);
        }
    }
    return LEAT_OK;
}

static leat_status check_replicas(const struct metadata *metadata, struct wire_int32s replicas,
                                  int16_t replica_count, int32_t partitions_before, leat_error *err)
{
    size_t each = (size_t)replica_count;
    if (replica_count < 1 || replicas.count == 0 || replicas.count % each != 0 ||
        replicas.count > (size_t)(INT32_MAX - partitions_before))
        return error_set(err, LEAT_CORRUPT, "%zu replicas do not make partitions of %d each",
                         replicas.count, replica_count);
    for (size_t i = 0; i < replicas.count; i += each)
        LEAT_TRY(check_nodes(metadata, (struct wire_int32s){replicas.items + i, each}, err));
    return LEAT_OK;
}

static void add_partitions(struct application *application, struct topic_state *topic,
                           struct wire_int32s replicas, size_t each)
{
    struct metadata *metadata = application->metadata;
    size_t count = replicas.count / each;
    struct assignment *added = metadata_grow_topic(metadata, topic, count);
    for (size_t i = 0; i < count; i++) {
        struct wire_int32s nodes = {replicas.items + i * each, each};
        replica_set live = 0;
        for (size_t at = 0; at < each; at++)
            live |= metadata_node_is_live(metadata, nodes.items[at]) ? replica_bit(at) : 0;
        added[i] = transition_create(nodes, live, topic_min_in_sync(metadata, topic));
        metadata_count(metadata, &added[i], 1);
    }
    note_topic(application, topic);
}

leat_status apply_create_topic(struct application *application,
                               const struct create_topic_entry *entry, leat_error *err)
{
    struct metadata *metadata = application->metadata;
    struct topic_state *topic = NULL;
    LEAT_TRY(check_replicas(metadata, entry->replicas, entry->replica_count, 0, err));
    LEAT_TRY(metadata_add_topic(metadata, entry->id, entry->name, entry->settings, &topic, err));
    add_partitions(application, topic, entry->replicas, (size_t)entry->replica_count);
    return LEAT_OK;
}

leat_status apply_add_partitions(struct application *application,
                                 const struct add_partitions_entry *entry, leat_error *err)
{
    struct topic_state *topic = find_topic(application->metadata, entry->id, err);
    if (topic == NULL)
        return LEAT_CORRUPT;
    LEAT_TRY(check_replicas(application->metadata, entry->replicas, entry->replica_count,
                            topic->partition_count, err));
    add_partitions(application, topic, entry->replicas, (size_t)entry->replica_count);
    return LEAT_OK;
}

static void update_minimum(struct application *application, struct topic_state *topic)
{
    int32_t setting = topic_min_in_sync(application->metadata, topic);
    for (int32_t i = 0; i < topic->partition_count; i++) {
        struct assignment before = topic->partitions[i];
        transition_minimum(&topic->partitions[i], setting);
        application_note(application, topic, i, &before);
    }
}

leat_status apply_topic_settings(struct application *application,
                                 const struct topic_settings_entry *entry, leat_error *err)
{
    struct topic_state *topic = find_topic(application->metadata, entry->id, err);
    if (topic == NULL)
        return LEAT_CORRUPT;
    int32_t min_in_sync = topic->min_in_sync;
    LEAT_TRY(topic_state_configure(topic, entry->settings, err));
    if (topic->min_in_sync != min_in_sync)
        update_minimum(application, topic);
    note_topic(application, topic);
    return LEAT_OK;
}

leat_status apply_defaults(struct application *application, const struct defaults_entry *entry,
                           leat_error *err)
{
    if (entry->min_in_sync < 0)
        return error_set(err, LEAT_CORRUPT, "%d in-sync replicas are no minimum",
                         entry->min_in_sync);
    application->metadata->min_in_sync = entry->min_in_sync;
    TABLE_EACH (struct topic_state, topic, &application->metadata->topics_by_id)
        update_minimum(application, topic);
    return LEAT_OK;
}

leat_status apply_delete_topic(struct application *application,
                               const struct delete_topic_entry *entry, leat_error *err)
{
    struct topic_state *topic = find_topic(application->metadata, entry->id, err);
    if (topic == NULL)
        return LEAT_CORRUPT;
    metadata_delete_topic(application->metadata, topic);
    if (application->observer != NULL)
        application->observer->topic_deleted(application->observer->context, entry->id);
    return LEAT_OK;
}

/* The partition that an entry is about. */
struct subject {
    struct topic_state *topic;
    struct assignment *assignment; /* NULL if the entry is outdated. */
    struct assignment before;
    int32_t setting;
};

static leat_status find_subject(const struct metadata *metadata, struct assignment_mark at,
                                struct subject *subject, leat_error *err)
{
    *subject = (struct subject){.topic = metadata_edit_topic(metadata, at.topic)};
    if (subject->topic == NULL || at.partition < 0 ||
        at.partition >= subject->topic->partition_count)
        return error_set(err, LEAT_CORRUPT, "there is no partition %d of topic id %s", at.partition,
                         uuid_format(at.topic).text);
    subject->before = subject->topic->partitions[at.partition];
    subject->setting = topic_min_in_sync(metadata, subject->topic);
    if (subject->before.version == at.version)
        subject->assignment = &subject->topic->partitions[at.partition];
    return LEAT_OK;
}

leat_status apply_in_sync(struct application *application, const struct in_sync_entry *entry,
                          leat_error *err)
{
    struct subject subject;
    LEAT_TRY(find_subject(application->metadata, entry->at, &subject, err));
    if (subject.assignment == NULL)
        return LEAT_OK;
    const struct assignment *before = &subject.before;
    if ((entry->in_sync & ~metadata_live_replicas(application->metadata, before)) != 0 ||
        (entry->in_sync & assignment_bit_of(before, before->leader)) == 0)
        return error_set(err, LEAT_CORRUPT,
                         "an in-sync set of topic %.*s lacks its leader, or has a node that is not "
                         "a live replica",
                         BYTES_ARG(subject.topic->name));
    transition_in_sync(subject.assignment, (replica_set)entry->in_sync, subject.setting);
    application_note(application, subject.topic, entry->at.partition, before);
    return LEAT_OK;
}

leat_status apply_leader(struct application *application, const struct leader_entry *entry,
                         leat_error *err)
{
    struct subject subject;
    LEAT_TRY(find_subject(application->metadata, entry->at, &subject, err));
    if (subject.assignment == NULL)
        return LEAT_OK;
    const struct assignment *before = &subject.before;
    replica_set candidates = before->in_sync != 0
                                 ? before->in_sync
                                 : metadata_live_replicas(application->metadata, before);
    if ((candidates & assignment_bit_of(before, entry->leader)) == 0 ||
        entry->grounds <= ELECTION_NONE || entry->grounds >= ELECTION_LIMIT)
        return error_set(err, LEAT_CORRUPT, "node %d cannot lead %.*s-%d on grounds %d",
                         entry->leader, BYTES_ARG(subject.topic->name), entry->at.partition,
                         entry->grounds);
    transition_elect(subject.assignment, entry->leader, (enum election)entry->grounds,
                     subject.setting);
    application->metadata->last.elections[entry->grounds]++;
    application_note(application, subject.topic, entry->at.partition, before);
    return LEAT_OK;
}

leat_status apply_move(struct application *application, const struct move_entry *entry,
                       leat_error *err)
{
    struct subject subject;
    LEAT_TRY(find_subject(application->metadata, entry->at, &subject, err));
    if (subject.assignment == NULL)
        return LEAT_OK;
    LEAT_TRY(check_nodes(application->metadata, entry->target, err));
    if (transition_move(subject.assignment, entry->target, subject.setting) != MOVE_MADE)
        return error_set(err, LEAT_CORRUPT, "%.*s-%d cannot be moved so",
                         BYTES_ARG(subject.topic->name), entry->at.partition);
    application_note(application, subject.topic, entry->at.partition, &subject.before);
    return LEAT_OK;
}

static leat_status apply_next(struct application *application, struct reader *command,
                              leat_error *err)
{
    struct entry entry;
    LEAT_TRY(entry_decode(command, &application->arena, &entry, err));
    switch (entry.type) {
#define ENTRY(constant, prefix, number, version) \
    case ENTRY_##constant:                       \
        return apply_##prefix(application, &entry.prefix, err);
#include "broker/cluster/entry_types.def"
#undef ENTRY
    }
    return LEAT_OK;
}

leat_status metadata_apply(struct metadata *metadata, leat_bytes command,
                           const struct metadata_observer *observer, leat_error *err)
{
    struct application application = {.metadata = metadata, .observer = observer};
    struct reader in = reader_of(command);
    leat_status status = LEAT_OK;
    metadata->last = (struct command_effects){0};
    while (status == LEAT_OK && in.left > 0) {
        status = apply_next(&application, &in, err);
        arena_reset(&application.arena);
    }
    arena_free(&application.arena);
    return status;
}
