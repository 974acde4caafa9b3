"""Settings from flags, files and variables, and metadata that outlives the process."""

from collections.abc import Callable
from pathlib import Path

import pytest
from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ConfigSource,
    NewPartitions,
    NewTopic,
)
from harness import PATIENCE_SECONDS, Broker, Leat

# The names that Kafka 4's own sample file sets. The fixture's flags replace the port and folder.
KRAFT_PROPERTIES = """\
process.roles=broker,controller
node.id=3
controller.quorum.bootstrap.servers=127.0.0.1:0
listeners=PLAINTEXT://127.0.0.1:0,CONTROLLER://127.0.0.1:0
inter.broker.listener.name=PLAINTEXT
advertised.listeners=PLAINTEXT://127.0.0.1:0,CONTROLLER://127.0.0.1:0
controller.listener.names=CONTROLLER
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL
num.network.threads=3
num.io.threads=8
socket.send.buffer.bytes=102400
socket.receive.buffer.bytes=102400
socket.request.max.bytes=104857600
log.dirs=kraft-logs
num.partitions=2
num.recovery.threads.per.data.dir=1
offsets.topic.replication.factor=1
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
log.retention.hours=24
log.segment.bytes=1073741824
log.retention.check.interval.ms=300000
"""


def admin_of(broker: Broker) -> AdminClient:
    return AdminClient({"bootstrap.servers": broker.address, "log_level": 0})


def wait(futures):
    return [future.result(PATIENCE_SECONDS) for future in futures.values()][0]


def settings_of(admin: AdminClient, kind: str, name: str) -> dict[str, tuple[str, ConfigSource]]:
    entries = wait(admin.describe_configs([ConfigResource(kind, name)]))
    return {key: (entry.value, ConfigSource(entry.source)) for key, entry in entries.items()}


def set_setting(admin: AdminClient, kind: str, name: str, setting: str, value: str) -> None:
    edit = ConfigEntry(setting, value, incremental_operation=AlterConfigOpType.SET)
    wait(admin.incremental_alter_configs([ConfigResource(kind, name, incremental_configs=[edit])]))


def test_a_variable_beats_the_file_and_a_flag_beats_both(
    start_broker: Callable[..., Broker], tmp_path: Path
) -> None:
    file = tmp_path / "server.properties"
    file.write_text("num.partitions=2\ngroup.max.size=2\nmessage.max.bytes=2\n")
    variables = {"LEAT_GROUP_MAX_SIZE": "3", "LEAT_MESSAGE_MAX_BYTES": "3"}
    broker = start_broker({"message.max.bytes": 4}, flags=("--config", file), env=variables)
    settings = settings_of(admin_of(broker), "broker", "1")
    given = ConfigSource.STATIC_BROKER_CONFIG
    assert settings["num.partitions"] == ("2", given)
    assert settings["group.max.size"] == ("3", given)
    assert settings["message.max.bytes"] == ("4", given)
    assert settings["log.dirs"] == (str(broker.data), given)
    assert settings["log.flush.before.ack"] == ("true", ConfigSource.DEFAULT_CONFIG)


def test_a_kraft_file_works_with_one_warning_for_each_setting_without_meaning(
    start_broker: Callable[..., Broker], tmp_path: Path
) -> None:
    file = tmp_path / "server.properties"
    file.write_text(KRAFT_PROPERTIES)
    broker = start_broker(flags=("--config", file))
    assert broker.process.stderr.count("num.io.threads") == 1
    assert "num.partitions" not in broker.process.stderr
    admin = admin_of(broker)
    wait(admin.create_topics([NewTopic("orders")]))
    cluster = admin.list_topics(timeout=PATIENCE_SECONDS)
    assert (cluster.controller_id, cluster.brokers[3].port) == (3, broker.port)
    assert len(cluster.topics["orders"].partitions) == 2
    assert settings_of(admin, "topic", "orders")["retention.ms"][0] == "86400000"


def test_a_bad_setting_gets_one_line_and_no_data_folder(offline: Leat, tmp_path: Path) -> None:
    serve = ("serve", "--data", tmp_path / "data", "--listen", "127.0.0.1:0")
    file = tmp_path / "server.properties"
    file.write_text("num.partitions=2\nssl.keystore.password=hunter2\n")

    def refusal(*words: object, **options) -> str:
        result = offline(*serve, *words, status=None, **options)
        assert result.returncode in (1, 2) and result.stderr.count("\n") == 1, result.stderr
        return result.stderr

    assert "did you mean num.partitions?" in refusal("--set", "num.partition=2")
    assert "did you mean LEAT_NUM_PARTITIONS?" in refusal(env={"LEAT_NUM_PARTITION": "2"})
    message = refusal("--config", file)
    assert "server.properties:2: ssl.keystore.password" in message and "hunter2" not in message
    assert not (tmp_path / "data").exists()


def test_topics_and_their_settings_survive_a_kill(broker: Broker) -> None:
    admin = admin_of(broker)
    wait(admin.create_topics([NewTopic("kept", 2, config={"cleanup.policy": "compact"})]))
    wait(admin.create_topics([NewTopic("gone", 1)]))
    wait(admin.create_partitions([NewPartitions("kept", 5)]))
    set_setting(admin, "topic", "kept", "flush.before.ack", "false")
    wait(admin.delete_topics(["gone"]))
    before = admin.list_topics(timeout=PATIENCE_SECONDS)

    broker.settings["log.retention.minutes"] = 1
    broker.restart()
    admin = admin_of(broker)
    after = admin.list_topics(timeout=PATIENCE_SECONDS)
    assert after.cluster_id == before.cluster_id
    counts = {name: len(topic.partitions) for name, topic in after.topics.items()}
    assert counts == {"__consumer_offsets": 50, "kept": 5}
    settings = settings_of(admin, "topic", "kept")
    assert settings["cleanup.policy"] == ("compact", ConfigSource.DYNAMIC_TOPIC_CONFIG)
    assert settings["flush.before.ack"] == ("false", ConfigSource.DYNAMIC_TOPIC_CONFIG)
    assert settings["retention.ms"] == ("60000", ConfigSource.STATIC_BROKER_CONFIG)


def test_a_fixed_setting_cannot_change_and_the_refusal_says_how(broker: Broker) -> None:
    with pytest.raises(KafkaException, match="restart it with --set") as refusal:
        set_setting(admin_of(broker), "broker", "1", "num.partitions", "2")
    assert refusal.value.args[0].code() == KafkaError.INVALID_REQUEST
