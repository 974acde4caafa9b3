"""Kafka Streams and Flink SQL, each in a JVM that stays up, and so warm, for all its runs."""

import json
import subprocess
from collections.abc import Mapping
from pathlib import Path

import peers
from measure import Sample, expect, memory
from session import Session, java_classes, note

# The collector that gives the most work per CPU-second, with a heap that never has to grow.
THROUGHPUT_JVM = ("-Xms2g", "-Xmx2g", "-XX:+UseParallelGC")
QUIET_FLINK = "-Dorg.slf4j.simpleLogger.log.org.apache.flink=error"

STREAMS_SETTINGS = {
    "processing.guarantee": "exactly_once_v2",
    "statestore.cache.max.bytes": 64 << 20,
    "batch.size": 256 << 10,  # As in libleat.
    "max.poll.records": 5000,
    "buffered.records.per.partition": 10_000,  # Or it would pause the partition after each poll.
    "send.buffer.bytes": -1,
    "receive.buffer.bytes": -1,
}
FLINK_SETTINGS = {
    "parallelism.default": 1,
    "pipeline.object-reuse": "true",
    "state.backend.type": "hashmap",
    "taskmanager.memory.managed.size": "512m",
    "table.exec.mini-batch.enabled": "true",
    "table.exec.mini-batch.allow-latency": "2s",
    "table.exec.mini-batch.size": 50_000,
    "table.optimizer.agg-phase-strategy": "TWO_PHASE",
    "table.local-time-zone": "UTC",
    "rest.bind-address": "127.0.0.1",
    "rest.address": "127.0.0.1",
    "jobmanager.bind-host": "127.0.0.1",
    "taskmanager.bind-host": "127.0.0.1",
}


class Resident:
    """A Java program of ours that is built on Resident.java."""

    def __init__(self, session: Session, name: str, libraries: tuple[str, ...]) -> None:
        self._name = name
        self.folder = session.new_folder()
        self.folder.mkdir()
        classes = java_classes(session.folder, name, "Resident", libraries=libraries)
        jvm = (*THROUGHPUT_JVM, QUIET_FLINK, f"-Djava.io.tmpdir={self.folder}")
        words = peers.java(name, jvm=jvm, classes=classes, peers=libraries)
        self._process = subprocess.Popen(
            words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.pid = self._process.pid
        self._answer()
        note(f"  {name} is process {self.pid}")

    def ask(self, *words: object, settings: Mapping[str, object] | None = None) -> Sample:
        assignments = [f"{name}={value}" for name, value in (settings or {}).items()]
        print(*words, *assignments, sep="\t", file=self._process.stdin, flush=True)
        return self._answer()

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()

    def _answer(self) -> Sample:
        assert self._process.stdout is not None
        line = self._process.stdout.readline()
        expect(line.startswith("{"), f"{self._name} failed")
        return dict(json.loads(line))


class KafkaStreams(Resident):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "StreamsTotals", ("kafka", "streams"))

    def start(self, broker: str, source: str, output: str, size_ms: int, commit_ms: int) -> None:
        settings = {
            **STREAMS_SETTINGS,
            "bootstrap.servers": broker,
            "application.id": f"{output}.application",
            "commit.interval.ms": commit_ms,
            "state.dir": self.folder,
        }
        self.ask("start", source, output, size_ms, settings=settings)

    def stop(self) -> None:
        self.ask("stop")


class Flink(Resident):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "FlinkSql", ("flink", "flink-sql"))

    def execute(self, *statements: str, settings: Mapping[str, object] | None = None) -> Sample:
        """The last statement is an INSERT that ends. Gives its `seconds`, `cpu_s` and memory."""
        script = Path(self.folder, "script.sql")
        script.write_text(";\n".join(statements))
        sample = self.ask(script, settings={**FLINK_SETTINGS, **(settings or {})})
        return {**sample, **memory(self.pid)}
