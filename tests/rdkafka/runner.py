"""Runs librdkafka's own tests on three nodes, and holds the results against expected.toml."""

import argparse
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import suite
import targets
from suite import Case

LIMIT_S = 300  # For one process, times --patience.
COLOUR = re.compile(r"\x1b\[[\d;]*m")


def grouped(cases: Sequence[Case], key: Callable[[Case], object]) -> list[list[Case]]:
    groups = defaultdict(list)
    for case in cases:
        groups[key(case)].append(case)
    return list(groups.values())


def selection(case: Case) -> tuple[str, str, str]:
    """What picks it out: the suite can choose by number only, so some cases share a process."""
    return case.test[:4], case.words or (case.subtest and f"{case.subtest}:"), case.version


def fault_in(log: str, status: int | None, case: Case) -> str:
    """Why `case` did not pass, or nothing. Being skipped is not passing."""
    if status is None:
        return "it ran out of time"
    if f"= Test {case.test} PASSED =" not in log:
        if failure := re.search(r"### Test .* failed at .*\n(.*)", log):
            return failure[1][:200]
        said = re.search(rf"^\| {case.test} +\| +(\w+) \|.*?\|(.*)", log, re.MULTILINE)
        return f"{said[1].lower()}:{said[2]}" if said else f"exit status {status}"
    if case.subtest and not re.search(rf"\[ {case.subtest}:\d+.*: PASS ", log):
        return "the subtest did not run"
    return f"exit status {status}" if status else ""


@dataclass
class Run:
    """The tests of one scenario, on one cluster."""

    folder: Path
    scenario: str
    brokers: str
    options: argparse.Namespace

    def start(self, case: Case, home: Path) -> "subprocess.Popen[bytes]":
        number, subtests, version = selection(case)
        (home / "java").symlink_to(suite.TESTS / "java")
        settings = {
            "bootstrap.servers": self.brokers,
            "test.timeout.multiplier": self.options.patience,
        }
        (home / "test.conf").write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
        environment = {
            "PATH": os.environ["PATH"],
            "LD_LIBRARY_PATH": f"{suite.SOURCE}/src:{suite.SOURCE}/src-cpp",
            "KAFKA_PATH": str(self.folder / "scripts"),
            "BROKERS": self.brokers,
            "TEST_KAFKA_VERSION": version,
            "TESTS": number,
            "SUBTESTS": subtests,
            "CI": "" if self.options.timed else "true",  # It then only warns of a slow call.
            "TEST_DEBUG": os.environ.get("TEST_DEBUG", ""),
        }
        flags = ["-L", "-p1", "-s", self.scenario]  # No local tests, and one test at a time.
        if suite.is_known_issue(case.test):
            flags.append("-k")
        with (home / "log").open("wb") as log:
            return subprocess.Popen(
                [suite.TESTS / "test-runner", *flags],
                cwd=home,
                env={name: value for name, value in environment.items() if value},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def play(self, cases: Sequence[Case]) -> list[Case]:
        """Runs cases that have one selection, and returns those that failed."""
        home = self.folder / re.sub(r"\W+", "-", cases[0].name)
        home.mkdir()
        began, status = time.monotonic(), None
        process = self.start(cases[0], home)
        with suppress(subprocess.TimeoutExpired):
            status = process.wait(LIMIT_S * self.options.patience)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

        log = COLOUR.sub("", (home / "log").read_text(errors="replace"))
        faults = {case: fault_in(log, status, case) for case in cases}
        for case, fault in faults.items():
            line = f"{'FAILED' if fault else 'ok':6} {time.monotonic() - began:4.0f} s  {case.name}"
            notes = [fault, case.excuse and f"excused, {case.excuse}", fault and f"{home}/log"]
            sys.stdout.write("\n        ".join([line, *filter(None, notes)]) + "\n")
            sys.stdout.flush()
        if not any(faults.values()) and not self.options.keep:
            shutil.rmtree(home)
        return [case for case in cases if faults[case]]


def play_on_one_cluster(
    cases: Sequence[Case], folder: Path, options: argparse.Namespace
) -> list[Case]:
    """Runs cases that need the same kind of cluster, and returns those that failed."""
    scenario, alone = suite.scenario(cases[0].test), cases[0].alone
    nodes = folder / (f"{scenario}-alone" if alone else scenario)
    with targets.three_nodes(nodes, scenario, options.kafka) as brokers:
        run = Run(folder, scenario, brokers, options)
        with ThreadPoolExecutor(1 if alone else options.jobs) as pool:
            return list(chain(*pool.map(run.play, grouped(cases, selection))))


def play_all(cases: Sequence[Case], folder: Path, options: argparse.Namespace) -> list[Case]:
    """Returns those that failed."""
    (folder / "src").symlink_to(suite.SOURCE / "src")  # A test reads a schema from there.
    targets.write_scripts(folder / "scripts", suite.TESTS / "java")
    plan = grouped(cases, lambda case: (suite.scenario(case.test), case.alone))
    # Three of Kafka's nodes are enough for one machine.
    with ThreadPoolExecutor(1 if options.kafka else len(plan)) as pool:
        return list(chain(*pool.map(lambda some: play_on_one_cluster(some, folder, options), plan)))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/rdkafka/run", description=__doc__)
    add = parser.add_argument
    add("words", nargs="*", metavar="WORD", help="run only the tests whose names hold one of these")
    add("--kafka", action="store_true", help="run on Apache Kafka, instead of $LEAT")
    add("--excused", action="store_true", help="run excused tests too; their failures do not count")
    add("--timed", action="store_true", help="fail a test whose calls take longer than it expects")
    add("--keep", action="store_true", help="keep the logs of tests that pass too")
    add("--jobs", type=int, default=20, help="tests at a time (default: %(default)s)")
    add("--patience", type=float, default=3, help="multiplies time limits (default: %(default)s)")
    return parser.parse_args()


def main() -> int | str:
    options = parse_options()
    if os.getpid() != 1:
        return "this is not a namespace of its own: start with tests/rdkafka/run"
    # The end of the first process ends all the others in the namespace.
    signal.signal(signal.SIGINT, lambda *_: os._exit(128 + signal.SIGINT))
    try:
        listed = suite.read_cases(options.timed)
    except (ValueError, FileNotFoundError) as error:
        return str(error)
    named = [case for case in listed if any(word in case.name for word in options.words or [""])]
    cases = [case for case in named if options.excused or not case.excuse]
    if not cases:
        return "no test that must pass has such a name; --excused adds the others"

    folder = Path(tempfile.mkdtemp(prefix="leat-rdkafka-"))
    print(f"{len(cases)} tests on {'Kafka' if options.kafka else 'Leat'}, in {folder}", flush=True)
    failed = play_all(cases, folder, options)
    excused = Counter(case.excuse.partition(":")[0] for case in named if case.excuse)
    print(f"{len(cases) - len(failed)} passed and {len(failed)} failed; excused: {dict(excused)}")
    if not failed and not options.keep:
        shutil.rmtree(folder)
    broken = [case.name for case in failed if not case.excuse]
    return f"these must pass: {', '.join(broken)}" if broken else 0


if __name__ == "__main__":
    sys.exit(main())
