"""Three nodes of Leat, of Kafka and of the floor, each behind the face of one broker."""

import json
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from brokers import PATIENCE_S, Broker, Floor, Kafka, Leat
from measure import Failure, expect, wait_for
from peers import reserve_port

IDS = (1, 2, 3)


class Cluster(Broker):
    """Its topics have a replica on every node."""

    def __init__(self, programs: Path, folder: Path) -> None:
        super().__init__(programs, folder)
        self.data = folder
        self.nodes: dict[int, Broker] = {}
        self._holders = ExitStack()
        self.ports = {number: [reserve_port(self._holders) for _ in range(2)] for number in IDS}
        self.address = f"127.0.0.1:{self.ports[IDS[0]][0]}"
        self.bootstrap = ",".join(f"127.0.0.1:{port}" for port, _ in self.ports.values())
        self.voters = ",".join(f"{n}@127.0.0.1:{peer}" for n, (_, peer) in self.ports.items())

    @property
    def pid(self) -> int:
        return self.pids[0]

    @property
    def pids(self) -> list[int]:
        return [node.pid for node in self.nodes.values()]

    def start(self) -> None:
        """All at once, since a Kafka node does not answer until there is a quorum."""
        with ThreadPoolExecutor(len(IDS)) as pool:
            list(pool.map(lambda node: node.start(), self.nodes.values()))
        self.await_health()

    def stop(self) -> None:
        for node in self.nodes.values():
            node.stop()

    def kill(self) -> None:
        for node in self.nodes.values():
            node.kill()

    def close(self) -> None:
        super().close()
        self._holders.close()

    def sync_setting(self, durable: bool) -> tuple[str, str]:
        return self.nodes[IDS[0]].sync_setting(durable)

    def load_command(self, mode: str, **arguments: object) -> list[str]:
        return super().load_command(mode, replicas=len(IDS), **arguments)

    def delete(self, topic: str) -> None:
        super().delete(topic)
        wait_for(lambda: not any(self.folder.glob(f"*/data/{topic}-*")), "a topic to be deleted")

    def leat(self, *words: object) -> "subprocess.CompletedProcess[str]":
        """Runs a client command, which works on Kafka as well."""
        whole = [str(word) for word in (self.programs / "leat", *words, "-b", self.bootstrap)]
        return subprocess.run(
            whole, capture_output=True, text=True, timeout=PATIENCE_S, check=False
        )

    def status(self) -> Any:
        return json.loads(self.leat("cluster", "status", "--json").stdout or "{}")

    def await_health(self, topics: Sequence[str] = ()) -> None:
        """Until every replica is in sync, and the preferred ones lead `topics`."""

        def is_healthy() -> bool:
            status = self.status()
            if status.get("state") != "healthy" or len(status["nodes"]) != len(IDS):
                return False
            for topic in topics if status["not_preferred"] else ():
                self.leat("topic", "alter", topic, "--elect", "preferred")
            return not (topics and status["not_preferred"])

        try:
            wait_for(is_healthy, f"{self.name} to be healthy", pause_s=0.2)
        except Failure as failure:
            raise Failure(f"{failure}\n{self.leat('cluster', 'status').stdout}") from None

    def controller(self) -> int:
        number = int(self.load("controller")["node"])
        expect(number in self.nodes, f"{self.name} has no controller")
        return number


class LeatCluster(Cluster):
    name = "Leat"

    def __init__(self, programs: Path, folder: Path, settings: Sequence[str]) -> None:
        super().__init__(programs, folder)
        for number, (port, peer) in self.ports.items():
            flags = ["--node-id", str(number), "--peers", self.voters, "--http", "off"]
            flags += ["--peer-listen", f"127.0.0.1:{peer}"]
            self.nodes[number] = Leat(programs, folder / str(number), settings, port, flags)


class KafkaCluster(Cluster):
    name = "Kafka"

    def __init__(self, programs: Path, folder: Path) -> None:
        super().__init__(programs, folder)
        for number, ports in self.ports.items():
            settings = {
                "node.id": number,
                "controller.quorum.voters": self.voters,
                "min.insync.replicas": 2,
            }
            self.nodes[number] = Kafka(programs, folder / str(number), settings, ports)


class ForwardingFloor(Floor):
    """A floor that passes each request on to two others, and answers once they have."""

    def __init__(self, programs: Path, folder: Path) -> None:
        super().__init__(programs, folder, "floor")
        self._followers = [Floor(programs, folder / str(number), "floor") for number in IDS[1:]]

    @property
    def pids(self) -> list[int]:
        return [self.pid, *(follower.pid for follower in self._followers)]

    def create(self, topic: str, durable: bool, **arguments: object) -> None:
        for follower in self._followers:
            follower.create(topic, durable)
        self._options["followers"] = ",".join(follower.address for follower in self._followers)
        super().create(topic, durable)

    def delete(self, topic: str) -> None:
        super().delete(topic)
        for follower in self._followers:
            follower.delete(topic)

    def close(self) -> None:
        for follower in self._followers:
            follower.kill()
        super().close()
