"""Compaction on a running broker: its memory, its settings, a full disk and the internal topics."""

import re
import time
from contextlib import closing
from pathlib import Path

import batches
import pytest
import raw_requests as raw
from batches import Record
from confluent_kafka import Consumer, Producer, TopicPartition
from frames import Connection, Error
from harness import PATIENCE_SECONDS, wait_for
from logs import BRISK, fill, produce, read, small_mount
from scrape import scrape

MIB = 1 << 20
HOUR_MS = 3_600_000
DELETE_HORIZON = 0x40
KAFKA_STORAGE_ERROR = 56
EAGER = {"cleanup.policy": "compact", "max.compaction.lag.ms": 1}


def configure(broker, verb, topic, settings):
    flags = [word for pair in settings.items() for word in ("--set", "{}={}".format(*pair))]
    broker.leat("topic", verb, topic, *flags)


def write(broker, topic, *pairs):
    batch = batches.build([Record(value and value.encode(), key.encode()) for key, value in pairs])
    with Connection(broker.address) as connection:
        assert raw.produce_error(connection.exchange(raw.produce(topic, batch))) == Error.NONE


def stored(broker, topic):
    with Connection(broker.address) as connection:
        return raw.fetched_batches(connection.exchange(raw.fetch(topic)))


def values(broker, topic):
    records = (record for batch in stored(broker, topic) for record in batch.records())
    return [record.value and record.value.decode() for record in records]


def let_the_cleaner_pass(broker):
    """A whole pass lies between the first round on another topic and the third."""
    for _ in range(3):
        write(broker, "witness", ("key", "old"), ("key", "new"))
        wait_for(lambda: values(broker, "witness") == ["new"], "a round")


@pytest.fixture
def broker(start_broker):
    broker = start_broker(BRISK)
    configure(broker, "create", "witness", EAGER)
    return broker


def memory_bytes(broker, name):
    return (
        int(re.search(rf"{name}:\s+(\d+) kB", Path(f"/proc/{broker.pid}/status").read_text())[1])
        << 10
    )


@pytest.mark.parametrize(("bound", "rounds"), [(4 * MIB, 10), (128 * MIB, 1)])
def test_memory_follows_the_setting_and_not_the_keys(start_broker, bound, rounds):
    """40 MB of keys, in one segment. The larger bound shows that the measure would notice them."""
    settings = BRISK | {"log.cleaner.dedupe.buffer.size": bound}
    options = {"flags": ("--http", "127.0.0.1:0"), "env": {"ASAN_OPTIONS": "quarantine_size_mb=1"}}
    broker = start_broker(settings, **options)
    broker.leat("topic", "create", "wide")
    producer = Producer({"bootstrap.servers": broker.address, "compression.type": "zstd"})
    keys = 40_000
    for value, step in (("old", 10), ("new", 1)):
        for number in range(0, keys, step):
            producer.produce("wide", value, f"{number:01000}")
    assert producer.flush(PATIENCE_SECONDS) == 0
    del producer
    broker.stop()
    broker.start()
    before = memory_bytes(broker, "VmRSS")
    Path(f"/proc/{broker.pid}/clear_refs").write_text("5")  # The peak counts from now.

    configure(broker, "alter", "wide", EAGER)
    wait_for(lambda: scrape(broker)["leat_compactions_total"] >= rounds, "the rounds")
    wait_for(lambda: sum(batch.count for batch in stored(broker, "wide")) == keys, "the last round")
    growth = memory_bytes(broker, "VmHWM") - before
    assert growth < bound + 16 * MIB if rounds > 1 else growth > 35 * MIB
    assert read(broker.leat, "wide") == ["new"] * keys


def test_each_lag_and_the_dirty_ratio_take_effect_while_the_broker_runs(broker):
    configure(broker, "create", "t", {"cleanup.policy": "compact"})
    write(broker, "t", ("a", "1"), ("a", "2"), *((str(n), "-") for n in range(100)))
    let_the_cleaner_pass(broker)
    assert values(broker, "t")[:2] == ["1", "2"], "the active segment is left alone"
    configure(broker, "alter", "t", {"max.compaction.lag.ms": 1})
    wait_for(lambda: values(broker, "t")[0] == "2", "the quiet segment to be rolled and compacted")

    # Two of these do not fit in a segment.
    long = ("long", "x" * 1024)
    held = {"min.compaction.lag.ms": HOUR_MS, "min.cleanable.dirty.ratio": 0}
    roomy = {"max.compaction.lag.ms": HOUR_MS, "internal.segment.bytes": 1024}
    configure(broker, "alter", "t", held | roomy)
    write(broker, "t", ("a", "3"))
    write(broker, "t", long)
    let_the_cleaner_pass(broker)
    assert values(broker, "t")[0] == "2", "its successor is too young"
    configure(broker, "alter", "t", {"min.compaction.lag.ms": 0, "min.cleanable.dirty.ratio": 0.5})
    let_the_cleaner_pass(broker)
    assert values(broker, "t")[0] == "2", "too little is new"
    configure(broker, "alter", "t", {"min.cleanable.dirty.ratio": 0.01})
    wait_for(lambda: values(broker, "t") == ["-"] * 100 + ["3", long[1]], "compaction")


def test_a_tombstone_keeps_its_time_and_the_horizon_that_it_was_first_given(broker):
    configure(broker, "create", "t", EAGER | {"delete.retention.ms": HOUR_MS})
    before_ms = time.time() * 1000
    write(broker, "t", ("a", "1"), ("a", None))
    wait_for(lambda: values(broker, "t") == [None], "the first pass")
    (batch,) = stored(broker, "t")
    assert batch.attributes == DELETE_HORIZON
    assert before_ms - 1000 <= batch.base_time_ms - HOUR_MS <= time.time() * 1000 + 1000
    assert batch.records()[0].time_ms == batch.max_time_ms == batches.SOME_TIME_MS

    configure(broker, "alter", "t", {"delete.retention.ms": 0})
    write(broker, "t", ("b", None))
    wait_for(lambda: [each.count for each in stored(broker, "t")] == [1, 0], "the second to go")
    assert stored(broker, "t")[0] == batch


def test_compact_with_delete_expires_a_key_beside_one_that_is_written_all_the_time(broker):
    configure(broker, "create", "t", EAGER)
    write(broker, "t", ("once", "old"))
    let_the_cleaner_pass(broker)
    configure(broker, "alter", "t", {"cleanup.policy": "compact,delete", "retention.ms": 1000})

    def has_expired():
        write(broker, "t", ("busy", "new"))
        return "old" not in read(broker.leat, "t")

    wait_for(has_expired, "retention")


def test_compaction_frees_a_full_disk(start_broker, tmp_path):
    with small_mount(tmp_path / "disk") as disk:
        settings = {"log.journal.bytes": 262144, "log.reserve.bytes": MIB}
        broker = start_broker(BRISK | settings, flags=("--data", disk / "data"))
        broker.leat("topic", "create", "t")
        produce(
            broker.leat,
            "t",
            ['{"id":1,"pad":"%s"}' % ("x" * 10_000)] * 300,
            "--format",
            "json",
            "--key",
            "id",
        )
        fill(disk / "ballast")

        def error():
            batch = batches.build([Record(b"x" * 5000, b"1")])
            with Connection(broker.address) as connection:
                return raw.produce_error(connection.exchange(raw.produce("t", batch)))

        assert error() == KAFKA_STORAGE_ERROR
        configure(broker, "alter", "t", EAGER)
        wait_for(lambda: error() == Error.NONE, "writes to resume")
        broker.stop()


def commit_many(broker, count):
    """Each transaction commits one offset, and every fifth is aborted."""
    quick = {"bootstrap.servers": broker.address, "retry.backoff.ms": 10}
    producer = Producer(quick | {"transactional.id": "task"})
    producer.list_topics(timeout=PATIENCE_SECONDS)
    producer.init_transactions(PATIENCE_SECONDS)
    with closing(Consumer(quick | {"group.id": "stream"})) as consumer:
        group = consumer.consumer_group_metadata()
        for number in range(1, count + 1):
            producer.begin_transaction()
            offsets = [TopicPartition("witness", 0, number)]
            producer.send_offsets_to_transaction(offsets, group, PATIENCE_SECONDS)
            end = producer.abort_transaction if number % 5 == 0 else producer.commit_transaction
            end(PATIENCE_SECONDS)


def test_the_internal_topics_stay_small_under_constant_commits(start_broker):
    settings = {
        "offsets.topic.num.partitions": 1,
        "offsets.topic.segment.bytes": 1024,
        "transaction.state.log.num.partitions": 1,
        "transaction.state.log.segment.bytes": 1024,
        "log.cleaner.delete.retention.ms": 0,
        "log.cleaner.min.cleanable.ratio": 0,
    }
    broker = start_broker(BRISK | settings)
    broker.leat("topic", "create", "witness")
    commit_many(broker, 150)

    for topic in ("__consumer_offsets", "__transaction_state"):
        wait_for(lambda t=topic: sum(each.length for each in stored(broker, t)) < 2048, topic)
    broker.restart()
    with closing(Consumer({"bootstrap.servers": broker.address, "group.id": "stream"})) as consumer:
        assert consumer.committed([TopicPartition("witness", 0)], PATIENCE_SECONDS)[0].offset == 149
