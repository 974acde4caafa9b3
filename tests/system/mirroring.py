"""For the tests of `leat mirror`: filling a source, and reading both sides, with librdkafka."""

from contextlib import closing
from typing import NamedTuple

from batches import CODECS, SOME_TIME_MS
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition
from harness import PATIENCE_SECONDS, wait_for

QUICK_CLIENT = {"reconnect.backoff.ms": 10, "retry.backoff.ms": 10}


class Seen(NamedTuple):
    offset: int
    key: bytes | None
    value: bytes | None
    headers: list | None
    time_ms: int
    time_type: int


def reader(address, group="check", **more):
    settings = {"group.id": group, "enable.auto.commit": False, "fetch.wait.max.ms": 10}
    return closing(Consumer({"bootstrap.servers": address, **QUICK_CLIENT, **settings, **more}))


def contents(address, topic, isolation="read_committed"):
    """The records of each partition."""
    options = {"isolation.level": isolation, "enable.partition.eof": True, "check.crcs": True}
    with reader(address, **options) as consumer:
        count = len(consumer.list_topics(topic, PATIENCE_SECONDS).topics[topic].partitions)
        consumer.assign([TopicPartition(topic, p, OFFSET_BEGINNING) for p in range(count)])
        partitions, ended = [[] for _ in range(count)], set()
        while len(ended) < count:
            message = consumer.poll(PATIENCE_SECONDS)
            if message.error():
                assert message.error().code() == KafkaError._PARTITION_EOF
                ended.add(message.partition())
                continue
            kind, time_ms = message.timestamp()
            parts = (message.key(), message.value(), message.headers(), time_ms, kind)
            partitions[message.partition()].append(Seen(message.offset(), *parts))
    return partitions


def without_offsets(partitions):
    return [[seen[1:5] for seen in records] for records in partitions]


def described(leat, topic):
    result = leat("topic", "describe", topic, "--json", status=None)
    return result.json() if result.returncode == 0 else {"partitions": [], "settings": {}}


def bounds(leat, topic):
    return [(p["start"], p["end"]) for p in described(leat, topic)["partitions"]]


def await_copy(source, target, topic):
    wait_for(lambda: bounds(target, topic) == bounds(source, topic), f"a copy of {topic}")


def commit(address, group, topic, offset, partition=0):
    with reader(address, group) as consumer:
        consumer.list_topics(topic, PATIENCE_SECONDS)
        consumer.commit(offsets=[TopicPartition(topic, partition, offset)], asynchronous=False)


def writer(address, topic, **settings):
    producer = Producer({"bootstrap.servers": address, **QUICK_CLIENT, **settings})
    producer.list_topics(topic, PATIENCE_SECONDS)
    return producer


def send(producer, topic, label, count, partitions):
    """Null and empty keys, values and header values among them, and times that are out of order."""
    failures = []
    for partition in range(partitions):
        for n in range(count):
            producer.produce(
                topic,
                [f"{label} {n} {'ab' * 50}".encode(), None, b"", b"\xff\0"][max(n % 7 - 3, 0)],
                [f"{label}-{n}", None, ""][n % 3],
                partition=partition,
                timestamp=SOME_TIME_MS + n % 5 * 1000,
                headers=[("é", b"1"), ("twice", None), ("twice", b"")][: n % 4],
                on_delivery=lambda error, _: failures.append(error),
            )
    assert producer.flush(PATIENCE_SECONDS) == 0 and not any(failures)


def send_every_codec(address, topic, partitions):
    for codec in CODECS:
        settings = {"compression.type": codec, "enable.idempotence": True}
        send(writer(address, topic, **settings), topic, codec, 20, partitions)


def transactor(address, topic):
    producer = writer(address, topic, **{"transactional.id": topic})
    producer.init_transactions(PATIENCE_SECONDS)
    return producer


def transact(producer, topic, partitions, *endings):
    """A transaction of three records to a partition for each "commit", "abort" or "open"."""
    for ending in endings:
        producer.begin_transaction()
        send(producer, topic, ending, 3, partitions)
        if ending != "open":
            getattr(producer, f"{ending}_transaction")(PATIENCE_SECONDS)
