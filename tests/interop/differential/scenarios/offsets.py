"""Committing, reading and deleting a group's offsets, and deleting groups."""

from frames import Error

from ..session import values_of
from . import scenario
from .members import Member, alone, describe_group, wait_for_group
from .steps import create, delete_topic, missing, unknown_topic

UNKNOWN_MEMBER = Error.UNKNOWN_MEMBER_ID
NOT_FOUND = Error.GROUP_ID_NOT_FOUND


def commit(s, topic, offset, expect=(), member=None, partitions=(0,), metadata="", **fields):
    entry = {"CommittedOffset": offset, "CommittedLeaderEpoch": 0, "CommittedMetadata": metadata}
    entries = [entry | {"PartitionIndex": partition} for partition in partitions]
    request = {
        "GroupId": s.name,
        "Topics": [{"Name": topic.name, "TopicId": topic.id, "Partitions": entries}],
    }
    if member:
        request |= member.identity() | {"GenerationIdOrMemberEpoch": member.generation}
    s.ask("OffsetCommit", expect=expect, **request | fields)


def committed(s, topic=None, partitions=(0,), expect=(), **fields):
    """Without a topic, asks for all."""
    topics = topic and [{"Name": topic.name, "PartitionIndexes": partitions}]
    group = {"GroupId": s.name, "Topics": topics and [topics[0] | {"TopicId": topic.id}]}
    s.ask("OffsetFetch", expect=expect, Groups=[group], GroupId=s.name, Topics=topics, **fields)


def delete_offsets(s, topic, expect=(), partitions=(0,), **fields):
    topics = [{"Name": topic.name, "Partitions": [{"PartitionIndex": p} for p in partitions]}]
    s.ask("OffsetDelete", expect=expect, **{"GroupId": s.name, "Topics": topics} | fields)


@scenario("OffsetCommit", "OffsetFetch")
def offsets_are_kept_without_a_member(s):
    topic = create(s, 4)
    committed(s, topic)
    commit(s, topic, 7, partitions=(0, 1), metadata="né")
    commit(s, topic, 3, partitions=(1,), metadata=None)
    commit(s, topic, -5, partitions=(2,))
    committed(s, topic, range(5), RequireStable=True)
    describe_group(s)


@scenario("OffsetFetch", since=2)
def all_of_a_groups_offsets_can_be_asked_for(s):
    committed(s)
    commit(s, create(s, 3), 1, partitions=(0, 2))
    commit(s, create(s, suffix="-other"), 2)
    committed(s)


@scenario("OffsetFetch")
def an_unknown_topic_has_no_offsets(s):
    commit(s, create(s), 1)
    committed(s, missing(s), expect=Error.UNKNOWN_TOPIC_ID if s.version >= 10 else ())


@scenario("OffsetFetch", since=8)
def many_groups_are_read_at_once(s):
    topic = create(s)
    commit(s, topic, 1)
    commit(s, topic, 2, GroupId=f"{s.name}-other")
    names = [s.name, f"{s.name}-other", f"{s.name}-missing"]
    s.ask("OffsetFetch", Groups=[{"GroupId": name, "Topics": None} for name in names])


@scenario("OffsetCommit")
def a_bad_partition_fails_alone(s):
    topic = create(s)
    commit(s, topic, 1, Error.UNKNOWN_TOPIC_OR_PARTITION, partitions=(0, 1, -1))
    commit(s, missing(s), 1, unknown_topic(s, "OffsetCommit", 10))
    commit(s, topic, 2, metadata="x" * 4096)
    commit(s, topic, 3, Error.OFFSET_METADATA_TOO_LARGE, metadata="x" * 4097)
    committed(s)


@scenario("OffsetCommit", since=10, settings="strict")
def the_broker_sets_the_limit_on_metadata(s):
    commit(s, create(s), 1, Error.OFFSET_METADATA_TOO_LARGE, metadata="x" * 11)


@scenario("OffsetCommit", versions=(2, 10))
def the_group_id_may_be_empty(s):
    commit(s, create(s), 1, GroupId="")


@scenario("OffsetCommit")
def only_a_current_member_commits_for_a_live_group(s):
    topic = create(s)
    no_group = NOT_FOUND if s.version >= 9 else Error.ILLEGAL_GENERATION
    commit(s, topic, 1, no_group, MemberId="stranger", GenerationIdOrMemberEpoch=1)
    member = alone(s)
    commit(s, topic, 2, member=member)
    commit(s, topic, 3, UNKNOWN_MEMBER)
    commit(s, topic, 4, UNKNOWN_MEMBER, member, MemberId="stranger")
    commit(s, topic, 5, Error.ILLEGAL_GENERATION, member, GenerationIdOrMemberEpoch=2)
    committed(s)
    member.leave()
    commit(s, topic, 6, UNKNOWN_MEMBER, member)
    commit(s, topic, 7)
    committed(s)


@scenario("OffsetCommit")
def commits_go_on_until_the_new_generation_begins(s):
    topic, leader = create(s), alone(s)
    joining = Member(s).join()
    wait_for_group(s, "PreparingRebalance", 2)
    commit(s, topic, 1, member=leader)
    leader.join()()
    joining()
    commit(s, topic, 2, Error.REBALANCE_IN_PROGRESS, leader)
    committed(s)


@scenario("OffsetCommit", since=7)
def a_fenced_static_member_cannot_commit(s):
    topic, old = create(s), alone(s, instance="one")
    commit(s, topic, 1, member=old)
    Member(s, instance="one").join()()
    commit(s, topic, 2, Error.FENCED_INSTANCE_ID, old)
    committed(s)


@scenario("OffsetFetch", versions=(1, 10))
def offsets_go_with_their_topic(s):
    topic = create(s)
    commit(s, topic, 1)
    delete_topic(s, topic.name)
    everything = [{"GroupId": s.name, "Topics": None}]
    s.wait_until(lambda reply: not reply["Groups"][0]["Topics"], "OffsetFetch", Groups=everything)
    committed(s, create(s))


@scenario("OffsetCommit", until=4, settings="expiring")
def an_offset_expires_after_the_time_that_its_commit_named(s):
    topic = create(s, 2)
    commit(s, topic, 1, partitions=(0,))
    commit(s, topic, 2, partitions=(1,), RetentionTimeMs=1)
    s.wait_until(
        lambda reply: 2 not in values_of("CommittedOffset", reply),
        "OffsetFetch",
        Groups=[{"GroupId": s.name, "Topics": None}],
    )
    committed(s)


@scenario("OffsetDelete")
def offsets_are_deleted_unless_the_group_reads_their_topic(s):
    read, unread = create(s, 2), create(s, suffix="-unread")
    delete_offsets(s, read, NOT_FOUND)
    delete_offsets(s, read, Error.INVALID_GROUP_ID, GroupId="")
    commit(s, read, 1, partitions=(0, 1))
    commit(s, unread, 2)
    member = alone(s, topics=[read.name])
    delete_offsets(s, read, Error.GROUP_SUBSCRIBED_TO_TOPIC)
    delete_offsets(s, unread)
    delete_offsets(s, missing(s), Error.UNKNOWN_TOPIC_OR_PARTITION)
    committed(s)
    member.leave()
    delete_offsets(s, read, Error.UNKNOWN_TOPIC_OR_PARTITION, partitions=(0, 2))
    committed(s)


@scenario("OffsetDelete")
def a_live_group_of_another_kind_keeps_its_offsets(s):
    alone(s, ProtocolType="connect")
    delete_offsets(s, create(s), Error.NON_EMPTY_GROUP)


@scenario("DeleteGroups")
def only_an_empty_group_is_deleted(s):
    topic, member = create(s), alone(s)
    commit(s, topic, 1, member=member)
    s.ask("DeleteGroups", expect=Error.NON_EMPTY_GROUP, GroupsNames=[s.name])
    member.leave()
    s.ask("DeleteGroups", expect=NOT_FOUND, GroupsNames=[s.name, f"{s.name}-missing"])
    committed(s, topic)
    describe_group(s, NOT_FOUND)
    Member(s).join()()
