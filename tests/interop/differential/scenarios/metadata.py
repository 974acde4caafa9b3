"""Metadata, DescribeCluster and DescribeTopicPartitions."""

from frames import Error

from ..intended import Differs, Intended
from ..protocol import NO_ID
from . import scenario
from .steps import create, delete_topic, describe, missing

BAD_NAMES = ("", ".", "..", "two words", "a/b", "é", "x" * 250)


def keep_own_topics(s, reply):
    reply["Topics"] = [topic for topic in reply["Topics"] if topic["Name"].startswith(s.name)]


@scenario("Metadata")
def topics_are_described_by_name(s):
    one, three = create(s, 1, suffix="-one"), create(s, 3, suffix="-three")
    s.ask("Metadata", Topics=[{"Name": three.name}, {"Name": one.name}])
    s.ask("Metadata", Topics=[{"Name": one.name}, {"Name": one.name}])


@scenario("Metadata")
def null_means_all_topics_and_empty_none_but_in_the_first_version(s):
    create(s, 2)
    keep_own_topics(s, s.ask("Metadata", Topics=[] if s.version == 0 else None))
    if s.version > 0:
        s.ask("Metadata", Topics=[])


@scenario("Metadata", since=9)
def all_topics_may_be_spelt_as_librdkafka_does(s):
    create(s)
    reply = s.ask("Metadata", Topics=None, tamper=lambda data: data[:15] + b"\0\0\0" + data[15:])
    keep_own_topics(s, reply)


@scenario("Metadata")
def asking_for_a_topic_creates_it(s):
    first_reply = Differs(Intended.AUTO_CREATION, kafka=Error.UNKNOWN_TOPIC_OR_PARTITION, leat=())
    s.ask("Metadata", expect=first_reply, Topics=[{"Name": s.name}])
    s.wait_until(
        lambda reply: reply["Topics"][0]["Partitions"],
        "Metadata",
        Topics=[{"Name": s.name}],
        AllowAutoTopicCreation=False,
    )
    s.ask("Metadata", Topics=[{"Name": s.name}])


@scenario("Metadata", since=4)
def a_client_can_decline_creation(s):
    for _ in range(2):
        s.ask(
            "Metadata",
            expect=Error.UNKNOWN_TOPIC_OR_PARTITION,
            Topics=[{"Name": s.name}],
            AllowAutoTopicCreation=False,
        )
        s.settle()


@scenario("Metadata", settings="strict")
def the_broker_can_decline_creation(s):
    for _ in range(2):
        s.ask("Metadata", expect=Error.UNKNOWN_TOPIC_OR_PARTITION, Topics=[{"Name": s.name}])
        s.settle()


@scenario("Metadata")
def a_bad_name_is_an_invalid_topic(s):
    topics = [{"Name": name} for name in BAD_NAMES]
    s.ask("Metadata", expect=Error.INVALID_TOPIC, Topics=topics)
    s.ask("Metadata", expect=Error.INVALID_TOPIC, Topics=topics, AllowAutoTopicCreation=False)


@scenario("Metadata", since=12)
def topics_are_described_by_id(s):
    topic, other = create(s), create(s, suffix="-other")
    by_id = {"Name": None, "TopicId": topic.id}
    s.ask("Metadata", Topics=[by_id])
    s.ask("Metadata", Topics=[by_id, {"Name": other.name, "TopicId": NO_ID}])
    unknown = {"Name": None, "TopicId": missing(s).id}
    s.ask("Metadata", expect=Error.UNKNOWN_TOPIC_ID, Topics=[unknown, by_id])


@scenario("Metadata", since=10, until=11)
def ids_cannot_be_asked_for_in_the_first_versions_that_carry_them(s):
    topic = create(s)
    s.ask("Metadata", expect=Error.INVALID_REQUEST, Topics=[{"Name": "", "TopicId": topic.id}])


@scenario("Metadata", since=12)
def a_reused_name_gets_a_new_id(s):
    old = create(s)
    delete_topic(s, old.name)
    describe(s, create(s).name)
    s.ask("Metadata", expect=Error.UNKNOWN_TOPIC_ID, Topics=[{"Name": None, "TopicId": old.id}])


@scenario("Metadata", since=8)
def authorized_operations_are_given_when_asked_for(s):
    s.ask(
        "Metadata",
        Topics=[{"Name": create(s).name}],
        IncludeClusterAuthorizedOperations=True,
        IncludeTopicAuthorizedOperations=True,
    )


@scenario("Metadata")
def the_coordinators_topics_are_internal(s):
    s.ask("Metadata", Topics=[{"Name": "__consumer_offsets"}, {"Name": "__transaction_state"}])


@scenario("DescribeCluster")
def the_cluster_is_described(s):
    s.ask("DescribeCluster")
    s.ask("DescribeCluster", IncludeClusterAuthorizedOperations=True, IncludeFencedBrokers=True)


@scenario("DescribeCluster", since=1)
def a_broker_is_no_other_kind_of_endpoint(s):
    s.ask("DescribeCluster", expect=Error.MISMATCHED_ENDPOINT_TYPE, EndpointType=2)
    s.ask("DescribeCluster", expect=Error.UNSUPPORTED_ENDPOINT_TYPE, EndpointType=9)


def describe_page(s, names, cursor=None, expect=(), **fields):
    start = cursor and {"TopicName": cursor[0], "PartitionIndex": cursor[1]}
    topics = [{"Name": name} for name in names]
    s.ask("DescribeTopicPartitions", expect=expect, Topics=topics, Cursor=start, **fields)


@scenario("DescribeTopicPartitions")
def partitions_are_described_a_page_at_a_time(s):
    last, first = create(s, partitions=2, suffix="-b").name, create(s, 3, suffix="-a").name
    names = [last, first, last]
    describe_page(s, names)
    for limit in (-1, 0, 2, 3, 4, 5):
        describe_page(s, names, ResponsePartitionLimit=limit)
    for cursor in ((first, 2), (first, 3), (first, 1000), (last, 1)):
        describe_page(s, names, cursor, ResponsePartitionLimit=2)
    describe_page(s, [], (first, 1), ResponsePartitionLimit=3)


@scenario("DescribeTopicPartitions")
def missing_topics_and_stray_cursors_are_refused(s):
    name = create(s).name
    describe_page(s, [missing(s).name], expect=Error.UNKNOWN_TOPIC_OR_PARTITION)
    describe_page(s, ["two words"], expect=Error.INVALID_TOPIC)
    describe_page(s, [name], (name, -1), expect=Error.INVALID_REQUEST)
    describe_page(s, [name], ("another", 0), expect=Error.INVALID_REQUEST)
