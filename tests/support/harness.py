"""Real `leat` processes for tests and benchmarks. The program under test is $LEAT."""

import json
import os
import signal
import subprocess
import time
import unittest
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
Environment = Mapping[str, str | None]

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = str(Path(os.environ.get("LEAT", ROOT / "build" / "leat")).absolute())
# Only a failing test waits this long.
PATIENCE_SECONDS = 60
SANITIZER_MARKS = ("Sanitizer", "runtime error:")


def wait_for(condition: Callable[[], T], what: str = "the condition") -> T:
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


def data_file(name: str) -> Path:
    """A data set kept beside the checkout. Skips the test if it is absent."""
    path = Path(os.environ.get("LEAT_TEST_DATA", ROOT.parent / "shared" / "data")) / name
    if not path.exists():
        raise unittest.SkipTest(f"{path} is absent; set LEAT_TEST_DATA to the folder that holds it")
    return path


def environment(changes: Environment | None = None) -> dict[str, str]:
    """Ours without any LEAT_ variable, then `changes`, in which None removes a variable."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("LEAT_")}
    return {name: value for name, value in {**kept, **(changes or {})}.items() if value is not None}


class Output:
    """What a command wrote. `raw` is standard output as bytes."""

    raw: bytes
    stderr: str

    @property
    def stdout(self) -> str:
        return self.raw.decode(errors="surrogateescape")

    @property
    def lines(self) -> list[str]:
        """The whole lines of standard output."""
        return self.stdout.split("\n")[:-1]

    def json(self) -> Any:
        return json.loads(self.raw.decode())

    def json_lines(self) -> list[Any]:
        return [json.loads(line) for line in self.lines]

    def check_status(self, status: int, expected: int | None) -> None:
        assert not any(mark in self.stderr for mark in SANITIZER_MARKS), self.stderr
        assert expected in (None, status), f"exit status {status}, not {expected}: {self.stderr}"


class Result(Output):
    def __init__(self, done: "subprocess.CompletedProcess[bytes]") -> None:
        self.returncode = done.returncode
        self.raw = done.stdout or b""
        self.stderr = done.stderr.decode(errors="replace")


class Process(Output):
    """A command in the background. Its output goes to files, which can be read at any time."""

    def __init__(self, words: list[str], stem: Path, **options: Any) -> None:
        self._out, self._err = stem.with_suffix(".out"), stem.with_suffix(".err")
        with self._out.open("wb") as out, self._err.open("wb") as err:
            streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
            self.popen = subprocess.Popen(words, start_new_session=True, **{**streams, **options})

    @property
    def raw(self) -> bytes:  # type: ignore[override]
        return self._out.read_bytes()

    @property
    def stderr(self) -> str:  # type: ignore[override]
        return self._err.read_text(errors="replace")

    @property
    def running(self) -> bool:
        return self.popen.poll() is None

    def wait_until(self, condition: Callable[[], T], what: str = "the condition") -> T:
        """As wait_for(), but fails at once if the process ends first."""

        def check() -> T:
            running = self.running
            value = condition()
            assert value or running, f"exit {self.popen.returncode} before {what}: {self.stderr}"
            return value

        return wait_for(check, what)

    def wait(self, status: int | None = 0) -> int:
        self.check_status(self.popen.wait(PATIENCE_SECONDS), status)
        return int(self.popen.returncode)

    def stop(self, number: int = signal.SIGTERM, status: int | None = 0) -> int:
        self.popen.send_signal(number)
        return self.wait(status)

    def kill(self) -> None:
        """kill -9, with whatever it started."""
        if self.running:
            os.killpg(self.popen.pid, signal.SIGKILL)
        self.wait(None)


class Leat:
    """Runs commands in `folder`, with LEAT_BROKERS set to `address`."""

    def __init__(self, folder: Path, address: str) -> None:
        self.folder = folder
        self.address = address
        self.started: list[Process] = []
        self.launcher: list[str] = []  # What start() puts before the program.

    def _options(self, env: Environment | None) -> dict[str, Any]:
        changes = {"LEAT_BROKERS": self.address, **(env or {})}
        return {"cwd": self.folder, "env": environment(changes)}

    def __call__(
        self,
        *words: object,
        input: str | bytes = b"",
        status: int | None = 0,
        env: Environment | None = None,
        **options: Any,
    ) -> Result:
        """Runs a command to its end, and checks its exit status unless `status` is None."""
        done = subprocess.run(
            [PROGRAM, *map(str, words)],
            input=input.encode() if isinstance(input, str) else input,
            stderr=subprocess.PIPE,
            timeout=PATIENCE_SECONDS,
            check=False,
            **{"stdout": subprocess.PIPE, **self._options(env), **options},
        )
        result = Result(done)
        result.check_status(done.returncode, status)
        return result

    def fails(self, *words: object, status: int = 1, **options: Any) -> str:
        """Runs a command that must fail with one line on standard error, and returns the line."""
        message = self(*words, status=status, **options).stderr
        assert message.count("\n") == 1, message
        return message

    def start(self, *words: object, env: Environment | None = None, **options: Any) -> Process:
        """Starts a command, which is killed at the end of the test. `options` are Popen's."""
        stem = self.folder / f"process-{id(self):x}-{len(self.started)}"
        command = [*self.launcher, PROGRAM, *map(str, words)]
        process = Process(command, stem, **{**self._options(env), **options})
        self.started.append(process)
        return process

    def close(self) -> None:
        for process in self.started:
            process.kill()


class Broker:
    """`leat serve` on free ports, which it keeps across restarts. `leat` runs commands on it."""

    def __init__(
        self,
        folder: Path,
        settings: Mapping[str, object] | None = None,
        flags: tuple[object, ...] = (),
        env: Environment | None = None,
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.data = folder / "data"
        self.settings = dict(settings or {})
        self.flags = flags
        self.env = env
        self.address = "127.0.0.1:0"
        self.http = ""
        self.leat = Leat(folder, self.address)

    @property
    def port(self) -> int:
        return int(self.address.rpartition(":")[2])

    @property
    def pid(self) -> int:
        return self.process.popen.pid

    def launch(self, **options: Any) -> Process:
        """Starts it, and does not wait for the ready line."""
        words = ["serve", "--data", self.data, "--listen", self.address, *self.flags]
        if "--http" not in self.flags and self.port != 0:
            words += ["--http", self.http or "off"]
        for name, value in self.settings.items():
            words += ["--set", f"{name}={value}"]
        self.process = self.leat.start(*words, env=self.env, **options)
        return self.process

    def start(self, **options: Any) -> None:
        process = self.launch(**options)
        ready, *pairs = process.wait_until(lambda: process.lines, "the ready line")[0].split()
        assert ready == "ready", process.stdout
        addresses = dict(pair.split("=", 1) for pair in pairs)
        self.address = self.leat.address = addresses["kafka"]
        self.http = addresses.get("http", "")

    def kill(self) -> None:
        self.process.kill()

    def stop(self) -> None:
        """SIGTERM, after which it must exit 0: a sanitizer's report fails the test."""
        self.process.stop()

    def restart(self) -> None:
        """kill -9, then start again."""
        self.kill()
        self.start()

    def close(self) -> None:
        """Fails if the broker died by itself, unless the test has already seen how it ended."""
        try:
            if hasattr(self, "process") and self.process.popen.returncode is None:
                self.stop()
        finally:
            self.leat.close()
