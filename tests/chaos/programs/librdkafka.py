"""librdkafka behind the commands that run.py describes, and two more:

watch  ADDRESS TOPIC PARTITIONS GROUP...   keeps asking for the groups' committed offsets
replay ADDRESS TOPIC PARTITIONS            reads the whole topic once
"""

import itertools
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
        while (message := consumer.poll(0)) is not None:
            if message.error() is not None:
                print(message.error(), file=sys.stderr)
                continue
            event("read", message.partition(), message.value().decode(), message.offset(), group)
            positions[message.partition()] = message.offset() + 1
        if positions:
            commit(consumer, topic, group, positions)
    consumer.close()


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


if __name__ == "__main__":
    commands = {command.__name__: command for command in (produce, consume, watch, replay)}
    commands[sys.argv[1]](*sys.argv[2:])
