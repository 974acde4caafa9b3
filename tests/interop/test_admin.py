"""The clients' admin calls. A change is waited for, as Kafka requires."""

import json
import subprocess

import confluent_kafka
import inspector
import kafka
import pytest
from clients import Row, wait_until_shared
from confluent_kafka import admin as confluent
from harness import PATIENCE_SECONDS, wait_for

ROWS = [Row(1000 * number, "key", f"value {number}") for number in range(1, 11)]


def run(words):
    done = subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def topic(address, name, clients):
    """Of two partitions, with ROWS in the first."""
    inspector.create_topic(address, name, 2)
    clients["confluent-kafka"].produce(address, name, ROWS, partition=0)
    return name


@pytest.fixture
def member(address, topic, clients):
    """Of a group named as the topic, all of which it has read and committed."""
    member = clients["confluent-kafka"].join(address, topic, topic)
    wait_until_shared([member], 2)
    wait_for(lambda: inspector.committed(address, topic) == {0: len(ROWS)})
    return member


def only(futures):
    (future,) = futures.values()
    return future.result(PATIENCE_SECONDS)


def test_kcat_lists_metadata_and_queries_offsets(address, topic):
    listing = json.loads(run(["kcat", "-b", address, "-L", "-J", "-t", topic]))
    assert [broker["name"] for broker in listing["brokers"]] == [address]
    assert len(listing["topics"][0]["partitions"]) == 2
    assert run(["kcat", "-b", address, "-Q", "-t", f"{topic}:0:3500"]) == f"{topic} [0] offset 3\n"


def test_confluent_kafka_manages_topics(address, name):
    admin = confluent.AdminClient({"bootstrap.servers": address})

    def overrides():
        entries = only(admin.describe_configs([confluent.ConfigResource("topic", name)]))
        return {key: entry.value for key, entry in entries.items() if entry.source == 1}

    only(admin.create_topics([confluent.NewTopic(name, 2, config={"retention.ms": "5000"})]))
    with pytest.raises(confluent_kafka.KafkaException, match="TOPIC_ALREADY_EXISTS"):
        only(admin.create_topics([confluent.NewTopic(name, 2)]))
    only(admin.create_partitions([confluent.NewPartitions(name, 3)]))
    wait_for(lambda: inspector.partition_count(address, name) == 3)
    assert len(only(admin.describe_topics(confluent_kafka.TopicCollection([name]))).partitions) == 3
    assert len(admin.describe_cluster().result().nodes) == 1

    append = confluent.AlterConfigOpType.APPEND
    entry = confluent.ConfigEntry("cleanup.policy", "compact", incremental_operation=append)
    resource = confluent.ConfigResource("topic", name, incremental_configs=[entry])
    only(admin.incremental_alter_configs([resource]))
    wait_for(lambda: overrides() == {"retention.ms": "5000", "cleanup.policy": "delete,compact"})

    only(admin.delete_topics([name]))
    wait_for(lambda: name not in admin.list_topics().topics)


def test_confluent_kafka_manages_groups_and_records(address, topic, member):
    admin = confluent.AdminClient({"bootstrap.servers": address})

    def at(offset):
        return confluent_kafka.TopicPartition(topic, 0, offset)

    assert topic in [group.group_id for group in admin.list_consumer_groups().result().valid]
    (described,) = only(admin.describe_consumer_groups([topic])).members
    assert [each.partition for each in described.assignment.topic_partitions] == [0, 1]
    with pytest.raises(confluent_kafka.KafkaException, match="NON_EMPTY_GROUP"):
        only(admin.delete_consumer_groups([topic]))
    member.stop()

    offsets_of = confluent_kafka.ConsumerGroupTopicPartitions
    only(admin.alter_consumer_group_offsets([offsets_of(topic, [at(4)])]))
    listed = only(admin.list_consumer_group_offsets([offsets_of(topic)]))
    assert [each.offset for each in listed.topic_partitions] == [4]
    only(admin.delete_consumer_groups([topic]))
    assert inspector.committed(address, topic) == {}

    assert only(admin.delete_records([at(6)])).low_watermark == 6
    assert only(admin.list_offsets({at(0): confluent.OffsetSpec.earliest()})).offset == 6
    assert only(admin.list_offsets({at(0): confluent.OffsetSpec.max_timestamp()})).offset == 9


@pytest.fixture
def python_admin(address):
    admin = kafka.KafkaAdminClient(bootstrap_servers=address)
    yield admin
    admin.close()


def test_kafka_python_manages_topics(address, name, python_admin):
    admin = python_admin

    def overrides():
        described = admin.describe_configs([kafka.admin.ConfigResource("topic", name)])
        entries = described["topic"][name].items()
        return {k: v["value"] for k, v in entries if v["config_source"] == "DYNAMIC_TOPIC_CONFIG"}

    admin.create_topics({name: {"num_partitions": 2, "configs": {"retention.ms": "5000"}}})
    with pytest.raises(kafka.errors.TopicAlreadyExistsError):
        admin.create_topics([name])
    admin.create_partitions({name: 3})
    wait_for(lambda: len(admin.describe_topics([name])[0]["partitions"]) == 3)
    assert len(admin.describe_cluster()["brokers"]) == 1

    admin.alter_configs([kafka.admin.ConfigResource("topic", name, {"segment.ms": "6000"})])
    wait_for(lambda: overrides() == {"retention.ms": "5000", "segment.ms": "6000"})

    admin.delete_topics([name])
    wait_for(lambda: name not in admin.list_topics())


def test_kafka_python_manages_groups_and_records(address, topic, member, python_admin):
    admin, partition = python_admin, kafka.TopicPartition(topic, 0)

    assert topic in [group["group_id"] for group in admin.list_groups()]
    described = admin.describe_groups([topic])[topic]
    assert (described["group_state"], len(described["members"])) == ("Stable", 1)
    member.stop()

    admin.alter_group_offsets(topic, {partition: kafka.OffsetAndMetadata(4, "", -1)})
    assert admin.list_group_offsets(topic)[topic][partition].offset == 4
    admin.delete_group_offsets(topic, [partition])
    assert inspector.committed(address, topic) == {}
    admin.delete_groups([topic])
    assert topic not in [group["group_id"] for group in admin.list_groups()]

    admin.delete_records({partition: 6})
    assert admin.list_partition_offsets({partition: kafka.OffsetSpec.EARLIEST})[partition][0] == 6
