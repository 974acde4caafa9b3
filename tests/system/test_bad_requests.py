"""Whatever a client sends, it gets Kafka's error or a closed connection, nothing is stored, the
broker's memory stays bounded, and another client goes on unharmed."""

import gzip
import os
import random
import re
import select
import signal
import socket
from contextlib import ExitStack
from pathlib import Path

import pytest
import raw_requests as raw
from batches import CODECS, CONTROL, Record, build, encode_records, varint
from frames import Connection, Error, frame, header, uvarint
from harness import wait_for
from raw_requests import MIB, numbers

SEED = int(os.environ.get("LEAT_SEED", 1))
INT32_MAX = (1 << 31) - 1
# Each test would take far more than this, were its lengths believed or its replies all kept.
GROWTH_LIMIT_BYTES = 96 * MIB
BOMB_BYTES = 240 * MIB


class Target:
    """A broker with an empty topic, "target", and a bystander who uses another."""

    def __init__(self, broker):
        self.broker = broker
        self.bystander = self.connect()
        self.written = 0
        for topic in ("target", "elsewhere"):
            assert self.bystander.exchange(raw.create_topic(topic))
        self.check_bystander()
        self.peak_at_first = self.peak_bytes()

    def connect(self):
        return Connection(self.broker.address)

    def exchange(self, payload):
        with self.connect() as connection:
            return connection.exchange(payload)

    def produce(self, batch):
        return raw.produce_error(self.exchange(raw.produce("target", batch)))

    def stored(self, topic="target"):
        return raw.fetched_batches(self.bystander.exchange(raw.fetch(topic)))

    def peak_bytes(self):
        status = Path(f"/proc/{self.broker.process.popen.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s+(\d+) kB", status)[1]) * 1024

    def open_descriptors(self):
        return len(os.listdir(f"/proc/{self.broker.process.popen.pid}/fd"))

    def check_bystander(self):
        batch = build([Record(b"%d" % self.written)])
        assert raw.produce_error(self.bystander.exchange(raw.produce("elsewhere", batch))) == 0
        self.written += 1
        values = [batch.records()[0].value for batch in self.stored("elsewhere")]
        assert values == [b"%d" % number for number in range(self.written)]

    def check_unharmed(self):
        self.check_bystander()
        assert self.peak_bytes() - self.peak_at_first < GROWTH_LIMIT_BYTES


@pytest.fixture
def target(start_broker):
    settings = {"message.max.decompressed.bytes": 8 * MIB, "group.initial.rebalance.delay.ms": 0}
    # The sanitizer's store of freed memory would count as the broker's.
    target = Target(start_broker(settings, env={"ASAN_OPTIONS": "quarantine_size_mb=8"}))
    with target.bystander:
        yield target
        target.check_unharmed()


def test_a_frame_of_an_impossible_size_closes_the_connection(target):
    sizes = [numbers("i", size) for size in (-1, -INT32_MAX, 0, 100 * MIB + 1, INT32_MAX)]
    for opening in [*sizes, b"GET / HTTP/1.1\r\n\r\n", b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc"]:
        with target.connect() as connection:
            connection.send(opening)
            assert connection.receive() is None, opening


def test_an_unknown_key_or_version_closes_the_connection(target):
    for key, version in [(-1, 0), (4, 0), (999, 0), (3, -1), (3, 99), (0, 2), (1, 3)]:
        assert target.exchange(header(key, version) + bytes(64)) is None, (key, version)


def test_too_new_a_version_of_api_versions_is_told_the_range(target):
    reply = target.exchange(header(18, 99, correlation_id=7, flexible=True))
    assert reply == numbers("ihihhh", 7, Error.UNSUPPORTED_VERSION, 1, 18, 0, 4)


def test_every_request_cut_short_closes_the_connection(target):
    for request in raw.of_every_kind("target"):
        for size in range(len(request)):
            assert target.exchange(request[:size]) is None, (request, size)
    assert target.stored() == []
    for request in raw.of_every_kind("target"):
        assert target.exchange(request) is not None, request


def test_no_length_or_count_is_believed(target):
    classic, flexible = header(raw.METADATA, 8), header(raw.METADATA, 9, flexible=True)
    produce = raw.produce("target", b"")[:-4]
    for request in [
        *(classic + numbers("i", count) for count in (INT32_MAX, 50_000_000)),
        *(classic + numbers("ih", 1, size) for size in (32767, -2)),
        *(produce + numbers("i", size) + build() for size in (INT32_MAX, 90 * MIB)),
        *(flexible + uvarint(count) for count in (INT32_MAX, 1 << 32, 1 << 70)),
        flexible + uvarint(2) + uvarint(INT32_MAX),
        flexible[:-1] + uvarint(INT32_MAX),
        flexible[:-1] + uvarint(1) + uvarint(5) + uvarint(INT32_MAX),
        classic[:8] + numbers("h", 32767),
    ]:
        assert target.exchange(request + bytes(16)) is None, request
    assert target.stored() == []


def test_millions_of_tiny_entries_cannot_multiply_into_memory(target):
    count = 4_000_000
    for key, version, entry in [(10, 4, b"\1"), (15, 5, b"\1"), (3, 9, b"\1\0")]:
        opening = header(key, version, flexible=True) + b"\0" * (key == 10)
        assert target.exchange(opening + uvarint(count + 1) + entry * count + bytes(4)) is None


def test_a_topic_of_absurdly_many_partitions_is_refused(target):
    reply = target.exchange(raw.create_topic("wide", INT32_MAX))
    assert reply[18:20] == numbers("h", Error.POLICY_VIOLATION)


def test_a_bad_batch_gets_kafkas_error_and_is_not_stored(target):
    three, one = [Record()] * 3, encode_records([Record()])
    packed = gzip.compress(encode_records(three))
    corrupt = [build(crc=1), build()[:-1] + b"\1", build(length=-1), build(magic=3)]
    invalid = [
        b"",
        build()[:-1],
        build() * 2,
        build([]),
        build(magic=1),
        build(length=INT32_MAX - 12),
        build(base_offset=1),
        build(attributes=CONTROL),
        build(three, count=2),
        *(build(three, count=n, last_offset_delta=n - 1) for n in (-1, 2, 4, INT32_MAX)),
        *(build(three, packed, attributes=1, count=n, last_offset_delta=n - 1) for n in (2, 4)),
        build(body=varint(INT32_MAX) + one[1:]),
        build(body=varint(-1) + one[1:]),
        build(body=one[:4] + varint(INT32_MAX) + one[5:]),
        build(body=one[:-1] + varint(INT32_MAX)),
        build(body=b"\xff" * 20),
    ]
    assert {target.produce(batch) for batch in corrupt} == {Error.CORRUPT_MESSAGE}
    assert [target.produce(batch) for batch in invalid] == [Error.INVALID_RECORD] * len(invalid)
    assert target.produce(build([Record(bytes(MIB))])) == Error.MESSAGE_TOO_LARGE
    assert target.stored() == []


def test_what_cannot_be_decompressed_is_not_stored(target):
    garbled = [build(body=b"not compressed at all", attributes=codec) for codec in range(1, 8)]
    cut_off = build(body=gzip.compress(encode_records([Record()]))[:-5], attributes=1)
    claims = uvarint(INT32_MAX) + b"\0x", b"\x82SNAPPY\0" + numbers("iii", 1, 1, INT32_MAX)
    for batch in [*garbled, cut_off, *(build(body=claim, attributes=2) for claim in claims)]:
        assert target.produce(batch) in (Error.INVALID_RECORD, Error.MESSAGE_TOO_LARGE)
    assert target.stored() == []


def gzip_bomb():
    return gzip.compress(bytes(16 * MIB)) * (BOMB_BYTES // (16 * MIB))


def snappy_bomb():
    """Snappy expands some twenty times at most: a literal, then copies of 64 bytes."""
    copies = 300_000
    return uvarint(1 + 64 * copies) + b"\0\0" + b"\xfe\1\0" * copies


def lz4_bomb():
    """Independent blocks, each a literal, one long match and the five literals that must end it."""
    block = b"\x1f\0\1\0" + b"\xff" * 16_000 + b"\0" + b"\x50" + bytes(5)
    sized = len(block).to_bytes(4, "little") + block
    return b"\x04\x22\x4d\x18\x60\x70\x73" + sized * (BOMB_BYTES // (255 * 16_000)) + bytes(4)


def zstd_bomb():
    """Run-length blocks of 128 KiB, in a frame that does not say how large it is."""
    run, last_run = (((128 << 10) << 3 | 2 | last).to_bytes(3, "little") + b"\0" for last in (0, 1))
    return b"\x28\xb5\x2f\xfd\0\x58" + run * (BOMB_BYTES // (128 << 10)) + last_run


@pytest.mark.parametrize("bomb", [gzip_bomb, snappy_bomb, lz4_bomb, zstd_bomb])
def test_decompression_stops_at_its_limit(target, bomb):
    batch = build(body=bomb(), attributes=CODECS.index(bomb.__name__.removesuffix("_bomb")))
    assert len(batch) < MIB
    assert target.produce(batch) == Error.MESSAGE_TOO_LARGE
    assert target.stored() == []


def test_frames_that_are_promised_and_never_sent_cost_nothing(target):
    with ExitStack() as stack:
        for _ in range(50):
            stack.enter_context(target.connect()).send(numbers("i", 90 * MIB) + header(0, 7))
        target.check_unharmed()


def test_a_request_may_arrive_a_byte_at_a_time(target):
    with target.connect() as slow:
        for place, byte in enumerate(frame(raw.produce("target", build()))):
            if place % 16 == 0:
                assert target.stored() == []
            slow.send(bytes([byte]))
        assert raw.produce_error(slow.receive()) == Error.NONE
    assert len(target.stored()) == 1


@pytest.mark.parametrize("asking_for", ["records", "settings"])
def test_a_client_that_never_reads_is_made_to_wait(target, asking_for):
    assert target.produce(build([Record(bytes(500_000))])) == Error.NONE
    settings = raw.request(32, 3, [(numbers("b", 2), "target", numbers("i", -1))], b"\1\1")
    request = frame(raw.fetch("target") if asking_for == "records" else settings)
    with target.connect() as deaf:
        deaf.socket.setblocking(False)
        unsent, stalls = b"", 0
        # Each stall gives the broker a round trip's time to read on, if it is going to.
        while stalls < 20:
            try:
                unsent = unsent or request * 1000
                unsent, stalls = unsent[deaf.socket.send(unsent) :], 0
            except BlockingIOError:
                stalls += 1
                target.check_unharmed()
        deaf.socket.settimeout(60)
        assert len({deaf.receive() for _ in range(50)} - {None}) == 1


def test_clients_that_vanish_leave_nothing_behind(target):
    assert target.stored() == []
    before = target.open_descriptors()
    parked = frame(raw.fetch("target", wait_ms=INT32_MAX))
    for data in [b"", parked, parked * 3, frame(raw.produce("target", build()))[:-1]] * 20:
        for reset in (0, 1):
            with target.connect() as connection:
                connection.socket.setsockopt(
                    socket.SOL_SOCKET, socket.SO_LINGER, bytes([reset]) + bytes(7)
                )
                connection.send(data)
    target.exchange(raw.fetch("target"))
    wait_for(lambda: target.open_descriptors() <= before, "the connections to be closed")
    assert target.stored() == []


def mutate(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        place = rng.randrange(len(data))
        edge = rng.choice([b"\0", b"\1", b"\x7f", b"\x80", b"\xff"])
        new = rng.choice([edge, edge + b"\xff" * 3, edge + bytes(3), rng.randbytes(1), b""])
        data[place : place + rng.choice([len(new), len(new), 1])] = new
    return bytes(data)


def test_mutated_requests_do_no_harm(target):
    rng = random.Random(SEED)
    for request in raw.of_every_kind("target"):
        for _ in range(40):
            with target.connect() as connection:
                connection.send(frame(request[:4] + mutate(request[4:], rng)))
                # A mutant may well be a request that is parked, or gets no reply.
                select.select([connection.socket], [], [], 0.1)
        target.check_bystander()


def test_a_mutated_batch_is_stored_only_if_it_can_be_read(target):
    rng = random.Random(SEED)
    records = [Record(b"value", b"key", headers=((b"name", b"text"),))] * 3
    accepted = 0
    with target.connect() as connection:
        for _ in range(1000):
            batch = build(records, mutate(encode_records(records), rng))
            error = raw.produce_error(connection.exchange(raw.produce("target", batch)))
            assert error in (Error.NONE, Error.INVALID_RECORD, Error.INVALID_TIMESTAMP)
            accepted += error == Error.NONE
    assert 0 < accepted < 1000
    deltas = [[record.offset_delta for record in batch.records()] for batch in target.stored()]
    assert deltas == [[0, 1, 2]] * accepted


def test_a_client_that_stops_sending_and_never_reads_is_not_answered_without_limit(target):
    assert target.produce(build([Record(bytes(500_000))])) == Error.NONE
    before = target.open_descriptors()
    requests = frame(raw.produce("target", build())) + frame(raw.fetch("target")) * 600
    with target.connect() as deaf:
        # Stopped, the broker finds the end of the stream while the batch still awaits its sync.
        target.broker.process.popen.send_signal(signal.SIGSTOP)
        deaf.send(requests)
        deaf.socket.shutdown(socket.SHUT_WR)
        target.broker.process.popen.send_signal(signal.SIGCONT)
        wait_for(lambda: len(target.stored()) == 2)
        wait_for(lambda: target.open_descriptors() <= before)
    target.check_unharmed()


def test_a_fetch_that_names_a_partition_again_and_again_holds_only_what_it_returns(target):
    small = [(numbers("i", 0), raw.Blob(build()))] * 50
    assert target.exchange(raw.request(0, 7, numbers("hhi", -1, -1, 30_000), [("target", small)]))
    limits = numbers("iiiib", -1, 0, 1, 50 * MIB, 0)
    last = [(numbers("iqi", 0, 49, MIB),)] * 40_000
    assert len(target.exchange(raw.request(1, 4, limits, [("target", last)]))) > 40_000 * 61
    target.check_unharmed()


def test_others_are_served_while_one_request_takes_long_to_decompress(start_broker):
    target = Target(start_broker({"num.network.threads": 1}))
    body = gzip.compress(encode_records([Record(bytes(16 * MIB))]))
    parts = [(numbers("i", 0), raw.Blob(build(body=body, attributes=CODECS.index("gzip"))))] * 60
    with target.connect() as heavy:
        heavy.send(frame(raw.request(0, 7, numbers("hhi", -1, -1, 60_000), [("target", parts)])))
        while not select.select([heavy.socket], [], [], 0)[0]:
            assert target.produce(build()) == Error.NONE
    codecs = "".join(batch.codec[0] for batch in target.stored())
    assert codecs.count("g") == len(parts)
    assert "n" in codecs.strip("n")


@pytest.mark.parametrize("fault", ["damaged", "too large"])
def test_a_new_producers_second_batch_cannot_overtake_a_refused_first(target, fault):
    def batch(sequence, value=b"value", **lies):
        numbering = {"producer_id": 7, "producer_epoch": 0, "base_sequence": sequence}
        return build([Record(value)], **numbering, **lies)

    first = batch(0, crc=1) if fault == "damaged" else batch(0, bytes(2 * MIB), crc=1)
    expected = Error.CORRUPT_MESSAGE if fault == "damaged" else Error.MESSAGE_TOO_LARGE
    assert target.produce(first) == expected
    assert target.produce(batch(1)) == Error.OUT_OF_ORDER_SEQUENCE_NUMBER
    assert [target.produce(batch(sequence)) for sequence in (0, 1)] == [Error.NONE] * 2
    assert [stored.base_sequence for stored in target.stored()] == [0, 1]
