"""Transactions as Java's client runs them, in the flow of KIP-890, and Kafka's tool for them."""

import signal
from contextlib import closing

import inspector
import pytest
from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from differential.scenarios import steps
from harness import PATIENCE_SECONDS, Process, wait_for
from in_flight import coordinator
from kafka_tools import table
from peers import java

# Long enough to fill batches, which are then on their way before an abort can drop them.
VALUES = [f"{number:0100}" for number in range(2000)]
PER_TRANSACTION = 10


def fill(address, topic):
    producer = Producer({"bootstrap.servers": address, "enable.idempotence": True})
    for value in VALUES:
        producer.produce(topic, value)
    assert producer.flush(PATIENCE_SECONDS) == 0


def read(address, topic, isolation="read_committed"):
    settings = {"group.id": "check", "isolation.level": isolation, "enable.partition.eof": True}
    values = []
    with closing(Consumer({"bootstrap.servers": address, **settings})) as consumer:
        consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
        while not (message := consumer.poll(PATIENCE_SECONDS)).error():
            values.append(message.value().decode())
    assert message.error().code() == KafkaError._PARTITION_EOF
    return values


@pytest.fixture
def start_copier(tmp_path, name):
    """Starts Kafka's own exactly-once copier, from `name`-in to `name`-out. It aborts some of its
    transactions at random, and prints a line before each."""
    started = []

    def start(address, *flags):
        options = {
            "--broker-list": address,
            "--input-topic": f"{name}-in",
            "--input-partition": "0",
            "--output-topic": f"{name}-out",
            "--consumer-group": name,
            "--transactional-id": name,
            "--transaction-size": str(PER_TRANSACTION),
        }
        words = [word for option in options.items() for word in option]
        words += ["--enable-random-aborts", "--use-group-metadata"]
        command = java("org.apache.kafka.tools.TransactionalMessageCopier", *words, *flags)
        started.append(Process(command, tmp_path / f"copier-{len(started)}"))
        return started[-1]

    yield start
    for process in started:
        process.kill()


def await_end(copier):
    """For as long as it goes on to new transactions."""
    while copier.running:
        before = len(copier.lines)
        wait_for(lambda n=before: len(copier.lines) > n or not copier.running, "the next one")
    copier.wait()


def await_markers(address, transactional_id):
    """Returns the description of its last transaction, which was a commit."""

    def complete():
        reply = inspector.ask(address, "DescribeTransactions", TransactionalIds=[transactional_id])
        return [s for s in reply["TransactionStates"] if s["TransactionState"] == "CompleteCommit"]

    return wait_for(complete, "the commit's markers")[0]


def test_javas_copier_is_exact_and_gets_a_new_epoch_for_each_transaction(
    address, name, start_copier
):
    for topic in (f"{name}-in", f"{name}-out"):
        inspector.create_topic(address, topic, 1)
    fill(address, f"{name}-in")
    await_end(start_copier(address, "--group-mode"))

    assert await_markers(address, name)["ProducerEpoch"] >= len(VALUES) // PER_TRANSACTION
    assert read(address, f"{name}-out") == VALUES
    assert len(read(address, f"{name}-out", "read_uncommitted")) > len(VALUES)
    assert inspector.committed(address, name) == {0: len(VALUES)}


def test_javas_copier_is_exact_through_a_kill_of_coordinator_and_leader(
    cluster, name, start_copier
):
    victim = coordinator(cluster, name)
    replicas = [victim.id, *(node.id for node in cluster if node is not victim)]
    places = [{"PartitionIndex": 0, "BrokerIds": replicas}]
    topics = [steps.new_topic(f"{name}-{end}", -1, -1, Assignments=places) for end in ("in", "out")]
    inspector.ask(victim.address, "CreateTopics", Topics=topics)
    fill(cluster.address, f"{name}-in")
    copier = start_copier(cluster.address)
    copier.wait_until(lambda: len(copier.lines) > 20, "the copy to be under way")
    copier.popen.send_signal(signal.SIGSTOP)
    assert copier.json_lines()[-1]["remaining"] > PER_TRANSACTION
    victim.kill()
    copier.popen.send_signal(signal.SIGCONT)
    await_end(copier)

    successor = coordinator(cluster, name)
    await_markers(successor.address, name)
    assert read(successor.address, f"{name}-out") == VALUES


def test_kafkas_tool_shows_an_open_transaction_and_aborts_it(tools, address, name):
    def tool(command):
        return table(tools(address, f"transactions {command}"))

    inspector.create_topic(address, name, 1)
    settings = {"transactional.id": name, "transaction.timeout.ms": 600_000}
    producer = Producer({"bootstrap.servers": address, **settings})
    producer.init_transactions(PATIENCE_SECONDS)
    producer.begin_transaction()
    producer.produce(name, "committed")
    producer.commit_transaction(PATIENCE_SECONDS)
    producer.begin_transaction()
    producer.produce(name, "stuck")
    assert producer.flush(PATIENCE_SECONDS) == 0
    plain = Producer({"bootstrap.servers": address})
    plain.produce(name, "behind")
    assert plain.flush(PATIENCE_SECONDS) == 0
    partition = f"--topic {name} --partition 0"

    (listed,) = (row for row in tool("list") if row["TransactionalId"] == name)
    assert listed["TransactionState"] == "Ongoing"
    (described,) = tool(f"describe --transactional-id {name}")
    assert described["TransactionState"] == "Ongoing"
    assert described["TransactionTimeoutMs"] == "600000"
    assert described["TopicPartitions"] == f"{name}-0"
    (writer,) = tool(f"describe-producers {partition}")
    assert writer["ProducerId"] == described["ProducerId"] == listed["ProducerId"]
    assert (writer["LastSequence"], writer["CurrentTransactionStartOffset"]) == ("1", "2")
    # With no time allowed it suspects every open transaction, and asks the coordinator.
    search = f"find-hanging --broker-id {listed['Coordinator']} --max-transaction-timeout 0"
    assert tool(search) == []
    assert read(address, name) == ["committed"]

    tools(address, f"transactions abort {partition} --start-offset 2")
    assert read(address, name) == ["committed", "behind"]


def test_kafkas_tool_ends_a_transaction_and_fences_its_producer(tools, address, name):
    inspector.create_topic(address, name, 1)
    settings = {"transactional.id": name, "transaction.timeout.ms": 600_000}
    producer = Producer({"bootstrap.servers": address, **settings})
    producer.init_transactions(PATIENCE_SECONDS)
    producer.begin_transaction()
    producer.produce(name, "stuck")
    assert producer.flush(PATIENCE_SECONDS) == 0

    def listed(options):
        rows = table(tools(address, f"transactions list {options}"))
        return [row["TransactionalId"] for row in rows]

    assert listed("--transactional-id-pattern .*fences.*") == [name]
    assert listed("--transactional-id-pattern fences") == []
    assert listed("--duration-filter 600000") == []

    tools(address, f"transactions forceTerminateTransaction --transactionalId {name}")
    with pytest.raises(KafkaException, match="fenced"):
        producer.commit_transaction(PATIENCE_SECONDS)
    fill(address, name)
    wait_for(lambda: read(address, name) == VALUES, "the records behind the transaction")
