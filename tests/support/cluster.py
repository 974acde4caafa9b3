"""Clusters of real `leat serve` processes on loopback."""

import shutil
import signal
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

from harness import Broker, Leat, wait_for
from peers import reserve_port
from scrape import get, scrape

Settings = Mapping[str, object]

MAX_VOTERS = 5
UNHEALTHY = ("offline", "under_replicated", "moving")
# Several nodes share one machine and its disk.
SMALL = {"num.network.threads": 2, "log.journal.bytes": 8 << 20, "offsets.topic.num.partitions": 6}


class Node(Broker):
    """One node. It keeps its addresses across restarts and wipes; `leat` runs commands on it."""

    def __init__(self, folder: Path, number: int, addresses: list[str], settings: Settings) -> None:
        super().__init__(folder, settings)
        self.id = number
        self.address, self.peer, self.http = addresses
        self.leat.address = self.address
        self.paused = False

    def aim(self, *flags: object) -> "Node":
        """Sets how it finds its cluster from its next start on, as in aim("--join", address)."""
        self.flags = ("--node-id", self.id, "--peer-listen", self.peer, *flags)
        return self

    @property
    def running(self) -> bool:
        return hasattr(self, "process") and self.process.running

    @property
    def log(self) -> str:
        """What its latest run has logged."""
        return self.process.stderr

    @property
    def ended_on_purpose(self) -> bool:
        """By stop() or kill()."""
        return self.process.popen.poll() in (0, -signal.SIGKILL)

    def pause(self) -> None:
        self.process.popen.send_signal(signal.SIGSTOP)
        self.paused = True

    def resume(self) -> None:
        self.process.popen.send_signal(signal.SIGCONT)
        self.paused = False

    def kill(self) -> None:
        super().kill()
        self.paused = False

    def wipe(self) -> None:
        """kill -9, and an empty disk. It is left stopped."""
        self.kill()
        assert self.ended_on_purpose, self.log
        shutil.rmtree(self.data)

    def is_ready(self) -> bool:
        assert self.running, f"node {self.id} has ended: {self.log}"
        return get(self, "/ready")[0] == 200

    def close(self) -> None:
        if self.paused:
            self.resume()
        super().close()


class Cluster:
    """`size` founders, with ids from 1, which are not started yet. cluster[2] is node 2, and `leat`
    runs commands with every node's address."""

    def __init__(self, folder: Path, size: int = 3, settings: Settings | None = None) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.settings = {**SMALL, **(settings or {})}
        self._cleanup = ExitStack()
        self._made = 0
        self.nodes = {number: self.make_node(number) for number in range(1, size + 1)}
        self.peers = ",".join(f"{node.id}@{node.peer}" for node in self)
        for node in self:
            node.aim("--peers", self.peers)
        self.leat = Leat(folder, self.address)

    def __getitem__(self, number: int) -> Node:
        return self.nodes[number]

    def __iter__(self) -> Iterator[Node]:
        return iter(list(self.nodes.values()))

    @property
    def address(self) -> str:
        """For bootstrap.servers."""
        return ",".join(node.address for node in self)

    @property
    def awake(self) -> list[Node]:
        return [node for node in self if node.running and not node.paused]

    def addresses_for(self, number: int) -> list[str]:
        """For clients, for peers and for HTTP."""
        return [f"127.0.0.1:{reserve_port(self._cleanup)}" for _ in range(3)]

    def make_node(self, number: int, settings: Settings | None = None) -> Node:
        """A node that is neither started nor counted in, but is closed with the cluster."""
        self._made += 1
        addresses = self.addresses_for(number)
        folder = self.folder / f"node-{number}-{self._made}"
        node = Node(folder, number, addresses, {**self.settings, **(settings or {})})
        self._cleanup.callback(node.close)
        return node.aim()

    def start(self) -> None:
        """Starts every node that is not running, and waits for health."""
        for node in self:
            if not node.running:
                node.start()
        self.await_health()

    def join(self, settings: Settings | None = None) -> Node:
        """Starts one more node with --join. Follow with await_health()."""
        node = self.make_node(max(self.nodes) + 1, settings).aim("--join", self.awake[0].peer)
        self.nodes[node.id] = node
        self.leat.address = self.address
        node.start()
        return node

    def forget(self, node: Node) -> None:
        """Counts out a node that has been removed from the cluster."""
        del self.nodes[node.id]
        self.leat.address = self.address

    def is_healthy(self) -> bool:
        if not all(node.is_ready() for node in self):
            return False
        size = len(self.nodes)
        wanted = {f"leat_partitions_{state}": 0 for state in UNHEALTHY} | {
            "leat_nodes_live": size,
            "leat_quorum_voters_up": min(size, MAX_VOTERS),
            "leat_quorum_learners": max(size - MAX_VOTERS, 0),
        }
        pages = [scrape(node) for node in self]
        agreed = len({page["leat_quorum_applied_index"] for page in pages}) == 1
        return agreed and all(page[name] == wanted[name] for page in pages for name in wanted)

    def await_health(self) -> None:
        """Until every node serves and has its vote, and every replica is in sync."""
        try:
            wait_for(self.is_healthy, "the cluster to be healthy")
        except AssertionError as failure:
            raise AssertionError(f"{failure}\n{self.report()}") from None

    def await_ready(self) -> None:
        """Until the nodes that are awake serve, whatever the state of the partitions."""
        wait_for(lambda: all(node.is_ready() for node in self.awake), "the nodes to be ready")

    def controller(self) -> Node:
        """Waits until one of the nodes that are awake is it."""

        def find() -> list[Node]:
            return [node for node in self.awake if scrape(node)["leat_controller"]]

        return wait_for(find, "a controller")[0]

    def leader(self, topic: str, partition: int = 0) -> Node:
        """Waits until the partition is led by a node that is awake."""

        def find() -> list[Node]:
            described = self.awake[0].leat("topic", "describe", topic, "--json", status=None)
            if described.returncode != 0:
                return []
            leader = described.json()["partitions"][partition]["leader"]
            return [node for node in self.awake if node.id == leader]

        return wait_for(find, f"a leader of {topic}-{partition}")[0]

    def report(self) -> str:
        """What each node that is awake says of itself, and the end of its log."""
        return "\n".join(
            f"node {node.id}: {get(node, '/ready')[1]}{node.log[-2000:]}" for node in self.awake
        )

    def close(self) -> None:
        """Fails if a node died by itself, unless the test has already seen how it ended."""
        with self._cleanup:
            self.leat.close()
