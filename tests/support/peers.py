"""Where tools/peers puts the peers, and a throwaway single-node Apache Kafka.

Needs only the standard library. To get a Kafka to try things on, until Ctrl-C:

    python3 tests/support/peers.py [NAME=VALUE]...
"""

from __future__ import annotations

import os
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

HOME = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "leat"
KAFKA_LIB = HOME / "kafka" / "lib"
LIBRDKAFKA = HOME / "librdkafka"
PYTHON = HOME / "python" / "bin" / "python"

# A JVM that starts quickly and stays small: for tests, never for measurements.
SMALL_JVM = ("-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")

CLUSTER_ID = "bGVhdC10ZXN0LWNsdXN0ZQ"
START_LIMIT_S = 180
STOP_LIMIT_S = 60


def installed(peer: str) -> Path:
    """The folder in which tools/peers has put it."""
    if not (HOME / peer / ".pins").exists():
        raise FileNotFoundError(f"{HOME / peer} is missing: run tools/peers {peer}")
    return HOME / peer


def jars(*peers: str) -> str:
    """A class path."""
    return ":".join(f"{installed(peer)}/lib/*" for peer in peers)


def javac(source: Path, classes: Path, peers: Sequence[str] = ("kafka",)) -> Path:
    """Compiles a program of ours into the folder `classes`, and returns that."""
    options = ["-Xlint:all,-path", "-Werror", "-cp", jars(*peers), "-d", str(classes)]
    subprocess.run(["javac", *(f"-J{flag}" for flag in SMALL_JVM), *options, source], check=True)
    return classes


def java(
    main_class: str,
    *arguments: str,
    jvm: Sequence[str] = SMALL_JVM,
    classes: Path | None = None,
    peers: Sequence[str] = ("kafka",),
) -> list[str]:
    """The command that runs a class of the peers', or one of ours in the folder `classes`."""
    class_path = jars(*peers) + (f":{classes}" if classes else "")
    quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
    # That file is named by process id, so JVMs in two namespaces collide, and warn on stdout.
    return ["java", quiet, "-XX:-UsePerfData", *jvm, "-cp", class_path, main_class, *arguments]


def free_ports(count: int) -> list[int]:
    """Distinct loopback ports that were free just now, for programs that cannot take port 0."""
    with ExitStack() as stack:
        holders = [stack.enter_context(socket.socket()) for _ in range(count)]
        for holder in holders:
            holder.bind(("127.0.0.1", 0))
        return [holder.getsockname()[1] for holder in holders]


def reserve_port(holders: ExitStack) -> int:
    """A loopback port that is kept, until `holders` closes, for a node that may be down.

    While a socket is bound and does not listen, the kernel gives its port to nobody who asks for a
    free one, yet a node that names the port can have it.
    """
    holder = holders.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return int(holder.getsockname()[1])


class Kafka:
    """One KRaft node, broker and controller at once, with its files in `folder`.

    Only what a lone node needs is set; all else is Kafka's default or comes from `settings`.
    `ports` are for clients and for the controller. The address and the data survive stop() or
    kill() followed by start(), which takes up any change to `self.settings`.
    """

    def __init__(
        self,
        folder: Path,
        settings: Mapping[str, object] | None = None,
        jvm: Sequence[str] = SMALL_JVM,
        ports: Sequence[int] = (),
    ) -> None:
        self.port, controller_port = ports or free_ports(2)
        self.address = f"127.0.0.1:{self.port}"
        self.data = folder / "data"
        self.log = folder / "kafka.log"
        self._properties = folder / "server.properties"
        self._jvm = jvm
        self._process: subprocess.Popen[bytes] | None = None
        controller = f"127.0.0.1:{controller_port}"
        self.settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{controller}",
            "advertised.listeners": f"PLAINTEXT://{self.address}",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": self.data,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            **(settings or {}),
        }
        folder.mkdir(parents=True, exist_ok=True)

    @property
    def pid(self) -> int:
        if self._process is None:
            raise RuntimeError("Kafka is not running")
        return self._process.pid

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def format(self) -> None:
        """Prepares the data folder once. Call it first to keep it out of a timed start()."""
        self._properties.write_text("".join(f"{k}={v}\n" for k, v in self.settings.items()))
        if (self.data / "meta.properties").exists():
            return
        arguments = ["format", "-t", CLUSTER_ID, "-c", str(self._properties)]
        with self.log.open("ab") as log:
            done = subprocess.run(
                java("kafka.tools.StorageTool", *arguments), stdout=log, stderr=log, check=False
            )
        if done.returncode != 0:
            raise self._failure("could not format its data folder")

    def start(self, own_session: bool = False) -> None:
        """Returns once the broker answers requests."""
        self.format()
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                java("kafka.Kafka", str(self._properties), jvm=self._jvm),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=own_session,
            )
        deadline = time.monotonic() + START_LIMIT_S
        while not self._lists_itself():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise self._failure("did not start")
            time.sleep(0.01)

    def stop(self) -> None:
        if self._process is not None:
            self._process.terminate()
            try:
                self._process.wait(STOP_LIMIT_S)
            finally:
                self.kill()

    def kill(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.wait()
            self._process = None

    def __enter__(self) -> Kafka:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def _lists_itself(self) -> bool:
        """Whether Metadata v1, asked for no topics, names a broker."""
        request = struct.pack(">hhihi", 3, 1, 0, -1, 0)
        try:
            with socket.create_connection(("127.0.0.1", self.port), timeout=5) as connection:
                connection.sendall(struct.pack(">i", len(request)) + request)
                reply = connection.recv(12, socket.MSG_WAITALL)
        except OSError:
            return False
        return len(reply) == 12 and int.from_bytes(reply[8:], "big") > 0

    def _failure(self, what: str) -> RuntimeError:
        return RuntimeError(f"Kafka {what}:\n{self.log.read_text(errors='replace')[-4000:]}")


def main(assignments: Sequence[str]) -> None:
    settings = dict(assignment.split("=", 1) for assignment in assignments)
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, lambda *_: sys.exit(0))
    with tempfile.TemporaryDirectory() as folder, Kafka(Path(folder), settings) as kafka:
        print(f"ready kafka={kafka.address} log={kafka.log}", flush=True)
        signal.pause()


if __name__ == "__main__":
    main(sys.argv[1:])
