/* Topics and nodes in the metadata, and the proposals made against it. */
#include "broker/quorum/quorum.h"
#include "tests/unit/cluster/sandbox.h"

static int create_as(struct sandbox *cluster, struct new_topic wanted)
{
    struct planned_topic planned;
    return sandbox_code(cluster,
                        propose_topic(&cluster->proposal, &wanted, &planned, &cluster->err));
}

static int create(struct sandbox *cluster, const char *name, int32_t partitions)
{
    return create_as(cluster, (struct new_topic){.name = leat_str(name), partitions, -1, {0}, {0}});
}

static int grow(struct sandbox *cluster, const char *name, int32_t partitions)
{
    struct growing_topic wanted = {.name = leat_str(name), .partition_count = partitions};
    return sandbox_code(cluster, propose_partitions(&cluster->proposal, &wanted, &cluster->err));
}

static int edit(struct sandbox *cluster, const char *topic, enum edit_operation operation,
                const char *name, const char *value)
{
    struct config_edit one = {leat_str(name), (int8_t)operation, leat_str(value)};
    int code = sandbox_code(cluster, propose_settings(&cluster->proposal, leat_str(topic),
                                                      (struct config_edit_array){&one, 1}, false,
                                                      &cluster->err));
    sandbox_commit(cluster);
    return code;
}

static int32_t epoch_of(const struct sandbox *cluster, const char *name, int32_t partition)
{
    return sandbox_topic(cluster, name)->partitions[partition].leader_epoch;
}

START_TEST(a_partition_begins_at_epoch_0_and_every_start_raises_it)
{
    struct sandbox cluster;
    sandbox_found(&cluster, 1);
    sandbox_register(&cluster, sandbox_next_run(&cluster, 1));
    ck_assert_int_eq(create(&cluster, "a", 1), KAFKA_NONE);
    sandbox_commit(&cluster);
    ck_assert_int_eq(epoch_of(&cluster, "a", 0), 0);
    sandbox_register(&cluster, sandbox_next_run(&cluster, 1));
    ck_assert_int_eq(grow(&cluster, "a", 2), KAFKA_NONE);
    sandbox_commit(&cluster);
    sandbox_register(&cluster, sandbox_next_run(&cluster, 1));
    ck_assert_int_eq(epoch_of(&cluster, "a", 0), 2);
    ck_assert_int_eq(epoch_of(&cluster, "a", 1), 1);
    ck_assert_int_eq(epoch_of(&cluster, OFFSETS_TOPIC, 49), 3);
    sandbox_free(&cluster);
}
END_TEST

START_TEST(a_name_is_checked_against_the_state_and_the_same_proposal)
{
    struct sandbox cluster;
    sandbox_found(&cluster, 1);
    char longest[TOPIC_NAME_MAX + 2] = {0};
    memset(longest, 'x', TOPIC_NAME_MAX + 1);
    const char *const invalid[] = {"", ".", "..", "a b", "a/b", "caf\xc3\xa9", longest};
    for (size_t i = 0; i < COUNT_OF(invalid); i++)
        ck_assert_int_eq(create(&cluster, invalid[i], 1), KAFKA_INVALID_TOPIC_EXCEPTION);
    ck_assert_int_eq(create(&cluster, longest + 1, 1), KAFKA_NONE);
    ck_assert_int_eq(create(&cluster, "a.b", 1), KAFKA_NONE);
    ck_assert_int_eq(create(&cluster, "a_b", 1), KAFKA_INVALID_TOPIC_EXCEPTION);
    sandbox_commit(&cluster);
    ck_assert_int_eq(create(&cluster, "a_b", 1), KAFKA_INVALID_TOPIC_EXCEPTION);
    ck_assert_has(cluster.err.message, "topic a.b");
    ck_assert_ptr_null(sandbox_topic(&cluster, "a_b"));
    ck_assert_int_eq(create(&cluster, "a.b", 1), KAFKA_TOPIC_ALREADY_EXISTS);
    ck_assert_int_eq(create(&cluster, "__transaction.state", 1), KAFKA_INVALID_REQUEST);
    sandbox_free(&cluster);
}
END_TEST

START_TEST(the_limits_count_what_is_proposed_and_free_what_is_deleted)
{
    struct sandbox cluster;
    sandbox_found(&cluster, 1);
    cluster.settings.max_topic_partitions = 6;
    cluster.settings.max_partitions = 10;
    ck_assert_int_eq(create(&cluster, "a", INT32_MAX), KAFKA_POLICY_VIOLATION);
    ck_assert_has(cluster.err.message, "topic.max.partitions");
    ck_assert_int_eq(create(&cluster, "a", 6), KAFKA_NONE);
    ck_assert_int_eq(create(&cluster, "b", 5), KAFKA_POLICY_VIOLATION);
    ck_assert_has(cluster.err.message, "cluster.max.partitions");
    ck_assert_int_eq(create(&cluster, "b", 4), KAFKA_NONE);
    sandbox_commit(&cluster);
    ck_assert_int_eq(grow(&cluster, "b", 5), KAFKA_POLICY_VIOLATION);
    ck_assert_ok(propose_deletion(&cluster.proposal, sandbox_topic(&cluster, "a"), &cluster.err),
                 &cluster.err);
    sandbox_commit(&cluster);
    ck_assert_int_eq(grow(&cluster, "b", 7), KAFKA_POLICY_VIOLATION);
    ck_assert_int_eq(grow(&cluster, "b", 4), KAFKA_INVALID_PARTITIONS);
    ck_assert_int_eq(grow(&cluster, "b", 6), KAFKA_NONE);
    ck_assert_int_eq(grow(&cluster, "a", 6), KAFKA_UNKNOWN_TOPIC_OR_PARTITION);
    sandbox_free(&cluster);
}
END_TEST

static int assign(struct sandbox *cluster, int32_t second_index, int32_t *nodes, size_t count)
{
    int32_t self = 1;
    struct replica_assignment both[] = {{1, {&self, 1}}, {second_index, {nodes, count}}};
    return create_as(cluster, (struct new_topic){leat_str("a"), -1, -1, {both, 2}, {0}});
}

START_TEST(replicas_go_only_where_they_can)
{
    struct sandbox cluster;
    sandbox_found(&cluster, 1);
    int32_t nodes[] = {1, 1, 2};
    ck_assert_int_eq(create(&cluster, "a", 0), KAFKA_INVALID_PARTITIONS);
    ck_assert_int_eq(create_as(&cluster, (struct new_topic){leat_str("a"), 1, 2, {0}, {0}}),
                     KAFKA_INVALID_REPLICATION_FACTOR);
    ck_assert_int_eq(assign(&cluster, 1, nodes, 1), KAFKA_INVALID_REPLICA_ASSIGNMENT);
    ck_assert_int_eq(assign(&cluster, -1, nodes, 1), KAFKA_INVALID_REPLICA_ASSIGNMENT);
    ck_assert_int_eq(assign(&cluster, 0, nodes, 0), KAFKA_INVALID_REPLICA_ASSIGNMENT);
    ck_assert_int_eq(assign(&cluster, 0, nodes, 2), KAFKA_INVALID_REPLICA_ASSIGNMENT);
    ck_assert_int_eq(assign(&cluster, 0, nodes + 2, 1), KAFKA_INVALID_REPLICA_ASSIGNMENT);
    ck_assert_uint_eq(cluster.proposal.entry_count, 0);
    ck_assert_int_eq(assign(&cluster, 0, nodes, 1), KAFKA_NONE);
    sandbox_commit(&cluster);
    ck_assert_int_eq(sandbox_topic(&cluster, "a")->partition_count, 2);
    sandbox_free(&cluster);
}
END_TEST

START_TEST(edits_change_one_setting_and_lists_start_from_the_default)
{
    struct sandbox cluster;
    sandbox_found(&cluster, 1);
    create(&cluster, "a", 1);
    sandbox_commit(&cluster);
    const struct config_pair_array *overrides = &sandbox_topic(&cluster, "a")->overrides;
    ck_assert_int_eq(edit(&cluster, "a", EDIT_APPEND, "cleanup.policy", "compact,delete"),
                     KAFKA_NONE);
    ck_assert_bytes(overrides->items[0].value, "delete,compact");
    ck_assert_int_eq(edit(&cluster, "a", EDIT_SUBTRACT, "cleanup.policy", "delete,x"), KAFKA_NONE);
    ck_assert_bytes(overrides->items[0].value, "compact");
    ck_assert_int_eq(edit(&cluster, "a", EDIT_SET, "max.compaction.lag.ms", "5"), KAFKA_NONE);
    ck_assert_int_eq(edit(&cluster, "a", EDIT_SET, "max.compaction.lag.ms", "05"), KAFKA_NONE);
    ck_assert_uint_eq(cluster.last_command.size, 0);
    ck_assert_int_eq(edit(&cluster, "a", EDIT_SET, "min.compaction.lag.ms", "6"),
                     KAFKA_INVALID_CONFIG);
    ck_assert_int_eq(edit(&cluster, "a", EDIT_APPEND, "retention.ms", "6"), KAFKA_INVALID_CONFIG);
    ck_assert_int_eq(edit(&cluster, "a", EDIT_SET, "remote.storage.enable", "true"),
                     KAFKA_INVALID_CONFIG);
    ck_assert_int_eq(edit(&cluster, "a", EDIT_SET, "log.retention.ms", "6"), KAFKA_INVALID_CONFIG);
    ck_assert_has(cluster.err.message, "did you mean retention.ms?");
    ck_assert_int_eq(edit(&cluster, "b", EDIT_SET, "retention.ms", "6"),
                     KAFKA_UNKNOWN_TOPIC_OR_PARTITION);
    ck_assert_uint_eq(overrides->count, 2);
    ck_assert_int_eq(edit(&cluster, "a", EDIT_DELETE, "cleanup.policy", NULL), KAFKA_NONE);
    ck_assert_uint_eq(overrides->count, 1);
    sandbox_free(&cluster);
}
END_TEST

START_TEST(the_offsets_topic_cannot_be_made_to_lose_offsets)
{
    struct sandbox cluster;
    sandbox_found(&cluster, 1);
    ck_assert_int_eq(grow(&cluster, OFFSETS_TOPIC, 51), KAFKA_INVALID_REQUEST);
    ck_assert_int_eq(
        propose_deletion(&cluster.proposal, sandbox_topic(&cluster, OFFSETS_TOPIC), &cluster.err),
        LEAT_REFUSED);
    ck_assert_int_eq(edit(&cluster, OFFSETS_TOPIC, EDIT_APPEND, "cleanup.policy", "delete"),
                     KAFKA_INVALID_CONFIG);
    ck_assert_int_eq(edit(&cluster, OFFSETS_TOPIC, EDIT_DELETE, "cleanup.policy", NULL),
                     KAFKA_INVALID_CONFIG);
    ck_assert_int_eq(edit(&cluster, OFFSETS_TOPIC, EDIT_SET, "segment.ms", "60000"), KAFKA_NONE);
    sandbox_free(&cluster);
}
END_TEST

START_TEST(an_entry_that_does_not_fit_is_refused_and_changes_nothing)
{
    struct sandbox cluster;
    sandbox_found(&cluster, 1);
    struct uuid taken = sandbox_topic(&cluster, OFFSETS_TOPIC)->id;
    struct uuid fresh = uuid_from_random(3, 4);
    struct assignment_mark at = {taken, 0, 0};
    struct config_pair future = {leat_str("keep.for.ever"), leat_str("true")};
    struct registration runs[] = {sandbox_next_run(&cluster, 1), {.node = 2}};
    const struct entry misfits[] = {
        {ENTRY_ROLL_CALL, .roll_call = {.fenced = NODES(1), .stopped = NODES(9)}},
        {ENTRY_ROLL_CALL, .roll_call = {.registered = {runs, 2}}},
        {ENTRY_DRAINING, .draining = {9, true}},
        {ENTRY_REMOVE_NODE, .remove_node = {1}},
        {ENTRY_CREATE_TOPIC, .create_topic = {taken, leat_str("a"), 1, NODES(1), {0}}},
        {ENTRY_CREATE_TOPIC, .create_topic = {fresh, leat_str(OFFSETS_TOPIC), 1, NODES(1), {0}}},
        {ENTRY_CREATE_TOPIC, .create_topic = {fresh, leat_str("a"), 0, NODES(1), {0}}},
        {ENTRY_CREATE_TOPIC, .create_topic = {fresh, leat_str("a"), 1, NODES(1, 9), {0}}},
        {ENTRY_CREATE_TOPIC, .create_topic = {fresh, leat_str("a"), 2, NODES(1, 1), {0}}},
        {ENTRY_CREATE_TOPIC, .create_topic = {fresh, leat_str("a"), 1, NODES(1), {&future, 1}}},
        {ENTRY_ADD_PARTITIONS, .add_partitions = {fresh, 1, NODES(1)}},
        {ENTRY_TOPIC_SETTINGS, .topic_settings = {taken, {&future, 1}}},
        {ENTRY_DELETE_TOPIC, .delete_topic = {fresh}},
        {ENTRY_PRODUCER_IDS, .producer_ids = {9, 5}},
        {ENTRY_PRODUCER_IDS, .producer_ids = {1, -5}},
        {ENTRY_DEFAULTS, .defaults = {-1}},
        {ENTRY_BROKER_SETTINGS, .broker_settings = {9, {0}}},
        {ENTRY_BROKER_SETTINGS, .broker_settings = {NO_NODE, {&future, 1}}},
        {ENTRY_IN_SYNC, .in_sync = {at, 0}},
        {ENTRY_IN_SYNC, .in_sync = {at, 3}},
        {ENTRY_IN_SYNC, .in_sync = {{taken, 50, 0}, 1}},
        {ENTRY_LEADER, .leader = {at, 9, ELECTION_UNCLEAN}},
        {ENTRY_LEADER, .leader = {at, 1, ELECTION_LIMIT}},
        {ENTRY_MOVE, .move = {at, NODES(9)}},
    };
    struct buffer before = {0};
    struct buffer after = {0};
    metadata_save(&cluster.metadata, &before);
    for (size_t i = 0; i < COUNT_OF(misfits); i++)
        ck_assert_msg(sandbox_apply(&cluster, misfits[i]) != LEAT_OK, "entry %zu was taken", i);
    metadata_save(&cluster.metadata, &after);
    ck_assert(bytes_equal(buffer_bytes(&before), buffer_bytes(&after)));
    buffer_free(&before);
    buffer_free(&after);
    sandbox_free(&cluster);
}
END_TEST

START_TEST(a_topic_gets_a_replica_on_each_node_up_to_three)
{
    for (int32_t nodes = 1; nodes <= 4; nodes++) {
        struct sandbox cluster;
        sandbox_found(&cluster, nodes);
        ck_assert_int_eq(create(&cluster, "a", 1), KAFKA_NONE);
        sandbox_commit(&cluster);
        ck_assert_int_eq(topic_replica_count(sandbox_topic(&cluster, "a")), MIN(nodes, 3));
        ck_assert_int_eq(topic_replica_count(sandbox_topic(&cluster, OFFSETS_TOPIC)),
                         MIN(nodes, 3));
        sandbox_free(&cluster);
    }
}
END_TEST

START_TEST(no_proposal_outgrows_a_command)
{
    struct sandbox cluster;
    sandbox_found(&cluster, 17);
    cluster.settings.max_topic_partitions = cluster.settings.max_partitions = INT32_MAX;
    struct new_topic wanted = {leat_str("a"), 1, MAX_REPLICAS + 1, {0}, {0}};
    ck_assert_int_eq(create_as(&cluster, wanted), KAFKA_INVALID_REPLICATION_FACTOR);
    ck_assert_int_eq(create(&cluster, "a", 1000000), KAFKA_POLICY_VIOLATION);
    buffer_zeros(&cluster.proposal.command, PROPOSAL_MAX_BYTES - 1);
    ck_assert_int_eq(create(&cluster, "a", 500000), KAFKA_NONE);
    ck_assert_int_eq(create(&cluster, "b", 1), KAFKA_POLICY_VIOLATION);
    ck_assert_uint_lt(cluster.proposal.command.size, QUORUM_MAX_COMMAND_BYTES);
    sandbox_free(&cluster);
}
END_TEST

static int remove_node(struct sandbox *cluster, int32_t node)
{
    int code = sandbox_code(cluster, propose_node_removal(&cluster->proposal, node, &cluster->err));
    sandbox_commit(cluster);
    return code;
}

START_TEST(a_node_is_removed_only_if_it_holds_nothing_and_a_majority_stays_up)
{
    struct sandbox cluster;
    sandbox_found(&cluster, 1);
    ck_assert_int_eq(remove_node(&cluster, 1), KAFKA_INVALID_REQUEST);
    ck_assert_has(cluster.err.message, "only node");
    struct registration second = sandbox_next_run(&cluster, 2);
    sandbox_register(&cluster, second);
    sandbox_register(&cluster, sandbox_next_run(&cluster, 3));
    sandbox_fence(&cluster, NODES(3));
    ck_assert_int_eq(remove_node(&cluster, 4), KAFKA_BROKER_ID_NOT_REGISTERED);
    ck_assert_int_eq(remove_node(&cluster, 1), KAFKA_INVALID_REQUEST);
    ck_assert_has(cluster.err.message, "50 replicas");
    ck_assert_int_eq(remove_node(&cluster, 2), KAFKA_INVALID_REQUEST);
    ck_assert_has(cluster.err.message, "no majority");
    ck_assert_int_eq(remove_node(&cluster, 3), KAFKA_NONE);
    ck_assert_int_eq(remove_node(&cluster, 2), KAFKA_NONE);
    ck_assert(metadata_node_was_removed(&cluster.metadata, 2));

    struct registration successor = second;
    successor.folder_id = uuid_from_random(7, 7);
    sandbox_register(&cluster, successor);
    ck_assert(!metadata_node_was_removed(&cluster.metadata, 2));
    ck_assert(metadata_folder_was_removed(&cluster.metadata, second.folder_id));
    ck_assert(!metadata_folder_was_removed(&cluster.metadata, successor.folder_id));
    sandbox_free(&cluster);
}
END_TEST

START_TEST(only_so_many_deleted_topics_are_remembered)
{
    struct sandbox cluster;
    sandbox_found(&cluster, 1);
    for (uint64_t i = 0; i <= MAX_DELETED_TOPICS; i++) {
        struct create_topic_entry topic = {uuid_from_random(1, i), leat_str("a"), 1, NODES(1), {0}};
        proposal_add(&cluster.proposal, &(struct entry){ENTRY_CREATE_TOPIC, .create_topic = topic});
        proposal_add(&cluster.proposal,
                     &(struct entry){ENTRY_DELETE_TOPIC, .delete_topic = {topic.id}});
    }
    sandbox_commit(&cluster);
    ck_assert(!metadata_topic_was_deleted(&cluster.metadata, uuid_from_random(1, 0)));
    for (uint64_t i = MAX_DELETED_TOPICS / 4; i <= MAX_DELETED_TOPICS; i += 1024)
        ck_assert(metadata_topic_was_deleted(&cluster.metadata, uuid_from_random(1, i)));
    sandbox_free(&cluster);
}
END_TEST

START_TEST(a_survivor_gets_every_partition_far_beyond_the_old_epochs_and_producer_ids)
{
    struct sandbox cluster;
    sandbox_found(&cluster, 4);
    sandbox_create(&cluster, "a", NODES(1, 2));
    sandbox_move(&cluster, "a", NODES(4));
    struct config_pair pair = {leat_str("log.roll.ms"), leat_str("5")};
    const int32_t owners[] = {NO_NODE, 2, 3};
    for (size_t i = 0; i < COUNT_OF(owners); i++) {
        struct entry entry = {ENTRY_BROKER_SETTINGS, .broker_settings = {owners[i], {&pair, 1}}};
        ck_assert_ok(sandbox_apply(&cluster, entry), &cluster.err);
    }
    struct uuid former = uuid_from_random(5, 6);
    metadata_keep_only(&cluster.metadata, 3, metadata_node(&cluster.metadata, 3)->folder_id,
                       former);
    ck_assert_uint_eq(cluster.metadata.nodes.count, 1);
    ck_assert_bytes(cluster.metadata.settings.items[0].value, "5");
    ck_assert_bytes(cluster.metadata.nodes.items[0].settings.items[0].value, "5");
    ck_assert(metadata_was_cluster(&cluster.metadata, former));
    ck_assert(cluster.metadata.tally.offline == 51 && cluster.metadata.tally.moving == 0);
    ck_assert_int_gt(cluster.metadata.next_producer_id, INT32_MAX);
    sandbox_register(&cluster, sandbox_next_run(&cluster, 3));
    ck_assert_picture(&cluster, "a", "3 leads 3*");
    ck_assert_int_gt(epoch_of(&cluster, "a", 0), 1000000);
    ck_assert_int_eq(cluster.metadata.tally.offline, 0);
    sandbox_free(&cluster);
}
END_TEST

START_TEST(a_node_that_does_not_vote_makes_up_no_majority_for_a_removal)
{
    struct sandbox cluster;
    sandbox_found(&cluster, 1);
    for (int32_t node = 2; node <= 6; node++)
        sandbox_register(&cluster, sandbox_next_run(&cluster, node));
    sandbox_fence(&cluster, NODES(4, 5));
    ck_assert_int_eq(remove_node(&cluster, 3), KAFKA_INVALID_REQUEST);
    ck_assert_has(cluster.err.message, "2 of 4 voters");
    ck_assert_int_eq(remove_node(&cluster, 6), KAFKA_NONE);
    sandbox_free(&cluster);
}
END_TEST

TEST_SUITE(metadata, a_partition_begins_at_epoch_0_and_every_start_raises_it,
           a_name_is_checked_against_the_state_and_the_same_proposal,
           the_limits_count_what_is_proposed_and_free_what_is_deleted,
           replicas_go_only_where_they_can,
           edits_change_one_setting_and_lists_start_from_the_default,
           the_offsets_topic_cannot_be_made_to_lose_offsets,
           an_entry_that_does_not_fit_is_refused_and_changes_nothing,
           a_topic_gets_a_replica_on_each_node_up_to_three, no_proposal_outgrows_a_command,
           a_node_is_removed_only_if_it_holds_nothing_and_a_majority_stays_up,
           only_so_many_deleted_topics_are_remembered,
           a_survivor_gets_every_partition_far_beyond_the_old_epochs_and_producer_ids,
           a_node_that_does_not_vote_makes_up_no_majority_for_a_removal);
