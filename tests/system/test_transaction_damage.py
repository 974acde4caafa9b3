"""What a partition knows of its transactions, when the files that tell it are damaged."""

import struct
from pathlib import Path

import pytest
import raw_requests as raw
from frames import Connection, Cursor, Error
from harness import PATIENCE_SECONDS, wait_for
from logs import BRISK, flip_a_byte, produce, segments
from test_transactions import QUICK_FAILOVER, begin, read, read_settled, transactor

NO_CHECKPOINTS = BRISK | {"log.checkpoint.interval.ms": 3_600_000, "log.journal.bytes": 4 << 20}
READ_COMMITTED = 1
# Each transaction is one batch and its marker.
ABORTED_BATCH, ABORT_MARKER, COMMIT_MARKER = 2, 3, 5
COMMITTED = ["first", "second", "third"]


def write_history(address):
    producer = transactor(address)
    for value in ("first", "aborted", "second", "aborted too", "third"):
        begin(producer, value)
        end = producer.commit_transaction if value in COMMITTED else producer.abort_transaction
        end(PATIENCE_SECONDS)
    assert read_settled(address) == COMMITTED
    return producer


def lose(broker, offset):
    """Damages a batch in its segment and in the journal, as a power cut and a bad block would."""
    (segment,) = segments(broker, "t")
    found = broker.leat("log", "dump", segment["file"], "--json").json_lines()
    start, size = next((b["position"], b["bytes"]) for b in found if b["offset"] == offset)
    batch = Path(segment["file"]).read_bytes()[start : start + size]
    journal = broker.data / "journal"
    flip_a_byte(journal, journal.read_bytes().index(batch) + size - 1)
    flip_a_byte(segment["file"], start + size - 1)


def fetch_committed(broker, offset):
    """The error, the last stable offset and the high watermark."""
    limits = raw.numbers("iiiib", -1, 0, 1, raw.MIB, READ_COMMITTED)
    wanted = [("t", [(raw.numbers("iqi", 0, offset, raw.MIB),)])]
    with Connection(broker.address) as connection:
        cursor = Cursor(connection.exchange(raw.request(raw.FETCH, 4, limits, wanted))[12:])
    cursor.take(cursor.integer(2) + 8)
    error, end, last_stable = struct.unpack(">hqq", cursor.take(18))
    return error, last_stable, end


@pytest.fixture
def broker(start_broker):
    broker = start_broker(NO_CHECKPOINTS)
    broker.leat("topic", "create", "t")
    return broker


@pytest.mark.parametrize("name", ["journal", "checkpoint.0", "checkpoint.1"])
@pytest.mark.parametrize("harm", [Path.unlink, lambda path: flip_a_byte(path, 40)])
def test_without_one_file_aborted_and_open_transactions_stay_hidden(broker, name, harm):
    producer = write_history(broker.address)
    if name != "journal":
        broker.restart()
    begin(producer, "open")
    broker.kill()
    harm(broker.data / name)
    broker.start()
    error, last_stable, end = fetch_committed(broker, 0)
    assert error == Error.NONE
    assert last_stable < end
    assert read(broker.address) == COMMITTED
    producer.commit_transaction(PATIENCE_SECONDS)
    assert read_settled(broker.address) == [*COMMITTED, "open"]


def test_without_either_checkpoint_the_broker_does_not_start(broker):
    write_history(broker.address)
    broker.stop()
    (broker.data / "checkpoint.0").unlink()
    flip_a_byte(broker.data / "checkpoint.1", 40)
    process = broker.launch()
    assert process.wait(status=None) != 0
    assert "restore one of them" in process.stderr


def test_a_lone_node_that_has_lost_a_marker_refuses_until_the_damage_is_deleted(broker):
    write_history(broker.address)
    broker.kill()
    lose(broker, ABORT_MARKER)
    for _ in range(2):  # The second start has only its checkpoint to go by.
        broker.start()
        assert fetch_committed(broker, 0)[:2] == (Error.NONE, ABORTED_BATCH)
        for offset in (ABORTED_BATCH, ABORT_MARKER + 1):
            assert fetch_committed(broker, offset)[0] == Error.CORRUPT_MESSAGE
        wait_for(lambda: "read_committed stops at offset 2" in broker.process.stderr, "the error")
        broker.kill()
    broker.start()
    broker.leat("topic", "trim", "t", "--before", ABORT_MARKER + 1)
    wait_for(lambda: fetch_committed(broker, ABORT_MARKER + 1)[0] == Error.NONE, "the review")
    assert read_settled(broker.address) == COMMITTED[1:]


@pytest.mark.parametrize("offset", [ABORTED_BATCH, ABORT_MARKER, COMMIT_MARKER])
def test_a_replica_learns_the_outcomes_from_its_repaired_log(make_cluster, offset):
    cluster = make_cluster(3, NO_CHECKPOINTS | QUICK_FAILOVER)
    cluster.start()
    cluster.leat("topic", "create", "t", "-p", 1)
    victim = cluster.leader("t")
    write_history(cluster.address)
    victim.kill()
    lose(victim, offset)
    cluster.start()
    assert "were lost with the journal" in victim.log
    wait_for(lambda: "read the transactions of t-0 anew" in victim.log, "the review")

    def leads():
        cluster.leat("topic", "alter", "t", "--elect", "preferred", status=None)
        return cluster.leader("t") is victim

    wait_for(leads, "the repaired replica to lead")
    assert read_settled(victim.address) == COMMITTED


def stored_batches(node):
    """By offset, from files that it may be changing."""
    return {
        batch["offset"]: batch | {"file": segment["file"]}
        for segment in segments(node, "t")
        for batch in node.leat("log", "dump", segment["file"], "--json", status=None).json_lines()
    }


def test_a_marker_that_a_repair_leaves_out_hangs_no_transaction_in_a_later_copy(make_cluster):
    cluster = make_cluster(3, BRISK | {"log.scrub.interval.ms": 50})
    keeper, purger, newcomer = cluster
    purger.settings["producer.id.expiration.ms"] = 1  # So it alone lets the batch and marker go.
    cluster.start()
    eager = ["cleanup.policy=compact", "max.compaction.lag.ms=1", "delete.retention.ms=0"]
    cluster.leat("topic", "create", "t", "-p", 1, *(f"--set={setting}" for setting in eager))
    cluster.leat("topic", "alter", "t", "--assign", f"0={keeper.id},{purger.id}")
    producer = transactor(cluster.address)
    begin(producer)
    producer.produce("t", "old", "key")
    producer.commit_transaction(PATIENCE_SECONDS)
    assert read_settled(cluster.address) == ["old"]

    def has_purged():
        produce(cluster.leat, "t", ["key=new"], "--key-separator", "=")
        return min(stored_batches(purger), default=0) > 1

    wait_for(has_purged, "the marker to go")
    keeper.stop()
    marker = stored_batches(keeper)[1]
    flip_a_byte(marker["file"], marker["position"] + marker["bytes"] - 1)
    keeper.start()
    wait_for(lambda: "repaired offsets 1 to" in keeper.log, "the repair")
    for node in (keeper, newcomer):
        cluster.leat("topic", "alter", "t", "--assign", f"0={node.id}")
    wait_for(lambda: fetch_committed(newcomer, 0)[0] == Error.NONE, "the copy to lead")
    _, last_stable, end = fetch_committed(newcomer, 0)
    assert last_stable == end
    assert read(newcomer.address)[-1] == "new"
