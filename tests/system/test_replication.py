"""Three real nodes keep the same logs through lag, divergence, compaction and damage."""

import subprocess
from pathlib import Path

import batches
import pytest
import raw_requests
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource
from frames import Connection, Error, frame
from harness import PATIENCE_SECONDS, wait_for
from scrape import scrape
from logs import BRISK, flip_a_byte, numbers, produce, read, segments, small_mount


def counted(cluster, name):
    return sum(scrape(node)[f"leat_replication_{name}_total"] for node in cluster.awake)


def stored(node, topic):
    """The records in its files, which it may be changing."""
    dumps = [
        node.leat("log", "dump", segment["file"], "--records", "--json", status=None)
        for segment in segments(node, topic)
    ]
    return [record for dump in dumps for record in dump.json_lines()]


def batches_in(segment):
    """A file that has been cut keeps its bytes beyond the segment's end."""
    data, at = Path(segment["file"]).read_bytes()[48:], 0
    while at < len(data) and int.from_bytes(data[at : at + 8], "big") < segment["end"]:
        at += 12 + int.from_bytes(data[at + 8 : at + 12], "big")
    return data[:at]


def assert_logs_are_identical(cluster, topic):
    def contents(node):
        listed = sorted(segments(node, topic), key=lambda s: (s["partition"], s["start"]))
        return b"".join(batches_in(segment) for segment in listed)

    cluster.await_health()
    first, *others = (contents(node) for node in cluster)
    assert first
    assert all(other == first for other in others)


def a_follower(cluster, topic):
    """One that is not the controller either."""
    busy = (cluster.leader(topic), cluster.controller())
    return next(node for node in cluster if node not in busy)


def feed(producer, lines):
    producer.popen.stdin.write("".join(f"{line}\n" for line in lines).encode())
    producer.popen.stdin.flush()


@pytest.mark.parametrize("flush", ["true", "false"])
def test_a_wiped_replica_catches_up_under_load_beyond_its_rate_limit(make_cluster, flush):
    tight = {"log.journal.bytes": 262144, "leader.replication.throttled.rate": 1 << 20}
    cluster = make_cluster(3, tight)
    cluster.start()
    cluster.leat("topic", "create", "steady", "-p", 3, "--set", f"flush.before.ack={flush}")
    produce(cluster.leat, "steady", numbers(5000))
    victim = a_follower(cluster, "steady")
    victim.wipe()
    producer = cluster.leat.start("produce", "steady", stdin=subprocess.PIPE)
    victim.start()
    sent = 5000

    def is_back():
        nonlocal sent
        feed(producer, numbers(2000, sent))
        sent += 2000
        return counted(cluster, "admissions") > 0 and cluster.is_healthy()

    wait_for(is_back, "the replica to be in sync")
    producer.popen.stdin.close()
    producer.wait()
    assert sorted(read(cluster.leat, "steady")) == numbers(sent)
    assert counted(cluster, "caught_up_bytes") > 500_000
    assert_logs_are_identical(cluster, "steady")


def test_lifting_a_throttle_ends_a_pause_that_has_begun(cluster):
    def throttle(operation, rate):
        edit = ConfigEntry(
            "leader.replication.throttled.rate", rate, incremental_operation=operation
        )
        resource = ConfigResource("broker", str(leader.id), incremental_configs=[edit])
        admin.incremental_alter_configs([resource])[resource].result(PATIENCE_SECONDS)

    cluster.leat("topic", "create", "large")
    for _ in range(2):  # Each batch earns a pause of ten minutes.
        produce(cluster.leat, "large", ["x" * 600_000])
    leader, victim = cluster.leader("large"), a_follower(cluster, "large")
    admin = AdminClient({"bootstrap.servers": leader.address, "log_level": 0})
    throttle(AlterConfigOpType.SET, "1024")
    victim.wipe()
    victim.start()
    wait_for(lambda: counted(cluster, "caught_up_bytes") > 600_000, "the first batch")
    assert counted(cluster, "caught_up_bytes") < 1_200_000
    throttle(AlterConfigOpType.DELETE, None)
    assert_logs_are_identical(cluster, "large")


def test_a_laggard_is_evicted_and_writes_below_the_minimum_wait_for_its_return(make_cluster):
    cluster = make_cluster(3, {"replica.lag.time.max.ms": 300, "broker.session.timeout.ms": 60000})
    cluster.start()
    cluster.leat("topic", "create", "careful")
    produce(cluster.leat, "careful", ["one"])
    leader, laggard = cluster.leader("careful"), a_follower(cluster, "careful")
    laggard.pause()
    produce(leader.leat, "careful", ["two"])
    assert scrape(leader)["leat_replication_evictions_total"] > 0

    leader.leat("topic", "alter", "careful", "--set", "min.insync.replicas=3")
    with Connection(leader.address) as connection:
        reply = connection.exchange(raw_requests.produce("careful", batches.build()))
    assert raw_requests.produce_error(reply) == Error.NOT_ENOUGH_REPLICAS
    laggard.resume()
    produce(leader.leat, "careful", ["three"])
    assert read(cluster.leat, "careful") == ["one", "two", "three"]
    assert_logs_are_identical(cluster, "careful")


def test_a_returning_leader_drops_what_it_alone_had(cluster):
    cluster.leat("topic", "create", "forked")
    produce(cluster.leat, "forked", ["shared"])
    old = cluster.leader("forked")
    others = [node for node in cluster if node is not old]
    for node in others:
        node.pause()
    with Connection(old.address) as connection:
        connection.send(frame(raw_requests.produce("forked", batches.build())))
        wait_for(lambda: len(stored(old, "forked")) == 2, "the leader's own append")
    for node in (*others, old):
        node.kill()
    for node in others:
        node.start()
    cluster.await_ready()
    produce(others[0].leat, "forked", ["later"])
    cluster.start()
    assert scrape(old)["leat_replication_truncations_total"] > 0
    assert read(cluster.leat, "forked") == ["shared", "later"]
    assert_logs_are_identical(cluster, "forked")


def test_followers_take_the_leaders_start_and_one_behind_it_begins_there(make_cluster):
    cluster = make_cluster(3, BRISK)
    cluster.start()
    settings = ("--set", "retention.bytes=2000", "--set", "internal.segment.bytes=1024")
    cluster.leat("topic", "create", "small", *settings)
    produce(cluster.leat, "small", numbers(10))
    absent = a_follower(cluster, "small")
    absent.kill()
    for burst in range(1, 5):
        produce(cluster.leat, "small", numbers(10, burst * 10))
    wait_for(lambda: all(len(segments(node, "small")) == 2 for node in cluster.awake), "retention")
    cluster.start()
    assert scrape(absent)["leat_replication_fresh_copies_total"] > 0
    assert [record["value"] for record in stored(absent, "small")] == numbers(20, 30)


def test_a_tombstone_stays_until_every_replica_has_passed_it(make_cluster):
    cluster = make_cluster(3, BRISK)
    cluster.start()
    eager = ("cleanup.policy=compact", "max.compaction.lag.ms=1", "delete.retention.ms=0")
    cluster.leat("topic", "create", "prices", *(word for one in eager for word in ("--set", one)))
    leader, absent = cluster.leader("prices"), a_follower(cluster, "prices")

    def put(key, value):
        batch = batches.build([batches.Record(value, key)])
        with Connection(leader.address) as connection:
            reply = connection.exchange(raw_requests.produce("prices", batch))
        assert raw_requests.produce_error(reply) == Error.NONE

    def holds(nodes, *pairs):
        def pairs_of(node):
            return tuple((record["key"], record["value"]) for record in stored(node, "prices"))

        wait_for(lambda: all(pairs_of(node) == pairs for node in nodes), f"exactly {pairs}")

    put(b"tea", b"3")
    absent.kill()
    put(b"tea", None)
    for price in "12":
        put(b"milk", price.encode())
        holds(cluster.awake, ("tea", None), ("milk", price))
    cluster.start()
    holds(list(cluster), ("milk", "2"))
    absent.wipe()
    cluster.start()
    holds([absent], ("milk", "2"))


def test_other_records_damaged_on_each_replica_are_all_repaired(make_cluster):
    cluster = make_cluster(3, {"log.scrub.interval.ms": 50})
    cluster.start()
    cluster.leat("topic", "create", "ledger")
    for burst in range(3):
        produce(cluster.leat, "ledger", numbers(100, burst * 100))
    for node in cluster:
        node.stop()
    for node in cluster:
        (segment,) = segments(node, "ledger")
        found = node.leat("log", "dump", segment["file"], "--json").json_lines()
        hit = next(batch for batch in found if batch["offset"] >= (node.id - 1) * 100)
        flip_a_byte(segment["file"], hit["position"] + hit["bytes"] - 5)
    cluster.start()
    wait_for(lambda: all("repaired offsets" in node.log for node in cluster), "three repairs")
    assert read(cluster.leat, "ledger") == numbers(300)
    for node in cluster:
        node.stop()
        assert "no damage" in node.leat("log", "verify", node.data).stdout


def test_a_follower_with_a_full_disk_leaves_at_once_and_retention_frees_it(make_cluster, tmp_path):
    patient = {"replica.lag.time.max.ms": 600000, "log.journal.bytes": 1 << 20}
    cluster = make_cluster(3, {**BRISK, **patient, "log.reserve.bytes": 2 << 20})
    with small_mount(tmp_path / "disk") as disk:
        cramped = cluster[3]
        cramped.data = disk
        cluster.start()
        cluster.leat("topic", "create", "bulky", "-p", 3)
        index = next(i for i in range(3) if cluster.leader("bulky", i) is not cramped)
        produce(cluster.leat, "bulky", ["x" * 100_000] * 130, "--partition", index)
        assert counted(cluster, "evictions") > 0
        cluster.leat("topic", "alter", "bulky", "--set", "retention.ms=1")
        cluster.await_health()
        cramped.stop()
