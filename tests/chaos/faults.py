"""What is done to the cluster. An episode is one or two faults, a wait, and then their undoing.

The promise covers any number of kills, pauses and partitions, but not the loss of every copy. So a
disk is wiped only when the cluster is healthy, which includes the refill after the wipe before."""

import random
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from cluster import Cluster, Node, Settings
from network import CLIENTS, Network, address_of, namespace_of

# From too short to be noticed to longer than a lease.
FAULT_SECONDS = (0.1, 0.5, 1.0, 1.5, 2.5, 4.0, 6.0)


class SpreadCluster(Cluster):
    """Each node in its own namespace, on the usual ports."""

    def addresses_for(self, number: int) -> list[str]:
        return [f"{address_of(number)}:{port}" for port in (9092, 9093, 9094)]

    def make_node(self, number: int, settings: Settings | None = None) -> Node:
        node = super().make_node(number, settings)
        node.leat.launcher = ["ip", "netns", "exec", namespace_of(number)]
        return node


class Faults:
    def __init__(self, cluster: Cluster, network: Network, seed: int, diary: Path) -> None:
        self.cluster = cluster
        self.network = network
        self.random = random.Random(seed)
        self.counts: Counter[str] = Counter()
        self._diary = diary
        self._deck: list[Callable[[], str]] = []
        self._transient = [
            *(self.kill_one, self.kill_controller, self.kill_most, self.kill_all),
            *(self.pause_one, self.pause_controller, self.stop_one),
            *(self.isolate, self.isolate_from_nodes, self.cut_pair),
            *(self.cut_one_way, self.deafen, self.mute),
        ]

    def note(self, text: str) -> None:
        line = f"{time.strftime('%T', time.gmtime())} {time.monotonic_ns() // 1000} {text}"
        print(line, flush=True)
        with self._diary.open("a") as diary:
            print(line, file=diary)

    def run_episode(self) -> None:
        """Faults are dealt from a shuffled deck, so that a short run meets every kind."""
        if not self._deck:
            self._deck = [*self._transient, self.wipe, self.isolate_and_wipe, self.restart_in_turn]
            self.random.shuffle(self._deck)
        self._inflict(self._deck.pop())
        if self.random.random() < 0.3:
            time.sleep(self.random.choice(FAULT_SECONDS[:3]))
            second = [self.kill_one, self.pause_one, self.isolate, self.cut_one_way]
            self._inflict(self.random.choice(second))
        time.sleep(self.random.choice(FAULT_SECONDS))
        self.undo()
        if self.random.random() < 0.6:  # Otherwise the next strikes while it recovers.
            self.cluster.await_health()
        time.sleep(self.random.uniform(0, 1.5))

    def _inflict(self, fault: Callable[[], str]) -> None:
        if self.cluster.awake:
            self.counts[fault.__name__] += 1
            self.note(f"{fault.__name__} {fault()}")

    def undo(self) -> None:
        self.network.heal()
        for node in self.cluster:
            if node.paused:
                node.resume()
            elif node.ended_on_purpose:
                node.start()
            assert node.running, f"node {node.id} ended by itself:\n{node.log[-4000:]}"
        self.note("undone")

    def _victim(self) -> Node:
        return self.random.choice(self.cluster.awake)

    def _others(self, node: Node) -> list[int]:
        return [other.id for other in self.cluster if other is not node]

    def _kill(self, *nodes: Node) -> str:
        for node in nodes:
            node.kill()
        return " ".join(str(node.id) for node in nodes)

    def _pause(self, node: Node) -> str:
        node.pause()
        return str(node.id)

    def _cut(self, node: Node, hosts: list[int], outward: bool = True, inward: bool = True) -> str:
        for host in hosts:
            if outward:
                self.network.cut(node.id, host)
            if inward:
                self.network.cut(host, node.id)
        return f"{node.id} {'<' * inward}-{'>' * outward} {hosts}"

    def kill_one(self) -> str:
        return self._kill(self._victim())

    def kill_controller(self) -> str:
        return self._kill(self.cluster.controller())

    def kill_most(self) -> str:
        awake = self.cluster.awake
        return self._kill(*self.random.sample(awake, len(awake) // 2 + 1))

    def kill_all(self) -> str:
        awake = self.cluster.awake
        for node in awake:  # So that none outlives another for long enough to react.
            node.pause()
        return self._kill(*awake)

    def pause_one(self) -> str:
        return self._pause(self._victim())

    def pause_controller(self) -> str:
        return self._pause(self.cluster.controller())

    def stop_one(self) -> str:
        node = self._victim()
        node.stop()
        return str(node.id)

    def isolate(self) -> str:
        node = self._victim()
        return self._cut(node, [CLIENTS, *self._others(node)])

    def isolate_from_nodes(self) -> str:
        """Clients still reach it, and it may believe that it leads."""
        node = self._victim()
        return self._cut(node, self._others(node))

    def cut_pair(self) -> str:
        node = self.cluster.controller() if self.random.random() < 0.5 else self._victim()
        return self._cut(node, [self.random.choice(self._others(node))])

    def cut_one_way(self) -> str:
        node = self._victim()
        return self._cut(node, [self.random.choice([CLIENTS, *self._others(node)])], inward=False)

    def deafen(self) -> str:
        node = self._victim()
        return self._cut(node, self._others(node), outward=False)

    def mute(self) -> str:
        node = self._victim()
        return self._cut(node, self._others(node), inward=False)

    def wipe(self) -> str:
        self.cluster.await_health()
        node = self._victim()
        node.wipe()
        if self.random.random() < 0.5:  # Back before the others have drawn any conclusion.
            node.start()
        return str(node.id)

    def isolate_and_wipe(self) -> str:
        self.cluster.await_health()
        node = self._victim()
        self._cut(node, self._others(node))
        time.sleep(self.random.choice(FAULT_SECONDS[:5]))
        node.wipe()
        return str(node.id)

    def restart_in_turn(self) -> str:
        for node in self.cluster:
            self.cluster.await_health()
            node.stop()
            node.start()
        return "all"
