"""Kafka Connect, distributed and with exactly-once sources, copies a file to a topic and the topic
to a file while brokers and its worker are killed."""

import itertools
import json
from contextlib import ExitStack, closing
from http import HTTPStatus
from http.client import HTTPConnection

import inspector
from confluent_kafka import Message
from differential.scenarios import steps
from harness import PATIENCE_SECONDS, Process
from in_flight import PARTITIONS, Application, Reader
from peers import installed, java, reserve_port

ROUND_ROBIN = "org.apache.kafka.clients.producer.RoundRobinPartitioner"
WORKER = {
    "group.id": "connect",
    "exactly.once.source.support": "enabled",
    "config.storage.topic": "connect-configs",
    "offset.storage.topic": "connect-offsets",
    # The source's producer writes its offsets too, and would deal them out like its lines.
    "offset.storage.partitions": 1,
    "status.storage.topic": "connect-status",
    "status.storage.partitions": 3,
    "key.converter": "org.apache.kafka.connect.storage.StringConverter",
    "value.converter": "org.apache.kafka.connect.storage.StringConverter",
    "plugin.discovery": "service_load",
    "scheduled.rebalance.max.delay.ms": 0,
    # The file sink repeats what it has not committed, so a task that is stopped during a failover
    # must have time to commit.
    "task.shutdown.graceful.timeout.ms": PATIENCE_SECONDS * 1000,
}
SOURCE = {
    "connector.class": "FileStreamSource",
    "exactly.once.support": "required",
    "transaction.boundary": "interval",
    "transaction.boundary.interval.ms": 300,
    "producer.override.partitioner.class": ROUND_ROBIN,
}
SINK = {"connector.class": "FileStreamSink", "consumer.override.isolation.level": "read_committed"}


class Connect(Application):
    """One worker. It is fed the numbers from 0, a line each."""

    topic = "numbers"

    def __init__(self, address, folder):
        topics = [steps.new_topic(self.topic, PARTITIONS, -1)]
        inspector.ask(address.split(",")[0], "CreateTopics", Topics=topics)
        self.input, self.output = folder / "input", folder / "output"
        self.input.touch()
        self.output.touch()
        self._folder = folder
        self._lines = 0
        self._runs = itertools.count()
        self._cleanup = ExitStack()
        self._port = reserve_port(self._cleanup)
        self._settings = WORKER | {
            "bootstrap.servers": address,
            "listeners": f"http://127.0.0.1:{self._port}",
            "plugin.path": installed("connect") / "lib",
        }

    def start(self):
        properties = self._folder / "worker.properties"
        properties.write_text("".join(f"{k}={v}\n" for k, v in self._settings.items()))
        command = java("org.apache.kafka.connect.cli.ConnectDistributed", str(properties))
        process = self.process = Process(command, self._folder / f"worker-{next(self._runs)}")
        self._cleanup.callback(lambda: print(process.stderr[-6000:]))
        self._cleanup.callback(process.kill)
        self.ask("GET", "/connectors")

    def ask(self, method, path, body=None):
        """Repeats the request while the worker is starting or rebalancing."""
        busy = (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT, HTTPStatus.SERVICE_UNAVAILABLE)
        headers = {"Content-Type": "application/json"}

        def attempt():
            with closing(HTTPConnection("127.0.0.1", self._port, PATIENCE_SECONDS)) as connection:
                try:
                    connection.request(method, path, body and json.dumps(body), headers)
                except ConnectionRefusedError:
                    return None
                reply = connection.getresponse()
                text = reply.read()
            assert reply.status < HTTPStatus.MULTIPLE_CHOICES or reply.status in busy, text
            return None if reply.status in busy else text or "null"

        return json.loads(self.process.wait_until(attempt, f"an answer to {method} {path}"))

    def await_states(self, connector, *wanted):
        """Its own, and then each task's."""

        def states():
            status = self.ask("GET", f"/connectors/{connector}/status")
            found = tuple(each["state"] for each in (status["connector"], *status["tasks"]))
            assert "FAILED" not in found, status
            return found

        self.process.wait_until(lambda: states() == wanted, f"{connector} to be {wanted}")

    def feed(self):
        with self.input.open("a") as lines:
            lines.writelines(f"{self._lines + step}\n" for step in range(PARTITIONS))
        self._lines += PARTITIONS

    def fed(self):
        return self._lines

    def results(self):
        return self.output.read_bytes().count(b"\n")

    def close(self):
        self._cleanup.close()


def test_copies_exactly_through_kills_of_brokers_and_of_the_worker(cluster, tmp_path):
    with (
        closing(Connect(cluster.address, tmp_path)) as connect,
        closing(Reader(cluster.address, connect.topic, by=Message.partition)) as committed,
        closing(Reader(cluster.address, connect.topic, "read_uncommitted")) as everything,
    ):
        connect.start()
        source = SOURCE | {"file": str(connect.input), "topic": connect.topic}
        sink = SINK | {"file": str(connect.output), "topics": connect.topic}
        for name, settings in (("source", source), ("sink", sink)):
            connect.ask("PUT", f"/connectors/{name}/config", settings)
            connect.await_states(name, "RUNNING", "RUNNING")
        connect.outlive_each_leader(cluster)

        # Only sources are exactly-once, so the sink is stopped before its worker is killed.
        connect.ask("PUT", "/connectors/sink/stop")
        connect.await_states("sink", "STOPPED")
        with connect.caught_in_transaction(cluster, 0):
            connect.process.kill()
        connect.start()

        # No task has run since to tell it these: they are from its config and status topics.
        connect.await_states("sink", "STOPPED")
        assert connect.ask("GET", "/connectors/sink/config") == sink | {"name": "sink"}
        assert connect.ask("GET", "/connectors/sink/topics") == {"sink": {"topics": ["numbers"]}}
        connect.ask("PUT", "/connectors/sink/resume")
        connect.keep_busy()

        total = connect.fed()
        until = connect.process.wait_until
        until(lambda: min(connect.results(), committed.count()) >= total, "every line")
        until(lambda: everything.count() > total, "the lines that the worker's death aborted")
        copied = list(map(int, connect.output.read_text().split()))
        assert sorted(copied) == list(range(total))
        assert sorted(itertools.chain(*committed.read().values())) == list(range(total))
        for numbers in committed.read().values():
            assert numbers == sorted(numbers) == list(filter(set(numbers).__contains__, copied))
        (position,) = connect.ask("GET", "/connectors/source/offsets")["offsets"]
        assert position["offset"] == {"position": connect.input.stat().st_size}
        for name in ("source", "sink"):
            connect.await_states(name, "RUNNING", "RUNNING")
