"""`leat cluster recover` on the folder of a real cluster's last node."""

import pytest
from harness import wait_for
from scrape import scrape


def lines(first, end):
    return [f"record {number}" for number in range(first, end)]


def produce(node, topic, first, end):
    node.leat("produce", topic, input="\n".join(lines(first, end)))


def read(node, topic, *flags):
    return node.leat("consume", topic, "--until", "end", *flags).lines


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def recover(node, *flags, **options):
    return node.leat("cluster", "recover", "--data", node.data, *flags, **options)


def start_alone(cluster, survivor):
    for node in cluster:
        if node is not survivor:
            cluster.forget(node)
    survivor.aim()
    cluster.start()


def test_one_folder_becomes_a_cluster_that_refuses_the_old_nodes_and_grows(cluster):
    survivor, old = cluster[2], cluster[1]
    survivor.leat("topic", "create", "orders")
    produce(survivor, "orders", 0, 100)
    assert read(survivor, "orders", "--group", "billing", "-n", 40) == lines(0, 40)
    assert "stop it first" in survivor.leat.fails("cluster", "recover", "--data", survivor.data)
    for node in (survivor, cluster[1], cluster[3]):
        node.kill()

    before = contents(survivor.data)
    for answer in ("", "no\n"):
        asked = recover(survivor, input=answer, status=1)
        assert "nothing was changed" in asked.stderr
        assert "Nothing is known to be missing" in asked.stdout
        assert "Any copy may be behind" in asked.stdout
        assert "old nodes (1, 3) must stay stopped" in asked.stdout
    assert contents(survivor.data) == before

    assert "--node-id 2" in recover(survivor, input="Yes\r\n").stdout
    start_alone(cluster, survivor)
    produce(survivor, "orders", 100, 110)
    assert read(survivor, "orders", "--group", "billing") == lines(40, 110)

    old.launch().wait(status=1)
    assert "recover" in old.log.splitlines()[-1]

    cluster.join()
    cluster.join()
    cluster.await_health()
    survivor.leat("topic", "alter", "orders", "--replicas", 3)
    cluster.await_health()
    survivor.kill()
    produce(cluster[3], "orders", 110, 120)
    assert read(cluster[3], "orders") == lines(0, 120)
    assert read(cluster[3], "orders", "--group", "billing") == lines(110, 120)


def test_it_lists_what_is_missing_and_holds_offsets_to_the_ends(cluster):
    cluster.leat("topic", "create", "single", "-r", 1)
    home = cluster.leader("single")
    survivor = next(node for node in cluster if node is not home)
    produce(home, "single", 0, 10)
    assert read(home, "single", "--group", "billing") == lines(0, 10)
    for node in cluster:
        node.kill()

    said = recover(survivor, "--yes").stdout
    assert "single, partition 0: missing" in said
    assert "group billing, single-0: from 10 to 0" in said
    assert "from 10 to 0" not in recover(survivor, "--yes").stdout
    start_alone(cluster, survivor)
    produce(survivor, "single", 10, 30)
    assert read(survivor, "single", "--group", "billing") == lines(10, 30)


def test_it_says_when_the_survivor_was_still_being_filled(make_cluster):
    cluster = make_cluster(1, {"leader.replication.throttled.rate": 1024})
    cluster.start()
    cluster.leat("topic", "create", "orders")
    cluster.leat("produce", "orders", input=("x" * 500_000 + "\n") * 40)
    survivor = cluster.join()
    cluster.await_health()
    cluster.leat("topic", "alter", "orders", "--replicas", 2, "--no-wait")
    wait_for(lambda: scrape(survivor)["leat_partitions_moving"] == 1)
    for node in cluster:
        node.kill()
    assert "orders, partition 0: stale" in recover(survivor, status=1).stdout


@pytest.mark.parametrize("state", ["absent", "empty", "unfounded"])
def test_a_folder_with_nothing_to_recover_is_refused_by_name(make_cluster, state):
    node = make_cluster()[1]
    if state == "empty":
        node.data.mkdir()
    if state == "unfounded":
        node.start()
        node.stop()
    message = node.leat.fails("cluster", "recover", "--data", node.data, "--yes")
    assert str(node.data) in message
    assert node.data.exists() == (state != "absent")
