"""Fixtures for the system tests. Every command is given a broker's address, even where there is no
broker, so that none can reach whatever listens on the default port."""

import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import pytest

pytest.register_assert_rewrite("harness", "cluster", "job_rig")

from cluster import Cluster  # noqa: E402
from harness import Broker, Leat  # noqa: E402
from job_rig import BROKER_SETTINGS, job_for  # noqa: E402

QUICK_GROUPS = {"group.initial.rebalance.delay.ms": 0}


@pytest.fixture
def start_broker(tmp_path: Path) -> Iterator[Callable[..., Broker]]:
    """start_broker({"num.partitions": 4}, flags=(...), env={...}) gives a running broker."""
    brokers: list[Broker] = []
    with ExitStack() as cleanup:

        def start(settings: Mapping[str, object] | None = None, **options: Any) -> Broker:
            settings = {**QUICK_GROUPS, **(settings or {})}
            broker = Broker(tmp_path / f"broker-{len(brokers)}", settings, **options)
            brokers.append(broker)
            cleanup.callback(broker.close)
            broker.start()
            return broker

        yield start


@pytest.fixture
def broker(start_broker: Callable[..., Broker]) -> Broker:
    return start_broker()


@pytest.fixture
def make_cluster(tmp_path: Path) -> Iterator[Callable[..., Cluster]]:
    """make_cluster(3, {"num.partitions": 4}) gives a cluster whose nodes are not started yet."""
    clusters: list[Cluster] = []
    with ExitStack() as cleanup:

        def make(size: int = 3, settings: Mapping[str, object] | None = None) -> Cluster:
            settings = {**QUICK_GROUPS, **(settings or {})}
            clusters.append(Cluster(tmp_path / f"cluster-{len(clusters)}", size, settings))
            cleanup.callback(clusters[-1].close)
            return clusters[-1]

        yield make


@pytest.fixture
def cluster(make_cluster: Callable[..., Cluster]) -> Cluster:
    """Three healthy nodes."""
    made = make_cluster()
    made.start()
    return made


@pytest.fixture
def leat(tmp_path: Path, broker: Broker) -> Iterator[Leat]:
    """leat("topic", "list") runs a command in tmp_path, against `broker`."""
    runner = Leat(tmp_path, broker.address)
    yield runner
    runner.close()


@pytest.fixture
def offline(tmp_path: Path) -> Iterator[Leat]:
    """As `leat`, with no broker: the address is a port of ours that refuses connections."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        runner = Leat(tmp_path, f"127.0.0.1:{reserved.getsockname()[1]}")
        yield runner
        runner.close()


@pytest.fixture(scope="module")
def job_broker(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Broker]:
    with closing(Broker(tmp_path_factory.mktemp("broker"), BROKER_SETTINGS)) as shared:
        shared.start()
        yield shared


@pytest.fixture
def job(request: pytest.FixtureRequest, tmp_path: Path, job_broker: Broker) -> Iterator[Any]:
    """A stream job with topics of its own, and no process yet."""
    with job_for(request, tmp_path, job_broker) as made:
        yield made
