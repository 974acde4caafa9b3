#include "broker/peer/admission.h"
#include "tests/unit/cluster/support.h"

enum {
    EMPTY = 0,
    OURS = 1,
    FOREIGN = 2,
};

struct node {
    struct peer_hello hello;
    struct peer_place founders[8];
};

/* `founders` has a digit for each node of --peers. */
static struct node a_node(int32_t id, uint8_t cluster, const char *founders)
{
    struct node node = {
        .hello = {.node = id, .incarnation = id * 10 + cluster, .sought_member = -1}};
    node.hello.cluster_id.bytes[0] = cluster;
    for (const char *digit = founders; *digit != '\0'; digit++)
        node.founders[node.hello.founders.count++] =
            (struct peer_place){*digit - '0', leat_str("h"), 9000 + *digit - '0'};
    return node;
}

/* The judge's cluster also has nodes 2, 3 and 5. */
static void assert_verdict(struct node judge, struct node caller, enum rivalry rivalry,
                           enum refusal expected, const char *part)
{
    int32_t members[] = {2, 3, 5};
    judge.hello.founders.items = judge.founders;
    caller.hello.founders.items = caller.founders;
    struct acquaintance known = {{members, COUNT_OF(members)}, rivalry};
    leat_error reason = {0};
    ck_assert_int_eq(admission_judge(&judge.hello, &caller.hello, &known, &reason), expected);
    ck_assert_has(reason.message, part);
}

static void assert_admitted(struct node judge, struct node caller)
{
    assert_verdict(judge, caller, RIVAL_NONE, REFUSAL_NONE, "");
}

static void assert_refused(struct node judge, struct node caller, enum refusal expected,
                           const char *part)
{
    assert_verdict(judge, caller, RIVAL_NONE, expected, part);
}

START_TEST(founders_must_have_the_same_list)
{
    assert_admitted(a_node(1, EMPTY, "123"), a_node(2, EMPTY, "123"));
    assert_refused(a_node(1, EMPTY, "123"), a_node(2, EMPTY, "12"), REFUSAL_FOUNDERS,
                   "node 1 has 1@h:9001,2@h:9002,3@h:9003, and node 2 has 1@h:9001,2@h:9002");
    struct node moved = a_node(2, EMPTY, "123");
    moved.founders[2].port++;
    assert_refused(a_node(1, EMPTY, "123"), moved, REFUSAL_FOUNDERS, "mismatched --peers");
    assert_refused(a_node(1, EMPTY, "123"), a_node(4, EMPTY, ""), REFUSAL_NOT_YET, "no cluster");
}
END_TEST

START_TEST(once_there_is_a_cluster_only_an_empty_nodes_list_matters)
{
    assert_admitted(a_node(1, OURS, "123"), a_node(2, OURS, "129"));
    assert_admitted(a_node(1, OURS, "123"), a_node(4, EMPTY, ""));
    assert_admitted(a_node(1, OURS, "123"), a_node(5, EMPTY, "1235"));
    assert_admitted(a_node(1, OURS, "127"), a_node(2, EMPTY, "127")); /* 7 has been removed. */
    assert_admitted(a_node(6, OURS, ""), a_node(2, EMPTY, "127"));
    assert_admitted(a_node(2, EMPTY, "123"), a_node(6, OURS, ""));
    assert_refused(a_node(1, OURS, "123"), a_node(2, EMPTY, "129"), REFUSAL_FOUNDERS, "node 9");
    assert_refused(a_node(6, OURS, ""), a_node(4, EMPTY, "1234"), REFUSAL_FOUNDERS, "--join");
}
END_TEST

START_TEST(nodes_of_two_clusters_are_strangers)
{
    assert_refused(a_node(1, OURS, ""), a_node(2, FOREIGN, ""), REFUSAL_STRANGER,
                   "another cluster");
    struct node held = a_node(2, EMPTY, "");
    held.hello.required_cluster_id.bytes[0] = FOREIGN;
    assert_refused(a_node(1, OURS, ""), held, REFUSAL_STRANGER, "another cluster");
    assert_admitted(a_node(1, FOREIGN, ""), held);
}
END_TEST

START_TEST(one_version_in_common_is_enough)
{
    struct node newer = a_node(2, OURS, "");
    newer.hello.max_version = 3;
    assert_admitted(a_node(1, OURS, ""), newer);
    newer.hello.min_version = 1;
    assert_refused(a_node(1, OURS, ""), newer, REFUSAL_STRANGER, "node 2 speaks 1 to 3");
    assert_refused(newer, a_node(1, OURS, ""), REFUSAL_STRANGER, "node 1 speaks 0 to 0");
}
END_TEST

START_TEST(an_id_is_a_duplicate_only_if_its_holder_is_proven_alive)
{
    struct node judge = a_node(1, OURS, "");
    assert_refused(judge, a_node(1, EMPTY, ""), REFUSAL_STRANGER, "duplicate node id");
    assert_refused(judge, judge, REFUSAL_NOT_YET, "dialled itself");
    assert_verdict(judge, a_node(2, EMPTY, ""), RIVAL_UNPROVEN, REFUSAL_NOT_YET, "earlier run");
    assert_verdict(judge, a_node(2, OURS, ""), RIVAL_ALIVE, REFUSAL_BANNED, "duplicate node id");
}
END_TEST

#define GIVES_UP(...) admission_gives_up(&(struct plight){__VA_ARGS__})
#define STRANGER .refusal = REFUSAL_STRANGER, .dialled = true
#define BY_MEMBER .refuser = STANDING_MEMBER
#define BY_LONER .refuser = STANDING_ALONE
#define A_LONER .alone = true, .had_lease = true

START_TEST(a_node_that_is_plainly_astray_gives_up)
{
    ck_assert(GIVES_UP(.refusal = REFUSAL_BANNED, .empty = true));
    ck_assert(GIVES_UP(.refusal = REFUSAL_BANNED, BY_LONER));
    ck_assert(GIVES_UP(.refusal = REFUSAL_FOUNDERS, .empty = true, BY_MEMBER));
    ck_assert(GIVES_UP(STRANGER, .empty = true, BY_LONER));
    ck_assert(GIVES_UP(STRANGER, .age_sessions = 1, BY_MEMBER));
    ck_assert(GIVES_UP(STRANGER, A_LONER, BY_MEMBER));
    ck_assert(GIVES_UP(STRANGER, A_LONER, .by_join = true, BY_LONER));
}
END_TEST

START_TEST(no_refusal_ends_a_node_that_may_be_needed)
{
    ck_assert(!GIVES_UP(.refusal = REFUSAL_NOT_YET, .empty = true, BY_MEMBER));
    ck_assert(!GIVES_UP(.refusal = REFUSAL_FOUNDERS, .empty = true));
    ck_assert(!GIVES_UP(.refusal = REFUSAL_BANNED, .had_lease = true, BY_MEMBER));
    ck_assert(!GIVES_UP(.refusal = REFUSAL_BANNED));
    ck_assert(!GIVES_UP(.refusal = REFUSAL_STRANGER, .age_sessions = 1, BY_MEMBER));
    ck_assert(!GIVES_UP(STRANGER, BY_MEMBER));
    ck_assert(!GIVES_UP(STRANGER, .age_sessions = 1, BY_LONER));
    ck_assert(!GIVES_UP(STRANGER, .age_sessions = 1, .had_session = true, BY_MEMBER));
    ck_assert(!GIVES_UP(STRANGER, A_LONER, BY_LONER));
    ck_assert(!GIVES_UP(STRANGER, A_LONER, .age_sessions = 10, BY_MEMBER));
}
END_TEST

TEST_SUITE(admission, founders_must_have_the_same_list,
           once_there_is_a_cluster_only_an_empty_nodes_list_matters,
           nodes_of_two_clusters_are_strangers, one_version_in_common_is_enough,
           an_id_is_a_duplicate_only_if_its_holder_is_proven_alive,
           a_node_that_is_plainly_astray_gives_up, no_refusal_ends_a_node_that_may_be_needed);
