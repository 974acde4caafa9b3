"""The checker of tests/chaos, on a sound history and on doctored copies of it."""

import subprocess
import sys

import copies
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


# One commit, one abort, a commit whose answer never came, one that was fenced, and the successor's.
SOUND_COPIES = {
    "old": """
        ready c.1 10, copied 0 c.1.1:0, copied 0 c.1.1:1, copied 1 c.1.1:0, asked c.1.1 20
        confirmed c.1.1, copied 0 c.1.2:2, undone c.1.2
        copied 0 c.1.3:2, copied 1 c.1.3:1, asked c.1.3 30
        copied 0 c.1.4:3, copied 0 c.1.4:4, asked c.1.4 50, fenced c.1""",
    "new": "ready c.2 40, copied 0 c.2.1:3, asked c.2.1 60, confirmed c.2.1",
    "reader": "read 0 c.1.1:0 0 g, read 0 c.1.1:1 1 g, read 0 c.1.3:2 5 g, committed 0 g 6 1 2",
    "watcher": "fetched 0 c -1 5, fetched 0 c 2 25, fetched 0 c 4 70, fetched 1 c 2 70",
    "pass": """
        kept 0 c.1.1:0 0, kept 0 c.1.1:1 1, kept 0 c.1.3:2 5, kept 0 c.2.1:3 10
        kept 1 c.1.1:0 0, kept 1 c.1.3:1 2, ends 0 12 12, ends 1 4 4""",
}

DOCTORED_COPIES = [
    ("aborted_read", {"asked c.1.3 30": ""}),
    ("aborted_read", {"asked c.1.3 30": "asked c.1.3 30, undone c.1.3"}),
    ("aborted_read", {"copied 0 c.1.1:0": ""}),
    ("torn", {"kept 0 c.2.1:3 10": ""}),  # It was confirmed.
    ("torn", {"kept 1 c.1.3:1 2": ""}),  # It was not, but its other record shows.
    ("views_differ", {"read 0 c.1.1:1 1 g": ""}),
    ("views_differ", {"c.1.3:2 5 g": "c.1.3:2 4 g"}),
    ("not_exactly_once", {"c.2.1:3": "c.2.1:2", "fetched 0 c 4": "fetched 0 c 3"}),
    ("not_exactly_once", {"c.2.1:3": "c.2.1:4", "fetched 0 c 4": "fetched 0 c 5"}),
    ("offset_astray", {"fetched 0 c 2 25": "fetched 0 c 1 25"}),  # Inside a transaction.
    ("offset_astray", {"fetched 0 c 2 25": "fetched 0 c 5 25"}),  # From one that failed.
    ("offset_astray", {"fetched 0 c 4 70": "fetched 0 c 3 70"}),  # The last commit's is lost.
    ("offset_astray", {"fetched 1 c 2 70": ""}),
    ("unfenced", {"asked c.1.3 30": "asked c.1.3 45"}),
    ("hanging", {"ends 1 4 4": "ends 1 4 5"}),
    ("too_few_transactions", {"fenced c.1": ""}),
    ("too_few_transactions", {"ready c.1 10": "ready c.1 10, ready d.1 10"}),
]


def history(changes, sound=SOUND):
    processes = {}
    for name, text in sound.items():
        for old, new in changes.items():
            text = text.replace(old, new)
        processes[name] = [line for line in text.replace("\n", ",").split(",") if line.strip()]
    return processes


def broken_rules(events, transactions):
    violations = check(History(events), RULES) + check(copies.Copies(transactions), copies.RULES)
    return {violation.rule for violation in violations}


def test_a_sound_history_breaks_no_rule():
    assert broken_rules(history({}), history({}, SOUND_COPIES)) == set()


@pytest.mark.parametrize(("rule", "changes"), DOCTORED)
def test_a_doctored_history_breaks_its_rule(rule, changes):
    assert broken_rules(history(changes), history({}, SOUND_COPIES)) == {rule}


@pytest.mark.parametrize(("rule", "changes"), DOCTORED_COPIES)
def test_doctored_transactions_break_their_rule(rule, changes):
    assert broken_rules(history({}), history(changes, SOUND_COPIES)) == {rule}


def test_every_rule_is_shown_to_fail():
    shown = {rule for rule, _ in DOCTORED + DOCTORED_COPIES}
    assert shown == {rule.__name__ for rule in RULES + copies.RULES}


def test_an_empty_history_does_not_pass():
    assert broken_rules({}, {}) == {"proves_nothing", "too_few_transactions"}


def test_the_program_names_the_lost_records_and_fails(tmp_path):
    events = history({"kept 0 p-5 3": ""})
    transactions = history({"kept 0 c.2.1:3 10": ""}, SOUND_COPIES)
    for topic, processes in (("events", events), ("copies", transactions)):
        (tmp_path / topic).mkdir()
        for name, lines in processes.items():
            (tmp_path / topic / f"{name}.out").write_text("\n".join(lines) + "\n")
    command = [sys.executable, ROOT / "tests/chaos/checker.py", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert "lost: first lacks p-5, at offset 3 of partition 0" in done.stdout
    assert "torn: pass lacks c.2.1:3 in partition 0" in done.stdout
