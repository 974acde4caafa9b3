"""An operator's choice of who votes, by AddRaftVoter and RemoveRaftVoter."""

import time

from frames import Connection, Cursor, Error
from harness import wait_for
from raw_requests import numbers, request
from scrape import scrape

DESCRIBE_QUORUM, ADD_VOTER, REMOVE_VOTER = 55, 80, 81
NULL = b"\0"


def ask(node, key, version, *fields):
    with Connection(node.address) as connection:
        return Cursor(connection.exchange(request(key, version, *fields, flexible=True))[5:])


def quorum(node):
    """The voters and the learners, each as {id: (directory id, time of last fetch)}."""

    def skip_text():
        reply.take(max(reply.uvarint() - 1, 0))

    def members():
        found = {}
        for _ in range(reply.uvarint() - 1):
            number, folder, _end, fetched_ms = (reply.take(size) for size in (4, 16, 8, 8))
            reply.take(9)
            found[int.from_bytes(number, "big")] = folder, int.from_bytes(fetched_ms, "big")
        return found

    reply = ask(node, DESCRIBE_QUORUM, 2, [("__cluster_metadata", [(numbers("i", 0),)])])
    if reply.integer(2) != Error.NONE:
        return {}, {}
    for size in (1, 7, 16):
        skip_text()
        reply.take(size)
    return members(), members()


def change(node, key, number, folder):
    voter = numbers("i", number) + folder
    fields = (numbers("i", 30_000), voter, []) if key == ADD_VOTER else (voter,)
    reply = ask(node, key, 0, NULL, *fields)
    reply.take(4)
    return reply.integer(2)


def test_the_controller_gives_up_its_vote_until_it_is_given_back(cluster):
    former = cluster.controller()
    other = next(node for node in cluster if node is not former)
    voters, _ = quorum(other)
    assert all(abs(fetched_ms / 1000 - time.time()) < 60 for _, fetched_ms in voters.values())
    folders = {number: folder for number, (folder, _) in voters.items()}

    assert change(other, REMOVE_VOTER, former.id, folders[other.id]) == Error.VOTER_NOT_FOUND
    assert change(other, REMOVE_VOTER, former.id, folders[former.id]) == Error.NONE
    assert change(other, REMOVE_VOTER, former.id, folders[former.id]) == Error.VOTER_NOT_FOUND
    assert change(former, REMOVE_VOTER, other.id, folders[other.id]) == Error.POLICY_VIOLATION

    for node in cluster:
        node.kill()
    for node in cluster:
        node.start()
    cluster.await_ready()
    cluster.leat("topic", "create", "t")
    assert list(wait_for(lambda: quorum(other)[1], "a learner")) == [former.id]

    assert change(other, ADD_VOTER, former.id, folders[former.id]) == Error.NONE
    assert change(other, ADD_VOTER, former.id, folders[former.id]) == Error.DUPLICATE_VOTER
    cluster.await_health()


def test_a_vote_is_not_taken_if_those_left_could_not_go_on(cluster):
    controller = cluster.controller()
    down, up = (node for node in cluster if node is not controller)
    voters, _ = quorum(controller)
    down.kill()
    wait_for(lambda: scrape(controller)["leat_quorum_voters_up"] == 2, "its absence to show")
    assert change(up, REMOVE_VOTER, up.id, voters[up.id][0]) == Error.POLICY_VIOLATION
    assert change(up, REMOVE_VOTER, down.id, voters[down.id][0]) == Error.NONE
    assert quorum(up)[0].keys() == {controller.id, up.id}
