"""Creating, growing and deleting topics."""

from batches import build
from frames import Error

from ..intended import Differs, Intended
from ..protocol import NO_ID
from . import scenario
from .metadata import BAD_NAMES
from .steps import (
    at,
    create,
    delete_topic,
    describe,
    fetch,
    filled,
    missing,
    new_topic,
    produce,
)

UNKNOWN = Error.UNKNOWN_TOPIC_OR_PARTITION
BAD_ASSIGNMENT = Error.INVALID_REPLICA_ASSIGNMENT


def create_topics(s, *topics, expect=(), **fields):
    s.ask("CreateTopics", expect=expect, Topics=list(topics), **fields)


def assigned(name, replicas_by_partition, partitions=-1):
    assignments = [{"PartitionIndex": p, "BrokerIds": ids} for p, ids in replicas_by_partition]
    return new_topic(name, partitions, -1, Assignments=assignments)


def grow(s, name, count, expect=(), replicas=None, copies=1, **fields):
    assignments = None if replicas is None else [{"BrokerIds": ids} for ids in replicas]
    topics = [{"Name": name, "Count": count, "Assignments": assignments}] * copies
    s.ask("CreatePartitions", expect=expect, Topics=topics, TimeoutMs=30_000, **fields)


@scenario("CreateTopics")
def topics_are_created(s):
    names = [f"{s.name}-a", f"{s.name}-B._9", f"{s.name}-c", s.name.ljust(249, "x")]
    create_topics(
        s,
        new_topic(names[0], 3, settings={"cleanup.policy": "compact", "retention.ms": 60_000}),
        new_topic(names[1], -1, -1),
        assigned(names[2], [(1, [1]), (0, [1])]),
        new_topic(names[3]),
    )
    describe(s, *names)


@scenario("CreateTopics", since=7, settings="strict")
def the_broker_sets_the_default_count_of_partitions(s):
    create_topics(s, new_topic(s.name, -1, -1))


@scenario("CreateTopics")
def validating_creates_nothing(s):
    create_topics(s, new_topic(s.name, 2, settings={"retention.ms": 5}), validateOnly=True)
    create_topics(s, new_topic(s.name, 0), expect=Error.INVALID_PARTITIONS, validateOnly=True)
    describe(s, s.name, expect=UNKNOWN)


@scenario("CreateTopics")
def a_name_is_taken_once(s):
    topic = create(s, suffix=".a")
    fresh, twice = new_topic(f"{s.name}-fresh"), new_topic(f"{s.name}-twice")
    errors = [Error.TOPIC_ALREADY_EXISTS, Error.INVALID_REQUEST]
    create_topics(s, new_topic(topic.name), twice, fresh, twice, expect=errors)
    create_topics(s, new_topic(f"{s.name}_a"), expect=Error.INVALID_TOPIC)
    describe(s, topic.name, fresh["Name"], twice["Name"], expect=UNKNOWN)


@scenario("CreateTopics")
def an_impossible_topic_is_refused(s):
    for error, topic in [
        *((Error.INVALID_TOPIC, new_topic(name)) for name in BAD_NAMES),
        (Error.INVALID_REQUEST, new_topic("__cluster_metadata")),
        (Error.INVALID_PARTITIONS, new_topic(s.name, 0)),
        (Error.INVALID_PARTITIONS, new_topic(s.name, -2)),
        (Error.INVALID_REPLICATION_FACTOR, new_topic(s.name, 1, 0)),
        (Error.INVALID_REPLICATION_FACTOR, new_topic(s.name, 1, -2)),
        (Error.INVALID_REPLICATION_FACTOR, new_topic(s.name, 1, 2)),
        (Error.INVALID_REQUEST, assigned(s.name, [(0, [1])], partitions=1)),
        (BAD_ASSIGNMENT, assigned(s.name, [(0, [2])])),
        (BAD_ASSIGNMENT, assigned(s.name, [(0, [1, 1])])),
        (BAD_ASSIGNMENT, assigned(s.name, [(0, [])])),
        (BAD_ASSIGNMENT, assigned(s.name, [(1, [1])])),
        (BAD_ASSIGNMENT, assigned(s.name, [(0, [1]), (0, [1])])),
    ]:
        create_topics(s, topic, expect=error)
    describe(s, s.name, expect=UNKNOWN)


@scenario("CreateTopics")
def a_topic_with_a_bad_setting_is_refused(s):
    for name, value in [
        ("no.such.setting", 1),
        ("retention.ms", "soon"),
        ("retention.ms", -2),
        ("retention.ms", None),
        ("segment.bytes", 1000),
        ("cleanup.policy", "shred"),
        ("compression.type", "brotli"),
        ("min.cleanable.dirty.ratio", 1.5),
        ("min.insync.replicas", 0),
        ("message.timestamp.type", "createtime"),
    ]:
        create_topics(s, new_topic(s.name, settings={name: value}), expect=Error.INVALID_CONFIG)
    describe(s, s.name, expect=UNKNOWN)


@scenario("DeleteTopics")
def a_deleted_topic_comes_back_empty(s):
    topic = filled(s, 2)
    delete_topic(s, topic.name)
    describe(s, topic.name, expect=UNKNOWN)
    produce(s, topic, build(), Error.UNKNOWN_TOPIC_ID)
    delete_topic(s, topic.name, UNKNOWN)
    fetch(s, create(s))


@scenario("DeleteTopics")
def a_topic_named_twice_is_not_deleted(s):
    names = [create(s).name] * 2 + [create(s, suffix="-once").name]
    s.ask(
        "DeleteTopics",
        expect=Error.INVALID_REQUEST,
        Topics=[{"Name": name} for name in names],
        TopicNames=names,
        TimeoutMs=30_000,
    )
    describe(s, *names, expect=UNKNOWN)


@scenario("DeleteTopics", since=6)
def a_topic_is_deleted_by_id_or_by_name_but_not_both(s):
    topic = create(s)
    for error, entry in [
        (Error.INVALID_REQUEST, {"Name": topic.name, "TopicId": topic.id}),
        (Error.INVALID_REQUEST, {"Name": None, "TopicId": NO_ID}),
        (Error.UNKNOWN_TOPIC_ID, {"TopicId": missing(s).id}),
        ((), {"TopicId": topic.id}),
    ]:
        s.ask("DeleteTopics", expect=error, Topics=[entry], TimeoutMs=30_000)
    describe(s, topic.name, expect=UNKNOWN)


@scenario("DeleteTopics", settings="strict")
def the_broker_can_forbid_deletion(s):
    topic = create(s)
    refusal = Error.TOPIC_DELETION_DISABLED if s.version >= 3 else Error.INVALID_REQUEST
    delete_topic(s, topic.name, refusal)
    describe(s, topic.name)


@scenario("CreatePartitions")
def partitions_are_added(s):
    topic = filled(s)
    grow(s, topic.name, 9, ValidateOnly=True)
    grow(s, topic.name, 2)
    grow(s, topic.name, 4, replicas=[[1], [1]])
    describe(s, topic.name)
    produce(s, topic, build(), partition=3)
    fetch(s, topic, at(6, 0), at(0, 3))


@scenario("CreatePartitions")
def impossible_partitions_are_refused(s):
    topic = create(s, 2)
    for count in (2, 1, -1):
        grow(s, topic.name, count, Error.INVALID_PARTITIONS)
    for replicas in ([], [[1], [1]], [[2]], [[1, 1]], [[]]):
        grow(s, topic.name, 3, BAD_ASSIGNMENT, replicas)
    grow(s, topic.name, 3, Error.INVALID_REQUEST, copies=2)
    grow(s, missing(s).name, 3, UNKNOWN)
    describe(s, topic.name)


@scenario("CreatePartitions", since=3)
def the_offsets_topic_cannot_grow(s):
    refusal = Differs(Intended.OFFSETS_TOPIC, kafka=(), leat=Error.INVALID_REQUEST)
    grow(s, "__consumer_offsets", 9, refusal, ValidateOnly=True)
