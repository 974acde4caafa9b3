"""The workloads on three nodes. docs/benchmarks.md describes them."""

import json
import os
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial

from brokers import Broker
from clusters import IDS, Cluster, ForwardingFloor, KafkaCluster, LeatCluster
from measure import MB, Sample, expect, wait_for
from report import Line, Target
from session import Runs, Session, note
from steady import Client, Producer, producing
from workloads import PER_CPU, SMALL_PARTITIONS, SMALL_WRITES, bulk, measure_produce, small_writes

LIBLEAT = Client("libleat")
OTHER_CLIENTS = [Client(name, ms) for name in ("Java", "librdkafka") for ms in (0, 1000)]
# Longer than the 30 s for which Java and librdkafka wait for an answer by default.
LONGEST_FAULT_S = 35
# Acknowledgements may still be on their way for this long after a fault.
IN_FLIGHT_S = 0.1
AFTERMATH_S = 0.5
IDLE_TOPICS, IDLE_PARTITIONS = 10, 1000


def warm_up(session: Session, cluster: Broker) -> None:
    """Three JVMs that share the cores take minutes to compile the paths that are measured."""
    note(f"  warming up {cluster.name}")
    for durable, ms in ((False, 70_000), (True, 20_000), (False, 70_000)):
        with session.topic(cluster, durable, SMALL_PARTITIONS) as topic:
            topic.verify(topic.load("produce", ms=session.scaled(ms), **SMALL_WRITES))
        with session.topic(cluster, durable) as topic:
            topic.verify(topic.load("produce", **bulk(session.scaled(400 * MB))))


def clusters(session: Session, warm: bool) -> list[Cluster]:
    def standing(name: str, make: Callable[[], Cluster]) -> Cluster:
        is_cold = warm and name == "Kafka"
        found = session.standing(
            f"{name} cluster", partial(warm_up, session) if is_cold else None, make
        )
        assert isinstance(found, Cluster)
        return found

    programs, settings = session.programs, session.leat_settings
    found = [standing("Leat", lambda: LeatCluster(programs, session.new_folder(), settings))]
    if not session.only_leat:
        found.append(standing("Kafka", lambda: KafkaCluster(programs, session.new_folder())))
    return found


def throughput(session: Session) -> Iterator[Line]:
    def once(broker: Broker, durable: bool) -> Sample:
        with session.topic(broker, durable) as topic:
            return measure_produce(topic, **bulk(session.scaled(400 * MB)))

    both = clusters(session, warm=True)
    for durable in (False, True):
        how = "durable" if durable else "no sync"
        title = f"Three replicas: one 100 B record a request, {how}"
        note(f" {title}")
        runs = small_writes(session, {cluster.name: (cluster, durable) for cluster in both}, 3)
        yield Line("B10", title, runs, "per_cpu_s", PER_CPU, Target(4))

        title = f"Three replicas: 1 KB records in large batches, {how}"
        note(f" {title}")
        with closing(ForwardingFloor(session.programs, session.new_folder())) as floor:
            runs = session.alternate({b.name: partial(once, b, durable) for b in (*both, floor)})
        yield Line("B10", title, runs, "per_cpu_s", PER_CPU, Target(2, within_floor=1.25))


class Trial:
    """A cluster with producers on it, which goes through one fault after another."""

    def __init__(self, cluster: Cluster, producers: Sequence[Producer], idle: Sequence[str]):
        self.cluster = cluster
        self.producers = producers
        self.topics = [*(producer.topic for producer in producers), *idle]

    def settle(self) -> None:
        self.cluster.await_health(self.topics)
        moment = time.monotonic() + AFTERMATH_S
        for producer in self.producers:
            producer.await_flow_after(moment)

    def victim(self, is_controller: bool) -> Broker:
        controller = self.cluster.controller()
        number = next(number for number in IDS if (number == controller) == is_controller)
        for producer in self.producers:
            described = self.cluster.leat("topic", "describe", producer.topic, "--json").stdout
            leaders = [partition["leader"] for partition in json.loads(described)["partitions"]]
            expect(number in leaders, f"node {number} leads no partition of {producer.topic}")
        return self.cluster.nodes[number]

    def pauses(self, began: float, awaited: Sequence[Producer]) -> Sample:
        """Once those that are awaited have got over what has just been done."""
        moment = time.monotonic() + IN_FLIGHT_S
        wait_for(
            lambda: (
                all(producer.is_flowing_after(moment) for producer in awaited)
                or time.monotonic() > moment + LONGEST_FAULT_S
            ),
            "the clients to go on",
            pause_s=0.1,
        )
        time.sleep(AFTERMATH_S)
        ended = time.monotonic()
        return {p.client.name: p.longest_pause_s(began, ended) for p in awaited}

    def kill(self, _run: int, is_controller: bool) -> Sample:
        node = self.victim(is_controller)
        began = time.monotonic()
        node.kill()
        sample = self.pauses(began, self.producers)
        node.start()
        return sample

    def freeze(self, run: int, is_controller: bool) -> Sample:
        """Clients that sit out a timeout of half a minute are waited for only once."""
        waits_for_all = run == 0 and not is_controller
        awaited = [
            producer
            for producer in self.producers
            if waits_for_all or producer.client == LIBLEAT or producer.client.timeout_ms
        ]
        node = self.victim(is_controller)
        began = time.monotonic()
        os.kill(node.pid, signal.SIGSTOP)
        sample = self.pauses(began, awaited)
        os.kill(node.pid, signal.SIGCONT)
        return sample

    def roll(self, _run: int) -> Sample:
        """The return of the leaders to their preferred replicas is part of it."""
        began = time.monotonic()
        for node in self.cluster.nodes.values():
            node.stop()
            node.start()
            self.cluster.await_health(self.topics)
        return self.pauses(began, self.producers)


@dataclass(frozen=True)
class Fault:
    title: str
    limit_s: float
    apply: Callable[[Trial, int], Sample]


KILLED = Fault("Leader killed", 0.25, partial(Trial.kill, is_controller=False))
FROZEN = Fault("Leader frozen", 1.5, partial(Trial.freeze, is_controller=False))
OF_THE_CONTROLLER = [
    Fault("Leader and controller killed", 0.25, partial(Trial.kill, is_controller=True)),
    Fault("Leader and controller frozen", 1.5, partial(Trial.freeze, is_controller=True)),
]
FAULTS = [KILLED, FROZEN, *OF_THE_CONTROLLER, Fault("Rolling restart", 0.05, Trial.roll)]


def put_through(
    session: Session,
    cluster: Cluster,
    clients: Sequence[Client],
    faults: dict[Fault, Runs],
    idle: Sequence[str] = (),
) -> None:
    """The clients share each fault: at so low a rate they do not hold each other up."""
    with ExitStack() as stack:
        producers = [stack.enter_context(producing(session, c, cluster)) for c in clients]
        trial = Trial(cluster, producers, idle)
        trial.settle()
        for run in range(session.runs):
            for fault, runs in faults.items():
                sample = fault.apply(trial, run)
                figures = "; ".join(f"{name} {pause:.3f} s" for name, pause in sample.items())
                note(f"  {cluster.name}, {fault.title.lower()}, run {run + 1}: {figures}")
                runs.setdefault(cluster.name, []).append(sample)
                trial.settle()


def failover(session: Session) -> Iterator[Line]:
    clients = [LIBLEAT] if session.only_leat else [LIBLEAT, *OTHER_CLIENTS]
    both = clusters(session, warm=False)
    faults: dict[Fault, Runs] = {fault: {} for fault in FAULTS}
    for cluster in both:
        # Each fault costs Kafka a session timeout and a JVM's start, so it has only the main ones.
        spared = OF_THE_CONTROLLER if isinstance(cluster, KafkaCluster) else []
        put_through(session, cluster, clients, {f: faults[f] for f in FAULTS if f not in spared})
    for fault, runs in faults.items():
        for client in clients:
            target = Target(limit=fault.limit_s) if client == LIBLEAT else Target()
            line = Line("B11", f"{fault.title}: {client.name}", runs, client.name, "s", target)
            if line.values("Leat"):
                yield line

    leat, partitions = both[0], session.scaled(IDLE_PARTITIONS)
    faults = {fault: {} for fault in OF_THE_CONTROLLER}
    with ExitStack() as stack:
        topics = [session.topic(leat, True, partitions) for _ in range(IDLE_TOPICS)]
        idle = [stack.enter_context(topic).name for topic in topics]
        put_through(session, leat, [LIBLEAT], faults, idle)
    for fault, runs in faults.items():
        title = f"{fault.title}, with {IDLE_TOPICS * partitions:,} partitions: libleat"
        yield Line("B11", title, runs, LIBLEAT.name, "s", Target())
