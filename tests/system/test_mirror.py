"""`leat mirror` from Leat to Leat."""

import shutil
import signal

import pytest
from batches import SOME_TIME_MS, Record
from confluent_kafka import KafkaException
from harness import PATIENCE_SECONDS, wait_for
from logs import BRISK, numbers, produce, read
from mirroring import (
    await_copy,
    bounds,
    commit,
    contents,
    described,
    send_every_codec,
    transact,
    transactor,
)
from seeding import append, committed, fill, numbered, values

QUICK_FAILOVER = {"broker.session.timeout.ms": 1000, "broker.heartbeat.interval.ms": 50}


@pytest.fixture
def origin(start_broker):
    return start_broker(BRISK | {"log.retention.ms": -1})


@pytest.fixture
def source(origin):
    return origin.leat


def follow(target, source, *words):
    return target.start("mirror", "--from", source.address, *words)


def promote(target, source, *words, **options):
    return target("mirror", "--from", source.address, "--promote", *words, **options)


def copy_once(target, source, topic="orders"):
    mirror = follow(target, source, topic)
    await_copy(source, target, topic)
    mirror.stop()
    return mirror


def test_one_command_moves_records_gaps_settings_and_groups(source, leat):
    source("topic", "create", "orders", "-p", 2, "--set", "segment.ms=123456")
    send_every_codec(source.address, "orders", 2)
    transact(
        transactor(source.address, "orders"), "orders", 2, "commit", "abort", "commit", "abort"
    )
    source("topic", "trim", "orders", "--before", 27, "-p", 0)  # Inside a compressed batch.
    source("topic", "create", "stamped", "--set", "message.timestamp.type=LogAppendTime")
    append(source, "stamped", 0, numbered(0, range(3)))
    source("topic", "create", "empty", "-p", 3)
    commit(source.address, "billing", "orders", 104, partition=1)

    said = promote(leat, source).stderr
    assert "3 topics, 1 group: " in said and "promoted orders" in said
    assert bounds(leat, "orders") == [(27, 116), (0, 116)]
    for topic in ("orders", "stamped", "empty"):
        assert contents(leat.address, topic, "read_uncommitted") == contents(source.address, topic)
    assert [len(records) for records in contents(leat.address, "orders")] == [79, 106]
    settings = described(leat, "orders")["settings"]
    assert (settings["segment.ms"], settings["retention.ms"]) == ("123456", "-1")
    assert committed(leat, "billing") == {1: 104}

    append(leat, "orders", 0, [Record(b"new")])
    assert bounds(leat, "orders")[0] == (27, 117)
    assert "orders was promoted before" in promote(leat, source).stderr
    assert "have been promoted" in leat.fails("mirror", "--from", source.address)


def test_it_follows_new_records_topics_partitions_and_settings_until_promotion(source, leat):
    fill(source, "orders", 5)
    fill(source, "unwanted", 1)
    mirror = follow(leat, source, "orders", "clicks.*")
    mirror.wait_until(lambda: "1 topic, 0 groups: 5 records copied, lag 0" in mirror.stderr)
    refused = leat("produce", "orders", input="early\n", status=1)
    assert "is a mirror, and takes no writes" in refused.stderr

    fill(source, "clicks.eu", 2, 3)
    source("topic", "alter", "orders", "-p", 2, "--set", "retention.bytes=1000000000")
    append(source, "orders", 1, numbered(1, range(4)))
    source("topic", "trim", "orders", "--before", 2)
    for topic in ("orders", "clicks.eu"):
        await_copy(source, leat, topic)
        assert contents(leat.address, topic) == contents(source.address, topic)
    wait_for(lambda: described(leat, "orders")["settings"].get("retention.bytes") == "1000000000")
    promote(leat, source, "orders", "clicks.*")
    mirror.wait()
    assert not bounds(leat, "unwanted")


def test_compaction_leaves_the_same_gaps(source, leat):
    settings = ["cleanup.policy=compact", "internal.segment.bytes=1024"]
    settings += ["min.cleanable.dirty.ratio=0"]
    source("topic", "create", "orders", *(word for s in settings for word in ("--set", s)))
    append(source, "orders", 0, [Record(b"old", b"b"), Record(b"kept", b"a"), Record(b"", b"b")])
    for _ in range(8):
        append(source, "orders", 0, [Record(b"x" * 600, b"b")])
    append(source, "orders", 0, [Record(b"x" * 600, b"c")])
    wait_for(lambda: len(read(source, "orders")) == 3, "compaction")
    copy_once(leat, source)
    assert [seen.offset for seen in contents(leat.address, "orders")[0]] == [1, 10, 11]
    assert contents(leat.address, "orders") == contents(source.address, "orders")


def test_a_copy_with_gaps_is_compacted_and_searched_by_time(source, start_broker):
    leat = start_broker(BRISK | {"log.cleaner.min.cleanable.ratio": 0}).leat
    source("topic", "create", "orders", "--set", "internal.segment.bytes=1024")
    transact(transactor(source.address, "orders"), "orders", 1, *["abort", "commit"] * 6)
    append(source, "orders", 0, [Record(b"x" * 900, b"last", SOME_TIME_MS + 60_000)])
    promote(leat, source)
    assert read(leat, "orders", "--from", "2023-11-14T22:14:00Z") == ["x" * 900]
    leat("topic", "alter", "orders", "--set", "cleanup.policy=compact")

    def latest():
        return [seen.offset for seen in contents(leat.address, "orders")[0] if seen.key]

    wait_for(lambda: latest() == [44, 48], "compaction")


def test_an_open_transaction_holds_back_records_offsets_and_promotion(source, leat):
    fill(source, "orders", 2)
    producer = transactor(source.address, "orders")
    transact(producer, "orders", 1, "open")
    commit(source.address, "billing", "orders", 4)
    refusal = promote(leat, source, status=1).stderr
    assert "nothing was promoted: orders-0 has a transaction open" in refusal
    assert (bounds(leat, "orders"), committed(leat, "billing")) == ([(0, 2)], {0: 2})
    producer.commit_transaction(PATIENCE_SECONDS)
    promote(leat, source)
    assert (bounds(leat, "orders"), committed(leat, "billing")) == ([(0, 6)], {0: 4})


def test_a_source_that_is_being_written_is_not_promoted(source, leat):
    fill(source, "orders", 1)
    promotion = follow(leat, source, "--promote")
    wait_for(lambda: append(source, "orders", 0, [Record()]) or not promotion.running)
    promotion.wait(1)
    assert "orders-0 is still being written at the source" in promotion.stderr
    assert "mirror.source" in described(leat, "orders")["settings"]


def test_a_group_that_has_committed_at_the_target_is_left_alone_after_restarts(source, broker):
    leat = broker.leat
    fill(source, "orders", 10)
    commit(source.address, "billing", "orders", 3)
    mirror = follow(leat, source)
    wait_for(lambda: committed(leat, "billing") == {0: 3})
    commit(leat.address, "billing", "orders", 5)
    mirror.kill()
    broker.restart()
    for group in ("billing", "other"):
        commit(source.address, group, "orders", 9)
    assert "group 'billing' is in use at the target" in promote(leat, source).stderr
    assert (committed(leat, "billing"), committed(leat, "other")) == ({0: 5}, {0: 9})


def test_two_mirrors_and_kills_of_them_and_of_leaders_copy_each_record_once(source, make_cluster):
    cluster = make_cluster(3, QUICK_FAILOVER)
    cluster.start()
    source("topic", "create", "orders", "-p", 3)
    mirrors = [follow(cluster.leat, source) for _ in range(2)]
    for turn in range(4):
        produce(source, "orders", numbers(3000, 3000 * turn))
        mirrors[turn % 2].kill()
        assert mirrors[turn % 2].popen.returncode == -9, mirrors[turn % 2].stderr
        mirrors[turn % 2] = follow(cluster.leat, source)
        if turn == 1:
            await_copy(source, cluster.leat, "orders")
            cluster.leader("orders").kill()
    await_copy(source, cluster.leat, "orders")
    promote(cluster.leat, source)
    for mirror in mirrors:
        mirror.wait()
    cluster.start()
    assert contents(cluster.address, "orders") == contents(source.address, "orders")
    assert sorted(read(cluster.leat, "orders")) == numbers(12000)


def test_it_follows_the_leaders_of_a_source_cluster(make_cluster, leat):
    cluster = make_cluster(3, QUICK_FAILOVER)
    cluster.start()
    source = cluster.leat
    source("topic", "create", "orders", "-p", 30)
    mirror = follow(leat, source)
    for turn in range(2):
        rows = [f'{{"id":{n},"pad":"{"x" * 1000}"}}' for n in range(5000 * turn, 5000 * (turn + 1))]
        produce(source, "orders", rows, "--format", "json", "--key", "id")
        await_copy(source, leat, "orders")
        if turn == 0:
            cluster.leader("orders").kill()
    mirror.stop()
    assert sorted(read(leat, "orders")) == sorted(read(source, "orders"))
    assert sum(end for _, end in bounds(leat, "orders")) == 10000


def test_it_waits_for_a_source_that_is_away(origin, source, leat):
    fill(source, "orders", 3)
    mirror = follow(leat, source)
    await_copy(source, leat, "orders")
    origin.restart()
    append(source, "orders", 0, numbered(0, range(3, 6)))
    mirror.wait_until(lambda: read(leat, "orders") == values(0, range(6)))
    mirror.stop()


def test_a_target_with_other_data_is_refused_and_an_unused_one_is_taken(source, leat, start_broker):
    for topic in ("first", "orders"):
        fill(source, topic, 3, 3)
    fill(leat, "orders", 0, 1)
    words = ("mirror", "--from", source.address)
    assert "topic 'orders' at the target holds other data" in leat.fails(*words)
    assert not bounds(leat, "first") and not described(leat, "orders")["settings"]

    leat("topic", "delete", "orders")
    fill(leat, "orders", 0, 0, 0)
    assert "has 3 partitions at the target, and only 2 at the source" in leat.fails(*words)
    leat("topic", "delete", "orders")
    fill(leat, "orders", 0)
    copy_once(leat, source)

    another = start_broker().leat
    fill(another, "orders", 9, 9)
    assert "is a mirror of another cluster's" in leat.fails("mirror", "--from", another.address)
    assert bounds(leat, "orders") == [(0, 3), (0, 3)]


def test_records_that_the_source_deleted_too_soon_are_named(source, leat):
    fill(source, "orders", 3)
    copy_once(leat, source)
    append(source, "orders", 0, numbered(0, range(3, 10)))
    source("topic", "trim", "orders", "--before", 8)
    warning = "orders-0: the source deleted offsets 3 to 7 before they were copied"
    assert copy_once(leat, source).stderr.count(warning) == 1
    assert read(leat, "orders") == ["p0-8", "p0-9"]


def test_a_topic_that_is_deleted_or_created_again_keeps_its_copy(source, leat):
    fill(source, "orders", 3)
    named, everything = follow(leat, source, "orders"), follow(leat, source)
    for mirror in (named, everything):
        wait_for(lambda mirror=mirror: "lag 0" in mirror.stderr)
    source("topic", "delete", "orders")
    named.wait(1)
    assert "topic 'orders' is not at the source" in named.stderr
    fill(source, "orders", 7)
    everything.wait_until(lambda: "deleted and created again" in everything.stderr)
    assert bounds(leat, "orders") == [(0, 3)]
    leat("topic", "delete", "orders")
    await_copy(source, leat, "orders")


def test_promotion_names_the_copy_of_a_deleted_topic_and_ends_the_following(source, leat):
    for topic in ("orders", "scratch"):
        fill(source, topic, 1)
    mirror = follow(leat, source)
    mirror.wait_until(lambda: "2 records copied, lag 0" in mirror.stderr)
    source("topic", "delete", "scratch")
    said = promote(leat, source).stderr
    assert "topic 'scratch' is no longer at the source" in said and "promoted orders" in said
    mirror.wait(1)
    assert "`--promote --force scratch`" in mirror.stderr
    assert read(leat, "scratch") == ["p0-0"]


@pytest.mark.parametrize(
    ("rewritten", "message"),
    [
        (0, "it has lost its records from offset 3 on"),
        (2, "it has lost its records from offset 5 on"),
        (5, "offset 5 is not the one in the copy"),
    ],
)
def test_a_source_restored_from_a_backup_is_refused(origin, source, leat, rewritten, message):
    fill(source, "orders", 3)
    origin.stop()
    backup = shutil.copytree(origin.data, origin.data.with_name("backup"))
    origin.start()
    append(source, "orders", 0, numbered(0, range(3, 6)))
    copy_once(leat, source)
    origin.stop()
    origin.data = backup
    origin.start()
    for _ in range(rewritten):
        append(source, "orders", 0, [Record(b"different")])
    assert message in leat.fails("mirror", "--from", source.address, "orders")
    assert message in promote(leat, source, status=1).stderr
    assert bounds(leat, "orders") == [(0, 6)]


@pytest.mark.parametrize(
    ("ending", "message"),
    [("commit", "offset 5 is not the one in the copy"), ("abort", "it has a record at offset 3")],
)
def test_a_copy_that_ends_in_a_gap_is_compared_too(origin, source, leat, ending, message):
    fill(source, "orders", 3)
    origin.stop()
    backup = shutil.copytree(origin.data, origin.data.with_name("backup"))
    origin.start()
    transact(transactor(source.address, "orders"), "orders", 1, ending)
    wait_for(lambda: bounds(source, "orders") == [(0, 7)], "the marker")
    copy_once(leat, source)
    origin.stop()
    origin.data = backup
    origin.start()
    append(source, "orders", 0, [Record(b"different")] * 6)
    refusal = promote(leat, source, status=1).stderr
    assert message in refusal and "`--promote --force orders`" in refusal
    assert bounds(leat, "orders") == [(0, 7)]


def test_an_unclean_election_is_noticed_though_the_last_record_is_the_same(make_cluster, leat):
    cluster = make_cluster(3, QUICK_FAILOVER | {"unclean.leader.election.enable": "true"})
    cluster.start()
    source = cluster.leat
    source("topic", "create", "orders", "-p", 1, "-r", 2)
    last = cluster.leader("orders")
    replicas = described(source, "orders")["partitions"][0]["replicas"]
    (stale,) = (cluster[number] for number in replicas if cluster[number] is not last)
    append(last.leat, "orders", 0, [Record(b"first")])
    stale.stop()
    append(last.leat, "orders", 0, [Record(b"lost"), Record(b"same")])
    mirror = follow(leat, source, "orders")
    mirror.wait_until(lambda: "3 records copied, lag 0" in mirror.stderr)
    mirror.popen.send_signal(signal.SIGSTOP)
    last.kill()
    stale.start()
    wait_for(lambda: bounds(stale.leat, "orders") == [(0, 1)], "the unclean election")
    append(stale.leat, "orders", 0, [Record(b"other"), Record(b"same")])
    append(stale.leat, "orders", 0, [Record(b"more")])
    mirror.popen.send_signal(signal.SIGCONT)
    mirror.wait(1)
    assert "it has lost its records from offset 1 on" in mirror.stderr
    assert read(leat, "orders") == ["first", "lost", "same"]


def test_a_source_that_comes_back_with_other_records_is_noticed(origin, source, leat):
    fill(source, "orders", 3)
    origin.stop()
    twin = shutil.copytree(origin.data, origin.data.with_name("twin"))
    origin.start()
    append(source, "orders", 0, [Record(b"different")] * 5)
    origin.stop()
    origin.data, twin = twin, origin.data
    origin.start()
    append(source, "orders", 0, [Record()])
    mirror = follow(leat, source, "orders")
    await_copy(source, leat, "orders")
    origin.kill()
    origin.data = twin
    origin.start()
    mirror.wait(1)
    assert "offset 3 is not the one in the copy" in mirror.stderr
    assert bounds(leat, "orders") == [(0, 4)]


def test_a_transaction_that_is_refused_by_a_copy_takes_no_offset(source, leat):
    fill(source, "orders", 3)
    copy_once(leat, source)
    producer = transactor(leat.address, "orders")
    for _ in range(2):  # The second cannot begin until the first's markers are dealt with.
        producer.begin_transaction()
        producer.produce("orders", b"early")
        with pytest.raises(KafkaException):
            producer.commit_transaction(PATIENCE_SECONDS)
        producer.abort_transaction(PATIENCE_SECONDS)
    assert bounds(leat, "orders") == [(0, 3)]


def test_without_the_source_only_force_promotes(origin, source, leat, tmp_path):
    fill(source, "orders", 3)
    fill(leat, "own", 1)
    settings = tmp_path / "source.properties"
    settings.write_text(f"bootstrap.servers={source.address}\n")
    mirror = leat.start("mirror", "--from-config", settings)
    await_copy(source, leat, "orders")
    mirror.stop()
    origin.stop()
    settings.write_text("socket.connection.setup.timeout.ms=1000\n")
    refusal = promote(leat, source, "--from-config", settings, status=1).stderr
    assert "the lag cannot be confirmed (--force" in refusal
    assert "'own' is not a mirror" in leat.fails("mirror", "--promote", "--force", "orders", "own")
    assert "promoted orders by force" in leat("mirror", "--promote", "--force").stderr
    append(leat, "orders", 0, [Record(b"new")])
    assert read(leat, "orders") == ["p0-0", "p0-1", "p0-2", "new"]


def test_wrong_usage_is_explained(source, leat, tmp_path):
    fill(source, "orders", 1)
    commit(source.address, "billing", "orders", 1)
    (tmp_path / "tls").write_text("security.protocol=SSL\n")
    origin = ("mirror", "--from", source.address)
    assert "--from must name the brokers" in leat.fails("mirror", status=2)
    assert "--force goes with --promote" in leat.fails(*origin, "--force", status=2)
    assert "a b" in leat.fails(*origin, "a b", status=2)
    assert "are one cluster" in leat.fails("mirror", "--from", leat.address)
    assert "'odrers' is not at the source" in leat.fails(*origin, "odrers")
    assert "is internal" in leat.fails(*origin, "__consumer_offsets")
    assert "security.protocol" in leat.fails(*origin, "--from-config", "tls")
    assert leat("topic", "list", "--json").json() == []
