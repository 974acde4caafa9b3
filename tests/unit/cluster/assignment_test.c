/* The life of one partition: who leads it, who is in sync, and how it moves. */
#include "tests/unit/cluster/sandbox.h"

#define CANCEL ((struct wire_int32s){0})

static struct sandbox *given_replicas(struct sandbox *sandbox, struct wire_int32s replicas)
{
    sandbox_found(sandbox, 5);
    sandbox_create(sandbox, "t", replicas);
    return sandbox;
}

static const struct assignment *partition_of(const struct sandbox *sandbox)
{
    return sandbox_topic(sandbox, "t")->partitions;
}

static struct registration after_crash(const struct sandbox *sandbox, int32_t node)
{
    struct registration run = sandbox_next_run(sandbox, node);
    run.crashed = true;
    return run;
}

static struct registration same_run(const struct sandbox *sandbox, int32_t node)
{
    struct registration run = after_crash(sandbox, node);
    run.incarnation--;
    return run;
}

START_TEST(a_fenced_leader_is_followed_by_the_next_in_sync_in_one_epoch)
{
    struct sandbox *s = given_replicas(&(struct sandbox){0}, NODES(1, 2, 3));
    sandbox_set_in_sync(s, "t", NODES(1, 3));
    ck_assert_picture(s, "t", "1 leads 1* 2 3*");
    ck_assert_int_eq(partition_of(s)->leader_epoch, 0);
    sandbox_fence(s, NODES(1));
    ck_assert_picture(s, "t", "3 leads 1e 2 3*");
    ck_assert_int_eq(partition_of(s)->leader_epoch, 1);
    ck_assert_int_eq(partition_of(s)->version, 2);
    sandbox_set_in_sync(s, "t", NODES(2, 3));
    ck_assert_picture(s, "t", "3 leads 1 2* 3*");
    sandbox_fence(s, NODES(4));
    ck_assert_int_eq(partition_of(s)->version, 3);
    sandbox_free(s);
}
END_TEST

START_TEST(the_last_replica_standing_does_not_lead_after_a_crash_while_another_is_eligible)
{
    struct sandbox *s = given_replicas(&(struct sandbox){0}, NODES(1, 2, 3));
    sandbox_fence(s, NODES(3));
    sandbox_fence(s, NODES(2));
    sandbox_register(s, after_crash(s, 1));
    ck_assert_picture(s, "t", "none leads 1c 2e 3");
    sandbox_register(s, sandbox_next_run(s, 3));
    ck_assert_picture(s, "t", "none leads 1c 2e 3");
    sandbox_register(s, same_run(s, 2));
    ck_assert_picture(s, "t", "2 leads 1c 2* 3");
    sandbox_free(s);
}
END_TEST

START_TEST(a_node_that_registers_with_the_fencing_of_the_others_is_not_forgotten)
{
    struct sandbox *s = given_replicas(&(struct sandbox){0}, NODES(1, 2, 3));
    struct registration run = after_crash(s, 3);
    sandbox_roll_call(s, NODES(1, 2), &run, 1);
    ck_assert_picture(s, "t", "none leads 1e 2e 3c");
    sandbox_free(s);
}
END_TEST

START_TEST(a_wipe_a_damaged_journal_and_an_unsynced_topic_each_cast_doubt)
{
    struct sandbox *s = given_replicas(&(struct sandbox){0}, NODES(1, 2, 3));
    sandbox_create(s, "synced", NODES(1, 2, 3));
    struct uuid id = sandbox_topic(s, "t")->id;
    struct registration runs[] = {sandbox_next_run(s, 1), after_crash(s, 2), after_crash(s, 3)};
    runs[0].folder_id = uuid_from_random(9, 9);
    runs[1].damaged = true;
    runs[2].unsynced_topics = bytes_of(id.bytes, sizeof id.bytes);
    sandbox_roll_call(s, (struct wire_int32s){0}, runs, 3);
    ck_assert_picture(s, "t", "none leads 1d 2d 3d");
    ck_assert_picture(s, "synced", "none leads 1d 2d 3c");
    sandbox_register(s, sandbox_next_run(s, 3));
    sandbox_register(s, after_crash(s, 1));
    ck_assert_picture(s, "t", "none leads 1d 2d 3d");
    ck_assert_picture(s, "synced", "none leads 1d 2d 3c");
    sandbox_free(s);
}
END_TEST

START_TEST(a_sole_replica_leads_again_in_the_next_epoch_whatever_befell_it)
{
    struct sandbox *s = given_replicas(&(struct sandbox){0}, NODES(4));
    struct registration run = after_crash(s, 4);
    run.damaged = true;
    sandbox_register(s, run);
    ck_assert_picture(s, "t", "4 leads 4*");
    ck_assert_int_eq(partition_of(s)->leader_epoch, 1);
    ck_assert_int_eq(s->metadata.last.elections[ELECTION_SOLE], 1);
    sandbox_free(s);
}
END_TEST

START_TEST(only_a_node_that_is_up_is_elected)
{
    struct sandbox *s = given_replicas(&(struct sandbox){0}, NODES(1, 2, 3));
    struct roll_call_entry roll = {.fenced = NODES(1), .electable = NODES(1, 3)};
    ck_assert_ok(sandbox_apply(s, (struct entry){ENTRY_ROLL_CALL, .roll_call = roll}), &s->err);
    ck_assert_picture(s, "t", "3 leads 1 2* 3*");
    sandbox_free(s);
}
END_TEST

START_TEST(the_minimum_goes_by_the_topic_then_the_cluster_then_the_replicas)
{
    struct sandbox *s = given_replicas(&(struct sandbox){0}, NODES(1, 2, 3));
    sandbox_create(s, "two", NODES(1, 2));
    const struct assignment *two = sandbox_topic(s, "two")->partitions;
    ck_assert(partition_of(s)->min_in_sync == 2 && two->min_in_sync == 1);
    ck_assert_ok(sandbox_apply(s, (struct entry){ENTRY_DEFAULTS, .defaults = {5}}), &s->err);
    ck_assert(partition_of(s)->min_in_sync == 3 && two->min_in_sync == 2);
    sandbox_fence(s, NODES(3));
    ck_assert_picture(s, "t", "1 leads 1* 2* 3e");
    ck_assert_int_eq(sandbox_set(s, "t", "min.insync.replicas", "1"), KAFKA_NONE);
    ck_assert_picture(s, "t", "1 leads 1* 2* 3");
    ck_assert(partition_of(s)->min_in_sync == 1 && two->min_in_sync == 2);
    sandbox_free(s);
}
END_TEST

START_TEST(an_entry_for_an_earlier_version_is_passed_over)
{
    struct sandbox *s = given_replicas(&(struct sandbox){0}, NODES(1, 2, 3));
    struct assignment_mark at = {sandbox_topic(s, "t")->id, 0, 0};
    sandbox_set_in_sync(s, "t", NODES(1, 2, 3));
    const struct entry late[] = {{ENTRY_IN_SYNC, .in_sync = {at, 1}},
                                 {ENTRY_LEADER, .leader = {at, 2, ELECTION_PREFERRED}},
                                 {ENTRY_MOVE, .move = {at, NODES(4)}}};
    for (size_t i = 0; i < COUNT_OF(late); i++)
        ck_assert_ok(sandbox_apply(s, late[i]), &s->err);
    ck_assert_picture(s, "t", "1 leads 1* 2* 3*");
    ck_assert_int_eq(partition_of(s)->version, 1);
    sandbox_free(s);
}
END_TEST

START_TEST(a_move_ends_when_the_new_replicas_are_in_sync_and_the_leader_hands_over)
{
    struct sandbox *s = given_replicas(&(struct sandbox){0}, NODES(1));
    ck_assert_int_eq(sandbox_move(s, "t", NODES(4, 3, 2)), KAFKA_NONE);
    ck_assert_picture(s, "t", "1 leads 4+ 3+ 2+ 1*-");
    ck_assert_int_eq(partition_of(s)->min_in_sync, 1);
    sandbox_set_in_sync(s, "t", NODES(1, 2, 3));
    ck_assert_picture(s, "t", "1 leads 4+ 3*+ 2*+ 1*-");
    sandbox_set_in_sync(s, "t", NODES(1, 2, 3, 4));
    ck_assert_picture(s, "t", "4 leads 4* 3* 2*");
    ck_assert(partition_of(s)->min_in_sync == 2 && partition_of(s)->leader_epoch == 1);
    ck_assert_int_eq(s->metadata.last.moves_completed, 1);
    sandbox_free(s);
}
END_TEST

START_TEST(a_replica_is_not_removed_until_those_that_stay_have_their_minimum)
{
    struct sandbox *s = given_replicas(&(struct sandbox){0}, NODES(1, 2, 3));
    sandbox_fence(s, NODES(2, 3));
    ck_assert_int_eq(sandbox_move(s, "t", NODES(2, 3)), KAFKA_NONE);
    ck_assert_picture(s, "t", "1 leads 2e 3e 1*-");
    sandbox_register(s, same_run(s, 3));
    sandbox_set_in_sync(s, "t", NODES(1, 3));
    ck_assert_picture(s, "t", "3 leads 2 3*");
    sandbox_free(s);
}
END_TEST

START_TEST(a_move_is_changed_or_cancelled_unless_only_its_new_replicas_have_everything)
{
    struct sandbox *s = given_replicas(&(struct sandbox){0}, NODES(1, 2));
    ck_assert_int_eq(sandbox_move(s, "t", CANCEL), KAFKA_NO_REASSIGNMENT_IN_PROGRESS);
    sandbox_move(s, "t", NODES(3, 4));
    sandbox_set_in_sync(s, "t", NODES(1, 2, 3));
    ck_assert_int_eq(sandbox_move(s, "t", NODES(3, 5, 2)), KAFKA_NONE);
    ck_assert_picture(s, "t", "1 leads 3*+ 5+ 2* 1*-");
    sandbox_fence(s, NODES(1, 2));
    ck_assert_int_eq(sandbox_move(s, "t", CANCEL), KAFKA_INVALID_REPLICA_ASSIGNMENT);
    ck_assert_int_eq(sandbox_move(s, "t", NODES(4)), KAFKA_INVALID_REPLICA_ASSIGNMENT);
    ck_assert_has(s->err.message, "could lose records");
    sandbox_register(s, sandbox_next_run(s, 1));
    sandbox_set_in_sync(s, "t", NODES(1, 3));
    ck_assert_int_eq(sandbox_move(s, "t", CANCEL), KAFKA_NONE);
    ck_assert_picture(s, "t", "1 leads 2 1*");
    sandbox_free(s);
}
END_TEST

START_TEST(a_move_goes_only_to_nodes_that_can_take_it)
{
    struct sandbox *s = &(struct sandbox){0};
    sandbox_found(s, 17);
    sandbox_create(s, "t", NODES(1, 2, 3, 4, 5, 6, 7, 8, 9));
    ck_assert_ok(propose_draining(&s->proposal, 10, true, &s->err), &s->err);
    sandbox_commit(s);
    const struct wire_int32s wrong[] = {{s->up, 0}, {s->up, 17}, NODES(1, 1), NODES(18), NODES(10)};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        ck_assert_int_eq(sandbox_move(s, "t", wrong[i]), KAFKA_INVALID_REPLICA_ASSIGNMENT);
    ck_assert_ok(propose_draining(&s->proposal, 10, false, &s->err), &s->err);
    sandbox_commit(s);
    ck_assert_int_eq(sandbox_move(s, "t", NODES(10, 11, 12, 13, 14, 15, 16, 17)),
                     KAFKA_INVALID_REPLICA_ASSIGNMENT);
    ck_assert_has(s->err.message, "two steps");
    ck_assert_int_eq(sandbox_move(s, "other", NODES(1)), KAFKA_UNKNOWN_TOPIC_OR_PARTITION);
    ck_assert_int_eq(partition_of(s)->version, 0);
    sandbox_free(s);
}
END_TEST

static int elect(struct sandbox *s, enum election_type type)
{
    int code =
        sandbox_code(s, propose_leader(&s->proposal, sandbox_topic(s, "t"), 0, type, &s->err));
    sandbox_commit(s);
    return code;
}

START_TEST(the_preferred_replica_is_elected_only_while_it_is_in_sync)
{
    struct sandbox *s = given_replicas(&(struct sandbox){0}, NODES(1, 2, 3));
    ck_assert_int_eq(elect(s, ELECT_PREFERRED), KAFKA_ELECTION_NOT_NEEDED);
    ck_assert_int_eq(elect(s, ELECT_UNCLEAN), KAFKA_ELECTION_NOT_NEEDED);
    sandbox_register(s, sandbox_next_run(s, 1));
    ck_assert_int_eq(elect(s, ELECT_PREFERRED), KAFKA_PREFERRED_LEADER_NOT_AVAILABLE);
    sandbox_set_in_sync(s, "t", NODES(1, 2, 3));
    ck_assert_int_eq(s->metadata.tally.displaced, 1);
    ck_assert_int_eq(elect(s, ELECT_PREFERRED), KAFKA_NONE);
    ck_assert_picture(s, "t", "1 leads 1* 2* 3*");
    ck_assert_int_eq(partition_of(s)->leader_epoch, 2);
    sandbox_fence(s, NODES(1, 2, 3));
    ck_assert_int_eq(elect(s, ELECT_UNCLEAN), KAFKA_ELIGIBLE_LEADERS_NOT_AVAILABLE);
    sandbox_free(s);
}
END_TEST

START_TEST(a_move_is_not_cancelled_in_favour_of_a_replica_that_is_down)
{
    struct sandbox *s = given_replicas(&(struct sandbox){0}, NODES(1, 2, 3));
    sandbox_move(s, "t", NODES(4, 5));
    sandbox_set_in_sync(s, "t", NODES(1, 4));
    sandbox_fence(s, NODES(1));
    ck_assert_picture(s, "t", "4 leads 4*+ 5+ 1e- 2- 3-");
    ck_assert_int_eq(sandbox_move(s, "t", CANCEL), KAFKA_INVALID_REPLICA_ASSIGNMENT);
    sandbox_set_in_sync(s, "t", NODES(2, 4));
    ck_assert_int_eq(sandbox_move(s, "t", CANCEL), KAFKA_NONE);
    sandbox_free(s);
}
END_TEST

TEST_SUITE(assignment, a_fenced_leader_is_followed_by_the_next_in_sync_in_one_epoch,
           the_last_replica_standing_does_not_lead_after_a_crash_while_another_is_eligible,
           a_node_that_registers_with_the_fencing_of_the_others_is_not_forgotten,
           a_wipe_a_damaged_journal_and_an_unsynced_topic_each_cast_doubt,
           a_sole_replica_leads_again_in_the_next_epoch_whatever_befell_it,
           only_a_node_that_is_up_is_elected,
           the_minimum_goes_by_the_topic_then_the_cluster_then_the_replicas,
           an_entry_for_an_earlier_version_is_passed_over,
           a_move_ends_when_the_new_replicas_are_in_sync_and_the_leader_hands_over,
           a_replica_is_not_removed_until_those_that_stay_have_their_minimum,
           a_move_is_changed_or_cancelled_unless_only_its_new_replicas_have_everything,
           a_move_goes_only_to_nodes_that_can_take_it,
           the_preferred_replica_is_elected_only_while_it_is_in_sync,
           a_move_is_not_cancelled_in_favour_of_a_replica_that_is_down);
