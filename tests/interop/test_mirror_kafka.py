"""`leat mirror` from Apache Kafka to Leat, and back."""

from contextlib import closing

import pytest
from batches import Record
from harness import Broker, Leat, wait_for
from logs import numbers, produce, read
from mirroring import (
    await_copy,
    bounds,
    commit,
    contents,
    described,
    reader,
    send,
    send_every_codec,
    transact,
    transactor,
    without_offsets,
    writer,
)
from peers import Kafka
from seeding import append, committed, fill, numbered

SETTINGS = {
    "group.initial.rebalance.delay.ms": 0,
    "offsets.topic.num.partitions": 2,
    "transaction.state.log.num.partitions": 2,
    "log.cleaner.backoff.ms": 100,
    "log.retention.ms": -1,
}


@pytest.fixture(scope="module")
def kafka_address(tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("kafka"), SETTINGS) as kafka:
        yield kafka.address


@pytest.fixture
def kafka(tmp_path, kafka_address):
    with closing(Leat(tmp_path, kafka_address)) as commands:
        yield commands


@pytest.fixture
def leat(tmp_path):
    with closing(Broker(tmp_path / "leat", SETTINGS)) as broker:
        broker.start()
        yield broker.leat


def work(address, group, topic, count, meanwhile=lambda: None):
    """A member reads so many records from the group's commit on, commits, and leaves."""
    seen = []

    def has_enough():
        meanwhile()
        for message in consumer.consume(count - len(seen), 0.05):
            assert not message.error()
            seen.append((message.partition(), message.offset()))
        return len(seen) == count

    with reader(address, group, **{"auto.offset.reset": "earliest"}) as consumer:
        consumer.subscribe([topic])
        wait_for(has_enough, f"{count} records")
        consumer.commit(asynchronous=False)
    return seen


def test_a_live_move_from_kafka_with_a_group_that_switches_over(kafka, leat):
    kafka("topic", "create", "orders", "-p", 3, "--set", "segment.ms=123456")
    send_every_codec(kafka.address, "orders", 3)
    kafka("topic", "trim", "orders", "--before", 27)
    producer = transactor(kafka.address, "orders")

    def traffic():
        transact(producer, "orders", 3, "commit", "abort")

    words = ("mirror", "--from", kafka.address, "orders")
    mirror = leat.start(*words)
    seen = work(kafka.address, "billing", "orders", 240, traffic)
    mirror.kill()
    mirror = leat.start(*words)
    wait_for(lambda: traffic() or committed(leat, "billing") == committed(kafka, "billing"))
    for _ in range(5):
        traffic()
    seen += work(leat.address, "billing", "orders", 30, traffic)

    traffic()
    leat(*words, "--promote")
    mirror.wait()
    assert bounds(leat, "orders") == bounds(kafka, "orders")
    assert contents(leat.address, "orders", "read_uncommitted") == contents(kafka.address, "orders")
    settings = described(leat, "orders")["settings"]
    assert settings["segment.ms"] == "123456"

    send(writer(leat.address, "orders"), "orders", "moved", 5, 3)
    everything = [
        (p, r.offset) for p, rs in enumerate(contents(leat.address, "orders")) for r in rs
    ]
    seen += work(leat.address, "billing", "orders", len(everything) - len(seen))
    assert sorted(seen) == everything


def test_gaps_of_kafkas_cleaner_and_its_append_times_are_kept(kafka, leat):
    settings = ["cleanup.policy=compact", "segment.ms=1", "min.cleanable.dirty.ratio=0"]
    settings += ["message.timestamp.type=LogAppendTime"]
    kafka("topic", "create", "prices", *(word for s in settings for word in ("--set", s)))
    append(kafka, "prices", 0, [Record(b"old", b"b"), Record(b"kept", b"a"), Record(None, b"c")])

    def is_compacted():
        append(kafka, "prices", 0, [Record(b"new", b"b")])
        return read(kafka, "prices")[0] == "kept"

    wait_for(is_compacted, "compaction")
    kafka("topic", "alter", "prices", "--set", "cleanup.policy=delete")
    mirror = leat.start("mirror", "--from", kafka.address, "prices")
    await_copy(kafka, leat, "prices")
    mirror.stop()
    copied = contents(leat.address, "prices")[0]
    assert [seen.offset for seen in copied[:2]] == [1, 2]
    assert set(contents(kafka.address, "prices")[0]) <= set(copied)  # A pass may have been running.


def test_the_way_back_translates_offsets_and_survives_kills(kafka, leat):
    leat("topic", "create", "back", "-p", 2, "--set", "flush.before.ack=true")
    send_every_codec(leat.address, "back", 2)
    leat("topic", "trim", "back", "--before", 27)
    producer = transactor(leat.address, "back")
    words = ("mirror", "--from", leat.address, "back")
    mirrors = [kafka.start(*words) for _ in range(2)]
    for turn in range(6):
        before = bounds(kafka, "back")
        transact(producer, "back", 2, "commit", "abort")
        produce(leat, "back", numbers(8000, 8000 * turn))
        wait_for(lambda before=before: bounds(kafka, "back") != before)
        mirrors[turn % 2].kill()
        assert mirrors[turn % 2].popen.returncode == -9, mirrors[turn % 2].stderr
        mirrors[turn % 2] = kafka.start(*words)
    for mirror in mirrors:
        mirror.kill()
    commit(leat.address, "readers", "back", 105)  # An aborted record, copied by an earlier run.
    commit(leat.address, "readers", "back", 101, partition=1)

    said = kafka(*words, "--promote").stderr
    assert "offsets are translated" in said and "flush.before.ack is not copied" in said
    source, copy = (
        contents(leat.address, "back"),
        contents(kafka.address, "back", "read_uncommitted"),
    )
    assert without_offsets(copy) == without_offsets(source)
    assert committed(kafka, "readers", "back") == {0: 103 - 27, 1: 101 - 27}


def test_the_way_back_keeps_times_and_leaves_kafkas_own_alone(kafka, leat):
    leat("topic", "create", "stamped", "--set", "message.timestamp.type=LogAppendTime")
    append(leat, "stamped", 0, [Record()] * 5)
    for group in ("moved", "staying"):
        commit(leat.address, group, "stamped", 2)
    words = ("mirror", "--from", leat.address)
    mirror = kafka.start(*words)
    wait_for(lambda: committed(kafka, "moved", "stamped") == {0: 2})
    commit(kafka.address, "moved", "stamped", 3)
    for group in ("moved", "staying"):
        commit(leat.address, group, "stamped", 5)
    kafka(*words, "--promote")
    mirror.wait()
    assert [committed(kafka, group, "stamped") for group in ("moved", "staying")] == [
        {0: 3},
        {0: 5},
    ]
    copy = contents(kafka.address, "stamped")
    assert without_offsets(copy) == without_offsets(contents(leat.address, "stamped"))
    assert described(kafka, "stamped")["settings"]["message.timestamp.type"] == "LogAppendTime"


def test_the_way_back_goes_on_after_retention_on_both_sides(kafka, leat):
    fill(leat, "brief", 3)
    words = ("mirror", "--from", leat.address, "brief")
    mirror = kafka.start(*words)
    await_copy(leat, kafka, "brief")
    mirror.stop()
    append(leat, "brief", 0, numbered(0, range(3, 10)))
    leat("topic", "trim", "brief", "--before", 8)
    kafka("topic", "trim", "brief", "--before", "end")
    commit(leat.address, "late", "brief", 9)
    assert "the source deleted offsets 3 to 7" in kafka(*words, "--promote").stderr
    assert (read(kafka, "brief"), committed(kafka, "late", "brief")) == (["p0-8", "p0-9"], {0: 4})


def test_the_way_back_refuses_other_data_and_stops_at_another_writer(kafka, leat):
    for cluster in (kafka, leat):
        fill(cluster, "taken", 1)
    words = ("mirror", "--from", leat.address)
    assert "holds other data" in kafka.fails(*words, "taken")

    fill(leat, "shared", 3)
    mirror = kafka.start(*words, "shared")
    await_copy(leat, kafka, "shared")
    append(kafka, "shared", 0, [Record(b"stray")])
    append(leat, "shared", 0, [Record(b"next")])
    mirror.wait(1)
    assert "shared-0 at the target: someone else has written to it" in mirror.stderr
    assert "someone else has written" in kafka(*words, "shared", "--promote", status=1).stderr
