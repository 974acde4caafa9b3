"""Fetch: where it starts, how much it sends and how long it waits."""

from batches import Record, build, split
from frames import Error

from ..compression import compressed
from ..session import first
from . import scenario
from .steps import (
    EARLIEST,
    LONG_MS,
    MIB,
    at,
    create,
    delete_records,
    delete_topic,
    fetch,
    fetch_request,
    filled,
    list_offset,
    missing,
    produce,
    records,
    unknown_topic,
)

BATCH_SIZE = len(build(records(3)))


@scenario("Fetch")
def whole_batches_are_sent_from_the_one_that_holds_the_offset(s):
    topic = filled(s)
    for offset in (0, 2, 3, 8, 9):
        fetch(s, topic, at(offset))
    fetch(s, topic, at(4), IsolationLevel=1, RackId="elsewhere")
    fetch(s, topic, at(9), IsolationLevel=1)


@scenario("Fetch")
def an_offset_outside_the_log_is_out_of_range(s):
    topic = filled(s)
    delete_records(s, topic, 4)
    for offset in (-1, 3, 10):
        fetch(s, topic, at(offset), expect=Error.OFFSET_OUT_OF_RANGE, MaxWaitMs=LONG_MS)
    fetch(s, topic, at(10), expect=Error.OFFSET_OUT_OF_RANGE, IsolationLevel=1)
    fetch(s, topic, at(4))


@scenario("Fetch")
def unknown_partitions_fail_alone(s):
    topic = filled(s)
    fetch(s, topic, at(0, 0), at(0, 1), expect=Error.UNKNOWN_TOPIC_OR_PARTITION)
    fetch(s, topic, at(0, -1), expect=Error.UNKNOWN_TOPIC_OR_PARTITION)
    fetch(s, missing(s), expect=unknown_topic(s, "Fetch", 13), MaxWaitMs=LONG_MS)


@scenario("Fetch")
def partitions_are_filled_in_request_order_under_both_limits(s):
    topic = filled(s, 3)
    fetch(s, topic, at(0, 2), at(0, 0), at(0, 1), MaxBytes=4 * BATCH_SIZE)
    two_batches = {"PartitionMaxBytes": 2 * BATCH_SIZE}
    fetch(s, topic, at(0, 1, **two_batches), at(3, 0, PartitionMaxBytes=BATCH_SIZE), at(0, 2))


@scenario("Fetch")
def the_first_batch_is_sent_whatever_the_limits(s):
    topic = filled(s, 3)
    for limit in (0, 1):
        fetch(s, topic, at(9, 0), at(3, 1), at(0, 2), MaxBytes=limit)
        fetch(s, topic, *(at(9 - 3 * p, p, PartitionMaxBytes=limit) for p in range(3)))


@scenario("Fetch")
def nothing_is_waited_for_without_a_reason(s):
    topic = filled(s)
    s.ask("Fetch", MaxWaitMs=LONG_MS, MinBytes=1, Topics=[])
    fetch(s, topic, at(9), MaxWaitMs=LONG_MS, MinBytes=0)
    fetch(s, topic, at(9), MaxWaitMs=-1)
    fetch(s, topic, at(0), MaxWaitMs=LONG_MS, MinBytes=3 * BATCH_SIZE)


@scenario("Fetch")
def what_there_is_goes_out_when_the_wait_ends(s):
    topic = filled(s)
    fetch(s, topic, at(9), MaxWaitMs=20)
    fetch(s, topic, at(6), MaxWaitMs=20, MinBytes=MIB)


@scenario("Fetch")
def a_parked_fetch_wakes_once_there_are_enough_bytes(s):
    topic = create(s, 2)
    request = fetch_request(topic, at(0, 0), at(0, 1), MaxWaitMs=LONG_MS, MinBytes=BATCH_SIZE + 1)
    parked = s.connect().send("Fetch", **request)
    for partition in (1, 0):
        produce(s, topic, build(records(3)), partition=partition)
    parked()


@scenario("Fetch", versions=(4, 12))
def a_parked_fetch_learns_that_its_topic_is_gone(s):
    topic = create(s)
    parked = s.connect().send("Fetch", **fetch_request(topic, MaxWaitMs=LONG_MS))
    delete_topic(s, topic.name)
    # Null or empty in either broker, by whether the fetch or the deletion reached it first.
    del first("Partitions", parked(Error.UNKNOWN_TOPIC_OR_PARTITION))[0]["AbortedTransactions"]


@scenario("Fetch")
def a_zstd_topic_is_read_at_any_version(s):
    topic = create(s, settings={"compression.type": "zstd"})
    produce(s, topic, compressed("zstd", records(3)))
    fetch(s, topic)


@scenario("Fetch", versions=(4, 18))
def compaction_thins_batches_and_a_fetch_steps_over_the_gaps(s):
    topic = create(s, settings={"cleanup.policy": "compact", "segment.bytes": MIB})
    for framing, keys in [("none", b"abc"), ("none", b"dd"), ("gzip", b"eaf"), ("none", b"cde")]:
        batch = [r._replace(key=bytes([k])) for r, k in zip(records(3), keys, strict=False)]
        produce(s, topic, compressed(framing, batch))
    for key in (b"fills the segment", b"starts the next"):
        produce(s, topic, build([Record(bytes(MIB // 2), key)]))

    def first_batch_is_thinned(reply):
        return next(split(first("Records", reply))).count == 1

    one_batch = {"PartitionMaxBytes": 1}
    s.wait_until(first_batch_is_thinned, "Fetch", **fetch_request(topic, at(0, **one_batch)))
    for offset in range(11):
        fetch(s, topic, at(offset, **one_batch))
    list_offset(s, topic, EARLIEST)


@scenario("Fetch", since=9)
def the_leader_epoch_is_checked(s):
    topic = filled(s)
    fetch(s, topic, at(6, CurrentLeaderEpoch=0))
    fetch(s, topic, at(6, CurrentLeaderEpoch=1), expect=Error.UNKNOWN_LEADER_EPOCH)


@scenario("Fetch", since=12)
def a_reader_ahead_of_its_epoch_is_told_where_it_diverged(s):
    topic = filled(s)
    fetch(s, topic, at(6, LastFetchedEpoch=0))
    fetch(s, topic, at(9, LastFetchedEpoch=0))
    fetch(s, topic, at(12, LastFetchedEpoch=0), MaxWaitMs=LONG_MS)
    fetch(s, topic, at(6, LastFetchedEpoch=3), expect=Error.OFFSET_OUT_OF_RANGE)


@scenario("Fetch", since=7)
def a_session_may_be_asked_for_but_not_made_up(s):
    topic = filled(s)
    fetch(s, topic, SessionEpoch=0)
    fetch(s, topic, SessionId=77, SessionEpoch=1, expect=Error.FETCH_SESSION_ID_NOT_FOUND)
    fetch(s, topic, SessionId=77, SessionEpoch=-1)
