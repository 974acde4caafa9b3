"""The input of the stream workloads, and the check of their results. sales.h describes both."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from measure import Program, Sample, command, expect, run, write_back
from session import Session, Topic

DAY_S = 86_400
# Results carry their event time, so it must be recent or a broker's retention would delete them.
START_MS = (int(time.time()) // DAY_S - 1) * DAY_S * 1000


def sales_tool(session: Session, *words: str, **arguments: object) -> list[str]:
    return command(session.programs / "bench-sales", *words, **arguments)


def start_pipeline(session: Session, mode: str, **arguments: object) -> Program:
    return Program(command(session.programs / "bench-pipeline", mode, **arguments))


def start_job(session: Session, source: Topic, output: Topic, **arguments: object) -> Program:
    """The job has its output's name."""
    topics = {"broker": source.broker.address, "input": source.name, "output": output.name}
    return start_pipeline(session, "job", **topics, **arguments)


def ask_topic(session: Session, mode: str, topic: Topic, **arguments: object) -> list[str]:
    return sales_tool(session, mode, broker=topic.broker.address, topic=topic.name, **arguments)


def read_results(session: Session, topic: Topic, **arguments: object) -> Sample:
    return run(ask_topic(session, "topic", topic, **arguments))


def check(who: str, given: Sample, expected: Sample) -> None:
    """Takes the checksum out of `given`, since it is no figure."""
    expect(expected["results"] > 0, "the model gives no results, so nothing would be checked")
    expect(
        (given["results"], given.pop("checksum")) == (expected["results"], expected["checksum"]),
        f"{who} gave {given['results']} results, and not the model's {expected['results']}"
        if given["results"] != expected["results"]
        else f"{who} gave results that differ from the model's",
    )


@dataclass(frozen=True)
class Sales:
    session: Session
    items: int
    per_s: int
    in_turn: bool = False
    fresh_ms: int = 0

    def arguments(self, rows: range) -> dict[str, object]:
        return {
            "from": rows.start,
            "until": rows.stop,
            "start_ms": START_MS,
            "per_s": self.per_s,
            "items": self.items,
            "in_turn": int(self.in_turn),
            "fresh_ms": self.fresh_ms,
        }

    def send(self, rows: range, topic: Topic, at_once: bool = False) -> None:
        """With `at_once`, a job sees none of them until all are there."""
        run(ask_topic(self.session, "send", topic, at_once=int(at_once), **self.arguments(rows)))

    @contextmanager
    def file(self, rows: range) -> Iterator[Path]:
        """In the page cache, with nothing left to write back."""
        folder = self.session.new_folder()
        folder.mkdir()
        path = folder / "sales.jsonl"
        try:
            run(sales_tool(self.session, "write", file=path, **self.arguments(rows)))
            write_back(folder)
            yield path
        finally:
            path.unlink(missing_ok=True)

    def model(self, rows: range, **query: object) -> Sample:
        return run(sales_tool(self.session, "model", **self.arguments(rows), **query))
