"""Kafka's own tools, on three nodes."""

import json
import re

import inspector
import pytest
from kafka_tools import table

RECORDS = [f"{number:0100}" for number in range(1000)]


@pytest.fixture
def cluster(shared_cluster):
    """With every node up, whatever the test before did."""
    shared_cluster.start()
    return shared_cluster


def create(cluster, tools, topic, replicas):
    """With one partition, which holds RECORDS."""
    places = ":".join(map(str, replicas))
    tools(cluster.address, f"topics --create --topic {topic} --replica-assignment {places}")
    await_partition(cluster, tools, topic, replicas[0], replicas)
    cluster.leat("produce", topic, input="\n".join(RECORDS))


def await_partition(cluster, tools, topic, leader, replicas):
    """Until the replicas are these, all in sync."""

    def matches(output):
        found = re.search(r"Leader: (\d+) Replicas: (\S+) Isr: (\S+)", output)
        shown = found and [list(map(int, group.split(","))) for group in found.groups()]
        return found and shown[:2] == [[leader], replicas] and set(shown[2]) == set(replicas)

    for node in cluster.awake:
        tools.until(node.address, f"topics --describe --topic {topic}", matches)


def bystander(cluster):
    """The address of a node that is not the controller."""
    controller = cluster.controller()
    return next(node.address for node in cluster if node is not controller)


def write_plan(folder, topic, replicas):
    """Returns the option that names it."""
    wanted = {"topic": topic, "partition": 0, "replicas": replicas}
    (folder / "plan.json").write_text(json.dumps({"version": 1, "partitions": [wanted]}))
    return f"--reassignment-json-file {folder}/plan.json"


def replica_sizes(output):
    """By node, from log-dirs for a topic of one partition."""
    return {
        broker["broker"]: replica["size"]
        for broker in json.loads(output.splitlines()[-1])["brokers"]
        for folder in broker["logDirs"]
        for replica in folder["partitions"]
    }


def test_reassign_partitions_and_log_dirs(cluster, tools, name, tmp_path):
    asked, plan = bystander(cluster), write_plan(tmp_path, name, [2, 3])
    log_dirs = f"log-dirs --describe --topic-list {name}"
    rates = "configs --describe --entity-type brokers --entity-name 1"
    create(cluster, tools, name, [1])
    batches = inspector.stored_batches(cluster[1].address, name, 0)
    size = sum(12 + batch.length for batch in batches)
    assert replica_sizes(tools(asked, log_dirs)) == {1: size}

    tools(asked, f"reassign-partitions --execute --throttle 500000 {plan}")
    await_partition(cluster, tools, name, 2, [2, 3])
    assert "DYNAMIC_BROKER_CONFIG:leader.replication.throttled.rate=500000" in tools(asked, rates)
    assert f"{name}-0 is completed" in tools(asked, f"reassign-partitions --verify {plan}")
    tools.until(asked, rates, lambda output: "throttled" not in output)
    tools.until(asked, log_dirs, lambda output: replica_sizes(output) == {2: size, 3: size})
    assert cluster.leat("consume", name, "--until", "end").lines == RECORDS

    (tmp_path / "topics.json").write_text(json.dumps({"version": 1, "topics": [{"topic": name}]}))
    generate = f"--generate --topics-to-move-json-file {tmp_path}/topics.json --broker-list 1,3"
    plans = re.findall(r"^\{.*", tools(asked, f"reassign-partitions {generate}"), re.MULTILINE)
    now, proposed = (json.loads(each)["partitions"][0]["replicas"] for each in plans)
    assert (now, sorted(proposed)) == ([2, 3], [1, 3])


def test_listing_and_cancelling_a_throttled_move(cluster, tools, name, tmp_path):
    asked, plan = bystander(cluster), write_plan(tmp_path, name, [3])
    listing = "reassign-partitions --list"
    create(cluster, tools, name, [1])
    # Hours of copying at the rate below.
    cluster.leat("produce", name, input=("x" * 100_000 + "\n") * 100)

    tools(asked, f"reassign-partitions --execute --throttle 1000 {plan}")
    moving = f"{name}-0: replicas: 3,1. adding: 3. removing: 1."
    tools.until(asked, listing, lambda output: moving in output)
    assert "still in progress" in tools(asked, f"reassign-partitions --verify {plan}")
    assert "Successfully cancelled" in tools(asked, f"reassign-partitions --cancel {plan}")
    assert "No partition reassignments found" in tools(asked, listing)
    await_partition(cluster, tools, name, 1, [1])


def test_leader_election(cluster, tools, name, tmp_path):
    asked = bystander(cluster)
    create(cluster, tools, name, [1, 2, 3])
    elect = f"leader-election --topic {name} --partition 0 --election-type"
    for kind in ("preferred", "unclean"):
        assert "Valid replica already elected" in tools(asked, f"{elect} {kind}")

    tools(asked, f"reassign-partitions --execute {write_plan(tmp_path, name, [3, 2, 1])}")
    await_partition(cluster, tools, name, 1, [3, 2, 1])
    elected = tools(asked, "leader-election --election-type preferred --all-topic-partitions")
    assert re.search(f"Successfully completed leader election .*{name}-0", elected)
    await_partition(cluster, tools, name, 3, [3, 2, 1])
    assert cluster.leat("consume", name, "--until", "end").lines == RECORDS


def test_configs_of_running_brokers(cluster, tools, name):
    asked, brokers = bystander(cluster), "configs --entity-type brokers"
    create(cluster, tools, name, [2])

    def await_limit(node, *synonyms):
        wanted = ", ".join(f"{source}_CONFIG:message.max.bytes={n}" for source, n in synonyms)
        describe = f"{brokers} --entity-name {node} --describe --all"
        tools.until(asked, describe, lambda output: f"synonyms={{{wanted}}}" in output)

    def takes(size):
        return cluster.leat("produce", name, input="x" * size, status=None).returncode == 0

    built_in, for_all = ("DEFAULT", 1048588), ("DYNAMIC_DEFAULT_BROKER", 2000)
    tools(asked, f"{brokers} --entity-default --alter --add-config message.max.bytes=2000")
    await_limit(2, for_all, built_in)
    assert "message.max.bytes=2000 " in tools(asked, f"{brokers} --entity-default --describe")
    assert takes(1000) and not takes(3000)

    tools(asked, f"{brokers} --entity-name 2 --alter --add-config message.max.bytes=4000")
    await_limit(2, ("DYNAMIC_BROKER", 4000), for_all, built_in)
    await_limit(1, for_all, built_in)
    assert takes(3000) and not takes(5000)

    for wrong in ("message.max.bytes=big", "log.dirs=elsewhere"):
        refusal = tools(asked, f"{brokers} --entity-name 2 --alter --add-config {wrong}", status=1)
        assert "InvalidRequestException" in refusal
    for entity in ("--entity-name 2", "--entity-default"):
        tools(asked, f"{brokers} {entity} --alter --delete-config message.max.bytes")
    await_limit(2, built_in)
    assert takes(5000)


def test_metadata_quorum(cluster, tools):
    asked, leader = bystander(cluster), cluster.controller()
    lines = tools(asked, "metadata-quorum describe --status").splitlines()
    status = dict(line.split(": ", 1) for line in lines)
    assert status["ClusterId"] == inspector.ask(asked, "Metadata", Topics=[])["ClusterId"]
    assert status["LeaderId"] == str(leader.id)
    assert status["CurrentObservers"] == "[]"
    voters = json.loads(status["CurrentVoters"])
    endpoints = {voter["id"]: voter["endpoints"][0].partition("://")[2] for voter in voters}
    assert endpoints == {node.id: node.peer for node in cluster}

    def caught_up(output):
        return all(row["Lag"] == "0" for row in table(output))

    rows = table(tools.until(asked, "metadata-quorum describe --replication", caught_up))
    roles = {str(node.id): "Leader" if node is leader else "Follower" for node in cluster}
    assert {row["NodeId"]: row["Status"] for row in rows} == roles
    assert int(rows[0]["LogEndOffset"]) >= int(status["HighWatermark"]) > 0


def test_what_the_tools_show_while_a_node_is_down(cluster, tools, name):
    asked, lone = cluster[1].address, f"{name}-lone"
    create(cluster, tools, name, [3, 1, 2])
    create(cluster, tools, lone, [3])
    cluster[3].kill()

    def await_listed(trouble, *topics):
        command = f"topics --describe --topic {name}.* --{trouble}-partitions"
        tools.until(asked, command, lambda out: {*re.findall(r"Topic: (\S+)", out)} == {*topics})

    await_listed("unavailable", lone)
    await_listed("under-replicated", name, lone)
    elect = f"leader-election --topic {name} --partition 0 --election-type preferred"
    assert "PreferredLeaderNotAvailableException" in tools(asked, elect, status=1)

    cluster.start()
    await_listed("under-replicated")
    tools(asked, elect)
    await_partition(cluster, tools, name, 3, [3, 1, 2])
