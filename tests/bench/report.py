"""Judging figures against their targets, and printing them as aligned Markdown tables."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from session import Runs


@dataclass(frozen=True)
class Target:
    """Met if any one of the terms that are set holds."""

    times_peer: float | None = None
    within_floor: float | None = None
    limit: float | None = None


@dataclass(frozen=True)
class Line:
    """One figure of one workload. Of the contenders whose names start "floor", the best counts."""

    row: str
    title: str
    runs: Runs
    key: str
    unit: str
    target: Target
    ours: str = "Leat"
    peer: str = "Kafka"
    # False where the peer's figure is only shown, because a ratio to it would mean nothing.
    contested: bool = True

    @property
    def more_is_better(self) -> bool:
        """True of rates; all else is a cost."""
        return self.unit.endswith(("/s", "/CPU-s"))

    def values(self, contender: str) -> list[float]:
        return [sample[self.key] for sample in self.runs.get(contender, []) if self.key in sample]

    def lead_over(self, figure: float) -> float:
        """How many times better than `figure` ours is."""
        ours = median(self.values(self.ours))
        larger, smaller = (ours, figure) if self.more_is_better else (figure, ours)
        return larger / smaller if smaller > 0 else math.inf

    @property
    def floor(self) -> list[float]:
        floors = [self.values(name) for name in self.runs if name.startswith("floor")]
        return (max if self.more_is_better else min)(floors, key=median) if floors else []

    @property
    def times_peer(self) -> float | None:
        values = self.values(self.peer)
        return self.lead_over(median(values)) if values and self.contested else None

    @property
    def times_floor(self) -> float | None:
        return 1 / self.lead_over(median(self.floor)) if self.floor else None

    def terms(self) -> dict[str, bool | None]:
        """Each term of the target in words, and whether it holds, if that was measured."""
        target, peer, floor = self.target, self.times_peer, self.times_floor
        terms: dict[str, bool | None] = {}
        if target.times_peer is not None:
            factor = "ahead of" if target.times_peer == 1 else f"{target.times_peer:g}x"
            terms[f"{factor} {self.peer}"] = None if peer is None else peer >= target.times_peer
        if target.within_floor is not None:
            words = f"within {target.within_floor:g}x of the floor"
            terms[words] = None if floor is None else floor <= target.within_floor
        if target.limit is not None:
            words = f"at {'least' if self.more_is_better else 'most'} {number(target.limit)}"
            terms[words] = self.lead_over(target.limit) >= 1
        return terms

    @property
    def verdict(self) -> str:
        if not self.terms():
            return "no target"
        if self.times_peer is not None and self.times_peer < 1:
            return "MISSED: behind"
        holds = self.terms().values()
        return "met" if any(holds) else "not judged" if None in holds else "MISSED"


def number(value: float) -> str:
    """To three figures, with k or M."""
    value = float(f"{value:.3g}")
    if abs(value) >= 1e6:
        return f"{value / 1e6:g} M"
    return f"{value / 1e3:g} k" if abs(value) >= 1e4 else f"{value:g}"


def with_spread(values: Sequence[float]) -> str:
    """The median, and the range of the runs as a share of it."""
    if not values:
        return ""
    middle = median(values)
    if len(values) == 1 or middle == 0:
        return number(middle)
    return f"{number(middle)} ({(max(values) - min(values)) / abs(middle):.0%})"


def times(ratio: float | None) -> str:
    if ratio is None or math.isinf(ratio):
        return ""
    return f"{float(f'{ratio:.3g}'):,g}x"


def table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(heading, *rows, strict=True)]
    rule = ["-" * width for width in widths]
    return "\n".join(
        "| " + " | ".join(map(str.ljust, cells, widths)) + " |" for cells in (heading, rule, *rows)
    )


def results(lines: Sequence[Line]) -> str:
    heading = "#|Workload|Unit|Leat|Peer|Floor|Lead on peer|Cost over floor|Target|Verdict"
    rows = [
        (
            line.row,
            line.title,
            line.unit,
            with_spread(line.values(line.ours)),
            with_spread(line.values(line.peer)),
            with_spread(line.floor),
            times(line.times_peer),
            times(line.times_floor),
            ", or ".join(line.terms()),
            line.verdict,
        )
        for line in lines
    ]
    return table(heading.split("|"), rows)


DETAILS = {
    "per_s": "Records/s",
    "p99_us": "p99, us",
    "rss_mb": "RSS, MB",
    "cpu_s": "CPU-s",
    "client_cpu_s": "Generator's CPU-s",
    "machine_cpu_s": "Machine's CPU-s",
    "seconds": "Seconds",
}


def details(lines: Sequence[Line]) -> str:
    """The medians of what else was measured, once for each set of runs under load."""
    first_lines = {id(line.runs): line for line in reversed(lines)}
    rows = [
        [line.row, line.title, contender]
        + [number(median(run[key] for run in runs)) if key in runs[0] else "" for key in DETAILS]
        for line in lines
        if first_lines[id(line.runs)] is line
        for contender, runs in line.runs.items()
        if "per_s" in runs[0]
    ]
    return table(["#", "Workload", "Contender", *DETAILS.values()], rows) if rows else ""
