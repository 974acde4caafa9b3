"""Runs library-checks, libleat's end-to-end tests in C, against Leat or Apache Kafka."""

import os
import signal
import socket
import subprocess
from pathlib import Path

from harness import PROGRAM, SANITIZER_MARKS, Broker, Leat, Process, environment, wait_for
from peers import Kafka

BUILD = Path(PROGRAM).parent
# These leave the broker alone. The suites "outages" and "transactions" kill it.
QUIET_SUITES = ("admin", "consuming", "groups", "inspecting", "producing")
# Those of job-runtime-checks.
JOB_SUITES = ("changes", "inputs", "recovery")


def obey(order: str, broker: Broker | Kafka) -> None:
    if order == "kill":
        broker.kill()
    elif order == "start":
        broker.start()
    else:
        os.kill(broker.pid, {"freeze": signal.SIGSTOP, "thaw": signal.SIGCONT}[order])


def run_suite(
    suite: str, broker: Broker | Kafka, folder: Path, program: str = "library-checks"
) -> None:
    """Carries out the tests' orders to the broker until the program ends."""
    ours, theirs = socket.socketpair()
    variables = {
        "CK_RUN_SUITE": suite,
        "LEAT_TEST_BROKERS": broker.address,
        "LEAT_TEST_CONTROL_FD": str(theirs.fileno()),
    }
    log = folder / f"{suite}.log"
    with ours, theirs, log.open("wb") as output, ours.makefile() as orders:
        process = subprocess.Popen(
            [BUILD / program],
            env=environment(variables),
            pass_fds=[theirs.fileno()],
            stdout=output,
            stderr=output,
        )
        theirs.close()
        try:
            for order in orders:
                obey(order.strip(), broker)
                ours.sendall(b".")
            status = process.wait()
        finally:
            process.kill()
            process.wait()
    report = log.read_text(errors="replace")
    assert status == 0 and not any(mark in report for mark in SANITIZER_MARKS), report


def check_transform_example(broker: Broker | Kafka, leat: Leat, folder: Path) -> None:
    """A second run takes the id of the first, and then its partitions, in the midst of the work."""
    sent: list[str] = []

    def start(run: str) -> Process:
        words = [broker.address, "lower", "upper", "shouting", "shouter"]
        return Process([str(BUILD / "client" / "examples" / "transform"), *words], folder / run)

    def feed() -> None:
        lines = [f"line {len(sent) + number}" for number in range(3000)]
        leat("produce", "lower", input="".join(f"{line}\n" for line in lines))
        sent.extend(lines)

    def first_has_ended() -> bool:
        feed()
        return runs[0].popen.poll() is not None

    def copied() -> list[str]:
        return leat("consume", "upper", "--until", "end").lines

    leat("topic", "create", "lower", "-p", 3)
    leat("topic", "create", "upper", "-p", 3)
    runs = [start("first")]
    try:
        feed()
        wait_for(copied, "the first commit")
        runs.append(start("second"))
        wait_for(first_has_ended, "the first to be fenced")
        assert "no more transactions" in runs[0].stderr
        wait_for(lambda: len(copied()) >= len(sent), "every record")
        runs[1].stop(signal.SIGINT)
    finally:
        for run in runs:
            run.kill()
    assert sorted(copied()) == sorted(line.upper() for line in sent)
