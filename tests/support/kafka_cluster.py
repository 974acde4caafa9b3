"""A cluster of Apache Kafka on loopback, with the face of cluster.Cluster.

A test that keeps to what both offer runs on either, which tells a fault of Leat's from its own.
"""

import json
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from harness import Leat, wait_for
from peers import Kafka, reserve_port

Settings = Mapping[str, object]


class KafkaNode(Kafka):
    """Broker and controller at once. `leat` runs commands on it."""

    def __init__(self, folder: Path, number: int, ports: list[int], settings: Settings) -> None:
        super().__init__(folder, {"node.id": number, **settings}, ports=ports)
        self.id = number
        self.peer = f"127.0.0.1:{ports[1]}"
        self.leat = Leat(folder, self.address)

    def start(self, own_session: bool = True) -> None:
        """In a session of its own, as a node of Leat is: Linux shares the CPU out by session."""
        super().start(own_session)


class KafkaCluster:
    """`size` nodes, with ids from 1, which are not started yet. As on Leat, a topic has up to three
    replicas unless it says otherwise, and a write needs two of three."""

    def __init__(self, folder: Path, size: int = 3, settings: Settings | None = None) -> None:
        self._cleanup = ExitStack()
        ports = {n: [reserve_port(self._cleanup) for _ in range(2)] for n in range(1, size + 1)}
        replicas = min(size, 3)
        self.settings = {
            "controller.quorum.voters": ",".join(f"{n}@127.0.0.1:{ports[n][1]}" for n in ports),
            "default.replication.factor": replicas,
            "min.insync.replicas": replicas // 2 + 1,
            "offsets.topic.num.partitions": 6,
            "offsets.topic.replication.factor": replicas,
            "transaction.state.log.num.partitions": 6,
            "transaction.state.log.replication.factor": replicas,
            "transaction.state.log.min.isr": replicas // 2 + 1,
            **(settings or {}),
        }
        self.nodes = {n: KafkaNode(folder / f"node-{n}", n, ports[n], self.settings) for n in ports}
        for node in self:
            self._cleanup.callback(node.kill)
        self.leat = Leat(folder, self.address)
        self._cleanup.callback(self.leat.close)

    def __getitem__(self, number: int) -> KafkaNode:
        return self.nodes[number]

    def __iter__(self) -> Iterator[KafkaNode]:
        return iter(self.nodes.values())

    @property
    def address(self) -> str:
        """For bootstrap.servers."""
        return ",".join(node.address for node in self)

    @property
    def awake(self) -> list[KafkaNode]:
        return [node for node in self if node.running]

    def start(self) -> None:
        """Starts every node that is not running, and waits for health. They start together, since
        none answers until there is a quorum."""
        with ThreadPoolExecutor(len(self.nodes)) as pool:
            list(pool.map(KafkaNode.start, [node for node in self if not node.running]))
        self.await_health()

    def is_healthy(self) -> bool:
        def is_healthy_to(node: KafkaNode) -> bool:
            status = _report(node, "cluster", "status")
            return status.get("state") == "healthy" and len(status["nodes"]) == len(self.nodes)

        return all(map(is_healthy_to, self))

    def await_health(self) -> None:
        """Until every node knows of all the others, and every replica is in sync."""
        wait_for(self.is_healthy, "Kafka to be healthy")

    def controller(self) -> KafkaNode:
        """Waits until one of the nodes that are awake has written down that it leads the quorum."""

        def leads(node: KafkaNode) -> bool:
            state = json.loads((node.data / "__cluster_metadata-0" / "quorum-state").read_text())
            return bool(state["leaderId"] == node.id)

        return wait_for(lambda: list(filter(leads, self.awake)), "a controller")[0]

    def leader(self, topic: str, partition: int = 0) -> KafkaNode:
        """Waits until the partition is led by a node that is awake."""

        def find() -> list[KafkaNode]:
            partitions = _report(self.awake[0], "topic", "describe", topic).get("partitions")
            return [n for n in self.awake if partitions and partitions[partition]["leader"] == n.id]

        return wait_for(find, f"a leader of {topic}-{partition}")[0]

    def close(self) -> None:
        self._cleanup.close()


def _report(node: KafkaNode, *command: str) -> Any:
    """Empty if the node has none to give."""
    done = node.leat(*command, "--json", status=None)
    return done.json() if done.raw else {}
