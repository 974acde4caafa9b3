"""libleat against Apache Kafka, and beside other clients."""

import itertools
from contextlib import closing

import pytest
from clients import HEADERS, Client, Row, wait_until_shared
from confluent_kafka import Producer
from hanging import check_hanging_transaction
from harness import Leat, wait_for
from library import BUILD, JOB_SUITES, QUIET_SUITES, check_transform_example, run_suite
from peers import Kafka

PARTITIONS = 6
ROWS = [Row(1_700_000_000_000 + n, f"key {n}" * (n % 5 + 1), f"value {n}") for n in range(600)]
# No retention, because Kafka counts it from the rows' old times.
SETTINGS = {
    "group.initial.rebalance.delay.ms": 0,
    "offsets.topic.num.partitions": 3,
    "log.retention.ms": -1,
    "transaction.state.log.num.partitions": 3,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 200,
}


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("kafka"), SETTINGS) as running:
        yield running


@pytest.fixture
def libleat(tmp_path):
    with closing(Client([BUILD / "with-libleat"], tmp_path / "libleat")) as client:
        yield client


@pytest.fixture
def leat(kafka, tmp_path):
    return Leat(tmp_path, kafka.address)


@pytest.mark.parametrize("suite", [*QUIET_SUITES, "transactions", "outages"])
def test_the_library_passes_its_suite_on_kafka(kafka, tmp_path, suite):
    run_suite(suite, kafka, tmp_path)


@pytest.mark.parametrize("suite", JOB_SUITES)
def test_the_job_runtime_passes_its_suite_on_kafka(kafka, tmp_path, suite):
    run_suite(suite, kafka, tmp_path, "job-runtime-checks")


def test_the_transform_example_copies_each_record_once_on_kafka(kafka, leat, tmp_path):
    check_transform_example(kafka, leat, tmp_path)


def test_a_hanging_transaction_is_found_and_aborted_on_kafka(kafka, leat):
    def lose_state():
        kafka.kill()
        for file in kafka.data.glob("__transaction_state-*/0*"):
            file.unlink()
        kafka.start()

    leat("topic", "create", "t", "-p", 2)
    check_hanging_transaction(leat, lose_state)


@pytest.mark.parametrize("assignor", ["range", "roundrobin", "cooperative-sticky"])
@pytest.mark.parametrize("peer", ["kcat", "confluent-kafka", "java"])
def test_it_shares_a_group_as_follower_and_as_leader(
    kafka, leat, clients, libleat, name, peer, assignor
):
    """The first to join leads. When the other client goes and comes back, libleat is that one."""
    leat("topic", "create", name, "-p", PARTITIONS)

    def join(client):
        return client.join(kafka.address, name, name, assignor)

    def produce_and_wait(rows, members):
        libleat.produce(kafka.address, name, rows)
        wanted = {row.value for row in rows}

        def shares():
            return [[r.value for r in each.records if r.value in wanted] for each in members]

        wait_for(lambda: set(itertools.chain(*shares())) == wanted, "every record")
        assert all(shares()) and sum(map(len, shares())) == len(rows)

    theirs = join(clients[peer])
    wait_until_shared([theirs], PARTITIONS)
    ours = join(libleat)
    wait_until_shared([theirs, ours], PARTITIONS)
    produce_and_wait(ROWS[:300], [theirs, ours])

    theirs.stop()
    wait_until_shared([ours], PARTITIONS)
    theirs = join(clients[peer])
    wait_until_shared([theirs, ours], PARTITIONS)
    produce_and_wait(ROWS[300:], [theirs, ours])
    ours.stop()


@pytest.mark.parametrize("codec", ["none", "gzip", "snappy", "lz4", "zstd"])
def test_java_and_libleat_place_keys_alike_and_read_each_other(
    kafka, leat, clients, libleat, name, codec
):
    leat("topic", "create", name, "-p", PARTITIONS)
    for client in (libleat, clients["java"]):
        client.produce(kafka.address, name, ROWS, codec)
    stored = clients["java"].replay(kafka.address, name, offset=0)
    assert sorted(Row(r.time_ms, r.key, r.value) for r in stored) == sorted(ROWS * 2)
    assert {record.headers for record in stored} == {HEADERS}
    assert len({(record.key, record.partition) for record in stored}) == len(ROWS)

    member = libleat.join(kafka.address, name, name)
    wait_for(lambda: member.records == stored, "the same records")
    member.stop()


@pytest.mark.parametrize("partitioner", ["consistent_random", "fnv1a", "murmur2"])
def test_each_partitioner_agrees_with_librdkafka(kafka, leat, libleat, name, partitioner):
    leat("topic", "create", name, "-p", 7)
    producer = Producer({"bootstrap.servers": kafka.address, "partitioner": partitioner})
    for row in ROWS:
        producer.produce(name, row.value, row.key)
    assert producer.flush(60) == 0
    libleat.produce(kafka.address, name, ROWS, partitioner=partitioner)
    stored = leat("consume", name, "--until", "end", "--json").json_lines()
    assert len(stored) == 2 * len(ROWS)
    assert len({(record["key"], record["partition"]) for record in stored}) == len(ROWS)


def test_transaction_markers_are_skipped_and_do_not_hide_the_end(kafka, leat, name):
    leat("topic", "create", name)
    producer = Producer({"bootstrap.servers": kafka.address, "transactional.id": name})
    producer.init_transactions(60)
    for value in "ab":
        producer.begin_transaction()
        producer.produce(name, value)
        producer.commit_transaction(60)
    stored = leat("consume", name, "--until", 4, "--json").json_lines()
    assert [(record["offset"], record["value"]) for record in stored] == [(0, "a"), (2, "b")]


def test_consume_leaves_out_aborted_records_and_ends_at_an_open_transaction(
    kafka, leat, name, tmp_path
):
    def values(*flags):
        lines = leat("consume", name, "--until", "end", "--json", *flags).json_lines()
        return "".join(record["value"] for record in lines)

    leat("topic", "create", name)
    producer = Producer({"bootstrap.servers": kafka.address, "transactional.id": name})
    producer.init_transactions(60)
    commit, abort = producer.commit_transaction, producer.abort_transaction
    for value, end in zip("abcde", (abort, commit, abort, commit, None), strict=True):
        producer.begin_transaction()
        producer.produce(name, value)
        assert producer.flush(60) == 0
        if end:
            end(60)
    assert values() == values("--group", name) == "bd"
    config = tmp_path / "uncommitted.properties"
    config.write_text("isolation.level=read_uncommitted")
    assert values("--config", config) == "abcde"
    abort(60)
    assert values() == "bd"
