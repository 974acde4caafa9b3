"""Moving replicas and leaders, and the quorum, as far as one node can show them."""

import time
from shutil import disk_usage

from batches import build
from frames import Error

from . import scenario
from .steps import create, missing, produce, records

UNKNOWN = Error.UNKNOWN_TOPIC_OR_PARTITION
BAD_ASSIGNMENT = Error.INVALID_REPLICA_ASSIGNMENT
QUORUM = "__cluster_metadata"


def move(s, name, replicas, partition=0, expect=(), **fields):
    wanted = [{"PartitionIndex": partition, "Replicas": replicas}]
    topics = [{"Name": name, "Partitions": wanted}]
    s.ask("AlterPartitionReassignments", expect=expect, Topics=topics, **fields)


@scenario("AlterPartitionReassignments", "ListPartitionReassignments")
def a_move_to_where_it_is_ends_at_once(s):
    topic = create(s, partitions=2)
    move(s, topic.name, [1])
    s.ask("ListPartitionReassignments", Topics=None)
    asked = [{"Name": name, "PartitionIndexes": [0, 7]} for name in (topic.name, missing(s).name)]
    s.ask("ListPartitionReassignments", Topics=asked)


@scenario("AlterPartitionReassignments")
def impossible_moves_are_refused(s):
    topic = create(s)
    move(s, topic.name, [], expect=BAD_ASSIGNMENT)
    move(s, topic.name, [9], expect=BAD_ASSIGNMENT)
    move(s, topic.name, [1, 1], expect=BAD_ASSIGNMENT)
    move(s, topic.name, None, expect=Error.NO_REASSIGNMENT_IN_PROGRESS)
    move(s, topic.name, [1], partition=1, expect=UNKNOWN)
    move(s, missing(s).name, [1], expect=UNKNOWN)
    move(s, topic.name, [1], AllowReplicationFactorChange=False)


@scenario("DescribeLogDirs")
def the_folder_lists_the_replicas_that_it_holds(s):
    topic = create(s, partitions=2)
    produce(s, topic, build(records(3)))
    asked = [{"Topic": name, "Partitions": [0, 1, 7]} for name in (topic.name, missing(s).name)]
    for topics in (asked, None):
        (folder,) = s.ask("DescribeLogDirs", quietly=True, Topics=topics)["Results"]
        (found,) = (each["Partitions"] for each in folder["Topics"] if each["Name"] == topic.name)
        has_bytes = {each["PartitionIndex"]: each["PartitionSize"] > 0 for each in found}
        assert has_bytes == {0: True, 1: False}
        assert {each["OffsetLag"] for each in found} == {0}
        if "TotalBytes" in folder:
            assert folder["TotalBytes"] == disk_usage(folder["LogDir"]).total
            assert 0 < folder["UsableBytes"] <= folder["TotalBytes"]


@scenario("ElectLeaders")
def a_partition_with_its_leader_needs_no_election(s):
    topic = create(s)
    for kind in (0, 1):
        for name, partition, error in [
            (topic.name, 0, Error.ELECTION_NOT_NEEDED),
            (topic.name, 1, UNKNOWN),
            (missing(s).name, 0, UNKNOWN),
        ]:
            asked = [{"Topic": name, "Partitions": [partition]}]
            s.ask("ElectLeaders", expect=error, ElectionType=kind, TopicPartitions=asked)
    everything = s.ask("ElectLeaders", quietly=True, TopicPartitions=None)
    assert {"Topic": topic.name, "PartitionResult": []} in everything["ReplicaElectionResults"]


@scenario("UnregisterBroker")
def an_unknown_node_cannot_be_removed(s):
    s.ask("UnregisterBroker", expect=Error.BROKER_ID_NOT_REGISTERED, BrokerId=9)


def quorum_request(name, partition):
    return {"Topics": [{"TopicName": name, "Partitions": [{"PartitionIndex": partition}]}]}


@scenario("DescribeQuorum")
def a_lone_node_is_the_only_voter(s):
    s.ask("DescribeQuorum", expect=UNKNOWN, **quorum_request(QUORUM, 1))
    s.ask("DescribeQuorum", expect=UNKNOWN, **quorum_request("other", 0))
    reply = s.ask("DescribeQuorum", quietly=True, **quorum_request(QUORUM, 0))
    (topic,) = reply["Topics"]
    (found,) = topic["Partitions"]
    (voter,) = found["CurrentVoters"]
    assert (topic["TopicName"], found["LeaderId"], voter["ReplicaId"]) == (QUORUM, 1, 1)
    assert voter["LogEndOffset"] >= found["HighWatermark"] > 0
    assert found["Observers"] == []
    for field in {"LastFetchTimestamp", "LastCaughtUpTimestamp"} & voter.keys():
        assert abs(voter[field] / 1000 - time.time()) < 60
