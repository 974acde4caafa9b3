"""S4 and S6: how soon a job has its state back, and that it lets go of what it is done with."""

import fcntl
import os
import shutil
import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from brokers import PATIENCE_S
from measure import GB, Program, Sample, expect, memory, run, wait_for, write_back
from report import Line, Target
from sales import Sales, ask_topic, check, read_results, sales_tool, start_job
from session import Session, Topic

ITEMS_IN_A_GB = 13_000_000
# Well over what the job gets through between two snapshots.
BACKLOG_ROWS = 3_000_000
DEFAULT_REPLAY_BUDGET_MS = 500

CLOSING_WINDOW_MS = 1000
CLOSING_WINDOWS = 2000


@contextmanager
def killed_by_a_write(program: Program, folder: Path) -> Iterator[None]:
    """The kernel sends SIGKILL within the first write to a file there, so nothing can follow it."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.fcntl(descriptor, fcntl.F_SETOWN, program.pid)
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(descriptor, fcntl.F_NOTIFY, fcntl.DN_MODIFY)
        yield
    finally:
        os.close(descriptor)


class LargeJob:
    """A running count and sum for each item. Each sale gives one result, and all are checked.
    Between calls the job is stopped, with a snapshot that covers all its input."""

    def __init__(self, session: Session, source: Topic, output: Topic) -> None:
        self._session, self._source, self._output = session, source, output
        self._sales = Sales(session, session.scaled(ITEMS_IN_A_GB), per_s=100_000, in_turn=True)
        self._folder = session.new_folder()
        self._sent = self._checked = self._offset = 0

    def fill(self) -> None:
        self._send(self._sales.items)
        with self._start() as job:
            self._finish(job)

    def crash_and_recover(self, keep_files: bool) -> Sample:
        session, old_folder = self._session, self._folder
        backlog = session.scaled(BACKLOG_ROWS)
        write_back(session.folder)
        with self._start() as job:
            self._settle_in()
            # A snapshot goes to the local files first. This one falls due by the replay budget.
            with killed_by_a_write(job, self._folder / self._output.name):
                self._send(backlog, at_once=True)
                expect(job.wait(PATIENCE_S) == -signal.SIGKILL, "the job ended before a snapshot")
        mark = run(ask_topic(session, "end", self._output))["offset"]
        if not keep_files:
            self._folder = session.new_folder()

        with Program(ask_topic(session, "topic", self._output, offset=mark, results=1)) as watcher:
            began = time.monotonic()
            with self._start() as job:
                self._send(1)  # A small backlog may have been used up.
                seconds = watcher.finish()["finished_at"] - began
                sample = self._finish(job, mark)
        expect(
            session.scale < 1 or 1 < sample["replayed"] < backlog,
            f"the job was killed after {sample['replayed']} of {backlog} rows, not amid them",
        )
        if not keep_files:
            shutil.rmtree(old_folder)
        return {"seconds": seconds, **sample}

    def _send(self, count: int, at_once: bool = False) -> None:
        self._sales.send(range(self._sent, self._sent + count), self._source, at_once)
        self._sent += count

    def _settle_in(self) -> None:
        """Waits until the job is running, and its group is as that of a job that has run long."""
        self._send(1)
        read_results(self._session, self._output, offset=self._offset, results=1)
        place = {"broker": self._output.broker.address, "name": self._output.name}
        ask = sales_tool(self._session, "group", **place)
        wait_for(lambda: run(ask)["stable"] == 1, "the job's group to form", pause_s=0.1)

    def _start(self) -> Program:
        budget_ms = self._session.scaled(DEFAULT_REPLAY_BUDGET_MS) if self._session.scale < 1 else 0
        topics = (self._source, self._output)
        return start_job(self._session, *topics, folder=self._folder, replay_budget_ms=budget_ms)

    def _finish(self, job: Program, mark: float = 0) -> Sample:
        rows = range(self._checked, self._sent)
        read = partial(read_results, self._session, self._output)
        given = read(offset=self._offset, results=len(rows), mark=mark)
        state_bytes = job.stop()["state_bytes"]
        check("The job", given, self._sales.model(rows, counts=1))
        expect(read(offset=given["offset"])["results"] == 0, "the job gave too many results")
        expect(
            self._session.scale < 1 or state_bytes >= GB,
            f"the job has only {state_bytes} bytes of state",
        )
        self._checked, self._offset = self._sent, int(given["offset"])
        return {"state_gb": state_bytes / GB, "replayed": given["before_mark"]}


def recovery(session: Session) -> Iterator[Line]:
    leat = session.standing("Leat")
    with session.topic(leat, durable=True) as source, session.topic(leat, durable=True) as output:
        job = LargeJob(session, source, output)
        job.fill()
        ways = {"with": True, "without": False}
        runs = session.alternate(
            {name: partial(job.crash_and_recover, keep) for name, keep in ways.items()}, warm=False
        )
    line = partial(Line, "S4", key="seconds", unit="s")
    title = "Restart of a killed job to its first new result, with its local files"
    yield line(title, {"Leat": runs["with"]}, target=Target(limit=3))
    yield line("The same, without them", {"Leat": runs["without"]}, target=Target(limit=6))
    both = {"Leat": runs["with"] + runs["without"]}
    yield Line("S4", "Its state", both, "state_gb", "GB", Target())
    yield Line("S4", "The input that it replays", both, "replayed", "records", Target())


def close_windows(session: Session) -> Sample:
    sales = Sales(session, items=1000, per_s=10_000, fresh_ms=CLOSING_WINDOW_MS)
    windows = max(10, session.scaled(CLOSING_WINDOWS))
    leat = session.unsynced_leat()
    sample: Sample = {}
    with ExitStack() as stack:
        source, output = (stack.enter_context(session.topic(leat)) for _ in range(2))
        options = {"size_ms": CLOSING_WINDOW_MS, "folder": session.new_folder()}
        job = stack.enter_context(start_job(session, source, output, **options))
        sent = 0
        stages = {"early_mb": windows // 10, "halfway_mb": windows // 2, "late_mb": windows}
        for name, closed in stages.items():
            rows = range(closed * sales.per_s + 1)
            expected = sales.model(rows, size_ms=CLOSING_WINDOW_MS, counts=1, endless=1)
            # As a backlog, so that the job's buffers are as full the first time as later.
            sales.send(rows[sent:], source, at_once=True)
            sent = len(rows)
            check("The job", read_results(session, output, results=expected["results"]), expected)
            sample[name] = memory(job.pid)["rss_mb"]
        job.stop()
    return {**sample, "growth": sample["late_mb"] / sample["early_mb"]}


def flat_memory(session: Session) -> Iterator[Line]:
    runs = session.alternate({"Leat": partial(close_windows, session)}, warm=False)
    yield Line("S6", "A job's RSS after a tenth of its windows", runs, "early_mb", "MB", Target())
    yield Line("S6", "The same, after half", runs, "halfway_mb", "MB", Target())
    yield Line("S6", "The same, after all", runs, "late_mb", "MB", Target())
    yield Line("S6", "The last over the first", runs, "growth", "times", Target(limit=1.1))
