"""Producers that send at a steady rate through faults, and the pauses that they see."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise

import peers
from brokers import PATIENCE_S
from clusters import IDS, Cluster
from measure import Failure, command, expect, wait_for
from session import Session, Topic, java_classes

RECORDS_PER_S = 500
PARTITIONS = len(IDS)


@dataclass(frozen=True)
class Client:
    library: str
    timeout_ms: int = 0  # For its defaults.

    @property
    def name(self) -> str:
        return self.library + (
            f", {self.timeout_ms / 1000:g} s timeouts" if self.timeout_ms else ""
        )


class Producer:
    """Record N goes to partition N % PARTITIONS. The program logs each acknowledgement's record and
    time, and runs until its standard input ends."""

    def __init__(self, session: Session, client: Client, cluster: Cluster, topic: Topic) -> None:
        self.client = client
        self.topic = topic.name
        self._cluster = cluster
        self._acks: list[list[float]] = [[] for _ in range(PARTITIONS)]
        arguments = {
            "broker": cluster.bootstrap,
            "topic": topic.name,
            "partitions": PARTITIONS,
            "records_per_s": RECORDS_PER_S,
            "timeout_ms": client.timeout_ms,
        }
        if client.library == "Java":
            pairs = (f"{name}={value}" for name, value in arguments.items())
            words = peers.java("Steady", *pairs, classes=java_classes(session.folder, "Steady"))
        else:
            words = command(session.programs / f"bench-{client.library}", "steady", **arguments)
        log, self._errors = (cluster.folder / f"{topic.name}.{end}" for end in ("acks", "errors"))
        with log.open("wb") as output, self._errors.open("wb") as errors:
            variables = {**os.environ, **session.client_variables(client.library)}
            self._process = subprocess.Popen(
                words, stdin=subprocess.PIPE, stdout=output, stderr=errors, env=variables
            )
        self._log = log.open("rb")
        self._rest = b""

    def _failure(self) -> str:
        return f"{self.client.name} failed: {self._errors.read_text(errors='replace')[-2000:]}"

    def _catch_up(self) -> None:
        *lines, self._rest = (self._rest + self._log.read()).split(b"\n")
        for line in lines:
            number, time_ns = map(int, line.split())
            self._acks[number % PARTITIONS].append(time_ns / 1e9)

    def is_flowing_after(self, moment: float) -> bool:
        expect(self._process.poll() is None, self._failure())
        self._catch_up()
        return all(times and times[-1] > moment for times in self._acks)

    def await_flow_after(self, moment: float) -> None:
        try:
            wait_for(
                lambda: self.is_flowing_after(moment), f"acknowledgements from {self._cluster.name}"
            )
        except Failure as failure:
            counts = [len(times) for times in self._acks]
            raise Failure(f"{failure}, after {counts} by partition\n{self._failure()}") from None

    def longest_pause_s(self, began: float, ended: float) -> float:
        """On any one partition. A pause that is still going on counts as far as `ended`."""
        self._catch_up()
        return max(
            min(later, ended) - earlier
            for times in self._acks
            for earlier, later in pairwise([*times, ended])
            if later > began and earlier < ended
        )

    def finish(self) -> None:
        """Checks that the log holds each record that was acknowledged, once and in order."""
        assert self._process.stdin is not None
        self._process.stdin.close()
        expect(self._process.wait(PATIENCE_S) == 0, self._failure())
        self._catch_up()
        read = self._cluster.leat("consume", self.topic, "--until", "end").stdout.split()
        stored = sorted(map(int, read), key=lambda number: number % PARTITIONS)
        sent = sorted(range(sum(map(len, self._acks))), key=lambda number: number % PARTITIONS)
        expect(
            stored == sent,
            f"{self._cluster.name} holds {len(stored)} records of {self.client.name}, "
            f"which are not the {len(sent)} that it acknowledged, in order",
        )

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self._log.close()


@contextmanager
def producing(session: Session, client: Client, cluster: Cluster) -> Iterator[Producer]:
    """To a topic of its own, with the broker's default durability."""
    durable = cluster.sync_setting(True) == ("", "")
    with session.topic(cluster, durable, PARTITIONS) as topic:
        producer = Producer(session, client, cluster, topic)
        try:
            yield producer
            producer.finish()
        finally:
            producer.kill()
