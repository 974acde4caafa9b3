"""Record batches (format 2), built and read without Leat's code. Any field can be made to lie."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from frames import Cursor, uvarint

CODECS = ("none", "gzip", "snappy", "lz4", "zstd")
CODEC_MASK = 0x07
LOG_APPEND_TIME = 0x08
TRANSACTIONAL = 0x10
CONTROL = 0x20

SOME_TIME_MS = 1_700_000_000_000

_HEADER = struct.Struct(">qiibIhiqqqhii")
_CRC_FROM = 21
_LENGTH_FROM = 12


class Record(NamedTuple):
    value: bytes | None = b"value"
    key: bytes | None = None
    time_ms: int = SOME_TIME_MS
    headers: tuple[tuple[bytes, bytes | None], ...] = ()
    offset_delta: int | None = None  # None: its place in the batch


@dataclass
class Batch:
    base_offset: int
    length: int
    leader_epoch: int
    magic: int
    crc: int
    attributes: int
    last_offset_delta: int
    base_time_ms: int
    max_time_ms: int
    producer_id: int
    producer_epoch: int
    base_sequence: int
    count: int
    body: bytes

    @property
    def codec(self) -> str:
        return CODECS[self.attributes & CODEC_MASK]

    def records(self, decompress: Callable[[bytes], bytes] = bytes) -> list[Record]:
        cursor = Cursor(decompress(self.body))
        records = [_read_record(cursor, self.base_time_ms) for _ in range(self.count)]
        if cursor.left:
            raise ValueError(f"{cursor.left} bytes follow the last record")
        return records


@cache
def _crc_table() -> list[int]:
    table = list(range(256))
    for _ in range(8):
        table = [entry >> 1 ^ (0x82F63B78 if entry & 1 else 0) for entry in table]
    return table


def crc32c(data: bytes) -> int:
    table = _crc_table()
    crc = 0xFFFFFFFF
    for byte in data:
        crc = table[(crc ^ byte) & 0xFF] ^ crc >> 8
    return crc ^ 0xFFFFFFFF


def varint(number: int) -> bytes:
    return uvarint(number << 1 ^ number >> 63)


def _sized(data: bytes | None) -> bytes:
    return varint(-1) if data is None else varint(len(data)) + data


def encode_records(records: Sequence[Record]) -> bytes:
    out = bytearray()
    for place, record in enumerate(records):
        body = b"\0" + varint(record.time_ms - records[0].time_ms)
        body += varint(place if record.offset_delta is None else record.offset_delta)
        body += _sized(record.key) + _sized(record.value) + varint(len(record.headers))
        body += b"".join(_sized(name) + _sized(value) for name, value in record.headers)
        out += _sized(body)
    return bytes(out)


def build(records: Sequence[Record] = (Record(),), body: bytes | None = None, **lies: int) -> bytes:
    """A batch of `records`. `body` replaces their encoding, and `lies` any fields of Batch."""
    body = encode_records(records) if body is None else body
    times = [record.time_ms for record in records] or [SOME_TIME_MS]
    fields = {
        "base_offset": 0,
        "length": _HEADER.size - _LENGTH_FROM + len(body),
        "leader_epoch": -1,
        "magic": 2,
        "crc": 0,
        "attributes": 0,
        "last_offset_delta": len(records) - 1,
        "base_time_ms": times[0],
        "max_time_ms": max(times),
        "producer_id": -1,
        "producer_epoch": -1,
        "base_sequence": -1,
        "count": len(records),
    } | lies
    if "crc" not in lies:
        fields["crc"] = crc32c(_HEADER.pack(*fields.values())[_CRC_FROM:] + body)
    return _HEADER.pack(*fields.values()) + body


def split(data: bytes, crc: Callable[[bytes], int] = crc32c) -> Iterator[Batch]:
    """The whole batches of a fetch, their checksums verified. The last may have been cut off."""
    while len(data) >= _HEADER.size:
        fields = _HEADER.unpack_from(data)
        end = _LENGTH_FROM + fields[1]
        if end > len(data):
            return
        batch = Batch(*fields, body=data[_HEADER.size : end])  # type: ignore[misc]
        if batch.crc != crc(data[_CRC_FROM:end]):
            raise ValueError(f"the batch at offset {batch.base_offset} has a wrong CRC")
        yield batch
        data = data[end:]


def _read_varint(cursor: Cursor) -> int:
    number = cursor.uvarint()
    return number >> 1 ^ -(number & 1)


def _read_sized(cursor: Cursor) -> bytes | None:
    size = _read_varint(cursor)
    return None if size < 0 else cursor.take(size)


def _read_record(outer: Cursor, base_time_ms: int) -> Record:
    cursor = Cursor(outer.take(_read_varint(outer)))
    cursor.take(1)
    time_ms = base_time_ms + _read_varint(cursor)
    offset_delta = _read_varint(cursor)
    key, value = _read_sized(cursor), _read_sized(cursor)
    headers = tuple(
        (cursor.take(_read_varint(cursor)), _read_sized(cursor))
        for _ in range(_read_varint(cursor))
    )
    return Record(value, key, time_ms, headers, offset_delta)
