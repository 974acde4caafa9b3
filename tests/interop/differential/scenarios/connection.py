"""Framing, version negotiation, and the order of replies."""

import struct

from batches import build
from frames import Error, uvarint

from ..protocol import EXTRA_TAGS, versions_of
from ..session import CLOSED
from . import scenario
from .steps import create, fetch, fetch_request, produce_request, records

SOFTWARE = {"ClientSoftwareName": "leat-test", "ClientSoftwareVersion": "1.0"}


def relabel(key, version):
    return lambda request: struct.pack(">hh", key, version) + request[4:]


@scenario("ApiVersions")
def the_same_versions_are_advertised(s):
    s.ask("ApiVersions", **SOFTWARE)


@scenario("ApiVersions", since=3)
def a_malformed_software_name_is_refused(s):
    for text in ("", "two words", "-dash", "dot.", "é"):
        for field in SOFTWARE:
            s.connect().ask("ApiVersions", expect=Error.INVALID_REQUEST, **SOFTWARE | {field: text})


@scenario("ApiVersions", since=4)
def too_new_a_version_is_answered_in_the_oldest_layout(s):
    for version in (5, 32767):
        too_new = {"tamper": relabel(18, version), "reply_version": 0}
        s.ask("ApiVersions", expect=Error.UNSUPPORTED_VERSION, **too_new, **SOFTWARE)
    s.ask("ApiVersions", **SOFTWARE)


@scenario("Metadata", since=13)
def an_unknown_key_or_version_closes_the_connection(s):
    too_new = [(3, versions_of("Metadata")[-1] + 1), (0, 99)]
    too_old = [(3, -1), (1, 3), (2, 0), (8, 1), (9, 0), (19, 1)]
    for key, version in [(999, 0), (-1, 0), (4, 0), *too_new, *too_old]:
        s.ask("Metadata", expect=CLOSED, tamper=relabel(key, version))


@scenario("Produce", versions=range(3))
def the_oldest_versions_are_advertised_but_refused(s):
    topic = create(s)
    s.ask("Produce", expect=CLOSED, **produce_request({(topic, 0): build()}))
    fetch(s, topic)


@scenario("Metadata")
def a_cut_off_request_closes_the_connection(s):
    s.ask("Metadata", expect=CLOSED, Topics=[{"Name": s.name}], tamper=lambda data: data[:-1])


@scenario("Metadata")
def bytes_after_a_request_are_ignored(s):
    s.ask("Metadata", Topics=[{"Name": create(s).name}], tamper=lambda data: data + b"\0\1\2")


@scenario("Metadata", since=9)
def unknown_tags_are_skipped(s):
    def tag_the_header(data):
        return data[:14] + uvarint(1) + uvarint(300) + uvarint(2) + b"hi" + data[15:]

    tags = {EXTRA_TAGS: {90: b"", 1000: b"unknown"}}
    s.ask("Metadata", Topics=[{"Name": create(s).name} | tags], tamper=tag_the_header, **tags)


@scenario("Metadata", versions=(1, 13))
def the_client_id_may_be_null(s):
    s.ask("Metadata", Topics=[], tamper=lambda data: data[:8] + b"\xff\xff" + data[14:])


@scenario("Produce", versions=(3, 13))
def pipelined_requests_take_effect_and_are_answered_in_order(s):
    topic = create(s)
    replies = [s.line.send("Fetch", **fetch_request(topic, MaxWaitMs=200))]
    for number in range(10):
        request = produce_request({(topic, 0): build(records(1, number))}, (-1, 1)[number % 2])
        replies += [s.line.send("Produce", **request), s.line.send("Metadata", Topics=[])]
    replies.append(s.line.send("Fetch", **fetch_request(topic)))
    for reply in replies:
        reply()
