"""Running the benchmarks' programs, and reading what a process has used."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

# One run's figures, by name.
Sample = dict[str, float]

MB = 1e6
GB = 1e9


class Failure(Exception):
    """A run went wrong, so it has no figure."""


def expect(condition: bool, problem: str) -> None:
    if not condition:
        raise Failure(problem)


def command(program: Path, *words: str, **arguments: object) -> list[str]:
    return [str(program), *words, *(f"{name}={value}" for name, value in arguments.items())]


class Program:
    """One of tests/bench's C programs, running. Leaving the `with` block ends it."""

    def __init__(self, words: Sequence[str], variables: Mapping[str, str] | None = None) -> None:
        self._words = words
        environment = {**os.environ, **(variables or {})}
        self._process = subprocess.Popen(words, stdout=subprocess.PIPE, text=True, env=environment)
        assert self._process.stdout is not None
        self.output = self._process.stdout
        self.pid = self._process.pid

    def __enter__(self) -> "Program":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        self.output.close()

    def wait(self, limit_s: float) -> int:
        return self._process.wait(limit_s)

    def stop(self) -> Sample:
        os.kill(self.pid, signal.SIGTERM)
        return self.finish()

    def finish(self) -> Sample:
        """What it printed, and the CPU time that it used."""
        printed = self.output.read()
        _, status, usage = os.wait4(self._process.pid, 0)
        self._process.returncode = os.waitstatus_to_exitcode(status)
        expect(self._process.returncode == 0, f"failed: {' '.join(self._words)}")
        return {**json.loads(printed), "client_cpu_s": usage.ru_utime + usage.ru_stime}


def run(words: Sequence[str], variables: Mapping[str, str] | None = None) -> Sample:
    with Program(words, variables) as program:
        return program.finish()


def cpu_s(pid: int) -> float:
    """User plus system time of all threads, as in /proc/PID/stat but not rounded to 10 ms.

    Python lacks clock_getcpuclockid(); this is the clock that it gives on Linux.
    """
    return time.clock_gettime(~pid << 3 | 2)


def machine_cpu_s() -> float:
    ticks = Path("/proc/stat").read_text().split(maxsplit=9)[1:8]
    user, nice, system, _idle, _waiting, irq, softirq = map(int, ticks)
    return (user + nice + system + irq + softirq) / os.sysconf("SC_CLK_TCK")


def proc_figure(file: str, name: str) -> int:
    """The number after `name:` in a file under /proc."""
    fields = dict(line.split(":", 1) for line in Path("/proc", file).read_text().splitlines())
    return int(fields[name].split()[0])


def memory(pid: int) -> Sample:
    return {
        "rss_mb": proc_figure(f"{pid}/status", "VmRSS") * 1024 / MB,
        "anonymous_mb": proc_figure(f"{pid}/status", "RssAnon") * 1024 / MB,
    }


def total_cpu_s(pids: Sequence[int]) -> float:
    return sum(map(cpu_s, pids))


def settle(pids: Sequence[int], limit_s: float) -> None:
    """Waits until the processes use under 5% of a core each, or for `limit_s`."""
    window_s = 0.1
    deadline = time.monotonic() + limit_s
    while time.monotonic() < deadline:
        before = total_cpu_s(pids)
        time.sleep(window_s)
        if total_cpu_s(pids) - before < 0.05 * window_s * len(pids):
            return


@contextmanager
def metered(*pids: int) -> Iterator[Sample]:
    """Gives a sample to fill with `records` and `seconds`, and adds what the processes spent.

    That includes work which they put off until just after the load.
    """
    settle(pids, 5)
    sample: Sample = {}
    cpu_before, machine_before = total_cpu_s(pids), machine_cpu_s()
    yield sample
    settle(pids, 1)
    sample["cpu_s"] = total_cpu_s(pids) - cpu_before
    sample["machine_cpu_s"] = machine_cpu_s() - machine_before
    for pid in pids:
        for name, size in memory(pid).items():
            sample[name] = sample.get(name, 0) + size
    add_rates(sample)


def add_rates(sample: Sample) -> None:
    sample["per_cpu_s"] = sample["records"] / sample["cpu_s"]
    sample["per_s"] = sample["records"] / sample["seconds"]


def wait_for(
    condition: Callable[[], bool], what: str, limit_s: float = 120, pause_s: float = 0.02
) -> None:
    deadline = time.monotonic() + limit_s
    while not condition():
        expect(time.monotonic() < deadline, f"gave up waiting for {what}")
        time.sleep(pause_s)


def write_back(folder: Path, evict: bool = False) -> None:
    """Syncs the files under `folder`. With `evict`, drops them from the page cache too."""
    for parent, _, names in os.walk(folder):
        for name in names:
            try:
                descriptor = os.open(Path(parent, name), os.O_RDONLY)
            except FileNotFoundError:  # A running broker has just removed it.
                continue
            try:
                os.fdatasync(descriptor)
                if evict:
                    os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
            finally:
                os.close(descriptor)
