"""Judges the history of a run. It knows nothing of Leat, and needs only the standard library.

    python3 tests/chaos/checker.py FOLDER

Each FOLDER/events/*.out is what one client process saw, an event a line; FOLDER/copies is for
copies.py. A VALUE is PRODUCER-NUMBER, with rising numbers. A TIME is in microseconds of the
machine's monotonic clock.

    sent      PARTITION VALUE             before it is given to the library
    acked     PARTITION VALUE OFFSET      OFFSET is -1 if the library does not know it
    unknown   PARTITION VALUE             it failed, and may be in the log
    refused   PARTITION VALUE             it failed, and is said not to be
    read      PARTITION VALUE OFFSET GROUP
    committed PARTITION GROUP OFFSET BEGAN ENDED
    attempted PARTITION GROUP OFFSET      a commit that failed, and may yet take effect
    fetched   PARTITION GROUP OFFSET BEGAN    a committed offset as the cluster gave it, or -1
    kept      PARTITION VALUE OFFSET      one pass over the whole topic, once all is healed
"""

import sys
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple, TypeVar

import copies

SHOWN_OF_EACH_RULE = 10

T = TypeVar("T")
Place = tuple[int, int]  # A partition and an offset.
Bookmark = tuple[str, int]  # A group and a partition.


class Violation(NamedTuple):
    rule: str
    detail: str


class Commit(NamedTuple):
    ended: int
    began: int
    offset: int


class History:
    def __init__(self, processes: Mapping[str, Iterable[str]]) -> None:
        self.counts: Counter[str] = Counter()
        self.sent: dict[str, int] = {}
        self.acked: set[str] = set()
        self.refused: set[str] = set()
        self.values: dict[Place, str] = {}
        self._places: dict[Place, Place] = {}  # One copy of each, for all the sets.
        self.conflicts: list[str] = []
        self.read: defaultdict[str, set[Place]] = defaultdict(set)
        self.passes: defaultdict[str, set[Place]] = defaultdict(set)
        self.commits: defaultdict[Bookmark, list[Commit]] = defaultdict(list)
        self.attempts: defaultdict[Bookmark, set[int]] = defaultdict(set)
        self.fetches: defaultdict[Bookmark, list[tuple[int, int]]] = defaultdict(list)
        for process, lines in processes.items():
            for line in lines:
                self._add(process, line)

    def _add(self, process: str, line: str) -> None:
        kind, number, name, *rest = line.split()
        partition, name = int(number), sys.intern(name)
        self.counts[kind] += 1
        match kind, rest:
            case "sent", []:
                self.sent[name] = partition
            case "acked", [offset]:
                self.acked.add(name)
                if int(offset) >= 0:
                    self._see(process, (partition, int(offset)), name)
            case "unknown", []:
                pass
            case "refused", []:
                self.refused.add(name)
            case "read", [offset, group]:
                self.read[group].add(self._see(process, (partition, int(offset)), name))
            case "kept", [offset]:
                self.passes[process].add(self._see(process, (partition, int(offset)), name))
            case "committed", [offset, began, ended]:
                self.commits[name, partition].append(Commit(int(ended), int(began), int(offset)))
            case "attempted", [offset]:
                self.attempts[name, partition].add(int(offset))
            case "fetched", [offset, began]:
                self.fetches[name, partition].append((int(began), int(offset)))
            case _:
                raise ValueError(f"{process} has a line that is no event: {line!r}")

    def _see(self, process: str, place: Place, value: str) -> Place:
        place = self._places.setdefault(place, place)
        first = self.values.setdefault(place, value)
        if first != value:
            self.conflicts.append(f"{at(place)} is {first}, and to {process} it is {value}")
        return place


def at(place: Place) -> str:
    return f"offset {place[1]} of partition {place[0]}"


def two_values(history: History) -> Iterable[str]:
    """Whoever is told of an offset is told the same."""
    return history.conflicts


def lost(history: History) -> Iterator[str]:
    """What was acknowledged, or was ever read, is in every pass."""
    for process, places in history.passes.items():
        for place in sorted(history.values.keys() - places):
            yield f"{process} lacks {history.values[place]}, at {at(place)}"
    for value in sorted(history.acked - set(history.values.values())):
        yield f"{value} was acknowledged, and is nowhere"


def duplicated(history: History) -> Iterator[str]:
    places: dict[str, Place] = {}
    for place, value in history.values.items():
        if places.setdefault(value, place) != place:
            yield f"{value} is at {at(places[value])} and at {at(place)}"


def reordered(history: History) -> Iterator[str]:
    """A producer's acknowledged records lie in a partition in the order in which it sent them."""
    newest: dict[tuple[str, int], int] = {}
    for place, value in sorted(history.values.items()):
        if value not in history.acked:
            continue
        producer, number = value.rsplit("-", 1)
        before = newest.get((producer, place[0]), -1)
        if int(number) < before:
            yield f"{value}, at {at(place)}, follows {producer}-{before}"
        newest[producer, place[0]] = int(number)


def invented(history: History) -> Iterator[str]:
    for place, value in history.values.items():
        if history.sent.get(value) != place[0]:
            yield f"{value}, at {at(place)}, was never sent there"
        elif value in history.refused:
            yield f"{value}, at {at(place)}, was said not to be written"


def skipped(history: History) -> Iterator[str]:
    """A group has read all that lies below its commits."""
    for (group, partition), commits in history.commits.items():
        for offset in range(max(commit.offset for commit in commits)):
            if (partition, offset) not in history.read[group]:
                yield f"{group} committed past {at((partition, offset))} without reading it"


def commit_went_back(history: History) -> Iterator[str]:
    """Consumers only go forward. So neither a look at a group's offset nor a further commit is
    below a commit that had ended before it began, unless a commit of unknown fate explains it."""
    for bookmark, unsorted in history.commits.items():
        commits = sorted(unsorted)
        ends = [commit.ended for commit in commits]
        floors = [-1, *accumulate((commit.offset for commit in commits), max)]
        seen = history.fetches[bookmark] + [(commit.began, commit.offset) for commit in commits]
        for began, offset in sorted(seen):
            floor = floors[bisect_left(ends, began)]
            if offset < floor and offset not in history.attempts[bookmark]:
                group, partition = bookmark
                yield f"{group} went from {floor} to {offset} on partition {partition}, at {began}"


def commit_invented(history: History) -> Iterator[str]:
    for bookmark, fetches in history.fetches.items():
        tried = {commit.offset for commit in history.commits.get(bookmark, ())}
        for offset in {offset for _, offset in fetches} - tried - history.attempts[bookmark] - {-1}:
            yield f"{bookmark[0]} never committed {at((bookmark[1], offset))}"


def proves_nothing(history: History) -> Iterator[str]:
    for kind in ("acked", "read", "committed", "fetched", "kept"):
        if history.counts[kind] == 0:
            yield f"there is no '{kind}' event"
    producers = {value.rsplit("-", 1)[0] for value in history.sent}
    for producer in producers - {value.rsplit("-", 1)[0] for value in history.acked}:
        yield f"nothing of {producer}'s was acknowledged"


RULES = (
    *(lost, duplicated, reordered, two_values, invented),
    *(skipped, commit_went_back, commit_invented, proves_nothing),
)


def check(history: T, rules: Iterable[Callable[[T], Iterable[str]]]) -> list[Violation]:
    return [Violation(rule.__name__, detail) for rule in rules for detail in rule(history)]


def lines_of(path: Path) -> Iterator[str]:
    with path.open() as lines:
        yield from lines


def processes_in(folder: Path) -> dict[str, Iterator[str]]:
    return {path.stem: lines_of(path) for path in sorted(folder.glob("*.out"))}


def main(folder: Path) -> int:
    history = History(processes_in(folder / "events"))
    transactions = copies.Copies(processes_in(folder / "copies"))
    for counts in (history.counts, transactions.counts):
        print(", ".join(f"{count} {kind}" for kind, count in sorted(counts.items())))
    broken: Counter[str] = Counter()
    for rule, detail in check(history, RULES) + check(transactions, copies.RULES):
        broken[rule] += 1
        if broken[rule] <= SHOWN_OF_EACH_RULE:
            print(f"{rule}: {detail}")
    print(f"broken rules: {dict(broken)}" if broken else "all rules hold")
    return 1 if broken else 0


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: checker.py FOLDER")
    sys.exit(main(Path(sys.argv[1])))
