"""Transactions as librdkafka runs them, in the classic flow, on one node and on three."""

from contextlib import closing

import pytest
from confluent_kafka import (
    OFFSET_BEGINNING,
    OFFSET_INVALID,
    OFFSET_STORED,
    Consumer,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from frames import Connection, Cursor, header, string
from harness import PATIENCE_SECONDS, wait_for

QUICK_CLIENT = {"reconnect.backoff.ms": 10, "reconnect.backoff.max.ms": 100, "retry.backoff.ms": 10}
QUICK_FAILOVER = {"broker.session.timeout.ms": 1000, "broker.heartbeat.interval.ms": 50}
FIND_COORDINATOR, OF_A_TRANSACTION = 10, b"\1"


def transactor(address, name="writer", timeout_ms=600_000):
    settings = {"transactional.id": name, "transaction.timeout.ms": timeout_ms}
    producer = Producer({"bootstrap.servers": address, **QUICK_CLIENT, **settings})
    producer.list_topics(timeout=PATIENCE_SECONDS)  # Unconnected, it looks again after 500 ms.
    producer.init_transactions(PATIENCE_SECONDS)
    return producer


def consumer(address, isolation="read_committed"):
    settings = {
        "group.id": "readers",
        "isolation.level": isolation,
        "auto.offset.reset": "earliest",
        "enable.auto.commit": False,
        "enable.partition.eof": True,
        "fetch.wait.max.ms": 10,
    }
    return closing(Consumer({"bootstrap.servers": address, **QUICK_CLIENT, **settings}))


def write(producer, *values, partitions=(0,)):
    """Returns once the broker has them."""
    failures = []
    producer.list_topics("t", PATIENCE_SECONDS)  # Or it waits for its next round of metadata.
    for partition in partitions:
        for value in values:
            producer.produce(
                "t", value, partition=partition, on_delivery=lambda e, _: failures.append(e)
            )
    assert producer.flush(PATIENCE_SECONDS) == 0
    assert not any(failures)


def begin(producer, *values, **where):
    producer.begin_transaction()
    write(producer, *values, **where)


def read(address, partition=0, isolation="read_committed"):
    """All that a new consumer can see now."""
    values = []
    with consumer(address, isolation) as reader:
        reader.list_topics("t", PATIENCE_SECONDS)
        reader.assign([TopicPartition("t", partition, OFFSET_BEGINNING)])
        while not (message := reader.poll(PATIENCE_SECONDS)).error():
            values.append(message.value().decode())
    assert message.error().code() == KafkaError._PARTITION_EOF
    return values


def read_settled(address, partition=0):
    """As read(), once no transaction is open there: markers follow the reply to a commit."""
    place = TopicPartition("t", partition)
    with consumer(address, "read_uncommitted") as eager, consumer(address) as careful:
        _, end = eager.get_watermark_offsets(place, PATIENCE_SECONDS)
        wait_for(
            lambda: careful.get_watermark_offsets(place, PATIENCE_SECONDS)[1] >= end,
            "the last stable offset to reach the end",
        )
    return read(address, partition)


def committed(reader, timeout=PATIENCE_SECONDS):
    return reader.committed([TopicPartition("t", 0)], timeout)[0].offset


def send_offset(producer, reader, offset):
    offsets = [TopicPartition("t", 0, offset)]
    producer.send_offsets_to_transaction(
        offsets, reader.consumer_group_metadata(), PATIENCE_SECONDS
    )


def assert_cannot_commit(producer):
    with pytest.raises(KafkaException) as refusal:
        producer.commit_transaction(PATIENCE_SECONDS)
    assert refusal.value.args[0].code() == KafkaError._FENCED


@pytest.fixture
def address(broker):
    broker.leat("topic", "create", "t", "-p", 2)
    return broker.address


def test_only_committed_records_are_read_in_every_partition(address):
    producer = transactor(address)
    for value in ("kept 1", "dropped 1", "dropped 2", "kept 2", "dropped 3"):
        begin(producer, value, value, partitions=(0, 1))
        end = producer.commit_transaction if "kept" in value else producer.abort_transaction
        end(PATIENCE_SECONDS)
    for partition in (0, 1):
        assert read_settled(address, partition) == ["kept 1", "kept 1", "kept 2", "kept 2"]
    assert len(read(address, isolation="read_uncommitted")) == 10


def test_an_open_transaction_holds_back_all_that_follows_it(address):
    slow, quick = transactor(address, "slow"), transactor(address, "quick")
    plain = Producer({"bootstrap.servers": address})
    write(plain, "before")
    begin(slow, "slow")
    begin(quick, "quick")
    quick.commit_transaction(PATIENCE_SECONDS)
    write(plain, "after")
    assert read(address) == ["before"]
    assert read(address, isolation="read_uncommitted") == ["before", "slow", "quick", "after"]

    slow.commit_transaction(PATIENCE_SECONDS)
    assert read_settled(address) == ["before", "slow", "quick", "after"]


def test_a_successor_fences_a_producer_and_aborts_its_transaction(address):
    old = transactor(address)
    begin(old, "old")
    new = transactor(address)
    begin(new, "new")
    assert_cannot_commit(old)
    new.commit_transaction(PATIENCE_SECONDS)
    assert read_settled(address) == ["new"]


def test_a_transaction_that_outlasts_its_timeout_is_aborted(address):
    plain, producer = Producer({"bootstrap.servers": address}), transactor(address, timeout_ms=2000)
    begin(producer, "late")
    write(plain, "after")
    assert read_settled(address) == ["after"]
    assert_cannot_commit(producer)


def test_offsets_count_only_once_their_transaction_commits(address):
    producer = transactor(address)
    with consumer(address) as careful, consumer(address, "read_uncommitted") as eager:
        producer.begin_transaction()
        send_offset(producer, careful, 5)
        assert committed(eager) == OFFSET_INVALID
        producer.commit_transaction(PATIENCE_SECONDS)
        assert committed(careful) == 5

        producer.begin_transaction()
        send_offset(producer, careful, 9)
        assert committed(eager) == 5
        with pytest.raises(KafkaException, match="_TIMED_OUT|UNSTABLE_OFFSET_COMMIT"):
            committed(careful, timeout=0.3)
        producer.abort_transaction(PATIENCE_SECONDS)
        assert committed(careful) == 5


def test_open_and_ended_transactions_outlive_a_kill(broker, address):
    lasting, lost = transactor(address, "lasting"), transactor(address, "lost")
    begin(lasting, "aborted")
    lasting.abort_transaction(PATIENCE_SECONDS)
    begin(lasting, "committed")
    lasting.commit_transaction(PATIENCE_SECONDS)
    begin(lasting, "open")
    begin(lost, "abandoned")
    with consumer(address) as reader:
        send_offset(lasting, reader, 7)

    broker.restart()
    assert read(address) == ["committed"]
    with consumer(address, "read_uncommitted") as eager:
        assert committed(eager) == OFFSET_INVALID
    write(lasting, "resumed")
    lasting.commit_transaction(PATIENCE_SECONDS)
    transactor(address, "lost")
    assert read_settled(address) == ["committed", "open", "resumed"]
    with consumer(address) as reader:
        assert committed(reader) == 7


def coordinator(cluster, name):
    with closing(Connection(cluster.awake[0].address)) as connection:
        request = header(FIND_COORDINATOR, 1) + string(name) + OF_A_TRANSACTION
        reply = Cursor(connection.exchange(request))
    reply.take(8)  # The correlation id and the throttle time.
    assert reply.integer(2) == 0
    reply.take(max(reply.integer(2), 0))  # The error message.
    return cluster[reply.integer(4)]


def take(reader, count):
    messages = []
    while len(messages) < count:
        message = reader.poll(PATIENCE_SECONDS)
        assert message is not None, "the input ran dry"
        if not message.error():
            messages.append(message)
    return messages


def test_a_copy_is_exact_though_its_coordinator_is_killed_in_a_transaction(make_cluster):
    cluster = make_cluster(3, QUICK_FAILOVER)
    cluster.start()
    values = [f"record {number}" for number in range(240)]
    cluster.leat("topic", "create", "input", "-p", 1)
    cluster.leat("topic", "create", "t", "-p", 3)
    cluster.leat("produce", "input", input="\n".join(values))
    producer = transactor(cluster.address)
    cluster.await_health()
    victim = coordinator(cluster, "writer")
    assert victim in [cluster.leader("t", partition) for partition in range(3)]
    # Each step copies 30 records. After an abort, the group's offset says where to go on.
    steps = ["commit", "abort", "commit", "kill", "commit", "abort", *["commit"] * 4]

    with consumer(cluster.address) as reader:
        reader.assign([TopicPartition("input", 0, OFFSET_STORED)])
        for step in steps:
            messages = take(reader, 30)
            begin(producer, *(message.value() for message in messages), partitions=range(3))
            position = [TopicPartition("input", 0, messages[-1].offset() + 1)]
            group = reader.consumer_group_metadata()
            producer.send_offsets_to_transaction(position, group, PATIENCE_SECONDS)
            if step == "kill":
                victim.kill()
            if step == "abort":
                producer.abort_transaction(PATIENCE_SECONDS)
                reader.seek(*reader.committed([TopicPartition("input", 0)], PATIENCE_SECONDS))
            else:
                producer.commit_transaction(PATIENCE_SECONDS)
        assert reader.committed(position, PATIENCE_SECONDS)[0].offset == len(values)

    survivors = ",".join(node.address for node in cluster.awake)
    for partition in range(3):
        assert read_settled(survivors, partition) == values
