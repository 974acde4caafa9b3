"""aiokafka, KafkaJS, franz-go and sarama each produce, share a group and run transactions.

Their programs have `produce` and `member` as in clients.py, but never compress, keep the client's
own assignor, and read only what is committed. They also have:

    PROGRAM copy ADDRESS TOPIC group=G to=T count=N endings=commit,abort,...
        For each ending, reads the group's next N records of a topic with one partition, and in one
        transaction writes them to T, the ending before each value, and commits the group's offset.
"""

import shutil
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import inspector
import pytest
from clients import HEADERS, Client, Row, wait_until_shared
from differential.compression import DECOMPRESS
from harness import wait_for
from peers import HOME, installed

PROGRAMS = Path(__file__).parent / "programs"
PARTITIONS = 4
ROWS = [Row(1_700_000_000_000 + n, f"key {n % 41}", f"value {n}") for n in range(900)]


class Copier(Client):
    def copy(self, address, topic, **options):
        self._start(subprocess.DEVNULL, "copy", address, topic, **options).wait()


@pytest.fixture(scope="module")
def go_program(tmp_path_factory):
    go = shutil.which("go") or HOME / "golang/bin/go"
    program = tmp_path_factory.mktemp("go") / "with_go"
    with tempfile.TemporaryDirectory(dir=installed("go")) as package:
        shutil.copytree(PROGRAMS / "with_go", package, dirs_exist_ok=True)
        subprocess.run([go, "build", "-buildvcs=false", "-o", program], cwd=package, check=True)
    return program


@pytest.fixture(params=["aiokafka", "kafkajs", "franz-go", "sarama"])
def client(request, tmp_path):
    if request.param == "aiokafka":
        program = [installed("aiokafka") / "bin/python", PROGRAMS / "with_aiokafka.py"]
    elif request.param == "kafkajs":
        modules = f"NODE_PATH={installed('kafkajs')}/node_modules"
        program = ["env", modules, "node", PROGRAMS / "with_kafkajs.js"]
    else:
        program = [request.getfixturevalue("go_program"), request.param]
    with closing(Copier(program, tmp_path / "client")) as made:
        yield made


def by_key(records):
    """Keeps the order within each key."""
    return sorted(records, key=lambda record: record.key)


def await_commits(address, group, count):
    def total():
        return sum(inspector.committed(address, group).values())

    wait_for(lambda: total() == count, f"the group to commit {count} records")


def test_produces_and_shares_a_group(client, address, name):
    inspector.create_topic(address, name, PARTITIONS)
    members = [client.join(address, name, name) for _ in range(2)]
    wait_until_shared(members, PARTITIONS)
    client.produce(address, name, ROWS[:600])
    await_commits(address, name, 600)
    for member in members:
        assert {record.partition for record in member.records} == member.partitions

    leaver, stayer = members
    leaver.stop()
    wait_until_shared([stayer], PARTITIONS)
    client.produce(address, name, ROWS[600:])
    await_commits(address, name, len(ROWS))
    stayer.stop()

    stored = inspector.stored_records(address, name)
    assert sorted(leaver.records + stayer.records) == stored
    assert [Row(r.time_ms, r.key, r.value) for r in by_key(stored)] == by_key(ROWS)
    assert {record.headers for record in stored} == {HEADERS}


def test_commits_and_aborts_records_with_offsets(client, address, name):
    copies, count = f"{name}-copies", len(ROWS) // 2
    inspector.create_topic(address, name, 1)
    inspector.create_topic(address, copies, PARTITIONS)
    client.produce(address, name, ROWS)

    client.copy(address, name, group=name, to=copies, count=count, endings="commit,abort")
    await_commits(address, name, count)
    client.copy(address, name, group=name, to=copies, count=count, endings="commit")
    await_commits(address, name, len(ROWS))

    reader = client.join(address, copies, copies)
    reader.process.wait_until(lambda: len(reader.records) >= len(ROWS), "the committed copies")
    reader.stop()
    assert [r.value for r in by_key(reader.records)] == [f"commit {r.value}" for r in by_key(ROWS)]

    # The aborted copies are in the log, so the reader did pass over them.
    aborted = [
        record
        for partition in range(PARTITIONS)
        for batch in inspector.stored_batches(address, copies, partition)
        for record in batch.records(DECOMPRESS[batch.codec])
        if record.value.startswith(b"abort ")
    ]
    assert len(aborted) == count
