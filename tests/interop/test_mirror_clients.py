"""Every client reads across the batches without records that stand for a mirror's gaps."""

from contextlib import closing

import pytest
from batches import Record
from harness import Broker, wait_for
from mirroring import await_copy, bounds, transact, transactor
from seeding import append, committed
from test_more_clients import client as further_client  # noqa: F401
from test_more_clients import go_program  # noqa: F401


QUICK_GROUPS = {"group.initial.rebalance.delay.ms": 0}


@pytest.fixture
def sides(tmp_path):
    source, target = (Broker(tmp_path / name, QUICK_GROUPS) for name in ("source", "target"))
    with closing(source), closing(target):
        source.start()
        target.start()
        yield source.leat, target.leat


def check_reading_across_gaps(client, source, target):
    """A gap comes first, then between records, and last until the member has fetched it."""
    source("topic", "create", "t")
    producer = transactor(source.address, "t")
    target.start("mirror", "--from", source.address)
    offsets, member = [], None
    for _ in range(3):
        transact(producer, "t", 1, "abort")
        offsets.append(4 + 9 * len(offsets))
        wait_for(lambda: bounds(source, "t") == [(0, offsets[-1])], "the marker")
        append(source, "t", 0, [Record(b"value", b"key", headers=((b"source", b"weather"),))])
        transact(producer, "t", 1, "abort")
        await_copy(source, target, "t")
        member = member or client.join(target.address, "t", "g")
        wait_for(lambda: committed(target, "g", "t").get(0, 0) > offsets[-1], "the commit")
    member.stop()
    assert [record.offset for record in member.records] == offsets


def test_the_main_clients(client, sides):
    check_reading_across_gaps(client, *sides)


def test_the_further_clients(further_client, sides):  # noqa: F811
    check_reading_across_gaps(further_client, *sides)
