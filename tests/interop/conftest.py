"""Fixtures for the tests against real peers, which tools/peers installs.

With INTEROP_BROKER=kafka the clients talk to Apache Kafka in place of Leat. That tells a fault of
Leat's from one in a client or in a test.
"""

import os
import sys
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "clients", "in_flight", "kafka_tools", "word_count")

from clients import Client, Kcat, Row  # noqa: E402
from cluster import Cluster  # noqa: E402
from harness import Broker, data_file  # noqa: E402
from kafka_cluster import KafkaCluster  # noqa: E402
from kafka_tools import Tools  # noqa: E402
from peers import Kafka, java, javac  # noqa: E402

PROGRAMS = Path(__file__).parent / "programs"
CLIENTS = ("kcat", "confluent-kafka", "kafka-python", "java")
QUICK_GROUPS = {"group.initial.rebalance.delay.ms": 0}
ON_KAFKA = os.environ.get("INTEROP_BROKER") == "kafka"


@contextmanager
def running(folder, settings):
    if ON_KAFKA:
        with Kafka(folder, QUICK_GROUPS | settings) as kafka:
            yield kafka
    else:
        with closing(Broker(folder, QUICK_GROUPS | settings)) as leat:
            leat.start()
            yield leat


@contextmanager
def three_nodes(folder, settings):
    kind = KafkaCluster if ON_KAFKA else Cluster
    with closing(kind(folder, 3, QUICK_GROUPS | settings)) as made:
        made.start()
        yield made


@pytest.fixture
def start_broker(tmp_path):
    with ExitStack() as cleanup:
        yield lambda settings: cleanup.enter_context(running(tmp_path / "broker", settings))


@pytest.fixture
def cluster(tmp_path):
    with three_nodes(tmp_path / "cluster", {}) as made:
        yield made


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    """For the tests of one file. Its leaders stay where they are put."""
    settings = {"auto.leader.rebalance.enable": "false"}
    with three_nodes(tmp_path_factory.mktemp("cluster"), settings) as made:
        yield made


@pytest.fixture
def on_kafka():
    """For the few expectations that docs/compatibility.md lists as differences."""
    return ON_KAFKA


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """Of a broker for the tests of one file that never kill it."""
    with running(tmp_path_factory.mktemp("broker"), {}) as broker:
        yield broker.address


@pytest.fixture
def name(request):
    """For a topic or a group of this test's own."""
    return request.node.name.replace("[", "-").replace("]", "")


@pytest.fixture(scope="session")
def weather():
    """Each row of the file, keyed by station and day, at the time of its reading."""
    rows = []
    for line in data_file("nyc-weather-2013.csv").read_text().splitlines()[1:]:
        origin, *_, time = line.split(",")
        time_ms = int(datetime.fromisoformat(time).timestamp()) * 1000
        rows.append(Row(time_ms, f"{origin} {time[:10]}", line))
    return rows


@pytest.fixture(scope="session")
def java_classes(tmp_path_factory):
    return javac(PROGRAMS / "Client.java", tmp_path_factory.mktemp("classes"))


@pytest.fixture(scope="session")
def tools_classes(tmp_path_factory):
    return javac(PROGRAMS / "Tools.java", tmp_path_factory.mktemp("classes"))


@pytest.fixture(scope="module")
def tools(tools_classes, tmp_path_factory):
    with closing(Tools(tools_classes, tmp_path_factory.mktemp("tools"))) as made:
        yield made


@pytest.fixture
def clients(tmp_path, java_classes):
    programs = {
        "kcat": ["kcat"],
        "confluent-kafka": [sys.executable, PROGRAMS / "with_confluent_kafka.py"],
        "kafka-python": [sys.executable, PROGRAMS / "with_kafka_python.py"],
        "java": java("Client", classes=java_classes),
    }
    with ExitStack() as cleanup:
        made = {n: (Kcat if n == "kcat" else Client)(programs[n], tmp_path / n) for n in CLIENTS}
        yield {n: cleanup.enter_context(closing(client)) for n, client in made.items()}


@pytest.fixture(params=CLIENTS)
def client(request, clients):
    return clients[request.param]
