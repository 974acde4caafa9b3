"""Who leads, on real nodes, as nodes die, freeze, stop, lose their disks and join."""

import pytest
from harness import wait_for
from scrape import scrape

QUICK = {"broker.session.timeout.ms": 500, "broker.heartbeat.interval.ms": 50}


def partitions(node, topic="orders"):
    return node.leat("topic", "describe", topic, "--json").json()["partitions"]


def write(node, *values):
    node.leat("produce", "orders", input="".join(f"{value}\n" for value in values))


def read(node):
    return node.leat("consume", "orders", "--until", "end").lines


def elections(cluster, kind):
    name = f'leat_leader_elections_total{{kind="{kind}"}}'
    return sum(scrape(node)[name] for node in cluster.awake)


@pytest.fixture
def orders(make_cluster):
    """Three nodes, with one record in a topic of one partition."""
    cluster = make_cluster(3, QUICK)
    cluster.start()
    cluster.leat("topic", "create", "orders", "-p", 1)
    write(cluster, "first")
    cluster.await_health()
    return cluster


def test_a_killed_leader_is_replaced_and_leads_again_once_it_is_back_in_sync(make_cluster):
    cluster = make_cluster(3, {**QUICK, "leader.imbalance.check.interval.seconds": 1})
    cluster.start()
    cluster.leat("topic", "create", "orders", "-p", 1)
    write(cluster, "first")
    preferred = cluster.leader("orders")
    preferred.kill()
    successor = cluster.leader("orders")
    write(successor, "second")
    assert f"node {preferred.id} is fenced" in successor.log

    cluster.start()
    wait_for(lambda: cluster.leader("orders") is preferred, "the preferred leader's return")
    assert read(preferred) == ["first", "second"]


def test_a_frozen_controller_is_replaced_and_rejoins_unaided(orders):
    frozen = orders.controller()
    orders.leat("topic", "create", "spread", "-p", 3)
    frozen.pause()
    other = orders.controller()
    wait_for(lambda: f"node {frozen.id} is fenced" in other.log, "the fence")
    write(other, "second")
    for partition in partitions(other, "spread"):
        assert partition["leader"] in (node.id for node in orders.awake)

    frozen.resume()
    orders.await_health()
    assert f"node {frozen.id} is back" in other.log
    assert read(frozen) == ["first", "second"]


def test_a_node_that_is_told_to_stop_first_hands_over_its_partitions_and_the_quorum(make_cluster):
    cluster = make_cluster(3, {"broker.session.timeout.ms": 20000})
    cluster.start()
    cluster.leat("topic", "create", "orders", "-p", 3)
    leaving = cluster.controller()
    leaving.stop()
    for node in cluster.awake:
        assert node.log.index(f"node {leaving.id} is stopping") < node.log.rindex("the controller")
        assert "is fenced" not in node.log
    assert "this node is the controller no longer" in leaving.log
    assert leaving.id not in (partition["leader"] for partition in partitions(cluster.awake[0]))
    write(cluster.awake[0], "first")


def test_after_every_node_is_killed_the_longest_log_leads_without_waiting_for_the_third(orders):
    absent = orders.leader("orders")
    for node in orders:
        node.pause()
    for node in orders:
        node.kill()
    for node in orders:
        if node is not absent:
            node.start()
    assert read(orders.leader("orders")) == ["first"]
    wait_for(lambda: elections(orders, "longest_log"), "the election to be counted")
    assert elections(orders, "unclean") == 0
    write(orders.awake[0], "second")
    orders.start()
    assert read(absent) == ["first", "second"]


def test_a_wiped_leader_is_refilled_and_then_holds_everything(orders):
    wiped = orders.leader("orders")
    orders.leat("topic", "create", "gone")
    wiped.wipe()
    write(orders.awake[0], "second")
    orders.awake[0].leat("topic", "delete", "gone")
    orders.start()
    wiped.stop()
    rows = [line.split() for line in wiped.leat("log", "dump", wiped.data).lines]
    assert [row[:4] for row in rows if row[0] in ("orders", "gone")] == [["orders", "0", "0", "2"]]


def test_a_stale_replica_leads_only_once_unclean_election_is_allowed(make_cluster):
    cluster = make_cluster(3, QUICK)
    cluster.start()
    cluster.leat("topic", "create", "orders", "-p", 1, "-r", 2)
    write(cluster, "first")
    last, stale = (cluster[number] for number in partitions(cluster[1])[0]["replicas"])
    stale.stop()
    write(last, "second")
    last.kill()
    stale.start()
    cluster.await_ready()
    wait_for(lambda: scrape(stale)["leat_partitions_offline"] == 1, "the partition to be offline")

    stale.leat("topic", "alter", "orders", "--set", "unclean.leader.election.enable=true")
    assert read(cluster.leader("orders")) == ["first"]
    assert "may have lost acknowledged records" in stale.log


def test_a_topic_deleted_while_a_node_was_away_is_learnt_from_a_snapshot(make_cluster):
    cluster = make_cluster(3, {**QUICK, "metadata.log.max.record.bytes.between.snapshots": 1024})
    cluster.start()
    cluster.leat("topic", "create", "orders", "-p", 1)
    write(cluster, "old")
    away = cluster[3]
    away.pause()
    other = cluster.controller()
    wait_for(lambda: "node 3 is fenced" in other.log, "the fence")
    other.leat("topic", "delete", "orders")
    for number in range(4):
        other.leat("topic", "create", f"filler-{number}", "-p", 200, "-r", 2)
    other.leat("topic", "create", "orders", "-p", 1, "-r", 3)
    write(other, "new")

    away.resume()
    cluster.await_health()
    assert scrape(away)["leat_quorum_snapshots_installed_total"] > 0
    assert "deleted topic orders" in away.log
    assert read(away) == ["new"]


def test_a_topic_created_as_nodes_arrive_has_a_replica_on_each(make_cluster):
    cluster = make_cluster(1)
    cluster.start()
    cluster.join()
    cluster.join()
    wait_for(lambda: all(f"node {n} is up" in cluster[1].log for n in (2, 3)), "both sessions")
    cluster[1].leat("topic", "create", "orders", "-r", 3)
    write(cluster[1], "first")
    cluster.await_health()
    assert sorted(partitions(cluster[3])[0]["replicas"]) == [1, 2, 3]
