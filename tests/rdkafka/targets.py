"""Three nodes of Leat or of Kafka, set up as the suite assumes, and Kafka's scripts for it."""

import shlex
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import peers
from cluster import Cluster
from kafka_cluster import KafkaCluster

SCRIPTS = {
    "kafka-topics.sh": "org.apache.kafka.tools.TopicCommand",
    "kafka-acls.sh": "org.apache.kafka.tools.AclCommand",
}


def settings_of(node: int, scenario: str) -> dict[str, object]:
    return {
        "auto.create.topics.enable": "false" if scenario == "noautocreate" else "true",
        "num.partitions": 4,
        "transaction.state.log.num.partitions": 6,
        # Tests look for an assignment once a second and seek at once, which librdkafka refuses
        # while it fetches the offsets. With the default of 3000, the two fall together.
        "group.initial.rebalance.delay.ms": 3300,
        "log.cleaner.dedupe.buffer.size": 8 << 20,
        "broker.rack": f"RACK{node}",
        "replica.selector.class": "org.apache.kafka.common.replica.RackAwareReplicaSelector",
        # A node that the tests starve of CPU is not down.
        "controller.quorum.election.timeout.ms": 3000,
        "broker.session.timeout.ms": 9000,
        "replica.lag.time.max.ms": 30000,
    }


@contextmanager
def three_nodes(folder: Path, scenario: str, kafka: bool) -> Iterator[str]:
    """Yields the bootstrap addresses. A Leat node that dies, or does not stop cleanly, raises."""
    cluster = KafkaCluster(folder) if kafka else Cluster(folder)
    with closing(cluster):
        for node in cluster:
            node.settings |= settings_of(node.id, scenario)
        cluster.start()
        yield cluster.address


def write_scripts(folder: Path, classes: Path) -> None:
    """Makes `folder` look like the part of a Kafka release that the suite calls."""
    commands = {name: peers.java(main) for name, main in SCRIPTS.items()}
    commands["kafka-run-class.sh"] = peers.java("", classes=classes)[:-1]
    (folder / "bin").mkdir(parents=True)
    for name, command in commands.items():
        script = folder / "bin" / name
        script.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        script.chmod(0o755)
