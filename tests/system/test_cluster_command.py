"""`leat cluster` and the moves of `leat topic alter`, on real nodes and under load."""

import subprocess
import threading
from collections import Counter

import pytest
from harness import wait_for


class Load:
    """Numbered records go to a topic until finish(), which checks every one of them."""

    KEYS = 16

    def __init__(self, cluster, topic):
        self.leat = cluster.leat
        self.topic = topic
        self.sent = 0
        self.producer = self.leat.start("produce", topic, "-K", ":", stdin=subprocess.PIPE)
        self.reader = self.leat.start("consume", topic, "--group", "load")
        self._ending = threading.Event()
        self._feeder = threading.Thread(target=self._feed, daemon=True)
        self._feeder.start()
        self.await_progress()

    def _feed(self):
        with self.producer.popen.stdin as pipe:
            while not self._ending.wait(0.005):
                numbers = range(self.sent, self.sent + self.KEYS)
                pipe.write("".join(f"{n % self.KEYS}:{n}\n" for n in numbers).encode())
                pipe.flush()
                self.sent += self.KEYS

    def await_progress(self):
        sent = self.sent
        self.reader.wait_until(lambda: len(self.reader.lines) > sent, "new records")

    def finish(self):
        self.await_progress()
        self._ending.set()
        self._feeder.join()
        self.producer.wait()
        self.reader.wait_until(lambda: len(self.reader.lines) >= self.sent, "the last records")
        self.reader.stop()
        for read in (self.reader, self.leat("consume", self.topic, "--until", "end")):
            by_key = sorted(map(int, read.lines), key=lambda number: number % self.KEYS)
            assert by_key == sorted(range(self.sent), key=lambda number: number % self.KEYS)


def partitions_of(cluster, topic):
    return cluster.leat("topic", "describe", topic, "--json").json()["partitions"]


def status_of(leat):
    return leat("cluster", "status", "--json", status=None).json()


def await_findings(leat, *kinds):
    def look():
        return {finding["kind"] for finding in status_of(leat)["findings"]} == set(kinds)

    wait_for(look, f"the status to find {kinds}")


def test_a_node_is_added_balanced_drained_and_removed_under_load(cluster):
    leat = cluster.leat
    leat("topic", "create", "orders", "-p", 8)
    load = Load(cluster, "orders")
    assert "replicas" in leat.fails("cluster", "drain", 3)
    assert "drain" in leat.fails("cluster", "remove", 3)
    for command, *flags in (["drain"], ["drain", "--dry-run"], ["drain", "--cancel"], ["remove"]):
        refusal = leat.fails("cluster", command, 9, *flags)
        name, cause = refusal.split(": ", 1)
        assert name == f"leat cluster {command}"
        assert "node 9" in cause
        assert ": " not in cause
    assert status_of(leat)["findings"] == []

    cluster.join()
    cluster.await_health()
    await_findings(leat, "unbalanced")
    plan = leat("cluster", "balance", "--dry-run", "--json").json()
    assert any(4 in move["to"] for move in plan)
    assert status_of(leat)["nodes"][3]["replicas"] == 0
    assert "the cluster is balanced" in leat("cluster", "balance").stderr
    held = Counter(node for p in partitions_of(cluster, "orders") for node in p["replicas"])
    assert held == {1: 6, 2: 6, 3: 6, 4: 6}
    assert leat("cluster", "balance", "--dry-run", "--json").json() == []

    load.await_progress()
    assert "node 1 is drained" in leat("cluster", "drain", 1).stderr
    assert status_of(leat)["nodes"][0]["state"] == "drained"
    assert "removed node 1" in leat("cluster", "remove", 1).stderr
    cluster[1].process.kill()
    cluster.forget(cluster[1])
    cluster.await_health()
    assert [node["node"] for node in status_of(leat)["nodes"]] == [2, 3, 4]
    load.finish()


@pytest.mark.parametrize("removes_controller", [False, True])
def test_one_of_two_nodes_may_be_killed_as_soon_as_it_is_removed(make_cluster, removes_controller):
    cluster = make_cluster(2)
    cluster.start()
    controller = cluster.controller()
    staying, leaving = sorted(cluster, key=lambda node: (node is controller) == removes_controller)
    leaving.leat("cluster", "drain", leaving.id)
    assert f"removed node {leaving.id}" in leaving.leat("cluster", "remove", leaving.id).stderr
    leaving.process.kill()
    cluster.forget(leaving)
    assert [node["node"] for node in status_of(staying.leat)["nodes"]] == [staying.id]
    staying.leat("topic", "create", "orders")


def test_the_replica_count_goes_up_and_down_and_partitions_move_under_load(cluster):
    leat = cluster.leat
    leat("topic", "create", "orders", "-p", 3, "-r", 1)
    load = Load(cluster, "orders")
    assert "4" in leat.fails("topic", "alter", "orders", "-r", 4)
    assert len(leat("topic", "alter", "orders", "-r", 3, "--dry-run", "--json").json()) == 3
    for count in (3, 2):
        assert f"has {count} replicas" in leat("topic", "alter", "orders", "-r", count).stderr
        for partition in partitions_of(cluster, "orders"):
            assert len(partition["replicas"]) == len(partition["in_sync"]) == count
        load.await_progress()

    assert "9" in leat.fails("topic", "alter", "orders", "--assign", "0=9")
    assert "no partition 3" in leat.fails("topic", "alter", "orders", "--assign", "3=1")
    for node in (1, 2):
        leat("topic", "alter", "orders", "--assign", f"0={node}", "--assign", "1=3,1")
    leat("topic", "alter", "orders", "--elect", "preferred")
    first, second, _ = partitions_of(cluster, "orders")
    assert (first["leader"], first["replicas"]) == (2, [2])
    assert (second["leader"], second["replicas"]) == (3, [3, 1])
    load.finish()


def test_clients_ride_through_a_kill_a_freeze_and_a_stop(cluster):
    cluster.leat("topic", "create", "orders", "-p", 3)
    load = Load(cluster, "orders")
    cluster[1].kill()
    load.await_progress()
    cluster.start()
    cluster[2].pause()
    load.await_progress()
    assert [group["name"] for group in cluster.leat("group", "list", "--json").json()] == ["load"]
    cluster[2].resume()
    cluster.await_health()
    cluster[3].stop()
    load.finish()


def test_status_says_what_is_wrong_and_what_to_do(cluster):
    leat = cluster.leat
    leat("topic", "create", "lone", "-r", 1)
    leat("topic", "create", "strict", "--set", "min.insync.replicas=3")
    leat("topic", "alter", "lone", "--assign", "0=3")
    assert " is healthy: 3 nodes" in leat("cluster", "status").lines[0]

    cluster[3].kill()
    await_findings(leat, "offline", "under_minimum", "node_down", "under_replicated")
    report = leat("cluster", "status", status=1)
    assert "cannot fully serve" in report.stderr
    assert "Start node 3, which may have records" in report.stdout
    assert "with its own folder" in report.stdout
    assert "empty folder" not in report.stdout
    assert "writes with acks=all are refused" in report.stdout
    troubled = status_of(leat)["troubled"]
    assert (troubled[0]["topic"], troubled[0]["waits_for"]) == ("lone", [3])
    assert "lone" in leat.fails("cluster", "remove", 3)

    leat("topic", "delete", "lone")
    leat("topic", "alter", "strict", "--unset", "min.insync.replicas")
    await_findings(leat, "node_down", "under_replicated")
    report = leat("cluster", "status")
    assert " is degraded" in report.lines[0]
    assert "needs --peers or --join" in " ".join(report.stdout.split())

    cluster[2].kill()
    await_findings(leat, "no_quorum", "node_down")
    advice = leat("cluster", "status", status=1).stdout
    assert "Start at least 1 of nodes 2 and 3" in advice and "leat cluster recover" in advice


def test_moves_that_cannot_finish_are_shown_and_cancelled_and_a_dead_node_is_removed(make_cluster):
    # A node that is frozen is not taken for down within this session, so moves to it stand still.
    cluster = make_cluster(3, {"broker.session.timeout.ms": 60_000})
    cluster.start()
    keeper = cluster.controller()
    source, target = (node for node in cluster if node is not keeper)
    leat = keeper.leat
    leat("topic", "create", "orders", "-r", 2)
    leat("topic", "alter", "orders", "--assign", f"0={keeper.id},{source.id}")
    leat("produce", "orders", input="one\ntwo\n")

    target.pause()
    leat("cluster", "drain", source.id, "--no-wait")
    await_findings(leat, "node_draining", "moving")
    assert "1 move was cancelled" in leat("cluster", "drain", source.id, "--cancel").stderr
    leat("topic", "alter", "orders", "-r", 3, "--no-wait")
    assert "cancelled 1 move" in leat("topic", "alter", "orders", "--cancel-moves").stderr
    target.resume()
    assert sorted(partitions_of(cluster, "orders")[0]["replicas"]) == sorted([keeper.id, source.id])

    cluster.await_health()
    source.kill()
    await_findings(leat, "node_down", "under_replicated")
    assert f"removed node {source.id}" in leat("cluster", "remove", source.id).stderr
    cluster.forget(source)
    assert sorted(partitions_of(cluster, "orders")[0]["in_sync"]) == sorted([keeper.id, target.id])
    assert leat("consume", "orders", "--until", "end").lines == ["one", "two"]


def test_status_names_the_founders_that_are_missing(make_cluster):
    first = make_cluster(3)[1]
    first.start()
    assert "Start nodes 2 and 3" in first.leat("cluster", "status", status=1).stdout


def test_a_lone_node_is_a_healthy_cluster_that_cannot_be_emptied(leat):
    leat("topic", "create", "orders")
    assert status_of(leat)["state"] == "healthy"
    leat("cluster", "balance")
    leat.fails("cluster", "drain", 1)
    leat.fails("cluster", "remove", 1)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("cluster drain one", "not a node's id"),
        ("cluster drain 1 --cancel --dry-run", "--cancel goes with neither"),
        ("topic alter t --assign 0", "not PARTITION=NODE"),
        ("topic alter t --assign 0=1,", "not PARTITION=NODE"),
        ("topic alter t --assign 0=1 -r 2", "only one of"),
        ("topic alter t -r 2 -p 4 --dry-run", "shows only moves"),
        ("topic alter t -p 4 --no-wait", "go with --replicas"),
    ],
)
def test_wrong_usage_is_refused_before_any_broker_is_asked(offline, words, complaint):
    assert complaint in offline.fails(*words.split(), status=2)
