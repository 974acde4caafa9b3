"""One scenario's conversation with one broker.

Every reply goes into the transcript, unless it is asked for quietly to wait for a condition.
Each request also says which error codes it `expect`s. That is checked on Kafka too, so a
scenario cannot drift from the case that it is named after and still pass.
"""

import itertools
import time
import traceback
from dataclasses import dataclass
from pathlib import Path

from frames import Connection, Error, frame

from . import protocol
from .intended import Differs

CLOSED = "connection closed"
WAIT_LIMIT_S = 60
CHANGES_METADATA = {
    "CreateTopics",
    "DeleteTopics",
    "CreatePartitions",
    "AlterConfigs",
    "IncrementalAlterConfigs",
}


@dataclass
class Exchange:
    api: str
    version: int
    request: dict
    reply: object
    place: str

    def __str__(self):
        return f"{self.place}: {self.api} v{self.version} {self.request!s:.400}"


def place_in_scenario():
    """The file and line that the outermost scenario function has reached."""
    place = next(
        f for f in traceback.extract_stack() if Path(f.filename).parent.name == "scenarios"
    )
    return f"{Path(place.filename).name}:{place.lineno}"


def values_of(name, value):
    """Every value of the fields called `name`, at any depth."""
    if isinstance(value, list):
        for item in value:
            yield from values_of(name, item)
    elif isinstance(value, dict):
        for field, inner in value.items():
            yield from [inner] if field == name else values_of(name, inner)


def first(name, reply):
    return next(values_of(name, reply))


def errors_in(reply):
    if reply == CLOSED:
        return {CLOSED}
    return {*values_of("ErrorCode", reply), *values_of("PartitionErrorCode", reply)} - {Error.NONE}


def spell(errors):
    names = {error.value: error.name for error in Error}
    return ", ".join(sorted(names.get(error, str(error)) for error in errors)) or "no error"


class Line:
    """One connection. Replies are read in the order of the requests."""

    def __init__(self, session):
        self.session = session
        self.connection = Connection(session.address)
        self._numbers = itertools.count(1)

    def send(self, api, version=None, tamper=bytes, reply_version=None, **fields):
        """Returns a function that waits for the reply. `tamper` may change the request's bytes."""
        version = self.session.version_of(api) if version is None else version
        self.session.exercised.add((api, version))
        number = next(self._numbers)
        self.connection.send(frame(tamper(protocol.encode_request(api, version, number, fields))))

        def reply(expect=(), quietly=False):
            payload = self.connection.receive()
            layout = version if reply_version is None else reply_version
            body = (
                CLOSED if payload is None else protocol.decode_reply(api, layout, number, payload)
            )
            if not quietly:
                self.session.note(Exchange(api, version, fields, body, place_in_scenario()), expect)
            return body

        return reply

    def ask(self, api, version=None, expect=(), quietly=False, **fields):
        return self.send(api, version, **fields)(expect, quietly)


class Session:
    """`name` is unique to the scenario, for its topics and groups. Requests of kind `api` go out
    at `version`, and all others at their newest."""

    def __init__(self, address, is_kafka, name="", api=None, version=None):
        self.address = address
        self.is_kafka = is_kafka
        self.name = name
        self.api = api
        self.version = version
        self.transcript = []
        self.surprises = []
        self.exercised = set()
        self._lines = []
        self.line = self.connect()

    def version_of(self, api):
        return self.version if api == self.api else protocol.versions_of(api)[-1]

    def connect(self):
        self._lines.append(Line(self))
        return self._lines[-1]

    def ask(self, api, version=None, expect=(), quietly=False, **fields):
        reply = self.line.ask(api, version, expect, quietly, **fields)
        if reply == CLOSED:
            self.line = self.connect()
        if api in CHANGES_METADATA:
            self.settle()
        return reply

    def insist(self, api, version, expect=(), **fields):
        """As ask(), but repeats a request that finds the last transaction still ending. Only the
        final reply counts. Leat gets no second try: see Intended.ENDING."""
        deadline = time.monotonic() + WAIT_LIMIT_S
        while True:
            reply = self.line.ask(api, version, quietly=True, **fields)
            busy = self.is_kafka and Error.CONCURRENT_TRANSACTIONS in errors_in(reply)
            if not busy or time.monotonic() > deadline:
                self.note(Exchange(api, version, fields, reply, place_in_scenario()), expect)
                return reply
            time.sleep(0.005)

    def note(self, exchange, expect):
        if isinstance(expect, Differs):
            expect = expect.kafka if self.is_kafka else expect.leat
        else:
            self.transcript.append(exchange)
        expected = {expect} if isinstance(expect, int | str) else set(expect)
        expected -= {Error.NONE}
        if (found := errors_in(exchange.reply)) != expected:
            self.surprises.append(
                f"{exchange}\n"
                f"    should give {spell(expected)}, not {spell(found)}: {exchange.reply!s:.600}"
            )

    def wait_until(self, holds, api, **fields):
        deadline = time.monotonic() + WAIT_LIMIT_S
        newest = protocol.versions_of(api)[-1]
        while not holds(reply := self.line.ask(api, newest, quietly=True, **fields)):
            if time.monotonic() > deadline:
                raise TimeoutError(f"{api} still gives {reply}")
            time.sleep(0.005)

    def settle(self):
        """Waits until Kafka has applied the metadata changes that it has acknowledged.

        It applies them in order, and shows each before it has finished with it; so once two later
        changes are visible, ours are done. Leat gets no such grace: it must read its own writes.
        """
        for _ in range(2 if self.is_kafka else 0):
            self._pass_a_marker(str(time.monotonic_ns()))

    def _pass_a_marker(self, value):
        topic = {"ResourceType": 2, "ResourceName": "settle"}
        change = topic | {"Configs": [{"Name": "retention.ms", "Value": value}]}
        if errors_in(self.line.ask("AlterConfigs", 2, quietly=True, Resources=[change])):
            marker = {"Name": "settle", "NumPartitions": 1, "ReplicationFactor": 1}
            marker["Configs"] = change["Configs"]
            self.line.ask("CreateTopics", 7, quietly=True, Topics=[marker])
        self.wait_until(
            lambda reply: value in values_of("Value", reply),
            "DescribeConfigs",
            Resources=[topic | {"ConfigurationKeys": ["retention.ms"]}],
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for line in self._lines:
            line.connection.close()
