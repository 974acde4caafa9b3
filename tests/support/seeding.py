"""Putting exact records into chosen partitions, and asking where a group stands."""

import struct
from collections.abc import Sequence

from batches import SOME_TIME_MS, Record, build
from frames import Connection, Cursor, Error, header, string
from harness import Leat

MINUTE_MS = 60_000


def append(leat: Leat, topic: str, partition: int, records: Sequence[Record]) -> None:
    """As one batch, by a Produce request of version 3 that owes nothing to libleat."""
    batch = build(records)
    request = header(0, 3) + struct.pack(">hhii", -1, -1, 30_000, 1) + string(topic)
    request += struct.pack(">iii", 1, partition, len(batch)) + batch
    with Connection(leat.address) as connection:
        reply = Cursor(connection.exchange(request) or b"")
    reply.take(4 + 4 + len(string(topic)) + 4 + 4)
    assert Error(reply.integer(2)) == Error.NONE


def values(partition: int, offsets: range) -> list[str]:
    """What numbered() puts at these offsets."""
    return [f"p{partition}-{offset}" for offset in offsets]


def numbered(partition: int, offsets: range) -> list[Record]:
    """Offset N is timed N minutes after SOME_TIME_MS, which is 2023-11-14T22:13:20Z."""
    return [
        Record(value.encode(), time_ms=SOME_TIME_MS + offset * MINUTE_MS)
        for offset, value in zip(offsets, values(partition, offsets), strict=True)
    ]


def fill(leat: Leat, topic: str, *counts: int) -> None:
    """Creates a topic with a partition for each count, holding that many numbered() records."""
    leat("topic", "create", topic, "-p", len(counts))
    for partition, count in enumerate(counts):
        if count > 0:
            append(leat, topic, partition, numbered(partition, range(count)))


def committed(leat: Leat, group: str, topic: str = "orders") -> dict[int, int]:
    """By partition, for those that have a commit."""
    result = leat("group", "describe", group, "--json", status=None)
    if "there is no group" in result.stderr:
        return {}
    rows = [row for row in result.json()["offsets"] if row["topic"] == topic]
    return {row["partition"]: row["committed"] for row in rows if row["committed"] is not None}


def shares(leat: Leat, group: str) -> list[int]:
    """How many partitions each member has, in rising order, or nothing unless it is stable."""
    result = leat("group", "describe", group, "--json", status=None)
    if result.returncode != 0 or result.json()["state"] != "Stable":
        return []
    return sorted(member["partitions"] for member in result.json()["members"])
