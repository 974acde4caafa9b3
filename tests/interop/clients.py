"""Four real clients, each run as a process and driven the same way.

kcat has a command line of its own. The others are wrapped by the programs in programs/:

    PROGRAM produce ADDRESS TOPIC codec=C [partition=P]
        Sends the lines "time_ms, key, value" of its input, idempotently and with the header
        source=weather. Exits 0 if all were acknowledged.
    PROGRAM replay ADDRESS TOPIC offset=N | time=MS
        Prints every partition from there to its end, a Stored a line. Java's also takes
        isolation=read_committed.
    PROGRAM member ADDRESS TOPIC group=G assignor=A [instance=I]
        Prints and commits until its input closes. On standard error it says, as kcat does,
        "rebalanced: assigned [0] [1]" or "rebalanced: revoked [1]".

Fields are separated by tabs. Every consumer verifies CRCs.
"""

import itertools
import re
import subprocess
from contextlib import contextmanager
from typing import NamedTuple

from harness import Process, wait_for

HEADERS = "source=weather"


class Row(NamedTuple):
    time_ms: int
    key: str
    value: str


class Stored(NamedTuple):
    partition: int
    offset: int
    time_ms: int
    key: str
    value: str
    headers: str


def printed(process):
    fields = (line.split("\t") for line in process.lines)
    return sorted(Stored(*map(int, each[:3]), *each[3:]) for each in fields)


class Member:
    def __init__(self, process, stop):
        self.process = process
        self.stop = stop

    @property
    def records(self):
        return printed(self.process)

    @property
    def rebalances(self):
        """("assign" or "revoke", partitions) for each callback so far."""
        assert self.process.running, self.process.stderr
        lines = re.findall(r"rebalanced\b.*?\b(assign|revoke)(.*)\n", self.process.stderr)
        return [(kind, set(map(int, re.findall(r"\[(\d+)\]", rest)))) for kind, rest in lines]

    @property
    def partitions(self):
        held = set()
        for kind, partitions in self.rebalances:
            held = held | partitions if kind == "assign" else held - partitions
        return held


def wait_until_shared(members, partition_count):
    def evenly_shared():
        shares = [member.partitions for member in members]
        whole = sorted(itertools.chain(*shares)) == list(range(partition_count))
        return whole and all(len(share) == partition_count // len(members) for share in shares)

    wait_for(evenly_shared, "an even share for each member")


class Client:
    sets_times = True

    def __init__(self, program, folder):
        folder.mkdir()
        self._program = program
        self._folder = folder
        self._started = []

    def produce(self, address, topic, rows, codec="none", **options):
        path = self._folder / "rows"
        path.write_text("".join(map(self._line, rows)))
        with path.open() as lines:
            self._start(lines, "produce", address, topic, codec=codec, **options).wait()

    @contextmanager
    def producing(self, address, topic):
        """Gives a function that hands rows to one producer. All are acknowledged at the end."""
        process = self._start(subprocess.PIPE, "produce", address, topic, codec="none")

        def send(rows):
            process.popen.stdin.write("".join(map(self._line, rows)).encode())
            process.popen.stdin.flush()

        yield send
        self._stop(process)

    def replay(self, address, topic, **start):
        process = self._start(subprocess.DEVNULL, "replay", address, topic, **start)
        process.wait()
        return printed(process)

    def join(self, address, topic, group, assignor="range", **options):
        options |= {"group": group, "assignor": assignor}
        process = self._start(subprocess.PIPE, "member", address, topic, **options)
        return Member(process, lambda: self._stop(process))

    def close(self):
        for process in self._started:
            process.kill()
            print(*process.popen.args, process.stderr[-2000:])
            if process.popen.stdin:
                process.popen.stdin.close()

    def _start(self, stdin, command, address, topic, **options):
        words = [*self._program, *self._arguments(command, address, topic, options)]
        self._started.append(Process(words, self._folder / str(len(self._started)), stdin=stdin))
        return self._started[-1]

    def _arguments(self, command, address, topic, options):
        return [command, address, topic, *(f"{name}={value}" for name, value in options.items())]

    def _line(self, row):
        return f"{row.time_ms}\t{row.key}\t{row.value}\n"

    def _stop(self, process):
        process.popen.stdin.close()
        process.wait()


class Kcat(Client):
    sets_times = False

    PRINTING = ["-u", "-X", "check.crcs=true", "-f", r"%p\t%o\t%T\t%k\t%s\t%h\n"]
    COMMANDS = {
        "produce": ["-P", "-K", "\t", "-H", HEADERS]
        + ["-X", "enable.idempotence=true", "-X", "batch.size=16384"],
        "replay": ["-C", "-e", *PRINTING],
        "member": ["-X", "auto.offset.reset=earliest", "-X", "auto.commit.interval.ms=100"]
        + ["-X", "heartbeat.interval.ms=200", *PRINTING],
    }
    FLAGS = {
        "codec": "-z{}",
        "partition": "-p{}",
        "offset": "-o{}",
        "time": "-os@{}",
        "group": "-G{}",
        "assignor": "-Xpartition.assignment.strategy={}",
        "instance": "-Xgroup.instance.id={}",
    }

    def _arguments(self, command, address, topic, options):
        flags = [self.FLAGS[name].format(value) for name, value in options.items()]
        outlive_the_broker = "-E"
        topic = [topic] if command == "member" else ["-t", topic]
        return ["-b", address, outlive_the_broker, *self.COMMANDS[command], *flags, *topic]

    def _line(self, row):
        return f"{row.key}\t{row.value}\n"

    def _stop(self, process):
        process.stop()
