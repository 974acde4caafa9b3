"""librdkafka behind the commands that run.py describes, and three more:

watch  ADDRESS TOPIC PARTITIONS GROUP...   keeps asking for the groups' committed offsets
replay ADDRESS TOPIC PARTITIONS            reads the whole topic once
ends   ADDRESS TOPIC PARTITIONS            gives the markers time to arrive, and reports the ends
"""

import itertools
import os
import select
import sys
import time

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)

ABORT_EVERY = 5
MOST_COPIES = 500  # In one transaction.
MARKER_SECONDS = 20
PADDING = b"." * 200
QUICK = {"reconnect.backoff.max.ms": 500, "retry.backoff.max.ms": 300, "log_level": 3}


def event(*words):
    sys.stdout.write(" ".join(map(str, words)) + "\n")


def now_us():
    return time.monotonic_ns() // 1000


def goes_on(pause_seconds):
    sys.stdout.flush()
    return not select.select([sys.stdin], [], [], pause_seconds)[0]


def report(error, message):
    value, offset = message.value().decode(), message.offset()
    if error is None:
        event("acked", message.partition(), value, -1 if offset is None else offset)
    else:
        event("unknown", message.partition(), value)
        print(value, error, file=sys.stderr)


def produce(address, topic, partitions, rate):
    settings = {"enable.idempotence": True, "socket.timeout.ms": 2000, "request.timeout.ms": 2000}
    producer = Producer({"bootstrap.servers": address, **QUICK, **settings})
    for number in itertools.count():
        if not goes_on(1 / int(rate)):
            break
        partition, value = number % int(partitions), f"librdkafka-{number}"
        event("sent", partition, value)
        producer.produce(topic, value, PADDING, partition, on_delivery=report)
        producer.poll(0)
    producer.flush()


def new_consumer(address, group, **settings):
    usual = {"enable.auto.commit": False, "auto.offset.reset": "earliest", "check.crcs": True}
    return Consumer({"bootstrap.servers": address, "group.id": group, **QUICK, **usual, **settings})


def arrivals(consumer):
    while (message := consumer.poll(0)) is not None:
        if message.error() is None:
            yield message
        else:
            print(message.error(), file=sys.stderr)


def commit(consumer, topic, group, positions):
    offsets = [TopicPartition(topic, *position) for position in positions.items()]
    began = now_us()
    try:
        outcomes = consumer.commit(offsets=offsets, asynchronous=False)
        done = {each.partition for each in outcomes if each.error is None}
    except KafkaException:
        done = set()
    for partition, offset in list(positions.items()):
        if partition in done:
            event("committed", partition, group, offset, began, now_us())
            del positions[partition]
        else:
            event("attempted", partition, group, offset)


def consume(address, topic, group):
    patience = {"session.timeout.ms": 30000, "heartbeat.interval.ms": 500}
    consumer = new_consumer(
        address, group, **patience, **{"partition.assignment.strategy": "range"}
    )
    positions = {}
    consumer.subscribe([topic], on_revoke=lambda *_: positions.clear())
    while goes_on(0.05):
        for message in arrivals(consumer):
            event("read", message.partition(), message.value().decode(), message.offset(), group)
            positions[message.partition()] = message.offset() + 1
        if positions:
            commit(consumer, topic, group, positions)
    consumer.close()


def persist(call, *arguments):
    while True:
        try:
            return call(*arguments)
        except KafkaException as failure:
            if not failure.args[0].retriable():
                raise


def transact(producer, consumer, messages, target, transaction, commits):
    """False if it has to be aborted."""
    producer.begin_transaction()
    try:
        offsets = {}
        for message in messages:
            partition, value = message.partition(), f"{transaction}:{message.offset()}"
            event("copied", partition, value)
            producer.produce(target, value, partition=partition)
            offsets[partition] = TopicPartition(message.topic(), partition, message.offset() + 1)
        group = consumer.consumer_group_metadata()
        persist(producer.send_offsets_to_transaction, list(offsets.values()), group)
        producer.flush()
        if commits:
            event("asked", transaction, now_us())
            persist(producer.commit_transaction)
            event("confirmed", transaction)
    except KafkaException as failure:
        print(transaction, failure, file=sys.stderr)
        return False
    return commits


def rewind(consumer, places):
    """If assign() looks the offsets up itself, it gives up for good on NOT_COORDINATOR."""
    consumer.unassign()
    while True:
        try:
            found = consumer.committed(places, timeout=2)
            if all(each.error is None for each in found):
                break
        except KafkaException as failure:
            print(failure, file=sys.stderr)
        time.sleep(0.1)
    consumer.assign([TopicPartition(at.topic, at.partition, max(at.offset, 0)) for at in found])


def copy_all(producer, consumer, places, target, run):
    rewind(consumer, places)
    numbers = itertools.count(1)
    while goes_on(0.05):
        messages = list(itertools.islice(arrivals(consumer), MOST_COPIES))
        if not messages:
            continue
        number = next(numbers)
        transaction = f"{run}.{number}"
        if not transact(producer, consumer, messages, target, transaction, number % ABORT_EVERY):
            persist(producer.abort_transaction)
            event("undone", transaction)
            rewind(consumer, places)


def copy(address, topic, partitions, target, run):
    sys.stdout.reconfigure(line_buffering=True)  # It may be killed.
    name = run.split(".")[0]
    producer = Producer({"bootstrap.servers": address, "transactional.id": name, **QUICK})
    persist(producer.init_transactions)
    event("ready", run, now_us())
    consumer = new_consumer(address, name)
    places = [TopicPartition(topic, partition) for partition in range(int(partitions))]
    try:
        copy_all(producer, consumer, places, target, run)
    except KafkaException as failure:
        if failure.args[0].code() != KafkaError._FENCED:
            raise
        event("fenced", run)
    os._exit(0)  # The library's teardown can hang after a fatal error.


def look_at(consumer, group, places):
    began = now_us()
    try:
        found = consumer.committed(places, timeout=2)
    except KafkaException:
        return False
    for each in found:
        if each.error is None:
            event("fetched", each.partition, group, max(each.offset, -1), began)
    return all(each.error is None for each in found)


def watch(address, topic, partitions, *groups):
    consumers = {group: new_consumer(address, group) for group in groups}
    places = [TopicPartition(topic, partition) for partition in range(int(partitions))]
    while goes_on(0.1):
        for group, consumer in consumers.items():
            look_at(consumer, group, places)
    for group, consumer in consumers.items():
        while not look_at(consumer, group, places):
            time.sleep(0.1)
        consumer.close()


def replay(address, topic, partitions):
    consumer = new_consumer(address, "replay", **{"enable.partition.eof": True})
    unfinished = set(range(int(partitions)))
    consumer.assign([TopicPartition(topic, each, OFFSET_BEGINNING) for each in unfinished])
    while unfinished:
        message = consumer.poll()
        if message.error() is None:
            event("kept", message.partition(), message.value().decode(), message.offset())
        elif message.error().code() == KafkaError._PARTITION_EOF:
            unfinished.discard(message.partition())
        else:
            print(message.error(), file=sys.stderr)
    consumer.close()


def ends(address, topic, partitions):
    levels = ("read_committed", "read_uncommitted")
    consumers = [new_consumer(address, "ends", **{"isolation.level": each}) for each in levels]
    deadline = time.monotonic() + MARKER_SECONDS
    for partition in range(int(partitions)):
        place = TopicPartition(topic, partition)
        while True:
            stable, end = (each.get_watermark_offsets(place)[1] for each in consumers)
            if stable == end or time.monotonic() > deadline:
                break
            time.sleep(0.1)
        event("ends", partition, stable, end)


if __name__ == "__main__":
    commands = {each.__name__: each for each in (produce, consume, copy, watch, replay, ends)}
    commands[sys.argv[1]](*sys.argv[2:])
