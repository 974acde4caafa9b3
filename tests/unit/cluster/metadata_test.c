/* The metadata and the proposals made against it, with no log between them. */
#include "broker/cluster/proposal.h"
#include "broker/cluster/topic_name.h"
#include "common/wire/kafka_error.h"
#include "tests/unit/cluster/support.h"

struct cluster {
    struct settings settings;
    struct metadata metadata;
    struct proposal proposal;
    leat_error err;
};

static void begin(struct cluster *cluster)
{
    proposal_free(&cluster->proposal);
    cluster->proposal = (struct proposal){
        .metadata = &cluster->metadata, .settings = &cluster->settings, .clock = &system_clock};
}

static leat_status apply(struct cluster *cluster, struct entry entry)
{
    struct metadata *metadata = &cluster->metadata;
    return metadata_apply(metadata, metadata->next_index, metadata->term, &entry, &cluster->err);
}

static void commit(struct cluster *cluster)
{
    struct proposal *proposal = &cluster->proposal;
    for (size_t i = 0; i < proposal->entries.count; i++) {
        struct proposed_entry *each = &proposal->entries.items[i];
        struct entry entry;
        ck_assert_ok(entry_decode(each->key, each->value, &proposal->arena, &entry, &cluster->err),
                     &cluster->err);
        ck_assert_ok(apply(cluster, entry), &cluster->err);
    }
    begin(cluster);
}

static void start(struct cluster *cluster)
{
    propose_start(&cluster->proposal, uuid_from_random(1, 2));
    commit(cluster);
}

static void found(struct cluster *cluster)
{
    *cluster = (struct cluster){0};
    settings_init(&cluster->settings);
    begin(cluster);
    start(cluster);
}

static void dissolve(struct cluster *cluster)
{
    proposal_free(&cluster->proposal);
    metadata_free(&cluster->metadata);
    settings_free(&cluster->settings);
}

static int code_of(const struct cluster *cluster, leat_status status)
{
    return status == LEAT_OK ? KAFKA_NONE : cluster->err.kafka_code;
}

static int create_as(struct cluster *cluster, struct new_topic wanted)
{
    struct planned_topic planned;
    return code_of(cluster, propose_topic(&cluster->proposal, &wanted, &planned, &cluster->err));
}

static int create(struct cluster *cluster, const char *name, int32_t partitions)
{
    return create_as(cluster, (struct new_topic){.name = leat_str(name), partitions, -1, {0}, {0}});
}

static int grow(struct cluster *cluster, const char *name, int32_t partitions)
{
    struct growing_topic wanted = {.name = leat_str(name), .partition_count = partitions};
    return code_of(cluster, propose_partitions(&cluster->proposal, &wanted, &cluster->err));
}

static int edit(struct cluster *cluster, const char *topic, enum edit_operation operation,
                const char *name, const char *value)
{
    struct config_edit one = {leat_str(name), (int8_t)operation, leat_str(value)};
    int code = code_of(cluster,
                       propose_settings(&cluster->proposal, leat_str(topic),
                                        (struct config_edit_array){&one, 1}, false, &cluster->err));
    commit(cluster);
    return code;
}

static const struct topic_state *topic_of(const struct cluster *cluster, const char *name)
{
    return metadata_topic(&cluster->metadata, leat_str(name));
}

static int32_t epoch_of(const struct cluster *cluster, const char *name, int32_t partition)
{
    return metadata_leader_epoch(&cluster->metadata, topic_of(cluster, name), partition);
}

START_TEST(a_partition_begins_at_epoch_0_and_every_start_raises_it)
{
    struct cluster cluster;
    found(&cluster);
    start(&cluster);
    ck_assert_int_eq(create(&cluster, "a", 1), KAFKA_NONE);
    commit(&cluster);
    ck_assert_int_eq(epoch_of(&cluster, "a", 0), 0);
    start(&cluster);
    ck_assert_int_eq(grow(&cluster, "a", 2), KAFKA_NONE);
    commit(&cluster);
    start(&cluster);
    ck_assert_int_eq(epoch_of(&cluster, "a", 0), 2);
    ck_assert_int_eq(epoch_of(&cluster, "a", 1), 1);
    ck_assert_int_eq(epoch_of(&cluster, OFFSETS_TOPIC, 49), 3);
    ck_assert_int_eq(cluster.metadata.next_producer_id, (int64_t)4 * PRODUCER_ID_BLOCK);
    dissolve(&cluster);
}
END_TEST

START_TEST(a_name_is_checked_against_the_state_and_the_same_proposal)
{
    struct cluster cluster;
    found(&cluster);
    char longest[TOPIC_NAME_MAX + 2] = {0};
    memset(longest, 'x', TOPIC_NAME_MAX + 1);
    const char *const invalid[] = {"", ".", "..", "a b", "a/b", "caf\xc3\xa9", longest};
    for (size_t i = 0; i < COUNT_OF(invalid); i++)
        ck_assert_int_eq(create(&cluster, invalid[i], 1), KAFKA_INVALID_TOPIC_EXCEPTION);
    ck_assert_int_eq(create(&cluster, longest + 1, 1), KAFKA_NONE);
    ck_assert_int_eq(create(&cluster, "a.b", 1), KAFKA_NONE);
    ck_assert_int_eq(create(&cluster, "a_b", 1), KAFKA_INVALID_TOPIC_EXCEPTION);
    commit(&cluster);
    ck_assert_int_eq(create(&cluster, "a_b", 1), KAFKA_INVALID_TOPIC_EXCEPTION);
    ck_assert_has(cluster.err.message, "topic a.b");
    ck_assert_ptr_null(topic_of(&cluster, "a_b"));
    ck_assert_int_eq(create(&cluster, "a.b", 1), KAFKA_TOPIC_ALREADY_EXISTS);
    ck_assert_int_eq(create(&cluster, "__transaction.state", 1), KAFKA_INVALID_REQUEST);
    dissolve(&cluster);
}
END_TEST

START_TEST(the_limits_count_what_is_proposed_and_free_what_is_deleted)
{
    struct cluster cluster;
    found(&cluster);
    cluster.settings.max_topic_partitions = 6;
    cluster.settings.max_partitions = 10;
    ck_assert_int_eq(create(&cluster, "a", INT32_MAX), KAFKA_POLICY_VIOLATION);
    ck_assert_has(cluster.err.message, "topic.max.partitions");
    ck_assert_int_eq(create(&cluster, "a", 6), KAFKA_NONE);
    ck_assert_int_eq(create(&cluster, "b", 5), KAFKA_POLICY_VIOLATION);
    ck_assert_has(cluster.err.message, "cluster.max.partitions");
    ck_assert_int_eq(create(&cluster, "b", 4), KAFKA_NONE);
    commit(&cluster);
    ck_assert_int_eq(grow(&cluster, "b", 5), KAFKA_POLICY_VIOLATION);
    ck_assert_ok(propose_deletion(&cluster.proposal, topic_of(&cluster, "a"), &cluster.err),
                 &cluster.err);
    commit(&cluster);
    ck_assert_int_eq(grow(&cluster, "b", 7), KAFKA_POLICY_VIOLATION);
    ck_assert_int_eq(grow(&cluster, "b", 4), KAFKA_INVALID_PARTITIONS);
    ck_assert_int_eq(grow(&cluster, "b", 6), KAFKA_NONE);
    ck_assert_int_eq(grow(&cluster, "a", 6), KAFKA_UNKNOWN_TOPIC_OR_PARTITION);
    dissolve(&cluster);
}
END_TEST

static int assign(struct cluster *cluster, int32_t second_index, int32_t *nodes, size_t count)
{
    int32_t self = 1;
    struct replica_assignment both[] = {{1, {&self, 1}}, {second_index, {nodes, count}}};
    return create_as(cluster, (struct new_topic){leat_str("a"), -1, -1, {both, 2}, {0}});
}

START_TEST(replicas_go_only_where_they_can)
{
    struct cluster cluster;
    found(&cluster);
    int32_t nodes[] = {1, 1, 2};
    ck_assert_int_eq(create(&cluster, "a", 0), KAFKA_INVALID_PARTITIONS);
    ck_assert_int_eq(create_as(&cluster, (struct new_topic){leat_str("a"), 1, 2, {0}, {0}}),
                     KAFKA_INVALID_REPLICATION_FACTOR);
    ck_assert_int_eq(assign(&cluster, 1, nodes, 1), KAFKA_INVALID_REPLICA_ASSIGNMENT);
    ck_assert_int_eq(assign(&cluster, -1, nodes, 1), KAFKA_INVALID_REPLICA_ASSIGNMENT);
    ck_assert_int_eq(assign(&cluster, 0, nodes, 0), KAFKA_INVALID_REPLICA_ASSIGNMENT);
    ck_assert_int_eq(assign(&cluster, 0, nodes, 2), KAFKA_INVALID_REPLICA_ASSIGNMENT);
    ck_assert_int_eq(assign(&cluster, 0, nodes + 2, 1), KAFKA_INVALID_REPLICA_ASSIGNMENT);
    ck_assert_uint_eq(cluster.proposal.entries.count, 0);
    ck_assert_int_eq(assign(&cluster, 0, nodes, 1), KAFKA_NONE);
    commit(&cluster);
    ck_assert_int_eq(topic_of(&cluster, "a")->partition_count, 2);
    dissolve(&cluster);
}
END_TEST

START_TEST(edits_change_one_setting_and_lists_start_from_the_default)
{
    struct cluster cluster;
    found(&cluster);
    create(&cluster, "a", 1);
    commit(&cluster);
    const struct config_pair_array *overrides = &topic_of(&cluster, "a")->overrides;
    ck_assert_int_eq(edit(&cluster, "a", EDIT_APPEND, "cleanup.policy", "compact,delete"),
                     KAFKA_NONE);
    ck_assert_bytes(overrides->items[0].value, "delete,compact");
    ck_assert_int_eq(edit(&cluster, "a", EDIT_SUBTRACT, "cleanup.policy", "delete,x"), KAFKA_NONE);
    ck_assert_bytes(overrides->items[0].value, "compact");
    ck_assert_int_eq(edit(&cluster, "a", EDIT_SET, "max.compaction.lag.ms", "5"), KAFKA_NONE);
    int64_t index = cluster.metadata.next_index;
    ck_assert_int_eq(edit(&cluster, "a", EDIT_SET, "max.compaction.lag.ms", "05"), KAFKA_NONE);
    ck_assert_int_eq(edit(&cluster, "a", EDIT_SET, "min.compaction.lag.ms", "6"),
                     KAFKA_INVALID_CONFIG);
    ck_assert_int_eq(edit(&cluster, "a", EDIT_APPEND, "retention.ms", "6"), KAFKA_INVALID_CONFIG);
    ck_assert_int_eq(edit(&cluster, "a", EDIT_SET, "remote.storage.enable", "true"),
                     KAFKA_INVALID_CONFIG);
    ck_assert_int_eq(edit(&cluster, "a", EDIT_SET, "log.retention.ms", "6"), KAFKA_INVALID_CONFIG);
    ck_assert_has(cluster.err.message, "did you mean retention.ms?");
    ck_assert_int_eq(edit(&cluster, "b", EDIT_SET, "retention.ms", "6"),
                     KAFKA_UNKNOWN_TOPIC_OR_PARTITION);
    ck_assert_int_eq(cluster.metadata.next_index, index);
    ck_assert_int_eq(edit(&cluster, "a", EDIT_DELETE, "cleanup.policy", NULL), KAFKA_NONE);
    ck_assert_uint_eq(overrides->count, 1);
    dissolve(&cluster);
}
END_TEST

START_TEST(the_offsets_topic_cannot_be_made_to_lose_offsets)
{
    struct cluster cluster;
    found(&cluster);
    ck_assert_int_eq(grow(&cluster, OFFSETS_TOPIC, 51), KAFKA_INVALID_REQUEST);
    ck_assert_int_eq(
        propose_deletion(&cluster.proposal, topic_of(&cluster, OFFSETS_TOPIC), &cluster.err),
        LEAT_REFUSED);
    ck_assert_int_eq(edit(&cluster, OFFSETS_TOPIC, EDIT_APPEND, "cleanup.policy", "delete"),
                     KAFKA_INVALID_CONFIG);
    ck_assert_int_eq(edit(&cluster, OFFSETS_TOPIC, EDIT_DELETE, "cleanup.policy", NULL),
                     KAFKA_INVALID_CONFIG);
    ck_assert_int_eq(edit(&cluster, OFFSETS_TOPIC, EDIT_SET, "segment.ms", "60000"), KAFKA_NONE);
    dissolve(&cluster);
}
END_TEST

START_TEST(an_entry_that_does_not_fit_is_refused_and_changes_nothing)
{
    struct cluster cluster;
    found(&cluster);
    struct uuid taken = topic_of(&cluster, OFFSETS_TOPIC)->id;
    struct uuid fresh = uuid_from_random(3, 4);
    int32_t nodes[] = {1, 9};
    struct voter voter = {.id = 1};
    struct config_pair future = {leat_str("keep.for.ever"), leat_str("true")};
    const struct entry misfits[] = {
        {ENTRY_VOTERS, .voters = {fresh, {&voter, 1}}},
        {ENTRY_CREATE_TOPIC, .create_topic = {taken, leat_str("a"), 1, {nodes, 1}, {0}}},
        {ENTRY_CREATE_TOPIC, .create_topic = {fresh, leat_str(OFFSETS_TOPIC), 1, {nodes, 1}, {0}}},
        {ENTRY_CREATE_TOPIC, .create_topic = {fresh, leat_str("a"), 0, {nodes, 1}, {0}}},
        {ENTRY_CREATE_TOPIC, .create_topic = {fresh, leat_str("a"), 1, {nodes, 2}, {0}}},
        {ENTRY_CREATE_TOPIC, .create_topic = {fresh, leat_str("a"), 1, {nodes, 1}, {&future, 1}}},
        {ENTRY_ADD_PARTITIONS, .add_partitions = {fresh, {nodes, 1}}},
        {ENTRY_TOPIC_SETTINGS, .topic_settings = {taken, {&future, 1}}},
        {ENTRY_DELETE_TOPIC, .delete_topic = {fresh}},
        {ENTRY_PRODUCER_IDS, .producer_ids = {1, PRODUCER_ID_BLOCK - 1, 5}},
        {ENTRY_PRODUCER_IDS, .producer_ids = {1, INT64_MAX, 5}},
    };
    struct metadata *metadata = &cluster.metadata;
    int64_t index = metadata->next_index;
    for (size_t i = 0; i < COUNT_OF(misfits); i++)
        ck_assert_msg(apply(&cluster, misfits[i]) != LEAT_OK, "entry %zu was taken", i);
    struct entry no_op = {ENTRY_NEW_TERM, .new_term = {1}};
    ck_assert_int_eq(metadata_apply(metadata, index + 1, 0, &no_op, NULL), LEAT_CORRUPT);
    ck_assert_int_eq(metadata_apply(metadata, index, -1, &no_op, NULL), LEAT_CORRUPT);
    ck_assert_int_eq(metadata->next_index, index);
    ck_assert_uint_eq(metadata->topics_by_id.count, 1);
    ck_assert_uint_eq(topic_of(&cluster, OFFSETS_TOPIC)->overrides.count, 3);
    dissolve(&cluster);
}
END_TEST

TEST_SUITE(metadata, a_partition_begins_at_epoch_0_and_every_start_raises_it,
           a_name_is_checked_against_the_state_and_the_same_proposal,
           the_limits_count_what_is_proposed_and_free_what_is_deleted,
           replicas_go_only_where_they_can,
           edits_change_one_setting_and_lists_start_from_the_default,
           the_offsets_topic_cannot_be_made_to_lose_offsets,
           an_entry_that_does_not_fit_is_refused_and_changes_nothing);
