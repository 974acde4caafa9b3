"""Sets a broker up and reads what it holds, through none of the clients under test."""

import batches
import crc32c
from clients import Stored
from differential.compression import DECOMPRESS
from differential.scenarios import steps
from differential.session import Session, errors_in, first, values_of
from harness import wait_for


def ask(address, api, version=None, **fields):
    """Returns the first reply without an error: a broker that has just started may be loading."""

    def attempt():
        with Session(address, is_kafka=False) as session:
            reply = session.line.ask(api, version, quietly=True, **fields)
        return None if errors_in(reply) else reply

    return wait_for(attempt, f"a reply to {api} without an error")


def create_topic(address, name, partitions):
    ask(address, "CreateTopics", Topics=[steps.new_topic(name, partitions, settings=steps.KEEP)])


def partition_count(address, topic):
    reply = ask(address, "Metadata", Topics=[{"Name": topic}], AllowAutoTopicCreation=False)
    return len(first("Partitions", reply))


def stored_batches(address, topic, partition):
    stored, offset = [], 0
    while True:
        request = steps.fetch_request(steps.Topic(topic, None), steps.at(offset, partition))
        reply = ask(address, "Fetch", 12, **request)
        if offset >= first("HighWatermark", reply):
            return stored
        stored += batches.split(first("Records", reply), crc32c.crc32c)
        offset = stored[-1].base_offset + stored[-1].last_offset_delta + 1


def stored_records(address, topic):
    return [
        Stored(
            partition,
            batch.base_offset + record.offset_delta,
            record.time_ms,
            record.key.decode(),
            record.value.decode(),
            ",".join(f"{name.decode()}={value.decode()}" for name, value in record.headers),
        )
        for partition in range(partition_count(address, topic))
        for batch in stored_batches(address, topic, partition)
        for record in batch.records(DECOMPRESS[batch.codec])
    ]


def committed(address, group):
    """By partition, for a group that reads one topic."""
    reply = ask(address, "OffsetFetch", 7, GroupId=group, Topics=None)
    partitions, offsets = values_of("PartitionIndex", reply), values_of("CommittedOffset", reply)
    return dict(zip(partitions, offsets, strict=True))
