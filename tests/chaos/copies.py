"""Judges the transactions of a run, from what the clients recorded and nothing else.

A COPIER copies each record of one topic to the same partition of another, and commits its place in
the same transaction. It is also the name of its transactional id and of its group. Each process
that takes that id is a RUN, COPIER.NUMBER with rising numbers. A TRANSACTION is RUN.NUMBER, and the
VALUE of a copy is TRANSACTION:OFFSET, with the offset of the original.

    ready     RUN TIME                    it has taken the id
    copied    PARTITION VALUE             before it is given to the library
    asked     TRANSACTION TIME            before the commit
    confirmed TRANSACTION                 the commit succeeded
    undone    TRANSACTION                 the abort succeeded, after a failed commit or without one
    fenced    RUN                         its last event
    ends      PARTITION STABLE END        the last stable offset and the end, once all is over

`read`, `kept` and `fetched` are as in checker.py, from read_committed consumers of the copies.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

Place = tuple[int, int]  # A partition and an offset.


class Copy(NamedTuple):
    partition: int
    transaction: str
    original: int

    @property
    def copier(self) -> str:
        return self.transaction.split(".")[0]

    def __str__(self) -> str:
        return f"{self.transaction}:{self.original} in partition {self.partition}"


def copy_of(partition: str, value: str) -> Copy:
    transaction, original = value.split(":")
    return Copy(int(partition), transaction, int(original))


class Copies:
    def __init__(self, processes: Mapping[str, Iterable[str]]) -> None:
        self.counts: Counter[str] = Counter()
        self.ready: dict[str, int] = {}
        self.copied: set[Copy] = set()
        self.asked: dict[str, int] = {}
        self.confirmed: set[str] = set()
        self.undone: set[str] = set()
        self.ends: list[tuple[int, int, int]] = []
        self.seen: set[Copy] = set()
        self.readers: defaultdict[str, dict[Place, Copy]] = defaultdict(dict)
        self.passes: defaultdict[str, dict[Place, Copy]] = defaultdict(dict)
        self.fetches: defaultdict[tuple[str, int], list[int]] = defaultdict(list)
        for process, lines in processes.items():
            for line in lines:
                self._add(process, line)
        self.committed = self.confirmed | {copy.transaction for copy in self.seen}

    def _add(self, process: str, line: str) -> None:
        words = line.split()
        self.counts[words[0]] += 1
        match words:
            case "ready", run, time:
                self.ready[run] = int(time)
            case "copied", partition, value:
                self.copied.add(copy_of(partition, value))
            case "asked", transaction, time:
                self.asked[transaction] = int(time)
            case "confirmed", transaction:
                self.confirmed.add(transaction)
            case "undone", transaction:
                self.undone.add(transaction)
            case "ends", partition, stable, end:
                self.ends.append((int(partition), int(stable), int(end)))
            case "read", partition, value, offset, group:
                self._see(self.readers[group], int(offset), copy_of(partition, value))
            case "kept", partition, value, offset:
                self._see(self.passes[process], int(offset), copy_of(partition, value))
            case "fetched", partition, group, offset, _:
                self.fetches[group, int(partition)].append(int(offset))
            case "fenced" | "committed" | "attempted", *_:
                pass
            case _:
                raise ValueError(f"{process} has a line that is no event: {line!r}")

    def _see(self, view: dict[Place, Copy], offset: int, copy: Copy) -> None:
        self.seen.add(copy)
        view[copy.partition, offset] = copy


def aborted_read(history: Copies) -> Iterator[str]:
    """A reader gets only what was written in a transaction that its producer meant to commit."""
    for copy in sorted(history.seen):
        if copy not in history.copied:
            yield f"{copy} was never sent"
        elif copy.transaction in history.undone:
            yield f"{copy} was aborted"
        elif copy.transaction not in history.asked:
            yield f"{copy} was never committed"


def torn(history: Copies) -> Iterator[str]:
    """A transaction that was confirmed, or of which anything was read, is whole in every pass."""
    due = {copy for copy in history.copied if copy.transaction in history.committed}
    for process, kept in history.passes.items():
        for copy in sorted(due - set(kept.values())):
            yield f"{process} lacks {copy}"


def views_differ(history: Copies) -> Iterator[str]:
    """As far as a reader came, it got just what each pass did."""
    for group, read in history.readers.items():
        reached = dict(sorted(read))
        for process, kept in history.passes.items():
            for place in sorted(read.keys() | kept.keys()):
                if place[1] <= reached.get(place[0], -1) and read.get(place) != kept.get(place):
                    got, held = read.get(place, "nothing"), kept.get(place, "nothing")
                    yield f"at offset {place[1]}, {group} got {got} and {process} {held}"


def not_exactly_once(history: Copies) -> Iterator[str]:
    """Each copier's records are the originals, in order, with none missing and none twice."""
    for process, kept in history.passes.items():
        due: Counter[tuple[str, int]] = Counter()
        for _, copy in sorted(kept.items()):
            if copy.original != due[copy.copier, copy.partition]:
                yield f"{process} has {copy} in place of {due[copy.copier, copy.partition]}"
            due[copy.copier, copy.partition] = copy.original + 1


def offset_astray(history: Copies) -> Iterator[str]:
    """A copier's offset is always where a committed transaction left it, and finally the last."""
    stops = {(copy.transaction, copy.partition): copy for copy in sorted(history.copied)}
    allowed: defaultdict[tuple[str, int], set[int]] = defaultdict(lambda: {-1})
    for copy in stops.values():
        if copy.transaction in history.committed:
            allowed[copy.copier, copy.partition].add(copy.original + 1)
    for copier, partition in sorted(allowed.keys() | history.fetches.keys()):
        offsets, due = history.fetches[copier, partition], allowed[copier, partition]
        for offset in sorted(set(offsets) - due):
            yield f"no commit of {copier}'s left partition {partition} at {offset}"
        if offsets[-1:] != [max(due)]:
            yield f"{copier} ends at {offsets[-1:]} in partition {partition}, not at {max(due)}"


def unfenced(history: Copies) -> Iterator[str]:
    """Once a successor has the id, no commit that is asked for succeeds."""
    for transaction in sorted(history.committed & history.asked.keys()):
        copier, run, _ = transaction.split(".")
        successor = f"{copier}.{int(run) + 1}"
        if successor in history.ready and history.ready[successor] < history.asked[transaction]:
            yield f"{transaction} committed after {successor} had taken the id"


def hanging(history: Copies) -> Iterator[str]:
    for partition, stable, end in history.ends:
        if stable != end:
            yield f"partition {partition} stays stable up to {stable}, and ends at {end}"


def too_few_transactions(history: Copies) -> Iterator[str]:
    for kind in ("confirmed", "undone", "fenced", "read", "kept", "fetched", "ends"):
        if history.counts[kind] == 0:
            yield f"there is no '{kind}' event"
    copiers = {run.split(".")[0] for run in history.ready}
    for copier in copiers - {transaction.split(".")[0] for transaction in history.confirmed}:
        yield f"no commit of {copier}'s succeeded"


RULES = (
    *(aborted_read, torn, views_differ, not_exactly_once),
    *(offset_astray, unfenced, hanging, too_few_transactions),
)
