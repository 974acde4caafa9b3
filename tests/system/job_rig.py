"""Runs job-program as real processes, feeds it, and knows what it should write. The tests that use
it run on Leat from here, and on Apache Kafka from tests/interop/test_jobs.py."""

import json
import random
import re
import signal
import subprocess
import threading
from collections import Counter, defaultdict
from contextlib import contextmanager
from datetime import datetime

from harness import Leat, Process, environment, wait_for
from library import BUILD

WINDOW_MS = 10_000
MAX_DELAY_MS = 1000
START_MS = 1_700_000_000_000
PARTITIONS = 3
KEYS = 7
# For the tests that wait for a dead process to be missed. In the others no session ever lapses.
SHORT_SESSION_MS = 400
LONG_SESSION_MS = 30_000
BROKER_SETTINGS = {
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": SHORT_SESSION_MS,
}


def time_ms(text):
    return round(datetime.fromisoformat(text).timestamp() * 1000)


class Results:
    """What is in the output topics, in the order of each partition."""

    def __init__(self, since):
        self.windows = []
        self.counts = defaultdict(list)  # Each key's running count, update by update.
        self.totals = {}
        self.others = defaultdict(list)
        self.ends = {}  # The offset of each partition's last record.
        self.since = since

    def add(self, lines):
        """Takes what `leat consume --json` has printed."""
        for record in map(json.loads, lines):
            place = record["topic"], record["partition"]
            if self.since is not None and record["offset"] <= self.since.ends.get(place, -1):
                continue
            self.ends[place] = record["offset"]
            kind = record["topic"].rpartition(".")[2]
            if kind not in ("windows", "totals"):
                self.others[kind].append(record)
                continue
            row = json.loads(record["value"])
            if kind == "windows":
                self.windows.append(
                    (row["k"], time_ms(row["window_start"]), row["n"], row["total"])
                )
            else:
                self.counts[row["k"]].append(row["n"])
                self.totals[row["k"]] = (row["n"], row.get("total"))

    @property
    def update_count(self):
        return sum(map(len, self.counts.values()))


class Job:
    """Its input is on `source`, if that is given, and everything else on `broker`."""

    def __init__(self, folder, broker, name):
        self.name = name
        self.broker = broker
        self.leat = self.source = Leat(folder, broker.address)
        self.input = f"{name}.in"
        self.files = folder / "local-files"
        self.options = {
            "name": name,
            "topics": name,
            "brokers": broker.address,
            "folder": self.files,
            "epoch_ms": 20,
            "replay_budget_ms": 600_000,  # A slow machine takes no more snapshots than a fast one.
            "session_timeout_ms": LONG_SESSION_MS,
        }
        self.events = []
        self.processes = []
        self.now_ms = START_MS
        self.closed_ms = START_MS  # Every window that ends by this is due.
        self.random = random.Random(name)
        self.follower = None
        self.followed = {}
        self.leat("topic", "create", self.input, "-p", PARTITIONS)
        self.outputs = []
        self.add_output("windows", "totals")

    def add_output(self, *kinds):
        assert self.follower is None
        for kind in kinds:
            self.outputs.append(f"{self.name}.{kind}")
            self.leat("topic", "create", self.outputs[-1], "-p", 2)

    def close(self):
        for process in self.processes:
            process.kill()
        self.leat.close()

    def __call__(self, command, *words, **options):
        """Runs `leat job COMMAND NAME WORDS...`."""
        return self.leat("job", command, self.name, *words, **options)

    def describe(self):
        return self("describe", "--json").json()

    def stored(self):
        """What it has committed, but for what changes without input."""
        found = self.describe()
        return (
            [(one["partition"], one["offset"], one["watermark"]) for one in found["inputs"]],
            [(one["operator"], one["rows_in"], one["rows_out"]) for one in found["operators"]],
        )

    def own_topics(self, ending=""):
        names = [topic["name"] for topic in self.leat("topic", "list", "--all", "--json").json()]
        pattern = rf"__job\.{re.escape(self.name)}\.([0-9a-f]{{16}}\.)?\w+"
        return [name for name in names if re.fullmatch(pattern, name) and name.endswith(ending)]

    # Processes

    def start(self, **options):
        pairs = [f"{name}={value}" for name, value in (self.options | options).items()]
        stem = self.leat.folder / f"job-{len(self.processes)}"
        self.processes.append(
            Process([str(BUILD / "job-program"), *pairs], stem, env=environment())
        )
        return self.processes[-1]

    def fails(self, **options):
        """Runs a process that must fail, and returns its error."""
        process = self.start(**options)
        process.wait(1)
        return process.stdout

    def start_and_kill(self):
        """In a trickle. It dies after two commits or more, since the first may take a snapshot."""
        process = self.start(session_timeout_ms=SHORT_SESSION_MS)
        self.await_progress()
        self.await_progress()
        process.kill()

    def stop(self):
        """`leat job stop`, which every process that is running must obey."""
        running = [process for process in self.processes if process.running]
        self("stop")
        for process in running:
            process.wait()
            assert process.lines == ["stopped"]

    def wait_until(self, condition, what):
        """As wait_for(), but fails at once if a process that is running ends first."""
        running = [process for process in self.processes if process.running]

        def check():
            ended = [process for process in running if not process.running]
            value = condition()
            assert value or not ended, f"before {what}: {ended[0].stdout}{ended[0].stderr}"
            return value

        return wait_for(check, what)

    def await_sharing(self, count):
        """Until that many processes each have a task, and every task has one."""

        def are_sharing():
            if (found := self("describe", "--json", status=None)).returncode != 0:
                return False
            shares = [process["tasks"] for process in found.json()["processes"]]
            tasks = [task["task"] for task in found.json()["tasks"]]
            return len(shares) == count and all(shares) and sorted(sum(shares, [])) == tasks

        self.wait_until(are_sharing, f"{count} processes to share the tasks")

    # Input

    def make_lines(self, count):
        """Events that are out of order, but never late."""
        lines = []
        for _ in range(count):
            self.now_ms += self.random.randrange(400)
            event = {
                "id": len(self.events),
                "k": f"key-{self.random.randrange(KEYS)}",
                "v": self.random.randrange(1000),
                "t": self.now_ms - self.random.randrange(MAX_DELAY_MS),
            }
            self.events.append(event)
            lines.append(json.dumps(event) + "\n")
        return "".join(lines)

    def produce(self, lines):
        """By id, so that each key is in every partition."""
        self.source("produce", self.input, "--format", "json", "--key", "id", input=lines)

    def feed(self, count=200):
        """Ends with later events in every partition, which close the windows of the others."""
        lines = self.make_lines(count)
        self.closed_ms = (self.now_ms // WINDOW_MS + 1) * WINDOW_MS
        self.now_ms = self.closed_ms + 2 * MAX_DELAY_MS
        later = self.now_ms
        for _ in range(40):
            lines += self.make_lines(1)
            self.now_ms = later
        self.produce(lines)

    @contextmanager
    def trickle(self):
        """Events keep coming meanwhile, so that whatever happens finds rows in flight."""
        words = ["produce", self.input, "--format", "json", "--key", "id"]
        producer = self.source.start(*words, stdin=subprocess.PIPE)
        done = threading.Event()

        def pour():
            with producer.popen.stdin as pipe:
                while not done.wait(0.01):
                    pipe.write(self.make_lines(3).encode())
                    pipe.flush()

        thread = threading.Thread(target=pour)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
        producer.wait()

    # Output

    def results(self, since=None):
        """All that is committed now, or that has been added to some earlier results."""
        results = Results(since)
        results.add(self.leat("consume", *self.outputs, "--until", "end", "--json").lines)
        return results

    def seen(self, since=None):
        """The same, as far as a consumer that follows it has got. It is cheap to ask."""
        if self.follower is None:
            self.follower = self.leat.start("consume", *self.outputs, "--json")
        results, taken = self.followed.get(since) or (Results(since), 0)
        lines = self.follower.lines
        results.add(lines[taken:])
        self.followed[since] = results, len(lines)
        return results

    def await_progress(self):
        """Until an event that has yet to be made has been counted."""
        made = Counter(event["k"] for event in list(self.events))
        self.wait_until(
            lambda: any(n > made[key] for key, (n, _) in self.seen().totals.items()), "progress"
        )

    def expected_totals(self):
        totals = defaultdict(lambda: (0, 0))
        for event in self.events:
            count, total = totals[event["k"]]
            totals[event["k"]] = (count + 1, total + event["v"])
        return dict(totals)

    def expected_windows(self):
        windows = defaultdict(list)
        for event in self.events:
            if event["t"] < self.closed_ms:
                windows[event["k"], event["t"] // WINDOW_MS * WINDOW_MS].append(event["v"])
        return sorted((*key, len(values), sum(values)) for key, values in windows.items())

    def await_results(self):
        """Until the last count of each key, and as many windows as are due, have been seen."""
        counts = {key: count for key, (count, _) in self.expected_totals().items()}
        windows = len(self.expected_windows())

        def have_come():
            seen = self.seen()
            reached = all(seen.totals.get(key, (0,))[0] >= count for key, count in counts.items())
            return reached and len(set(seen.windows)) >= windows

        self.wait_until(have_come, "the results")

    def run(self, count=200, **options):
        """One process, which works through some more events and is stopped by a signal."""
        self.feed(count)
        process = self.start(**options)
        self.await_results()
        process.stop()
        return process

    def assert_exact(self):
        """Every window once, and every step of every running count once and in order."""
        results = self.results()
        totals = self.expected_totals()
        assert sorted(results.windows) == self.expected_windows()
        assert results.totals == totals
        assert results.counts == {key: list(range(1, n + 1)) for key, (n, _) in totals.items()}

    def finish(self):
        """Lets the processes that are running work to the end, stops them, and checks it all."""
        self.feed()
        self.await_results()
        for process in self.processes:
            if process.running:
                process.stop()
        self.assert_exact()


@contextmanager
def frozen(process):
    process.popen.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.popen.send_signal(signal.SIGCONT)


@contextmanager
def job_for(request, folder, broker):
    job = Job(folder, broker, re.sub(r"\W+", "-", request.node.name).strip("-")[5:150])
    try:
        yield job
    finally:
        job.close()
