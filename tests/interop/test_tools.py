"""Kafka's own tools, on one node."""

import json
import re
from functools import partial

import inspector
import pytest
from clients import Row, wait_until_shared
from harness import wait_for

ROWS = [Row(1000 * number, "key", f"value {number}") for number in range(1, 11)]


@pytest.fixture
def tool(tools, address):
    return partial(tools, address)


@pytest.fixture
def until(tools, address):
    return partial(tools.until, address)


@pytest.fixture
def topic(address, name, clients):
    """Of two partitions, with ROWS in the first."""
    inspector.create_topic(address, name, 2)
    clients["confluent-kafka"].produce(address, name, ROWS, partition=0)
    return name


def settings_in(output):
    return re.findall(r"(\S+) sensitive", output)


def test_topics(tool, until, name):
    tool(f"topics --create --topic {name} --partitions 2 --config retention.ms=5000")
    assert "already exists" in tool(f"topics --create --topic {name}", status=1)
    refusal = tool("topics --create --topic wide --replication-factor 2", status=1)
    assert "InvalidReplicationFactorException" in refusal
    until("topics --list", lambda names: name in names.split())

    tool(f"topics --alter --topic {name} --partitions 3")
    described = until(f"topics --describe --topic {name}", lambda out: "PartitionCount: 3" in out)
    assert re.search("ReplicationFactor: 1 Configs: .*retention.ms=5000", described)
    assert len(re.findall(r"Leader: (\d+) Replicas: \1 Isr: \1", described)) == 3
    refusal = tool(f"topics --alter --topic {name} --partitions 1", status=1)
    assert "InvalidPartitionsException" in refusal
    paged = f"topics --describe --topic {name} --partition-size-limit-per-response 1"
    assert tool(paged) == described
    assert tool(f"topics --describe --topic-id {described.split()[3]}").count("Leader:") == 3

    tool(f"topics --delete --topic {name}")
    until("topics --list", lambda names: name not in names.split())
    assert "does not exist" in tool(f"topics --describe --topic {name}", status=1)


def test_configs_of_a_topic(tool, until, topic):
    configs = f"configs --topic {topic}"
    tool(f"{configs} --alter --add-config cleanup.policy=[compact,delete]")
    tool(f"{configs} --alter --delete-config retention.ms")
    for wrong in ("segment.ms=soon", "no.such.setting=1"):
        refusal = tool(f"{configs} --alter --add-config retention.ms=1,{wrong}", status=1)
        assert "InvalidConfigurationException" in refusal
    left = ["cleanup.policy=compact,delete"]
    until(f"{configs} --describe", lambda output: settings_in(output) == left)
    assert "retention.ms=604800000" in settings_in(tool(f"{configs} --describe --all"))
    assert left[0] in settings_in(tool("configs --entity-type topics --describe"))
    assert "num.partitions=1" in settings_in(tool("configs --entity-type brokers --describe --all"))


def test_consumer_groups(tool, address, topic, clients):
    member = clients["confluent-kafka"].join(address, topic, topic)
    wait_until_shared([member], 2)
    wait_for(lambda: inspector.committed(address, topic) == {0: len(ROWS)})
    group = f"consumer-groups --group {topic}"
    reset = f"{group} --reset-offsets --execute --topic {topic}"

    assert f"{topic} Stable" in tool("consumer-groups --list --state")
    assert f"{topic} Classic" in tool("consumer-groups --list --type classic")
    assert topic not in tool("consumer-groups --list --state empty")
    assert f"{topic} {topic} 0 10 10 0 rdkafka-" in tool(f"{group} --describe")
    assert " range Stable 1" in tool(f"{group} --describe --state")
    assert f" {topic}:0,1 " in tool(f"{group} --describe --members --verbose")
    assert "GroupNotEmptyException" in tool(f"{group} --delete")
    assert "is inactive" in tool(f"{reset} --to-earliest")
    member.stop()

    tool(f"{reset} --to-datetime 1970-01-01T00:00:03.500Z")
    assert f"{topic} {topic} 0 3 10 7 -" in tool(f"{group} --describe")
    for move, offset in (("--shift-by 2", 5), ("--to-latest", 10), ("--to-earliest", 0)):
        tool(f"{reset} {move}")
        assert inspector.committed(address, topic) == {0: offset, 1: 0}
    tool(f"{group} --delete-offsets --topic {topic}:0")
    assert inspector.committed(address, topic) == {1: 0}
    assert "was successful" in tool(f"{group} --delete")
    assert inspector.committed(address, topic) == {}
    assert "GroupIdNotFoundException" in tool(f"{group} --delete")


def test_delete_records_and_get_offsets(tool, topic, tmp_path):
    def delete_before(offset):
        plan = tmp_path / "plan.json"
        place = {"topic": topic, "partition": 0, "offset": offset}
        plan.write_text(json.dumps({"partitions": [place]}))
        return tool(f"delete-records --offset-json-file {plan}")

    def offset_at(time):
        return tool(f"get-offsets --topic-partitions {topic}:0 --time {time}").strip()

    assert "low_watermark: 6" in delete_before(6)
    assert "OffsetOutOfRangeException" in delete_before(11)
    for time, offset in {"earliest": 6, "latest": 10, "max-timestamp": 9, 7500: 7}.items():
        assert offset_at(time) == f"{topic}:0:{offset}"
    assert "low_watermark: 10" in delete_before(-1)
    assert offset_at("earliest") == f"{topic}:0:10"


def test_cluster(tool, address):
    cluster_id = inspector.ask(address, "Metadata", Topics=[])["ClusterId"]
    assert tool("cluster cluster-id") == f"Cluster ID: {cluster_id}\n"
    assert f" {address.replace(':', ' ')} " in tool("cluster list-endpoints")


def test_features(tool):
    described = tool("features describe")
    assert re.search(r"Feature: transaction.version .* FinalizedVersionLevel: 2 ", described)
    upgrade = "features upgrade --feature transaction.version"
    assert "transaction.version was upgraded to 2" in tool(f"{upgrade}=2")
    assert "Could not upgrade transaction.version to 9" in tool(f"{upgrade}=9", status=1)


def test_javas_compatibility_test(tool, address, name, on_kafka):
    inspector.create_topic(address, name, 1)
    expected = {
        "num-cluster-nodes": 1,
        "cluster-id-supported": True,
        "create-topics-supported": True,
        "describe-acls-supported": on_kafka,
        "describe-configs-supported": True,
        "expect-record-too-large-exception": False,
        "idempotent-producer-supported": True,
        "offsets-for-times-supported": True,
    }
    options = " ".join(f"--{option} {value}".lower() for option, value in expected.items())
    assert tool(f"client-compatibility --topic {name} {options}") == "SUCCESS.\n"
