"""kafka-python behind the command line that clients.py describes."""

import sys

from command_line import HEADERS, announce, input_is_open, print_record, rows, run
from kafka import ConsumerRebalanceListener, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor
from kafka.coordinator.assignors.range import RangePartitionAssignor

ASSIGNORS = {"range": RangePartitionAssignor, "cooperative-sticky": CooperativeStickyAssignor}


def produce(address, topic, codec, partition=None):
    producer = KafkaProducer(
        bootstrap_servers=address,
        compression_type=None if codec == "none" else codec,
        enable_idempotence=True,
        linger_ms=20,
    )
    partition = partition and int(partition)
    reports = [
        producer.send(topic, value, key, HEADERS, partition, time_ms)
        for time_ms, key, value in rows()
    ]
    producer.flush()
    for report in reports:
        report.get()
    producer.close()


def new_consumer(address, **settings):
    return KafkaConsumer(
        bootstrap_servers=address, check_crcs=True, enable_auto_commit=False, **settings
    )


def show_some(consumer):
    records = [record for part in consumer.poll(timeout_ms=100).values() for record in part]
    for r in records:
        print_record(r.partition, r.offset, r.timestamp, r.key, r.value, r.headers)
    sys.stdout.flush()
    return records


def replay(address, topic, offset=None, time=None):
    consumer = new_consumer(address)
    partitions = [TopicPartition(topic, index) for index in consumer.partitions_for_topic(topic)]
    consumer.assign(partitions)
    ends = consumer.end_offsets(partitions)
    for partition in partitions:
        if time:
            found = consumer.offsets_for_times({partition: int(time)})[partition]
            offset = found.offset if found else ends[partition]
        consumer.seek(partition, int(offset))
    while any(consumer.position(partition) < ends[partition] for partition in partitions):
        show_some(consumer)
    consumer.close()


class Announcer(ConsumerRebalanceListener):
    def on_partitions_assigned(self, assigned):
        announce("assigned", assigned)

    def on_partitions_revoked(self, revoked):
        announce("revoked", revoked)


def member(address, topic, group, assignor, instance=None):
    consumer = new_consumer(
        address,
        group_id=group,
        group_instance_id=instance,
        partition_assignment_strategy=[ASSIGNORS[assignor]],
        auto_offset_reset="earliest",
        heartbeat_interval_ms=200,
    )
    consumer.subscribe([topic], listener=Announcer())
    wanted = input_is_open()
    while wanted():
        if show_some(consumer):
            consumer.commit()
        # kafka-python 3.0 never finishes a join that new metadata began and a poll's timeout cut
        # short, on Kafka as on Leat: once it has assigned, it no longer sees a reason to join.
        if consumer._coordinator.rejoining:
            consumer._coordinator.request_rejoin()
    consumer.close()


run(produce, replay, member)
