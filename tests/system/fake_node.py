"""Just enough of the peer protocol to greet a node. docs/formats.md describes it."""

import struct
from typing import NamedTuple

from crc32c import crc32c
from frames import Connection, Cursor, frame, uvarint

HELLO, HEARTBEAT = 1, 2
OFFER, ANSWER, LIVE_LANE, CATCH_UP_LANE, READY = 1, 2, 4, 5, 6
NO_ID = bytes(16)


class Hello(NamedTuple):
    step: int
    token: int
    reason: str


def peer_frame(kind, body):
    checked = struct.pack(">H", kind) + body
    return frame(struct.pack(">I", crc32c(checked)) + checked)


def compact(text):
    return uvarint(len(text) + 1) + text.encode()


def hello(step, address, token=0, versions=(0, 0)):
    """From node 9, which is empty and wants to join. `address` is where it says that it is."""
    host, port = address.rsplit(":", 1)
    body = struct.pack(">bqhhiq", step, token, *versions, 9, 99) + b"f" * 16 + NO_ID + NO_ID
    body += compact(host) + struct.pack(">i", int(port)) + uvarint(1) + bytes(2) + compact("")
    return peer_frame(HELLO, body + uvarint(0))


def read_hello(connection):
    """Of a node that was given no --peers."""
    cursor = Cursor(connection.receive())
    cursor.take(4)
    assert cursor.integer(2) == HELLO
    step, token = cursor.integer(1), cursor.integer(8)
    cursor.take(2 + 2 + 4 + 8 + 3 * 16)
    cursor.take(cursor.uvarint() - 1 + 4)
    assert cursor.uvarint() == 1
    cursor.take(2)
    return Hello(step, token, cursor.take(cursor.uvarint() - 1).decode())


def open_session(cleanup, peer, own_address, versions=(0, 0)):
    """Gives the control connection. `cleanup` is an ExitStack."""
    control = cleanup.enter_context(Connection(peer))
    control.send(hello(OFFER, own_address, versions=versions))
    answer = read_hello(control)
    assert (answer.step, answer.reason) == (ANSWER, "")
    for step in (LIVE_LANE, CATCH_UP_LANE):
        cleanup.enter_context(Connection(peer)).send(hello(step, own_address, answer.token))
    assert read_hello(control).step == READY
    return control
