"""Kafka's messages as dictionaries, encoded by the definitions inside the kafka-clients jar.

Field names are Kafka's. Encoding skips the fields that a version lacks, so one request can be
written for all versions. Decoding is strict: a byte too many, an unknown tag or a null where
the version allows none is an error.
"""

import json
import re
import zipfile
from functools import cache
from uuid import UUID

from frames import Cursor, header, uvarint
from peers import KAFKA_LIB

NO_ID = UUID(int=0)
# In any struct of a request: {tag: bytes} to send besides the fields that the definition has.
EXTRA_TAGS = "ExtraTags"

INTEGER_SIZES = {"int8": 1, "int16": 2, "int32": 4, "int64": 8, "uint16": 2}
EMPTY_VALUES = {"bool": False, "string": "", "bytes": b"", "records": None, "uuid": NO_ID}


@cache
def definitions():
    (path,) = KAFKA_LIB.glob("kafka-clients-*.jar")
    with zipfile.ZipFile(path) as jar:
        texts = [jar.read(n) for n in jar.namelist() if re.match(r"common/message/.*\.json", n)]
    parsed = [json.loads(re.sub(rb"(?m)^\s*//.*", b"", text)) for text in texts]
    return {definition["name"]: definition for definition in parsed}


def key_of(api):
    return definitions()[api + "Request"]["apiKey"]


def api_of(key):
    requests = (d for d in definitions().values() if d["type"] == "request")
    return next(d["name"].removesuffix("Request") for d in requests if d["apiKey"] == key)


def versions_of(api):
    """Those that a released Kafka serves."""
    definition = definitions()[api + "Request"]
    versions = span(definition["validVersions"])
    return versions[:-1] if definition.get("latestVersionUnstable") else versions


@cache
def span(text):
    if text == "none":
        return range(0)
    if text.endswith("+"):
        return range(int(text[:-1]), 1 << 15)
    first, _, last = text.partition("-")
    return range(int(first), int(last or first) + 1)


def default_of(field):
    kind, default = field["type"], field.get("default")
    if default == "null":
        return None
    if kind in INTEGER_SIZES:
        return int(str(default or 0), 0)
    if kind == "bool":
        return default in ("true", True)
    if kind.startswith("[]"):
        return []
    if "fields" in field:
        return {inner["name"]: default_of(inner) for inner in field["fields"]}
    return default or EMPTY_VALUES[kind]


class Codec:
    """For one message at one version."""

    def __init__(self, message, version):
        self.definition = definitions()[message]
        self.version = version
        self.flexible = version in span(self.definition["flexibleVersions"])

    def encode(self, values):
        return self._encode_struct(self.definition, values)

    def decode(self, cursor):
        values = self._decode_struct(self.definition, cursor)
        if cursor.left:
            raise ValueError(f"{cursor.left} bytes follow {self.definition['name']}")
        return values

    def _fields(self, struct):
        return [field for field in struct["fields"] if self.version in span(field["versions"])]

    def _is_optional_struct(self, field):
        nullable = self.version in span(field.get("nullableVersions", "none"))
        return nullable and "fields" in field and not field["type"].startswith("[]")

    def _resolve(self, field, kind):
        common = (s for s in self.definition.get("commonStructs", []) if s["name"] == kind)
        return next(common, field)

    def _encode_struct(self, struct, values):
        unknown = set(values) - {field["name"] for field in struct["fields"]} - {EXTRA_TAGS}
        if unknown:
            raise KeyError(f"{struct['name']} has no {unknown}")
        out, tagged = b"", dict(values.get(EXTRA_TAGS, {}))
        for field in self._fields(struct):
            value = values.get(field["name"], default_of(field))
            if "tag" not in field:
                out += self._encode(field, field["type"], value)
            elif field["name"] in values:
                tagged[int(field["tag"])] = self._encode(field, field["type"], value)
        if self.flexible:
            out += uvarint(len(tagged))
            out += b"".join(uvarint(t) + uvarint(len(v)) + v for t, v in sorted(tagged.items()))
        return out

    def _encode(self, field, kind, value):
        if kind in INTEGER_SIZES:
            return value.to_bytes(INTEGER_SIZES[kind], "big", signed=kind != "uint16")
        if kind == "bool":
            return bytes([value])
        if kind == "uuid":
            return value.bytes
        if self._is_optional_struct(field):
            return b"\xff" if value is None else b"\x01" + self._encode_struct(field, value)
        if value is None:
            return self._encode_length(kind, -1)
        if kind.startswith("[]"):
            items = (self._encode(field, kind[2:], item) for item in value)
            return self._encode_length(kind, len(value)) + b"".join(items)
        if "fields" in (struct := self._resolve(field, kind)):
            return self._encode_struct(struct, value)
        data = value.encode() if kind == "string" else value
        return self._encode_length(kind, len(data)) + data

    def _encode_length(self, kind, length):
        if self.flexible:
            return uvarint(length + 1)
        return length.to_bytes(2 if kind == "string" else 4, "big", signed=True)

    def _decode_struct(self, struct, cursor):
        values, by_tag = {}, {}
        for field in self._fields(struct):
            if "tag" in field:
                by_tag[int(field["tag"])] = field
                values[field["name"]] = default_of(field)
            else:
                values[field["name"]] = self._decode(field, field["type"], cursor)
        for _ in range(cursor.uvarint() if self.flexible else 0):
            field = by_tag[cursor.uvarint()]
            inner = Cursor(cursor.take(cursor.uvarint()))
            values[field["name"]] = self._decode(field, field["type"], inner)
        return values

    def _decode(self, field, kind, cursor):
        if kind in INTEGER_SIZES:
            value = cursor.integer(INTEGER_SIZES[kind])
            return value & 0xFFFF if kind == "uint16" else value
        if kind == "bool":
            return cursor.integer(1) != 0
        field = self._resolve(field, kind)
        if kind == "uuid":
            return UUID(bytes=cursor.take(16))
        if self._is_optional_struct(field) and cursor.integer(1) < 0:
            return None
        if "fields" in field and not kind.startswith("[]"):
            return self._decode_struct(field, cursor)
        length = (
            cursor.uvarint() - 1 if self.flexible else cursor.integer(2 if kind == "string" else 4)
        )
        if length < 0:
            if self.version not in span(field.get("nullableVersions", "none")):
                raise ValueError(f"{field['name']} is null in version {self.version}")
            return None
        if kind.startswith("[]"):
            return [self._decode(field, kind[2:], cursor) for _ in range(length)]
        return cursor.take(length).decode() if kind == "string" else cursor.take(length)


def encode_request(api, version, correlation_id, values):
    codec = Codec(api + "Request", version)
    return header(key_of(api), version, correlation_id, codec.flexible) + codec.encode(values)


def decode_reply(api, version, correlation_id, payload):
    codec, cursor = Codec(api + "Response", version), Cursor(payload)
    if (found := cursor.integer(4)) != correlation_id:
        raise ValueError(f"the reply to request {correlation_id} is numbered {found}")
    if codec.flexible and api != "ApiVersions" and cursor.uvarint() != 0:
        raise ValueError("the reply's header has tagged fields")
    return codec.decode(cursor)
