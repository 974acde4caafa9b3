"""What Produce stores, and what it refuses. Each scenario ends by reading the partition."""

import time

import lz4.frame
from batches import (
    CODECS,
    CONTROL,
    LOG_APPEND_TIME,
    SOME_TIME_MS,
    Record,
    build,
    encode_records,
    varint,
)
from frames import Error

from ..compression import FRAMINGS, compressed
from ..intended import Differs, Intended
from ..normalise import open_batches
from ..session import CLOSED, first
from . import scenario
from .steps import (
    LONG_MS,
    MAX_TIMESTAMP,
    MIB,
    Topic,
    at,
    create,
    describe,
    fetch,
    list_offset,
    missing,
    produce,
    produce_request,
    records,
    unknown_topic,
)

HOUR_MS = 3_600_000
ODD_RECORDS = [
    Record(value=None, key=b"tombstone"),
    Record(value=b"", key=b""),
    Record(value=None, key=None, time_ms=SOME_TIME_MS - HOUR_MS),
    Record(headers=((b"twice", b"1"), (b"twice", None), (b"", b""), ("é".encode(), b"\xff"))),
    Record(value=bytes(range(256)) * 300),
]


@scenario("Produce")
def batches_are_stored_as_sent(s):
    one, other = create(s, 2), create(s, suffix="-other")
    for acks in (1, -1):
        batches = {(one, 1): build(ODD_RECORDS), (one, 0): build(), (other, 0): build(records(9))}
        s.ask("Produce", **produce_request(batches, acks))
    fetch(s, one, at(0, 0), at(0, 1))
    fetch(s, other)


@scenario("Produce")
def every_codec_is_accepted_and_zstd_from_version_7(s):
    topic = create(s)
    for framing in FRAMINGS:
        too_early = framing.startswith("zstd") and s.version < 7
        expect = Error.UNSUPPORTED_COMPRESSION_TYPE if too_early else ()
        produce(s, topic, compressed(framing, ODD_RECORDS), expect)
    fetch(s, topic)


@scenario("Produce", versions=(7, 13))
def a_topic_with_a_codec_of_its_own_recompresses(s):
    for codec in ("uncompressed", *CODECS[1:]):
        topic = create(s, settings={"compression.type": codec}, suffix=f"-{codec}")
        for framing in CODECS:
            produce(s, topic, compressed(framing, ODD_RECORDS))
        fetch(s, topic)


@scenario("Produce")
def without_acknowledgement_there_is_no_reply(s):
    topic = create(s)
    s.line.send("Produce", **produce_request({(topic, 0): build()}, acks=0))
    fetch(s, topic, MaxWaitMs=LONG_MS)
    produce(s, topic, build(), CLOSED, partition=9, acks=0)
    produce(s, topic, build(crc=1), CLOSED, acks=0)
    produce(s, topic, build())


@scenario("Produce")
def other_acks_are_refused(s):
    topic = create(s)
    for acks in (2, -2):
        produce(s, topic, build(), Error.INVALID_REQUIRED_ACKS, acks=acks)
    fetch(s, topic)


@scenario("Produce")
def a_failed_partition_does_not_stop_the_others(s):
    topic = create(s, 2)
    places = [(topic, 0), (topic, 2), (topic, -1), (missing(s), 0)]
    batches = dict.fromkeys(places, build()) | {(topic, 1): build(crc=1)}
    errors = [Error.UNKNOWN_TOPIC_OR_PARTITION, Error.CORRUPT_MESSAGE]
    s.ask("Produce", expect=[*errors, unknown_topic(s, "Produce", 13)], **produce_request(batches))
    fetch(s, topic, at(0, 0), at(0, 1))
    describe(s, missing(s).name, expect=Error.UNKNOWN_TOPIC_OR_PARTITION)


@scenario("Produce")
def a_request_without_partitions_is_answered(s):
    s.ask("Produce", **produce_request({}))


@scenario("Produce")
def a_malformed_batch_header_is_refused(s):
    topic, three = create(s), records(3)
    for error, batch in [
        (Error.CORRUPT_MESSAGE, build(crc=1)),
        (Error.CORRUPT_MESSAGE, build(length=5)),
        (Error.CORRUPT_MESSAGE, build(length=-1)),
        (Error.CORRUPT_MESSAGE, build(magic=3)),
        (Error.INVALID_RECORD, build(magic=1)),
        (Error.INVALID_RECORD, b""),
        (Error.INVALID_RECORD, build()[:-1]),
        (Error.INVALID_RECORD, build() + build()),
        (Error.INVALID_RECORD, build(base_offset=5)),
        (Error.INVALID_RECORD, build([])),
        (Error.INVALID_RECORD, build(three, count=2)),
        (Error.INVALID_RECORD, build(three, last_offset_delta=7)),
        (Error.INVALID_RECORD, build(three, count=-1, last_offset_delta=-2)),
        (Error.INVALID_RECORD, build(attributes=CONTROL)),
        (Error.INVALID_RECORD, build(producer_id=1 << 40, producer_epoch=0, base_sequence=-1)),
    ]:
        produce(s, topic, batch, error)
    fetch(s, topic)


@scenario("Produce")
def malformed_records_are_refused(s):
    topic, three = create(s), records(3)
    one = encode_records([Record()])
    for batch in [
        build(three, count=4, last_offset_delta=3),
        build(three, count=2, last_offset_delta=1),
        build(body=one[:-2]),
        build(body=one + b"\0"),
        build(body=varint(len(one)) + one[1:] + b"\0"),
        build(body=one[:-1] + varint(-2)),
        build(body=one[:-1] + varint(1000)),
        compressed("gzip", three, count=4, last_offset_delta=3),
        compressed("lz4", three, count=2, last_offset_delta=1),
    ]:
        produce(s, topic, batch, Error.INVALID_RECORD)
    fetch(s, topic)


@scenario("Produce", versions=(7, 13))
def what_cannot_be_decompressed_is_refused(s):
    topic = create(s)
    linked = lz4.frame.compress(encode_records(ODD_RECORDS), block_linked=True)
    broken = [build(body=b"not compressed at all", attributes=codec) for codec in range(1, 6)]
    refusal = Differs(Intended.UNREADABLE, Error.UNKNOWN_SERVER_ERROR, Error.INVALID_RECORD)
    for batch in [*broken, build(ODD_RECORDS, linked, attributes=CODECS.index("lz4"))]:
        produce(s, topic, batch, refusal)
    fetch(s, topic)


@scenario("Produce")
def inner_offsets_out_of_step_are_renumbered(s):
    topic = create(s)
    skipping = [record._replace(offset_delta=5 * n) for n, record in enumerate(records(3))]
    produce(s, topic, build(skipping))
    crash = Differs(Intended.INNER_OFFSETS, kafka=Error.UNKNOWN_SERVER_ERROR, leat=())
    produce(s, topic, compressed("gzip", skipping), crash)
    reply = fetch(s, topic, expect=Differs(Intended.INNER_OFFSETS, kafka=(), leat=()))
    stored = open_batches(first("Records", reply))
    deltas = [[record.offset_delta for record in batch["records"]] for batch in stored]
    assert deltas == ([[0, 5, 10]] if s.is_kafka else [[0, 1, 2]] * 2)


@scenario("Produce", versions=(3, 13))
def bytes_after_the_batch_are_refused(s):
    refusal = Differs(Intended.TRAILING_BYTES, kafka=(), leat=Error.INVALID_RECORD)
    produce(s, create(s), build() + build()[:-1], refusal)


@scenario("Produce", since=13)
def decompression_has_a_limit(s):
    refusal = Differs(Intended.LIMITS, kafka=(), leat=Error.MESSAGE_TOO_LARGE)
    produce(s, create(s), compressed("zstd", [Record(bytes(MIB))] * 65), refusal)


@scenario("Produce")
def the_size_limit_applies_to_the_batch_as_sent(s):
    fits = build([Record(b"x" * 1000)])
    topic = create(s, settings={"max.message.bytes": len(fits)})
    produce(s, topic, fits)
    produce(s, topic, build([Record(b"x" * 1001)]), Error.MESSAGE_TOO_LARGE)
    produce(s, topic, compressed("gzip", [Record(b"x" * 100_000)]))
    fetch(s, topic)


@scenario("Produce", since=13)
def the_size_limit_applies_again_after_recompression(s):
    topic = create(s, settings={"max.message.bytes": 1000, "compression.type": "uncompressed"})
    produce(s, topic, compressed("gzip", [Record(b"x" * 2000)]), Error.MESSAGE_TOO_LARGE)
    fetch(s, topic)


@scenario("Produce", since=13)
def a_batch_may_be_larger_than_a_segment(s):
    topic = create(s, settings={"max.message.bytes": 2 * MIB, "segment.bytes": MIB})
    accepted = Differs(Intended.LARGE_BATCHES, kafka=Error.RECORD_LIST_TOO_LARGE, leat=())
    produce(s, topic, build([Record(b"x" * MIB)]), accepted)


@scenario("Produce", since=13, settings="strict")
def the_broker_sets_the_default_size_limit(s):
    produce(s, create(s), build([Record(b"x" * 2000)]), Error.MESSAGE_TOO_LARGE)


@scenario("Produce")
def a_compacted_topic_needs_keys(s):
    topic = create(s, settings={"cleanup.policy": "compact"})
    mixed = [Record(key=b"a"), Record(), Record(key=b""), Record()]
    for framing in ("none", "gzip"):
        produce(s, topic, compressed(framing, mixed), Error.INVALID_RECORD)
    produce(s, topic, build(records(2)))
    fetch(s, topic)


@scenario("Produce")
def times_must_lie_within_the_topics_limits(s):
    now_ms = time.time_ns() // 1_000_000
    usual = create(s)
    produce(s, usual, build([Record(time_ms=now_ms + 2 * HOUR_MS)]), Error.INVALID_TIMESTAMP)
    produce(s, usual, build([Record(time_ms=0)]))
    recent = create(s, settings={"message.timestamp.before.max.ms": HOUR_MS}, suffix="-recent")
    for framing in ("none", "gzip"):
        mixed = [Record(time_ms=now_ms), Record(), Record(time_ms=now_ms)]
        produce(s, recent, compressed(framing, mixed), Error.INVALID_TIMESTAMP)
    produce(s, recent, build([Record(time_ms=-1)]))
    fetch(s, recent)


@scenario("Produce")
def the_greatest_time_is_taken_from_the_records(s):
    topic = create(s)
    produce(s, topic, build(records(3), max_time_ms=-1))
    produce(s, topic, compressed("gzip", records(3, 3), max_time_ms=0))
    produce(s, topic, compressed("lz4", records(3, 6), max_time_ms=SOME_TIME_MS + HOUR_MS))
    list_offset(s, topic, SOME_TIME_MS + 35)
    list_offset(s, topic, MAX_TIMESTAMP)
    fetch(s, topic)


@scenario("Produce")
def log_append_time_stamps_the_batch(s):
    topic = create(s, settings={"message.timestamp.type": "LogAppendTime"})
    for framing in ("none", "gzip"):
        produce(s, topic, compressed(framing, records(3)))
    list_offset(s, topic, SOME_TIME_MS + 15)
    fetch(s, topic)


@scenario("Produce", versions=(3, 13))
def a_producer_cannot_claim_log_append_time(s):
    topic = create(s)
    produce(s, topic, build(records(2), attributes=LOG_APPEND_TIME))
    fetch(s, topic)


@scenario("Produce")
def clients_cannot_write_to_the_offsets_topic(s):
    offsets = Topic("__consumer_offsets", first("TopicId", describe(s, "__consumer_offsets")))
    produce(s, offsets, build(records(1)), Error.INVALID_TOPIC)


@scenario("Produce", versions=(3, 13))
def the_minimum_of_replicas_in_sync_is_at_most_all_of_them(s):
    topic = create(s, settings={"min.insync.replicas": 2})
    produce(s, topic, build())
    fetch(s, topic)
