"""One run, inside the namespaces that launch.py has made: run.py FOLDER SECONDS SEED NODES.

The clients are the programs in programs/. Each writes the events of checker.py or copies.py to its
output, and finishes when its input closes:

    PROGRAM produce ADDRESS TOPIC PARTITIONS RATE
    PROGRAM consume ADDRESS TOPIC GROUP
    PROGRAM copy    ADDRESS TOPIC PARTITIONS TARGET RUN
"""

import subprocess
import sys
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from cluster import Cluster
from faults import Faults, SpreadCluster
from harness import PROGRAM, Process, wait_for
from network import Network
from peers import KAFKA_LIB, java

PROGRAMS = Path(__file__).parent / "programs"
TOPIC = "events"
COPIES = "copies"
READERS_OF_COPIES = ("copy-reader", "copy-pass", "copy-ends")
PARTITIONS = 6
RECORDS_PER_SECOND = 100  # For each producer.
SHARED_GROUP = "shared"
SETTINGS = {
    "group.initial.rebalance.delay.ms": 0,
    # Small, so that checkpoints, snapshots and compaction all happen under the faults.
    "log.checkpoint.interval.ms": 3000,
    "log.segment.bytes": 1 << 20,
    "offsets.topic.segment.bytes": 64 << 10,
    "transaction.state.log.segment.bytes": 64 << 10,
    "log.cleaner.backoff.ms": 2000,
    "metadata.log.max.record.bytes.between.snapshots": 8 << 10,
    "leader.imbalance.check.interval.seconds": 1,
}


class Clients:
    """For each library a producer, a group of its own, a member of a group that all share, a copier
    and a reader of the copies."""

    def __init__(self, folder: Path, address: str) -> None:
        self.folder = folder / "history"
        for topic in (TOPIC, COPIES):
            (self.folder / topic).mkdir(parents=True)
        self.address = address
        options = ["-Xlint:all", "-Werror", "-cp", f"{KAFKA_LIB}/*", "-d", str(folder)]
        subprocess.run(["javac", *options, *PROGRAMS.glob("*.java")], check=True)
        self.programs = {
            "librdkafka": [sys.executable, str(PROGRAMS / "librdkafka.py")],
            "java": java("Client", classes=folder),
            "libleat": [str(Path(PROGRAM).with_name("chaos-libleat"))],
        }
        self.groups = [*self.programs, SHARED_GROUP]
        self.copiers = {library: f"{library}-copier" for library in self.programs}
        self.runs: Counter[str] = Counter()
        self.replaced: list[Process] = []
        self.started = 0
        self.running: dict[tuple[str, str], Process] = {}

    def start(self, library: str, role: str, command: str, *arguments: object) -> Process:
        self.started += 1
        topic = COPIES if role in READERS_OF_COPIES else TOPIC
        words = [*self.programs[library], command, self.address, topic, *map(str, arguments)]
        folder = self.folder / (COPIES if role in ("copier", "copy-watcher") else topic)
        stem = folder / f"{self.started:04}-{library}-{role}"
        self.running[library, role] = process = Process(words, stem, stdin=subprocess.PIPE)
        return process

    def start_all(self) -> None:
        for library in self.programs:
            self.start(library, "producer", "produce", PARTITIONS, RECORDS_PER_SECOND)
            self.start(library, "reader", "consume", library)
            self.start(library, "member", "consume", SHARED_GROUP)
            self.start_copier(library)
            self.start(library, "copy-reader", "consume", f"{library}-copy-reader")
        self.start("librdkafka", "watcher", "watch", PARTITIONS, *self.groups)
        self.start("librdkafka", "copy-watcher", "watch", PARTITIONS, *self.copiers.values())
        wait_for(self.all_are_busy, "every client to start")

    def start_copier(self, library: str) -> None:
        self.runs[library] += 1
        run = f"{self.copiers[library]}.{self.runs[library]}"
        self.start(library, "copier", "copy", PARTITIONS, COPIES, run)

    def replace_copier(self, library: str, kill: bool) -> None:
        """One that is not killed goes on until it is fenced. The next fault does not wait."""
        old = self.running[library, "copier"]
        old.wait_until(lambda: old.raw, "the copier to take its id")
        if kill:
            old.kill()
        else:
            self.replaced.append(old)
        self.start_copier(library)

    def all_are_busy(self) -> bool:
        self.check_running()
        return all(process.raw for process in self.running.values())

    def finish(self, *roles: str, library: str | None = None) -> None:
        chosen = [key for key in self.running if key[1] in roles and library in (None, key[0])]
        processes = [self.running.pop(key) for key in chosen]
        for process in processes:
            assert process.popen.stdin is not None
            process.popen.stdin.close()
        for process in processes:
            process.wait()

    def replace_member(self, library: str) -> None:
        """Waits for the new generation. Until that is saved, the next coordinator would wait a
        whole session for the member that left, and so would each one after it."""
        self.finish("member", library=library)
        member = self.start(library, "member", "consume", SHARED_GROUP)
        member.wait_until(lambda: member.raw, "the new member to read")

    def check_running(self) -> None:
        for key, process in self.running.items():
            assert process.running, f"{key} ended by itself:\n{process.stderr[-4000:]}"

    def read_everything(self) -> None:
        process = self.start("librdkafka", "pass", "replay", PARTITIONS)
        self.start("librdkafka", "copy-pass", "replay", PARTITIONS)
        self.finish("pass", "copy-pass")
        assert process.raw, "a pass over the topic found it empty"


def await_no_lag(cluster: Cluster, group: str) -> None:
    def caught_up() -> bool:
        return "no lag" in cluster.leat("group", "describe", group, status=None).stdout

    wait_for(caught_up, f"group {group} to catch up")


def settle(cluster: Cluster, clients: Clients) -> None:
    cluster.await_health()
    for library in clients.programs:  # So that every run has each library fenced.
        clients.replace_copier(library, kill=False)
    for copier in clients.replaced:
        copier.wait()
    clients.finish("producer")
    for group in (*clients.groups, *clients.copiers.values()):
        await_no_lag(cluster, group)
    clients.finish("reader", "member", "copier")
    clients.start("librdkafka", "copy-ends", "ends", PARTITIONS)
    clients.finish("copy-ends")
    clients.finish("watcher", "copy-watcher", "copy-reader")
    # With each node away in turn, so that other replicas than the preferred ones are read too.
    for node in cluster:
        node.stop()
        node.leat("log", "verify", node.data)
        clients.read_everything()
        node.start()
        cluster.await_health()


def main(folder: Path, seconds: int, seed: int, node_count: int) -> None:
    network = Network(node_count)
    with closing(SpreadCluster(folder / "cluster", node_count, SETTINGS)) as cluster:
        cluster.start()
        for topic in (TOPIC, COPIES):
            cluster.leat("topic", "create", topic, "-p", PARTITIONS)
        clients = Clients(folder, cluster.address)
        clients.start_all()
        faults = Faults(cluster, network, seed, folder / "faults.log")
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            faults.run_episode()
            clients.check_running()
            if faults.random.random() < 0.15:
                library = faults.random.choice(list(clients.programs))
                faults.note(f"replace the shared group's {library} member")
                clients.replace_member(library)
            if faults.random.random() < 0.4:
                library = faults.random.choice(list(clients.programs))
                kill = faults.random.random() < 0.5
                faults.note(f"{'kill and ' * kill}replace the {library} copier")
                clients.replace_copier(library, kill)
        faults.note("settle")
        settle(cluster, clients)
    print(", ".join(f"{count} {kind}" for kind, count in sorted(faults.counts.items())))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
