"""Runs library-checks, libleat's end-to-end tests in C, against Leat or Apache Kafka."""

import os
import signal
import socket
import subprocess
from pathlib import Path

from harness import PROGRAM, SANITIZER_MARKS, Broker, environment
from peers import Kafka

BUILD = Path(PROGRAM).parent
# These leave the broker alone. The suite "outages" kills and freezes it.
QUIET_SUITES = ("admin", "consuming", "groups", "producing")


def obey(order: str, broker: Broker | Kafka) -> None:
    if order == "kill":
        broker.kill()
    elif order == "start":
        broker.start()
    else:
        os.kill(broker.pid, {"freeze": signal.SIGSTOP, "thaw": signal.SIGCONT}[order])


def run_suite(suite: str, broker: Broker | Kafka, folder: Path) -> None:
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
            [BUILD / "library-checks"],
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
