"""confluent-kafka, on the librdkafka in its wheel, behind the command line of clients.py."""

import sys

from command_line import HEADERS, announce, input_is_open, print_record, rows, run
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition


def produce(address, topic, codec, partition=-1):
    settings = {"compression.type": codec, "enable.idempotence": True, "batch.size": 16384}
    producer = Producer({"bootstrap.servers": address} | settings)
    errors = []
    options = {"headers": HEADERS, "on_delivery": lambda error, _: errors.append(error)}
    for time_ms, key, value in rows():
        producer.produce(topic, value, key, int(partition), timestamp=time_ms, **options)
    producer.flush()
    if any(errors):
        raise KafkaException(next(filter(None, errors)))


def new_consumer(address, settings):
    usual = {"bootstrap.servers": address, "check.crcs": True, "enable.auto.commit": False}
    return Consumer(usual | settings)


def show(message):
    if message.error():
        raise KafkaException(message.error())
    place = message.partition(), message.offset(), message.timestamp()[1]
    print_record(*place, message.key(), message.value(), message.headers())


def replay(address, topic, offset=None, time=None):
    consumer = new_consumer(address, {"group.id": "unused", "enable.partition.eof": True})
    unfinished = set(consumer.list_topics(topic).topics[topic].partitions)
    starts = [TopicPartition(topic, partition, int(offset or time)) for partition in unfinished]
    consumer.assign(consumer.offsets_for_times(starts) if time else starts)
    while unfinished:
        message = consumer.poll()
        if message.error() and message.error().code() == KafkaError._PARTITION_EOF:
            unfinished.discard(message.partition())
        else:
            show(message)
    consumer.close()


def member(address, topic, group, assignor, instance=None):
    settings = {
        "group.id": group,
        "group.instance.id": instance,
        "partition.assignment.strategy": assignor,
        "auto.offset.reset": "earliest",
        "heartbeat.interval.ms": 200,
    }
    consumer = new_consumer(address, settings)
    consumer.subscribe(
        [topic],
        on_assign=lambda _, partitions: announce("assigned", partitions),
        on_revoke=lambda _, partitions: announce("revoked", partitions),
    )
    wanted = input_is_open()
    while wanted():
        if messages := consumer.consume(500, timeout=0.1):
            for message in messages:
                show(message)
            sys.stdout.flush()
            consumer.commit(asynchronous=False)
    consumer.close()


run(produce, replay, member)
