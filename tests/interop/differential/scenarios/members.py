"""A member of the scenario's group, on a connection of its own, and the usual ways to start."""

import struct

from frames import Error, string

from ..session import first, values_of
from .steps import LONG_MS


def subscription(*topics):
    """The consumer protocol's metadata, which the broker reads to learn a group's topics."""
    names = b"".join(string(topic) for topic in topics)
    return struct.pack(">hi", 0, len(topics)) + names + struct.pack(">i", -1)


class Member:
    """Its join() and sync() return a function that waits for the reply, which may be parked."""

    def __init__(self, session, protocols=("range",), instance=None, topics=(), **join_fields):
        self.session = session
        self.line = session.connect()
        self.id = ""
        self.generation = -1
        self.chosen = None
        self.instance = instance
        self.protocols = protocols
        self.metadata = subscription(*topics)
        self.join_fields = {
            "SessionTimeoutMs": LONG_MS,
            "RebalanceTimeoutMs": LONG_MS,
            "ProtocolType": "consumer",
        } | join_fields

    def identity(self):
        return {"GroupId": self.session.name, "MemberId": self.id, "GroupInstanceId": self.instance}

    def send_join(self, **fields):
        protocols = [{"Name": name, "Metadata": self.metadata} for name in self.protocols]
        request = self.identity() | self.join_fields | {"Protocols": protocols} | fields
        parked = self.line.send("JoinGroup", **request)

        def reply(expect=()):
            joined = parked(expect)
            if joined["ErrorCode"] in (Error.NONE, Error.MEMBER_ID_REQUIRED):
                self.id, self.generation = joined["MemberId"], joined["GenerationId"]
                self.chosen = joined["ProtocolName"]
            return joined

        return reply

    def join(self, **fields):
        if not self.id and not self.instance and self.session.version_of("JoinGroup") >= 4:
            self.send_join(**fields)(Error.MEMBER_ID_REQUIRED)
        return self.send_join(**fields)

    def sync(self, *members, **fields):
        shares = [{"MemberId": m.id, "Assignment": b"share %d" % n} for n, m in enumerate(members)]
        request = {"GenerationId": self.generation, "Assignments": shares}
        request |= {"ProtocolType": self.join_fields["ProtocolType"], "ProtocolName": self.chosen}
        return self.line.send("SyncGroup", **self.identity() | request | fields)

    def heartbeat(self, expect=(), **fields):
        request = self.identity() | {"GenerationId": self.generation} | fields
        self.session.ask("Heartbeat", expect=expect, **request)

    def leave(self, expect=(), **fields):
        entry = {"MemberId": self.id, "GroupInstanceId": self.instance} | fields
        request = {"GroupId": self.session.name, "MemberId": entry["MemberId"], "Members": [entry]}
        self.session.ask("LeaveGroup", expect=expect, **request)


def describe_group(s, expect=(), **fields):
    s.ask("DescribeGroups", expect=expect, Groups=[s.name], **fields)


def wait_for_group(s, state, size):
    def holds(reply):
        return first("GroupState", reply) == state and len([*values_of("MemberId", reply)]) == size

    s.wait_until(holds, "DescribeGroups", Groups=[s.name])


def alone(s, **options):
    """The only member of a stable group."""
    member = Member(s, **options)
    member.join()()
    member.sync(member)()
    return member


def admit(s, newcomer, *members):
    """Takes a stable group through a join, and leaves it waiting for the leader's assignment."""
    replies = [newcomer.join()]
    wait_for_group(s, "PreparingRebalance", len(members) + 1)
    for reply in replies + [member.join() for member in members]:
        reply()


def pair(s, leader=None, follower=None):
    """The leader and the follower of a stable group, each made with the given options."""
    leader, follower = alone(s, **leader or {}), Member(s, **follower or {})
    admit(s, follower, leader)
    leader.sync(leader, follower)()
    follower.sync()()
    return leader, follower
