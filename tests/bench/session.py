"""One invocation of tools/bench: its options, its brokers, and how contenders take turns."""

import itertools
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import peers
from brokers import Broker, Floor, Kafka, Leat
from measure import Program, Sample, command, expect, run

# Each contender's runs.
Runs = dict[str, list[Sample]]

NO_SYNC = "log.flush.before.ack=false"


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@cache
def java_classes(folder: Path, *names: str, libraries: tuple[str, ...] = ("kafka",)) -> Path:
    """Compiles our programs once and beforehand, so that no wait for one includes the compiler."""
    classes, sources = folder / "classes", [Path(__file__).with_name(f"{n}.java") for n in names]
    words = ["javac", "-proc:none", "-cp", peers.jars(*libraries), "-d", str(classes)]
    status = subprocess.run([*words, *sources], check=False).returncode
    expect(status == 0, f"{sources[0].name} does not compile")
    return classes


@dataclass
class Topic:
    """A topic on a broker, with the receipts of the last produce to it."""

    broker: Broker
    name: str
    partitions: int

    @property
    def receipts(self) -> Path:
        return self.broker.folder / f"{self.name}.receipts"

    def start(self, mode: str, **arguments: object) -> Program:
        place = {"topic": self.name, "partitions": self.partitions, "receipts": self.receipts}
        return Program(self.broker.load_command(mode, **place, **arguments))

    def load(self, mode: str, **arguments: object) -> Sample:
        with self.start(mode, **arguments) as program:
            return program.finish()

    def verify(self, produced: Sample) -> Sample:
        """Reads back what the last produce was told is stored, and finds nothing else."""
        read = self.load("read")
        expect(
            read["records"] == produced["records"] and read["strays"] == 0,
            f"{self.broker.name} acknowledged {produced['records']} records, and holds {read}",
        )
        return read


@dataclass
class Session:
    programs: Path
    folder: Path
    runs: int
    scale: float
    only_leat: bool
    leat_settings: Sequence[str]
    cleanup: ExitStack
    _serials: Iterator[int] = field(default_factory=itertools.count)
    _standing: dict[str, Broker] = field(default_factory=dict)

    def scaled(self, amount: float) -> int:
        return max(1, round(amount * self.scale))

    def new_folder(self) -> Path:
        return self.folder / str(next(self._serials))

    def new_leat(self, *settings: str) -> Leat:
        return Leat(self.programs, self.new_folder(), [*settings, *self.leat_settings])

    def new_kafka(self) -> Kafka:
        return Kafka(self.programs, self.new_folder())

    def floor(self, name: str = "floor", **options: int) -> Floor:
        floor = Floor(self.programs, self.new_folder(), name, **options)
        return self.cleanup.enter_context(closing(floor))

    def makers(self) -> dict[str, Callable[[], Broker]]:
        """For workloads that start and stop brokers of their own."""
        everyone: dict[str, Callable[[], Broker]] = {"Leat": self.new_leat, "Kafka": self.new_kafka}
        return {"Leat": self.new_leat} if self.only_leat else everyone

    def standing(
        self,
        name: str,
        warm_up: Callable[[Broker], None] | None = None,
        make: Callable[[], Broker] | None = None,
    ) -> Broker:
        """A broker that stays up from one workload to the next, so that a JVM stays warm."""
        if name not in self._standing:
            broker = self.cleanup.enter_context(closing((make or self.makers()[name])()))
            broker.start()
            note(f"  {name} is at {broker.address}, process {', '.join(map(str, broker.pids))}")
            if warm_up is not None:
                warm_up(broker)
            self._standing[name] = broker
        return self._standing[name]

    def unsynced_leat(self) -> Broker:
        """No topic on it is synced, those that a job makes for itself included."""
        return self.standing("Leat, no sync", make=lambda: self.new_leat(NO_SYNC))

    def close_brokers(self) -> None:
        self._standing.clear()
        self.cleanup.close()

    @contextmanager
    def topic(self, broker: Broker, durable: bool = False, partitions: int = 1) -> Iterator[Topic]:
        """After a failure the topic is left to go with its broker, which may be dead."""
        topic = Topic(broker, f"bench{next(self._serials)}", partitions)
        broker.create(topic.name, durable, partitions=partitions)
        yield topic
        broker.delete(topic.name)
        topic.receipts.unlink(missing_ok=True)

    def client(self, library: str, mode: str, **arguments: object) -> Sample:
        words = command(self.programs / f"bench-{library}", mode, **arguments)
        return run(words, self.client_variables(library))

    @staticmethod
    def client_variables(library: str) -> dict[str, str]:
        return {"LD_LIBRARY_PATH": str(peers.LIBRDKAFKA / "lib")} if library == "librdkafka" else {}

    def alternate(self, contenders: Mapping[str, Callable[[], Sample]], warm: bool = True) -> Runs:
        """Runs the contenders in turn, round after round. `warm` adds an uncounted first round."""
        runs: Runs = {name: [] for name in contenders}
        for index in range(-1 if warm else 0, self.runs):
            for name, contender in contenders.items():
                sample = contender()
                figures = " ".join(f"{key}={value:.5g}" for key, value in sample.items())
                note(f"  {name}, {f'run {index + 1}' if index >= 0 else 'warm-up'}: {figures}")
                if index >= 0:
                    runs[name].append(sample)
        return runs
