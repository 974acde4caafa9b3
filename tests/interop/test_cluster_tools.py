"""Kafka's own tools for moving replicas and leaders, on three nodes."""

import json
import re
import subprocess
from contextlib import closing

import pytest
from cluster import Cluster
from harness import PATIENCE_SECONDS
from peers import java

TOOLS = {
    "configs": "kafka.admin.ConfigCommand",
    "reassign": "org.apache.kafka.tools.reassign.ReassignPartitionsCommand",
    "elect": "org.apache.kafka.tools.LeaderElectionCommand",
    "quorum": "org.apache.kafka.tools.MetadataQuorumCommand",
}


@pytest.fixture
def cluster(tmp_path):
    with closing(Cluster(tmp_path, 3, {"auto.leader.rebalance.enable": "false"})) as made:
        made.start()
        yield made


def tool(node, name, *words):
    command = java(TOOLS[name], "--bootstrap-server", node.address)
    done = subprocess.run(
        [*command, *map(str, words)], capture_output=True, text=True, timeout=PATIENCE_SECONDS
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return re.sub(r"[ \t]+", " ", done.stdout)


def test_kafkas_tools_move_a_partition_and_its_leader_through_any_node(cluster, tmp_path):
    records = [f"record {number}" for number in range(1000)]
    cluster.leat("topic", "create", "orders", "-r", 1)
    cluster.leat("produce", "orders", input="\n".join(records))
    old = cluster.leader("orders")
    first, second = (node for node in cluster if node is not old)
    asked = next(node for node in cluster if node is not cluster.controller())
    plan = tmp_path / "plan.json"

    for replicas in ([first.id, second.id], [second.id, first.id]):
        wanted = {"topic": "orders", "partition": 0, "replicas": replicas}
        plan.write_text(json.dumps({"version": 1, "partitions": [wanted]}))
        tool(asked, "reassign", "--execute", "--throttle", 50000, "--reassignment-json-file", plan)
        cluster.await_health()
    describe = ("configs", "--describe", "--entity-type", "brokers", "--entity-name", old.id)
    assert "DYNAMIC_BROKER_CONFIG:leader.replication.throttled.rate=50000" in tool(asked, *describe)
    verify = ("--verify", "--reassignment-json-file", plan)
    assert "orders-0 is completed" in tool(asked, "reassign", *verify)
    assert "throttled" not in tool(asked, *describe)
    assert cluster.leader("orders") is first

    tool(asked, "elect", "--election-type", "preferred", "--all-topic-partitions")
    cluster.await_health()
    assert cluster.leader("orders") is second
    status = tool(asked, "quorum", "describe", "--status")
    assert f"LeaderId: {cluster.controller().id}\n" in status
    assert all(node.peer in status for node in cluster)

    old.kill()
    assert second.leat("consume", "orders", "--until", "end").lines == records
