"""Leat, Kafka and the floor behind one face, so that a workload is written once."""

import os
import select
import shutil
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

import peers
from measure import Failure, Sample, command, expect, run, settle, wait_for

CORES = len(os.sched_getaffinity(0))
PATIENCE_S = 120

# What kafka-server-start.sh gives the JVM.
KAFKA_JVM = (
    "-Xms1g",
    "-Xmx1g",
    "-XX:+UseG1GC",
    "-XX:MaxGCPauseMillis=20",
    "-XX:InitiatingHeapOccupancyPercent=35",
    "-XX:+ExplicitGCInvokesConcurrent",
    "-XX:MaxInlineLevel=15",
)
KAFKA_SETTINGS = {
    # The kernel sizes socket buffers, as it does for Leat. Kafka's own 100 KB slows large batches.
    "socket.send.buffer.bytes": -1,
    "socket.receive.buffer.bytes": -1,
    "num.network.threads": max(CORES, 2),
    # An I/O thread waits out each sync, so a durable load needs more than the default 8.
    "num.io.threads": max(2 * CORES, 16),
    # A new Streams application starts at once, and not after 3 s.
    "group.initial.rebalance.delay.ms": 0,
    # A deleted topic's files go at once, and not in the middle of a later run.
    "log.initial.task.delay.ms": 100,
    "log.segment.delete.delay.ms": 100,
}


class Broker(ABC):
    """Keeps its files in `folder`, until close()."""

    name: str
    address: str

    def __init__(self, programs: Path, folder: Path) -> None:
        self.programs = programs
        self.folder = folder
        self.data = folder / "data"
        folder.mkdir()

    @property
    @abstractmethod
    def pid(self) -> int: ...

    @property
    def pids(self) -> list[int]:
        """Of every process whose CPU time is charged to it."""
        return [self.pid]

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def stop(self) -> None: ...

    @abstractmethod
    def kill(self) -> None: ...

    def sync_setting(self, durable: bool) -> tuple[str, str]:
        """The topic setting that gives this durability, or two empty strings for the default."""
        return "", ""

    def close(self) -> None:
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def load_command(self, mode: str, **arguments: object) -> list[str]:
        return command(self.programs / "bench-load", mode, broker=self.address, **arguments)

    def load(self, mode: str, **arguments: object) -> Sample:
        return run(self.load_command(mode, **arguments))

    def create(self, topic: str, durable: bool, **arguments: object) -> None:
        setting, value = self.sync_setting(durable)
        self.load("create", topic=topic, setting=setting, value=value, **arguments)

    def delete(self, topic: str) -> None:
        self.load("delete", topic=topic)
        settle(self.pids, 5)


class Native(Broker):
    """A program that prints `ready kafka=HOST:PORT`."""

    _process: subprocess.Popen[str] | None = None

    @property
    def pid(self) -> int:
        assert self._process is not None
        return self._process.pid

    def launch(self, words: Sequence[str]) -> None:
        log = self.folder / "log"
        plain = {name: value for name, value in os.environ.items() if not name.startswith("LEAT_")}
        with log.open("a") as errors:
            self._process = subprocess.Popen(
                words, stdout=subprocess.PIPE, stderr=errors, text=True, env=plain
            )
        output = self._process.stdout
        assert output is not None
        line = output.readline() if select.select([output], [], [], PATIENCE_S)[0] else ""
        if not line.startswith("ready kafka="):
            raise Failure(f"{self.name} did not start: {log.read_text()[-2000:]}")
        self.address = line.split()[1].removeprefix("kafka=")

    def stop(self) -> None:
        assert self._process is not None
        self._process.terminate()
        status = self._process.wait(PATIENCE_S)
        self.kill()
        expect(status == 0, f"{self.name} stopped with status {status}")

    def kill(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.communicate()
            self._process = None


class Leat(Native):
    name = "Leat"

    def __init__(
        self,
        programs: Path,
        folder: Path,
        settings: Sequence[str],
        port: int = 0,
        flags: Sequence[str] = (),
    ) -> None:
        super().__init__(programs, folder)
        self.descriptor_limit: int | None = None
        self._flags = ["--listen", f"127.0.0.1:{port}", *flags]
        self._flags += [word for setting in settings for word in ("--set", setting)]

    def start(self) -> None:
        limit = ["prlimit", f"--nofile={self.descriptor_limit}"] if self.descriptor_limit else []
        serve = [str(self.programs / "leat"), "serve", "--data", str(self.data)]
        self.launch([*limit, *serve, *self._flags])

    def sync_setting(self, durable: bool) -> tuple[str, str]:
        return ("", "") if durable else ("flush.before.ack", "false")


class Floor(Native):
    """It holds one topic of one partition, and runs only while that exists."""

    def __init__(self, programs: Path, folder: Path, name: str, **options: int) -> None:
        super().__init__(programs, folder)
        self.name = name
        self._options: dict[str, object] = {"followers": "", **options}
        self.data.mkdir()

    def start(self) -> None:
        self.launch(command(self.programs / "bench-floor", file=self.data / "0", **self._options))

    def create(self, topic: str, durable: bool, **arguments: object) -> None:
        self._options["sync"] = int(durable)
        self.start()

    def delete(self, topic: str) -> None:
        self.kill()
        (self.data / "0").unlink()


class Kafka(Broker):
    name = "Kafka"

    def __init__(
        self,
        programs: Path,
        folder: Path,
        settings: Mapping[str, object] | None = None,
        ports: Sequence[int] = (),
    ) -> None:
        super().__init__(programs, folder)
        self._node = peers.Kafka(folder, {**KAFKA_SETTINGS, **(settings or {})}, KAFKA_JVM, ports)
        self._node.format()
        self.address = self._node.address

    @property
    def pid(self) -> int:
        return self._node.pid

    def start(self) -> None:
        self._node.start()

    def stop(self) -> None:
        self._node.stop()

    def kill(self) -> None:
        self._node.kill()

    def sync_setting(self, durable: bool) -> tuple[str, str]:
        return ("flush.messages", "1") if durable else ("", "")

    def delete(self, topic: str) -> None:
        super().delete(topic)
        wait_for(lambda: not any(self.data.glob(f"{topic}-*")), "Kafka to delete a topic")
