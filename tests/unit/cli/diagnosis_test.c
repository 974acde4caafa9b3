/* The states that real nodes pass through too quickly, or not on cue, for the system tests. */
#include "tools/cli/diagnosis.h"

#include "common/base/buffer.h"
#include "tests/unit/harness.h"

enum {
    NODES = 5
};

struct scene {
    leat_node nodes[NODES];
    leat_node *pointers[NODES];
    leat_health health;
};

static void given_five_healthy_nodes(struct scene *scene)
{
    for (int32_t i = 0; i < NODES; i++) {
        scene->nodes[i] = (leat_node){
            .id = i + 1, .state = LEAT_NODE_UP, .voter = true, .peer_version = 1, .replicas = 1200};
        scene->pointers[i] = &scene->nodes[i];
    }
    scene->health = (leat_health){.cluster_id = "c",
                                  .is_leat = true,
                                  .reporter = 1,
                                  .has_quorum = true,
                                  .node_count = NODES,
                                  .nodes = scene->pointers};
}

static void expect(const struct scene *scene, const char *kinds, const char *words)
{
    struct diagnosis diagnosis = diagnose(&scene->health);
    struct buffer found = {0};
    struct buffer said = {0};
    buffer_format(&found, "%s", "");
    buffer_format(&said, "%s", "");
    for (size_t i = 0; i < diagnosis.findings.count; i++) {
        const struct finding *finding = &diagnosis.findings.items[i];
        buffer_format(&found, "%s%s", i == 0 ? "" : " ", finding->kind);
        buffer_format(&said, "%s %s ", finding->what, finding->advice);
    }
    ck_assert_str_eq((const char *)found.data, kinds);
    ck_assert_msg(strstr((const char *)said.data, words) != NULL, "%s", (const char *)said.data);
    buffer_free(&found);
    buffer_free(&said);
    diagnosis_free(&diagnosis);
}

START_TEST(without_a_quorum_it_says_how_many_of_which_voters_to_start)
{
    struct scene scene;
    given_five_healthy_nodes(&scene);
    scene.health.has_quorum = false;
    scene.health.offline = 7;
    scene.nodes[4].state = LEAT_NODE_DOWN;
    expect(&scene, "no_quorum node_down", "An election takes");
    scene.nodes[1].state = scene.nodes[2].state = LEAT_NODE_DOWN;
    expect(&scene, "no_quorum node_down node_down node_down",
           "Start at least 1 of nodes 2, 3 and 5.");
}
END_TEST

START_TEST(a_node_that_is_behind_is_refilling_and_older_ones_are_named)
{
    struct scene scene;
    given_five_healthy_nodes(&scene);
    expect(&scene, "", "");
    scene.nodes[1].out_of_sync = scene.health.under_replicated = 1100;
    expect(&scene, "node_refilling under_replicated", "behind in 1,100 of its 1,200 replicas");
    ck_assert_str_eq(node_state_word(&scene.nodes[1]), "refilling");

    given_five_healthy_nodes(&scene);
    scene.nodes[0].peer_version = scene.nodes[2].peer_version = scene.nodes[3].peer_version = 2;
    expect(&scene, "mixed_versions", "Upgrade nodes 2 and 5,");
}
END_TEST

START_TEST(a_leaderless_partition_waits_only_for_those_of_its_last_replicas_that_are_away)
{
    struct scene scene;
    given_five_healthy_nodes(&scene);
    leat_trouble trouble = {.leader = -1, .awaited_count = 2, .awaited = (int32_t[]){2, 4}};
    scene.health.troubled = &(leat_trouble *){&trouble};
    scene.health.troubled_count = 1;
    scene.health.offline = 1;
    expect(&scene, "offline", "comparing their logs");
    scene.nodes[3].state = scene.nodes[4].state = LEAT_NODE_DOWN;
    expect(&scene, "offline node_down node_down", "Start node 4, which may have records");
}
END_TEST

TEST_SUITE(diagnosis, without_a_quorum_it_says_how_many_of_which_voters_to_start,
           a_node_that_is_behind_is_refilling_and_older_ones_are_named,
           a_leaderless_partition_waits_only_for_those_of_its_last_replicas_that_are_away);
