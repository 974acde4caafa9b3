"""The checker of tests/chaos, on a sound history and on doctored copies of it."""

import subprocess
import sys

import pytest
from checker import RULES, History, check
from harness import ROOT

SOUND = {
    "producer": """
        sent 0 p-0, sent 0 p-1, sent 1 p-2, sent 0 p-3, sent 0 p-4, sent 0 p-5, sent 1 p-6
        acked 0 p-0 0, acked 0 p-1 1, acked 1 p-2 -1, unknown 0 p-3, refused 0 p-4
        acked 0 p-5 3, unknown 1 p-6""",
    "consumer": """
        read 0 p-0 0 g, committed 0 g 1 10 20, read 0 p-1 1 g, attempted 0 g 2
        read 0 p-3 2 g, committed 0 g 3 50 60""",
    "watcher": """
        fetched 0 g -1 15, fetched 0 g 1 25, fetched 0 g 1 55
        fetched 0 g 3 70, fetched 0 g 2 80""",
    "first": "kept 0 p-0 0, kept 0 p-1 1, kept 0 p-3 2, kept 0 p-5 3, kept 1 p-2 0",
    "second": "kept 1 p-2 0, kept 0 p-0 0, kept 0 p-1 1, kept 0 p-3 2, kept 0 p-5 3",
}

# The rule that must break, and no other, when each piece of text is replaced throughout.
DOCTORED = [
    ("lost", {"kept 0 p-5 3": ""}),
    ("lost", {"kept 0 p-3 2": ""}),  # Never acknowledged, but it was read.
    ("lost", {"kept 1 p-2 0": ""}),  # Acknowledged without an offset.
    ("lost", {"p-5 3, kept 1 p-2 0": "p-5 3"}),  # On one replica only.
    ("duplicated", {"kept 0 p-5 3": "kept 0 p-5 3, kept 0 p-5 4"}),
    ("reordered", {"p-0 0": "p-1 0", "p-1 1": "p-0 1"}),
    ("two_values", {"kept 1 p-2 0, kept 0": "kept 1 p-6 0, kept 0"}),
    ("invented", {"kept 0 p-5 3": "kept 0 p-5 3, kept 0 q-9 4"}),
    ("invented", {"kept 0 p-5 3": "kept 0 p-5 3, kept 0 p-4 4"}),  # It was refused.
    ("skipped", {"read 0 p-1 1 g": ""}),
    ("commit_went_back", {"fetched 0 g 3 70": "fetched 0 g 1 70"}),
    ("commit_went_back", {"fetched 0 g 1 25": "fetched 0 g -1 25"}),
    ("commit_went_back", {"3 50 60": "3 50 60, committed 0 g 1 61 62"}),
    ("commit_invented", {"fetched 0 g 3 70": "fetched 0 g 4 70"}),
    ("proves_nothing", {"sent 0 p-0": "sent 0 p-0, sent 0 q-0"}),
]


def history(changes):
    processes = {}
    for name, text in SOUND.items():
        for old, new in changes.items():
            text = text.replace(old, new)
        processes[name] = [line for line in text.replace("\n", ",").split(",") if line.strip()]
    return processes


def test_a_sound_history_breaks_no_rule():
    assert check(History(history({}))) == []


@pytest.mark.parametrize(("rule", "changes"), DOCTORED)
def test_a_doctored_history_breaks_its_rule(rule, changes):
    assert {violation.rule for violation in check(History(history(changes)))} == {rule}


def test_every_rule_is_shown_to_fail():
    assert {rule for rule, _ in DOCTORED} == {rule.__name__ for rule in RULES}


def test_an_empty_history_does_not_pass():
    assert {violation.rule for violation in check(History({}))} == {"proves_nothing"}


def test_the_program_names_the_lost_record_and_fails(tmp_path):
    for name, lines in history({"kept 0 p-5 3": ""}).items():
        (tmp_path / f"{name}.out").write_text("\n".join(lines) + "\n")
    command = [sys.executable, ROOT / "tests/chaos/checker.py", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert "lost: first lacks p-5, at offset 3 of partition 0" in done.stdout
