"""A Kafka Streams application under exactly_once_v2 counts exactly while brokers are killed."""

import subprocess
from collections import Counter, defaultdict
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import inspector
import pytest
from cluster import Cluster
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from differential.scenarios import steps
from harness import PATIENCE_SECONDS, Process
from peers import HOME, KAFKA_LIB, java

SOURCE = Path(__file__).parent / "programs" / "WordCount.java"
STREAMS_JARS = f"{HOME}/streams/lib/*"
PARTITIONS = 3
SETTINGS = {
    "group.initial.rebalance.delay.ms": 0,
    "offsets.topic.num.partitions": 3,
    "transaction.state.log.num.partitions": 3,
}


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    options = ["-Xlint:all", "-Werror", "-cp", f"{KAFKA_LIB}/*:{STREAMS_JARS}", "-d", folder]
    subprocess.run(["javac", *options, SOURCE], check=True)
    return f"{folder}:{STREAMS_JARS}"


class WordCount:
    """Feeds the application and reads what it commits."""

    def __init__(self, address, classes, folder):
        topics = [steps.new_topic(name, PARTITIONS, -1) for name in ("lines", "counts")]
        inspector.ask(address.split(",")[0], "CreateTopics", Topics=topics)
        self._command = java("WordCount", address, str(folder / "state"), classes=classes)
        self._stem = folder / "word-count"
        self._lines = 0
        self._sent = Counter()
        self._seen = defaultdict(list)
        common = {"bootstrap.servers": address, "reconnect.backoff.max.ms": 500}
        self._producer = Producer(common | {"enable.idempotence": True})
        self._consumer = Consumer(common | {"group.id": "-", "isolation.level": "read_committed"})
        self._consumer.assign(
            [TopicPartition("counts", index, OFFSET_BEGINNING) for index in range(PARTITIONS)]
        )

    @contextmanager
    def running(self):
        self._process = Process(self._command, self._stem, stdin=subprocess.PIPE)
        try:
            with self._process.popen.stdin:
                yield
            self._process.wait()
        finally:
            self._process.kill()
            print(self._process.stderr[-6000:])

    def keep_busy(self):
        """Sends lines until some of them are counted. The latest are then still under way."""
        before = self._sent.total()

        def step():
            self._lines += 1
            words = [f"{size}-{self._lines % size}" for size in (3, 7, 11)]
            self._sent.update(words)
            self._producer.produce("lines", " ".join(words), partition=self._lines % PARTITIONS)
            return self._read() > before + 100

        self._process.wait_until(step, "new lines to be counted")

    def check(self):
        """Each word's count has gone up one at a time, to the number of times it was sent."""
        assert self._producer.flush(PATIENCE_SECONDS) == 0
        self._process.wait_until(lambda: self._read() >= self._sent.total(), "every count")
        assert self._seen == {word: list(range(1, n + 1)) for word, n in self._sent.items()}

    def close(self):
        self._consumer.close()
        self._producer.purge()

    def _read(self):
        for message in self._consumer.consume(10_000, 0.01):
            assert not message.error(), message.error()
            self._seen[message.key().decode()].append(int(message.value()))
        return sum(map(len, self._seen.values()))


def count_through_kills(application, nodes, await_health):
    with application.running():
        for node in nodes:
            application.keep_busy()
            node.kill()
            if len(nodes) > 1:
                application.keep_busy()
            node.start()
            await_health()
        application.keep_busy()
        application.check()

    # The store is in memory, so a second run has only the changelog to go on from.
    with application.running():
        application.keep_busy()
        application.check()


def test_counts_exactly_through_a_kill_of_the_only_node(start_broker, classes, tmp_path):
    broker = start_broker(SETTINGS)
    with closing(WordCount(broker.address, classes, tmp_path)) as application:
        count_through_kills(application, [broker], lambda: None)


def test_counts_exactly_through_a_kill_of_each_of_three_nodes(classes, tmp_path):
    with ExitStack() as cleanup:
        cluster = cleanup.enter_context(closing(Cluster(tmp_path / "cluster", 3, SETTINGS)))
        cluster.start()
        application = cleanup.enter_context(closing(WordCount(cluster.address, classes, tmp_path)))
        count_through_kills(application, list(cluster), cluster.await_health)
