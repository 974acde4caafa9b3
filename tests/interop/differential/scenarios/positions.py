"""Finding and moving a partition's ends: ListOffsets, OffsetForLeaderEpoch and DeleteRecords."""

from batches import SOME_TIME_MS, Record, build
from frames import Error

from ..compression import compressed
from . import scenario
from .steps import (
    EARLIEST,
    EARLIEST_LOCAL,
    EARLIEST_PENDING,
    LATEST,
    LATEST_TIERED,
    MAX_TIMESTAMP,
    at,
    create,
    delete_records,
    fetch,
    filled,
    list_offset,
    missing,
    produce,
)

UNKNOWN = Error.UNKNOWN_TOPIC_OR_PARTITION
FIRST_VERSION_WITH = {
    LATEST: 1,
    EARLIEST: 1,
    MAX_TIMESTAMP: 7,
    EARLIEST_LOCAL: 8,
    LATEST_TIERED: 9,
    EARLIEST_PENDING: 11,
    -99: 99,
}


def list_special_offsets(s, topic):
    for timestamp, since in FIRST_VERSION_WITH.items():
        served = s.version_of("ListOffsets") >= since
        list_offset(s, topic, timestamp, () if served else Error.UNSUPPORTED_VERSION)


def end_of_epoch(s, topic, epoch, expect=(), partition=0, **fields):
    partitions = [{"Partition": partition, "LeaderEpoch": epoch} | fields]
    topics = [{"Topic": topic.name, "Partitions": partitions}]
    s.ask("OffsetForLeaderEpoch", expect=expect, ReplicaId=-1, Topics=topics)


@scenario("ListOffsets")
def the_ends_of_a_log_are_listed(s):
    topic = filled(s)
    list_special_offsets(s, topic)
    list_offset(s, topic, LATEST, isolation=1)


@scenario("ListOffsets")
def an_empty_log_has_ends_but_no_times(s):
    topic = create(s)
    list_special_offsets(s, topic)
    list_offset(s, topic, 0)


@scenario("ListOffsets")
def a_time_finds_the_first_record_at_or_after_it(s):
    topic = create(s)
    for framing, times in [("none", (10, 30, 20)), ("lz4", (5, 60, 40, 60)), ("gzip", (50, 60))]:
        produce(s, topic, compressed(framing, [Record(time_ms=SOME_TIME_MS + t) for t in times]))
    for time in (-SOME_TIME_MS, 10, 11, 20, 31, 45, 60, 61):
        list_offset(s, topic, SOME_TIME_MS + time)
    if s.version >= 7:
        list_offset(s, topic, MAX_TIMESTAMP)


@scenario("ListOffsets")
def listing_checks_the_partition_and_its_epoch(s):
    topic = filled(s)
    list_offset(s, topic, LATEST, UNKNOWN, partition=1)
    list_offset(s, missing(s), LATEST, UNKNOWN)
    twice = [{"Name": topic.name, "Partitions": [{"Timestamp": LATEST}, {"Timestamp": EARLIEST}]}]
    s.ask("ListOffsets", expect=Error.INVALID_REQUEST, ReplicaId=-1, Topics=twice)
    if s.version >= 4:
        list_offset(s, topic, LATEST, CurrentLeaderEpoch=0)
        list_offset(s, topic, LATEST, Error.UNKNOWN_LEADER_EPOCH, CurrentLeaderEpoch=1)
        list_offset(s, topic, LATEST, Error.FENCED_LEADER_EPOCH, CurrentLeaderEpoch=-2)


@scenario("OffsetForLeaderEpoch")
def the_current_epoch_ends_where_the_log_does(s):
    for topic in (filled(s), create(s, suffix="-empty")):
        for epoch in (0, 1, -1):
            end_of_epoch(s, topic, epoch)


@scenario("OffsetForLeaderEpoch")
def an_epochs_end_is_given_only_by_the_right_leader(s):
    topic = filled(s)
    end_of_epoch(s, topic, 0, CurrentLeaderEpoch=0)
    end_of_epoch(s, topic, 0, Error.UNKNOWN_LEADER_EPOCH, CurrentLeaderEpoch=1)
    end_of_epoch(s, topic, 0, Error.FENCED_LEADER_EPOCH, CurrentLeaderEpoch=-2)
    end_of_epoch(s, topic, 0, UNKNOWN, partition=1)
    end_of_epoch(s, missing(s), 0, UNKNOWN)


@scenario("DeleteRecords")
def the_start_of_a_log_moves_only_forward(s):
    topic = filled(s)
    for offset in (0, 4, 2):
        delete_records(s, topic, offset)
        list_offset(s, topic, EARLIEST)
    list_offset(s, topic, SOME_TIME_MS)
    fetch(s, topic, at(4))
    delete_records(s, topic, LATEST)
    list_offset(s, topic, EARLIEST)
    fetch(s, topic, at(9))
    produce(s, topic, build())


@scenario("DeleteRecords")
def records_that_cannot_be_deleted_stay(s):
    topic = filled(s)
    for offset in (10, -2):
        delete_records(s, topic, offset, Error.OFFSET_OUT_OF_RANGE)
    delete_records(s, topic, 0, UNKNOWN, partition=1)
    delete_records(s, missing(s), 0, UNKNOWN)
    offsets = missing(s)._replace(name="__consumer_offsets")
    delete_records(s, offsets, 0, Error.INVALID_TOPIC)
    fetch(s, topic)


@scenario("DeleteRecords")
def only_a_topic_with_the_delete_policy_gives_up_records(s):
    compact = create(s, settings={"cleanup.policy": "compact"}, suffix="-compact")
    delete_records(s, compact, 0, Error.POLICY_VIOLATION)
    delete_records(s, filled(s, settings={"cleanup.policy": "compact,delete"}), 3)
