"""The requests about topics and records that many scenarios are built from."""

from typing import NamedTuple
from uuid import UUID

from batches import SOME_TIME_MS, Record, build
from frames import Error

from ..session import first

MIB = 1 << 20
LATEST, EARLIEST, MAX_TIMESTAMP, EARLIEST_LOCAL, LATEST_TIERED, EARLIEST_PENDING = range(-1, -7, -1)
TOPIC, BROKER = 2, 4
LONG_MS = 600_000  # A reply that waited this long would fail the test first.

# Scenarios' records are dated years back, and Kafka would delete them at its next round.
KEEP = {"retention.ms": -1}


class Topic(NamedTuple):
    name: str
    id: UUID


def missing(session):
    return Topic(f"{session.name}-missing", UUID(int=77))


def unknown_topic(session, api, ids_since):
    by_id = session.version_of(api) >= ids_since
    return Error.UNKNOWN_TOPIC_ID if by_id else Error.UNKNOWN_TOPIC_OR_PARTITION


def pairs(settings):
    return [{"Name": k, "Value": v if v is None else str(v)} for k, v in settings.items()]


def new_topic(name, partitions=1, replicas=1, settings=None, **fields):
    topic = {"Name": name, "NumPartitions": partitions, "ReplicationFactor": replicas}
    return topic | {"Configs": pairs(settings or {})} | fields


def create(session, partitions=1, settings=None, suffix=""):
    topic = new_topic(session.name + suffix, partitions, settings=KEEP | (settings or {}))
    return Topic(topic["Name"], first("TopicId", session.ask("CreateTopics", 7, Topics=[topic])))


def describe(session, *names, expect=()):
    topics = [{"Name": name} for name in names]
    return session.ask("Metadata", 12, expect, Topics=topics, AllowAutoTopicCreation=False)


def records(count, start=0):
    numbers = range(start, start + count)
    return [Record(b"value %d" % n, b"key %d" % n, SOME_TIME_MS + 10 * n) for n in numbers]


def produce_request(batches, acks=-1):
    """`batches` maps (topic, partition) to bytes."""
    by_topic = {}
    for (topic, partition), batch in batches.items():
        by_topic.setdefault(topic, []).append({"Index": partition, "Records": batch})
    data = [{"Name": t.name, "TopicId": t.id, "PartitionData": p} for t, p in by_topic.items()]
    return {"Acks": acks, "TimeoutMs": 30_000, "TopicData": data}


def produce(session, topic, batch, expect=(), partition=0, acks=-1):
    request = produce_request({(topic, partition): batch}, acks)
    return session.ask("Produce", expect=expect, **request)


def filled(session, partitions=1, settings=None):
    """A topic whose partitions each hold offsets 0 to 8, in three batches."""
    topic = create(session, partitions, settings)
    for start in (0, 3, 6):
        batches = {(topic, p): build(records(3, start)) for p in range(partitions)}
        session.ask("Produce", **produce_request(batches))
    return topic


def at(offset, partition=0, **fields):
    return {"Partition": partition, "FetchOffset": offset, "PartitionMaxBytes": MIB} | fields


def fetch_request(topic, *places, **fields):
    topics = [{"Topic": topic.name, "TopicId": topic.id, "Partitions": list(places or [at(0)])}]
    return {"MaxWaitMs": 0, "MinBytes": 1, "Topics": topics} | fields


def fetch(session, topic, *places, expect=(), **fields):
    return session.ask("Fetch", expect=expect, **fetch_request(topic, *places, **fields))


def list_offset(session, topic, timestamp, expect=(), partition=0, isolation=0, **fields):
    partitions = [{"PartitionIndex": partition, "Timestamp": timestamp} | fields]
    return session.ask(
        "ListOffsets",
        expect=expect,
        ReplicaId=-1,
        IsolationLevel=isolation,
        TimeoutMs=30_000,
        Topics=[{"Name": topic.name, "Partitions": partitions}],
    )


def delete_records(session, topic, offset, expect=(), partition=0):
    topics = [{"Name": topic.name, "Partitions": [{"PartitionIndex": partition, "Offset": offset}]}]
    return session.ask("DeleteRecords", expect=expect, Topics=topics, TimeoutMs=30_000)


def delete_topic(session, name, expect=()):
    return session.ask(
        "DeleteTopics", expect=expect, Topics=[{"Name": name}], TopicNames=[name], TimeoutMs=30_000
    )
