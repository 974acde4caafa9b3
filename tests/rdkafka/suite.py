"""What librdkafka's suite holds, read from its source, and what expected.toml says of each test."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import peers

SOURCE = peers.HOME / "rdkafka-suite"
TESTS = SOURCE / "tests"
EXPECTED = Path(__file__).with_name("expected.toml")
KAFKA_VERSION = "4.2.0"

CASE = re.compile(r"(\w+)(?:/(\w+))?(?: \((.+)\))?(?: as ([\d.]+))?")
TABLE_ROW = re.compile(r"\b_TEST\(\s*(\d{4}_\w+),(.*?)(?=\b_TEST\(|\{NULL\})", re.DOTALL)
FUNCTION = re.compile(r"^(?:\w+ )*(\w+)\([^;{]*\) \{$(.*?)^\}", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Case:
    """A line of expected.toml, which says what the parts of a name mean."""

    name: str
    test: str
    subtest: str
    words: str
    version: str
    excuse: str  # Empty if it must pass.
    alone: bool

    @staticmethod
    def parse(name: str, excuse: str = "", alone: bool = False) -> "Case":
        match = CASE.fullmatch(name)
        if match is None:
            raise ValueError(f"{EXPECTED.name}: '{name}' does not name a test")
        test, subtest, words, version = match.groups("")
        return Case(name, test, subtest, words, version or KAFKA_VERSION, excuse, alone)


@cache
def table() -> dict[str, str]:
    """For each test that needs a broker and runs unattended, its row in test.c."""
    if not (TESTS / "test-runner").exists():
        raise FileNotFoundError(f"{SOURCE} is missing: run tools/peers rdkafka-suite")
    return {
        test: flags
        for test, flags in TABLE_ROW.findall((TESTS / "test.c").read_text())
        if "TEST_F_LOCAL" not in flags and "TEST_F_MANUAL" not in flags
    }


def scenario(test: str) -> str:
    """The kind of cluster that it needs."""
    return "noautocreate" if "noautocreate" in table()[test] else "default"


def is_known_issue(test: str) -> bool:
    """The suite runs such a test only when it is asked to."""
    return re.search(r"TEST_F_KNOWN_ISSUE\b", table()[test]) is not None


def subtests(test: str) -> set[str]:
    """The functions that `test` reaches and that the suite can run by themselves."""
    (source,) = TESTS.glob(f"{test[:4]}-*.c*")
    bodies = dict(FUNCTION.findall(source.read_text()))
    reached, pending = set(), [f"main_{test}"]
    while pending:
        function = pending.pop()
        reached.add(function)
        pending += set(re.findall(r"\w+", bodies[function])) & bodies.keys() - reached
    return {function for function in reached if "SUB_TEST" in bodies[function]}


def read_cases(timed: bool) -> list[Case]:
    """Raises ValueError unless the list and the suite name the same tests."""
    listed = tomllib.loads(EXPECTED.read_text())
    cases = [Case.parse(name) for name in listed["must_pass"]]
    cases += [Case.parse(name, alone=True) for name in listed["must_pass_alone"]]
    untimed = "" if timed else "timed: it skips itself without --timed"
    cases += [Case.parse(name, untimed) for name in listed["must_pass_timed"]]
    for kind, causes in listed["excused"].items():
        cases += [Case.parse(name, f"{kind}: {cause}") for name, cause in causes.items()]

    split = {case.test for case in cases if case.subtest} & table().keys()
    held = {(test, "") for test in table().keys() - split}
    held |= {(test, subtest) for test in split for subtest in subtests(test)}
    named = {(case.test, case.subtest) for case in cases}
    names = [case.name for case in cases]
    faults = {
        "neither must pass nor are excused": {"/".join(filter(None, k)) for k in held - named},
        "are not in the suite": {"/".join(filter(None, key)) for key in named - held},
        "are listed twice": {name for name in names if names.count(name) > 1},
    }
    for what, found in faults.items():
        if found:
            raise ValueError(f"{EXPECTED.name}: these {what}: {', '.join(sorted(found))}")
    return cases
