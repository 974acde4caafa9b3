"""A client that is not ours, in every run. tests/interop has the rest."""

import subprocess

import pytest
from batches import CODECS
from harness import PATIENCE_SECONDS

LINES = [f"key {number % 7}:value {number}" for number in range(1000)]


def kcat(broker, *words, lines=()):
    return subprocess.run(
        ["kcat", "-b", broker.address, "-X", "check.crcs=true", "-K:", *words],
        input="".join(f"{line}\n" for line in lines),
        stdout=subprocess.PIPE,
        text=True,
        timeout=PATIENCE_SECONDS,
        check=True,
    ).stdout.splitlines()


@pytest.mark.parametrize("codec", CODECS)
def test_kcat_reads_back_what_it_wrote_before_a_kill(broker, codec):
    broker.leat("topic", "create", "lines")
    kcat(broker, "-P", "-t", "lines", "-z", codec, lines=LINES)
    broker.restart()
    assert kcat(broker, "-C", "-t", "lines", "-e", "-X", "fetch.wait.max.ms=10") == LINES


def test_kcat_creates_a_topic_by_writing_and_its_group_goes_on_where_it_stopped(start_broker):
    broker = start_broker({"num.partitions": 3, "group.initial.rebalance.delay.ms": 0})
    member = ["-G", "readers", "-X", "auto.offset.reset=earliest", "-e", "lines"]
    for lines in (LINES[:600], LINES[600:]):
        kcat(broker, "-P", "-t", "lines", lines=lines)
        assert sorted(kcat(broker, *member)) == sorted(lines)
        broker.restart()
