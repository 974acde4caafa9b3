"""Valid requests of every kind, built by hand, as raw material for invalid ones.

A body is written as Python values: a str is a string, a list an array, a tuple a struct, a Blob a
field of bytes, and bytes stand for themselves.
"""

import struct

import batches
from frames import Cursor, header, uvarint

PRODUCE, FETCH, METADATA, CREATE_TOPICS = 0, 1, 3, 19
MIB = 1 << 20


class Blob(bytes):
    pass


def numbers(layout, *values):
    return struct.pack(">" + layout, *values)


def encode(value, flexible):
    def length(layout):
        return uvarint(len(value) + 1) if flexible else numbers(layout, len(value))

    if isinstance(value, str):
        return length("h") + value.encode()
    if isinstance(value, Blob):
        return length("i") + value
    if isinstance(value, bytes):
        return value
    inner = b"".join(encode(item, flexible) for item in value)
    return length("i") + inner if isinstance(value, list) else inner + b"\0" * flexible


def request(key, version, *fields, flexible=False):
    return header(key, version, flexible=flexible) + encode(fields, flexible)


def produce(topic, batch, acks=-1):
    partitions = [(numbers("i", 0), Blob(batch))]
    return request(PRODUCE, 7, numbers("hhi", -1, acks, 30_000), [(topic, partitions)])


def produce_error(reply):
    return struct.unpack(">h", reply[-30:-28])[0]


def fetch(topic, wait_ms=0, min_bytes=1):
    limits = numbers("iiiib", -1, wait_ms, min_bytes, 50 * MIB, 0)
    return request(FETCH, 4, limits, [(topic, [(numbers("iqi", 0, 0, 50 * MIB),)])])


def fetched_batches(reply):
    cursor = Cursor(reply[12:])
    cursor.take(cursor.integer(2) + 8)
    assert cursor.integer(2) == 0, "the fetch failed"
    cursor.take(20)
    return list(batches.split(cursor.take(cursor.integer(4))))


def create_topic(name, partitions=1):
    topics = [(name, numbers("ih", partitions, 1), [], [])]
    return request(CREATE_TOPICS, 4, topics, numbers("i?", 30_000, False))


def of_every_kind(topic):
    """About `topic` and a group of that name, in the classic encoding and the flexible one."""
    n, zero, no, timeout = numbers, numbers("i", 0), b"\0", numbers("i", 100)
    member = (topic, n("i", 1), "member", "instance")
    resource = (n("b", 2), topic)
    setting = ("retention.ms", "100000")
    protocols = [("range", Blob(n("h", 0) + encode([topic], False) + n("i", -1)))]
    fetching = n("iiiibii", -1, 0, 1, MIB, 0, 0, -1)
    # The key, a classic version and a flexible one with the same fields (or None), and the body.
    kinds = [
        (0, 8, 9, ("", n("hi", 1, 100), [(topic, [(zero, Blob(batches.build()))])])),
        (1, 11, None, (fetching, [(topic, [(n("iiqqi", 0, -1, 0, -1, MIB),)])], [], "")),
        (1, None, 12, (fetching, [(topic, [(n("iiqiqi", 0, -1, 0, -1, -1, MIB),)])], [], "")),
        (2, 5, 6, (n("ib", -1, 0), [(topic, [(n("iiq", 0, -1, 5),)])])),
        (3, 8, 9, ([(topic,)], no, no, no)),
        (8, 7, 8, (*member, [(topic, [(n("iqi", 0, 1, 0), "note")])])),
        (9, 5, 6, (topic, [(topic, [zero])])),
        (10, 2, 3, (topic, no)),
        (11, 5, 6, (topic, n("ii", 6000, 1), "", "instance", "consumer", protocols)),
        (12, 3, 4, member),
        (13, 3, 4, (topic, [("member", "instance")])),
        (14, 3, 4, (*member, [("member", Blob(b"share"))])),
        (15, 4, 5, ([topic], no)),
        (16, None, 4, (["Stable"],)),
        (18, None, 3, ("software", "1.0")),
        (19, 4, 5, ([("new", n("ih", -1, -1), [(zero, [n("i", 1)])], [setting])], timeout, no)),
        (20, 3, 4, (["new"], timeout)),
        (21, 1, 2, ([(topic, [(n("iq", 0, 0),)])], timeout)),
        (22, 1, 2, ("", timeout)),
        (23, 3, 4, (n("i", -1), [(topic, [(n("iii", 0, -1, 0),)])])),
        (32, 3, 4, ([(*resource, ["retention.ms"])], no, no)),
        (33, 1, 2, ([(*resource, [setting])], no)),
        (37, 1, 2, ([(topic, n("i", 2), [([n("i", 1)],)])], timeout, no)),
        (42, 1, 2, ([topic],)),
        (44, 0, 1, ([(*resource, [("cleanup.policy", n("b", 2), "delete")])], no)),
        (47, 0, None, (topic, [(topic, [(zero,)])])),
        (60, None, 1, (no, n("b", 1))),
    ]
    return [
        request(key, version, *body, flexible=flexible)
        for key, classic, compact, body in kinds
        for version, flexible in ((classic, False), (compact, True))
        if version is not None
    ]
